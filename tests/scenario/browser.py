"""A page in a headless browser. Any console error, exception or outside request fails the test."""

import json
import shutil
import subprocess

import pytest
from harness import ROOT, scorch

WEB = ROOT / "web"
PROGRAMS = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}
SETTLE = "await page.waitForSelector('body[data-view]:not([aria-busy])', {state: 'attached'})"


class Page:
    def __init__(self, browser):
        program = next(filter(None, map(shutil.which, PROGRAMS[browser])), None)
        if not program or not shutil.which("node"):
            pytest.skip(f"{browser.title()} or Node.js is not installed")
        if not (WEB / "node_modules" / "playwright-core").exists():
            pytest.skip("playwright-core is not installed; run tools/install-web-tools")
        self.driver = subprocess.Popen(
            ["node", WEB / "test" / "driver.js", browser, program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def close(self):
        self.driver.communicate(timeout=60)

    def _ask(self, request, allow=()):
        print(json.dumps(request), file=self.driver.stdin, flush=True)
        answer = json.loads(self.driver.stdout.readline())
        assert not [fault for fault in answer["faults"] if not any(t in fault for t in allow)]
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def run(self, code, arg=None, allow=()):
        """Runs the body of an async function of Playwright's `page` and `arg`. Faults that hold
        one of the texts in `allow` are expected."""
        return self._ask({"code": code, "arg": arg}, allow)

    def open(self, url, **options):
        """A fresh page of any kind. The options are those of Playwright's newContext."""
        self._ask({"url": url, "options": options})

    def view(self, url, state="", **options):
        """Opens the viewer, from a path or a URL, and waits until it is drawn."""
        self.open(f"{url if isinstance(url, str) else url.as_uri()}#{state}", **options)
        self.run(SETTLE)

    def act(self, code, arg=None):
        """Like run, then waits until the viewer has caught up."""
        self.run(f"{code}; await page.evaluate(() => new Promise(setTimeout)); {SETTLE}", arg)

    def go(self, state):
        self.act("await page.evaluate((state) => { location.hash = state; }, arg)", state)

    def click(self, selector):
        self.act("await page.locator(arg).first().click()", selector)

    def press(self, *keys):
        for key in keys:
            self.act("await page.keyboard.press(arg)", key)

    def back(self):
        self.act("await page.goBack()")

    def evaluate(self, expression):
        return self.run("return page.evaluate(arg)", expression)

    def text(self, selector):
        """Waits for the element."""
        return self.run("return page.locator(arg).first().innerText()", selector)

    def texts(self, selector):
        return self.run("return page.locator(arg).allTextContents()", selector)

    def state(self):
        return self.evaluate("Object.fromEntries(new URLSearchParams(location.hash.slice(1)))")

    def screenshot(self, path):
        self.run("await page.screenshot({path: arg})", str(path))


def export_page(recording, *options):
    """Writes the page beside the recording, and gives its path."""
    path = recording.with_suffix(".html")
    scorch("export", recording, "--format", "html", "-o", path, *options)
    return path
