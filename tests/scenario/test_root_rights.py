"""What root reads on another user's word, and who may read what Scorch writes."""

import os
import platform
import shutil
import stat
import struct
import tempfile
from pathlib import Path

import pytest
from annotating import made_recording
from harness import Recording, scorch
from naming import Sampled, compile_names, functions_of, run
from oprofile_tools import op
from perf_files import comm, file_form, sample, side_record
from recorder import program_named

STRANGER = 54321
AS_STRANGER = ("setpriv", f"--reuid={STRANGER}", f"--regid={STRANGER}", "--clear-groups")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


class Place:
    """The stranger's `home`, and root's `vault`, which is open to all until it is closed."""

    def __init__(self, folder):
        self.folder, self.home, self.vault = folder, folder / "home", folder / "vault"
        folder.chmod(0o755)
        for each in (self.home, self.vault):
            each.mkdir()
            each.chmod(0o755)
        give(self.home)

    def hide(self, path):
        """Moves a file into the vault, and leaves the stranger's link to it."""
        hidden = path.rename(self.vault / path.name)
        path.symlink_to(hidden)
        give(path)
        return hidden

    def close(self):
        self.vault.chmod(0o700)


def give(*paths):
    for path in paths:
        os.chown(path, STRANGER, STRANGER, follow_symlinks=False)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def place():
    if os.geteuid() != 0:
        pytest.skip("needs root")
    before = os.umask(0o022)
    with tempfile.TemporaryDirectory() as name:
        yield Place(Path(name))
    os.umask(before)


def has_inlines(place, program, *options):
    addresses = functions_of(program)["outer"]
    return "inner" in Sampled(place.folder, program, addresses).resolve(*options).all_functions()


def debug_link(place):
    program = compile_names(place.home)
    run("objcopy", "--only-keep-debug", program, "program.dbg", cwd=place.home)
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=program.dbg", program, cwd=place.home)
    place.hide(place.home / "program.dbg")
    return program


def alt_link(place):
    program, shared = compile_names(place.home), place.vault / "shared.debug"
    run("dwz", "-m", shared, "-M", shared, program, shutil.copy(program, place.home / "twin"))
    give(program)
    return program


def dwo_path(place):
    program = compile_names(place.vault, "-gsplit-dwarf").rename(place.home / "program")
    give(program)
    return program


def dwp_link(place):
    program = compile_names(place.home, "-gsplit-dwarf", "-gdwarf-4")
    run("llvm-dwp", "program.dwo", "-o", "program.dwp", cwd=place.home)
    (place.home / "program.dwo").unlink()
    place.hide(place.home / "program.dwp")
    return program


@pytest.mark.parametrize("plant", [debug_link, alt_link, dwo_path, dwp_link])
def test_a_debug_file_is_read_only_if_its_namer_may_or_root_names_it(place, plant):
    program = plant(place)
    assert has_inlines(place, program)
    place.close()
    assert not has_inlines(place, program)
    assert has_inlines(place, program, "--symbols", place.vault)


def test_a_path_through_proc_leads_past_no_closed_folder(place):
    inner = place.vault / "inner"
    inner.mkdir()
    program = compile_names(inner, "-gsplit-dwarf", f"-fdebug-prefix-map={inner}=/proc/self/cwd")
    program = program.rename(place.home / "program")
    give(program)
    for is_open in (True, False):
        path = Sampled(place.folder, program, functions_of(program)["outer"]).path
        said = scorch("resolve", path, cwd=inner).stderr
        assert ("inlined functions are missing" not in said) == is_open
        place.close()


@pytest.fixture
def secret(place):
    """A program and its source, both in the vault."""
    shutil.copy(Path(__file__).parents[1] / "workloads" / "names.c", place.vault)
    run("gcc", "-O2", "-g", place.vault / "names.c", "-o", place.vault / "secret")
    return place.vault / "secret"


def shown_everywhere(path):
    """All that the readers of a recording make of it."""
    session = path.parent / "samples" / "current"
    session.mkdir(parents=True, exist_ok=True)
    (session / "run-1.scorch").unlink(missing_ok=True)
    os.link(path, session / "run-1.scorch")
    where = f"--session-dir={path.parent}"
    copy = path.with_name("copy.scorch")
    copy.unlink(missing_ok=True)
    scorch("resolve", path, "-o", copy)
    return [
        scorch("annotate", path, status=None).stdout,
        scorch("annotate", copy, status=None).stdout,
        op(path.parent, "opannotate", "--source", where, status=None).stdout,
        op(path.parent, "oparchive", "--list-files", where).stdout,
    ]


def test_a_stranger_s_recording_names_no_file_that_is_closed_to_them(place, secret):
    path = made_recording(secret, "outer", place.home, resolve=None)
    give(path)
    assert all("/* in outer */" in text or str(secret) in text for text in shown_everywhere(path))
    place.close()
    for text in shown_everywhere(path)[::2]:
        assert "/* in outer */" not in text
    assert str(secret) not in shown_everywhere(path)[3]
    assert "with the rights of the user who named it" in scorch("resolve", path).stderr
    assert "outer" not in Recording(path).self_shares()
    scorch("resolve", path, env={**os.environ, "SUDO_UID": str(STRANGER)})
    assert "outer" in Recording(path).self_shares()


def test_nor_the_source_of_a_binary_that_is_open_to_them(place, secret):
    path = made_recording(secret.rename(place.folder / "public"), "outer", place.home, resolve=None)
    give(path)
    place.close()
    page = place.folder / "page.html"
    assert "outer" in shown_everywhere(path)[0]
    assert not any("/* in outer */" in text for text in shown_everywhere(path))
    for is_open in (False, True):
        said = scorch("export", path, "-o", page, "--sources").stderr
        assert ("contains source" in said) == is_open, said
        place.vault.chmod(0o755)


def test_nor_does_their_perf_data(place, secret):
    start = functions_of(secret)["outer"][0]
    path, copy = place.home / "perf.data", place.folder / "copy.scorch"
    body = struct.pack("<IIQQQ", 7, 7, 0, 1 << 20, 0) + bytes(secret) + b"\0"
    inode = struct.pack("<IIQQII", 0, 0, secret.stat().st_ino, 0, 5, 2)
    mapped = side_record(10, body[:32] + inode + body[32:], 2)
    path.write_bytes(file_form(comm(b"x", 1), mapped, sample(3, start)))
    give(path)
    for is_open in (True, False):
        scorch("resolve", path, "-o", copy)
        assert ("outer" in Recording(copy).self_shares()) == is_open
        copy.unlink()
        place.close()


@pytest.mark.parametrize("planted", ["run-1.setup", "run-2.scorch"])
def test_oparchive_follows_no_link_in_a_stranger_s_session(place, secret, planted):
    session = place.home / "samples" / "current"
    session.mkdir(parents=True)
    made_recording(secret, "outer", session).rename(session / "run-1.scorch")
    if planted.endswith(".setup"):
        (session / planted).write_text("callgraph=0\n")
    else:
        shutil.copy(session / "run-1.scorch", session / planted)
    place.hide(session / planted).chmod(0o644)
    where = f"--session-dir={place.home}"
    op(place.folder, "oparchive", where, "-o", "open")
    assert list((place.folder / "open").rglob(planted))
    assert mode(place.folder / "open") == 0o700
    place.close()
    refused = op(place.folder, "oparchive", where, "-o", "shut", status=1)
    assert "Permission denied" in refused.stderr
    assert not list((place.folder / "shut").rglob(planted))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="writes x86-64 code")
@pytest.mark.parametrize("plant", ["ln map MAP", "mknod MAP c 1 5", "cp map MAP; chown 54321 MAP"])
def test_a_jit_map_that_is_not_the_program_s_own_is_not_read(place, record, build, plant):
    script = f"echo 10000000 1000 planted >map; {plant}; exec {build('tiny_jit.c')} quiet 0.05"
    recording = record("sh", "-c", script.replace("MAP", "/tmp/perf-$$.map"), cwd=place.vault)
    os.unlink(recording.result.stdout)
    assert recording.self_shares("--comm", "tiny_jit")["[jit]"] > 0.8


@pytest.mark.parametrize("swap", ["ln -sf ../vault/twin", "mkfifo", "ln -s /dev/zero"])
def test_a_mapped_file_is_not_taken_for_what_has_its_path_now(place, record, build, swap):
    """The recorder is stopped meanwhile, so that it finds only what was put there."""
    same_id = "-Wl,--build-id=0x" + "5c" * 20
    shutil.copy(program_named(build, "in_vault", same_id), place.vault / "twin")
    give(Path(shutil.copy(program_named(build, "in_home", same_id), place.home / "own")))
    place.close()
    stranger = f"{' '.join(AS_STRANGER)} sh -c './own 0.02; rm own; {swap} own'"
    script = f"kill -STOP $PPID; {stranger}; kill -CONT $PPID"
    recording = record("sh", "-c", script, cwd=place.home)
    assert any(row["module"] == "own" for row in recording.rows())
    assert "in_vault" not in recording.self_shares()


def test_a_terabyte_of_holes_is_not_read(record, build, tmp_path):
    shutil.copy(program_named(build, "hollow", "-Wl,--build-id=none"), tmp_path / "hollow")
    script = "truncate -s 1T hollow /tmp/perf-$$.map; ./hollow 0.05; exec $0 quiet 0.02"
    if platform.machine() != "x86_64":
        pytest.skip("writes x86-64 code")
    recording = record("sh", "-c", script, build("tiny_jit.c"), cwd=tmp_path)
    os.unlink(recording.result.stdout)
    (tmp_path / "hollow").unlink()
    assert "almost all holes" in recording.result.stderr
    assert recording.self_shares()["[jit]"] > 0.1


@pytest.fixture
def recording(tmp_path):
    before = os.umask(0o022)
    yield made_recording(compile_names(tmp_path), "outer", tmp_path)
    os.umask(before)


@pytest.mark.parametrize("name", ["out.html", "out.svg", "out.folded"])
def test_an_export_is_private_unless_it_replaces_one_that_was_not(recording, name):
    path = recording.with_name(name)
    scorch("export", recording, "-o", path)
    assert mode(path) == 0o600
    path.chmod(0o644)
    scorch("export", recording, "-o", path)
    assert mode(path) == 0o644


@needs_root
def test_an_export_belongs_to_whoever_ran_sudo(recording):
    path, sudo = recording.with_name("out.svg"), dict.fromkeys(("SUDO_UID", "SUDO_GID"), "54321")
    scorch("export", recording, "-o", path, env={**os.environ, **sudo})
    assert (path.stat().st_uid, mode(path)) == (STRANGER, 0o600)
