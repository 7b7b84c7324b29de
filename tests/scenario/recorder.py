"""Helpers for the tests of recording itself."""

import ctypes
import itertools
import os
import pwd
import shutil
import struct
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import SCORCH, Recording, scorch
from tolerance import sampled_seconds

# Enough samples to see an error of 10% in 0.2 s, and few enough to be taken per CPU.
FAST = ["-F", 4000]


def paranoid_level():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def plugin(build, name, *flags):
    return build("plugin.c", f"-DNAME={name}", *(flags or ("-shared", "-fPIC")))


def program_named(build, name, *flags):
    return plugin(build, name, "-DPROGRAM", *flags)


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def has_samples(path, count=1):
    return path.exists() and Recording(path).info()["samples"] >= count


@contextmanager
def running(*command, **options):
    """A process in a group of its own, with pipes, which is gone afterwards."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(
        [str(word) for word in command], start_new_session=True, text=True, **{**pipes, **options}
    )
    try:
        yield process
    finally:
        try:
            os.killpg(process.pid, 9)
        except ProcessLookupError:
            pass
        if not process.stdout.closed:
            process.communicate()


def stacks_ending_in(recording, function):
    return {stack: count for stack, count in recording.stacks().items() if stack[-1] == function}


def assert_whole(recording, function, caller):
    """The function was sampled, and always with its callers up to the root."""
    stacks = stacks_ending_in(recording, function)
    assert sum(stacks.values()) >= 20, recording.stacks().most_common(5)
    for stack in stacks:
        assert "[truncated]" not in stack and caller in stack, stack


def unpacked(path):
    """All the records of a recording, as bytes."""
    zstd, data, content, at = ctypes.CDLL("libzstd.so.1"), path.read_bytes(), b"", 16
    while at < len(data):
        stored, size = struct.unpack_from("<8xII", data, at)
        frame, out = data[at + 20:], ctypes.create_string_buffer(size)
        length = zstd.ZSTD_findFrameCompressedSize(frame, ctypes.c_size_t(stored))
        got = zstd.ZSTD_decompress(out, ctypes.c_size_t(size), frame, ctypes.c_size_t(length))
        assert got == size
        content, at = content + out.raw, at + 20 + stored
    return content


class Worker:
    """Spends a known CPU time in a function of the test's choice, and waits in between."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        process.stdout.readline()

    def spin(self, function, seconds):
        print(function, seconds, file=self.process.stdin, flush=True)
        self.process.stdout.readline()


def seconds_in(recording, function):
    rows = [row for row in recording.rows() if row["name"] == function]
    return sum(row["total_weight"] for row in rows) / 1e9


def assert_spun(recording, seconds, *functions):
    """Each of these functions spun for that long, by its thread's clock."""
    for function in functions:
        assert seconds_in(recording, function) == sampled_seconds(seconds, recording), function


def assert_sampled_as_measured(recording):
    """For spinning threads: the samples add up to the CPU time that the kernel counted."""
    time = recording.info()["cpu_time"]
    assert time["sampled_ns"] / 1e9 == sampled_seconds(time["total_ns"] / 1e9, recording)


WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
SPARE_UIDS = itertools.count(60600 + 20 * WORKER)


class OrdinaryUser:
    """Runs things without privileges, in a folder that this user can reach."""

    def __init__(self, folder, uid=None):
        self.folder = folder
        self.options = {"cwd": folder}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, uid or nobody.pw_uid, nobody.pw_gid)
            self.options.update(user=uid or nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
        self.program = self.copy(SCORCH)

    def copy(self, path):
        return Path(shutil.copy(path, self.folder))

    def scorch(self, *arguments, limits=":", **options):
        shell = ("-c", f'{limits}; exec "$@"', "sh", self.program)
        return scorch(*shell, *arguments, program="/bin/bash", **self.options, **options)

    def record(self, *command, options=(), **keywords):
        result = self.scorch("record", *options, "--", *command, **keywords)
        return Recording(self.folder / "profile.scorch", result)


@contextmanager
def ordinary_user(alone=False):
    """The kernel limits each user's locked memory. `alone` gives one that no other test is."""
    if paranoid_level() != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    with tempfile.TemporaryDirectory() as folder:
        yield OrdinaryUser(Path(folder), next(SPARE_UIDS) if alone else None)
