"""Scorch's own cost of recording crowds at 5,000 Hz, up to its summary.

Growth is over the same job at a tenth of the size. Mapped debug information counts as resident.
"""

from collections.abc import Callable, Iterator

from bench import large_inputs
from bench.lab import Lab
from bench.process import BenchError, Command
from bench.results import Row
from bench.scale import Cost, growth


def recorder(lab: Lab, program: Command, key: str, least: float) -> Callable[[], Cost]:
    """Scorch's own cost up to its summary. The recording must have `least` rows by `key`."""

    def record() -> Cost:
        path = lab.folder / "crowd.scorch"
        run = lab.run([*lab.scorch_record(path, "-F", "5000"), *program])
        report = large_inputs.answer(lab, "report", path, "--by", key)
        if len(report["rows"]) < least:
            raise BenchError(f"only {len(report['rows'])} rows by {key} for {program}")
        return Cost(run.seconds, run.own_cpu_seconds, run.peak_bytes)

    return record


def measure(lab: Lab) -> Iterator[Row]:
    shrink = 10 if lab.quick else 1
    program = large_inputs.crowds(lab, 2000 // shrink)
    for name, key, count in [
        ("threads", "thread", 10_000 // shrink),
        ("processes", "process", 20_000 // shrink),
        ("modules", "module", 2000 // shrink),
    ]:
        usual, large = (
            recorder(lab, [program, name, str(n)], key, 0.9 * n) for n in (count // 10, count)
        )
        yield from growth(lab, f"{count:,} {name}", usual, large)
    units = large_inputs.UNITS_PER_GB // shrink
    programs = [large_inputs.with_debug_information(lab, n) for n in (units // 10, units)]
    usual, large = (recorder(lab, [path], "line", 2) for path in programs)
    megabytes = programs[1].stat().st_size // 2**20
    yield from growth(lab, f"{megabytes:,} MB of debug information", usual, large)
    for path in programs:
        path.unlink()
