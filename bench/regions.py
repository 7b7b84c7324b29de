"""Regions: what the calls cost, a million of them, and how often a planted cause is named."""

import json
from collections.abc import Iterator

from bench.lab import ROOT, Lab
from bench.process import Command
from bench.results import Figure, Row, Target, percent, seconds, size

MILLION = "1000000"
CAUSES = {"cpu": ("rebuild_index", "on the CPU"), "sleep": ("flush_log", "off the CPU")}


def nanoseconds(value: float) -> str:
    return f"{value:.1f} ns"


def measure_cost(lab: Lab, program: Command) -> Iterator[Row]:
    path = lab.folder / "regions.scorch"
    alone, recorded, reports, peaks, kept = [], [], [], [], []
    for _ in lab.turns("regions, a million", [None]):
        alone.append(float(lab.run([*program, "many", "100000000"]).output))
        run = lab.run([*lab.scorch_record(path, "-q", "--no-resolve"), *program, "many", MILLION])
        recorded.append(float(run.output))
        peaks.append(lab.info(path)["recorder_peak_bytes"])
        report = lab.run([lab.scorch, "report", path, "--view", "regions", "--format", "json"])
        reports.append(report.seconds)
        kept.append(json.loads(report.output)["rows"][0]["count"] / int(MILLION))
    workload = "a million empty regions"
    for title, figure, target in (
        ("a beginning and an end", Figure(recorded, nanoseconds), Target(50)),
        ("the same without a recorder", Figure(alone, nanoseconds), Target(2)),
        ("those that were kept", Figure(kept, percent), Target(1, at_least=True)),
        ("the report", Figure(reports, seconds), Target(1)),
        ("the recorder's memory", Figure(peaks, size), Target(100 << 20)),
    ):
        yield Row(f"regions: {title}", workload, figure, target=target)


def measure_naming(lab: Lab, program: Command) -> Iterator[Row]:
    path = lab.folder / "requests.scorch"
    runs = 10 if lab.quick else 100
    for mode, (planted, where) in CAUSES.items():
        named = 0
        for _ in range(runs):
            lab.run([*lab.scorch_record(path, "-q", "-A", "waits"), *program, mode])
            view: Command = [lab.scorch, "report", path, "--view", "regions", "--format", "json"]
            request = json.loads(lab.run(view).output)["rows"][0]
            named += request["slowest"]["causes"][0]["name"] == planted
        yield Row(
            "regions: the planted cause comes first",
            f"1 request in 1,000 is slow {where}, {runs} runs",
            Figure([named / runs], percent),
            target=Target(0.95, at_least=True),
        )


def measure(lab: Lab) -> Iterator[Row]:
    program = lab.folder / "requests"
    source = ROOT / "tests" / "workloads" / "marked.c"
    lab.run(["gcc", "-O2", "-g", "-pthread", "-I", ROOT / "include", source, "-o", program])
    yield from measure_cost(lab, [program])
    yield from measure_naming(lab, [program])
