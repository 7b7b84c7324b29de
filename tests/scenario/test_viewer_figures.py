"""The page's figures must be those of `scorch report`."""

import os
import re
import shutil

import pytest
from browser import export_page
from harness import ROOT, Recording, scorch
from searching import plain_bytes
from viewer_reading import TALL, count, drag, generated, percent, table, unfolded, with_paths

pytestmark = pytest.mark.script

INKED_PARTS = """[...document.querySelectorAll('.timeline .veiled canvas')].map((canvas) => {
  const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((alpha, i) => i % 4 === 3 && alpha > 127).length / (data.length / 4);
})"""


@pytest.fixture(scope="module")
def weighed(tmp_path_factory):
    """Few functions make for recursion, and each sample has its own weight."""
    shape = dict(samples=4000, stacks=14, depth=5, functions=12, processes=2, truncated=90)
    return generated(tmp_path_factory.mktemp("weighed"), weights=1, **shape)


def assert_flat_rows_agree(page, recording, *options):
    report = recording.report("--view", "flat", *options)
    assert report["rows"]
    assert f" {report['total_samples']:,} samples" in page.text("#scope")
    assert sorted(
        (row["name"], row["Module"], row["Samples"], row["Self"], row["Total"])
        for row in table(page)
    ) == sorted(
        (
            row["name"],
            row["module"],
            count(row["self_samples"]),
            percent(row["self_share"]),
            percent(row["total_share"]),
        )
        for row in report["rows"]
    )


def select(page, name):
    page.click(f"main > :not([hidden]) .name[title='{name}']")


def test_flat_rows_agree_under_every_filter(page, weighed):
    recording, html = weighed
    rows = recording.rows()
    middling = [row["name"] for row in rows if 0.1 < row["total_share"] < 0.7]
    module = next(row["module"] for row in rows if row["module"] != rows[0]["module"])
    page.view(html, "view=bottom-up", **TALL)
    assert [row["name"] for row in table(page)][:5] == [row["name"] for row in rows][:5]
    for state, options in [
        ("", []),
        ("inlined=no", ["--no-inline"]),
        ("time=0.101-0.35", ["--time", "0.101-0.35"]),
        (f"module={module}&time=0-0.5", ["--module", module, "--time", "0-0.5"]),
    ]:
        page.go(f"view=bottom-up&{state}")
        assert_flat_rows_agree(page, recording, *options)
    for key, option in [("f", "--focus"), ("x", "--ignore")]:
        page.go("view=bottom-up")
        select(page, middling[-1])
        page.press(key)
        assert_flat_rows_agree(page, recording, option, f"^{middling[-1]}$")


def test_a_real_recording_agrees(page, tmp_path):
    path = tmp_path / "real.scorch"
    shutil.copy(ROOT / "tests" / "recordings" / "format-1.scorch", path)
    page.view(export_page(path), "view=bottom-up", **TALL)
    assert_flat_rows_agree(page, Recording(path))


def test_a_page_made_with_a_filter_says_so(page, weighed, tmp_path):
    path = tmp_path / "part.scorch"
    shutil.copy(weighed[0].path, path)
    page.view(export_page(path, "--ignore", "^hot$"), "view=bottom-up", **TALL)
    assert_flat_rows_agree(page, weighed[0], "--ignore", "^hot$")
    assert "filtered" in page.texts("#filters .doubt")


def test_a_page_holds_no_name_that_its_filter_left_out(tmp_path):
    path = tmp_path / "two.folded"
    path.write_text("main;public_part 30\nmain;private_part;deeper_part 70\n")
    assert b"deeper_part" in plain_bytes(export_page(path))
    content = plain_bytes(export_page(path, "--ignore", "private"))
    assert b"public_part" in content
    assert b"private_part" not in content and b"deeper_part" not in content


def test_merged_inputs_agree(page, tmp_path):
    """Two builds, so that one offset of a module has different names in them."""
    paths = []
    for seed in (1, 2, 1):
        (folder := tmp_path / str(len(paths))).mkdir()
        shape = dict(samples=900, stacks=14, depth=5, functions=12, seed=seed, rank=len(paths))
        paths.append(generated(folder, **shape)[0].path)
    html = export_page(paths[0], *paths[1:])
    page.view(html, "view=bottom-up&time=0.05-0.2", **TALL)
    assert_flat_rows_agree(page, Recording(paths[0]), *paths[1:], "--time", "0.05-0.2")


def test_what_is_picked_on_the_timeline_filters_the_other_views(page, weighed):
    recording, html = weighed
    page.view(html, "view=timeline", **TALL)
    page.click(".table-row:has-text('100001') input")
    drag(page, ".timeline .veiled", 0.25, 0.5)
    start, end = map(float, page.state()["time"].split("-"))
    whole = recording.info()["duration_ns"] / 1e9
    assert (start / whole, end / whole) == pytest.approx((0.25, 0.5), abs=0.01)
    page.click("nav >> text=Bottom-up")
    assert_flat_rows_agree(page, recording, "--tid", 100001, "--time", page.state()["time"])


@pytest.mark.parametrize("state, options", [("", []), ("inlined=no", ["--no-inline"])])
def test_the_top_down_tree_agrees(page, weighed, state, options):
    recording, html = weighed
    page.view(html, f"view=top-down&callers=no&{state}", **TALL)
    assert {
        path: (row["Samples"], row["Total"], row["Self"])
        for path, row in with_paths(unfolded(page))
    } == {
        path: (count(row["total_samples"]), percent(row["total_share"]), percent(row["self_share"]))
        for path, row in with_paths(recording.report("--view", "tree", *options)["rows"])
    }


def test_callers_of_a_recursive_function_agree(page, weighed):
    recording, html = weighed
    name = next(stack[-1] for stack in recording.stacks() if stack[-1] in stack[:-1])
    report = recording.report("--view", "callers", "--focus", f"^{name}$", "--top", 0)
    page.view(html, "view=bottom-up", **TALL)
    select(page, name)
    page.press("f")
    expected = {
        path[1:]: percent(row["total_share"])
        for path, row in with_paths(report["rows"])
        if path[0] == name and path[1:]
    }
    assert expected
    callers = unfolded(page, "#inspector .table[aria-label=Callers]")
    assert {path: row["Total"] for path, row in with_paths(callers)} == expected


def test_a_search_counts_each_sample_once(page, weighed):
    recording, html = weighed
    report = recording.report("--focus", "[3-7]$")
    page.view(html, "view=flame&search=[3-7]$")
    share = report["total_weight"] / report["unfiltered_weight"]
    assert 0 < share < 1
    assert page.text("#matched mark") == percent(share)


def test_the_summary_agrees(page, weighed):
    recording, html = weighed
    report = recording.report()
    page.view(html)
    assert page.texts("#caveats a") == report["warnings"] != []
    assert page.texts("#hot-path .name")[-1] == report["hot_path"][-1]["name"]
    assert page.texts("#hot-path .share")[-1] == percent(report["hot_path"][-1]["total_share"])
    for key in ("module", "thread"):
        shares = [percent(row["self_share"]) for row in recording.rows("--by", key)]
        assert page.texts(f"#{key}s .share") == shares


def test_the_hottest_path_folds_recursion_and_rounds_as_the_report_does(page, tmp_path):
    """Unfolded, the leaf is spread over many depths. Its share, 81.25%, is an exact half."""
    path = tmp_path / "recursive.folded"
    stacks = [f"main;{'walk;visit;' * depth}leaf 10\n" for depth in range(1, 14)]
    path.write_text("".join(stacks) + "main;other 30\n")
    page.view(export_page(path))
    assert page.texts("#hot-path .name") == ["leaf"]
    assert page.texts("#hot-path .aside") == ["through 3 frames"]
    assert page.texts("#hot-path .share") == ["81.2%"]
    assert re.search(r"81\.2%  main.*walk.*visit.*leaf", scorch("report", path).stdout)
    page.click("#hot-path a")
    assert page.text("#inspector .name") == "leaf"


def nanoseconds(text):
    number, unit = text.split() if text else (0, "s")
    return float(number) * {"s": 1e9, "ms": 1e6, "µs": 1e3}[unit]


def test_running_and_waiting_agree(page, record, build):
    recording = record(build("waits.c"), "kinds", 2, options=["-A", "waits"])
    threads = recording.report("--view", "waits")["threads"]
    page.view(export_page(recording.path), "view=timeline", **TALL)
    lanes = {int(re.sub(r"\D", "", row["Thread"])): row for row in table(page) if row["depth"]}
    assert len(lanes) == len(threads) > 2
    for thread in threads:
        waiting = sum(thread[f"{kind}_ns"] for kind in "lock io sleep preempted other".split())
        shown = [nanoseconds(lanes[thread["tid"]][key]) for key in ("Running", "Waiting", "Idle")]
        expected = [thread["running_ns"], waiting, thread["idle_ns"]]
        assert shown == pytest.approx(expected, rel=0.006, abs=10)
    duration = recording.info()["duration_ns"]
    inked = dict(zip(lanes, page.evaluate(INKED_PARTS)[1:], strict=True))
    lifetimes = {thread["tid"]: thread["wall_ns"] / duration for thread in threads}
    assert inked == pytest.approx(lifetimes, abs=0.1)
    assert {"lock", "io", "sleep", "idle"} < set(page.texts(".timeline > .toolbar .legend span"))

    page.act("await page.selectOption('#event', 'wait')")
    page.click("nav >> text=Bottom-up")
    hottest = recording.rows("--event", "wait")[0]
    assert [table(page)[0][key] for key in ("name", "Self")] == [
        hottest["name"],
        percent(hottest["self_share"]),
    ]


@pytest.mark.skipif(not os.environ.get("SCORCH_SLOW_TESTS"), reason="set SCORCH_SLOW_TESTS=1")
def test_figures_stay_exact_where_the_page_has_coarser_times(page, tmp_path):
    recording, html = generated(tmp_path, samples=2_500_000, stacks=14, functions=12)
    page.view(html, "view=bottom-up&time=100-300", **TALL)
    assert_flat_rows_agree(page, recording, "--time", "100-300")
