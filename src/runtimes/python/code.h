/* Copies of code objects. A program may free one and put another in its place at any time, so each
 * use of a copy is checked against the process. That is most of the work of a snapshot, for which a
 * thread is kept waiting. So a function that has *settled*, by lasting for a while in a place where
 * no other has been seen, is checked only now and then. The tracker's thread checks the uses since.
 */
#pragma once

#include "base/dict.h"
#include "runtimes/python/objects.h"

#include <stdatomic.h>

/* It is shared by a cache and by snapshots, which are on different threads. */
struct python_code {
    _Atomic uint32_t references;
    _Atomic bool is_gone;             /* as either thread has found */
    _Atomic uint64_t confirmed_until; /* up to then, it is known to have been in its place */
    uint64_t address;
    struct code_header header;
    char *name, *file;
    char *own_name;  /* as in the code object, which up to 3.10 lacks the class */
    bool is_renamed; /* `name` is the short one; see python_is_renamed */
    uint8_t *lines;
    size_t lines_size;
    struct map places; /* for the tracker's thread alone: by the offset of an instruction */
};

static inline struct python_code *python_code_retain(struct python_code *code) {
    atomic_fetch_add_explicit(&code->references, 1, memory_order_relaxed);
    return code;
}

void python_code_release(struct python_code *code);
/* Checks a use of settled code at `time`. False if another code object has taken its place, which
 * may have been before that. The times are those of samples. */
bool python_code_confirm(struct python_code *code, const struct python *python, uint64_t time,
                         uint64_t now);

struct cached_code {
    struct python_code *code;
    uint64_t checked_in; /* the last round that found it unchanged */
    uint64_t settles_at; /* UINT64_MAX for never */
    uint64_t trusted_until;
};

/* `{0}` is an empty one. Its size is bounded. */
struct code_cache {
    DICT(struct cached_code) entries;
    uint64_t pid, serial; /* of the process in this round */
    uint64_t round, time;
    size_t bytes;
};

void code_cache_free(struct code_cache *cache);
/* A round is one look at a process. What the cache gives stays valid until the next begins. */
void code_cache_begin_round(struct code_cache *cache, uint32_t pid, uint64_t serial, uint64_t time);
/* Asks ahead for the memory that code_cache_get will need. */
void code_cache_expect(struct code_cache *cache, const struct python *python, uint64_t code);
/* Its `code` is NULL if the frame has none. */
const struct cached_code *code_cache_get(struct code_cache *cache, const struct python *python,
                                         const struct python_frame *frame);
