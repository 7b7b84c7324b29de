"""No secret of a command line reaches a file or the terminal. The rules have a unit test."""

import os
import shlex
from pathlib import Path

import pytest
from file_format import Fields, leb128, read_chunks, write_chunks
from harness import BUILD, ROOT, Recording, scorch
from oprofile_tools import op
from perf_files import perf
from searching import plain_bytes

SECRET = "swordfish"
FORMATS = ["html", "svg", "pprof", "callgrind", "firefox", "speedscope", "folded"]
RUN = 1
SPIN = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"
SPIN_AND_STAY = f"{SPIN}; sleep 0.3; true"


@pytest.fixture
def command(build):
    script = f"DB_URL=pg://ann:{SECRET}@db {build('hot_line.c')} own 30 # --token {SECRET}"
    environment = ["/usr/bin/env", f"API_KEY={SECRET}"]
    return [*environment, "sh", "-c", script, f"--password={SECRET}", "plain"]


def assert_masked(text: str | bytes) -> None:
    text = text if isinstance(text, str) else text.decode("latin-1")
    assert SECRET not in text and "API_KEY=***" in text


def exports(path: Path, *options: str) -> bytes:
    found = b""
    for format in FORMATS:
        scorch("export", path, "--format", format, "-o", path.with_suffix(".out"), *options)
        found += plain_bytes(path.with_suffix(".out"))
    scorch("diff", path, path, "--format", "html", "-o", path.with_suffix(".out"), *options)
    return found + plain_bytes(path.with_suffix(".out"))


def test_record_and_all_that_is_made_of_it(record, command):
    recording = record(*command)
    assert recording.info()["target"].endswith("--token ***' --password=*** plain")
    assert_masked(recording.result.stderr)
    assert_masked(plain_bytes(recording.path))
    assert_masked(exports(recording.path))
    assert b"API_KEY" not in exports(recording.path, "--no-command-lines")


def test_a_bare_argument_that_the_environment_calls_a_secret(may_profile, tmp_path):
    path, secret = tmp_path / "run.scorch", SECRET * 2
    environment = {**os.environ, "API_TOKEN": secret, "PWD": str(tmp_path)}
    scorch("record", "-o", path, "true", f"x{secret}", tmp_path, env=environment, cwd=tmp_path)
    assert Recording(path).info()["target"] == f"true 'x***' {tmp_path}"


def test_no_command_lines_keeps_only_the_name(record, command):
    recording = record(*command, options=["--no-command-lines"])
    assert recording.info()["target"] == "env"
    assert set(commands(recording).values()) == {""}
    assert b"API_KEY" not in plain_bytes(recording.path) + recording.result.stderr.encode()


@pytest.mark.parametrize("bare_at", [None, "start", "stop"])
def test_a_session(command, may_profile, tmp_path, bare_at):
    path, folder = tmp_path / "run.scorch", tmp_path / "session"

    def session(action, *words):
        bare = ["--no-command-lines"] * (action == bare_at)
        return scorch("session", action, "--dir", folder, *bare, *words, status=None).stdout

    session("start", "--", *command)
    status = session("status")
    session("stop", "-o", path)
    assert SECRET not in status and ("API_KEY=***" in status) == (bare_at != "start")
    assert (Recording(path).info()["target"] == "env") == bool(bare_at)
    assert not bare_at or b"--password" not in plain_bytes(path)
    for each in [path, *folder.glob("samples-*")]:
        assert SECRET.encode() not in plain_bytes(each)


def commands(recording: Recording) -> dict[str, str]:
    """By name. Rows come busiest first, and a shell's fork has its name."""
    return {row["name"]: row["command"] for row in reversed(recording.processes())}


def test_each_process_has_its_own_until_resolving_drops_them(record, tmp_path):
    script, child = tmp_path / "job.sh", shlex.join(["bash", "-c", SPIN_AND_STAY, "two words"])
    script.write_text(f'export API_TOKEN=x{SECRET}; {child} --password={SECRET} "at:$API_TOKEN" x')
    recording = record("sh", script)
    expected = [*shlex.split(child), "--password=***", "at:***", "x"]
    assert shlex.split(commands(recording)["bash"]) == expected
    assert SECRET.encode() not in plain_bytes(recording.path)
    assert b"two words" not in exports(recording.path)
    known = commands(recording)
    scorch("resolve", recording.path)
    assert commands(recording) == known
    scorch("resolve", recording.path, "--no-command-lines")
    assert set(commands(recording).values()) == {""}
    assert b"two words" not in plain_bytes(recording.path)


def test_a_process_never_gets_the_line_of_the_program_that_it_becomes(record):
    script = f"{SPIN}; exec bash -c '{SPIN_AND_STAY}'"
    found = commands(record("sh", "-c", script))
    assert shlex.split(found["sh"]) in (["sh", "-c", script], [])
    assert shlex.split(found["bash"]) == ["bash", "-c", SPIN_AND_STAY]


def test_a_long_line_is_cut_between_words(record):
    words = ["bash", "-c", SPIN_AND_STAY, "a" * 10000, "b" * 10000]
    assert shlex.split(commands(record(*words))["bash"]) == [*words[:-1], "..."]


def test_the_program_gets_its_arguments_as_they_were(record):
    assert record("echo", "--token", SECRET).result.stdout == f"--token {SECRET}\n"


def test_counting_and_failing_to_start(command, may_profile, tmp_path):
    for options in ([], ["--format", "json"]):
        result = scorch("stat", *options, "--", *command)
        assert_masked(result.stdout + result.stderr)
    assert_masked(scorch("record", *command[1:], status=127, cwd=tmp_path).stderr)


def test_the_front_ends(command, may_profile, tmp_path):
    op(tmp_path, "operf", *command)
    vtune = BUILD / "compat" / "vtune"
    assert_masked(scorch("-collect", "hotspots", *command, program=vtune, cwd=tmp_path).stdout)
    assert len(list(tmp_path.rglob("*.scorch"))) == 2
    for path in tmp_path.rglob("*"):
        assert path.is_dir() or SECRET.encode() not in plain_bytes(path)


def test_a_perf_data(command, may_profile, tmp_path):
    path = tmp_path / "perf.data"
    perf(tmp_path, "record", "-e", "cpu-clock", "-o", path, "--", *command)
    assert SECRET.encode() in path.read_bytes()
    assert_masked(Recording(path).info()["target"])
    scorch("resolve", path, "-o", tmp_path / "copy.scorch")
    assert_masked(plain_bytes(tmp_path / "copy.scorch"))
    assert SECRET.encode() not in exports(path)


@pytest.fixture
def old(tmp_path):
    """A recording of release 0.1.0, given a command line with a secret."""
    def with_secret(run: bytes) -> bytes:
        fields, target = Fields(run), f"/opt/sample API_KEY={SECRET} plain".encode()
        fields.read("bbbbbnnn")
        start = fields.at
        fields.blob()
        return run[:start] + leb128(len(target)) + target + run[fields.at:]

    path = tmp_path / "old.scorch"
    path.write_bytes(write_chunks(
        (chunk, [(kind, with_secret(data) if kind == RUN else data) for kind, data in records])
        for chunk, records in read_chunks((ROOT / "tests/recordings/format-1.scorch").read_bytes())
    ))
    return path


def test_an_old_recording_is_masked_as_it_is_read(old):
    assert_masked(exports(old))
    assert_masked(scorch("report", old).stdout)


def test_and_resolving_takes_the_secret_out_of_it(old):
    recording, copy = Recording(old), old.with_name("copy.scorch")
    stacks = recording.stacks()
    assert recording.info()["unmasked_secret"]
    scorch("resolve", old, "-o", copy, "--no-command-lines")
    assert Recording(copy).info()["target"] == "sample" and b"API_KEY" not in plain_bytes(copy)
    scorch("resolve", old)
    assert_masked(plain_bytes(old))
    assert not recording.info()["unmasked_secret"]
    assert recording.stacks() == Recording(copy).stacks() == stacks
