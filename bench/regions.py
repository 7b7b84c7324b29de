"""A million empty regions, and a cause planted in 1 request of 1,000."""

import json
from collections.abc import Iterator

from bench.lab import ROOT, Lab
from bench.process import Command
from bench.results import Figure, Row, Tally, Target, nanoseconds, percent, seconds, size

MILLION = "1000000"
CAUSES = {"cpu": "rebuild_index", "sleep": "flush_log"}


def measure_cost(lab: Lab, program: Command) -> Iterator[Row]:
    path = lab.folder / "regions.scorch"
    alone, recorded, reports, peaks, kept = [], [], [], [], []
    for _ in lab.turns("regions, a million", [None]):
        alone.append(float(lab.run([*program, "many", "100000000"]).output) / 1e9)
        run = lab.run([*lab.scorch_record(path, "-q", "--no-resolve"), *program, "many", MILLION])
        recorded.append(float(run.output) / 1e9)
        peaks.append(lab.info(path)["recorder_peak_bytes"])
        report = lab.run([lab.scorch, "report", path, "--view", "regions", "--format", "json"])
        reports.append(report.seconds)
        kept.append(json.loads(report.output)["rows"][0]["count"] / int(MILLION))
    for title, figure, target in (
        ("Beginning and ending one", Figure(recorded, nanoseconds), Target(50e-9)),
        ("Without a recorder", Figure(alone, nanoseconds), Target(2e-9)),
        ("Report", Figure(reports, seconds), Target(1)),
        ("Recorder's memory", Figure(peaks, size), Target(100 << 20)),
    ):
        yield Row(title, "", figure, target=target)
    yield Row("Kept", "", Figure(kept, percent), target=Target(1, at_least=True), minor=True)


def naming_row(lab: Lab, program: Command) -> Row:
    path = lab.folder / "requests.scorch"
    named = []
    for mode, planted in [*CAUSES.items()] * (10 if lab.quick else 100):
        lab.run([*lab.scorch_record(path, "-q", "-A", "waits"), *program, mode])
        view: Command = [lab.scorch, "report", path, "--view", "regions", "--format", "json"]
        request = json.loads(lab.run(view).output)["rows"][0]
        named.append(request["slowest"]["causes"][0]["name"] == planted)
    return Row("Cause named first", "", Tally(named), target=Target(0.95, at_least=True))


def measure(lab: Lab) -> Iterator[Row]:
    program = lab.folder / "requests"
    source = ROOT / "tests" / "workloads" / "marked.c"
    lab.run(["gcc", "-O2", "-g", "-pthread", "-I", ROOT / "include", source, "-o", program])
    yield from measure_cost(lab, [program])
    yield naming_row(lab, [program])
