"""Cgroups of the tests' own, the only kind of per-CPU target that they sample outside the guest."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from machine import need
from recorder import wait_until


def hierarchy():
    """The mount that perf events follow, and our own cgroup's path within it."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    first = [mount[1] for mount in mounts if "perf_event" in mount[3].split(",")]
    second = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if (first and "perf_event" in controllers) or (second and not first and not controllers):
            return Path((first or second)[0]), path
    pytest.skip("no cgroup file system is mounted")


class Cgroup:
    def __init__(self, mount, folder):
        self.folder = folder
        self.name = f"/{folder.relative_to(mount)}"

    def command(self, *words):
        """A command that enters the cgroup, and then becomes `words`."""
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self.folder / "cgroup.procs", *words]

    def add(self, pid):
        (self.folder / "cgroup.procs").write_text(str(pid))

    def remove(self):
        wait_until(lambda: not (self.folder / "cgroup.procs").read_text(), "an empty cgroup")
        self.folder.rmdir()


@contextmanager
def own_cgroup():
    mount, path = hierarchy()
    try:
        group = Cgroup(mount, Path(tempfile.mkdtemp(prefix="scorch-", dir=f"{mount}{path}")))
    except OSError:
        pytest.skip("this user may not make a cgroup")
    try:
        need("sample a CPU")
        yield group
    finally:
        if group.folder.exists():
            group.remove()
