"""`--ssh` against busybox and dropbear on ARM, and the whole of Scorch running there."""

import json
import os
import shutil
import signal
import subprocess

import guest
import pytest
from harness import ROOT, WORKLOADS, Recording, scorch
from ssh_targets import Client, guest_server, wait_until
from stack_shapes import whole_share

pytestmark = pytest.mark.guest
HOT_LINE = next(
    number
    for number, line in enumerate((WORKLOADS / "hot_line.c").read_text().splitlines(), 1)
    if "own hot line" in line
)


def check_annotation(client, arch):
    words = ["annotate", "grind", client.path, "--source", "--asm", "--format", "json"]
    annotation = json.loads(scorch(*words, env=client.env).stdout)
    assert max(annotation["lines"], key=lambda line: line["samples"])["line"] == HOT_LINE
    mnemonics = {row["text"].split()[0] for row in annotation["instructions"]}
    assert ("b.ne" if arch == "aarch64" else "mla") in mnemonics


def check_stripped_program(client, arch, program):
    """The names, and on ARMv7 the unwind tables too, are only in the host's copy."""
    options = ["--symbols", program.parent, "--sysroot", guest.sysroot(arch), "--keep-stacks"]
    recording = client.record(*options, "--", "/in/hot_line", "own", 900)
    assert "fetched" not in recording.result.stderr
    stacks = {s: n for s, n in recording.stacks().items() if s[-1] == "grind"}
    assert whole_share(stacks) == 1 and {stack[-2] for stack in stacks} == {"main"}
    check_annotation(client, arch)


def check_fetching(client, arch):
    """Here the host has nothing, and the target has a separate debug file."""
    command = "cd /tmp; cp /in/hot_line gone; cp /in/hot_line.debug .; ./gone own 900; rm gone"
    recording = client.record("--", "sh", "-c", command)
    assert "grind" in recording.self_shares()
    fetched = {path.read_bytes() for path in client.fetched.iterdir()}
    assert (guest.sysroot(arch) / "lib" / "libc.so.6").read_bytes() in fetched
    assert len(list(client.fetched.glob("*.debug"))) == 1
    check_annotation(client, arch)


def check_ordinary_user(client):
    client.host = "tester@guest"
    message = client.refusal()
    assert "on tester@guest: cannot profile" in message and "perf_event_paranoid" in message
    assert "has no sudo" in client.refusal("--sudo")

    client.host = "guest"
    client.shell(
        "sysctl kernel.perf_event_paranoid=2; mkdir -m 700 /tmp/scorch-1000;"  # planted
        "mount -t tmpfs -o noexec,uid=1000,mode=700 none /home/tester/.cache"
    )
    client.host = "tester@guest"
    command = ["sh", "-c", 'cat; id -u; echo "$0" >&2; exit 3', "a 'b' $c"]
    result = client.record(*command, input="in\n", status=3).result
    assert result.stdout == "in\n1000\n" and result.stderr.startswith("a 'b' $c\n")
    assert client.shell("ls /dev/shm/scorch-1000").startswith("scorch-collect-")


def check_interruptions(client):
    client.host = "guest"
    spin = ["--", "sh", "-c", "while :; do :; done"]
    client.path.unlink()
    with client.started("-a", *spin) as process:
        client.wait_for_samples(20)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
    client.path.unlink()
    with client.started(*spin) as process:
        client.wait_for_samples(20)
        client.signal_ssh(signal.SIGKILL)
        assert process.wait() == 125
    assert not Recording(client.path).info()["complete"]
    wait_until(lambda: "init" in (ps := client.shell("ps")) and "scorch" not in ps)
    assert "while" not in client.shell("ps")


@pytest.mark.parametrize("arch", ["aarch64", "armv7"])
def test_a_board_with_only_busybox_and_dropbear(arch, build, tmp_path):
    program = guest.cross(build, arch, "hot_line.c")
    objcopy = f"{guest.MACHINES[arch].triplet}-objcopy"
    stripped, debug = tmp_path / "hot_line", tmp_path / "hot_line.debug"
    subprocess.run([objcopy, "--only-keep-debug", program, debug], check=True)
    subprocess.run([objcopy, "-S", f"--add-gnu-debuglink={debug}", program, stripped], check=True)
    guest.collector(arch)
    with guest_server(arch, tmp_path, {"hot_line": stripped, debug.name: debug}) as config:
        client = Client(tmp_path, config, "guest", arch)
        check_stripped_program(client, arch, program)
        check_fetching(client, arch)
        check_ordinary_user(client)
        check_interruptions(client)


@pytest.mark.skipif(not os.environ.get("SCORCH_SLOW_TESTS"), reason="set SCORCH_SLOW_TESTS=1")
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("arch", ["aarch64", "armv7"])
def test_the_whole_of_scorch_runs_on_arm(arch, build, tmp_path):
    folder = ROOT / "build" / "cross" / arch
    guest.cross_build("scorch", arch, folder / "scorch")
    shutil.copy(guest.cross(build, arch, "hot_line.c"), tmp_path)
    commands = {
        "record": "record -o /out/r ./hot_line own 1000",
        "report": "report /out/r --view flat --format json",
        "annotate": "annotate grind /out/r --asm --format json",
    }
    inputs = {"scorch": folder, "hot_line": tmp_path / "hot_line"}
    steps = {name: f"scorch/scorch {words}" for name, words in commands.items()}
    steps = guest.run_steps(arch, tmp_path, inputs, steps)
    assert [step.stderr for step in steps.values() if step.status] == []
    rows = json.loads(steps["report"].stdout)["rows"]
    assert rows[0]["name"] == "grind" and rows[0]["self_share"] > 0.5
    assert rows == Recording(tmp_path / "out" / "r").rows()
    assert json.loads(steps["annotate"].stdout)["instructions"]
