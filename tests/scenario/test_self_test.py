"""`doctor --self-test`: here, and in emulated machines whose counters are known to lie."""

import json
import os
import platform
import re
from pathlib import Path

import pytest
from guest import collector, run_steps
from harness import SCORCH, scorch
from recorder import ordinary_user

SELF_TEST = "doctor", "--self-test", "--format", "json"
OF_COUNTERS = "cycles", "counting", "instructions", "branch-misses", "cache-misses", "cycle-ratio"


def verdicts_of(stdout: str) -> dict[str, str]:
    checks = json.loads(stdout)["checks"]
    assert all(check["ok"] == (check["verdict"] == "trusted") for check in checks)
    assert all(check["fix"] for check in checks if check["verdict"] == "wrong")
    return {check["name"]: check["verdict"] for check in checks}


def test_what_the_machine_lacks_is_absent_and_the_rest_is_tried(may_profile) -> None:
    abilities = json.loads(scorch("doctor", "--format", "json").stdout)["checks"]
    has_counters = any(check["name"] == "counters" and check["ok"] for check in abilities)
    result = scorch(*SELF_TEST, status=None if has_counters else 0)
    verdicts = verdicts_of(result.stdout)
    assert verdicts["timer"] == "trusted"
    can_estimate = platform.machine() == "x86_64"
    assert verdicts["memory-estimate"] == ("trusted" if can_estimate else "absent")
    if has_counters:
        assert verdicts["cycles"] != "absent"
    else:
        assert {verdicts[name] for name in OF_COUNTERS} == {"absent"}


def test_an_ordinary_user_can_run_it(may_profile) -> None:
    with ordinary_user() as user:
        text = user.scorch("doctor", "--self-test", status=None).stdout
    assert re.search(r"trusted +timer +a split of \d+:\d+:\d+ came out as", text)
    assert re.search(r"\n\d+ trusted, \d+ wrong, \d+ absent\n$", text)


def test_nothing_passes_where_nothing_may_be_measured(build) -> None:
    result = scorch(SCORCH, *SELF_TEST, program=build("without_perf.c"), status=1)
    assert set(verdicts_of(result.stdout).values()) == {"untested"}


def in_guest(arch: str, folder: Path, *options: str) -> dict[str, str]:
    steps = {"test": "./scorch-collect " + " ".join(SELF_TEST)}
    step = run_steps(arch, folder, {"scorch-collect": collector(arch)}, steps, options)["test"]
    assert step.status == 1
    return verdicts_of(step.stdout)


@pytest.mark.guest
def test_a_counter_that_counts_right_and_samples_late_is_found_out(tmp_path: Path) -> None:
    """The emulator delivers the samples of instructions only at the next system call or tick."""
    verdicts = in_guest("aarch64", tmp_path, "--icount")
    assert [verdicts[name] for name in ("timer", *OF_COUNTERS)] == [
        *("trusted", "trusted", "trusted"),
        *("wrong", "absent", "absent", "wrong"),
    ]


@pytest.mark.guest
@pytest.mark.skipif(not os.environ.get("SCORCH_SLOW_TESTS"), reason="set SCORCH_SLOW_TESTS=1")
def test_counters_that_open_and_never_count_are_wrong(tmp_path: Path) -> None:
    verdicts = in_guest("armv7", tmp_path)
    assert {verdicts[name] for name in OF_COUNTERS[1:]} == {"wrong"}
