"""Folded stacks as an input."""

import json

import pytest
from harness import ROOT, Recording, scorch

TEXT = "main;parse;café(int, char) 30\nmain;parse 15\nmain;write;sys_write_[k] 5\n"
STACKS = {
    ("main", "parse", "café(int, char)"): 30,
    ("main", "parse"): 15,
    ("main", "write", "sys_write_[k]"): 5,
}
SAVED = {
    "plain": TEXT.encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "no-last-newline": TEXT.strip().encode(),
    "tabs": TEXT.replace(" 30", "\t30").replace("\n", " \t\n\n").encode(),
    "no-break-space": TEXT.replace(" 15", "\xa015").encode(),
    "remark": f"# run 1\n{TEXT}".encode(),
    "repeated": (TEXT.replace("15", "10") + "main;parse 5\n").encode(),
    "whole-decimals": TEXT.replace("30", "3e1").replace("15", "15.000").encode(),
    **{name: TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    **{name: f"\ufeff{TEXT}".encode(name) for name in ("utf-16-be", "utf-32-be")},
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="stacks.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Recording(tmp_path / name)

    return save


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved(saved, way):
    assert saved(SAVED[way]).stacks() == STACKS


def test_a_threads_name_that_the_kernel_cut_within_a_character_is_read(saved):
    assert saved("ääääääää".encode()[:15] + b";main 5\n").info()["samples"] == 5


@pytest.mark.parametrize("line", ["main;work 12345 ", " main;working;ok 1234567", "7;12 100"])
def test_padding_does_not_make_it_the_text_of_perf_script(saved, line):
    assert saved(f"{line}\n" * 3).info()["origin"] == "folded"


def test_counts_are_samples_in_every_view(saved):
    recording = saved(TEXT)
    rows = {row["name"]: (row["self_samples"], row["total_samples"]) for row in recording.rows()}
    assert rows["parse"] == (15, 45) and rows["main"] == (0, 50)
    assert recording.info()["samples"] == 50
    assert recording.report("--view", "flat", recording.path)["total_samples"] == 100
    assert recording.report("--view", "flat", "--by", "module")["total_samples"] == 50
    firefox = json.loads(scorch("export", recording.path, "--format", "firefox").stdout)
    assert sorted(firefox["threads"][0]["samples"]["weight"]) == [5, 15, 30]


def test_counts_survive_resolving(saved, tmp_path):
    scorch("resolve", saved(TEXT).path, "-o", tmp_path / "run.scorch")
    assert Recording(tmp_path / "run.scorch").stacks() == STACKS


def test_our_own_export_comes_back_unchanged():
    text = (ROOT / "tests" / "recordings" / "format-1.folded").read_text()
    text += "app;[truncated];deep;leaf 3\n"
    again = scorch("export", "-", "--format", "folded", input=text).stdout
    assert sorted(again.splitlines()) == sorted(text.splitlines())


def test_a_large_count_takes_no_room(saved):
    assert saved("a;b 9000000000000\n").stacks() == {("a", "b"): 9 * 10**12}


def test_decimals_keep_their_shares_and_are_labelled(saved):
    recording = saved("a;b 0.75\na;c 0.25\n")
    assert +recording.self_shares() == {"b": 0.75, "c": 0.25}
    assert any("multiplied by 100" in text for text in recording.info()["warnings"])


def test_annotate_says_why_it_cannot(saved):
    assert "no addresses" in scorch("annotate", "parse", saved(TEXT).path, status=1).stderr


def test_two_files_can_be_compared(saved):
    old, new = saved("a;b 5000\na;c 5000\n", "old"), saved("a;b 9000\na;c 5000\n", "new")
    rows = json.loads(scorch("diff", old.path, new.path, "--format", "json").stdout)["rows"]
    row = next(row for row in rows if row["name"] == "b")
    assert (row["old_samples"], row["new_samples"]) == (5000, 9000)


@pytest.mark.parametrize(
    "text, words",
    [
        ("a;b 1\na;c 1,234\n", "line 2 of the folded stacks ends in '1,234'"),
        ("a;b 1\na;c -3\n", "line 2"),
        ("a;b 1\na;c\n", "line 2"),
        ("a;b 1 2\na;c 3 4\n", "two counts"),
        ("a;b 1e30\n", "add up to more than"),
        ("a;" * 100_000 + "b 1\n", "line 1 has more than"),
        ("Dear reader,\nthis is a letter.\n", "not a Scorch recording"),
        (b"\x28\xb5\x2f\xfd\0", "zstdcat FILE | scorch report -"),
        (("a 1\n" + TEXT).encode("cp1252"), "line 2 of the folded stacks is not UTF-8"),
        (TEXT.encode("utf-16-le"), "iconv -f UTF-16LE"),
        (TEXT.encode("utf-16")[:-1], "its byte order mark says UTF-16"),
    ],
    ids="comma sign no-count differential huge deep prose zstd cp1252 no-mark cut".split(),
)
def test_what_is_unclear_is_refused(saved, text, words):
    assert words in scorch("report", saved(text).path, status=1).stderr


@pytest.mark.parametrize("words", [("--time", "0-1"), ("--by", "cpu")])
def test_there_are_no_times_or_cpus_to_ask_for(tmp_path, words):
    (tmp_path / "stacks").write_text("main;work 5\n")
    assert "was not recorded" in scorch("report", tmp_path / "stacks", *words, status=1).stderr
