"""Each check of the survey passes what is right, and fails what is wrong."""

import os
import platform
import re
import subprocess

import pytest
from harness import BUILD

from survey import callers, cpu_time, roots, self_time, trial, views
from survey.__main__ import verdict_on
from survey.programs import TOO_DEEP, Program
from survey.shell import Result, Shell
from survey.stacks import TRUNCATED, Frame, Stack

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

# Each call is its function's first instruction, so a caller's address is that plus 4.
FUNCTIONS = {
    "_start": "call outer; hlt; .fill 128, 1, 0x90",
    "outer": "call middle; ret",
    "middle": "call passes_on; ret",
    "passes_on": "jmp leaf",
    "indirect": "call *8(%r12); ret",
    "leaf": "mov $1, %eax; ret",
}
MILLISECOND = 1_000_000


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    program = tmp_path_factory.mktemp("survey") / "program"
    source = ".globl _start\n" + "".join(
        f"{name}: {code}\n.size {name}, . - {name}\n" for name, code in FUNCTIONS.items()
    )
    build = ["gcc", "-nostdlib", "-static", "-xassembler", "-", "-o", program]
    subprocess.run(build, input=source, text=True, check=True)
    listing = subprocess.check_output(["nm", program], text=True)
    starts = {name: int(start, 16) for start, _, name in map(str.split, listing.splitlines())}
    return lambda name: Frame(str(program), starts[name] + 4, name)


def stack(samples, *frames):
    return Stack(frames, samples, samples * MILLISECOND)


@pytest.mark.parametrize(
    "names, fault",
    [
        ("leaf middle outer _start", None),
        ("outer indirect", None),
        ("leaf _start", r"_start \(.* calls 0x\w+, but has the callee leaf"),
        ("middle leaf", r"leaf \(.* is at no call, but has the callee middle"),
    ],
)
def test_a_caller_must_call_its_callee_or_what_jumps_there(frame, names, fault):
    faults = callers.wrong_callers([stack(1, *map(frame, names.split()))])
    assert [bool(re.match(fault, found)) for found in faults] == ([True] if fault else [])


def test_a_stack_is_whole_only_if_it_begins_at_a_root(frame):
    def faults(count, root):
        whole = stack(1000 - count, frame("outer"), frame("_start"))
        return roots.broken_stacks([whole, stack(count, frame("leaf"), root)], allows_chance=False)

    truncated = Frame("", 0, TRUNCATED)
    assert faults(10, truncated) == []
    assert faults(11, truncated)[0].startswith("11 of 1000 stacks are not whole")
    assert "11 said to be whole" in faults(11, frame("middle"))[0]


@pytest.mark.parametrize(
    "samples, has_kernel, is_right",
    [(1000, True, True), (750, True, False), (1250, True, False), (800, False, True),
     (400, False, False), (0, True, False), (0, False, False)],
)
def test_samples_must_add_up_to_the_cpu_time(frame, samples, has_kernel, is_right):
    counted = cpu_time.read_times("0m0.100s 0m0.050s\n0m0.700s 0m0.150s\n", stolen=0)
    faults = cpu_time.wrong_sum([stack(samples, frame("leaf"))], counted, has_kernel, lost=0)
    assert (faults == []) == is_right


def test_self_time_must_agree_with_perf_in_share_and_name(frame):
    def faults(in_leaf, leaf=frame("leaf")):
        stacks = [stack(in_leaf, leaf), stack(1000 - in_leaf, frame("outer"))]
        return self_time.wrong_shares(stacks, [frame("leaf"), frame("outer")] * 1000, slack=0)

    assert faults(530) == []
    assert re.match(r"leaf at .* has 65.0%, and by perf 50.0%", faults(650)[0])
    assert ", as middle has 50.0%" in faults(500, frame("leaf")._replace(name="middle"))[1]


def test_a_known_limit_excuses_only_its_own_fault():
    program = Program("deep", "", "", limit=TOO_DEEP)
    assert verdict_on(program, "whole", ["commonest reason: too-deep"]) == "limit"
    assert verdict_on(program, "whole", ["commonest reason: bad-tables"]) == "FAILED"
    assert verdict_on(program, "callers", ["commonest reason: too-deep"]) == "FAILED"


def test_a_changed_output_or_status_is_a_fault():
    def faults(status, output):
        return trial.changed_result(Result("a", 0, b"one two", ""), Result("b", status, output, ""))

    assert faults(0, b"one two") == []
    assert faults(0, b"one ten") == ["from byte 5 it prints b'en' in place of b'wo'"]
    assert faults(0, b"one") and faults(1, b"one two")


def test_a_view_or_hint_that_does_not_work_is_a_fault(tmp_path):
    shell = Shell(tmp_path, {"PATH": f"{BUILD}:{os.defpath}"})
    assert "ended with 1" in views.fault_of_view(shell.run("scorch report none"), may_refuse=False)
    assert "no JSON" in views.fault_of_view(shell.run("echo { # json"), may_refuse=False)
    advice = """Next   scorch report --help  # the options
       scorch report --view none
  try: sudo scorch record -- true
  try: scorch record -a -- true
  try: scorch record -A heap -- COMMAND"""
    hints = set(views.hints_in(Result("scorch report", 0, advice.encode(), "")))
    assert hints == {"scorch report --help", "scorch report --view none"}
    (fault,) = views.broken_hints(shell, hints, program_status=0)
    assert fault.startswith("`scorch report --view none` ended with 2")
