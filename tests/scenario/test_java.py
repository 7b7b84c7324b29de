"""Java's methods, read from a JVM that was given no flags for that."""

import os
import platform
import shlex
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from annotating import annotate, hottest
from conda import conda_prefix
from harness import SCORCH, WORKLOADS, Recording, scorch
from recorder import FAST, has_samples, ordinary_user, running, wait_until
from tolerance import share

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="reads Java on x86-64")

SOURCE = WORKLOADS / "shop" / "Shop.java"
SLOW = bool(os.environ.get("SCORCH_SLOW_TESTS"))
VERSIONS = ["installed", 25, *((11, 20, 21, 22, 23, 24) if SLOW else ())]
CALLERS = {
    "weigh": "pack",
    "price": "ring",
    "pack": "chains",
    "ring": "chains",
    "stock": "calls",
    "$Apple.count": "stock",
    "$Bread.count": "stock",
    "$Cheese.count": "stock",
    "peel": "$Apple.count",
    "slice": "$Bread.count",
    "grate": "$Cheese.count",
    "refit": "serve",
    "serve": "deoptimised",
    "$Early.applyAsLong": "morning",
    "$Later.applyAsLong": "evening",
    "morning": "unloaded",
    "evening": "unloaded",
    **dict.fromkeys(("chains", "calls", "jni", "deoptimised", "unloaded", "garbage"), "main"),
}


def java(version="installed"):
    if version == "installed":
        return shutil.which("java") or pytest.skip("java is not installed")
    return conda_prefix(f"openjdk={version}") / "bin" / "java"


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    javac = shutil.which("javac") or pytest.skip("javac is not installed")
    quick = "-J-XX:TieredStopAtLevel=1"
    subprocess.run([javac, quick, "--release", "11", "-d", folder, SOURCE], check=True)
    return folder


def shop(classes, seconds, *parts, flags=(), version="installed"):
    return [java(version), *flags, "-cp", classes, "shop.Shop", seconds, *parts]


def line_of(text):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)


def own_frames(stack):
    prefix = "shop.Shop"
    return [name[len(prefix):].lstrip(".") for name in stack if name.startswith(prefix)]


def samples_in(stacks, name):
    return sum(count for stack, count in stacks.items() if name in stack)


def assert_possible(stacks):
    for stack in stacks:
        names = own_frames(stack)
        callers = [None if "[truncated]" in stack else "the root", *names]
        for caller, name in zip(callers, names):
            assert caller is None or CALLERS.get(name, caller) == caller, stack


def assert_mostly_whole(stacks):
    """Scorch's own verdict is checked too: a whole stack has reached `main`."""
    ours = Counter({stack: count for stack, count in stacks.items() if own_frames(stack)})
    cut = samples_in(ours, "[truncated]") + samples_in(stacks, "[unread Java code]")
    assert ours.total() > 100
    assert cut < 0.02 * ours.total() + 5, [stack for stack in stacks if "[truncated]" in stack]


@pytest.fixture(scope="module", params=VERSIONS)
def day(request, classes, tmp_path_factory, may_profile):
    """Compiling at once makes the same methods compiled on any machine, and under any load."""
    path = tmp_path_factory.mktemp("java") / "day.scorch"
    parts = "chains", "jni", "deoptimised", "garbage"
    flags = "-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*.refit"
    command = shop(classes, 0.3, *parts, flags=(*flags, "-Xmn8m"), version=request.param)
    return Recording(path, scorch("record", "-o", path, *FAST, "--", *command))


def test_stacks_are_whole_and_possible(day):
    assert day.result.stdout == "open\n"
    assert_possible(day.stacks())
    assert_mostly_whole(day.stacks())


def test_time_splits_as_the_inlined_methods_spend_it(day):
    stacks = day.stacks()
    weigh, price = (samples_in(stacks, f"shop.Shop.{name}") for name in ("weigh", "price"))
    assert weigh + price > 0.8 * samples_in(stacks, "shop.Shop.chains")
    assert weigh / (weigh + price) == share(0.75, weigh + price)


def test_methods_have_their_files_and_lines(day):
    rows = [row for row in day.rows("--by", "line") if row["name"] == "shop.Shop.weigh"]
    assert (rows[0]["file"], rows[0]["line"]) == ("shop/Shop.java", line_of("the loop of weigh"))
    callers = [row for row in day.rows("--by", "line") if row["name"] == "shop.Shop.pack"]
    assert max(callers, key=lambda row: row["total_share"])["line"] == line_of("call of weigh")


def test_a_native_library_is_below_its_java_caller(day):
    stacks = [stack for stack in day.stacks() if "deflate" in stack]
    assert stacks
    for stack in stacks:
        callers = stack[: stack.index("deflate")]
        assert "shop.Shop.jni" in callers and "java.util.zip.Deflater.deflateBytesBytes" in callers


def test_a_frame_that_awaits_deoptimisation_keeps_its_line(day):
    rows = [row for row in day.rows("--by", "line") if row["name"] == "shop.Shop.serve"]
    busiest = max(rows, key=lambda row: row["total_share"])
    assert busiest["line"] == line_of("the call of refit")
    assert samples_in(day.stacks(), "shop.Shop.refit") > 50


def test_collecting_and_compiling_stand_apart(day):
    for stack in day.stacks("--native"):
        if any(name.startswith("CompileBroker::invoke_compiler") for name in stack):
            assert "[compiling]" in stack
        if any(name.startswith("G1ParScanThreadState::") for name in stack):
            assert "[garbage collection]" in stack
    shares = day.self_shares()
    assert shares["[compiling]"] > 0 and shares["[garbage collection]"] > 0


def test_machinery_is_shown_only_when_asked_for(day):
    def has_machinery(stacks):
        ours = (name for stack in stacks if own_frames(stack) for name in stack)
        return any(name.startswith(("[stub: ", "JavaCalls::")) for name in ours)

    assert has_machinery(day.stacks("--native"))
    assert not has_machinery(day.stacks())


@pytest.mark.parametrize(
    "flags",
    [
        ["-Xint"],
        ["-XX:TieredStopAtLevel=1", "-XX:-Inline"],
        ["-XX:-TieredCompilation", "-XX:-Inline", "-Xbatch"],
        ["-XX:-Inline", "-XX:CompileCommand=exclude,*.count"],
    ],
    ids=["interpreted", "c1", "c2", "adapters"],
)
@pytest.mark.parametrize("version", VERSIONS if SLOW else ["installed"])
def test_short_calls_keep_their_callers(record, classes, version, flags):
    command = shop(classes, 0.4, "calls", flags=flags, version=version)
    stacks = record(*command, options=FAST).stacks()
    assert_possible(stacks)
    assert_mostly_whole(stacks)
    assert samples_in(stacks, "shop.Shop.stock") > 0.5 * samples_in(stacks, "shop.Shop.calls")


@pytest.mark.parametrize("flags", [["-Xint"], ["-Xbatch"]], ids=["interpreted", "compiled"])
@pytest.mark.parametrize("version", VERSIONS if SLOW else [25])
def test_an_unloaded_class_never_has_the_name_of_the_next(record, classes, version, flags):
    command = shop(classes, 0.3, "unloaded", flags=flags, version=version)
    stacks = record(*command, options=FAST).stacks()
    assert_possible(stacks)
    assert samples_in(stacks, "shop.Shop$Early.applyAsLong") > 0
    assert samples_in(stacks, "shop.Shop$Later.applyAsLong") > 0


def test_a_collector_without_threads_of_its_own_is_found(record, classes):
    recording = record(*shop(classes, 0.4, "garbage", flags=["-XX:+UseSerialGC", "-Xmn4m"]))
    (finding,) = [f for f in recording.report()["findings"] if f["code"] == "garbage-collection"]
    assert finding["share"] == pytest.approx(recording.total_shares()["[garbage collection]"], 1e-3)
    assert finding["text"] in scorch("report", recording.path).stdout
    collecting = [s for s in recording.stacks("--native") if "[garbage collection]" in s]
    assert {stack[0] for stack in collecting} <= {"VM Thread", "java"}


def test_the_hint_about_inlining_works_as_typed(record, classes):
    def notes(recording):
        return [note for note in recording.report()["caveats"] if note["code"].startswith("java-")]

    (note,) = notes(record(*shop(classes, 0.2, "chains", flags=["-Xbatch"])))
    command = *shlex.split(note["hint"]), *shop(classes, 0.2, "chains", flags=["-Xbatch"])[1:]
    recording = record(*command, cwd=WORKLOADS)
    assert not notes(recording)
    assert_possible(recording.stacks())
    function = annotate("shop.Shop.weigh", recording.path)
    assert "the loop of weigh" in hottest(function["lines"])["text"]


def test_monitors_are_locks_and_the_jvms_threads_are_idle(record, classes):
    recording = record(*shop(classes, 0.5, "locks"), options=["-A", "waits"])
    rows = recording.report("--view", "waits")["rows"]
    locks = [row for row in rows if row["kind"] == "lock"]
    assert {(row["name"], row["lock"]) for row in locks[:2]} == {
        ("shop.Shop.updateLedger", "Java monitor"),
        ("shop.Shop.openSafe", "Java lock"),
    }
    assert sum(row["wait_ns"] for row in locks[2:]) < locks[1]["wait_ns"] / 2
    assert any(row["kind"] == "sleep" and row["name"].startswith("shop.") for row in rows)
    assert not any(row["lock"] for row in rows if row["kind"] == "sleep")
    every_row = recording.report("--view", "waits", "--top", 0)["rows"]
    assert any(row["idle"] and row["name"].startswith("java.lang.ref.") for row in every_row)


def test_the_jvms_own_threads_are_not_guessed_to_hold_a_monitor(classes):
    """An ordinary user sees the stacks of only some waits, so a short run may name no holder."""
    command = shop(".", 0.1, "audits", flags=["-XX:+UseG1GC"])
    with ordinary_user() as user:
        shutil.copytree(classes / "shop", user.folder / "shop")
        for _ in range(20):
            rows = user.record(*command, options=["-A", "waits"]).report("--view", "locks")["rows"]
            monitors = [row for row in rows if row["lock"] == "Java monitor in shop.Shop.audit"]
            holders = {holder["thread"] for row in monitors for holder in row["holders"]}
            # The main thread runs the program's code too, so a guess may fall on it.
            assert holders <= {"auditor", "java", None}
            if "auditor" in holders:
                return
    pytest.fail("no run named the holder")


def test_a_native_librarys_allocations_have_their_java_callers(record, classes):
    recording = record(*shop(classes, 0.2, "jni"), options=["-A", "heap"])
    stacks = recording.stacks("--event", "heap-bytes")
    in_zlib = Counter({stack: n for stack, n in stacks.items() if "deflateInit2_" in stack})
    assert samples_in(in_zlib, "shop.Shop.jni") > 0.5 * in_zlib.total() > 0


def test_an_ordinary_users_script(classes):
    with ordinary_user() as user:
        shutil.copytree(classes / "shop", user.folder / "shop")
        script = shlex.join(map(str, shop(".", 0.3, "chains"))) + "; exit 3"
        stacks = user.record("sh", "-c", script, options=FAST, status=3).stacks()
    assert_possible(stacks)
    assert samples_in(stacks, "shop.Shop.weigh") > 20


@pytest.mark.parametrize("in_container", [False, True], ids=["host", "container"])
def test_attaching(classes, tmp_path, may_profile, in_container):
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc"]
    if in_container and subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("this user may not make namespaces")
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    may_read = os.geteuid() == 0 or in_container or not yama.exists() or yama.read_text() == "0\n"
    path = tmp_path / "p"
    with running(*(unshare if in_container else ()), *shop(classes, 60, "chains")) as jvm:
        assert jvm.stdout.readline() == "open\n"
        with running(SCORCH, "record", "-o", path, *FAST, "-p", jvm.pid) as recorder:
            wait_until(lambda: has_samples(path, 400), "samples")
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
    if may_read:
        assert_possible(Recording(path).stacks())
        assert_mostly_whole(Recording(path).stacks())
    else:
        assert "may not be read" in scorch("report", path).stdout


@pytest.mark.skipif(not SLOW, reason="set SCORCH_SLOW_TESTS=1")
def test_an_unknown_version_has_native_stacks_and_one_sentence(record):
    javac = conda_prefix("openjdk=8") / "bin" / "javac"
    recording = record(javac, "-help", options=FAST, status=None)
    (note,) = [note for note in recording.report()["caveats"] if "Java" in note["text"]]
    assert "Java 8 or older" in note["text"]
    assert not any(row["module"] == "[java]" and row["name"][0] != "[" for row in recording.rows())
