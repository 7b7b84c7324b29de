"""docs/file-format.md is true: of what is written today, and of what a later version may add."""

import shutil
from collections import Counter, defaultdict

import pytest
from file_format import (
    ACCESS,
    LAYOUTS,
    NAMES,
    column,
    data_labels,
    decode,
    read_chunks,
    rising_ids,
    steps,
    write_chunks,
)
from harness import ROOT, Recording, scorch

FORMAT_1 = ROOT / "tests" / "recordings" / "format-1.scorch"


def decode_records(path):
    """By kind. Each record must end exactly where its documented fields do."""
    records, accesses = defaultdict(list), 0
    for _, chunk in read_chunks(path.read_bytes()):
        for kind, payload in chunk:
            values = decode(data_labels(accesses) if kind == 40 else LAYOUTS[kind], payload)
            records[kind].append(values)
            if kind == 10:
                accesses += len(values[-1].read_all("n" + ACCESS))
            elif kind == 11:
                values[0] = [decode("nnnnnn", blob) for blob, in values[0]]
            elif kind == 16:
                accesses += sum(len(burst[-1]) for burst in values[0])
            elif kind == 33:
                values[6] = decode(NAMES, values[6])
    return records


def innermost_functions(records):
    """By module and offset."""
    names = {}
    for module, strings, *_, functions, offsets, _ in records[32]:
        offset, places = 0, []
        for distance, shared, own in offsets:
            offset += distance
            places = own + places[len(places) - shared:]
            names[module, offset] = strings[functions[places[0][0]][0] - 1][0].decode()
    return names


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
    [(["-A", "waits"], {21}), (["-A", "memory"], {40}), (["--sources"], {33, 34})],
)
def test_every_record_has_its_documented_fields(record, build, options, kinds):
    recording = record(build("split.c"), options=options)
    assert set(decode_records(recording.path)) >= kinds


def as_a_later_version_might_write(chunks):
    more = b"\x01\x07"  # numbers, a string or a column
    for chunk_kind, records in chunks:
        # A table of samples has empty columns of accesses and counts before any new one.
        longer = [(kind, data + b"\0\0" * (kind == 10) + more) for kind, data in records]
        yield chunk_kind, [(1000, b"new"), *longer]
    yield 99, [(1001, b"newer")]


def test_additions_of_a_later_version_are_passed_over_and_kept(tmp_path):
    # Records of an earlier release may lack fields, so today's are filled in first.
    chunks = read_chunks(FORMAT_1.read_bytes())
    grown = {*range(8), 11, 12, 13, 32}
    chunks = [(kind, [(k, data + bytes(16) * (k in grown)) for k, data in records])
              for kind, records in chunks]
    later = Recording(tmp_path / "later.scorch")
    later.path.write_bytes(write_chunks(as_a_later_version_might_write(chunks)))
    earlier = Recording(shutil.copy(FORMAT_1, tmp_path))
    assert later.stacks() == earlier.stacks()
    assert later.info()["warnings"] == earlier.info()["warnings"]
    assert "sink = sink *" in scorch("annotate", "one_quarter", later.path, "--source").stdout
    scorch("resolve", later.path)
    kept = {
        (chunk_kind, kind)
        for chunk_kind, records in read_chunks(later.path.read_bytes())
        for kind, _ in records
    }
    assert kept >= {(0, 1000), (1, 1000), (99, 1001)}


def test_a_higher_version_is_refused(tmp_path):
    (tmp_path / "p").write_bytes(write_chunks(read_chunks(FORMAT_1.read_bytes()), version=2))
    said = scorch("report", tmp_path / "p", status=1).stderr
    assert "format version 2, and this Scorch reads up to 1\n" in said
