"""The static collector: its size, its options, and old kernels."""

import json
import platform
import re
import subprocess

import guest
import pytest
from harness import Recording, scorch
from machine import need
from recorder import assert_spun
from stack_shapes import whole_share
from tolerance import sampled_seconds

# Each feature that a profile misses, and the last version in these tests that lacks it.
LACKS = {
    "inodes in mapping records": (3, 14),
    "telling an exec from a rename": (3, 14),
    "the monotonic clock": (3, 16),
}
HARMLESS = {"BPF programs": (4, 1), "build IDs": (5, 1), "counts of lost samples": (5, 12)}


@pytest.fixture
def collector(may_profile):
    if platform.machine() not in guest.MACHINES:
        pytest.skip("there is no collector for this machine")
    return guest.collector(platform.machine())


@pytest.mark.parametrize("arch", guest.MACHINES)
def test_it_is_one_static_file_of_a_bounded_size(arch):
    path = guest.collector(arch)
    assert path.stat().st_size <= 1_500_000
    headers = subprocess.check_output(["readelf", "-lW", path], text=True)
    assert "LOAD" in headers and "INTERP" not in headers and "DYNAMIC" not in headers


def test_it_takes_every_option_that_is_about_recording(collector):
    def options(**program):
        text = scorch("record", "--help", **program).stdout
        return set(re.findall(r"^  (?:-\w, |    )(--[a-z-]+)", text, re.M))

    of_the_host = {"--ssh", "--ssh-option", "--ssh-timeout", "--sudo", "--sources"}
    of_the_host |= {"--format", "--top"}
    of_the_host |= {"--symbols", "--sysroot", "--vmlinux", "--source-map", "--source-dir"}
    assert options() - options(program=collector) == of_the_host


@pytest.mark.parametrize("attach", [False, True], ids=["launched", "attached"])
def test_a_large_program_without_a_build_id(collector, build, tmp_path, attach):
    """Its mappings come with inodes, and its hash is made in pieces."""
    program, path = build("three_parts.c", "-static", "-Wl,--build-id=none"), tmp_path / "r"
    if attach:
        with subprocess.Popen([program, "100000", "0", "0"]) as process:
            try:
                scorch("record", "-o", path, "-p", process.pid, "-d", "1s", program=collector)
            finally:
                process.kill()
    else:
        scorch("record", "-o", path, "--no-resolve", program, 200, 0, 0, program=collector)
    assert Recording(path).total_shares()["first"] > 0.9


@pytest.fixture
def old_kernel(collector, build):
    need("supervise system calls")

    def run(version, *words, **keywords):
        return scorch(*version, collector, *words, program=build("old_kernel.c"), **keywords).stdout

    return run


@pytest.mark.parametrize("version", [(3, 10), (3, 14), (3, 16), (4, 1), (5, 1), (5, 12)], ids=str)
def test_an_old_kernel_loses_one_feature_at_a_time(old_kernel, build, tmp_path, version):
    recording = Recording(tmp_path / "old.scorch")
    command = f"{build('three_parts.c')} 150 90 60; true"
    old_kernel(version, "record", "-F", 4000, "-o", recording.path, "sh", "-c", command)
    assert_spun(recording, 0.15, "first")
    assert whole_share(recording.stacks()) > 0.9
    info = recording.info()
    assert info["complete"] and info["samples"] / 4000 == sampled_seconds(0.3, recording)
    warnings = str(info["warnings"])
    assert {f for f in LACKS if f in warnings} == {f for f in LACKS if version <= LACKS[f]}

    said = str(json.loads(old_kernel(version, "doctor", "--format", "json"))["checks"])
    features = {**LACKS, **HARMLESS}
    assert {f for f in features if f in said} == {f for f in features if version <= features[f]}


def test_a_kernel_that_cannot_copy_stacks_still_gives_hotspots(old_kernel, build, tmp_path):
    recording = Recording(tmp_path / "flat.scorch")
    words = ["record", "-o", recording.path, build("three_parts.c"), 300, 0, 0]
    old_kernel((3, 10), *words, env={"NO_USER_REGISTERS": "1"})
    assert recording.self_shares()["first"] > 0.9
    assert whole_share(recording.stacks()) == 0
    assert "lacks copies of user stacks" in str(recording.info()["warnings"])
