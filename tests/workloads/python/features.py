"""Spends SECONDS of CPU time in each of the ways that Python has to run a function.

Usage: features.py SECONDS [PART...]"""

import asyncio
import atexit
import ctypes
import gc
import multiprocessing
import sys
import threading
import time

SECONDS = float(sys.argv[1])


def spin(seconds=SECONDS):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


class Base:
    def inherited(self):
        spin()


class Model(Base):
    def score(self):
        return sum(self.weight for _ in range(1))

    @property
    def weight(self):
        spin()
        return 1

    @classmethod
    def größe(cls):
        spin()


def methods():
    Model().score()
    Model().inherited()
    Model.größe()


def lines():
    spin(SECONDS)  # once
    for _ in range(2):
        spin(SECONDS)  # twice
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        7 ** (20000 + len(sys.argv))  # power


def in_thread():
    spin()


def in_renamed_thread():
    threading.current_thread().name = "renamed"
    spin()


def threads():
    started = [
        threading.Thread(target=in_thread, name="a name of more than 15 bytes, ünïcode"),
        threading.Thread(target=in_renamed_thread),
    ]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def in_forked():
    spin()


def in_spawned():
    spin()


def processes():
    for method, target in (("fork", in_forked), ("spawn", in_spawned)):
        process = multiprocessing.get_context(method).Process(target=target)
        process.start()
        process.join()


def inner_generator():
    for _ in range(10):
        yield spin(SECONDS / 10)


def outer_generator():
    yield from inner_generator()


def generators():
    for _ in outer_generator():
        pass


async def step():
    spin(SECONDS / 10)
    await asyncio.sleep(0)


async def first_task():
    for _ in range(10):
        await step()


async def second_task():
    for _ in range(10):
        await step()


def tasks():
    async def both():
        await asyncio.gather(first_task(), second_task())

    asyncio.run(both())


def compare(left, right):
    spin()
    return 0


def callbacks():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    size = ctypes.c_size_t
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), size(2), size(4), callback)


def in_foreign_thread(_):
    spin()


def foreign_thread():
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    start = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(in_foreign_thread)
    libc.pthread_create(ctypes.byref(thread), None, start, None)
    libc.pthread_join(thread, None)


def collects():
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        gc.collect()


def garbage():
    kept = [[] for _ in range(50000)]
    collects()
    return kept


def compiles():
    source = "def f(x):\n    return [x + i for i in range(x) if i % 3]\n" * 50
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        compile(source, "<text>", "exec")


def descend(depth):
    return descend(depth - 1) if depth else spin()


def recursion():
    descend(100)


def run_made(letter, seconds):
    """The function is freed on return, and the next one takes its place in memory."""
    space = {"spin": spin}
    exec(compile(f"def made_{letter}(s):\n    spin(s)", f"/made/{letter}.py", "exec"), space)
    space.pop(f"made_{letter}")(seconds)


def makes_x(seconds):
    run_made("x", seconds)


def makes_y(seconds):
    run_made("y", seconds)


def reuse():
    for seconds in [SECONDS] + [SECONDS / 20] * 10:
        makes_x(seconds)
        makes_y(seconds)


def wrap(name):
    def wrapper():
        spin()

    wrapper.__code__ = wrapper.__code__.replace(co_name=name)
    return wrapper


def renamed():
    wrap("first_wrapped")()
    wrap("second_wrapped")()


def exits():
    atexit.register(spin)
    exits.left_over = [[] for _ in range(100000)]


def in_numpy():
    import numpy

    values = numpy.random.default_rng(1).random(100000)
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        numpy.sort(values)


PARTS = [methods, lines, threads, processes, generators, tasks, callbacks, foreign_thread]
PARTS += [garbage, compiles, recursion, reuse, renamed, exits]

if __name__ == "__main__":
    for part in [globals()[name] for name in sys.argv[2:]] or PARTS:
        part()
