"""Checks that each caller in a stack is at a call, and that the call can lead to its callee.

A direct call must reach the callee's function, perhaps through jumps: tail calls, cold parts, or
running on into the next function. Where a call or jump is indirect, any callee is possible.
"""

from collections import Counter, defaultdict
from itertools import pairwise

from survey.binary import Binary, Branch, Extent, binary_at
from survey.stacks import KERNEL, Frame, Stack

# Where no function begins nearer, x86 code is decoded from this far back, and falls into step.
LEAD_IN = 256
CALL_SIZES = (5, 2, 3, 4, 6, 7, 8)
GO_ALIGNMENT = 32
LONGEST_FUNCTION = 1 << 18
SIGRETURN = bytes.fromhex("48c7c00f0000000f05")  # mov $15, %rax; syscall
# Go's runtime makes up return addresses: at the root of a goroutine, and to interrupt one.
PLANTED_CALLERS = ("runtime.goexit",)
PLANTED_CALLEES = ("runtime.asyncPreempt", "runtime.sigtramp", "runtime.cgoSigtramp")

Call = tuple[Frame, Frame]  # the callee and its caller


def is_signal_return(frame: Frame) -> bool:
    binary = binary_at(frame.module)
    around = Extent(frame.address - len(SIGRETURN), frame.address + 1 + len(SIGRETURN))
    return binary is not None and SIGRETURN in binary.code(around)


def is_made_by_an_instruction(callee: Frame, caller: Frame) -> bool:
    return not (
        callee.module == KERNEL
        or caller.name.startswith(PLANTED_CALLERS)
        or callee.name.startswith(PLANTED_CALLEES)
        or is_signal_return(callee)
        or is_signal_return(caller)
    )


def call_sites(binary: Binary, address: int) -> list[Extent]:
    """What to decode. Outside known functions there may be padding or data, so only the call."""
    if function := binary.function_at(address):
        return [Extent(max(function.start, address - LEAD_IN), address + 16)]
    return [Extent(address + 1 - size, address + 1) for size in CALL_SIZES]


def call_at(binary: Binary, address: int) -> Branch | None:
    for site in call_sites(binary, address):
        for branch in binary.listings[site]:
            if branch.mnemonic == "call" and branch.end == address + 1:
                return branch
    return None


def calls_somewhere(binary: Binary, caller: Frame, callee: Frame) -> bool:
    """A frame stands at its function's start if Scorch cannot tell which of several calls it is."""
    function = binary.function_at(caller.address)
    if not function and caller.address % GO_ALIGNMENT == 0:  # stripped Go has no extents
        function = Extent(caller.address, caller.address + LONGEST_FUNCTION)
    if not function or function.start != caller.address or callee.module != binary.path:
        return False
    binary.disassemble([function])
    targets = [each.target or 0 for each in binary.listings[function] if each.mnemonic == "call"]
    called = binary.function_at(callee.address)
    nearest = max((target for target in targets if target <= callee.address), default=-1)
    return targets.count(called.start if called else nearest) > 1


def exits(binary: Binary, function: Extent) -> list[int | None]:
    """Where it may go on without a call. None stands for anywhere."""
    binary.disassemble([function])
    branches = [branch for branch in binary.listings[function] if branch.start < function.end]
    targets = [branch.target for branch in branches if branch.mnemonic.startswith("j")]
    last = branches[-1] if branches and branches[-1].end == function.end else None
    if not last or last.mnemonic not in ("jmp", "ret", "call", "ud2", "hlt"):
        targets.append(function.end)
    return targets


def may_reach(binary: Binary, start: int, callee: Frame) -> bool:
    pending: list[int | None] = [start]
    seen = set()
    while pending:
        address = pending.pop()
        function = None if address is None else binary.function_at(address)
        if not function:
            return True
        if callee.module == binary.path and function.start <= callee.address < function.end:
            return True
        if function not in seen:
            seen.add(function)
            pending += exits(binary, function)
    return False


def faults_in(binary: Binary, calls: list[Call]) -> dict[Call, str]:
    binary.disassemble(site for _, caller in calls for site in call_sites(binary, caller.address))
    faults, detours = {}, {}
    for callee, caller in calls:
        call = call_at(binary, caller.address)
        if not call:
            if not calls_somewhere(binary, caller, callee):
                faults[callee, caller] = "is at no call"
        elif call.target is not None and (function := binary.function_at(call.target)):
            if callee.module != binary.path or not function.start <= callee.address < function.end:
                detours[callee, caller] = function
    binary.disassemble(detours.values())
    for (callee, caller), function in detours.items():
        if not may_reach(binary, function.start, callee):
            faults[callee, caller] = f"calls {function.start:#x}"
    return faults


def wrong_callers(stacks: list[Stack]) -> list[str]:
    samples: Counter[Call] = Counter()
    for stack in stacks:
        native = [frame for frame in stack.frames if not frame.is_label]
        for call in set(pairwise(native)):
            samples[call] += stack.samples
    by_binary = defaultdict(list)
    for callee, caller in samples:
        if (binary := binary_at(caller.module)) and is_made_by_an_instruction(callee, caller):
            by_binary[binary].append((callee, caller))
    return [
        f"{caller} {fault}, but has the callee {callee} in {samples[callee, caller]} samples"
        for binary, calls in by_binary.items()
        for (callee, caller), fault in faults_in(binary, calls).items()
    ]
