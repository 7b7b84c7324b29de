"""The recording survives what others do to its file, and limits are named as the cause."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import SCORCH, Recording, scorch
from recorder import assert_whole, has_samples, program_named, running, wait_until

STARTED = "until [ -s out/p.scorch ]; do sleep 0.01; done"


@pytest.fixture
def folder(tmp_path: Path, build, may_profile) -> Path:
    """Has the program `ours`, an empty folder `out`, and another program's recording."""
    (tmp_path / "out").mkdir()
    shutil.copy(program_named(build, "our_work"), tmp_path / "ours")
    scorch("record", "-o", "other.scorch", program_named(build, "their_work"), 0.03, cwd=tmp_path)
    return tmp_path


def limited(limit: str, *arguments: object, **options) -> subprocess.CompletedProcess:
    shell = ("-c", f'ulimit {limit}; exec "$@"', "sh", SCORCH)
    return scorch(*shell, *arguments, program="/bin/bash", **options)


@pytest.mark.parametrize(
    "mishap, fate, saved, theirs",
    [
        ("rm out/p.scorch", "deleted", "out/p.scorch", None),
        ("rm -r out", "deleted", "out/p.scorch", None),
        ("mv out/p.scorch q.scorch", "moved", "q.scorch", None),
        ("mv out away; mkdir out; cp other.scorch out/p.scorch", "moved", "away/p.scorch",
         "out/p.scorch"),
        ("cp other.scorch x; mv x out/p.scorch", "replaced", "out/p.saved-1.scorch",
         "out/p.scorch"),
        ("cp other.scorch out/p.scorch", "replaced", "out/p.saved-1.scorch", "out/p.scorch"),
        ("rm -r out; cp other.scorch out", "deleted", "p.scorch", "out"),
    ],
)
def test_the_recording_is_saved(folder, mishap: str, fate: str, saved: str, theirs) -> None:
    script = f"{STARTED}; ./ours 0.05; {mishap}; ./ours 0.05"
    said = scorch("record", "-o", "out/p.scorch", "sh", "-ec", script, cwd=folder).stderr
    told = re.search(f"p.scorch was {fate} during the run; the recording is saved as (.*)", said)
    assert told and folder / told[1] == folder / saved, said
    assert "our_work" in said and "their_work" not in said
    (folder / "ours").unlink()
    assert_whole(Recording(folder / saved), "our_work", "main")
    if theirs:
        assert (folder / theirs).read_bytes() == (folder / "other.scorch").read_bytes()


def test_one_of_several_recorders_that_start_together_runs(folder) -> None:
    earlier = (folder / "other.scorch").read_bytes()
    for _ in range(5):
        (folder / "p.scorch").write_bytes(earlier)
        command = ("sh", "-c", 'read go; exec "$0" record -q --no-resolve -o p.scorch cat', SCORCH)
        with running(*command, cwd=folder) as a, running(*command, cwd=folder) as b:
            for recorder in (a, b):
                print(file=recorder.stdin, flush=True)
            wait_until(lambda: a.poll() is not None or b.poll() is not None, "a refusal")
            said = a.communicate()[1] + b.communicate()[1]
        assert sorted([a.returncode, b.returncode]) == [0, 125]
        assert "another Scorch is recording into p.scorch" in said
        assert (folder / "p.scorch.old").read_bytes() == earlier


@pytest.mark.parametrize("output", [">/dev/full", "-o /dev/full"])
@pytest.mark.parametrize("format", ["folded", "html"])
def test_a_full_device_is_named(folder, format: str, output: str) -> None:
    script = f'"$0" export other.scorch --format {format} {output}'
    result = scorch("-c", script, SCORCH, program="/bin/sh", cwd=folder, status=1)
    assert "No space left on device" in result.stderr


@pytest.mark.parametrize(
    "command, status",
    [("export other.scorch -o page.html", 1), ("resolve other.scorch", 1), ("record ./ours", 125)],
)
def test_the_limit_on_file_size_is_named(folder, command: str, status: int) -> None:
    before = (folder / "other.scorch").read_bytes()
    said = limited("-f 1", *command.split(), cwd=folder, status=status).stderr
    assert "(ulimit -f) is" in said and "try: raise `ulimit -f`" in said
    assert (folder / "other.scorch").read_bytes() == before


def test_the_command_still_dies_of_the_limit_on_file_size(folder) -> None:
    script = "exec head -c 2M /dev/zero >big"
    limited("-f 1000", "record", "sh", "-c", script, cwd=folder, status=128 + signal.SIGXFSZ)


def test_too_few_descriptors_are_named_at_every_stage(folder) -> None:
    for limit in range(6, 1000):
        result = limited(f"-n {limit}", "record", "./ours", 0.02, cwd=folder, status=None)
        if "main -> run_plugin -> our_work" in result.stderr and "ulimit -n" not in result.stderr:
            assert limit > 10
            return
        assert "ulimit -n" in result.stderr, f"with {limit}: {result.stderr}"
    pytest.fail("no limit was enough")


def test_out_of_memory_what_was_written_stays_and_the_command_ends_first(folder, build) -> None:
    shim = build("starves.c", "-shared", "-fPIC", "-ldl")
    environment = {**os.environ, "LD_PRELOAD": shim, "ASAN_OPTIONS": "verify_asan_link_order=0"}
    script = "./ours 0.05; read go; touch starve; ./ours 0.05; read go; touch over"
    command = (SCORCH, "record", "-o", "p.scorch", "env", "-u", "LD_PRELOAD", "sh", "-c", script)
    with running(*command, cwd=folder, env=environment) as recorder:
        wait_until(lambda: has_samples(folder / "p.scorch", 40), "the first samples")
        print(file=recorder.stdin, flush=True)
        assert recorder.stderr.readline() == "scorch: out of memory\n"
        print(file=recorder.stdin, flush=True)
        assert recorder.wait() == 125 and (folder / "over").exists()
        assert "can be read: scorch report p.scorch" in recorder.stderr.read()
    assert_whole(Recording(folder / "p.scorch"), "our_work", "main")
