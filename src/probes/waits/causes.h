/* Why a thread blocks, by its system call or by the kernel's functions on its stack. */
#pragma once

#include "recording/waits.h"
#include "track/kernel/kallsyms.h"

/* `number` is in this program's own numbering, or negative outside any call.
 * `has_zero_argument` is whether the call's first argument is known to be 0. */
enum wait_cause wait_cause_of_call(long number, bool has_zero_argument);

struct cause_range {
    uint64_t start, size;
    enum wait_cause cause;
};
typedef VEC(struct cause_range) cause_range_vec;

/* Finds the kernel functions that tell a cause. */
void wait_causes_learn(cause_range_vec *ranges, const struct kallsyms *table);
/* The outermost of them in a sample's call chain decides. */
enum wait_cause wait_cause_of_chain(const cause_range_vec *ranges, struct span callchain,
                                    bool has_zero_argument);
