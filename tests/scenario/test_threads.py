"""Spinning, serial sections and uneven regions, against what the programs measure themselves."""

import json
import os
import shutil
import subprocess
import time
from collections import Counter

import pytest
from browser import export_page
from harness import SCORCH, WORKLOADS, Recording, scorch
from panes import ON_X86, TALL, findings, same_share, table
from pytest import approx
from recorder import FAST, ordinary_user, wait_until
from tolerance import (
    START_UP_SECONDS,
    between,
    phase_seconds,
    phase_share,
    sampled_seconds,
    seconds_range,
)

STEPS, UNIT = 2, 0.04
# The CPU time of teams.c: in serial code, and of the two threads in its regions.
SERIAL, LIGHT, HEAVY = (STEPS * UNIT * units for units in (2, 1.5, 4.5))


def line_of(name, text):
    lines = (WORKLOADS / name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def threads(recording, *options):
    return recording.report("--view", "threads", *options)


def found(report):
    return {finding["code"]: finding for finding in reversed(report["findings"])}


def record_teams(folder, program, policy, *words, options=()):
    path = folder / "teams.scorch"
    command = ["record", "-o", path, *FAST, *options, "--", program, STEPS, UNIT, *words]
    return Recording(path, scorch(*command, env={**os.environ, "OMP_WAIT_POLICY": policy}))


def own_figures(recording):
    return json.loads(recording.result.stdout)


def work_range(seconds, recording):
    """Samples also fall into the time that the workload saw taken from its running threads."""
    least, most = seconds_range(seconds, recording)
    return least, most + own_figures(recording)["stolen"]


def worked(seconds, recording):
    return between(*work_range(seconds, recording))


def skip_if_starved(teams):
    """Without waits in the recording, a long time with no CPU cannot be told from blocking."""
    if own_figures(teams)["elapsed"] > 12 * (SERIAL + HEAVY):
        pytest.skip("the machine is too busy")


def leader_and_worker(report):
    return sorted(report["rows"], key=lambda row: row["tid"] != row["pid"])


def assert_serial_as_measured(recording, report, changes):
    own = own_figures(recording)
    elapsed = report["elapsed_ns"] / 1e9
    expected = phase_share(own["serial"], own["elapsed"], elapsed, changes, report["work_ns"] / 1e9)
    assert report["serial_share"] == expected


def assert_uneven_as_planted(recording, region):
    (least, most), (least_all, most_all) = (
        work_range(seconds, recording) for seconds in (HEAVY, LIGHT + HEAVY)
    )
    assert region["imbalance"] == between(1 - most_all / 2 / least, 1 - least_all / 2 / most)
    assert not region["may_be_noise"]


@pytest.fixture(
    scope="module", params=["gcc active", "gcc passive", "clang active", "clang passive"]
)
def teams(request, tmp_path_factory, build, may_profile):
    compiler, policy = request.param.split()
    program = build("teams.c", "-fopenmp", compiler=compiler)
    return record_teams(tmp_path_factory.mktemp("teams"), program, policy)


def test_the_serial_share_is_that_of_the_programs_clock(teams):
    skip_if_starved(teams)
    report = threads(teams)
    assert_serial_as_measured(teams, report, changes=4 * STEPS)
    assert report["serial"][0]["function"] == "prepare"
    if report["width"] == 2:
        assert report["serial_speedup"] == approx(1 / (1 - report["serial_share"] / 2), rel=1e-4)


def test_work_is_told_from_spinning(teams):
    report = threads(teams)
    leader, worker = leader_and_worker(report)
    least, most = work_range(SERIAL + LIGHT, teams)
    start_and_end = own_figures(teams)["start_up"] + START_UP_SECONDS
    assert leader["work_ns"] / 1e9 == between(least, most + start_and_end)
    assert worker["work_ns"] / 1e9 == worked(HEAVY, teams)
    cpu_ns = sum(row["work_ns"] + row["spin_ns"] for row in report["rows"])
    assert cpu_ns == approx(report["total_weight"], rel=1e-6)


def test_a_region_has_its_line_and_its_imbalance(teams):
    (region,) = threads(teams)["regions"]
    assert (region["function"], region["threads"]) == ("share", 2)
    assert region["line"] == line_of("teams.c", "#pragma omp")
    assert region["most_work_ns"] / 1e9 == worked(HEAVY, teams)
    assert_uneven_as_planted(teams, region)


@pytest.mark.parametrize(
    "compiler, flags",
    [("gcc", ["-static", "-DWRAPS", "-Wl,--wrap=sysconf"]), ("clang", ["-rdynamic"])],
    ids=["static libgomp", "libomp"],
)
def test_a_runtimes_start_is_no_region_and_a_worker_is_no_leader(record, build, compiler, flags):
    run = record(build("odd_bodies.c", "-fopenmp", *flags, compiler=compiler), options=FAST)
    report = threads(run)
    assert [(region["function"], region["threads"]) for region in report["regions"]] == [
        ("main", 2)
    ]
    serial = {row["function"] for row in report["serial"]}
    assert "start_up" in serial and "follow" not in serial


def test_the_summary_finds_the_serial_section_and_the_imbalance(teams):
    skip_if_starved(teams)
    summary = found(teams.report())
    assert summary["imbalance"]["function"] == "share"
    if os.cpu_count() > 1:
        assert summary["serial-section"]["function"] == "prepare"
    assert "--view threads" in teams.result.stderr


def test_a_workers_stack_stands_under_the_call_that_began_its_region(teams):
    by_caller = Counter()
    for stack, count in teams.stacks().items():
        if "compute" in stack and "[truncated]" not in stack:
            by_caller[stack[stack.index("main") + 1]] += count
    period = teams.info()["event_details"][0]["period"] / 1e9
    assert set(by_caller) == {"first_half", "second_half"}
    assert by_caller["first_half"] * period == worked(STEPS * UNIT * 4, teams)
    assert by_caller["second_half"] * period == worked(STEPS * UNIT * 2, teams)
    # A flat report sums samples as it reads them, where it can.
    (row,) = (row for row in teams.rows("--focus", "^compute$") if row["name"] == "second_half")
    assert row["total_samples"] == by_caller["second_half"]


def test_annotate_includes_the_outlined_code(teams):
    text = scorch("annotate", "share", teams.path, "--source").stdout
    (line,) = (line for line in text.splitlines() if "/* the body */" in line)
    (compute,) = (row for row in teams.rows() if row["name"] == "compute")
    (share,) = (row for row in teams.rows() if row["name"] == "share")
    shown = float(line.split("%")[-2].split()[-1]) / 100
    assert shown == approx(compute["total_samples"] / share["total_samples"], abs=0.005)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_work_and_spinning_in_a_region_have_their_own_lines(
    tmp_path, build, may_profile, compiler
):
    program = build("critical.c", "-fopenmp", compiler=compiler)
    path = tmp_path / "critical.scorch"
    active = {**os.environ, "OMP_WAIT_POLICY": "active"}
    scorch("record", "-o", path, *FAST, "--", program, "queue", 60, env=active)
    run = Recording(path)
    spins = {(site["function"], site["line"]) for site in threads(run)["spins"]}
    assert ("queue", line_of("critical.c", "#pragma omp critical")) in spins
    work = line_of("critical.c", "/* the work */")
    assert work in [row["line"] for row in run.report()["own_lines"]]
    own = run.rows("--own-code", "critical.c", "--own", "--by", "line")
    assert work in [row["line"] for row in own if row["self_samples"]]


def test_the_mutex_with_which_libomp_parks_its_threads_is_no_lock(tmp_path, build, may_profile):
    program = build("critical.c", "-fopenmp", compiler="clang")
    path = tmp_path / "passes.scorch"
    passive = {**os.environ, "OMP_WAIT_POLICY": "passive"}
    scorch("record", "-o", path, "-A", "waits", "--", program, "passes", 500, env=passive)
    rows = Recording(path).report("--view", "waits")["rows"]
    assert any(row["purpose"] == "barrier" for row in rows)
    # The kernel and the loader have locks of their own, as at the start of a thread.
    locks = [row for row in rows if row["kind"] == "lock" and row["lock"].startswith("heap")]
    assert not locks


def test_a_slow_thread_that_changes_is_still_an_imbalance(tmp_path, build, may_profile):
    """The runtime is linked in, and waits are recorded."""
    program = build("teams.c", "-fopenmp", "-static")
    run = record_teams(tmp_path, program, "passive", "take-turns", options=["-A", "waits"])
    report = threads(run)
    (region,) = report["regions"]
    assert region["most_work_ns"] / 1e9 == worked((LIGHT + HEAVY) / 2, run)
    assert_uneven_as_planted(run, region)
    assert_serial_as_measured(run, report, changes=4 * STEPS)
    # A leader with little CPU may be the last at every barrier, and never block.
    assert not report["blocked_estimated"] and leader_and_worker(report)[1]["blocked_ns"]
    # The range ends while one thread still waits for the other.
    start, length = region["longest_start_ns"] / 1e9, region["longest_ns"] / 1e9 * 0.8
    for row in threads(run, "--time", f"{start:.6f}-{start + length:.6f}")["rows"]:
        assert (row["blocked_ns"] + row["preempted_ns"]) / 1e9 <= length + 1e-6
    assert "lock-contention" not in found(run.report())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can raise a priority again")
def test_a_long_preemption_in_serial_code_is_serial_time(tmp_path, build, may_profile):
    """This process takes the CPU from the program, soon after its first serial part began."""
    cpus, path = os.sched_getaffinity(0), tmp_path / "starved.scorch"
    program = build("teams.c", "-fopenmp")
    launch = ["taskset", "-c", str(min(cpus)), "sh", "-c", 'echo $$ && exec "$0" 1 0.05', program]
    command = [SCORCH, "record", "-q", "-A", "waits", "-o", path, "--", *launch]
    passive = {**os.environ, "OMP_WAIT_POLICY": "passive"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=passive) as recorder:
        pid = int(recorder.stdout.readline())
        wait_until(lambda: int(open(f"/proc/{pid}/schedstat").read().split()[0]) > 10e6, "work")
        try:
            os.sched_setaffinity(0, {min(cpus)})
            os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
            end = time.monotonic() + 0.8
            while time.monotonic() < end:
                pass
        finally:
            os.sched_setscheduler(pid, os.SCHED_OTHER, os.sched_param(0))
            os.sched_setaffinity(0, cpus)
        output = recorder.communicate(timeout=120)[0]
    run = Recording(path, subprocess.CompletedProcess(command, recorder.returncode, output))
    assert_serial_as_measured(run, threads(run), changes=4)


@ON_X86
def test_loops_that_wait_are_told_from_loops_that_work_without_symbols(build):
    with ordinary_user() as user:
        run = user.record(user.copy(build("spin_waits.c", "-s")), 0.04, options=FAST)
        report, summary = threads(run), found(run.report())
    rows = {row["name"]: row for row in report["rows"] if row["tid"] != row["pid"]}
    spinning = {name for name, row in rows.items() if row["spin_ns"] > 4 * row["work_ns"]}
    working = {name for name, row in rows.items() if not row["spin_ns"]}
    # An ordinary user's samples miss the kernel's part of sched_yield.
    assert spinning | {"spin_yield"} == {
        f"spin_{way}" for way in ("lock", "pause", "flag", "exchange", "yield")
    }
    assert working - {"spin_yield"} == {
        f"work_{way}" for way in ("count", "multiply", "chase", "lock")
    }
    assert summary["spinning"]["share"] == report["spin_share"] > 0.3


def test_plain_threads_are_serial_while_one_works_even_on_one_cpu(record, build):
    """The two are never on a CPU at once, so each is preempted for half of the time."""
    cpu = min(os.sched_getaffinity(0))
    run = record("taskset", "-c", cpu, build("phases.c"), 0.2, 0.15, options=[*FAST, "-A", "waits"])
    report = threads(run)
    assert_serial_as_measured(run, report, changes=3)
    assert report["serial"][0]["function"] == "alone" and not report["regions"]


def test_threads_that_share_a_cpu_are_not_called_serial(record, build):
    cpu = min(os.sched_getaffinity(0))
    run = record("taskset", "-c", cpu, build("phases.c"), 0, 0.2)
    assert threads(run)["blocked_estimated"]
    assert "serial-section" not in found(run.report())


def test_tbbs_workers_spin_and_stand_under_their_call(record, build):
    run = record(build("tasks.cc", "-ltbb"), 0.3, options=FAST)
    (solve,) = (row for row in run.rows("--focus", "^compute") if row["name"] == "solve(double)")
    assert solve["total_weight"] / 1e9 == worked(own_figures(run)["work"], run)
    assert threads(run, "--focus", "^compute")["spin_share"] == 0
    assert any(site["kind"] in ("idle", "runtime") for site in threads(run)["spins"])


def test_what_cannot_be_known_is_left_out(teams, tmp_path):
    report = threads(teams, "--focus", "compute")
    assert report["serial_share"] is None and not report["regions"]
    (tmp_path / "stacks.folded").write_text("main;work 5\n")
    refusal = scorch("report", tmp_path / "stacks.folded", "--view", "threads", status=1)
    assert "needs samples of CPU time" in refusal.stderr


@pytest.mark.parametrize("teams", ["gcc active"], indirect=True)
def test_the_viewer_shows_the_same_and_leads_to_the_timeline(page, teams):
    skip_if_starved(teams)
    report = threads(teams)
    assert "(spinning)" in scorch("report", teams.path, "--view", "flat").stdout
    assert "spinning" in found(report)
    page.view(export_page(teams.path), viewport=TALL)
    assert not any("is spinning" in text for text in findings(page))  # Its cause is told.
    page.click('#findings a:has-text("parallel region")')
    (region,) = table(page, "Parallel regions")
    assert same_share(region["Imbalance"], report["regions"][0]["imbalance"])
    assert same_share(table(page, "Serial code")[0]["Of run"], report["serial"][0]["share"])
    assert len(table(page, "Threads")) == 2

    page.go("view=timeline")
    lanes = table(page, "Processes and threads")
    assert "spinning" in page.text(".legend") and all(lane["Spinning"] for lane in lanes)

    page.go("view=threads")
    page.click('[aria-label="Serial code"] a:has-text("Longest")')
    assert page.state()["view"] == "timeline"
    window = threads(teams, "--time", page.state()["time"])
    assert window["serial"][0]["function"] == "prepare" and window["serial_share"] > 0.5


@pytest.fixture(scope="module")
def slurm_job(tmp_path_factory, build, may_profile):
    """Rank 1 starts later, so its own clock is not that of rank 0."""
    if os.geteuid() != 0:
        pytest.skip("only root can make hosts of namespaces")
    if not shutil.which("slurmd", path=f"{os.environ['PATH']}:/usr/sbin"):
        pytest.skip("Slurm is not installed")
    folder = tmp_path_factory.mktemp("slurm")
    late = ["sh", "-c", 'sleep 0.$((SLURM_PROCID * 3)) && exec "$@"', "sh"]
    record = [SCORCH, "record", *FAST, "--", build("hybrid.c", "-fopenmp", compiler="mpicc")]
    result = scorch("-n", 2, *late, *record, program=WORKLOADS / "slurm_cluster.sh", cwd=folder)
    own = sorted(map(json.loads, result.stdout.splitlines()), key=lambda rank: rank["rank"])
    return Recording(folder), own


def test_slurm_ranks_on_two_hosts_name_whom_they_wait_for(slurm_job):
    job, own = slurm_job
    assert [rank["host"] for rank in own] == ["node1", "node2"]
    for view in "threads", "ranks":
        first = job.report("--view", view)["waited_for"][0]
        assert (first["rank"], first["host"], first["function"]) == (1, "node2", "assemble")
        assert first["wait_ns"] / 1e9 == phase_seconds(own[0]["waited"], changes=6, cpu=0.3)
    assert job.report("--view", "ranks")["rows"][0]["name"] == "assemble"
    finding = found(job.report())["imbalance"]
    assert finding["function"] == "assemble" and "rank 1" in finding["text"]

    report = threads(job)
    (region,) = report["regions"]
    assert region["threads"] == 2 and region["work_ns"] / 1e9 == between(0.3, 0.45)
    assert "MPI_Allreduce" in {site["in"] for site in report["spins"] if site["kind"] == "mpi"}


def test_slurm_ranks_share_one_timeline(slurm_job, page):
    job, own = slurm_job
    start = Recording(job.path / "profile.0.scorch").info()["started_unix_ns"] / 1e9
    window = f"{own[1]['from'] - start:.6f}-{own[1]['to'] - start:.6f}"
    late = Recording(job.path / "profile.1.scorch")
    (row,) = (row for row in job.rows("--time", window) if row["name"] == "assemble")
    assert row["total_weight"] / 1e9 == sampled_seconds(0.1, late)
    # Only a barrier, of some microseconds, lies between the two functions.
    inner = f"{own[1]['from'] - start + 0.005:.6f}-{own[1]['to'] - start:.6f}"
    assert "smooth" not in job.total_shares("--time", inner)

    scorch("export", job.path, "--format", "html", "-o", job.path / "job.html")
    page.view(job.path / "job.html", f"view=threads&time={window}", viewport=TALL)
    first = table(page, "Waited for")[0]
    assert first["For"] == "rank 1 on node2" and first["Which is in"].startswith("assemble")
