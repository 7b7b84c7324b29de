"""What the recorder does, and says, when the kernel is faster than it."""

import os
import signal
from contextlib import contextmanager

import pytest
from harness import SCORCH, Recording, scorch
from pytest import approx
from recorder import FAST, Worker, running, seconds_in
from tolerance import spin_margin

pytestmark = pytest.mark.usefixtures("may_profile")


@contextmanager
def recorded_worker(build, path, *options):
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)), build("on_request.c"))
    with running(SCORCH, "record", "-e", "cpu-clock", "-o", path, *options, "--", *pinned) as run:
        yield Worker(run)
        run.communicate()


def stall(worker, path, seconds):
    os.kill(worker.pid, signal.SIGSTOP)
    worker.spin("first", seconds)
    os.kill(worker.pid, signal.SIGCONT)
    for _ in range(2):  # between two answers it has looked at the rings
        scorch("control", "status", path)


def codes(recording):
    return {caveat["code"] for caveat in recording.info()["caveats"]}


@pytest.mark.parametrize("way", [[], ["--per-task"]])
def test_it_copies_less_then_samples_less_and_the_times_stay_true(build, tmp_path, way):
    recording = Recording(tmp_path / "run.scorch")
    with recorded_worker(build, recording.path, *FAST, *way) as worker:
        for _ in range(12):
            stall(worker, recording.path, 0.6)
            if "rate-adapted" in codes(recording):
                break
        worker.spin("second", 0.8)
    assert {"stack-copy-adapted", "rate-adapted", "lost-samples"} <= codes(recording)
    time = recording.info()["cpu_time"]
    # By now it takes a half or a quarter of the samples that were asked for.
    assert seconds_in(recording, "second") == approx(0.8, abs=spin_margin(0.8, 4 / 4000))
    total = time["total_ns"] / 1e9
    accounted = (time["sampled_ns"] + time["lost_ns"]) / 1e9
    assert accounted == approx(total, abs=spin_margin(total, 4 / 4000))


def test_it_can_be_told_to_lose_samples_instead(build, tmp_path):
    recording = Recording(tmp_path / "run.scorch")
    with recorded_worker(build, recording.path, "--no-adapt") as worker:
        stall(worker, recording.path, 0.2)
    assert "lost-samples" in codes(recording) and "stack-copy-adapted" not in codes(recording)
