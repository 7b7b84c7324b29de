"""operf, ocount, ophelp, and what opcontrol does without sampling."""

import os
import re
import shutil
import signal
import subprocess
import xml.etree.ElementTree as xml

import pytest
from guest import need_programs
from harness import BUILD, SCORCH, scorch
from machine import allows
from oprofile_tools import FAULTS, op, symbols
from pytest import approx
from recorder import running
from tolerance import spin_margin

TOOLS = "operf opcontrol opreport opannotate ocount ophelp oparchive opgprof".split()


@pytest.fixture
def app(build, may_profile):
    library = build("with_library.c", "-DLIBRARY", "-shared", "-fPIC")
    return build("with_library.c", library)


@pytest.mark.parametrize("tool", TOOLS)
def test_each_says_that_it_is_scorch(tmp_path, tool):
    assert scorch(tool, "--version").stdout.startswith(f"{tool}: Scorch ")
    text = op(tmp_path, tool, "--help", status=int(tool in ("operf", "ocount"))).stdout
    assert text.startswith(f"Usage: {tool} ") and "This is Scorch" in text


def test_the_published_recipe_for_operf(tmp_path, may_profile):
    if not shutil.which("busybox"):
        pytest.skip("busybox is not installed")
    shutil.copy(shutil.which("busybox"), tmp_path)
    # One run may be over between two samples.
    for _ in range(20):
        result = op(tmp_path, "operf", "./busybox", "--help")
        report = op(tmp_path, "opreport", "-l", "./busybox", status=None)
        if report.returncode == 0:
            break
    assert "BusyBox v" in result.stdout + result.stderr
    assert "operf: Profiler started\n" in result.stderr
    assert result.stderr.endswith("\n\nProfiling done.\n")
    assert re.search(r"\nsamples  %  .*symbol name\n\d+ ", report.stdout)


def test_the_default_event_splits_time_as_the_program_spends_it(tmp_path, build, may_profile):
    result = op(tmp_path, "operf", build("three_parts.c"), 150, 90, 60)
    counts = symbols(tmp_path)
    total = counts["first"] + counts["second"] + counts["third"]
    period = 0.3 / total
    assert counts["first"] * period == approx(0.15, abs=spin_margin(0.15, period))
    header = op(tmp_path, "opreport").stdout
    uses_timer = op(tmp_path, "ophelp", "-r").stdout == "CPU with timer interrupt\n"
    assert ("using the timer" in result.stderr) == uses_timer
    assert ("\nProfiling through timer interrupt\n          TIMER:0|\n" in header) == uses_timer
    assert "Samples lost: " in (tmp_path / "oprofile_data/samples/operf.log").read_text()


def test_runs_rotate_or_append_and_a_failed_start_changes_nothing(tmp_path, app):
    for pages, words in [(10, []), (20, []), (30, []), (40, ["--append"])]:
        op(tmp_path, "operf", "-e", FAULTS, *words, app, pages)
    assert "no-such-program" in op(tmp_path, "operf", "./no-such-program", status=1).stderr
    names = os.listdir(tmp_path / "oprofile_data/samples")
    assert sorted(names) == ["current", "operf.log", "previous"]
    assert (symbols(tmp_path)["mix"], symbols(tmp_path, "session:previous")["mix"]) == (70, 20)


def test_a_failing_command_and_obsolete_flags_are_no_failure(tmp_path, may_profile):
    stderr = op(tmp_path, "operf", "--lazy-conversion", "-V", "all", "false").stderr
    assert "note: --lazy-conversion has no effect" in stderr and "note: --verbose has no" in stderr
    op(tmp_path, "ocount", "false")


def test_operf_attaches_until_sigint(tmp_path, app):
    script = f"read line; {app}; echo done; read line"
    with running("sh", "-c", script) as target:
        with running(SCORCH, "operf", "-e", FAULTS, "--pid", target.pid, cwd=tmp_path) as operf:
            first = operf.stdout.readline()
            target.stdin.write("\n")
            target.stdin.flush()
            target.stdout.readline()
            operf.send_signal(signal.SIGINT)
            stderr = operf.communicate(timeout=60)[1]
    assert first == f"operf: Press Ctl-c or 'kill -SIGINT {operf.pid}' to stop profiling\n"
    assert operf.returncode == 0, stderr
    assert symbols(tmp_path, f"image:{app}")["mix"] == 600


def test_ocount_counts_exactly(tmp_path, app):
    def faults(pages):
        op(tmp_path, "ocount", "-b", "-f", "counts", "-e", "page-faults:0:0:1", app, pages)
        text = (tmp_path / "counts").read_text()
        return int(re.fullmatch(r"page-faults,(\d+),100\.00\n", text)[1])

    assert faults(5000) - faults(1000) == approx(4000, abs=60)
    lines = op(tmp_path, "ocount", "-e", "page-faults", app).stdout.split("\n")
    assert lines[0] == "" and lines[1].startswith("Events were actively counted for ")
    assert lines[2:4] == [
        f"Event counts (actual) for {app}:",
        "\tEvent              Count                    % time counted",
    ]
    assert re.fullmatch(r"\tpage-faults        \d,\d{3} {20}100\.00", lines[4])


@pytest.mark.parametrize("option", ["-p", "-r"])
def test_ocount_by_thread_and_interval(tmp_path, may_profile, option):
    with running("cat") as idle:
        print(file=idle.stdin, flush=True)
        idle.stdout.readline()
        words = [option, idle.pid, "-tb", "-i", "100:2", "-e", "page-faults"]
        text = op(tmp_path, "ocount", *words).stdout
    assert re.fullmatch(rf"(timestamp,\d+\n{idle.pid},page-faults,0,100\.00\n){{2}}", text)


@pytest.mark.parametrize(
    "words, expected",
    [
        ("-c arm/armv8-ca53 -d", "CPU_CYCLES:100000:0:1:1"),
        ("-c arm/armv7 L1D_CACHE", "4"),
        ("-c i386/core_2 CPU_CLK_UNHALTED", "60"),
        ("-c i386/core_2 -u LLC_MISSES", "65"),
        ("-c i386/core_2 -E LLC_MISSES", "0"),
        ("-c arm/armv8 -e -i CPU_CYCLES L1D_CACHE", "0 1"),
    ],
)
def test_ophelp_answers(tmp_path, words, expected):
    assert op(tmp_path, "ophelp", *words.split()).stdout == expected + "\n"


def test_ophelp_lists_what_works(tmp_path, may_profile):
    text = op(tmp_path, "ophelp").stdout
    assert text.startswith('oprofile: available events for CPU type "')
    names = re.findall(r"^(\S+): \(counter: all\)\n\t.* \(min count: \d+\)$", text, re.M)
    assert "page-faults" in names
    for name in names:
        assert op(tmp_path, "ophelp", "-e", f"{name}:100000").stdout == "0\n"
    listed = xml.fromstring(op(tmp_path, "ophelp", "-X").stdout).iter("event")
    assert [event.get("event_name") for event in listed] == names
    arm = op(tmp_path, "ophelp", "-c", "arm/armv8").stdout
    assert "\nL1D_CACHE: (counter: all)\n\tData cache accesses (min count: 500)\n" in arm


@pytest.mark.parametrize(
    "command, message",
    [
        ("operf", "exactly one of"),
        ("operf -d missing true", "does not exist"),
        ("operf -e CPU_CYCLES true", "needs a count"),
        ("operf -e CPU_CYCLES:10 true", "below its minimum"),
        ("operf -e NO_SUCH_EVENT:10000 true", "cannot use the event NO_SUCH_EVENT"),
        ("operf -k missing true", "cannot use --vmlinux"),
        ("ocount -t true", "--separate-thread needs"),
        ("ocount -i 1s true", "is not MILLISECONDS"),
        ("ophelp -c ppc64/power8", "--cpu-type: ppc64/power8 is not supported"),
        ("ophelp -c arm/armv8 -e --callgraph=5 L1D_CACHE:7000", "minimum of 7500"),
        ("opcontrol --xen=/boot/xen", "--xen: not supported"),
        ("opcontrol --active-domains=1", "--active-domains: not supported"),
    ],
)
def test_wrong_usage_is_refused_by_name(tmp_path, may_profile, command, message):
    assert message in op(tmp_path, *command.split(), status=1).stderr


def test_opcontrols_settings_last(tmp_path):
    """In a /var/lib of its own. No call here starts the daemon."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs none /var/lib"
    if not shutil.which("unshare") or subprocess.call([*private, mount]):
        pytest.skip("a private mount namespace is not to be had")
    script = f"""{mount} || exit; PATH={BUILD}/compat
        opcontrol --init; opcontrol --setup --no-vmlinux --buffer-size=9 -V
        opcontrol --separate=kernel,cpu -c=8 --image=/opt/app
        opcontrol --dump; opcontrol --status"""
    result = scorch(*private[1:], script, program="unshare")
    assert result.stdout.splitlines() == [
        "Daemon not running",
        "Session-dir: /var/lib/oprofile",
        "Separate options: library kernel cpu",
        "vmlinux file: none",
        "Image filter: /opt/app",
        "Call-graph depth: 8",
    ]
    assert "--buffer-size has no effect" in result.stderr and "no daemon running" in result.stderr


# What operf has written so far is all that a file may hold.
NO_ROOM = (
    "kill -STOP $PPID; until grep -q stopped /proc/$PPID/status; do sleep 0.01; done; "
    "prlimit --pid $PPID --fsize=$(wc -c < oprofile_data/samples/current/run-1.scorch); "
    "kill -CONT $PPID"
)
REMOVE = "rm -r oprofile_data"


@pytest.mark.parametrize(
    "harm, status, hint",
    [(NO_ROOM, 2, "ulimit -f"), (REMOVE, 4, "remove"), (f"{NO_ROOM}; {REMOVE}", 8, "ulimit -f")],
    ids=["recording", "naming", "both"],
)
def test_operfs_status_tells_which_step_failed(tmp_path, may_profile, harm, status, hint):
    need_programs("prlimit")
    wait = "until [ -s oprofile_data/samples/current/run-1.setup ]; do sleep 0.01; done"
    words = ["-e", "major-faults:1000000:0:0:1", "sh", "-c", f"{wait}; {harm}"]
    assert hint in op(tmp_path, "operf", *words, status=status).stderr


def test_timers_of_different_periods_are_told_apart(tmp_path, build, may_profile):
    if allows("sample cycles"):
        pytest.skip("this machine has a cycle counter")
    for count in 1_000_000, 4_000_000:
        words = ["-a", "-e", f"CPU_CYCLES:{count}", build("three_parts.c"), 30, 0, 0]
        assert "using the timer" in op(tmp_path, "operf", *words).stderr
    result = op(tmp_path, "opreport")
    assert "\n          TIMER:0|          TIMER:0|\n" in result.stdout
    assert "the timer ran at different periods" in result.stderr
