"""The viewer and its start page as a new user meets them, in a small window of two browsers."""

import os
import shutil
from contextlib import contextmanager

import pytest
from browser import SETTLE, Page, export_page
from harness import ROOT, scorch
from serving import private_env, viewing
from viewer_reading import generated, table

pytestmark = pytest.mark.script

WINDOW = {"width": 1100, "height": 700}
ROW = 19
CHAIN = ";".join(f"level{n}" for n in range(60))
STACKS = f"""main;parse;scan 5000
main;parse;scan_more 9000
main;emit;write 2500
main;emit;scan 1500
main;emit;rare 2
main;other;[jit] 400
main;{CHAIN};bottom 12000
"""


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def page(request, page):
    if request.param == "chromium":
        yield page
        return
    firefox = Page("firefox")
    yield firefox
    firefox.close()


@pytest.fixture(scope="module")
def stacks(tmp_path_factory):
    path = tmp_path_factory.mktemp("stacks") / "stacks.folded"
    path.write_text(STACKS)
    return export_page(path)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, may_profile):
    """Records a command once for both browsers, and gives its page."""
    pages = {}

    def record(*arguments):
        if arguments not in pages:
            path = tmp_path_factory.mktemp("recorded") / "run.scorch"
            scorch("record", "-o", path, *arguments)
            pages[arguments] = export_page(path, "--sources")
        return pages[arguments]

    return record


def show(page, html, state=""):
    page.view(html, state, viewport=WINDOW)


def box(page, selector):
    code = "return page.locator(arg).first().evaluate((it) => it.getBoundingClientRect().toJSON())"
    return page.run(code, selector)


def is_in_sight(page, selector):
    found = box(page, selector)
    across = 0 <= found["left"] < found["right"] <= WINDOW["width"]
    return across and 0 <= found["top"] < found["bottom"] <= WINDOW["height"]


def double_click(page, selector, x, y):
    """The page answers the first click before the second comes, however slow the machine is."""
    for kind, detail in ("click", 1), ("click", 2), ("dblclick", 2):
        page.act(
            """await page.locator(arg[0]).evaluate(
                (it, [, kind, event]) => it.dispatchEvent(new MouseEvent(kind, event)), arg)""",
            [selector, kind, {"detail": detail, "clientX": x, "clientY": y}],
        )


def zoom(page):
    return "".join(page.texts("main > :not([hidden]) .chip")).partition(" in ")[2]


def search(page, text):
    page.act("await page.fill('#search', arg)", text)
    return page.text("#matched")


def test_search_finds_what_is_shown_and_keeps_the_zoom(page, stacks):
    show(page, stacks, "view=flame")
    assert search(page, "[jit]") == "1.3% in 1 function"
    assert search(page, "sc…ore").endswith(" in 1 function")
    assert search(page, "scan").endswith(" in 2 functions")
    page.press("Enter")
    assert page.text("#inspector .name") == "scan" and not zoom(page)

    search(page, "rare")
    page.press("Enter")
    assert zoom(page) == "rare"
    page.press("Escape")
    assert not zoom(page)
    page.press("Enter", "Backspace")
    assert zoom(page) == "emit"

    page.run("await page.fill('#search', 'scan|write'); await page.locator('.flame').focus()")
    page.press("n", "n", "n")
    assert zoom(page) == "emit" and page.text(".spoken").split()[0] == "scan"
    assert "Total 4.9%" in page.text(".spoken")


def test_back_restores_a_zoom_that_a_match_has_left(page, stacks):
    show(page, stacks, "view=flame&search=write")
    page.press("n", "ArrowUp", "Enter")
    page.go(page.evaluate("location.hash").replace("search=write", "search=bottom"))
    assert zoom(page) == "emit"
    page.press("n")
    assert not zoom(page) and page.text("#inspector .name") == "bottom"
    page.back()
    assert zoom(page) == "emit"

    page.go("view=flame&search=level0")
    page.press("n")
    graph = box(page, ".flame")
    last_row = int((graph["height"] - 2) // ROW)
    double_click(page, ".flame", 0.6 * graph["width"], graph["top"] + last_row * ROW + 1)
    assert page.evaluate("document.querySelector('.flame').scrollTop") > 0
    assert zoom(page) == f"level{last_row - 2}"


def test_tables_keep_depth_sort_and_follow_filters(page, stacks):
    show(page, stacks, "view=bottom-up&callers=no")
    page.press("Home", "Shift+ArrowRight")
    page.act("await page.locator('main .table').evaluate((table) => (table.scrollTop = 1000))")
    page.text("main [aria-level='62']")
    rows = page.evaluate(
        """[...document.querySelectorAll('main .table-row')].map((row) =>
            [+row.ariaLevel, row.querySelector('.name').getBoundingClientRect().left])"""
    )
    by_depth = dict(sorted(rows))
    lefts = list(by_depth.values())
    assert min(by_depth) == 1 and max(by_depth) == 62
    assert lefts == sorted(set(lefts)) and lefts[1] - lefts[0] > 20 and lefts[-1] < 700

    page.go("view=bottom-up&search=^scan")
    assert page.texts("main .table-head .cell") == page.texts("main .table-head button")
    page.click("main button:text('Samples')")
    page.click("main button:text('Samples')")
    assert [row["name"] for row in table(page)] == ["scan", "scan_more"]

    page.go("view=top-down")
    assert "write" not in [row["name"] for row in table(page)]
    page.go("view=top-down&search=emit")
    page.press("n", "f")
    assert "write" in [row["name"] for row in table(page)]

    page.go(f"view=flame&focus={page.state()['focus']}")
    search(page, "write")
    page.press("Enter")
    written = page.state()["fn"]
    page.go(f"view=flame&fn={written}&ignore={written}")
    assert page.text("#inspector .sides").startswith("The filters leave it out.")
    page.click("#inspector .sides a")
    assert table(page, "#inspector .table")[0]["name"] == "emit"

    page.evaluate("void (navigator.clipboard.writeText = async (text) => (window.copied = text))")
    page.click("#inspector button:text('Copy')")
    assert page.text(".toast") == "Copied write" and page.evaluate("window.copied") == "write"


def test_own_code_leads_to_a_line_that_can_be_read_to_its_end(page, recorded, build):
    show(page, recorded("-F", 4000, build("long_lines.c"), 150))
    assert page.text("#functions .aside") == "libc.so.6"
    assert page.text("#own-lines .name") == "measure"
    assert page.text("#own-lines .aside") == "long_lines.c:11"
    page.press("o")
    assert page.text("#functions .name") == "measure" and page.state()["own"] == "yes"
    page.click("#filters label:has-text('Own code')")
    assert page.text("#functions .aside") == "libc.so.6"

    page.click("#own-lines a")
    source = "[aria-label=Source]"
    line = f"{source} [aria-selected=true] code"
    assert page.text(".whole-line").endswith("/* end */") and is_in_sight(page, ".whole-line")
    is_cut = "return page.locator(arg).evaluate((it) => it.scrollWidth > it.clientWidth)"
    assert not page.run(is_cut, line) and page.run(is_cut, source)
    grip = box(page, ".divider")
    page.act(
        """await page.mouse.move(arg, 400); await page.mouse.down();
        await page.mouse.move(930, 400); await page.mouse.up()""",
        round(grip["left"] + 3),
    )
    assert box(page, line)["right"] <= box(page, source)["right"] == pytest.approx(930, abs=2)


def test_a_warning_leads_to_its_functions(page, recorded, build):
    show(page, recorded(build("three_parts.c", "-s"), 30, 30, 30), "search=absent")
    page.click("#caveats a:has-text('no symbols')")
    assert {row["Module"] for row in table(page)[:3]} == {"three_parts"}


def test_functions_of_one_name_show_their_files(page, recorded, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    work = "import time\nend = time.process_time() + 0.05\nwhile time.process_time() < end: pass\n"
    (folder / "imported.py").write_text(work)
    (folder / "script.py").write_text(f"import imported\n{work}")
    show(page, recorded("/usr/bin/python3", "-S", folder / "script.py"), "view=bottom-up")
    search(page, "^<module>$")
    names = [row["name"] for row in table(page)]
    assert any(name.startswith("<module> [imported.py") for name in names), names
    assert len(set(names)) == len(names) > 1
    assert search(page, names[0]).endswith(" in 1 function")


def test_waits_open_on_wall_time_with_every_tab_in_sight(page, recorded):
    show(page, recorded("-A", "waits", "sh", "-c", "sleep 0.1 & sleep 0.2; wait"))
    assert page.evaluate("document.querySelector('#event').value") == "wall"
    assert "no name" not in page.text(".summary")
    count = len(page.texts("nav a"))
    assert count >= 9
    for selector in "nav a", f"nav a:nth-child({count})", "header > :last-child", "#search":
        assert is_in_sight(page, selector), selector


def test_a_process_is_named_in_its_chip(page, tmp_path):
    show(page, generated(tmp_path, samples=400, stacks=10, processes=2)[1], "view=timeline")
    page.press("ArrowDown", "Enter")
    name, pid = page.texts("main [aria-selected=true] .cell:first-child > :is(b, .dim)")
    assert page.texts("#filters .chip") == [f"Process {name} {pid}"]


@contextmanager
def served(page, folder, *arguments):
    with viewing(*arguments, cwd=folder, env=private_env(folder)) as viewer:
        page.open(viewer.url, viewport=WINDOW)
        yield viewer
        page.run("await page.goto('about:blank')")


def test_a_reload_shows_what_was_recorded_again(page, tmp_path):
    path = tmp_path / "stacks.folded"
    path.write_text("main;before 300\nmain;other 100\n")
    with served(page, tmp_path, path):
        page.run(SETTLE)
        page.press("3", "Home", "f")
        path.write_text("main;after 300\nmain;other 200\nmain;before 100\n")
        page.act("await page.reload()")
        assert [row["name"] for row in table(page)] == ["after", "other", "before", "main"]
        assert page.state() == {"view": "bottom-up"}


def test_the_later_recording_is_the_new_one_however_it_was_copied(page, tmp_path, build, recorded):
    program = build("three_parts.c")
    earlier, later = (recorded(program, ms, 0, 0).with_suffix(".scorch") for ms in (100, 300))
    for age, (name, source) in enumerate([("earlier", earlier), ("later", later)]):
        os.utime(shutil.copy(source, tmp_path / f"{name}.scorch"), (2000 - age, 2000 - age))
    for n in range(20):
        shutil.copy(ROOT / "tests" / "recordings" / "format-1.scorch", tmp_path / f"{n}.scorch")
    with served(page, tmp_path):
        page.run("for (const name of arg) await page.getByLabel(name).check()", ["earli", "later"])
        page.evaluate("scrollTo(0, 1000)")
        assert page.evaluate("scrollY") > 300 and is_in_sight(page, "#compare")
        page.run(f"await page.click('#compare'); await page.waitForURL(/show-/); {SETTLE}")
        old, new = page.texts(".side")
        assert old.startswith(f"Old {tmp_path}/earlier.scorch: ") and " · recorded " in old
        assert new.startswith(f"New {tmp_path}/later.scorch: ")
        assert "slower" in page.text(".verdicts b")
        page.click("button:text('Swap')")
        assert "faster" in page.text(".verdicts b") and "later.scorch" in page.text(".side")


def test_the_form_says_what_became_of_a_run(page, tmp_path, may_profile):
    def start(command, *keys):
        page.run("await page.fill('#command', arg[0])", [command])
        page.run("for (const key of arg) await page.keyboard.press(key)", keys)

    with served(page, tmp_path) as viewer:
        busy = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
        start(f"sh -c 'trap \"\" TERM; {busy}; echo counted; exec sleep 600'", "Enter", "Enter")
        page.text("#output:has-text('counted')")
        page.run("await page.keyboard.press('Enter')")
        assert not viewer.read("run")["run"]["was_stopped"]
        page.run("await page.click('#stop')")
        assert "was sent SIGTERM, and has not ended" in page.text("#run:has(#kill:visible)")
        page.run(f"await page.click('#kill'); await page.waitForURL(/show-/); {SETTLE}")
        assert "stopped before the command ended" in page.text("#times")
        assert page.text("#latest-run summary").startswith("You stopped this run")
        page.click("#latest-run summary")
        assert page.text("#latest-run pre").startswith("counted\n")

        scorch("record", "-F", 1, "-o", tmp_path / "idle.scorch", "sleep", 0.05)
        page.run("await page.click('#host-actions a'); await page.waitForSelector('#start')")
        opening = "await page.click('li:has-text(\"idle\") a'); await page.waitForURL(/show-/)"
        page.run(opening, allow=["422"])
        assert page.text("#failure h2") == "This run has no samples"
        page.run("await page.click('#failure .button')")
        page.text("#analysis-waits:has(:checked)")
