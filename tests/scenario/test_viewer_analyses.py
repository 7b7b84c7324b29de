"""The viewer's tabs for memory, sharing, heap, waits and counters, against `scorch report`."""

from browser import export_page
from harness import scorch
from panes import ON_X86, TALL, findings, headlines, made_up, same_share, selected, spelled, table


def text_of(recording, view):
    return " ".join(scorch("report", recording.path, "--view", view).stdout.split())


def tabs(page):
    optional = {"Comparison", "Waits", "Memory", "Sharing", "Heap", "Counters"}
    return set(page.texts("nav a")) & optional


@ON_X86
def test_objects_have_their_fields_lines_and_advice(page, record, build):
    run = record(build("data_walks.c"), "chase", 0.3, 16, options=["-A", "memory"])
    report = run.report("--view", "memory")
    top = report["rows"][0]
    page.view(export_page(run.path), viewport=TALL)
    assert tabs(page) == {"Memory", "Sharing", "Heap"}
    (finding,) = [text for text in headlines(page) if f"accesses to {top['object']}" in text]
    is_estimate = report["method"] == "estimated"
    assert top["advice"] in finding and ("estimated" in finding) == is_estimate

    page.click('#headlines a:has-text("accesses to")')
    assert ("estimated" in page.text(".notes:visible")) == is_estimate
    for row, wanted in zip(table(page, "Objects"), report["rows"], strict=True):
        assert (row["Object"], row["Samples"]) == (wanted["object"], f"{wanted['samples']:,}")
        assert same_share(row["Share"], wanted["share"])
    assert page.text(".advice-note") == f"Advice {top['advice']}"
    assert [(row["Field"], row["Offset"]) for row in table(page, "Fields")] == [
        (field["name"], str(field["offset"])) for field in top["fields"]
    ]
    for row, line in zip(table(page, "Lines"), top["lines"], strict=True):
        assert row["Code"].startswith(line["function"]) and same_share(row["Share"], line["share"])

    page.press("Enter")
    assert page.text(".source h2") == top["lines"][0]["function"]
    assert str(top["lines"][0]["line"]) in selected(page, "Source").split()
    page.back()
    page.click('button:has-text("Page faults")')
    assert [row["Faults"] for row in table(page, "Page faults")] == [
        f"~{fault['faults']:,}" for fault in report["page_faults"]
    ]

    page.go("view=sharing")
    assert run.report("--view", "sharing")["cannot_tell"] in page.text("main .empty:visible")


def test_measured_accesses_are_no_estimate(page, tmp_path):
    page.view(export_page(made_up("accesses", tmp_path).path), "view=memory")
    assert "estimated" not in page.text(".notes")
    assert [(row["Share"], row["Of stores"], row["Object"]) for row in table(page, "Objects")] == [
        ("100.0%", "0.0%", "/far"),
        ("0.0%", "100.0%", "/<b>near"),
    ]
    assert "300 cycles on average" in page.text(".details")
    levels = {row["Found"]: row["Share"] for row in table(page, "Levels")}
    assert levels["RAM"] == levels["remote node"] == "100.0%" and levels["contended"] == "0.0%"
    page.press("ArrowDown")
    assert page.state()["object"] == "/<b>near"
    assert "Where the data was found" not in page.text(".details")


def test_the_cache_line_shows_which_bytes_each_thread_writes(page, tmp_path):
    run = made_up("accesses", tmp_path)
    (line,) = run.report("--view", "sharing")["rows"]
    page.view(export_page(run.path))
    page.click('#findings a:has-text("False sharing in /<b>near")')
    assert page.text(".shared-line .advice-note") == f"Advice {line['advice']}"
    assert [(row["Offset"], row["Writes"], row["Threads"]) for row in table(page, "Layout")] == [
        ("0", "10", "7"),
        ("8", "10", "8"),
    ]
    drawn = page.evaluate(
        """[...document.querySelectorAll(".bytes.thread > div")].map((box) => {
            const [part, lane] = [box, box.parentNode].map((one) => one.getBoundingClientRect());
            return [box.title, Math.round((64 * (part.left - lane.left)) / lane.width)];
        })"""
    )
    assert drawn == [["writes", 0], ["writes", 8]]


@ON_X86
def test_heap_sites_lead_to_their_lines(page, record, build):
    run = record(build("allocates.cc"), options=["-A", "memory"])
    report = run.report("--view", "heap")
    page.view(export_page(run.path, "--sources"), "view=heap", viewport=TALL)
    assert f"in {report['total_blocks']:,} blocks" in page.text(".figures")
    text = text_of(run, "heap")
    rows = table(page, "Allocation sites")
    assert [row["Site"] for row in rows] == [row["site"] for row in report["rows"]]
    for row in rows[:10]:
        figures = ("Allocated", "Blocks", "Temporary", "Peak", "At peak", "Unfreed")
        assert " ".join(row[key] for key in figures) in text and row["Site"] in text

    page.click('[role=row]:has-text("churn (") .number')
    page.press("Enter")
    assert page.state()["event"] == report["event"] and "malloc(100)" in selected(page, "Source")
    assert "100.0%" in selected(page, "Source")

    page.go("")
    assert any(report["rows"][0]["site"] in text for text in headlines(page))


def test_waits_by_place_lock_and_thread(page, record, build):
    run = record(build("waits.c"), "kinds", 3, options=["-A", "waits"])
    report, text = run.report("--view", "waits"), text_of(run, "waits")
    page.view(export_page(run.path), viewport=TALL)
    assert findings(page) == [spelled(finding) for finding in run.report()["findings"]] != []

    page.go("view=waits")
    assert f"{report['concurrency']['most_running']} at most" in page.text(".parallelism")
    held_up = [row for row in report["rows"] if not row["idle"]]
    rows = table(page, "Waits")
    for row, wanted in zip(rows, held_up, strict=True):
        assert row["Function"].startswith(wanted["name"]) and row["Waits"] == f"{wanted['count']:,}"
        assert same_share(row["Share"], wanted["share"])
        assert row["Waited"].startswith("~") == wanted["estimated"]
    assert rows[0]["Waited"] in text

    page.click('button:has-text("Locks")')
    assert [row["On"] for row in table(page, "Waits") if "deposit" in row["Function"]] == [
        row["lock"] for row in held_up if (row["name"], row["kind"]) == ("deposit", "lock")
    ]
    page.click('button:has-text("Threads")')
    for row, thread in zip(table(page, "Threads"), report["threads"], strict=True):
        assert row["Thread"] == f"{thread['name']} {thread['tid']}"
        sleep = thread["sleep_ns"] / thread["wall_ns"]
        assert same_share(row["Sleep"], sleep) if sleep else row["Sleep"] == "–"


def test_slots_are_divided_and_scaled_counts_are_labelled(page, tmp_path):
    page.view(export_page(made_up("slots", tmp_path).path))
    assert tabs(page) == {"Counters"}
    (finding,) = [text for text in headlines(page) if "of the slots" in text]
    assert finding.startswith("57%") and "estimated" in finding
    page.click('#headlines a:has-text("Back end")')
    assert "estimated" in page.text(".notes") and "0.61 cycles per" in page.text(".notes")
    assert [row["Slots"] for row in table(page, "Slots")] == ["32.5%", "3.0%", "7.1%", "57.4%"]
    rows = {row["Function"]: (row["CPI"], row["Back end"]) for row in table(page, "Counters")}
    assert rows == {"stream": ("0.33", "25.0%"), "chase": ("3.33", "90.0%"), "rare": ("–", "–")}
    page.click('[role=columnheader] button:has-text("CPI")')
    assert page.state()["sort"] == "CPI" and table(page, "Counters")[0]["Function"] == "chase"
