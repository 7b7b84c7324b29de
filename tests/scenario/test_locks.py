"""Locks, the critical path and the longest stalls, on programs whose causes are planted."""

import csv
import io
import platform
import shutil
import subprocess

import machine
import pytest
from browser import export_page
from harness import WORKLOADS, scorch
from panes import TALL, same_share, table
from pytest import approx
from recorder import running
from waiting import Root, record_waits, user_named, wait_until_all_block

MS = 1e6
ON_X86 = platform.machine() == "x86_64"
# The function that waits, that which holds, and the lock's name where its type can be told.
PLANTED = [
    ("read_table", "hold_asleep", "table_mutex[0]"),
    ("read_shard", "hold_shard", "Shard.mutex"),
    ("read_account", "hold_account", "Account.guard"),
    ("read_index", "hold_index", "index_mutex[0]"),
    ("read_token", "hold_token", "Shared.token[0]"),
    ("read_file", "hold_file", "flock in read_file"),
]


@pytest.fixture(scope="module", params=["root", "ordinary"])
def user(request, tmp_path_factory, may_profile):
    with user_named(request.param, tmp_path_factory.mktemp("locks")) as named:
        yield named


@pytest.fixture(scope="module")
def locks(user, build):
    return user.copy(build("locks.cc", "-std=c++20"))


@pytest.fixture(scope="module")
def requests(user, build):
    return user.copy(build("requests.c"))


@pytest.fixture(scope="module")
def planted(user, locks):
    cases = "asleep,shard,account,index,token,file,purposes"
    return record_waits(user, locks, cases, 30, name="planted.scorch")


def skip_if_unreliable(user, recording):
    """Without wake-ups from the kernel, wakers are told by timing, which a queue for CPUs blurs."""
    report = recording.report("--view", "waits")
    queued = report["concurrency"]["wake_delay_ns"] + report["split"]["preempted_ns"]
    if not isinstance(user, Root) and queued > recording.info()["duration_ns"] / 3:
        machine.skip_if_busy()


def lock_of(report, waiter):
    return next(row for row in report["rows"] if row["waiters"][0]["name"].endswith(waiter))


def test_each_lock_has_its_name_and_its_holder_and_no_decoy(user, planted):
    report = planted.report("--view", "locks")
    for waiter, _, name in PLANTED:
        row = lock_of(report, waiter)
        assert row["lock"] == name or not ON_X86
        assert row["wait_ns"] == sum(one["wait_ns"] for one in row["waiters"])
        assert row["wait_ns"] >= row["max_ns"] >= row["wait_ns"] / row["count"]
        assert sum(one["wait_ns"] for one in row["holders"]) <= 1.2 * row["wait_ns"]
    split = planted.report("--view", "waits")["split"]
    assert sum(row["wait_ns"] for row in report["rows"]) == split["lock_ns"]

    skip_if_unreliable(user, planted)
    for waiter, holder, _ in PLANTED:
        assert lock_of(report, waiter)["holders"][0]["name"] == holder
    asleep = lock_of(report, "read_table")["holders"][0]
    assert (asleep["state"], asleep["doing"]) == ("sleep", "usleep") and "repeat" in asleep["stack"]
    assert lock_of(report, "read_token")["holders_inferred"] != isinstance(user, Root)
    (finding,) = [one for one in planted.report()["findings"] if one["code"] == "lock-contention"]
    assert finding["function"] == report["rows"][0]["holders"][0]["name"]
    text = scorch("report", planted.path, "--view", "locks", "--format", "csv").stdout
    in_csv = [row["lock"] for row in csv.DictReader(io.StringIO(text))]
    assert in_csv == [row["lock"] for row in report["rows"]]


def test_a_wait_is_told_by_what_it_was_and_who_ended_it(user, planted):
    rows = planted.report("--view", "waits")["rows"]
    found = {(row["name"], row["purpose"], row["idle"]) for row in rows}
    assert {("meet_in_libc", "barrier", True), ("lock_free_pop", "other", True)} <= found
    assert not any(name.startswith("meet_") and purpose == "lock" for name, purpose, _ in found)
    skip_if_unreliable(user, planted)
    assert {("pass_through", "lock", False), ("await_token", "other", True)} <= found


def test_a_helper_that_the_decoy_shares_is_not_the_holder(user, locks):
    recording = record_waits(user, locks, "in_helper", 25)
    row = lock_of(recording.report("--view", "locks"), "read_table")
    assert row["holders"][0]["name"] == "hold_in_helper"
    assert "checksum" in row["holders"][0]["stack"]
    skip_if_unreliable(user, recording)
    # The clients define the end, so the run would save about what one of them waited.
    assert row["gain"] == approx(row["wait_ns"] / 2 / recording.info()["duration_ns"], abs=0.25)


def test_a_rust_mutex_has_its_holder(user, tmp_path):
    if not shutil.which("rustc"):
        pytest.skip("rustc is not installed")
    source = WORKLOADS / "locks.rs"
    subprocess.run(["rustc", "-O", "-g", source, "-o", tmp_path / "rusty"], check=True)
    recording = record_waits(user, user.copy(tmp_path / "rusty"), "rust", 40)
    row = lock_of(recording.report("--view", "locks"), "read_store")
    skip_if_unreliable(user, recording)
    assert row["holders"][0]["name"].endswith("hold_rust")


def test_a_lock_that_is_never_released_has_its_holder(user, build):
    with running(user.copy(build("waits.c")), "stuck", **user.options) as process:
        process.stdout.readline()
        wait_until_all_block(process.pid)
        recording = record_waits(user, "-p", process.pid, "-d", "300ms")
    if machine.setting("/proc/sys/kernel/yama/ptrace_scope") > "0" and not isinstance(user, Root):
        pytest.skip("the rules for ptrace hide the stacks")
    (row,) = recording.report("--view", "locks")["rows"]
    holder = row["holders"][0]
    assert (holder["name"], holder["tid"], row["gain"]) == ("receive", process.pid, None)


@pytest.mark.skipif(not ON_X86, reason="-A memory needs x86-64")
def test_a_lock_in_the_heap_has_its_allocation_site(record, build):
    program = build("locks.cc", "-std=c++20")
    recording = record(program, "account", 20, options=["-A", "waits,memory"])
    row = lock_of(recording.report("--view", "locks"), "read_account")
    assert row["site"].startswith("open_account (locks.cc:") and row["site"] in row["lock"]


def test_the_critical_path_leaves_out_the_hottest_function(user, locks):
    recording = record_waits(user, locks, "stages", 100)
    report = recording.report("--view", "critical-path")
    assert sum(row["share"] for row in report["rows"]) == approx(1, abs=0.1)
    skip_if_unreliable(user, recording)
    rows = {row["name"]: row for row in report["rows"]}
    if "background" in rows:  # It ends last only if it gets under a quarter of a CPU.
        machine.skip_if_busy()
    assert rows["fetch"]["blocked_ns"] >= 6 * 59 * MS
    # It spins by its own clock, which stops while the host has the CPU. Running time does not.
    stolen = machine.load_in_this_test().stolen_ticks * 10 * MS
    assert 0.6 * 60 * MS <= rows["decode"]["running_ns"] <= 1.4 * 60 * MS + stolen
    assert "background" not in rows
    assert "background, is not on the critical path" in " ".join(recording.result.stderr.split())


def test_a_state_is_that_of_most_of_the_time_and_not_of_the_longest_stack(user, build):
    recording = record_waits(user, user.copy(build("mixed_hold.c")), name="mixed.scorch")
    path = recording.report("--view", "critical-path")["rows"]
    row = next(row for row in path if row["name"] == "update")
    states = {"running": "running_ns", "preempted": "queued_ns", "sleep": "blocked_ns"}
    assert row["state"] == max(states, key=lambda state: row[states[state]])
    skip_if_unreliable(user, recording)
    holder = lock_of(recording.report("--view", "locks"), "wait_for_update")["holders"][0]
    assert holder["name"] == "update" and holder["state"] in ("running", "preempted")


def test_waits_in_code_without_names_bring_the_warning(user, build):
    """The program hardly runs, so its samples of CPU time give no cause for it."""
    program = user.copy(build("mixed_hold.c", "-s", "-DONLY_SLEEPS"))
    report = record_waits(user, program, name="stripped.scorch").report("--view", "waits")
    assert any(row["name"].startswith("mixed_hold+0x") for row in report["rows"])
    assert any("mixed_hold that have no symbols" in warning for warning in report["warnings"])


def seconds(nanoseconds):
    return f"{nanoseconds / 1e9:.6f}"


def windows(recording):
    """The stretches that the program printed, in the recording's time."""
    row = recording.report("--view", "longest")["rows"][0]
    zero = row["start_unix_ns"] - row["start_ns"]
    lines = recording.result.stdout.splitlines()
    return [[int(word) - zero for word in line.split()] for line in lines]


def test_a_range_has_only_its_own_short_waits(user, requests):
    recording = record_waits(user, requests, "phases", 3)
    own = whole = 0
    for start, end in windows(recording):
        report = recording.report("--view", "waits", "--time", f"{seconds(start)}-{seconds(end)}")
        assert report["split"]["wall_ns"] == approx(end - start, abs=2000)
        assert all(row["max_ns"] <= end - start + 2000 for row in report["rows"] if row["max_ns"])
        sleeps = [row for row in report["rows"] if row["kind"] == "sleep"]
        own += sum(row["wait_ns"] for row in sleeps if row["name"] == "n_plus_one")
        whole += sum(row["wait_ns"] for row in sleeps)
    skip_if_unreliable(user, recording)
    assert own >= (0.99 if isinstance(user, Root) else 0.6) * whole > 0


def test_a_storm_has_one_running_time_and_preemptions_where_they_were(user, requests):
    recording = record_waits(user, "taskset", "-c", 0, requests, "replies", 6000)
    report = recording.report("--view", "waits")
    if report["split"]["lost_ns"]:
        machine.skip_if_busy()
    assert report["split"]["running_ns"] == recording.report()["cpu_ns"]
    preempted = {row["name"]: row["count"] for row in report["rows"] if row["kind"] == "preempted"}
    assert preempted.get("work", 0) < 600, "the client is preempted as it wakes the server"
    middle = recording.info()["duration_ns"] // 2
    span = f"{seconds(middle)}-{seconds(middle + 3 * MS)}"
    part = recording.report("--view", "waits", "--time", span)
    assert all(thread["wall_ns"] <= 3 * MS + 2000 for thread in part["threads"])


@pytest.mark.parametrize("mode, cause", [("computes", "rebuild_index"), ("sleeps", "sync_journal")])
def test_the_slow_request_is_listed_with_its_time_and_its_cause(user, requests, mode, cause):
    recording = record_waits(user, requests, mode, 700)
    ((start, end),) = windows(recording)
    rows = [row for row in recording.report("--view", "longest")["rows"] if row["name"] == cause]
    skip_if_unreliable(user, recording)
    work = next(row for row in rows if row["kind"] == "work")
    assert work["start_ns"] <= start + MS and work["start_ns"] + work["duration_ns"] >= end - MS
    assert any({cause, "serve"} <= set(stack["frames"]) for stack in work["stacks"])
    if mode == "sleeps":
        wait = next(row for row in rows if row["kind"] == "wait")
        assert 29 * MS <= wait["duration_ns"] <= end - start


def test_old_recordings_have_locks_but_no_single_waits(tmp_path):
    old = WORKLOADS.parent / "recordings" / "format-1-waits.scorch"
    shutil.copy(old, tmp_path / old.name)
    assert "No thread waited" in scorch("report", tmp_path / old.name, "--view", "locks").stdout
    for view in "critical-path", "longest":
        refusal = scorch("report", tmp_path / old.name, "--view", view, status=1)
        assert "record again" in refusal.stderr


@pytest.mark.parametrize("user", ["root"], indirect=True)
def test_the_page_has_the_same_figures_and_leads_to_the_timeline(page, planted, tmp_path):
    page.view(export_page(planted.path), "view=locks", viewport=TALL)
    rows = planted.report("--view", "locks")["rows"]
    assert [(row["Lock"], row["Held by"].lstrip("~")) for row in table(page, "Locks")][:4] == [
        (row["lock"], row["holder"]) for row in rows[:4]
    ]
    assert table(page, "Holders")[0]["Holder"].startswith(rows[0]["holder"])
    page.click('a:has-text("The longest wait")')
    assert page.text("nav [aria-current]").startswith("Timeline") and page.texts("#filters .chip")

    page.go("view=critical-path")
    first = planted.report("--view", "critical-path")["rows"][0]
    shown = table(page, "Critical path")[0]
    assert shown["Function"].startswith(first["name"])
    assert same_share(shown["Share"], first["share"])

    page.go("view=longest")
    longest = planted.report("--view", "longest")["rows"]
    kinds = [row["Kind"] for row in table(page, "Longest")]
    assert kinds[:5] == [row["kind"] for row in longest[:5]]
    assert longest[0]["stacks"][0]["state"] == table(page, "Stacks")[0]["State"]
