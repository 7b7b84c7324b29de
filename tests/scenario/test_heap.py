"""The preloaded heap library, and `report --view heap`."""

import ctypes.util
import os
import platform
import sys

import pytest
from harness import WORKLOADS, scorch

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
MEMORY = ["-A", "memory"]


def site(rows, name):
    found = [row for row in rows if name + " (" in row["site"]]
    assert found, name
    return tuple(sum(row[key] for row in found) for key in ("bytes", "blocks", "peak_bytes"))


@pytest.mark.parametrize("allocator", ["libc", "jemalloc preloaded", "jemalloc linked"])
def test_each_site_has_its_bytes_blocks_and_peak(record, build, allocator):
    jemalloc = ctypes.util.find_library("jemalloc")
    if allocator != "libc" and not jemalloc:
        pytest.skip("jemalloc is not installed")
    program = build("allocates.cc", *([f"-l:{jemalloc}"] if "linked" in allocator else []))
    preload = f'LD_PRELOAD="$LD_PRELOAD:{jemalloc}" ' if "preloaded" in allocator else ""
    run = record("sh", "-c", f'{preload}exec "$0"', program, options=MEMORY)
    assert run.result.stdout == "done\n"
    rows = run.report("--view", "heap")["rows"]
    assert site(rows, "churn")[:2] == (10_000_000, 100_000)
    assert site(rows, "hoard") == (500_000, 50, 500_000)
    assert site(rows, "with_new") == (7000, 1, 7000)
    assert site(rows, "with_mmap") == (1 << 20, 1, 1 << 20)
    assert site(rows, "first_caller") == (6400, 1, 6400)
    assert site(rows, "second_caller") == (12800, 1, 12800)
    assert site(rows, "in_child") == (4321, 1, 4321)
    assert os.path.getsize(run.path) < 1 << 20


def test_signals_vfork_and_unloading_leave_the_counts_exact(record, build):
    run = record(build("allocates_roughly.c", "-ldl"), options=MEMORY)
    report = run.report("--view", "heap")
    own = [row for row in report["rows"] if row["function"] == "under_signals"]
    assert site(own, "under_signals") == (10_000_000, 200_000, 50)
    assert site(report["rows"], "after_vfork") == (3000, 10, 3000)
    direct = [row for row in report["rows"] if "→" not in row["site"]]  # and not through dlopen
    assert site(direct, "after_unloading") == (7000, 10, 7000)
    assert "few-samples" not in [caveat["code"] for caveat in report["caveats"]]


def test_very_many_stacks_are_whole_and_tell_callers_apart(record, build):
    report = record(build("many_stacks.c"), options=MEMORY).report("--view", "heap")
    assert site(report["rows"], "from_left") == (7500, 750, 10)
    assert site(report["rows"], "from_alloca") == (7500, 750, 10)
    assert site(report["rows"], "from_right") == (15000, 1500, 10)
    assert not any("truncated" in caveat["code"] for caveat in report["caveats"])


def test_a_stopped_recorder_holds_nothing_up_and_the_loss_is_told(record, build):
    run = record(build("allocates.cc"), "stop", options=MEMORY)
    assert run.result.stdout == "done\n"
    assert "totals and peaks are too low" in scorch("report", run.path, "--view", "heap").stderr


@pytest.mark.parametrize(
    "flag, launcher, cause",
    [
        ("-static", [], "is linked statically"),
        ("-fsanitize=undefined", [], "sanitize"),
        ("-fsanitize=address", [], "sanitize"),
        ("-O2", ["env", "-i"], "was started with another environment"),
    ],
)
def test_a_program_that_cannot_be_followed_runs_and_is_named(record, build, flag, launcher, cause):
    run = record(*launcher, build("split.c", flag), 0, options=MEMORY)
    assert "ld.so:" not in run.result.stderr
    result = scorch("report", run.path, "--view", "heap", status=None)
    assert bool(result.returncode) != bool(launcher)  # which has allocations of its own
    assert "split did not report allocations" in result.stderr and cause in result.stderr
    assert ("link it dynamically" in result.stderr) == (flag == "-static")


def test_python_code_in_the_place_of_freed_code_has_its_own_name(record):
    script = WORKLOADS / "python" / "heap.py"
    run = record(sys.executable, script, options=["-A", "heap", "--exact"])
    sizes = {row["name"]: row["total_weight"] for row in run.rows("--event", "heap-bytes")}
    for number in range(50):
        assert 100_000 < sizes[f"made_{number:02}"] < 110_000
