"""Sampling a command per CPU, through the filter in the kernel."""

import itertools
import os
import shutil
import subprocess

import pytest
from recorder import FAST, assert_sampled_as_measured, assert_spun, ordinary_user, running, unpacked
from tolerance import count

TIMER = ["-e", "cpu-clock"]
PER_CPU = [*TIMER, "--per-cpu"]


def is_per_cpu(recording):
    return recording.info()["event_details"][0]["per_cpu"]


def test_it_is_the_default_for_the_timer_unless_the_rate_is_high(record, may_filter):
    assert is_per_cpu(record("true", options=TIMER))
    assert not is_per_cpu(record("true", options=[*TIMER, "--per-task"]))
    assert not is_per_cpu(record("true", options=[*TIMER, "-F", 8000]))


def test_processes_shorter_than_a_period_get_their_share(record, may_filter):
    loop = ["bash", "-c", "for i in {1..800}; do /bin/true; done"]
    info = record(*loop, options=[*PER_CPU, *FAST]).info()
    assert info["samples"] + info["lost_samples"] == count(4000 * info["cpu_ns"] / 1e9)


def test_a_busy_neighbour_leaves_no_trace(record, build, tmp_path, may_filter):
    crowd = build("crowd.c")
    neighbour = shutil.copy(crowd, tmp_path / "stranger")
    with running("sh", "-c", 'while :; do "$0" threads 2 0.002; done', neighbour):
        recording = record(crowd, "processes", 3, 0.1, options=[*PER_CPU, *FAST])
    assert {stack[0] for stack in recording.stacks()} == {"crowd"}
    assert_spun(recording, 0.3, "in_crowd")
    assert b"stranger" not in unpacked(recording.path)


def test_the_command_is_as_it_would_have_been(record, may_filter):
    shows = "cd /proc/self; cat cgroup limits; grep _allowed status; nice; ls fd"
    bare = subprocess.check_output(["sh", "-c", shows], stdin=subprocess.DEVNULL, text=True)
    assert record("sh", "-c", shows, options=PER_CPU).result.stdout == bare


def test_the_recorder_does_not_outweigh_a_program_of_few_threads(record, may_filter):
    """Where sessions or containers compete, that would starve the program on the other CPUs."""
    shows = "sleep 0.2; cut -d ' ' -f 19 /proc/$PPID/stat"
    assert int(record("sh", "-c", shows).result.stdout) >= min(os.nice(0), -3)


def test_a_thread_is_followed_to_a_cpu_that_it_could_not_use_at_first(record, build, may_filter):
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("there is only one CPU")
    moved = ("taskset", "-c", others[0], build("crowd.c"), "threads", 1, 0.2)
    options = [*PER_CPU, *FAST]
    recording = record(*moved, options=options, preexec_fn=lambda: os.sched_setaffinity(0, [first]))
    assert_spun(recording, 0.2, "in_crowd")


def test_no_failed_step_leaves_an_unfiltered_event_or_a_part_of_the_filter(
    record, build, may_filter
):
    shim = build("refuses_step.c", "-shared", "-fPIC", "-ldl")
    cpu = min(os.sched_getaffinity(0))
    fallbacks = 0
    for step in itertools.count(1):
        settings = {"LD_PRELOAD": shim, "ASAN_OPTIONS": "verify_asan_link_order=0"}
        recording = record(
            *("sh", "-c", "ls -l /proc/$PPID/fd; true"),  # some close meanwhile
            options=[*TIMER, "--no-resolve"],
            env={**os.environ, **settings, "REFUSED_STEP": str(step)},
            preexec_fn=lambda: os.sched_setaffinity(0, [cpu]),
        )
        if "a step was refused" not in recording.result.stderr:
            break
        if not is_per_cpu(recording):
            fallbacks += 1
            assert "anon_inode:bpf" not in recording.result.stdout
    assert is_per_cpu(recording) and "anon_inode:bpf" in recording.result.stdout
    assert fallbacks >= 15  # 3 maps, 2 changes, 4 programs, 3 hooks, and 3 for each event


def test_an_ordinary_user_is_sampled_per_task_and_told_why_on_asking():
    with ordinary_user() as user:
        assert not is_per_cpu(user.record("true"))
        assert "sudo" in user.scorch("record", *PER_CPU, "true", status=125).stderr


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--per-cpu", "-e", "page-faults"], "only the timer"),
        (["--per-cpu", "--per-task"], "not both"),
    ],
)
def test_what_cannot_be_sampled_per_cpu_is_refused(record, options, cause):
    result = record("true", options=options, status=None).result
    assert result.returncode and cause in result.stderr


def test_no_time_is_missed_among_dying_strangers_or_on_idle_cpus(record, build, may_filter):
    with running("sh", "-c", "while :; do sleep 0.05; done"):
        recording = record(build("hops.c"), 8, 150, options=FAST)
    info = recording.info()
    assert info["event_details"][0]["per_cpu"] and info["cpu_time"]["throttled_ns"] == 0
    assert_sampled_as_measured(recording)
