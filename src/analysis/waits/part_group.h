/* The parts of some time that share a row, such as those of one function. Running time is spread
 * over many stacks and blocked time over few, so the longest part need not be of the usual state.
 */
#pragma once

#include "analysis/waits/time_use.h"

struct part_group {
    double ns[PART_STATES];
    const struct time_part *longest[PART_STATES];
};

/* The part must outlive the group. */
static inline void part_group_add(struct part_group *group, const struct time_part *part) {
    const struct time_part **longest = &group->longest[part->state];
    group->ns[part->state] += part->ns;
    if (!*longest || part->ns > (*longest)->ns)
        *longest = part;
}

/* The longest part of the state that has most of the time. The group is not empty. */
static inline const struct time_part *part_group_typical(const struct part_group *group) {
    const struct time_part *typical = NULL;
    for (size_t state = 0; state < PART_STATES; state++)
        if (group->longest[state] && (!typical || group->ns[state] > group->ns[typical->state]))
            typical = group->longest[state];
    return typical;
}
