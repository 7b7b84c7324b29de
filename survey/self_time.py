"""Checks self time by function against perf's samples of the same run.

The two spell names differently, so a function is known by where binutils say that it starts.
Scorch's samples count for it only under one of its symbols' names.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from survey.binary import binary_at
from survey.sampling import CLOCK_ERROR, margin
from survey.stacks import KERNEL, Frame, Stack

# Once one event of a task asks for build IDs, as Scorch's do, Linux marks the other events' mapping
# records as having them too. So perf must ask as well, or it reads an inode as an ID and aborts.
PERF_RECORD = "perf record -q -N --buildid-mmap --no-bpf-event -m64 -e cpu-clock -F2003 --"
PERF_SCRIPT = "perf script -i perf.data -F pid,ip,sym,dso --no-demangle --show-mmap-events"
MAPPING = re.compile(r"PERF_RECORD_MMAP2 .*\[(\w+)\((\w+)\) @ (\w+) .*\]: \S+ (.*)")
SAMPLE = re.compile(r" *(\d+) +([0-9a-f]+) (.*) \((.*)\)")


def read_perf(script: str, pids: set[int]) -> Iterator[Frame]:
    mappings = defaultdict(list)
    for line in script.splitlines():
        if found := MAPPING.search(line):
            mappings[found[4]].append([int(number, 16) for number in found.groups()[:3]])
        elif (found := SAMPLE.fullmatch(line)) and int(found[1]) in pids:
            address, name, module = int(found[2], 16), found[3], found[4]
            if binary := binary_at(module):
                for start, size, offset in reversed(mappings[module]):
                    if start <= address < start + size:
                        address = binary.address_of(address - start + offset)
                        break
            yield Frame(KERNEL if address >> 63 else module, address, name)


def function_of(frame: Frame) -> str:
    if frame.module == KERNEL:
        return f"{frame.name.partition('.')[0].lstrip('_')} in the kernel"
    binary = binary_at(frame.module)
    if not binary:
        return "code that is in no file"
    function = binary.function_at(frame.address)
    if not function:
        return f"code of no known function in {frame.module}"
    return f"{binary.symbols.get(function, ['code'])[0]} at {function.start:#x} in {frame.module}"


def is_named_rightly(frame: Frame) -> bool:
    """By the name's last word, which is in the symbol however that is mangled."""
    binary = binary_at(frame.module)
    function = binary.function_at(frame.address) if binary else None
    if not binary or not function:
        return True
    symbols = binary.symbols.get(function)
    if unnamed := re.search(r"\+(0x[0-9a-f]+)$", frame.name):
        return not symbols and int(unnamed[1], 16) == function.start
    bare, count = frame.name, 1
    while count:
        bare, count = re.subn(r"<[^<>]*>|\([^()]*\)|\[[^][]*\]|\{[^{}]*\}| const$", "", bare)
    words = re.findall(r"[a-z]\w*", bare.partition("operator")[0].lower())
    return not symbols or not words or any(words[-1] in symbol.lower() for symbol in symbols)


def wrong_shares(stacks: list[Stack], perf: list[Frame], slack: float) -> list[str]:
    """`slack` is the share of the time that either may have seen and the other not."""
    ours: dict[str, float] = defaultdict(float)
    nanoseconds = sum(stack.nanoseconds for stack in stacks)
    for stack in stacks:
        leaf = next((frame for frame in stack.frames if not frame.is_label), stack.frames[0])
        function = function_of(leaf) + ("" if is_named_rightly(leaf) else f", as {leaf.name}")
        ours[function] += stack.nanoseconds / nanoseconds
    theirs = Counter(map(function_of, perf))
    count = sum(stack.samples for stack in stacks)
    if not count or not perf:
        return [f"Scorch has {count} samples, and perf {len(perf)}"]
    # The difference of two shares varies as one share of this many samples would.
    draws = 1 / (1 / count + 1 / len(perf))
    faults = []
    for function in sorted(ours.keys() | theirs.keys()):
        share, other = ours[function], theirs[function] / len(perf)
        pooled = min((share * count + theirs[function]) / (count + len(perf)), 1)
        error = margin(draws * pooled * (1 - pooled)) / draws + CLOCK_ERROR * pooled + slack
        if abs(share - other) > error:
            faults.append(f"{function} has {share:.1%}, and by perf {other:.1%} (±{error:.1%})")
    return faults
