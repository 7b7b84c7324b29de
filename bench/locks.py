"""`-A waits` on planted lock holders, 1 slow request in 1,000, and 5,000 threads.

The peer on Redis records the tracepoints of `perf sched`, with `-g`.
"""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import attached, paired
from bench.lab import ROOT, Lab
from bench.postgres import owner_prefix
from bench.process import Command, Unavailable
from bench.results import Figure, Row, Tally, Target, count, percent, points

WORKLOADS = ROOT / "tests" / "workloads"
CASES = "asleep computing in_helper shard account index shared token file rust".split()
COMPUTING_CASES = "computing", "in_helper", "account"
SLOW_REQUESTS = {"computes": "rebuild_index", "sleeps": "sync_journal"}
CROWD = 5000
# `perf sched record` itself would record the whole machine.
TRACEPOINTS = "switch stat_runtime waking wakeup_new migrate_task process_fork".split()
PERF_SCHED = "-g", "-e", ",".join(f"sched:sched_{name}" for name in TRACEPOINTS)
COMPUTING = "The gain from a holder that computes depends on the machine's load."


def recorded(lab: Lab, prefix: Command, folder: Path, program: Command, view: str) -> Any:
    path = folder / "waits.scorch"
    path.unlink(missing_ok=True)
    lab.run([*prefix, folder / "scorch", "record", "-q", "-A", "waits", "-o", path, "--", *program])
    report: Command = [lab.scorch, "report", path, "--view", view, "--format", "json"]
    return json.loads(lab.run(report).output)


def planted(folder: Path, case: str, rounds: int) -> Command:
    return [folder / ("locks_rust" if case == "rust" else "locks"), case, str(rounds)]


def measured_gain(lab: Lab, program: Command) -> float:
    before, after = lab.run(program).output, lab.run([*program, "fixed"]).output
    return 1 - float(after.split()[1]) / float(before.split()[1])


def holders(lab: Lab, users: dict[str, Command], folder: Path) -> Iterator[Row]:
    rounds = 200 if lab.quick else 1000
    cases = [case for case in CASES if case != "rust" or (folder / "locks_rust").exists()]
    gains = {case: measured_gain(lab, planted(folder, case, rounds)) for case in cases}
    for user, prefix in users.items():
        errors = {}
        named = 0
        for case in cases:
            lock = recorded(lab, prefix, folder, planted(folder, case, rounds), "locks")["rows"][0]
            named += (lock["holder"] or "").endswith(f"hold_{case}")
            errors[case] = abs((lock["gain"] or 0) - gains[case])
        figure, target = Figure([named], count), Target(len(cases), at_least=True)
        yield Row(f"Holder named, of {len(cases)}", user, figure, target=target)
        worst = max(errors, key=errors.__getitem__)
        figure, target = Figure([errors[worst]], points), Target(0.05)
        cause = COMPUTING if worst in COMPUTING_CASES else ""
        yield Row("Worst error of a gain", f"{user}, {worst}", figure, target=target, cause=cause)


def slow_requests(lab: Lab, users: dict[str, Command], folder: Path) -> Iterator[Row]:
    for user, prefix in users.items():
        named = []
        for mode, cause in [*SLOW_REQUESTS.items()] * (5 if lab.quick else 100):
            report = recorded(lab, prefix, folder, [folder / "requests", mode, "2000"], "longest")
            named.append(report["rows"][0]["name"] == cause)
        yield Row("Slow request's cause named", user, Tally(named), target=Target(0.95, True))


def crowd(lab: Lab, prefix: Command, folder: Path) -> Row:
    program: Command = [folder / "requests", "crowd", str(CROWD)]
    shares = []
    for _ in lab.turns("waits, a crowd", [None]):
        report = recorded(lab, prefix, folder, program, "waits")
        blocked = [row for row in report["rows"] if row["kind"] != "preempted"]
        with_stack = sum(row["count"] for row in blocked if row["module"])
        shares.append(with_stack / sum(row["count"] for row in blocked))
    figure = Figure(shares, percent)
    return Row("The threads' waits with a stack", "user", figure, target=Target(0.95, True))


def redis(lab: Lab) -> Iterator[Row]:
    if os.geteuid() != 0:
        raise Unavailable("Redis's slowdown needs root")
    claim = paired.Claim("Slowdown", "Redis", peer="perf", share=1 / 2)
    options = {"scorch": ("-A", "waits"), "perf": PERF_SCHED}
    with attached.redis(lab) as server:
        yield from attached.contest(lab, server, options, [claim], 2 * lab.patience)


def prepare(lab: Lab) -> tuple[dict[str, Command], Path]:
    """Gives each user's words before a command, and the folder of the programs."""
    folder = lab.folder / "locks"
    folder.mkdir()
    flags = ["-O2", "-g", "-pthread", "-o"]
    lab.run(["g++", "-std=c++20", *flags, folder / "locks", WORKLOADS / "locks.cc"])
    lab.run(["gcc", *flags, folder / "requests", WORKLOADS / "requests.c"])
    if shutil.which("rustc"):
        rustc: Command = ["env", f"HOME={Path.home()}", "rustc", "-O", "-g", "-o"]
        lab.run([*rustc, folder / "locks_rust", WORKLOADS / "locks.rs"])
    shutil.copy(lab.scorch, folder / "scorch")
    users: dict[str, Command] = {"root": []} if os.geteuid() == 0 else {}
    return {**users, "user": owner_prefix(folder)}, folder


def measure(lab: Lab) -> Iterator[Row]:
    users, folder = prepare(lab)
    yield from holders(lab, users, folder)
    yield from slow_requests(lab, users, folder)
    yield crowd(lab, users["user"], folder)
    yield from redis(lab)
