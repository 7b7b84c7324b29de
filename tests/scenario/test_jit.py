"""Names for JIT code, and stacks that run through it."""

import os
import platform
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from annotating import annotate, hottest
from harness import WORKLOADS, scorch
from recorder import FAST, assert_spun, assert_whole, stacks_ending_in, wait_until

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
    recording = record(*command, WORKLOADS / "hashing.js", cwd=tmp_path, options=["--no-runtimes"])
    remove_map(recording)
    stacks = recording.stacks()
    assert share_of(stacks, "node::Start", "hashing.js", "mix") > 0.15
    assert share_of(stacks, "node::Start", "hashing.js", "JsonParse") > 0.05
    assert share_of(stacks, "[truncated]") < 0.1


@needs_x86
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_small_functions_of_node_keep_their_callers(record, tmp_path, flag):
    command = installed("node"), flag, "--no-turbo-inlining"
    recording = record(*command, WORKLOADS / "calls.js", cwd=tmp_path, options=["--no-runtimes"])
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


def test_the_perf_map_of_java(record, tmp_path):
    subprocess.run([installed("javac"), "-d", tmp_path, WORKLOADS / "Hashing.java"], check=True)
    flags = "+PreserveFramePointer", "+UnlockDiagnosticVMOptions", "+DumpPerfMapAtExit", "-Inline"
    command = "java", *(f"-XX:{flag}" for flag in flags), "Hashing"
    recording = record(*command, cwd=tmp_path, options=["--no-runtimes"])
    remove_map(recording)
    stacks = recording.stacks()
    assert share_of(stacks, "JavaCalls::call_helper", "Hashing.mix") > 0.15
    assert share_of(stacks, "JavaCalls::call_helper", "Java_java_util_zip_Deflater") > 0.05
    assert share_of(stacks, "[truncated]") < 0.1


def line_with(name, text):
    lines = (WORKLOADS / name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def assert_countdown_is_annotated(path):
    function = annotate("countdown", path)
    line = hottest(function["lines"])
    assert line["line"] == line_with("lined_jit.c", "the hot line")
    assert "the hot line" in line["text"]
    instructions = function["instructions"]
    assert [each["text"].split()[0] for each in instructions[3:5]] == ["dec", "jne"]
    assert sum(each["samples"] for each in instructions[3:5]) > 0.95 * function["self_samples"]


@needs_x86
@pytest.mark.parametrize("mode", ["tables", "biased"])
def test_code_in_a_jitdump_has_lines_instructions_and_callers(record, build, tmp_path, mode):
    recording = record(build("lined_jit.c"), mode, 0.05, cwd=tmp_path, options=FAST)
    next(tmp_path.glob("jit-*.dump")).unlink()
    assert_whole(recording, "countdown", "call_generated")
    assert_countdown_is_annotated(recording.path)


@needs_x86
def test_generated_code_is_annotated_over_all_parts_of_a_session(build, tmp_path, may_profile):
    def session(action, *words, **options):
        return scorch("session", action, "--dir", tmp_path / "s", *words, cwd=tmp_path, **options)

    path = tmp_path / "session.scorch"
    session("start", "--keep", "10s", "--", build("lined_jit.c"), "tables", 1.2)
    try:
        wait_until(lambda: "ended" in session("status", status=None).stdout, "the end")
    finally:
        session("stop", "-o", path)
    assert "more than one build" not in scorch("annotate", "countdown", path).stderr
    assert_countdown_is_annotated(path)


@needs_x86
def test_a_frame_that_nothing_describes_is_marked(record, build, tmp_path):
    recording = record(build("lined_jit.c"), "hidden", 0.05, cwd=tmp_path, options=FAST)
    assert set(stacks_ending_in(recording, "countdown")) == {
        ("lined_jit", "[truncated]", "countdown")
    }


def test_lli(record, tmp_path):
    module = tmp_path / "jitted.ll"
    compile = installed("clang"), "-O2", "-g", "-S", "-emit-llvm", WORKLOADS / "jitted.c"
    subprocess.run([*compile, "-o", module], check=True)
    command = installed("lli"), "-jit-kind=mcjit", module
    recording = record(*command, env={**os.environ, "JITDUMPDIR": str(tmp_path)}, options=FAST)
    assert_whole(recording, "crunch", "outer")
    assert recording.rows("--by", "line")[0]["line"] in (
        line_with("jitted.c", "for (long i"),
        line_with("jitted.c", "sum +="),
    )
    function = annotate("crunch", recording.path)
    assert any("divsd" in each["text"] for each in function["instructions"])


def test_node_has_lines_from_its_jitdump(record, tmp_path):
    command = installed("node"), "--perf-prof", "--perf-prof-unwinding-info"
    recording = record(*command, WORKLOADS / "hashing.js", cwd=tmp_path, options=["--no-runtimes"])
    rows = [row for row in recording.rows("--by", "line") if "*mix" in row["name"]]
    assert rows[0]["file"] == str(WORKLOADS / "hashing.js")
    assert rows[0]["line"] in (4, 5)
    line = hottest(annotate(rows[0]["name"], recording.path)["lines"])
    assert line["text"] == (WORKLOADS / "hashing.js").read_text().splitlines()[line["line"] - 1]
    assert share_of(recording.stacks(), "[truncated]") < 0.1
