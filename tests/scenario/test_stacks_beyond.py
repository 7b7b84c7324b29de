"""Stacks that the copy and the tables alone do not give: deep ones, other stacks, and assembly."""

import platform
import re
import shutil
import subprocess

import pytest
from harness import WORKLOADS
from stack_shapes import CUT, LIBRARY, MAIN, whole_share

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
RATE = ["-F", 2000]
DESCENT = "(?:descend;){50}work;spin"


def texts_within(stacks, function):
    """The stacks whose leaf is `function`, as folded text without the program's name."""
    texts = [";".join(stack[1:]) for stack in stacks if stack[-1] == function]
    assert texts, f"no sample in {function}"
    return texts


def assert_all_match(texts, pattern):
    assert [text for text in texts if not re.fullmatch(pattern, text)] == []


@pytest.mark.parametrize(
    "where, pattern",
    [
        ("main", rf"{LIBRARY}main;{DESCENT}"),
        ("thread", rf"{LIBRARY}thread_main;{DESCENT}"),
        ("signal", rf"{LIBRARY}main;interrupted;[^;]+;handler;work;spin"),
        ("gap", rf"{CUT}without_record;{DESCENT}"),
    ],
)
def test_frame_pointers_carry_a_stack_as_far_as_they_are_kept(record, build, where, pattern):
    program = build("beyond_copy.c", "-fno-omit-frame-pointer")
    assert_all_match(texts_within(record(program, where, options=RATE).stacks(), "spin"), pattern)


@pytest.mark.parametrize("entry", ["zero", "marker", "function", "trap", "stub"])
def test_the_entry_of_a_fibre_is_a_root(record, build, entry):
    stacks = record(build("fibres.c"), entry, options=RATE).stacks()
    root = "" if entry in ("zero", "marker") else r"[^;\[]+;"
    assert_all_match(texts_within(stacks, "spin"), rf"{root}fibre;spin")


def test_assembly_keeps_its_callers(record, build):
    program = build("hand_written.c", WORKLOADS / "hand_written.S")
    names = ["sp_in_register", "sp_in_frame", "distant_return", "red_zone_moving", "red_zone_alone"]
    names += ["behind_switch"]
    callers = ["frameless_caller", "packed_caller"]
    stacks = record(program, 20_000_000, *names, *callers, options=RATE).stacks()
    for name in names:
        assert_all_match(texts_within(stacks, name), rf"{MAIN}run;{name}")
    assert_all_match(texts_within(stacks, "subroutine"), rf"{MAIN}run;frameless_caller;subroutine")
    packed = texts_within(stacks, "packed_callee")
    assert_all_match(packed, rf"{MAIN}run;packed_caller;packed_callee")


def test_what_wrong_tables_find_is_no_root(record, build):
    program = build("hand_written.c", WORKLOADS / "hand_written.S")
    names = ["tables_find_zero", "tables_find_function"]
    stacks = record(program, 20_000_000, *names, "no_way_out", options=RATE).stacks()
    for name in names:
        # A few instructions lie outside its helper.
        texts = texts_within(stacks, name)
        assert_all_match(texts, rf"{MAIN}run;{name}(;{name})?")
        assert any(text.endswith(f"{name};{name}") for text in texts)
    assert_all_match(texts_within(stacks, "no_way_out"), rf"{CUT}no_way_out")


@pytest.fixture(scope="module")
def go_switches(tmp_path_factory):
    if not shutil.which("go"):
        pytest.skip("go is not installed")
    program = tmp_path_factory.mktemp("go") / "go_switches"
    sources = sorted((WORKLOADS / "go_switches").glob("*.go"))
    subprocess.run(["go", "build", "-o", program, *sources], check=True)
    return program


GO_MAIN = r"runtime\.goexit;runtime\.main;main\.main;"
TO_C = r"main\._Cfunc_\w+;runtime\.cgocall;"


@pytest.mark.parametrize(
    "what, function, pattern",
    [
        ("cgo", "spin_in_c", rf"{GO_MAIN}main\.callC;{TO_C}runtime\.asmcgocall;.*"),
        ("callback", "main.spinInGo", rf"{GO_MAIN}main\.callBack;{TO_C}.*;main\.calledBack;.*"),
        ("clock", "time.now", rf"{GO_MAIN}main\.readClock;time\.Now;time\.now(;.*)?"),
        ("gc", "runtime.gcDrain", r"runtime\.goexit;(.*;)?runtime\.gcBgMarkWorker;runtime\.sys.*"),
    ],
)
def test_go_is_whole_across_its_stacks(record, go_switches, what, function, pattern):
    stacks = record(go_switches, what, options=RATE).stacks()
    within = {stack: count for stack, count in stacks.items() if function in stack}
    matching = sum(n for stack, n in within.items() if re.fullmatch(pattern, ";".join(stack[1:])))
    # A few instructions around each switch have no known caller: under 1 sample in 500.
    assert matching > 0.97 * sum(within.values()) > 0
    assert whole_share(stacks) > 0.97
