"""Launching a command: what is followed, and what the command keeps."""

import os
import pty
import signal
import subprocess

import pytest
from harness import SCORCH, Recording, scorch
from recorder import (
    FAST,
    assert_spun,
    assert_whole,
    plugin,
    program_named,
    running,
    stacks_ending_in,
)
from tolerance import measured_seconds, ticks


def test_threads_and_children_each_get_their_time(record, lives):
    recording = record(lives, "family", 0.3, options=FAST)
    assert_spun(recording, 0.3, "in_main", "in_thread", "in_child")
    assert {stack[0] for stack in stacks_ending_in(recording, "in_thread")} == {"worker"}
    assert len({row["pid"] for row in recording.processes()}) == 2
    assert_whole(recording, "in_child", "main")
    assert recording.info()["cpu_ns"] / 1e9 == measured_seconds(0.9)


def test_a_sample_has_the_thread_name_of_its_time(record, lives):
    recording = record(lives, "renames", 0.1)
    assert {stack[0] for stack in stacks_ending_in(recording, "before_rename")} == {"first"}
    assert {stack[0] for stack in stacks_ending_in(recording, "after_rename")} == {"second"}


def test_exec_from_a_second_thread_begins_a_new_program(record, build, lives):
    recording = record(lives, "execs", 0.1, program_named(build, "after_exec"), 0.1)
    assert_whole(recording, "in_main", "main")
    assert_whole(recording, "after_exec", "main")
    assert {stack[0] for stack in stacks_ending_in(recording, "after_exec")} == {"plugin"}


def test_libraries_at_one_address_are_told_apart(record, build, lives):
    libraries = plugin(build, "in_a"), plugin(build, "in_b")
    recording = record(lives, "plugins", 0.2, *libraries, options=FAST)
    assert len(set(recording.result.stdout.split())) == 1
    assert_spun(recording, 0.2, "in_a", "in_b")
    assert_whole(recording, "in_b", "main")


def test_a_process_outlives_its_main_thread(record, build, lives):
    recording = record(lives, "main-exits", 0.1, plugin(build, "loaded_late"))
    assert_whole(recording, "in_thread", "outlive_main")
    assert_whole(recording, "loaded_late", "run_plugin")


def test_untouched_pages_in_a_large_frame_cut_only_the_first_stacks(record, lives):
    info = record(lives, "uses-stack", 0.8, 50000, 50000).info()
    assert info["truncated_stacks"] < 0.3 * info["samples"]


def test_untouched_pages_of_a_new_program_are_found_at_once(record, lives):
    """A recorder that is kept waiting finds them later, so the best of several runs counts."""
    runs = (record(lives, "uses-stack", 0.1, 50000, 50000, 0.005).info() for _ in range(20))
    assert any(info["truncated_stacks"] <= 3 and info["samples"] > 50 for info in runs)


def test_a_crash_leaves_a_profile_and_its_status(record, lives):
    recording = record(lives, "crashes", 0.1, status=128 + signal.SIGSEGV)
    assert recording.info()["complete"]
    assert_whole(recording, "in_main", "main")


def test_status_input_and_output_pass_through(record):
    result = record("sh", "-c", "cat; echo two >&2; exit 7", status=7, input="one", options=["-q"])
    assert (result.result.stdout, result.result.stderr) == ("one", "two\n")


def test_the_command_starts_as_it_would_have_alone(tmp_path, may_profile):
    show = "grep -E '^Sig(Blk|Ign)' /proc/self/status; cat /proc/self/limits; ls /proc/self/fd; env"
    prepare = 'trap "" USR1 PIPE; ulimit -Sn 100; ulimit -Sl 64; exec "$@" <&-'

    def state(*prefix):
        command = ["-c", prepare, "sh", *prefix, "sh", "-c", show]
        return scorch(*command, program="/bin/sh", cwd=tmp_path).stdout

    assert state(SCORCH, "record", "--no-markers", "--") == state()
    added = "SCORCH_MARKERS=", "SCORCH_LIBRARY=", "INTEL_LIBITTNOTIFY64=", "INTEL_JIT_PROFILER64="
    lines = state(SCORCH, "record", "--").split("\n")
    kept = [line for line in lines if not line.startswith(added)]
    assert sorted(kept) == sorted(state().split("\n"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_command_once(tmp_path, lives, may_profile, number, send):
    path = tmp_path / "p"
    with running(SCORCH, "record", "-o", path, lives, "counts-signals", 0.1) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        send(recorder.pid, number)
        assert recorder.wait(60) == 41
    assert Recording(path).info()["complete"]


def read_terminal(terminal, until=None):
    text = b""
    while not (until and until in text):
        try:
            text += os.read(terminal, 4096)
        except OSError:
            break
    return text


def test_a_terminal_shows_the_status_and_ctrl_c_ends_in_a_summary(tmp_path, lives, may_profile):
    terminal, other_end = pty.openpty()
    command = ["setsid", "-cw", SCORCH, "record", "sh", "-c", f"{lives} plain 60 >/dev/null"]
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, "TERM": "xterm"}, **ends) as p:
        os.close(other_end)
        assert b"scorch: recording" in read_terminal(terminal, until=b"\033[A")
        os.write(terminal, b"\003")
        summary = read_terminal(terminal)
    os.close(terminal)
    assert p.returncode == 130
    assert b"in_main" in summary and b"scorch report" in summary


def test_after_the_duration_the_command_runs_on(record, lives):
    recording = record(lives, "plain", 0.8, options=["-d", "300ms"])
    assert recording.result.stdout == "ready\ndone\n"
    assert 0.3e9 <= recording.info()["duration_ns"] < 0.75e9


def test_terminate_ends_the_command_with_the_duration(record, lives):
    recording = record(lives, "plain", 60, options=["-d", "0.3", "--terminate"], status=143)
    assert recording.info()["complete"]


def test_the_delay_is_neither_sampled_nor_counted(record, lives):
    script = f"{lives} renames 0.03; sleep 1.5; {lives} plain 0.2"
    recording = record("sh", "-c", script, options=["--delay", "1.4"])
    assert "before_rename" not in recording.self_shares()
    assert_whole(recording, "in_main", "main")
    assert recording.info()["cpu_time"]["unexplained_ns"] < 0.04e9 + recording.info()["cpu_ns"] / 3


@pytest.mark.parametrize("rate", [[], ["-F", 200], ["-F", 3000]])
def test_the_frequency_sets_the_number_of_samples(record, lives, rate):
    # Per task, a thread's samples do not depend on how it shares its CPU.
    info = record(lives, "plain", 0.5, options=[*rate, "--per-task"]).info()
    expected = (rate[1] if rate else 999) * info["cpu_ns"] / 1e9
    assert info["samples"] + info["lost_samples"] == ticks(expected)


def test_processes_that_are_left_running_are_mentioned(record):
    recording = record("sh", "-c", "sleep 2 >/dev/null 2>&1 & sleep 0.1")
    assert "left 1 process running" in recording.result.stderr


def test_time_that_short_processes_hid_from_the_timer_is_stated(record):
    loop = "for i in $(seq 300); do /bin/true; done"
    recording = record("sh", "-c", loop, options=["-F", 100, "--per-task"])
    info = recording.info()
    time = info["cpu_time"]
    assert time["short_tasks_ns"] + time["kernel_ns"] > 0.5 * time["total_ns"]
    assert "of the CPU time" in recording.result.stderr


@pytest.mark.parametrize(
    "name, status, cause",
    [
        ("no-such-command", 127, "command not found"),
        ("plain-file", 127, "try: ./plain-file"),
        ("./plain-file", 126, "chmod +x"),
        ("./bad-script", 127, "interpreter"),
        ("/tmp", 126, "folder"),
    ],
)
def test_a_command_that_cannot_run_leaves_the_old_recording(
    tmp_path, may_profile, name, status, cause
):
    (tmp_path / "plain-file").touch()
    (tmp_path / "bad-script").write_text("#!/no/such/shell\n")
    (tmp_path / "bad-script").chmod(0o755)
    (tmp_path / "profile.scorch").write_text("earlier")
    before = set(tmp_path.iterdir())
    assert cause in scorch("record", name, cwd=tmp_path, status=status).stderr
    assert set(tmp_path.iterdir()) == before
    assert (tmp_path / "profile.scorch").read_text() == "earlier"


@pytest.mark.parametrize(
    "words, cause",
    [
        ([], "nothing to record"),
        (["-F", "0", "true"], "from 1 to"),
        (["-F", "10", "-c", "10", "true"], "either -F or -c"),
        (["-d", "soon", "true"], "is not a time"),
        (["--durration", "1", "true"], "try: --duration"),
        (["-o"], "needs a value"),
    ],
)
def test_wrong_usage_is_explained(tmp_path, words, cause):
    assert cause in scorch("record", *words, cwd=tmp_path, status=2).stderr
