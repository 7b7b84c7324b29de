"""Debug information is found however it is packaged, and only if it matches."""

import contextlib
import ctypes
import fcntl
import os
import random
import socket
import struct
import subprocess
import time
import urllib.request

import pytest
from annotating import made_recording
from harness import scorch
from naming import Sampled, build_id, compile_names, functions_of, known_chain, run

CHAIN = known_chain("names.c")
CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1


def split_off(program, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("strip", program)
    return debug_file


def by_build_id(folder, program):
    return folder / ".build-id" / build_id(program)[:2] / f"{build_id(program)[2:]}.debug"


def as_built(program):
    return []


def compressed(method):
    def package(program):
        if method not in run("objcopy", "--help"):
            pytest.skip(f"objcopy cannot compress with {method}")
        run("objcopy", f"--compress-debug-sections={method}", program)
        return []

    return package


def debuglink(program):
    debug_file = split_off(program, program.parent / ".debug" / "other-name.dbg")
    run("objcopy", f"--add-gnu-debuglink={debug_file}", program)
    return []


def build_id_folder(program):
    split_off(program, by_build_id(program.parent / "symbols", program))
    return ["--symbols", program.parent / "symbols"]


def sysroot(program):
    split_off(program, by_build_id(program.parent / "root/usr/lib/debug", program))
    return ["--sysroot", program.parent / "root"]


def unstripped_copy(program, place="deep/down/program"):
    copy = program.parent / "symbols" / place
    copy.parent.mkdir(parents=True)
    copy.write_bytes(program.read_bytes())
    run("strip", program)
    return ["--symbols", program.parent / "symbols"]


def dwz(program, *flags, link=".gnu_debugaltlink"):
    twin = program.with_name("twin")
    twin.write_bytes(program.read_bytes())
    run("dwz", *flags, "-m", "shared.debug", "-M", "shared.debug", program, twin, cwd=twin.parent)
    assert link in run("readelf", "-SW", program)
    return []


def dwp(program):
    run("llvm-dwp", "program.dwo", "-o", "program.dwp", cwd=program.parent)
    program.with_suffix(".dwo").unlink()
    return []


PACKAGINGS = {
    "gcc-dwarf2": ("gcc", ["-gdwarf-2"], as_built),
    "gcc-dwarf4": ("gcc", ["-gdwarf-4"], as_built),
    "gcc-dwarf5": ("gcc", ["-gdwarf-5"], as_built),
    "gcc-dwarf64": ("gcc", ["-gdwarf-5", "-gdwarf64"], as_built),
    "gcc-g1": ("gcc", ["-g1"], as_built),
    "gcc-lto": ("gcc", ["-flto", "-rdynamic"], as_built),
    "gcc-static": ("gcc", ["-static"], as_built),
    "gcc-gc-sections": ("gcc", ["-ffunction-sections", "-Wl,--gc-sections"], as_built),
    "clang-dwarf4": ("clang", ["-gdwarf-4"], as_built),
    "clang-dwarf5": ("clang", ["-gdwarf-5", "-ffunction-sections"], as_built),
    "clang-lines-only": ("clang", ["-gline-tables-only"], as_built),
    "clang-lto-lld": ("clang", ["-flto=thin", "-fuse-ld=lld", "-rdynamic", "-w"], as_built),
    "zlib": ("gcc", [], compressed("zlib")),
    "zlib-gnu": ("gcc", [], compressed("zlib-gnu")),
    "zstd": ("gcc", [], compressed("zstd")),
    "debuglink": ("gcc", [], debuglink),
    "debuglink-no-build-id": ("gcc", ["-Wl,--build-id=none"], debuglink),
    "build-id-folder": ("gcc", [], build_id_folder),
    "sysroot": ("gcc", [], sysroot),
    "unstripped-copy": ("gcc", [], unstripped_copy),
    "unstripped-copy-no-build-id": ("gcc", ["-Wl,--build-id=none"], unstripped_copy),
    "renamed-copy": ("gcc", [], lambda program: unstripped_copy(program, "v2-full")),
    "dwz": ("gcc", [], dwz),
    "dwz-dwarf5": ("gcc", [], lambda program: dwz(program, "-5", link=".debug_sup")),
    "gcc-dwo4": ("gcc", ["-gsplit-dwarf", "-gdwarf-4"], as_built),
    "gcc-dwo5": ("gcc", ["-gsplit-dwarf", "-gdwarf-5"], as_built),
    "clang-dwo4": ("clang", ["-gsplit-dwarf", "-gdwarf-4"], as_built),
    "clang-dwo5": ("clang", ["-gsplit-dwarf", "-gdwarf-5"], as_built),
    "gcc-dwp4": ("gcc", ["-gsplit-dwarf", "-gdwarf-4"], dwp),
    "clang-dwp5": ("clang", ["-gsplit-dwarf", "-gdwarf-5"], dwp),
    "x86": ("gcc", ["-m32"], as_built),
    "aarch64": ("aarch64-linux-gnu-gcc", [], as_built),
    "arm": ("arm-linux-gnueabihf-gcc", ["-marm"], as_built),
    "thumb": ("arm-linux-gnueabihf-gcc", ["-mthumb"], as_built),
}


@pytest.mark.parametrize("packaging", PACKAGINGS)
def test_every_packaging_gives_the_chain_and_its_lines(tmp_path, packaging):
    compiler, flags, package = PACKAGINGS[packaging]
    try:
        program = compile_names(tmp_path, *flags, compiler=compiler)
    except subprocess.CalledProcessError:
        pytest.skip(f"{compiler} {' '.join(flags)} does not work here")
    addresses = functions_of(program)["outer"]
    options = package(program)
    sampled = Sampled(tmp_path, program, addresses).resolve(*options)
    assert sampled.functions() == {"outer"}
    assert CHAIN in sampled.chains()
    assert "warning" not in sampled.said


@pytest.fixture
def program(tmp_path):
    return compile_names(tmp_path)


def test_mini_debug_info_names_local_functions(tmp_path, program):
    addresses = functions_of(program)["local"]
    mini = split_off(program, tmp_path / "mini")
    run("strip", "--strip-debug", mini)
    run("xz", mini)
    run("objcopy", "--add-section", f".gnu_debugdata={mini}.xz", program)
    assert Sampled(tmp_path, program, addresses).resolve().functions() == {"local"}


def test_a_debug_file_alone_is_enough(tmp_path, program):
    sampled = Sampled(tmp_path, program, functions_of(program)["outer"])
    options = build_id_folder(program)
    program.unlink()
    assert CHAIN in sampled.resolve(*options).chains()


@pytest.mark.parametrize("link_flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_rebuilt_file_gives_no_names(tmp_path, link_flag):
    program = compile_names(tmp_path, link_flag)
    sampled = Sampled(tmp_path, program, functions_of(program)["outer"])
    compile_names(tmp_path, link_flag, "-Douter=renamed")
    assert all(name.startswith("program+0x") for name in sampled.resolve().all_functions())
    assert f"{program} is not the build that was recorded" in sampled.said
    assert "--symbols" in sampled.said


def test_a_debug_file_of_another_build_is_refused(tmp_path, program):
    outer = functions_of(program)["outer"]
    run("strip", program)
    split_off(compile_names(tmp_path, "-O1", name="other"), tmp_path / "program.debug")
    sampled = Sampled(tmp_path, program, outer).resolve()
    assert sampled.all_functions() == {f"program+{outer.start:#x}"}
    assert "program.debug is not the build that was recorded" in sampled.said


@pytest.mark.parametrize("loss", [["rm"], ["strip"], ["strip", "--strip-debug"]])
def test_resolving_again_loses_nothing(tmp_path, program, loss):
    sampled = Sampled(tmp_path, program, functions_of(program)["outer"])
    before = sampled.resolve().places
    run(*loss, program)
    assert CHAIN in before.values()
    assert sampled.resolve().places == before


@pytest.mark.parametrize(
    "flags, package, lost",
    [(["-gsplit-dwarf"], as_built, "program.dwo"), ([], dwz, "shared.debug")],
)
def test_a_fifo_for_a_linked_file_is_passed_over_and_told(tmp_path, flags, package, lost):
    program = compile_names(tmp_path, *flags)
    package(program)
    (tmp_path / lost).unlink()
    os.mkfifo(tmp_path / lost)
    sampled = Sampled(tmp_path, program, functions_of(program)["outer"]).resolve()
    assert sampled.functions() == {"outer"}
    assert "inlined functions are missing" in sampled.said and lost in sampled.said


def test_a_stale_dwo_file_is_refused(tmp_path):
    program = compile_names(tmp_path, "-gsplit-dwarf")
    compile_names(tmp_path, "-gsplit-dwarf", "-Dinner=stale", name="other")
    (tmp_path / "other.dwo").rename(tmp_path / "program.dwo")
    sampled = Sampled(tmp_path, program, functions_of(program)["outer"]).resolve()
    assert sampled.all_functions() == {"outer"}


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line", ".debug_str"])
def test_broken_dwarf_is_told_and_the_symbols_remain(tmp_path, program, section):
    (tmp_path / "junk").write_bytes(b"\x7f" * 64)
    run("objcopy", "--update-section", f"{section}=junk", program, cwd=tmp_path)
    sampled = Sampled(tmp_path, program, functions_of(program)["outer"]).resolve()
    assert sampled.functions() == {"outer"}
    assert f"the debug information in {program} is damaged" in sampled.said


def test_mutated_debug_files_never_stop_resolving(tmp_path, program):
    addresses = [a for function in functions_of(program).values() for a in function]
    debug_file = split_off(program, tmp_path / "program.debug")
    intact, numbers = debug_file.read_bytes(), random.Random(1)
    for _ in range(30):
        mutated = bytearray(intact)
        for _ in range(numbers.randint(1, 30)):
            mutated[numbers.randrange(len(mutated))] = numbers.choice([0, 1, 0x7F, 0x80, 0xFF])
        debug_file.write_bytes(mutated)
        sampled = Sampled(tmp_path, program, addresses)
        assert "samples" in scorch("resolve", sampled.path, timeout=60).stderr


def test_vmlinux_gives_lines_wherever_the_kernel_was_loaded(tmp_path, program):
    functions = functions_of(program)
    kernel = ["ffffffff81200000", "main", f"{functions['main'].start:x}"]
    sampled = Sampled(tmp_path, program, functions["outer"], kernel)
    assert sampled.resolve().all_functions() == {"[kernel]"}
    other = compile_names(tmp_path, "-O1", name="other")
    assert sampled.resolve("--vmlinux", other).all_functions() == {"[kernel]"}
    assert "is not the build that was recorded" in sampled.said
    assert CHAIN in sampled.resolve("--vmlinux", program).chains()


@pytest.mark.parametrize(
    "options, status, message",
    [
        (["--symbols", "absent"], 1, "cannot use --symbols absent: No such file"),
        (["--sysroot", "program"], 1, "cannot use --sysroot program: Not a directory"),
        (["--vmlinux", "absent"], 1, "cannot use --vmlinux absent"),
        (["--source-map", "/build"], 2, "FROM=TO"),
        (["second.scorch"], 2, "one recording"),
    ],
)
def test_bad_options_leave_the_recording_alone(tmp_path, program, options, status, message):
    path = Sampled(tmp_path, program, functions_of(program)["outer"]).path
    before = path.read_bytes()
    assert message in scorch("resolve", path, *options, status=status, cwd=tmp_path).stderr
    assert path.read_bytes() == before


def client_variables(folder, port):
    return {
        "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}",
        "DEBUGINFOD_CACHE_PATH": str(folder / "cache"),
        "no_proxy": "127.0.0.1",
    }


@contextlib.contextmanager
def only_loopback():
    """Puts this thread, and what it starts, in a network of its own."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as outside:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip("needs root for a network namespace: debuginfod listens on all interfaces")
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0


@contextlib.contextmanager
def debuginfod(folder, wanted):
    """Serves `folder`, and gives its port once it has the build ID `wanted`."""
    run("debuginfod", "--version")
    port = 8002
    own = {k: v for k, v in os.environ.items() if not k.startswith("DEBUGINFOD_")}
    command = ["debuginfod", "-F", "-Z", ".tar", "-d", folder.parent / "index"]
    command += ["-p", str(port), folder]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
    with only_loopback(), subprocess.Popen(command, env=own, **quiet) as server:
        try:
            for _ in range(600):
                with contextlib.suppress(OSError):
                    direct.open(f"http://127.0.0.1:{port}/buildid/{wanted}/debuginfo").close()
                    break
                time.sleep(0.1)
            yield port
        finally:
            server.kill()


def test_debuginfod_supplies_what_is_missing(tmp_path, program):
    addresses = functions_of(program)["outer"]
    split_off(program, tmp_path / "served" / "program.debug")
    sampled = Sampled(tmp_path, program, addresses)
    with debuginfod(tmp_path / "served", build_id(program)) as port:
        assert CHAIN not in sampled.resolve().chains()
        assert CHAIN in sampled.resolve(**client_variables(tmp_path, port)).chains()


def test_debuginfod_supplies_source_to_annotate(tmp_path):
    """The server packs the source with its binary, since otherwise it would share our file."""
    source, program = tmp_path / "work.c", tmp_path / "work"
    source.write_text("int main(int n) { return n * 31; /* served */ }\n")
    run("gcc", "-O2", "-g", "-w", source, "-o", program)
    (tmp_path / "served").mkdir()
    run("tar", "-cf", tmp_path / "served" / "work.tar", "-C", "/",
        *(path.relative_to("/") for path in (source, program)))
    source.unlink()
    path = made_recording(program, "main", tmp_path)
    with debuginfod(tmp_path / "served", build_id(program)) as port:
        assert "/* served */" not in scorch("annotate", path).stdout
        shown = scorch("annotate", path, env={**os.environ, **client_variables(tmp_path, port)})
    assert "/* served */" in shown.stdout and "newer" not in shown.stdout


def test_a_silent_debuginfod_server_times_out(tmp_path, program):
    addresses = functions_of(program)["outer"]
    run("strip", "--strip-debug", program)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        variables = client_variables(tmp_path, silent.getsockname()[1])
        sampled = Sampled(tmp_path, program, addresses).resolve(DEBUGINFOD_TIMEOUT="1", **variables)
    assert sampled.functions() == {"outer"}
    assert "debuginfod sent nothing for 1" in sampled.said
