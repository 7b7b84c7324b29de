"""Scalar or vector, against the compiler's own report, on PolyBench/C.

Innermost loops with 2% of the samples count. AArch64's code is not run: each instruction gets one
sample. `SCORCH_POLYBENCH` names the folder.
"""

import json
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench.lab import Lab
from bench.process import Command
from bench.results import Figure, Row, Target, count, percent

MEASURE = "Right"
LEAST_SHARE = 0.02
BUILDS = (
    "gcc -O2",
    "gcc -O3 -march=native",
    "clang -O3 -march=native",
    "aarch64-linux-gnu-gcc -O3",
)
REMARK = re.compile(r"^(.+?):(\d+):\d+: \w+: (?:loop vectorized|vectorized loop)", re.M)


def compile_kernel(lab: Lab, build: str, source: Path, program: Path) -> set[int]:
    """Gives the lines of the loops that the compiler says it has vectorised."""
    utilities = next(p for p in source.parents if (p / "utilities").is_dir()) / "utilities"
    library = lab.folder / f"{build.split()[0]}.o"
    if not library.exists():
        lab.run([*build.split(), "-c", "-I", utilities, utilities / "polybench.c", "-o", library])
    remarks = "-Rpass=loop-vectorize" if "clang" in build else "-fopt-info-vec-optimized"
    # Each kernel stays a function of its own.
    flags = ["-g", remarks, "-DMEDIUM_DATASET", "-Dstatic=", "-fno-inline"]
    command: Command = [*build.split(), *flags, "-I", utilities, source, library, "-lm"]
    said = lab.run(["sh", "-c", '"$@" 2>&1', "sh", *command, "-o", program]).output
    return {int(line) for file, line in REMARK.findall(said) if file == str(source)}


def sample_kernel(lab: Lab, build: str, program: Path, path: Path) -> None:
    """A program for another processor cannot run, so each of its instructions gets one sample."""
    if not build.startswith("aarch64"):
        lab.run([lab.scorch, "record", "-q", "-F", "10000", "-o", path, "--", program])
        return
    symbols = map(str.split, lab.run(["readelf", "-sW", program]).output.splitlines())
    start, size = next(row[1:3] for row in symbols if row and row[-1].startswith("kernel_"))
    addresses = lab.folder / "addresses"
    addresses.write_text("".join(f"{int(start, 16) + at:x}\n" for at in range(0, int(size, 0), 4)))
    helper = lab.scorch.parent / "tests" / "names_helper"
    lab.run(["sh", "-c", '"$1" make "$2" "$3" <"$4"', "sh", helper, path, program, addresses])


def judge(lab: Lab, build: str, source: Path) -> Iterator[str]:
    """Gives a verdict for each line that has a hot innermost loop."""
    program, path = lab.folder / "kernel", lab.folder / "kernel.scorch"
    vectorised = compile_kernel(lab, build, source, program)
    path.unlink(missing_ok=True)
    sample_kernel(lab, build, program, path)
    view: Command = [lab.scorch, "report", path, "--view", "loops", "--format", "json"]
    seen = set()
    for row in json.loads(lab.run(view).output)["rows"]:
        is_hot = row["innermost"] and row["share"] >= LEAST_SHARE and row["file"] == str(source)
        if not is_hot or row["line"] in seen:
            continue
        seen.add(row["line"])
        if row["vectorised"] is None:
            yield "cannot tell"
        elif (row["vectorised"] or row["has_vector_copy"]) == (row["line"] in vectorised):
            yield "right"
        else:
            yield f"{source.name}:{row['line']}"


def measure(lab: Lab) -> Iterator[Row]:
    folder = os.environ.get("SCORCH_POLYBENCH")
    if not folder:
        yield Row(MEASURE, "PolyBench/C", skipped="set SCORCH_POLYBENCH to its folder")
        return
    sources = [c for c in Path(folder).resolve().rglob("*.c") if c.stem == c.parent.name]
    for build in BUILDS:
        if not shutil.which(build.split()[0]):
            yield Row(MEASURE, build, skipped="the compiler is not installed")
            continue
        verdicts = Counter(word for source in sorted(sources) for word in judge(lab, build, source))
        right = Figure([verdicts["right"] / verdicts.total()], percent)
        yield Row(MEASURE, f"{build}, {verdicts.total()} loops", right, target=Target(0.95, True))
        wrong = sorted(verdicts.keys() - {"right", "cannot tell"})
        if wrong:
            print(f"bench: wrong under {build}: {', '.join(wrong)}", file=sys.stderr)
        yield Row("Wrong", build, Figure([len(wrong)], count), target=Target(0), minor=True)
