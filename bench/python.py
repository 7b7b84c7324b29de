"""Python's frames, beside py-spy, which must be on the `PATH`.

Impossible stacks mix two chains that alternate within microseconds (`--nonblocking`). Slowdowns are
beside `--native`, the pause beside `--no-runtimes`.
"""

import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench import paired
from bench.lab import RATE, ROOT, Lab
from bench.process import Command, Unavailable
from bench.results import Figure, Row, Target, decimal, microseconds, percent

CHAINS = ROOT / "tests" / "workloads" / "python" / "chains.py"
# Starts the program, and attaches the profiler once the file `ready` shows that it is under way.
ATTACH = """rm -f ready; "$0" "$1" "$2" "$3" ready & python=$!; shift 3
until [ -e ready ]; do sleep 0.01; done; "$@" $python >&2; wait $python"""
PYTHON_ITSELF = 0.03
PAUSING = (
    "The program pauses while its frames are read. Most of that is a waking and two context "
    "switches, for which a virtual machine calls on its host."
)


def spy_record(spy: str, path: Path, *options: str, rate: str = RATE) -> Command:
    return [spy, "record", "-r", rate, "-f", "raw", "--nolineno", "-o", path, *options]


def folded(text: str) -> Counter[tuple[str, ...]]:
    """Bare names, from either profiler's folded text."""
    stacks: Counter[tuple[str, ...]] = Counter()
    for line in text.splitlines():
        stack, _, samples = line.rpartition(" ")
        frames = (re.sub(r"(?<=\S) [(\[].*", "", frame) for frame in stack.split(";"))
        stacks[tuple(frames)] += int(samples)
    return stacks


def our_stacks(lab: Lab, path: Path) -> Counter[tuple[str, ...]]:
    return folded(lab.run([lab.scorch, "export", path, "--format", "folded"]).output)


def impossible_share(stacks: Counter[tuple[str, ...]]) -> float:
    whole = [f"main{x}1{x}2{rest}" for x in "ab" for rest in (f"{x}3{x}4", f"{x}4")]
    impossible = 0
    for stack, samples in stacks.items():
        chain = "".join(frame for frame in stack if re.fullmatch("main|[ab][1-4]", frame))
        impossible += 0 if any(one.startswith(chain) for one in whole) else samples
    return impossible / stacks.total()


def rounds(lab: Lab, command: Command) -> float:
    """Each second, by the wall clock. py-spy may fail to reap the program, which is no matter."""
    output = lab.run([], ["sh", "-c", '"$@"; :', "sh", *command]).output
    return float(re.findall(r"^([\d.]+) rounds", output, re.M)[0])


def slowdown_rows(lab: Lab, spy: str, threads: int, attaches: bool) -> Iterator[Row]:
    name = "attached" if attaches else f"{threads} idle threads" if threads else "launched"
    program: Command = [sys.executable, CHAINS, "0.5" if lab.quick else "1", str(threads)]
    ours, theirs = lab.folder / "python.scorch", lab.folder / "python.folded"

    def cost_of(side: str) -> float:
        if side == paired.BARE:
            return 1 / rounds(lab, program)
        is_ours = side == "scorch"
        recorder = lab.scorch_record(ours)[:-1] if is_ours else spy_record(spy, theirs, "--native")
        if attaches:
            return 1 / rounds(lab, ["sh", "-c", ATTACH, *program, *recorder, "-p"])
        return 1 / rounds(lab, [*recorder, "--", *program])

    share = 1 / 4 if attaches else 1 / 10
    claims = [paired.Claim("Slowdown", name, peer="py-spy", share=share, cause=PAUSING)]
    if not attaches:
        claims.append(paired.Claim("Slowdown", name, PYTHON_ITSELF, cause=PAUSING))
    yield from paired.contest(cost_of, claims, 2 * lab.patience)


def pause_row(lab: Lab) -> Row:
    pauses: dict[str, list[float]] = {"": [], "--no-runtimes": []}
    for option in lab.turns("Python's pauses", list(pauses)):
        recorder = lab.scorch_record(lab.folder / "pauses.scorch", *option.split())
        run = lab.run([*recorder, sys.executable, CHAINS.with_name("pauses.py")])
        pauses[option].append(float(run.output))
    ours, plain = (Figure(each, microseconds) for each in pauses.values())
    return Row("Pause", "20 frames", ours, plain)


def impossible_row(lab: Lab, spy: str) -> Row:
    program: Command = [sys.executable, CHAINS, "2" if lab.quick else "5"]
    ours, theirs = lab.folder / "chains.scorch", lab.folder / "chains.folded"
    shares: dict[str, list[float]] = {"scorch": [], "py-spy": []}
    for turn in lab.turns("Python's chains", list(shares)):
        if turn == "scorch":
            rounds(lab, [*lab.scorch_record(ours), *program])
            shares[turn].append(impossible_share(our_stacks(lab, ours)))
        else:
            rounds(lab, [*spy_record(spy, theirs, "--nonblocking"), "--", *program])
            shares[turn].append(impossible_share(folded(theirs.read_text())))
    scorch, peer = (Figure(values, percent) for values in shares.values())
    return Row("Impossible stacks", "chains.py", scorch, peer, target=Target(0.001))


def real_program_rows(lab: Lab, spy: str) -> Iterator[Row]:
    """The standard library's checker of indentation, which tokenizes that library."""
    library = Path(os.__file__).parent
    folders = ["asyncio", "email"] + ([] if lab.quick else ["unittest", "xml", "multiprocessing"])
    program: Command = [sys.executable, "-m", "tabnanny", *(library / name for name in 2 * folders)]
    ours, theirs = lab.folder / "tabnanny.scorch", lab.folder / "tabnanny.folded"
    lab.run([*lab.scorch_record(ours), *program])
    lab.run(["sh", "-c", '"$@"; :', "sh", *spy_record(spy, theirs, rate="250"), "--", *program])
    stacks, peer = our_stacks(lab, ours), folded(theirs.read_text())
    whole = sum(n for stack, n in stacks.items() if "[truncated]" not in stack) / stacks.total()
    target = Target(0.99, at_least=True)
    yield Row("Whole stacks", "tabnanny", Figure([whole], percent), target=target)

    # py-spy leaves out the class, and sees nothing of a Python that is starting or ending.
    def totals(of: Counter[tuple[str, ...]]) -> Counter[str]:
        sums: Counter[str] = Counter()
        for stack, samples in of.items():
            names = {frame.rpartition(".")[2] for frame in stack}
            sums.update(dict.fromkeys(names, samples if "check" in names else 0))
        return sums

    sides = totals(stacks), totals(peer)
    counts = [side["check"] for side in sides]
    errors = []
    for name, _ in [pair for pair in sides[1].most_common() if pair[1] < counts[1]][:10]:
        pooled = (sides[0][name] + sides[1][name]) / sum(counts)
        deviation = (pooled * (1 - pooled) * (1 / counts[0] + 1 / counts[1])) ** 0.5
        errors.append(abs(sides[0][name] / counts[0] - sides[1][name] / counts[1]) / deviation)
    title = "Worst of ten shares, in standard errors"
    yield Row(title, "tabnanny", Figure([max(errors)], decimal), target=Target(3))


def measure(lab: Lab) -> Iterator[Row]:
    yield pause_row(lab)
    spy = shutil.which("py-spy")
    if not spy:
        raise Unavailable("py-spy is not on the PATH; conda-forge has it")
    yield impossible_row(lab, spy)
    yield from real_program_rows(lab, spy)
    for threads, attaches in ((0, False), (200, False), (0, True)):
        yield from slowdown_rows(lab, spy, threads, attaches)
