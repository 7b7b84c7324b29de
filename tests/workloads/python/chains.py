"""Two chains of calls take turns every few microseconds, so frames that are read late are seen to
be impossible. Their frames have equal sizes, and they pass through C and a generator.

Usage: chains.py SECONDS [IDLE_THREADS [FILE]]. It prints its speed. With FILE, it creates that and
gives a profiler half a second to attach."""

import sys
import threading
import time


def a4(n):
    total = 0
    for i in range(n):
        total += i * i
    return total


def b4(n):
    total = 0
    for i in range(n):
        total += i * i
    return total


def a3(n):
    yield a4(n)


def b3(n):
    yield b4(n)


def a2(n):
    return sum(a3(n)) + a4(n)


def b2(n):
    return sum(b3(n)) + b4(n)


def a1(n):
    return a2(n)


def b1(n):
    return b2(n)


def main(seconds, idle_threads):
    never = threading.Event()
    for _ in range(idle_threads):
        threading.Thread(target=never.wait, daemon=True).start()
    if sys.argv[3:]:
        open(sys.argv[3], "w").close()
        time.sleep(0.5)
    rounds, began, end = 0, time.monotonic(), time.thread_time() + seconds
    while time.thread_time() < end and time.monotonic() < began + 3 * seconds + 1:
        for _ in range(1000):
            a1(20)
            b1(20)
        rounds += 1
    print(rounds / (time.monotonic() - began), "rounds a second")


main(float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)
