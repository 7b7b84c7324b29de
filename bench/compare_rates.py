"""How often `compare --fail-above 2` raises a false alarm, and how often it finds a true change.

Each trial is a whole comparison of its own. hyperfine then runs the same two commands for as long,
and since it gives no verdict, a rise of its mean counts if that is twice its standard error.
"""

import json
import math
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean, variance
from typing import Any

from bench.lab import Lab
from bench.process import BenchError
from bench.results import Figure, Row, Target, percent, seconds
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
    yield Case("Python", PYTHON, PYTHON, beside_a_job=True)
    if shutil.which("jq"):
        filtering = "jq -n '[range(200000) | {id: .}] | tojson | fromjson | length'"
        yield Case("jq", filtering, filtering)
    yield Case("half the time, 5% slower", usual, f"{usual} large 5", 0.05, "large")
    yield Case("a tenth of the time, 20% slower", usual, f"{usual} small 20", 0.2, "small")
    yield Case("3% more CPU time", usual, f"{usual} all 3", 0.03)
    yield Case("3% more waiting", usual, f"{usual} wait 3", 0.03, whole="elapsed", is_exact=False)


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
    if not shutil.which("hyperfine"):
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


def rate(outcomes: Sequence[bool]) -> Figure | None:
    return Figure([fmean(outcomes)], percent) if outcomes else None


def measure(lab: Lab) -> Iterator[Row]:
    count = 1 if lab.quick else TRIALS_A_REPEAT
    covered: list[bool] = []
    for case in cases(lab):
        trials = [try_once(lab, case) for _ in lab.turns(case.name, range(count))]
        workload = f"{case.name}; {len(trials)} comparisons"
        verdicts = [trial.hyperfine_fails for trial in trials]
        peer = rate([fails for fails in verdicts if fails is not None])
        if case.change:
            found = rate([is_found(case, trial) for trial in trials])
            target = Target(0.95 if case.function else 0.9, at_least=True)
            yield Row("compare: found in time; hyperfine", workload, found, peer, target=target)
        else:
            alarms = rate([trial.answer["gate"]["failed"] for trial in trials])
            target = Target(0.01)
            yield Row("compare: false alarms; hyperfine", workload, alarms, peer, target=target)
        times = Figure([trial.seconds for trial in trials], seconds)
        yield Row("compare: its time", workload, times)
        covered += [holds_truth(case, trial) for trial in trials if case.is_exact]
    workload = f"{len(covered)} comparisons"
    yield Row("compare: intervals that hold", workload, rate(covered), target=Target(0.93, True))
