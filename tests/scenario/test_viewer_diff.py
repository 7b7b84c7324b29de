"""The viewer's comparison of two runs, against `scorch diff`."""

import json
import shutil

import pytest
from harness import scorch
from panes import findings, selected, table
from serving import private_env, viewing

pytestmark = pytest.mark.script
OLD = {"main;a;grows": 1000, "main;b;grows": 500, "main;steady": 3000, "main;<u>leaves": 700}
NEW = {"main;a;grows": 2500, "main;b;grows": 490, "main;steady": 3050, "main;comes": 600}


@pytest.fixture
def runs(tmp_path):
    for name, stacks in ("old", OLD), ("new", NEW):
        (tmp_path / name).write_text("".join(f"{stack} {n}\n" for stack, n in stacks.items()))
    return tmp_path / "old", tmp_path / "new"


def open_diff(page, runs, *options, status=0):
    html = runs[0].with_name("diff.html")
    scorch("diff", *runs, "--format", "html", "-o", html, *options, status=status)
    page.view(html)


def drawn(page):
    """The labels of the flame graph, as it draws them."""
    return page.evaluate(
        """(() => {
            const labels = [];
            const context = document.querySelector(".diff canvas").getContext("2d");
            context.fillText = (text) => labels.push(text);
            document.querySelector(".diff .flame").dispatchEvent(new Event("scroll"));
            delete context.fillText;
            return labels.sort();
        })()"""
    )


@pytest.mark.parametrize("options", [[], ["--shares", "--noise", 400]])
def test_the_table_is_that_of_diff(page, runs, options):
    open_diff(page, runs, *options)
    text = " ".join(scorch("diff", *runs, *options).stdout.split())
    expected = json.loads(scorch("diff", *runs, *options, "--format", "json").stdout)["rows"]
    rows = table(page, "Changes")
    assert [(row["Function"], row["Verdict"] != "noise") for row in rows] == [
        (row["name"], row["significant"])
        for row in expected
        if row["old_samples"] or row["new_samples"]
    ]
    assert page.text(".verdicts") in text
    for row in rows:
        cells = [row[title] for title in ("Verdict", "Change", "Old self", "New self")]
        assert " ".join(filter(None, cells)) in text


def test_only_frames_of_significant_changes_are_marked(page, runs):
    open_diff(page, runs)
    plain = ["a", "all", "b", "grows", "main", "steady"]
    assert drawn(page) == [*plain, "▲ new comes", "▲ self +99% grows"]
    page.press("w")
    assert drawn(page) == [*plain, "▲ self +99% grows", "▼ gone <u>leaves"]


def test_the_table_and_the_graph_select_together(page, runs):
    open_diff(page, runs)
    page.click('[role=row]:has-text("leaves")')
    assert page.state()["widths"] == "old" and "700 → 0" in page.text(".diff .spoken")
    page.click('[role=row]:has-text("grows")')
    assert "1,000 → 2,500" in page.text(".diff .spoken")

    page.run("await page.locator('.diff .flame').focus()")
    page.press("ArrowUp", "Enter")
    assert drawn(page) == ["a", "all", "main", "▲ self +99% grows"]
    page.back()
    page.press("ArrowLeft")
    assert "steady" in selected(page, "Changes")

    page.go("search=leaves")
    assert [row["Function"] for row in table(page, "Changes")] == ["<u>leaves"]
    assert "Source" not in page.texts("nav a")
    page.go("view=summary")
    assert "grows changed most" in findings(page)[0] and findings(page)[1] == "+99%grows: more"


def test_a_failing_gate_still_writes_the_page(page, runs):
    open_diff(page, runs, "--fail-above", 10, status=3)
    assert table(page, "Changes")[0]["Change"] == "+99%"


def test_two_builds_compare_and_lead_to_the_new_source(page, record, build, tmp_path):
    earlier = shutil.copy(build("three_parts.c", "-O1"), tmp_path / "earlier")
    old = record(earlier, 60, 40, 20, options=["-F", 4000]).path
    new = record(build("three_parts.c"), 200, 40, 20, options=["-F", 4000]).path
    open_diff(page, (old, new))
    page.go("module=three_parts")
    assert_as_diff(page, old, new, "--module", "three_parts", "--module", "earlier")
    assert table(page, "Changes")[0]["Verdict"] == "slower"
    page.press("ArrowDown", "Enter")
    assert page.text(".source h2") == "first"


def assert_as_diff(page, *arguments):
    """Each figure and word of the page's tables is in the text of `diff`, in its row."""
    text = scorch("diff", *arguments, "--top", 1000).stdout
    text = text.replace("+-", "±").replace(" us", " µs")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert page.text(".verdicts") in " ".join(text.split())
    for row in table(page, "In all"):
        assert " ".join(filter(None, row.values())) in lines, text
    for row in table(page, "Changes")[:3]:
        titles = "Verdict", "Change", "95% interval", "Old self", "New self"
        start = " ".join(filter(None, map(row.get, titles)))
        end = f"{row['Total']} {row['Function']}".lstrip()
        assert any(line.startswith(start) and end in line for line in lines), text


def test_the_comparison_follows_the_filters_and_swaps(page, runs):
    open_diff(page, runs)
    page.click('[role=row]:has-text("grows")')
    page.click(".diff button:text('Ignore')")
    assert_as_diff(page, *runs, "--ignore", "grows")
    page.back()
    page.press("f")
    assert drawn(page) == ["a", "all", "b", "grows", "main", "▲ self +99% grows"]
    assert_as_diff(page, *runs, "--focus", "grows")
    page.press("S")
    assert_as_diff(page, *reversed(runs), "--focus", "grows")
    assert "grows" in selected(page, "Changes") and page.text(".cause .name") == "grows"
    page.press("r", "S")
    page.click('[role=row]:has-text("comes")')
    page.press("f")
    assert "no sample of the old run passes" in page.text(".diff > .empty")


def test_folders_of_repeats_are_served_as_diff_compares_them(page, build, tmp_path, may_profile):
    sides = tmp_path / "old", tmp_path / "new"
    for side in sides:
        side.mkdir()
    for run in range(3):
        for side, ms in zip(sides, (30, 90)):
            path = side / f"{run}.scorch"
            scorch("record", "-A", "waits", "-F", 4000, "-o", path, build("long_lines.c"), ms)
    with viewing("--diff", *sides, env=private_env(tmp_path)) as viewer:
        page.view(viewer.url)
        assert "3 runs, each with" in page.text(".side") and " of wall" in page.text(".side")
        assert table(page, "In all")[0]["95% interval"]
        assert_as_diff(page, *sides)
        cpu = page.texts("#event option")[0]
        page.go(f"event={cpu}")
        assert_as_diff(page, *sides, "--event", cpu)
        page.go(f"event={cpu}&own=yes&inlined=no&time=0-0.01")
        assert page.text("#filters .doubt") == "not filtered by time"
        assert_as_diff(page, *sides, "--event", cpu, "--own", "--no-inline")
        assert any(label.endswith("measure") for label in drawn(page))
        page.go(f"event={cpu}&module=libc.so.6")
        assert_as_diff(page, *sides, "--event", cpu, "--module", "libc.so.6")
        page.open("about:blank")


def test_an_input_is_not_overwritten(runs):
    result = scorch("diff", *runs, "--format", "html", "-o", runs[0], status=1)
    assert "would be overwritten" in result.stderr and runs[0].read_text().startswith("main;")
