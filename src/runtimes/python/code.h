/* Copies of code objects. A program may free one and put another in its place at any time, so each
 * use of a copy checks it against the process. */
#pragma once

#include "base/dict.h"
#include "runtimes/python/objects.h"

#include <stdatomic.h>

/* It is shared by a cache and by snapshots, which are on different threads. */
struct python_code {
    _Atomic uint32_t references;
    struct code_header header;
    char *name, *file;
    char *own_name; /* as in the code object, which up to 3.10 lacks the class */
    uint8_t *lines;
    size_t lines_size;
    struct map places; /* for the tracker's thread alone: by the offset of an instruction */
};

static inline struct python_code *python_code_retain(struct python_code *code) {
    atomic_fetch_add_explicit(&code->references, 1, memory_order_relaxed);
    return code;
}

void python_code_release(struct python_code *code);

struct cached_code {
    struct python_code *code;
    uint64_t checked_in; /* the last round that found it unchanged */
};

/* `{0}` is an empty one. Its size is bounded. */
struct code_cache {
    DICT(struct cached_code) entries;
    uint64_t pid, serial; /* of the process in this round */
    uint64_t round;
    size_t bytes;
};

void code_cache_free(struct code_cache *cache);
/* A round is one look at a process. What the cache gives stays valid until the next begins. */
void code_cache_begin_round(struct code_cache *cache, uint32_t pid, uint64_t serial);
/* Asks ahead for the memory that code_cache_get will need. */
void code_cache_expect(struct code_cache *cache, const struct python *python, uint64_t code);
/* NULL if the frame has no code object. */
struct python_code *code_cache_get(struct code_cache *cache, const struct python *python,
                                   const struct python_frame *frame);
