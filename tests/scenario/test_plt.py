"""PLT stubs have the names of the functions that they lead to, whichever linker made them."""

import re
import shutil
import subprocess

import pytest
from harness import WORKLOADS
from naming import Sampled, functions_of, run

LINKERS = {"bfd": "ld.bfd", "gold": "ld.gold", "lld": "ld.lld", "mold": "ld.mold"}
A64, ARM = "aarch64-linux-gnu-", "arm-linux-gnueabihf-"
FORMS = [
    ("", ""),
    ("", "-Wl,-z,now -no-pie"),
    ("", "-shared -fPIC"),
    ("", "-static"),
    ("", "-m32"),
    ("", "-m32 -Wl,-z,now"),
    ("", "-m32 -no-pie -fno-pie"),
    (A64, ""),
    (A64, "-static"),
    (ARM, ""),
]
CASES = [(linker, *form) for linker in LINKERS for form in FORMS] + [
    ("bfd", "", "-fcf-protection -Wl,-z,ibtplt"),
    ("bfd", "", "-static-pie"),
    ("lld", "", "-fcf-protection -Wl,-z,force-ibt"),
    ("lld", "", "-Wl,-z,retpolineplt"),
    ("mold", "", "-fcf-protection -Wl,-z,ibt"),
    ("bfd", A64, "-mbranch-protection=standard -no-pie -Wl,-z,force-bti,-z,pac-plt"),
    ("lld", A64, "-mbranch-protection=standard -no-pie -Wl,-z,force-bti,-z,pac-plt"),
]


def link(folder, linker: str, prefix: str, flags: str):
    tool = shutil.which(prefix + LINKERS[linker]) or shutil.which(LINKERS[linker])
    if not tool:
        pytest.skip(f"{linker} is not installed")
    (folder / "ld").symlink_to(tool)
    command = [prefix + "gcc", "-O1", "-B.", WORKLOADS / "stubs.c", "-o", "program"]
    try:
        run(*command, *flags.split(), cwd=folder, stderr=subprocess.DEVNULL)
    except subprocess.CalledProcessError:
        pytest.skip(f"{prefix}gcc {flags} does not work with {linker} here")
    return folder / "program"


def stub_of(program, prefix: str, code: range) -> list[int]:
    """The addresses of the instructions, up to the jump, of the last thing that `code` calls."""

    def instructions(start: int, stop: int) -> list[tuple[str, str]]:
        span = [f"--start-address={start}", f"--stop-address={stop}"]
        listing = run(prefix + "objdump", "-d", "--no-show-raw-insn", *span, program)
        return re.findall(r"(?m)^ +(\w+):\t(.*)", listing)

    calls = [re.match(r"(call|blx?)\s+(\w+)", text) for _, text in instructions(code[0], code.stop)]
    start = int([call for call in calls if call][-1][2], 16)
    addresses = []
    for address, text in instructions(start, start + 24):
        addresses.append(int(address, 16))
        if re.search(r"\bjmp|\bbr\b|ldr\s+pc", text):
            break
    return addresses if prefix != ARM else [start]


@pytest.mark.parametrize("linker, prefix, flags", CASES)
def test_a_stub_is_named_for_what_it_calls(tmp_path, linker, prefix, flags):
    program = link(tmp_path, linker, prefix, flags)
    functions = functions_of(program)
    called = ["chosen"] if "-static" in flags else ["chosen", "puts", "remove"]
    stubs = {name: stub_of(program, prefix, functions[f"call_{name}"]) for name in called}
    expected = {address: f"{name}@plt" for name in called for address in stubs[name]}

    def names() -> dict[int, str]:
        (tmp_path / "made.scorch").unlink(missing_ok=True)
        places = Sampled(tmp_path, program, expected).resolve().places
        return {address: chain[-1].function for address, chain in places.items()}

    assert names() == expected
    chooser = re.search(r"(?m)^(\w+) t choose$", run(prefix + "nm", program))[1]
    run(prefix + "strip", program)
    if "-shared" not in flags:
        unnamed = f"program+{int(chooser, 16) & ~(prefix == ARM):#x}@plt"
        expected.update(dict.fromkeys(stubs["chosen"], unnamed))
    assert names() == expected
