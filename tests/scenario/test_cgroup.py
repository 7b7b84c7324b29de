"""Sampling per CPU, limited to a cgroup that the test made; and -C with a command."""

import os
import signal
from collections import Counter

import pytest
from cgroups import own_cgroup
from harness import SCORCH, Recording, scorch
from recorder import FAST, assert_whole, has_samples, ordinary_user, running, wait_until
from tolerance import count


@pytest.fixture
def cgroup(may_profile):
    with own_cgroup() as group:
        yield group


def samples_by_process(recording):
    samples = Counter()
    for row in recording.processes():
        samples[row["name"]] += row["self_samples"]
    return samples


def test_processes_that_live_a_millisecond_are_covered_with_whole_stacks(record, build, cgroup):
    command = cgroup.command(build("churn.c"), 1000, 1000)
    recording = record(*command, options=["--cgroup", cgroup.name, "-e", "cpu-clock", *FAST])
    info = recording.info()
    assert info["target_kind"] == "cgroup"
    lost = info["lost_samples"]
    assert info["samples"] + lost == count(4000 * info["cpu_ns"] / 1e9)
    assert info["truncated_stacks"] < 0.05 * info["samples"]
    assert_whole(recording, "brief_work", "main")
    processes = samples_by_process(recording)
    assert processes.pop("[unknown]", 0) < 0.005 * info["samples"]  # caught as they ended
    assert set(processes) <= {"churn", "sh"}


def test_a_process_that_was_there_before_is_named_and_others_are_left_out(record, lives, cgroup):
    with running(*cgroup.command(lives, "plain", 60)) as inside:
        inside.stdout.readline()
        recording = record(lives, "plain", 0.3, options=["--cgroup", cgroup.folder])
    assert {row["pid"] for row in recording.processes()} == {inside.pid}
    assert_whole(recording, "in_main", "main")


def test_a_process_that_enters_later_is_named(tmp_path, lives, cgroup):
    path = tmp_path / "later.scorch"
    with running(lives, "plain", 60) as program:
        program.stdout.readline()
        with running(SCORCH, "record", "-o", path, "--cgroup", f"0::{cgroup.name}") as recorder:
            wait_until(path.exists, "the recorder")
            cgroup.add(program.pid)
            wait_until(lambda: has_samples(path, 100), "samples")
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
    assert_whole(Recording(path), "in_main", "main")
    assert set(samples_by_process(Recording(path))) == {"lives"}


def test_many_sleeping_processes_need_few_descriptors(tmp_path, lives, cgroup):
    sleepers = "for i in $(seq 300); do sleep 600 & done; echo ready; read -r word; kill $(jobs -p)"
    with running(*cgroup.command("bash", "-c", sleepers)) as crowd:
        crowd.stdout.readline()
        path = tmp_path / "crowd.scorch"
        limit = f'ulimit -n {40 + 4 * os.cpu_count()}; exec "$@"'
        words = ["record", "-o", path, "--cgroup", cgroup.folder, "--"]
        command = cgroup.command(lives, "plain", 0.2)
        scorch("-c", limit, "sh", SCORCH, *words, *command, program="/bin/bash")
    assert_whole(Recording(path), "in_main", "main")


def test_the_run_ends_when_the_cgroup_is_removed(tmp_path, cgroup):
    path = tmp_path / "removed.scorch"
    with running(SCORCH, "record", "-o", path, "--cgroup", cgroup.folder) as recorder:
        wait_until(path.exists, "the recorder")
        cgroup.remove()
        assert recorder.wait() == 0
    assert Recording(path).info()["complete"]


def test_the_exit_status_is_that_of_the_command_that_bounds_the_run(record, cgroup):
    record("sh", "-c", "exit 7", options=["--cgroup", cgroup.folder], status=7)


def test_a_command_is_sampled_only_on_the_chosen_cpus(record, lives):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("there is only one CPU")
    both = f'taskset -c {cpus[0]} "$0" plain 0.2; taskset -c {cpus[1]} "$0" plain 0.4'
    recording = record("sh", "-c", both, lives, options=["-C", cpus[0]])
    assert [row["name"] for row in recording.rows("--by", "cpu")] == [f"CPU {cpus[0]}"]
    assert recording.info()["cpu_ns"] < 0.4e9
    summary = scorch("report", recording.path).stdout
    assert "mostly waited" not in summary and "-A waits" not in summary
    assert_whole(recording, "in_main", "main")


def test_an_empty_cgroup_is_not_blamed_on_the_rate(record, cgroup):
    said = record("true", options=["--cgroup", cgroup.folder]).result.stderr
    assert "nothing ran there" in said and "-F" not in said


@pytest.mark.parametrize(
    "words, status, message",
    [
        (["--cgroup", "/no/such/group"], 125, "/no/such/group"),
        (["-C", "8191"], 125, "no CPU 8191"),
        (["-C", "3-1"], 2, "not a list of CPUs"),
        (["-C", "0,,1"], 2, "not a list of CPUs"),
        (["-p", "1"], 2, "either a command or -p"),
    ],
)
def test_a_bad_target_is_refused(tmp_path, words, status, message):
    result = scorch("record", *words, "--", "true", status=status, cwd=tmp_path)
    assert message in result.stderr and "try:" in result.stderr
    assert not list(tmp_path.iterdir())


def test_an_ordinary_user_is_told_the_least_privilege(cgroup):
    cgroup.folder.chmod(0o755)
    with ordinary_user() as user:
        result = user.scorch("record", "--cgroup", cgroup.folder, "true", status=125)
    assert "CAP_PERFMON" in result.stderr and "perf_event_paranoid=0" in result.stderr
