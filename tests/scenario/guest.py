"""Runs checks in an emulated ARM Linux, which has a PMU, sysctls of its own and an ssh server.

Mark such tests with `pytest.mark.guest`. A boot takes seconds, so let one boot run many checks:

    inputs = {"scorch-collect": collector("aarch64"), "split": cross(build, "aarch64", "split.c")}
    steps = run_steps("aarch64", folder, inputs, {"plain": "./scorch-collect record ..."})
"""

import fcntl
import os
import shutil
import subprocess
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import ROOT

RUN_GUEST = ROOT / "tests" / "guest" / "run-guest"
Machine = namedtuple("Machine", "debian_name triplet programs")
MACHINES = {
    "aarch64": Machine("arm64", "aarch64-linux-gnu", ["qemu-system-aarch64"]),
    "armv7": Machine("armhf", "arm-linux-gnueabihf", ["qemu-system-arm", "fdtput"]),
    "x86_64": Machine("amd64", "x86_64-linux-gnu", []),
}
Step = namedtuple("Step", "status stdout stderr")


def need_programs(*names):
    for name in names:
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")


@contextmanager
def locked(name):
    (ROOT / "build").mkdir(exist_ok=True)
    with open(ROOT / "build" / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cross_build(product, arch, result):
    """Builds once for all the workers of a test run."""
    need_programs("apt-get", f"{MACHINES[arch].triplet}-gcc")
    run = os.environ.get("PYTEST_XDIST_TESTRUNUID", str(os.getpid()))
    stamp = ROOT / "build" / f"{product}-{arch}.built"
    with locked(f"{product}-{arch}"):
        if not (result.exists() and stamp.exists() and stamp.read_text() == run):
            subprocess.run([ROOT / "tools" / "cross-build", product, arch], check=True)
            stamp.write_text(run)
    return result


def collector(arch):
    """The static collector, up to date."""
    return cross_build("collector", arch, ROOT / "build" / "collectors" / f"scorch-collect-{arch}")


def cross(build, arch, workload, *flags):
    """Compiles a workload for the guest. `build` is the fixture of that name."""
    return build(workload, *flags, compiler=f"{MACHINES[arch].triplet}-gcc")


def sysroot(arch):
    """For --sysroot: the guest's /lib is this folder's lib."""
    return Path("/usr") / MACHINES[arch].triplet


def guest_command(arch, folder, inputs, options):
    """run-guest up to its `--`. `inputs` maps names in /in to files or folders; /out is
    `folder / "out"`."""
    machine = MACHINES[arch]
    need_programs("apt-get", "cpio", f"{machine.triplet}-gcc", *machine.programs)
    (folder / "in").mkdir(parents=True, exist_ok=True)
    for name, path in inputs.items():
        (folder / "in" / name).symlink_to(path)
    command = [RUN_GUEST, "--arch", machine.debian_name, "--timeout", 280, *options]
    return [str(word) for word in (*command, "--in", folder / "in", "--out", folder / "out", "--")]


def run_steps(arch, folder, inputs, steps, options=(), cpu=None):
    """Boots once and runs each shell command of `steps` in turn, as root, in /in.

    Gives a Step for each name. What the steps leave in /out is then in `folder / "out"`.
    `options` are run-guest's, and `cpu` is a QEMU processor model."""
    command = guest_command(arch, folder, inputs, options)
    script = ""
    for name, text in steps.items():
        (folder / "in" / f"{name}.step").write_text(text)
        script += f"sh {name}.step >/out/{name}.stdout 2>/out/{name}.stderr\n"
        script += f"echo $? >/out/{name}.status\n"
    environment = {**os.environ, **({"GUEST_CPU": cpu} if cpu else {})}
    subprocess.run([*command, "sh", "-c", script], check=True, env=environment)

    def read(name, kind):
        return (folder / "out" / f"{name}.{kind}").read_text(errors="surrogateescape")

    return {
        name: Step(int(read(name, "status")), read(name, "stdout"), read(name, "stderr"))
        for name in steps
    }
