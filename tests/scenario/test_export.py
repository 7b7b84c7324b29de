"""Every export holds what `scorch report` shows, as the program that reads it sees it."""

import contextlib
import csv
import gzip
import io
import json
import os
import pty
import re
import shutil
import subprocess
import tempfile
import zlib
from collections import Counter
from xml.etree import ElementTree

import pytest
from browser import WEB
from export_readers import READERS, SVG, pprof, read_callgrind, read_pprof, run
from harness import BUILD, SCORCH, Recording, scorch
from pytest import approx
from ssh_targets import wait_until

# As they are in the binary, and as every export spells them.
ODD_NAMES = {
    b"(12)": "(12)",
    b"a\nfn=(1) b\r": "a\\x0afn=(1) b\\x0d",
    b"</title><script>alert(1)</script>": "</title><script>alert(1)</script>",
    b"]]>&amp;\"'\\": "]]>&amp;\"'\\",
    b"\xff\xc0 \x1b[2J": "\\xff\\xc0 \\x1b[2J",
    "計算\u202e".encode(): "計算\\xe2\\x80\\xae",
    b"=cmd|' /C calc'!A0": "=cmd|' /C calc'!A0",
    b"+1;-2,=3": "+1;-2,=3",
    b"@SUM(1)": "@SUM(1)",
    b"f<g<int> >(char)": "f<g<int> >(char)",
}
BY_KEYS = "function", "line", "file", "module", "thread", "process", "cpu", "rank"
every_format = pytest.mark.parametrize("format", READERS)


@pytest.fixture(scope="module")
def odd_program(build, tmp_path_factory):
    content = build("faulting_calls.c").read_bytes()
    changes = {b"replace_this_function_with_odd_name_%d" % i: n for i, n in enumerate(ODD_NAMES)}
    changes[b"replace_this_file_with_an_odd_name.c"] = b"=(7)\n<&\xff.c"
    changes[b"replace_thread_"] = b"-1+\"<b>\n\xff"
    for old, new in changes.items():
        assert old in content
        content = content.replace(old, new.ljust(len(old), b"\0"))
    program = tmp_path_factory.mktemp("odd") / "@<odd>\n(3)"
    program.write_bytes(content)
    program.chmod(0o755)
    return program


@pytest.fixture(scope="module")
def recorded(odd_program, may_profile):
    def record(name, *options):
        path = odd_program.with_name(name)
        if not path.exists():
            scorch("record", "-o", path, *options, "--", odd_program)
        return path

    return record


@pytest.fixture
def faults(recorded):
    return recorded("faults", "-e", "faults", "-c", 1)


@pytest.fixture
def waits(recorded):
    return recorded("waits", "-A", "waits")


@pytest.fixture
def heap(recorded):
    return recorded("heap", "-A", "memory")


@pytest.fixture
def generate(tmp_path):
    def generate_recording(name="generated", **options):
        options = {"samples": 600, "stacks": 40, "functions": 30, "threads": 3, **options}
        words = [word for key, value in options.items() for word in (f"--{key}", value)]
        scorch(tmp_path / name, *words, program=BUILD / "tests" / "generate_recording")
        return tmp_path / name

    return generate_recording


@pytest.fixture
def export(tmp_path):
    def export_file(format, *arguments):
        path = tmp_path / f"out.{format}"
        scorch("export", "--format", format, "-o", path, *arguments)
        return path

    return export_file


def reported(*arguments):
    """The flat report, and its weights by name."""
    report = json.loads(scorch("report", "--view=flat", "--format=json", *arguments).stdout)
    spelling = {odd.decode(errors="backslashreplace"): name for odd, name in ODD_NAMES.items()}
    own, inclusive = Counter(), Counter()
    names = Counter(row["name"] for row in report["rows"])
    for row in report["rows"]:
        name = spelling.get(row["name"], row["name"])
        own[name] += row["self_weight"]
        if names[row["name"]] == 1:  # the totals of namesakes may overlap
            inclusive[name] = row["total_weight"]
    return report, +own, inclusive


def assert_equals_report(reading, *arguments, any_unit=False):
    report, own, inclusive = reported(*arguments)
    scale = report["total_weight"] / reading.whole if any_unit else 1
    exactly = {"rel": 1e-9 if any_unit else 0, "abs": 0}
    assert reading.whole * scale == approx(report["total_weight"], **exactly)
    assert {name: n * scale for name, n in (+reading.own).items()} == approx(own, **exactly)
    found = {name: reading.inclusive[name] * scale for name in inclusive}
    assert found == approx(inclusive, **exactly)
    for warning in report["warnings"]:
        assert warning in reading.notes


def check(export, format, *arguments):
    reading = READERS[format](export(format, *arguments))
    assert_equals_report(reading, *arguments, any_unit=format == "firefox")
    return reading


@every_format
def test_recursion_inlining_and_odd_names(export, faults, format):
    reading = check(export, format, faults)
    assert reading.own.most_common(1) == [("touch", 300)]
    assert 300 <= reading.inclusive["ping"] < 330 and 270 <= reading.inclusive["pong"] < 300
    assert all(reading.own[name] >= 1 for name in ODD_NAMES.values())


@every_format
def test_filters(export, faults, format):
    reading = check(export, format, faults, "--no-inline", "--focus", "^pong$")
    assert "touch" not in reading.inclusive and 270 <= reading.own["ping"] < 300
    assert format == "speedscope" or "passes the filters" in reading.notes


@every_format
def test_merged_files_with_unequal_weights_and_warnings(export, generate, format):
    files = [generate(f"rank{n}", rank=n, host=n, weights=1, truncated=50, lost=9) for n in (0, 1)]
    reading = check(export, format, *files)
    assert "were lost" in reading.notes and "truncated" in reading.notes
    share = reading.inclusive["[truncated]"] / reading.whole
    assert share == approx(100 / 1300, rel=1 / 30)  # no weight is further from the mean
    assert "were lost" in scorch("export", *files, "--format", format, "-o", os.devnull).stderr


@every_format
def test_waits_weigh_their_time(export, waits, format):
    reading = check(export, format, waits, "--event", "wall")
    assert reading.whole >= (20 if format == "firefox" else 20e6)


@every_format
def test_allocations_weigh_their_bytes(export, heap, format):
    reading = check(export, format, heap, "--event", "heap-bytes", "--focus", "^ping$")
    assert reading.inclusive["pong"] == reading.whole - 1000 - 30 * os.sysconf("SC_PAGE_SIZE")


def test_units_are_named(export, waits, heap, faults):
    for arguments, units in [
        ((waits, "--event=wait"), ("nanoseconds", "tracing-ms", "wait/nanoseconds", "wait_ns")),
        ((heap, "--event=heap-bytes"), ("bytes", "bytes", "heap-bytes/bytes", "heap_bytes")),
        ((faults,), ("none", "samples", "samples/count faults/count", "Samples faults")),
    ]:
        speedscope = json.loads(export("speedscope", *arguments).read_text())
        firefox = json.loads(export("firefox", *arguments).read_text())
        in_pprof = pprof(export("pprof", *arguments), "-raw")
        assert units == (
            speedscope["profiles"][0]["unit"],
            firefox["threads"][0]["samples"]["weightType"],
            re.search(r"^Samples:\n(.*)\[dflt\]", in_pprof, re.M)[1],
            re.search(r"^events: (.*)", export("callgrind", *arguments).read_text(), re.M)[1],
        )


def test_pprof_and_callgrind_hold_every_event(export, faults, generate):
    files = faults, generate(lost=9)
    in_pprof, in_callgrind = export("pprof", *files), export("callgrind", *files)
    assert "Type: faults" in pprof(in_pprof, "-top")
    for event, column in ("faults", "faults"), ("cpu-clock", "cpu_clock_ns"):
        report, own, _ = reported(*files, "--event", event)
        for reading in (
            read_pprof(in_pprof, f"-sample_index={event}"),
            read_callgrind(in_callgrind, column),
        ):
            assert (reading.whole, +reading.own) == (report["total_weight"], own)
            assert "cpu-clock: 1.5% of the samples (9) were lost" in reading.notes
            assert "leaves out" not in reading.notes


def test_pprof_has_inlines_lines_build_ids_and_labels(export, faults, odd_program, generate):
    path = export("pprof", faults)
    top = pprof(path, "-top", "-lines")
    assert re.search(r"300 .* touch \S+/faulting_calls.c:22 \(inline\)", top)
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", odd_program))[1]
    assert f"File: @<odd>\\x0a(3)\nBuild ID: {build_id}\n" in top

    address = re.search(r"300 .* ([0-9a-f]{16}) touch", pprof(path, "-top", "-addresses"))[1]
    assert "faulting_calls.c:22" in run("addr2line", "-e", odd_program, address)

    (thread,) = [row for row in Recording(faults).rows("--by=thread") if row["tid"] != row["pid"]]
    assert '-1+"<b>\\x0a\\xff' in pprof(path, "-tags")
    assert sum(read_pprof(path, f"-tagfocus=tid={thread['tid']}").own.values()) == approx(
        thread["self_weight"]
    )
    ranks = export("pprof", generate("a", rank=0), generate("b", rank=1, samples=200))
    assert sum(read_pprof(ranks, "-tagfocus=rank=0", "-sample_index=samples").own.values()) == 600


def test_callgrind_has_lines_and_calls_but_no_counts_of_calls(export, faults):
    path = export("callgrind", faults)
    text = run("callgrind_annotate", "--show-percs=no", "--show=Samples", path, cwd=path.parent)
    assert re.search(r"^ *300 .* the line that faults", text, re.M)
    assert re.search(r"pong\(rounds\);\n *2\d\d  => \S+:pong \(1x\)", text)
    assert "Calls: not counted" in text


@contextlib.contextmanager
def firefox_profiler(path):
    """The Firefox Profiler's own command line. Its `load` gives the server half a second to start,
    so this starts the server itself."""
    program = WEB / "node_modules" / ".bin" / "profiler-cli"
    if not program.exists():
        pytest.skip("profiler-cli is not installed; run tools/install-web-tools")
    if int(run("node", "-p", "parseInt(process.versions.node)")) < 20:
        pytest.skip("profiler-cli needs a newer Node.js")
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": folder}

        def ask(*words):
            command = [program, *words, "--session", "test", "--json"]
            return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")

        server = subprocess.Popen([program, "--daemon", path, "--session", "test"], env=environment)
        try:
            # A question that comes too early removes the session as stale.
            wait_until(lambda: os.path.exists(f"{folder}/test.json") or server.poll() is not None)
            wait_until(lambda: ask("status").returncode == 0 or server.poll() is not None)
            yield lambda *words: json.loads(ask(*words).stdout)
        finally:
            server.kill()
            server.wait()


def test_the_firefox_profiler_reads_it(export, faults):
    report, own, inclusive = reported(faults)
    with firefox_profiler(export("firefox", faults)) as ask:
        functions = ask("thread", "functions", "--thread", "t-0,t-1", "--limit", "999")["functions"]
        meta = json.dumps(ask("profile", "meta"))
    found = Counter()
    for function in functions:
        found[function["name"]] += function["selfSamples"]
    assert +found == own and found.most_common(1) == [("touch", 300)]
    totals = {function["name"]: function["totalSamples"] for function in functions}
    assert {name: totals[name] for name in inclusive} == inclusive
    assert f"from {report['total_samples']} samples" in meta


def test_firefox_keeps_merged_threads_apart(export, generate):
    threads = json.loads(export("firefox", generate("a"), generate("b")).read_text())["threads"]
    assert len({thread["tid"] for thread in threads}) == 6
    assert Counter(thread["pid"] for thread in threads) == {"1000": 3, "1000.1": 3}
    assert sum(sum(thread["samples"]["threadCPUDelta"]) for thread in threads) == 1200 * 10**6


def test_speedscope_reads_it(export, faults, page):
    release = WEB / "node_modules" / "speedscope" / "dist" / "release"
    main = max(Recording(faults).rows("--by=thread"), key=lambda row: row["self_samples"])
    page.open((release / "index.html").as_uri())
    page.run("await page.setInputFiles('#file', arg)", str(export("speedscope", faults)))
    page.run("await page.getByText('Sandwich').click()")
    rows = page.run(
        "await page.getByText('touch', {exact: true}).waitFor();"
        "return page.locator('tr', {hasText: 'touch'}).allInnerTexts()"
    )
    share = f"({100 * 300 / main['self_samples']:.0f}%)"
    assert rows[0].split() == ["300", share, "300", share, "touch"]


def test_speedscope_sums_by_stack_what_is_too_long_to_list(generate, tmp_path):
    recording, out = generate(samples=300_000, depth=200), tmp_path / "speedscope.json"
    assert "Time Order view means nothing" in scorch("export", recording, "-o", out).stderr
    assert out.stat().st_size < 1e6 and "not in time order" in out.read_text()
    assert_equals_report(READERS["speedscope"](out), recording)


WIDTHS = """[...document.querySelectorAll('#frames rect')].map((rect) =>
    [rect.textContent.split('\\n')[0], rect.getBoundingClientRect().width])"""


def widest(page):
    """By name, as a share of the graph."""
    widths = sorted(page.evaluate(WIDTHS), key=lambda pair: pair[1])
    return {name: width / widths[-1][1] for name, width in widths}


def test_the_flame_graph_zooms_and_searches_in_chromium(export, faults, page):
    report, _, inclusive = reported(faults)
    share = {name: weight / report["total_weight"] for name, weight in inclusive.items()}
    page.open(export("svg", faults).as_uri())
    assert set(ODD_NAMES.values()) <= set(widest(page))
    assert widest(page)["ping"] == approx(share["ping"], abs=0.002)

    page.run("await page.keyboard.press('/'); await page.keyboard.type('^p[io]ng$')")
    assert page.texts("#found") == [f"Matches: {100 * share['ping']:.1f}% of all"]
    page.run("await page.fill('#search', 'f<g<int> >(char')")
    assert [text.split("\n")[0] for text in page.texts(".match")] == ["f<g<int> >(char)"]

    markup = "</title><script>alert(1)</script>"
    page.run("await page.locator('#frames rect', {hasText: arg}).first().click()", markup)
    assert widest(page)[markup] == approx(1, abs=0.002) and widest(page)["ping"] == 0
    assert markup in page.texts("#labels text")
    page.run("await page.keyboard.press('Escape')")
    assert widest(page)["ping"] == approx(share["ping"], abs=0.002) and not page.texts(".match")


def test_the_flame_graph_needs_no_script(export, generate, page):
    page.open(export("svg", generate(lost=9)).as_uri(), javaScriptEnabled=False)
    assert {"main", "hot"} <= set(page.texts("#labels text"))
    assert widest(page)["hot"] == approx(0.25, abs=0.002)
    assert any("were lost" in note for note in page.texts(".note"))


def test_the_flame_graph_marks_what_it_leaves_out(generate, tmp_path):
    recording = generate(samples=40_000, stacks=20_000, functions=2000)
    out = tmp_path / "large.svg"
    assert "only the 20,000 widest frames" in scorch("export", recording, "-o", out).stderr
    root = ElementTree.parse(out).getroot()
    assert len(root.findall(f".//{SVG}rect[@data-start]")) - len(
        root.findall(f".//{SVG}rect[@class='left-out']")
    ) == 1 + 20_000
    reading, (_, own, _) = READERS["svg"](out), reported(recording)
    assert "20,000 widest" in reading.notes and reading.own["hot"] == own["hot"]
    assert all(n <= own[name] for name, n in reading.own.items() if not name.endswith("left out]"))


def folded(*arguments):
    result = scorch("export", "--format", "folded", *arguments)
    return sum(int(line.rsplit(" ", 1)[1]) for line in result.stdout.splitlines()), result.stderr


def test_folded_counts_are_samples_unless_they_say_otherwise(generate, recorded, waits, heap):
    assert folded(generate()) == (600, "")
    cycles = generate("cycles", weights=1)
    assert folded(cycles) == (600, "")  # their weights differ too little to matter
    rates = [recorded(f"every{period}", "-e", "faults", "-c", period) for period in (1, 100)]
    count, warnings = folded(*rates)
    assert count == reported(*rates)[0]["total_samples"]
    assert "differ in weight" in warnings and "--weights" in warnings
    for arguments, options, unit, divisor in [
        ((cycles,), ["--weights"], "events of cycles", 1),
        ((waits, "--event=wall"), ["--weights"], "microseconds of wall", 1000),
        ((waits, "--event=wait-count"), [], "events of wait-count", 1),
        ((heap, "--event=heap-bytes"), [], "bytes of heap-bytes", 1),
    ]:
        count, warnings = folded(*arguments, *options)
        assert count == approx(reported(*arguments)[0]["total_weight"] / divisor, abs=0.5)
        assert f"the counts are {unit}, not samples" in warnings


@pytest.mark.parametrize("rate, period", [(("-F", 500), 2_000_000), (("-c", 250_000), 250_000)])
def test_folded_waits_are_samples_at_the_recordings_rate(recorded, rate, period):
    recording = recorded(f"waits{period}", "-A", "waits", *rate)
    count, warnings = folded(recording, "--event=wall")
    assert count == approx(reported(recording, "--event=wall")[0]["total_weight"] / period, abs=0.5)
    assert count and "one sample for each" in warnings and "--weights" in warnings


@pytest.mark.parametrize(
    "name, format",
    [
        ("a.folded", "folded"),
        ("a.pb.gz", "pprof"),
        ("callgrind.out.12", "callgrind"),
        ("callgrind.out.SVG", "svg"),
        ("a.speedscope.json", "speedscope"),
        ("a.firefox.json.gz", "firefox"),
    ],
)
def test_the_name_tells_the_format(export, generate, tmp_path, name, format):
    recording = generate()
    scorch("export", recording, "-o", tmp_path / name)
    content = (tmp_path / name).read_bytes()
    if name.endswith(".json.gz"):
        content = gzip.decompress(content)
    assert content == export(format, recording).read_bytes()


def test_wrong_usage_names_the_next_step(generate, tmp_path):
    recording = generate()
    refusal = scorch("export", recording, "-o", tmp_path / "a.json", status=2).stderr
    assert "does not tell the format" in refusal and "profile.speedscope.json" in refusal
    assert not (tmp_path / "a.json").exists()
    assert "only for folded" in scorch("export", "--format=svg", "--weights", status=2).stderr

    ours, theirs = pty.openpty()
    command = [SCORCH, "export", recording, "--format=pprof"]
    result = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, encoding="utf-8")
    os.close(ours)
    os.close(theirs)
    assert result.returncode == 2 and "-o profile.pb.gz" in result.stderr
    assert gzip.decompress(subprocess.run(command, capture_output=True, check=True).stdout)


@every_format
def test_a_full_disk_is_an_error(generate, format):
    result = scorch("export", generate(), "--format", format, "-o", "/dev/full", status=1)
    assert "No space left" in result.stderr


def test_no_input_is_overwritten(tmp_path):
    stacks, link = tmp_path / "a.folded", tmp_path / "link.svg"
    stacks.write_text("main;work 3\n")
    link.symlink_to(stacks)
    for out in stacks, link:
        assert "would be overwritten" in scorch("export", stacks, "-o", out, status=1).stderr
    assert stacks.read_text() == "main;work 3\n"


def assert_no_formula(text):
    """Whether the spreadsheet parts cells at commas or, as in many countries, at semicolons."""
    for delimiter in ",;\t":
        for row in csv.reader(io.StringIO(text), delimiter=delimiter):
            for cell in row:
                assert not re.match(r"\s*[=+@-]", cell) or re.fullmatch(r"-[\d.e-]+", cell), row


def test_no_name_becomes_a_formula_in_any_csv(faults, waits, heap, tmp_path):
    named = shutil.copy(faults, tmp_path / "=A1")
    tables = [["report", "=A1", "--view=flat", f"--by={key}"] for key in BY_KEYS]
    tables += [["report", named, f"--view={view}"] for view in ("summary", "tree", "callers")]
    tables += [["report", waits, "--view=waits"], ["diff", faults, named]]
    tables += [["report", heap, f"--view={view}"] for view in ("memory", "sharing", "heap")]
    for command in tables:
        text = scorch(*command, "--format=csv", cwd=tmp_path).stdout
        assert_no_formula(text)
        if command[0] == "diff" or command[-1] in ("--by=function", "--view=tree"):
            assert "'=cmd|" in text and "'@SUM(1)" in text and "'+1;'-2,=3" in text


def test_a_large_export_is_compressed_as_one_stream(tmp_path):
    """It is deflated in pieces, and a browser stops at the end of the first stream."""
    path, packed = tmp_path / "large.scorch", tmp_path / "large.folded.gz"
    generator = BUILD / "tests" / "generate_recording"
    scorch(path, "--stacks", 50_000, "--samples", 100_000, program=generator)
    plain = scorch("export", path, "--format", "folded").stdout.encode()
    scorch("export", path, "-o", packed)
    inflater = zlib.decompressobj(wbits=31)
    assert len(plain) > 17 << 20 and inflater.decompress(packed.read_bytes()) == plain
    assert inflater.eof and not inflater.unused_data
