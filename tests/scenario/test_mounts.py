"""Recording pins no mount, and names outlive the file system that they came from."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import SCORCH, Recording
from recorder import assert_whole, ordinary_user, plugin, program_named

UNSHARE = ["unshare", "-m"] if os.geteuid() == 0 else ["unshare", "-Urm"]
MOUNT = "mount -t tmpfs scratch mnt; cp program mnt/; "
# Waits until the recorder has closed the file, which shows as "/" while it is held aside.
RELEASED = (
    "for i in $(seq 600); do ls -l /proc/$PPID/fd | grep -q ' /$\\|program$' || exit 0; "
    "sleep 0.05; done; exit 1"
)


@pytest.fixture
def folder(tmp_path: Path, build, may_profile) -> Path:
    (tmp_path / "mnt").mkdir()
    probe = [*UNSHARE, "mount", "-t", "tmpfs", "scratch", "mnt"]
    if subprocess.run(probe, cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("this user cannot make a mount namespace")
    shutil.copy(program_named(build, "on_mount"), tmp_path / "program")
    return tmp_path


def in_namespace(folder: Path, script: str) -> Recording:
    """Runs the script, in which `scorch` and $OUT are known, where Scorch shares its mounts."""
    path = folder / "p.scorch"
    environment = {**os.environ, "PATH": f"{Path(SCORCH).parent}:{os.environ['PATH']}", "OUT": path}
    result = subprocess.run(
        [*UNSHARE, "sh", "-ec", script],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    return Recording(path, result)


def pad(path: Path, megabytes: int) -> None:
    os.truncate(path, megabytes << 20)


@pytest.mark.parametrize("megabytes", [1, 8, 70], ids=["copied", "in-pieces", "held-aside"])
def test_a_command_unmounts_what_it_ran_in_its_own_namespace(record, folder, megabytes) -> None:
    pad(folder / "program", megabytes)
    recording = record(*UNSHARE, "sh", "-ec", MOUNT + "mnt/program; umount mnt", cwd=folder)
    assert_whole(recording, "on_mount", "main")


def test_a_large_file_is_let_go_while_the_recording_goes_on(folder) -> None:
    pad(folder / "program", 70)
    (folder / "job").write_text("mnt/program; umount mnt; " + RELEASED)
    recording = in_namespace(folder, MOUNT + "scorch record -o $OUT sh -e job")
    assert_whole(recording, "on_mount", "main")


def test_an_ordinary_recorder_does_not_stop_root_from_unmounting(folder) -> None:
    if os.geteuid() != 0:
        pytest.skip("needs root")
    with ordinary_user() as user:
        if subprocess.run(["unshare", "-Um", "true"], **user.options).returncode:
            pytest.skip("ordinary users have no user namespaces")
        pad(user.copy(folder / "program"), 70)  # on a ramfs, too much to be copied early
        script = (
            "mkdir mnt; mkfifo -m 666 ran over; mount -t ramfs scratch mnt; cp program mnt; "
            "setpriv --reuid nobody "
            "./scorch record -o p.scorch sh -c 'mnt/program; echo >ran; cat over' & "
            "cat ran; status=0; umount mnt || status=1; echo >over; wait; exit $status"
        )
        assert_whole(in_namespace(user.folder, script), "on_mount", "main")


def test_a_new_file_system_at_the_same_place_has_its_own_names(record, folder, build) -> None:
    for name in ("first", "second"):
        shutil.copy(program_named(build, name, "-Wl,--build-id=none"), folder / name)
    script = "for p in first second; do cp $p program; " + MOUNT + "mnt/program; umount mnt; done"
    recording = record(*UNSHARE, "sh", "-ec", script, cwd=folder)
    assert_whole(recording, "first", "main")
    assert_whole(recording, "second", "main")


def test_an_unloaded_library_pins_nothing(folder, build) -> None:
    shutil.copy(plugin(build, "in_library"), folder / "program")
    (folder / "job.py").write_text(
        "import _ctypes, ctypes, subprocess\n"
        "library = ctypes.CDLL('mnt/program')\n"
        "library.run_plugin(ctypes.c_double(0.2))\n"
        "_ctypes.dlclose(library._handle)\n"
        "subprocess.run(['umount', 'mnt'], check=True)\n"
    )
    recording = in_namespace(folder, MOUNT + "scorch record -o $OUT python3 job.py")
    assert_whole(recording, "in_library", "run_plugin")


def test_the_working_folder_is_not_pinned(folder) -> None:
    job = "./program; cd ..; umount mnt"
    script = MOUNT + f"cd mnt; exec scorch record -o ../p.scorch sh -ec '{job}'"
    recording = in_namespace(folder, script)
    assert_whole(recording, "on_mount", "main")
    assert "during the run" not in recording.result.stderr


def test_a_session_pins_nothing(folder) -> None:
    script = (
        "mkfifo over; scorch session start --dir state -- "
        "sh -c 'mnt/program; umount mnt; echo $? > over'; status=$(cat over); "
        "scorch session stop --dir state -o $OUT; exit $status"
    )
    assert_whole(in_namespace(folder, MOUNT + script), "on_mount", "main")
