"""Two sessions on a cgroup with short processes, threads, a JIT and ever new binaries.

Growth is the second half's peak less the first's. `--soak` sets the length.
"""

import json
import os
import platform
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from bench.busy_cgroup import make_cgroup, number_in
from bench.lab import ROOT, Lab
from bench.process import BenchError
from bench.results import Figure, Row, Target, count, size

WORKLOADS = ROOT / "tests/workloads"
READINGS = 120
READINGS_PER_DUMP = 10
FLAT_BYTES = 256 << 10
FLAT_FILES = 16


@dataclass
class Session:
    lab: Lab
    name: str
    keep: tuple[str, ...]
    heap: list[int] = field(default_factory=list)
    files: list[int] = field(default_factory=list)
    areas: list[int] = field(default_factory=list)

    def ask(self, *words: str | Path) -> str:
        folder = self.lab.folder / self.name
        return self.lab.run([self.lab.scorch, "session", *words, "--dir", folder]).output

    def save(self, action: str) -> None:
        self.ask(action, "-o", self.lab.folder / f"{self.name}.scorch")

    def read(self) -> None:
        status = json.loads(self.ask("status", "--format", "json"))
        if status["state"] != "running":
            raise BenchError(f"the session is {status['state']}: {status['reason']}")
        daemon = Path(f"/proc/{status['pid']}")
        self.heap.append(number_in(daemon / "status", "RssAnon:") * 1024)
        self.files.append(len(os.listdir(daemon / "fd")))
        self.areas.append((daemon / "maps").read_text().count("\n"))

    def rows(self) -> Iterator[Row]:
        """A session that keeps all its samples also keeps all the binaries that they name."""
        workload = f"{' '.join(self.keep) or 'keeping all'}, {self.lab.soak} s"
        for title, values, spell, flat in (
            ("Heap", self.heap, size, FLAT_BYTES),
            ("Open files", self.files, count, FLAT_FILES),
            ("Mappings", self.areas, count, FLAT_FILES),
        ):
            half = len(values) // 2
            growth = Figure([max(0, max(values[half:]) - max(values[:half]))], spell)
            target = Target(flat) if self.keep else None
            peak = Figure([max(values)], spell)
            yield Row(f"{title}, peak", workload, peak, minor=spell is count or not target)
            yield Row(f"{title}, growth", workload, growth, target=target, minor=not target)


def start_load(lab: Lab, cgroup: Path, cleanup: ExitStack) -> None:
    for name in ("churn", "crowd", *(["tiny_jit"] if platform.machine() == "x86_64" else [])):
        lab.run(["cc", "-O2", "-g", "-pthread", WORKLOADS / f"{name}.c", "-o", name])
    enter = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(cgroup / "cgroup.procs")]
    command = [*enter, str(WORKLOADS / "medley.sh")]
    load = subprocess.Popen(command, cwd=lab.folder, start_new_session=True)

    def stop() -> None:
        os.killpg(load.pid, signal.SIGKILL)  # its leader is not reaped yet, so it is ours
        load.wait()
        while (cgroup / "cgroup.procs").read_text():
            time.sleep(0.05)

    cleanup.callback(stop)


def soak(lab: Lab, sessions: list[Session]) -> None:
    began = time.monotonic()
    readings = min(READINGS, lab.soak)
    for reading in range(1, readings + 1):
        time.sleep(max(0, began + lab.soak * reading / readings - time.monotonic()))
        for session in sessions:
            session.read()
        if reading % READINGS_PER_DUMP == 0:
            sessions[0].save("dump")
            state = "; ".join(f"{size(s.heap[-1])}, {s.files[-1]} files" for s in sessions)
            print(f"bench: soak, {time.monotonic() - began:.0f} s: {state}", file=sys.stderr)


def measure(lab: Lab) -> Iterator[Row]:
    cgroup = make_cgroup()
    recent = ("--keep", f"{max(1, lab.soak // 15)}s")
    sessions = [Session(lab, "recent", recent), Session(lab, "all", ())]
    with ExitStack() as cleanup:
        cleanup.callback(cgroup.rmdir)
        start_load(lab, cgroup, cleanup)
        for session in sessions:
            session.ask("start", "-e", "cpu-clock", "--cgroup", cgroup, *session.keep)
            cleanup.callback(session.save, "stop")
        soak(lab, sessions)
    for session in sessions:
        yield from session.rows()
