"""--time, on a perf.data that has one sample at each millisecond of a second."""

import json
import re
import struct

import pytest
from export_readers import pprof
from harness import Recording, scorch
from perf_files import FIELDS, PERIOD, USER, attr, comm, file_form, pipe_form, record, sample

MS = 1_000_000
TWO = ("--time", "100ms-200ms", "--time", "500ms-750ms")


@pytest.fixture(scope="module", params=["imported", "recording"])
def second(request, tmp_path_factory):
    """A recording's samples are summed as they are read; a perf.data's are not."""
    path = tmp_path_factory.mktemp("ranges") / "perf.data"
    samples = [sample(MS + i * MS, period=MS) for i in range(1000)]
    path.write_bytes(pipe_form(comm(b"app", MS), *samples, comm(b"app", 1001 * MS)))
    if request.param == "imported":
        return Recording(path)
    scorch("resolve", path, "-o", path.with_name("run.scorch"))
    return Recording(path.with_name("run.scorch"))


@pytest.mark.parametrize(
    "ranges, milliseconds",
    [
        (["100ms-200ms", "500ms-750ms"], 350),
        (["500ms-750ms", "-200ms"], 450),
        (["100ms-300ms", "200ms-400ms", "250ms-260ms"], 300),
        (["100ms-200ms", "300ms-400ms", "200ms-300ms"], 300),
        (["900ms-", "-100ms", "5-6"], 200),
        (["900ms-7"], 100),
        (["-600ms", "400ms-"], 1000),
    ],
)
def test_ranges_add_up_to_their_union(second, ranges, milliseconds):
    summary = second.report(*(f"--time={each}" for each in ranges))
    assert summary["total_samples"] == milliseconds
    assert summary["duration_ns"] == milliseconds * MS


def test_the_summary_tells_the_range_from_the_run(second):
    assert second.report(*TWO)["whole_run"]["duration_ns"] == 1000 * MS
    assert "350 ms wall, chosen with --time" in scorch("report", second.path, *TWO).stdout


def test_diff_and_export_keep_each_range(second):
    assert sum(second.stacks(*TWO).values()) == 350
    rows = json.loads(scorch("diff", second.path, second.path, "--format", "json", *TWO).stdout)
    assert max(row["new_samples"] for row in rows["rows"]) == 350


def test_pprof_has_the_duration_of_the_ranges(second, tmp_path):
    scorch("export", second.path, *TWO, "-o", tmp_path / "part.pb.gz")
    assert re.search(r"Duration: (\S+),", pprof(tmp_path / "part.pb.gz", "-top"))[1] == "350ms"


@pytest.mark.parametrize("name", ["callgrind", "svg", "firefox"])
def test_other_exports_state_it(second, name):
    assert "in 350 ms of the run" in scorch("export", second.path, *TWO, "--format", name).stdout


def test_firefox_shows_only_the_span_of_the_ranges(second):
    meta = json.loads(scorch("export", second.path, *TWO, "--format", "firefox").stdout)["meta"]
    assert (meta["profilingStartTime"], meta["profilingEndTime"]) == (100, 750)


def test_a_second_event_is_not_dropped(second):
    result = scorch("report", second.path, "--event", "a", "--event", "cpu-clock", status=2)
    assert "both 'a' and 'cpu-clock'" in result.stderr


@pytest.mark.parametrize("config", [0, 2], ids=["cpu-clock", "page-faults"])
@pytest.mark.parametrize("form", ["file", "pipe"])
def test_samples_without_a_period_weigh_the_fixed_one(tmp_path, form, config):
    event = attr(config, FIELDS & ~PERIOD)
    samples = [record(9, struct.pack("<QQIIQ", 1, 0x1800, 7, 7, t), USER) for t in (1, 2, 3)]
    path = tmp_path / "perf.data"
    path.write_bytes(
        file_form(*samples, event=event) if form == "file" else pipe_form(*samples, attrs=[event])
    )
    assert Recording(path).report()["total_weight"] == 3 * 1000
