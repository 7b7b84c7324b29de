"""At every instruction of a run, the unwinder's stack is that of the calls that were made."""

import platform

import machine
import pytest
from harness import BUILD, WORKLOADS, scorch
from stack_shapes import NO_TABLES, need

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
SHAPES = "plain realigned variadic callback vdso signal siginfo noreturn vfork jit".split()
# Tables show the callers of the destination for the last instructions of a longjmp or a throw.
NEAR_A_JUMP = 32


def check_every_step(*command, least_whole):
    machine.need("use ptrace")
    result = scorch(*command, program=BUILD / "tests" / "stepper", env={})
    lines = [line.split() for line in result.stdout.splitlines()]
    jumps = [int(line[1]) for line in lines if line[0] == "jump"]
    wrong = [line for line in lines if line[0] == "wrong"]
    assert [w for w in wrong if all(abs(int(w[1]) - jump) > NEAR_A_JUMP for jump in jumps)] == []
    whole, truncated, wrong_steps = map(int, lines[-1][1:])
    assert wrong_steps <= NEAR_A_JUMP * len(jumps)
    assert whole > 1000
    assert whole / (whole + truncated) >= least_whole


def test_from_the_dynamic_linker_to_exit(build):
    check_every_step(build("shapes.c"), 0, *SHAPES, "coroutine", least_whole=0.999)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_code_without_tables(build, level):
    need("gcc", "-static")
    program = build("shapes.c", "-static", level, *NO_TABLES)
    check_every_step(program, 0, *SHAPES, "coroutine", least_whole=0.99)


def test_a_c_library_without_tables(build):
    need("musl-gcc", "-static")
    program = build("shapes.c", "-static", compiler="musl-gcc")
    check_every_step(program, 0, *SHAPES, least_whole=0.95)


def test_hand_written_assembly(build):
    names = "sp_in_register sp_in_frame frameless_caller red_zone_moving red_zone_alone".split()
    names += ["sp_popped", "size_in_frame", "tables_find_zero", "tables_find_function"]
    names += ["many_branches", "behind_switch"]
    program = build("hand_written.c", WORKLOADS / "hand_written.S", "-static")
    check_every_step(program, 3, *names, least_whole=0.999)


@pytest.mark.parametrize("skid, least_whole", [(0, 0.97), (1, 0.97), (8, 0.85)])
def test_a_precise_sample_has_the_callers_of_its_instruction(build, skid, least_whole):
    need("gcc", "-static")
    # Over several instructions, a recursive function may have been left or entered again unseen.
    shapes = ["plain", "realigned", "variadic"] + ["recursion"] * (skid < 2)
    program = build("shapes.c", "-static")
    check_every_step("--skid", skid, program, 0, *shapes, least_whole=least_whole)
