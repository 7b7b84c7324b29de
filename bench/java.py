"""Java's frames, on `javac` and on Words, a program that sorts and matches.

Costs are beside `--no-runtimes`. Shares are in standard errors; JFR records the same run.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench import paired
from bench.lab import Lab
from bench.process import Command
from bench.results import Figure, Row, Target, decimal, percent
from bench.workloads import SOURCES, tool

SHOP = SOURCES / "shop" / "Shop.java"
PRECISE = "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"
# One in 37 correct comparisons of ten functions has one that is further off than this.
STANDARD_ERRORS = 3
INLINING = (
    "Without `DebugNonSafepoints`, both tools estimate which inlined method was running, "
    "in different ways."
)

Stacks = Counter[tuple[str, ...]]


def read_stacks(lab: Lab, recording: Path, *options: str) -> Stacks:
    stacks: Stacks = Counter()
    folded = lab.run([lab.scorch, "export", recording, "--format", "folded", *options]).output
    for line in folded.splitlines():
        stack, samples = line.rsplit(" ", 1)
        # JFR's names are compared without their signatures, so overloads are one here too.
        names = (re.sub(r" \[.*", "", name) for name in stack.split(";")[1:])
        stacks[tuple(names)] += int(samples)
    return stacks


def javac(lab: Lab) -> Command:
    """Compiles one source in many packages."""
    sources = []
    for number in range(30 if lab.quick else 400):
        sources.append(lab.folder / f"shop{number}" / SHOP.name)
        sources[-1].parent.mkdir(exist_ok=True)
        sources[-1].write_text(SHOP.read_text().replace("package shop;", f"package shop{number};"))
    return [tool("javac"), "-d", "classes", *sources]


def whole_share(stacks: Stacks) -> float:
    marks = {"[truncated]", "[jit]", "[unknown]"}
    return sum(count for stack, count in stacks.items() if not marks & set(stack)) / stacks.total()


def cost_rows(lab: Lab, name: str, program: Command) -> Iterator[Row]:
    path = lab.folder / "java.scorch"
    own_cpu: dict[str, list[float]] = {"scorch": [], paired.BARE: []}
    whole = []

    def cost_of(side: str) -> float:
        options = ["--no-runtimes"] if side == paired.BARE else []
        run = lab.run(lab.scorch_record(path, *options), program)
        info = lab.info(path)
        own_cpu[side].append(info["recorder_cpu_ns"] / info["cpu_ns"])
        if side == "scorch":
            whole.append(whole_share(read_stacks(lab, path)))
        return run.program_seconds

    yield from paired.contest(cost_of, [paired.Claim("Slowdown", name, 0.01)], 2 * lab.patience)
    named, minor = Figure(whole, percent), name != "javac"
    yield Row("Whole, named stacks", name, named, target=Target(0.99, True), minor=minor)
    ours, plain = (Figure(shares, percent) for shares in own_cpu.values())
    yield Row("Recorder's CPU", name, ours, plain, minor=minor)


def known_answer_row(lab: Lab) -> Row:
    path = lab.folder / "java.scorch"
    lab.run(lab.scorch_record(path), [tool("java"), "-cp", "classes", "shop.Shop", "3", "chains"])
    leaves: Counter[str] = Counter()
    for stack, count in read_stacks(lab, path).items():
        leaves[stack[-1]] += count
    total = leaves["shop.Shop.weigh"] + leaves["shop.Shop.price"]
    gap = abs(leaves["shop.Shop.weigh"] / total - 0.75) / math.sqrt(0.75 * 0.25 / total)
    figure = Figure([gap], decimal)
    return Row("Share", "known answer", figure, target=Target(STANDARD_ERRORS), minor=True)


def jfr_leaves(lab: Lab, recording: Path) -> Counter[str]:
    events = "--events", "jdk.ExecutionSample", "--stack-depth", "1"
    text = lab.run([tool("jfr"), "print", *events, recording]).output
    return Counter(re.findall(r'sampledThread = "main".*?stackTrace = \[\s*([^(]+)', text, re.S))


def jfr_row(lab: Lab, flags: tuple[str, ...]) -> Row:
    path, theirs_path = lab.folder / "java.scorch", lab.folder / "java.jfr"
    jfr = f"-XX:StartFlightRecording=filename={theirs_path},jdk.ExecutionSample#period=10ms"
    rounds = "10000" if lab.quick else "40000"
    lab.run(lab.scorch_record(path), [tool("java"), *flags, jfr, "-cp", "classes", "Words", rounds])
    theirs = jfr_leaves(lab, theirs_path)
    # JFR gives a page fault or a stub to the method above it.
    ours: Counter[str] = Counter()
    for stack, count in read_stacks(lab, path).items():
        if "Words.main" in stack:
            methods = [name for name in stack if name.startswith(("java.", "jdk.", "Words."))]
            ours[methods[-1]] += count

    def gap(name: str) -> float:
        pooled = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
        error = math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
        return abs(ours[name] / ours.total() - theirs[name] / theirs.total()) / error

    worst = Figure([max(gap(name) for name, _ in theirs.most_common(10))], decimal)
    workload, cause = ("`DebugNonSafepoints`", "") if flags else ("Words", INLINING)
    title = "Worst of ten against JFR"
    return Row(title, workload, worst, target=Target(STANDARD_ERRORS), cause=cause)


def measure(lab: Lab) -> Iterator[Row]:
    lab.run([tool("javac"), "-d", "classes", SHOP, SOURCES / "Words.java"])
    yield from cost_rows(lab, "javac", javac(lab))
    words: Command = [tool("java"), "-cp", "classes", "Words", "2500" if lab.quick else "20000"]
    yield from cost_rows(lab, "Words", words)
    yield known_answer_row(lab)
    yield from (jfr_row(lab, flags) for flags in ((), PRECISE))
