"""The three packages, installed under a scratch root and used without the checkout."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import guest
import pytest
from harness import BUILD, ROOT, Recording, scorch
from serving import private_env, viewing
from ssh_targets import LoopbackClient, loopback_server

pytestmark = pytest.mark.skipif(
    BUILD != ROOT / "build" or platform.machine() not in guest.MACHINES,
    reason="packages are made from build/",
)
PARTS = [
    "bin/scorch",
    *(f"libexec/scorch/scorch-collect-{arch}" for arch in ("x86_64", "aarch64", "armv7")),
    "libexec/scorch/preload/lib64/libscorch-heap.so",
    "libexec/scorch/preload/libscorch-markers.so",
    "include/scorch.h",
    "libexec/scorch/compat/opreport",
    "libexec/scorch/compat/vtune",
    "lib/systemd/system/scorch.service",
    "share/man/man1/scorch.1.gz",
    "share/man/man1/scorch-record.1.gz",
    "share/bash-completion/completions/scorch",
    "share/zsh/*/_scorch",
    "share/fish/vendor_completions.d/scorch.fish",
    "share/applications/scorch.desktop",
    "share/doc/scorch/docs/tutorial.md",
]


def run(*words):
    environment = {**os.environ, "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    result = subprocess.run(words, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


def install_tarball(dist, root):
    run("tar", "-C", root, "-xf", *dist.glob("*.tar.gz"))
    (tree,) = root.iterdir()
    tree.rename(root / "usr")
    return lambda: shutil.rmtree(root / "usr")


def install_deb(dist, root):
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = "dpkg", f"--root={root}", "--log=/dev/null", "--force-depends,not-root"
    run(*dpkg, "--install", *dist.glob("*.deb"))
    return lambda: run(*dpkg, "--remove", "scorch")


def install_rpm(dist, root):
    rpm = "rpm", "--root", root, "--dbpath", "/var/rpm", "--nodeps"
    shared = "share/applications", "share/doc", "share/man/man1"
    for folder in "bin", "include", "lib", "libexec", *shared:
        (root / "usr" / folder).mkdir(parents=True)  # the system's own
    run(*rpm, "--install", *dist.glob("*.rpm"))
    return lambda: run(*rpm, "--erase", "scorch")


def without_checkout(folder, program):
    """A script that runs the program where an empty file system hides the checkout."""
    script = folder / "hidden"
    hide = f'mount -t tmpfs none "{ROOT}" && exec "$0" "$@"'
    script.write_text(f"#!/bin/sh\nexec unshare --mount sh -c '{hide}' '{program}' \"$@\"\n")
    script.chmod(0o755)
    return script


def test_each_package_works_alone_and_goes_without_a_trace(tmp_path, build, may_profile):
    guest.need_programs("patchelf", "rpmbuild", "dpkg-shlibdeps")
    if os.getuid() or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("installing under another root takes the right to mount")
    for arch in "x86_64", "aarch64", "armv7":
        guest.collector(arch)
    dist = tmp_path / "dist"
    run(ROOT / "tools" / "package", BUILD, dist)
    assert run("rpm", "-qp", "--scripts", *dist.glob("*.rpm")) == ""
    assert not re.search("(pre|post)(inst|rm)", run("dpkg-deb", "--info", *dist.glob("*.deb")))
    depends = run("dpkg-deb", "--field", *dist.glob("*.deb"), "Depends")
    assert "libelf1" in depends and "libcapstone" in depends
    needs = run("rpm", "-qp", "--requires", *dist.glob("*.rpm"))
    assert "libelf.so.1" in needs and "Zydis" not in needs

    workload = shutil.copy(build("three_parts.c"), tmp_path)
    (tmp_path / "sshd").mkdir()
    with loopback_server(tmp_path / "sshd") as server:
        for install in install_tarball, install_deb, install_rpm:
            folder = tmp_path / install.__name__
            root = folder / "root"
            root.mkdir(parents=True)
            remove = install(dist, root)
            check_files(root / "usr", bundled=install is not install_deb)
            check_use(root / "usr", folder, workload, server)
            check_regions_and_runtimes(root / "usr", folder, build)
            remove()
            left = [path for path in root.rglob("*") if "scorch" in path.name]
            assert left == []


def test_uninstalling_leaves_nothing_behind(tmp_path):
    """In a copy of the build folder's notes, since other tests install from the real one."""
    build, root = tmp_path / "build", tmp_path / "root"
    (build / "meson-logs").mkdir(parents=True)
    shutil.copytree(BUILD / "meson-private", build / "meson-private")
    for entry in BUILD.iterdir():
        if not (build / entry.name).exists():
            (build / entry.name).symlink_to(entry)
    run("meson", "install", "-C", build, "--no-rebuild", "--destdir", root)
    for name in "scorch-record.1", "opreport", "libscorch-heap.so", "scorch-collect-*":
        assert any(root.rglob(name))
    run("env", "-C", build, "meson", "--internal", "uninstall")
    assert not root.exists()


def check_files(prefix, bundled):
    for part in PARTS:
        (path,) = prefix.glob(part)
        assert path.resolve().is_relative_to(prefix)
    for path in prefix.rglob("*"):
        assert path.is_symlink() or not path.stat().st_mode & 0o6022
    run("desktop-file-validate", prefix / "share/applications/scorch.desktop")
    zydis = re.search(r"libZydis\S+ => (\S+)", run("ldd", prefix / "bin/scorch"))[1]
    assert Path(zydis).is_relative_to(prefix) == bundled
    assert any(prefix.glob("libexec/scorch/lib/libcapstone.so.*")) == bundled


def check_regions_and_runtimes(prefix, folder, build):
    def names(view, *command):
        hidden = without_checkout(folder, prefix / "bin/scorch")
        scorch("record", "-q", "--", *command, program=hidden, cwd=folder)
        rows = Recording(folder / "profile.scorch").report("--view", view)["rows"]
        return [row["name"] for row in rows]

    assert names("regions", build("marked.c", f"-I{prefix}/include"), "many", 10)
    with_itt = build("teams.cc", "-fopenmp", compiler="clang++")
    assert any("$omp$parallel" in name for name in names("regions", with_itt))
    script = shutil.copy(ROOT / "examples" / "queens.py", folder)
    assert "deepcopy" in names("flat", "/usr/bin/python3", script)


def check_use(prefix, folder, workload, server):
    def installed(*arguments, program="bin/scorch", **options):
        hidden = without_checkout(folder, prefix / program)
        return scorch(*arguments, program=hidden, cwd=folder, **options)

    installed("record", "-A", "memory", "--", workload, 100, 0, 0)
    assert "first" in installed("report", "--view=flat").stdout
    assert "heap-bytes" in Recording(folder / "profile.scorch").info()["events"]
    hidden, env = without_checkout(folder, prefix / "bin/scorch"), private_env(folder)
    with viewing("--no-open", "profile.scorch", program=hidden, cwd=folder, env=env) as viewer:
        assert "<script" in viewer.get().text
    assert "Scorch" in installed("-version", program="libexec/scorch/compat/vtune").stdout

    client = LoopbackClient(folder, server)
    del client.env["SCORCH_COLLECTORS"]
    assert "first" in installed(*client.words("--", workload, 100, 0, 0), env=client.env).stderr
