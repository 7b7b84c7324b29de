"""Several threads that walk stacks must record just what one would. `./dev races` runs these."""

import platform
import sys

import pytest
from harness import BUILD, Recording, scorch
from recorder import FAST, assert_spun, assert_whole, plugin

READERS = ["--readers", 3, *FAST]


@pytest.mark.parametrize("name", ["python", "static"])
def test_generated_rings_give_the_same_stacks_with_any_readers(build, tmp_path, may_profile, name):
    work = "def f(n): return n < 2 or sum(map(f, (n - 1, n - 2)))\nf(27)"
    command = [sys.executable, "-c", work]
    if name == "static":  # its unwind tables get an index on first use
        command = [build("crowd.c", "-static"), "threads", 1, 0.3]
    replay = (tmp_path / "rings", 0, "128:1", "128:2", "128:0", "--", *command)
    lines = scorch(*replay, program=BUILD / "tests" / "replay_rings").stdout.splitlines()
    readers, taken, lost = zip(*(map(int, line.split()[1:4]) for line in lines))
    assert readers == (1, 2, 8) and lost == (0, 0, 0)
    alone, *shared = (Recording(tmp_path / f"rings.{i}").stacks() for i in range(3))
    assert sum(alone.values()) == taken[0] > 200
    assert sum(n for stack, n in alone.items() if "[truncated]" in stack) < 0.1 * taken[0]
    assert shared == [alone, alone]


def test_threads_and_processes_keep_their_time_and_callers(record, build):
    script = '"$0" threads 3 0.1 & "$0" processes 3 0.1; wait'
    recording = record("sh", "-c", script, build("crowd.c"), options=READERS)
    assert_spun(recording, 0.6, "in_crowd")
    assert_whole(recording, "in_crowd", "member")


def test_samples_from_before_an_exec_keep_the_old_program(record, build):
    script = 'i=0; while [ $i -lt 40000 ]; do i=$((i + 1)); done; exec "$0" threads 1 0.05'
    recording = record("sh", "-c", script, build("crowd.c"), options=READERS)
    assert_whole(recording, "in_crowd", "member")
    in_shell = {stack: n for stack, n in recording.stacks().items() if stack[0] == "sh"}
    whole = sum(n for stack, n in in_shell.items() if "[truncated]" not in stack)
    assert whole >= 10 and whole >= 0.9 * sum(in_shell.values())


def test_libraries_at_one_address_are_told_apart(record, build, lives):
    libraries = plugin(build, "in_a"), plugin(build, "in_b")
    recording = record(lives, "plugins", 0.1, *libraries, options=READERS)
    assert_spun(recording, 0.1, "in_a", "in_b")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="writes x86-64 code")
def test_jit_code_that_reuses_an_address_has_its_own_name(record, build, tmp_path):
    recording = record(build("tiny_jit.c"), "dump", 0.15, cwd=tmp_path, options=READERS)
    assert_spun(recording, 0.15, "first (jit)", "second (jit)")
    assert_whole(recording, "second (jit)", "main")


def test_readers_are_refused_where_each_stack_is_needed_at_once(record):
    assert "--readers" in record("true", options=[*READERS, "-A", "waits"], status=2).result.stderr
