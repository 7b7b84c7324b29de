"""Each analysis, alone and with the others, gives the known answers of rounds.c however the
recording was made: by `record`, by a session, over ssh, or merged from two."""

import json
import os
import platform
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import SCORCH, Recording, scorch
from recorder import Worker, wait_until
from ssh_targets import LoopbackClient, loopback_server

NAP_NS = 100_000_000
READ_SECONDS = 0.1
BLOCKS = {"first": (1000, 3000), "second": (500, 1000)}
WORDS_BYTES = 8 << 20
ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="addresses are estimated on x86")
ANALYSES = pytest.mark.parametrize(
    "analyses",
    ["waits", pytest.param("memory", marks=ON_X86), pytest.param("memory,waits", marks=ON_X86)],
)


class Rounds:
    """The workload, talking through pipes in the file system, and the rounds that should count."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.pipes = folder / "in", folder / "out"
        for pipe in self.pipes:
            os.mkfifo(pipe)
        self.command = ["sh", "-c", 'exec "$0" <"$1" >"$2"', program, *self.pipes]
        self.forget()

    @contextmanager
    def connected(self) -> Iterator[None]:
        with open(self.pipes[0], "w") as to_it, open(self.pipes[1]) as from_it:
            self.worker = Worker(SimpleNamespace(pid=None, stdin=to_it, stdout=from_it))
            yield

    def run(self, name: str, counts: bool = True) -> None:
        began = time.monotonic_ns()
        self.worker.spin(name, READ_SECONDS)
        if counts:
            self.counted[name] += 1
            self.longest_naps[name] += time.monotonic_ns() - began - READ_SECONDS * 0.98e9

    def forget(self) -> None:
        self.counted, self.longest_naps = Counter(), Counter()


@pytest.fixture
def rounds(build, tmp_path, may_profile):
    return Rounds(build("rounds.c"), tmp_path)


def options(analyses):
    return ["-A", analyses, *["--memory-method", "estimated"] * ("memory" in analyses)]


def view(paths, name, *words):
    return json.loads(scorch("report", *paths, "--view", name, "--format", "json", *words).stdout)


def assert_waits(paths, rounds):
    rows = view(paths, "waits")["rows"]
    for name in BLOCKS:
        naps = [row for row in rows if row["name"] == f"nap_{name}" and row["kind"] == "sleep"]
        waited, count = sum(row["wait_ns"] for row in naps), rounds.counted[name]
        # A session's new part knows a wait that is under way only from its next poll.
        unseen = sum(row["wait_ns"] for row in rows if row["name"] == "[stack not seen]")
        assert count * NAP_NS * 0.99 - unseen <= waited <= rounds.longest_naps[name]
        assert sum(row["count"] for row in naps) == count


def assert_heap(paths, rounds):
    rows = {row["function"]: row for row in view(paths, "heap")["rows"]}
    for name, (blocks, size) in BLOCKS.items():
        count = rounds.counted[name]
        row = rows.get(f"hold_{name}", {"blocks": 0, "bytes": 0})
        assert (row["blocks"], row["bytes"]) == (count * blocks, count * blocks * size)
        assert not count or row["peak_bytes"] == row["peak_bytes_at_most"] == blocks * size
    assert rows["make_words"]["peak_bytes"] == WORDS_BYTES


def assert_objects(paths, rounds):
    objects = {"first": ("global", "global_words"), "second": ("heap", "make_words")}
    for name in rounds.counted:
        top = view(paths, "memory", "--focus", f"^read_{name}$")["rows"][0]
        assert (top["kind"], top["object"].split()[0]) == objects[name]
        assert top["size"] == WORDS_BYTES


def assert_answers(analyses, rounds, *paths):
    rows = view(paths, "flat")["rows"]
    read = {row["name"].removeprefix("read_") for row in rows} & set(BLOCKS)
    assert read == set(rounds.counted)
    if "waits" in analyses:
        assert_waits(paths, rounds)
    if "memory" in analyses:
        assert_heap(paths, rounds)
        assert_objects(paths, rounds)


def run_with_a_pause(rounds, steer):
    rounds.run("first")
    steer("pause")
    rounds.run("second", counts=False)
    steer("resume")
    rounds.run("second")


def record_with_a_pause(rounds, path, words, **keywords):
    with subprocess.Popen([SCORCH, *words, "-q", "--", *rounds.command], **keywords) as job:
        with rounds.connected():
            wait_until(path.exists, "the recording")
            run_with_a_pause(rounds, lambda action: scorch("control", action, path))
    assert job.returncode == 0


@ANALYSES
def test_record_and_merging(rounds, tmp_path, analyses):
    paths = tmp_path / "one.scorch", tmp_path / "two.scorch"
    for count, path in enumerate(paths, 1):
        record_with_a_pause(rounds, path, ["record", "-o", path, *options(analyses)])
        assert_answers(analyses, rounds, *paths[:count])


@ON_X86
def test_a_file_without_addresses_does_not_dilute_the_objects(rounds, tmp_path):
    with_them, plain = tmp_path / "memory.scorch", tmp_path / "plain.scorch"
    record_with_a_pause(rounds, with_them, ["record", "-o", with_them, "-A", "memory"])
    record_with_a_pause(rounds, plain, ["record", "-o", plain])
    alone, merged = (
        json.loads(scorch("report", *paths, "--view", "memory", "--format", "json").stdout)
        for paths in ([with_them], [plain, with_them])
    )
    assert merged["rows"][0]["share"] == alone["rows"][0]["share"] > 0
    assert any(f"leave out {plain}" in warning for warning in merged["warnings"])


@contextmanager
def session(rounds, folder, *words):
    def steer(action, *more):
        return scorch("session", action, "--dir", folder / "session", *more)

    steer("start", *words, "--", *rounds.command)
    try:
        with rounds.connected():
            yield steer
    finally:
        steer("stop", "-o", folder / "last.scorch")


def parts_in(folder):
    return {path.name for path in (folder / "session").glob("samples-*")}


def wait_for_a_new_part(folder):
    known = parts_in(folder)
    wait_until(lambda: parts_in(folder) - known, "a new part")


@ANALYSES
def test_a_session_with_a_pause_a_dump_and_a_reset(rounds, tmp_path, analyses):
    dump = tmp_path / "dump.scorch"
    with session(rounds, tmp_path, *options(analyses)) as steer:
        run_with_a_pause(rounds, steer)
        steer("dump", "-o", dump)
        assert_answers(analyses, rounds, dump)
        steer("reset")
        rounds.forget()
        rounds.run("second")
    assert_answers(analyses, rounds, tmp_path / "last.scorch")


def assert_one_wait_for_each_line(path, lines):
    """The wait for the first line began in a dropped part, and the last is for the end of input."""
    reads = [row for row in view([path], "waits")["rows"] if row["kind"] == "io"]
    assert 0 < sum(row["count"] for row in reads) <= lines


@ON_X86
def test_parts_are_joined_and_old_ones_dropped(rounds, tmp_path):
    """The array was allocated in a part that is long gone, and each part has peaks of its own."""
    analyses = "waits,memory"
    with session(rounds, tmp_path, *options(analyses), "--keep", "5s") as steer:
        rounds.run("first", counts=False)
        steer("status")
        dropped = parts_in(tmp_path)
        wait_until(lambda: not dropped & parts_in(tmp_path), "the first parts to go")
        for _ in range(2):
            wait_for_a_new_part(tmp_path)
            rounds.run("second")
            steer("status")
    assert_one_wait_for_each_line(tmp_path / "last.scorch", lines=2)
    last = Recording(tmp_path / "last.scorch")
    assert_answers(analyses, rounds, last.path)
    for event in ("heap-peak", "heap-at-peak"):
        held = {row["name"]: row["total_weight"] for row in last.rows("--event", event)}
        assert (held["make_words"], held["hold_second"]) == (WORDS_BYTES, 500 * 1000)
        assert "hold_first" not in held


@ON_X86
def test_a_dump_says_that_the_heap_is_not_followed(build, tmp_path, may_profile):
    rounds = Rounds(build("rounds.c", "-static"), tmp_path)
    with session(rounds, tmp_path, *options("memory")) as steer:
        rounds.run("first")
        rounds.run("first")
        steer("dump", "-o", tmp_path / "dump.scorch")
    assert "rounds did not report allocations" in scorch("info", tmp_path / "dump.scorch").stdout


@pytest.fixture
def client(tmp_path, may_profile):
    (tmp_path / "sshd").mkdir()
    with loopback_server(tmp_path / "sshd") as server:
        yield LoopbackClient(tmp_path, server)


def test_over_ssh_waits_work_and_estimated_addresses_are_refused(rounds, client):
    words = client.words("-A", "waits")
    record_with_a_pause(rounds, client.path, words, env=client.env, stdin=subprocess.DEVNULL)
    assert_answers("waits", rounds, client.path)
    assert "the memory analysis" in client.refusal(*options("waits,memory"))


@pytest.mark.parametrize(
    "words, reason",
    [
        ("record -A waits,uarch true", "-A uarch does not go with -A waits: its counters"),
        ("record -A uarch -A memory true", "-A uarch does not go with -A memory"),
        ("record -A uarch,waits --ssh nowhere.invalid true", "-A uarch does not go with"),
        ("record -A waits,disk true", "'disk' is not one of hotspots, waits, memory, heap, uarch"),
        ("record -A waits, true", "'' is not one of"),
        ("record -A waits --memory-method estimated true", "goes with -A memory"),
        ("stat -A hotspots,memory true", "the memory analysis takes samples"),
        ("session start --dir s -A waits,uarch true", "-A uarch does not go with -A waits"),
    ],
)
def test_what_cannot_run_is_refused_by_name(tmp_path, words, reason):
    assert reason in scorch(*words.split(), status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@ON_X86
def test_the_option_may_be_repeated(record):
    recording = record("true", options=["-A", "memory", "-A", "waits,hotspots", "-A", "waits"])
    names = [event["name"] for event in recording.info()["event_details"]]
    assert {"cpu-clock", "wait", "heap-bytes", "page-faults"} <= set(names)
    assert len(names) == len(set(names))
