"""The documented file format is true of what is written today, and of what may be added later."""

import json
import runpy
import shutil
from collections import Counter, defaultdict

import pytest
from file_format import (
    ACCESS,
    LAYOUTS,
    NAMES,
    Fields,
    column,
    data_labels,
    decode,
    read_chunks,
    rising_ids,
    steps,
    write_chunks,
)
from harness import ROOT, SCORCH, scorch

RECORDINGS = ROOT / "tests" / "recordings"
RELEASED = [
    f"format-{version}/{name}.scorch"
    for version in (1, 2)
    for name in ("stacks", "locks", "accesses", "import")
]
reported = runpy.run_path(str(RECORDINGS / "reported.py"))["reported"]


def decode_records(path, kinds=None):
    """By kind. Each record must end exactly where its documented fields do. An earlier release
    wrote fewer fields of some, so of its files only chosen `kinds` can be read."""
    records, accesses = defaultdict(list), 0
    for _, chunk in read_chunks(path.read_bytes()):
        for kind, payload in chunk:
            if kinds and kind not in kinds:
                continue
            values = decode(data_labels(accesses) if kind == 40 else LAYOUTS[kind], payload)
            records[kind].append(values)
            if kind == 10:
                accesses += len(Fields(values[8]).read_all("n" + ACCESS))
            elif kind == 11:
                values[0] = [decode("nnnnnn", blob) for blob, in values[0]]
            elif kind in (16, 22):
                accesses += sum(len(burst[-1]) for burst in values[0])
            elif kind == 33:
                values[6] = decode(NAMES, values[6])
    return records


def innermost_functions(records):
    """By module and offset: the function that a timer's sample there is charged to."""
    names, earlier = {}, {}
    for module, strings, *_, functions, offsets, _, _, distances in records[32]:
        offset, places, moves = 0, [], iter(column(distances))
        for distance, shared, own in offsets:
            offset += distance
            places = own + places[len(places) - shared:]
            names[module, offset] = strings[functions[places[0][0]][0] - 1][0].decode()
            move = next(moves, 0)
            earlier[module, offset] = module, offset + (-(move + 1) // 2 if move & 1 else move // 2)
    return {frame: names[charged] for frame, charged in earlier.items()}


def samples_by_function(records):
    frames, leaves, names = {}, {}, innermost_functions(records)
    for first, _, modules, offsets, _ in records[8]:
        frames.update(enumerate(zip(column(modules), steps(offsets)), first))
    for first, _, _, frame_ids in records[9]:
        leaves.update(enumerate(rising_ids(frame_ids), first))
    return Counter(
        names[frames[leaves[stack]]] for table in records[10] for stack in rising_ids(table[6])
    )


def test_the_documented_format_gives_the_same_profile(record, build):
    recording = record(build("split.c"))
    expected = Counter()
    for row in recording.rows("--top", "0"):
        expected[row["name"].split(" [")[0]] += row["self_samples"]
    assert samples_by_function(decode_records(recording.path)) == expected
    assert expected["f50"]


@pytest.mark.parametrize(
    "options, kinds",
    [(["-A", "waits"], {21}), (["-A", "memory"], {40}), (["--sources"], {17, 33, 34, 42})],
)
def test_every_record_has_its_documented_fields(record, build, options, kinds):
    recording = record(build("rounds.c"), options=options, input="first 0.2\n")
    assert set(decode_records(recording.path)) >= kinds


def test_a_wait_has_its_lock_as_a_label():
    records = decode_records(RECORDINGS / "format-2" / "locks.scorch", {2, 10, 18, 41})
    (wait,) = [event[0] for event in records[2] if event[-1] == 1]
    ((lock, _),) = [row for row in records[41] if row[1] == b"queue.mutex"]
    (label,) = [row[0] for row in records[18] if row[2:4] == [1, lock]]
    waited_ns = sum(
        weight
        for table in records[10]
        for event, weight, labels in zip(column(table[5]), column(table[7]), column(table[10]))
        if (event, labels) == (wait, label)
    )
    assert 200e6 <= waited_ns < 300e6  # the program's time-out; its other wait takes 100 ms


@pytest.mark.parametrize("name", RELEASED)
def test_every_version_reports_what_its_own_release_did(name, tmp_path):
    expected = json.loads((RECORDINGS / name).with_suffix(".json").read_text())
    path = shutil.copy(RECORDINGS / name, tmp_path)
    assert reported(SCORCH, path) == expected
    scorch("resolve", path)
    assert reported(SCORCH, path) == expected


def test_source_text_of_every_version_is_shown():
    for version in (1, 2):
        path = RECORDINGS / f"format-{version}" / "stacks.scorch"
        assert "].value += i;" in scorch("annotate", "add_up", path, "--source").stdout


def test_versions_merge():
    def waits(*paths):
        report = scorch("report", *paths, "--view=waits", "--format=json").stdout
        return {row["lock"]: row["wait_ns"] for row in json.loads(report)["rows"]}["queue.mutex"]

    old, new = (RECORDINGS / f"format-{version}" / "locks.scorch" for version in (1, 2))
    assert waits(old, new) == waits(new, old) == waits(old) + waits(new)


def as_a_later_version_might_write(chunks):
    def grown(kind, data):
        # A table of samples has its three optional columns, empty, before any new one.
        lacks_columns = kind == 10 and not any(decode(LAYOUTS[10], data)[8:])
        return data + b"\0\0\0" * lacks_columns + b"\x01\x07"  # numbers, a string or a column

    for chunk_kind, records in chunks:
        longer = [(kind, data if kind in (16, 35) else grown(kind, data)) for kind, data in records]
        yield chunk_kind, [(1000, b"new"), *longer]
    yield 99, [(1001, b"newer")]


@pytest.mark.parametrize("name", ["stacks", "locks", "accesses"])
def test_additions_of_a_later_release_are_passed_over_and_kept(tmp_path, name):
    earlier, later = RECORDINGS / "format-2" / f"{name}.scorch", tmp_path / "later.scorch"
    chunks = as_a_later_version_might_write(read_chunks(earlier.read_bytes()))
    later.write_bytes(write_chunks(chunks, version=2))
    assert reported(SCORCH, later) == json.loads(earlier.with_suffix(".json").read_text())
    scorch("resolve", later)
    kept = {
        (chunk_kind, kind)
        for chunk_kind, records in read_chunks(later.read_bytes())
        for kind, _ in records
    }
    assert kept >= {(0, 1000), (1, 1000), (99, 1001)}


def test_a_higher_version_is_refused(tmp_path):
    chunks = read_chunks((RECORDINGS / "format-2" / "import.scorch").read_bytes())
    (tmp_path / "p").write_bytes(write_chunks(chunks, version=3))
    said = scorch("report", tmp_path / "p", status=1).stderr
    assert "format version 3, and this Scorch reads up to 2\n" in said


def test_a_samples_time_gives_its_time_of_day(record, build):
    recording = record(build("tells_time.c"), options=["-F", "5000"])
    started = recording.info()["started_unix_ns"]
    before, after = (int(word) - started for word in recording.result.stdout.split())

    def samples(*filters):
        return {row["name"]: row["self_samples"] for row in recording.rows("--top=0", *filters)}

    margin = 100_000  # for reading two clocks
    within = samples(f"--time={(before - margin) / 1e9:.9f}-{(after + margin) / 1e9:.9f}")
    assert within["between"] == samples()["between"]
    # The margin is half a period, but a tick that comes late is soon followed by the next.
    assert within.get("earlier", 0) <= 2 and within.get("later", 0) <= 2
