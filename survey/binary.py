"""What binutils say of an x86-64 ELF file. Nothing here comes from Scorch."""

import re
import subprocess
import tempfile
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

# A line of objdump: address, bytes, any prefixes, the mnemonic and a direct target.
INSTRUCTION = re.compile(
    r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(?:(?:bnd|notrack|addr32|data16|repz|[cd]s|rex\S*) )*"
    r"(call|j[a-z]+|ret|ud2|hlt)\b *(?:0x([0-9a-f]+)$)?",
    re.M,
)
NOPS = b"\x90" * 16  # after which a disassembler is in step again, whatever came before


class Extent(NamedTuple):
    start: int
    end: int


class Branch(NamedTuple):
    start: int
    end: int
    mnemonic: str
    target: int | None  # None if it is indirect, or has none


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout


class Binary:
    def __init__(self, path: str) -> None:
        self.path = path
        self.listings: dict[Extent, list[Branch]] = {}
        headers = output_of("readelf", "-hlnW", path)
        self.entry = int(re.findall(r"Entry point address: *(\w+)", headers)[0], 16)
        loads = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", headers)
        self.segments = [[int(number, 16) for number in load] for load in loads]
        ids = re.findall(r"Build ID: (\w\w)(\w+)", headers)
        self.debug_files = [f"/usr/lib/debug/.build-id/{head}/{tail}.debug" for head, tail in ids]

    @cached_property
    def symbols(self) -> dict[Extent, list[str]]:
        found = defaultdict(list)
        listing = output_of("nm", "-S", self.path, *self.debug_files)
        listing += output_of("nm", "-SD", self.path)
        for start, size, name in re.findall(r"^(\w{16}) (\w{16}) [TtWwi] ([^@\n]+)", listing, re.M):
            found[Extent(int(start, 16), int(start, 16) + int(size, 16))].append(name)
        return found

    @cached_property
    def extents(self) -> list[list[Extent]]:
        """Of functions, in order: by the symbols, and by the unwind tables."""
        frames = output_of("readelf", "--debug-dump=frames,no-follow-links", self.path)
        ranges = re.findall(r" pc=(\w+)\.\.(\w+)", frames)
        return [sorted(self.symbols), sorted(Extent(int(a, 16), int(b, 16)) for a, b in ranges)]

    def function_at(self, address: int) -> Extent | None:
        for extents in self.extents:
            after = bisect_right(extents, address, key=lambda extent: extent.start)
            if after and address < extents[after - 1].end:
                return extents[after - 1]
        return None

    def address_of(self, file_offset: int) -> int:
        for offset, address, size in self.segments:
            if offset <= file_offset < offset + size:
                return file_offset - offset + address
        return file_offset

    def code(self, extent: Extent) -> bytes:
        """What lies in no segment reads as no-ops."""
        code = bytearray(NOPS[:1] * (extent.end - extent.start))
        for offset, address, size in self.segments:
            start, end = max(extent.start, address), min(extent.end, address + size)
            if start < end:
                with open(self.path, "rb") as file:
                    file.seek(offset + start - address)
                    code[start - extent.start:end - extent.start] = file.read(end - start)
        return bytes(code)

    def disassemble(self, extents: Iterable[Extent]) -> None:
        """Adds to `listings`. One run of objdump takes all the pieces, laid end to end."""
        wanted = sorted(set(extents) - self.listings.keys())
        if not wanted:
            return
        places = []
        with tempfile.NamedTemporaryFile() as pieces:
            for extent in wanted:
                self.listings[extent] = []
                places.append(pieces.tell())
                pieces.write(self.code(extent) + NOPS)
            pieces.flush()
            options = ["-D", "-bbinary", "-mi386:x86-64", "--insn-width=15"]
            listing = output_of("objdump", *options, pieces.name)
        for place, encoding, mnemonic, target in INSTRUCTION.findall(listing):
            piece = bisect_right(places, int(place, 16)) - 1
            shift = wanted[piece].start - places[piece]
            start = int(place, 16) + shift
            goal = (int(target, 16) + shift) % 2**64 if target else None
            branch = Branch(start, start + len(encoding.split()), mnemonic, goal)
            self.listings[wanted[piece]].append(branch)


@cache
def binary_at(path: str) -> Binary | None:
    """None for the kernel, generated code and whatever else is no file."""
    return Binary(path) if path.startswith("/") and Path(path).is_file() else None
