"""The text of perf script as an input, against perf's own report."""

import re
import subprocess
from collections import Counter

import pytest
from harness import Recording, scorch
from perf_files import counts_in_report, perf, perf_record, report_words

THREADS = ["a b 12", "x: [1] 2.5:", "77", "cc1", "# (x)", "K", "äääääää\\xc3"]
RECORDINGS = {
    "flat": ("--sample-cpu", "-k", "mono"),
    "chains": ("-g", "--sample-cpu", "-k", "mono"),
    "dwarf": ("--call-graph", "dwarf,1024", "-F", 300),
    "events": ("-g", "-d", "-e", "page-faults", "-e", "cpu-clock"),
}
CHOICES = [
    "",
    "--header --show-task-events --show-mmap-events",
    "--ns -F +pid,+misc,+tod",
    "--reltime -F +insn,+insnlen,+flags",
    "-G",
    "-F ip,sym",
    "-F comm,ip,sym",
    "-F comm,period,ip,sym,symoff",
    "-F comm,tid,ip,sym,dso",
    "-F comm,pid,tid,period,event,ip,sym,dso",
    "-F comm,time,ip,sym,dso",
    "-F comm,cpu,ip,sym",
    "-F comm,event,ip,sym",
    "-F tid,period,ip,sym,dso",
    "-F period,ip,sym",
    "-F event,ip,sym",
]
SAMPLE = "app 71 10.00{}000: 1000 cpu-clock:\n\t1139 {} (/opt/app)\n\t1160 main+0x10 (/opt/app)\n\n"
TEXT = "".join(SAMPLE.format(*each) for each in enumerate(["hot+0x9", "hot+0x9", "café+0x2"]))
STACKS = {("app", "main", "hot"): 2, ("app", "main", "café"): 1}


@pytest.fixture(scope="module")
def recorded(build, tmp_path_factory, may_profile):
    program = build("named_threads.c", "-fno-omit-frame-pointer")
    paths = {}

    def perf_data(form, options=None):
        if form not in paths:
            folder = tmp_path_factory.mktemp(form)
            paths[form] = perf_record(folder, options or RECORDINGS[form], program).path
        return paths[form]

    return perf_data


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "script.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Recording(path)

    return save


def script(path, choice=""):
    return perf(path.parent, "script", "-i", path, *choice.split())


def report(path, *options):
    return perf(path.parent, *report_words(path), *options, errors="replace")


def by_function(rows):
    counts = Counter()
    for name, count in rows:
        is_unnamed = re.match(r"0x|0{16}|\[(unknown|kernel)\]", name)
        counts["" if is_unnamed else name.split(" [")[0]] += count
    return +counts


def ours(recording, *options):
    rows = recording.rows("--no-inline", *options)
    return by_function((row["name"], row["self_samples"]) for row in rows)


def theirs(text):
    return by_function((name, count) for (_, name), count in counts_in_report(text).items())


def by_thread(recording):
    counts = Counter()
    for stack, count in recording.stacks().items():
        counts[stack[0].replace("ä_", "ä\\xc3")] += count
    return counts


def codes(recording):
    return {caveat["code"] for caveat in recording.info()["caveats"]}


@pytest.mark.parametrize("form", ["flat", "chains"])
@pytest.mark.parametrize("choice", CHOICES)
def test_any_fields_give_the_counts_of_perf_report(recorded, saved, form, choice):
    path = recorded(form)
    text = saved(script(path, choice))
    assert ours(text) == theirs(report(path))
    assert "strange-lines" not in codes(text)
    if "comm" in choice or not re.search(r"-F \w", choice):
        names = script(path, "-F comm").decode(errors="backslashreplace").splitlines()
        assert by_thread(text) == Counter(name.strip() for name in names)


@pytest.mark.parametrize("form", ["flat", "chains"])
def test_threads_times_weights_and_modules_are_those_of_the_perf_data(recorded, saved, form):
    data = Recording(recorded(form))
    text = saved(script(data.path, "-F +pid"))
    for by, keys in ("thread", ("name", "tid", "pid")), ("cpu", ("name",)), ("module", ("name",)):
        one, other = (
            {tuple(map(row.get, keys)): row["self_weight"] for row in each.rows("--by", by)}
            for each in (text, data)
        )
        wanted = [key for key in other if key[0] in (*THREADS, "named_threads") or by == "cpu"]
        assert [one[key] for key in wanted] == [other[key] for key in wanted] != []
    assert set(THREADS) <= {row["name"] for row in text.rows("--by", "thread")}
    times = [float(time) for time in script(data.path, "-F time").replace(b":", b"").split()]
    assert text.info()["duration_ns"] == pytest.approx((times[-1] - times[0]) * 1e9, abs=1000)
    assert "not-utf-8" not in codes(text)


@pytest.mark.parametrize("choice", ["", "-F +uregs", "-F comm,ip,sym", "-F +srcline,+srccode"])
def test_inlined_frames_belong_to_the_function_that_holds_them(recorded, saved, choice):
    path = recorded("dwarf")
    text, expected = saved(script(path, choice)), theirs(report(path))
    assert ours(text).total() == expected.total()
    assert ours(text)["hot"] == expected["hot"] > 0
    assert "strange-lines" not in codes(text)
    if b"inner" in text.path.read_bytes():  # perf needs addr2line for that
        assert any(stack[-3:] == ("run", "hot", "inner") for stack in text.stacks())


@pytest.mark.parametrize("choice", ["", "-G", "-G -F +addr"])
def test_events_stay_apart(recorded, saved, choice):
    path = recorded("events")
    text = saved(script(path, choice))
    periods = Counter()
    for period, event in re.findall(rb"(\d+) +(\S+):", script(path, "-F period,event")):
        periods[event.decode()] += int(period)
    assert text.report()["event"] == "cpu-clock" and len(periods) == 2
    for event, total in periods.items():
        assert text.report("--event", event)["total_weight"] == total
    both = ours(text, "--event", "cpu-clock") + ours(text, "--event", "page-faults")
    assert both == theirs(report(path))


@pytest.mark.parametrize("choice", ["", "-G -F +ip,+sym,+dso", "-G"])
def test_tracepoints(recorded, saved, choice):
    event = "syscalls:sys_enter_clock_nanosleep"
    try:
        path = recorded("tracepoint", ("-g", "-c", 1, "-e", event))
    except subprocess.CalledProcessError:
        pytest.skip("this user may not record tracepoints")
    text = saved(script(path, choice))
    assert by_thread(text) == Counter(THREADS)
    assert text.report()["event"] == event and "no-periods" not in codes(text)
    assert ours(text) == theirs(report(path)) or (choice == "-G" and "no-frames" in codes(text))


@pytest.mark.parametrize(
    "fields", ["comm,period", "comm,tid", "tid,period", "cpu,period", "comm,time,period", "period"]
)
def test_text_without_frames_is_never_taken_for_folded_stacks(recorded, saved, fields):
    text = saved(script(recorded("flat"), f"-F {fields}"))
    assert "perf script -F comm," in scorch("report", text.path, status=1).stderr


def test_what_the_text_lacks_is_said(recorded, saved):
    path = recorded("flat")
    assert {"no-periods", "no-event-names", "no-symbols"} <= codes(saved(script(path, "-F ip")))
    assert "no-frames" in codes(saved(script(path, "-F comm,event")))
    text = saved(script(path, "--deltatime"))
    assert "was not recorded" in scorch("report", text.path, "--time", "0-1", status=1).stderr


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\t", "    "),
        TEXT.replace("\n\n", "\n").strip(),
        TEXT.replace(" 71 ", "      70/71      [001] "),
        TEXT.replace("/opt/app", "/opt/my (old) app (deleted)"),
        TEXT.replace("/opt/app", "/opt/app+0x1139"),
        TEXT.encode("utf-16"),
        "Warning:\nProcessed 9 events and lost 1 chunks!\n" + TEXT,
        TEXT.replace("\n\n", "\n\nPERF_RECORD_FINISHED_ROUND\n"),
    ],
    ids="plain crlf spaces no-gaps wide-ids odd-path dsoff utf-16 stderr rounds".split(),
)
def test_however_it_was_saved(saved, content):
    assert saved(content).stacks() == STACKS


@pytest.mark.parametrize(
    "symbol",
    ["std::function<void (int)>::operator()", "JS:*parse /a b/x.js:1", "(anonymous namespace)::f"],
)
@pytest.mark.parametrize("offset", ["", "+0x1f"])
def test_symbols_with_spaces_and_brackets(saved, symbol, offset):
    rows = saved(SAMPLE.format(1, symbol + offset)).rows()
    assert (rows[0]["name"], rows[0]["module"]) == (symbol, "app")


def test_functions_of_one_name_stay_apart_wherever_a_process_has_them(saved):
    leaves = ["55aa00001139 step+0x9", "56bb00007131 step+0x1", "55aa00001209 step+0x9"]
    text = "".join(SAMPLE.format(1, "@").replace("1139 @", leaf) for leaf in leaves)
    assert [row["self_samples"] for row in saved(text).rows()] == [2, 1, 0]


def test_lines_and_inlined_calls(saved):
    text = saved(
        "app 71 10.000000: 1000 cpu-clock:\n\t1244 inner+0x14\n  a.h:6 (inlined)\n"
        "\t1244 hot+0x14 (/opt/app)\n  a.c:7\n\t12b5 main+0x25 (/opt/app)\n  app[12b5]\n\n"
    )
    row = text.rows("--by", "line")[0]
    assert (row["file"], row["line"]) == ("a.h", 6)
    assert text.stacks() == {("app", "main", "hot", "inner"): 1}
    assert text.stacks("--no-inline") == {("app", "main", "hot"): 1}


def test_the_code_of_a_memory_sample_is_not_its_data(saved):
    line = (
        "             app    71 [000] 10.000000:      10009 mem-loads:     55ffba5cda08     "
        "11868100242 |OP LOAD|BLK  N/A             225               0           401136 walk+0x6 "
        "(/opt/app)        12345678\n"
    )
    assert [row["name"] for row in saved(line).rows()] == ["walk"]


def test_stacks_are_not_called_whole_and_losses_are_kept(saved):
    broken = SAMPLE.format(4, "hot").replace("main+0x10 (/opt/app)", "[unknown] ([unknown])")
    info = saved(TEXT + broken + "app 71 10.005000: PERF_RECORD_LOST lost 12\n").info()
    assert (info["unverified_stacks"], info["truncated_stacks"], info["lost_samples"]) == (3, 1, 12)


def test_a_cut_frame_is_not_taken_for_a_function(saved):
    text = saved(TEXT + SAMPLE.format(4, "hot")[:-20])
    assert text.stacks() == {**STACKS, ("app", "[truncated]", "hot"): 1}
    assert not text.info()["complete"]


def test_names_survive_resolving(saved, tmp_path):
    scorch("resolve", saved(TEXT).path, "-o", tmp_path / "run.scorch")
    assert Recording(tmp_path / "run.scorch").stacks() == STACKS


def test_a_stack_past_the_limit_is_refused(saved):
    text = saved("app 71 10.000000: 1000 cpu-clock:\n" + "\t1139 hot (/opt/app)\n" * 20_000)
    assert "16,384 frames in one stack" in scorch("report", text.path, status=1).stderr
