/* Writes recordings that are consecutive parts of one run as a single recording. What the parts
 * share appears once, times run on from part to part, and the totals are their sums. Only one part
 * need be in memory at a time. What resolving added is left out, so the result needs resolving. */
#pragma once

#include "base/dict.h"
#include "recording/heap_peaks.h"
#include "recording/record_type.h"
#include "recording/writer.h"

/* A function of a kernel module, or a BPF program. */
struct loaded_range {
    uint64_t offset, size;
};

/* Set `writer`, which stays the caller's, and leave the rest zero. */
struct join {
    struct writer *writer;
    size_t parts, events;       /* that have been written */
    struct renumbering numbers; /* of the part that is being written */
    struct error *error;        /* once it is set, no further kind of record is written */
    DICT(uint64_t) written;     /* the ids of records, by JOIN_KEY */
    struct usage usage;
    struct wait_totals wait_totals;
    struct heap_peaks heap_peaks;
    VEC(struct loaded_range) loaded; /* in the latest module of the kernel */
};

/* Renumbers `part`, which is then only good for freeing. The writer is flushed along the way; the
 * end record is for the caller to write. */
ERROR_RESULT struct error *join_add(struct join *join, struct recording *part);
/* After the last part: writes what could not be known before. */
void join_finish(struct join *join);
void join_free(struct join *join);

/* For the descriptors. */

/* All that makes a record of this kind the same as one in another part: a text, and numbers. */
#define JOIN_KEY(kind, text, ...) key_text(text), KEY_NUMBERS(kind, __VA_ARGS__)
/* Keeps the writer's memory bounded. False after an error. */
bool join_flush_if_full(struct join *join);
