"""Allocates known amounts from functions that call one another without C between them."""

import ctypes

malloc = ctypes.CDLL(None).malloc  # is called without the GIL


def block(size):
    return bytearray(size)


def small():
    return [block(100_000) for _ in range(100)]


def large():
    return [block(300_000) for _ in range(100)]


def leaks():
    for _ in range(20):
        malloc(1_000_000)


def compiles():
    """Each function is gone before the next is made, which often lies just where it did."""
    for number in range(50):
        names = {}
        source = f"def made_{number:02}(): bytearray(100000)"
        exec(compile(source, f"generated_{number:02}.py", "exec"), names)
        names.pop(f"made_{number:02}")()


kept = small(), large(), leaks()
compiles()
