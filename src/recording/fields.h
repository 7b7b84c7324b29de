/* The layout of the facts within records: one table each, for both writing and reading.
 * A later version may add fields at the end; those that a record lacks read as zero or "". */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "recording/facts.h"

struct field {
    enum {
        FIELD_END,
        FIELD_NUMBER, /* a uint64_t, in LEB128 */
        FIELD_STRING, /* a const char *, after its length */
    } type;
    size_t offset;
};

extern const struct field run_fields[], event_fields[], process_fields[], program_fields[],
    command_fields[], thread_fields[], symbol_fields[], label_fields[], lock_fields[],
    lock_name_fields[], clock_fields[], note_fields[], end_fields[], usage_fields[],
    event_usage_fields[];

void fields_encode(const struct field *fields, const void *fact, struct buffer *out);
/* Strings go into `arena`. */
void fields_decode(const struct field *fields, struct cursor *in, struct arena *arena, void *fact);

void module_info_encode(const struct module_info *module, struct buffer *out);
void module_info_decode(struct cursor *in, struct arena *arena, struct module_info *module);

void usage_encode(const struct usage *usage, struct buffer *out);
void usage_decode(struct cursor *in, struct usage *usage);

/* Fails `in`, and gives 0, unless the next number is below `bound`. */
static inline uint64_t read_below(struct cursor *in, uint64_t bound) {
    uint64_t number = cursor_uleb(in);
    if (number >= bound)
        cursor_fail(in);
    return in->failed ? 0 : number;
}

/* For a column of ids. Most new ids are just above the highest so far, so those are stored as the
 * difference, with the low bit set. `highest` starts at 0 in each table. */
static inline uint64_t id_encode(uint64_t id, uint64_t *highest) {
    if (id <= *highest)
        return id << 1;
    uint64_t step = id - *highest;
    *highest = id;
    return step << 1 | 1;
}

static inline uint64_t id_decode(uint64_t value, uint64_t *highest) {
    uint64_t rises = -(value & 1), before = *highest;
    *highest += value >> 1 & rises;
    return (before & rises) + (value >> 1);
}

/* The difference from `*last`, in zigzag encoding. */
static inline uint64_t step_encode(uint64_t value, uint64_t *last) {
    uint64_t step = value - *last;
    *last = value;
    return step << 1 ^ -(step >> 63);
}

static inline uint64_t step_decode(uint64_t value, uint64_t *last) {
    return *last += value >> 1 ^ -(value & 1);
}
