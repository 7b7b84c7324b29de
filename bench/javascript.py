"""The TypeScript compiler under Node.

Shares are against `node --cpu-prof` in the same run, and the slowdown against `--no-runtimes`.
"""

import json
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench import paired
from bench.lab import ROOT, Lab
from bench.process import Command, Unavailable
from bench.results import Figure, Row, Target, decimal, percent
from bench.workloads import tool

COMPILER = ROOT / "web/node_modules/typescript/lib/tsc.js"
FLAWS = {"[truncated]", "[unknown JavaScript]", "[jit]", "[unknown]"}
DISPUTED = "On the one function examined, V8's own perf map sided with Scorch."


def folded(lab: Lab, recording: Path) -> Iterator[tuple[list[str], int]]:
    export = lab.run([lab.scorch, "export", recording, "--format", "folded"])
    for line in export.output.splitlines():
        stack, count = line.rsplit(" ", 1)
        yield stack.split(";")[1:], int(count)


def whole_share(lab: Lab, recording: Path) -> float:
    stacks = list(folded(lab, recording))
    whole = sum(count for stack, count in stacks if not FLAWS.intersection(stack))
    return whole / sum(count for _, count in stacks)


def oracle_samples(path: Path) -> Counter[str]:
    """By the innermost function of the compiler."""
    nodes = {node["id"]: node for node in json.loads(path.read_text())["nodes"]}
    samples: Counter[str] = Counter()
    pending = [(nodes[1], "")]
    while pending:
        node, name = pending.pop()
        if node["callFrame"]["url"].endswith("tsc.js"):
            name = node["callFrame"]["functionName"] or "(anonymous)"
        samples[name] += node["hitCount"]
        pending += [(nodes[child], name) for child in node.get("children", [])]
    del samples[""]
    return samples


def worst_difference(lab: Lab, recording: Path, oracle: Path) -> float:
    """Among the oracle's ten hottest functions, in standard errors. Both saw the same run."""
    theirs = oracle_samples(oracle)
    flat = ["--view", "flat", "--top", "0", "--format", "json"]
    rows = json.loads(lab.run([lab.scorch, "report", recording, *flat]).output)["rows"]
    names = {row["name"] for row in rows if (row.get("file") or "").endswith("tsc.js")}
    ours: Counter[str] = Counter()
    for stack, count in folded(lab, recording):
        own = [frame.split(" [")[0] for frame in stack if frame in names]
        # The compiler ends by waiting for the profile, which the oracle no longer sees.
        if own and not {"[garbage collection]", "disableCPUProfiler"}.intersection(stack):
            ours[own[-1].replace("(top level)", "(anonymous)")] += count

    def errors(name: str) -> float:
        pooled = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
        error = math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
        return abs(ours[name] / ours.total() - theirs[name] / theirs.total()) / error

    return max(errors(name) for name, _ in theirs.most_common(10))


def measure(lab: Lab) -> Iterator[Row]:
    if not COMPILER.exists():
        raise Unavailable("run tools/install-web-tools first")
    node = tool("node")
    sources: Command = [COMPILER.with_name("typescript.d.ts"), "--lib", "es2022"]
    arguments: Command = [COMPILER, "--noEmit", *(sources if lab.quick else ["-p", ROOT / "web"])]
    recording, oracle = lab.folder / "tsc.scorch", lab.folder / "tsc.cpuprofile"
    whole, differences = [], []

    def cost_of(side: str) -> float:
        options = ["--no-runtimes"] if side == paired.BARE else []
        run = lab.run(lab.scorch_record(recording, *options), [node, *arguments])
        if side == "scorch":
            whole.append(whole_share(lab, recording))
        return run.program_seconds

    yield from paired.contest(cost_of, [paired.Claim("Slowdown", "", 0.01)], 3 * lab.patience)
    yield Row("Whole, named stacks", "", Figure(whole, percent), target=Target(0.99, True))
    for _ in lab.turns("tsc beside --cpu-prof", [None]):
        flags = ["--cpu-prof", f"--cpu-prof-name={oracle.name}"]
        lab.run(lab.scorch_record(recording), [node, *flags, *arguments])
        differences.append(worst_difference(lab, recording, oracle))
    worst = Figure(differences, decimal)
    title = "Worst of ten shares, in standard errors"
    yield Row(title, "", worst, target=Target(3), cause=DISPUTED)
