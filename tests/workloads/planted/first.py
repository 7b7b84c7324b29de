import copy
import re

from planted import run_case


class Report:
    text = ""


def concatenation(mended):
    report, parts = Report(), []
    for i in range(3000):
        if mended:
            parts.append(f"row {i:30}\n")
        else:
            report.text += f"row {i:30}\n"  # fault: concatenation copying
    return report.text or "".join(parts)


def deep_copies(mended):
    state = {"board": [[0] * 8 for _ in range(8)], "turn": 0}
    for turn in range(200):
        moved = {**state} if mended else copy.deepcopy(state)  # fault: deep_copies copying
        moved["turn"] = turn + sum(moved["board"][0])


def many_patterns(mended, kept={}):
    for i in range(600):  # More than the cache of `re` holds.
        text = rf"user{i}-\d+"
        pattern = kept.get(i % 5) or re.compile(text)  # fault: many_patterns regex-compilation
        if mended:
            kept[i % 5] = pattern
        pattern.match("user1-22")


run_case(globals())
