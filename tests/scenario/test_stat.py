"""`scorch stat`, against known counts and against perf."""

import csv
import json
import os
import shutil
import signal
import statistics
import subprocess

import pytest
from harness import BUILD, SCORCH, scorch
from pytest import approx

pytestmark = pytest.mark.usefixtures("may_profile")
START_UP = 400  # page faults, at most


@pytest.fixture
def counted(build):
    return build("counted.c")


def by_name(document):
    return {row["name"]: row for row in document["rows"]}


def stat(*arguments, **options):
    return json.loads(scorch("stat", "--format", "json", *arguments, **options).stdout)


def start(*command, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([str(word) for word in command], **pipes, **options)


@pytest.mark.parametrize("program", ["scorch", "scorch-collect"])
def test_faults_of_all_threads_and_children_are_counted(counted, program):
    script = f"{counted} faults=1000; {counted} faults=500"
    rows = by_name(stat("-e", "page-faults", "sh", "-c", script, program=BUILD / program))
    assert 6000 <= rows["page-faults"]["value"] < 6000 + START_UP
    assert rows["page-faults"]["status"] == "exact"


def test_counts_equal_perfs(counted, tmp_path):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    command = ["-e", "page-faults:u", "--", counted, "faults=2000"]
    theirs = subprocess.run(["perf", "stat", "-x,", "-o", tmp_path / "perf", *command])
    if theirs.returncode:
        pytest.skip("perf does not work here")
    line = (tmp_path / "perf").read_text().splitlines()[-1]
    ours = by_name(stat(*command))["page-faults:u"]
    assert ours["value"] == approx(int(line.split(",")[0]), abs=15)
    assert ours["modes"] == "user"


def test_the_usual_set_counts_each_event_or_says_why_not(counted):
    document = stat(counted, "sleeps=50", "loops=20000000")
    rows = by_name(document)
    for name in ["context-switches", "cpu-migrations", "cycles", "instructions", "branch-misses"]:
        missing = [text for text in document["warnings"] if name in text and "not counted" in text]
        assert (name in rows) != bool(missing)
    assert rows.get("context-switches", {"value": 50})["value"] >= 45
    cpu_ns = rows["task-clock"]["value"]
    assert rows["cpus_busy"]["value"] == approx(cpu_ns / rows["elapsed"]["value"])
    assert rows["elapsed"]["value"] >= 50e6
    assert cpu_ns > 0.5 * (rows["user"]["value"] + rows["system"]["value"])


def test_repeated_runs_give_the_mean_and_the_spread(counted, tmp_path):
    script = f"echo >> runs; exec {counted} faults=$(($(wc -l < runs) * 1000))"
    document = stat("-r", 3, "-e", "faults", "sh", "-c", script, cwd=tmp_path)
    faults = by_name(document)["faults"]
    assert document["runs"] == 3
    assert 8000 <= faults["value"] < 8000 + 2 * START_UP
    assert faults["deviation"] == approx(statistics.stdev([4000, 8000, 12000]), abs=50)


def test_a_run_that_ends_differently_stops_the_series(tmp_path):
    script = "echo >> runs; test $(wc -l < runs) -lt 3"
    document = stat("-r", 9, "-e", "faults:u", "sh", "-c", script, cwd=tmp_path, status=1)
    assert document["runs"] == 2
    assert "run 3 ended with another exit status" in document["warnings"][0]


def test_every_run_starts_as_it_would_alone(tmp_path):
    command = ["grep", "-hE", "^Sig(Blk|Ign)|open files", "/proc/self/status", "/proc/self/limits"]
    lower = ["sh", "-c", 'ulimit -Sn 200; exec "$@"', "sh"]
    alone = subprocess.run([*lower, *command], capture_output=True, text=True).stdout
    counting = [SCORCH, "stat", "-r", 2, "-o", tmp_path / "out", *command]
    assert scorch(*lower[1:], *counting, program="sh").stdout == 2 * alone


def test_intervals_add_up_to_the_total(counted):
    jobs = ["faults=500", "sleeps=60", "faults=500", "sleeps=60"]
    document = stat("-I", "20ms", "-e", "faults", counted, *jobs)
    parts = [by_name(part)["faults"]["value"] for part in document["intervals"]]
    assert sum(parts) == by_name(document)["faults"]["value"]


def test_csv_has_one_header_and_no_formula(counted):
    event = "faults/name==1+1/"
    text = scorch("stat", "--format", "csv", "-I", "10ms", "-e", event, counted, "sleeps=30").stdout
    rows = [row for row in csv.DictReader(text.splitlines()) if row["kind"] == "event"]
    assert {row["name"] for row in rows} == {"'=1+1"}
    parts = [int(row["value"]) for row in rows if row["interval_end_ns"]]
    assert sum(parts) == int(rows[-1]["value"])


def test_attaching_counts_from_then_until_the_process_ends(counted):
    with start(counted, "faults=3000", "wait=1", "faults=500") as process:
        assert process.stdout.readline() == "ready\n"
        options = ["-p", process.pid, "-I", "10ms", "-e", "faults", "--format", "csv"]
        with start(SCORCH, "stat", *options) as counting:
            header = counting.stdout.readline()
            process.stdin.close()
            rows = list(csv.DictReader([header, *counting.stdout]))
    first, *later, total = [int(row["value"]) for row in rows if row["name"] == "faults"]
    assert counting.returncode == 0
    assert 2000 <= total == first + sum(later) < 2100
    assert first < 100


@pytest.mark.parametrize("ending", ["signal", "duration", "closed pipe"])
def test_the_attached_process_outlives_the_counting(counted, ending):
    with start(counted, "wait=1") as process:
        limit = ["-d", "50ms"] if ending == "duration" else []
        with start(SCORCH, "stat", "-p", process.pid, "-I", "10ms", *limit) as counting:
            counting.stdout.readline()
            if ending == "signal":
                counting.terminate()
            if ending == "closed pipe":
                counting.stdout.close()
            else:
                assert "elapsed" in counting.stdout.read()
        assert counting.returncode == 0
        assert process.poll() is None
        assert process.stdout.readline() == "ready\n"


def test_only_the_chosen_cpu_is_counted(counted):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("there is only one CPU")
    script = f"taskset -c {cpus[0]} {counted} faults=500; "
    script += f"taskset -c {cpus[1]} {counted} faults=2000"
    faults = by_name(stat("-C", cpus[0], "-e", "faults", "sh", "-c", script))["faults"]
    assert 2000 <= faults["value"] < 2000 + 2 * START_UP
    assert faults["status"] == "exact"


def test_a_signal_reaches_the_command_and_the_counts_still_come(counted):
    with start(SCORCH, "stat", "-r", 5, "--format", "json", counted, "wait=1") as counting:
        assert counting.stdout.readline() == "ready\n"
        counting.send_signal(signal.SIGTERM)
        document = json.load(counting.stdout)
    assert counting.returncode == document["exit_status"] == 128 + signal.SIGTERM
    assert document["runs"] == 1


def test_the_exit_status_is_the_commands(tmp_path):
    out = tmp_path / "counts"
    assert scorch("stat", "-o", out, "sh", "-c", "echo hi; exit 7", status=7).stdout == "hi\n"
    assert "task-clock" in out.read_text()
    assert "command not found" in scorch("stat", "-o", out, "no-such-program", status=127).stderr
    assert "task-clock" in out.read_text()
    assert "cannot write" in scorch("stat", "-o", tmp_path / "no/file", "true", status=125).stderr


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ([], 2, "nothing to count"),
        (["-r", 2, "-p", 1], 2, "--repeat needs a command"),
        (["-e", "page-fautls", "true"], 2, "-e page-faults"),
        (["-e", "task-clock:u", "true"], 125, "all CPU time"),
        (["-p", 2**22 + 1], 1, "no such process"),
    ],
)
def test_bad_requests_are_refused(arguments, status, words):
    assert words in scorch("stat", *arguments, status=status).stderr


def test_an_analysis_that_needs_samples_is_refused():
    assert "record -A waits" in scorch("stat", "-A", "waits", "--", "true", status=2).stderr
