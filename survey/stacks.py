"""A recording's stacks with their addresses, read from its export in pprof's format."""

import gzip
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

KERNEL = "[kernel]"
TRUNCATED = "[truncated]"


class Frame(NamedTuple):
    module: str  # a path, or a name in brackets
    address: int  # as the module's symbols count; in a caller, within the call instruction
    name: str

    @property
    def is_label(self) -> bool:
        """What a runtime's reader puts among the native frames, and is none itself."""
        is_chore = self.module in ("[java]", "[javascript]") and self.name.startswith("[")
        return is_chore or self.module == "[python]"

    def __str__(self) -> str:
        return f"{self.name} ({self.module} {self.address:#x})"


@dataclass(frozen=True)
class Stack:
    frames: tuple[Frame, ...]  # the leaf first
    samples: int
    nanoseconds: int


def numbers(data: Iterator[int]) -> Iterator[int]:
    value = shift = 0
    for byte in data:
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield value
            value = shift = 0


class Message:
    """Of protocol buffers, with only the two kinds of field that pprof has."""

    def __init__(self, content: bytes) -> None:
        self.number: dict[int, int] = defaultdict(int)
        self.blobs: dict[int, list[bytes]] = defaultdict(list)
        data = iter(content)
        fields = numbers(data)
        for key in fields:
            value = next(fields)
            if key & 7:
                self.blobs[key >> 3].append(bytes(next(data) for _ in range(value)))
            else:
                self.number[key >> 3] = value

    def children(self, field: int) -> list["Message"]:
        return [Message(blob) for blob in self.blobs[field]]

    def packed(self, field: int) -> list[int]:
        return list(numbers(iter(b"".join(self.blobs[field]))))


def read_pprof(path: Path) -> list[Stack]:
    """Of an export of one event, without inlined functions. The numbers are profile.proto's."""
    profile = Message(gzip.decompress(path.read_bytes()))
    strings = [blob.decode(errors="replace") for blob in profile.blobs[6]]
    modules = {each.number[1]: strings[each.number[5]] for each in profile.children(3)}
    names = {each.number[1]: strings[each.number[2]] for each in profile.children(5)}
    frames = {
        each.number[1]: Frame(
            modules.get(each.number[2], ""), each.number[3], names[each.children(4)[-1].number[1]]
        )
        for each in profile.children(4)
    }
    return [
        Stack(tuple(frames[id] for id in sample.packed(1)), *sample.packed(2))
        for sample in profile.children(2)
    ]
