"""That sampling per CPU tells nothing of strangers, in a machine where a leak would harm none."""

import pytest
from guest import collector, cross, run_steps
from harness import ROOT, Recording
from recorder import unpacked

pytestmark = pytest.mark.guest

RECORD = "./scorch-collect record -q -e cpu-clock -F 200"
# It forks, execs, maps and runs on both CPUs, all the time.
STRANGER = """cp -n crowd stranger; while :; do ./stranger threads 2 0.01; done &
trap "kill $!" EXIT
"""
FAMILY = "./crowd processes 3 0.1"
STEPS = {
    "probe": "./filter_probe",
    "probe_in_namespace": "unshare -pf --mount-proc ./filter_probe",
    "launch": f"{STRANGER}{RECORD} --per-cpu -o /out/launch -- {FAMILY}",
    "in_namespace": f"{STRANGER}unshare -pf --mount-proc "
    f"{RECORD} --per-cpu -o /out/in_namespace -- {FAMILY}",
    "attach": f"{STRANGER}sh -c 'until [ -e /out/attach ]; do sleep 0.1; done; {FAMILY}' &\n"
    f"{RECORD} --per-cpu -o /out/attach -p $!",
    "killed": f"{RECORD} --per-cpu -o /out/killed -- sh -c "
    "'grep -c scorch_ /proc/kallsyms; kill -9 $PPID'\n"
    "for _ in $(seq 100); do grep -q scorch_ /proc/kallsyms || exit 0; sleep 0.2; done; exit 1",
}


@pytest.fixture(scope="module")
def guest(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    program = collector("aarch64")
    sources = [ROOT / "src" / "collect" / "bpf" / name for name in ("task_filter.c", "code.c")]
    flags = ("-D_GNU_SOURCE", f"-I{ROOT}/src", *sources, *(ROOT / "src" / "base").glob("*.c"))
    inputs = {
        "scorch-collect": program,
        "crowd": cross(build, "aarch64", "crowd.c"),
        "filter_probe": cross(build, "aarch64", "filter_probe.c", "-O0", *flags, "-lm"),
    }
    return run_steps("aarch64", folder, inputs, STEPS, ["--cpus", 2]), folder / "out"


@pytest.mark.parametrize("name", ["probe", "probe_in_namespace"])
def test_the_rings_get_no_record_of_a_stranger(guest, name):
    ours, others = map(int, guest[0][name].stdout.split())
    assert ours > 20 and others == 0


@pytest.mark.parametrize("name", ["launch", "in_namespace", "attach"])
def test_the_recording_has_the_family_and_no_word_of_a_stranger(guest, name):
    steps, out = guest
    assert steps[name].status == 0, steps[name].stderr
    recording = Recording(out / name)
    assert recording.info()["event_details"][0]["per_cpu"]
    threads = {stack[0] for stack in recording.stacks()}
    assert "crowd" in threads and threads <= {"crowd", "sh", "exe", "sleep"}  # exe is BusyBox
    content = unpacked(recording.path)
    assert b"/in/crowd" in content and b"stranger" not in content


def test_nothing_stays_in_the_kernel_after_kill_9(guest):
    assert guest[0]["killed"][:2] == (0, "6\n")
