"""Runs the built program, and reads what it prints."""

import atexit
import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests" / "workloads"
BUILD = Path(os.environ.get("SCORCH_BUILD", ROOT / "build")).resolve()
SCORCH = BUILD / "scorch"

# No test may ask a public server for debug files, or hand its files to whoever ran sudo.
for name in ("DEBUGINFOD_URLS", "SUDO_UID"):
    os.environ.pop(name, None)


def use_own_cache() -> None:
    """Keeps Scorch out of the cache of whoever runs the tests. The tools still share theirs."""
    real = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    own = Path(tempfile.mkdtemp(prefix="scorch-test-cache-"))
    atexit.register(shutil.rmtree, own, ignore_errors=True)
    for tool in ("run-guest", "scorch-dev", "go-build"):
        with contextlib.suppress(OSError):
            (real / tool).mkdir(parents=True, exist_ok=True)
            (own / tool).symlink_to(real / tool)
    os.environ["XDG_CACHE_HOME"] = str(own)


use_own_cache()


def scorch(*arguments, status=0, program=SCORCH, timeout=120, **options):
    """Runs Scorch to its end and checks the exit status; None accepts any."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [str(word) for word in (program, *arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=timeout,
        **options,
    )
    assert "Sanitizer" not in result.stderr, result.stderr
    assert "runtime error:" not in result.stderr, result.stderr
    assert status is None or result.returncode == status, result.stderr
    return result


class Recording:
    """A recording, and the run of Scorch that made it."""

    def __init__(self, path, result=None):
        self.path = path
        self.result = result

    def info(self):
        return json.loads(scorch("info", self.path, "--format", "json").stdout)

    def report(self, *arguments):
        return json.loads(scorch("report", self.path, "--format", "json", *arguments).stdout)

    def rows(self, *arguments):
        return self.report("--view", "flat", *arguments)["rows"]

    def processes(self):
        """Rows by process. A rare sample comes when a task has lost its pid, and has no process."""
        return [row for row in self.rows("--by", "process") if row["name"] != "[exiting]"]

    def _shares(self, field, arguments):
        shares = Counter()
        for row in self.rows(*arguments):
            shares[row["name"]] += row[field]
        return shares

    def self_shares(self, *arguments):
        return self._shares("self_share", arguments)

    def total_shares(self, *arguments):
        return self._shares("total_share", arguments)

    def stacks(self, *arguments):
        """Samples by (thread name, root, ..., leaf)."""
        folded = scorch("export", self.path, "--format", "folded", *arguments).stdout
        stacks = Counter()
        for line in folded.split("\n")[:-1]:
            stack, count = line.rsplit(" ", 1)
            stacks[tuple(stack.split(";"))] += int(count)
        return stacks
