"""Sums up the test runs in some build folders, ending with "N passed, N failed, N skipped".

A test that ran in several folders counts once, and has failed if it failed in any.
"""

import argparse
import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree


class Verdict(IntEnum):
    """In rising order of precedence."""

    SKIPPED = 0
    PASSED = 1
    FAILED = 2


@dataclass(frozen=True)
class Outcome:
    name: str
    verdict: Verdict
    detail: str = ""


CMOCKA_CASE = re.compile(r"^\[ RUN +\] (.+)\n((?:.*\n)*?).*\[ +(OK|SKIPPED|FAILED) +\] \1$", re.M)
CMOCKA_VERDICTS = {"OK": Verdict.PASSED, "SKIPPED": Verdict.SKIPPED, "FAILED": Verdict.FAILED}


def unit_outcomes(log: Path) -> Iterator[Outcome]:
    """Reads Meson's log, in which each entry holds the output of one cmocka program."""
    for line in log.read_text().splitlines():
        program = json.loads(line)
        cases = [
            Outcome(f"{program['name']}::{name}", CMOCKA_VERDICTS[word], printed.strip())
            for name, printed, word in CMOCKA_CASE.findall(program["stdout"])
        ]
        yield from cases
        # A crash or a leak fails the program without failing a case.
        if program["result"] != "OK" and all(case.verdict != Verdict.FAILED for case in cases):
            skipped = program["result"] == "SKIP"
            yield Outcome(program["name"], Verdict.SKIPPED if skipped else Verdict.FAILED)


def scenario_outcomes(log: Path) -> Iterator[Outcome]:
    """Reads pytest's JUnit file."""
    for case in ElementTree.parse(log).iter("testcase"):
        name = f"{case.get('classname', '').split('.')[-1]}::{case.get('name')}"
        if case.find("failure") is not None or case.find("error") is not None:
            yield Outcome(name, Verdict.FAILED)
        elif (skip := case.find("skipped")) is not None:
            yield Outcome(name, Verdict.SKIPPED, skip.get("message", ""))
        else:
            yield Outcome(name, Verdict.PASSED)


def outcomes(folder: Path) -> Iterator[Outcome]:
    for log, read in (
        (folder / "meson-logs" / "testlog.json", unit_outcomes),
        (folder / "meson-logs" / "scenarios.xml", scenario_outcomes),
    ):
        if log.exists():
            yield from read(log)
        else:
            yield Outcome(f"{log} was not written", Verdict.FAILED)


def is_allowed(reason: str, listing: Path) -> bool:
    lines = listing.read_text().splitlines()
    return any(fnmatchcase(reason, line) for line in lines if line and not line.startswith("#"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--failed", action="append", default=[], help="a step that failed")
    parser.add_argument("--allowed-skips", type=Path, help="a skip for another reason fails")
    arguments = parser.parse_args()

    tests: dict[str, Outcome] = {}
    for folder in arguments.folders:
        for outcome in outcomes(folder):
            if outcome.verdict == Verdict.FAILED:
                print(f"failed in {folder}: {outcome.name}")
            if outcome.name not in tests or outcome.verdict > tests[outcome.name].verdict:
                tests[outcome.name] = outcome

    skips = defaultdict(list)
    for test in tests.values():
        if test.verdict != Verdict.SKIPPED:
            continue
        reason = test.detail or "no reason given"
        if arguments.allowed_skips and not is_allowed(reason, arguments.allowed_skips):
            print(f"failed: {test.name} was skipped for a reason that is not listed: {reason}")
            tests[test.name] = Outcome(test.name, Verdict.FAILED)
        else:
            skips[reason].append(test.name)
    for reason, names in skips.items():
        print(f"skipped: {reason}", *names, sep="\n    ")
    for step in arguments.failed:
        print(f"failed: {step}")

    counts = Counter(test.verdict for test in tests.values())
    failed = counts[Verdict.FAILED] or len(arguments.failed)
    print(f"{counts[Verdict.PASSED]} passed, {failed} failed, {counts[Verdict.SKIPPED]} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
