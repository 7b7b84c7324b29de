"""As planted.h."""

import sys
import time


def run_case(cases):
    while time.process_time() < float(sys.argv[2]):
        cases[sys.argv[1]](len(sys.argv) > 3)
