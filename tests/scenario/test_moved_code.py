"""Code that a program moves to other memory, as for huge pages, is still that of its file."""

import platform
import subprocess
from pathlib import Path

import pytest
from harness import SCORCH, WORKLOADS, Recording
from recorder import assert_whole, plugin, running, wait_until

WAYS = ["fixed", "protect", "mremap", "memfd", "whole"]


@pytest.fixture
def mover(build) -> Path:
    library = build("moves_code.c", "-DMOVER", "-shared", "-fPIC", "-Wl,-z,now")
    return build("moves_code.c", library, "-ldl", "-Wl,-z,now")


def attached(path: Path, *command: object) -> Recording:
    with running(*command) as program:
        program.stdout.readline()
        with running(SCORCH, "record", "-o", path, "-p", program.pid) as recorder:
            wait_until(path.exists, "the recording to start")
            print(file=program.stdin, flush=True)
            program.stdout.readline()
            recorder.terminate()
            assert recorder.wait() == 0
    return Recording(path)


@pytest.fixture(params=["launched", "attached"])
def profile(request, record, tmp_path):
    if request.param == "launched":
        return lambda *command: record(*command, stdin=subprocess.DEVNULL)
    return lambda *command: attached(tmp_path / "p.scorch", *command)


@pytest.mark.parametrize("way", WAYS)
def test_a_program_keeps_its_names_and_stacks(profile, mover, way: str) -> None:
    recording = profile(mover, way)
    assert_whole(recording, "own_work", "main")
    assert recording.self_shares("--by", "module")["moves_code"] > 0.8


@pytest.mark.parametrize("way", ["fixed", "whole"])
def test_a_library_keeps_its_names_and_stacks(profile, mover, build, way: str) -> None:
    assert_whole(profile(mover, way, plugin(build, "plugin_work")), "plugin_work", "main")


def test_a_large_text_in_a_memfd_is_known_from_its_first_sample(record, mover, build) -> None:
    library = plugin(build, "plugin_work", "-shared", "-fPIC", WORKLOADS / "much_code.S")
    recording = record(mover, "memfd", library, stdin=subprocess.DEVNULL)
    assert_whole(recording, "plugin_work", "main")
    assert "[jit]" not in recording.total_shares("--by", "module")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it generates x86 code")
def test_generated_code_where_a_library_was_is_not_that_library(profile, mover, build) -> None:
    shares = profile(mover, "generate", plugin(build, "plugin_work")).self_shares("--by", "module")
    assert shares["[jit]"] > 0.8
