"""Names read as in the source, for compilers that have a scheme of their own."""

import re
import shutil
import subprocess

import pytest
from harness import WORKLOADS, Recording
from naming import Sampled, compile_names, functions_of, run


def rows_of(folder, program, pattern: str) -> list[str]:
    """The flat view's names for a sample at the start of each function whose symbol matches."""
    starts = {code[0] for name, code in functions_of(program).items() if re.search(pattern, name)}
    path = Sampled(folder, program, sorted(starts)).resolve().path
    return sorted(row["name"] for row in Recording(path).rows("--no-inline"))


def compile_copy(folder, source: str, *command: str) -> None:
    """These compilers leave their files beside the source."""
    shutil.copy(WORKLOADS / source, folder)
    run(*command, source, cwd=folder, stderr=subprocess.DEVNULL)


@pytest.mark.parametrize("debug", ["-g", "-g0"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_the_parts_of_a_coroutine_are_one_function(tmp_path, compiler, debug):
    program = compile_names(tmp_path, "-std=c++20", debug, compiler=compiler, source="coroutine.cc")
    assert sum("restock" in name for name in functions_of(program)) >= 3
    assert rows_of(tmp_path, program, "restock") == ["shop::restock(int)"]


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_ada(tmp_path, debug):
    compile_copy(tmp_path, "shop.adb", "gnatmake", "-q", debug)
    names = rows_of(tmp_path, tmp_path / "shop", "_ada_shop|__Oadd|__ring")
    assert names[:2] == ["shop", 'shop.till."+"']
    assert [name.split(" [")[0] for name in names[2:]] == ["shop.till.ring"] * 2
    assert names[2] != names[3]


@pytest.mark.parametrize(
    "debug, names",
    [
        ("-gw3", ["SHOP.TTILL.RING.AddUp", "SHOP.TTill.Ring(INT64)"]),
        ("-Xs-", ["SHOP.TTILL.RING(INT64)", "SHOP.TTILL.RING.ADDUP"]),
    ],
)
def test_pascal(tmp_path, debug, names):
    compile_copy(tmp_path, "shop.pas", "fpc", debug)
    assert rows_of(tmp_path, tmp_path / "shop", "TTILL.*RING") == names


@pytest.mark.parametrize("debug", [["-g"], []])
def test_ocaml(tmp_path, debug):
    compile_copy(tmp_path, "shop.ml", "ocamlopt", *debug, "-o", "shop")
    names = rows_of(tmp_path, tmp_path / "shop", "camlShop|^caml_main$")
    assert names == ["Shop.(+!)", "Shop.entry", "Shop.ring_up", "caml_main"]


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_haskell(tmp_path, debug):
    compile_copy(tmp_path, "Shop.hs", "ghc", "-v0", "-O", "-dynamic", debug)
    assert rows_of(tmp_path, tmp_path / "Shop", "sumTo") == ["Main.sumTo'"]


LOOKALIKES = ["LOOK_$$_ALIKE", "Look_alike_info", "_ada_alike", "camlLook__alike_12", "look__alike"]


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_c_names_that_look_like_those_stay(tmp_path, debug):
    program = compile_names(tmp_path, debug, source="lookalikes.c")
    assert rows_of(tmp_path, program, "(?i)alike") == LOOKALIKES


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_they_stay_within_an_ada_program_too(tmp_path, debug):
    source = WORKLOADS / "lookalikes.c"
    run("gcc", debug, "-Dmain=unused", "-c", source, "-o", "c_part.o", cwd=tmp_path)
    compile_copy(tmp_path, "shop.adb", "gnatmake", "-q", debug, "-largs", "c_part.o", "-margs")
    names = rows_of(tmp_path, tmp_path / "shop", "^look__|__Oadd")
    assert names == ["look__alike", 'shop.till."+"']
