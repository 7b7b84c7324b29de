"""Sampled stacks are the ones that the program had."""

import platform
import shutil
import subprocess

import pytest
from harness import WORKLOADS
from stack_shapes import NO_TABLES, SHAPES, check_shapes, need, whole_share

x86_64_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
RATE = ["-F", 2000]


@pytest.mark.parametrize(
    "compiler, flags, left_out",
    [
        pytest.param("gcc", (), (), id="gcc"),
        pytest.param("gcc", ("-static",), (), id="static"),
        pytest.param("clang", ("-fuse-ld=lld",), (), id="lld"),
        pytest.param("gcc", (*NO_TABLES, "-g"), (), id="debug_frame"),
        pytest.param("gcc", NO_TABLES, (), id="no_tables"),
        pytest.param("gcc", (*NO_TABLES, "-Os"), (), id="packed", marks=x86_64_only),
        pytest.param("gcc", (*NO_TABLES, "-O0"), (), id="frame_pointers"),
        pytest.param("musl-gcc", ("-static",), ("coroutine",), id="musl"),
        pytest.param("gcc", ("-m32",), (), id="x86", marks=x86_64_only),
    ],
)
def test_each_shape_has_its_stack(record, build, compiler, flags, left_out):
    need(compiler, *flags)
    names = [name for name in SHAPES if name not in left_out]
    program = build("shapes.c", *flags, compiler=compiler)
    check_shapes(record(program, 10, *names * 3, options=RATE).stacks(), names)


def test_stacks_run_through_the_vdso_and_the_plt(record, build):
    stacks = record(build("shapes.c"), 300, "vdso", options=RATE).stacks()
    within = sum(count for stack, count in stacks.items() if "shape_vdso" in stack)
    assert within > 0.9 * sum(stacks.values())
    assert whole_share(stacks) > 0.98


def test_stacks_run_through_exceptions_in_flight(record, build):
    stacks = record(build("throws.cc"), 400, options=RATE).stacks()
    throwing = [stack for stack in stacks if "__cxa_throw" in stack and stack[1] == "_start"]
    assert throwing
    for stack in throwing:
        callers = stack[stack.index("main"):stack.index("__cxa_throw")]
        assert [name.split(".")[0] for name in callers] == ["main", "catcher", "passer", "thrower"]
    assert whole_share(stacks) > 0.95


@pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")
def test_a_frameless_leaf_of_stripped_go_keeps_its_caller(record, tmp_path):
    program = tmp_path / "goroutines"
    source = WORKLOADS / "goroutines.go"
    subprocess.run(["go", "build", "-ldflags=-s -w", "-o", program, source], check=True)
    stacks = record(program).stacks()
    spinning = [stack for stack in stacks if stack[-1] == "main.spin"]
    assert spinning
    for stack in spinning:
        assert stack[1] == "runtime.goexit"
        assert stack[-3:] == ("main.worker", "main.inner", "main.spin")
