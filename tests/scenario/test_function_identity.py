"""A function is known by its place: namesakes are several rows, and one function is one row."""

import json
import re
from collections import Counter

import pytest
from harness import WORKLOADS, Recording, scorch
from naming import Sampled, compile_names, functions_of, run
from stack_shapes import need


def sampled(folder, program, addresses) -> Recording:
    """One sample at each address."""
    return Recording(Sampled(folder, program, addresses).resolve().path)


def counts(recording: Recording, *arguments) -> dict[str, int]:
    rows = [row for row in recording.rows(*arguments) if row["self_samples"]]
    assert len(rows) == len({row["name"] for row in rows})
    return {row["name"]: row["self_samples"] for row in rows}


def symbols(program, name: str) -> list[int]:
    """The addresses of the symbols of that name, ascending."""
    return [int(a, 16) for a in re.findall(rf"(?m)^(\w+) [tT] {name}$", run("nm", "-n", program))]


def two_compares(folder, files=("a.c", "b.c"), flags=("-g",), lead="") -> Recording:
    """The `compare` of the first file gets 2 samples, and that of the second 6."""
    for step, file in enumerate(files, 1):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        text = (WORKLOADS / "namesake.c").read_text()
        (folder / file).write_text(f"#define STEP {step}\n#define ENTRY run{step}\n{lead}{text}")
    run("gcc", "-O1", "-shared", "-fPIC", *flags, *files, "-o", "program", cwd=folder)
    first, second = symbols(folder / "program", "compare")
    addresses = [*range(first, first + 2), *range(second, second + 6)]
    return sampled(folder, folder / "program", addresses)


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_static_functions_are_apart_everywhere(tmp_path, debug):
    recording = two_compares(tmp_path, flags=[debug])
    expected = {"compare [a.c]": 2, "compare [b.c]": 6}
    assert counts(recording) == expected
    assert {stack[-1]: count for stack, count in recording.stacks().items()} == expected
    assert counts(recording, "--focus", "^compare$") == expected
    assert counts(recording, "--focus", "compare [b.c]") == {"compare [b.c]": 6}
    assert "fits 2 functions" in scorch("annotate", "compare", recording.path, status=2).stderr
    for wanted in ("compare [a.c]", "compare@a.c"):
        shown = json.loads(scorch("annotate", wanted, recording.path, "--format=json").stdout)
        assert shown["name"] == "compare [a.c]"


def test_files_of_one_name_are_told_apart(tmp_path):
    files = ("one/util.c", "two/util.c")
    names = counts(two_compares(tmp_path / "g", files))
    assert names == {"compare [one/util.c:7]": 2, "compare [two/util.c:7]": 6}
    names = counts(two_compares(tmp_path, files, ["-g0"]))
    first, second = symbols(tmp_path / "program", "compare")
    assert names == {f"compare [util.c {first:#x}]": 2, f"compare [util.c {second:#x}]": 6}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_file_that_was_compiled_twice_has_two_functions(tmp_path, compiler):
    need(compiler)
    for step in (1, 2):
        flags = ["-O1", "-g", "-fPIC", f"-DSTEP={step}", f"-DENTRY=run{step}", "-c"]
        run(compiler, *flags, WORKLOADS / "namesake.c", "-o", f"{step}.o", cwd=tmp_path)
    run(compiler, "-shared", "1.o", "2.o", "-o", "program", cwd=tmp_path)
    first, second = symbols(tmp_path / "program", "compare")
    names = counts(sampled(tmp_path, tmp_path / "program", [first, second, second + 1]))
    assert names == {f"compare [namesake.c {first:#x}]": 1, f"compare [namesake.c {second:#x}]": 2}


@pytest.mark.parametrize("debug", ["-g", "-g0"])
@pytest.mark.parametrize("files", [("a.c", "b.c"), ("one/util.c", "two/util.c")])
def test_diff_pairs_namesakes_across_builds(tmp_path, files, debug):
    old = two_compares(tmp_path / "old", files, [debug])
    moved = "static __attribute__((used)) int moves_the_rest(void) { return STEP; }\n"
    new = two_compares(tmp_path / "new", files, [debug], moved)
    rows = json.loads(scorch("diff", old.path, new.path, "--format=json").stdout)["rows"]
    pairs = [(row["name"], row["old_samples"], row["new_samples"]) for row in rows]
    assert sorted(pairs) == [("compare", 2, 2), ("compare", 6, 6)]
    assert rows[0]["file"] != rows[1]["file"]


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_merged_builds_share_each_namesake(tmp_path, debug):
    old = two_compares(tmp_path / "old", flags=[debug])
    new = two_compares(tmp_path / "new", flags=[debug, "-falign-functions=256"], lead="\n")
    assert counts(old, new.path, old.path) == {"compare [a.c]": 6, "compare [b.c]": 18}


def test_clones_and_parts_are_their_function(tmp_path):
    names = ["work", "work.part.0", "work.cold", "idle.isra.0", "idle.constprop.1"]
    code = "".join(f".type {n},@function\n{n}: nop\nnop\n.size {n},2\n" for n in names)
    (tmp_path / "a.s").write_text(f'.file "a.c"\n.globl work\n{code}')
    run("gcc", "-shared", "-nostdlib", "a.s", "-o", "program", cwd=tmp_path)
    starts = [code[0] for code in functions_of(tmp_path / "program").values()]
    assert counts(sampled(tmp_path, tmp_path / "program", starts)) == {"work": 3, "idle": 2}


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_names_that_differ_only_past_the_limit_are_apart(tmp_path, debug):
    stem = "f" * 70000
    (tmp_path / "a.c").write_text(f"int {stem}a() {{ return 1; }} int {stem}b() {{ return 2; }}")
    run("gcc", "-shared", debug, "a.c", "-o", "program", cwd=tmp_path)
    starts = symbols(tmp_path / "program", "f+[ab]")
    assert list(counts(sampled(tmp_path, tmp_path / "program", starts)).values()) == [1, 1]


def test_inlined_methods_without_declarations_are_apart(tmp_path):
    flag = "-gline-tables-only"
    program = compile_names(tmp_path, flag, compiler="clang++", source="namesakes.cc")
    recording = sampled(tmp_path, program, functions_of(program)["_Z3buyl"])
    names = sorted(name for name in counts(recording) if name.startswith("add"))
    assert names == ["add [namesakes.cc:13]", "add [namesakes.cc:6]"]
    shown = scorch("annotate", names[0], recording.path).stdout
    assert "in Till" in shown and "in Cart" not in shown


@pytest.mark.parametrize("debug", ["-g", "-g0"])
@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_folded_code_has_all_its_names(tmp_path, linker, debug):
    run(f"ld.{linker}", "--version")
    flags = [debug, "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"]
    program = compile_names(tmp_path, *flags, compiler="g++", source="namesakes.cc")
    functions = functions_of(program)
    recording = sampled(tmp_path, program, [*functions["_Z10first_twinl"], functions["main"][0]])
    twins = ["first_twin(long)", "second_twin(long)"]
    either = [{f"{a} [or {b}]"} for a, b in (twins, twins[::-1])]
    assert set(counts(recording)) - {"main"} in either
    for twin in ("first_twin", "second_twin"):
        assert set(counts(recording, "--focus", twin)) in either
        scorch("annotate", twin, recording.path)
    assert any("several names" in warning for warning in recording.report()["warnings"])


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_an_alias_is_not_folded_code(tmp_path, debug):
    program = compile_names(tmp_path, debug)
    recording = sampled(tmp_path, program, functions_of(program)["public_name"])
    assert list(counts(recording, "--no-inline")) == ["public_name"]


@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize("assembler", ["nasm", "yasm"])
def test_an_assembly_function_is_one_row(tmp_path, assembler, stripped):
    run(assembler, "-felf64", "-g", "dwarf2" if assembler == "yasm" else "-Fdwarf",
        WORKLOADS / "labels.asm", "-o", "a.o", cwd=tmp_path)
    run("gcc", "-shared", "a.o", "-o", "program", cwd=tmp_path)
    program = tmp_path / "program"
    blend, nothing, sharpen, helper = (
        symbols(program, name)[0] for name in ("blend", "blend.nothing", "sharpen", "helper")
    )
    code = {
        "blend": range(blend, nothing + 3),
        "sharpen": range(sharpen, helper),
        f"program+{helper:#x}" if stripped else "helper": range(helper, helper + 5),
    }
    if stripped:
        run("strip", program)
    recording = sampled(tmp_path, program, [address for part in code.values() for address in part])
    assert counts(recording) == {name: len(part) for name, part in code.items()}
    listing = scorch("annotate", "sharpen", recording.path, "--asm").stdout
    assert Counter(re.findall(r"\b(jns|ret|imul)\b", listing)) == {"jns": 1, "ret": 1}
