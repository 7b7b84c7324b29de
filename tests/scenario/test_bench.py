"""How the benchmark measures and judges; the figures themselves are no matter for a test."""

import os
import sys

import pytest

from bench import process
from bench.results import Figure, ratio_row, seconds


@pytest.mark.parametrize(
    "scorch, perf, bound, ratio, verdict",
    [
        ([1, 1], [10, 10], "", "1/10", "met"),
        ([3, 3], [10, 10], "", "1/3.3", "MISSED"),
        ([1, 1, 6], [10, 10, 10], "", "1/10 (1/10 to 0.60)", "met, within the spread"),
        ([1, 1], [20], ">", "< 1/20", "met"),
        ([5, 5], [20], ">", "< 1/4.0", "undecided: raise --limit"),
    ],
)
def test_a_ratio_is_judged_against_its_target(scorch, perf, bound, ratio, verdict):
    row = ratio_row("", "", Figure(scorch, seconds), Figure(perf, seconds, bound), 1 / 5)
    assert row.cells()[-3:] == [ratio, "≤ 1/5.0", verdict]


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
