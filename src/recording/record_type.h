/* One descriptor for each kind of record. Reading, joining, merging, resolving and freeing all loop
 * over them, and know no kind themselves. */
#pragma once

#include "recording/recording.h"

struct join;
struct reader;
struct store;

/* The things that records refer to by number. */
enum id_kind {
    ID_EVENT,
    ID_PROCESS,
    ID_THREAD,
    ID_MODULE,
    ID_FRAME,
    ID_STACK,
    ID_LOCK,
    ID_LABEL,
    ID_KINDS,
};

/* From the indexes and times of one recording to those of a larger whole. */
struct renumbering {
    u32_vec ids[ID_KINDS]; /* by old index; empty for a kind whose numbers stay */
    uint64_t time_shift;
};

static inline uint32_t renumbered(const struct renumbering *numbers, enum id_kind kind,
                                  uint64_t index) {
    return numbers->ids[kind].len ? numbers->ids[kind].items[index] : (uint32_t)index;
}

void renumbering_free(struct renumbering *numbers);

/* Each operation is NULL where the kind has nothing to do. */
struct record_type {
    enum record_kind kind;
    /* Adds one record to `reader->recording`, or fails `in` if it is not valid. */
    void (*read)(struct reader *reader, struct cursor *in);
    /* Changes, in place, what the recording's records of this kind refer to. */
    void (*renumber)(struct recording *recording, const struct renumbering *numbers);
    /* Writes them, already renumbered, to `join->writer`. A kind that has ids notes the new ones in
     * `join->numbers`. */
    void (*join)(struct join *join, const struct recording *part);
    /* For a kind that lives in resolved chunks: writes them anew, with store_record. */
    void (*store)(struct store *store, const struct recording *recording);
    void (*free)(struct recording *recording);
};

/* A kind comes after those that it refers to. Code, source and data labels need no descriptor,
 * since they are kept as attachments. */
/* clang-format off */
#define RECORD_TYPES(X) \
    X(run) X(event) X(note) X(clock) X(process) X(program) X(command) X(thread) X(module) \
    X(module_image) X(symbol) X(names) X(frames) X(stacks) X(lock) X(lock_name) X(label) \
    X(samples) X(bursts) X(lookaheads) X(spans) X(raw_stack) X(finished_stacks) X(wait_totals) \
    X(usage) X(end)
/* clang-format on */

#define DECLARE_RECORD_TYPE(name) extern const struct record_type name##_type;
RECORD_TYPES(DECLARE_RECORD_TYPE)

/* In that order, and then NULL. */
extern const struct record_type *const record_types[];

/* For `join` and `store`. The viewer's engine only reads, and is built without the writer. */
#ifdef __wasm__
#define WRITES(operation) (false ? operation : NULL)
#else
#define WRITES(operation) operation
#endif

void recording_renumber(struct recording *recording, const struct renumbering *numbers);
/* Adds a record to the resolved chunks. Its payload is `id`, and then `rest`. */
void store_record(struct store *store, enum record_kind kind, uint64_t id, struct span rest);
/* Adds a record whose payload is `id`, and then the fields of `fact`. */
void store_fact(struct store *store, enum record_kind kind, uint64_t id, const struct field *fields,
                const void *fact);
