"""record -A waits, against what the workload measures itself."""

import csv
import io
import platform
import shutil
import subprocess
from collections import Counter, namedtuple

import machine
import pytest
from harness import scorch
from pytest import approx
from recorder import ordinary_user, running
from tolerance import START_UP_SECONDS, between, clock_error, margin
from waiting import Root, record_waits, user_named, wait_until_all_block

MS = 1e6
Answer = namedtuple("Answer", "ns count queued_ns")


@pytest.fixture(params=["root", "ordinary"])
def user(request, tmp_path, may_profile):
    with user_named(request.param, tmp_path) as named:
        yield named


def own_answers(recording):
    lines = map(str.split, recording.result.stdout.splitlines())
    return {name: Answer(*map(int, figures)) for name, *figures in lines}


def row_of(report, name, kind):
    return next(row for row in report["rows"] if (row["name"], row["kind"]) == (name, kind))


def time_by_name(report):
    times = Counter()
    for row in report["rows"]:
        times[row["name"]] += row["wait_ns"]
    return times


def own_error(answer):
    """A thread's clock runs on for a part of each switch, which the workload takes for work."""
    return clock_error() * answer.ns + answer.count * 20_000


def assert_matches(report, answer, name, kind, error=0):
    """Time in the queue for a CPU may count as preempted instead. What a starved recorder did not
    see may be missing too, if it says so, but never more than half."""
    unseen = min(time_by_name(report)["[stack not seen]"], answer.ns / 2)
    error += own_error(answer)
    expected = between(answer.ns - answer.queued_ns - unseen - error, answer.ns + error)
    assert row_of(report, name, kind)["wait_ns"] == expected


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_each_kind_has_its_function_and_its_time(user, build, flags):
    recording = record_waits(user, user.copy(build("waits.c", *flags)), "kinds", 8)
    report, answers = recording.report("--view", "waits"), own_answers(recording)
    for name, kind in ("deposit", "lock"), ("receive", "io"), ("nap", "sleep"), ("doze", "sleep"):
        assert_matches(report, answers[name], name, kind)
    assert 4 <= row_of(report, "nap", "sleep")["count"] <= 8

    pool, lock = row_of(report, "await_work", "other"), row_of(report, "deposit", "lock")
    assert pool["idle"] and pool["threads"] == 6 and pool["wait_ns"] > 4 * lock["wait_ns"]
    assert report["rows"].index(lock) < report["rows"].index(pool)
    assert report["findings"][0]["text"].startswith("deposit waits for a lock")
    assert "deposit waits for a lock" in recording.result.stderr
    assert lock["locks"] == 1
    assert ("estimated" in [c["code"] for c in report["caveats"]]) != isinstance(user, Root)


def test_pools_that_idle_in_other_calls_do_not_bury_a_lock(user, build):
    program = user.copy(build("waits.c"))
    pools = ("await_message", "io"), ("await_token", "lock"), ("look_for_work", "sleep")
    report = record_waits(user, program, "pools", 6).report("--view", "waits")
    if time_by_name(report)["[stack not seen]"] + report["split"]["preempted_ns"] > 100 * MS:
        machine.skip_if_busy()
    assert all(row_of(report, *pool)["idle"] for pool in pools)
    assert report["findings"][0]["text"].startswith("deposit waits for a lock")
    assert report["split"]["idle_ns"] == sum(r["wait_ns"] for r in report["rows"] if r["idle"])

    # If nobody works meanwhile, such waits are what the program's time goes to.
    report = record_waits(user, program, "pools", 0).report("--view", "waits")
    unseen_ns = time_by_name(report)["[stack not seen]"]
    if report["split"]["preempted_ns"] + report["split"]["running_ns"] + unseen_ns < 40 * MS:
        assert not any(row["idle"] for row in report["rows"])


def test_a_poll_without_descriptors_is_a_sleep(user, build):
    report = record_waits(user, user.copy(build("waits.c")), "selects", 8).report("--view", "waits")
    for name in "sleep_in_select", "sleep_in_poll":
        assert not row_of(report, name, "sleep")["idle"]
    assert row_of(report, "await_input", "io")["idle"]


def test_short_waits_keep_their_total_and_guesses_are_labelled(user, build):
    recording = record_waits(user, user.copy(build("waits.c")), "short", 1500)
    report, answers = recording.report("--view", "waits"), own_answers(recording)
    off_cpu = report["split"]["wall_ns"] - report["split"]["running_ns"]
    naps, dozes, whole = answers["nap"], answers["doze"], answers["whole"]
    total, error = naps.ns + dozes.ns, own_error(naps) + own_error(dozes)
    assert off_cpu == approx(whole.ns, abs=error + START_UP_SECONDS * 1e9)
    # The two get their parts from stacks that are seen at least every 4 ms.
    seen, part = total / (4 * MS), naps.ns / total
    assert_matches(report, naps, "nap", "sleep", margin(seen * part * (1 - part)) * 4 * MS)
    if not isinstance(user, Root):
        assert row_of(report, "doze", "sleep")["estimated_ns"] > 0
        assert " ~" in scorch("report", recording.path, "--view", "waits").stdout


def test_a_storm_of_switches_keeps_its_totals_in_a_small_file(user, build):
    rounds = 50000
    recording = record_waits(user, "--no-sources", user.copy(build("waits.c")), "pingpong", rounds)
    report, info = recording.report("--view", "waits"), recording.info()
    main = next(thread for thread in report["threads"] if thread["tid"] == thread["pid"])
    assert main["wall_ns"] >= own_answers(recording)["serve"].ns
    assert main["wall_ns"] <= info["duration_ns"] + 5 * MS
    if not report["split"]["lost_ns"]:
        assert sum(row["count"] for row in report["rows"]) >= rounds
    assert recording.path.stat().st_size < 100_000 * (1 + info["duration_ns"] / 1e9)


def test_threads_that_block_throughout_an_attachment_are_seen(user, build):
    with running(user.copy(build("waits.c")), "stuck", **user.options) as process:
        process.stdout.readline()
        wait_until_all_block(process.pid)
        recording = record_waits(user, "-p", process.pid, "-d", "600ms")
    report, duration = recording.report("--view", "waits"), recording.info()["duration_ns"]
    assert report["split"]["wall_ns"] == approx(2 * duration, rel=0.01)
    if machine.setting("/proc/sys/kernel/yama/ptrace_scope") > "0" and not isinstance(user, Root):
        pytest.skip("the rules for ptrace hide the stacks")
    for name, kind in ("deposit", "lock"), ("receive", "io"):
        assert row_of(report, name, kind)["wait_ns"] == approx(duration, rel=0.01)
        assert row_of(report, name, kind)["count"] == 1


def test_where_looking_is_forbidden_the_lengths_remain(build, may_profile):
    with ordinary_user() as user:
        recording = record_waits(user, user.copy(build("waits.c")), "hidden")
        report = recording.report("--view", "waits")
    assert "waits-forbidden" in [caveat["code"] for caveat in report["caveats"]]
    assert row_of(report, "[stack not seen]", "other")["wait_ns"] >= 290 * MS


def test_a_serial_program_has_one_thread_at_once(record, build):
    recording = record(build("waits.c"), "serial", options=["-A", "waits"])
    report = recording.report("--view", "waits")
    assert report["concurrency"]["serial_share"] > 0.7
    assert report["split"]["running_ns"] >= 390 * MS
    assert recording.rows()[0]["name"] == "compute"


def test_other_views_and_exports_take_wait_and_wall(record, build):
    recording = record(build("waits.c"), "kinds", 4, options=["-A", "waits"])
    waits = recording.report("--view", "waits")
    flat = recording.report("--view", "flat", "--event", "wait")
    assert flat["total_weight"] == sum(row["wait_ns"] for row in waits["rows"])
    wall = recording.stacks("--event", "wall")
    assert sum(wall.values()) == approx(waits["split"]["wall_ns"] * 999 / 1e9, abs=1)
    assert any("nap" in stack and stack[-1] == "[sleep]" for stack in wall)
    table = scorch("report", recording.path, "--view", "flat", "--event", "wait").stdout
    assert "[sleep]" in table and "samples" not in table.lower(), "their number means nothing"

    all_of = "--min-percent", 0, "--depth", 0
    for event in "wait", "wall":
        for view in "tree", "callers":
            shown = scorch("report", recording.path, "--view", view, "--event", event, *all_of)
            assert "nap" in shown.stdout and "too few" not in shown.stderr

    text = scorch("report", recording.path, "--view", "waits", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [int(row["wait_ns"]) for row in rows] == [row["wait_ns"] for row in waits["rows"]]
    focused = recording.report("--view", "waits", "--focus", "^deposit$")
    assert {row["name"] for row in focused["rows"] if row["kind"] != "preempted"} == {"deposit"}


def test_the_delay_is_left_out(record):
    recording = record("sleep", "1.5", options=["-A", "waits", "--delay", "300ms"])
    wall_ns = recording.report("--view", "waits")["split"]["wall_ns"]
    assert 0 < wall_ns <= recording.info()["duration_ns"] + 5 * MS


def test_hotspots_point_to_waits(record):
    recording = record("sleep", "0.3")
    assert "-A waits" in recording.result.stderr
    assert "-A waits" in scorch("report", recording.path, "--view", "waits", status=1).stderr


def test_chosen_cpus_are_refused(tmp_path, may_profile):
    result = scorch("record", "-A", "waits", "-C", "0", "true", status=125, cwd=tmp_path)
    assert "wherever they run" in result.stderr


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_the_standard_library_is_seen_through(record, build, flags):
    recording = record(build("waits_runtime.cc", *flags), options=["-A", "waits"])
    rows = recording.report("--view", "waits")["rows"]
    found = {(row["name"].removesuffix("()"), row["kind"], row["idle"]) for row in rows}
    expected = {("deposit", "lock", False), ("nap", "sleep", False), ("await_work", "other", True)}
    assert expected <= found
    assert "account" in [row["lock"] for row in rows]


def test_polled_stacks_get_through_frame_pointer_code(build, may_profile):
    if platform.machine() != "x86_64":
        pytest.skip("the frame pointer is worked out only on x86-64")
    with ordinary_user() as user:
        recording = record_waits(user, user.copy(build("waits.c", "-O0")), "kinds", 3)
        stacks = [stack for stack in recording.stacks("--event", "wait") if "nap" in stack]
    assert stacks and all("main" in stack and "kinds" in stack for stack in stacks)


def test_a_global_lock_has_its_variable_and_field(record, build):
    recording = record(build("waits.c"), "kinds", 2, options=["-A", "waits"])
    assert row_of(recording.report("--view", "waits"), "deposit", "lock")["lock"] == "ledger.mutex"


def test_the_sleeps_of_gos_runtime_are_idle_and_goroutines_are_said_to_be_missing(record, tmp_path):
    if not shutil.which("go"):
        pytest.skip("go is not installed")
    source = tmp_path / "naps.go"
    loop = "for i := 0; i < 50; i++ { time.Sleep(4e6) }"
    source.write_text(f'package main\nimport "time"\nfunc main() {{ {loop} }}\n')
    subprocess.run(["go", "build", "-o", tmp_path / "naps", source], check=True)
    report = record(tmp_path / "naps", options=["-A", "waits"]).report("--view", "waits")
    assert "goroutines" in [caveat["code"] for caveat in report["caveats"]]
    assert any(row["idle"] and row["name"].startswith("runtime.") for row in report["rows"])
    assert not any(row["kind"] in ("sleep", "lock") for row in report["rows"])
    assert {finding["code"] for finding in report["findings"]} <= {"preempted", "io"}
