"""Analyses and findings follow the page's filters, and are then those of `scorch report`."""

import shutil
from pathlib import Path

import pytest
from browser import export_page
from harness import ROOT, Recording
from panes import ON_X86, TALL, findings, headlines, made_up, same_share, selected, spelled, table
from viewer_reading import drag

pytestmark = pytest.mark.script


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


def assert_summary_agrees(page, recording, state, *options):
    """Gives the codes of the findings."""
    report = recording.report(*options)
    page.go(f"view=summary&event={report['event']}&{state}")
    assert findings(page) == [spelled(finding) for finding in report["findings"]]
    assert page.texts("#caveats a") == report["warnings"]
    assert f" {report['total_samples']:,} sample" in page.text("#scope")
    return [finding["code"] for finding in report["findings"]]


def copied(name, folder):
    return Recording(Path(shutil.copy(ROOT / "tests" / "recordings" / name, folder)))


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
    assert not page.texts(".parallelism")
    assert_waits_agree(page, recording, thread_state(page, tid), "--tid", tid)
    page.go(f"view=waits&waits=threads&waiter={tid}&{thread_state(page, tid)}")
    assert str(tid) in selected(page, "Threads")
    focus = focus_state(page, "wall", "deposit")
    assert_waits_agree(page, recording, focus, "--focus", "^deposit$")


def test_dragging_above_an_analysis_filters_it(page, tmp_path):
    html = export_page(copied("format-1-waits.scorch", tmp_path).path)
    page.view(html, "view=waits", viewport=TALL)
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
    page.view(export_page(made_up("accesses", tmp_path).path), "view=memory&object=/<b>near")
    page.go("view=memory&object=/<b>near&time=0-0.005")
    assert [(row["Share"], row["Samples"], row["Of stores"]) for row in table(page, "Objects")] == [
        ("100.0%", "1", "0.0%"),
        ("0.0%", "2", "100.0%"),
    ]
    assert "100% is 3 samples. few samples" in page.text(".notes")
    assert "near" in selected(page, "Objects") and "on average" not in page.text(".details")
    page.go("view=memory&object=/far&time=0-0.005")
    assert {row["Found"]: row["Samples"] for row in table(page, "Levels")}["remote node"] == "1"
    page.go("view=memory&object=0&time=0-0.003")
    assert [row["Of stores"] for row in table(page, "Objects")] == ["100.0%"]
    assert "near" in page.text(".details h2")


def test_sharing_is_judged_again(page, tmp_path):
    recording = made_up("accesses", tmp_path)
    page.view(export_page(recording.path))
    assert "false-sharing" in assert_summary_agrees(page, recording, "")
    one_thread = thread_state(page, 8)
    assert "false-sharing" not in assert_summary_agrees(page, recording, one_thread, "--tid", 8)
    page.go(f"view=sharing&{one_thread}")
    report = recording.report("--view", "sharing", "--tid", 8)
    assert not report["rows"] and report["cannot_tell"] in page.text("main .empty:visible")

    (line,) = recording.report("--view", "sharing", "--time", "0-0.045")["rows"]
    page.go("view=sharing&time=0-0.045")
    writes = [int(row["Writes"]) for row in table(page, "Layout")]
    assert writes == [part["write_samples"] for part in line["layout"]] and 0 < sum(writes) < 20


@pytest.mark.parametrize("name", ["format-1-waits.scorch", "format-1-memory.scorch"])
def test_findings_and_warnings(page, tmp_path, name):
    recording = copied(name, tmp_path)
    page.view(export_page(recording.path), viewport=TALL)
    assert_summary_agrees(page, recording, "")
    seen = {tuple(findings(page) + headlines(page))}
    for span in start_and_end_of(recording):
        assert_summary_agrees(page, recording, f"time={span}", "--time", span)
        seen.add(tuple(findings(page) + headlines(page)))
    assert len(seen) > 1 or "waits" in name  # One function has all the time.
    hottest = recording.rows()[0]["name"]
    state = f"{focus_state(page, '', hottest)}&inlined=no"
    assert_summary_agrees(page, recording, state, "--focus", f"^{hottest}$", "--no-inline")


@pytest.mark.parametrize("name", ["format-1-waits.scorch", "format-1-memory.scorch"])
def test_a_page_made_with_a_filter_has_the_findings_of_that_report(page, tmp_path, name):
    recording = copied(name, tmp_path)
    options = ["--time", start_and_end_of(recording)[1]]
    page.view(export_page(recording.path, *options), viewport=TALL)
    assert_summary_agrees(page, recording, "", *options)
    report = recording.report(*options)
    part = page.text("#scope").split(", ")[-1].removesuffix(" of all")
    assert same_share(part, report["total_weight"] / report["unfiltered_weight"])


@ON_X86
def test_heap_sites(page, record, build):
    recording = record(build("allocates.cc"), options=["-A", "memory"])
    page.view(export_page(recording.path), viewport=TALL)
    report = recording.report("--view", "heap", "--focus", "^churn")
    state = focus_state(page, "heap-bytes", "churn")
    page.go(f"view=heap&{state}")
    assert f"in {report['total_blocks']:,} blocks" in page.text(".figures")
    for row, its in zip(table(page, "Allocation sites"), report["rows"], strict=True):
        assert row["Blocks"] == f"{its['blocks']:,}" and row["Peak"] != "–"
        assert row["Site"].startswith(its["function"]) and same_share(row["Share"], its["share"])
    page.go(state)
    assert any("come from churn" in text for text in headlines(page))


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
