"""Programs that see other files and other pids than Scorch does."""

import platform
import shutil
import signal
import subprocess

import pytest
from harness import SCORCH, Recording
from recorder import assert_whole, has_samples, program_named, running, wait_until

UNSHARE = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]


@pytest.fixture(autouse=True)
def namespaces(may_profile):
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("this user may not make namespaces")


def in_container(folder, program, seconds):
    """Inside, `folder`/app is `program`, on a file system that ends with the container."""
    script = f"mount -t tmpfs none {folder}; cp {program} {folder}/app; {folder}/app {seconds}"
    return [*UNSHARE, "sh", "-c", script]


@pytest.fixture(params=[(), ("-Wl,--build-id=none",)], ids=["build-id", "hash"])
def programs(request, build, tmp_path):
    """A folder whose app is a decoy, and the program that takes its place."""
    folder = tmp_path / "opt"
    folder.mkdir()
    shutil.copy(program_named(build, "on_the_host", *request.param), folder / "app")
    return folder, program_named(build, "in_container", *request.param)


def test_names_come_from_a_container_that_has_gone(record, programs):
    assert_whole(record(*in_container(*programs, 0.3)), "in_container", "main")


def test_attaching_from_outside(tmp_path, programs):
    path = tmp_path / "p"
    with running(*in_container(*programs, 60)) as container:
        with running(SCORCH, "record", "-o", path, "-p", container.pid) as recorder:
            wait_until(lambda: has_samples(path, 100), "samples")
            container.kill()
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
    assert_whole(Recording(path), "in_container", "main")


def test_a_chroot(record, build, tmp_path):
    shutil.copy(program_named(build, "in_chroot", "-static"), tmp_path / "app")
    recording = record("unshare", "--map-root-user", "--root", tmp_path, "/app", 0.3)
    assert_whole(recording, "in_chroot", "main")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="writes x86-64 code")
def test_a_jit_map_under_the_containers_own_pid_and_tmp(record, build):
    script = 'exec 3<"$0"; mount -t tmpfs none /tmp; /dev/fd/3 map 0.1'
    recording = record(*UNSHARE, "sh", "-c", script, build("tiny_jit.c"))
    assert_whole(recording, "second (jit)", "main")
