"""Windows programs under Wine: modules, names, lines and stacks."""

import os
import platform
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from annotating import annotate, hottest
from harness import SCORCH, WORKLOADS, Recording, scorch
from recorder import FAST, has_samples, running, wait_until

SOURCE = WORKLOADS / "windows.c"
COMPILERS = {
    "clang": ["clang", "--target=x86_64-w64-mingw32", "-fuse-ld=lld"],
    "mingw": ["x86_64-w64-mingw32-gcc"],
}
slow = pytest.mark.skipif(not os.environ.get("SCORCH_SLOW_TESTS"), reason="set SCORCH_SLOW_TESTS=1")
pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

ROOT = "RtlUserThreadStart;BaseThreadInitThunk;"
MAIN = ROOT + "start;all_shapes;repeat;"
READ_LATER, SEVERAL = "[callers read later]", "[one of several callers]"


@pytest.fixture(scope="module")
def libraries():
    found = [*Path("/usr").glob("lib*/wine/x86_64-windows")]
    found += Path("/usr/lib").glob("*/wine/x86_64-windows")
    if not shutil.which("wine") or not found:
        pytest.skip("wine is not installed")
    return found[0]


@pytest.fixture(scope="module")
def environment(libraries, tmp_path_factory):
    """Of a prefix that has only the DLLs that the workload needs. Wine's own takes 700 MB."""
    prefix = tmp_path_factory.mktemp("prefix")
    system = prefix / "drive_c/windows/system32"
    system.mkdir(parents=True)
    for name in ("kernel32.dll", "kernelbase.dll", "ntdll.dll"):
        (system / name).symlink_to(libraries / name)
    (prefix / "dosdevices").mkdir()
    (prefix / "dosdevices/c:").symlink_to("../drive_c")
    (prefix / "dosdevices/z:").symlink_to("/")
    own = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "wineboot.exe=d"}
    yield {**os.environ, **own}
    subprocess.run(["wineserver", "-k"], env={**os.environ, **own})


@pytest.fixture(scope="module", params=["clang", pytest.param("mingw", marks=slow)])
def program(request, libraries, tmp_path_factory):
    """Beside its DLL, which is stripped, and which Wine must move: it prefers the same base."""
    compiler = COMPILERS[request.param]
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is not installed")
    folder = tmp_path_factory.mktemp(request.param)
    command = [*compiler, "-O2", "-g", "-nostdlib", "-Wl,-e,start", SOURCE]
    library = ["-shared", "-DLIBRARY", "-Wl,--image-base=0x140000000"]
    subprocess.run([*command, libraries / "kernel32.dll", "-o", folder / "windows.exe"], check=True)
    subprocess.run([*command, *library, "-o", folder / "whole.dll"], check=True)
    subprocess.run(["llvm-strip", folder / "whole.dll", "-o", folder / "windows.dll"], check=True)
    return folder / "windows.exe"


@pytest.fixture(scope="module")
def recording(program, environment, may_profile):
    path = program.parent / "run.scorch"
    scorch("record", "-o", path, *FAST, "--", "wine", program, env=environment)
    return Recording(path)


def windows_stacks(recording):
    """Samples by stack, as text, up to where Wine enters Linux code or the kernel interrupts."""
    stacks = Counter()
    for stack, count in recording.stacks("--comm", "windows.exe").items():
        text = re.sub(r" \[\w+\.c\]", "", ";".join(stack[1:]))
        stacks[re.sub(r";(__wine_|ntdll\.so|[^;]*_\[k\]).*", "", text)] += count
    return stacks


def through(stacks, function):
    return Counter({text: n for text, n in stacks.items() if function in text.split(";")})


def test_each_shape_has_its_whole_stack(recording):
    stacks = windows_stacks(recording)
    assert set(through(stacks, "spin")) == {
        MAIN + "plain;spin",
        MAIN + "large_frame;spin",
        MAIN + "realigned_frame;plain;spin",
        ROOT + "thread_main;repeat;plain;spin",
    }
    assert set(through(stacks, "brief")) == {MAIN + "many_brief_calls;brief"}


def test_a_stripped_library_has_its_exports_and_no_other_names(recording):
    stacks = through(windows_stacks(recording), "exported")
    inner = {re.sub("0x.*", "", text.removeprefix(MAIN + "in_library;")) for text in stacks}
    assert inner - {"exported"} == {"exported;windows.dll+", "exported;exported_leaf"}


def test_an_unstripped_copy_gives_its_names_afterwards(recording, program, tmp_path):
    copy = Recording(shutil.copy(recording.path, tmp_path))
    (tmp_path / "symbols").mkdir()
    shutil.copy(program.parent / "whole.dll", tmp_path / "symbols")
    scorch("resolve", copy.path, "--symbols", tmp_path / "symbols")
    assert windows_stacks(copy)[MAIN + "in_library;exported;spin"] > 20


def test_annotate_shows_the_hot_line_and_its_instructions(recording):
    lines = SOURCE.read_text().splitlines()
    loop = next(number for number, text in enumerate(lines, 1) if "the hot line" in text)
    function = annotate("spin", recording.path)
    line = hottest(function["lines"])
    assert line["line"] in (loop - 1, loop) and line["text"] == lines[line["line"] - 1]
    assert any("add" in row["text"] for row in function["instructions"])


def test_stacks_run_through_system_calls_and_none_is_impossible(recording):
    stacks = through(windows_stacks(recording), "NtWriteFile")
    inner = ";write_nothing;WriteFile;NtWriteFile"
    callers = Counter()
    for text, count in stacks.items():
        if text.endswith(READ_LATER):
            callers[text.removeprefix(MAIN).removesuffix(f"{inner};{READ_LATER}")] += count
    turns = {f"taking_turns;{name}" for name in ("left", "right", SEVERAL)}
    assert set(callers) <= {"system_calls", "mixed", SEVERAL, *turns}
    assert callers["system_calls"] > 20 and callers[f"taking_turns;{SEVERAL}"] > 20
    # Those that follow no reading that counts are cut, and say so.
    cut = sum(count for text, count in stacks.items() if not text.startswith(MAIN))
    assert cut == stacks["[truncated];NtWriteFile"] < 0.5 * sum(stacks.values())


def test_attaching_finds_the_program_in_anonymous_memory(program, environment, may_profile):
    path = program.parent / "attached.scorch"
    with running("wine", program, "requests", env=environment, stderr=None) as target:
        target.stdout.readline()
        with running(SCORCH, "record", "-o", path, *FAST, "-p", target.pid) as recorder:

            def spin_until_sampled():
                print(file=target.stdin, flush=True)
                return target.stdout.readline() and has_samples(path, 100)

            wait_until(spin_until_sampled, "samples")
            recorder.terminate()
            recorder.wait()
    stacks = through(windows_stacks(Recording(path)), "spin")
    assert set(stacks) == {ROOT + "start;on_request;repeat;plain;spin"}
