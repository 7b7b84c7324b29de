"""Takes measures one after another, and reports each as soon as it has ended."""

import os
import platform
import re
import sys
import time
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from bench import page
from bench.lab import Lab
from bench.process import BenchError, Unavailable
from bench.results import MISSED, Row, markdown

Measure = Callable[[Lab], Iterator[Row]]

FAILED, TARGET_MISSED, INTERRUPTED = 1, 3, 130
BUSY_CPUS = 0.25  # of other work, from which on the machine counts as busy


def method_of(measure: Measure) -> str:
    """A measure's method is written once, as the docstring of its module."""
    return str(sys.modules[measure.__module__].__doc__)


def describe_machine(lab: Lab) -> str:
    processors = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", processors, re.M)
    kind = "virtual CPUs" if " hypervisor" in processors else "CPUs"
    perf = lab.run(["perf", "--version"]).output.split()[-1]
    return (
        f"{os.cpu_count()} {kind} ({model[1] if model else platform.machine()}), "
        f"Linux {platform.release().partition('-')[0]}, perf {perf}, "
        f"{'as root' if os.geteuid() == 0 else 'as an ordinary user'}"
    )


def others_cpu_seconds() -> float:
    """The time that all programs have had, less that of the benchmark and what it waited for."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def watch_load() -> Callable[[], bool]:
    """Gives a test of whether other work has kept the machine busy since this call."""
    began, others = time.monotonic(), others_cpu_seconds()
    return lambda: others_cpu_seconds() - others > BUSY_CPUS * max(time.monotonic() - began, 1)


def take(lab: Lab, name: str, measure: Measure) -> tuple[list[Row], bool]:
    """Gives the rows that the measure got to, and whether it failed."""
    rows: list[Row] = []
    began, failed = time.monotonic(), False
    try:
        for row in measure(lab):
            rows.append(row)
    except Unavailable as reason:
        rows.append(Row(name, "", skipped=str(reason)))
    except Exception as error:
        failed = True
        what = error if isinstance(error, BenchError) else traceback.format_exc()
        print(f"bench: {name}: {what}", file=sys.stderr)
    print(f"bench: {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    return rows, failed


def run_measures(
    lab: Lab,
    measures: Mapping[str, Measure],
    names: Sequence[str],
    page_path: Path | None,
    only_worst: Collection[str] = (),
) -> int:
    """Gives the exit status. A measure that fails or measures nothing leaves the page as it was."""
    machine = describe_machine(lab)
    methods = {name: method_of(measure) for name, measure in measures.items()}
    print(f"Machine: {machine}.")
    misses: list[str] = []
    failures: list[str] = []
    was_busy = watch_load()  # a measure may read the runs of an earlier one
    try:
        for name in dict.fromkeys(names):
            was_busy_now = watch_load()
            rows, failed = take(lab, name, measures[name])
            load = f", load {os.getloadavg()[0]:.1f}" if was_busy_now() or was_busy() else ""
            conditions = f"{'Quick' if lab.quick else 'Full'}{load}."
            if rows:
                print(f"\n## {name}\n\n{markdown(rows)}\n\n{conditions}", flush=True)
            misses += [describe_miss(name, row) for row in rows if row.verdict == MISSED]
            if failed:
                failures.append(name)
            elif page_path and any(row.judged for row in rows):
                section = page.section(rows, conditions, machine, name in only_worst)
                page.update(page_path, methods, name, section)
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        for line in (*misses, *(f"failed: {name}; its error is above" for name in failures)):
            print(f"bench: {line}", file=sys.stderr)
    return FAILED if failures else TARGET_MISSED if misses else 0


def describe_miss(name: str, row: Row) -> str:
    what = ", ".join(filter(None, [row.measure, row.workload]))
    figure = f"{row.scorch} beside {row.peer}" if row.excess else row.judged
    return f"missed: {name}: {what}: {figure}, for a target of {row.goal}"
