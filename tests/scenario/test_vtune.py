"""The `vtune` and `amplxe-cl` front ends."""

import csv
import io
import os
import platform
import re
import shutil
import subprocess

import pytest
from harness import BUILD, WORKLOADS, Recording, scorch
from pytest import approx
from recorder import Worker, assert_spun, running, seconds_in
from tolerance import sampled_seconds

VTUNE = BUILD / "compat" / "vtune"
PERIOD = 1 / 999


def vtune(folder, *words, **options):
    return scorch(*words, **{"program": VTUNE, "cwd": folder, **options})


def table(folder, *words):
    text = vtune(folder, "-report", *words, "-format", "csv").stdout
    return list(csv.DictReader(io.StringIO(text)))


def recording_in(result):
    return Recording(result / "profile.scorch")


@pytest.fixture(scope="module")
def collected(tmp_path_factory, build, may_profile):
    """A folder with r000hs, and what making that printed."""
    folder = tmp_path_factory.mktemp("vtune")
    words = ["-collect", "hotspots", "-knob", "sampling-mode=sw", "--"]
    return folder, vtune(folder, *words, build("three_parts.c"), 150, 90, 60)


def test_collect_ends_with_a_summary(collected):
    folder, result = collected
    assert f"Using result path `{folder / 'r000hs'}'" in result.stderr
    seconds = float(re.search(r"CPU Time: ([0-9.]+)s", result.stdout)[1])
    assert seconds == sampled_seconds(0.3, recording_in(folder / "r000hs"))
    assert re.search(r"Top Hotspots\nFunction +Module +CPU Time.*\n[- ]+\nfirst ", result.stdout)
    assert "Collector Type: scorch" in result.stdout
    assert vtune(folder, "-R", "summary").stdout == result.stdout


def test_the_summary_of_a_range_of_time_has_its_length(collected) -> None:
    summary = vtune(collected[0], "-R", "summary", "-time-filter", ":0.25").stdout
    assert "Elapsed Time: 0.250s" in summary


def test_the_knobs_of_public_scripts_give_a_profile(tmp_path, build, may_profile) -> None:
    knobs = [
        *("collect-memory-bandwidth=true", "analyze-openmp=true", "enable-user-sync=false"),
        *("collection-detail=stack-call-and-tripcount", "event-mode=user", "sampling-mode=sw"),
    ]
    words = [word for knob in knobs for word in ("-knob", knob)]
    result = vtune(tmp_path, "-collect", "hotspots", *words, build("three_parts.c"), 60, 1, 1)
    for lack in ("memory bandwidth", "OpenMP regions", "no counts of calls"):
        assert lack in result.stderr
    assert "enable-user-sync" not in result.stderr
    report = recording_in(tmp_path / "r000hs").report("--view", "flat")
    assert report["rows"][0]["name"] == "first" and "cpu-clock:u" in str(report["event"])


def test_hotspots_equal_scorchs_own_report(collected):
    folder, _ = collected
    own = recording_in(folder / "r000hs").rows()
    wanted = {(r["name"], r["module"]): r["self_samples"] for r in own if r["self_samples"]}
    rows = table(folder, "hotspots")
    assert [row["Function"] for row in rows[:3]] == ["first", "second", "third"]
    assert rows[0]["Source File"] == "three_parts.c"
    found = {(r["Function (Full)"], r["Module"]): float(r["CPU Time"]) / PERIOD for r in rows}
    assert found == approx(wanted, abs=0.01)


@pytest.mark.parametrize("keys", ["module", "thread,function", "process,process-id", "source-line"])
def test_every_grouping_accounts_for_all_the_time(collected, keys):
    folder, _ = collected
    rows = table(folder, "hotspots", "-group-by", keys)
    samples = recording_in(folder / "r000hs").info()["samples"]
    assert sum(float(row["CPU Time"]) for row in rows) == approx(samples * PERIOD, abs=1e-4)
    assert list(rows[0]).index("CPU Time") == len(keys.split(","))


def test_the_flame_graph_recipe_gives_scorchs_own_stacks(collected, tmp_path):
    folder, _ = collected
    words = ["-R", "top-down", "-call-stack-mode", "all", "-column=CPU Time:Self,Module"]
    words += ["-report-out", tmp_path / "tree", "-filter", "Function Stack", "-format", "csv"]
    vtune(folder, *words, "-csv-delimiter", "tab", program=VTUNE.with_name("amplxe-cl"))
    title, *lines = (tmp_path / "tree.csv").read_text().splitlines()
    assert title == "Function Stack\tCPU Time:Self\tModule"
    path, found = [], {}
    for name, seconds, _ in (line.split("\t") for line in lines):
        path[len(name) - len(name.lstrip()):] = [name.lstrip()]
        found[tuple(path[1:])] = round(float(seconds) / PERIOD)
    stacks = recording_in(folder / "r000hs").stacks()
    assert sum(found.values()) == sum(stacks.values())
    for stack, count in stacks.most_common(3):
        assert found[stack[1:]] == count


def test_callstacks_give_each_function_its_callers(collected):
    function, *callers = table(collected[0], "callstacks", "-limit", 1)
    assert (function["Function"], callers[0]["Function Stack"]) == ("first", "main")
    assert callers[0]["CPU Time"] == function["CPU Time"]
    assert callers[-1]["Function Stack"] == "_start"


def test_the_timer_is_not_passed_off_as_a_hardware_event(collected):
    result = vtune(collected[0], "-report", "hw-events", "-limit", 1)
    assert "Software Event Count:cpu-clock" in result.stdout and "Hardware" not in result.stdout
    assert "no hardware events" in result.stderr


def test_results_are_numbered_and_never_replaced(tmp_path, may_profile):
    for words in ["hotspots"], ["threading"], ["hotspots", "-r", "a/my@@-{at}"]:
        vtune(tmp_path, "-q", "-no-summary", "-c", *words, "false")
    found = sorted(str(path.parent.relative_to(tmp_path)) for path in tmp_path.rglob("*.scorch"))
    assert found == ["a/my00-hs", "r000hs", "r001tr"]
    assert "Wait Time" in vtune(tmp_path, "-R", "hotspots").stdout, "the latest is the default"
    again = vtune(tmp_path, "-c", "hotspots", "-r", "r000hs", "true", status=1)
    assert "already holds" in again.stderr
    vtune(tmp_path, "-c", "hotspots", "./absent", status=1)
    assert not (tmp_path / "r002hs").exists()
    vtune(tmp_path, "-c", "hotspots", "-r", "9%r", "-return-app-exitcode", "false", status=1)
    assert (tmp_path / "9%r" / "profile.scorch").exists()


def test_the_ranks_of_a_job_share_a_result(tmp_path, build, may_profile):
    words = ["-collect", "hotspots", "-r", "job", build("three_parts.c"), 30, 0, 0]
    for rank, status in ("0", 0), ("1", 0), ("1", 1):
        job = {**os.environ, "PMI_RANK": rank, "PMI_SIZE": "2"}
        assert not vtune(tmp_path, *words, env=job, status=status).stdout
    rows = table(tmp_path, "hotspots", "-r", "job", "-group-by", "process")
    assert len([row for row in rows if "[exiting]" not in row["Process"]]) == 2


def test_a_paused_collection_is_steered_from_outside(tmp_path, build, may_profile):
    words = ["-collect", "hotspots", "-start-paused", "-k", "sampling-interval=0.25"]
    with running(VTUNE, *words, build("on_request.c"), cwd=tmp_path) as job:
        worker = Worker(job)
        for command, function in ("pause", "first"), ("resume", "second"), ("pause", "first"):
            vtune(tmp_path, "-command", command)
            worker.spin(function, 0.15)
        assert vtune(tmp_path, "-command", "status").stdout == "Collection paused.\n"
        vtune(tmp_path, "-command", "stop", "-r", "r000hs")
        assert job.wait() == 0
    recording = recording_in(tmp_path / "r000hs")
    assert seconds_in(recording, "first") == 0
    assert_spun(recording, 0.15, "second")
    assert "nothing" in vtune(tmp_path, "-command", "stop", status=1).stderr


def test_attaching_for_a_while_leaves_the_process_running(tmp_path, may_profile):
    with running("sh", "-c", "while :; do :; done") as busy:
        vtune(tmp_path, "-collect=hotspots", f"--target-pid={busy.pid}", "-d", 0.5)
        assert busy.poll() is None
    assert table(tmp_path, "hotspots", "-group-by", "process-id")[0]["PID"] == str(busy.pid)


def test_finalize_finds_names_and_source_that_moved(tmp_path, may_profile):
    built, moved = tmp_path / "built", tmp_path / "moved"
    (built / "src").mkdir(parents=True)
    shutil.copy(WORKLOADS / "three_parts.c", built / "src")
    script = "gcc -O2 -g src/three_parts.c -o whole && strip whole -o ../stripped"
    subprocess.run(script, shell=True, check=True, cwd=built)
    built.rename(moved)
    vtune(tmp_path, "-collect", "hotspots", "--", "./stripped", 100, 0, 0)
    assert table(tmp_path, "hotspots")[0]["Function"].startswith("stripped+0x")
    vtune(tmp_path, "-finalize", "-search-dir", moved, "-source-search-dir", moved)
    shutil.rmtree(moved)
    assert table(tmp_path, "hotspots")[0]["Function"] == "first"
    listing = scorch("annotate", "first", recording_in(tmp_path / "r000hs").path, "--source")
    assert "SPINNER(first, 3)" in listing.stdout


def test_threading_names_the_waits(tmp_path, may_profile):
    summary = vtune(tmp_path, "-collect", "threading", "sleep", 0.2).stdout
    assert float(re.search(r"Wait Time: ([0-9.]+)s", summary)[1]) >= 0.19
    assert re.search(r"Top Waiting Objects\n(.*\n){2,}.* sleep ", summary)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_memory_consumption_counts_the_bytes(tmp_path, build, may_profile):
    vtune(tmp_path, "-collect", "memory-consumption", build("allocates.cc"))
    summary = vtune(tmp_path, "-R", "summary", "-r", "r000mc", "-format=csv").stdout
    assert re.search(r"^0,churn \(.*,10000000,100000$", summary, re.M)
    assert int(table(tmp_path, "top-down")[0]["Allocation Size:Self"]) == 0
    assert sum(int(row["Allocations"]) for row in table(tmp_path, "hotspots")) >= 100_000


def test_no_name_becomes_a_formula(tmp_path, build, may_profile):
    vtune(tmp_path, "-collect", "hotspots", "-q", build("odd_names.c"))
    for keyword, delimiter in ("comma", ","), ("semicolon", ";"), ("+", "+"):
        words = ["-R", "hotspots", "-group-by", "thread", "-csv-delimiter", keyword]
        text = vtune(tmp_path, *words).stdout
        rows = list(csv.reader(io.StringIO(text), delimiter=delimiter))
        assert {len(row) for row in rows} == {2} and "\033" not in text
        assert any(row[0].startswith("'=1+1,\"x\"") for row in rows)


@pytest.mark.parametrize(
    "words, named, nearest",
    [
        ("-collect gpu-offload true", "gpu-offload", "hotspots"),
        ("-collect-with runsa true", "-collect-with", "scorch record -e"),
        ("-collect hotspots -knob analyze-loops=true true", "analyze-loops", "scorch"),
        ("-collect hotspots -target-system android true", "android", "ssh:"),
        ("-collect hotspots -durration 1 true", "-durration", "-duration"),
        ("-collect hotspots -re 1 true", "-re is ambiguous", "-resume-after"),
        ("-collect hotspots -limit 5 true", "-limit", "-help"),
        ("-collect hotspots -knob sampling-interval=0 true", "sampling-interval", "-help"),
        ("-collect hotspots -knob event-mode=both true", "all, user or os", "-help"),
        ("-collect threading -knob event-mode=os true", "event-mode=os", "hotspots"),
        ("-collect hotspots", "nothing to collect", "-target-pid"),
        ("-collect", "needs a value", "-help"),
        ("", "give one of", "-help"),
        ("-report gprof-cc", "gprof-cc", "--view callers"),
        ("-report hotspots -group-by package", "package", "module"),
        ("-report hotspots -column Spin", "Spin", "CPU Time"),
        ("-report hotspots -source-object function=f", "-source-object", "scorch annotate"),
        ("-report summary -format html", "html", "scorch export"),
        ("-report hotspots -r absent", "absent", "-collect"),
        ("-report summary -report-knob tree=full", "tree=full", "scorch report"),
        ("-command mark", "mark", "pause"),
    ],
)
def test_the_rest_is_refused_by_name(collected, words, named, nearest):
    cause, hint = vtune(collected[0], *words.split(), status=1).stderr.split("try:")
    assert named in cause and nearest in hint
    assert [path.name for path in collected[0].iterdir()] == ["r000hs"]


def test_it_says_that_it_is_scorch(tmp_path):
    for word in "-version", "--help":
        assert "Scorch" in scorch("amplxe-cl", word).stdout
    (tmp_path / "r000hs" / "sqlite-db").mkdir(parents=True)
    assert "made by VTune itself" in vtune(tmp_path, "-R", "summary", status=1).stderr


def test_the_keys_that_are_listed_all_work(collected):
    listed = vtune(collected[0], "-report", "hotspots", "-group-by=?").stdout.splitlines()
    assert len(listed) > 5
    for key, title in (line.split(maxsplit=1) for line in listed):
        assert title in table(collected[0], "hotspots", "-group-by", key)[0]


def test_a_summary_without_issues_is_the_summary(collected):
    result = vtune(collected[0], "-report", "summary", "-report-knob", "show-issues=false")
    assert result.stdout == collected[1].stdout and "has no effect" in result.stderr
