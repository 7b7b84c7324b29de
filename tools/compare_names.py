#!/usr/bin/env python3
"""Compares the names, inline chains and lines in a recording with llvm-symbolizer's.

usage: compare_names.py NAMES_HELPER RECORDING MODULE [DEBUG_FILE]

Files, lines and the depth of the chain must be equal. A name must be LLVM's, demangled and without
a clone suffix, or an alias of it in the symbol table. Where the linkage name is not a mangled one,
ours may also be DWARF's bare name with its scopes. LLVM does not read the file that dwz splits off,
so where it knows a line but no name, only the line is compared.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, Optional, Union

AnyPath = Union[str, Path]
CLONE = re.compile(r"(\.(cold|part|isra|constprop|lto_priv|localalias|llvm|__uniq)(\.\d+)?)+$|@.*")
RUST_NOISE = re.compile(r"::h[0-9a-f]{16}$|\[[0-9a-f]{8,16}\]|(?<=\d): [ui](8|16|32|64|size)")


class Place(NamedTuple):
    function: str
    file: str
    line: int


class Difference(NamedTuple):
    address: int
    ours: list[Place]
    theirs: list[Place]


def output_of(*command: AnyPath, given: str = "") -> str:
    return subprocess.run(
        command,
        input=given,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, "DEBUGINFOD_URLS": ""},
        check=True,
    ).stdout


def our_places(helper: AnyPath, recording: AnyPath, module: AnyPath) -> dict[int, list[Place]]:
    """By address, from the innermost inlined function outwards."""
    places = {}
    for row in output_of(helper, "show", recording).splitlines():
        path, address, *fields = row.split("\t")
        if path == str(module):
            triples = zip(fields[::3], fields[1::3], fields[2::3])
            places[int(address, 16)] = [Place(name, file, int(n)) for name, file, n in triples]
    return places


def llvm_places(file: AnyPath, addresses: list[int], names: str) -> list[list[Place]]:
    command = ["llvm-symbolizer", "--output-style=JSON", "--no-demangle", f"--obj={file}"]
    command.append(f"--functions={names}")
    answers = output_of(*command, given="".join(f"{address:#x}\n" for address in addresses))
    return [
        [
            Place(
                CLONE.sub("", place["FunctionName"]),
                os.path.normpath(place["FileName"]) if place["Line"] else "",
                place["Line"],
            )
            for place in json.loads(answer)["Symbol"]
        ]
        for answer in answers.splitlines()
    ]


def aliases_in(file: AnyPath) -> dict[str, set[str]]:
    by_address = defaultdict(set)
    for row in output_of("llvm-nm", "--defined-only", file).splitlines():
        address, _, name = row.split(" ", 2)
        by_address[address].add(CLONE.sub("", name))
    aliases: dict[str, set[str]] = defaultdict(set)
    for names in by_address.values():
        for name in names:
            aliases[name] |= names
    return aliases


def demangled(names: list[str]) -> dict[str, str]:
    mangled = [name for name in names if re.fullmatch(r"_[ZR][\w.$]+", name)]
    plain = output_of("c++filt", "--no-verbose", "--no-recurse-limit", given="\n".join(mangled))
    found = dict(zip(mangled, plain.splitlines()))
    fortran = re.compile(r"^__(\w+)_MOD_")
    return {n: RUST_NOISE.sub("", found.get(n, fortran.sub(r"\1::", n))) for n in names}


def has_bare_name(name: str, bare: str) -> bool:
    stem = "operator" if bare.startswith("operator") else bare.split("<")[0]
    return bool(stem and re.search(rf"(^|::| ){re.escape(stem)}($|\W)", name))


def same_file(ours: str, theirs: str) -> bool:
    """LLVM doubles the folder of a DWARF 5 unit if that is a relative one."""
    if ours == theirs or ours.startswith("/"):
        return ours == theirs
    parts = ours.split("/")
    return any(theirs == "/".join(parts[:count] + parts) for count in range(1, len(parts)))


def compare(
    helper: AnyPath, recording: AnyPath, module: AnyPath, debug_file: Optional[AnyPath] = None
) -> tuple[int, list[Difference]]:
    """How many addresses of `module` were compared, and those that differ. LLVM reads
    `debug_file`, or else the module itself. PLT stubs, which it cannot name, are left out."""
    ours = our_places(helper, recording, module)
    addresses = sorted(a for a, chain in ours.items() if not chain[-1].function.endswith("@plt"))
    theirs = llvm_places(debug_file or module, addresses, "linkage")
    bare = llvm_places(debug_file or module, addresses, "short")
    aliases = aliases_in(debug_file or module)
    seen = {place.function for chain in theirs for place in chain}
    plain = demangled(sorted(seen.union(*(aliases[name] for name in seen))))

    def same_place(our: Place, their: Place, their_bare: Place) -> bool:
        if our.line != their.line or (our.line and not same_file(our.file, their.file)):
            return False
        name = their.function
        if not name:
            return bool(their.line) or "+0x" in our.function
        if any(our.function == plain[alias] for alias in aliases[name] | {name}):
            return True
        return plain[name] == name and has_bare_name(our.function, their_bare.function)

    return len(addresses), [
        Difference(address, ours[address], chain)
        for address, chain, names in zip(addresses, theirs, bare)
        if len(chain) != len(ours[address]) or not all(map(same_place, ours[address], chain, names))
    ]


def main() -> int:
    if len(sys.argv) not in (4, 5):
        print(__doc__, file=sys.stderr)
        return 2
    compared, differences = compare(*sys.argv[1:])
    for difference in differences[:: len(differences) // 10 + 1]:
        print(f"{difference.address:#x}\n  ours: {difference.ours}\n  LLVM: {difference.theirs}")
    print(f"{len(differences)} of {compared} addresses differ")
    return 0


if __name__ == "__main__":
    sys.exit(main())
