"""Sessions that write a recording for each stretch, and the service that runs one."""

import configparser
import os
import shlex
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from harness import BUILD, SCORCH, Recording, scorch
from recorder import FAST, assert_spun, assert_whole, seconds_in, wait_until
from test_session import session, start, worker  # noqa: F401 (fixtures)

# flake8: noqa: F811
EVERY = ("--every", "200ms")
UNIT = BUILD / "packaging" / "scorch.service"


@pytest.fixture
def storage(tmp_path):
    (tmp_path / "the storage").mkdir()
    return tmp_path / "the storage"


class Stretches(Recording):
    """A folder of recordings, read as one."""

    def info(self):
        infos = [Recording(path).info() for path in self.path.iterdir()]
        return {**infos[0], "lost_samples": sum(info["lost_samples"] for info in infos)}


def waiting(session):
    return sorted((session.folder / "recordings").iterdir())


def test_each_stretch_is_handed_on_and_no_sample_falls_between(session, worker, storage):
    start(session, worker, *FAST, *EVERY, "--then", "cp -t 'the storage'")
    os.remove(session.folder.parent / "on_request")
    worker.spin("first", 0.5)
    wait_until(lambda: len([*storage.iterdir()]) >= 3, "three recordings")
    worker.spin("second", 0.2)
    session.write("stop")
    wait_until(lambda: not waiting(session), "the last recording to be taken")
    infos = [Recording(path).info() for path in sorted(storage.iterdir())]
    assert all(info["complete"] for info in infos)
    for info, following in zip(infos, infos[1:]):
        end = info["started_unix_ns"] + info["duration_ns"]
        assert following["started_unix_ns"] == pytest.approx(end, abs=1e6)
    assert_spun(Stretches(storage), 0.5, "first")
    assert_spun(Stretches(storage), 0.2, "second")
    assert_whole(Stretches(storage), "second", "main")
    assert len([*session.folder.glob("samples-*")]) <= 10


@pytest.mark.parametrize(
    "hindrance, failure",
    [("test -e go || exit 7", "exit status 7"), ("until test -e go; do sleep 0.05; done", None)],
    ids=["failing", "slow"],
)
def test_a_hindered_command_loses_nothing(session, worker, storage, hindrance, failure):
    start(session, worker, *FAST, *EVERY, "--then", f'{hindrance}; mv "$1" "the storage"')
    try:
        worker.spin("first", 0.4)
        wait_until(lambda: session.status()["recordings"] >= 5, "recordings to wait")
        wait_until(lambda: session.status()["command_failure"] == failure, "the status")
        assert not [*storage.iterdir()]
    finally:
        (storage.parent / "go").touch()
    wait_until(lambda: not session.status()["command_failure"], "the command to succeed")
    session.write("stop")
    wait_until(lambda: not waiting(session), "the last recording to be taken")
    assert_spun(Stretches(storage), 0.4, "first")


def test_stop_tells_of_what_a_slow_command_has_yet_to_take(session, worker, storage):
    start(session, worker, "--every", "1h", "--then", "until test -e go; do sleep 0.05; done; :")
    try:
        assert "still at work, with 1 left" in session.write("stop").result.stderr
    finally:
        (storage.parent / "go").touch()
    wait_until(lambda: not waiting(session), "the recording to be taken")


def test_past_the_limit_the_oldest_go_and_are_counted(session, worker):
    start(session, worker, "--every", "100ms", "--max-disk", "2K", "--then", "false")
    wait_until(lambda: session.status()["dropped_recordings"] >= 2, "recordings to be dropped")
    assert "dropped before the command took them" in session.write("stop").result.stderr
    sizes = [path.stat().st_size for path in waiting(session)]
    assert sizes and sum(sizes[1:-1]) <= 2048  # the command may have been at the oldest


def test_the_next_session_hands_on_what_a_killed_one_left(session, worker, storage):
    start(session, worker, *FAST, "--every", "1h")
    worker.spin("first", 0.2)
    assert session.status()["samples"]  # that also brings the part up to date
    session.kill()
    start(session, worker, "--every", "1h", "--then", "cp -t 'the storage'")
    session.write("stop")
    wait_until(lambda: not waiting(session), "both recordings to be taken")
    assert_spun(Stretches(storage), 0.2, "first")


@pytest.mark.parametrize(
    "words, message",
    [
        (["--then", "true"], "add --every"),
        (["--every", "1m", "--then", " "], "is empty"),
        (["--every", "1m", "--max-disk", "lots"], "is not a size"),
    ],
)
def test_options_that_make_no_sense_are_refused(session, words, message):
    assert message in session.run("start", *words, "--", "true", status=2).stderr


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_service(tmp_path):
    lines = UNIT.read_text().splitlines()
    installed = shlex.split(next(line for line in lines if line.startswith("ExecStart="))[10:])[0]
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace(installed, str(SCORCH)))
    result = scorch("verify", "--man=no", unit, program="systemd-analyze")
    assert UNIT.name not in result.stdout + result.stderr


def test_the_services_command_ends_with_a_recording_on_sigterm(session, worker):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(UNIT)
    service = unit["Service"]
    folder = os.path.dirname(service["PIDFile"])
    options = shlex.split(service["Environment"])[0].partition("=")[2]
    command = service["ExecStart"].replace("$SCORCH_OPTIONS", options)
    command = command.replace(" -a ", f" -p {worker.pid} ").replace(folder, str(session.folder))
    scorch(*shlex.split(command)[1:])
    worker.spin("first", 0.2)
    pid = int((session.folder / os.path.basename(service["PIDFile"])).read_text())
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    assert pid == session.status()["pid"] and children
    os.kill(pid, signal.SIGTERM)
    for child in children:
        with suppress(ProcessLookupError):  # it may have ended with the daemon
            os.kill(int(child), signal.SIGTERM)
    session.wait_for("stopped")
    (only,) = waiting(session)
    assert Recording(only).info()["complete"] and seconds_in(Recording(only), "first") > 0
