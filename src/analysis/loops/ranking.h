/* How much of a selection each loop has. */
#pragma once

#include "analysis/loops/sampled.h"

struct loop_row {
    struct amount self; /* in its own instructions */
    /* Where it is the nearest loop on the stack: with what it calls, but for the loops in that. No
     * sample counts for two loops, so this ranks them. */
    struct amount nearest;
    struct amount total; /* where it is anywhere on the stack; recursion counts once */
};

struct loop_ranking {
    struct sampled_loops found;
    struct loop_row *rows;  /* by loop */
    u32_vec order;          /* the loops that have samples, by `nearest` */
    struct amount in_loops; /* the sum of that */
};

struct loop_ranking loop_ranking_make(const struct selection *selection, struct loop_search search);
void loop_ranking_free(struct loop_ranking *ranking);

/* The width of the widest vectors that the processors of all inputs have; 0 if it is not known. */
uint64_t profile_vector_bits(const struct profile *profile);
