"""How the benchmark measures and judges; the figures themselves are no matter for a test."""

import itertools
import math
import os
import random
import shutil
import sys
from collections import Counter

import pytest
from pytest import approx

from bench import intervals, page, paired, process
from bench.lab import Lab
from bench.paired import Claim
from bench.results import (
    Estimate,
    Figure,
    Row,
    Tally,
    Target,
    count,
    markdown,
    nanoseconds,
    percent,
    ratio_row,
    seconds,
)
from bench.runner import run_measures


@pytest.mark.parametrize(
    "scorch, perf, bound, ratio, verdict",
    [
        ([1, 1], [10, 10], "", "1/10", "met"),
        ([3, 3], [10, 10], "", "1/3.3", "MISSED"),
        ([1] * 8 + [6], [10] * 9, "", "1/10", "met"),
        ([1, 1, 6], [10, 10, 10], "", "1/10 (1/10–0.60)", "undecided"),
        ([1, 1], [20], ">", "< 1/20", "met"),
        ([5, 5], [20], ">", "< 1/4", "undecided"),
    ],
)
def test_a_ratio_is_judged_against_its_target(scorch, perf, bound, ratio, verdict):
    row = ratio_row("", "", Figure(scorch, seconds), Figure(perf, seconds, bound), 1 / 5)
    assert row.cells()[-3:] == [ratio, "≤ 1/5", verdict]


def test_peak_memory_leaves_out_the_profiled_program(tmp_path):
    hog = [sys.executable, "-c", "print(len(b'x' * (64 << 20)))"]
    run = process.run(["sh", "-c", '"$@"; sleep 0.1', "sh"], hog, tmp_path, os.environ, 100)
    assert run.output == f"{64 << 20}\n"
    assert run.peak_bytes < 16 << 20
    assert run.closing_seconds >= 0.1


def test_a_slow_command_is_stopped(tmp_path):
    assert process.run(["sleep", "1000"], [], tmp_path, os.environ, 0.05).stopped


def test_a_failed_program_gives_no_figure_even_if_the_profiler_succeeds(tmp_path):
    with pytest.raises(process.BenchError):
        process.run(["sh", "-c", '"$@"; true', "sh"], ["false"], tmp_path, os.environ, 100)


def test_own_cpu_time_leaves_out_the_profiled_program(tmp_path):
    spin = [sys.executable, "-c", "import time\nwhile time.process_time() < 0.3: pass"]
    assert process.run(spin, [], tmp_path, os.environ, 100).own_cpu_seconds >= 0.3
    parent = process.run(["sh", "-c", '"$@"; :', "sh"], spin, tmp_path, os.environ, 100)
    assert 0 < parent.own_cpu_seconds < 0.15


@pytest.mark.parametrize(
    "figure, text",
    [
        (Estimate(0.031, (0.025, 0.037)), "3.1% (2.5–3.7)"),
        (Estimate(0.004, (-0.004, 0.012)), "under 1.2%"),
        (Estimate(-0.003, (-0.018, 0.012)), "under 1.2%"),
        (Estimate(-0.02, (-0.03, -0.01)), "none"),
        (Figure([-0.197, 0.161, 0.191], seconds), "under 191 ms"),
        (Figure([0.9, 1.2, 1.3], seconds), "1.20 s (900 ms–1.30 s)"),
    ],
)
def test_no_cost_is_negative_or_has_a_range_around_zero(figure, text):
    assert str(figure) == text


@pytest.mark.parametrize(
    "tails, freedom, bound",
    [(0.05, 1, 12.706), (0.05, 4, 2.776), (0.002, 5, 5.893), (0.05, 120, 1.98)],
)
def test_students_bounds_are_those_of_the_tables(tails, freedom, bound):
    assert intervals.student_bound(tails, freedom) == approx(bound, abs=0.001)


@pytest.mark.parametrize(
    "hits, trials, verdict",
    [(3, 3, "undecided"), (19, 20, "undecided"), (100, 100, "met"), (14, 20, "MISSED")],
)
def test_a_rate_is_decided_only_by_enough_trials(hits, trials, verdict):
    tally = Tally([n < hits for n in range(trials)])
    assert Target(0.95, at_least=True).verdict(tally) == verdict


class Machine:
    """Runs take a second each. Its speed wanders, runs scatter by 2%, and 1 in 30 stalls."""

    def __init__(self, seed, **slowdowns):
        self.random, self.slowdowns = random.Random(seed), slowdowns
        self.pace, self.runs = 0, []

    def cost_of(self, side):
        is_cold = side not in self.runs
        self.runs.append(side)
        self.pace += self.random.gauss(0.002, 0.005)
        stall = self.random.expovariate(20) if self.random.random() < 1 / 30 else 0
        noise = self.pace + self.random.gauss(0, 0.02) + stall + (is_cold and side != "bare")
        return (1 + self.slowdowns.get(side, 0)) * math.exp(noise)

    def judge(self, claim, limit):
        return paired.contest(self.cost_of, [claim], limit, lambda: len(self.runs))[0]


def simulate(claim, limit, trials, **slowdowns):
    return [Machine(seed, **slowdowns).judge(claim, limit) for seed in range(trials)]


@pytest.mark.parametrize(
    "claim, slowdowns",
    [
        (Claim("", "", 0.01), {"scorch": 0.01}),
        (Claim("", "", 0.01, peer="perf"), {"scorch": 0.05, "perf": 0.04}),
        (Claim("", "", peer="perf", share=1 / 3), {"scorch": 0.03, "perf": 0.09}),
        (Claim("", "", peer="perf", share=0.1), {"scorch": 0.9, "perf": 9}),
    ],
)
def test_stopping_early_adds_few_false_verdicts_right_at_the_target(claim, slowdowns):
    """One look would be wrong 5% of the time, and these looks with no care over 20%."""
    rows = simulate(claim, 300, 300, **slowdowns)
    assert sum(row.verdict != "undecided" for row in rows) / len(rows) < 0.085


@pytest.mark.parametrize("truth, verdict", [(0.02, "met"), (0.04, "MISSED")])
def test_one_point_is_decided_in_runs_that_scatter_by_two(truth, verdict):
    claim = Claim("", "", peer="perf", share=1 / 3)
    verdicts = Counter(row.verdict for row in simulate(claim, 600, 50, scorch=truth, perf=0.09))
    assert verdicts[verdict] >= 48
    assert set(verdicts) <= {verdict, "undecided"}


def test_intervals_hold_the_true_slowdown_despite_drift_and_a_cold_start():
    found = [row.scorch for row in simulate(Claim("", "", None), 40, 400, scorch=0.05)]
    held = sum(low <= 0.05 <= high for low, high in (each.interval for each in found))
    assert 0.92 < held / len(found) < 0.99
    assert sum(each.value for each in found) / len(found) == approx(0.05, abs=0.001)


def test_a_clear_case_stops_early_and_an_open_one_in_time():
    clear, level = Machine(1, scorch=0.5), Machine(1, scorch=0.01)
    assert clear.judge(Claim("", "", 0.01), 100).verdict == "MISSED"
    assert len(clear.runs) == 2 * (1 + 6)
    assert level.judge(Claim("", "", 0.01), 100).verdict == "undecided"
    assert 96 <= len(level.runs) <= 100


def test_every_side_has_every_place_equally_often():
    rounds = [paired.order("abc", done) for done in range(6)]
    assert sorted(map(tuple, rounds)) == list(itertools.permutations("abc"))
    assert rounds[1] == rounds[0][::-1]


def test_an_added_cost_can_be_given_in_its_own_unit():
    costs = {"bare": 10e-9, "scorch": 14e-9}
    (row,) = paired.contest(costs.get, [Claim("", "", 3e-9, spell=nanoseconds)], 0)
    assert row.cells()[2:] == ["4.0 ns", "", "", "≤ 3 ns", "MISSED"]


def counted(workload, value, **more):
    return Row("Faults", workload, Figure([value], count), target=Target(5), **more)


def test_a_table_has_no_empty_column_and_a_cause_only_for_a_miss():
    assert markdown([counted("a", 1, cause="One."), counted("b", 9, cause="Two.")]) == (
        "| Faults | Scorch | Target ≤ 5 |\n|---|---|---|\n| a | 1 | met |\n| b | 9 | MISSED |\n\n"
        "Missed (Faults): Two."
    )


def test_the_page_hides_no_miss_when_it_leaves_rows_out():
    def cases(rows, only_worst):
        table = page.section(rows, "Quick.", "", only_worst).results.splitlines()
        return [line.split(" | ")[0][2:] for line in table[2:-2]]

    assert cases([counted("a", 1), counted("b", 4), counted("c", 2)], True) == ["b (worst of 3)"]
    two_misses = [counted("a", 7), counted("b", 4), counted("c", 9)]
    assert cases(two_misses, True) == ["c (worst of 3; 2 missed)"]
    assert cases([counted("a", 1, minor=True), counted("b", 9, minor=True)], False) == ["b"]


def test_the_page_names_a_machine_once_and_each_other_where_it_was_used(tmp_path):
    path, methods = tmp_path / "page.md", {"a": "First.\n\nMore.", "b": "Second.", "c": "Third."}

    def write(name, machine):
        row = Row("Share", name, Figure([0.5], percent))
        page.update(path, methods, name, page.section([row], "Quick.", machine, False))
        return [line for line in path.read_text().splitlines() if line.startswith(("Mac", "## "))]

    write("a", "old")
    assert write("b", "old") == ["Machine: old.", "## a", "## b", "## c"]
    assert path.read_text().endswith("## c\n\nThird.\n\nNot measured yet.\n")
    assert write("c", "new") == ["Machine: old.", "## a", "## b", "## c", "Machine: new."]
    assert write("b", "new") == ["Machine: new.", "## a", "Machine: old.", "## b", "## c"]
    assert "## a\n\nFirst. More.\n\n| Share | Scorch |\n|---|---|\n| a | 50% |" in path.read_text()


@pytest.fixture
def lab(tmp_path):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    return Lab(tmp_path, tmp_path / "scorch", True, 1, 1, 1, (), None)


def finding(value, then=None):
    def measure(lab):
        yield counted(f"case {value}", value)
        if then:
            raise then

    return measure


def test_a_missed_target_is_named_and_fails_the_benchmark(lab, capsys):
    measures = {"good": finding(1), "bad": finding(9)}
    assert run_measures(lab, measures, ["good"], None) == 0
    assert run_measures(lab, measures, ["bad", "good"], None) == 3
    assert "missed: bad: Faults, case 9: 9, for a target of ≤ 5" in capsys.readouterr().err


@pytest.mark.parametrize(
    "error, status", [(process.BenchError("no"), 1), (KeyError(), 1), (KeyboardInterrupt(), 130)]
)
def test_a_measure_that_fails_loses_no_results(lab, error, status):
    path, names = lab.folder / "page.md", ["a", "b", "c"]
    run_measures(lab, dict.fromkeys(names, finding(1)), names, path)
    again = {"a": finding(2), "b": finding(3, error), "c": finding(4)}
    assert run_measures(lab, again, names, path) == status
    cases = [line[2:8] for line in path.read_text().splitlines() if line.startswith("| case")]
    assert cases == ["case 2", "case 1", "case 1" if status == 130 else "case 4"]
