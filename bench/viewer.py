"""A generated profile in headless Chromium, beside speedscope.

Scorch's loading ends with the flame graph drawn, speedscope's before it draws. The steps
are a zoom, two filters, a search and inverting.
"""

import base64
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from bench.lab import ROOT, Lab
from bench.process import Command
from bench.results import Figure, Row, Target, ratio_row, seconds, size

WEB = ROOT / "web"
SPEEDSCOPE = WEB / "node_modules" / "speedscope" / "dist" / "release" / "index.html"
LOADING = "Loading"
# Function 1 is main. Each step undoes the one before.
STEPS = {
    "zoom": "zoom=1",
    "filter by time": "time=10-200",
    "filter by thread": "threads=0.1",
    "search": "search=1",
    "invert": "inverted=yes",
}


def speedscope_url(profile: Path) -> str:
    """Hands the profile over as speedscope's own command does."""
    script = profile.with_suffix(".js")
    content = base64.b64encode(profile.read_bytes()).decode()
    script.write_text(f'speedscope.loadFileFromBase64("{profile.name}", "{content}")')
    return f"{SPEEDSCOPE.as_uri()}#localProfilePath={script}"


def code_size(page: Path) -> int:
    code = re.findall(rb"<(script|style)>(.*?)</\1>", page.read_bytes(), re.S)
    engine = re.findall(rb'id="section-engine">([^<]*)', page.read_bytes())
    return sum(len(text) for _, text in code) + len(engine[0])


def heap_export(lab: Lab, workload: str) -> Row:
    program, recording, page = (lab.folder / f"heap.{end}" for end in ("out", "scorch", "html"))
    lab.run(["gcc", "-O2", "-g", ROOT / "tests" / "workloads" / "heap_stacks.c", "-o", program])
    lab.run(lab.scorch_record(recording, "-A", "memory"), [program, "4"])  # 32**4 stacks
    export: Command = [lab.scorch, "export", recording, "--format", "html", "-o", page]
    times = [lab.run(export).seconds for _ in range(lab.repeats)]
    title = "Exporting a million allocation stacks"
    return Row(title, workload, Figure(times, seconds), target=Target(1.5))


def measure(lab: Lab) -> Iterator[Row]:
    samples, stacks = 1_000_000, 100_000
    workload = f"{samples:,} samples, {stacks:,} stacks"
    yield heap_export(lab, workload)
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium or not SPEEDSCOPE.exists():
        yield Row(LOADING, workload, skipped="it needs Chromium, and tools/install-web-tools")
        return
    recording, page, theirs = (lab.folder / f"big.{end}" for end in ("scorch", "html", "json"))
    shape = f"--samples {samples} --stacks {stacks} --functions 10000 --name-length 80".split()
    lab.run([lab.scorch.parent / "tests" / "generate_recording", recording, *shape])
    lab.run([lab.scorch, "export", recording, "--format", "html", "-o", page])
    lab.run([lab.scorch, "export", recording, "--format", "speedscope", "-o", theirs])

    states = [f"view=flame&{state}" for state in STEPS.values()]
    visits = {
        "scorch": ["0", f"{page.as_uri()}#view=flame", *states],
        "speedscope": [str(lab.perf_limit), speedscope_url(theirs)],
    }
    runs: dict[str, list[list[float]]] = {viewer: [] for viewer in visits}
    for viewer in lab.turns("the viewer", list(visits)):
        if [] in runs[viewer]:
            continue  # It was stopped, and that bound stands for all repeats.
        run = lab.run(["node", WEB / "test" / "measure.js", chromium, viewer, *visits[viewer]])
        runs[viewer].append(json.loads(run.output))

    loading, *steps = (Figure(times, seconds) for times in zip(*runs["scorch"]))
    loads = [times[0] if times else lab.perf_limit for times in runs["speedscope"]]
    peer = Figure(loads, seconds, ">" if [] in runs["speedscope"] else "")
    yield ratio_row(LOADING, workload, loading, peer, 1 / 2)
    yield Row(LOADING, workload, loading, target=Target(1))
    step, figure = max(zip(STEPS, steps), key=lambda pair: pair[1].value)
    yield Row(f"Slowest step: {step}", workload, figure, target=Target(0.1))
    ours, peer = (Figure([path.stat().st_size], size) for path in (page, theirs))
    yield Row("File", workload, ours, peer, target=Target(10 << 20))
    yield Row("Its code", workload, Figure([code_size(page)], size), target=Target(400 << 10))
