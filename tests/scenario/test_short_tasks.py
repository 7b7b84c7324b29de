"""Processes that live for about one period, when each has a timer of its own."""

import json
import sys
from pathlib import Path

import pytest
from harness import SCORCH, Recording, scorch
from recorder import ordinary_user, running, seconds_in, wait_until
from tolerance import count, sampled_seconds

CHILDREN = 1200
PERIOD = 1 / 999


def assert_true_times(recording, output, in_step=0):
    """Without the fast timer, one of the children's two functions gets far too little."""
    own = json.loads(output)
    for function in "early", "late":
        measured, expected = seconds_in(recording, function), own[function]
        nearest = min(max(expected, measured - in_step), measured + in_step)
        assert nearest / PERIOD == count(expected / PERIOD), function
    for function in "between", "afterwards":
        assert seconds_in(recording, function) == sampled_seconds(own[function], recording)


@pytest.mark.parametrize("options", [[], ["-A", "waits"]])
def test_short_and_long_processes_get_their_true_times(build, options):
    with ordinary_user() as user:
        recording = user.record(user.copy(build("short_lives.c")), CHILDREN, options=options)
        assert_true_times(recording, recording.result.stdout)


def test_samples_of_both_timers_weigh_the_same(record, build):
    recording = record(build("short_lives.c"), CHILDREN, options=["--per-task"])
    assert_true_times(recording, recording.result.stdout)
    info = recording.info()
    if "rate-adapted" not in {caveat["code"] for caveat in info["caveats"]}:
        period = info["event_details"][0]["period"]
        assert info["cpu_time"]["sampled_ns"] == info["samples"] * period


def test_children_of_an_attached_process_count_and_a_pause_holds(build, tmp_path, may_profile):
    path, program = tmp_path / "attached.scorch", build("short_lives.c")
    script = 'while read children; do "$0" $children; done'
    with running("sh", "-c", script, program) as shell:

        def run(children):
            print(children, file=shell.stdin, flush=True)
            return shell.stdout.readline()

        with running(SCORCH, "record", "--per-task", "-o", path, "-p", shell.pid) as recorder:
            wait_until(path.exists, "the recording")
            output = run(CHILDREN)
            scorch("control", "pause", path)
            run(CHILDREN)
            scorch("control", "stop", path)
            recorder.wait(60)
    # Here the fast period may stay fixed, and then the errors of like children add up.
    assert_true_times(Recording(path), output, in_step=CHILDREN * PERIOD / 8)


def test_the_timers_holder_pins_no_folder_and_ends_with_a_killed_recorder(tmp_path, may_profile):
    command = "sh", "-c", "cat /proc/$PPID/task/$PPID/children; echo; read line"
    record = SCORCH, "record", "--per-task", "-o", tmp_path / "run.scorch", "--"
    with running(*record, *command, cwd=tmp_path) as recorder:
        children = [Path("/proc", pid) for pid in recorder.stdout.readline().split()]
        (holder,) = [each for each in children if (each / "comm").read_text() == "timer-holder\n"]
        assert (holder / "cwd").resolve() == Path("/")
        recorder.kill()
        wait_until(lambda: not (holder / "cwd").exists(), "the holder to end")


def test_python_that_starts_short_processes_keeps_its_frames(record, build):
    script = (
        "import subprocess, sys, time\n"
        "def work():\n"
        "    began = time.thread_time()\n"
        "    for _ in range(40_000): pass\n"
        "    return time.thread_time() - began\n"
        "print(sum(work() + subprocess.call('true') for _ in range(600)))"
    )
    recording = record(sys.executable, "-c", script, options=["--per-task"])
    assert seconds_in(recording, "work") / PERIOD == count(float(recording.result.stdout) / PERIOD)
