"""A folder in which one user types commands."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bench import process

NOBODY = 65534
LIMIT_SECONDS = 120
# So that a command's failure is a result, and its output may be any bytes.
KEEP_RESULT = '(eval "$1") >.stdout 2>.stderr; echo $?'


@dataclass(frozen=True)
class Result:
    command: str
    status: int | None  # None if it did not end
    output: bytes
    errors: str

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")

    def complaint(self) -> str:
        ending = "did not end" if self.status is None else f"ended with {self.status}"
        return f"`{self.command}` {ending}: {(self.errors or self.text).strip()[-600:]}"


@dataclass(frozen=True)
class Shell:
    folder: Path
    variables: Mapping[str, str]
    drops_root: bool = False

    def create(self) -> "Shell":
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.drops_root:
            os.chown(self.folder, NOBODY, NOBODY)
        return self

    def bash(self) -> list[str]:
        become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        return [*(become if self.drops_root else []), "bash", "--norc"]

    def run(self, command: str) -> Result:
        words = [*self.bash(), "-c", KEEP_RESULT, "bash", command]
        # As its timed program, which it does not poll for memory.
        run = process.run([], words, self.folder, self.variables, LIMIT_SECONDS)
        return Result(
            command,
            None if run.stopped else int(run.output),
            (self.folder / ".stdout").read_bytes(),
            (self.folder / ".stderr").read_text(errors="replace"),
        )

    def must(self, command: str) -> Result:
        result = self.run(command)
        if result.status != 0:
            raise process.BenchError(result.complaint())
        return result

    def how_to_enter(self) -> str:
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        return shlex.join(["env", "-i", "-C", str(self.folder), *variables, *self.bash()])
