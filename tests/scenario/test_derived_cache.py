"""Inflated debug sections are kept between runs, and nothing in that cache can change a name."""

import os
import random
import resource
import shutil
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import scorch
from naming import Sampled, run

FUNCTIONS = 1500  # enough for sections that are worth caching
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def compile_program(path, word):
    """Its build ID is the same whatever its functions are called."""
    source = "".join(
        f"int {word}_with_a_rather_long_name_{i}(int x) {{ return x + {i}; }}\n"
        for i in range(FUNCTIONS)
    )
    run("gcc", "-g", "-gz", "-xc", "-", "-o", path, "-shared", "-Wl,--build-id=0x" + "5c" * 20,
        "-fvisibility=hidden", input=source)
    return path


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    return {word: compile_program(folder / word, word) for word in ("apple", "lemon")}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "scorch" / "derived"


@pytest.fixture
def program(builds, tmp_path, cache):
    return shutil.copy2(builds["apple"], tmp_path / "program")


def sampled(program, folder):
    symbols = [line.split() for line in run("nm", program).splitlines()]
    return Sampled(folder, program, [int(s[0], 16) for s in symbols if s[-1].endswith("name_7")])


def word_in(program, folder=None):
    (name,) = sampled(program, folder or program.parent).resolve().functions()
    assert name.endswith("_with_a_rather_long_name_7")
    return name.split("_")[0]


def entry_of_names(cache):
    (entry,) = [each for each in cache.iterdir() if b"long_name_7" in each.read_bytes()]
    return entry


def forge(entry):
    """Gives it other names, under a checksum that fits them."""
    old = entry.read_bytes()
    key_start = old.rindex(b"section of ")
    content = old[:key_start].replace(b"apple", b"mango")
    entry.write_bytes(content + old[key_start:-4] + struct.pack("<I", zlib.crc32(content)))


def test_a_second_run_reads_the_private_entries_of_the_first(program, cache):
    assert word_in(program) == "apple"
    assert all(each.stat().st_mode & 0o077 == 0 for each in [cache, *cache.iterdir()])
    forge(entry_of_names(cache))
    assert word_in(program) == "mango"


def test_a_rebuild_with_the_same_build_id_and_time_gets_its_own_names(program, builds):
    assert word_in(program) == "apple"
    before = program.stat()
    program.write_bytes(builds["lemon"].read_bytes())
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert word_in(program) == "lemon"


def test_a_copy_of_a_file_does_not_share_its_entries(program, cache):
    word_in(program)
    forge(entry_of_names(cache))
    assert word_in(shutil.copy2(program, program.with_name("copy"))) == "apple"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:3],
        lambda data: data[:-1],
        lambda data: data[len(data) // 2:],
        lambda data: data.replace(b"apple", b"mango"),
        lambda data: data.replace(b"5c5c", b"5d5c"),
        lambda data: bytes(len(data)),
        lambda data: random.Random(1).randbytes(len(data)),
    ],
    ids=["empty", "tiny", "cut", "beheaded", "changed", "other-key", "blank", "noise"],
)
def test_a_damaged_entry_is_replaced(program, cache, damage):
    word_in(program)
    entry = entry_of_names(cache)
    sound = entry.read_bytes()
    entry.write_bytes(damage(sound))
    assert word_in(program) == "apple"
    assert entry.read_bytes() == sound


@pytest.mark.parametrize(
    "estrange",
    [
        pytest.param(lambda entry: entry.chmod(0o666), id="writable"),
        pytest.param(lambda entry: entry.parents[1].chmod(0o777), id="open-folder"),
        pytest.param(lambda entry: os.chown(entry, 65534, 65534), id="owner", marks=needs_root),
    ],
)
def test_an_entry_that_another_user_could_have_written_is_ignored(program, cache, estrange):
    word_in(program)
    entry = entry_of_names(cache)
    forge(entry)
    estrange(entry)
    assert word_in(program) == "apple"


@needs_root
def test_under_sudo_root_does_not_trust_the_users_cache(program, cache, monkeypatch):
    word_in(program)
    forge(entry_of_names(cache))
    for folder in cache, cache.parent, cache.parents[1]:
        os.chown(folder, 65534, 65534)
    monkeypatch.setenv("SUDO_UID", "65534")
    monkeypatch.setenv("SUDO_GID", "65534")
    assert word_in(program) == "apple"


def test_names_are_found_where_entries_cannot_be_written(program, cache, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (16384, 16384))

    report = scorch("report", sampled(program, tmp_path).path, preexec_fn=limit_files)
    assert "apple_with" in report.stdout and not list(cache.iterdir())
    cache.rmdir()
    cache.write_text("in the way")
    assert word_in(program) == "apple"


def test_runs_at_the_same_time_agree_and_leave_one_entry(program, cache, tmp_path):
    folders = [tmp_path / str(number) for number in range(6)]
    for folder in folders:
        folder.mkdir()
    with ThreadPoolExecutor(len(folders)) as pool:
        assert set(pool.map(lambda folder: word_in(program, folder), folders)) == {"apple"}
    assert entry_of_names(cache)


def test_the_entries_that_were_used_longest_ago_make_room(program, cache):
    for folder in cache.parents[1], cache.parent, cache:
        folder.mkdir(mode=0o700)
    for age, name in enumerate(["recent", "old"]):
        with open(cache / name, "wb") as filler:
            filler.truncate(300 << 20)
        os.utime(cache / name, (1000 - age, 1000 - age))
    word_in(program)
    assert (cache / "recent").exists() and not (cache / "old").exists() and entry_of_names(cache)
