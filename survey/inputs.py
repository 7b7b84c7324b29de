"""The programs' inputs. Each is generated when first needed, and is the same in every run."""

import json
import math
import random
import struct
import wave
from collections.abc import Callable
from io import BytesIO
from pathlib import Path


def words(count: int) -> list[str]:
    chance = random.Random(1)
    known = ["".join(chance.choices("etaoinshrdlucmfw", k=2 + n % 9)) for n in range(20_000)]
    return chance.choices(known, [1 / (rank + 10) for rank in range(len(known))], k=count)


def text() -> bytes:
    """4 MB, in lines of ten words."""
    pool = words(600_000)
    return "".join(" ".join(pool[at:at + 10]) + "\n" for at in range(0, len(pool), 10)).encode()


def records() -> bytes:
    pool = words(40_000)
    rows = [{"id": n, "name": pool[n], "tags": pool[n:n + 4]} for n in range(len(pool))]
    return json.dumps(rows).encode()


def repeated(head: str, part: str, count: int, tail: str = "") -> Callable[[], bytes]:
    """Source text with `count` copies of `part`, each with its number in place of @."""
    return lambda: (head + "".join(part.replace("@", str(n)) for n in range(count)) + tail).encode()


def pixels(width: int, height: int, shift: int) -> bytes:
    noise = random.Random(2).randbytes(width + height + 3 * shift)
    return bytes(
        (x + y + shift) // 4 % 200 + noise[x + y // 2 + 2 * shift] // 8 + (x * y >> 7 & 15)
        for y in range(height)
        for x in range(width)
    )


def video() -> bytes:
    frames = (b"FRAME\n" + pixels(320, 360, shift) for shift in range(30))
    return b"YUV4MPEG2 W320 H240 F25:1 Ip A1:1 C420jpeg\n" + b"".join(frames)


def picture() -> bytes:
    return b"P6 1024 4096 255\n" + pixels(3072, 256, 0) * 16


def sound() -> bytes:
    chance = random.Random(3)
    second = [int(9000 * math.sin(n * n / 3e5)) + chance.randrange(300) for n in range(44_100)]
    content = BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, 44_100, 0, "NONE", ""))
        file.writeframes(struct.pack(f"<{len(second)}h", *second) * 60)
    return content.getvalue()


C_PART = """int f@(int *a, int n) { int s = @;
  for (int i = 0; i < n; i++) s += a[i] > s ? a[i] * @ : s / (a[i] | 1);
  return s; }
"""
CXX = """#include <map>
#include <string>
int count(std::map<std::string, int> &seen, const char *word) { return seen[word]++; }
"""
FORTRAN_PART = """subroutine s@(a, b, n)
  real :: a(n, n), b(n, n)
  a = transpose(b) * @ + sum(a)
end subroutine
"""
ADA_PART = """function F@ (N : Integer) return Integer is
  S : Integer := @;
begin for I in 1 .. N loop S := S + I mod 7; end loop; return S; end;
"""
PASCAL_PART = """function f@(n: longint): longint; var i: longint;
begin f@ := @; for i := 1 to n do if odd(i) then f@ := f@ + i mod 7; end;
"""
OCAML_PART = "let rec f@ = function [] -> @ | x :: rest -> if x > @ then f@ rest else x * 2\n"
GO_PART = "func f@(a []int) (s int) { for _, x := range a { if x > @ { s += x*@ } }; return }\n"
JS_PART = "export function f@(list) { return list.map(x => ({id: x + @, name: `n${x}`})); }\n"
PYTHON_PART = "def f@(items):\n  return [{'id':x+@,'name':str(x)} for x in items if x>@]\n"
SHELL_PART = 'f@() { for name in $(ls $1); do [ $name = @ ] && echo "$name" | cat; done; }\n'
JAVA_PART = "int f@(java.util.List<Integer> a) { int s = @; for (int x : a) s += x; return s; }\n"
ASSEMBLY_PART = "f@: mov eax, @\n.again: add rax, [rdi + 8 * rsi]\ndec rsi\njnz .again\nret\n"
LINKED_PART = '.section .text.f@,"ax"\n.globl f@\nf@: call f0\nlea f@(%rip), %rax\nret\n'

GENERATORS: dict[str, Callable[[], bytes]] = {
    "words.txt": text,
    "records.json": records,
    "video.y4m": video,
    "picture.ppm": picture,
    "sound.wav": sound,
    "unit.c": repeated("", C_PART, 100),
    "unit.cc": lambda: CXX.encode(),
    "unit.f90": repeated("", FORTRAN_PART, 20),
    "unit.adb": repeated("procedure Unit is\n", ADA_PART, 1000, "begin null; end;\n"),
    "unit.pas": repeated("unit many; interface implementation\n", PASCAL_PART, 3000, "end.\n"),
    "unit.ml": repeated("", OCAML_PART, 1000),
    "unit.go": repeated("package unit\n", GO_PART, 15_000),
    "unit.js": repeated("", JS_PART, 20_000),
    "unit.py": repeated("", PYTHON_PART, 25_000),
    "unit.sh": repeated("#!/bin/sh\n", SHELL_PART, 120),
    "Unit.java": repeated("class Unit {\n", JAVA_PART, 20, "}\n"),
    "unit.asm": repeated("bits 64\n", ASSEMBLY_PART, 15_000),
    "unit.s": repeated(".globl _start\n_start: ret\n", LINKED_PART, 30_000),
}


def generate(folder: Path, script: str) -> None:
    """Writes the inputs that `script` names as $IN/NAME."""
    for name, generator in GENERATORS.items():
        if f"$IN/{name}" in script and not (folder / name).exists():
            (folder / name).write_bytes(generator())
