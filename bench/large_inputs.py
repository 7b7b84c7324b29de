"""Recordings and programs of any size, for the measures of scale."""

import json
import shutil
from pathlib import Path
from typing import Any

from bench.lab import ROOT, Lab
from bench.process import Command

CROWDS = ROOT / "tests" / "workloads" / "crowds.c"
BUILD_ID = bytes(range(101, 121))
UNITS_PER_GB = 4000

# With nothing but static names, the unit can be linked any number of times.
UNIT = """
#include <time.h>
static inline void inner(void) { for (volatile int i = 0; i < 10000; i++); }
__attribute__((constructor)) static void unit(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2500; clock() < end;) inner();
}
"""


def generated(lab: Lab, path: Path, **shape: int) -> Path:
    words = [word for name, value in shape.items() for word in (f"--{name}", str(value))]
    lab.run([lab.scorch.parent / "tests" / "generate_recording", path, *words])
    return path


def compilers(lab: Lab, samples: int) -> Path:
    """g++ at each level of optimisation in turn. Nearly every sample has a stack of its own."""
    path, rate = lab.folder / "compilers.scorch", 25_000
    loop = (
        'while :; do for level in 0 1 2 s; do g++ -O$level -g -c "$0" -o /dev/null || exit; '
        '[ "$SECONDS" -lt "$1" ] || exit 0; done; done'
    )
    program: Command = ["bash", "-c", loop, CROWDS.with_name("regex.cc"), str(samples // rate)]
    lab.run([lab.scorch, "record", "-F", str(rate), "-o", path, "--", *program])
    return path


def job(lab: Lab, ranks: int) -> Path:
    """Ten ranks of 30,000 samples in 3,000 stacks, copied. Copies are read like any others."""
    folder = lab.folder / f"job{ranks}"
    folder.mkdir()
    for rank in range(ranks):
        path = folder / f"{rank}.scorch"
        if rank < 10:
            generated(lab, path, samples=30_000, stacks=3000, rank=rank)
        else:
            shutil.copy(folder / f"{rank % 10}.scorch", path)
    return folder


def crowds(lab: Lab, modules: int) -> Path:
    """The program, and beside it modules that differ in their build IDs."""
    program, module = lab.folder / "crowds", lab.folder / "module.so"
    lab.run(["gcc", "-O2", "-g", "-pthread", CROWDS, "-o", program, "-ldl"])
    build_id = f"-Wl,--build-id=0x{BUILD_ID.hex()}"
    lab.run(["gcc", "-O2", "-g", "-DMODULE", "-shared", "-fPIC", build_id, CROWDS, "-o", module])
    content = module.read_bytes()
    for number in range(modules):
        own_id = number.to_bytes(len(BUILD_ID), "big")
        (lab.folder / f"{number}.so").write_bytes(content.replace(BUILD_ID, own_id))
    return program


def with_debug_information(lab: Lab, units: int) -> Path:
    """Each unit has 270 KB of types before its one function, and runs for 0.4 ms."""
    fields = " ".join(f"int f{number};" for number in range(20))
    types = "".join(f"struct s{number} {{ {fields} }};\n" for number in range(1100))
    source, unit, main = lab.folder / "unit.c", lab.folder / "unit.o", lab.folder / "main.c"
    source.write_text(types + UNIT)
    main.write_text("int main(void) { return 0; }\n")
    lab.run(["gcc", "-O2", "-g", "-fno-eliminate-unused-debug-types", "-c", source, "-o", unit])
    program = lab.folder / f"units{units}"
    lab.run(["gcc", main, *[unit.name] * units, "-Wl,--no-keep-memory", "-o", program])
    return program


def answer(lab: Lab, *words: str | Path) -> Any:
    return json.loads(lab.run([lab.scorch, *words, "--format", "json"]).output)
