"""Names for JIT code, and stacks that run through it."""

import os
import platform
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import WORKLOADS
from recorder import FAST, assert_spun, assert_whole

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="writes x86-64 code")


def installed(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def remove_map(recording):
    Path(f"/tmp/perf-{recording.result.stdout.split()[0]}.map").unlink(missing_ok=True)


def share_of(stacks, *parts):
    """Of the samples whose stacks hold these parts of names, in this order."""

    def matches(stack):
        frames = iter(stack[1:])
        return all(any(part in frame for frame in frames) for part in parts)

    return sum(count for stack, count in stacks.items() if matches(stack)) / sum(stacks.values())


@needs_x86
@pytest.mark.parametrize("kind", ["map", "dump"])
def test_code_that_reuses_an_address_has_its_own_name(record, build, tmp_path, kind):
    recording = record(build("tiny_jit.c"), kind, 0.2, cwd=tmp_path, options=FAST)
    Path(recording.result.stdout).unlink(missing_ok=True)
    assert_spun(recording, 0.2, "first (jit)", "second (jit)")
    assert_whole(recording, "second (jit)", "main")


@needs_x86
@pytest.mark.parametrize(
    "plant",
    [
        "echo 10000000 1000 planted >real; ln -s $PWD/real MAP",
        "mkfifo MAP",
        "echo 10000000 1000 planted >MAP; touch -d yesterday MAP",
    ],
    ids=["link", "fifo", "stale"],
)
def test_a_map_that_the_program_did_not_write_is_not_read(record, build, tmp_path, plant):
    script = plant.replace("MAP", "/tmp/perf-$$.map") + f"; exec {build('tiny_jit.c')} quiet 0.05"
    recording = record("sh", "-c", script, cwd=tmp_path)
    os.unlink(recording.result.stdout)
    assert recording.self_shares()["[jit]"] > 0.8


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(record, tmp_path, flag):
    command = installed("node"), flag, "--interpreted-frames-native-stack"
    recording = record(*command, WORKLOADS / "hashing.js", cwd=tmp_path)
    remove_map(recording)
    stacks = recording.stacks()
    assert share_of(stacks, "node::Start", "hashing.js", "mix") > 0.15
    assert share_of(stacks, "node::Start", "hashing.js", "JsonParse") > 0.05
    assert share_of(stacks, "[truncated]") < 0.1


@needs_x86
def test_small_functions_of_node_keep_their_callers(record, tmp_path):
    command = installed("node"), "--perf-basic-prof", "--no-turbo-inlining"
    recording = record(*command, WORKLOADS / "calls.js", cwd=tmp_path)
    remove_map(recording)
    callers = {"third": "second", "second": "first", "first": "drive"}
    outcomes = Counter()
    for stack, count in recording.stacks().items():
        names = re.findall(r"\*(\w+) [^;]*calls\.js", ";".join(stack[-2:]))
        if "calls.js" in stack[-1] and names and names[-1] in callers:
            is_wrong = len(names) == 2 and names[0] != callers[names[1]]
            outcomes["cut" if "[truncated]" in stack else "wrong" if is_wrong else "whole"] += count
    assert outcomes["wrong"] == 0
    assert outcomes["whole"] > 100
    assert outcomes["cut"] < 0.25 * outcomes["whole"]  # the last may come after Node has gone


def test_java(record, tmp_path):
    subprocess.run([installed("javac"), "-d", tmp_path, WORKLOADS / "Hashing.java"], check=True)
    flags = "+PreserveFramePointer", "+UnlockDiagnosticVMOptions", "+DumpPerfMapAtExit", "-Inline"
    recording = record("java", *(f"-XX:{flag}" for flag in flags), "Hashing", cwd=tmp_path)
    remove_map(recording)
    stacks = recording.stacks()
    assert share_of(stacks, "JavaCalls::call_helper", "Hashing.mix") > 0.15
    assert share_of(stacks, "JavaCalls::call_helper", "Java_java_util_zip_Deflater") > 0.05
    assert share_of(stacks, "[truncated]") < 0.1
