"""How often `compare --fail-above 2` raises a false alarm, and finds a planted change.

A trial has 30 s to name a function, or 60 s for a program. Quick runs have one trial a case, far
too few to show these rates, and 8 s for unchanged programs. Full runs add hyperfine.
"""

import json
import math
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean, variance
from typing import Any

from bench.lab import Lab
from bench.process import BenchError
from bench.results import Figure, Row, Tally, Target, seconds
from bench.workloads import SOURCES

LIMIT = 0.02
TRIALS_A_REPEAT = 20
ROUNDS = 100
PYTHON = "/usr/bin/python3 -c 'import json\nfor _ in range(9999): json.dumps([*range(99)])'"


@dataclass(frozen=True)
class Case:
    name: str
    old: str
    new: str
    change: float = 0  # what is true, of `function` if there is one, and else of `whole`
    function: str = ""
    whole: str = "cpu_time"
    is_exact: bool = True  # whether `change` is known well enough to test the interval
    beside_a_job: bool = False

    @property
    def seconds_allowed(self) -> int:
        return 30 if self.function else 60


@dataclass(frozen=True)
class Trial:
    answer: dict[str, Any]
    seconds: float
    hyperfine_fails: bool | None


def cases(lab: Lab) -> Iterator[Case]:
    program = lab.folder / "many_parts"
    lab.run(["gcc", "-O2", "-g", SOURCES / "many_parts.c", "-o", program])
    copy = shutil.copy(program, lab.folder / "copy")
    usual = f"{program} {ROUNDS}"
    compiling = f"g++ -O1 -c {SOURCES / 'uses_libraries.cc'} -o /dev/null"
    yield Case("42 C functions", usual, f"{copy} {ROUNDS}")
    yield Case("42 C functions, beside a job", usual, f"{copy} {ROUNDS}", beside_a_job=True)
    yield Case("g++", compiling, compiling)
    if not lab.quick:
        yield Case("Python", PYTHON, PYTHON, beside_a_job=True)
    if not lab.quick and shutil.which("jq"):
        filtering = "jq -n '[range(200000) | {id: .}] | tojson | fromjson | length'"
        yield Case("jq", filtering, filtering)
    yield Case("large function +5%", usual, f"{usual} large 5", 0.05, "large")
    yield Case("small function +20%", usual, f"{usual} small 20", 0.2, "small")
    yield Case("CPU time +3%", usual, f"{usual} all 3", 0.03)
    yield Case("waiting +3%", usual, f"{usual} wait 3", 0.03, whole="elapsed", is_exact=False)


@contextmanager
def busy_job(is_wanted: bool) -> Iterator[None]:
    command = ["xz", "-c", "/dev/urandom"]
    job = subprocess.Popen(command, stdout=subprocess.DEVNULL) if is_wanted else None
    try:
        yield
    finally:
        if job:
            job.kill()
            job.wait()


def hyperfine_fails(lab: Lab, case: Case, runs: int) -> bool | None:
    if lab.quick or not shutil.which("hyperfine"):
        return None
    path = lab.folder / "hyperfine.json"
    options = ["-N", "-w", "1", "-r", str(runs), "--export-json", str(path)]
    lab.run(["hyperfine", *options, case.old, case.new])
    old, new = (result["times"] for result in json.loads(path.read_text())["results"])
    rise = fmean(new) - fmean(old)
    error = math.sqrt((variance(old) + variance(new)) / runs)
    return rise > max(LIMIT * fmean(old), 2 * error)


def try_once(lab: Lab, case: Case) -> Trial:
    limit = f"{case.seconds_allowed - 3}s" if case.function else "50s"
    if lab.quick and not case.change:
        limit = "8s"
    options = ["--fail-above", str(100 * LIMIT), "--time-limit", limit, "--format", "json"]
    command = [str(lab.scorch), "compare", *options, case.old, case.new]
    with busy_job(case.beside_a_job):
        began = time.monotonic()
        run = subprocess.run(command, capture_output=True, cwd=lab.folder, check=False)
        took = time.monotonic() - began
        if run.returncode not in (0, 3):
            raise BenchError(f"{shlex.join(command)}: {run.stderr.decode(errors='replace')}")
        answer = json.loads(run.stdout)
        return Trial(answer, took, hyperfine_fails(lab, case, answer["new_runs"]))


def is_found(case: Case, trial: Trial) -> bool:
    gate = trial.answer["gate"]
    named = case.function in gate["functions"] if case.function else gate["failed"]
    return bool(named) and trial.seconds <= case.seconds_allowed


def holds_truth(case: Case, trial: Trial) -> bool:
    rows = [row for row in trial.answer["rows"] if row["name"] == case.function]
    judged = rows[0] if case.function else trial.answer[case.whole]
    return bool(judged["change_low"] <= case.change <= judged["change_high"])


def hyperfine_tally(trials: Sequence[Trial]) -> Tally | None:
    verdicts = [trial.hyperfine_fails for trial in trials if trial.hyperfine_fails is not None]
    return Tally(verdicts) if verdicts else None


def measure(lab: Lab) -> Iterator[Row]:
    count = 1 if lab.quick else TRIALS_A_REPEAT * lab.repeats
    covered: list[bool] = []
    unchanged: list[Trial] = []
    for case in cases(lab):
        print(f"bench: comparing, {case.name}", file=sys.stderr)
        trials = [try_once(lab, case) for _ in range(count)]
        covered += [holds_truth(case, trial) for trial in trials if case.is_exact]
        if not case.change:
            unchanged += trials
            continue
        found = Tally([is_found(case, trial) for trial in trials])
        target = Target(0.95 if case.function else 0.9, at_least=True)
        yield Row("Found", case.name, found, hyperfine_tally(trials), target=target)
        yield Row("Time", case.name, Figure([t.seconds for t in trials], seconds), minor=True)
    alarms = Tally([trial.answer["gate"]["failed"] for trial in unchanged])
    yield Row("False alarms", "", alarms, hyperfine_tally(unchanged), target=Target(0.01))
    yield Row("Intervals that hold", "", Tally(covered), target=Target(0.93, at_least=True))
