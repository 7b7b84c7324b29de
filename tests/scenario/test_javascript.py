"""JavaScript's frames, read from a Node that was given no flags for it."""

import os
import platform
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from conda import conda_prefix
from harness import WORKLOADS, Recording, scorch
from recorder import ordinary_user, running
from tolerance import share

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 code")

SLOW = bool(os.environ.get("SCORCH_SLOW_TESTS"))
VERSIONS = [None, 22, 24, 25, 26] if SLOW else [None, 24]
TURNS = WORKLOADS / "turns.js"
UNKNOWN = "[unknown JavaScript]"
CHAINS = (
    ["takeTurns", "leftOuter", "leftMiddle", "leftInner"],
    ["takeTurns", "rightOuter", "rightMiddle", "rightInner"],
)
TIERS = {
    "all": [],
    "ignition": ["--no-opt", "--no-maglev", "--no-sparkplug"],
    "sparkplug": ["--no-opt", "--no-maglev", "--always-sparkplug"],
    "maglev": ["--no-turbofan"],
    "not-inlined": ["--no-turbo-inlining", "--no-maglev"],
}


def installed_node():
    return shutil.which("node") or pytest.skip("node is not installed")


@pytest.fixture(scope="module", params=VERSIONS, ids=lambda version: f"node{version or ''}")
def node(request):
    if request.param is None:
        return installed_node()
    return conda_prefix(f"nodejs={request.param}") / "bin/node"


def line_of(path, text):
    (number,) = [n for n, line in enumerate(path.read_text().split("\n"), 1) if text in line]
    return number


def names(recording, *arguments):
    """Stacks without the thread, and without what tells namesakes apart."""
    stacks = Counter()
    for stack, count in recording.stacks(*arguments).items():
        stacks[tuple(re.sub(r" \[[^ ]*\]$", "", name) for name in stack[1:])] += count
    return stacks


def samples_in(stacks, *path):
    """Of the stacks that have these frames, each directly below the one before."""
    return sum(
        count
        for stack, count in stacks.items()
        if any(stack[at:][: len(path)] == path for at in range(len(stack)))
    )


def assert_turns(recording):
    stacks = names(recording)
    known = {name for chain in CHAINS for name in chain}
    for stack in stacks:
        found = [name for name in stack if name in known]
        if "[truncated]" not in stack and UNKNOWN not in stack:
            assert any(found == chain[: len(found)] for chain in CHAINS), stack
    left, right = (samples_in(stacks, "(top level)", *chain) for chain in CHAINS)
    assert left + right > 100, stacks.most_common(5)
    assert left / (left + right) == share(0.75, left + right)
    whole = samples_in(stacks, "(top level)", "takeTurns")
    assert whole / samples_in(stacks, "takeTurns") == share(1, whole)


@pytest.mark.parametrize("tier", TIERS)
def test_each_tier_has_the_same_functions_and_lines(record, node, tier):
    recording = record(node, *TIERS[tier], TURNS, 0.3)
    assert_turns(recording)
    (row,) = [row for row in recording.rows() if row["name"] == "leftInner"]
    assert (row["file"], row["line"]) == (str(TURNS), line_of(TURNS, "function leftInner"))
    rows = [row for row in recording.rows("--by", "line") if row["file"] == str(TURNS)]
    totals = Counter({row["line"]: row["total_weight"] for row in rows})
    # Maglev's lines are exact only for calls.
    places = ["middle call", "outer call"] + ["loop", "turn"] * (tier not in ("all", "maglev"))
    for side in "left", "right":
        for place in places:
            part = totals[line_of(TURNS, f"// {side} {place}")]
            assert part > (0.5 if side == "left" else 0.1) * row["total_weight"], (side, place)


@pytest.fixture(scope="module")
def kinds(node, build, tmp_path_factory, may_profile):
    folder = tmp_path_factory.mktemp("two words")
    addon = shutil.copy(build("addon.c", "-shared", "-fPIC"), folder / "addon.node")
    script = shutil.copy(WORKLOADS / "kinds.mjs", folder)
    scorch("record", "-o", folder / "kinds.scorch", "--", node, script, 0.1, addon)
    return Recording(folder / "kinds.scorch")


@pytest.mark.parametrize(
    "path",
    [
        ("matches", r"RegExp /(a|b)+c\d/"),
        ("parses", "JSON.parse"),
        ("sorts", "Array.prototype.sort", "byRemainder"),
        ("compiles", "[compiling]"),
        ("callsWasm", "outer", "wasm-function[1]"),
        ("callsAddon", "addon_entry", "addon_work"),
        ("callsAddon", "addon_entry", "calledBack", "größe𝒳"),
        ("inWorker", "repeat", "größe𝒳"),
        ("allocates", "[garbage collection]"),
    ],
    ids=lambda path: f"{path[0]}-{len(path)}",
)
def test_what_is_not_plain_javascript_has_a_name_and_its_caller(kinds, path):
    stacks = Counter()
    for stack, count in names(kinds).items():  # A builtin may or may not lie between.
        stacks[tuple(name for name in stack if not name.startswith("RegExp.prototype"))] += count
    assert samples_in(stacks, *path) >= 3, [stack for stack in stacks if path[0] in stack]


def test_a_module_has_its_path_and_not_its_url(kinds):
    files = {row["name"]: row["file"] for row in kinds.rows()}
    assert files["matches"] == str(kinds.path.with_name("kinds.mjs"))


def test_only_native_shows_the_machinery(kinds):
    machinery = re.compile(r"Builtins_|v8::|node::")
    folded = [stack for stack in kinds.stacks() if "repeat" in stack]
    assert folded and not [name for stack in folded for name in stack if machinery.search(name)]
    assert any({"Builtins_JSEntry", "parses"} <= set(stack) for stack in kinds.stacks("--native"))


@pytest.mark.parametrize("flags", [[], ["--stress-compaction"]] if SLOW else [[]])
def test_code_that_was_replaced_is_never_given_the_new_name(record, node, flags):
    recording = record(node, "--expose-gc", *flags, WORKLOADS / "replaces.js", 1)
    named = 0
    for stack, count in names(recording).items():
        numbers = dict(re.findall(r"\b(drive|outer|inner)(\d+)\b", " ".join(stack)))
        assert len({int(number) % 4 for number in numbers.values()}) <= 1, stack
        assert len({numbers[name] for name in numbers if name != "drive"}) <= 1, stack
        named += count * (len(numbers) == 3)
    assert named > 20


def test_an_ordinary_user_attaches():
    with ordinary_user() as user:
        command = installed_node(), "-r", "./ready.js", user.copy(TURNS), 60
        (user.folder / "ready.js").write_text("console.log('ready')")
        with running(*command, **user.options) as process:
            process.stdout.readline()
            user.scorch("record", "-p", process.pid, "-d", "1.5s")
        stacks = names(Recording(user.folder / "profile.scorch"))
    assert all(samples_in(stacks, "(top level)", *chain) for chain in CHAINS)


def test_a_child_of_node_in_a_container_that_a_script_started(record, tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("namespaces cannot be made here")
    fork = f"child_process.fork('{TURNS}', [0.3], {{execArgv: []}})"
    assert_turns(record(*unshare, "sh", "-c", '"$@"; true', "sh", installed_node(), "-e", fork))


def test_waits_have_the_function_that_waits(record, node):
    script = """const word = new Int32Array(new SharedArrayBuffer(4));
                function naps() { Atomics.wait(word, 0, 0, 300); }
                (function outer() { naps(); })();"""
    recording = record(node, "-e", script, options=["-A", "waits"])
    (row,) = [row for row in recording.rows("--event", "wall") if row["name"] == "naps"]
    assert row["total_weight"] > 0.28e9
    waits = recording.report("--view", "waits", "--top", 0, "--focus", "^naps$")["rows"]
    assert max(waits, key=lambda row: row["wait_ns"])["kind"] != "lock"


def test_the_program_sees_no_difference(record, tmp_path):
    script = """console.log(process.execArgv.length, process.env.NODE_OPTIONS,
                            fs.readFileSync('/proc/self/maps', 'utf8').includes('scorch'));
                process.exit(3);"""
    recording = record(installed_node(), "-e", script, cwd=tmp_path, status=3)
    assert recording.result.stdout == "2 undefined false\n"
    assert list(tmp_path.iterdir()) == [recording.path]


def test_an_unknown_version_has_native_frames_and_a_hint_that_works(record, tmp_path):
    node = conda_prefix("nodejs=18") / "bin/node"
    script = "(function spin() { while (process.cpuUsage().user < 3e5); })(); process.pid"
    recording = record(node, "-p", script)
    assert "Scorch does not know V8 10.2" in recording.result.stderr
    assert "[javascript]" not in {row["module"] for row in recording.rows()}

    hint = re.search(r"try: run it as: node (.*)", recording.result.stderr)[1]
    recording = record(node, *hint.split(), "-p", script, cwd=tmp_path)
    Path(f"/tmp/perf-{recording.result.stdout.strip()}.map").unlink()
    assert any("spin" in row["name"] for row in recording.rows())


def test_the_heap_has_the_function_that_allocates(record):
    script = """const kept = [];
                function keeps() { kept.push(Buffer.alloc(1 << 20)); }
                (function outer() { for (let i = 0; i < 50; i++) keeps(); })();
                setTimeout(() => {}, 300);"""
    recording = record(installed_node(), "-e", script, options=["-A", "heap"])
    rows = recording.rows("--event", "heap-bytes")
    (row,) = [row for row in rows if row["name"] == "keeps"]
    # Blocks this large are all counted. V8 may also add pages to its own heap meanwhile.
    pages = recording.stacks("--event", "heap-bytes", "--native", "--focus", "OS::Allocate")
    in_pages = sum(size for stack, size in pages.items() if "keeps" in stack)
    assert (row["total_weight"] - in_pages) >> 20 == 50
