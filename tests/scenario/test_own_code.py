"""--own and --own-code: whose code a frame is, and where the rest is charged."""

import json
import shutil

import pytest
from harness import WORKLOADS, Recording, scorch
from recorder import FAST
from tolerance import sampled_seconds

SOURCE = WORKLOADS / "uses_libraries.cc"
PARTS = ["look_up", "measure", "slow_order"]


def line_of(comment):
    return 1 + next(i for i, line in enumerate(SOURCE.read_text().split("\n")) if comment in line)


@pytest.fixture(scope="module", params=[[], ["-O0"], ["-static"]], ids=["O2", "O0", "static"])
def mixed(request, tmp_path_factory, build, may_profile):
    path = tmp_path_factory.mktemp("own") / "run.scorch"
    program = build(SOURCE.name, *request.param)
    return Recording(path, scorch("record", *FAST, "-o", path, "--", program))


def test_libraries_and_headers_are_charged_to_the_own_caller(mixed):
    rows = {row["name"]: row for row in mixed.rows("--own")}
    but_clock = {row["name"]: row for row in mixed.rows("--own", "--ignore", r"^now\b")}
    for part in PARTS:
        assert rows[part]["total_weight"] / 1e9 == sampled_seconds(0.1, mixed)
        assert but_clock[part]["self_weight"] > 0.9 * but_clock[part]["total_weight"]
    assert sum(row["self_samples"] for row in rows.values()) == mixed.info()["samples"]


def test_a_callback_stands_right_under_the_own_code_that_called_the_library(mixed):
    stacks = [stack[1:] for stack in mixed.stacks("--own") if stack[-1] == "slow_order"]
    assert stacks == [("main", "slow_order")]


def test_filters_see_the_frames_that_are_not_shown(mixed):
    top = mixed.rows("--own", "--by", "line", "--focus", "strlen")[0]
    assert (top["name"], top["line"]) == ("measure", line_of("// in libc"))
    callers = mixed.report("--view", "callers", "--own", "--focus", "strlen")["rows"]
    assert [row["name"] for row in callers[:2]] == ["measure", "main"]


def test_the_line_that_uses_a_header_gets_its_time(mixed):
    top = mixed.rows("--own", "--by", "line", "--focus", "^look_up$")[0]
    assert (top["file"], top["line"]) == (str(SOURCE), line_of("// in the headers"))


def test_a_pattern_replaces_the_guess(record, build):
    recording = record(build(SOURCE.name), options=FAST)
    # The loader and the kernel have a strlen too, with no frame of libc above it.
    rows = recording.rows("--own", "--own-code", "libc.so", "--focus", "^measure$")
    assert "strlen" in rows[0]["name"] or rows[0]["name"].startswith("libc")
    assert {row["module"] for row in rows} == {"libc.so.6"}


def test_an_installed_program_counts_as_own_and_its_libraries_do_not(record, tmp_path):
    if not shutil.which("/usr/bin/xz"):
        pytest.skip("xz is not installed")
    shutil.copy("/usr/bin/bash", tmp_path / "input")
    recording = record("/usr/bin/xz", "-T1", tmp_path / "input", options=FAST)
    assert recording.rows("--by", "module")[0]["name"].startswith("liblzma")
    own = recording.rows("--by", "module", "--own")[0]
    assert own["name"] == "xz" and own["self_share"] > 0.9


def test_the_summary_leads_from_the_hottest_function_to_the_own_line(record, build):
    recording = record(build(SOURCE.name, "-O0", "-DLOOK_UP_PARTS=0"), options=FAST)
    line = next(row for row in recording.report()["own_lines"] if row["function"] == "measure")
    assert (line["file"], line["line"]) == (str(SOURCE), line_of("// in libc"))
    assert "strlen" in line["callee"] or line["callee"].startswith("libc")
    assert f"{SOURCE.name}:{line['line']}" in scorch("report", recording.path).stdout


def test_a_bare_annotate_shows_own_code(record, build):
    recording = record(build(SOURCE.name, "-O0", "-DLOOK_UP_PARTS=4"), options=FAST)
    shown = scorch("annotate", recording.path, "--ignore", "slow_order").stdout
    assert shown.startswith("look_up in ") and "// in the headers" in shown


def test_the_hottest_path_keeps_every_own_frame(record, tmp_path):
    names = [f"a_rather_long_name_for_step_{i}" for i in range(12)]
    calls = [f"def {name}(): {callee}()" for name, callee in zip(names, [*names[1:], "spin"])]
    script = tmp_path / "deep.py"
    script.write_text("\n".join([*calls, "def spin(): sum(range(10**7))", f"{names[0]}()"]))
    text = scorch("report", record("/usr/bin/python3", script).path, "--width", 100).stdout
    path = text[text.index("Hottest path"):].split("\n\n")[0]
    assert all(name in path for name in ["<module>", *names])
    assert max(map(len, path.split("\n"))) <= 100


@pytest.fixture(scope="module")
def templates(tmp_path_factory, build, may_profile):
    path = tmp_path_factory.mktemp("long") / "run.scorch"
    options = ["-q", "--format", "json", *FAST, "-o", path]
    return Recording(path, scorch("record", *options, "--", build("long_names.cc", "-O0")))


def test_the_closing_summary_in_json_is_small_whatever_the_names(templates):
    summary = json.loads(templates.result.stderr)
    assert len(templates.result.stderr) < 20_000 and not templates.result.stdout
    assert len(summary["rows"]) == 10 and summary["own_lines"] and "findings" in summary
    assert summary["rows"] == templates.report("--top", 10)["rows"]
    assert max(len(row["name"]) for row in templates.rows()) > 2000


def test_width_shortens_names_in_a_pipe(templates):
    tree = scorch("report", templates.path, "--view", "tree", "--width", 120).stdout
    assert max(map(len, tree.split("\n"))) <= 120 and "main" in tree


def test_comm_matches_a_name_that_the_kernel_cut(record, build, tmp_path):
    program = shutil.copy(build(SOURCE.name), tmp_path / "a_program_with_a_long_name")
    recording = record(program)
    assert recording.rows("--comm", "a_program_with_a_long_name")
    scorch("report", recording.path, "--comm", "a_program_with", status=1)


def test_a_profile_of_a_build_says_which_file_was_slow(record, tmp_path):
    recording = record("g++", "-O1", "-c", SOURCE, "-o", tmp_path / "out.o")
    text = scorch("report", recording.path, "--view", "flat", "--by", "process", "--width", 120)
    assert [line for line in text.stdout.split("\n") if "cc1plus" in line and SOURCE.name in line]
