"""Hardware counters, tracepoints and permissions, under ARM kernels with an emulated PMU."""

import json
import re
import shutil

import pytest
from guest import collector, cross, run_steps
from harness import Recording, scorch
from pytest import approx

pytestmark = pytest.mark.guest

STAT = "./scorch-collect stat --format json"
RECORD = "./scorch-collect record"
TRACEFS = "mount -t tracefs nodev /sys/kernel/tracing"
# A fresh hierarchy gets the perf_event controller only once any other is turned on.
CGROUPS = "mount -t cgroup2 none /sys/fs/cgroup; echo +pids > /sys/fs/cgroup/cgroup.subtree_control"
LOOPS = 5_000_000
# With --icount, time is a count of instructions and nothing is left to chance. What remains is
# start-up, and a period at each end of a loop or of a counter's turn.
SAMPLED = 0.04
# More than the six counters that are not the cycle counter. Code 8 is instructions.
CROWD = ",".join(f"r8/name=copy{number}/u" for number in range(12))
CYCLE_CROWD = CROWD.replace("r8", "r11")


def boot(build, folder, arch, steps, options):
    program = cross(build, arch, "counted.c", "-static")
    inputs = {"scorch-collect": collector(arch), "counted": program}
    results = run_steps(arch, folder, inputs, steps, options)

    def recording(name):
        assert results[name].status == 0, results[name].stderr
        scorch("resolve", folder / "out" / name, "--symbols", program.parent)
        return Recording(folder / "out" / name)

    return results, recording


def rows(step):
    assert step.status == 0, step.stderr
    return {row["name"]: row for row in json.loads(step.stdout)["rows"]}


def as_result(recording):
    """A folder that `vtune` takes for a result."""
    folder = recording.path.with_suffix(".result")
    folder.mkdir()
    shutil.copy(recording.path, folder / "profile.scorch")
    return folder


def as_tester(command):
    return f"su tester -c '{command}'"


def test_working_counters(build, tmp_path):
    work = f"./counted loops={LOOPS}"
    long_work = f"./counted loops={8 * LOOPS}"
    cgroup = "/sys/fs/cgroup/counted"
    steps = {
        "known": f"{STAT} -e instructions:u,cycles:u,inst_retired:u,r8:u {work}",
        "crowd": f"{STAT} -e {CROWD} {long_work}",
        "one_cpu": f"{STAT} -C 0 -e instructions:u {work}",
        "system": f"{STAT} -a -e instructions:u,faults {work} faults=500",
        "cgroup": f"{CGROUPS}; mkdir {cgroup}; "
        f"{STAT} --cgroup {cgroup} -e instructions:u "
        f"sh -c '{work}; echo $$ > {cgroup}/cgroup.procs; exec {work}'",
        "lacking": f"{STAT} -e branch-misses true",
        "default": f"{RECORD} -o /out/default {long_work}",
        "cycles": f"{RECORD} -e cycles,instructions -o /out/cycles {long_work}",
        "uarch": f"{RECORD} -A uarch -o /out/uarch {long_work}",
        "shared": f"{RECORD} -e {CYCLE_CROWD} -c 2000000 -o /out/shared {long_work}",
        "unmounted": f"umount /sys/kernel/tracing /sys/kernel/debug/tracing /sys/kernel/debug; "
        f"{STAT} -e sched:sched_switch true",
        "traced": f"{TRACEFS}; {STAT} -e syscalls:sys_enter_getppid ./counted calls=1234",
        "hits": f"{RECORD} -e syscalls:sys_enter_getppid -o /out/hits ./counted calls=40",
        "listed": "./scorch-collect events --format json",
        "forbidden": as_tester(f"{STAT} true"),
        "user": "echo 2 > /proc/sys/kernel/perf_event_paranoid; " + as_tester(f"{STAT} {work}"),
        "switches": as_tester(f"{STAT} -e cs true"),
        "partial": as_tester(f"{RECORD} -e faults -o - ./counted faults=5") + " > /out/partial",
    }
    steps, recording = boot(build, tmp_path, "aarch64", steps, ["--icount"])

    known = rows(steps["known"])
    for name in ["instructions:u", "inst_retired:u", "r8:u"]:
        assert known[name]["value"] == approx(8 * LOOPS, rel=0.002)
    cpi = known["cycles_per_instruction"]["value"]
    assert cpi == approx(known["cycles:u"]["value"] / known["instructions:u"]["value"])
    for name in ["one_cpu", "system", "cgroup"]:
        assert rows(steps[name])["instructions:u"]["value"] == approx(8 * LOOPS, rel=0.02), name
        assert rows(steps[name])["instructions:u"]["status"] == "exact", name
    copies = [row for row in rows(steps["crowd"]).values() if row["kind"] == "event"]
    assert {row["status"] for row in copies} == {"scaled"}
    assert sum(row["counted_share"] for row in copies) == approx(6, abs=0.1)
    assert [row["value"] for row in copies] == approx([64 * LOOPS] * 12, rel=0.05)
    assert "cannot count branch-misses: this machine does not have it" in steps["lacking"].stderr

    default = recording("default")
    assert default.info()["events"] == ["cpu-clock"]
    assert default.self_shares()["count_down_slowly"] == approx(0.75, rel=SAMPLED)
    counted = recording("cycles")
    assert counted.self_shares()["count_down_slowly"] == approx(0.75, rel=SAMPLED)
    for event, total in zip(counted.info()["event_details"], [cpi * 64 * LOOPS, 64 * LOOPS]):
        report = counted.report("--view", "flat", "--event", event["name"])
        assert report["total_weight"] == report["total_samples"] * event["period"]
        assert report["total_weight"] == approx(total, rel=SAMPLED)
    uarch = recording("uarch").report("--view", "uarch")
    assert uarch["overall"]["cycles_per_instruction"] == approx(cpi, rel=SAMPLED)
    assert not uarch["overall"]["scaled"]
    assert any("did without" in text and "branch-misses" in text for text in uarch["warnings"])
    summary = scorch("vtune", "-R", "summary", "-r", as_result(recording("uarch"))).stdout
    assert float(re.search(r"CPI Rate: (\S+)", summary)[1]) == approx(cpi, rel=SAMPLED)
    seconds = float(re.search(r"CPU Time: (\S+)s", summary)[1])
    assert seconds == approx(recording("uarch").info()["cpu_ns"] / 1e9, rel=SAMPLED)
    shared = recording("shared").report("--view", "flat")
    assert shared["weights_scaled"]
    assert shared["total_weight"] == approx(cpi * 64 * LOOPS, rel=SAMPLED)

    assert "mount -t tracefs" in steps["unmounted"].stderr
    assert rows(steps["traced"])["syscalls:sys_enter_getppid"]["value"] == 1234
    hits = recording("hits")
    assert hits.info()["samples"] == 40 and not hits.info()["warnings"]
    assert hits.total_shares()["ask"] == 1
    listed = rows(steps["listed"])
    assert listed["cycles"]["samples"] and "sched:sched_switch" in listed
    assert "branch-misses" not in listed

    assert steps["forbidden"].status == 125 and "paranoid is 3" in steps["forbidden"].stderr
    user = rows(steps["user"])
    assert user["instructions"]["modes"] == "user" and user["task-clock"]["modes"] == "all"
    assert "context-switches" not in user
    assert "page-faults, cycles, instructions: only in user code" in steps["user"].stderr
    assert steps["switches"].status == 125 and "only in the kernel" in steps["switches"].stderr
    assert any("only in user code" in text for text in recording("partial").info()["warnings"])


def test_counters_that_open_and_count_nothing(build, tmp_path):
    work = f"./counted loops={LOOPS}"
    steps = {
        "usual": f"{STAT} {work}",
        "named": f"{STAT} -e instructions true",
        "sampled": f"{RECORD} -e cycles,cache-misses -o /out/sampled {work}",
        "listed": "./scorch-collect events --format json hardware",
    }
    steps, recording = boot(build, tmp_path, "armv7", steps, [])
    usual = rows(steps["usual"])
    assert usual["cycles"]["value"] > 0
    assert usual["branch-misses"]["status"] == "silent"
    assert "instructions" not in usual and "cycles_per_instruction" not in usual
    assert steps["named"].status == 125 and "opens but counts nothing" in steps["named"].stderr
    warnings = recording("sampled").info()["warnings"]
    assert any(text.startswith("cache-misses: the counter stayed at zero") for text in warnings)
    listed = rows(steps["listed"])
    assert listed["cache-misses"]["silent"] and not listed["cycles"]["silent"]


def test_no_pmu(build, tmp_path):
    steps = {
        "usual": f"{STAT} ./counted faults=100",
        "uarch": f"{RECORD} -A uarch -o /out/uarch true",
        "named": f"{RECORD} -e cycles -o /out/named true",
    }
    steps, _ = boot(build, tmp_path, "aarch64", steps, ["--no-pmu"])
    assert rows(steps["usual"])["page-faults"]["value"] >= 400
    assert "cycles, instructions, branches, branch-misses: not counted" in steps["usual"].stderr
    for name in ["uarch", "named"]:
        assert steps[name].status == 125 and "no PMU" in steps[name].stderr
        assert not (tmp_path / "out" / name).exists()
