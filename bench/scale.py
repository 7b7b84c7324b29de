"""Reports from large recordings, and how their cost grows with a job ten times the size.

Every command reads a generated recording of a million distinct stacks in 64 threads, and a real one
of a million samples or so of g++ compiling. What it writes is discarded.
"""

import resource
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import large_inputs
from bench.lab import Lab
from bench.process import Command
from bench.results import Figure, Row, Target, seconds, size

USUAL = {"samples": 1_000_000, "stacks": 10_000, "functions": 20_000, "threads": 64}

VIEWS = [
    *(f"--view {view}" for view in "summary flat tree callers loops timeline threads".split()),
    *(f"--view {view} --by {key}" for view in ("flat", "tree") for key in ("line", "thread")),
    *("--own", "--own --view tree", "--format json", "--view callers --format json"),
]
# By kind. FILE and OTHER are the recordings.
COMMANDS = {
    "Report": [*(f"report FILE {view}" for view in VIEWS), "info FILE", "annotate FILE"],
    "Diff": ["diff FILE OTHER"],
    "Export of sums": [f"export FILE --format {name}" for name in ("callgrind", "svg")],
    "Page": ["export FILE --format html", "diff FILE OTHER --format html"],
    "Listing of every stack": [
        *(f"export FILE --format {name}" for name in ("folded", "pprof", "speedscope", "firefox")),
        *(f"report FILE --view tree --format {name}" for name in ("json", "csv")),
    ],
}
CAUSES = {
    "Diff": "It holds two recordings",
    "Page": "It holds every sample, and compresses them",
    "Listing of every stack": "It spells out or compresses 100 MB to 2 GB",
}


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak: float


def cost_of(lab: Lab, command: Command) -> Cost:
    def cpu_so_far() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, began = cpu_so_far(), time.monotonic()
    peak = lab.run(command).peak_bytes
    return Cost(time.monotonic() - began, cpu_so_far() - before, peak)


def times(value: float) -> str:
    return f"{value:.1f} times"


def growth(
    lab: Lab, workload: str, usual: Callable[[], Cost], large: Callable[[], Cost]
) -> Iterator[Row]:
    costs: list[list[Cost]] = [[], []]
    for which in lab.turns(workload, [0, 1]):
        costs[which].append((usual, large)[which]())
    for name, field, spell in ("CPU time", "cpu", seconds), ("Peak memory", "peak", size):
        before, after = ([getattr(cost, field) for cost in side] for side in costs)
        ratios = [more / less for less, more in zip(before, after)]
        yield Row(name, workload, Figure(after, spell))
        yield Row(f"{name}, to a tenth of it", workload, Figure(ratios, times), target=Target(10))


def reporter(lab: Lab, path: Path, options: Sequence[str]) -> Callable[[], Cost]:
    return lambda: cost_of(lab, [lab.scorch, "report", path, *options])


def large_reports(lab: Lab, samples: int) -> Iterator[Row]:
    shape = {**USUAL, "samples": samples, "stacks": samples // 100}
    path = large_inputs.generated(lab, lab.folder / "large.scorch", **shape)
    questions = ["--view summary", "--view flat", "--view tree", "--view flat --by thread"]
    costs: dict[str, list[Cost]] = {question: [] for question in questions}
    for question in lab.turns("reports", questions):
        costs[question].append(reporter(lab, path, question.split())())
    title = f"Report of {samples:,} samples"
    for question, runs in costs.items():
        wall, cpu = Figure([c.wall for c in runs], seconds), Figure([c.cpu for c in runs], seconds)
        peak = Figure([cost.peak for cost in runs], size)
        yield Row(f"{title}: time", question, wall, target=Target(1))
        yield Row(f"{title}: CPU time", question, cpu)
        yield Row(f"{title}: memory", question, peak, target=Target(300 * 2**20))


def every_command(lab: Lab, origin: str, files: dict[str, Path]) -> Iterator[Row]:
    for kind, commands in COMMANDS.items():
        # An imaginary program has no code.
        commands = [each for each in commands if origin != "generated" or "annotate" not in each]
        costs: dict[str, list[Cost]] = {command: [] for command in commands}
        for command in lab.turns(f"{kind.lower()}, {origin}", commands):
            words = [files.get(word) or word for word in command.split()]
            discard = ["sh", "-c", 'exec "$0" "$@" >/dev/null']
            costs[command].append(cost_of(lab, [*discard, lab.scorch, *words]))
        for command, runs in costs.items():
            what = ", ".join([" ".join(w for w in command.split() if w not in files), origin])
            for name, figure, limit in [
                ("time", Figure([cost.wall for cost in runs], seconds), 1),
                ("memory", Figure([cost.peak for cost in runs], size), 300 * 2**20),
            ]:
                title, cause = f"{kind}, many stacks: {name}", CAUSES.get(kind, "")
                yield Row(title, what, figure, target=Target(limit), cause=cause)


def many_stacks(lab: Lab, stacks: int) -> Iterator[Row]:
    shape = {**USUAL, "samples": 2 * stacks, "stacks": stacks}
    files = {
        name: large_inputs.generated(lab, lab.folder / f"{name}.scorch", **shape, rank=rank)
        for rank, name in enumerate(["FILE", "OTHER"])
    }
    yield from every_command(lab, "generated", files)
    compilers = large_inputs.compilers(lab, stacks)
    yield from every_command(lab, "g++", {"FILE": compilers, "OTHER": compilers})


def measure(lab: Lab) -> Iterator[Row]:
    shrink = 10 if lab.quick else 1
    yield from many_stacks(lab, 1_000_000 // shrink)
    yield from large_reports(lab, 10_000_000 // shrink)
    for name, count, key in [
        ("samples", 10_000_000, "function"),
        ("stacks", 500_000, "function"),
        ("threads", 10_000, "thread"),
        ("processes", 20_000, "process"),
        ("modules", 2000, "module"),
    ]:
        count //= shrink
        paths = [
            large_inputs.generated(lab, lab.folder / f"{part}.scorch", **{**USUAL, name: n})
            for part, n in (("usual", count // 10), ("large", count))
        ]
        usual, large = (reporter(lab, path, ["--by", key]) for path in paths)
        yield from growth(lab, f"report, {count:,} {name}", usual, large)
    ranks = 1000 // shrink
    jobs = [large_inputs.job(lab, count) for count in (ranks // 10, ranks)]
    for view in "summary", "ranks":
        usual, large = (reporter(lab, job, ["--view", view]) for job in jobs)
        yield from growth(lab, f"report --view {view}, {ranks:,} files", usual, large)
