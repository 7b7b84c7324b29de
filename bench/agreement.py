"""Sampled addresses whose name, inline chain and lines are llvm-symbolizer's."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from bench import debug_info, lines, workloads
from bench.lab import Lab
from bench.process import BenchError
from bench.results import Figure, Row, Target, percent
from tools.compare_names import compare

TITLE = "Agreeing"
SHOWN = 5
MISNAMED = "In the one case examined, llvm-symbolizer calls an inlined `vector::resize` `__i`."


def measure(lab: Lab) -> Iterator[Row]:
    def rows(name: str, workload: workloads.Workload) -> Iterator[Row]:
        recording = lab.folder / "resolved.scorch"
        shutil.copy(lines.unresolved_recording(lab, name), recording)
        lab.run([lab.scorch, "resolve", recording])
        binary = workload.binary.resolve()
        helper = lab.scorch.parent / "tests" / "names_helper"
        debug_file = debug_info.debug_file(lab, binary, Path("/"))
        compared, differences = compare(helper, recording, binary, debug_file)
        if not compared:
            raise BenchError(f"the recording of {name} has no address in {binary}")
        for difference in differences[:SHOWN]:
            print(f"bench: {name} differs: {difference}", file=sys.stderr)
        share = Figure([1 - len(differences) / compared], percent)
        scope = f"{name}, {compared:,} addresses"
        cause = MISNAMED if name == "gold" else ""
        yield Row(TITLE, scope, share, target=Target(0.999, at_least=True), cause=cause)

    return workloads.for_each(lab, TITLE, workloads.WITH_LINES, rows)
