"""`scorch diff` on programs that spend known CPU times."""

import csv
import io
import json
import shutil
import subprocess

import pytest
from annotating import made_recording
from harness import Recording, scorch
from tolerance import between, seconds_range

USUAL = (200, 120, 80)


@pytest.fixture(scope="module")
def run(build, may_profile, tmp_path_factory):
    folder = tmp_path_factory.mktemp("diff")

    def record_once(times=USUAL, flags=(), rate=4000, name="three_parts", take=0):
        path = folder / "_".join(map(str, [*times, *flags, rate, name, take]))
        if not path.exists():
            program = shutil.copy(build("three_parts.c", *flags), folder / name)
            scorch("record", "-F", rate, "-o", path, program, *times)
        return path

    return record_once


def diff(*arguments, status=0):
    return json.loads(scorch("diff", *arguments, "--format", "json", status=status).stdout)


def changed(result):
    """The program's own functions that are marked; what the kernel does varies for real."""
    rows = [row for row in result["rows"] if not row["module"].startswith("[")]
    return {row["name"] for row in rows if row["significant"]}


def change(old_seconds, old, new_seconds, new):
    before = seconds_range(old_seconds, Recording(old))
    after = seconds_range(new_seconds, Recording(new))
    return between(after[0] / before[1] - 1, after[1] / before[0] - 1)


def row_of(result, name):
    (row,) = [row for row in result["rows"] if row["name"] == name]
    return row


OWN_CODE = ("--module", "three_parts")


def test_two_runs_of_one_program_raise_no_alarm(run):
    result = diff(run(), run(take=1), "--fail-above", 5, *OWN_CODE)
    assert changed(result) == set()
    assert not result["significant"]


def test_a_function_a_third_slower_is_found(run):
    old, new = run((300, 100, 50)), run((400, 100, 50))
    result = diff(old, new, "--fail-above", "10%", *OWN_CODE, status=3)
    assert changed(result) == {"first"}
    assert result["gate"]["functions"] == ["first"]
    assert result["rows"][0]["change"] == change(0.3, old, 0.4, new)
    assert "first (+" in scorch("diff", old, new, "--fail-above", 10, status=3).stderr
    scorch("diff", old, new, "--fail-above", 60, *OWN_CODE)
    scorch("diff", new, old, "--fail-above", 0, *OWN_CODE)
    assert "faster" in scorch("diff", new, old).stdout


def test_a_gate_says_when_only_the_noise_lets_a_rise_pass(run):
    old, new = run((100, 60, 40)), run()

    def codes(*options):
        result = diff(old, new, *OWN_CODE, "--noise", 400, "--fail-above", *options)
        return [caveat["code"] for caveat in result["caveats"]]

    assert "rise-within-noise" in codes(10)
    assert "rise-within-noise" not in codes(300)


def test_runs_at_different_rates_compare_by_time(run):
    old, new = run(), run(rate=1500)
    result = diff(old, new, *OWN_CODE)
    row = row_of(result, "first")
    assert row["old_samples"] > 2 * row["new_samples"]
    assert row["change"] == change(0.2, old, 0.2, new)
    assert changed(result) == set()


def test_shares_compare_runs_of_different_lengths(run):
    old, new = run(), run((100, 60, 40))
    assert changed(diff(old, new)) == {"first", "second", "third"}
    assert changed(diff(old, new, "--shares")) == set()


def test_functions_match_in_a_rebuilt_and_renamed_binary(run):
    result = diff(run(), run(flags=["-DSHIFT"], name="other_name"))
    for name in ("first", "second", "third"):
        row = row_of(result, name)
        assert (row["module"], row["presence"], row["significant"]) == ("other_name", "both", False)


@pytest.mark.parametrize(
    "old, new",
    [
        ("step.constprop.0", "step.isra.0.part.1"),
        ("_ZN3app4step17h0123456789abcdefE", "_ZN3app4step17hfedcba9876543210E"),
        ("_ZZ4mainENKUliE_clEi", "_ZZ4mainENKUliE0_clEi"),
    ],
)
def test_clones_hashes_and_lambda_numbers_do_not_matter(build, tmp_path, old, new):
    paths = []
    for symbol in (old, new):
        program = tmp_path / symbol
        renaming = ["objcopy", "--redefine-sym", f"first={symbol}"]
        subprocess.run([*renaming, build("three_parts.c", "-g0"), program], check=True)
        paths.append(made_recording(program, symbol, tmp_path))
    assert [(row["old_samples"], row["new_samples"]) for row in diff(*paths)["rows"]] == [(10, 10)]


def test_functions_of_one_run_keep_their_own_module(run, record, build):
    result = diff(run(), record(build("hot_line.c"), "own", 50).path)
    assert row_of(result, "first")["module"] == "three_parts"
    assert row_of(result, "grind")["module"] == "hot_line"


def test_a_renamed_function_is_shown_but_passes_the_gate(run):
    result = diff(run(), run(flags=["-DSECOND=renamed"]), "--fail-above", 5, *OWN_CODE)
    assert changed(result) == {"second", "renamed"}
    assert row_of(result, "second")["presence"] == "old"
    assert row_of(result, "renamed")["change"] is None


def test_unnamed_functions_match_only_within_one_build(run):
    stripped = run(flags=["-s"])
    same_build = diff(stripped, run((200, 240, 80), ["-s"]))
    assert [name[:14] for name in changed(same_build)] == ["three_parts+0x"]

    moved = diff(stripped, run(flags=["-s", "-DSHIFT"]), "--fail-above", 5, *OWN_CODE)
    assert changed(moved) == set()
    assert row_of(moved, "[unnamed code in three_parts]")["new_share"] > 0.95
    assert "unnamed-pooled" in [caveat["code"] for caveat in moved["caveats"]]


def test_csv_has_the_rows_of_json(run):
    text = scorch("diff", run(), run(take=1), "--format", "csv").stdout
    fields = ("name", "old_samples", "new_samples")
    assert [[row[field] for field in fields] for row in csv.DictReader(io.StringIO(text))] == [
        [str(row[field]) for field in fields] for row in diff(run(), run(take=1))["rows"]
    ]


def test_different_events_do_not_compare(run, record, build):
    faults = record(build("three_parts.c"), 1, 1, 1, options=["-e", "page-faults", "-c", 1]).path
    assert "do not compare" in scorch("diff", run(), faults, status=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [["a"], ["a", "b", "c"], *(["a", "b", "--fail-above", bad] for bad in ("-1", "nan", "5x"))],
)
def test_wrong_usage(arguments):
    scorch("diff", *arguments, status=2)
