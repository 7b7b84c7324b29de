/* Turns the bytes that a terminal sends into keys. */
#pragma once

#include "base/cursor.h"

/* A key below 256 is a byte of text, or a control character. */
enum key {
    KEY_TAB = '\t',
    KEY_ENTER = '\n',
    KEY_ESCAPE = 27,
    KEY_BACKSPACE = 127,
    KEY_UP = 256,
    KEY_DOWN,
    KEY_RIGHT,
    KEY_LEFT,
    KEY_HOME,
    KEY_END,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_UNKNOWN,
};

#define KEY_CONTROL(letter) ((letter) - 'a' + 1)

/* Returns how many bytes the first key takes, or 0 if more may belong to it. With `is_all`, no more
 * will come, and it takes at least one. `bytes` is not empty. */
size_t key_decode(struct span bytes, bool is_all, int *key);
