"""Records waits both as root, who gets stacks and wakers from the kernel, and as anybody."""

from contextlib import contextmanager

import machine
from harness import SCORCH, Recording, scorch
from recorder import ordinary_user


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


def record_waits(user, *arguments, name="profile.scorch"):
    result = user.scorch("record", "-A", "waits", "-o", name, *arguments)
    return Recording(user.folder / name, result)
