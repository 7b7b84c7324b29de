"""Counts the ways to place queens on a board, and copies far more than it must."""

import copy

SIZE = 8
Board = list[list[bool]]


def is_safe(board: Board, row: int, column: int) -> bool:
    return not any(
        0 <= seen < SIZE and board[row - up][seen]
        for up in range(1, row + 1)
        for seen in (column - up, column, column + up)
    )


def solutions(board: Board, row: int) -> int:
    if row == SIZE:
        return 1
    found = 0
    for column in range(SIZE):
        trial = copy.deepcopy(board)
        trial[row][column] = True
        if is_safe(trial, row, column):
            found += solutions(trial, row + 1)
    return found


print(solutions([[False] * SIZE for _ in range(SIZE)], 0), "solutions")
