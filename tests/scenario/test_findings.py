"""The first finding names a planted fault at its line, and its mended twin gets none."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from browser import export_page
from harness import SCORCH, WORKLOADS, scorch
from panes import ON_X86, TALL, findings, spelled
from recorder import ordinary_user, running

PLANTED = WORKLOADS / "planted"
SECONDS = 0.25


def planted(source, case):
    """The code and the line that the source's comment gives."""
    for number, line in enumerate((PLANTED / source).read_text().splitlines(), 1):
        if found := re.search(rf" fault: {case} (\S+)", line):
            return found[1], source, number


def first_finding(recording):
    first = recording.report()["findings"][0]
    return first["code"], os.path.basename(first["file"]), first["line"]


@pytest.mark.parametrize(
    "source, case",
    [
        ("first.c", "scratch_block"),
        ("first.c", "shifted_queue"),
        ("first.c", "byte_reads"),
        ("first.c", "fresh_mapping"),
        ("first.c", "pattern_each_time"),
        ("first.cc", "by_value"),
        ("first.cc", "thrown"),
        ("first.cc", "searched_vector"),
    ],
)
def test_a_fault_is_named_at_its_line_and_its_twin_is_not(record, build, source, case):
    program = build(f"planted/{source}")
    assert first_finding(record(program, case, SECONDS)) == planted(source, case)
    assert record(program, case, SECONDS, "mended").report()["findings"] == []


@pytest.mark.parametrize("case", ["byte_reads", "fresh_mapping"])
def test_the_kernels_time_is_explained_without_samples_of_it(build, case):
    with ordinary_user() as user:
        program = user.copy(build("planted/first.c"))
        recording = user.record(program, case, 2 * SECONDS, options=["-F", 4000])
        assert first_finding(recording) == planted("first.c", case)
        assert recording.report()["findings"][0]["estimated"]


@ON_X86
@pytest.mark.parametrize("case", ["shifted_queue", "name_lookup"])
def test_the_c_library_needs_no_debug_package(record, build, tmp_path, case):
    found = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    # With another build ID and no link, the copy has no debug file.
    note = b"\x14\0\0\0\x03\0\0\0GNU\0"
    before, _, after = Path(found).read_bytes().partition(note)
    copy = before + note + bytes(range(20)) + after[20:]
    (tmp_path / "libc.so.6").write_bytes(copy.replace(b".gnu_debuglink", b".gnu_nothingto"))
    program = ["env", f"LD_LIBRARY_PATH={tmp_path}", build("planted/first.c")]
    recording = record(*program, case, SECONDS)
    assert recording.rows()[0]["name"] in ("memcpy", "memmove", "strcmp")
    assert first_finding(recording) == planted("first.c", case)


def test_large_reads_are_not_small_system_calls(record):
    def codes(size, count):
        command = ["dd", "if=/dev/zero", "of=/dev/null", f"bs={size}", f"count={count}"]
        return [finding["code"] for finding in record(*command).report()["findings"]]

    assert codes(1, 1_000_000) == ["small-system-calls"]
    assert codes("1M", 5000) == []


@ON_X86
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_unoptimised_build_is_found_without_debug_information(record, build, compiler):
    def found(*flags):
        program = build("planted/first.c", "-g0", *flags, compiler=compiler)
        report = record(program, "unoptimised", 0.15).report()
        return [(finding["code"], finding["function"]) for finding in report["findings"]]

    assert found("-O0") == [("unoptimised-build", "unoptimised")]
    assert found("-O1", "-fno-omit-frame-pointer") == []


def test_text_json_and_the_page_agree_and_the_command_works(record, build, page, tmp_path):
    recording = record(build("planted/first.c"), "scratch_block", SECONDS)
    (finding,) = recording.report()["findings"]
    for part in "text", "place", "advice", "command":
        assert finding[part] in scorch("report", recording.path).stdout
    page.view(export_page(recording.path), viewport=TALL)
    assert findings(page) == [spelled(finding)]
    page.click("#findings .finding")
    assert page.state()["at"].endswith(f".n{finding['line']}")
    path = {**os.environ, "PATH": f"{SCORCH.parent}:{os.environ['PATH']}"}
    subprocess.run(finding["command"], shell=True, check=True, cwd=tmp_path, env=path)
    assert "scratch_block" in scorch("report", "--view", "heap", cwd=tmp_path).stdout


def test_a_command_with_a_masked_secret_is_not_offered(record):
    recording = record("sh", "-c", "sleep 0.5", "--password=hunter2")
    (finding,) = recording.report()["findings"]
    assert finding["code"] == "mostly-waiting"
    assert finding["command"] is None and "-A waits" in finding["advice"]


def test_a_program_that_is_only_kept_from_the_cpu_is_not_waiting(record, build):
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    rival = [*pinned, sys.executable, "-c", "while True: pass"]
    with running(*rival), running(*rival), running(*rival):
        program = build("planted/first.c")
        report = record(*pinned, program, "unoptimised", 0.15).report()
    assert report["cpu_ns"] < report["duration_ns"] / 2
    assert report["findings"] == []
