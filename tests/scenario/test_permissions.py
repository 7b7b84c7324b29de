"""What an ordinary user gets, and that every refusal names its true cause."""

import json
import os
import shutil

import pytest
from harness import SCORCH, scorch
from recorder import FAST, assert_whole, ordinary_user, program_named, running
from tolerance import sampled_seconds

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture
def user():
    with ordinary_user() as user:
        yield user


def checks_of(result):
    return {check["name"]: check for check in json.loads(result.stdout)["checks"]}


def test_time_in_the_kernel_is_measured_though_it_cannot_be_sampled(user, lives):
    recording = user.record("bash", "-c", '"$0" calls-kernel 0.6; times', user.copy(lives))
    time = recording.info()["cpu_time"]
    told_by_shell = float(recording.result.stdout.split("m")[-1].rstrip("s\n"))
    # It is the time without samples, as far as the kernel's own rough count bears that out.
    assert time["kernel_ns"] / 1e9 == sampled_seconds(min(told_by_shell, 0.6), recording)
    assert "in the kernel" in recording.result.stderr
    assert recording.self_shares()["in_main"] > 0.9


@needs_root
def test_with_privileges_a_stack_runs_from_main_into_the_kernel(record, lives):
    recording = record(lives, "calls-kernel", 0.3, options=FAST)
    stacks = recording.stacks()
    in_read = {stack: n for stack, n in stacks.items() if "vfs_read_[k]" in stack}
    assert sum(in_read.values()) / 4000 == sampled_seconds(0.3, recording)
    assert sum(n for stack, n in in_read.items() if "main" in stack) > 0.97 * sum(in_read.values())


def test_the_least_locked_memory_still_gives_whole_deep_stacks(lives):
    with ordinary_user(alone=True) as user:
        command = user.copy(lives), "uses-stack", 0.2, 60000, 1
        recording = user.record(*command, options=["--no-adapt"], limits="ulimit -l 520")
        if recording.info()["event_details"][0]["stack_copy_bytes"] < 65000:
            assert os.geteuid() and "locked memory" in recording.result.stderr  # others hold it
        else:
            assert_whole(recording, "in_main", "main")


def test_a_program_in_memory_needs_no_privileges(user, build, lives):
    program = user.copy(program_named(build, "from_memory"))
    recording = user.record(user.copy(lives), "runs-from-memory", 0, program, 0.3)
    assert_whole(recording, "from_memory", "main")


def test_too_few_open_files_are_named_as_the_cause(user):
    result = user.scorch("record", "true", limits="ulimit -n 10", status=125)
    assert "ulimit -n" in result.stderr


@needs_root
def test_another_users_process_is_refused_by_name(user):
    with running("sleep", 60) as target:
        result = user.scorch("record", "-p", target.pid, status=1)
    assert "belongs to user root" in result.stderr
    assert f"sudo scorch record -p {target.pid}" in result.stderr


@needs_root
def test_a_setuid_command_is_said_to_escape(user):
    if os.statvfs(user.folder).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    program = user.copy(shutil.which("sleep"))
    program.chmod(0o4755)
    assert "setuid" in user.record(program, 0.8).result.stderr


def test_seccomp_is_named_as_the_cause(build, tmp_path):
    filtered = {"program": build("without_perf.c"), "cwd": tmp_path}
    assert "seccomp" in scorch(SCORCH, "record", "true", status=125, **filtered).stderr
    checks = checks_of(scorch(SCORCH, "doctor", "--format", "json", status=1, **filtered))
    assert not checks["seccomp"]["ok"] and "--cap-add" in checks["hotspots"]["fix"]


def test_the_doctor_gives_the_least_level_for_each_ability(user):
    checks = checks_of(user.scorch("doctor", "--format", "json"))
    assert checks["hotspots"]["ok"] and checks["hotspots"]["fix"] == ""
    assert "kernel.perf_event_paranoid=1" in checks["kernel-stacks"]["fix"]
    assert "kernel.perf_event_paranoid=0" in checks["whole-system"]["fix"]
    assert "/etc/sysctl.d/" in checks["whole-system"]["fix"]


def test_the_doctor_agrees_with_record_about_counters(record):
    has_counters = checks_of(scorch("doctor", "--format", "json"))["counters"]["ok"]
    result = record("true", options=["-e", "cycles"], status=None).result
    assert (result.returncode == 0) == has_counters


def test_the_doctor_finds_a_second_install(tmp_path):
    stale = tmp_path / "scorch"
    stale.touch(0o755)
    os.utime(stale, (0, 0))
    result = scorch("doctor", "--format", "json", env={"PATH": str(tmp_path)}, status=None)
    assert checks_of(result)["installs"]["fix"].startswith(f"rm {stale} ")
