"""Reads the clock for a second under 20 frames, and prints how long a sample stops it, in seconds:
the median of the 1,000 longest pauses in each second of running. Turns of other threads are longer
than any that it counts. Unlike the elapsed time, this holds on a machine whose speed varies."""

import time


def measure():
    now, pauses, cpu = time.perf_counter_ns, [0], time.thread_time()
    last = now()
    end = last + 10**9
    while last < end:
        then, last = last, now()
        if 2_000 < last - then < 300_000:
            pauses.append(last - then)
    longest = sorted(pauses)[-int(1000 * (time.thread_time() - cpu)):]
    print(longest[len(longest) // 2] / 1e9)


calls = "".join(f"def call{depth}(): call{depth + 1}()\n" for depth in range(18))
exec(compile(calls + "call18 = measure\ncall0()", __file__, "exec"))
