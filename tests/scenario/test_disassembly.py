"""Instruction boundaries and branch targets, against objdump on whole C libraries."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, WORKLOADS, scorch

ARM = "arm-linux-gnueabihf-"
DATA = (".word", ".short", ".byte")
TARGET = re.compile(r"[\s,]([0-9a-f]+) <[^#@;]*(?:@\S*)?>\s*(?://.*)?$")
BRANCH = re.compile(r"(bnd |addr32 )?(j\w+|call|b(l|lx)?(\.?\w\w)?(\.[nw])?|[ct]bn?z)\s+[^*#]*<")


def output(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def library(compiler, name, *flags):
    path = Path(output(compiler, *flags, f"-print-file-name={name}").strip())
    if not path.is_absolute():
        pytest.skip(f"{compiler} {' '.join(flags)} has no {name}")
    return path.resolve()


def objdump(prefix, binary):
    text = output(f"{prefix}objdump", "-dz", "-j", ".text", "--no-show-raw-insn", binary)
    return {int(at, 16): rest for at, rest in re.findall(r"^ *([0-9a-f]+):\t(.*)", text, re.M)}


def disassemble(binary, ranges):
    lines = "".join(f"{start:x} {end:x}\n" for start, end in ranges)
    text = scorch(binary, program=BUILD / "tests" / "disassemble_helper", input=lines).stdout
    rows = (line.split("\t") for line in text.splitlines())
    return {int(at, 16): (int(target, 16), rest) for at, target, rest in rows}


def functions(prefix, binary):
    rows = (line.split() for line in output(f"{prefix}readelf", "-sW", binary).splitlines())
    found = {(int(row[1], 16) & ~1, int(row[2], 0)) for row in rows if row[3:4] == ["FUNC"]}
    return sorted((start, start + size) for start, size in found if start and size)


def within(instructions, ranges):
    """The addresses of what is not data."""
    return {
        at
        for start, end in ranges
        for at in range(start, end)
        if at in instructions and not instructions[at].startswith(DATA)
    }


def texts(ours):
    return {at: text for at, (_, text) in ours.items()}


def assert_same_targets(ours, theirs):
    branches = {at: TARGET.search(text) for at, text in theirs.items() if BRANCH.match(text)}
    expected = {at: int(found[1], 16) for at, found in branches.items() if found and at in ours}
    assert len(expected) > 20_000
    assert {at: theirs[at] for at, target in expected.items() if ours[at][0] != target} == {}


@pytest.fixture(scope="module")
def arm_libc(tmp_path_factory):
    """Linked statically, because only then do the mapping symbols tell objdump the truth."""
    archive = library(f"{ARM}gcc", "libc.a")
    binary = tmp_path_factory.mktemp("arm") / "libc"
    whole = f"-Wl,-z,muldefs,--whole-archive,{archive},--no-whole-archive"
    output(f"{ARM}gcc", "-static", WORKLOADS / "split.c", whole, "-o", binary)
    return binary, objdump(ARM, binary), functions(ARM, binary)


@pytest.mark.parametrize(
    "prefix, flags",
    [("x86_64-linux-gnu-", []), ("x86_64-linux-gnu-", ["-m32"]), ("aarch64-linux-gnu-", [])],
    ids=["x86_64", "x86", "aarch64"],
)
def test_all_of_libc_decodes_as_objdump_has_it(prefix, flags):
    binary = library(f"{prefix}gcc", "libc.so.6", *flags)
    theirs = objdump(prefix, binary)
    ours = disassemble(binary, [(min(theirs), max(theirs))])
    # objdump joins the x87's wait to the instruction after it, which the processor does not.
    after_wait = {at + 1 for at, (_, text) in ours.items() if text.startswith("fwait")}
    assert len(ours) > 200_000
    assert (set(ours) ^ set(theirs)) - after_wait == {max(theirs)}
    assert_same_targets(ours, theirs)
    undecoded = sum(text.startswith(".") for _, text in ours.values())
    assert undecoded <= (len(ours) // 200 if "aarch64" in prefix else 0)


def test_thumb_and_literal_pools_follow_the_mapping_symbols(arm_libc):
    binary, theirs, ranges = arm_libc
    ours = disassemble(binary, ranges)
    ranges = [(start, end) for start, end in ranges if start in theirs]
    assert len(within(theirs, ranges)) > 200_000
    assert within(texts(ours), ranges) == within(theirs, ranges)
    assert_same_targets(ours, theirs)


def test_literal_pools_are_inferred_in_stripped_arm_code(arm_libc, tmp_path):
    binary, theirs, ranges = arm_libc
    output(f"{ARM}strip", binary, "-o", tmp_path / "stripped")
    ranges = [(start, end) for start, end in ranges if start in theirs]
    found = within(texts(disassemble(tmp_path / "stripped", ranges)), ranges)
    expected = within(theirs, ranges)
    assert len(expected - found) < len(expected) * 0.005
    assert len(found - expected) < len(expected) * 0.02
