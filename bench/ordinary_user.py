"""Lets a measure run Scorch without privileges, even if the benchmark has them."""

import os
import pwd
import shutil
from functools import cache
from pathlib import Path

from bench.lab import RATE, Lab, remove_recording
from bench.process import Command


@cache
def home(lab: Lab) -> Path:
    """A folder that this user can write to, with a copy of Scorch."""
    folder = lab.folder / "ordinary"
    folder.mkdir()
    shutil.copy(lab.scorch, folder)
    if os.geteuid() == 0:
        lab.folder.chmod(0o711)
        shutil.chown(folder, "nobody")
    return folder


def prefix(lab: Lab) -> Command:
    """Runs what follows as this user, in that folder."""
    at_home: Command = ["env", "-C", home(lab), f"HOME={home(lab)}", "PATH=/usr/bin:/bin"]
    if os.geteuid() != 0:
        return at_home
    user = pwd.getpwnam("nobody")
    ids = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
    return ["setpriv", *ids, *at_home]


def recording(lab: Lab) -> Path:
    return home(lab) / "profile.scorch"


def scorch_record(lab: Lab) -> Command:
    remove_recording(recording(lab))
    return [*prefix(lab), "./scorch", "record", "-F", RATE, "--no-resolve", "--"]
