"""The loops view, --by loop, the finding, and where a timer's samples are charged."""

import json
import platform
import re
import shutil
import subprocess

import pytest
from annotating import annotate
from browser import export_page
from harness import BUILD, WORKLOADS, Recording, scorch
from panes import same_share, table
from recorder import FAST
from tolerance import sampled_seconds

ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it is of x86-64 code")
OBSTACLES = {
    "scale": [],
    "mix": [],
    "divide": ["division"],
    "root": ["call", "square-root", "branch"],
    "sines": ["call"],
    "dot": ["reduction"],
    "columns": ["stride"],
    "smooth": ["dependency"],
    "scatter": ["indirect-access"],
    "hash": ["dependency"],
    "walk": ["pointer-chase"],
}
FUNCTIONS = [*OBSTACLES, "stencil"]
ARM = "aarch64-linux-gnu-gcc"


def line_of(comment, source="loops.c"):
    lines = (WORKLOADS / source).read_text().split("\n")
    return 1 + next(i for i, line in enumerate(lines) if f"/* {comment} */" in line)


def loops(recording, *options):
    return recording.report("--view", "loops", *options)["rows"]


def loop_at(rows, comment):
    return next(row for row in rows if row["line"] == line_of(comment))


def symbols(program):
    text = subprocess.run(["readelf", "-sW", program], capture_output=True, text=True).stdout
    rows = [row for row in map(str.split, text.splitlines()) if len(row) == 8 and row[0] != "Num:"]
    return {row[7]: (int(row[1], 16), int(row[2], 0)) for row in rows}


def sampled_at(program, addresses, path):
    """A recording, not yet resolved, that has one sample at each address."""
    lines = "".join(f"{address:x}\n" for address in addresses)
    scorch("make", path, program, program=BUILD / "tests" / "names_helper", input=lines)
    return Recording(path)


def every_loop(program, folder):
    found = symbols(program)
    spans = [range(start, start + size) for start, size in map(found.get, FUNCTIONS)]
    return loops(sampled_at(program, [at for span in spans for at in span], folder / "all.scorch"))


@pytest.fixture(scope="module")
def scalar(tmp_path_factory, build, may_profile):
    """Of a program that is gone."""
    folder = tmp_path_factory.mktemp("loops")
    program = shutil.copy(build("loops.c", "-fno-tree-vectorize", "-lm"), folder / "loops")
    scorch("record", *FAST, "-o", folder / "run.scorch", "--", program, *OBSTACLES)
    program.unlink()
    return Recording(folder / "run.scorch")


def test_each_loop_has_its_function_line_and_time(scalar):
    rows = loops(scalar)
    flat = {row["name"]: row for row in scalar.rows()}
    for name in OBSTACLES:
        row = loop_at(rows, name)
        assert (row["function"], row["file"]) == (name, str(WORKLOADS / "loops.c"))
        assert (row["vectorised"], row["vector_bits"]) == (False, None)
        assert 0.8 * flat[name]["total_samples"] < row["samples"] <= flat[name]["total_samples"]
    assert [row["share"] for row in rows] == sorted((row["share"] for row in rows), reverse=True)
    assert sum(row["share"] for row in rows) < 1.0001


def test_loops_are_nested(scalar):
    rows = loops(scalar)
    inner, outer = loop_at(rows, "columns"), loop_at(rows, "each column")
    assert (inner["parent"], inner["depth"], outer["innermost"]) == (outer["id"], 1, False)
    assert outer["total_share"] == pytest.approx(outer["share"] + inner["share"], abs=1e-4)
    text = scorch("report", scalar.path, "--by", "loop").stdout
    assert re.search(rf"%  loops.c:{outer['line']}-.*\n.*%    loops.c:{inner['line']}-", text)


def test_by_loop_sets_loops_among_the_functions(scalar):
    inner = loop_at(loops(scalar), "columns")
    tree = scalar.report("--view", "tree", "--by", "loop", "--focus", "columns")["rows"]
    names = [row["name"] for row in tree]
    assert names[names.index("columns") + 2] == inner["name"]
    (flat,) = [row for row in scalar.rows("--by", "loop") if row["name"] == inner["name"]]
    assert (flat["line"], flat["self_share"]) == (inner["line"], inner["self_share"])


def test_annotate_gives_the_total_of_each_loop(scalar):
    listing = annotate("sines", scalar.path)
    assert loop_at(listing["loops"], "sines")["total_samples"] == (
        loop_at(loops(scalar), "sines")["samples"]
    )
    text = scorch("annotate", "dot", scalar.path).stdout
    assert re.search(rf"%  loops.c:{line_of('dot')}-\d+  scalar: reduction", text)


@pytest.mark.parametrize("compiler", ["gcc", "clang", ARM])
def test_what_stands_in_the_way(build, tmp_path, compiler):
    flags = ["-fno-tree-vectorize", "-fno-tree-slp-vectorize", "-fno-unroll-loops", "-lm"]
    rows = every_loop(build("loops.c", *flags, compiler=compiler), tmp_path)
    found = {name: loop_at(rows, name)["obstacles"] for name in OBSTACLES}
    found["root"] = [obstacle for obstacle in found["root"] if obstacle != "early-exit"]
    assert found == OBSTACLES
    assert loop_at(rows, "columns")["stride_bytes"] == 256
    assert {row["vectorised"] for row in rows} == {False}


@pytest.mark.parametrize(
    "compiler, flag, bits",
    [
        pytest.param("gcc", "-march=x86-64", 128, marks=ON_X86),
        pytest.param("clang", "-march=x86-64-v3", 256, marks=ON_X86),
        pytest.param("gcc", "-march=x86-64-v4", 512, marks=ON_X86),
        (ARM, "-march=armv8-a", 128),
        (ARM, "-march=armv8.2-a+sve", None),
    ],
)
def test_vector_loops_have_their_width(build, tmp_path, compiler, flag, bits):
    program = build("loops.c", "-O3", flag, "-fno-math-errno", "-lm", compiler=compiler)
    rows = every_loop(program, tmp_path)
    for name in ("scale", "mix", "divide", "root", "stencil"):
        own = [row for row in rows if row["line"] == line_of(name)]
        widths = [row["vector_bits"] for row in own if row["vectorised"]]
        assert widths and max(widths, key=lambda width: width or 0) == bits, name
        assert all(row["vectorised"] or row["has_vector_copy"] for row in own), name
    for name in ("sines", "smooth", "hash", "walk"):
        assert loop_at(rows, name)["vectorised"] is False, name


@ON_X86
def test_the_processor_s_width_is_recorded(scalar):
    with open("/proc/cpuinfo") as file:
        flags = file.read().split()
    bits = 512 if "avx512f" in flags else 256 if "avx" in flags else 128
    assert scalar.report("--view", "loops")["processor_vector_bits"] == bits


def scalar_loops(recording, name):
    findings = recording.report("--focus", f"^{name}$")["findings"]
    return [finding for finding in findings if finding["code"] == "scalar-loop"]


@pytest.mark.parametrize(
    "name, advice",
    [("scale", "-O3"), ("dot", "reduction"), ("columns", "Swap"), ("root", "-fno-math-errno")],
)
def test_a_loop_that_could_be_vectorised_is_a_finding(scalar, name, advice):
    (finding,) = scalar_loops(scalar, name)
    assert (finding["function"], finding["line"]) == (name, line_of(name))
    assert advice in finding["advice"]


@pytest.mark.parametrize("name", ["smooth", "scatter", "hash", "walk"])
def test_a_loop_that_could_not_is_none(scalar, name):
    assert scalar_loops(scalar, name) == []


def test_following_the_advice_ends_the_finding(build, record):
    mended = record(build("loops.c", "-O3", "-ffast-math", "-lm"), "dot", "root", options=FAST)
    for name in ("dot", "root"):
        assert scalar_loops(mended, name) == []
        assert loops(mended, "--focus", name)[0]["vectorised"] is True


def test_a_profile_without_machine_code_is_refused(tmp_path):
    (tmp_path / "run.folded").write_text("main;work 5\n")
    result = scorch("report", tmp_path / "run.folded", "--view", "loops", status=None)
    assert result.returncode and "machine code" in result.stderr


def test_the_page_has_the_same_loops(scalar, page):
    rows = loops(scalar)
    page.view(export_page(scalar.path), "view=loops")
    shown = table(page, "Loops")
    assert len(shown) >= len(OBSTACLES)
    for cells, row in zip(shown[: len(OBSTACLES)], rows):
        assert cells["Loop"] == f"{row['function']} loops.c:{row['line']}"
        assert (cells["Runs as"], cells["In the way"]) == (row["form"], row["in_the_way"])
        assert same_share(cells["Share"], row["share"])


@ON_X86
@pytest.mark.parametrize("options", [[], ["--no-resolve"]], ids=["resolved", "unresolved"])
def test_a_slow_instruction_gets_its_own_samples(build, record, options):
    recording = record(build("late_samples.c"), options=[*FAST, *options])
    copy = shutil.copy(recording.path, recording.path.with_name("copy.scorch"))
    twice = scorch("report", recording.path, copy, "--view=flat", "--by=line", "--format=json")
    for top in (recording.rows("--by", "line")[0], json.loads(twice.stdout)["rows"][0]):
        assert (top["name"], top["line"]) == ("slow_division", line_of("slow", "late_samples.c"))
    time = recording.info()["cpu_time"]["total_ns"] / 1e9
    assert sum(row["self_weight"] for row in recording.rows()) / 1e9 == (
        sampled_seconds(time, recording)
    )


@ON_X86
@pytest.mark.parametrize("flags", [["-fpie", "-pie"], ["-fno-pie", "-no-pie"]], ids=["pie", "abs"])
def test_a_sample_moves_only_where_one_instruction_can_have_run_before(build, tmp_path, flags):
    program = build("joins.c", "-O1", *flags)
    charged = {
        "straight": "before straight",
        "in_case": "before in_case",
        "returned": "returned",
        "fallen_into": "fallen_into",
        "loop_head": "loop_head",
    }
    for label, comment in charged.items():
        recording = sampled_at(program, [symbols(program)[label][0]], tmp_path / "one.scorch")
        assert recording.rows("--by", "line")[0]["line"] == line_of(comment, "joins.c"), label
