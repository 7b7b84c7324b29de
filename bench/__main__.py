"""Measures Scorch beside perf, and prints a table for each measure, with its targets judged.

Exits with 3 if a target is missed, and with 1 if a measure fails.
"""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

from bench import (
    accesses,
    agreement,
    collector_memory,
    compare_rates,
    busy_cgroup,
    crowds,
    file_size,
    findings,
    floor,
    heap,
    java,
    javascript,
    lines,
    locks,
    long_size,
    loops,
    other_imports,
    overload,
    peak_memory,
    per_cpu,
    perf_import,
    python,
    readers,
    recorder,
    regions,
    scale,
    servers,
    session_soak,
    short_processes,
    slowdown,
    stacks,
    startup,
    thread_start,
    threads,
    tree,
    viewer,
    waits,
)
from bench.lab import ROOT, Lab
from bench.runner import Measure, method_of, run_measures
from bench.workloads import AS_INSTALLED, WITH_LINES

MEASURES: dict[str, Measure] = {
    "stacks": stacks.measure,
    "size": file_size.measure,
    "long-size": long_size.measure,
    "tree": tree.measure,
    "startup": startup.measure,
    "slowdown": slowdown.measure,
    "servers": servers.measure,
    "floor": floor.measure,
    "per-cpu": per_cpu.measure,
    "short-processes": short_processes.measure,
    "thread-start": thread_start.measure,
    "overload": overload.measure,
    "readers": readers.measure,
    "recorder": recorder.measure,
    "memory": peak_memory.measure,
    "collector": collector_memory.measure,
    "lines": lines.measure,
    "loops": loops.measure,
    "agreement": agreement.measure,
    "compare": compare_rates.measure,
    "cgroup": busy_cgroup.measure,
    "soak": session_soak.measure,
    "findings": findings.measure,
    "waits": waits.measure,
    "locks": locks.measure,
    "threads": threads.measure,
    "python": python.measure,
    "java": java.measure,
    "javascript": javascript.measure,
    "regions": regions.measure,
    "scale": scale.measure,
    "crowds": crowds.measure,
    "accesses": accesses.measure,
    "heap": heap.measure,
    "viewer": viewer.measure,
    "import": perf_import.measure,
    "other-imports": other_imports.measure,
}
# These have many cases. The page gives only the worst case of each target.
ONLY_WORST = {"memory", "threads", "scale", "crowds", "locks", "accesses", "loops", "collector"}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    summaries = "".join(
        f"\n  {name:15} {method_of(measure).splitlines()[0]}"
        for name, measure in MEASURES.items()
    )
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"measures:{summaries}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", metavar="NAME", nargs="*", help="the measures to take (default: all)")
    add("--quick", action="store_true", help="smaller workloads and fewer repeats")
    add("--write", action="store_true", help="put the results in docs/performance.md")
    add("--seconds", metavar="N", type=positive, help="to decide a slowdown; 60, or 8 if quick")
    add("--repeats", metavar="N", type=positive, help="default 4, or 2 with --quick")
    add("--limit", metavar="SECONDS", type=positive, help="for a peer to load; 20, or 8 if quick")
    add("--soak", metavar="SECONDS", type=positive, help="of the long runs; 60, or 10 if quick")
    known = sorted({*AS_INSTALLED, *WITH_LINES, *servers.SERVERS})
    add("--workload", action="append", choices=known, help="only this")
    add("--postgres", metavar="BINDIR", type=Path, help="another build of PostgreSQL")
    arguments = parser.parse_intermixed_args()
    for name in arguments.names:
        if name not in MEASURES:
            parser.error(f"there is no measure '{name}'; choose from: {', '.join(MEASURES)}")
    if arguments.postgres and not (arguments.postgres / "pgbench").exists():
        parser.error(f"--postgres: {arguments.postgres} does not hold PostgreSQL's programs")
    if arguments.write and arguments.workload:
        parser.error("--write would drop the other workloads from the page; leave out --workload")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers are stopped too
    scorch = Path(os.environ.get("SCORCH_BUILD", ROOT / "build")).resolve() / "scorch"
    if not scorch.exists():
        print(f"bench: there is no {scorch}\n  try: ./dev build", file=sys.stderr)
        return 1
    with tempfile.TemporaryDirectory(prefix="scorch-bench-") as folder:
        lab = Lab(
            folder=Path(folder),
            scorch=scorch,
            quick=arguments.quick,
            repeats=arguments.repeats or (2 if arguments.quick else 4),
            perf_limit=arguments.limit or (8 if arguments.quick else 20),
            soak=max(2, arguments.soak or (10 if arguments.quick else 60)),
            patience=arguments.seconds or (8 if arguments.quick else 60),
            only_workloads=tuple(arguments.workload or ()),
            postgres=arguments.postgres and arguments.postgres.resolve(),
        )
        page = ROOT / "docs" / "performance.md" if arguments.write else None
        return run_measures(lab, MEASURES, arguments.names or list(MEASURES), page, ONLY_WORST)


if __name__ == "__main__":
    sys.exit(main())
