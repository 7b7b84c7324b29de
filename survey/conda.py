"""Programs from conda-forge, installed once for all runs."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

from bench.process import Unavailable

# Root also runs these programs as an ordinary user, who cannot enter root's home.
CACHE = (Path("/var/cache") if os.geteuid() == 0 else Path.home() / ".cache") / "scorch-dev/conda"


def install(*packages: str) -> Path:
    """Returns a folder with those packages, as in `python=3.13`."""
    prefix = CACHE / "+".join(packages)
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if any((prefix / "conda-meta").glob("*.json")):
            return prefix
        if not shutil.which("micromamba"):
            raise Unavailable("micromamba is not installed")
        shutil.rmtree(prefix, ignore_errors=True)
        create = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, "-p", prefix, *packages], check=True)
    return prefix
