"""Sampling the whole system, which the tests do only in the guest: one boot, two CPUs."""

import json
import os
import shutil
from collections import Counter

import pytest
from guest import Step, collector, cross, locked, run_steps, sysroot
from harness import Recording, scorch
from pytest import approx
from recorder import stacks_ending_in

pytestmark = pytest.mark.guest

RECORD = "./scorch-collect record -e cpu-clock -F 250"
CPU_1 = "/sys/devices/system/cpu/cpu1/online"
PERIOD_NS = 4e6
FEW = 3  # on a busy host, the guest's clock runs on while its timer misses most ticks
# No sample is in a sum of idle and busy time. It is off only by the moments between reading the
# clock and switching the events on or off, in which a busy host may hold the emulator up.
SWITCHING_ON = 0.05


def beside_a_spinner(text, cpus=2):
    """`cpus` is a mask."""
    return f"taskset {cpus} ./lives plain 100 >/dev/null & sleep 0.3\n{text}\nkill $!"


def as_tester(level, words):
    return f"sysctl -qw kernel.perf_event_paranoid={level}; su tester -c '{RECORD} {words}'"


STEPS = {
    "idle": f"{RECORD} -a -d 1s -o /out/idle",
    "busy": beside_a_spinner(
        f"{RECORD} -a -d 1.5s -o /out/busy; {RECORD} -C 0 -d 1s -o /out/other_cpu\n"
        "./scorch-collect record -a -F 250 -d 1s -o /out/cycles"
    ),
    "short": f"{RECORD} -a -o /out/short -- ./churn 60 1000",
    "kernel": f"{RECORD} -a -o /out/kernel -- ./reads /dev/zero 0.6",
    "module": f"{RECORD} -a -o /out/module -- ./reads /sys/bus/virtio/devices/virtio0/features 0.6",
    "bpf": f"{RECORD} -a -o /out/bpf -- ./bpf_spin 0.5 one two",
    "offline": f"echo 0 >{CPU_1}; {RECORD} -C 1 -d 1s -o /out/never",
    "hotplug": f"""{RECORD} -a -o /out/hotplug -- sh -c '
        echo 1 >{CPU_1}; sleep 0.7; taskset 2 ./lives plain 0.4
        echo 0 >{CPU_1}; echo 1 >{CPU_1}; sleep 0.7; taskset 2 ./churn 10 1000'""",
    "inner": f"{RECORD} -a -o /out/inner -- unshare -pf ./lives plain 0.3",
    "outer": beside_a_spinner(f"unshare -pf --mount-proc {RECORD} -a -d 1s -o /out/outer"),
    "fresh_cgroup": f"""mkdir /tmp/v2; mount -t cgroup2 none /tmp/v2; mkdir /tmp/v2/a
        {RECORD} --cgroup / -d 0.5s -o /out/root_cgroup
        {RECORD} --cgroup /a -d 0.1s -o /tmp/a || echo +pids >/tmp/v2/cgroup.subtree_control
        {RECORD} --cgroup /a -d 0.1s -o /tmp/a && rmdir /tmp/v2/a""",
    "first_version": f"""mkdir /tmp/v1; mount -t cgroup -o perf_event none /tmp/v1; mkdir /tmp/v1/a
        {RECORD} --cgroup /a -o /out/first_version -- sh -c '
            echo $$ >/tmp/v1/a/cgroup.procs; exec ./lives plain 0.3'""",
    "session": beside_a_spinner(
        "./scorch-collect session start -e cpu-clock -F 250 --keep 1s; sleep 2.5\n"
        "./scorch-collect session pause; sleep 0.5; ./scorch-collect session stop -o /out/session"
    ),
    "level_3": "su tester -c './scorch-collect doctor --format json'",
    "level_1": as_tester(1, "-a -d 0.1s -o /tmp/never"),
    "level_0": beside_a_spinner(as_tester(0, "-a -d 1s -o /tmp/0") + "; cp /tmp/0 /out/level_0"),
    "hidden": f"sysctl -qw kernel.kptr_restrict=2; {RECORD} -a -o /out/hidden ./reads /dev/zero .2",
}


class Guest:
    def __init__(self, folder, scratch):
        self.folder = folder
        self.scratch = scratch
        saved = json.loads((folder / "steps.json").read_text())
        self.steps = {name: Step(*step) for name, step in saved.items()}

    def recording(self, name, *options):
        assert (self.folder / "out" / name).exists(), self.steps.get(name)
        path = shutil.copy(self.folder / "out" / name, self.scratch)
        search = ("--sysroot", sysroot("aarch64"), "--symbols", self.folder / "symbols")
        scorch("resolve", path, *search, *options)
        return Recording(path)


def boot(build, folder):
    inputs = {name: cross(build, "aarch64", f"{name}.c") for name in ("churn", "reads", "bpf_spin")}
    inputs["lives"] = cross(build, "aarch64", "lives.c", "-ldl")
    (folder / "symbols").mkdir(parents=True)
    for path in inputs.values():
        shutil.copy(path, folder / "symbols")
    inputs["scorch-collect"] = collector("aarch64")
    steps = run_steps("aarch64", folder, inputs, STEPS, ["--cpus", 2])
    (folder / "steps.json").write_text(json.dumps(steps))


@pytest.fixture
def guest(build, tmp_path, tmp_path_factory):
    """The workers of a test run share one boot."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "system"
    with locked("system"):
        if not (folder / "steps.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            boot(build, folder)
    return Guest(folder, tmp_path)


def by(recording, key):
    samples = Counter()
    for row in recording.rows("--by", key):
        samples[row["name"]] += row["self_samples"]
    return samples


def assert_whole(recording, function, caller):
    stacks = stacks_ending_in(recording, function)
    assert sum(stacks.values()) >= FEW
    assert all("[truncated]" not in stack and caller in stack for stack in stacks)


def caveats(recording):
    return {caveat["code"]: caveat["text"] for caveat in recording.info()["caveats"]}


def test_idle_time_stands_apart(guest):
    recording = guest.recording("idle")
    info = recording.info()
    assert info["idle_ns"] + info["cpu_ns"] == approx(2 * info["duration_ns"], rel=SWITCHING_ON)
    assert info["idle_ns"] > 0.5 * info["duration_ns"]
    assert info["samples"] * PERIOD_NS <= info["cpu_ns"] + PERIOD_NS
    assert "\nIdle " in scorch("report", recording.path).stdout


@pytest.mark.parametrize("name", ["busy", "cycles", "session"])
def test_a_process_that_was_there_before_keeps_one_cpu_busy(guest, name):
    recording = guest.recording(name)
    info = recording.info()
    sampled_ns = info["duration_ns"] - info["paused_ns"]
    assert info["cpu_ns"] >= 0.8 * sampled_ns
    assert info["cpu_ns"] + info["idle_ns"] == approx(2 * sampled_ns, rel=SWITCHING_ON)
    assert min(by(recording, "process")["lives"], by(recording, "module")["lives"]) >= FEW
    assert [row["name"] for row in recording.rows("--by", "cpu", "--comm", "lives")] == ["CPU 1"]
    assert_whole(recording, "in_main", "main")


def test_only_the_chosen_cpu_is_sampled(guest):
    recording = guest.recording("other_cpu")
    info = recording.info()
    assert info["idle_ns"] + info["cpu_ns"] == approx(info["duration_ns"], rel=SWITCHING_ON)
    assert not info["samples"] or set(by(recording, "cpu")) == {"CPU 0"}


def test_short_processes_have_whole_stacks_from_start_to_exit(guest):
    recording = guest.recording("short")
    stacks = recording.stacks("--comm", "churn")
    for mark in ("ld-linux", "do_execveat_common", "do_exit", ""):
        hits = {stack: count for stack, count in stacks.items() if mark in ";".join(stack)}
        cut = sum(count for stack, count in hits.items() if "[truncated]" in stack)
        assert hits and cut <= 5 + 0.15 * sum(hits.values()), mark
    assert by(recording, "process")["scorch (the recorder)"] > 0


def test_one_stack_runs_from_main_into_the_kernel(guest):
    stacks = guest.recording("kernel").stacks("--comm", "reads")
    through = [stack for stack in stacks if "vfs_read_[k]" in stack]
    assert sum(stacks[stack] for stack in through if {"_start", "main"} <= set(stack)) >= FEW


def test_kernel_modules_have_names(guest):
    rows = {row["name"]: row for row in guest.recording("module").rows()}
    assert rows["features_show"]["module"] in ("virtio", "[virtio]")


def test_bpf_programs_that_share_addresses_keep_their_own_names(guest):
    samples = Counter()
    for row in guest.recording("bpf").rows():
        if row["name"].startswith("bpf_prog_") and "bpf" in row["module"]:
            samples[row["name"].rsplit("_", 1)[1]] += row["self_samples"]
    assert set(samples) == {"one", "two"} and min(samples.values()) >= FEW


def test_cpus_may_be_offline_and_come_back(guest):
    assert "none of the CPUs chosen with -C is online" in guest.steps["offline"].stderr
    recording = guest.recording("hotplug")
    names = {stack[0] for stack in recording.stacks("--cpu", 1)}
    assert {"lives", "churn"} <= names
    assert "cpus-changed" in caveats(recording)


def test_a_process_in_a_pid_namespace_below_ours_is_named(guest):
    assert_whole(guest.recording("inner"), "in_main", "main")


def test_processes_outside_our_pid_namespace_are_not_taken_for_idle(guest):
    assert by(guest.recording("outer"), "process")["[other pid namespace]"] >= FEW


def test_the_root_cgroup_sets_idle_time_apart(guest):
    info = guest.recording("root_cgroup").info()
    assert info["idle_ns"] > 0.5 * info["duration_ns"]


def test_the_advice_for_a_hierarchy_without_controllers_works(guest):
    step = guest.steps["fresh_cgroup"]
    assert step.status == 0
    assert "cannot profile" not in step.stderr or "echo +pids > cgroup.subtree" in step.stderr


def test_cgroups_of_version_1(guest):
    assert_whole(guest.recording("first_version"), "in_main", "main")


def test_level_0_is_the_least_that_lets_an_ordinary_user_watch_cpus(guest):
    refusal = guest.steps["level_1"]
    assert refusal.status != 0
    assert "CAP_PERFMON" in refusal.stderr and "perf_event_paranoid=0" in refusal.stderr
    assert by(guest.recording("level_0"), "process")["lives"] >= FEW


def test_the_doctor_does_not_pass_a_level_that_forbids_everything(guest):
    checks = {each["name"]: each for each in json.loads(guest.steps["level_3"].stdout)["checks"]}
    assert not checks["paranoid-level"]["ok"]
    assert "perf_event_paranoid=2" in checks["paranoid-level"]["fix"]


def test_hidden_kernel_names_are_explained(guest):
    assert "kptr_restrict is 2" in caveats(guest.recording("hidden"))["kernel-names-hidden"]


def test_vmlinux_gives_kernel_lines_and_assembly(guest):
    vmlinux = os.environ.get("SCORCH_GUEST_VMLINUX")
    if not vmlinux:
        pytest.skip("SCORCH_GUEST_VMLINUX does not name the vmlinux of the guest's -dbg package")
    recording = guest.recording("kernel", "--vmlinux", vmlinux)
    lines = [row for row in recording.rows("--by", "line") if row["name"] == "vfs_read"]
    assert lines and all(row["file"].endswith("fs/read_write.c") for row in lines)
    words = ("annotate", "vfs_read", recording.path, "--asm", "--vmlinux", vmlinux)
    listing = json.loads(scorch(*words, "--format", "json").stdout)
    assert any(instruction["text"].startswith("blr") for instruction in listing["instructions"])
