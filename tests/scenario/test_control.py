"""`scorch control` steers a running `record`."""

import os
import signal

import pytest
from harness import SCORCH, Recording, scorch
from recorder import FAST, Worker, assert_spun, ordinary_user, running, seconds_in
from tolerance import measured_seconds


def test_only_the_time_between_resume_and_pause_is_sampled(build, tmp_path, may_profile):
    path = tmp_path / "run.scorch"
    words = ["--paused", *FAST, "-o", path]
    with running(SCORCH, "record", *words, "--", build("on_request.c")) as job:
        worker = Worker(job)
        assert scorch("control", "status", path).stdout == "paused\n"
        for action, function in ("pause", "first"), ("resume", "second"), ("pause", "first"):
            scorch("control", action, path)
            worker.spin(function, 0.2)
        scorch("control", "stop", path)
        recording = Recording(path)
        info = recording.info()
        worker.spin("first", 0)  # the command runs on
        job.stdin.close()
        assert job.wait() == 0
        job.stdin = None
    assert info["complete"] and info["paused_ns"] >= 0.2e9
    assert info["cpu_ns"] / 1e9 == measured_seconds(0.2)
    assert seconds_in(recording, "first") == 0
    assert_spun(recording, 0.2, "second")


def test_the_command_can_steer_its_own_recording(build, tmp_path, may_profile):
    script = '"$0" control resume && echo second 0.1 | "$1" && "$0" control stop && exec sleep 60'
    words = ["--paused", "--terminate", "--", "sh", "-c", script, SCORCH, build("on_request.c")]
    scorch("record", *FAST, *words, cwd=tmp_path, status=128 + signal.SIGTERM)
    assert_spun(Recording(tmp_path / "profile.scorch"), 0.1, "second")


def test_a_run_that_is_never_resumed_says_so_and_cannot_be_steered_later(record):
    recording = record("true", options=["--paused"])
    assert "paused from start to end" in recording.result.stderr
    assert "nothing on this machine" in scorch("control", "stop", recording.path, status=1).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be two users")
def test_another_user_cannot_steer(build, may_profile):
    with ordinary_user() as user:
        path = user.folder / "run.scorch"
        with running(SCORCH, "record", "-o", path, "--", build("on_request.c")) as job:
            Worker(job)
            assert scorch("control", "status", path).stdout == "sampling\n"
            assert "another user" in user.scorch("control", "pause", path, status=1).stderr
            assert scorch("control", "status", path).stdout == "sampling\n"
