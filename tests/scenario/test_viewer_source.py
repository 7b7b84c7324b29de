"""The viewer's source and assembly, against `scorch annotate`."""

import base64
import re
import shlex
import subprocess
import zlib

import pytest
from annotating import annotate, line_marked
from browser import export_page
from harness import BUILD, WORKLOADS, scorch
from panes import TALL, same_share, selected, table

pytestmark = pytest.mark.script


@pytest.fixture(scope="module")
def run(build, may_profile, tmp_path_factory):
    """Recursion for the first half, then a function that exists only inlined."""
    path = tmp_path_factory.mktemp("source") / "run.scorch"
    script = '"$0" calls 150; "$0" inlined 150'
    scorch("record", "-F", 4000, "-o", path, "sh", "-c", script, build("hot_line.c"))
    export_page(path, "--sources")
    return path


def open_function(page, html, name, state=""):
    page.view(html, f"view=source&search=^{name}$&{state}", viewport=TALL)
    page.press("n")
    assert page.text(".source h2") == name


def assert_figures(shown, expected):
    assert len(shown) == len(expected) > 0
    for row, wanted in zip(shown, expected):
        has_total = wanted["total_samples"] > wanted["samples"]
        assert same_share(row["Self"], wanted["share"]) if wanted["samples"] else not row["Self"]
        assert same_share(row["Total"], wanted["total_share"]) if has_total else not row["Total"]


def assert_as_annotate(page, expected):
    assert f": {expected['total_samples']:,} sample" in page.text(".source .figures")
    own = [line for line in expected["lines"] if line["inlined_at"] is None]
    lines = table(page, "Source")[1:]
    assert_figures(lines, own)
    for row, line in zip(lines, own):
        assert row["Source"].endswith(line["text"].strip() if line["line"] else "without a line")
    instructions = [row for row in table(page, "Assembly") if row["Address"]]
    assert_figures(instructions, expected["instructions"])
    for row, wanted in zip(instructions, expected["instructions"]):
        assert row["Address"].lstrip("•") == f"{wanted['address']:x}"
        assert row["Instruction"].split()[0] == wanted["text"].split()[0]


@pytest.mark.parametrize("name", ["caller", "stir"])
def test_figures_are_those_of_annotate(page, run, name):
    open_function(page, run.with_suffix(".html"), name)
    assert_as_annotate(page, annotate(name, run))


def test_figures_follow_a_range_of_time(page, run):
    for end in (0.05 * 2**n for n in range(12)):
        result = scorch("annotate", "grind", run, "--time", f"0-{end}", status=None)
        if result.returncode == 0:
            break
    open_function(page, run.with_suffix(".html"), "grind", f"time=0-{end}")
    assert_as_annotate(page, annotate("grind", run, "--time", f"0-{end}"))


def test_lines_and_instructions_are_linked_by_keyboard(page, run):
    open_function(page, run.with_suffix(".html"), "host")
    expected = annotate("host", run)
    assert "inlining line" in selected(page, "Source")

    page.press("h")
    hottest = max(expected["instructions"], key=lambda one: one["total_samples"])
    assert f"{hottest['address']:x}" in selected(page, "Assembly")
    assert expected["lines"][hottest["line_index"]]["text"].strip() in selected(page, "Source")
    marked = [row["Address"] for row in table(page, "Assembly") if "•" in row["Address"]]
    line = hottest["line_index"]
    of_line = [one for one in expected["instructions"] if one["line_index"] == line]
    assert marked == [f"•{one['address']:x}" for one in of_line]

    link = page.state()
    page.press("a")
    assert page.evaluate("document.querySelector('.assembly').hidden")
    page.go(f"view=source&fn={link['fn']}&at={link['at']}")
    assert f"{hottest['address']:x}" in selected(page, "Assembly")


def test_enter_follows_a_call_and_back_returns(page, run):
    open_function(page, run.with_suffix(".html"), "caller")
    page.click('[aria-label="Source"] [role=row]:has-text("three quarters")')
    assert "grind" in selected(page, "Assembly")
    page.click('[aria-label="Assembly"] [aria-selected=true]')
    page.press("Enter")
    assert page.text(".source h2") == "grind" and "own hot line" in selected(page, "Source")
    page.back()
    assert "three quarters" in selected(page, "Source")


def test_the_summary_leads_to_a_functions_source(page, run):
    page.view(run.with_suffix(".html"))
    page.click('#functions a:has-text("grind")')
    assert "own hot line" in selected(page, "Source")


def source_section(html):
    packed = re.search(r'id="section-source">([^<]*)', html.read_text())[1]
    return zlib.decompress(base64.b64decode(packed)).decode(errors="replace")


def test_a_page_has_only_line_numbers_unless_asked(page, run, tmp_path):
    html = tmp_path / "bare.html"
    assert "source code" in scorch("export", run, "-o", html, "--sources").stderr
    assert "own hot line" in source_section(html)
    assert "source code" not in scorch("export", run, "-o", html).stderr
    assert "hot line" not in source_section(html) and "STEPS" not in source_section(html)
    open_function(page, html, "grind")
    assert "--sources" in page.text(".source .notes")
    assert selected(page, "Source").split()[-1] == str(line_marked("own hot line"))


def test_source_stays_text(page, record, tmp_path):
    markup = '</script><img src=x onerror="alert(1)">\u202e'
    source = tmp_path / "<i>.c"
    source.write_text((WORKLOADS / "hot_line.c").read_text().replace("own hot line", markup))
    subprocess.run(["gcc", "-O2", "-g", source, "-o", tmp_path / "odd"], check=True)
    html = export_page(record(tmp_path / "odd", "own", 50).path, "--sources")
    open_function(page, html, "grind")
    assert markup.replace("\u202e", "\\u202e") in selected(page, "Source")
    assert table(page, "Source")[0]["Source"] == "<i>.c"


def test_a_function_without_code_says_why_and_how_to_get_it(page, tmp_path):
    path = tmp_path / "many's.scorch"
    generator = BUILD / "tests" / "generate_recording"
    scorch(path, "--functions", 6000, "--stacks", 3000, program=generator)
    html = export_page(path, "--sources")
    open_function(page, html, "hot")
    refusal = scorch("annotate", "hot", path, status=1).stderr.split("\n")[0]
    assert refusal.removeprefix("scorch: ") in page.text(".absence")

    page.go("view=bottom-up&sort=-Total")
    page.press("Home", "s")
    assert "only the 2,000 hottest" in page.text(".absence")
    name = page.text(".source h2")
    annotating, exporting = map(shlex.split, page.texts(".absence .command"))
    assert annotating == ["scorch", "annotate", name, path.name]
    scorch(*exporting[1:], cwd=tmp_path)
    open_function(page, tmp_path / "page.html", name)
    assert "hottest" not in page.text(".absence")
