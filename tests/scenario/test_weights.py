"""What a sample stands for: programs with a rhythm, unequal weights, and the cost of inheriting."""

import json
import os

import pytest
from harness import Recording, scorch
from machine import need
from perf_files import comm, mapping, pipe_form, sample
from recorder import assert_sampled_as_measured, ordinary_user, running
from tolerance import count, share


def codes(recording):
    return {caveat["code"] for caveat in recording.info()["caveats"]}


def assert_a_quarter_is_early(recording):
    rows = {row["name"]: row for row in recording.rows()}
    early, late = (rows.get(name, {}).get("total_samples", 0) for name in ("early", "late"))
    assert early + late >= 50
    assert early / (early + late) == share(0.25, early + late)


@pytest.mark.parametrize("way", [[], ["--per-task"]])
@pytest.mark.parametrize(
    "period, rate", [(1_001_001, []), (1_000_000, ["-c", 1_000_000]), (500_000, ["-F", 4000])]
)
def test_a_loop_in_step_with_the_rate_gets_its_shares(record, build, way, period, rate):
    recording = record(build("rhythm.c"), period, period, 0.5, options=[*way, *rate])
    assert_a_quarter_is_early(recording)
    info = recording.info()
    time = info["cpu_time"]
    assert_sampled_as_measured(recording)
    if "rate-adapted" not in codes(recording):
        assert time["sampled_ns"] == info["samples"] * info["event_details"][0]["period"]


def test_a_program_that_wakes_at_the_rate_is_neither_missed_nor_overcounted(record, build):
    need("filter samples with BPF")  # per task, the timer stops while the program sleeps
    recording = record(build("rhythm.c"), 1_001_001, 400_000, 0.4)
    info = recording.info()
    assert_a_quarter_is_early(recording)
    assert info["samples"] + info["lost_samples"] == count(999 * info["cpu_ns"] / 1e9)


def test_an_ordinary_user_who_attaches_gets_the_shares_too(build):
    with ordinary_user() as user:
        program = user.copy(build("rhythm.c"))
        with running(program, 1_001_001, 1_001_001, 60, **user.options) as process:
            user.scorch("record", "-p", process.pid, "-d", "1s")
        assert_a_quarter_is_early(Recording(user.folder / "profile.scorch"))


def test_a_command_is_sampled_on_the_timer_by_choice(record):
    (event,) = record("true").info()["event_details"]
    assert (event["name"], event["fallback"]) == ("cpu-clock", False)


def test_a_storm_of_threads_inherits_only_what_it_needs(record, build):
    program, cpus = build("brief_threads.c"), os.sysconf("SC_NPROCESSORS_ONLN")
    calm = record(program, 10, options=["--per-task"])
    before, after = map(int, calm.result.stdout.split()[:2])
    assert after == before and "costly-thread-starts" not in codes(calm)
    storm = record(program, 5000, options=["--per-task"])
    before, after = map(int, storm.result.stdout.split()[:2])
    # Each CPU keeps its two rings, the timer and the task event.
    assert after <= 4 * cpus < before


def test_the_cost_of_many_inherited_events_is_stated(record, build):
    events = ",".join(f"major-faults/name=copy{number}/" for number in range(30))
    recording = record(build("brief_threads.c"), 1000, options=["-e", f"cpu-clock,{events}"])
    assert "costly-thread-starts" in codes(recording)


def imported(path, periods):
    samples = [sample(3 + number, period=period) for number, period in enumerate(periods)]
    path.write_bytes(pipe_form(comm(b"app", 1), mapping(b"/absent/one", 2), *samples))
    return path


@pytest.mark.parametrize(
    "old, new, is_significant",
    [
        ([1000] * 1000, [1000] * 2000, True),
        # The same totals, but all rests on one sample or two.
        ([1] * 999 + [999_001], [1] * 1998 + [999_001] * 2, False),
    ],
)
def test_a_diff_takes_light_samples_for_little_evidence(tmp_path, old, new, is_significant):
    paths = imported(tmp_path / "old", old), imported(tmp_path / "new", new)
    result = scorch("diff", *paths, "--format", "json", "--fail-above", 10, status=None)
    assert result.returncode == (3 if is_significant else 0)
    assert [row["significant"] for row in json.loads(result.stdout)["rows"]] == [is_significant]


def test_light_samples_do_not_make_a_run_long_enough(tmp_path):
    assert "few-samples" not in codes(Recording(imported(tmp_path / "even", [1000] * 200)))
    uneven = Recording(imported(tmp_path / "uneven", [1] * 195 + [9999] * 5))
    assert any("they count as 5: too few" in text for text in uneven.info()["warnings"])
