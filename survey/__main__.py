"""The command line of `./dev survey`, and its table."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench.process import BenchError, Unavailable
from survey import conda, inputs, trial, views
from survey.programs import PROGRAMS, Program
from survey.shell import Shell
from survey.trial import ANALYSES, CHECKS, Faults, Settings

BUILD = Path(os.environ.get("SCORCH_BUILD", "build")).resolve()
USERS = ["root", "user"]
SHOWN_FAULTS = 4  # of one check on one recording


def parse_arguments() -> argparse.Namespace:
    names = [program.name for program in PROGRAMS]
    parser = argparse.ArgumentParser(
        prog="./dev survey",
        description="Records real programs beside perf, and checks what Scorch says of them.",
        epilog="programs:\n" + "\n".join(f"  {each.name:<12}{each.about}" for each in PROGRAMS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="only these programs")
    add("--quick", action="store_true", help="a few programs, each in two of the eight ways")
    add("--user", choices=USERS, help="only as this user")
    add("--analysis", choices=list(ANALYSES), help="only under this analysis")
    add("--frequency", type=int, metavar="HZ", help="sample at this rate, to meet rarer faults")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"there is no program {', '.join(sorted(unknown))}; --help lists them")
    return arguments


def shell_in(top: Path, place: str, path: str = "", drops_root: bool = False) -> Shell:
    variables = {
        "PATH": f"{top}/bin:{path}/usr/bin:/bin",
        "HOME": str(top / place),
        "IN": str(top / "inputs"),
        "LANG": "C.UTF-8",
    }
    return Shell(top / place, variables, drops_root).create()


def install_scorch(top: Path) -> None:
    """Copies what an ordinary user needs of the build, which may be in root's home."""
    (top / "bin").mkdir()
    shutil.copy(BUILD / "scorch", top / "bin")
    shutil.copytree(BUILD / "preload", top / "bin" / "preload")


def set_up(top: Path, program: Program, user: str) -> Shell:
    if user == "root" and os.geteuid() != 0:
        raise Unavailable("the survey was not started by root")
    path = f"{conda.install(*program.conda.split())}/bin:" if program.conda else ""
    shell = shell_in(top, f"{program.name}-{user}", path, user != "root" and os.geteuid() == 0)
    for need in ["perf", "objdump", *(program.needs or program.name).split()]:
        if not Path("/", need).exists() and not shutil.which(need, path=shell.variables["PATH"]):
            raise Unavailable(f"{need} is not installed")
    if shell.run("perf stat -e cpu-clock true").status != 0:
        raise Unavailable("the kernel does not let this user profile")
    inputs.generate(top / "inputs", program.prepare + program.script)
    (shell.folder / "script").write_text(program.script + "\n")
    (shell.folder / "launch").write_text(trial.LAUNCHER + "\n")
    shell.must(program.prepare)
    return shell


def trials(
    shell: Shell, program: Program, analyses: list[str], settings: Settings
) -> Iterator[tuple[str, Faults]]:
    alone = shell.run(trial.LAUNCH)
    if alone.status != program.status:
        raise BenchError(f"without Scorch, {alone.complaint()}")
    tried: set[str] = set()
    for analysis in analyses:
        yield analysis, trial.run(shell, alone, analysis, settings, tried)


def show_row(program: str, user: str, analysis: str, cells: list[str]) -> None:
    row = f"{program:<12}{user:<6}{analysis:<10}" + "".join(f"{cell:<9}" for cell in cells)
    print(row.rstrip(), flush=True)


def verdict_on(program: Program, check: str, faults: list[str]) -> str:
    if not faults:
        return "passed"
    is_known = check == "whole" and program.limit and faults[0].endswith(program.limit.truncation)
    return "limit" if is_known else "FAILED"


def show_trial(program: Program, user: str, analysis: str, faults: Faults) -> list[str]:
    verdicts = [verdict_on(program, check, faults[check]) for check in CHECKS]
    show_row(program.name, user, analysis, verdicts)
    for check, verdict in zip(CHECKS, verdicts):
        for fault in faults[check][:SHOWN_FAULTS]:
            print(f"    {check}: {fault}")
        if verdict == "limit" and program.limit:
            print(f"    known limit: {program.limit.why}")
        elif len(faults[check]) > SHOWN_FAULTS:
            print(f"    {check}: and {len(faults[check]) - SHOWN_FAULTS} more")
    return verdicts


def survey(
    top: Path, program: Program, user: str, analyses: list[str], settings: Settings
) -> Counter[str]:
    tally: Counter[str] = Counter()
    again = f"./dev survey {program.name} --user {user}"
    try:
        shell = set_up(top, program, user)
        for analysis, faults in trials(shell, program, analyses, settings):
            verdicts = show_trial(program, user, analysis, faults)
            tally.update(["recordings", *verdicts])
            if "FAILED" in verdicts:
                print(f"    again: {again} --analysis {analysis}")
                print(f"    by hand: {shell.how_to_enter()}")
                print(f"      {trial.record_command(analysis, settings)}  # kept as {analysis}.*")
    except Unavailable as reason:
        show_row(program.name, user, "", [f"not run: {reason}"])
        tally["not run"] += 1
    except (BenchError, subprocess.CalledProcessError) as error:
        show_row(program.name, user, "", ["FAILED"])
        print(f"    {error}\n    again: {again}")
        tally["FAILED"] += 1
    return tally


def main() -> int:
    arguments = parse_arguments()
    if platform.machine() != "x86_64":
        sys.exit("survey: it reads only x86-64 code\n  try: ./dev test")
    programs = [program for program in PROGRAMS if program.name in arguments.names]
    programs = programs or [program for program in PROGRAMS if program.quick or not arguments.quick]
    os.umask(0o022)
    top = Path(tempfile.mkdtemp(prefix="scorch-survey-"))
    top.chmod(0o755)
    install_scorch(top)
    shell = shell_in(top, "inputs")
    settings = Settings(
        view_commands={analysis: views.view_commands(shell, analysis) for analysis in ANALYSES},
        record_options=f"-F {arguments.frequency}" if arguments.frequency else "",
        allows_chance=arguments.quick,
    )

    show_row("Program", "As", "Analysis", CHECKS)
    tally: Counter[str] = Counter()
    surveyed = set()
    for number, program in enumerate(programs):
        for turn, user in enumerate([arguments.user] if arguments.user else USERS):
            analyses = [arguments.analysis] if arguments.analysis else list(ANALYSES)
            if arguments.quick:
                analyses = [analyses[(number + 2 * turn) % len(analyses)]]
            counts = survey(top, program, user, analyses, settings)
            tally += counts
            if counts["recordings"]:
                surveyed.add(program.name)

    print(
        f"\n{len(surveyed)} programs, {tally['recordings']} recordings. Checks: {tally['passed']} "
        f"passed, {tally['FAILED']} failed, {tally['limit']} at a known limit. "
        f"Rows not run: {tally['not run']}."
    )
    if tally["FAILED"]:
        print(f"The recordings are kept in {top}")
    else:
        shutil.rmtree(top)
    return 1 if tally["FAILED"] or not surveyed else 0


if __name__ == "__main__":
    sys.exit(main())
