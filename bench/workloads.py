"""The programs that are profiled. Each takes a few seconds, or about one with --quick."""

import random
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench import debug_info, postgres
from bench.lab import ROOT, Lab
from bench.process import Command, Unavailable
from bench.results import Row

SOURCES = ROOT / "tests" / "workloads"


@dataclass(frozen=True)
class Workload:
    command: Command
    binary: Path  # where most of its time goes


def tool(name: str) -> Path:
    if found := shutil.which(name):
        return Path(found)
    raise Unavailable(f"{name} is not installed")


def pgbench(lab: Lab) -> Workload:
    return Workload(postgres.pgbench_command(lab), postgres.programs(lab) / "postgres")


def compiler(lab: Lab) -> Workload:
    level = "-O0" if lab.quick else "-O2"
    binary = lab.run([tool("g++"), "-print-prog-name=cc1plus"]).output.strip()
    return Workload(["g++", level, "-c", SOURCES / "regex.cc", "-o", "regex.o"], Path(binary))


def python(lab: Lab) -> Workload:
    return Workload([sys.executable, SOURCES / "recursion.py"], Path(sys.executable))


def xz(lab: Lab) -> Workload:
    seeded = random.Random(1)
    words = [seeded.randbytes(seeded.randint(1, 5)).hex() for _ in range(20_000)]
    text = lab.folder / "words.txt"
    text.write_text(" ".join(seeded.choices(words, k=200_000 if lab.quick else 500_000)))
    return Workload([tool("xz"), "-6", "-T1", "--keep", "--force", text], tool("xz"))


def pgbench_with_lines(lab: Lab) -> Workload:
    if not debug_info.exists(lab, postgres.programs(lab) / "postgres"):
        raise Unavailable("no debug information")
    return pgbench(lab)


def python_with_lines(lab: Lab) -> Workload:
    binary, root = debug_info.debian_program(lab, "python3-dbg", "python3")
    return Workload(["env", f"PYTHONHOME={root}/usr", binary, SOURCES / "recursion.py"], binary)


def gold_with_lines(lab: Lab) -> Workload:
    """The gold linker, a large C++ program, linking regex.cc statically over and over."""
    triplet = lab.run([tool("g++"), "-dumpmachine"]).output.strip()
    package = f"binutils-{triplet.replace('_', '-')}-dbg"
    binary, _ = debug_info.debian_program(lab, package, f"{triplet}-ld.gold")
    (binary.parent / "ld").symlink_to(binary)
    lab.run(["g++", "-g", "-c", SOURCES / "regex.cc", "-o", "linked.o"])
    link = 'g++ -B "$0" -static -Wl,--gc-sections,--icf=all,--gdb-index linked.o -o linked'
    loop = f"for _ in $(seq {4 if lab.quick else 12}); do {link} || exit; done"
    return Workload(["sh", "-c", loop, binary.parent], binary)


Preparation = Callable[[Lab], Workload]

AS_INSTALLED: dict[str, Preparation] = {
    "postgresql": pgbench,
    "g++": compiler,
    "python": python,
    "xz": xz,
}
WITH_LINES: dict[str, Preparation] = {
    "postgresql": pgbench_with_lines,
    "python": python_with_lines,
    "gold": gold_with_lines,
}


@cache
def prepare(lab: Lab, preparation: Preparation) -> Workload:
    workload = preparation(lab)
    lab.run([], workload.command)  # brings its files into memory
    return workload


def for_each(
    lab: Lab,
    title: str,
    workloads: Mapping[str, Preparation],
    rows: Callable[[str, Workload], Iterator[Row]],
) -> Iterator[Row]:
    """The rows for each workload that was asked for, or one that says why it cannot be run."""
    for name in filter(lab.wants, workloads):
        try:
            yield from rows(name, prepare(lab, workloads[name]))
        except Unavailable as reason:
            yield Row(title, name, skipped=str(reason))
