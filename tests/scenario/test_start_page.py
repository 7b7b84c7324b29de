"""The start page of `scorch view`, in a browser."""

import os
import shlex
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from browser import SETTLE
from harness import ROOT, Recording
from serving import private_env, viewing
from ssh_targets import LoopbackClient, loopback_server, wait_until

pytestmark = pytest.mark.script

SAMPLE = ROOT / "tests" / "recordings" / "format-1.scorch"


@pytest.fixture
def start(page, tmp_path):
    """Starts a viewer in the test's folder, and opens its start page."""
    with ExitStack() as stack:

        def start_viewer(*arguments, env=os.environ):
            env = private_env(tmp_path, env)
            viewer = stack.enter_context(viewing(*arguments, cwd=tmp_path, env=env))
            stack.callback(page.open, "about:blank")
            page.open(viewer.url)
            page.text("#start")
            return viewer

        yield start_viewer


def fill(page, **fields):
    for name, value in fields.items():
        page.run("await page.fill(arg[0], arg[1])", [f"#{name}", value])


def click(page, selector):
    page.run("await page.click(arg)", selector)


def keys(page, *names):
    page.run("for (const key of arg) await page.keyboard.press(key)", names)


def await_profile(page):
    page.run(f"await page.waitForURL(/show-/); {SETTLE}")


def await_samples(viewer):
    run = viewer.run_until(lambda run: run["phase"] == "recording")
    wait_until(lambda: Recording(run["path"]).info()["samples"] > 50)
    return Recording(run["path"])


def test_a_command_is_recorded_stopped_and_opened_by_keyboard(page, start, build, may_profile):
    viewer = start()
    script = 'echo "<img src=x>\033[31m red"; exec "$0"'
    command = shlex.join(["sh", "-c", script, str(build("endless.c"))])
    page.run("await page.keyboard.insertText(arg)", command)
    assert "scorch record -o sh-" in page.text("#outcome code")
    keys(page, "Enter")
    assert page.text("#output:visible").strip() == "<img src=x> red"
    recording = await_samples(viewer)
    assert recording.path.endswith(page.text("#run[data-phase=recording] .clip").split(" · ")[-1])
    keys(page, "Tab", "Enter")
    await_profile(page)
    assert recording.info()["complete"] and recording.rows()[0]["name"] in page.text("body")

    page.run("await page.goBack()")
    assert page.text("#run h2") == "Recorded until you stopped it"
    assert page.evaluate("document.querySelector('#command').value") == command
    assert page.texts("#recordings b") == [os.path.basename(recording.path)]


def test_a_process_is_picked_and_runs_on(page, start, build, may_profile):
    viewer = start()
    with subprocess.Popen([build("endless.c"), f"pick-{os.getpid()}"]) as process:
        try:
            click(page, "input[value=process]")
            fill(page, pid=f"endless pick-{os.getpid()}")
            page.text(f"#outcome code:has-text('-p {process.pid}')")
            click(page, "#start")
            recording = await_samples(viewer)
            click(page, "#stop")
            await_profile(page)
            assert recording.rows()[0]["name"] in page.text("body") and process.poll() is None
        finally:
            process.kill()


def test_mistakes_and_failures_stay_on_the_page(page, start, may_profile):
    start()
    fill(page, command="sort <input")
    assert "< means something to a shell" in page.text("#outcome .warning")
    fill(page, command="true", folder="absent")
    click(page, "#start")
    page.text("#folder[aria-invalid]:focus")
    assert "cannot work in absent" in page.text("#outcome .warning")

    fill(page, command="./absent", folder="")
    click(page, "#start")
    assert page.text("#run[data-phase=ended] h2") == "Nothing was recorded"
    assert "./absent" in page.text("#output") and not page.texts("#open")

    fill(page, command="sh -c 'echo oops; exit 3'")
    click(page, "#start")
    assert "status 3" in page.text("#run:has(#open) h2") and "oops" in page.text("#output")


def test_the_doctor_speaks_for_each_analysis(page, start):
    checks = {check["name"]: check for check in start().post("doctor")["checks"]}
    for analysis in ["hotspots", "waits", "memory", "uarch"]:
        name = "counters" if analysis == "uarch" else analysis
        click(page, f"input[value={analysis}]")
        note = page.text(f"#analysis-{analysis} .note > *")
        assert note.endswith(checks[name]["detail"])
        assert note.startswith("Cannot run") != checks[name]["ok"]


def test_over_ssh(page, start, tmp_path, build, may_profile):
    (tmp_path / "sshd").mkdir()
    with loopback_server(tmp_path / "sshd") as server:
        client = LoopbackClient(tmp_path, server)
        viewer = start(env=client.env)
        click(page, "input[value=ssh]")
        fill(page, ssh_options=shlex.quote(client.options[1]), host="locked")
        keys(page, "Tab")
        assert "the login was refused" in page.text("#login .warning")
        fill(page, host="loopback", command=str(build("endless.c")))
        page.text("#login :text('the login works')")
        assert "--ssh loopback" in page.text("#outcome code")
        click(page, "#start")
        recording = await_samples(viewer)
        click(page, "#stop")
        await_profile(page)
        assert recording.info()["complete"] and recording.rows()[0]["name"] in page.text("body")


def test_recent_recordings_open_and_compare(page, start, tmp_path):
    names = ["<b>new\n", "old.scorch", "gone.scorch"]
    for age, name in enumerate(names):
        os.utime(shutil.copy(SAMPLE, tmp_path / name), (1000 - age, 1000 - age))
    start()
    assert page.texts("#recordings b") == ["<b>new\\x0a", *names[1:]]
    click(page, "li:nth-child(2) input")
    keys(page, "ArrowUp", "Space")
    click(page, "#compare")
    await_profile(page)
    assert page.evaluate("location.pathname").endswith("show-0-against-1")

    click(page, "#host-actions a")
    page.text("#recordings b")
    (tmp_path / names[2]).unlink()
    page.run("await page.click('li:nth-child(3) a'); await page.waitForURL(/show-/)", allow=["422"])
    assert "No such file" in page.text("#failure")
    click(page, "#failure a")
    click(page, "#recordings a")
    await_profile(page)
    assert Recording(SAMPLE).rows()[0]["name"] in page.text("body")


def test_the_private_file_leads_the_browser_to_the_page(page, tmp_path):
    env = {**private_env(tmp_path), "BROWSER": "true"}
    with viewing(SAMPLE, env=env) as viewer:
        (file,) = wait_until(lambda: list((tmp_path / "XDG_RUNTIME_DIR").glob("*.html")))
        wait_until(lambda: "</a>" in file.read_text())
        page.open("about:blank")
        page.run("await page.context().unrouteAll()")  # a file may otherwise reach no server
        page.run(f"await page.goto(arg, {{waitUntil: 'commit'}}); {SETTLE}", file.as_uri())
        assert page.evaluate("location.href").startswith(viewer.url) and not file.exists()
        page.open("about:blank")


def test_an_open_page_keeps_telling_the_viewer_so(page, tmp_path):
    with viewing(SAMPLE, "--idle-exit", "1h", env=private_env(tmp_path)) as viewer:
        page.view(viewer.url)
        beats = """
            await page.clock.install();
            await page.reload();
            const locks = async () => (await navigator.locks.query()).held.length;
            while (!(await page.evaluate(locks)));
            const beat = page.waitForResponse(/alive$/);
            await page.clock.fastForward(61_000);
            return (await beat).status();"""
        assert page.run(beats) == 200
        page.open("about:blank")
