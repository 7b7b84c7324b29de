"""The file: self-contained, private, and readable whatever became of the recorder."""

import json
import os
import resource
import shutil
import stat
import subprocess

import pytest
from harness import ROOT, SCORCH, Recording, scorch
from recorder import (
    FAST,
    assert_spun,
    assert_whole,
    has_samples,
    program_named,
    running,
    wait_until,
)

CHUNK_MAGIC = b"\xf5SCK"


def test_it_reports_the_same_once_the_binary_is_another(record, build, tmp_path):
    program = shutil.copy(program_named(build, "original"), tmp_path)
    recording = record(program)
    before = recording.rows("--by", "line"), recording.stacks()
    shutil.copy(program_named(build, "rebuilt"), program)
    assert (recording.rows("--by", "line"), recording.stacks()) == before
    assert_whole(recording, "original", "main")


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["build-id", "hash"])
@pytest.mark.parametrize("replace", ["rm prog; cp", "cp"], ids=["unlinked", "in-place"])
def test_a_binary_that_is_replaced_during_the_run_keeps_its_names(
    record, build, tmp_path, flags, replace
):
    first, second = (program_named(build, name, *flags) for name in ("version_1", "version_2"))
    script = f"cp {first} prog; ./prog 0.3; {replace} {second} prog; ./prog 0.3; rm prog"
    recording = record("sh", "-c", script, cwd=tmp_path, options=FAST)
    assert_spun(recording, 0.3, "version_1", "version_2")


def test_a_program_may_exist_only_in_memory(record, build, lives):
    recording = record(lives, "runs-from-memory", 0, program_named(build, "from_memory"), 0.3)
    assert_whole(recording, "from_memory", "main")


def test_it_is_private_and_the_earlier_one_is_kept(tmp_path, may_profile):
    (tmp_path / "profile.scorch").write_text("earlier")
    scorch("record", "true", cwd=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"profile.scorch", "profile.scorch.old"}
    assert (tmp_path / "profile.scorch.old").read_text() == "earlier"
    assert stat.S_IMODE((tmp_path / "profile.scorch").stat().st_mode) == 0o600


@pytest.mark.parametrize("output", ["no/such/folder/p", ".", "/dev/full", "fifo"])
def test_an_unwritable_output_is_refused_before_the_command_runs(tmp_path, may_profile, output):
    os.mkfifo(tmp_path / "fifo")
    result = scorch("record", "-o", output, "touch", "ran", cwd=tmp_path, status=125)
    assert "cannot write" in result.stderr and "try:" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["fifo"]


def test_it_can_go_to_standard_output(tmp_path, lives, may_profile):
    path = tmp_path / "p"
    with open(path, "wb") as file:
        command = [SCORCH, "record", "-q", "-o", "-", lives, "plain", "0.1"]
        result = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, check=True)
    assert result.stderr == b"ready\ndone\n"
    assert_whole(Recording(path), "in_main", "main")


def test_after_kill_9_the_file_opens_and_the_program_runs_on(tmp_path, lives, may_profile):
    path = tmp_path / "p"
    with running(SCORCH, "record", "-o", path, lives, "counts-signals", 0.2) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        wait_until(lambda: has_samples(path, 100), "a flush")
        assert "another Scorch" in scorch("record", "-o", path, "true", status=125).stderr
        assert "still being recorded" in scorch("resolve", path, status=1).stderr
        children = open(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read()
        recorder.kill()
        recorder.wait()
        assert ") S " in open(f"/proc/{children.split()[0]}/stat").read().replace(") R ", ") S ")
    info = Recording(path).info()
    assert not info["complete"] and info["warnings"]
    assert_whole(Recording(path), "in_main", "main")


def test_when_the_disk_fills_the_file_opens_and_the_program_finishes(tmp_path, lives, may_profile):
    path, script = tmp_path / "p", f"{lives} plain 0.3 >/dev/null; read cue; echo finished"
    with running(SCORCH, "record", "-o", path, "sh", "-c", script) as recorder:
        wait_until(lambda: has_samples(path, 100), "a flush")
        resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (path.stat().st_size + 10,) * 2)
        assert "File too large" in recorder.stderr.readline()
        assert recorder.communicate("\n")[0] == "finished\n"
        assert recorder.returncode == 125
    assert not Recording(path).info()["complete"]
    assert_whole(Recording(path), "in_main", "main")


def test_a_damaged_chunk_costs_only_its_own_samples(record, lives, tmp_path):
    recording = record(lives, "plain", 1.6)
    content = bytearray(recording.path.read_bytes())
    starts = [at for at in range(len(content)) if content.startswith(CHUNK_MAGIC, at)]
    prefixes = []
    for end in starts[2:4]:
        (tmp_path / "prefix").write_bytes(content[:end])
        prefixes.append(Recording(tmp_path / "prefix").info()["samples"])
    content[starts[3] - 9] ^= 0x40
    (tmp_path / "damaged").write_bytes(content)
    info = Recording(tmp_path / "damaged").info()
    assert info["samples"] == recording.info()["samples"] - (prefixes[1] - prefixes[0])
    assert any("damaged" in warning for warning in info["warnings"])


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "is empty"),
        (b"some text\n", "not a Scorch recording"),
        (b"\x89SCORCH\n\x01\0\0\0", "damaged or cut off"),
        (b"\x89SCORCH\n\x63\0\0\0\0\0\0\0", "newer Scorch"),
    ],
)
def test_what_cannot_be_read_gets_a_plain_message(tmp_path, content, cause):
    (tmp_path / "p").write_bytes(content)
    assert cause in scorch("report", tmp_path / "p", status=1).stderr


def test_a_recording_of_format_1_still_opens():
    recording = Recording(ROOT / "tests" / "recordings" / "format-1.scorch")
    info = recording.info()
    assert (info["format_version"], info["complete"], info["arch"]) == (1, True, "x86_64")
    expected = (ROOT / "tests" / "recordings" / "format-1.folded").read_text()
    assert scorch("export", recording.path, "--format", "folded").stdout == expected
    assert "sink = sink *" in scorch("annotate", "one_quarter", recording.path, "--source").stdout


def test_the_analyses_of_format_1_still_open():
    def report(view):
        path = ROOT / "tests" / "recordings" / f"format-1-{view}.scorch"
        return json.loads(scorch("report", path, "--view", view, "--format=json").stdout)["rows"]

    (nap,) = [row for row in report("waits") if row["kind"] == "sleep"]
    assert (nap["name"], nap["wait_ns"], nap["count"]) == ("nap", 110584481, 1)
    (cells,) = report("memory")
    assert (cells["object"], cells["samples"], cells["pattern"]) == ("cells", 94, "random")
    assert [(field["name"], field["offset"]) for field in cells["fields"]] == [("value", 8)]
