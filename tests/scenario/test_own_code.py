"""--own and --own-code: whose code a frame is, and where the rest is charged."""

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
    for part in PARTS:
        assert rows[part]["total_weight"] / 1e9 == sampled_seconds(0.1, mixed)
        assert rows[part]["self_weight"] > 0.9 * rows[part]["total_weight"]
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
    rows = recording.rows("--own", "--own-code", "libc.so", "--focus", "strlen")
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
