/* The loops that the frames of a selection lie in. They come from the code that the recordings
 * hold; for a hot function that they lack, from its binary; and in a page, from what it carries. */
#pragma once

#include "profile/selection.h"
#include "recording/loops.h"

/* One stretch of code that has loops. */
struct looping_code {
    uint32_t module;
    uint64_t offset, size;
    struct function_loops found;
};

struct sampled_loop {
    const struct code_loop *code;
    uint32_t parent; /* 1 + its number, which is lower than this one's; or 0 */
    uint32_t depth;
    uint32_t frame; /* one that lies in the same function */
};

struct sampled_loops {
    VEC(struct looping_code) functions; /* by module and offset */
    VEC(struct sampled_loop) loops;     /* all of theirs, also those without samples */
    uint32_t *by_frame;                 /* 1 + the number of its innermost loop, or 0 */
    struct amount without_code;         /* the samples whose leaves could not be looked at */
};

/* Functions with less than these shares of the selection are passed over, which saves time. */
struct loop_search {
    double least_self, least_total;
};

struct sampled_loops sampled_loops_find(const struct selection *selection,
                                        struct loop_search search);
void sampled_loops_free(struct sampled_loops *loops);

/* The payload of a RECORD_LOOPS, for the module whose number in the file is `module`. */
void looping_code_encode(const struct looping_code *code, uint64_t module, struct buffer *out);

/* For BY_LOOP: makes a function of each loop, and gives each frame the loops around it in place of
 * what is inlined there. Filters no longer see inlined functions, so it follows the selection. */
void profile_show_loops(struct profile *profile, struct selection *selection);
