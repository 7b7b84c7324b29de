"""Attaching to processes that already run."""

import shutil
import signal
import subprocess
from collections import Counter

import pytest
from harness import SCORCH, Recording, scorch
from recorder import FAST, assert_spun, assert_whole, has_samples, running, wait_until

pytestmark = pytest.mark.usefixtures("may_profile")


def attach(path, *pids, samples=150):
    """Records until there are enough samples, then stops as Ctrl-C would."""
    with running(SCORCH, "record", "-o", path, "-p", ",".join(map(str, pids))) as recorder:
        wait_until(lambda: recorder.poll() is not None or has_samples(path, samples), "samples")
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == 0, recorder.stderr.read()
    return Recording(path)


def test_existing_threads_and_children_are_sampled_and_left_running(tmp_path, lives):
    with running(lives, "family", 60) as target:
        target.stdout.readline()
        recording = attach(tmp_path / "p", target.pid, samples=400)
        assert target.poll() is None
    assert recording.info()["complete"]
    assert_whole(recording, "in_main", "main")
    assert_whole(recording, "in_child", "main")
    assert_whole(recording, "in_thread", "thread_main")


def test_later_threads_and_children_are_followed_until_the_process_ends(tmp_path, lives):
    path = tmp_path / "p"
    with running(lives, "family-on-cue", 0.2) as target:
        target.stdout.readline()
        with running(SCORCH, "record", *FAST, "-o", path, "-p", target.pid) as recorder:
            wait_until(path.exists, "sampling to start")
            print(file=target.stdin, flush=True)
            assert recorder.wait(60) == 0
    assert_spun(Recording(path), 0.2, "in_main", "in_thread", "in_child")


def test_only_the_named_processes_are_sampled(tmp_path, lives):
    with running(lives, "plain", 60) as a, running(lives, "plain", 60) as b:
        with running(lives, "plain", 60):
            recording = attach(tmp_path / "p", a.pid, b.pid, a.pid)
    assert Counter(row["pid"] for row in recording.processes()) == {a.pid: 1, b.pid: 1}


def test_the_main_thread_may_have_exited(tmp_path, lives):
    with running(lives, "main-exits", 60) as target:
        target.stdout.readline()
        assert_whole(attach(tmp_path / "p", target.pid), "in_thread", "outlive_main")


def test_the_executable_may_have_been_replaced(tmp_path, lives):
    program = shutil.copy(lives, tmp_path)
    with running(program, "plain", 60) as target:
        target.stdout.readline()
        subprocess.run(["install", "/bin/true", program], check=True)
        assert_whole(attach(tmp_path / "p", target.pid), "in_main", "main")


def test_threads_that_are_born_while_attaching_count_once(tmp_path, lives):
    with running(lives, "churns", 0) as target:
        target.stdout.readline()
        info = attach(tmp_path / "p", target.pid).info()
    # One thread runs at a time, so more than this would be the same time sampled twice.
    assert info["samples"] < 1.3 * 999 * info["duration_ns"] / 1e9


def test_the_duration_ends_it(tmp_path, lives):
    with running(lives, "plain", 60) as target:
        scorch("record", "-o", tmp_path / "p", "-p", target.pid, "-d", "200ms")
        assert target.poll() is None
    assert Recording(tmp_path / "p").info()["duration_ns"] >= 0.2e9


def test_a_dead_process_is_refused_and_the_old_recording_stays(tmp_path):
    (tmp_path / "profile.scorch").write_text("earlier")
    with running("true") as target:
        target.stdout.read()
        wait_until(lambda: ") Z " in open(f"/proc/{target.pid}/stat").read(), "it to exit")
        result = scorch("record", "-p", target.pid, cwd=tmp_path, status=1)
        assert "already exited" in result.stderr
    assert "no such process" in scorch("record", "-p", target.pid, cwd=tmp_path, status=1).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
