#include "base/cursor.h"

/* Returns the number's bits, and in `width` how many were given. */
static uint64_t read_leb(struct cursor *cursor, unsigned *width) {
    uint64_t value = 0;
    for (*width = 0; *width < 70 && cursor->left;) {
        uint8_t byte = *cursor->at++;
        cursor->left--;
        value |= (uint64_t)(byte & 0x7f) << *width;
        *width += 7;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    *width = 64;
    return 0;
}

uint64_t cursor_long_uleb_(struct cursor *cursor) {
    unsigned width;
    return read_leb(cursor, &width);
}

int64_t cursor_sleb(struct cursor *cursor) {
    unsigned width;
    uint64_t value = read_leb(cursor, &width);
    if (width < 64 && value >> (width - 1))
        value |= UINT64_MAX << width;
    return (int64_t)value;
}

const char *cursor_string(struct cursor *cursor) {
    const uint8_t *end = cursor->left ? memchr(cursor->at, '\0', cursor->left) : NULL;
    if (!end) {
        cursor_fail(cursor);
        return "";
    }
    const char *text = (const char *)cursor->at;
    cursor_skip(cursor, (size_t)(end - cursor->at) + 1);
    return text;
}
