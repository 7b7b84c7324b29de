"""Programs with one planted fault, which the first finding must name at its line.

The second set was written after the rules. Any finding in their mended twins, xz, zstd or OpenBLAS
is false.
"""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.lab import ROOT, Lab
from bench.postgres import owner_prefix
from bench.process import Command
from bench.results import Figure, Row, Target, count

SOURCES = ROOT / "tests" / "workloads" / "planted"
# The rules were worked out on the first set. The second was written afterwards.
SETS = "first", "second"
COMPILERS = {".c": "gcc", ".cc": "g++", ".rs": "rustc"}
PYTHON = "/usr/bin/python3"
BUILDS_A_SET = "A mended Python program builds a set in each round, and is blamed for page faults."

MULTIPLY = """
#include <stdlib.h>
void dgemm_(char *, char *, int *, int *, int *, double *, double *, int *, double *, int *,
            double *, double *, int *);
int main(void) {
    int n = 1000;
    double one = 1, *a = calloc(3 * n * n, sizeof *a);
    for (int i = 0; i < 10; i++)
        dgemm_("N", "T", &n, &n, &n, &one, a, &n, a + n * n, &n, &one, a + 2 * n * n, &n);
}
"""


@dataclass(frozen=True)
class Fault:
    source: Path
    line: int
    case: str
    codes: list[str]  # any of them names it


def faults_of(name: str) -> list[Fault]:
    return [
        Fault(source, number, found[1], found[2].split())
        for source in sorted(SOURCES.glob(f"{name}.*"))
        for number, line in enumerate(source.read_text().splitlines(), 1)
        if (found := re.search(r" fault: (\w+) (.*)", line))
    ]


def program_of(lab: Lab, folder: Path, fault: Fault, mended: bool) -> Command:
    words = [fault.case, "0.25" if lab.quick else "1", *["mended"] * mended]
    if fault.source.suffix == ".py":
        return [PYTHON, "-B", folder / fault.source.name, *words]
    level = "0" if fault.codes == ["unoptimised-build"] and not mended else "2"
    built = folder / f"{fault.source.name}.O{level}"
    if not built.exists():
        compiler = COMPILERS[fault.source.suffix]
        flag = f"-Copt-level={level}" if compiler == "rustc" else f"-O{level}"
        lab.run(["env", f"HOME={Path.home()}", compiler, flag, "-g", fault.source, "-o", built])
    return [built, *words]


def findings_of(lab: Lab, folder: Path, prefix: Command, program: Command) -> Any:
    path = folder / "planted.scorch"
    path.unlink(missing_ok=True)
    quiet: Command = ["sh", "-c", 'exec "$@" > /dev/null', "sh"]
    lab.run([*prefix, folder / "scorch", "record", "-q", "-o", path, "--", *quiet, *program])
    report: Command = [lab.scorch, "report", path, "--format", "json", "--top", "1"]
    return json.loads(lab.run(report).output)["findings"]


def is_named(fault: Fault, findings: Any) -> bool:
    return any(
        first["code"] in fault.codes
        and (Path(first["file"] or "").name, first["line"]) == (fault.source.name, fault.line)
        for first in findings[:1]
    )


def tuned_programs(lab: Lab, folder: Path) -> dict[str, Command]:
    programs: dict[str, Command] = {
        name: [name, level, "-T1", "-c", folder / "scorch"]
        for name, level in (("xz", "-1"), ("zstd", "-9"))
        if shutil.which(name)
    }
    if "libopenblas.so.0" in lab.run(["/sbin/ldconfig", "-p"]).output:
        source, built = folder / "multiply.c", folder / "multiply"
        source.write_text(MULTIPLY)
        lab.run(["gcc", "-O2", "-g", source, "-l:libopenblas.so.0", "-o", built])
        programs["OpenBLAS"] = ["env", "OPENBLAS_NUM_THREADS=1", built]
    return programs


def say(what: str, names: list[str]) -> None:
    if names:
        print(f"bench: {what}: {', '.join(names)}", file=sys.stderr)


def measure(lab: Lab) -> Iterator[Row]:
    folder = Path(shutil.copytree(SOURCES, lab.folder / "planted"))
    shutil.copy(lab.scorch, folder / "scorch")
    users: dict[str, Command] = {"root": []} if os.geteuid() == 0 else {}
    users["user"] = owner_prefix(folder)
    sets = {
        name: [f for f in faults_of(name) if f.source.suffix != ".rs" or shutil.which("rustc")]
        for name in SETS
    }
    every = [fault for faults in sets.values() for fault in faults]
    sound = tuned_programs(lab, folder)
    sound |= {f"{f.source.name} {f.case}": program_of(lab, folder, f, True) for f in every}
    for user, prefix in users.items():
        missed = [
            f
            for f in every
            if not is_named(f, findings_of(lab, folder, prefix, program_of(lab, folder, f, False)))
        ]
        say(f"missed for {user}", [fault.case for fault in missed])
        for name, faults in ("all", every), ("the second", sets["second"]):
            named = Figure([sum(fault not in missed for fault in faults)], count)
            target = Target(0.9 * len(faults), True) if name == "all" else None
            yield Row(f"Named, of {name} {len(faults)}", user, named, target=target)
        blamed = [
            f"{name}: {finding['code']}"
            for name, program in sound.items()
            for finding in findings_of(lab, folder, prefix, program)
        ]
        say(f"false for {user}", blamed)
        cause = BUILDS_A_SET if "second.py member_of_list: page-faults" in blamed else ""
        false = Figure([len(blamed)], count)
        yield Row(f"False, in {len(sound)} programs", user, false, target=Target(0), cause=cause)
