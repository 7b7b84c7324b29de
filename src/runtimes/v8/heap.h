/* Reads V8's objects in another process. They may be moving or dead, and the process may be
 * hostile, so any word may be anything. What cannot be read is 0, which is no object. */
#pragma once

#include "base/buffer.h"
#include "runtimes/v8/build.h"
#include "track/runtimes/block_cache.h"

enum {
    V8_WORD = 8,
    V8_ARRAY_LENGTH = 8,
    V8_ARRAY_ITEMS = 16,
    V8_NO_TYPE = -1,
};

struct v8_heap {
    struct runtime *runtime;
    const struct v8_build *build;
    const struct v8_layout *layout;
    struct block_cache *blocks;
};

/* The words that led to a conclusion. While they are unchanged, it still holds. */
struct v8_trail {
    struct {
        uint64_t address, value;
    } words[8];
    size_t len;
};

/* A pointer to an object has its lowest bit set. A small integer lies in a word's upper half. */
static inline bool v8_is_object(uint64_t word) {
    return (word & 7) == 1 && word >> 56 == 0;
}

static inline bool v8_is_integer(uint64_t word) {
    return (uint32_t)word == 0;
}

static inline int32_t v8_integer(uint64_t word) {
    return (int32_t)(word >> 32);
}

/* Until this is called, words may come from what was read before. */
void v8_heap_refresh(const struct v8_heap *heap);
uint64_t v8_word_at(const struct v8_heap *heap, uint64_t address);
uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset);
/* The same, and adds the field to `trail` unless that is NULL. */
uint64_t v8_follow(const struct v8_heap *heap, uint64_t object, int64_t offset,
                   struct v8_trail *trail);
bool v8_trail_holds(const struct v8_heap *heap, const struct v8_trail *trail);

int32_t v8_type(const struct v8_heap *heap, uint64_t object);
/* 0 outside the array. A weak reference comes back as a strong one. */
uint64_t v8_item(const struct v8_heap *heap, uint64_t array, int64_t index, struct v8_trail *trail);
/* Replaces `bytes` with what the object has from `offset` on, as much as its length says. */
bool v8_read_bytes(const struct v8_heap *heap, uint64_t array, int32_t offset,
                   struct buffer *bytes);

/* Appends the start of a string, in UTF-8. False if it is no string. */
bool v8_string_text(const struct v8_heap *heap, uint64_t string, struct buffer *text);
/* The positions at which the second line of a string and each later one begins. */
bool v8_string_lines(const struct v8_heap *heap, uint64_t string, u32_vec *starts);
uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string);
