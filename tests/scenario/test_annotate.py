"""`scorch annotate` on programs whose hot line is known."""

import json
import os
import re
import subprocess

import pytest
from annotating import annotate, hottest, line_marked, made_recording
from harness import scorch
from pytest import approx
from tolerance import share


@pytest.fixture(scope="module")
def recorded(build, may_profile, tmp_path_factory):
    folder = tmp_path_factory.mktemp("annotate")

    def record_once(workload, *arguments):
        path = folder / "-".join([workload, *arguments])
        if not path.exists():
            scorch("record", "-F", 4000, "-o", path, build(workload), *arguments)
        return path

    return record_once


@pytest.fixture
def own(recorded):
    return recorded("hot_line.c", "own", "150")


@pytest.fixture
def inlined(recorded):
    return recorded("hot_line.c", "inlined", "150")


@pytest.fixture
def same_names(recorded):
    return recorded("same_names.cc")


def test_samples_fall_on_the_hot_line_of_the_hottest_function(own):
    result = annotate(own)
    line = hottest(result["lines"])
    assert result["name"] == "grind"
    assert line["file"].endswith("/hot_line.c")
    assert line["line"] == line_marked("own hot line")
    assert line["text"].endswith("/* own hot line */")
    assert line["share"] > 0.7


def test_lines_and_instructions_add_up_to_the_report(own):
    result = annotate("grind", own)
    rows = json.loads(scorch("report", own, "--view", "flat", "--format", "json").stdout)["rows"]
    expected = next(row["self_samples"] for row in rows if row["name"] == "grind")
    assert sum(line["samples"] for line in result["lines"]) == expected
    assert sum(instruction["samples"] for instruction in result["instructions"]) == expected


def test_inlined_code_stands_under_the_line_that_calls_it(inlined):
    lines = annotate("host", inlined)["lines"]
    line = hottest(lines)
    caller = lines[line["inlined_at"]]
    assert (line["function"], line["line"]) == ("stir", line_marked("inlined hot line"))
    assert (caller["function"], caller["line"]) == ("host", line_marked("inlining line"))
    assert caller["samples"] < line["samples"] <= caller["total_samples"]
    text = scorch("annotate", "host", inlined, "--source").stdout
    assert re.search(r"inlining line.*\n.*inlined stir.*\n(.*\n)?.*inlined hot line", text)


def test_without_inlines_the_calling_line_has_the_samples(inlined):
    line = hottest(annotate("host", inlined, "--no-inline")["lines"])
    assert line["line"] == line_marked("inlining line")


def test_a_function_that_exists_only_inlined(inlined):
    result = annotate("stir", inlined)
    assert [(part["name"], part["inlined"]) for part in result["parts"]] == [("host", True)]
    assert hottest(result["lines"])["line"] == line_marked("inlined hot line")
    assert "return" not in {instruction["flow"] for instruction in result["instructions"]}


def test_calls_are_named_and_carry_their_totals_once_under_recursion(recorded):
    result = annotate("caller", recorded("hot_line.c", "calls", "400"))
    totals = {line["line"]: line["total_share"] for line in result["lines"] if line["has_code"]}
    assert totals[line_marked("three quarters")] == share(0.75, 1600)
    assert totals[line_marked("one quarter")] == share(0.25, 1600)
    assert totals[line_marked("recursing line")] == approx(1, abs=0.02)
    calls = [each for each in result["instructions"] if each["text"].endswith("<grind>")]
    assert sum(call["total_share"] for call in calls) == approx(1, abs=0.02)


def test_each_layout_shows_what_was_asked_for(own):
    def shown(*flags):
        text = scorch("annotate", own, *flags).stdout
        return text.count("own hot line") > 0, "Address" in text, text.count("usually lands")

    assert shown() == (True, True, 1)
    assert shown("--source") == (True, False, 0)
    assert shown("--asm") == (False, True, 1)
    assert shown("--source", "--asm") == (True, True, 1)


def test_several_recordings_of_one_build_add_up(own):
    assert annotate(own, own)["self_samples"] == 2 * annotate(own)["self_samples"]


def test_of_two_builds_one_is_shown_with_a_warning(own, build, record):
    other = record(build("hot_line.c", "-O1"), "own", 30).path
    result = annotate("grind", own, other)
    assert "several-builds" in [caveat["code"] for caveat in result["caveats"]]
    assert result["self_samples"] == annotate("grind", own)["self_samples"]


@pytest.mark.parametrize("name", ["lookup", "LOOKUP", "Table::lookup", "lookup@same_names.cc"])
def test_a_short_name_finds_a_cxx_function(same_names, name):
    assert annotate(name, same_names)["name"].startswith("shapes::Table<long>::lookup")


def test_an_ambiguous_name_lists_the_choices(same_names):
    listed = scorch("annotate", "scale", same_names, status=2).stderr
    choices = dict(re.findall(r"^ +(\d) +\S+%  (\S+)", listed, re.M))
    assert set(choices.values()) == {"shapes::scale(int)", "shapes::scale(double)"}
    for number, name in choices.items():
        assert annotate("scale", same_names, "--pick", number)["name"] == name
    assert annotate("scale(double)", same_names)["name"] == "shapes::scale(double)"
    scorch("annotate", "scale", same_names, "--pick", 3, status=2)


def test_a_slip_gets_a_suggestion(own):
    assert " grind " in scorch("annotate", "grnid", own, status=1).stderr
    assert "scorch report" in scorch("annotate", "nothing_like_it", own, status=1).stderr


def test_a_stripped_program_has_instructions_and_says_why_no_more(build, record):
    path = record(build("hot_line.c", "-s"), "own", 60).path
    result = annotate(path)
    assert result["name"].startswith("hot_line+0x")
    assert result["lines"] == []
    assert sum(each["samples"] for each in result["instructions"]) == result["self_samples"] > 0
    assert "no line information" in scorch("annotate", path, "--source").stdout


def test_att_and_intel_syntax(build, tmp_path):
    program = build("hot_line.c", compiler="x86_64-linux-gnu-gcc")
    path = made_recording(program, "grind", tmp_path)
    assert re.search(r"imul +%r\w+, %r\w+", scorch("annotate", path, "--all").stdout)
    intel = scorch("annotate", path, "--all", "--syntax", "intel").stdout
    assert re.search(r"imul +r\w+, r\w+", intel)


def test_a_loop_has_an_arrow_and_cold_code_folds(build, tmp_path):
    path = made_recording(build("split.c", "-O1"), "f50", tmp_path)
    text = scorch("annotate", path, "--asm", env={"LC_ALL": "C"}).stdout
    assert re.search(r",> .*\n(.*\| .*\n)+.*`- ", text)

    path = made_recording(build("hot_line.c"), "grind", tmp_path)
    folded = scorch("annotate", path, "--asm").stdout
    count = len(annotate(path)["instructions"])
    hidden = sum(map(int, re.findall(r"(\d+) instructions", folded)))
    assert hidden > 40
    assert len(re.findall(r"^.{9} *[0-9a-f]{3,} ", folded, re.M)) + hidden == count
    assert " instructions" not in scorch("annotate", path, "--asm", "--all").stdout


@pytest.mark.parametrize(
    "compiler, flags, multiply",
    [
        ("aarch64-linux-gnu-gcc", [], "mul|madd"),
        ("arm-linux-gnueabihf-gcc", ["-mthumb"], "umull"),
        ("arm-linux-gnueabihf-gcc", ["-marm"], "umull"),
    ],
)
def test_arm_code_is_annotated_on_any_host(build, tmp_path, compiler, flags, multiply):
    program = tmp_path / "program"
    subprocess.run(["cp", build("hot_line.c", *flags, compiler=compiler), program], check=True)
    grind = made_recording(program, "grind", tmp_path)
    caller = made_recording(program, "caller", tmp_path)
    program.unlink()
    result = annotate(grind)
    multiplies = [each for each in result["instructions"] if re.match(multiply, each["text"])]
    assert len(multiplies) >= 16
    assert result["lines"][multiplies[5]["line_index"]]["line"] == line_marked("own hot line")
    assert any(each["text"].endswith("<grind>") for each in annotate(caller)["instructions"])


def test_only_arm_code_needs_capstone(build, tmp_path):
    for version in 4, 5, 6:
        (tmp_path / f"libcapstone.so.{version}").write_text("not a library")
    env = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    for compiler, is_told in ("x86_64-linux-gnu-gcc", False), ("aarch64-linux-gnu-gcc", True):
        recording = made_recording(build("hot_line.c", compiler=compiler), "grind", tmp_path)
        result = scorch("annotate", recording, "--asm", env=env)
        assert ("Capstone is not installed" in result.stdout + result.stderr) == is_told
        assert (".inst" in result.stdout) == is_told
