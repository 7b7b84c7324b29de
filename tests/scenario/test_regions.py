"""Regions, marks and pauses, from scorch.h and from Intel's ITT API."""

import json
import shutil
import subprocess
import sys

import pytest
from annotating import annotate
from browser import export_page
from conda import conda_prefix
from export_readers import pprof
from harness import BUILD, SCORCH, WORKLOADS, Recording, scorch
from panes import TALL, table
from recorder import FAST, assert_spun, ordinary_user, running, seconds_in, wait_until
from test_jit import assert_countdown_is_annotated, installed, needs_x86

INCLUDE = WORKLOADS.parents[1] / "include"
SLOW_NS = 50_000_000


@pytest.fixture(scope="module")
def requests(build):
    return build("marked.c", f"-I{INCLUDE}")


@pytest.fixture(scope="module")
def served(requests, tmp_path_factory, may_profile):
    """Three of 3,000 requests rebuild an index."""
    path = tmp_path_factory.mktemp("regions") / "served.scorch"
    return Recording(path, scorch("record", "-o", path, *FAST, "--", requests, "cpu"))


@pytest.fixture(scope="module")
def itt():
    prefix = conda_prefix("ittapi-static")
    return f"-I{prefix}/include", prefix / "lib" / "libittnotify.a", "-ldl"


def regions(recording, *arguments):
    return {row["name"]: row for row in recording.report("--view", "regions", *arguments)["rows"]}


def counts(recording, *arguments):
    return {name: row["count"] for name, row in regions(recording, *arguments).items()}


def warnings(recording):
    return {each["code"]: each["text"] for each in recording.report()["caveats"]}


def own_causes(row):
    """A busy machine adds causes of its own."""
    causes = row["slowest"]["causes"]
    return [each for each in causes if each["leaf"] and "preempted" not in each["leaf"]]


def test_counts_and_times_are_the_programs_own(served):
    report = served.report("--view", "regions")
    request, parse = report["rows"]
    assert [(row["name"], row["count"]) for row in (request, parse)] == [
        ("request", 3000),
        ("parse", 3000),
    ]
    assert SLOW_NS <= request["max_ns"] <= int(served.result.stdout) + 20_000
    assert 60_000 <= request["p50_ns"] <= request["p99_ns"] <= request["max_ns"]
    assert request["total_ns"] >= parse["total_ns"] + 3 * SLOW_NS
    assert [(mark["name"], mark["count"]) for mark in report["marks"]] == [("ready", 1)]
    assert not [code for code in warnings(served) if code.startswith("regions")]


def test_the_cause_on_the_cpu_is_named(served):
    cause = own_causes(regions(served)["request"])[0]
    assert (cause["name"], cause["state"], cause["typical_ns"]) == ("rebuild_index", "on-cpu", 0)
    assert "rebuild_index" in scorch("report", served.path, "--view", "regions").stdout


def test_the_cause_off_the_cpu_is_named(record, requests):
    recording = record(requests, "sleep", options=["-A", "waits"])
    cause = own_causes(regions(recording)["request"])[0]
    assert (cause["name"], cause["state"]) == ("flush_log", "off-cpu")
    rows = recording.rows("--region", "parse", "--event", "wall", "--ignore", "preempted")
    weights = {row["name"]: row["total_weight"] for row in rows}
    assert weights.get("answer", 0) < weights["parse"] / 50 and "flush_log" not in weights


def test_the_longest_regions_without_waits_have_their_samples_and_no_more(served, record, requests):
    def times(row):
        return {(each["state"], each["name"]): each["ns"] for each in row["stacks"]}

    rebuilds = served.report("--view", "longest", "--focus", "rebuild_index")["rows"]
    assert len(rebuilds) == 3
    assert all("rebuild_index" in str(row["stacks"]) for row in rebuilds)
    slept = record(requests, "sleep", 1000).report("--view", "longest", "--region", "request")
    longest = slept["rows"][0]
    assert longest["state"] == "unknown"
    assert times(longest)["unknown", "[off the CPU, or not sampled]"] > SLOW_NS / 2


def test_repeats_are_compared_by_the_slowest_of_each(served, tmp_path):
    for name in "abc":
        shutil.copy(served.path, tmp_path / f"{name}.scorch")
    options = "--region", "request", "--slowest", 3, "--format", "json"
    result = json.loads(scorch("diff", served.path, tmp_path, *options).stdout)
    assert result["new_runs"] == 3 and result["new_weight"] == result["old_weight"]


def test_the_range_of_a_longest_row_finds_it_among_several_files(served, record, requests):
    paths = record(requests, "sleep", 1000).path, served.path
    shown = scorch("report", *paths, "--view", "longest", "--focus", "rebuild_index").stdout
    span = shown.split("--time ")[1].split()[0]
    summary = json.loads(scorch("report", *paths, "--time", span, "--format", "json").stdout)
    found = served.report("--view", "longest", "--focus", "rebuild_index")["rows"][0]
    assert summary["duration_ns"] == pytest.approx(found["duration_ns"], abs=2000)


def test_the_filters_choose_instances(served):
    inside = served.total_shares("--region", "parse")
    assert inside["parse"] > 0.9 and not inside["answer"] and not inside["rebuild_index"]
    assert_spun(served, 0.15, "rebuild_index")
    whole = [row for row in served.rows("--region", "request") if row["name"] == "rebuild_index"]
    assert whole[0]["total_weight"] / 1e9 == seconds_in(served, "rebuild_index")
    three = served.rows("--region", "request", "--slowest", 3)
    assert three == served.rows("--region", "request", "--slowest", "0.1%")
    assert sum(row["total_samples"] for row in three if row["name"] == "answer") < 10
    assert any(row["name"] == "rebuild_index" for row in three)
    by_region = {row["name"]: row["self_samples"] for row in served.rows("--by", "region")}
    assert by_region["parse"] == served.report("--region", "parse")["total_samples"]
    assert sum(by_region.values()) == served.report()["total_samples"]


def test_every_command_takes_the_filters(served):
    samples = served.report("--region", "parse")["total_samples"]
    assert sum(served.stacks("--region", "parse").values()) == samples
    assert annotate("compute", served.path, "--region", "parse")["profile_samples"] == samples
    compared = scorch("diff", served.path, served.path, "--region", "parse", "--format", "json")
    assert "rebuild_index" not in compared.stdout and "compute" in compared.stdout


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--region", "reqest"], "--region request"),
        (["--slowest", "3"], "needs --region"),
        (["--region", "request", "--slowest", "0"], "'0'"),
        (["--region", "request", "--slowest", "101%"], "'101%'"),
    ],
)
def test_a_wrong_filter_is_explained(served, arguments, message):
    assert message in scorch("report", served.path, *arguments, status=2).stderr


def test_firefox_has_markers(served):
    threads = json.loads(scorch("export", served.path, "--format", "firefox").stdout)["threads"]
    (thread,) = [each for each in threads if "[exiting]" not in each["processName"]]
    markers = thread["markers"]
    names = [thread["stringArray"][name] for name in markers["name"]]
    assert [names.count(name) for name in ("request", "parse", "ready")] == [3000, 3000, 1]
    assert markers["phase"][names.index("ready")] == 0
    times = zip(markers["startTime"], markers["endTime"])
    longest = max(end - start for start, end in times if end)
    assert longest * 1e6 == pytest.approx(regions(served)["request"]["max_ns"], abs=1000)


def test_pprof_has_labels(served, tmp_path):
    path = tmp_path / "served.pb.gz"
    scorch("export", served.path, "-o", path)
    in_parse = pprof(path, "-top", "-tagfocus=region=parse")
    in_request = pprof(path, "-top", "-tagfocus=region=request")
    assert " parse" in in_parse and "rebuild_index" not in in_parse
    assert " parse" in in_request and "rebuild_index" in in_request


def test_the_viewer_has_a_tab_a_filter_and_lanes(page, served):
    page.view(export_page(served.path), "view=regions", viewport=TALL)
    assert [(row["Region"], row["Count"]) for row in table(page, "Regions")] == [
        ("request", "3,000"),
        ("parse", "3,000"),
    ]
    assert "rebuild_index" in page.text('table[aria-label="What the slowest did"]')
    page.click('a:text-is("the slowest")')
    slowest = regions(served)["request"]["slowest"]["count"]
    samples = served.report("--region", "request", "--slowest", slowest)["total_samples"]
    assert f"in {samples:,} samples" in page.text("#scope")
    page.go("view=timeline")
    lanes = [row["Thread"] for row in table(page, "Processes and threads")]
    assert all(any(name in lane for lane in lanes) for name in ("request", "parse", "ready"))


@pytest.mark.parametrize("options", [[], ["-A", "waits"]], ids=["plain", "waits"])
def test_pauses_are_exact_however_short(record, requests, options):
    recording = record(requests, "pauses", options=[*FAST, *options])
    samples = {row["name"]: row["total_samples"] for row in recording.rows()}
    assert samples["wanted"] >= 0.12 * 4000 / 2
    assert "unwanted" not in samples and "before" not in samples
    assert counts(recording) == {"wanted": 400}
    assert "paused-by-program" in warnings(recording)


def test_a_program_resumes_a_run_that_began_paused(record, requests):
    recording = record(requests, "pauses", options=["--paused", *FAST])
    assert set(recording.total_shares()) & {"before", "wanted", "unwanted"} == {"wanted"}
    assert counts(recording) == {"wanted": 400}


def test_no_markers(record, requests):
    recording = record(requests, "pauses", options=["--no-markers", *FAST])
    assert_spun(recording, 0.05, "before")
    refusal = scorch("report", recording.path, "--view", "regions", status=1)
    assert "no regions were recorded" in refusal.stderr


def test_misuse_is_counted_and_names_stay_text(record, requests):
    recording = record(requests, "faults")
    told = warnings(recording)
    assert "(44)" in told["regions-too-deep"]
    assert "(1)" in told["regions-never-begun"] and "(1)" in told["regions-never-ended"]
    assert "65,536" in told["regions-too-many-names"]
    rows = regions(recording)
    assert rows["deep"]["count"] == 256 and rows["x" * 255]["count"] == 1
    assert (rows["left open"]["count"], rows["left open"]["unfinished"]) == (0, 1)
    assert rows["[other names]"]["count"] == 70000 + 4 - 65536
    assert recording.total_shares("--region", "left open")["compute"] > 0
    longest = recording.report("--view", "longest")["rows"]
    assert [row["name"] for row in longest if row["unfinished"]] == ["left open"]
    shown = scorch("report", recording.path, "--view", "longest").stdout
    assert "unfinished region of at least" in shown
    for format in "text", "csv":
        arguments = "--view", "regions", "--format", format, "--region", "=\033[31m<b>\n"
        shown = scorch("report", recording.path, *arguments).stdout
        assert "31m<b>" in shown and "\033" not in shown and "\n=" not in shown


def test_a_program_never_waits_and_drops_are_counted(record, requests):
    recording = record(requests, "overflow", 2_500_000)
    found = counts(recording)
    assert found["all"] == 1
    assert f"({2_500_000 - found['step']:,})" in warnings(recording)["regions-dropped"]


def test_threads_and_forked_children(record, requests):
    recording = record(requests, "fork")
    assert counts(recording) == {"parent": 1, "in parent": 5000, "in child": 5000}
    assert not [code for code in warnings(recording) if code.startswith("regions")]


def test_no_system_call_is_made_as_an_ordinary_user(requests, may_profile):
    with ordinary_user() as user:
        assert counts(user.record(user.copy(requests), "sandbox")) == {"jailed": 1000}


def test_a_killed_recorder_turns_the_calls_off_and_leaves_an_open_region(
    requests, tmp_path, may_profile
):
    path = tmp_path / "killed.scorch"

    def has_region():
        return scorch("report", path, "--view", "regions", status=None).returncode == 0

    with running(SCORCH, "record", "-o", path, "--", requests, "orphan") as process:
        wait_until(has_region, "a piece of the open region")
        assert process.communicate("\n")[0] == "off\n"
    assert regions(Recording(path))["long"]["unfinished"] == 1


def test_a_region_outlasts_the_parts_of_a_session(requests, tmp_path, may_profile):
    def session(action, *words, **options):
        return scorch("session", action, "--dir", tmp_path / "session", *words, **options)

    path = tmp_path / "session.scorch"
    session("start", "--keep", "10s", "--", requests, "lasting")
    try:
        wait_until(lambda: "ended" in session("status", status=None).stdout, "the end")
    finally:
        session("stop", "-o", path)
    rows = regions(Recording(path))
    assert (rows["long"]["count"], rows["short"]["count"]) == (1, 12)
    assert rows["long"]["max_ns"] >= rows["short"]["total_ns"] >= 1_200_000_000


@pytest.mark.parametrize(
    "compiler",
    [["gcc", "-std=c99"], ["clang", "-std=c11"], ["g++", "-xc++"], ["gcc", "-static"]],
    ids=" ".join,
)
def test_the_header_needs_nothing_else(record, tmp_path, compiler):
    (tmp_path / "a.c").write_text(
        "#include <scorch.h>\nvoid end(void);\n"
        'int main(void) { scorch_region_begin("r"); end(); }\n'
    )
    (tmp_path / "b.c").write_text("#include <scorch.h>\nvoid end(void) { scorch_region_end(); }\n")
    strict = "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-DSCORCH_SHOW_WARNINGS"
    command = installed(compiler[0]), *compiler[1:], *strict, f"-I{INCLUDE}", "a.c", "b.c"
    subprocess.run(command, cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)
    assert counts(record(tmp_path / "a.out")) == {"r": 1}


def example(language):
    text = (INCLUDE.parent / "docs" / "regions.md").read_text()
    return text.split(f"```{language}\n")[1].split("```")[0]


def test_the_example_in_python(record):
    subprocess.run([sys.executable, "-c", example("python")], check=True)
    assert counts(record(sys.executable, "-c", example("python"))) == {"request": 1}


def test_the_example_in_rust(record, tmp_path):
    installed("rustc")
    (tmp_path / "main.rs").write_text(example("rust"))
    script = example("sh").replace("/usr/include", str(INCLUDE))
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    assert counts(record(tmp_path / "main")) == {"request": 1}


def test_itt(record, build, itt):
    recording = record(build("instrumented.c", *itt), options=FAST)
    assert_spun(recording, 0.05, "solve", "draw")
    assert "setup" not in recording.total_shares()
    assert counts(recording) == {"solve-phase": 1, "frames": 1, "download": 3, "save": 1}
    marks = recording.report("--view", "regions")["marks"]
    assert {mark["name"] for mark in marks} == {"solved", "tick"}
    in_frames = recording.total_shares("--region", "frames")
    assert in_frames["draw"] > 0.9 and not in_frames["solve"]
    assert "the painter of all frames" in [row["name"] for row in recording.rows("--by", "thread")]


def test_itt_under_vtune(build, itt, tmp_path, may_profile):
    program = build("instrumented.c", *itt)
    result = scorch("vtune", "-collect", "hotspots", "-r", tmp_path / "r", "--", program)
    assert "solve" in result.stdout.split() and "setup" not in result.stdout.split()


def test_llvms_openmp_tells_of_its_regions(record, build):
    recording = record(build("teams.cc", "-fopenmp", compiler="clang++"))
    assert recording.result.stdout == "400\n"
    (name,) = [name for name in counts(recording) if "$omp$parallel" in name]
    assert counts(recording)[name] == 10
    assert len(recording.rows("--by", "thread", "--region", name, "--focus", "step")) == 2


def test_tbb_names_its_threads(record, build):
    recording = record(build("teams.cc", "-DTBB", "-ltbb"))
    assert recording.result.stdout == "400\n"
    assert any("TBB" in row["name"] for row in recording.rows("--by", "thread"))


@needs_x86
def test_intels_jit_api(record, build, itt):
    recording = record(build("lined_jit.c", "-DINTEL", *itt), "intel", 0.05, options=FAST)
    assert_countdown_is_annotated(recording.path)


def test_a_plain_program_gets_nothing_loaded(record):
    assert (BUILD / "preload" / "libscorch-markers.so").exists()
    assert "scorch" not in record(shutil.which("cat"), "/proc/self/maps").result.stdout
