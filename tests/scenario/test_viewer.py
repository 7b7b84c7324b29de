"""The viewer as it is used, in a browser. test_viewer_figures.py checks its sums."""

import random
import re

import pytest
from browser import export_page
from viewer_reading import drag, generated, table

pytestmark = pytest.mark.script

STACKS = "main;parse;scan 500\nmain;parse 100\nmain;emit;write 250\nmain;emit;scan 150\n"
ROW = 19


def page_of(folder, stacks):
    path = folder / "stacks.folded"
    path.write_text(stacks)
    return export_page(path)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return page_of(tmp_path_factory.mktemp("small"), STACKS)


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    """One second of four threads."""
    folder = tmp_path_factory.mktemp("timed")
    return generated(folder, samples=4000, stacks=3000, truncated=100, lost=400)[1]


def point(page, row, across, action="move"):
    """Gives the tooltip of the flame graph's box there."""
    page.act(
        """const box = await page.locator('.flame canvas:visible').boundingBox();
        await page.mouse[arg[2]](box.x + arg[1] * box.width, box.y + arg[0])""",
        [(row + 0.5) * ROW, across, action],
    )
    return "".join(page.texts(".tooltip:not([hidden])"))


def selected_frame(page):
    return page.texts(".spoken b")[0]


def tabs(page):
    links = page.evaluate("[...document.querySelectorAll('nav a')].map((link) => link.hash)")
    return [re.search(r"view=([\w-]+)", link)[1] for link in links]


def test_frames_are_as_wide_as_their_shares(page, small):
    page.view(small, "view=flame")
    assert re.match(r"parse.*Total 60.0%.*Self 10.0%", point(page, 2, 0.59))
    assert point(page, 2, 0.61).startswith("emit")
    assert point(page, 3, 0.55) == ""
    assert re.match(r"scan.*Total 15.0%", point(page, 3, 0.86))
    page.press("v")
    assert re.match(r"scan.*65.0%", point(page, 1, 0.64))
    assert re.match(r"emit.*15.0%", point(page, 2, 0.51))


def test_back_undoes_a_zoom_and_a_link_restores_it(page, small):
    page.view(small, "view=flame")
    point(page, 2, 0.8, "dblclick")
    assert re.match(r"write.*Total 25.0%", point(page, 3, 0.1))
    link = page.evaluate("location.hash.slice(1)")
    page.back()
    assert point(page, 3, 0.11).startswith("scan")
    page.view(small, link)
    assert point(page, 3, 0.1).startswith("write")
    assert page.text("#inspector b") == "emit"


def test_narrow_frames_do_not_read_as_their_callers_own_time(page, tmp_path):
    stacks = "".join(f"main;f{i} 1\n" for i in range(2000))
    page.view(page_of(tmp_path, stacks), "view=flame")
    assert point(page, 2, 0.5).startswith("2,000 frames too narrow")


def test_keys_walk_the_graph_and_the_selection_follows_into_the_tables(page, small):
    page.view(small)
    page.press("2", "ArrowDown", "ArrowDown", "ArrowRight")
    assert selected_frame(page) == "emit"
    callees = table(page, "#inspector .table[aria-label=Callees]")
    assert [(row["name"], row["Total"]) for row in callees] == [
        ("write", "25.0%"),
        ("scan", "15.0%"),
    ]
    page.press("Enter")
    assert "40.0% in emit" in page.text("main .chip")
    page.press("Escape", "4")
    assert [row["name"] for row in table(page) if row["selected"]] == ["emit"]
    page.press("3", "Home", "ArrowRight")
    assert [(row["name"], row["Self"]) for row in table(page)][:3] == [
        ("scan", "65.0%"),
        ("parse", "50.0%"),
        ("emit", "15.0%"),
    ]
    page.press("x")
    assert table(page)[0]["name"] == "write"
    page.press("r")
    assert page.texts("#filters .chip") == []


def test_search_takes_a_pattern_or_a_text(page, small):
    page.view(small, "view=flame")
    page.press("/", "s", "c", "|", "w")
    assert page.text("#matched") == "90.0% in 2 functions"
    page.press("Enter")
    assert selected_frame(page) == "scan"
    page.press("n")
    assert selected_frame(page) == "write"
    page.go("view=bottom-up&search=scan(")
    assert page.text("#matched") == "No match"
    assert table(page) == []


def test_a_pattern_that_never_ends_is_given_up_and_the_next_one_works(page, tmp_path):
    page.view(page_of(tmp_path, f"main;{'a' * 80} 3\nmain;b 1\n"), "search=(a%2B)%2B[bc]")
    assert page.text("#matched") == "Too slow as a pattern. As a text: No match"
    page.go("search=.*a$")
    assert page.text("#matched") == "75.0% in 1 function"
    page.go("view=flame&search=b")
    assert page.text("#inspector .name") == "b"


def test_keys_resize_the_callers(page, small):
    height = "document.querySelector('.sides').offsetHeight"
    page.view(small, "view=flame")
    before = page.evaluate(height)
    page.press("}")
    assert page.evaluate(height) > before
    page.press("{")
    assert page.evaluate(height) == before


def test_a_few_samples_make_no_finding(page, small, tmp_path):
    page.view(small)
    assert page.texts(".finding") == ["65%is in scan itself"]
    page.view(page_of(tmp_path, "main;a 2\nmain;b 1\n"))
    assert page.texts(".finding") == [] and page.texts("#functions .name") == ["a", "b"]


def test_code_without_names_is_no_hot_function(page, tmp_path):
    page.view(page_of(tmp_path, "main;[unknown] 900\nmain;b 100\n"))
    assert "[unknown], which stands for all the functions" in page.text(".finding")


def test_the_legend_has_the_modules_of_callers(page, record, build):
    run = record(build("split.c"), 200)
    own = run.rows()[0]["module"]
    page.view(export_page(run.path), f"view=flame&module={own}")
    assert page.texts("main .legend .clip") == [own, "libc.so.6"]


def test_a_long_table_has_only_the_rows_in_sight_and_sorts(page, timed):
    page.view(timed, "view=bottom-up")
    rows = int(page.evaluate("document.querySelector('.table').ariaRowCount"))
    assert len(table(page)) < 50 < 1000 < rows
    page.click("main button:text('Total')")
    assert table(page)[0]["name"] == "main"
    page.press("End")
    assert table(page)[-1]["selected"]


def test_time_and_threads_are_picked_by_key_and_by_pointer(page, timed):
    page.view(timed, "view=timeline")
    page.press("ArrowDown", "ArrowDown", " ", "ArrowDown", " ")
    assert page.texts("#filters .chip")[0].startswith("2 threads of ")
    page.press("]", "[")
    start, end = map(float, page.state()["time"].split("-"))
    assert end / start == pytest.approx(1.5, abs=0.01)
    page.press("z")
    drag(page, ".timeline .veiled", 0.5, 0.52)
    assert float(page.state()["time"].split("-")[0]) == pytest.approx((start + end) / 2, abs=0.002)
    assert page.text("#filters .doubt").startswith("few samples")
    drag(page, "#overview .veiled", 0.3, 0.3)
    assert "time" not in page.state()


def test_warnings_come_first_and_lead_to_their_detail(page, timed):
    page.view(timed, "view=flame")
    page.click("#warnings")
    assert page.texts(".summary h2")[:2] == ["Warnings", "At a glance"]
    page.click("#caveats a:has-text('truncated')")
    assert "in [truncated]" in page.text("main .chip")
    page.back()
    page.click(".finding")
    assert page.state()["view"] != "summary"
    assert "hot" in page.text("main > :not([hidden])")


def test_help_and_theme(page, small):
    background = "getComputedStyle(document.body).backgroundColor"
    page.view(small, "view=flame", colorScheme="dark")
    dark = page.evaluate(background)
    page.press("t")
    assert page.evaluate(background) == "rgb(255, 255, 255)" != dark
    page.press("?")
    assert "Invert the flame graph" in page.text("#help")
    page.press("Escape", "v")
    assert page.state()["inverted"] == "yes"


def test_names_stay_text(page, tmp_path):
    markup = "</script><img src=x onerror=alert(1)><!--"
    chance = random.Random(1)
    parts = [*"<>(){} .~", "::", "operator", "impl", "->", "name", "(anonymous namespace)"]
    noise = ["f" + "".join(chance.choices(parts, k=300)) + "f" for _ in range(40)]
    names = ["evil\u202ename", "T<" * 20_000, *noise]
    html = page_of(tmp_path, f"main;{markup} 900\n" + "".join(f"main;{n} 30\n" for n in names))
    assert "onerror" not in html.read_text()
    page.view(html)
    assert "timeline" not in tabs(page)
    for tab in tabs(page):
        page.go(f"view={tab}")
        assert page.evaluate("document.images.length") == 0
    page.go("view=bottom-up")
    assert table(page)[0]["Function"] == markup
    page.go("view=bottom-up&search=evil")
    assert table(page)[0]["Function"] == "evil\\u202ename"


def test_the_policy_lets_no_other_script_or_request_through(page, small):
    page.view(small)
    outcome = page.run(
        """return page.evaluate(async () => {
          const refusals = [];
          try { document.body.innerHTML = '<b>'; } catch { refusals.push('markup'); }
          await fetch('data:,').catch(() => refusals.push('fetch'));
          return refusals;
        })""",
        allow=["Content Security Policy", "TrustedHTML"],
    )
    assert outcome == ["markup", "fetch"]


def test_a_deep_stack_is_shown_to_its_end(page, tmp_path):
    page.view(page_of(tmp_path, "main;" + "again;" * 3000 + "leaf 5\n"), "view=flame&search=leaf")
    page.press("n")
    assert selected_frame(page) == "leaf"
    page.press("4")
    assert [(row["name"], row["depth"]) for row in table(page) if row["selected"]] == [
        ("leaf", 3001)
    ]


def test_any_address_shows_something(page, timed):
    wrong = "fn=99999999&path=1.x.77777&zoom=5.5.5&time=9-1&span=a-b&event=no&sort=-&focus=0&at=]"
    page.view(timed, f"view=none&{wrong}")
    assert page.evaluate("document.body.dataset.view") == "summary"
    for tab in tabs(page):
        page.go(f"view={tab}&{wrong}")
        assert re.search("4,100 samples|of the whole recording", page.text("#filters"))
        page.go(f"view={tab}&threads=999")
    page.go("view=flame&threads=999")
    assert page.text("#notice").startswith("No sample passes")
    page.click("#notice a")
    assert point(page, 1, 0.5).startswith("main")


def test_a_damaged_page_says_so(page, small, tmp_path):
    damaged = tmp_path / "damaged.html"
    damaged.write_text(re.sub(r'(id="section-profile">.{8}).{4}', r"\1AAAA", small.read_text()))
    page.open(damaged.as_uri())
    assert '"profile" is damaged' in page.text("#loading:has-text('cannot be shown')")
