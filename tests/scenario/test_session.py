"""Background sessions. Each samples a process or a cgroup of the test's own."""

import itertools
import json
import os
import re
import shutil
import signal
import stat
from contextlib import suppress
from pathlib import Path

import pytest
from cgroups import own_cgroup
from harness import BUILD, SCORCH, Recording, scorch
from recorder import (
    FAST,
    Worker,
    assert_sampled_as_measured,
    assert_spun,
    assert_whole,
    ordinary_user,
    program_named,
    running,
    seconds_in,
    wait_until,
)
from tolerance import measured_seconds


class Session:
    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()
        self.program = SCORCH

    def run(self, action, *words, **options):
        words = ("session", action, "--dir", self.folder, *words)
        return scorch(*words, program=self.program, cwd=self.folder.parent, **options)

    def status(self):
        return json.loads(self.run("status", "--format", "json", status=None).stdout)

    def wait_for(self, state):
        wait_until(lambda: self.status()["state"] == state, f"the state '{state}'")

    def write(self, action):
        path = self.folder.parent / f"{action}{next(self.numbers)}.scorch"
        return Recording(path, self.run(action, "-o", path))

    def kill(self, number=signal.SIGKILL):
        os.kill(self.status()["pid"], number)
        self.wait_for("died")


@pytest.fixture
def session(tmp_path, may_profile):
    session = Session(tmp_path / "session")
    yield session
    if not session.folder.is_symlink() and (session.folder / "control").exists():
        if session.status()["pid"]:
            session.kill()
        assert "Sanitizer" not in (session.folder / "log").read_text()


@pytest.fixture
def worker(build, tmp_path):
    with running(shutil.copy(build("on_request.c"), tmp_path)) as process:
        yield Worker(process)


def start(session, worker, *words):
    return session.run("start", "-p", worker.pid, "-e", "cpu-clock", *words)


def test_dumps_grow_while_sampling_goes_on(session, worker):
    start(session, worker, *FAST)
    worker.spin("first", 0.2)
    early = session.write("dump")
    worker.spin("second", 0.3)
    assert session.status()["state"] == "running"
    late = session.write("stop")
    assert early.info()["complete"] and late.info()["complete"]
    assert seconds_in(early, "first") == seconds_in(late, "first")
    assert seconds_in(early, "second") == 0
    assert_spun(late, 0.2, "first")
    assert_spun(late, 0.3, "second")
    assert_whole(late, "second", "main")
    assert session.run("status", status=1).stdout.split()[:2] == ["Session", "stopped:"]
    assert session.write("dump").stacks() == late.stacks()


def test_paused_time_is_neither_sampled_nor_missed(session, worker):
    start(session, worker, *FAST)
    worker.spin("first", 0.15)
    session.run("pause")
    assert session.status()["state"] == "paused"
    worker.spin("second", 0.4)
    session.run("resume")
    worker.spin("first", 0.15)
    recording = session.write("stop")
    info = recording.info()
    assert seconds_in(recording, "second") == 0
    assert info["paused_ns"] >= 0.4e9
    assert info["cpu_ns"] / 1e9 == measured_seconds(0.3)
    assert_spun(recording, 0.3, "first")


def test_every_hint_is_about_that_very_session(session, worker):
    session.folder = session.folder.with_name("a session")

    def assert_advises(next_action, *words, status=0):
        result = session.run(*words, status=status)
        assert f"session {next_action} --dir '{session.folder}'`" in result.stdout + result.stderr

    assert_advises("start", "status", status=1)
    assert_advises("start", "pause", status=1)
    assert_advises("stop", "start", "-p", worker.pid, "--paused")
    assert_advises("resume", "status")
    assert_advises("stop", "start", "-p", worker.pid, status=1)
    session.kill()
    assert_advises("stop", "status", status=1)
    assert_advises("stop", "pause", status=1)
    session.write("stop")
    assert_advises("dump", "status", status=1)
    assert_advises("dump", "pause", status=1)


def test_a_session_can_start_paused(session, worker):
    start(session, worker, "--paused")
    worker.spin("first", 0.1)
    session.run("resume")
    worker.spin("second", 0.1)
    recording = session.write("stop")
    assert seconds_in(recording, "first") == 0 < seconds_in(recording, "second")


def test_reset_drops_samples_and_totals(session, worker):
    start(session, worker)
    worker.spin("first", 0.4)
    session.run("reset")
    assert session.status()["samples"] == 0
    worker.spin("second", 0.2)
    recording = session.write("stop")
    assert seconds_in(recording, "first") == 0
    assert recording.info()["cpu_ns"] / 1e9 == measured_seconds(0.2)
    assert_whole(recording, "second", "main")


def test_a_deleted_binary_keeps_its_names_even_after_its_process_ended(session, worker, tmp_path):
    start(session, worker, "--keep", "1h")
    worker.spin("first", 0.1)
    (tmp_path / "on_request").unlink()
    worker.process.kill()
    session.wait_for("ended")
    assert "the target has gone" in session.run("pause", status=1).stderr
    assert_whole(session.write("stop"), "first", "main")


def test_many_copies_of_one_binary_cost_few_open_files(session, build, tmp_path):
    program = program_named(build, "in_copy")
    script = f"for i in $(seq 12); do cp {program} $i; ./$i 0.005; rm $i; done; touch done"
    script += "; for i in $(seq 300); do [ -e done ] && sleep 0.2; done"
    session.run("start", "--keep", "20s", "-e", "cpu-clock", "--", "sh", "-c", script)
    daemon = Path(f"/proc/{session.status()['pid']}/fd")

    def copies_held():
        with suppress(FileNotFoundError):
            paths = " ".join(os.readlink(fd) for fd in daemon.iterdir())
            return len(re.findall(r"/\d+ \(deleted", paths))

    wait_until((tmp_path / "done").exists, "the copies")
    wait_until(lambda: copies_held() == 1, "one file for all copies")
    (tmp_path / "done").unlink()
    rows = session.write("stop").rows()
    assert any(row["name"] == "in_copy" for row in rows)
    assert not any(re.match(r"\d+\+0x", row["name"]) for row in rows)


def test_keep_holds_the_recent_past_as_one_recording(session, worker):
    start(session, worker, "--keep", "1s")
    worker.spin("first", 0.2)
    worker.spin("second", 3)
    session.run("pause")
    status = session.status()
    assert 1 < len(list(session.folder.glob("samples-*"))) < 8
    recording = session.write("stop")
    info = recording.info()
    assert seconds_in(recording, "first") == 0
    assert info["samples"] == status["samples"]
    assert info["duration_ns"] - info["paused_ns"] == status["sampled_ns"] >= 1e9
    assert_sampled_as_measured(recording)
    assert len(recording.rows("--by", "process")) == len(recording.rows("--by", "thread")) == 1
    half = f"{status['sampled_ns'] / 2e9:.3f}"
    assert 0 < recording.report("--view", "flat", "--time", f"0-{half}")["total_samples"]
    assert recording.report("--view", "flat", "--time", f"{half}-")["total_samples"] > 0
    assert_whole(recording, "second", "main")


def test_a_killed_daemon_leaves_its_samples(session, worker):
    start(session, worker)
    worker.spin("first", 0.2)
    samples = session.status()["samples"]
    session.kill()
    assert "session stop" in session.run("pause", status=1).stderr
    assert session.write("dump").info()["samples"] == samples
    recording = session.write("stop")
    assert not recording.info()["complete"]
    assert_whole(recording, "first", "main")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_start_after_a_death_rescues_the_samples(session, worker, number):
    start(session, worker)
    worker.spin("first", 0.1)
    session.kill(number)
    assert "never stopped" in start(session, worker).stderr
    (rescued,) = session.folder.glob("rescued-*.scorch")
    assert_whole(Recording(rescued), "first", "main")
    assert seconds_in(session.write("stop"), "first") == 0


def test_a_second_start_is_refused_and_harms_nothing(session, worker):
    start(session, worker)
    worker.spin("first", 0.1)
    result = session.run("start", "-p", worker.pid, status=1)
    assert "already running" in result.stderr
    assert_whole(session.write("stop"), "first", "main")


def test_a_failed_start_gives_the_reason_and_leaves_no_daemon(session):
    assert "no such process" in session.run("start", "-p", 2**22 + 1, status=1).stderr
    assert "not found" in session.run("start", "--", "no-such-command", status=127).stderr
    assert session.status()["state"] == "none"


def test_a_stop_that_cannot_write_loses_nothing(session, worker):
    start(session, worker)
    worker.spin("first", 0.1)
    session.run("stop", "-o", "no/such/folder", status=1)
    assert session.status()["state"] == "running"
    assert "still has its samples" in session.run("stop", "-o", "/dev/full", status=1).stderr
    assert_whole(session.write("stop"), "first", "main")


def test_a_command_writes_to_the_log_and_start_chooses_the_output(session, lives, tmp_path):
    session.run("start", "-o", "chosen.scorch", "--", lives, "plain", 0.1)
    session.wait_for("ended")
    session.run("stop")
    assert (session.folder / "log").read_text() == "ready\ndone\n"
    assert_whole(Recording(tmp_path / "chosen.scorch"), "in_main", "main")


def test_the_collector_has_sessions_without_names(session, worker):
    session.program = BUILD / "scorch-collect"
    start(session, worker)
    worker.spin("first", 0.1)
    recording = session.write("stop")
    assert "scorch resolve" in recording.result.stderr
    assert_whole(recording, "first", "main")


def test_a_session_on_a_cgroup_follows_short_processes_across_parts(session, build):
    with own_cgroup() as group:
        session.run("start", "--cgroup", group.folder, "--keep", "10s")
        with running(*group.command(build("churn.c"), 600, 500)) as program:
            program.wait()
        recording = session.write("stop")
    assert len(list(session.folder.glob("samples-*"))) > 1
    assert_whole(recording, "brief_work", "main")


def test_the_daemon_goes_with_its_folder(session, worker):
    start(session, worker)
    state = Path(f"/proc/{session.status()['pid']}/cmdline")

    def is_running():
        with suppress(FileNotFoundError, ProcessLookupError):
            return state.read_bytes()

    assert is_running()
    shutil.rmtree(session.folder)
    wait_until(lambda: not is_running(), "the daemon's end")


def test_the_folder_is_private(session, worker):
    session.folder.mkdir(mode=0o755)
    start(session, worker)
    for path in (session.folder, *session.folder.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_folder_that_others_could_have_planted_is_refused(session, worker, tmp_path):
    session.folder.symlink_to(tmp_path)
    assert "symbolic link" in session.run("start", "-p", worker.pid, status=1).stderr
    session.folder.unlink()
    session.folder.mkdir()
    session.folder.chmod(0o777)
    (session.folder / "samples-1").touch()
    for words in (["start", "-p", worker.pid], ["dump"]):
        assert "other users can write" in session.run(*words, status=1).stderr


def test_only_the_owner_controls_a_session(may_profile):
    if os.geteuid() != 0:
        pytest.skip("it takes root to be two users")
    with ordinary_user() as user:
        user.scorch("session", "start", "--dir", "own", "--", "true")
        try:
            result = scorch("session", "stop", "--dir", user.folder / "own", status=1)
            assert "belongs to another user" in result.stderr
        finally:
            user.scorch("session", "stop", "--dir", "own")


@pytest.mark.parametrize(
    "words, status, message",
    [
        (["stat"], 2, "session start"),
        (["dump", "-F", "99"], 2, "takes no --frequency"),
        (["pause", "-o", "x"], 2, "takes no --output"),
        (["stop", "now"], 2, "takes no 'now'"),
        (["start", "--keep", "1ms", "true"], 2, "too short"),
        (["start", "--keep-stacks", "true"], 2, "raw stacks"),
        (["dump"], 1, "no session is running"),
        (["reset"], 1, "no session is running"),
    ],
)
def test_wrong_use_is_explained(session, tmp_path, words, status, message):
    assert message in session.run(*words, status=status).stderr
    assert not list(tmp_path.iterdir())
