"""A process of a pool has no work, while two pairs of threads queue for a lock each."""

import multiprocessing
import threading
import time

FIRST, SECOND = threading.Lock(), threading.Lock()


def takes_first():
    with FIRST:
        time.sleep(0.2)


def takes_second():
    with SECOND:
        time.sleep(0.2)


def start_pool():
    pool = multiprocessing.get_context("fork").Pool(1)
    pool.apply(time.sleep, [0.2])  # by then, even a busy recorder knows of the process
    return pool


with start_pool():
    threads = [threading.Thread(target=target) for target in (takes_first, takes_second) * 2]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
