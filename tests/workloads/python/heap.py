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


kept = small(), large(), leaks()
