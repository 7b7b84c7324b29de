"""`scorch top`: as snapshots, and in tmux. Every wait is for what the screen shows."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import SCORCH, scorch
from tolerance import share


@pytest.fixture
def start(build, may_profile):
    started = []

    def start_target(*arguments):
        started.append(subprocess.Popen([build("endless.c"), *arguments]))
        return started[-1]

    yield start_target
    for process in started:
        process.kill()
        process.wait()


class Terminal:
    """A shell with job control, in a tmux of its own."""

    def __init__(self, folder):
        self.folder = Path(folder)
        shell = "env PS1='ready> ' HISTFILE= LC_ALL=C.UTF-8 bash --norc --noediting"
        self.tmux("new-session", "-d", "-x", 100, "-y", 24, "-c", folder, shell)
        self.wait("ready>")

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.folder / "socket", *words]
        return subprocess.check_output([str(word) for word in command], encoding="utf-8")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait(self, pattern, without=None):
        deadline = time.monotonic() + 60
        while True:
            text = self.tmux("capture-pane", "-p")
            assert "Sanitizer" not in text and "runtime error" not in text, text
            if re.search(pattern, text, re.M) and not (without and re.search(without, text, re.M)):
                return text
            assert time.monotonic() < deadline, f"no {pattern!r} without {without!r} in\n{text}"
            time.sleep(0.02)

    def top(self, target, prefix="", options="-I 100ms -w 1s"):
        command = f"{shlex.quote(str(SCORCH))} top -p {target.pid} {options}"
        (self.folder / "run").write_text(f"echo $$ > pid; {prefix} exec {command}")
        self.press("stty -g > modes; sh run", "Enter")
        self.wait("alone")
        return int((self.folder / "pid").read_text())

    def check_restored(self, status=0):
        self.wait(r"^ready>\n*\Z")
        self.press('echo "status $? $(stty -g | cmp - modes && echo same)"', "Enter")
        self.wait(f"^status {status} same")
        assert self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{wrap_flag}") == "011\n"


@pytest.fixture
def terminal():
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        made = Terminal(folder)
        yield made
        made.tmux("kill-server")


def shares(text, name):
    line = next(line for line in text.splitlines() if re.search(rf"%.* {name}\b", line))
    return [float(number) for number in re.findall(r"([\d.]+)%", line)]


def test_snapshots_have_the_true_shares(start):
    command = [SCORCH, "top", "-p", str(start().pid), "-I", "200ms", "-w", "60s", "--top", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as top:
        for line in top.stdout:
            count = re.search(r"([\d,]+) samples of", line)
            if count and int(count[1].replace(",", "")) >= 1500:
                break
        text = "".join(iter(top.stdout.readline, "\n"))
        top.stdout.close()
    assert top.returncode == 0
    for name, expected in ("alone", (0.6, 0.6)), ("shared", (0.4, 0.4)), ("left", (0, 0.3)):
        shown = [percent / 100 for percent in shares(text, name)[:2]]
        assert shown == [share(part, 1500) for part in expected], name
    assert "\033" not in text and "incomplete" not in text


@pytest.mark.parametrize("key", ["thread", "process"])
def test_a_task_is_one_row_across_refreshes(start, key):
    target = start()
    text = scorch("top", "-p", target.pid, "-n", 4, "-I", "200ms", "--by", key).stdout
    snapshots = re.split(r"(?m)^\d\d:\d\d:\d\d ", text)[1:]
    assert len(snapshots) == 4
    assert len(re.findall(rf"100.0% .* {target.pid} +endless", snapshots[-1])) == 1


def test_a_named_event_is_shown(start):
    text = scorch("top", "-p", start().pid, "-n", 3, "-I", "200ms", "-e", "task-clock:u").stdout
    assert "samples of task-clock:u" in text and " alone " in text


@pytest.mark.parametrize(
    "words, cause",
    [
        (["sleep", "1"], "takes no command"),
        (["-w", "1h"], "at most 300 intervals"),
        (["-n", "1", "-A", "waits"], "unknown option -A"),
    ],
)
def test_bad_usage_is_refused(words, cause):
    assert cause in scorch("top", "-p", os.getpid(), *words, status=2).stderr


def test_browsing(start, terminal):
    terminal.top(start())
    terminal.press("/", "SHAR")
    terminal.wait("shared(.|\n)*Filter: SHAR_  1/1", without="alone")
    terminal.press("Enter", "Enter")
    terminal.wait(r"Callers of shared\n.*\n.* left .*\n.* right ")
    terminal.press("Down", "Enter")
    terminal.wait(r"shared ← right\n.*\n *100.0%.* main ")
    terminal.press("Left", "Left", "Escape")
    terminal.wait("alone", without="Filter|Callers")
    terminal.press("s")
    terminal.wait(r" main (.|\n)* alone (.|\n)*sort: total")
    terminal.press("m")
    terminal.wait(r"Module\n.* endless$", without="Function")
    terminal.press("t")
    terminal.wait(r"TID +Thread\n.* endless$")
    terminal.press("Enter")
    terminal.wait("Functions of endless(.|\n)* alone ")
    terminal.press("?")
    terminal.wait("Any key returns")
    terminal.press("x", "q")
    terminal.check_restored()


def test_the_window_moves_on_except_while_paused(start, terminal):
    target = start()
    terminal.top(target)
    terminal.press("Space")
    terminal.wait("PAUSED")
    target.send_signal(signal.SIGUSR1)
    while "later" not in scorch("top", "-p", target.pid, "-n", 1, "-I", "400ms").stdout:
        pass
    assert "later" not in terminal.wait("alone")
    terminal.press("Space")
    terminal.wait("later", without="alone|PAUSED")


def test_any_size_will_do(start, terminal):
    terminal.top(start())
    for columns, lines, shown in [(1, 1, r"\A>"), (24, 5, "alone$"), (160, 50, "alone +end")]:
        terminal.tmux("resize-window", "-x", columns, "-y", lines)
        terminal.wait(shown)
    terminal.tmux("resize-window", "-x", 50, "-y", 5)
    terminal.wait("alone$")
    terminal.press("End")
    terminal.wait(r"^\d+/", without="alone")
    terminal.press("Home")
    terminal.wait(r"alone(.|\n)*^1/")


@pytest.mark.parametrize("way", ["C-c", signal.SIGTERM, signal.SIGHUP, "target"])
def test_every_ending_restores_the_terminal(start, terminal, way):
    target = start()
    pid = terminal.top(target)
    if way == "target":
        target.kill()
        terminal.wait("%.* endless(.|\n)*the target has ended")
    elif way == "C-c":
        terminal.press(way)
    else:
        os.kill(pid, way)
    terminal.check_restored()


def test_a_crash_restores_the_terminal(start, terminal):
    os.kill(terminal.top(start(), "ulimit -c 0;"), signal.SIGABRT)
    terminal.check_restored(128 + signal.SIGABRT)


def test_running_out_of_memory_restores_the_terminal_and_says_so(start, terminal, build):
    shim = build("starves.c", "-shared", "-fPIC", "-ldl")
    terminal.top(start(), f"export LD_PRELOAD={shim} ASAN_OPTIONS=verify_asan_link_order=0;")
    (terminal.folder / "starve").touch()
    terminal.check_restored(125)
    terminal.wait("^scorch: out of memory")


def test_suspending_gives_the_terminal_back(start, terminal):
    terminal.top(start())
    terminal.press("C-z")
    terminal.check_restored(128 + signal.SIGTSTP)
    terminal.press("fg", "Enter")
    terminal.wait("alone")
    terminal.press("q")
    terminal.check_restored()


def test_names_stay_text_and_no_color_is_heeded(start, terminal):
    terminal.top(start("\033[2J\n計"), "NO_COLOR=1")
    terminal.press("t")
    terminal.wait(r"\\x1b\[2J\\x0a計")
    assert not re.search(r"\033\[3[1-6]m", terminal.tmux("capture-pane", "-p", "-e"))


def test_a_dumb_terminal_gets_snapshots(start, terminal):
    terminal.top(start(), "TERM=dumb")
    assert terminal.tmux("display", "-p", "#{alternate_on}") == "0\n"
