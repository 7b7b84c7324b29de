"""Measures Scorch beside perf, and prints a Markdown table with each target met or missed."""

import argparse
import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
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
    session_soak,
    slowdown,
    stacks,
    startup,
    threads,
    tree,
    viewer,
    waits,
)
from bench.lab import RATE, ROOT, Lab
from bench.process import BenchError
from bench.results import Row, markdown
from bench.workloads import AS_INSTALLED, WITH_LINES

MEASURES: dict[str, Callable[[Lab], Iterator[Row]]] = {
    "stacks": stacks.measure,
    "size": file_size.measure,
    "long-size": long_size.measure,
    "tree": tree.measure,
    "startup": startup.measure,
    "slowdown": slowdown.measure,
    "floor": floor.measure,
    "per-cpu": per_cpu.measure,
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


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    summaries = "".join(
        f"\n  {name:10} {str(sys.modules[measure.__module__].__doc__).splitlines()[0]}"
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
    add("--repeats", metavar="N", type=positive, help="default 4, or 2 with --quick")
    add("--limit", metavar="SECONDS", type=positive, help="for a peer to load; 20, or 8 if quick")
    add("--soak", metavar="SECONDS", type=positive, help="of the long runs; 60, or 10 if quick")
    add("--workload", action="append", choices=sorted(AS_INSTALLED | WITH_LINES), help="only this")
    add("--postgres", metavar="BINDIR", type=Path, help="another build of PostgreSQL")
    arguments = parser.parse_intermixed_args()
    for name in arguments.names:
        if name not in MEASURES:
            parser.error(f"there is no measure '{name}'; choose from: {', '.join(MEASURES)}")
    if arguments.postgres and not (arguments.postgres / "pgbench").exists():
        parser.error(f"--postgres: {arguments.postgres} does not hold PostgreSQL's programs")
    return arguments


def conditions(lab: Lab) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    perf = lab.run(["perf", "--version"]).output.split()[-1]
    return (
        f"{os.cpu_count()} × {model[1] if model else platform.machine()}, "
        f"Linux {platform.release()}, perf {perf}, {RATE} Hz, "
        f"{'as root' if os.geteuid() == 0 else 'unprivileged'}"
        f"{', quick workloads' if lab.quick else ''}. "
        f"Medians of {lab.repeats} interleaved repeats, with their range. "
        "The peer is perf, unless a measure names another."
    )


def main() -> int:
    arguments = parse_arguments()
    rows: list[Row] = []
    with tempfile.TemporaryDirectory(prefix="scorch-bench-") as folder:
        lab = Lab(
            folder=Path(folder),
            scorch=Path(os.environ.get("SCORCH_BUILD", ROOT / "build")).resolve() / "scorch",
            quick=arguments.quick,
            repeats=arguments.repeats or (2 if arguments.quick else 4),
            perf_limit=arguments.limit or (8 if arguments.quick else 20),
            soak=max(2, arguments.soak or (10 if arguments.quick else 60)),
            only_workloads=tuple(arguments.workload or ()),
            postgres=arguments.postgres and arguments.postgres.resolve(),
        )
        heading = conditions(lab)
        try:
            for name in arguments.names or MEASURES:
                rows.extend(MEASURES[name](lab))
        except BenchError as error:
            print(f"bench: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
        finally:
            titles = [row.measure for row in rows]
            print(f"{heading}\n\n{markdown(sorted(rows, key=lambda r: titles.index(r.measure)))}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
