"""Python's frames among the native ones."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import guest
import machine
import pytest
from conda import conda_prefix
from harness import ROOT, SCORCH, WORKLOADS, Recording, scorch
from recorder import FAST, has_samples, ordinary_user, running, wait_until
from ssh_targets import Client, guest_server
from tolerance import between, margin, seconds_range

SCRIPTS = WORKLOADS / "python"
FEATURES = SCRIPTS / "features.py"
DEBIAN = Path("/usr/bin/python3")
SECONDS = 0.04
UNSEEN = "[Python frames not seen]"
# On a shared CPU, it is a matter of chance how many ticks of that CPU's timer a thread gets.
EXACT = [*FAST, "--per-task"]
SLOW = pytest.mark.skipif(not os.environ.get("SCORCH_SLOW_TESTS"), reason="set SCORCH_SLOW_TESTS=1")
# Each has another kind of frame: an object, one with a cframe, and one with an entry frame.
VERSIONS = ["3.10", "debian", "3.13"]
VERSIONS += [pytest.param(version, marks=SLOW) for version in ("3.9", "3.12", "3.14", "3.15")]
FREE_THREADED = [pytest.param(version, marks=SLOW) for version in ("3.13t", "3.14t")]

pytestmark = pytest.mark.usefixtures("may_profile")


def interpreter(version):
    if version == "debian":
        return DEBIAN
    package = "python-freethreading" if version.endswith("t") else "python"
    return conda_prefix(f"{package}={version.rstrip('t')}") / "bin" / "python"


def plain_stacks(recording, *arguments):
    """Without the qualifiers of namesakes."""
    stacks = Counter()
    for stack, count in recording.stacks(*arguments).items():
        stacks[tuple(re.sub(r"(?<=\S) \[.*\]$", "", frame) for frame in stack)] += count
    return stacks


class Stacks:
    def __init__(self, recording, *arguments):
        self.recording = recording
        self.stacks = plain_stacks(recording, *arguments)
        self.period = recording.info()["event_details"][0]["period"] / 1e9
        self.unseen = self.samples(re.escape(UNSEEN))
        self.spun = seconds_range(SECONDS, recording)

    def samples(self, pattern):
        """In the stacks that have these frames, with `;` between them."""
        found = re.compile(f";{pattern};").search
        return sum(count for stack, count in self.stacks.items() if found(f";{';'.join(stack)};"))

    def assert_spun(self, pattern, times=1):
        """Marked samples may be missing, up to half of all."""
        least, most = (times * seconds / self.period for seconds in self.spun)
        least -= min(self.unseen, least / 2)
        assert self.samples(pattern) == between(least, most), self.stacks.most_common(20)


@pytest.fixture(scope="module", params=VERSIONS + FREE_THREADED)
def features(request, tmp_path_factory, may_profile):
    path = tmp_path_factory.mktemp("python") / "features.scorch"
    scorch("record", *EXACT, "-o", path, "--", interpreter(request.param), FEATURES, SECONDS)
    return Stacks(Recording(path))


def line_of(text, script=FEATURES):
    return next(i for i, line in enumerate(script.read_text().splitlines(), 1) if text in line)


def test_functions_have_the_names_of_their_source(features):
    genexpr = r"(Model\.score\.<locals>\.)?<genexpr>"
    features.assert_spun(f"MainThread;<module>;methods;Model.score;{genexpr};Model.weight;spin")
    features.assert_spun("methods;Base.inherited;spin")
    features.assert_spun("methods;Model.größe;spin")
    row = next(row for row in features.recording.rows() if row["name"] == "Base.inherited")
    assert (row["file"], row["line"]) == (str(FEATURES), line_of("def inherited"))


def test_lines(features):
    rows = [row for row in features.recording.rows("--by", "line") if row["file"] == str(FEATURES)]
    samples = {row["line"]: row["total_samples"] for row in rows}
    for text, times in (("# once", 1), ("# twice", 2), ("# power", 1)):
        least, most = (times * seconds / features.period for seconds in features.spun)
        assert samples[line_of(text)] == between(least - min(features.unseen, least / 2), most)


def test_threads_have_their_python_names(features):
    started = "Thread._bootstrap;Thread._bootstrap_inner;Thread.run"
    features.assert_spun(f"a name of more than 15 bytes, ünïcode;{started};in_thread;spin")
    names = {row["name"] for row in features.recording.rows("--by", "thread")}
    assert {"MainThread", "renamed"} <= names


def test_children_of_multiprocessing(features):
    features.assert_spun("<module>;processes;.*;BaseProcess.run;in_forked;spin")
    features.assert_spun("spawn_main;.*;BaseProcess.run;in_spawned;spin")


def test_generators_and_tasks_have_the_callers_that_resumed_them(features):
    features.assert_spun("<module>;generators;outer_generator;inner_generator;spin")
    for task in ("first_task", "second_task"):
        features.assert_spun(f"<module>;tasks;.*;Handle._run;(.*;)?{task};step;spin")


def test_c_stands_between_a_function_and_its_callback(features):
    features.assert_spun("<module>;callbacks;.*;[^;]*qsort[^;]*;.*;compare;spin")
    features.assert_spun("in_foreign_thread;spin")


def test_collecting_and_compiling_stand_apart(features):
    for caller, name in (("collects", "garbage collection"), ("compiles", "compiling")):
        assert features.samples(rf"{caller};\[{name}\]") > 0.7 * features.samples(caller) > 0
    assert features.samples(r"spin;\[.*(collection|compiling)\]") == 0


def test_code_that_a_decorator_renamed_has_its_new_name(features):
    features.assert_spun("<module>;renamed;first_wrapped;spin")
    features.assert_spun("<module>;renamed;second_wrapped;spin")


def test_shutting_down_stands_apart(features):
    features.assert_spun(r"MainThread;\[shutting down\];spin")
    assert features.samples("Py_FinalizeEx") == 0


def test_recursion(features):
    features.assert_spun("<module>;recursion;(descend;){101}spin")


def test_code_in_the_place_of_freed_code_has_its_own_name(features):
    assert features.samples("(makes_x;run_made;made_y|makes_y;run_made;made_x)") == 0
    features.assert_spun("makes_x;run_made;made_x;spin", 1.5)
    features.assert_spun("makes_y;run_made;made_y;spin", 1.5)


def test_the_evaluator_is_shown_on_request_below_the_frames_that_it_runs(features):
    assert features.samples("spin;_PyEval_EvalFrameDefault") == 0
    native = Stacks(features.recording, "--native")
    native.assert_spun("Base.inherited;(.*;)?spin;_PyEval_EvalFrameDefault[^;]*")


def assert_possible(recording, seen_per_unseen=4):
    """Of chains.py."""
    whole = [f"{x}1;{x}2;{rest}" for x in "ab" for rest in (f"{x}3;{x}4;", f"{x}4;")]
    verdicts = Counter()
    for stack, count in plain_stacks(recording).items():
        chain = "".join(f"{frame};" for frame in stack if re.fullmatch("[ab][1-4]", frame))
        if UNSEEN in stack:
            assert stack[1] == "[truncated]"
            verdicts["unseen"] += count
        elif chain:
            is_possible = any(one.startswith(chain) for one in whole)
            verdicts[is_possible and ";<module>;main;" in ";".join(stack)] += count
    allowed = verdicts[True] / 1000
    assert verdicts[False] <= allowed + margin(allowed), plain_stacks(recording)
    if verdicts[True] < max(100, seen_per_unseen * verdicts["unseen"]):
        machine.skip_if_busy()
    assert verdicts[True] >= max(100, seen_per_unseen * verdicts["unseen"]), verdicts


@pytest.mark.parametrize("version", VERSIONS + FREE_THREADED)
def test_stacks_are_those_of_the_instant_for_an_ordinary_user(version):
    with ordinary_user() as user:
        script = user.copy(SCRIPTS / "chains.py")
        assert_possible(user.record(interpreter(version), "-I", script, 0.3, options=FAST))


def test_attaching_to_a_python_with_many_threads(tmp_path):
    path = tmp_path / "p"
    with running(DEBIAN, SCRIPTS / "chains.py", 60, 200) as python:
        wait_until(lambda: len(os.listdir(f"/proc/{python.pid}/task")) > 200, "the threads")
        with running(SCORCH, "record", *FAST, "-o", path, "-p", python.pid) as recorder:
            wait_until(lambda: has_samples(path, 400), "samples")
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
    assert_possible(Recording(path))


def test_in_a_container_that_a_script_starts(record):
    unshare = ["unshare", "--map-root-user", "--pid", "--fork"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("this user may not make namespaces")
    command = ["sh", "-c", '"$@"; :', "sh", *unshare, DEBIAN, FEATURES, SECONDS, "threads"]
    Stacks(record(*command, options=EXACT)).assert_spun("Thread.run;in_thread;spin")


def test_embedded_as_a_library(record, build):
    prefix = conda_prefix("python=3.13")
    command = [build("python/embed.c", "-ldl"), prefix / "lib" / "libpython3.13.so.1.0"]
    environment = {**os.environ, "PYTHONHOME": str(prefix)}
    recording = record(*command, FEATURES, SECONDS, "methods", options=EXACT, env=environment)
    Stacks(recording).assert_spun("embed;.*<module>;methods;Base.inherited;spin")


@pytest.mark.parametrize(
    "version", ["3.13", *(pytest.param(one, marks=SLOW) for one in ("3.12", "3.14", "3.15"))]
)
def test_with_pythons_own_trampolines(record, version):
    command = ["sh", "-c", 'echo $$; exec "$@"', "sh", interpreter(version), "-X", "perf"]
    recording = record(*command, FEATURES, SECONDS, "generators", options=EXACT)
    os.unlink(f"/tmp/perf-{int(recording.result.stdout)}.map")
    generators = "outer_generator;inner_generator"
    Stacks(recording).assert_spun(f"MainThread;<module>;generators;{generators};spin")


def test_numpy_stays_visible_below_its_caller(record):
    if subprocess.run([DEBIAN, "-c", "import numpy"], capture_output=True).returncode:
        pytest.skip("python3-numpy is not installed")
    stacks = Stacks(record(DEBIAN, FEATURES, SECONDS, "in_numpy", options=EXACT))
    assert stacks.samples("in_numpy;.*sort;[^;]*_multiarray_umath.*") > SECONDS / stacks.period / 2


@pytest.mark.parametrize("is_command", [False, True], ids=["script", "command"])
def test_code_that_was_made_at_run_time_is_charged_to_its_caller(record, tmp_path, is_command):
    made_in = "<made by a library>" if is_command else "<string>"
    source = (
        f"exec(compile('def made():\\n for _ in range(3000000): pass', '{made_in}', 'exec'))\n"
        "def caller(): made()\n"
        "caller()"
    )
    (tmp_path / "job.py").write_text(source)
    words = ["-c", source] if is_command else [tmp_path / "job.py"]
    recording = record(DEBIAN, *words, options=FAST)
    assert "made" in {row["name"] for row in recording.rows()}
    own = {row["name"] for row in recording.rows("--own")}
    assert "caller" in own and "made" not in own


def test_the_program_sees_no_change(record, tmp_path):
    command = [DEBIAN, "-I", SCRIPTS / "surroundings.py"]
    (tmp_path / "empty").mkdir()
    options = {"cwd": tmp_path / "empty", "env": {"PATH": os.environ["PATH"]}}
    recording = record(*command, options=["--no-markers"], status=7, **options)
    alone = scorch(*command[1:], program=DEBIAN, status=7, **options)
    assert recording.result.stdout == alone.stdout
    assert "busy" in recording.total_shares()


def test_the_program_goes_on_when_scorch_is_killed(tmp_path):
    path = tmp_path / "p"
    script = "import select\nwhile not select.select([0], [], [], 0)[0]: pass\nprint('ended')"
    with running(SCORCH, "record", "-o", path, "--", DEBIAN, "-c", script) as recorder:
        wait_until(lambda: has_samples(path, 50), "samples")
        recorder.kill()
        assert recorder.communicate("")[0] == "ended\n"


def test_under_a_debugger(record):
    if not shutil.which("gdb"):
        pytest.skip("gdb is not installed")
    gdb = ["gdb", "-nx", "-batch", "-readnever", "-ex", "run", "--args"]
    recording = record(*gdb, DEBIAN, FEATURES, SECONDS, "methods", options=EXACT)
    assert "exited normally" in recording.result.stdout and "SIG" not in recording.result.stdout
    Stacks(recording).assert_spun("<module>;methods;Base.inherited;spin")


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("is_ordinary", [False, True], ids=["self", "ordinary"])
def test_waiting_for_the_gil_is_named(record, version, is_ordinary):
    with ordinary_user() if is_ordinary else contextlib.nullcontext() as user:
        script = user.copy(SCRIPTS / "gil.py") if user else SCRIPTS / "gil.py"
        run = user.record if user else record
        recording = run(interpreter(version), script, 0.3, options=["-A", "waits"])
        rows = recording.report("--view", "waits", "--top", 0)["rows"]
        findings = {one["code"]: one for one in recording.report()["findings"]}
    first_lock = next(row for row in rows if row["kind"] == "lock")
    assert first_lock["lock"] == "GIL" and re.search("crunch|genexpr", first_lock["name"])
    assert "GIL" in findings["gil"]["text"] and "lock-contention" not in findings
    longest = {row["name"].split(" [")[0]: row for row in sorted(rows, key=lambda r: r["wait_ns"])}
    if not {"naps", "awaits_work", "<module>"} <= set(longest):
        machine.skip_if_busy()  # Then the frames of a wait may not be seen.
    assert longest["naps"]["kind"] == "sleep" and longest["awaits_work"]["idle"]
    assert any(row["idle"] and row["name"].startswith("<module>") for row in rows)


@pytest.mark.parametrize("version", VERSIONS)
def test_without_pythons_frames_a_queue_or_a_join_is_not_taken_for_a_lock(record, version):
    script = (
        "import queue, threading, time\n"
        "jobs = queue.Queue()\n"
        "worker = threading.Thread(target=jobs.get)\n"
        "worker.start()\n"
        "threading.Timer(0.4, jobs.put, [None]).start()\n"
        "worker.join()"
    )
    recording = record(interpreter(version), "-c", script, options=["-A", "waits", "--no-runtimes"])
    rows = recording.report("--view", "waits", "--top", 0)["rows"]
    # Three threads wait for 0.4 s. Two would not reach this, and one may begin late.
    assert sum(row["wait_ns"] for row in rows if row["kind"] == "other") > 1e9
    assert "lock-contention" not in {one["code"] for one in recording.report()["findings"]}


def test_a_pools_processes_are_idle_and_pythons_locks_are_kept_apart(record):
    recording = record(interpreter("3.13"), SCRIPTS / "pool.py", options=["-A", "waits"])
    rows = recording.report("--view", "waits", "--top", 0)["rows"]
    idle_reads = [row for row in rows if row["idle"] and row["kind"] == "io"]
    assert sum(row["wait_ns"] for row in idle_reads if row["name"] == "start_pool") > 0.2e9
    assert "Pool._handle_results" in {row["name"] for row in idle_reads}
    locks = {row["lock"] for row in recording.report("--view", "locks")["rows"]}
    assert {"Python lock in takes_first", "Python lock in takes_second"} <= locks


def test_reading_the_frames_is_no_wait_of_the_program(record):
    recording = record(DEBIAN, SCRIPTS / "chains.py", 0.3, options=["-A", "waits", *FAST])
    rows = recording.report("--view", "waits", "--top", 0)["rows"]
    # On a crowded CPU, a thread may also lose its turn to another at a sample.
    assert sum(row["count"] for row in rows) < 0.75 * sum(recording.stacks().values())


@pytest.mark.parametrize("version", VERSIONS)
def test_allocations_have_python_frames(record, version):
    script = SCRIPTS / "heap.py"
    recording = record(interpreter(version), script, options=["-A", "heap", "--exact"])
    rows = recording.rows("--event", "heap-bytes", "--by", "line")
    sizes = {row["line"]: row["total_weight"] for row in rows if row["file"] == str(script)}
    # Python adds a byte to each array, and a little for lists and calls.
    for text, size in (("100_000", 10**7), ("300_000", 3 * 10**7), ("1_000_000", 2 * 10**7)):
        assert size <= sizes[line_of(text, script)] < size + 10**5, text


def notes(recording):
    notes = recording.info()["caveats"]
    return [note["text"] for note in notes if note["code"] == "runtime-not-read"]


@pytest.mark.parametrize(
    "version, free_threaded, words",
    [
        (0x031000F0, 0, "of Python 3.16,"),
        (0x030F00F0, 1, "a free-threaded Python 3.15"),
        (0x030F00A1, 0, "Python 3.15, a prerelease"),
    ],
)
def test_an_unknown_python_gets_native_stacks_and_a_sentence(
    record, build, version, free_threaded, words
):
    flags = ["-rdynamic", f"-DVERSION={version}", f"-DFREE_THREADED={free_threaded}"]
    recording = record(build("python/pretender.c", *flags))
    assert [words in text for text in notes(recording)] == [True]
    assert recording.self_shares().most_common(1)[0][0] == "PyEval_EvalFrameEx"


def test_a_python_that_may_not_be_read_gets_native_stacks_and_a_sentence():
    undumpable = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)"
    with ordinary_user() as user:
        recording = user.record(DEBIAN, "-c", f"{undumpable}\nfor _ in range(3000000): pass")
        assert ["ptrace" in text for text in notes(recording)] == [True]
        assert recording.total_shares()["_PyEval_EvalFrameDefault"] > 0.3


def test_no_runtimes(record):
    recording = record(DEBIAN, FEATURES, SECONDS, "methods", options=["--no-runtimes"])
    assert "[python]" not in {row["module"] for row in recording.rows()}
    assert "_PyEval_EvalFrameDefault" in recording.self_shares()


@SLOW
@pytest.mark.guest
def test_on_aarch64_over_ssh(tmp_path):
    packages = ["python3.11-minimal", "libpython3.11-minimal", "libexpat1", "zlib1g"]
    fetch = [ROOT / "tools" / "fetch-sysroot", "arm64", *packages]
    root = Path(subprocess.run(fetch, check=True, stdout=subprocess.PIPE, text=True).stdout.strip())
    guest.collector("aarch64")
    with guest_server("aarch64", tmp_path, {"root": root, "scripts": SCRIPTS}) as config:
        client = Client(tmp_path, config, "guest", "aarch64")
        client.shell("sysctl kernel.perf_event_paranoid=2")
        libraries = ":".join(f"/in/root/{name}/aarch64-linux-gnu" for name in ("lib", "usr/lib"))
        python = ["env", f"LD_LIBRARY_PATH={libraries}", "/in/root/usr/bin/python3.11"]
        for client.host, target in (("guest", []), ("guest", ["-a"]), ("tester@guest", [])):
            words = [*target, "-F", 200, "--", *python, "/in/scripts/chains.py", 3]
            # In an emulator a snapshot takes milliseconds, so the scheduler often puts it off.
            assert_possible(client.record(*words), seen_per_unseen=1)


def test_focus_takes_one_of_two_functions_of_one_name(record, tmp_path):
    spin = "def run():\n    for _ in range(3_000_000):\n        pass\n"
    for name in "ab":
        (tmp_path / f"{name}.py").write_text(spin)
    recording = record("/usr/bin/python3", "-c", "import a, b; a.run(); b.run()", cwd=tmp_path)

    def files(pattern):
        rows = recording.rows("--focus", pattern, "--by", "line")
        return {os.path.basename(row["file"]) for row in rows if row["name"] == "run"}

    assert files("^run$") == {"a.py", "b.py"}
    assert files("run [a.py]") == {"a.py"}
