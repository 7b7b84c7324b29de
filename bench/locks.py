"""Planted lock holders and slow requests, a crowd of threads, and what -A waits costs Redis."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from bench.lab import ROOT, Lab
from bench.postgres import owner_prefix
from bench.process import Command
from bench.results import Figure, Row, Target, percent, points, ratio_row

WORKLOADS = ROOT / "tests" / "workloads"
CASES = "asleep computing in_helper shard account index shared token file rust".split()
SLOW_REQUESTS = {"computes": "rebuild_index", "sleeps": "sync_journal"}
CROWD = 5000

# The server listens only on a socket in the folder. The rest of the words come before its own.
SERVE_REDIS = """
"$@" redis-server --port 0 --unixsocket redis.socket --save "" > /dev/null &
until redis-cli -s redis.socket ping > /dev/null 2>&1; do kill -0 $! && sleep 0.05 || exit; done
redis-benchmark -s redis.socket -c 4 -n $0 -t get --csv
redis-cli -s redis.socket shutdown nosave
wait
"""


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
        workload = f"{len(cases)} planted cases, {user}"
        figure = Figure([named / len(cases)], percent)
        yield Row("locks: the holder is named first", workload, figure, target=Target(1, True))
        worst = max(errors, key=errors.__getitem__)
        title = "locks: error of the predicted gain"
        yield Row(title, f"{workload}, median", Figure([median(errors.values())], points))
        figure = Figure([errors[worst]], points)
        yield Row(title, f"{workload}, worst ({worst})", figure, target=Target(0.05))


def slow_requests(lab: Lab, users: dict[str, Command], folder: Path) -> Iterator[Row]:
    runs = 10 if lab.quick else 100
    for user, prefix in users.items():
        for mode, cause in SLOW_REQUESTS.items():
            program: Command = [folder / "requests", mode, "2000"]
            reports = (recorded(lab, prefix, folder, program, "longest") for _ in range(runs))
            named = sum(report["rows"][0]["name"] == cause for report in reports)
            workload = f"1 request in 1,000 {mode}, {runs} runs, {user}"
            figure = Figure([named / runs], percent)
            yield Row("longest: the cause is first", workload, figure, target=Target(0.95, True))


def crowd(lab: Lab, prefix: Command, folder: Path) -> Row:
    program: Command = [folder / "requests", "crowd", str(CROWD)]
    shares = []
    for _ in lab.turns("waits, a crowd", [None]):
        report = recorded(lab, prefix, folder, program, "waits")
        blocked = [row for row in report["rows"] if row["kind"] != "preempted"]
        with_stack = sum(row["count"] for row in blocked if row["module"])
        shares.append(with_stack / sum(row["count"] for row in blocked))
    workload = f"{CROWD:,} threads, ordinary user"
    return Row("waits: with a stack", workload, Figure(shares, percent), target=Target(0.95, True))


def redis(lab: Lab) -> Row:
    title, workload = "waits: slowdown, beside perf sched record -g", "Redis, 4 clients"
    if not shutil.which("redis-server") or os.geteuid() != 0:
        return Row(title, workload, skipped="it needs Redis, and root")
    path = lab.folder / "redis.data"
    # perf would leave tracefs mounted.
    perf: Command = ["unshare", "--mount", *lab.perf, "sched", "record", "-g", "-o", path, "--"]
    contenders = {"bare": [], "scorch": lab.scorch_record(path, "-A", "waits"), "perf": perf}
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for name in lab.turns("waits, Redis", list(contenders)):
        path.unlink(missing_ok=True)
        requests = str(100_000 if lab.quick else 400_000)
        output = lab.run(["sh", "-c", SERVE_REDIS, requests, *contenders[name]]).output
        seconds[name].append(1 / float(re.findall(r'"GET","([\d.]+)"', output)[0]))
    ours, theirs = (
        Figure([time / median(seconds["bare"]) - 1 for time in seconds[name]], percent)
        for name in ("scorch", "perf")
    )
    return ratio_row(title, workload, ours, theirs, 0.5)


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
    return {**users, "ordinary user": owner_prefix(folder)}, folder


def measure(lab: Lab) -> Iterator[Row]:
    users, folder = prepare(lab)
    yield from holders(lab, users, folder)
    yield from slow_requests(lab, users, folder)
    yield crowd(lab, users["ordinary user"], folder)
    yield redis(lab)
