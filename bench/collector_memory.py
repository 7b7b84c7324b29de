"""The static collector's peak resident memory, without the kernel's rings."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.lab import RATE, ROOT, Lab
from bench.process import BenchError
from bench.results import Figure, Row, Target, size

TITLE = "Memory"
LIMIT = 16 << 20
SOURCE = shlex.quote(str(ROOT / "tests" / "workloads" / "regex.cc"))
# The program that each needs, a shell command, and how often that runs.
WORKLOADS = {
    "g++": ("g++", f"g++ -O2 -c {SOURCE} -o /dev/null", 8),
    "clang++": ("clang++", f"clang++ -O2 -c {SOURCE} -o /dev/null", 4),
    "short processes": ("env", "env true", 8000),
}


def own_bytes(pid: int) -> int:
    """The high-water mark is exact. Some kernels count the buffers in it, and some do not."""
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    areas = Path(f"/proc/{pid}/smaps").read_text()
    rings = re.findall(r"\[perf_event\]\n(?:.*\n)*?Rss:\s*(\d+)", areas)
    return (int(peak[1]) - sum(map(int, rings))) * 1024 if peak and rings else 0


def peak_while(lab: Lab, collector: Path, script: str) -> int:
    command = [str(collector), "record", "-q", "-F", RATE, "-o", "/dev/null", "sh", "-c", script]
    peak = 0
    # Without a home it has no cache, and so holds the kernel's symbols itself.
    with subprocess.Popen(command, cwd=lab.folder, env={"PATH": os.environ["PATH"]}) as process:
        while process.poll() is None:
            peak = max(peak, own_bytes(process.pid))
            time.sleep(0.2)
    if process.returncode:
        raise BenchError(f"this failed: {shlex.join(command)}")
    return peak


def measure(lab: Lab) -> Iterator[Row]:
    collector = lab.scorch.parent / "collectors" / f"scorch-collect-{platform.machine()}"
    if not collector.exists():
        yield Row(TITLE, "", skipped="run ./dev collectors first")
        return
    for name, (program, command, times) in WORKLOADS.items():
        if not shutil.which(program):
            yield Row(TITLE, name, skipped=f"{program} is not installed")
        elif lab.wants(name):
            script = f"for _ in $(seq {times // 4 if lab.quick else times}); do {command}; done"
            peak = Figure([peak_while(lab, collector, script)], size)
            yield Row(TITLE, name, peak, target=Target(LIMIT))
