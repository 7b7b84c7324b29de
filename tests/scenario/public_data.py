"""The public perf.data files, which hold what real counters wrote.

They are those of Google's perf_data_converter. Beside them, samples.tsv has the columns `file` and
`samples`.
"""

import csv
import os
from pathlib import Path

import pytest
from harness import BUILD, Recording, scorch

# What the helper adds to each process and thread id.
PID_SHIFT = 5_000_000


def public(name):
    path = Path(os.environ.get("SCORCH_PERF_DATA", "perf-data"), name)
    if not path.exists():
        pytest.skip("needs the public perf.data files, in the folder $SCORCH_PERF_DATA")
    return path


def published_counts():
    """Samples by file name."""
    with open(public("samples.tsv")) as table:
        return {row["file"]: int(row["samples"]) for row in csv.DictReader(table, delimiter="\t")}


def played_live(perf_data, folder):
    """What the recorder makes of a perf.data's records when it finds them in its rings."""
    path = folder / f"{perf_data.name}.scorch"
    return Recording(path, scorch(perf_data, path, program=BUILD / "tests" / "replay_perf_data"))
