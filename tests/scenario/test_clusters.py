"""The files of a parallel job: their names under Open MPI, merging them, and their imbalance."""

import base64
import json
import os
import platform
import re
import shutil
import subprocess
import zlib
from collections import Counter

import pytest
from harness import BUILD, SCORCH, Recording, scorch
from pytest import approx
from recorder import FAST
from serving import private_env, viewing
from tolerance import sampled_seconds

MILLISECOND = 1_000_000
# Shared memory between the ranks, and loopback to the launcher.
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"]
MPIRUN += ["--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated"]


def mpirun(folder, ranks, *arguments):
    if not shutil.which("ompi_info"):
        pytest.skip("Open MPI is not installed")
    return scorch(*MPIRUN[1:], "-n", ranks, SCORCH, *arguments, program=MPIRUN[0], cwd=folder)


def generate(path, **options):
    """Gives the known answer: samples by (root, ..., leaf)."""
    options = {"samples": 2000, "stacks": 60, "functions": 40, "folded": 1, **options}
    words = [word for key, value in options.items() for word in (f"--{key}", value)]
    folded = scorch(path, *words, program=BUILD / "tests" / "generate_recording").stdout
    stacks = Counter()
    for line in folded.splitlines():
        stack, count = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(count)
    return stacks


def count_by(stacks, names_of):
    counts = Counter()
    for stack, count in stacks.items():
        counts.update(dict.fromkeys(names_of(stack), count))
    return counts


def warnings(report):
    return {caveat["code"]: caveat["text"] for caveat in report["caveats"]}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Twelve ranks on three hosts. Rank 10 has 600 samples in `uneven`, and the others none."""
    folder = tmp_path_factory.mktemp("job [1]")
    answers = [
        generate(folder / f"run.{n}.scorch", rank=n, host=n // 4, uneven=600 * (n == 10))
        for n in range(12)
    ]
    generate(folder / "run.0.scorch.old", rank=0)
    (folder / "job.log").write_text("not a recording\n")
    return folder, answers


def test_open_mpi_ranks_get_a_file_each_and_their_imbalance_is_found(tmp_path, build, may_profile):
    program = build("uneven_ranks.c", compiler="mpicc")
    result = mpirun(tmp_path, 3, "record", *FAST, program)
    assert sorted(os.listdir(tmp_path)) == [f"profile.{n}.scorch" for n in range(3)]
    assert result.stderr.count("scorch report 'profile.*.scorch'") == 1
    assert result.stderr.count("Hottest path") == 1
    assert "'profile.*.scorch'" in scorch("report", cwd=tmp_path, status=1).stderr

    rows = Recording(tmp_path).report("--view", "ranks", "--sort", "total")["rows"]
    extra, even = ({row["name"]: row for row in rows}[name] for name in ("extra", "even"))
    assert (extra["max_rank"], extra["min_weight"], extra["may_be_noise"]) == (2, 0, False)
    # Each function takes 0.3 s in all. In `extra`, two thirds of that are above the mean.
    spun = sampled_seconds(0.3, Recording(tmp_path / "profile.2.scorch"))
    assert extra["excess_weight"] / 1e9 * 3 / 2 == spun
    assert even["mean_weight"] / 1e9 * 3 == spun and even["may_be_noise"]

    for words in ["."], ["profile.*"]:  # The hottest may be main, which spins at the barrier.
        assert "uneven_ranks.c" in scorch("annotate", *words, cwd=tmp_path).stdout
    assert "SPINNER(extra)" in scorch("annotate", "extra", ".", cwd=tmp_path).stdout

    two = Recording(tmp_path / "profile.[01].scorch").report()
    assert warnings(two)["missing-ranks"].endswith("no file of rank 2")


def test_open_mpi_names_take_the_rank_host_and_pid(tmp_path, may_profile):
    mpirun(tmp_path, 2, "record", "-o", "%r+%h+%p+%%", "sh", "-c", "echo $PPID >pid.$PMIX_RANK")
    for rank in range(2):
        pid = (tmp_path / f"pid.{rank}").read_text().strip()
        assert Recording(tmp_path / f"{rank}+{platform.node()}+{pid}+%").info()["rank"] == rank


def test_open_mpi_ranks_that_are_given_one_name_do_not_share_it(tmp_path, may_profile):
    mpirun(tmp_path, 2, "record", "-o", "%h.scorch", "true")
    assert sorted(os.listdir(tmp_path)) == [f"{platform.node()}.{n}.scorch" for n in range(2)]


@pytest.mark.parametrize(
    "variables, name",
    [
        ({"SLURM_JOB_ID": "7", "SLURM_PROCID": "0"}, "profile.scorch"),
        ({"SLURM_STEP_ID": "0", "SLURM_PROCID": "5"}, "profile.5.scorch"),
        ({"PMI_RANK": "0", "PMI_SIZE": "1"}, "profile.scorch"),
        ({"PMI_RANK": "3", "PMI_SIZE": "4", "SLURM_PROCID": "0"}, "profile.3.scorch"),
    ],
)
def test_the_default_name_follows_other_launchers(tmp_path, may_profile, variables, name):
    scorch("record", "true", cwd=tmp_path, env={**os.environ, **variables})
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("word", [".", "run.*", "run.%r.scorch"])
def test_a_folder_or_pattern_merges_to_the_sum_of_its_ranks(job, word):
    folder, answers = job
    report = json.loads(scorch("report", word, "--format=json", "--view=flat", cwd=folder).stdout)
    stacks = sum(answers, Counter())
    own = {row["name"]: row["self_samples"] for row in report["rows"] if row["self_samples"]}
    assert own == count_by(stacks, lambda stack: stack[-1:])
    assert {row["name"]: row["total_samples"] for row in report["rows"]} == count_by(stacks, set)
    assert report["cpu_time"]["sampled_ns"] == stacks.total() * MILLISECOND
    assert warnings(report) == {}


def test_merged_stacks_are_those_of_the_ranks(job):
    folder, answers = job
    stacks = count_by(Recording(folder).stacks(), lambda stack: [stack[1:]])
    assert stacks == sum(answers, Counter())


def test_by_rank_names_each_rank_and_its_host(job):
    folder, answers = job
    rows = Recording(folder).rows("--by", "rank")
    assert {row["rank"]: (row["host"], row["self_samples"]) for row in rows} == {
        rank: (f"node{rank // 4}", stacks.total()) for rank, stacks in enumerate(answers)
    }


@pytest.mark.parametrize("order, names_of", [("self", lambda stack: stack[-1:]), ("total", set)])
def test_the_imbalance_of_every_function_is_exact(job, order, names_of):
    folder, answers = job
    ranks = [count_by(stacks, names_of) for stacks in answers]
    rows = Recording(folder).report("--view", "ranks", "--sort", order)["rows"]
    assert {row["name"] for row in rows} == set(sum(ranks, Counter()))
    for row in rows:
        weights = [rank[row["name"]] * MILLISECOND for rank in ranks]
        assert (row["min_weight"], row["max_weight"]) == (min(weights), max(weights))
        assert row["excess_weight"] == approx(max(weights) - sum(weights) / 12, abs=1000)
        assert weights[row["max_rank"]] == max(weights)
    real = {row["name"] for row in rows if not row["may_be_noise"]}
    assert real == ({"uneven"} if order == "self" else {"uneven", "main"})


def test_the_summary_names_the_busiest_rank_and_leads_on(job):
    text = scorch("report", "run.*", cwd=job[0]).stdout
    assert "12 on 3 hosts, with 2.00 s to 2.60 s each; rank 10 has 1.27 times the mean" in text
    assert "scorch report 'run.*' --view ranks" in text
    first = scorch("report", job[0], "--view", "ranks").stdout.splitlines()[3]
    assert first.split() == "550 ms 12.00 0 s 50.0 ms 600 ms rank 10 uneven app".split()


def test_diff_merges_each_side(job):
    result = scorch("diff", "run.[0-5].scorch", "run.1?.scorch", "--format=json", cwd=job[0])
    (row,) = (row for row in json.loads(result.stdout)["rows"] if row["name"] == "uneven")
    assert (row["old_samples"], row["new_samples"]) == (0, 600)


def test_view_merges_a_folder(job, tmp_path):
    with viewing(job[0], env=private_env(tmp_path)) as viewer:
        packed = re.search(r'id="section-profile">([^<]*)<', viewer.get().text)[1]
    names = re.findall(rb"run\.(\d+)\.scorch\0", zlib.decompress(base64.b64decode(packed)))
    assert [int(rank) for rank in names] == list(range(12))


def test_files_that_are_not_one_whole_job_are_told(job):
    folder = job[0]
    some = Recording(folder / "run.1.scorch").report(*(folder / f"run.{n}.scorch" for n in (2, 6)))
    assert warnings(some)["missing-ranks"].endswith("no file of ranks 0, 3-5")
    twice = Recording(folder).report(folder / "run.0.scorch.old")
    assert "are both rank 0" in warnings(twice)["several-jobs"]


def test_inputs_that_cannot_be_merged_are_refused(job, tmp_path):
    def refusal(*arguments, status=1):
        return scorch(*arguments, cwd=tmp_path, status=status).stderr

    assert "holds no recording" in refusal("report", ".")
    assert "no file matches run.*" in refusal("report", "run.*")
    shutil.copy(job[0] / "run.0.scorch", tmp_path)
    assert "several ranks" in refusal("report", ".", "--view", "ranks")
    (tmp_path / "run.1.scorch").touch()
    assert "run.1.scorch" in refusal("report", ".")
    assert "one file at a time" in refusal("info", job[0], status=2)


def test_a_thousand_files_need_few_descriptors(job, tmp_path):
    for number in range(1000):
        (tmp_path / f"{number}.scorch").symlink_to(job[0] / "run.10.scorch")
    command = ["sh", "-c", 'ulimit -n 64 && "$0" report . --view flat --format json', SCORCH]
    report = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert report["total_samples"] == 1000 * job[1][10].total()


@pytest.mark.parametrize(
    "filter", ["--time=0.1-0.3", "--time=0.2-", "--tid=100001", "--cpu=0,2", "--comm=worker-3"]
)
def test_samples_that_are_summed_as_they_are_read_filter_like_single_ones(job, filter):
    """An export keeps every sample apart."""
    recording = Recording(job[0])
    single = count_by(recording.stacks(filter), lambda stack: stack[-1:])
    rows = recording.rows(filter)
    assert {row["name"]: row["self_samples"] for row in rows if row["self_samples"]} == single
    assert 0 < single.total() < sum(job[1], Counter()).total()


def test_a_tree_by_rank_has_callees_only_under_the_ranks_that_it_shows(job):
    text = scorch("report", job[0], "--view=tree", "--by=rank", "--min-percent=10").stdout
    assert "run.10.scorch" in text and "  main" in text.replace("|", " ")
    assert "89.4%" in text and "11 colder branches" in text
