"""A private server under a steady load, and its speed in slices with a profiler attached.

Each slice gets a profiler of its own, since one that is only paused still costs at every context
switch, and would slow the bare slices too.
"""

import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import paired, postgres
from bench.lab import PERF_ENDS_AT_ONCE, Lab, remove_recording
from bench.process import BenchError, Command
from bench.results import Row
from bench.workloads import tool

CLIENTS = "4"
SETTLING = 0.1  # seconds in which a profiler that has just attached reads the server's binaries
SLICE = 0.2
LONGEST_WAIT = 60

# That of pgbench --select-only, with a counter that can be read at any moment.
QUERY = """\\set aid random(1, 200000)
SELECT abalance, nextval('served') FROM pgbench_accounts WHERE aid = :aid;
"""


class Helper:
    """A process that runs beside the benchmark, and may answer a line with a line."""

    def __init__(self, lab: Lab, command: Command) -> None:
        self.words = [str(word) for word in command]
        self.errors = tempfile.TemporaryFile("w+", errors="replace")
        self.process = subprocess.Popen(
            self.words,
            cwd=lab.folder,
            env=lab.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
            start_new_session=True,
        )

    def __enter__(self) -> "Helper":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        try:
            self.process.communicate(timeout=LONGEST_WAIT)
        finally:
            self.process.kill()
            self.errors.close()

    def failure(self) -> BenchError:
        self.errors.seek(0)
        return BenchError(f"this failed: {shlex.join(self.words)}\n{self.errors.read()[-2000:]}")

    def check(self) -> None:
        if self.process.poll() is not None:
            raise self.failure()

    def wait_until(self, is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + LONGEST_WAIT
        while not is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise self.failure()
            time.sleep(0.005)

    def ask(self, question: str, answer: str) -> re.Match[str]:
        assert self.process.stdin and self.process.stdout
        self.check()
        print(question, file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if found := re.search(answer, line):
                return found
        raise self.failure()


@dataclass(frozen=True)
class Server:
    helper: Helper
    progress: Callable[[], tuple[float, int]]  # its own clock, and the requests served by then

    def pids(self) -> str:
        """perf does not attach to children that are there already."""
        children = ["pgrep", "-P", str(self.helper.process.pid)]
        found = subprocess.run(children, stdout=subprocess.PIPE, text=True).stdout
        return ",".join([str(self.helper.process.pid), *found.split()])

    def seconds_a_request(self) -> float:
        time.sleep(SETTLING)
        began, before = self.progress()
        time.sleep(SLICE)
        ended, after = self.progress()
        return (ended - began) / (after - before)


def pinning() -> tuple[Command, Command]:
    """The words that keep a server on one CPU, and a load on another."""
    cpus = sorted(os.sched_getaffinity(0))
    return ["taskset", "-c", str(cpus[-1])], ["taskset", "-c", str(cpus[0])]


def succeeds(lab: Lab, command: Command) -> bool:
    return not subprocess.run(command, env=lab.environment, capture_output=True).returncode


@contextmanager
def under_load(lab: Lab, server: Server, load: Command) -> Iterator[Server]:
    with Helper(lab, ["sh", "-c", 'exec "$@" >/dev/null', "sh", *load]) as clients:
        clients.wait_until(lambda: server.progress()[1] > 10_000)
        yield server
        clients.check()


@contextmanager
def redis(lab: Lab) -> Iterator[Server]:
    """Redis outruns clients on a CPU of their own, and then gets faster under a profiler, since
    it has to be woken less often. So they share its CPU, which is then never idle.
    """
    for_server = for_load = pinning()[0]
    socket = lab.folder / "redis.socket"
    options: Command = ["--port", "0", "--unixsocket", socket, "--save", ""]
    with ExitStack() as running:
        helper = running.enter_context(Helper(lab, [*for_server, tool("redis-server"), *options]))
        helper.wait_until(lambda: succeeds(lab, ["redis-cli", "-s", socket, "ping"]))
        client = running.enter_context(Helper(lab, ["redis-cli", "-s", socket]))

        def progress() -> tuple[float, int]:
            now = client.ask("INFO server stats", r"server_time_usec:(\d+)")[1]
            return int(now) / 1e6, int(client.ask("", r"total_commands_processed:(\d+)")[1])

        load: Command = ["redis-benchmark", "-s", socket, "-c", CLIENTS, "-t", "get", "-q"]
        load = [*for_load, *load, "-n", str(2**31 - 1)]
        yield running.enter_context(under_load(lab, Server(helper, progress), load))


@contextmanager
def postgresql(lab: Lab) -> Iterator[Server]:
    for_server, for_load = pinning()
    programs, cluster = postgres.programs(lab), postgres.cluster(lab)
    script = cluster.folder / "select.sql"
    script.write_text(QUERY)
    address: Command = ["-h", cluster.folder]
    psql: Command = [*cluster.as_owner, programs / "psql", *address, "-XqAt", "-vON_ERROR_STOP=1"]
    with ExitStack() as running:
        helper = running.enter_context(Helper(lab, [*for_server, *cluster.server]))
        helper.wait_until(lambda: succeeds(lab, [programs / "pg_isready", *address]))
        create = "DROP SEQUENCE IF EXISTS served; CREATE SEQUENCE served"
        lab.run([*psql, "-c", create, "postgres"])
        client = running.enter_context(Helper(lab, [*psql, "postgres"]))

        def progress() -> tuple[float, int]:
            question = "SELECT extract(epoch FROM clock_timestamp()), last_value FROM served;"
            found = client.ask(question, r"(.*)\|(.*)")
            return float(found[1]), int(found[2])

        load: Command = [programs / "pgbench", *address, "-n", "-c", CLIENTS, "-f", script]
        load = [*for_load, *cluster.as_owner, *load, "-T", "86400", "postgres"]
        yield running.enter_context(under_load(lab, Server(helper, progress), load))


def contest(
    lab: Lab,
    server: Server,
    options: Mapping[str, Sequence[str]],
    claims: Sequence[paired.Claim],
    seconds: float,
) -> list[Row]:
    """`options` has those of `record` for each side. All but "scorch" are perf's."""
    pids = server.pids()

    def recording(side: str) -> Path:
        return lab.folder / f"attached-{side}.recording"

    def cost_of(side: str) -> float:
        if side == paired.BARE:
            return server.seconds_a_request()
        path, words = recording(side), (*options[side], "-p", pids)
        if side == "scorch":
            command = lab.scorch_record(path, "-q", "--no-resolve", "--paused", *words)[:-1]
        else:
            remove_recording(path)
            steered = "--delay=-1", "--control=fd:0,1"
            perf: Command = [*lab.perf, "record", "-o", path, *PERF_ENDS_AT_ONCE, *steered, *words]
            command = ["unshare", "--mount", *perf]  # or it would leave tracefs mounted
        with Helper(lab, command) as recorder:
            if side == "scorch":
                recorder.wait_until(lambda: succeeds(lab, [lab.scorch, "control", "resume", path]))
            else:
                recorder.ask("enable", "ack")
            cost = server.seconds_a_request()
            recorder.check()
        return cost

    rows = paired.contest(cost_of, claims, seconds)
    for side in options:
        if not lab.info(recording(side))["samples"]:
            raise BenchError(f"the last slice under {side} has no samples")
    return rows
