"""The scripts behind ./dev and the build."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from harness import BUILD, ROOT

TOOLS = ROOT / "tools"


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    "file, line, complaint",
    [
        ("high/a.c", '#include "low/b.h"', None),
        ("low/a.c", "#include <sys/stat.h>", None),
        ("low/a.c", '#include "high/b.h"', "src/low/a.c:1: error: low may not include high/b.h"),
        ("low/part/a.h", "#  include <high/b.h>", "low may not include high/b.h"),
        ("low/a.c", '#include "../high/b.h"', "by its path below src/"),
        ("stray/a.c", "int x;", "stray is not among the layers"),
    ],
)
def test_a_layer_includes_only_earlier_ones(tmp_path, file, line, complaint):
    write(tmp_path / "src" / file, line + "\n")
    stamp = tmp_path / "stamp"
    result = run(TOOLS / "check-layers", tmp_path / "src", stamp, tmp_path / "d", "low", "high")
    assert (result.returncode == 0) == stamp.exists() == (complaint is None)
    assert (complaint or "") in result.stderr


PACKAGES = """
build        cc      compiler   Compiler   compiles
build        -       library    Library    is linked
build?       -       rare       Rare       is nice to have
build?,test  -       extra      -          is nicer still
test         -       runner     Runner     runs tests
"""
# Logs what it installs, and like the real ones installs nothing if one package is unknown.
MANAGER = """
case " $* " in *" update "*) exit 0 ;; *" $UNKNOWN "*) exit 100 ;; esac
for word; do case $word in -* | *::* | install) ;; *) echo "$word$AS" >>"$LOG" ;; esac; done
"""
SYSTEMS = {
    "debian": {"apt-get": MANAGER, "dpkg-query": "exit 1"},
    "fedora": {"dnf": MANAGER, "rpm": "exit 1"},
    "other": {},
}


@pytest.fixture
def install(tmp_path):
    """Installs the build set on a made-up system, whose PATH holds no real package manager."""

    def install_on(system, unknown="none", **commands):
        folder = tmp_path / "bin"
        write(folder / "packages.txt", PACKAGES)
        shutil.copy(TOOLS / "install-packages", folder)
        for name in "bash", "dirname", "env", "true":
            (folder / name).symlink_to(shutil.which(name))
        for name, body in {**SYSTEMS[system], "id": "echo 0", **commands}.items():
            write(folder / name, f"#!/bin/sh\n{body}\n")
            (folder / name).chmod(0o755)
        log = tmp_path / "log"
        log.touch()
        environment = {"PATH": str(folder), "LOG": str(log), "UNKNOWN": unknown}
        result = run(folder / "install-packages", "build", env=environment)
        return result, log.read_text().split()

    return install_on


def test_only_the_missing_packages_of_a_set_are_installed(install):
    result, installed = install("debian", cc="")
    assert (result.returncode, installed) == (0, ["library", "rare", "extra"])
    assert "is linked" in result.stderr


def test_nothing_happens_when_all_is_there(install):
    result, installed = install("debian", **{"dpkg-query": "echo 'ii '"})
    assert (result.returncode, result.stderr, installed) == (0, "", [])


def test_fedora_gets_its_own_names_through_sudo(install):
    _, installed = install("fedora", id="echo 1000", sudo='AS=@root "$@"')
    assert installed == ["Compiler@root", "Library@root", "Rare@root"]


def test_an_unavailable_optional_package_is_left_out(install):
    result, installed = install("debian", unknown="rare")
    assert (result.returncode, installed) == (0, ["compiler", "library", "extra"])
    assert "cannot install rare" in result.stderr


def test_an_unavailable_required_package_is_an_error(install):
    result, installed = install("debian", unknown="library")
    assert (result.returncode, installed) == (1, [])


def test_without_sudo_the_command_for_root_is_shown(install):
    result, installed = install("debian", id="echo 1000")
    assert (result.returncode, installed) == (1, [])
    assert "as root: apt-get install compiler library" in result.stderr


def test_another_system_is_told_what_it_needs(install):
    result, _ = install("other", cc="")
    assert result.returncode == 0
    assert "library" in result.stderr and "compiler" not in result.stderr


def test_a_crash_or_a_failure_in_one_build_counts_as_failed(tmp_path):
    passing = "[ RUN      ] one\n[       OK ] one\n"
    for name, unit_result, failure in ("plain", "OK", ""), ("asan", "FAIL", "<failure/>"):
        logs = tmp_path / name / "meson-logs"
        entry = {"name": "unit", "result": unit_result, "stdout": passing}
        write(logs / "testlog.json", json.dumps(entry))
        write(
            logs / "scenarios.xml",
            f'<testsuite><testcase name="a"/><testcase name="b">{failure}</testcase>'
            '<testcase name="c"><skipped message="no PMU"/></testcase></testsuite>',
        )
    count = [sys.executable, TOOLS / "count_tests.py", tmp_path / "plain"]
    alone, both = run(*count), run(*count, tmp_path / "asan")
    assert (alone.returncode, alone.stdout.splitlines()[-1]) == (0, "3 passed, 0 failed, 1 skipped")
    assert "no PMU" in alone.stdout
    assert (both.returncode, both.stdout.splitlines()[-1]) == (1, "2 passed, 2 failed, 1 skipped")
    for listing, status, counts in ("no P*", 0, "0 failed, 1"), ("# no PMU\nno", 1, "1 failed, 0"):
        write(tmp_path / "allowed", listing)
        strict = run(*count, "--allowed-skips", tmp_path / "allowed")
        assert strict.returncode == status
        assert strict.stdout.splitlines()[-1] == f"3 passed, {counts} skipped"


def test_no_two_files_define_one_name():
    """The linker would silently pass over the second, if it lies in a layer's archive."""
    files = [*(BUILD / "src").glob("lib*.a"), *(BUILD / "scorch.p").glob("*.o")]
    symbols = subprocess.check_output(["nm", "-g", "--defined-only", *files], text=True)
    names = Counter(re.findall(r"^\w+ [TDRB] ([a-z]\w*)$", symbols, re.M))
    assert names["main"] == 1
    assert [name for name, count in names.items() if count > 1] == []
