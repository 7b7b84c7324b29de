/* Stacks that could not be finished while recording, kept for another try with better tables.
 * They stay compressed in memory, in chunks of their own. */
#pragma once

#include "base/buffer.h"
#include "recording/recording.h"
#include "unwind/unwind.h"

/* Names a sample without counting on its position, which damage can shift. */
struct sample_key {
    uint64_t time, cpu, event;
};

struct raw_mapping {
    uint64_t start, end, offset;
    uint64_t module; /* its number in the file */
};

struct raw_stack {
    struct sample_key sample;
    struct capture capture;
    VEC(struct raw_mapping) mappings;
};

/* Whether a stack that ended so might get further with another copy of a file. */
static inline bool stack_end_wants_tables(enum stack_end end) {
    return end == STACK_NO_TABLES || end == STACK_BAD_TABLES || end == STACK_NO_FILE;
}

void raw_stack_encode(const struct raw_stack *raw, struct buffer *out);
/* Calls `take` for each that is intact. What it is given lasts for the call. */
void raw_stacks_visit(const struct recording *recording,
                      void (*take)(void *context, const struct raw_stack *), void *context);
