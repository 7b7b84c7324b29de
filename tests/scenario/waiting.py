"""Records waits both as root, who gets stacks and wakers from the kernel, and as anybody."""

from contextlib import contextmanager
from pathlib import Path

import machine
from harness import SCORCH, Recording, scorch
from recorder import ordinary_user, wait_until


class Root:
    """Like OrdinaryUser, for one who gets stacks at switches."""

    def __init__(self, folder):
        self.folder, self.options, self.program = folder, {"cwd": folder}, SCORCH

    def copy(self, path):
        return path

    def scorch(self, *arguments, **options):
        return scorch(*arguments, **self.options, **options)


@contextmanager
def user_named(name, folder):
    if name == "ordinary":
        with ordinary_user() as ordinary:
            yield ordinary
        return
    machine.need("sample the kernel")
    yield Root(folder)


def wait_until_all_block(pid):
    def all_sleep():
        return all(") S " in stat.read_text() for stat in Path(f"/proc/{pid}/task").glob("*/stat"))

    wait_until(all_sleep, "all threads to block")


def record_waits(user, *arguments, name="profile.scorch"):
    result = user.scorch("record", "-A", "waits", "-o", name, *arguments)
    return Recording(user.folder / name, result)
