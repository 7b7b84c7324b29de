/* Text that is part of a larger file, and so has no terminator. */
#pragma once

#include "base/cursor.h"

static inline struct span span_of(const char *text) {
    return (struct span){(const uint8_t *)text, strlen(text)};
}

/* These two take a place up to the span's size. */
static inline struct span span_from(struct span text, size_t start) {
    return start ? (struct span){text.data + start, text.size - start} : text;
}

static inline struct span span_to(struct span text, size_t end) {
    return (struct span){text.data, end};
}

static inline bool span_starts_with(struct span text, const char *prefix) {
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static inline bool span_ends_with(struct span text, const char *suffix) {
    return text.size >= strlen(suffix) &&
           span_starts_with(span_from(text, text.size - strlen(suffix)), suffix);
}

static inline bool span_is(struct span text, const char *wanted) {
    return text.size == strlen(wanted) && span_starts_with(text, wanted);
}

/* These two leave `text` alone unless it has that part. */
static inline bool span_take_prefix(struct span *text, const char *prefix) {
    bool is_there = span_starts_with(*text, prefix);
    *text = span_from(*text, is_there ? strlen(prefix) : 0);
    return is_there;
}

static inline bool span_take_suffix(struct span *text, const char *suffix) {
    bool is_there = span_ends_with(*text, suffix);
    text->size -= is_there ? strlen(suffix) : 0;
    return is_there;
}

/* Where `part` first begins, or the span's size. */
static inline size_t span_find(struct span text, const char *part) {
    const uint8_t *found = text.size ? memmem(text.data, text.size, part, strlen(part)) : NULL;
    return found ? (size_t)(found - text.data) : text.size;
}

/* Where `part` last begins, or the span's size. */
static inline size_t span_find_last(struct span text, const char *part) {
    for (size_t at = text.size; at-- > 0;)
        if (span_starts_with(span_from(text, at), part))
            return at;
    return text.size;
}

static inline bool span_has(struct span text, const char *part) {
    return span_find(text, part) < text.size;
}
