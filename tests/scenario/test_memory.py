"""-A memory on programs with known answers. The objects do not depend on the method."""

import csv
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import machine
import pytest
from harness import BUILD, WORKLOADS, Recording, scorch
from recorder import ordinary_user, running

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="-A memory needs x86-64")
COMPILERS = pytest.mark.parametrize("compiler", ["gcc", "clang"])
MEMORY = ["-A", "memory"]


def site(name, source="data_walks.c"):
    lines = (WORKLOADS / source).read_text().split("\n")
    (number,) = [n for n, line in enumerate(lines, 1) if f"/* site: {name} */" in line]
    return f"({source}:{number})"


def objects(recording, *arguments):
    return recording.report("--view", "memory", *arguments)["rows"]


def estimated(recording):
    report = recording.report("--view", "memory")
    if report["method"] != "estimated" and machine.samples_memory_accesses():
        pytest.skip("this processor samples memory accesses itself")
    assert report["method"] == "estimated"
    return report


@pytest.fixture
def walk(record, build):
    def record_walk(mode, *flags, compiler="gcc", seconds=0.4):
        program = build("data_walks.c", *flags, compiler=compiler)
        return record(program, mode, seconds, options=MEMORY)

    return record_walk


@COMPILERS
def test_callers_of_one_helper_are_different_objects(walk, compiler):
    rows = objects(walk("gather", compiler=compiler), "--focus", "^gather$")
    assert site("big") in rows[0]["object"] and rows[0]["object"].startswith("allocate (")
    assert (rows[0]["kind"], rows[0]["size"], rows[0]["pattern"]) == ("heap", 64 << 20, "random")
    for row in rows[1:]:
        assert row["kind"] != "heap" or site("small") in row["object"]


@COMPILERS
def test_each_line_has_its_own_stride(walk, compiler):
    top = objects(walk("matrix", compiler=compiler, seconds=0.8))[0]
    assert site("matrix") in top["object"]
    columns = next(line for line in top["lines"] if line["function"] == "walk_columns")
    assert (columns["pattern"], columns["stride"]) == ("strided", 32768)
    rows = {line["pattern"] for line in top["lines"] if line["function"] == "walk_rows"}
    assert rows <= {"sequential", None}


def test_of_two_strides_the_heavier_stands_for_the_object(walk):
    top = objects(walk("strides", seconds=0.8), "--focus", "^walk_by$")[0]
    assert (top["pattern"], top["stride"]) == ("strided", 4096) and "4096" in top["advice"]


@COMPILERS
def test_a_chase_is_named_with_its_field(walk, compiler):
    top = objects(walk("chase", compiler=compiler), "--focus", "^chase$")[0]
    assert site("nodes") in top["object"] and top["pattern"] == "pointer chase"
    assert [(field["name"], field["offset"]) for field in top["fields"]] == [("next", 40)]


def test_a_field_of_an_array_has_its_offset_in_the_element(record, build):
    program = build("../recordings/analyses.c", "-static", "-nostdlib")
    top = objects(record(program, options=MEMORY))[0]
    assert [(field["name"], field["offset"]) for field in top["fields"]] == [("value", 8)]


@COMPILERS
def test_the_loaded_value_does_not_name_the_object(walk, compiler):
    top = objects(walk("indirect", compiler=compiler), "--focus", "^total_weight$")[0]
    assert site("items") in top["object"]
    assert [field["name"] for field in top["fields"]] == ["kind"]


@pytest.mark.parametrize("packaged", [False, True], ids=["dwo", "dwp"])
@pytest.mark.parametrize("case", ["gcc -gdwarf-5", "gcc -gdwarf-4", "clang -gdwarf-5"])
def test_split_dwarf_gives_fields(record, tmp_path, case, packaged):
    if not shutil.which(case.split()[0]) or (packaged and not shutil.which("llvm-dwp")):
        pytest.skip("needs the compiler and llvm-dwp")
    # With a unit before it, the program's part of a package does not begin at 0.
    (tmp_path / "first.c").write_text("int f(int (*g)(void), int n) { return g() + g() * n; }")
    compiler = [*case.split(), "-O2", "-g", "-gsplit-dwarf"]
    for command in (
        [*compiler, "-c", "first.c", WORKLOADS / "data_walks.c"],
        [*compiler, "first.o", "data_walks.o", "-o", "walks"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    if packaged:
        parts = [tmp_path / "first.dwo", tmp_path / "data_walks.dwo"]
        if subprocess.run(["llvm-dwp", *parts, "-o", tmp_path / "walks.dwp"]).returncode:
            pytest.skip("llvm-dwp cannot package this compiler's files")
        for part in parts:
            part.unlink()
    for mode, field in ("global", "hits"), ("indirect", "kind"):
        recording = record(tmp_path / "walks", mode, 0.15, options=MEMORY)
        fields = [field["name"] for row in objects(recording) for field in row["fields"]]
        assert field in fields


@pytest.mark.parametrize("language, has_fields", [(0x0C, True), (0x0D, False)], ids=["C", "Ada"])
def test_an_array_that_counts_from_1_is_not_read_as_cs(record, tmp_path, language, has_fields):
    compile_c = ["gcc", "-O2", "-g", "-S", "-dA", "-o", "-", WORKLOADS / "data_walks.c"]
    code = subprocess.run(compile_c, capture_output=True, text=True, check=True).stdout
    code, count = re.subn(r"\.byte\s+\w+(?=\s+\S+ DW_AT_language\n)", f".byte {language}", code)
    assert count == 1
    (tmp_path / "walks.s").write_text(code)
    subprocess.run(["gcc", "walks.s", "-o", "walks"], cwd=tmp_path, check=True)
    top = objects(record(tmp_path / "walks", "global", 0.15, options=MEMORY))[0]
    assert (top["object"], bool(top["fields"])) == ("table", has_fields)


@pytest.mark.parametrize("case", ["g++ -gdwarf-5", "g++ -gdwarf-4", "clang++ -gdwarf-5"])
def test_each_kind_of_object_and_field_has_its_name(record, build, case):
    compiler, flag = case.split()
    program = build("data_kinds.cc", flag, compiler=compiler)
    recording = record(program, 0.04, options=MEMORY)
    estimated(recording)

    def hit(name):
        top = objects(recording, "--focus", f"^hit_{name}$")[0]
        return top["kind"], top["object"], [field["name"] for field in top["fields"]]

    fields = {"inherited": "inherited", "nested": "place.y", "tag": "tag", "bits": "high"}
    for name, field in {**fields, "atomic": "balance"}.items():
        assert hit(name) == ("global", "account", [field])
    (line,) = objects(recording, "--focus", "^hit_atomic$")[0]["lines"]
    assert line["function"] == "hit_atomic" and line["file"].endswith("data_kinds.cc")
    # The second block has the address of the first; the program fails if not.
    for name in "object", "owned", "first", "second", "grown", "moved":
        assert site(name, "data_kinds.cc") in hit(name)[1]
    assert hit("object")[2] == ["balance"]
    assert hit("owned")[2] == [], "the block has not the type of its owner"
    assert hit("file")[:2] == ("file", str(program))
    assert hit("stack")[:2] == ("stack", "[stack]")


def test_a_global_keeps_its_names_when_the_program_is_gone(record, build, tmp_path):
    program = Path(shutil.copy(build("data_walks.c"), tmp_path))
    recording = record(program, "global", 0.3, options=MEMORY)
    program.unlink()
    scorch("resolve", recording.path, status=None)
    top = objects(recording)[0]
    assert (top["object"], top["kind"], top["size"]) == ("table", "global", 32 << 20)
    assert [field["name"] for field in top["fields"]] == ["hits"]


def test_the_advice_for_nameless_variables_is_a_command_that_names_them(record, build, tmp_path):
    unstripped = build("data_walks.c")
    subprocess.run(["strip", unstripped, "-o", tmp_path / "stripped"], check=True)
    recording = record(tmp_path / "stripped", "global", 0.3, options=MEMORY)
    command = objects(recording)[0]["advice"].split("`")[1]
    scorch(*command.replace("DIR", str(unstripped.parent)).split()[1:])
    assert objects(recording)[0]["object"] == "table"


def test_a_static_variable_keeps_the_compilers_number_only_among_namesakes(record, build):
    recording = record(build("static_variables.c", compiler="gcc"), options=MEMORY)
    names = sorted(row["object"] for row in objects(recording, "--focus", "^hit_"))
    names = [name for name in names if name.startswith(("only", "twin"))]
    assert [re.sub(r"\d+", "N", name) for name in names] == ["only", "twin.N", "twin.N"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_fortrans_arrays_have_their_names(record, build, tmp_path, level):
    program = build("arrays.f90", level, "-fno-inline", f"-J{tmp_path}")
    rows = objects(record(program, options=MEMORY))
    lengths = {row["object"].split(" at ")[0]: row["size"] // 8 for row in rows if row["size"]}
    expected = {
        "grid::fixed": 100_000,
        "grid::east": 110_000,
        "grid::west": 120_000,
        "grid::air%heat": 130_000,
        "near": 140_000,
        "far": 150_000,
        "pool::first": 160_000,
        "pool::last": 170_000,
    }
    assert {name: length for name, length in lengths.items() if length >= 100_000} == expected


def test_the_program_keeps_all_four_debug_registers(record, build):
    program = build("debug_registers.c")
    bare = subprocess.run([program], capture_output=True, text=True)
    if bare.returncode == 77:
        pytest.skip("this machine gives a program no four debug registers")
    recording = record(program, options=MEMORY)
    assert recording.result.stdout == bare.stdout == "1 2 3 4\n" * 20
    assert objects(recording)[0]["object"] == "table"


def test_sequential_reads_are_not_blamed_on_memory(walk):
    top = objects(walk("divide"), "--focus", "^divide_all$")
    assert all(row["pattern"] in ("sequential", None) for row in top if row["kind"] == "heap")
    assert all("miss" not in row["advice"] for row in top if "levels" not in row)


def test_code_without_accesses_has_no_object(walk):
    report = estimated(walk("registers", seconds=0.2))
    assert report["total_samples"] > 100 and report["located_share"] < 0.05


def test_faults_have_their_code_and_object(walk):
    if "[always]" in machine.setting("/sys/kernel/mm/transparent_hugepage/enabled"):
        pytest.skip("huge pages leave few faults")
    recording = walk("gather", seconds=0.05)
    fault = recording.report("--view", "memory")["page_faults"][0]
    assert site("big") in fault["object"] and fault["function"]
    # One fault in 61 is sampled, and each CPU may be left with a part of that period.
    missed = 61 * (os.cpu_count() + recording.info()["lost_samples"])
    assert (64 << 20) / 4096 - missed <= fault["faults"] <= (64 << 20) / 4096 + 2 * 61
    assert site("big") in objects(recording, "--event", "page-faults")[0]["object"]


def test_every_format_says_that_it_is_an_estimate(walk):
    recording = walk("global", seconds=0.15)
    assert "levels" not in estimated(recording)["rows"][0]
    assert "estimated" in recording.result.stderr
    assert recording.report("--view", "sharing")["method"] == "estimated"
    for view in ("summary", "memory", "sharing"):
        assert "estimated" in scorch("report", recording.path, "--view", view).stdout
    table = scorch("report", recording.path, "--view", "memory", "--format", "csv").stdout
    assert {row["method"] for row in csv.DictReader(table.splitlines())} == {"estimated"}
    assert "cannot tell" in scorch("report", recording.path, "--view", "sharing").stdout


def test_the_heap_does_not_crowd_a_table_of_time(walk):
    path = walk("gather", seconds=0.05).path
    assert "heap-blocks" not in scorch("report", path, "--view", "flat").stdout


def test_merged_recordings_share_their_objects(walk):
    first, second = walk("gather", seconds=0.1), walk("gather", seconds=0.1)
    apart = [objects(recording)[0] for recording in (first, second)]
    both = objects(first, second.path)[0]
    assert site("big") in both["object"]
    assert both["samples"] == sum(row["samples"] for row in apart)


@pytest.mark.parametrize("seconds", [0.1, 0.4])
def test_a_static_program_has_mappings_and_says_so(walk, seconds):
    report = walk("gather", "-static", seconds=seconds).report("--view", "memory")
    assert report["rows"][0]["kind"] == "mapping" and report["rows"][0]["size"] >= 64 << 20
    assert "static" in report["heap_note"]
    assert not any("allocator's own work" in row["advice"] for row in report["rows"])


def test_attaching_gives_mappings_and_says_so(build, tmp_path, may_profile):
    with running(build("data_walks.c"), "chase", 60) as process:
        scorch("record", *MEMORY, "-p", process.pid, "-d", "1.5s", "-o", tmp_path / "p")
    report = Recording(tmp_path / "p").report("--view", "memory")
    assert report["rows"][0]["kind"] == "mapping" and "attached" in report["heap_note"]


def test_an_ordinary_user_gets_bursts_too(build, may_profile):
    with ordinary_user() as user:
        program = user.copy(build("data_walks.c"))
        user.scorch("record", *MEMORY, "--", program, "chase", 0.4)
        assert objects(Recording(user.folder / "profile.scorch"))[0]["pattern"] == "pointer chase"


def test_what_cannot_show_memory_says_what_can(record):
    plain = record("true")
    for view in ("memory", "sharing"):
        result = scorch("report", plain.path, "--view", view, "--format", "json", status=1)
        assert "record -A memory" in result.stderr
    assert "record -A memory" in scorch("stat", *MEMORY, "true", status=None).stderr


def test_the_collector_refuses_to_estimate(walk, tmp_path):
    estimated(walk("registers", seconds=0.01))
    collector = BUILD / "scorch-collect"
    result = scorch("record", *MEMORY, "true", program=collector, cwd=tmp_path, status=125)
    assert "no disassembler" in result.stderr and not (tmp_path / "profile.scorch").exists()


@pytest.fixture
def shared_lines(record, build):
    def record_neighbours(places, work, compiler="gcc"):
        if len(os.sched_getaffinity(0)) < 2:
            pytest.skip("sharing needs two CPUs")
        program = build("neighbours.c", compiler=compiler)
        report = record(program, places, work, 0.3, options=MEMORY).report("--view", "sharing")
        if report["parallel_windows"] < 10 or report["cannot_tell"]:
            machine.skip_if_busy()
        assert report["parallel_windows"] >= 10
        assert report["near_misses"] == [] and report["cannot_tell"] is None
        return report["rows"]

    return record_neighbours


@COMPILERS
@pytest.mark.parametrize("work", ["store", "atomic"])
def test_false_sharing_names_the_fields_to_move_apart(shared_lines, compiler, work):
    (line,) = shared_lines("adjacent", work, compiler)
    assert (line["object"], line["verdict"]) == ("counters", "false-sharing")
    assert line["offsets"] == [0, 8] and len(line["tids"]) == 2
    layout = [(part["field"], len(part["tids"])) for part in line["layout"]]
    assert layout == [("counters.first", 1), ("counters.second", 1), ("counters.unused", 0)]
    assert line["layout"][0]["lines"][0]["file"].endswith("neighbours.c")
    assert "counters.first and counters.second" in line["advice"]


@pytest.mark.parametrize("every", [10, 33, 100])
def test_diluted_stores_are_found_and_padded_ones_acquitted(record, build, every):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("sharing needs two CPUs")
    adjacent, padded = (
        record(build("diluted.c"), places, every, 0.3, options=MEMORY)
        for places in ("adjacent", "padded")
    )
    (line,) = adjacent.report("--view", "sharing")["rows"]
    assert (line["object"], line["verdict"]) == ("progress", "false-sharing")
    assert line["offsets"] == [0, 8]
    (finding,) = [one for one in adjacent.report()["findings"] if one["code"] == "false-sharing"]
    assert site("progress", "diluted.c") == f"({Path(finding['file']).name}:{finding['line']})"
    control = padded.report("--view", "sharing")
    assert (control["rows"], control["cannot_tell"]) == ([], None)
    assert control["examined_share"] > 0.9


def test_an_ordinary_user_finds_diluted_stores_too(build, may_profile):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("sharing needs two CPUs")
    with ordinary_user() as user:
        user.scorch("record", *MEMORY, "--", user.copy(build("diluted.c")), "adjacent", 100, 0.3)
        rows = Recording(user.folder / "profile.scorch").report("--view", "sharing")["rows"]
    assert [row["verdict"] for row in rows] == ["false-sharing"]


def test_the_advice_parts_whole_elements_of_an_array(record, build):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("sharing needs two CPUs")
    recording = record(build("tallies.c"), options=MEMORY)
    (line,) = recording.report("--view", "sharing")["rows"]
    assert "Move tallies[0] and tallies[1] into" in line["advice"]


def test_false_sharing_on_the_heap(shared_lines):
    (line,) = shared_lines("heap", "atomic")
    assert site("block", "neighbours.c") in line["object"] and line["verdict"] == "false-sharing"


@pytest.mark.parametrize("case", ["g++ -O2", "g++ -O0", "clang++ -O2"])
def test_a_vectors_elements_have_fields(record, build, case):
    compiler, level = case.split()
    program = build("containers.cc", level, compiler=compiler)
    recording = record(program, 0.08, "together", options=MEMORY)
    top = objects(recording, "--focus", "^count$")[0]
    assert site("pairs", "containers.cc") in top["object"]
    assert sorted(field["name"] for field in top["fields"]) == ["first.hits", "second.hits"]


def test_a_lock_that_a_jump_can_bypass_counts_only_if_it_runs(record, build):
    taken, skipped = (
        [row["object"] for row in objects(record(build("bypass.c"), way, options=MEMORY))]
        for way in ("taken", "skipped")
    )
    assert taken[0] == "counter" and "counter" not in skipped


def test_threads_on_one_cpu_do_not_prove_that_there_is_no_sharing(record, build):
    program = build("containers.cc", "-O2", compiler="g++")
    recording = record(program, 0.25, "together", options=MEMORY)
    report = recording.report("--view", "sharing")
    assert report["rows"] == [] and "at once" in report["cannot_tell"]
    (miss,) = report["near_misses"]
    assert miss["kind"] == "never-at-once" and site("pairs", "containers.cc") in miss["object"]
    assert "cannot tell" in scorch("report", recording.path, "--view", "sharing").stdout


def test_neighbours_that_malloc_happened_to_split_are_pointed_out(record, build):
    program = build("containers.cc", "-O2", compiler="g++")
    report = record(program, 0.25, "split", options=MEMORY).report("--view", "sharing")
    (miss,) = report["near_misses"]
    assert report["rows"] == [] and miss["kind"] == "split-by-chance"
    assert site("split", "containers.cc") in miss["object"] and "16 apart" in miss["advice"]


@COMPILERS
def test_true_sharing(shared_lines, compiler):
    (line,) = shared_lines("same", "atomic", compiler)
    assert (line["object"], line["verdict"], line["offsets"]) == ("counters", "true-sharing", [0])


@COMPILERS
@pytest.mark.parametrize("case", ["padded store", "padded atomic", "adjacent read"])
def test_the_controls_raise_no_alarm(shared_lines, compiler, case):
    assert shared_lines(*case.split(), compiler) == []


def test_real_pebs_samples_decode_as_perf_does():
    path = Path(os.environ.get("SCORCH_PERF_DATA", "perf-data"), "perf.data.weight_struct")
    if not path.exists() or not shutil.which("perf"):
        pytest.skip("needs perf, and perf.data.weight_struct in the folder $SCORCH_PERF_DATA")
    script = ["perf", "script", "-f", "-i", path, "-F", "addr,data_src,weight"]
    levels = {"L1": "L1", "LFB": "fill-buffer", "L2": "L2", "L3": "L3"}
    theirs = [
        [
            line.split()[0],
            line.split()[-1],
            levels[re.search(r"LVL (\w+)", line)[1]],
            *(str(int(word in line)) for word in ("TLB L2 miss", "HitM", "Remote")),
        ]
        for line in subprocess.check_output(script, text=True).splitlines()
    ]
    ours = scorch(path, program=BUILD / "tests" / "data_source_helper").stdout.splitlines()
    assert len(theirs) == 14 and sorted(line.split() for line in ours) == sorted(theirs)
    report = Recording(path).report("--view", "memory")
    assert "perf" in report["heap_note"] and len(report["rows"]) == 5
    assert all("too few samples" in row["advice"] for row in report["rows"])
