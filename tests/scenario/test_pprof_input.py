"""pprof files as an input, against go tool pprof."""

import gzip
import os
import re
import shutil
import subprocess
from collections import Counter

import pytest
from export_readers import Reading, pprof, read_pprof
from harness import ROOT, WORKLOADS, Recording, scorch


def number(value):
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def message(*fields):
    """Each field is its number, and a number or bytes."""
    return b"".join(
        number(key << 3) + number(value)
        if isinstance(value, int)
        else number(key << 3 | 2) + number(len(value)) + value
        for key, value in fields
    )


def profile(types, samples, mapping=None):
    """A sample is its values and its frames, leaf first: names, or addresses in the mapping."""
    strings, frames, fields = {"": 0}, {}, []

    def text(value):
        return strings.setdefault(value, len(strings))

    for values, stack in samples:
        ids = [(1, 7 * frames.setdefault(frame, len(frames) + 1)) for frame in stack]
        fields.append((2, message(*ids, *((2, value) for value in values))))
    for frame, index in frames.items():
        if isinstance(frame, int):
            fields.append((4, message((1, 7 * index), (2, 1), (3, frame))))
        else:
            fields.append((4, message((1, 7 * index), (4, message((1, index))))))
            fields.append((5, message((1, index), (2, text(frame)), (3, text(frame)))))
    if mapping:
        start, offset, path, build_id = mapping
        place = (2, start), (3, start + (1 << 20)), (4, offset)
        fields.append((3, message((1, 1), *place, (5, text(path)), (6, text(build_id)))))
    fields += [(1, message((1, text(name)), (2, text(unit)))) for name, unit in types]
    return message(*fields, *((6, each.encode()) for each in strings))


CPU = [("samples", "count"), ("cpu", "milliseconds")]
SIMPLE = profile(CPU, [((3, 30), ["hot", "main"]), ((1, 10), ["_ZN2ns4coldEv", "main"])])


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "profile.pb").write_bytes(content)
        return Recording(tmp_path / "profile.pb")

    return save


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    if not shutil.which("go"):
        pytest.skip("go is not installed")
    folder = tmp_path_factory.mktemp("go")
    command = ["go", "build", "-o", "program", WORKLOADS / "profiles_itself.go"]
    subprocess.run(command, cwd=folder, check=True)
    subprocess.run(["./program"], cwd=folder, check=True)
    return folder


def read(recording, *options):
    reading = Reading(recording.report(*options)["total_weight"])
    for row in recording.rows(*options):
        reading.own[row["name"]] += row["self_weight"]
        reading.inclusive[row["name"]] += row["total_weight"]
    return reading


def assert_same(ours, theirs):
    assert ours.whole == theirs.whole > 0
    assert (+ours.own, +ours.inclusive) == (+theirs.own, +theirs.inclusive)


def codes(recording):
    return {caveat["code"] for caveat in recording.info()["caveats"]}


@pytest.mark.parametrize(
    "name, event",
    [
        ("cpu", None),
        ("goroutine", None),
        ("heap", None),
        ("heap", "alloc_objects"),
        ("heap", "alloc_space"),
    ],
)
def test_gos_profiles_have_pprofs_figures(go_profiles, name, event):
    path = go_profiles / f"{name}.pb.gz"
    unit = ["-unit=B"] if name == "heap" and event != "alloc_objects" else []
    ours = read(Recording(path), *(["--event", event] if event else []))
    assert_same(ours, read_pprof(path, *unit, *([f"-sample_index={event}"] if event else [])))


def test_samples_inlined_calls_lines_and_labels(go_profiles):
    cpu = Recording(go_profiles / "cpu.pb.gz")
    assert cpu.info()["samples"] == read_pprof(cpu.path, "-sample_index=samples").whole
    assert_same(read(cpu, "--no-inline"), read_pprof(cpu.path, "-noinlines"))
    listed = +read_pprof(cpu.path, "-lines").own
    assert {re.sub(" .*/", " ", place): weight for place, weight in listed.items()} == {
        f"{row['name']} {os.path.basename(row['file'])}:{row['line']}": row["self_weight"]
        for row in cpu.rows("--by", "line")
        if row["self_weight"]
    }
    assert any("labels: request" in text for text in cpu.info()["warnings"])


def test_a_heap_profile_is_an_estimate_without_a_count_of_samples(go_profiles):
    heap = Recording(go_profiles / "heap.pb.gz")
    assert "estimated" in codes(heap) and "few-samples" not in codes(heap)
    summary = scorch("report", heap.path).stdout
    assert "an unknown number of inuse_space" in summary
    assert "0 s wall" not in summary and "scorch annotate" not in summary
    assert "only names and lines" in scorch("annotate", heap.path, status=1).stderr


def test_diff_says_that_it_cannot_judge_the_noise_without_counts(go_profiles):
    path = go_profiles / "heap.pb.gz"
    assert "how many samples are behind" in " ".join(scorch("diff", path, path).stdout.split())


def test_our_own_export_comes_back(tmp_path):
    original = Recording(ROOT / "tests" / "recordings" / "format-1.scorch")
    scorch("export", original.path, "-o", tmp_path / "run.pb.gz")
    again = Recording(tmp_path / "run.pb.gz")
    assert again.stacks() == original.stacks()
    for by in "function", "thread", "line":
        one, other = (
            Counter((row["name"], row["self_weight"]) for row in each.rows("--by", by))
            for each in (again, original)
        )
        assert one == other
    assert again.info()["duration_ns"] == original.info()["duration_ns"]
    assert any("exported: only 49 samples" in text for text in again.info()["warnings"])


def test_units_counts_and_mangled_names(saved):
    rows = saved(SIMPLE).rows()
    assert [(row["name"], row["self_samples"], row["self_weight"]) for row in rows[:2]] == [
        ("hot", 3, 30_000_000),
        ("ns::cold()", 1, 10_000_000),
    ]


def test_the_mark_of_truncation_is_no_function(saved):
    info = saved(profile(CPU, [((2, 20), ["hot", "[truncated]"]), ((1, 10), [])])).info()
    assert (info["truncated_stacks"], info["samples"]) == (2, 3)


@pytest.fixture
def unnamed(build, saved):
    """A profile with only addresses, of a program whose code is mapped from an offset."""
    program = build("three_parts.c", "-no-pie", "-Wl,--build-id=0x0123456789abcdef")
    symbols = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout
    at = {line[19:]: int(line[:16], 16) for line in symbols.splitlines() if line[0] != " "}
    samples = [((3, 30), [at["first"] + 1, at["third"] + 1]), ((1, 10), [at["second"] + 1])]
    start = at["_init"] & ~0xFFF
    place = start, start - at["__abi_tag"] // 0x1000 * 0x1000, str(program)
    return lambda build_id: saved(profile(CPU, samples, (*place, build_id)))


def test_addresses_are_named_from_the_file_with_their_build_id(unnamed):
    recording = unnamed("0123456789abcdef")
    ours = read(recording, "--no-inline")
    assert +ours.own == {"first": 30_000_000, "second": 10_000_000}
    assert_same(ours, read_pprof(recording.path, "-noinlines"))


@pytest.mark.parametrize("build_id", ["", "fedcba9876543210"])
def test_a_file_that_may_be_another_gives_no_names(unnamed, build_id):
    recording = unnamed(build_id)
    assert all(row["name"].startswith("three_parts+0x") for row in recording.rows())
    assert "no-symbols" in codes(recording)


def test_the_user_can_vouch_for_a_file(unnamed, tmp_path):
    scorch("resolve", unnamed("").path, "--sysroot", "/", "-o", tmp_path / "run.scorch")
    recording = Recording(tmp_path / "run.scorch")
    assert recording.rows("--no-inline")[0]["name"] == "first"
    assert "unchecked-files" in codes(recording)


def test_gperftools_profile_as_pprof_converts_it(build, tmp_path):
    found = subprocess.run(["cc", "-print-file-name=libprofiler.so"], capture_output=True).stdout
    if not found.startswith(b"/"):
        pytest.skip("gperftools is not installed")
    program = build("three_parts.c", "-Wl,--no-as-needed", "-lprofiler")
    old, new = tmp_path / "cpu.prof", tmp_path / "cpu.pb.gz"
    subprocess.run([program, "100", "60", "40"], env={**os.environ, "CPUPROFILE": old}, check=True)
    assert "pprof -proto" in scorch("report", old, status=1).stderr
    pprof(old, "-proto", "-output", new, program)
    ours, theirs = read(Recording(new)), read_pprof(new)
    assert ours.whole == theirs.whole
    for name in "first", "second", "third":
        assert ours.inclusive[name] == theirs.inclusive[name] > 0


def test_a_type_with_negative_values_is_left_out(saved):
    types = [("alloc_space", "bytes"), ("inuse_space", "bytes")]
    recording = saved(profile(types, [((64, -8), ["main"])]))
    assert recording.report()["event"] == "alloc_space" and "negative-values" in codes(recording)


@pytest.mark.parametrize(
    "content, words",
    [
        (SIMPLE[:-3], "broken or cut short"),
        (gzip.compress(SIMPLE) * 2, "used twice"),
        (profile(CPU, [((1,), ["main"])]), "one value for each type"),
        (SIMPLE + message((2, message((1, 99), (2, 1), (2, 1)))), "location or function"),
        (profile(CPU, [((-1, -10), ["main"])]), "scorch diff OLD NEW"),
        (profile(CPU, [((1, 1 << 62), ["main"])]), "the sum of one event"),
        (profile(CPU, [((1, 1), ["main"] * 20_000)]), "frames in one stack"),
        (b"goroutine profile: total 4\n1 @ 0x1 0x2\n", "pprof -proto"),
    ],
    ids="cut twice values location difference huge deep text".split(),
)
def test_what_is_wrong_is_refused(saved, content, words):
    assert words in scorch("report", saved(content).path, status=1).stderr
