"""The shapes of workloads/shapes.c, and the stack that each must have on every architecture."""

import os
import re
import shutil
import subprocess

import pytest

NO_TABLES = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")

# Patterns for folded stacks. LIBRARY stands for frames that belong to the C library.
LIBRARY = r"(?:[^;\[][^;]*;)+"
MAIN = rf"_start;{LIBRARY}main;"
CUT = r"\[truncated[^;]*\];"
# A signal trampoline has a name of its own, or that of the vDSO.
SIGNALLED = rf"{LIBRARY}(?:[^;]+;)?handler;spin"

# Only frame pointers make "too_deep" and "altstack" whole.
SHAPES = {
    "plain": rf"{MAIN}shape_plain;inner;spin",
    "recursion": rf"{MAIN}shape_recursion;(?:recurse;){{101}}spin",
    "large": rf"{MAIN}shape_large;inner;spin",
    "too_deep": rf"(?:{CUT}(?:main;)?|{LIBRARY}main;)shape_too_deep;inner;spin",
    "realigned": rf"{MAIN}shape_realigned;realigned;inner;spin",
    "variadic": rf"{MAIN}shape_variadic;variadic;inner;spin",
    "callback": rf"{MAIN}shape_callback;{LIBRARY}compare;spin",
    "signal": rf"{MAIN}shape_signal;{SIGNALLED}",
    "siginfo": rf"{MAIN}shape_siginfo;{SIGNALLED}",
    "altstack": rf"(?:{CUT}|{MAIN}shape_altstack;){SIGNALLED}",
    "noreturn": rf"{MAIN}shape_noreturn;never_returns;inner;spin",
    "vfork": rf"{MAIN}shape_vfork;inner;spin",
    "thread": rf"{LIBRARY}thread_main;inner;spin",
    "coroutine": rf"{LIBRARY}coroutine;inner;spin",
    "jit": rf"{MAIN}shape_jit;[^;]+;inner;spin",
}
# Generated code has no one layout of frames on 32-bit ARM.
ON_ARMV7 = {"jit": rf"{CUT}[^;]+;inner;spin"}


def need(*command):
    """Skips unless this command can link an empty program."""
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    command = [*command, "-x", "c", "-", "-o", os.devnull]
    if subprocess.run(command, input=b"int main(){}", capture_output=True).returncode:
        pytest.skip(f"{' '.join(command[:-5])} cannot link a program")


def check_shapes(stacks, names, exceptions=None):
    """Every sample in `spin` has the stack of one of the shapes, and every shape has a sample.

    `stacks` is what Recording.stacks() gives."""
    patterns = {name: (exceptions or {}).get(name, SHAPES[name]) for name in names}
    seen, unexpected = set(), []
    for stack in stacks:
        if stack[-1] == "spin":
            text = ";".join(stack[1:])
            matching = {name for name, pattern in patterns.items() if re.fullmatch(pattern, text)}
            seen |= matching
            if not matching:
                unexpected.append(text)
    assert not unexpected, unexpected
    assert seen == set(names), f"no samples of {set(names) - seen}"


def whole_share(stacks):
    whole = sum(count for stack, count in stacks.items() if not re.match(CUT, stack[1] + ";"))
    return whole / sum(stacks.values())
