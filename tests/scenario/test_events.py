"""Recording events by name, and `scorch events`."""

import csv
import json
import os
import platform

import pytest
from harness import BUILD, scorch
from pytest import approx

pytestmark = pytest.mark.usefixtures("may_profile")


def listed(*arguments, **options):
    rows = json.loads(scorch("events", "--format", "json", *arguments, **options).stdout)["rows"]
    return {row["name"]: row for row in rows}


def by_name(rows):
    return {row["name"]: row for row in rows}


def test_every_fault_is_a_sample_unless_it_is_reported_lost(record, build):
    recording = record(build("counted.c"), "faults=200", options=["-e", "page-faults"])
    rows, lost = by_name(recording.rows()), recording.info()["lost_samples"]
    for name, faults in [("touch_many", 600), ("touch_few", 200)]:
        assert faults - lost <= rows.get(name, {"self_weight": 0})["self_weight"] <= faults + 3


@pytest.mark.parametrize("options", [["-e", "faults", "-c", 100], ["-e", "faults/period=100/"]])
def test_a_period_weighs_each_sample(record, build, options):
    recording = record(build("counted.c"), "faults=2000", options=options)
    row = by_name(recording.rows())["touch_many"]
    slack = 100 * (os.cpu_count() + recording.info()["lost_samples"])
    assert row["self_weight"] == 100 * row["self_samples"] == approx(6000, abs=slack)


def test_events_stand_side_by_side(record, build):
    options = ["-e", "cpu-clock:u", "-e", "faults/period=20,name=faults/"]
    recording = record(build("counted.c"), "faults=2000", "loops=150000000", options=options)
    assert recording.info()["events"] == ["cpu-clock:u", "faults"]
    rows = by_name(recording.rows())
    assert rows["count_down"]["self_samples"] > 0 == rows["count_down"]["faults.self_samples"]
    alone = by_name(recording.rows("--event", "faults"))["touch_many"]
    assert rows["touch_many"]["faults.self_weight"] == alone["self_weight"] > 0
    assert "cpu-clock:u.self_share" not in alone
    text = scorch("report", recording.path, "--view", "flat", "--format", "csv").stdout
    in_csv = by_name(csv.DictReader(text.splitlines()))["touch_many"]
    assert float(in_csv["faults.self_share"]) == approx(alone["self_share"])
    assert "Total  faults  Function" in scorch("report", recording.path).stdout
    assert "-A uarch" in scorch("report", recording.path, "--view", "uarch", status=1).stderr


def test_switches_are_sampled_where_they_happen_or_refused(record, build):
    permitted = listed("context-switches", "--all")["context-switches"]["works"]
    command = [build("counted.c"), "sleeps=40"]
    recording = record(*command, options=["-e", "cs"], status=0 if permitted else 125)
    if permitted:
        assert by_name(recording.rows())["doze"]["total_samples"] >= 35
    else:
        assert "occurs only in the kernel" in recording.result.stderr


def test_a_named_event_is_never_swapped(record, tmp_path):
    works = listed("--all", "instructions")["instructions"]["samples"]
    command = ["touch", tmp_path / "ran"]
    recording = record(*command, options=["-e", "instructions"], status=0 if works else 125)
    if works:
        assert recording.info()["events"] == ["instructions"]
    else:
        assert "cannot sample instructions" in recording.result.stderr
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("program", ["scorch", "scorch-collect"])
def test_what_is_listed_can_be_counted(program):
    software = listed("software", program=BUILD / program)
    assert software["page-faults"]["alias"] == "faults"
    assert all(row["works"] and row["description"] for row in software.values())
    counts = scorch("stat", "-e", ",".join(software), "true", program=BUILD / program).stdout
    assert all(name in counts for name in software)


def test_patterns_narrow_the_list():
    assert list(listed("m??or-*")) == ["minor-faults", "major-faults"]
    assert "no event matches" in scorch("events", "qqqq", status=1).stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="libpfm4 has only this machine's tables")
def test_a_vendors_names_come_from_libpfm4():
    skylake = {"env": {**os.environ, "LIBPFM_FORCE_PMU": "skl"}}
    entry = listed("--all", "UOPS_ISSUED:ANY", **skylake)["UOPS_ISSUED:ANY"]
    assert entry["source"] == "libpfm4" and entry["description"]
    known = scorch("stat", "-e", "uops_issued.any:u", "true", status=None, **skylake)
    assert known.returncode in (0, 125)
    slip = scorch("stat", "-e", "UOPS_ISSUED:NONE", "true", status=2, **skylake)
    assert "libpfm4 says" in slip.stderr


def test_libpfm4_is_not_loaded_without_need(record):
    tracing = {**os.environ, "LD_DEBUG": "files"}
    loaded = record("true", options=["-e", "cpu-clock"], env=tracing).result.stderr
    assert "libc.so" in loaded and "libpfm.so" not in loaded
