/* How the exports walk a selection. Those that sum calls up use profile/tree.h; those that list
 * samples use this. Either way a stack is the same steps: [truncated] if it is, then each frame's
 * functions from the one that holds the code to the innermost that the selection shows. */
#pragma once

#include "profile/tree.h"

#define TRUNCATED_NAME "[truncated]"

/* The selected samples of one thread, under its last name. */
struct lane {
    uint32_t thread;
    struct amount total;
    VEC(size_t) samples; /* in order of time */
};

typedef VEC(struct lane) lane_vec;

/* Heaviest first. */
lane_vec lanes_make(const struct selection *selection);
void lanes_free(lane_vec *lanes);

/* Sets `path` to the stacks that lead to `stack`, outermost first, each a frame longer than the one
 * before. The first is a root only if the stack is truncated. It leaves out the longest that is a
 * key of `known`, which may be NULL, with its callers, and returns its entry. */
const struct map_entry *walk_path(const struct profile *profile, uint32_t stack,
                                  const struct map *known, u32_vec *path);

/* Call it before the path of each entry is walked. Now and then it follows those of the next
 * entries side by side, which brings them into the cache much sooner than walking them in turn. */
void walk_ahead(const struct profile *profile, const stack_amount_vec *entries, size_t next);

struct step {
    const struct profile_frame *frame; /* NULL for [truncated] */
    struct place place;                /* for [truncated], the function is the count of functions */
    uint32_t inline_depth;             /* 0 for the function that holds the code */
};

/* How many steps a stack has beyond those of its caller. */
static inline uint32_t walk_step_count(const struct selection *selection, uint32_t stack) {
    return stack_is_root(stack) || !selection->inlines
               ? 1
               : profile_leaf(selection->profile, stack)->place_count;
}

static inline struct step walk_step(const struct profile *profile, uint32_t stack,
                                    uint32_t inline_depth) {
    if (stack_is_root(stack))
        return (struct step){.place.function = (uint32_t)profile->functions.len};
    const struct profile_frame *frame = profile_leaf(profile, stack);
    return (struct step){
        frame, *profile_place(profile, frame, frame->place_count - 1 - inline_depth), inline_depth};
}

/* Of a step's function. */
struct label walk_label(const struct profile *profile, uint32_t function);

/* Numbers keys from 0 as they are first met, as the tables of most formats want it. */
struct numbering {
    struct map numbers;
    u64_vec keys; /* by number */
};

/* `added` may be NULL. */
uint32_t numbering_add(struct numbering *numbering, uint64_t key, bool *added);
void numbering_free(struct numbering *numbering);
