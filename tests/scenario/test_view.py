"""`scorch view`: its address, its guard, the browser that it opens, and how it ends."""

import base64
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import zlib
from pathlib import Path

import pytest
from harness import ROOT, SCORCH, scorch
from serving import private_env, viewing
from ssh_targets import free_port, wait_until, write_script

SAMPLE = ROOT / "tests" / "recordings" / "format-1.scorch"


def sections(page):
    found = re.findall(r'id="section-([a-z-]+)">([^<]*)<', page)
    return {name: zlib.decompress(base64.b64decode(text)) for name, text in found}


@pytest.fixture
def env(tmp_path):
    return private_env(tmp_path)


@pytest.fixture(scope="module")
def start_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    shutil.copy(SAMPLE, folder / "sample")
    (folder / "secret.txt").write_text("secret")
    with viewing(cwd=folder, env=private_env(folder)) as viewer:
        viewer.folder = folder
        yield viewer


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_it_prints_only_its_address_and_ends_on_a_signal(env, number):
    with viewing(SAMPLE, "--no-open", env=env) as viewer:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", viewer.url)
        assert viewer.get().status == 200
        assert viewer.end(number) == 0
    assert viewer.rest_of_stdout == ""
    assert viewer.token not in viewer.stderr
    with pytest.raises(ConnectionRefusedError):
        viewer.get()


def test_the_served_page_has_the_data_of_the_exported_one(env):
    exported = sections(scorch("export", SAMPLE, "--format", "html").stdout)
    with viewing(SAMPLE, env=env) as viewer:
        served = sections(viewer.get().text)
    assert served.keys() == exported.keys() and len(served) > 1
    assert [name for name in served if served[name] != exported[name]] in ([], ["source"])


def test_a_comparison_has_more_than_one_profile(env):
    with viewing(SAMPLE, env=env) as one, viewing("--diff", SAMPLE, SAMPLE, env=env) as both:
        assert sections(one.get().text).keys() < sections(both.get().text).keys()
        assert one.token != both.token


def test_without_a_display_it_gives_the_tunnel(env):
    port = free_port()
    env["SSH_CONNECTION"] = "192.0.2.7 50000 192.0.2.1 2222"
    with viewing(SAMPLE, "--port", port, env=env) as viewer:
        assert viewer.port == port
    line = rf"ssh -N -L {port}:127\.0\.0\.1:{port} -p 2222 \S+@192\.0\.2\.1\n"
    assert re.search(line, viewer.stderr)


def test_bad_input_is_explained_before_any_address(env, tmp_path, start_page):
    (tmp_path / "text").write_text("not a recording")
    for arguments, status, message in [
        ([tmp_path / "text"], 1, "not a Scorch recording"),
        ([tmp_path / "absent"], 1, "No such file"),
        (["--diff", SAMPLE], 2, "two recordings"),
        (["--port", 65536], 2, "--port"),
        ([SAMPLE, "--port", start_page.port], 1, f"port {start_page.port} is in use"),
    ]:
        result = scorch("view", *arguments, env=env, status=status)
        assert message in result.stderr and "try: " in result.stderr
        assert result.stdout == ""


def test_only_view_needs_the_http_library(env, tmp_path):
    (tmp_path / "libmicrohttpd.so.12").write_text("not a library")
    env["LD_LIBRARY_PATH"] = str(tmp_path)
    assert "apt install libmicrohttpd12" in scorch("view", SAMPLE, env=env, status=1).stderr
    scorch("report", SAMPLE, env=env)


def test_it_listens_on_loopback_alone(start_page):
    tables = [path for path in map(Path, ["/proc/net/tcp", "/proc/net/tcp6"]) if path.exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()]
    port = f":{start_page.port:04X}"
    assert [row[1] for row in rows if row[1].endswith(port) and row[3] == "0A"] == [
        f"0100007F{port}"
    ]


def test_every_request_needs_the_whole_token(start_page):
    token = start_page.token
    other = token[:-1] + ("0" if token[-1] != "0" else "1")
    for start in ["", "/", f"/{other}", f"/{token[:-1]}", f"/{token}0", f"//{token}"]:
        for method, route in [("GET", ""), ("GET", "alive"), ("GET", "show-0"), ("POST", "start")]:
            reply = start_page.send(method, f"{start}/{route}", "command=true" if route else None)
            assert reply.status == 403 and token not in reply.text
    assert start_page.read("run") == {}


@pytest.mark.parametrize(
    "host, status",
    [("localhost:9", 200), ("127.0.0.1:1234", 200), ("[::1]:80", 200), ("LOCALHOST", 200)]
    + [(host, 403) for host in ["", "scorch.test", "localhost.test", "127.0.0.1.test:80"]]
    + [(host, 403) for host in ["localhost:80@scorch.test", "127.0.0.11", "localhost:"]],
)
def test_the_host_must_be_loopback_on_any_port(start_page, host, status):
    assert start_page.get(Host=host).status == status


def test_another_origin_is_refused(start_page):
    path, host = f"/{start_page.token}/preview", "localhost:9000"
    assert start_page.send("POST", path, "", Host=host, Origin=f"http://{host}").status == 200
    for origin in ["null", "http://scorch.test", "http://localhost:9001", f"https://{host}", ""]:
        assert start_page.send("POST", path, "", Host=host, Origin=origin).status == 403
        assert start_page.get(Host=host, Origin=origin).status == 403


def test_no_path_names_a_file(start_page):
    (listed,) = start_page.read("recordings")["recordings"]
    assert start_page.get(f"show-{listed['number']}").status == 200
    secret = start_page.folder / "secret.txt"
    routes = ["secret.txt", "sample", "../secret.txt", "%2e%2e/secret.txt", str(secret)]
    routes += [f"show-{secret}", "show-sample", "show-1", "show--1", "show-0-against-7", "show-"]
    assert {start_page.get(route).status for route in routes} == {404}


def test_only_a_post_acts(start_page):
    for route in ["start", "stop", "kill", "doctor", "processes", "remember"]:
        assert start_page.get(f"{route}?command=true").status == 405
    assert start_page.send("PUT", f"/{start_page.token}/start", "command=true").status == 405
    assert start_page.read("run") == {}


def test_the_viewer_of_a_file_starts_nothing(env):
    with viewing(SAMPLE, env=env) as viewer:
        assert viewer.send("POST", f"/{viewer.token}/start", "command=true").status == 404
        assert viewer.get("recordings").status == viewer.get("show-0").status == 404


def test_requests_are_bounded_and_checked(start_page):
    path = f"/{start_page.token}/preview"
    assert start_page.send("POST", path, **{"Content-Length": 2**20 + 1}).status == 413
    assert start_page.send("POST", path, **{"Transfer-Encoding": "chunked"}).status == 413
    for body in ["command=%zz", "command=a%00b", "command=%4", "a&" * 100]:
        assert start_page.send("POST", path, body).status == 400


def test_a_stalled_client_holds_nobody_up(start_page):
    with socket.create_connection(("127.0.0.1", start_page.port)) as stalled:
        stalled.sendall(b"GET / HT")
        assert start_page.get().status == 200


@pytest.mark.parametrize("route", ["", "show-0", "run", "nothing", None])
def test_every_reply_has_the_strict_headers(start_page, route):
    start_page.read("recordings")
    reply = start_page.send("GET", "/") if route is None else start_page.get(route)
    policy = reply.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy.replace("'wasm-unsafe-eval'", "")
    assert reply.headers["Cache-Control"] == "no-store"
    assert reply.headers["Referrer-Policy"] == "no-referrer"
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert "Set-Cookie" not in reply.headers


def test_the_list_has_this_folder_and_what_was_opened(env, tmp_path):
    here, elsewhere = tmp_path / "here", tmp_path / "else\nwhere.scorch"
    here.mkdir()
    for age, path in enumerate([here / "any name", elsewhere, here / "older.scorch"]):
        shutil.copy(SAMPLE, path)
        os.utime(path, (1000 - age, 1000 - age))
    (here / "text.scorch").write_text("not a recording")
    os.mkfifo(here / "fifo.scorch")
    with viewing(elsewhere, here / "older.scorch", env=env):
        pass
    with viewing(cwd=here, env=env) as viewer:
        listed = viewer.read("recordings")["recordings"]
        assert [row["path"] for row in listed] == [
            str(path) for path in [here / "any name", elsewhere, here / "older.scorch"]
        ]
        assert "sample" in listed[0]["target"]
        elsewhere.unlink()
        gone = viewer.get(f"show-{listed[1]['number']}")
        assert gone.status == 422 and b"No such file" in sections(gone.text)["failure"]


def test_a_file_of_perf_is_listed_and_opens(env, tmp_path, may_profile):
    busy = ["sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"]
    run_tool("perf", "record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", *busy, cwd=tmp_path)
    with viewing(cwd=tmp_path, env=env) as viewer:
        (listed,) = viewer.read("recordings")["recordings"]
        assert listed["path"] == str(tmp_path / "perf.data")
        assert "profile" in sections(viewer.get(f"show-{listed['number']}").text)


class StandIn:
    """A program that notes its arguments and its environment."""

    def __init__(self, folder, name, ending=""):
        self.path, self.notes = folder / "bin" / name, folder / f"{name}.notes"
        note = f'{{ printf "%s\\n" "$@"; export -p; }} >"{self.notes}.new"'
        write_script(self.path, f'{note}; /bin/mv "{self.notes}.new" "{self.notes}"; {ending}')

    def heard(self):
        wait_until(self.notes.exists)
        return self.notes.read_text()

    def file(self):
        return Path(self.heard().split("\n")[0])

    def url(self):
        return re.search(r'url=([^"]+)', self.file().read_text())[1]


@pytest.mark.parametrize("has_snaps", [False, True])
def test_the_browser_gets_a_private_file_and_never_the_token(env, tmp_path, has_snaps):
    browser = StandIn(tmp_path, "xdg-open")
    env.update(DISPLAY=":99", PATH=str(browser.path.parent))
    if has_snaps:
        Path(env["HOME"], "snap").mkdir()
    with viewing(SAMPLE, env=env) as viewer:
        assert viewer.token not in browser.heard()
        assert browser.url() == viewer.url
        assert browser.file().stat().st_mode & 0o777 == 0o600
        assert str(browser.file().parent) == env["HOME" if has_snaps else "XDG_RUNTIME_DIR"]
        assert viewer.send("GET", "/").status == 403 and browser.file().exists()
        viewer.get()
        assert not browser.file().exists()
    assert "ssh -N" not in viewer.stderr


def test_the_file_goes_even_if_no_browser_came(env, tmp_path):
    browser = StandIn(tmp_path, "browser")
    with viewing(SAMPLE, env={**env, "BROWSER": f"absent:{browser.path} %s --new-window"}):
        assert browser.file().exists() and "\n--new-window\n" in browser.heard()
    assert not browser.file().exists()


def test_a_browser_that_fails_is_reported_and_the_viewer_goes_on(env, tmp_path):
    browser = StandIn(tmp_path, "browser", "exit 3")
    with viewing(SAMPLE, env={**env, "BROWSER": str(browser.path), "DISPLAY": ":99"}) as viewer:
        wait_until(lambda: not browser.file().exists())
        assert viewer.get().status == 200
    assert "status 3" in viewer.stderr and "ssh -N -L" in viewer.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_no_browser_runs_as_root(env, tmp_path):
    browser = StandIn(tmp_path, "xdg-open")
    env.update(DISPLAY=":99", PATH=str(browser.path.parent), SUDO_USER="nobody")
    with viewing(SAMPLE, env=env) as viewer:
        assert viewer.get().status == 200
    assert "under sudo" in viewer.stderr and not browser.notes.exists()


def test_on_the_desktop_a_bad_file_is_a_page_and_the_viewer_ends_by_itself(env, tmp_path):
    browser = StandIn(tmp_path, "browser")
    env["BROWSER"] = str(browser.path)
    (tmp_path / "text").write_text("not a recording")
    with viewing("--desktop", tmp_path / "text", url=browser.url, env=env) as viewer:
        failure = json.loads(sections(viewer.get().text)["failure"])
        assert "not a Scorch recording" in failure["message"] and failure["hint"]
        assert 0 < viewer.read("alive")["again_ms"] < 60_000
    assert viewer.rest_of_stdout == ""
    assert scorch("view", "--desktop", "--idle-exit", "1s", SAMPLE, env=env).stdout == ""
    assert not os.listdir(env["XDG_RUNTIME_DIR"])


def test_on_the_desktop_an_error_without_a_page_is_a_dialog(env, tmp_path):
    dialog = StandIn(tmp_path, "kdialog")
    env.update(DISPLAY=":99", PATH=str(dialog.path.parent))
    scorch("view", "--desktop", SAMPLE, env=env, status=1)
    assert "no browser was found" in dialog.heard()


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The desktop's files, where `meson install` would put them."""
    root = tmp_path_factory.mktemp("root")
    plan = json.loads((SCORCH.parent / "meson-info" / "intro-installed.json").read_text())
    for source, place in plan.items():
        if match := re.search(r"/share/((applications|mime|icons)/.*)", place):
            (root / match[1]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / match[1])
    return root


def run_tool(*command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    result = subprocess.run(command, capture_output=True, text=True, check=True, **options)
    return result.stdout + result.stderr


def test_the_menu_entry_is_valid(installed):
    entry = installed / "applications" / "scorch.desktop"
    assert run_tool("desktop-file-validate", entry) == ""
    run_tool("update-desktop-database", entry.parent)
    assert "application/x-scorch=scorch.desktop" in (entry.parent / "mimeinfo.cache").read_text()
    assert re.search(r"^Exec=.*/scorch\"? view --desktop -- %F$", entry.read_text(), re.M)
    assert "\nIcon=scorch\n" in entry.read_text()
    assert (installed / "icons" / "hicolor" / "scalable" / "apps" / "scorch.svg").exists()


def test_a_recording_has_its_type_by_content_and_by_name(installed):
    env = {**os.environ, "XDG_DATA_HOME": str(installed)}
    assert run_tool("update-mime-database", installed / "mime", env=env) == ""
    rule = b":application/x-scorch]\n>0=\x00\x08" + SAMPLE.read_bytes()[:8]
    assert rule in (installed / "mime" / "magic").read_bytes()
    assert "application/x-scorch:*.scorch\n" in (installed / "mime" / "globs2").read_text()
