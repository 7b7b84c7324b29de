"""`record --cgroup` as root, on 1,000 short processes a second.

Samples count against `cpu.stat`.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.lab import RATE, ROOT, Lab
from bench.process import BenchError, Unavailable
from bench.results import Figure, Row, Target, count, percent, size

WORKLOAD = "busy cgroup"
PER_SECOND = 1000
FLAT_BYTES = 2**20
STACK_TABLE = (
    "The likely cause is the table of known stacks, which `record` lets grow to about 100 MB. "
    "The collector and sessions with `--keep` hold far fewer."
)


def make_cgroup() -> Path:
    """Below our own, in the hierarchy of version 2, which keeps an exact account of CPU time."""
    mount = re.search(r"^\S+ (\S+) cgroup2 ", Path("/proc/mounts").read_text(), re.M)
    own = re.search(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.M)
    if not mount or not own or os.geteuid() != 0:
        raise Unavailable("it needs root and cgroups of version 2")
    try:
        return Path(tempfile.mkdtemp(prefix="scorch-bench-", dir=mount[1] + own[1]))
    except OSError as error:
        raise Unavailable(f"cannot make a cgroup: {error.strerror}") from error


def number_in(path: Path, key: str) -> int:
    found = re.search(rf"^{key}\s+(\d+)", path.read_text(), re.M)
    return int(found[1]) if found else 0


def record(lab: Lab, cgroup: Path, path: Path) -> list[int]:
    """Returns the recorder's own memory, without its rings and mapped files, second by second."""
    churn = lab.folder / "churn"
    lab.run(["cc", "-O2", "-g", ROOT / "tests/workloads/churn.c", "-o", churn])
    enter = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(cgroup / "cgroup.procs")]
    options = ("-q", "--no-resolve", "-e", "cpu-clock", "--cgroup", str(cgroup))
    program = [*enter, str(churn), str(lab.soak * PER_SECOND), str(PER_SECOND)]
    memory = []
    with subprocess.Popen([*lab.scorch_record(path, *options), *program]) as recorder:
        while recorder.returncode is None:
            try:
                recorder.wait(1)
            except subprocess.TimeoutExpired:
                memory.append(number_in(Path(f"/proc/{recorder.pid}/status"), "RssAnon:") * 1024)
    if recorder.returncode or not any(memory):
        raise BenchError("recording the cgroup failed")
    return [used for used in memory if used]


def rows(lab: Lab, cgroup: Path) -> Iterator[Row]:
    print(f"bench: {WORKLOAD}, {lab.soak} s", file=sys.stderr)
    path = lab.folder / "cgroup.scorch"
    memory = record(lab, cgroup, path)
    cpu_seconds = number_in(cgroup / "cpu.stat", "usage_usec") / 1e6
    info = json.loads(lab.run([lab.scorch, "info", path, "--format", "json"]).output)
    started = lab.soak * PER_SECOND / (info["duration_ns"] / 1e9)
    covered = info["samples"] / int(RATE) / cpu_seconds
    whole = 1 - info["truncated_stacks"] / info["samples"]
    own = info["recorder_cpu_ns"] / 1e9 / cpu_seconds
    growth = max(0, memory[-1] - memory[len(memory) // 2])
    case = f"For {lab.soak} s"
    rate = Figure([started], count)
    yield Row("Processes a second", case, rate, target=Target(0.95 * PER_SECOND, True), minor=True)
    yield Row("CPU time sampled", case, Figure([covered], percent), target=Target(0.98, True))
    yield Row("Whole stacks", case, Figure([whole], percent), target=Target(0.95, True))
    yield Row("Recorder's CPU", case, Figure([own], percent), target=Target(0.02))
    yield Row("Its heap at the end", case, Figure(memory[-1:], size), minor=True)
    title, grown = "Its heap's growth in the second half", Figure([growth], size)
    yield Row(title, case, grown, target=Target(FLAT_BYTES), cause=STACK_TABLE)


def measure(lab: Lab) -> Iterator[Row]:
    cgroup = make_cgroup()
    try:
        yield from rows(lab, cgroup)
    finally:
        cgroup.rmdir()
