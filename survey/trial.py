"""One recording of one program, and the checks on it."""

import json
import shlex
from dataclasses import dataclass

from survey import callers, cpu_time, roots, self_time, views
from survey.shell import Result, Shell
from survey.stacks import read_pprof
from survey.views import RECORDING

ANALYSES = {"plain": "", "waits": "-A waits", "heap": "-A heap", "memory": "-A memory"}
CHECKS = ["output", "whole", "callers", "time", "perf", "views", "hints"]
# Runs the program's script with one stream for all that it prints, and notes its CPU time.
LAUNCHER = "exec 2>&1; (. ./script); status=$?; times >times; exit $status"
LAUNCH = "bash launch"

Faults = dict[str, list[str]]  # by check


@dataclass(frozen=True)
class Settings:
    view_commands: dict[str, dict[str, bool]]  # by analysis
    record_options: str
    allows_chance: bool  # in the share of whole stacks, which is otherwise taken as it is


def changed_result(alone: Result, recorded: Result) -> list[str]:
    if recorded.status != alone.status:
        return [f"alone it ends with {alone.status}, but {recorded.complaint()}"]
    if recorded.output == alone.output:
        return []
    pairs = zip(alone.output, recorded.output)
    shorter = min(len(alone.output), len(recorded.output))
    at = next((at for at, (one, other) in enumerate(pairs) if one != other), shorter)
    was, now = alone.output[at:at + 200], recorded.output[at:at + 200]
    return [f"from byte {at} it prints {now!r} in place of {was!r}"]


def record_command(analysis: str, settings: Settings) -> str:
    options = shlex.split(f"{ANALYSES[analysis]} {settings.record_options}")
    return shlex.join(["scorch", "record", "-o", RECORDING, *options, "--", *LAUNCH.split()])


def check_samples(shell: Shell, stolen: float, settings: Settings) -> Faults:
    info = json.loads(shell.must(f"scorch info {RECORDING} --format json").output)
    event = info["event_details"][0]
    chosen = f"{RECORDING} --event {shlex.quote(event['name'])}"
    shell.must(f"scorch export {chosen} --native --no-inline -o stacks.pb.gz")
    stacks = read_pprof(shell.folder / "stacks.pb.gz")
    processes = shell.must(f"scorch report {chosen} --view flat --by process --format json")
    pids = {row["pid"] for row in json.loads(processes.output)["rows"]}
    perf = list(self_time.read_perf(shell.must(self_time.PERF_SCRIPT).text, pids))
    counted = cpu_time.read_times((shell.folder / "times").read_text(), stolen)
    lost = info["cpu_time"]["lost_ns"] / 1e9
    apart = info["heap_library_cpu_ns"] / 1e9
    # perf sees the heap library's own work, and cannot tell the part of it that is in other code.
    of_program = [frame for frame in perf if not frame.module.endswith("/libscorch-heap.so")]
    seconds = sum(stack.nanoseconds for stack in stacks) / 1e9 + apart + lost
    unmatched = max(apart / seconds - 1 + len(of_program) / max(len(perf), 1), 0) + lost / seconds
    broken = roots.broken_stacks(stacks, settings.allows_chance)
    reasons = info["truncated_by_reason"]
    reason = max(reasons, key=reasons.get, default="none")
    return {
        "whole": [f"{fault}; Scorch's commonest reason: {reason}" for fault in broken],
        "callers": callers.wrong_callers(stacks),
        "time": cpu_time.wrong_sum(stacks, counted, event["kernel"], lost, apart),
        "perf": self_time.wrong_shares(stacks, of_program, unmatched),
    }


def run(shell: Shell, alone: Result, analysis: str, settings: Settings, tried: set[str]) -> Faults:
    """`tried` has the hints that record the program again, which need not run twice."""
    (shell.folder / RECORDING).unlink(missing_ok=True)
    stolen_before = cpu_time.stolen_seconds()
    recorded = shell.run(f"{self_time.PERF_RECORD} {record_command(analysis, settings)}")
    stolen = cpu_time.stolen_seconds() - stolen_before
    faults = {"output": changed_result(alone, recorded), **check_samples(shell, stolen, settings)}

    faults["views"] = []
    hints = set(views.hints_in(recorded))
    commands = settings.view_commands[analysis]
    for command, may_refuse in commands.items():
        result = shell.run(command)
        if fault := views.fault_of_view(result, may_refuse):
            faults["views"].append(fault)
        hints.update(views.hints_in(result))
    # A hint may change or replace the recording.
    shell.must(f"cp {RECORDING} {analysis}.scorch; cp perf.data {analysis}.perf.data")
    hints -= tried | {command for command, may_refuse in commands.items() if not may_refuse}
    faults["hints"] = list(views.broken_hints(shell, hints, alone.status or 0))
    tried.update(hint for hint in hints if hint.startswith("scorch record"))
    return faults
