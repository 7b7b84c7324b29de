"""opreport, opannotate, opgprof and oparchive, on page faults whose numbers are known."""

import os
import re
import shutil
import subprocess
import xml.etree.ElementTree as xml

import pytest
from guest import need_programs
from harness import WORKLOADS, Recording, scorch
from oprofile_tools import FAULTS, margins, op, samples_by_name, symbols

KNOWN = {"mix": 600, "pack": 300, "fold": 100}
ONLY = ("-i", "mix,pack,fold")
TOO_STRICT = "error: no sample files found: profile specification too strict ?"
RULE = "-" * 79


def known(counts):
    return {name: counts[name] for name in KNOWN if name in counts}


def compile_app(folder, *flags):
    command = ["gcc", "-O1", "-g", "-pthread", "app.c", "-L.", "-lpack", f"-Wl,-rpath,{folder}"]
    subprocess.run([*command, "-Wl,-z,now", *flags, "-o", "app"], cwd=folder, check=True)


def make_app(folder, build):
    shutil.copy(WORKLOADS / "with_library.c", folder / "app.c")
    shutil.copy(build("with_library.c", "-DLIBRARY", "-shared", "-fPIC"), folder / "libpack.so")
    compile_app(folder)
    return folder


@pytest.fixture(scope="module")
def home(tmp_path_factory, build, may_profile):
    """Its current session has call graphs. In the previous one, mix has 100 faults."""
    folder = make_app(tmp_path_factory.mktemp("oprofile"), build)
    op(folder, "operf", "-e", FAULTS, "./app", 100)
    op(folder, "operf", "-g", "-e", FAULTS, "./app")
    for name, words in {"threads": ["-t"], "both": ["-tc", "-e", "minor-faults:10:0:0:1"]}.items():
        (folder / name).mkdir()
        op(folder, "operf", "-d", name, "-e", FAULTS, *words, "./app")
    return folder


def test_samples_of_one_period_are_not_called_unequal(home):
    result = op(home, "opreport", "--session-dir=both", "--merge=all", "event:minor-faults")
    assert "libpack.so" in result.stdout and "unequal in weight" not in result.stderr


def test_symbols_have_the_layout_and_the_true_counts(home):
    result = op(home, "opreport", "-l", *ONLY)
    assert result.stderr.startswith(f"Using {home}/oprofile_data/samples/ for samples directory.\n")
    lines = result.stdout.splitlines()
    assert re.fullmatch(r"CPU: .*, speed \d+ MHz \(estimated\)", lines[0])
    counted = r"Counted page-faults events \(.+\) with a unit mask of 0x00 \(No unit mask\) count 1"
    assert re.fullmatch(counted, lines[1])
    assert lines[2:] == [
        "samples  %        image name               symbol name",
        "600      60.0000  app                      mix",
        "300      30.0000  libpack.so               pack",
        "100      10.0000  app                      fold",
    ]


def test_images_add_up_to_scorchs_own_report(home):
    rows = Recording(home / "oprofile_data/samples/current/run-1.scorch").rows("--by", "module")
    expected = {row["name"]: row["self_samples"] for row in rows if row["self_samples"]}
    total = sum(expected.values())
    lines = op(home, "opreport").stdout.splitlines()[2:]
    titles = ["    page-faults:1|", "  samples|      %|", "-" * 18]
    assert lines[:7] == [*titles, f"{total:9} 100.000 app", *["\t" + line for line in titles]]
    assert lines[7] == f"\t{expected['app']:9} {100 * expected['app'] / total:7.4f} app"
    assert samples_by_name("\n".join(line[1:] for line in lines[7:])) == expected
    assert samples_by_name(op(home, "opreport", "--merge=lib").stdout) == expected
    alone = op(home, "opreport", "-xfn").stdout
    assert alone == f"{expected['app']:9} 100.000 {home}/app\n"


def test_optional_columns_sorting_and_threshold(home):
    report = op(home, "opreport", "-lwag", "-x", "-s", "symbol", *ONLY).stdout.splitlines()[2:]
    names = subprocess.check_output(["nm", home / "app"], text=True)
    address = {name: int(re.search(rf"(\w+) T {name}\n", names)[1], 16) for name in ("fold", "mix")}
    assert report == [
        "vma      samples  cum. samples  %        cum. %     "
        "linenr info                 symbol name",
        f"{address['fold']:08x} 100      100           14.2857  14.2857    {'app.c:21':28}fold",
        f"{address['mix']:08x} 600      700           85.7143  100.000    {'app.c:20':28}mix",
    ]
    shown = op(home, "opreport", "-lnr", "-t", "20%", *ONLY).stdout.split()
    assert shown == "300 30.0000 libpack.so pack 600 60.0000 app mix".split()
    assert known(symbols(home, "-e", "mix")) == {"pack": 300, "fold": 100}


def test_details_name_the_instruction_that_objdump_shows(home):
    need_programs("objdump")
    lines = op(home, "opreport", "-dn", "-i", "mix").stdout.splitlines()
    address = re.fullmatch(r"  0*(\w+) 600      100\.000", lines[1])[1]
    code = subprocess.check_output(["objdump", "-d", home / "app"], text=True)
    assert re.search(rf" {address}:\t.*\t(movb|strb) ", code.replace("strb\t", "strb "))
    listing = op(home, "opannotate", "-a", "-i", "mix").stdout
    assert re.search(r"\n[0-9a-f]{16} <mix>: /\* mix total:    600 100.000 \*/\n", listing)
    assert f"\n   600 100.000 :{address:>8}:\t" in listing
    own = re.search(r"<mix>:\n(.*?)\n\n", code, re.S)[1]
    expected = re.findall(r"^ +(\w+):\t[^\t]*\t", own, re.M)
    assert re.findall(r": +(\w+):\t", listing) == expected
    assert ":TOUCHER(mix)\n" in op(home, "opannotate", "-as", "-i", "mix").stdout
    shares = op(home, "opreport", "-dn", "-%", *ONLY).stdout.splitlines()
    assert shares[1].endswith(" 600      60.0000")


def test_call_graph_without_frame_pointers(home):
    assert op(home, "opreport", "-cn", "-i", "mix").stdout.replace(f"{'app':25}", "") == (
        f"{RULE}\n  600      100.000  main\n600      100.000  mix\n"
        f"  600      100.000  mix [self]\n{RULE}\n"
    )
    block = op(home, "opreport", "-cn", "-i", "main,mix").stdout.split(RULE)[2].splitlines()
    callees = [line.split() for line in block[3:5]]
    assert [(row[0], row[-1]) for row in callees] == [("600", "mix"), ("300", "pack")]
    assert "without call stacks" in op(home, "opreport", "-c", "session:previous").stderr


@pytest.mark.parametrize(
    "words, expected",
    [
        (["./app"], KNOWN),
        (["image:*/ap?"], KNOWN),
        (["libpack.so"], {"pack": 300}),
        (["image:app", "lib-image:*pack*"], {"pack": 300}),
        (["image-exclude:libpack.so,libc*"], {"mix": 600, "fold": 100}),
        (["event:page-faults", "count:1", "unit-mask:0"], KNOWN),
        (["session:previous"], {**KNOWN, "mix": 100}),
        (["session:./oprofile_data/samples/previous"], {**KNOWN, "mix": 100}),
        (["session:current,previous"], {"mix": 700, "pack": 600, "fold": 200}),
        (["session:current,previous", "session-exclude:previous"], KNOWN),
    ],
)
def test_specifications_choose(home, words, expected):
    assert known(symbols(home, *words)) == expected


@pytest.mark.parametrize(
    "word", ["image:libpack.so", "event:OTHER", "count:2", "cpu:0", "tid:1", "session:none"]
)
def test_an_empty_selection_fails_in_oprofiles_words(home, word):
    assert TOO_STRICT in op(home, "opreport", word, status=1).stderr


def test_threads_are_columns(home):
    lines = op(home, "opreport", "--session-dir=threads", "-l", *ONLY).stdout.splitlines()
    tids = [re.fullmatch(r"Processes with a thread ID of (\d+)", line)[1] for line in lines[2:4]]
    first = int("fold" in lines[5])  # thread IDs may wrap around
    rows = {line.split()[-1]: line.split()[0:4:2] for line in lines[5:]}
    assert (rows["mix"][first], rows["fold"][first]) == ("600", "0")
    assert (rows["mix"][1 - first], rows["fold"][1 - first]) == ("0", "100")
    assert known(symbols(home, "--session-dir=threads", f"tid:{tids[1 - first]}")) == {"fold": 100}
    assert known(symbols(home, "--session-dir=threads", "--merge=tid")) == KNOWN


def test_two_dimensions_need_a_merge(home):
    assert "--merge=" in op(home, "opreport", "--session-dir=both", status=1).stderr
    report = op(home, "opreport", "--session-dir=both", "-m", "cpu,tgid").stdout
    assert report.count("\nCounted ") == 2
    assert "\n    page-faults:1|  minor-faults:10|\n" + "  samples|      %|" * 2 in report
    assert "exactly one event" in op(home, "opgprof", "--session-dir=both", status=1).stderr


def test_comparison_gives_the_relative_change_of_share(home):
    report = op(home, "opreport", "-l", *ONLY, "{", "session:previous", "}", "{}").stdout
    assert report.splitlines()[2:] == [
        "samples  %        diff %    image name               symbol name",
        "600      60.0000  +200.000  app                      mix",
        "300      30.0000  -50.0000  libpack.so               pack",
        "100      10.0000  -50.0000  app                      fold",
    ]
    words = ["{", "lib-image:app", "}", "{", "lib-image:libpack.so", "}"]
    rows = [line.split() for line in op(home, "opreport", "-ln", *ONLY, *words).stdout.splitlines()]
    assert {row[-1]: row[2] for row in rows} == {"pack": "+++", "mix": "---", "fold": "---"}


def xml_counts(root, parent):
    names = {data.get("id"): data.get("name") for data in root.iter("symboldata")}
    found = parent.findall("symbol")
    return {names[each.get("idref")]: int(each.findtext("count")) for each in found}


def test_xml(home):
    root = xml.fromstring(op(home, "opreport", "-Xd", *ONLY).stdout)
    assert root.get("schemaversion") == "3.1"
    assert root.find("setup/eventsetup").get("eventname") == "page-faults"
    binary = root.find("binary")
    assert (binary.get("name"), binary.findtext("count")) == (str(home / "app"), "1000")
    assert xml_counts(root, binary) == {"mix": 600, "fold": 100}
    assert xml_counts(root, binary.find("module")) == {"pack": 300}
    assert [each.findtext("count") for each in root.iter("detaildata")] == ["600", "100", "300"]
    assert bytes.fromhex(root.findtext("bytestable/bytes")) in (home / "app").read_bytes()

    root = xml.fromstring(op(home, "opreport", "-Xc", "-i", "mix").stdout)
    assert xml_counts(root, root.find("binary/symbol/callers")) == {"main": 600}
    root = xml.fromstring(op(home, "opreport", "-Xl", *ONLY, "--session-dir=threads").stdout)
    assert sorted(each.text for each in root.findall("process/thread/count")) == ["100", "900"]
    root = xml.fromstring(op(home, "opreport", "-X", "--session-dir=both").stdout)
    classes = {each.get("name") for each in root.iter("class")}
    assert len(classes) > 1 and {each.get("class") for each in root.iter("count")} == classes


def test_source_is_whole_with_samples_in_the_margin(home, tmp_path):
    result = op(home, "opannotate", "--source", "-i", "mix,fold")
    assert f"Using {home}/oprofile_data/samples/ for session-dir\n" in result.stderr
    assert result.stdout.startswith("/* \n * Command line: opannotate --source")
    assert f' * Total samples for file : "{home}/app.c"\n * \n *    700 100.000' in result.stdout
    assert "\n   600 85.7143 :TOUCHER(mix) /* mix total:    600 85.7143 */\n" in result.stdout

    for _ in range(2):
        op(home, "opannotate", "-s", "-o", tmp_path, "--include-file=*app.c")
    [written] = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert written == tmp_path / (home / "app.c").relative_to("/")
    source = (home / "app.c").read_text().splitlines()
    lines = written.read_text().splitlines()
    assert [re.sub(r" /\* \w+ total:.*", "", line[16:]) for line in lines[: len(source)]] == source
    refusal = op(home, "opannotate", "-s", "-o", "/", "--include-file=app.c", status=1).stderr
    assert "would be overwritten" in refusal
    assert (home / "app.c").read_text().splitlines() == source


def test_gprof_reads_the_histogram_and_the_arcs(home, tmp_path):
    need_programs("gprof")
    result = op(home, "opgprof", "-o", tmp_path / "gmon.out", "./app")
    assert "what gprof shows as calls are samples" in result.stderr
    text = subprocess.check_output(["gprof", "-b", home / "app", tmp_path / "gmon.out"], text=True)
    rows = map(str.split, text.split("Call graph")[0].splitlines()[5:])
    flat = {row[-1]: row[2] for row in rows if row}
    assert (flat["mix"], flat["fold"]) == ("600.00", "100.00")
    assert re.search(r"600/600 +main ", text)
    refusal = op(home, "opgprof", "lib-image:lib*", status=1).stderr
    assert "exactly one binary" in refusal


def test_gmon_counts_do_not_stop_at_16_bits(home, tmp_path):
    need_programs("gprof")
    session = tmp_path / "samples" / "current"
    session.mkdir(parents=True)
    recording = home / "oprofile_data/samples/current/run-1.scorch"
    for number in range(120):
        (session / f"{number}.scorch").symlink_to(recording)
    op(tmp_path, "opgprof", "--session-dir=.", "-t", "50", "app")
    text = subprocess.check_output(["gprof", "-bp", home / "app"], cwd=tmp_path, text=True)
    assert re.search(r"100\.00 +72000\.00 +72000\.00 .* mix\n", text)


def test_samples_survive_a_rebuild_and_archives_keep_the_binaries(
    tmp_path, build, may_profile, monkeypatch
):
    make_app(tmp_path, build)
    op(tmp_path, "operf", "-e", FAULTS, "./app")
    listed = op(tmp_path, "oparchive", "-lx").stdout.splitlines()
    assert [line.rsplit("/", 1)[1] for line in listed] == ["run-1.scorch", "run-1.setup", "app"]
    op(tmp_path, "oparchive", "-o", "kept", "lib-image:app,libpack.so")
    copy = tmp_path / "kept" / (tmp_path / "app").relative_to("/")
    assert copy.read_bytes() == (tmp_path / "app").read_bytes()
    assembly = margins(op(tmp_path, "opannotate", "-a", *ONLY).stdout)

    original = (tmp_path / "app.c").read_text()
    (tmp_path / "app.c").write_text("\n\n\n" + original.replace("mix", "blend"))
    compile_app(tmp_path, "-O2")
    assert known(symbols(tmp_path)) == KNOWN
    assert margins(op(tmp_path, "opannotate", "-a", *ONLY).stdout) == assembly
    result = op(tmp_path, "opannotate", "-s", "-i", "mix")
    assert [text.split()[0] for _, text in margins(result.stdout)] == ["TOUCHER(mix)"]
    assert ":#include <pthread.h>" in result.stdout
    scorch("resolve", "--sources", *tmp_path.glob("oprofile_data/samples/current/*.scorch"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    result = op(tmp_path, "opannotate", "-s", "-i", "mix")
    assert [text.split()[0] for _, text in margins(result.stdout)] == ["TOUCHER(mix)"]
    assert "saved with the samples" in result.stderr

    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "app.c").write_text(original)
    words = ["-s", "-i", "mix", "-b", tmp_path, "-d", "old", "archive:kept"]
    assert ":#include <pthread.h>" in op(tmp_path, "opannotate", *words).stdout

    op(tmp_path, "operf", "-e", FAULTS, "./app")
    report = op(tmp_path, "opreport", "-l", "{", "archive:kept", "}", "{", "}").stdout
    assert re.search(r"\+\+\+ +app +blend\n", report) and re.search(r"--- +app +mix\n", report)
    assert "exists and differs" in op(tmp_path, "oparchive", "-o", "kept", status=1).stderr


def test_stripped_code_is_named_from_image_path(tmp_path, build, may_profile):
    make_app(tmp_path, build)
    (tmp_path / "full").mkdir()
    shutil.copy(tmp_path / "app", tmp_path / "full")
    subprocess.run(["strip", tmp_path / "app"], check=True)
    op(tmp_path, "operf", "-e", FAULTS, "./app")
    assert op(tmp_path, "opreport", "-lxn").stdout.endswith(" 100.000  (no symbols)\n")
    assert "no debug information" in op(tmp_path, "opannotate", "-sx", status=1).stderr
    assert known(symbols(tmp_path, "--image-path=full")) == KNOWN


def test_demangling_and_names_that_are_not_plain(tmp_path, may_profile):
    need_programs("g++")
    (tmp_path / "a.cc").write_text(
        "namespace std { template <class T> struct allocator;\n"
        "template <class T, class A = allocator<T>> struct vector; }\n"
        "char pages[1 << 20];\nvoid fill(std::vector<int> *, int) { pages[1 << 19] = 1; }\n"
        "int main() { fill(0, 0); }\n"
    )
    program = 'a<&"\x1b\n'
    subprocess.run(["g++", "a.cc", "-o", program], cwd=tmp_path, check=True)
    op(tmp_path, "operf", "-e", FAULTS, f"./{program}")
    for how, name in {
        "normal": "fill(std::vector<int, std::allocator<int> >*, int)",
        "smart": "fill(vector<int>*, int)",
        "none": "_Z4fillPSt6vectorIiSaIiEEi",
    }.items():
        assert op(tmp_path, "opreport", "-ln", "-D", how, "-i", name).stdout.endswith(f"  {name}\n")
    assert ' a<&"\\x1b' in op(tmp_path, "opreport").stdout
    root = xml.fromstring(op(tmp_path, "opreport", "-Xl").stdout)
    assert '/a<&"\\x1b' in root.find("binary").get("name")


def test_old_sample_files_are_noticed_and_kept(tmp_path, may_profile):
    old = tmp_path / "oprofile_data/samples/current/{root}/bin/ls/{dep}"
    old.mkdir(parents=True)
    stderr = op(tmp_path, "opreport", status=1).stderr
    assert "old sample files, which Scorch does not read" in stderr and TOO_STRICT in stderr
    for _ in range(3):
        op(tmp_path, "operf", "true")
    assert len(list(tmp_path.glob("oprofile_data/samples/*/{root}"))) == 1


@pytest.mark.parametrize(
    "command, message",
    [
        ("opreport -g", "--debug-info needs --symbols"),
        ("opreport -l -%", "needs --details or --callgraph"),
        ("opreport -cd", "exclude each other"),
        ("opreport -Xla", "--xml and --accumulated"),
        ("opreport -c { } { }", "cannot have --callgraph"),
        ("opreport -l { }", "only one side"),
        ("opreport imgae:app", "try: image:app"),
        ("opreport cpu:x", "'x' is not a number"),
        ("opreport -m thread", "'thread' is not known"),
        ("opreport -t nan", "not a percentage"),
        ("opreport -l -i nothing", "no symbol with samples"),
        ("opannotate", "give --source, --assembly or both"),
        ("opannotate -a -o out", "exclude each other"),
        ("opannotate -s -b /src", "needs --search-dirs"),
        ("opannotate -a --objdump-params=-r", "-r is not supported"),
        ("oparchive", "give --output-directory"),
    ],
)
def test_wrong_usage_is_refused_by_name(home, command, message):
    result = op(home, *command.split(), status=1)
    assert message in result.stderr and not result.stdout


def test_cpus_are_columns(tmp_path, build, may_profile):
    need_programs("taskset")
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    make_app(tmp_path, build)
    script = "taskset -c {} ./app 100; taskset -c {} ./app".format(*cpus)
    op(tmp_path, "operf", "--separate-cpu", "-e", FAULTS, "sh", "-c", script)
    lines = op(tmp_path, "opreport", "-l", "./app", *ONLY).stdout.splitlines()
    assert lines[2:4] == [f"Samples on CPU {cpu}" for cpu in cpus]
    rows = {line.split()[-1]: line.split()[:4] for line in lines[5:]}
    assert rows["mix"] == ["100", "20.0000", "600", "60.0000"]
    labels = "".join(f"{f'cpu:{cpu}':>17}|" for cpu in cpus)
    assert f"\n{labels}\n" in op(tmp_path, "opreport").stdout
    assert known(symbols(tmp_path, f"cpu:{cpus[1]}")) == KNOWN
    assert symbols(tmp_path, "--merge=cpu")["mix"] == 700


def test_warnings_are_about_what_the_specification_chooses(tmp_path, build, may_profile):
    make_app(tmp_path, build)
    subprocess.run(["strip", tmp_path / "app"], check=True)
    op(tmp_path, "operf", "-e", FAULTS, "./app")
    warning = "100% of the samples are in functions of app that have no symbols"
    assert warning in op(tmp_path, "opreport", "-lx").stderr
    assert "of app" not in op(tmp_path, "opreport", "-l", "lib-image:libpack.so").stderr


def test_a_run_without_call_graphs_does_not_blame_the_kernel(home):
    [path] = (home / "oprofile_data" / "samples" / "previous").glob("*.scorch")
    assert "recorded without their callers" in " ".join(Recording(path).info()["warnings"])


def test_one_instance_of_a_template_is_chosen_by_its_arguments(tmp_path, may_profile):
    need_programs("g++")
    (tmp_path / "a.cc").write_text(
        "char pages[1 << 20];\n"
        "template <class T, int N> long fill(T) { return pages[N << 17] = 1; }\n"
        "int main() { fill<int, 2>(0); fill<int, 4>(0); }\n"
    )
    subprocess.run(["g++", "a.cc"], cwd=tmp_path, check=True)
    op(tmp_path, "operf", "-e", FAULTS, "./a.out")
    for name in "fill<int, 4>", "fill<int, 4>(int)", "long fill<int, 4>":
        [row] = op(tmp_path, "opreport", "-ln", "-i", name).stdout.splitlines()
        assert row.endswith("  long fill<int, 4>(int)")
    assert len(op(tmp_path, "opreport", "-ln", "-i", "fill").stdout.splitlines()) == 2
