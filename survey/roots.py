"""Checks that stacks are whole: Scorch must say so, and they must begin where a thread does."""

import re
from collections import Counter

from survey.binary import binary_at
from survey.sampling import margin
from survey.stacks import KERNEL, TRUNCATED, Frame, Stack

MOST_BROKEN = 0.01
# The first functions of the C library's threads and coroutines, and of Go's.
ROOTS = re.compile(
    r"_*(clone3?|start_context)$|_dl_start_user$"
    r"|runtime\.(goexit|mstart|mcall|morestack|gogo|rt0_go|clone)\b"
)
ENTRY_BYTES = 128  # the code at a file's entry point makes its call within these


def is_root(frame: Frame) -> bool:
    if frame.module == KERNEL or ROOTS.match(frame.name):
        return True
    binary = binary_at(frame.module)
    return binary is not None and 0 <= frame.address - binary.entry < ENTRY_BYTES


def broken_stacks(stacks: list[Stack], allows_chance: bool) -> list[str]:
    ends: Counter[str] = Counter()
    for stack in stacks:
        root = stack.frames[-1]
        if root.name == TRUNCATED:
            last = stack.frames[-2:][0]
            ends[f"truncated above {last.name} in {last.module}"] += stack.samples
        elif not is_root(root):
            ends[f"said to be whole, but begin at {root}"] += stack.samples
    total = sum(stack.samples for stack in stacks)
    allowed = MOST_BROKEN * total
    if ends.total() <= allowed + (margin(allowed) if allows_chance else 0):
        return []
    commonest = "; ".join(f"{count} {end}" for end, count in ends.most_common(3))
    return [f"{ends.total()} of {total} stacks are not whole: {commonest}"]
