"""Recordings that the viewer's start page makes, through the requests that the page sends."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import SCORCH, Recording
from serving import private_env, viewing
from ssh_targets import LoopbackClient, loopback_server, wait_until

ENDLESS = "sh -c 'echo pid $$; while :; do sleep 0.1; done'"
DEAF = "sh -c 'trap \"\" TERM; echo pid $$; exec sleep 600'"


@pytest.fixture
def viewer(tmp_path, may_profile):
    with viewing(cwd=tmp_path, env=private_env(tmp_path)) as started:
        yield started


def start_program(viewer, command, **fields):
    """Returns its pid, once it is being recorded."""
    viewer.post("start", command=command, **fields)
    run = viewer.run_until(lambda run: run["phase"] == "recording" and "\n" in run["output"])
    return int(re.search(r"pid (\d+)", run["output"])[1])


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize(
    "typed",
    [
        "a  'b c'\t\"d e\" f\\ g",
        "'' \"\" x''y",
        "'$HOME; *' \"\\$x \\\" \\\\ \\n\" \\|",
        "~ ~/x K=~/x a~ {} a#b --k=v é !",
        "\"it's\" 'say \"hi\"' end\\ ",
    ],
)
def test_arguments_split_as_in_a_shell(viewer, tmp_path, typed):
    command = f"printf '<%s>' {typed}"
    env = {**os.environ, "HOME": str(tmp_path / "HOME")}
    in_shell = subprocess.run(["bash", "-c", command], capture_output=True, text=True, env=env)
    assert viewer.record(command=command)["output"].startswith(in_shell.stdout + "\n")


def test_a_mistake_is_laid_at_its_field_and_nothing_runs(viewer):
    commands = ["", "A=1", "a | b", "a > f", "a; b", "a $X", 'a "$X"', "a *.c", "a `b`", "a 'b"]
    commands += ["a \\", "a {b,c}", "a ~root", "a --k=~/x", "a #b", "a\nb"]
    mistakes = [("command", {"command": command}) for command in commands]
    mistakes += [
        (field, {"command": "true", field: value})
        for field, value in [("folder", "absent"), ("duration", "soon"), ("host", "-oX=y")]
    ]
    mistakes += [("ssh_options", {"host": "h", "ssh_options": "-p 22"})]
    mistakes += [("pid", {"target": "process", "pid": pid}) for pid in ["", "-a", "0"]]
    for field, fields in mistakes:
        error = viewer.post("start", **fields)["error"]
        assert error["field"] == field and error["hint"], fields
    assert viewer.read("run") == {}


def test_the_line_that_is_shown_does_the_same_in_a_shell(viewer, tmp_path):
    (tmp_path / "it's here").mkdir()
    command = """GREETING='a  b' sh -c 'echo "$GREETING|$0|$(pwd -P)"' "x'y" """
    run = viewer.record(command=command, folder="it's here", analysis="waits", duration="10m")
    expected = f"a  b|x'y|{tmp_path}/it's here\n"
    assert run["output"].startswith(expected) and run["exit_status"] == 0
    made = Recording(Path(run["path"]).rename(tmp_path / "first"))
    env = {**os.environ, "PATH": f"{SCORCH.parent}:{os.environ['PATH']}"}
    again = subprocess.run(["sh", "-c", run["line"]], capture_output=True, text=True, env=env)
    assert again.stdout == expected
    assert Recording(run["path"]).info()["events"] == made.info()["events"]
    assert len(made.info()["events"]) > 1


def test_no_run_replaces_another(viewer, tmp_path):
    paths = [viewer.record(command="true")["path"] for _ in range(3)]
    assert sorted(map(str, tmp_path.glob("*scorch*"))) == sorted(paths)
    assert {row["path"] for row in viewer.read("recordings")["recordings"]} == set(paths)


def test_a_program_inherits_nothing_of_the_server(viewer):
    show = "cd /proc/$$; ls -1 fd; echo end; env; cat ../$PPID/cmdline; exec grep Sig status"
    output = viewer.record(command=shlex.join(["bash", "-c", show]))["output"]
    assert output.startswith("0\n1\n2\nend\n") and viewer.token not in output
    ordinary_signals = (1 << 31) - 1
    masks = re.findall(r"Sig(?:Blk|Ign):\t(\w+)", output)
    assert [int(mask, 16) & ordinary_signals for mask in masks] == [0, 0]


def test_output_shows_at_once_though_the_c_library_buffers_pipes(viewer):
    code = "import os, time; print('pid', os.getpid()); time.sleep(600)"
    command = shlex.join([sys.executable, "-ISc", code])
    assert is_running(start_program(viewer, command))


def test_output_is_bounded_and_says_so(viewer):
    run = viewer.record(command=r"""sh -c 'seq 200000; printf "\0\377<b>end"'""")
    assert len(run["output"]) < 70_000 and "\n200000\n\\x00\\xff<b>end" in run["output"]
    assert run["output_left_out"] > 1_200_000


def test_a_command_that_cannot_run_leaves_its_error_and_no_file(viewer, tmp_path):
    run = viewer.record(command="./absent")
    assert run["exit_status"] == 127 and "./absent" in run["output"] and "recording" not in run
    assert not list(tmp_path.glob("*scorch*"))


def test_stop_keeps_the_recording(viewer):
    pid = start_program(viewer, ENDLESS)
    assert "already running" in viewer.post("start", command="true")["error"]["message"]
    viewer.post("stop")
    run = viewer.ended_run()
    assert run["was_stopped"] and Recording(run["path"]).info()["complete"]
    assert not is_running(pid)


def test_progress_counts_the_samples(viewer):
    viewer.post("start", command="sh -c 'while :; do :; done'")
    counted = viewer.run_until(lambda run: run.get("samples", 0) >= 10)["samples"]
    viewer.post("stop")
    assert Recording(viewer.ended_run()["path"]).info()["samples"] >= counted


def test_sampling_stops_even_if_the_program_will_not_and_then_it_can_be_killed(viewer):
    pid = start_program(viewer, DEAF)
    viewer.post("stop")
    run = viewer.run_until(lambda run: run["phase"] == "finishing")
    assert Recording(run["path"]).info()["complete"] and is_running(pid)
    assert run["awaits_program"]
    viewer.post("kill")
    run = viewer.ended_run()
    assert run["exit_status"] == 128 + 9 and Recording(run["path"]).info()["complete"]


def test_the_duration_ends_the_program_and_its_children(viewer):
    run = viewer.record(command="sh -c 'sleep 600 & echo pid $!; wait'", duration="500ms")
    assert run["exit_status"] == 128 + 15 and Recording(run["path"]).info()["complete"]
    children = re.findall(r"pid (\d+)", run["output"])
    wait_until(lambda: not any(map(is_running, children)))


def test_an_attached_process_runs_on(viewer):
    with subprocess.Popen(["sleep", "600"]) as process:
        try:
            wait_until(Path(f"/proc/{process.pid}/cmdline").read_bytes)  # empty until exec ends
            listed = viewer.post("processes")["processes"]
            assert {"pid": process.pid, "command": "sleep 600"} in listed
            viewer.post("start", target="process", pid=process.pid)
            viewer.run_until(lambda run: run["phase"] == "recording")
            viewer.post("stop")
            run = viewer.ended_run()
            assert Path(run["path"]).name.startswith("sleep-") and run["exit_status"] == 0
            assert Recording(run["path"]).info()["complete"] and process.poll() is None
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_end_of_the_viewer_finishes_the_recording(viewer, number):
    pid = start_program(viewer, "sh -c 'echo pid $$; exec sleep 600'")
    path = viewer.read("run")["run"]["path"]
    viewer.end(number)
    assert number == signal.SIGKILL or path in viewer.stderr
    wait_until(lambda: not is_running(pid) and Recording(path).info()["complete"])


@pytest.fixture
def client(tmp_path, may_profile):
    (tmp_path / "sshd").mkdir()
    with loopback_server(tmp_path / "sshd") as server:
        yield LoopbackClient(tmp_path, server)


def test_over_ssh(client, tmp_path):
    (client.home / "a b").mkdir()
    there = {"host": "loopback", "ssh_options": shlex.quote(client.options[1])}
    with viewing(cwd=tmp_path, env=private_env(tmp_path, client.env)) as viewer:
        checks = {check["name"]: check["ok"] for check in viewer.post("doctor", **there)["checks"]}
        assert checks["ssh"] and checks["hotspots"]
        assert os.getpid() in [row["pid"] for row in viewer.post("processes", **there)["processes"]]
        run = viewer.record(command="pwd", folder="~/a b", **there)
        assert run["output"].startswith(f"{client.home}/a b\n") and "BatchMode" not in run["line"]
        assert Recording(run["path"]).info()["complete"]


def test_stop_over_ssh_ends_the_command_and_its_children(client, tmp_path):
    there = {"host": "loopback", "ssh_options": shlex.quote(client.options[1])}
    with viewing(cwd=tmp_path, env=private_env(tmp_path, client.env)) as viewer:
        parent = shlex.join(["sh", "-c", "sh -c 'echo pid $$; exec sleep 600'; exit"])
        child = start_program(viewer, parent, **there)
        viewer.post("stop")
        assert Recording(viewer.ended_run()["path"]).info()["complete"]
        wait_until(lambda: not is_running(child))


def test_over_ssh_too_sampling_stops_before_the_program_is_told(client, tmp_path):
    there = {"host": "loopback", "ssh_options": shlex.quote(client.options[1])}
    with viewing(cwd=tmp_path, env=private_env(tmp_path, client.env)) as viewer:
        pid = start_program(viewer, DEAF, **there)
        path = viewer.post("stop")["run"]["path"]
        wait_until(lambda: Recording(path).info()["complete"])
        assert is_running(pid)
        viewer.post("kill")
        viewer.ended_run()
        wait_until(lambda: not is_running(pid))


def test_ssh_is_never_let_to_ask(client, tmp_path):
    """The key of `locked` has a passphrase, and the program that would ask for it never ends."""
    env = private_env(tmp_path, client.env)
    asker = tmp_path / "asker"
    asker.write_text("#!/bin/sh\nexec sleep 600\n")
    asker.chmod(0o755)
    env.update(SSH_ASKPASS=str(asker), SSH_ASKPASS_REQUIRE="force")
    with viewing(cwd=tmp_path, env=env) as viewer:
        (check,) = viewer.post("doctor", host="locked")["checks"]
        assert not check["ok"] and "login was refused" in check["detail"]
        assert "login was refused" in viewer.post("processes", host="locked")["error"]["message"]
        run = viewer.record(command="true", host="locked", ssh_options="BatchMode=no")
        assert run["exit_status"] == 125 and "login was refused" in run["output"]
