"""Samples of hardware counters whose interrupt came late, or at a bad moment."""

import struct

import pytest
from harness import Recording
from perf_files import CALLCHAIN, FIELDS, KERNEL, attr, comm, mapping, pipe_form, sample
from public_data import played_live, public

REGS_USER, STACK_USER = 1 << 12, 1 << 13
EXCLUDE_KERNEL = 1 << 5
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
KERNEL_CODE = 0xFFFFFFFF81000000


@pytest.fixture(params=["imported", "live"])
def read(request, tmp_path):
    if request.param == "imported":
        return Recording
    request.getfixturevalue("may_profile")
    return lambda path: played_live(path, tmp_path)


def chain(*words):
    return struct.pack(f"<{len(words) + 1}Q", len(words), *words)


def modules(recording):
    return {row["name"]: row["self_samples"] for row in recording.rows("--by", "module")}


def test_a_user_event_that_skids_into_the_kernel_stays_in_user_code(read, tmp_path):
    event = bytearray(attr(fields=FIELDS | CALLCHAIN))
    event[40] |= EXCLUDE_KERNEL
    late = [
        sample(time, ip, mode=KERNEL, rest=chain(IN_KERNEL, KERNEL_CODE, IN_USER, 0x1800))
        for time, ip in [(10, 0), (11, KERNEL_CODE)]
    ]
    path = tmp_path / "perf.data"
    path.write_bytes(pipe_form(comm(b"a", 1), mapping(b"/no/such", 2), *late, attrs=[bytes(event)]))
    assert modules(read(path)) == {"such": 2}


def test_a_published_recording_of_user_code_has_no_kernel(read):
    found = modules(read(public("perf.data.piped.header_features_aligned-6.12")))
    assert found and "[kernel]" not in found


def test_a_process_without_user_registers_is_truncated_and_a_kernel_thread_is_not(read, tmp_path):
    event = bytearray(attr(fields=FIELDS | CALLCHAIN | REGS_USER | STACK_USER))
    struct.pack_into("<QI", event, 80, 0xFF0FFF, 8192)
    nothing = struct.pack("<QQ", 0, 0)  # neither registers nor stack

    def in_kernel(time, pid, *user):
        rest = chain(IN_KERNEL, KERNEL_CODE, *user) + nothing
        return sample(time, KERNEL_CODE, mode=KERNEL, pid=pid, rest=rest)

    records = [comm(b"a", 1), mapping(b"/no/such", 2), comm(b"kworker", 3, pid=8)]
    records += [in_kernel(10, 7, IN_USER, 0x1800), in_kernel(11, 8)]
    path = tmp_path / "perf.data"
    path.write_bytes(pipe_form(*records, attrs=[bytes(event)]))
    cut = {stack[0]: stack[1].startswith("[truncated") for stack in read(path).stacks()}
    assert cut == {"a": True, "kworker": False}
