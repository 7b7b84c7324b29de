"""The heap library does the program no harm, keeps out of its profile, and says what it misses."""

import ctypes.util
import os
import platform
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from guest import collector, cross, run_steps, sysroot
from harness import ROOT, SCORCH, Recording, scorch
from recorder import wait_until

ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
SAMPLED, EXACT = ["-A", "heap"], ["-A", "heap", "--exact"]
MEMORY = ["-A", "memory", "--memory-method", "estimated"]
BOTH = pytest.mark.parametrize("options", [SAMPLED, EXACT], ids=["sampled", "exact"])


def blocks_of(recording, function, *words):
    rows = recording.report("--view", "heap", *words)["rows"]
    return sum(row["blocks"] for row in rows if row["function"] == function)


def notes(recording, code):
    caveats = recording.report()["caveats"]
    return [caveat["text"] for caveat in caveats if caveat["code"] == code]


@pytest.fixture
def confined(build):
    return build("confined.c", "-Wl,-z,now")


@ON_X86
@pytest.mark.parametrize("mode, jobs", [("filter", 2), ("strict", 1)])
def test_it_makes_no_system_call(record, confined, mode, jobs):
    if mode == "strict" and "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        mode, jobs = "filter", 2  # the kernel refuses the strict mode under a filter
    for options in (SAMPLED, EXACT, MEMORY):
        run = record(confined, mode, options=options)
        assert run.result.stdout == "ok\n"
    assert blocks_of(run, "job") == 1000 * jobs


@ON_X86
def test_wrong_tables_on_another_stack_do_not_crash_it(record, confined):
    run = record(confined, "switched", options=EXACT)
    assert run.result.stdout == "ok\n" and blocks_of(run, "warm_up") == 1


@BOTH
def test_it_needs_under_a_kilobyte_of_stack(record, confined, options):
    alone = int(subprocess.check_output([confined, "stack"]))
    assert alone < int(record(confined, "stack", options=options).result.stdout) < alone + 1024


def assert_passes_generated_code(recording):
    stacks = [s for s in recording.stacks("--event", "heap-blocks") if s[-1] == "job"]
    assert stacks
    for stack in stacks:
        assert stack[1] == "_start" and stack[-4:-2] == ("main", "call_generated"), stack


@BOTH
def test_stacks_pass_through_generated_code(record, confined, options):
    assert_passes_generated_code(record(confined, "generated", options=options))


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_it_prints_nothing_into_a_chroot(record, confined, tmp_path):
    libraries = subprocess.check_output(["ldd", "/bin/true"], text=True)
    for path in ["/bin/true", *re.findall(r"/\S+", libraries)]:
        copy = tmp_path / "root" / path[1:]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    run = record(confined, "chroot", tmp_path / "root", options=[*SAMPLED, "-q"])
    assert "ld.so" not in run.result.stderr
    assert "true did not report" in notes(run, "heap-not-followed")[0]


@pytest.mark.parametrize("megabytes, is_followed", [(48, True), (8, False)])
def test_it_fits_a_low_limit_on_address_space(record, build, megabytes, is_followed):
    command = ["prlimit", f"--as={megabytes << 20}", build("malloc_pairs.c"), 100_000]
    run = record(*command, options=EXACT)
    assert blocks_of(run, "churn") == 101_000 * is_followed
    assert bool(notes(run, "heap-not-followed")) != is_followed


class Served:
    """leaks.c, answering requests under a recorder."""

    def __init__(self, recorder):
        self.recorder = recorder
        self.pid = int(recorder.stdout.readline())

    def ask(self, request="c"):
        self.recorder.stdin.write(request)
        self.recorder.stdin.flush()
        assert self.recorder.stdout.readline() == "done\n"

    def rings(self):
        maps = Path(f"/proc/{self.pid}/maps").read_text()
        start, end = (int(n, 16) for n in re.search(r"(\w+)-(\w+) .*memfd:scorch", maps).groups())
        start += 64 << 10  # past what the recorder writes
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            memory.seek(start)
            return memory.read(end - start)

    def reports(self):
        self.ask()
        before = self.rings()
        self.ask()
        return self.rings() != before


@contextmanager
def served(build, path, options):
    command = [SCORCH, "record", "-q", "-o", path, *options, "--", build("leaks.c"), "on_request"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        wait_until(path.exists, "the recording")
        yield Served(job)


@BOTH
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_it_steps_aside(build, tmp_path, may_profile, options, end):
    path = tmp_path / "run.scorch"
    with served(build, path, options) as program:
        assert program.reports()
        scorch("control", "pause", path)
        assert not program.reports()
        scorch("control", "resume", path)
        assert program.reports()
        if end == "stop":
            scorch("control", "stop", path)
        else:
            program.recorder.kill()
            program.recorder.wait()
        assert not program.reports()


def test_blocks_that_are_freed_in_a_pause_are_no_leaks(build, tmp_path, may_profile):
    path = tmp_path / "run.scorch"
    with served(build, path, EXACT) as program:
        program.ask("k")
        scorch("control", "pause", path)
        program.ask("k")
        scorch("control", "resume", path)
    recording = Recording(path)
    assert blocks_of(recording, "keep_blocks") == 100 and notes(recording, "heap-paused")
    assert recording.report("--view", "leaks")["rows"] == []


@ON_X86
def test_the_recorder_does_not_grow_with_what_children_inherit(record, build):
    one, many = (record(build("leaks.c"), "forks", n, 200_000, options=MEMORY) for n in (1, 40))
    assert blocks_of(many, "in_pages") == 40
    assert many.info()["recorder_peak_bytes"] < 1.5 * one.info()["recorder_peak_bytes"]


@ON_X86
def test_its_own_work_is_no_part_of_the_profile(record, build):
    run = record(build("malloc_pairs.c"), 4_000_000, options=[*MEMORY, "-F", 8000])
    report = run.report()
    assert not [row for row in run.rows() if "scorch" in row["module"]]
    assert run.total_shares().get("clock_gettime", 0) < 0.05
    (churn,) = (finding for finding in report["findings"] if finding["code"] == "allocation-churn")
    assert churn["function"] == "churn" and churn["share"] > 0.3
    assert report["cpu_ns"] < 0.8 * float(run.result.stdout) * 4_000_000


@pytest.mark.parametrize(
    "name, words, told",
    [
        ("malloc", [], "own_allocator has an allocator compiled in"),
        ("mi_malloc", [], "own_allocator has an allocator compiled in"),
        ("helper", ["libm.so.6"], "libm.so.6 is loaded with RTLD_DEEPBIND"),
        ("helper", [], None),
    ],
)
def test_allocations_that_pass_it_by_are_told_of(record, build, name, words, told):
    run = record(build("own_allocator.c", f"-DNAME={name}", "-ldl"), *words, options=SAMPLED)
    assert [text[: len(told)] for text in notes(run, "heap-bypassed")] == [told] * bool(told)


def test_an_allocator_that_is_preloaded_first_is_told_of(record, build):
    jemalloc = ctypes.util.find_library("jemalloc")
    if not jemalloc:
        pytest.skip("jemalloc is not installed")
    script = f'LD_PRELOAD="{jemalloc}:$LD_PRELOAD" exec "$0" 10'
    run = record("sh", "-c", script, build("malloc_pairs.c"), options=SAMPLED)
    assert "libjemalloc" in notes(run, "heap-bypassed")[0]


@pytest.mark.guest
def test_on_aarch64(build, tmp_path):
    subprocess.run([ROOT / "tools" / "cross-build", "heap-library", "aarch64"], check=True)
    signed = ("-Wl,-z,now", "-mbranch-protection=pac-ret")
    inputs = {
        "collect": collector("aarch64"),
        "preload": ROOT / "build" / "cross" / "aarch64" / "preload",
        "leaks": cross(build, "aarch64", "leaks.c"),
        "confined": cross(build, "aarch64", "confined.c", *signed),
    }
    runs = {
        "exact": "--exact ./leaks exits",
        "sampled": "./leaks exits",
        "filter": "--exact ./confined filter",
        "generated": "./confined generated",
        "stack": "--exact ./confined stack",
    }
    commands = {n: f"./collect record -o /out/{n}.scorch -A heap {w}" for n, w in runs.items()}
    commands["alone"] = "./confined stack"
    steps = run_steps("aarch64", tmp_path, inputs, commands, cpu="max,pauth-impdef=on")
    assert not any(step.status for step in steps.values()), steps
    assert int(steps["stack"].stdout) < int(steps["alone"].stdout) + 1024
    recordings = {name: Recording(tmp_path / "out" / f"{name}.scorch") for name in runs}
    for recording in recordings.values():
        symbols = ["--symbols", tmp_path / "in", "--sysroot", sysroot("aarch64")]
        scorch("resolve", recording.path, *symbols)
        stacks = recording.stacks("--event", "heap-bytes")
        assert not [stack for stack in stacks if stack[1].startswith("[")], recording.path
    leak = recordings["exact"].report("--view", "leaks")["rows"][0]
    assert (leak["function"], leak["bytes"], leak["blocks"]) == ("look_up", 1_000_000, 2000)
    assert recordings["sampled"].report("--view", "leaks")["rows"][0]["function"] == "look_up"
    assert blocks_of(recordings["filter"], "job") == 2000
    assert_passes_generated_code(recordings["generated"])
