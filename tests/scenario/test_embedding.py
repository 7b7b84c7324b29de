"""The code and source that a recording holds, and the files that it must not hold."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from annotating import HOT_LINE, annotate, hottest, line_marked, made_recording
from harness import scorch

SECRET = "".join(f'const char *key{number} = "swordfish";\n' for number in range(100))


def compile_in(folder, content=None, compiler="gcc", flags=()):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    source, program = folder / "work.c", folder / "work"
    source.write_bytes(HOT_LINE.read_bytes() if content is None else content)
    subprocess.run([compiler, "-O2", "-g", "-w", *flags, source, "-o", program], check=True)
    return source, program


def states(result):
    return {Path(file["path"]).name: file["state"] for file in result["files"]}


def hot_text(result):
    return next(line for line in result["lines"] if line["line"] == line_marked("own hot line"))[
        "text"
    ]


@pytest.mark.parametrize("options", [[], ["--sources"]])
def test_a_run_is_shown_as_recorded_after_an_edit_and_a_removal(tmp_path, record, options):
    source, program = compile_in(tmp_path)
    recording = record(program, "own", 100, options=options)
    before = annotate("grind", recording.path)
    assert hottest(before["lines"])["text"].endswith("/* own hot line */")
    assert (str(source) in json.dumps(recording.info())) == bool(options)

    compile_in(tmp_path, b"\n\n" + HOT_LINE.read_bytes().replace(b"own hot", b"new"), flags=["-O0"])
    assert annotate("grind", recording.path) == before
    scorch("resolve", recording.path)
    assert annotate("grind", recording.path) == before
    source.unlink()
    program.unlink()
    scorch("resolve", recording.path)
    assert annotate("grind", recording.path) == before


def test_resolving_again_keeps_source_that_was_edited_since(tmp_path):
    source, program = compile_in(tmp_path)
    path = made_recording(program, "grind", tmp_path)
    before, size = annotate(path), path.stat().st_size
    source.write_text(source.read_text().replace("own hot", "new"))
    scorch("resolve", path)
    assert annotate(path) == before
    assert path.stat().st_size == size


def test_what_is_not_embedded_comes_from_disk_or_is_explained(tmp_path):
    _, program = compile_in(tmp_path)
    path = made_recording(program, "grind", tmp_path, resolve=None)
    result = annotate(path)
    assert not result["parts"][0]["embedded"]
    assert "own hot line" in hot_text(result)
    compile_in(tmp_path, flags=["-O0"])
    assert "no longer the build that ran" in scorch("annotate", path, status=1).stderr


def test_no_sources_embeds_only_code(tmp_path, record):
    source, program = compile_in(tmp_path)
    path = record(program, "own", 60, options=["--no-sources"]).path
    source.unlink()
    program.unlink()
    result = annotate("grind", path)
    assert result["instructions"] and states(result) == {"work.c": "missing"}
    assert hottest(result["lines"])["line"] == line_marked("own hot line")


def test_source_newer_than_the_binary_is_flagged(tmp_path):
    source, program = compile_in(tmp_path)
    os.utime(source, (program.stat().st_mtime + 5,) * 2)
    path = made_recording(program, "grind", tmp_path)
    assert states(annotate(path)) == {"work.c": "newer"}
    assert "newer than the binary" in scorch("annotate", path).stdout


def test_the_checksum_decides_where_there_is_one(tmp_path):
    source, program = compile_in(tmp_path, compiler="clang", flags=["-gdwarf-5"])
    os.utime(source, (program.stat().st_mtime + 5,) * 2)
    assert states(annotate(made_recording(program, "grind", tmp_path)))["work.c"] == "verified"

    source.write_text(source.read_text().replace("own hot", "new"))
    os.utime(source, (0, 0))
    path = made_recording(program, "grind", tmp_path)
    assert states(annotate(path))["work.c"] == "different"
    assert "checksum" in scorch("annotate", path).stdout

    shutil.copy(HOT_LINE, source)
    scorch("resolve", path)
    source.unlink()
    assert "own hot line" in hot_text(annotate(path))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "ending, encoding",
    [("\r\n", "utf-8"), ("\r", "utf-8"), ("\n", "utf-8-sig"), ("\n", "latin-1")],
)
def test_source_as_other_editors_save_it(tmp_path, compiler, ending, encoding):
    text = HOT_LINE.read_text().replace("own hot line", "café\x1b[2J").replace("    ", "\t")
    _, program = compile_in(tmp_path, text.replace("\n", ending).encode(encoding), compiler)
    path = made_recording(program, "grind", tmp_path)
    result = annotate(path)
    assert hot_text(result) == "\t\tSTEPS(x) STEPS(x) STEPS(x) STEPS(x) /* café\x1b[2J */"
    multiply = [each for each in result["instructions"] if each["flow"] == "next"][30]
    assert result["lines"][multiply["line_index"]]["line"] == line_marked("own hot line")
    shown = scorch("annotate", path, "--source").stdout
    assert "        STEPS(x) STEPS(x) STEPS(x) STEPS(x) /* café\\x1b[2J */\n" in shown


def test_a_source_map_finds_moved_source(tmp_path):
    (tmp_path / "built").mkdir()
    source, program = compile_in(tmp_path / "built")
    (tmp_path / "moved").mkdir()
    source.rename(tmp_path / "moved" / "work.c")
    path = made_recording(program, "grind", tmp_path)
    assert "--source-map" in scorch("annotate", path).stdout
    mapping = ["--source-map", f"{tmp_path}/built={tmp_path}/moved"]
    assert "own hot line" in hot_text(annotate(path, *mapping))
    scorch("resolve", path, *mapping)
    shutil.rmtree(tmp_path / "moved")
    assert "own hot line" in hot_text(annotate(path))


def test_a_file_included_within_a_function_is_shown(tmp_path):
    (tmp_path / "cases.inc").write_text("n = n * 31 + 7; /* included */\n")
    _, program = compile_in(tmp_path, b'int main(int n) {\n#include "cases.inc"\nreturn n; }\n')
    assert "/* included */" in scorch("annotate", made_recording(program, "main", tmp_path)).stdout


def write_secret(path):
    path.write_text(SECRET)


def write_named_secret(path):
    path.write_text("main\n" + SECRET)


def link_to_secret(path):
    write_named_secret(path.with_suffix(".txt"))
    path.symlink_to(path.with_suffix(".txt"))


@pytest.mark.parametrize(
    "name, make",
    [
        ("keys", write_named_secret),
        ("settings.py", write_named_secret),
        ("unrelated.c", write_secret),
        ("link.c", link_to_secret),
        ("binary.c", lambda path: path.write_text("main\0" + SECRET)),
        ("fifo.c", os.mkfifo),
    ],
)
@pytest.mark.parametrize("template", ["{}int main(int n) {{\n", "int main(int n) {{\n{}"])
def test_a_line_table_cannot_fetch_other_files(tmp_path, name, make, template):
    make(tmp_path / name)
    content = template.format(f'#line 1 "{tmp_path / name}"\n') + "return n * 31; }\n"
    _, program = compile_in(tmp_path, content.encode())
    (tmp_path / "work.c").write_text("int main(int n) {\n\n\n}\n")
    path = made_recording(program, "main", tmp_path, resolve=["--sources"])
    result = annotate(path)
    assert states(result)[name] == "missing"
    assert "swordfish" not in json.dumps(result)
    assert str(tmp_path / name) not in scorch("info", path, "--format", "json").stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("closed, mode", [("private/work.c", 0o600), ("private", 0o700)])
def test_root_reads_no_more_than_the_owner_of_the_binary(closed, mode):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "private").mkdir(0o755)
        source, built = compile_in(folder / "private")
        source.chmod(0o644)
        program = built.rename(folder / "work")
        os.chown(program, 54321, 54321)
        assert "own hot line" in hot_text(annotate(made_recording(program, "grind", folder)))
        (folder / closed).chmod(mode)
        shown = scorch("annotate", made_recording(program, "grind", folder)).stdout
        assert "own hot line" not in shown
        assert "owner of the binary" in shown
