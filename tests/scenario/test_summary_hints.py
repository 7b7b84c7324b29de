"""The summary's own lines and suggested commands, on profiles whose figures are made up."""

import json
import shlex
import subprocess

import pytest
from harness import scorch
from recorder import FAST
from test_pprof_input import profile


SOURCE = """
int main(void) { return 0; }
int copy(void) { return 1; }
#line 1 "/usr/include/sort.h"
int msort_with_tmp(void) { return 2; }
"""
BUILD_ID = "5c" * 20


def write_profile(folder, debug_option, samples):
    """A pprof file of addresses in a real program. A stack is of its functions, leaf first."""
    (folder / "my app.c").write_text(SOURCE)
    options = [debug_option, "-no-pie", f"-Wl,--build-id=0x{BUILD_ID}"]
    subprocess.run(["gcc", *options, "my app.c", "-o", "app"], cwd=folder, check=True)
    listing = subprocess.check_output(["nm", "--defined-only", folder / "app"], text=True)
    starts = {name: int(start, 16) for start, _, name in map(str.split, listing.splitlines())}
    stacks = [((count,), [starts[name] + 4 for name in stack]) for count, stack in samples]
    mapping = 0x400000, 0, str(folder / "app"), BUILD_ID
    (folder / "app.pb").write_bytes(profile([("samples", "count")], stacks, mapping))
    return folder / "app.pb"


@pytest.fixture(scope="module")
def sorting(tmp_path_factory):
    samples = [(604, ["msort_with_tmp", "main"]), (396, ["main"])]
    return write_profile(tmp_path_factory.mktemp("sorting"), "-g", samples)


def own_rows(text):
    return text[text.index("Own line"):].split("\n\n")[0].split("\n")[1:]


@pytest.mark.parametrize("width", [42, 44, 48, 100])
def test_a_narrow_table_cuts_the_callee_and_not_its_share(sorting, width):
    (row,) = own_rows(scorch("report", sorting, "--width", width).stdout)
    assert row.endswith(" 60.4%") and len(row) <= width


@pytest.mark.parametrize(("in_library", "is_shown"), [(30, False), (600, True)])
def test_code_without_lines_has_own_lines_only_if_libraries_matter(tmp_path, in_library, is_shown):
    samples = [(1000 - in_library, ["main"]), (in_library, ["msort_with_tmp", "copy"])]
    text = scorch("report", write_profile(tmp_path, "-g0", samples)).stdout
    assert ("Own line" in text) == is_shown


def test_a_pattern_of_own_code_that_matches_nothing_is_an_error(sorting):
    refusal = scorch("report", sorting, "--own", "--own-code", "my ap.c", status=1)
    assert "--own-code 'my ap.c' matches no code" in refusal.stderr and not refusal.stdout
    assert "main" in scorch("report", sorting, "--own-code", "other", "--own-code", "my app").stdout


@pytest.mark.parametrize(
    "filters", [["--own-code", "my app"], ["--focus", "msort|copy", "--no-inline"]]
)
def test_the_next_commands_keep_the_filters(sorting, filters):
    text = scorch("report", sorting, *filters).stdout
    lines = text[text.index("\nNext"):].strip().removeprefix("Next").split("\n")
    commands = [shlex.split(line, comments=True) for line in lines]
    assert len(commands) > 1
    assert all(words[2:][:len(filters) + 1] == [str(sorting), *filters] for words in commands)


def test_a_hint_names_the_recording_and_annotate_takes_a_function_after_it(record, build):
    recording = record(build("split.c", "-g0"), options=FAST)
    command = f"`scorch resolve {recording.path}`"
    assert command in scorch("report", recording.path, "--by", "line").stdout
    shown = scorch("annotate", recording.path, "main").stdout
    assert shown.startswith("main in ") and command in shown
    missing = scorch("annotate", recording.path, "missing.scorch", status=1)
    assert "missing.scorch: cannot open" in missing.stderr


def test_the_closing_summary_in_json_is_the_last_line(tmp_path, may_profile):
    options = ["-q", "--format", "json", "-o", tmp_path / "run.scorch"]
    result = scorch("record", *options, "--", "sh", "-c", "printf 'an unfinished line' >&2")
    theirs, ours = result.stderr.splitlines()
    assert theirs == "an unfinished line" and json.loads(ours)["exit_status"] == 0
