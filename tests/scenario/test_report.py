"""report, info and export on real recordings."""

import csv
import fcntl
import io
import json
import os
import pty
import re
import shlex
import shutil
import signal
import struct
import subprocess
import termios
from collections import Counter

import pytest
from harness import ROOT, SCORCH, Recording, scorch
from pytest import approx
from recorder import FAST
from tolerance import share

VIEWS = ["summary", "flat", "tree", "callers"]
CODE_KEYS = ["function", "line", "file", "module"]
OWNER_KEYS = ["thread", "process", "cpu", "rank"]


def record_once(tmp_path_factory, *command):
    path = tmp_path_factory.mktemp("report") / "a run.scorch"
    return Recording(path, scorch("record", *FAST, "-o", path, "--", *command))


@pytest.fixture(scope="module")
def split(tmp_path_factory, build, may_profile):
    return record_once(tmp_path_factory, build("split.c"), 100)


@pytest.fixture(scope="module")
def odd(tmp_path_factory, build, may_profile):
    return record_once(tmp_path_factory, build("odd_names.c"))


def on_terminal(*arguments, columns=80, **environment):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    inherited = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS")}
    environment = {**inherited, "TERM": "xterm", "LC_ALL": "C.UTF-8", **environment}
    output = b""
    with subprocess.Popen([SCORCH, *arguments, "-q"], stdout=slave, env=environment) as process:
        os.close(slave)
        with open(master, "rb", buffering=0) as screen, pytest.raises(OSError):
            while True:
                output += screen.read(65536)
    assert process.returncode == 0
    return output.decode()


def test_time_splits_as_the_program_spends_it(split):
    samples = split.info()["samples"]
    shares = split.self_shares()
    for name, expected in {"f50": 0.5, "f30": 0.3, "f20": 0.2}.items():
        assert shares[name] == share(expected, samples)
    totals = split.total_shares()
    assert totals["recurse"] == share(0.2, samples)
    assert totals["main"] == share(0.8, samples)


@pytest.mark.parametrize("key", CODE_KEYS + OWNER_KEYS)
def test_every_grouping_accounts_for_every_sample(split, key):
    samples = split.info()["samples"]
    for view in ("flat", "tree"):
        report = split.report("--view", view, "--by", key)
        assert report["total_samples"] == samples
        assert sum(row["self_samples"] for row in report["rows"]) == samples
        assert sum(row["self_share"] for row in report["rows"]) == approx(1)
        assert all(row["self_share"] <= row["total_share"] <= 1 for row in report["rows"])


def test_lines_lie_in_their_function(split):
    hottest = split.rows("--by", "line", "--focus", "^f50$")[0]
    with open(hottest["file"]) as source:
        assert source.readlines()[hottest["line"] - 1].strip() == "SPIN(n * 5);"


def test_the_tree_holds_the_folded_stacks(split):
    paths, stacks = {None: ()}, Counter()
    for row in split.report("--view", "tree")["rows"]:
        paths[row["id"]] = (*paths[row["parent"]], row["name"])
        stacks[paths[row["id"]]] += row["self_samples"]
    folded = Counter()
    for (_, *frames), count in split.stacks().items():
        folded[tuple(frame.removesuffix("_[k]") for frame in frames)] += count
    assert +stacks == folded


def test_callers_of_the_focus_or_else_the_hottest(split):
    rows = split.report("--view", "callers", "--focus", "^f30$")["rows"]
    assert [(row["name"], row["total_share"]) for row in rows[:2]] == [("f30", 1), ("main", 1)]
    rows = split.report("--view", "callers", "--top", 1)["rows"]
    assert [row["name"] for row in rows if row["depth"] == 0] == ["f50"]


@pytest.mark.parametrize("view", VIEWS)
def test_csv_and_json_hold_the_same_rows(split, view):
    text = scorch("report", split.path, "--view", view, "--format", "csv").stdout
    rows = split.report("--view", view)["rows"]
    table = list(csv.DictReader(io.StringIO(text)))
    assert list(table[0]) == list(rows[0])
    assert [(row["name"], int(row["total_samples"])) for row in table] == [
        (row["name"], row["total_samples"]) for row in rows
    ]


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_and_format_tells_of_truncated_stacks(split, view):
    words = "of the stacks are truncated"
    text = scorch("report", split.path, "--view", view)
    assert words in (text.stdout if view == "summary" else text.stderr)
    assert words in scorch("report", split.path, "--view", view, "--format", "csv").stderr
    assert any(words in warning for warning in split.report("--view", view)["warnings"])


def test_info_counts_what_the_export_holds(split):
    info, stacks = split.info(), split.stacks()
    assert info["complete"] and info["samples"] == sum(stacks.values())
    truncated = sum(count for stack, count in stacks.items() if stack[1] == "[truncated]")
    assert info["truncated_stacks"] == truncated
    assert truncated / info["samples"] == share(0.2, info["samples"])
    assert f"{info['samples']:,} of {info['events'][0]}" in scorch("info", split.path).stdout


def test_the_summary_suggests_commands_that_work(split):
    summary = scorch("report", split.path).stdout
    assert "main -> f50" in summary or "%  f50\n" in summary.split("Hottest path")[1]
    lines = summary.split("\nNext")[1].strip().split("\n")
    for line in lines:
        assert "f50" in scorch(*shlex.split(line, comments=True)[1:]).stdout
    assert "f50" in split.result.stderr and shlex.quote(str(split.path)) in split.result.stderr


def test_a_stripped_program_is_told_of_with_the_command_that_names_it(record, build):
    stripped = record(build("odd_names.c", "-s"))
    [caveat] = [c for c in stripped.report()["caveats"] if "of odd_names" in c["text"]]
    assert caveat["code"] == "no-symbols"
    assert f"scorch resolve {stripped.path}" in caveat["hint"]


def test_deep_recursion_is_one_line_of_the_tree(split):
    tree = scorch("report", split.path, "--view", "tree").stdout
    assert tree.count("recurse") == 1 and "recurse (recursive)" in tree
    assert scorch("report", split.path, "--view", "tree", "--no-fold").stdout.count("recurse") > 10


def test_depth_cuts_a_tree_and_says_so(split):
    def callers(*options):
        return scorch("report", split.path, "--view=callers", "--focus=^f30$", *options).stdout

    assert "_start" in callers()
    cut = callers("--depth", 2)
    assert "main ..." in cut and "_start" not in cut and "--depth 0" in cut


def test_filters_part_the_samples(split):
    def count(*options):
        return split.report("--view", "flat", *options)["total_samples"]

    everything, middle = count(), f"{split.info()['duration_ns'] // 2}ns"
    assert count("--focus", "f50") + count("--ignore", "f50") == everything
    assert count(f"--time=-{middle}") + count("--time", f"{middle}-") == everything
    processes = split.processes()
    with_pid = sum(row["self_samples"] for row in processes)
    assert count("--pid", processes[0]["pid"]) == with_pid > 0.99 * everything


@pytest.mark.parametrize("view", ["summary", "flat", "tree"])
def test_top_limits_the_rows(split, view):
    assert len(split.report("--view", view, "--top", 2)["rows"]) == 2


def test_several_files_merge(split, odd):
    merged = json.loads(
        scorch("report", split.path, odd.path, split.path, "--view=flat", "--format=json").stdout
    )
    assert merged["total_samples"] == 2 * split.info()["samples"] + odd.info()["samples"]
    f50 = [row["self_samples"] for row in merged["rows"] if row["name"] == "f50"]
    assert f50 == [2 * split.rows()[0]["self_samples"]]


def test_names_stay_text_in_every_format(odd):
    formula, escape = '=1+1,"x"', "\x1b[2J;\n\\xff計"
    assert {formula, escape} <= set(odd.self_shares("--by", "thread"))
    text = scorch("report", odd.path, "--view=flat", "--by=thread", "--format=csv").stdout
    names = {row["name"] for row in csv.DictReader(io.StringIO(text))}
    assert {"'" + formula, "\\x1b[2J;\\x0a\\xff計"} <= names
    assert "_[2J___計" in {stack[0] for stack in odd.stacks()}
    for view in ("summary", "flat", "tree"):
        screen = on_terminal("report", odd.path, "--view", view, "--by", "thread", NO_COLOR="1")
        assert "\x1b" not in screen and "\\x1b[2J" in screen
    assert {row["name"] for row in odd.rows("--by", "thread", "--comm", formula)} == {formula}


def test_colour_and_bars_are_for_terminals(split):
    piped = scorch("report", split.path).stdout
    assert "\x1b" not in piped and "█" not in piped
    assert "\x1b[" in on_terminal("report", split.path)
    flat = ("report", split.path, "--view", "flat")
    plain = on_terminal(*flat, NO_COLOR="1", columns=72)
    assert "\x1b" not in plain
    # Bars give way to a long name, as that of a kernel function that was sampled by chance.
    assert "█" in on_terminal(*flat, "--top", "3", NO_COLOR="1", columns=72)
    assert max(map(len, plain.splitlines())) <= 72
    assert on_terminal("report", split.path, "--view", "tree", LC_ALL="C").isascii()


@pytest.mark.parametrize("action", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_closed_pipe_ends_quietly(split, action):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [SCORCH, "report", split.path, "--view", "tree", "--format", "json"],
        stdout=writer,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGPIPE, action),
    )
    os.close(writer)
    assert result.stderr == b"" and result.returncode in (0, -signal.SIGPIPE)


@pytest.mark.parametrize(
    "options, status, words",
    [
        (["--focus", "no_such_function"], 1, "no sample matches --focus"),
        (["--focus", "f50", "--pid", "1"], 1, "no sample matches --pid"),
        (["--focus", "f50", "--ignore", "f50"], 1, "all the filters at once"),
        (["--time", "1h-2h"], 1, "no sample matches --time"),
        (["--time", "2-1"], 2, "does not end after it starts"),
        (["--time", "soon"], 2, "not a range of time"),
        (["--ignore", "f("], 2, "not a regular expression"),
        (["--event", "nothing"], 2, "'nothing' was not recorded"),
        (["--view", "tre"], 2, "--view tree"),
        (["--view", "callers", "--by", "thread"], 2, "cannot group by thread"),
        (["missing.scorch"], 1, "missing.scorch"),
    ],
)
def test_a_mistake_gets_its_cause_and_a_next_step(split, options, status, words):
    result = scorch("report", split.path, *options, status=status)
    assert words in result.stderr and "try: " in result.stderr
    assert result.stdout == ""


def test_a_filter_that_only_another_event_passes_leads_there():
    path = ROOT / "tests" / "recordings" / "format-1-waits.scorch"
    words = ["report", path, "--view", "flat", "--focus", r"^\[sleep"]
    event = re.search(r"try: --event ([\w-]+)", scorch(*words, status=1).stderr)[1]
    assert "[sleep" in scorch(*words, "--event", event).stdout


def test_a_run_without_samples_says_so(record):
    empty = record("true", options=["-F", 1, "--per-task"])
    assert "no samples were taken" in empty.result.stderr
    assert "no samples were taken" in scorch("report", empty.path, status=1).stderr
    for view in VIEWS:
        report = empty.report("--view", view)
        assert report["rows"] == [] and "no samples were taken" in report["warnings"][0]


def test_a_file_that_was_cut_short_opens_with_a_warning(split, tmp_path):
    cut = Recording(tmp_path / "cut")
    content = split.path.read_bytes()
    for size in range(len(content) - 1, 0, -max(1, len(content) // 20)):
        cut.path.write_bytes(content[:size])
        if not cut.info()["complete"]:
            break
    assert "incomplete" in cut.report()["warnings"][0]


def test_export_writes_a_file_whole_and_spares_recordings(split, tmp_path):
    export = ["export", split.path, "--format", "folded"]
    scorch(*export, "-o", tmp_path / "out")
    assert (tmp_path / "out").read_text() == scorch(*export).stdout
    precious = shutil.copy(split.path, tmp_path / "precious")
    assert "is a recording" in scorch(*export, "-o", precious, status=1).stderr
    assert precious.read_bytes() == split.path.read_bytes()
    assert "No space left" in scorch(*export, "-o", "/dev/full", status=1).stderr
    assert sorted(os.listdir(tmp_path)) == ["out", "precious"]
