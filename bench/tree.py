"""The time from the program's exit to a printed call tree with inlined functions.

That is what the recorder still takes after the exit, plus the report. Each workload runs at its
usual length and for about half a second, and both profilers' caches are warm.
"""

import sys
from collections.abc import Iterator

from bench import trials, workloads
from bench.lab import Lab, lower_bound
from bench.process import Run
from bench.results import Figure, Row, ratio_row, seconds
from bench.workloads import Workload

TITLE = "From exit to call tree"
CAUSE = "What is left is spread over starting, naming, saving the hot code and exiting"


def brief_pgbench(lab: Lab) -> Workload:
    usual = workloads.pgbench(lab)
    return Workload([*usual.command, "--transactions=600"], usual.binary)


def brief_compiler(lab: Lab) -> Workload:
    source = lab.folder / "brief.cc"
    source.write_text(
        "#include <map>\n#include <string>\n"
        'int count(std::map<std::string, int> &words) { return ++words["the"]; }\n'
    )
    return Workload(["g++", "-O2", "-c", source], workloads.compiler(lab).binary)


def brief_python(lab: Lab) -> Workload:
    program = "print(sum(i * i + len(str(i)) for i in range(4_000_000)))"
    return Workload([sys.executable, "-c", program], workloads.python(lab).binary)


def brief_xz(lab: Lab) -> Workload:
    usual = workloads.prepare(lab, workloads.xz)
    *command, words = usual.command
    text = lab.folder / "few-words.txt"
    with open(words, "rb") as source:
        text.write_bytes(source.read(1_000_000))
    return Workload([*command, text], usual.binary)


BRIEF: dict[str, workloads.Preparation] = {
    "postgresql": brief_pgbench,
    "g++": brief_compiler,
    "python": brief_python,
    "xz": brief_xz,
}


def waiting(side: trials.Side, reports: list[Run]) -> Figure:
    times = [record.closing_seconds + run.seconds for record, run in zip(side.records, reports)]
    return Figure(times, seconds, lower_bound(reports))


def row_of(lab: Lab, trial: trials.Trial, workload: str) -> Row:
    ours, theirs = trials.tree_reports(lab, trial)
    scorch, perf = waiting(trial.scorch, ours), waiting(trial.perf, theirs)
    return ratio_row(TITLE, workload, scorch, perf, 1 / 25, CAUSE)


def measure(lab: Lab) -> Iterator[Row]:
    def brief_rows(name: str, workload: Workload) -> Iterator[Row]:
        lab.run(lab.scorch_record(lab.folder / "warming.scorch"), workload.command)
        lab.run(lab.perf_record(lab.folder / "warming.data"), workload.command)
        trial = trials.run_trial(lab, f"brief-{name}", BRIEF[name])
        yield row_of(lab, trial, f"{name}, half a second")

    yield from workloads.for_each(lab, TITLE, BRIEF, brief_rows)
    yield from trials.for_each(lab, TITLE, lambda trial: iter([row_of(lab, trial, trial.workload)]))
