"""Samples lost at 10 kHz with a g++ on every CPU."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from bench.lab import Lab, remove_recording
from bench.postgres import owner_prefix
from bench.process import Command
from bench.results import Figure, Row, Target, percent
from bench.workloads import SOURCES

TITLE = "Lost"
RATE = 10_000
ON_EVERY_CORE = 'for _ in $(seq $(nproc)); do g++ "$0" -S "$1" -o /dev/null & done; wait'
LEAST_MEMORY = ["prlimit", "--memlock=65536"]


def rows(lab: Lab, who: str, prefix: Command, folder: Path) -> Iterator[Row]:
    path = folder / "overload.scorch"
    options = ["-F", str(RATE), "-e", "cpu-clock", "--no-resolve"]
    recorder: Command = [*prefix, folder / "scorch", "record", *options, "-o", path, "--"]
    level = "-O0" if lab.quick else "-O2"
    program: Command = ["sh", "-c", ON_EVERY_CORE, level, folder / "regex.cc"]
    lost, rates, cut = [], [], []
    for _ in lab.turns(f"10 kHz, {who}", [who]):
        remove_recording(path)
        lab.run([*recorder, *program])
        info = lab.info(path)
        lost.append(info["lost_samples"] / (info["lost_samples"] + info["samples"]))
        rates.append(info["samples"] / (info["cpu_time"]["sampled_ns"] / 1e9 * RATE))
        cut.append(info["truncated_stacks"] / info["samples"])
    yield Row(TITLE, who, Figure(lost, percent), target=Target(0.01))
    yield Row("Rate kept", who, Figure(rates, percent), minor=min(rates) > 0.95)
    yield Row("Truncated", who, Figure(cut, percent), minor=max(cut) < 0.01)


def measure(lab: Lab) -> Iterator[Row]:
    folder = lab.folder / "overload"
    folder.mkdir()
    shutil.copy(lab.scorch, folder)
    shutil.copy(SOURCES / "regex.cc", folder)
    if os.geteuid() == 0:
        yield from rows(lab, "root", [], folder)
    as_user = owner_prefix(folder)
    yield from rows(lab, "user", as_user, folder)
    yield from rows(lab, "user who may lock 64 KB", [*LEAST_MEMORY, *as_user], folder)
