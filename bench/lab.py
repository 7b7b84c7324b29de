"""The place where measures run: settings, a scratch folder, and both profilers' commands."""

import json
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from bench import process
from bench.process import BenchError, Command, Run

ROOT = Path(__file__).resolve().parents[1]
RATE = "999"
LONGEST_STEP = 900  # seconds
# These spare perf a second at its end, and change nothing while the program runs.
PERF_ENDS_AT_ONCE = ("--no-bpf-event", "--no-buildid", "--no-buildid-cache")

Item = TypeVar("Item")


@dataclass(frozen=True)
class Lab:
    folder: Path
    scorch: Path
    quick: bool
    repeats: int
    perf_limit: float  # seconds for one of perf's reports, or for speedscope to load
    soak: int  # seconds for the busy cgroup, and of CPU time for the long recordings
    only_workloads: tuple[str, ...]
    postgres: Path | None  # the folder of its programs
    patience: float = 60  # seconds to decide a slowdown

    @property
    def perf(self) -> Command:
        return ["perf", "--buildid-dir", self.folder / "build-ids"]

    @property
    def environment(self) -> dict[str, str]:
        return {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LC_ALL": "C"}

    def wants(self, workload: str) -> bool:
        return not self.only_workloads or workload in self.only_workloads

    def run(self, command: Command, program: Command = (), limit: float | None = None) -> Run:
        """Runs a command away from the user's caches, settings and debuginfod servers.

        `program`, which the command is to launch, is timed apart. Passing `limit` makes running
        out of time a result instead of an error.
        """
        result = process.run(command, program, self.folder, self.environment, limit or LONGEST_STEP)
        if result.stopped and limit is None:
            raise BenchError(f"this did not end: {shlex.join(map(str, [*command, *program]))}")
        return result

    def info(self, path: Path) -> Any:
        return json.loads(self.run([self.scorch, "info", path, "--format", "json"]).output)

    def scorch_record(self, path: Path, *options: str) -> Command:
        remove_recording(path)
        return [self.scorch, "record", "-F", RATE, "-o", path, *options, "--"]

    def perf_record(self, path: Path, *options: str) -> Command:
        remove_recording(path)
        return [*self.perf, "record", "-F", RATE, "-o", path, *options, "--"]

    def perf_report(self, path: Path, earlier: Sequence[Run], *options: str) -> list[Run]:
        """Gives one run, or none if an earlier one was stopped: that bound stands for all."""
        if any(run.stopped for run in earlier):
            return []
        command = [*self.perf, "report", "--stdio", "-i", path, *options]
        return [self.run(command, limit=self.perf_limit)]

    def turns(self, activity: str, contenders: Sequence[Item]) -> Iterator[Item]:
        """Yields every contender once for each repeat, each time starting with the next."""
        for repeat in range(self.repeats):
            print(f"bench: {activity}, {repeat + 1} of {self.repeats}", file=sys.stderr)
            first = repeat % len(contenders)
            yield from [*contenders[first:], *contenders[:first]]


def remove_recording(path: Path) -> None:
    """Both profilers would spend time on keeping the previous one."""
    path.unlink(missing_ok=True)


def lower_bound(runs: Sequence[Run]) -> str:
    return ">" if any(run.stopped for run in runs) else ""
