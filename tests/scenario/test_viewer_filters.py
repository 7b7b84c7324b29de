"""The analyses' tabs follow the page's filters, and then have the figures of `scorch report`."""

import shutil
from pathlib import Path

import pytest
from browser import export_page
from harness import ROOT
from panes import ON_X86, TALL, findings, made_up, same_share, selected, table
from viewer_reading import drag


def thread_state(page, tid):
    """What ticking the thread on the timeline puts into the address."""
    page.go("view=timeline")
    page.click(f'[role=row][aria-level="2"]:has-text("{tid}") input')
    return f"threads={page.state()['threads']}"


def focus_state(page, event, function):
    page.go(f"view=bottom-up&event={event}")
    page.click(f"main > :not([hidden]) .name[title='{function}']")
    page.press("f")
    return f"focus={page.state()['focus']}"


def start_and_end_of(recording):
    """Two ranges that are wide enough to have samples, even if the program was held up."""
    seconds = recording.info()["duration_ns"] / 1e9
    return f"0-{0.8 * seconds:.3f}", f"{0.3 * seconds:.3f}-{seconds + 0.001:.3f}"


def assert_waits_agree(page, recording, state, *options):
    report = recording.report("--view", "waits", *options)
    assert report["rows"]
    for choice, is_idle in [("", False), ("idle", True)]:
        page.go(f"view=waits&waits={choice}&{state}")
        wanted = [row for row in report["rows"] if row["idle"] == is_idle]
        shown = table(page, "Waits")
        assert len(shown) == len(wanted)
        for row, its in zip(shown, wanted):
            if its["wait_ns"]:
                assert row["Function"].startswith(its["name"])
                assert (row["Waits"], row["Threads"]) == (f"{its['count']:,}", str(its["threads"]))
            assert same_share(row["Share"], its["share"])
    page.go(f"view=waits&waits=threads&{state}")
    shown = {row["Thread"]: row for row in table(page, "Threads")}
    assert len(shown) == len(report["threads"])
    for thread in report["threads"]:
        for title, key in [("Running", "running_ns"), ("Lock", "lock_ns"), ("Idle", "idle_ns")]:
            text = shown[f"{thread['name']} {thread['tid']}"].get(title, "–")
            share = thread[key] / thread["wall_ns"]
            assert same_share(text, share) if share else text == "–"


def test_waits(page, record, build):
    recording = record(build("waits.c"), "kinds", 4, options=["-A", "waits"])
    page.view(export_page(recording.path), viewport=TALL)
    _, span = start_and_end_of(recording)
    tid = recording.report("--view", "waits")["threads"][0]["tid"]
    assert_waits_agree(page, recording, f"time={span}", "--time", span)
    assert "by start" in page.text(".notes:visible") and not page.texts(".parallelism")
    caveats = recording.report("--view", "waits", "--time", span)["caveats"]
    assert "by-start" in [caveat["code"] for caveat in caveats]
    assert_waits_agree(page, recording, thread_state(page, tid), "--tid", tid)
    for place in range(4):
        page.go(f"view=waits&waits=threads&waiter={place}")
        thread = page.text('[aria-label="Threads"] [aria-selected=true] > *')
        page.go(f"view=waits&waits=threads&waiter={place}&time={span}")
        assert page.texts('[aria-label="Threads"] [aria-selected=true] > :first-child') in (
            [thread],
            [],
        )
    focus = focus_state(page, "wall", "deposit")
    assert_waits_agree(page, recording, focus, "--focus", "^deposit$")


def test_dragging_above_an_analysis_filters_it(page, tmp_path):
    path = Path(shutil.copy(ROOT / "tests/recordings/format-1-waits.scorch", tmp_path))
    page.view(export_page(path), "view=waits", viewport=TALL)
    whole = page.text(".split-legend")
    drag(page, "#overview .veiled", 0.2, 0.5)
    assert page.text(".split-legend") != whole and page.texts("#filters .chip")
    page.back()
    assert page.text(".split-legend") == whole


@ON_X86
def test_objects_fields_lines_and_faults(page, record, build):
    recording = record(build("data_walks.c"), "indirect", 0.4, 16, options=["-A", "memory"])
    for span in start_and_end_of(recording):
        report = recording.report("--view", "memory", "--time", span)
        page.view(export_page(recording.path), f"view=memory&time={span}", viewport=TALL)
        objects = {row["object"]: row for row in report["rows"]}
        shown = table(page, "Objects")
        assert len(shown) == len(objects)
        for row in shown:
            its = objects[row["Object"]]
            assert row["Samples"] == f"{its['samples']:,}"
            assert same_share(row["Share"], its["share"])
            assert row["Pattern"].split(",")[0] == (its["pattern"] or "")
        for title, key in [("Fields", "fields"), ("Lines", "lines")] if shown else []:
            wanted = objects[shown[0]["Object"]][key]
            assert [row["Samples"] for row in (table(page, title) if wanted else [])] == [
                f"{use['samples']:,}" for use in wanted
            ]
        page.click('button:has-text("Page faults")')
        assert sorted(row["Faults"] for row in table(page, "Page faults")) == sorted(
            f"~{fault['faults']:,}" for fault in report["page_faults"]
        )


def test_measured_accesses_and_the_selected_object(page, tmp_path):
    page.view(export_page(made_up("accesses", tmp_path).path), "view=memory&object=1")
    page.go("view=memory&object=1&time=0-0.005")
    assert [(row["Share"], row["Samples"], row["Of stores"]) for row in table(page, "Objects")] == [
        ("100.0%", "1", "0.0%"),
        ("0.0%", "2", "100.0%"),
    ]
    assert "100% is 3 samples. few samples" in page.text(".notes")
    assert "near" in selected(page, "Objects") and "on average" not in page.text(".details")
    page.go("view=memory&object=0&time=0-0.005")
    assert {row["Found"]: row["Samples"] for row in table(page, "Levels")}["remote node"] == "1"
    page.go("view=memory&object=0&time=0-0.003")
    assert [row["Of stores"] for row in table(page, "Objects")] == ["100.0%"]
    assert "near" in page.text(".details h2")


def test_a_shared_line_keeps_its_verdict_and_says_so(page, tmp_path):
    page.view(export_page(made_up("accesses", tmp_path).path))
    page.go(f"view=sharing&time=0-0.02&{thread_state(page, 8)}")
    assert [(row["Offset"], row["Writes"], row["Threads"]) for row in table(page, "Layout")] == [
        ("0", "", ""),
        ("8", "3", "8"),
    ]
    assert page.text(".shared-line h2") == "False sharing in /<b>near whole recording"
    page.go("view=sharing&time=0.003-0.007")
    assert page.text("main .empty:visible") == "Nothing here passes the filters"


@ON_X86
def test_heap_sites(page, record, build):
    recording = record(build("allocates.cc"), options=["-A", "memory"])
    page.view(export_page(recording.path), viewport=TALL)
    report = recording.report("--view", "heap", "--focus", "^churn")
    state = focus_state(page, "heap-bytes", "churn")
    page.go(f"view=heap&{state}")
    assert f"in {report['total_blocks']:,} blocks" in page.text(".figures")
    for row, its in zip(table(page, "Allocation sites"), report["rows"], strict=True):
        assert (row["Blocks"], row["Peak"]) == (f"{its['blocks']:,}", "–")
        assert row["Site"].startswith(its["function"]) and same_share(row["Share"], its["share"])
    page.go(state)
    assert any("come from churn" in text for text in findings(page))


@pytest.mark.parametrize(
    "kind, span",
    [
        ("slots", "0.005-0.025"),
        ("slots", "0.0097-0.019"),
        ("siblings", "0-0.01"),
        ("siblings", "0.008-0.02"),
    ],
)
def test_counters(page, tmp_path, kind, span):
    recording = made_up(kind, tmp_path)
    report = recording.report("--view", "uarch", "--time", span)
    page.view(export_page(recording.path), f"view=uarch&time={span}")
    rows = [row for row in report["rows"] if row["self_samples"]]
    for row, its in zip(table(page, "Counters"), rows, strict=True):
        cpi = its["cycles_per_instruction"]
        assert (row["Function"], row["CPI"]) == (its["name"], f"{cpi:.2f}" if cpi else "–")
        for slot in report["slots"]:
            text, share = row[slot["title"]], its[slot["key"]]
            assert text == "–" if share is None else same_share(text, share)
    for row, slot in zip(table(page, "Slots"), report["slots"], strict=True):
        share = report["overall"][slot["key"]]
        assert row["Slots"] == "–" if share is None else same_share(row["Slots"], share)
