"""Prints all that a profiler within the process, or a tracer, would have to change."""

import os
import re
import signal
import sys
import time


def busy():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        sum(range(1000))


caught = []
for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
    signal.signal(number, lambda number, _: caught.append(number))
busy()
with open("/proc/self/status") as status, open("/proc/self/maps") as maps:
    print(re.findall(r"^(?:TracerPid|Threads|Sig(?:Pnd|Blk|Ign|Cgt)):.*", status.read(), re.M))
    print(sorted(set(re.findall(r"/.*", maps.read()))))
print(caught, sorted(os.listdir("/proc/self/fd")), os.listdir(), sorted(os.environ.items()))
sys.exit(7)
