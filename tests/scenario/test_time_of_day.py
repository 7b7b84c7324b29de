"""Times of day and the timeline, on perf.data files whose clock and samples are known."""

import csv
import json
import os
import struct
import time
from datetime import datetime

import pytest
from harness import ROOT, Recording, scorch
from perf_files import comm, pipe_form, record, sample
from recorder import FAST, Worker, running

SECOND = 10**9
# Central European time, spelt out, since the machine may have no database of zones.
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"


def made(path, start, seconds, step=1, busy=range(0)):
    """From `start`, in UTC, `calm` has half of each step, and `burst` all of the busy ones."""
    wall = int(datetime.fromisoformat(start + "+00:00").timestamp()) * SECOND
    clock = record(80, struct.pack("<QIIQQ", 29, 1, 1, wall, SECOND))
    records = [comm(b"calm", SECOND), comm(b"burst", SECOND, pid=8)]
    for second in range(0, seconds, step):
        records.append(sample((1 + second) * SECOND, period=step * SECOND // 2))
        if second in busy:
            records.append(sample((1 + second) * SECOND, period=step * SECOND, pid=8))
    path.write_bytes(pipe_form(clock, *records, comm(b"calm", (1 + seconds) * SECOND)))
    return path


def run(*words, zone="UTC", **options):
    return scorch(*words, env={**os.environ, "TZ": zone}, **options)


def report(*words, **options):
    return json.loads(run("report", "--format", "json", *words, **options).stdout)


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """Ten minutes around midnight, with a burst from 00:01 to 00:02."""
    path = tmp_path_factory.mktemp("night") / "perf.data"
    return made(path, "2027-01-04T23:55:00", 600, busy=range(360, 420))


@pytest.mark.parametrize(
    "zone, ranges, seconds, of_burst",
    [
        ("UTC", ["23:56-23:57:30"], 90, 0),
        ("UTC", ["23:59-0:01:10"], 130, 10),
        ("UTC", ["23:59-24:00"], 60, 0),
        ("UTC", ["00:01:30-"], 210, 30),
        ("UTC", ["23:00-"], 600, 60),
        ("UTC", ["-00:01:15"], 375, 15),
        ("UTC", ["2027-01-04 23:59-00:02"], 180, 60),
        ("UTC", ["2027-01-05T00:01:00.5-2027-01-05T00:01:02.5"], 2, 2),
        ("UTC", ["00:01-00:02", "00:01:30-00:03", "0-10"], 130, 60),
        (BERLIN, ["01:01-01:02"], 60, 60),
        ("IST-5:30", ["05:31-05:32"], 60, 60),
        (BERLIN, ["00:01-00:02Z"], 60, 60),
    ],
)
def test_a_range_keeps_just_that_time(night, zone, ranges, seconds, of_burst):
    summary = report(night, "--by", "process", *(f"--time={each}" for each in ranges), zone=zone)
    samples = {row["name"]: row["self_samples"] for row in summary["rows"]}
    assert (samples["calm"], samples.get("burst", 0)) == (seconds, of_burst)
    assert summary["duration_ns"] == seconds * SECOND


@pytest.mark.parametrize(
    "start, hours, text, minutes",
    [
        ("2027-10-30T23:00:00", 4, "02:10-02:20", 20),  # the hour comes twice
        ("2027-03-28T00:00:00", 3, "01:50-03:10", 20),  # and not at all
        ("2027-01-04T00:00:00", 72, "14:00-14:05", 15),
        ("2027-01-04T00:00:00", 72, "2027-01-05T14:00-14:05", 5),
    ],
)
def test_summer_time_and_several_days(tmp_path, start, hours, text, minutes):
    path = made(tmp_path / "perf.data", start, hours * 3600, step=60)
    assert report(path, "--time", text, zone=BERLIN)["total_samples"] == minutes


@pytest.fixture
def minutes(tmp_path):
    """Two files, with a minute between them."""
    late = made(tmp_path / "a.data", "2027-01-04T14:04:00", 60, busy=range(20))
    return late, made(tmp_path / "b.data", "2027-01-04T14:02:00", 60)


def test_several_files_are_one_run(minutes):
    chosen = ("--time", "14:02:50-14:04:05")
    summary = report(*minutes, *chosen)
    assert (summary["total_samples"], summary["duration_ns"]) == (10 + 2 * 5, 15 * SECOND)
    folded = run("export", *minutes, *chosen, "--format", "folded").stdout.splitlines()
    assert {line.split(";")[0] for line in folded} == {"calm", "burst"}
    rows = report(*minutes, "--view", "timeline", "--top", 3)["rows"]
    assert [(row["time_of_day"][11:16], row["samples"]) for row in rows] == [
        ("14:02", 60),
        ("14:03", 0),
        ("14:04", 80),
    ]


@pytest.mark.parametrize(
    "text, status, message",
    [
        ("12:00-12:01", 1, "between 2027-01-04 23:55:00 UTC and 2027-01-05 00:05:00 UTC"),
        ("14:04-14:03", 2, "does not end after it starts"),
        ("14:03", 2, "is not a range"),
        ("14:60-15:00", 2, "is not a range"),
        ("14:03-30s", 2, "is not a range"),
        ("2027-02-30T14:03-14:04", 2, "is not a range"),
    ],
)
def test_a_range_that_cannot_be_is_refused(night, text, status, message):
    assert message in run("report", night, "--time", text, status=status).stderr


def test_a_recording_without_a_clock_says_so():
    old = ROOT / "tests/recordings/format-1.scorch"
    assert "does not tell the time of day" in run("report", old, "--time=1:00-", status=1).stderr
    assert report(old, "--view", "timeline")["rows"][0]["time_of_day"] is None


def test_the_timeline_shows_when_the_load_was_and_what_led(night):
    words = ("report", night, "--view", "timeline", "--by", "process", "--top", 10)
    rows = [*csv.DictReader(run(*words, "--format", "csv", zone=BERLIN).stdout.splitlines())]
    assert [float(row["load"]) for row in rows] == [0.5] * 6 + [1.5] + [0.5] * 3
    assert (rows[6]["time_of_day"], rows[6]["name"]) == ("2027-01-05T01:01:00.000", "burst")
    assert float(rows[6]["leader_share"]) == pytest.approx(2 / 3)
    leaders = report(*words[1:])["rows"][6]["leaders"]
    assert [(each["name"], each["pid"]) for each in leaders] == [("burst", 8), ("calm", 7)]
    (line,) = [line for line in run(*words).stdout.splitlines() if "burst" in line]
    assert line.split() == ["360", "s", "00:01:00", "1.50", "120", "66.7%", "burst"]


def test_the_timeline_has_only_the_chosen_parts(night):
    rows = report(night, "--view", "timeline", "--time", "5-20", "--time", "00:04-")["rows"]
    assert [(row["start_ns"] / SECOND, row["duration_ns"] / SECOND) for row in rows] == [
        (5, 15),
        (540, 30),
        (570, 30),
    ]
    assert {row["load"] for row in rows} == {0.5}


def test_a_real_recording_has_the_machines_time_of_day(build, tmp_path, may_profile):
    def now():
        return datetime.utcfromtimestamp(time.time()).isoformat(timespec="microseconds") + "Z"

    with running(build("on_request.c")) as process:
        worker, session = Worker(process), ("--dir", tmp_path / "session")
        scorch("session", "start", *session, *FAST, "-p", worker.pid)
        try:
            worker.spin("first", 0.1)
            between = now()
            worker.spin("second", 0.1)
        finally:
            scorch("session", "stop", *session, "-o", tmp_path / "run.scorch")
    recording = Recording(tmp_path / "run.scorch")
    spinners = {"first", "second"}
    assert spinners & set(recording.total_shares(f"--time=-{between}")) == {"first"}
    assert spinners & set(recording.total_shares(f"--time={between}-")) == {"second"}


def compared(*words):
    answer = json.loads(run("diff", *words, "--format", "json").stdout)
    samples = [sum(row[f"{side}_samples"] for row in answer["rows"]) for side in ("old", "new")]
    return answer, samples


def test_diff_compares_two_parts_of_one_recording(night):
    answer, samples = compared(night, "--old-time", "0-30", "--new-time", "00:01-00:02")
    assert samples == [30, 120]
    assert (answer["elapsed"]["old_ns"], answer["elapsed"]["new_ns"]) == (30 * SECOND, 60 * SECOND)
    assert "name both" in run("diff", night, "--old-time", "0-30", status=2).stderr


def test_parts_of_different_lengths_are_not_faster_or_slower(night):
    answer, _ = compared(night, "--old-time", "0-200", "--new-time", "200-300", "--fail-above", 5)
    assert answer["compared"] == "shares" and not answer["significant"]
    assert "unequal-parts" in [caveat["code"] for caveat in answer["caveats"]]
    answer, _ = compared(night, "--old-time", "0-60", "--new-time", "00:01-00:02")
    assert answer["compared"] == "weights" and answer["change"] == pytest.approx(2)


def test_seconds_count_from_the_first_of_files_that_follow_on(tmp_path):
    def stretch(minute, **options):
        return made(tmp_path / f"{minute}.data", f"2027-01-04T14:0{minute}:00", 60, **options)

    first, second, later = stretch(1), stretch(2, busy=range(10, 20)), stretch(5)
    assert report(first, second, "--time", "70-80")["total_samples"] == 20
    assert report(first, second, "--time", "10-20")["total_samples"] == 10
    assert report(first, later, "--time", "10-20")["total_samples"] == 20


def test_diff_takes_a_sessions_files_for_one_run(minutes):
    pattern = minutes[0].parent / "*.data"
    answer, samples = compared(pattern, "--old-time", "14:02-14:03", "--new-time", "120-")
    assert samples == [60, 80]
    assert (answer["old_runs"], answer["new_runs"]) == (1, 1)
