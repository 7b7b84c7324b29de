"""Loads, stores and cycles as processors give them, in made-up and public perf.data files."""

import gzip
import json
import struct
from pathlib import Path

import pytest
from harness import Recording, scorch
from perf_files import FIELDS, SAMPLE_ID_ALL, USER, comm, mapping, pipe_form, record
from public_data import played_live, public
from pytest import approx

ADDRESS, CPU, WEIGHT, SOURCE = 1 << 3, 1 << 7, 1 << 14, 1 << 15
LOAD, STORE, L1_HIT, RAM_HIT = 2, 4, 0x0A << 5, 0x82 << 5
LOADS, P_CORE_STORES, E_CORE_STORES = 0x1CD, 0x2CD, 0x6D0
READ, WRITTEN = 0x10000, 0x20000
MILLISECOND = 10**6


def precise_event(config: int) -> bytes:
    fields, flags = FIELDS | ADDRESS | CPU | WEIGHT | SOURCE, SAMPLE_ID_ALL | 2 << 15
    return struct.pack("<IIQQQQQ", 4, 128, config, 1000, fields, 0, flags).ljust(128, b"\0")


def with_cpu(side_record: bytes, misc: int = USER) -> bytes:
    """Adds the field for the CPU, which comes just before the last."""
    return record(side_record[0], side_record[8:-8] + bytes(8) + side_record[-8:], misc)


def access(event: int, turn: int, address: int, period: int, latency: int, source: int) -> bytes:
    """Two threads on two CPUs take turns, and each has its own word of the line."""
    thread = turn % 2
    head = struct.pack("<QQIIQ", event, 0x1800, 7, 7 + thread, (turn + 1) * MILLISECOND)
    rest = struct.pack("<5Q", address + 8 * thread, thread, period, latency, source)
    return record(9, head + rest, USER)


def made_up(folder: Path, stores: int, store_op: int, has_loads: bool = True) -> Recording:
    """Slow loads of /read. Quick stores, to /written and a quarter to /read, with a long period."""
    records = [with_cpu(comm(b"app", 1)), with_cpu(mapping(b"/code", 2))]
    for path, start in (b"/read", READ), (b"/written", WRITTEN):
        records.append(with_cpu(mapping(path, 3, start), USER | 1 << 13))
    for turn in range(80):
        target = READ + 64 * (turn % 32 + 1) if turn % 8 < 2 else WRITTEN
        records.append(access(2, turn, target, 10**6, 5, store_op | L1_HIT))
        if has_loads:
            records.append(access(1, turn, READ, 100, 300, LOAD | RAM_HIT))
    path = folder / "perf.data"
    path.write_bytes(pipe_form(*records, attrs=(precise_event(LOADS), precise_event(stores))))
    return Recording(path)


@pytest.mark.parametrize("stores, store_op", [(P_CORE_STORES, STORE), (E_CORE_STORES, LOAD)])
def test_loads_rank_and_stores_stand_apart(tmp_path: Path, stores: int, store_op: int) -> None:
    run = made_up(tmp_path, stores, store_op)
    read, written = run.report("--view", "memory")["rows"]
    keys = ("object", "share", "load_samples", "store_samples", "store_share")
    assert [read[key] for key in keys] == ["/read", 1, 80, 20, 0.25]
    assert [written[key] for key in keys] == ["/written", 0, 0, 60, 0.75]
    assert (read["levels"]["RAM"], read["levels"]["L1"]) == (80, 0)
    assert read["mean_latency_cycles"] == 300
    shared = run.report("--view", "sharing")["rows"]
    assert [(row["object"], row["verdict"]) for row in shared] == [("/written", "false-sharing")]


def test_the_recorder_takes_an_e_cores_stores_for_writes(tmp_path: Path, may_profile) -> None:
    live = played_live(made_up(tmp_path, E_CORE_STORES, LOAD).path, tmp_path)
    rows = live.report("--view", "memory")["rows"]
    assert {row["object"]: row["write_samples"] for row in rows} == {"/read": 20, "/written": 60}


def test_stores_rank_where_there_are_no_loads(tmp_path: Path) -> None:
    report = made_up(tmp_path, P_CORE_STORES, STORE, has_loads=False).report("--view", "memory")
    assert report["share_of"] == "stores"
    shares = [(row["object"], row["share"]) for row in report["rows"]]
    assert shares == [("/written", 0.75), ("/read", 0.25)]


def test_firefox_gets_cycles_as_time_that_an_outlier_cannot_flatten(tmp_path: Path) -> None:
    output = tmp_path / "profile.json.gz"
    scorch("export", "--format", "firefox", "-o", output, public("perf.data.callgraph-3.8"))
    profile = json.loads(gzip.decompress(output.read_bytes()))
    assert profile["meta"]["sampleUnits"]["threadCPUDelta"] == "ns"
    busy = []
    for samples in (thread["samples"] for thread in profile["threads"]):
        times, deltas = samples["time"], samples["threadCPUDelta"]
        busy += [ns / MILLISECOND / (b - a) for a, b, ns in zip(times, times[1:], deltas[1:])]
    assert max(busy) == approx(1, abs=0.01) and sorted(busy)[len(busy) // 2] > 0.9


def test_the_memory_method_needs_its_analysis(tmp_path: Path) -> None:
    result = scorch("record", "--memory-method", "hardware", "true", cwd=tmp_path, status=None)
    assert result.returncode and "goes with -A memory" in result.stderr
    assert not list(tmp_path.iterdir())
