"""The time to record a program that does nothing."""

from collections.abc import Iterator

from bench.lab import Lab
from bench.results import Figure, Row, ratio_row, seconds


def measure(lab: Lab) -> Iterator[Row]:
    ours: list[float] = []
    theirs: list[float] = []
    path = lab.folder / "true.recording"
    for turn in lab.turns("recording true", ["scorch", "perf"]):
        if turn == "scorch":
            ours.append(lab.run([*lab.scorch_record(path), "true"]).seconds)
        else:
            recorder = lab.perf_record(path, "--call-graph", "dwarf")
            theirs.append(lab.run([*recorder, "true"]).seconds)
    yield ratio_row("`record -- true`", "", Figure(ours, seconds), Figure(theirs, seconds), 1 / 10)
