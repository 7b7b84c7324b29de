/* Tells the user's own code from libraries and runtimes, by where its module and its source lie and
 * by its name. docs/reports.md has the rules. */
#pragma once

#include "profile/profile.h"

/* A stack's *own* frames are those of the highest rank that it has. So a stack in which the user
 * wrote nothing, as in an installed tool, still has frames that stand for it. */
enum code_rank {
    RANK_SYSTEM, /* the kernel, libc, a language's runtime and its standard library */
    RANK_LIBRARY,
    RANK_OWN,
    RANK_COUNT,
};

/* By function: its enum code_rank, given the profile's `own_patterns`. The caller frees them. */
uint8_t *code_ranks(const struct profile *profile);
/* Whether it has RANK_SYSTEM, unless a pattern says otherwise. */
bool function_is_of_system(const struct profile *profile, const struct profile_function *function);

/* Whether a source file lies where a library's or the system's do. */
bool source_is_of_library(const char *path);

struct own_place {
    const struct place *place; /* its function, file and line */
    enum code_rank rank;
    uint32_t stack;  /* the part of the stack whose leaf has that place */
    uint32_t callee; /* 1 + the function that it calls there, or 0 if it is the leaf */
};

/* The own place that is nearest to the leaf of a stack, which is no root. */
struct own_place own_place_of(const struct profile *profile, const uint8_t *ranks, uint32_t stack);

/* Fills in the profile's `own_stacks`, unless it has them. That adds frames and stacks, so it comes
 * after the last input and before any selection. Without `inlines`, inlined code has the rank of
 * the function that holds it. */
void profile_add_own_stacks(struct profile *profile, bool inlines);
