"""Reading other forms of one `perf record -g` of the Go compiler.

The peers are perf's `stackcollapse.py` and `go tool pprof -top`.
"""

import shlex
from collections.abc import Iterator
from pathlib import Path

from bench import workloads
from bench.lab import Lab
from bench.perf_import import sample_count, times
from bench.process import Command, Run
from bench.results import Row, ratio_row

SCRIPT = "`perf script` text to folded stacks"
PPROF = "Report on pprof"


def go_compiler(lab: Lab) -> workloads.Workload:
    go = workloads.tool("go")
    return workloads.Workload([go, "build", "-a", "errors" if lab.quick else "fmt"], go)


def into(path: Path, command: Command) -> Command:
    return ["sh", "-c", f'"$@" > {shlex.quote(str(path))}', "sh", *command]


def contest(lab: Lab, title: str, name: str, ours: Command, theirs: Command) -> Row:
    commands = {"ours": ours, "theirs": theirs}
    runs: dict[str, list[Run]] = {turn: [] for turn in commands}
    for turn in lab.turns(title, list(commands)):
        runs[turn].append(lab.run(commands[turn]))
    return ratio_row(title, name, times(runs["ours"]), times(runs["theirs"]), 1 / 2)


def measure(lab: Lab) -> Iterator[Row]:
    def rows(name: str, workload: workloads.Workload) -> Iterator[Row]:
        data, text, pprof = (lab.folder / file for file in ("go.data", "go.txt", "go.pb.gz"))
        lab.run(lab.perf_record(data, "-g", "-F", "9999"), workload.command)
        script: Command = [*lab.perf, "script", "--no-inline", "-i", data]
        lab.run(into(text, script))
        lab.run([lab.scorch, "export", data, "-o", pprof])
        name = f"{name}, {sample_count(lab, text):,} samples"
        yield contest(
            lab,
            SCRIPT,
            name,
            [lab.scorch, "export", text, "--format", "folded"],
            [*script, "-s", "stackcollapse.py"],
        )
        yield contest(
            lab,
            PPROF,
            name,
            [lab.scorch, "report", pprof, "--view", "flat"],
            ["go", "tool", "pprof", "-top", "-symbolize=none", pprof],
        )
        for path in data, text, pprof:
            path.unlink()

    return workloads.for_each(lab, SCRIPT, {"go build": go_compiler}, rows)
