from collections import deque

from planted import run_case


def popped_front(mended):
    todo = (deque if mended else list)(range(40000))
    while todo:
        todo.popleft() if mended else todo.pop(0)  # fault: popped_front copying


def member_of_list(mended):
    known = (set if mended else list)(range(2000))
    for number in range(2000):
        assert number in known  # fault: member_of_list linear-search


run_case(globals())
