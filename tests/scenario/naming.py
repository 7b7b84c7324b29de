"""Names chosen addresses of a file through `scorch resolve`, without running the file."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from harness import BUILD, ROOT, WORKLOADS, scorch

sys.path.insert(0, str(ROOT / "tools"))
import compare_names  # noqa: E402

HELPER = BUILD / "tests" / "names_helper"


def run(*command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def compile_names(folder, *flags, compiler="gcc", source="names.c", name="program"):
    """Compiles and links apart, so that split DWARF lands in `folder`."""
    run(compiler, "-O2", "-g", "-c", WORKLOADS / source, "-o", f"{name}.o", *flags, cwd=folder)
    run(compiler, "-O2", "-g", f"{name}.o", "-o", name, "-Wl,--build-id", *flags, cwd=folder)
    return folder / name


def functions_of(file):
    """The addresses of each function, by its symbol. Thumb's low bit is dropped."""
    thumb = "Machine: ARM" in re.sub(" +", " ", run("readelf", "-h", file))
    functions = {}
    listing = run("readelf", "-sW", file, stderr=subprocess.DEVNULL)
    for fields in map(str.split, listing.splitlines()):
        if len(fields) >= 8 and fields[3] == "FUNC" and int(fields[2], 0):
            start = int(fields[1], 16) & ~thumb
            functions[" ".join(fields[7:])] = range(start, start + int(fields[2], 0))
    return functions


def build_id(file):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", file, stderr=subprocess.DEVNULL))[1]


def known_chain(source, prefix=""):
    """The three nested calls that a workload labels, from the innermost outwards."""
    lines = (WORKLOADS / source).read_text().splitlines()
    return [
        (prefix + name, str(WORKLOADS / source), number)
        for name in ("inner", "middle", "outer")
        for number, line in enumerate(lines, 1)
        if f"/* in {name} */" in line
    ]


class Sampled:
    """A recording with one sample at each of some addresses of a file."""

    def __init__(self, folder, file, addresses, kernel=()):
        self.path = folder / "made.scorch"
        self.module = "[kernel]" if kernel else file
        run(HELPER, "make", self.path, file, *kernel, input="".join(f"{a:x}\n" for a in addresses))

    def resolve(self, *options, **variables):
        """Sets `places`, by address, and `said`, the account that the command gave."""
        own = {k: v for k, v in os.environ.items() if not k.startswith("DEBUGINFOD_")}
        self.said = scorch("resolve", self.path, *options, env={**own, **variables}).stderr
        self.places = compare_names.our_places(HELPER, self.path, self.module)
        return self

    def chains(self):
        return list(self.places.values())

    def functions(self):
        """The names of the functions that hold the code."""
        return {chain[-1].function for chain in self.chains()}

    def all_functions(self):
        return {place.function for chain in self.chains() for place in chain}

    def compare_with_llvm(self, debug_file=None):
        for tool in ("llvm-symbolizer", "llvm-nm", "c++filt"):
            if not shutil.which(tool):
                pytest.skip(f"{tool} is not installed")
        return compare_names.compare(HELPER, self.path, self.module, debug_file)
