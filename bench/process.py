"""Runs one command, and measures its time and its own peak memory."""

import os
import re
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

# Runs the program, then says through a pipe when it began and ended.
STOPWATCH = 'began=$EPOCHREALTIME; "$@" && echo $began $EPOCHREALTIME >&$0'


class BenchError(Exception):
    """A command failed, so no figure can be trusted."""


class Unavailable(Exception):
    """This machine lacks something that one workload needs."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int  # of the command's own process, without its children
    stopped: bool  # at the time limit
    output: str
    program_seconds: float = 0.0  # of the program that the command ran
    closing_seconds: float = 0.0  # from that program's exit to the command's
    own_cpu_seconds: float = 0.0  # of the command's own process, without its children


def peak_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    found = re.search(r"^VmHWM:\s*(\d+)", status, re.M)
    return int(found[1]) * 1024 if found else 0


def own_cpu_seconds(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid names, which lasts until the process is reaped."""
    return time.clock_gettime(~pid << 3 | 2)


def watch(pid: int, limit: float, program_ended: int | None) -> tuple[int, bool]:
    """Waits for the process, at most for `limit`. Returns its peak memory and whether it ended.

    The peak that wait4 gives includes the children's, so it is polled here: rarely while the
    program is being timed, and otherwise often enough to miss a hundredth of the time at most.
    """
    began = busy_since = time.monotonic()
    handle = os.pidfd_open(pid)
    peak = 0
    try:
        while (now := time.monotonic()) < began + limit:
            peak = max(peak, peak_bytes(pid))
            if program_ended is None:
                ready = select.select([handle], [], [], max(0.001, (now - busy_since) / 100))[0]
            else:
                ready = select.select([handle, program_ended], [], [], 1)[0]
            if handle in ready:
                return peak, True
            if ready:
                program_ended, busy_since = None, time.monotonic()
        return peak, False
    finally:
        os.close(handle)


def run(
    command: Command, program: Command, folder: Path, environment: Mapping[str, str], limit: float
) -> Run:
    """Runs `command` with `program` as its last words, in a process group of its own."""
    reader, writer = os.pipe()
    timed = ["bash", "-c", STOPWATCH, str(writer), *program] if program else []
    words = [str(word) for word in (*command, *timed)]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        open(reader) as stamps,
    ):
        began = time.time()
        process = subprocess.Popen(
            words,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            pass_fds=[writer],
            start_new_session=True,
        )
        os.close(writer)
        try:
            peak, finished = watch(process.pid, limit, reader if program else None)
            ended, cpu = time.time(), own_cpu_seconds(process.pid)
        finally:
            os.killpg(process.pid, signal.SIGKILL)  # its leader is not reaped yet, so it is ours
            process.wait()
        if not finished:
            return Run(ended - began, peak, True, "")

        times = [float(word) for word in stamps.readline().split()] if program else [ended] * 2
        if process.returncode != 0 or not times:
            errors.seek(0)
            raise BenchError(f"this failed: {shlex.join(words)}\n{errors.read()[-2000:]}")
        output.seek(0)
        running, closing = times[1] - times[0], ended - times[1]
        return Run(ended - began, peak, False, output.read(), running, closing, cpu)
