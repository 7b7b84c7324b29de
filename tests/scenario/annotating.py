"""What the tests of annotate share."""

import json
import subprocess

from harness import BUILD, WORKLOADS, scorch

HOT_LINE = WORKLOADS / "hot_line.c"


def annotate(*arguments):
    return json.loads(scorch("annotate", *arguments, "--format", "json").stdout)


def hottest(rows):
    return max(rows, key=lambda row: row["samples"])


def line_marked(comment):
    lines = HOT_LINE.read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if f"/* {comment} */" in text)


def made_recording(program, function, folder, resolve=()):
    """Ten samples at the function's first instruction, resolved unless `resolve` is None."""
    symbols = subprocess.run(["readelf", "-sW", program], capture_output=True, text=True).stdout
    row = next(row for row in map(str.split, symbols.splitlines()) if row[-1:] == [function])
    address = int(row[1], 16) & ~1 if b"aeabi" in program.read_bytes() else int(row[1], 16)
    path = folder / f"{function}.scorch"
    helper = BUILD / "tests" / "names_helper"
    scorch("make", path, program, program=helper, input=f"{address:x}\n" * 10)
    if resolve is not None:
        scorch("resolve", path, *resolve)
    return path
