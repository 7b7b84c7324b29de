"""perf.data of other machines and versions: public files, and files made byte by byte."""

import struct

import pytest
from harness import Recording, scorch
from perf_files import (
    CALLCHAIN,
    FIELDS,
    GUEST,
    ROUND,
    ZSTD_START,
    attr,
    comm,
    compressed,
    file_form,
    fork,
    mapping,
    pipe_form,
    record,
    sample,
    side_record,
    zstd_repeated,
    zstd_stored,
)
from public_data import public, published_counts

START = comm(b"app", 1) + mapping(b"/absent/one", 2)


def warnings(recording):
    return "\n".join(recording.info()["warnings"])


def by_module(recording):
    return {row["name"]: row["self_samples"] for row in recording.rows("--by", "module")}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "made").write_bytes(content)
        return Recording(tmp_path / "made")

    return save


def test_public_files_have_their_published_counts():
    counts = published_counts()
    infos = {name: Recording(public(name)).info() for name in counts}
    assert counts and {name: info["samples"] for name, info in infos.items()} == counts
    assert all(info["complete"] for info in infos.values())
    assert not any("damaged" in text for info in infos.values() for text in info["warnings"])


@pytest.mark.parametrize(
    "name, words",
    [("intel_pt-4.14", "processor trace"), ("branch-4.14", "branch records")],
)
def test_what_a_public_file_holds_beyond_samples_is_named(name, words):
    assert words in warnings(Recording(public(f"perf.data.{name}")))


def test_a_processors_memory_samples_reach_the_memory_view():
    report = Recording(public("perf.data.weight_struct")).report("--view", "memory")
    assert report["method"] == "hardware" and report["rows"]


@pytest.mark.parametrize("size", [64, 72, 136, 512])
def test_older_and_newer_attributes(saved, size):
    records, event = (START, sample(3), sample(4)), attr(size=size)
    for content in file_form(*records, event=event), pipe_form(*records, attrs=[event]):
        assert by_module(saved(content)) == {"one": 2}


def test_records_act_in_time_order_across_a_round(saved):
    late = mapping(b"/absent/two", 20)
    content = pipe_form(START, ROUND, sample(10), sample(30), ROUND, late, sample(15), ROUND)
    assert by_module(saved(content)) == {"one": 2, "two": 1}


@pytest.mark.parametrize("aligned", [False, True])
def test_a_record_may_lie_across_compressed_records(saved, aligned):
    data = ZSTD_START + b"".join(map(zstd_stored, [START, *map(sample, range(3, 13))]))
    pieces = [compressed(data[at:][:37], aligned) for at in range(0, len(data), 37)]
    recording = saved(file_form(*pieces))
    assert by_module(recording) == {"one": 10} and recording.info()["complete"]


def test_shares_follow_the_periods(saved):
    other = mapping(b"/absent/two", 2, start=0x5000)
    recording = saved(pipe_form(START, other, sample(3, period=900), sample(4, 0x5000, period=100)))
    assert recording.self_shares("--by", "module") == {"one": 0.9, "two": 0.1}


def test_lost_samples_are_counted(saved):
    lost = side_record(2, struct.pack("<QQ", 1, 41), 4)
    assert saved(pipe_form(START, sample(3), lost)).info()["lost_samples"] == 41


@pytest.mark.parametrize(
    "extra, words",
    [
        (record(71, struct.pack("<Q32x", 64)) + bytes(64), "processor trace"),
        (record(55), "kinds that Scorch does not know (1)"),
        (record(9, bytes(8)), "damaged or belong to no event (1)"),
        (side_record(14, b"", 4), "context switches"),
    ],
    ids=["trace", "unknown", "short", "switch"],
)
def test_what_is_passed_over_is_named(saved, extra, words):
    recording = saved(pipe_form(START, sample(3), extra, sample(5)))
    assert by_module(recording) == {"one": 2} and words in warnings(recording)


def test_a_guests_addresses_are_not_taken_for_the_hosts(saved):
    recording = saved(pipe_form(START, sample(3), sample(4, mode=GUEST)))
    assert by_module(recording) == {"one": 1, "[unknown]": 1} and "guest" in warnings(recording)


@pytest.mark.parametrize("form", [file_form, pipe_form])
@pytest.mark.parametrize("damage", ["cut", "zeros"])
def test_a_damaged_end_costs_only_itself(saved, form, damage):
    content = form(START, sample(3), sample(4), sample(5))
    content = content[:-9] if damage == "cut" else content[:-48] + bytes(48)
    info = saved(content).info()
    assert (info["samples"], info["complete"]) == (2, False)


def test_a_chain_cannot_claim_more_than_its_record(saved):
    chains = [sample(3, rest=struct.pack("<Q", 1 << 61)), sample(4, rest=bytes(8))]
    recording = saved(pipe_form(START, *chains, attrs=[attr(fields=FIELDS | CALLCHAIN)]))
    assert by_module(recording) == {"one": 1} and "damaged" in warnings(recording)


def name_bomb():
    """Records of 64 KB, in 15 bytes each."""
    one = zstd_stored(struct.pack("<IHH", 17, 2, 65528)) + zstd_repeated(b"a", 65520)
    return pipe_form(compressed(ZSTD_START + one * 4000))


def bomb():
    """Nothing but the byte 9 is a record of 2,313 bytes."""
    return pipe_form(compressed(ZSTD_START + zstd_repeated(b"\x09", 128 << 10) * 16000))


def fork_bomb():
    mappings = [mapping(b"/absent/one", 2, start=0x2000 * i) for i in range(1, 4000)]
    return pipe_form(*mappings, *(fork(100 + i, 3) for i in range(4000)))


@pytest.mark.parametrize(
    "make, words",
    [
        (bomb, "which no real recording does"),
        (name_bomb, "which no real recording does"),
        (fork_bomb, "mappings at once"),
        (lambda: b"2ELIFREP" + bytes(200), "big-endian"),
        (lambda: b"PERFFILE" + bytes(200), "perf 3.3 or older"),
        (lambda: file_form()[:60], "header of this perf.data is damaged"),
        (lambda: file_form()[:32] + b"\xff" * 8 + file_form()[40:], "header of this perf.data"),
        (lambda: pipe_form(attrs=[]), "before it tells of any event"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(saved, make, words):
    said = scorch("report", saved(make()).path, status=1).stderr
    assert words in said and "try:" in said


@pytest.mark.parametrize(
    "words", [["report", "--by", "cpu"], ["report", "--cpu", "0"], ["export", "--cpu", "0"]]
)
def test_samples_without_a_cpu_are_not_put_on_the_first(saved, words):
    path = saved(pipe_form(START, sample(3))).path
    form = "folded" if "export" in words else "json"
    assert "--sample-cpu" in scorch(*words, path, "--format", form, status=1).stderr


def test_samples_with_a_cpu_keep_it(saved):
    on_cpu_3 = record(9, struct.pack("<QQIIQQQ", 1, 0x1800, 7, 7, 3, 3, 1000), 2)
    recording = saved(pipe_form(on_cpu_3, attrs=[attr(fields=FIELDS | 1 << 7)]))
    assert [row["name"] for row in recording.rows("--by", "cpu")] == ["CPU 3"]


def test_sharing_is_not_judged_without_cpus(saved):
    address, source = 1 << 3, 1 << 15
    loads = struct.pack("<I", 12) + attr(fields=FIELDS | address | source)[4:]
    load = record(9, struct.pack("<QQIIQQQQ", 1, 0x1800, 7, 7, 3, 0x5000, 1000, 2), 2)
    path = saved(pipe_form(START, load, attrs=[loads])).path
    assert "--sample-cpu" in scorch("report", path, "--view", "sharing").stdout
