"""Any input may be gzipped."""

import gzip
import json
import shutil

import pytest
from harness import ROOT, Recording, scorch
from perf_files import comm, file_form, pipe_form, sample

RECORDING = ROOT / "tests" / "recordings" / "format-1.scorch"
FOLDED = b"main;work 5\nmain;rest 2\n"
SAMPLES = [sample(time) for time in range(2, 9)]
CONTENTS = {
    "recording": RECORDING.read_bytes(),
    "perf.data": file_form(comm(b"app", 1), *SAMPLES),
    "piped perf.data": pipe_form(comm(b"app", 1), *SAMPLES),
    "perf script": b"app 71 10.000000: 1000 cpu-clock:\n\t1139 hot+0x9 (/opt/app)\n\n",
    "folded": FOLDED,
    "utf-16": FOLDED.decode().encode("utf-16"),
}


def saved(path, content):
    path.write_bytes(content)
    return Recording(path)


@pytest.mark.parametrize("kind", CONTENTS)
def test_from_a_file_or_a_pipe(tmp_path, kind):
    expected = saved(tmp_path / "plain", CONTENTS[kind]).rows()
    packed = gzip.compress(CONTENTS[kind])
    assert saved(tmp_path / "packed", packed).rows() == expected != []
    words = "report", "-", "--view", "flat", "--format", "json"
    piped = scorch(*words, input=packed.decode(errors="surrogateescape"))
    assert json.loads(piped.stdout)["rows"] == expected


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(FOLDED[:7]) + gzip.compress(FOLDED[7:]),
        gzip.compress(gzip.compress(FOLDED)),
        gzip.compress(FOLDED) + bytes(512),
    ],
    ids=["members", "twice", "padded"],
)
def test_however_it_was_packed(tmp_path, content):
    assert saved(tmp_path / "packed", content).info()["samples"] == 7


def test_each_rank_in_a_folder_counts_once(tmp_path):
    shutil.copy(RECORDING, tmp_path / "profile.0.scorch")
    for rank in 0, 1:
        saved(tmp_path / f"profile.{rank}.scorch.gz", gzip.compress(CONTENTS["recording"]))
    total = Recording(RECORDING).report()["total_samples"]
    assert Recording(tmp_path).report()["total_samples"] == 2 * total


def test_resolving_leaves_a_packed_file_alone(tmp_path):
    packed = saved(tmp_path / "run.scorch.gz", gzip.compress(CONTENTS["recording"]))
    assert "-o profile.scorch" in scorch("resolve", packed.path, status=2).stderr
    scorch("resolve", packed.path, "-o", tmp_path / "run.scorch")
    assert Recording(tmp_path / "run.scorch").stacks() == packed.stacks()


@pytest.mark.parametrize(
    "content, words",
    [
        (gzip.compress(FOLDED)[:-9], "gzip file is cut short"),
        (gzip.compress(FOLDED)[:-8] + bytes(8), "gzip file is damaged"),
        (gzip.compress(FOLDED) + FOLDED, "followed by other bytes"),
        (gzip.compress(gzip.compress(gzip.compress(FOLDED))), "more than 2 times"),
        (gzip.compress(gzip.compress(bytes(1 << 20)) * 10_000), "no real profile does"),
    ],
    ids=["cut", "checksum", "more", "thrice", "bomb"],
)
def test_what_is_wrong_is_refused(tmp_path, content, words):
    assert words in scorch("report", saved(tmp_path / "packed", content).path, status=1).stderr
