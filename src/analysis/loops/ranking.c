#include "analysis/loops/ranking.h"

#include <sys/param.h>

static void add_samples(struct loop_ranking *ranking, const struct selection *selection) {
    const struct profile *profile = selection->profile;
    const struct recorded_stack *stacks = profile->stacks.items;
    const struct sampled_loops *found = &ranking->found;
    /* By stack: the nearest one towards the root whose leaf is in a loop, or 0. */
    AUTO_FREE uint32_t *looping = memory_new(profile->stacks.len, sizeof *looping);
    for (uint32_t i = STACK_END_COUNT; i < profile->stacks.len; i++)
        looping[i] = found->by_frame[stacks[i].frame] ? i : looping[stacks[i].parent];
    AUTO_FREE uint32_t *last_counted = memory_new(found->loops.len, sizeof *last_counted);
    vec_for_each (selected, &selection->stacks) {
        uint32_t first = looping[selected->stack];
        if (!first)
            continue;
        struct loop_row *nearest = &ranking->rows[found->by_frame[stacks[first].frame] - 1];
        amount_add(&ranking->in_loops, selected->amount);
        amount_add(&nearest->nearest, selected->amount);
        if (first == selected->stack)
            amount_add(&nearest->self, selected->amount);
        for (uint32_t at = first; at; at = looping[stacks[at].parent]) {
            for (uint32_t loop = found->by_frame[stacks[at].frame];
                 loop && last_counted[loop - 1] != selected->stack;
                 loop = found->loops.items[loop - 1].parent) {
                last_counted[loop - 1] = selected->stack;
                amount_add(&ranking->rows[loop - 1].total, selected->amount);
            }
        }
    }
}

static int hotter_first(const void *a, const void *b, void *context) {
    const struct loop_ranking *ranking = context;
    uint32_t one = *(const uint32_t *)a, other = *(const uint32_t *)b;
    return amount_order(ranking->rows[one].nearest, ranking->rows[other].nearest)
               ?: amount_order(ranking->rows[one].total, ranking->rows[other].total)
               ?: COMPARE(one, other);
}

struct loop_ranking loop_ranking_make(const struct selection *selection,
                                      struct loop_search search) {
    struct loop_ranking ranking = {.found = sampled_loops_find(selection, search)};
    ranking.rows = memory_new(ranking.found.loops.len, sizeof *ranking.rows);
    if (ranking.found.loops.len)
        add_samples(&ranking, selection);
    for (uint32_t i = 0; i < ranking.found.loops.len; i++)
        if (ranking.rows[i].total.samples)
            vec_push(&ranking.order, i);
    if (ranking.order.len)
        qsort_r(ranking.order.items, ranking.order.len, sizeof(uint32_t), hotter_first, &ranking);
    return ranking;
}

void loop_ranking_free(struct loop_ranking *ranking) {
    sampled_loops_free(&ranking->found);
    free(ranking->rows);
    vec_free(&ranking->order);
}

uint64_t profile_vector_bits(const struct profile *profile) {
    uint64_t bits = profile->inputs.len ? UINT64_MAX : 0;
    vec_for_each (input, &profile->inputs)
        bits = MIN(bits, input->recording->run.vector_bits);
    return bits;
}
