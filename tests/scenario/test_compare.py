"""`scorch compare`, and `scorch diff` on repeats. Folded text gives runs with chosen figures."""

import json
import os
import shlex
import signal
import subprocess

import pytest
from harness import SCORCH, scorch
from pytest import approx
from recorder import FAST, wait_until

WOBBLE = [1.00, 1.01, 0.99, 1.005, 0.995, 1.00]


def answer(*arguments, status=0):
    return json.loads(scorch(*arguments, "--format", "json", status=status).stdout)


def row_of(result, name):
    (row,) = [row for row in result["rows"] if row["name"] == name]
    return row


def codes(result):
    return [caveat["code"] for caveat in result["caveats"]]


@pytest.fixture
def side(tmp_path):
    def write_runs(name, stacks, speeds=WOBBLE):
        for i, speed in enumerate(speeds):
            lines = [f"{stack} {round(count * speed)}\n" for stack, count in stacks.items()]
            (tmp_path / f"{name}{i}.folded").write_text("".join(lines))
        return tmp_path / f"{name}*.folded"

    return write_runs


USUAL = {"main;hot": 50000, "main;parse": 30000, "main;emit": 20000}


def test_repeats_give_means_however_many_a_side_has(side):
    old, new = side("old", USUAL, WOBBLE[:3]), side("new", USUAL)
    result = answer("diff", old, new, "--fail-above", 5)
    assert (result["old_runs"], result["new_runs"]) == (3, 6)
    assert result["change"] == approx(0, abs=1e-4) and not result["significant"]
    assert row_of(result, "hot")["old_weight"] == row_of(result, "hot")["new_weight"] == 50000
    assert result["gate"]["decided"] and "not-by-turns" in codes(result)


def test_repeats_show_a_change_that_one_run_cannot(side):
    slower = {**USUAL, "main;hot": 55000}
    result = answer("diff", side("old", USUAL), side("new", slower), "--fail-above", 3, status=3)
    hot = row_of(result, "hot")
    assert hot["change"] == approx(0.1) and 0 < hot["change_low"] < 0.1 < hot["change_high"]
    assert result["gate"]["functions"] == ["hot"] and result["cause"]["name"] == "hot"
    assert row_of(result, "main")["total_change"] == approx(0.05)

    slightly = {**USUAL, "main;hot": 52000}
    run = scorch("diff", side("a", USUAL, [1]), side("b", slightly, [1]), "--fail-above", 3)
    assert "one run a side cannot tell" in run.stdout and "undecided" in run.stderr


def test_a_wide_spread_leaves_the_gate_undecided_and_says_so(side):
    old, new = side("old", USUAL, [0.7, 1, 1.3]), side("new", USUAL, [0.8, 1.1, 1.4])
    run = scorch("diff", old, new, "--fail-above", 2, "--format", "json")
    result = json.loads(run.stdout)
    assert not result["significant"] and not result["gate"]["decided"]
    assert "undecided" in run.stderr


def test_a_function_that_got_faster_does_not_make_the_others_slower(side):
    faster = {**USUAL, "main;hot": 25000}
    result = answer("diff", side("old", USUAL), side("new", faster), "--fail-above", 1)
    assert [row["name"] for row in result["rows"] if row["significant"]] == ["hot"]


def test_code_that_was_only_inlined_is_no_change(side):
    apart = {"main;walk": 10000, "main;walk;step": 30000, "main;walk;step;add": 9000, "main": 5000}
    inlined = {"main;walk": 49000, "main": 5000}
    for speeds in (WOBBLE, [1]):
        sides = [side(f"a{len(speeds)}-", apart, speeds), side(f"b{len(speeds)}-", inlined, speeds)]
        for pair in (sides, sides[::-1]):
            result = answer("diff", *pair, "--fail-above", 1)
            assert not any(row["significant"] for row in result["rows"])
            moved = {row["name"] for row in result["rows"] if row["moved"]}
            assert moved == {"walk", "step", "add"}


def test_the_cause_is_the_innermost_function_around_most_of_the_change(side):
    def with_rows(count):
        return {"main;other": 60000, **{f"main;load;rows;part{i}": count for i in range(8)}}

    result = answer("diff", side("old", with_rows(2000)), side("new", with_rows(5000)))
    assert result["cause"]["name"] in ("load", "rows")
    assert result["cause"]["change"] == approx(1.5)


def test_a_kernel_function_alone_never_fails_the_gate(side):
    old = side("old", {"main;work": 96000, "main;clear_page_[k]": 2000})
    new = side("new", {"main;work": 96000, "main;clear_page_[k]": 4000})
    assert answer("diff", old, new, "--fail-above", 5)["gate"]["functions"] == []


def test_markdown_keeps_names_as_text(side):
    name = "a|b`[x](y)@someone"
    old = side("old", {f"main;{name}": 5000, "main;b": 9000})
    new = side("new", {f"main;{name}": 9000, "main;b": 9000})
    text = scorch("diff", old, new, "--format", "markdown", "--fail-above", 5, status=3).stdout
    assert "The gate of 5% **fails**" in text and "**+80%**" in text
    table = [line.replace("\\|", "") for line in text.split("\n") if line.startswith("|")]
    assert {line.count("|") for line in table} == {7}
    assert all(line.count("`") % 2 == 0 for line in text.split("\n"))


def test_the_answer_leads_with_own_code_and_not_with_the_library(record, build):
    old, new = (
        record(build("uses_libraries.cc", "-O0", f"-DLOOK_UP_PARTS={parts}"), options=FAST).path
        for parts in (1, 4)
    )
    result = answer("diff", old, new, "--fail-above", 20, status=3)
    assert result["cause"]["name"] == "look_up" and result["gate"]["functions"][0] == "look_up"
    assert row_of(result, "look_up")["total_significant"]
    text = scorch("diff", old, new).stdout
    assert "look_up changed most, with the libraries that it calls" in text.split("\n")[0]
    assert sum("std::" in line for line in text.split("\n")) <= 3


@pytest.mark.parametrize("options", [[], ["-A", "waits"]], ids=["plain", "waits"])
def test_a_program_that_only_waits_longer_fails_the_gate(record, options):
    old, new = (record("sleep", time, options=options).path for time in ("0.01", "1.5"))
    result = answer("diff", old, new, "--fail-above", 10, status=3)
    assert result["elapsed"]["significant"] and result["elapsed"]["new_ns"] > 1.5e9
    assert result["waited"] and result["gate"]["elapsed"]
    assert "different-commands" in codes(result)
    assert (result["event"] == "wall") == bool(options)
    changed = [row["name"] for row in result["rows"] if row["significant"]]
    assert any("sleep" in name for name in changed) == bool(options)


def test_two_versions_of_a_script_are_matched_whatever_their_names(record, tmp_path):
    # Each version also has the top level of a module, which goes by the same name.
    (tmp_path / "helper.py").write_text("sum(range(3_000_000))\n")
    paths = []
    for name in "v1.py", "v2.py":
        (tmp_path / name).write_text("import helper\nsum(range(3_000_000))\n")
        paths.append(record("/usr/bin/python3", "-S", tmp_path / name, options=FAST).path)
    rows = [row for row in answer("diff", *paths)["rows"] if row["name"] == "<module>"]
    assert {row["file"]: row["presence"] for row in rows if row["file"][0] in "vh"} == {
        "v2.py": "both",
        "helper.py": "both",
    }


def test_a_function_that_begins_to_wait_is_not_called_new(record, tmp_path):
    script = tmp_path / "serve.py"
    script.write_text(
        "import sys, time\n"
        "def work(): sum(range(3_000_000))\n"
        "def serve(waits): work(); waits and time.sleep(1.5)\n"
        "serve(sys.argv[1:])\n"
    )
    old, new = (
        record("/usr/bin/python3", "-S", script, *words, options=["-A", "waits"]).path
        for words in ([], ["wait"])
    )
    run = scorch("diff", old, new, "--fail-above", 10, status=3)
    assert "serve changed most" in run.stdout and "it is new" not in run.stdout
    assert "serve (" in run.stderr and "serve (new)" not in run.stderr


def test_different_rates_are_pointed_out(record):
    slow, fast = (record("sleep", "0.01", options=["-F", rate]).path for rate in ("999", "4999"))
    assert "different-rates" in codes(answer("diff", slow, fast))
    assert "different-rates" not in codes(answer("diff", fast, fast))


def test_compare_gives_no_advice_about_files_that_it_removes(build, may_profile):
    command = f"{build('three_parts.c', '-s')} 20 1 1"
    caveats = answer("compare", "--runs", 1, command, command)["caveats"]
    hints = [caveat["hint"] for caveat in caveats if caveat["code"] == "no-symbols"]
    assert hints and all("scorch compare" in hint and ".scorch" not in hint for hint in hints)


def test_compare_runs_by_turns_and_names_the_function(build, may_profile, tmp_path):
    log, kept = tmp_path / "order", tmp_path / "kept 100%"
    program = build("three_parts.c")
    old, new = (
        f"echo {name} >>{shlex.quote(str(log))}; {program} {time} 20 10"
        for name, time in (("old", 20), ("new", 60))
    )
    result = answer("compare", "--runs", 6, "--fail-above", 20, "-o", kept, old, new, status=3)
    assert log.read_text().split() == ["old", "new"] + ["old", "new", "new", "old"] * 3
    assert (result["old_runs"], result["new_runs"], result["paired"]) == (6, 6, True)
    assert result["cause"]["name"] == "first" and "different-commands" not in codes(result)
    assert answer("diff", kept / "old", kept / "new")["rows"] == result["rows"]
    assert "remove it" in scorch("compare", "-o", kept, "true", "true", status=1).stderr
    assert len(list(kept.glob("*/*.scorch"))) == 12


def test_compare_stops_by_itself_once_the_answer_is_clear(build, may_profile, tmp_path):
    old, new = (f"{build('three_parts.c')} {time} 1 1" for time in (10, 60))
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    run = scorch("compare", "--time-limit", "1h", old, new, "--format", "json", env=environment)
    assert 6 <= json.loads(run.stdout)["new_runs"] < 100
    assert list(tmp_path.iterdir()) == []


def test_a_command_that_fails_ends_the_comparison_with_its_output(may_profile):
    run = scorch("compare", "true", "sh -c 'echo out of luck; exit 7'", status=1)
    assert "out of luck" in run.stderr and "status 7" in run.stderr and not run.stdout
    assert "no-such-program" in scorch("compare", "no-such-program", "true", status=1).stderr


def test_an_interrupted_comparison_answers_from_the_pairs_that_it_has(may_profile, tmp_path):
    options = ["--runs", "1000", "--format", "json", "-o", tmp_path]
    command = [SCORCH, "compare", *options, "true", "true"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        wait_until((tmp_path / "new" / "0004.scorch").exists, "three pairs")
        process.send_signal(signal.SIGTERM)
        result = json.loads(process.communicate()[0])
    assert process.returncode == 128 + signal.SIGTERM
    assert result["old_runs"] == result["new_runs"] == len(list(tmp_path.glob("old/*"))) >= 3


@pytest.mark.parametrize("arguments", [["a"], ["a", "b", "c"], ["'a", "b"], ["", "b"]])
def test_wrong_usage(arguments):
    scorch("compare", *arguments, status=2)
