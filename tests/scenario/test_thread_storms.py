"""When threads start so often that the timer takes over the reports of forks and mappings.

Without locked memory, a small machine has the rings of an ordinary user on a very large one.
"""

import os
import subprocess

from harness import Recording
from recorder import (
    Worker,
    assert_spun,
    assert_whole,
    ordinary_user,
    running,
    seconds_in,
    wait_until,
)
from tolerance import measured_seconds

CPUS = os.sysconf("SC_NPROCESSORS_ONLN")
THREADS = 20000


def events_of(pid):
    """A descriptor may be closed while they are listed."""
    listing = subprocess.run(["ls", "-l", f"/proc/{pid}/fd"], capture_output=True, text=True)
    return listing.stdout.count("perf_event")


def test_one_event_for_each_cpu_follows_new_programs_and_pauses(build):
    with ordinary_user(alone=True) as user:
        storm, spinner = user.copy(build("brief_threads.c")), user.copy(build("on_request.c"))
        script = f'{storm} {THREADS} >/dev/null; "$0"; true'
        record = ["prlimit", "--memlock=0", user.program, "record", "--"]
        with running(*record, "sh", "-c", script, spinner, **user.options) as recorder:
            worker = Worker(recorder)
            recording = Recording(user.folder / "profile.scorch")
            # What remains on each CPU is the timer, and the event that holds the ring.
            wait_until(lambda: events_of(recorder.pid) == 2 * CPUS, "the task events to close")
            user.scorch("control", "pause", recording.path)
            wait_until(lambda: recording.info()["paused_ns"], "the pause to be written")
            before = recording.info()["cpu_ns"]
            worker.spin("first", 0.3)
            user.scorch("control", "resume", recording.path)
            worker.spin("second", 0.3)
            user.scorch("control", "stop", recording.path)
        assert seconds_in(recording, "first") == 0
        assert_spun(recording, 0.3, "second")
        assert_whole(recording, "second", "main")
        assert (recording.info()["cpu_ns"] - before) / 1e9 == measured_seconds(0.3)


def test_a_calm_program_keeps_its_task_events(build):
    with ordinary_user(alone=True) as user:
        recording = user.record(user.copy(build("brief_threads.c")), 10, limits="ulimit -l 0")
        before, after = map(int, recording.result.stdout.split()[:2])
        assert before == after > 2 * CPUS
