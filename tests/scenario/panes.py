"""Reads the viewer's tables, and spells figures as they do."""

import platform

import pytest
from harness import BUILD, Recording, scorch

TALL = {"width": 1400, "height": 1800}
ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="-A memory needs x86-64")


def made_up(kind, folder):
    path = folder / f"{kind}.scorch"
    scorch(kind, path, program=BUILD / "tests" / "hardware_recording")
    return Recording(path)


def table(page, label):
    """The rows in sight, each a dict by the titles of the columns."""
    return page.run(
        """return page.locator(`[aria-label="${arg}"]`).evaluate((table) => {
            const texts = (row) => [...row.children].map((cell) => cell.textContent);
            const [titles, ...rows] = [...table.querySelectorAll("tr, [role=row]")].map(texts);
            return rows.map((row) => Object.fromEntries(row.map((text, i) => [titles[i], text])));
        })""",
        label,
    )


def selected(page, label):
    return page.text(f'[aria-label="{label}"] [aria-selected=true]')


def findings(page):
    return page.texts("#findings .finding")


def headlines(page):
    return page.texts("#headlines .finding")


def spelled(finding):
    """A finding of `scorch report --format json`, as the summary's text has it."""
    words = finding["text"].removeprefix(finding["figure"]).lstrip()
    estimated = " estimated" if finding["estimated"] else ""
    rest = (finding[part] or "" for part in ("place", "advice", "command"))
    return finding["figure"] + words + estimated + "".join(rest)


def share(fraction):
    if 0 < fraction < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= fraction < 1 else f"{100 * fraction:.1f}%"


def same_share(text, fraction):
    """Python rounds a tie to even, and a browser up."""
    return text in (share(fraction), share(fraction * (1 + 1e-9)), share(fraction * (1 - 1e-9)))
