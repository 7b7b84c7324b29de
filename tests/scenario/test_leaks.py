"""`record -A heap`: estimates, leaks, the peak and live bytes, on the known answers of leaks.c."""

import csv
import json

import pytest
from browser import export_page
from harness import WORKLOADS, Recording, scorch
from panes import TALL, table
from test_heap_harm import EXACT, SAMPLED, served
from tolerance import count


SOURCE = (WORKLOADS / "leaks.c").read_text().split("\n")
LEAK_LINE = next(number for number, line in enumerate(SOURCE, 1) if "/* the leak */" in line)
LEAKED, CACHE, SPIKE = 2000 * 500, 4000 * 2000, 30 << 20


@pytest.fixture(scope="module")
def runs(build, tmp_path_factory, may_profile):
    folder = tmp_path_factory.mktemp("leaks")

    def recorded(mode, options):
        path = folder / f"{mode}{len(options)}.scorch"
        if not path.exists():
            command = ["record", "-o", path, *options, "--", build("leaks.c"), mode]
            scorch(*command, status=137 if mode == "is_killed" else 0)
        return Recording(path)

    return recorded


def by_function(report):
    return {row["function"]: row for row in report["rows"]}


def test_the_leak_is_exact_and_alone(runs):
    report = runs("exits", EXACT).report("--view", "leaks")
    (leak,) = report["rows"]
    assert leak["site"].startswith(f"look_up (leaks.c:{LEAK_LINE}) → ") and "strdup" in leak["site"]
    assert (leak["function"], leak["line"]) == ("look_up", LEAK_LINE)
    assert (leak["bytes"], leak["blocks"], report["estimated"]) == (LEAKED, 2000, False)
    assert report["library_bytes"] > 0  # the buffer of stdout


def test_a_sampled_leak_is_labelled_and_is_a_finding(runs):
    run = runs("exits", SAMPLED)
    report = run.report("--view", "leaks")
    (leak,) = report["rows"]
    assert report["estimated"] and leak["seen_blocks"] < 2000
    assert leak["seen_blocks"] * LEAKED / leak["bytes"] == count(leak["seen_blocks"])
    result = scorch("report", run.path, "--view", "leaks")
    assert "about " in result.stdout and "are estimates" not in result.stderr
    (finding,) = (finding for finding in run.report()["findings"] if finding["code"] == "leak")
    assert (finding["function"], finding["line"], finding["estimated"]) == (
        "look_up",
        LEAK_LINE,
        True,
    )


def test_of_a_program_that_was_killed_what_grows_comes_first(runs):
    leak, cache = runs("is_killed", EXACT).report("--view", "leaks")["rows"]
    assert (leak["function"], leak["bytes"], leak["growing"]) == ("look_up", LEAKED, True)
    assert (cache["function"], cache["bytes"], cache["killed"]) == ("fill_cache", CACHE, True)


def test_what_a_running_program_holds_without_growing_is_no_leak(build, tmp_path, may_profile):
    path = tmp_path / "run.scorch"
    with served(build, path, EXACT) as program:
        for _ in range(20):
            program.ask("k")
        scorch("control", "stop", path)
    report = Recording(path).report("--view", "leaks")
    assert report["rows"] == [] and report["runs_on"] and report["steady_bytes"] >= 100_000
    rows = by_function(Recording(path).report("--view", "heap"))
    assert rows["keep_blocks"]["unfreed_bytes"] == 100_000


def test_the_peak_temporaries_and_live_bytes(runs):
    report = runs("exits", EXACT).report("--view", "heap")
    rows = by_function(report)
    at_peak = [rows[name]["at_peak_bytes"] for name in ("export_all", "fill_cache", "look_up")]
    assert at_peak == [SPIKE, CACHE, 0]
    assert [rows[name]["temporary_blocks"] for name in ("look_up", "fill_cache")] == [2000, 0]
    sized = [row for row in report["rows"] if row["function"] == "free_by_size"]
    assert [(row["bytes"], row["unfreed_bytes"]) for row in sized] == [(640, 0)] * 2
    assert max(report["live_bytes"]) == report["peak_bytes"]
    steps = rows["look_up"]["live_bytes"]
    assert LEAKED <= max(steps) <= LEAKED + 500 and len(set(steps)) > 20
    assert max(rows["fill_cache"]["live_bytes"]) == CACHE


@pytest.mark.parametrize(
    "order, first",
    [("bytes", "export_all"), ("temporary", "look_up"), ("at-peak", "export_all")]
    + [("unfreed", "look_up")],
)
def test_the_table_sorts(runs, order, first):
    words = ["--view", "heap", "--sort", order, "--format", "csv"]
    lines = scorch("report", runs("exits", EXACT).path, *words).stdout.splitlines()
    assert next(csv.DictReader(lines))["function"] == first


def test_a_reservation_counts_as_far_as_it_is_opened(runs):
    arena = by_function(runs("edges", EXACT).report("--view", "heap"))["open_arena"]
    figures = [arena[field] for field in ("bytes", "blocks", "peak_bytes", "unfreed_bytes")]
    assert figures == [5 << 20, 5, 5 << 20, 3 << 20]


def test_a_change_of_access_leaves_a_mapping_as_it_is(runs):
    rows = runs("edges", EXACT).report("--view", "heap")["rows"]
    own = [(r["bytes"], r["unfreed_bytes"]) for r in rows if r["function"] == "guard_and_resize"]
    assert own == [(1 << 19, 1 << 19), (1 << 18, 0)]


def test_a_block_that_could_not_be_resized_is_not_temporary(runs):
    row = by_function(runs("edges", EXACT).report("--view", "heap"))["fail_to_resize"]
    # Sums may be written between the resize and its failure, once.
    assert row["unfreed_bytes"] == 7700 and row["temporary_blocks"] <= 1
    assert row["site"].endswith("→ zmalloc")


def test_a_focus_does_not_pass_its_part_of_the_peak_off_as_its_own_peak(runs):
    run, words = runs("exits", EXACT), ["--view", "heap", "--focus", "look_up"]
    report = run.report(*words)
    assert (report["peak_bytes"], report["peak_ns"], report["peak_is_partial"]) == (0, None, True)
    text = scorch("report", run.path, *words).stdout
    assert "held at once" not in text and "0 B held by these stacks when their process" in text


def test_leaks_sort_by_blocks(runs):
    rows = runs("edges", EXACT).report("--view", "leaks", "--sort", "blocks")["rows"]
    assert [row["function"] for row in rows] == ["fail_to_resize", "open_arena", "guard_and_resize"]


def test_estimates_have_no_bias_by_size_or_rhythm(runs):
    run = runs("mixes", SAMPLED)
    rows = by_function(run.report("--view", "heap"))
    seen = {row["name"]: row["self_samples"] for row in run.rows("--event", "heap-bytes")}
    truth = {"in_tiny_blocks": (1024, 16), "in_pages": (12, 4096), "in_large_blocks": (1, 1 << 16)}
    for name, (blocks, size) in truth.items():
        assert seen[name] * rows[name]["bytes"] / (1000 * blocks * size) == count(seen[name])
        for field in ("blocks", "temporary_blocks"):
            assert seen[name] * rows[name][field] / (1000 * blocks) == count(seen[name])
    assert seen["in_tiny_blocks"] < 1024 * 1000 / 50


def test_diff_compares_what_was_not_freed(runs):
    paths = [runs(mode, EXACT).path for mode in ("exits", "is_killed")]
    words = ["--event", "heap-unfreed", "--format", "json"]
    top = json.loads(scorch("diff", *paths, *words).stdout)["rows"][0]
    assert (top["name"], top["significant"]) == ("fill_cache", True)


def test_diff_leads_with_the_bytes_though_the_elapsed_time_changed(may_profile, build, tmp_path):
    paths = [tmp_path / name for name in ("old", "new")]
    for path, wait in zip(paths, (0, 1)):
        command = ["sh", "-c", f'sleep {wait}; exec "$0" edges', build("leaks.c")]
        scorch("record", "-o", path, *EXACT, "--", *command)
    text = scorch("diff", *paths).stdout
    assert text.startswith("In all ") and "Up to 2% is assumed" in text


def test_the_viewer_has_the_leaks_and_their_history(runs, page):
    run = runs("is_killed", EXACT)
    page.view(export_page(run.path), "view=leaks", viewport=TALL)
    sites = [row["site"] for row in run.report("--view", "leaks")["rows"]]
    assert [row["Site"] for row in table(page, "Leaks")] == sites
    assert "up to 37.6 MB" in page.text(".live-axis")
    page.click('[role=row]:has-text("look_up") .number')
    assert "up to 977 KB" in page.text(".live-axis")


@pytest.mark.parametrize(
    "words, reason",
    [
        ("record --exact true", "--exact goes with -A heap"),
        ("record -A heap -p 1", "as that starts"),
        ("report --sort unfreed", "--sort unfreed goes with --view heap"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, may_profile, words, reason):
    result = scorch(*words.split(), status=None, cwd=tmp_path)
    assert result.returncode and reason in result.stderr
