/* The one reader of binary data: little-endian and bounds-checked. A read past the end gives
 * zero and sets `failed` for good, so a parser reads a whole structure and checks once. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Bytes that belong to someone else. */
struct span {
    const uint8_t *data;
    size_t size;
};

struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_of(struct span span) {
    return (struct cursor){.at = span.data, .left = span.size};
}

static inline void cursor_fail(struct cursor *cursor) {
    cursor->failed = true;
    cursor->left = 0;
}

/* The next `size` bytes, or an empty span. */
static inline struct span cursor_take(struct cursor *cursor, uint64_t size) {
    if (__builtin_expect(size > cursor->left, 0)) {
        cursor_fail(cursor);
        return (struct span){0};
    }
    struct span taken = {cursor->at, (size_t)size};
    if (size) {
        cursor->at += size;
        cursor->left -= (size_t)size;
    }
    return taken;
}

static inline void cursor_skip(struct cursor *cursor, uint64_t size) {
    cursor_take(cursor, size);
}

/* A cursor that starts `offset` bytes into `span`; failed if that is outside. */
static inline struct cursor cursor_at(struct span span, uint64_t offset) {
    struct cursor cursor = cursor_of(span);
    cursor_skip(&cursor, offset);
    return cursor;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size) {
    uint64_t value = 0;
    struct span bytes = cursor_take(cursor, size);
    if (bytes.size)
        memcpy(&value, bytes.data, size);
    return le64toh(value);
}

static inline uint8_t cursor_u8(struct cursor *cursor) {
    return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor) {
    return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor) {
    return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor) {
    return cursor_uint(cursor, 8);
}

uint64_t cursor_long_uleb_(struct cursor *cursor);

/* Unsigned LEB128, of at most ten bytes. */
static inline uint64_t cursor_uleb(struct cursor *cursor) {
    if (cursor->left && *cursor->at < 0x80) {
        cursor->left--;
        return *cursor->at++;
    }
    return cursor_long_uleb_(cursor);
}

int64_t cursor_sleb(struct cursor *cursor);
/* A NUL-terminated string in place; "" on failure. */
__attribute__((returns_nonnull)) const char *cursor_string(struct cursor *cursor);

/* Bytes that follow their length in LEB128. */
static inline struct span cursor_blob(struct cursor *cursor) {
    return cursor_take(cursor, cursor_uleb(cursor));
}
