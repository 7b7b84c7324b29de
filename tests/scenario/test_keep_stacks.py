"""Finishing stacks whose tables are only in an unstripped copy."""

import shutil
import subprocess

from harness import scorch
from recorder import assert_whole


def test_resolve_finishes_stacks_with_the_unstripped_copy(record, build, tmp_path):
    flags = "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"
    unstripped = build("no_tables.c", *flags)
    program = shutil.copy(unstripped, tmp_path)
    subprocess.run(["strip", program], check=True)

    plain = record(program)
    assert plain.info()["truncated_stacks"] > 0.8 * plain.info()["samples"]
    assert "--keep-stacks" in plain.result.stderr

    kept = record(program, options=["--keep-stacks"])
    samples = kept.info()["samples"]
    for _ in range(2):
        scorch("resolve", kept.path, "--symbols", unstripped.parent)
        assert_whole(kept, "innermost", "main")
    assert kept.info()["samples"] == samples
    assert kept.info()["truncated_stacks"] < 0.05 * samples
