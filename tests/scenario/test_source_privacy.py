"""Source text stays on the machine unless --sources is given, and is still shown there."""

import json
import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from annotating import HOT_LINE, annotate, made_recording
from file_format import read_chunks, write_chunks
from harness import BUILD, ROOT, scorch
from oprofile_tools import op
from recorder import running, wait_until
from searching import plain_bytes
from serving import private_env, viewing

TEXT = "void grind(long count)"
SOURCE = 34


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "scorch" / "sources"


@pytest.fixture
def program(tmp_path):
    shutil.copy(HOT_LINE, tmp_path / "work.c")
    subprocess.run(["gcc", "-O2", "-g", tmp_path / "work.c", "-o", tmp_path / "work"], check=True)
    return tmp_path / "work"


def holds_text(path: Path, text: str = TEXT) -> bool:
    return text.encode() in plain_bytes(path)


def shown(path: Path, *options: object, **keywords: object) -> str:
    return scorch("annotate", "grind", path, "--source", "--all", *options, **keywords).stdout


def page_holds_text(path: Path, *options: str, text: str = TEXT) -> bool:
    scorch("export", path, "-o", path.with_suffix(".html"), *options)
    return holds_text(path.with_suffix(".html"), text)


@pytest.mark.parametrize("options", [[], ["--sources"]])
def test_only_on_request_does_a_recording_or_page_hold_text(program, record, tmp_path, options):
    path = record(program, "own", 30, options=options).path
    assert holds_text(path) == bool(options)
    assert not page_holds_text(path) and page_holds_text(path, "--sources")
    scorch("diff", path, path, "--format", "html", "-o", tmp_path / "diff.html", *options)
    assert holds_text(tmp_path / "diff.html") == bool(options)


@pytest.mark.parametrize(
    "at_start, at_stop, expected",
    [([], [], False), (["--sources"], [], True), ([], ["--sources"], True),
     (["--sources"], ["--no-sources"], False)],
)
def test_a_session_too(program, tmp_path, may_profile, at_start, at_stop, expected):
    path, where = tmp_path / "run.scorch", ["--dir", tmp_path / "session"]

    def samples():
        return json.loads(scorch("session", "status", *where, "--format", "json").stdout)["samples"]

    with running(program, "own", 600_000) as process:
        scorch("session", "start", *where, "-p", process.pid, *at_start)
        wait_until(lambda: samples() >= 30, "samples")
    scorch("session", "stop", *where, "-o", path, *at_stop)
    assert holds_text(path) == expected


def test_the_front_ends_keep_text_in_the_cache(program, tmp_path, may_profile):
    op(tmp_path, "operf", program, "own", 30)
    scorch("-collect", "hotspots", "--", program, "own", 30, program=BUILD / "compat" / "vtune",
           cwd=tmp_path)
    paths = list(tmp_path.rglob("*.scorch"))
    (tmp_path / "work.c").unlink()
    assert len(paths) == 2
    assert all(not holds_text(path) and TEXT in shown(path) for path in paths)
    assert TEXT in op(tmp_path, "opannotate", "--source").stdout


def test_view_shows_the_text_as_it_was(program, tmp_path):
    path = made_recording(program, "grind", tmp_path)
    (tmp_path / "work.c").write_text("edited\n")
    env = {**private_env(tmp_path), "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]}
    with viewing(path, cwd=tmp_path, env=env) as viewer:
        (tmp_path / "served.html").write_text(viewer.get().text)
    assert holds_text(tmp_path / "served.html")


def test_text_is_added_later_from_the_cache_and_then_kept(program, tmp_path, cache):
    path = made_recording(program, "grind", tmp_path)
    program.unlink()
    (tmp_path / "work.c").unlink()
    assert not holds_text(path)
    scorch("resolve", path, "--sources")
    shutil.rmtree(cache)
    scorch("resolve", path)
    assert holds_text(path) and TEXT in shown(path)


def test_an_old_recording_keeps_its_text_but_does_not_pass_it_on(tmp_path):
    path = Path(shutil.copy(ROOT / "tests" / "recordings" / "format-1.scorch", tmp_path))
    text = max((line["text"] or "" for line in annotate(path)["lines"]), key=len).strip()
    assert not page_holds_text(path, text=text) and page_holds_text(path, "--sources", text=text)
    for options in ([], ["--sources"]):
        copy = tmp_path / f"copy{len(options)}.scorch"
        scorch("resolve", path, "-o", copy, *options)
        assert holds_text(copy, text) == bool(options)
    scorch("resolve", path)
    assert holds_text(path, text)


def test_elsewhere_only_the_recorded_version_is_shown(program, tmp_path, cache):
    path, source = made_recording(program, "grind", tmp_path), tmp_path / "work.c"
    shutil.rmtree(cache)
    source.write_text("\n" + HOT_LINE.read_text())
    os.utime(source, (0, 0))
    assert TEXT not in shown(path) and "not the version that was recorded" in shown(path)
    assert "not the version" in (anyway := shown(path, "--source-dir", tmp_path)) and TEXT in anyway
    source.unlink()
    assert "scorch resolve FILE --sources" in shown(path)
    shutil.copy(HOT_LINE, source)  # as a later checkout does, which is newer than the binary
    program.unlink()
    assert TEXT in shown(path) and "newer" not in shown(path)
    assert page_holds_text(path, "--sources")


def test_the_cache_is_private_and_a_damaged_copy_is_not_shown(program, tmp_path, cache):
    path = made_recording(program, "grind", tmp_path)
    [copy] = cache.iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (cache, copy)] == [0o700, 0o600]
    copy.write_text(HOT_LINE.read_text().replace(TEXT, "damaged("))
    assert TEXT in shown(path)
    scorch("resolve", path)
    assert copy.read_text() == HOT_LINE.read_text()


def test_the_cache_drops_what_was_used_longest_ago(program, tmp_path, cache):
    cache.mkdir(0o700, parents=True)
    cache.parent.chmod(0o700)
    for age in range(1, 5):
        with open(cache / f"age{age}", "w") as file:
            file.truncate(100 << 20)
        os.utime(cache / f"age{age}", (1000 - age,) * 2)
    path = made_recording(program, "grind", tmp_path)
    assert sorted(each.name for each in cache.glob("age?")) == ["age1", "age2"]
    (tmp_path / "work.c").unlink()
    assert TEXT in shown(path)


def test_a_cache_that_others_can_read_is_not_used(program, tmp_path, cache):
    cache.parent.mkdir(parents=True)
    cache.parent.chmod(0o755)
    path = made_recording(program, "grind", tmp_path)
    assert not cache.exists() and not holds_text(path) and TEXT in shown(path)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_the_cache_is_the_users(program, tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        os.chown(name, 65534, 65534)
        for variable, value in [("XDG_CACHE_HOME", name), ("SUDO_UID", 65534), ("SUDO_GID", 65534)]:
            monkeypatch.setenv(variable, str(value))
        path = made_recording(program, "grind", tmp_path)
        assert [each.stat().st_uid for each in Path(name).rglob("*")] == [65534] * 3
        (tmp_path / "work.c").unlink()
        assert TEXT in shown(path)


@pytest.mark.parametrize("keeps_hashes", [False, True])
def test_a_recording_cannot_name_a_file_into_an_output(program, tmp_path, keeps_hashes):
    """Not even one that is so like the program's source that it passes every other check."""
    path = made_recording(program, "grind", tmp_path)
    (tmp_path / "keys.c").write_text(HOT_LINE.read_text().replace(TEXT, f"/*swordfish*/{TEXT}"))
    path.write_bytes(write_chunks(
        (chunk, [(kind, data.replace(b"/work.c", b"/keys.c"))
                 for kind, data in records if keeps_hashes or kind != SOURCE])
        for chunk, records in read_chunks(path.read_bytes())
    ))
    assert holds_text(path, "/keys.c")
    assert not page_holds_text(path, "--sources")
    program.unlink()
    assert "no source" in scorch("resolve", path, "--sources").stderr
    assert not holds_text(path) and not page_holds_text(path, "--sources")
    if not keeps_hashes:
        scorch("resolve", path, "--sources", "--source-dir", tmp_path)
        assert holds_text(path, "swordfish")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("mapped_to", [".", "/elsewhere/project", ""])
@pytest.mark.parametrize("run_in", ["out/release", "src", "."])
def test_source_is_found_from_the_current_folder(tmp_path, compiler, mapped_to, run_in):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    root, program = tmp_path / "project", tmp_path / "a" / "b" / "c" / "d" / "work"
    for folder in (root / "src", root / "out" / "release", program.parent):
        folder.mkdir(parents=True)
    shutil.copy(HOT_LINE, root / "src" / "work.c")
    flags = ["-O1", "-g", f"-ffile-prefix-map={root}={mapped_to}", "-o", program]
    subprocess.run([compiler, *flags, "../../src/work.c"], cwd=root / "out" / "release", check=True)
    path = made_recording(program, "grind", tmp_path, resolve=None)
    assert TEXT in shown(path, cwd=root / run_in)


def test_and_beside_the_binary_but_not_in_a_namesake(tmp_path):
    for folder in ("src", "build"):
        (tmp_path / folder).mkdir()
    source = Path(shutil.copy(HOT_LINE, tmp_path / "src" / "work.c"))
    flags = ["-O1", "-g", f"-ffile-prefix-map={tmp_path}=.", "-o", "work"]
    subprocess.run(["gcc", *flags, "../src/work.c"], cwd=tmp_path / "build", check=True)
    path = made_recording(tmp_path / "build" / "work", "grind", tmp_path, resolve=None)
    assert TEXT in shown(path, cwd="/")
    source.unlink()
    (tmp_path / "build" / "work.c").write_text("int other;\n" * 10 + HOT_LINE.read_text())
    assert "was not found" in shown(path, cwd=tmp_path / "build")
