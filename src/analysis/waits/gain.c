#include "analysis/waits/gain.h"

#include "analysis/waits/critical_path.h"

#include <math.h>
#include <sys/param.h>

#define SOON_AFTER 0.03 /* of the run */

struct replay {
    const struct history *history;
    const struct map *stacks;
    size_t *first_waits; /* by lane: where its waits begin in `saved` */
    uint64_t *saved;     /* by wait: how much sooner its thread goes on after it */
    uint64_t soon_ns;
};

/* How much sooner the lane would reach what it did at `time`. */
static uint64_t saved_by(const struct replay *replay, uint32_t lane, uint64_t time) {
    size_t over = lane_wait_after(&replay->history->lanes.items[lane], time);
    return over ? replay->saved[replay->first_waits[lane] + over - 1] : 0;
}

/* A thread that ends within one of its own rounds after another began to wait for it was most
 * likely told to, through memory. Then it would be told sooner too. */
static bool was_told_to_end(const struct replay *replay, const struct past_wait *join) {
    const struct past_thread *lane = &replay->history->lanes.items[join->waker];
    if (join->woken + replay->soon_ns < lane->life.to)
        return false;
    uint64_t longest_round = 0, began = lane->life.from;
    vec_for_each (wait, &lane->waits) {
        if (!wait_is_blocked(wait))
            continue;
        longest_round = MAX(longest_round, time_range_length((struct time_range){began, wait->to}));
        began = wait->to;
    }
    return join->to - join->from <= 2 * longest_round + replay->soon_ns;
}

static uint64_t saved_after(const struct replay *replay, const struct past_wait *wait) {
    uint64_t before = saved_by(replay, wait->lane, wait->from);
    if (map_find(replay->stacks, wait->stack))
        return before + (wait->to - wait->from);
    if (wait->waker == NO_LANE)
        return before;
    if (!wait_is_blocked(wait)) /* its start */
        return saved_by(replay, wait->waker, wait->from);
    uint64_t after =
        MIN(before + (wait->woken - wait->from), saved_by(replay, wait->waker, wait->woken));
    /* At another time, another lock would be in other hands. */
    bool can_grow =
        after >= before || (wait->row->kind != WAIT_LOCK && !was_told_to_end(replay, wait));
    return can_grow ? after : before;
}

static int ended_first(const void *a, const void *b) {
    const struct past_wait *one = *(const struct past_wait *const *)a,
                           *other = *(const struct past_wait *const *)b;
    return COMPARE(one->to, other->to) ?: COMPARE(one->lane, other->lane) ?: COMPARE(one, other);
}

/* Returns when the last thread that had such waits ended, or for `last` when its last one did. */
static uint64_t play(struct replay *replay, uint32_t last) {
    const struct history *history = replay->history;
    AUTO_VEC VEC(const struct past_wait *) order = {0};
    for (size_t i = 0; i < history->lanes.len; i++) {
        replay->first_waits[i] = order.len;
        vec_for_each (wait, &history->lanes.items[i].waits)
            vec_push(&order, wait);
    }
    replay->saved = memory_new(order.len + 1, sizeof *replay->saved);
    if (order.len)
        qsort((void *)order.items, order.len, sizeof(void *), ended_first);
    uint64_t waiters_end = 0;
    vec_for_each (at, &order) {
        const struct past_wait *wait = *at;
        const struct past_thread *lane = &history->lanes.items[wait->lane];
        replay->saved[replay->first_waits[wait->lane] + (size_t)(wait - lane->waits.items)] =
            saved_after(replay, wait);
        if (map_find(replay->stacks, wait->stack))
            waiters_end = MAX(waiters_end, wait->lane == last ? wait->to : lane->life.to);
    }
    return waiters_end;
}

double gain_without(const struct waits_found *waits, const struct map *stacks) {
    const struct history *history = waits->history;
    const struct recording *recording = history->profile->inputs.items[0].recording;
    uint32_t last = critical_path_last_lane(history, waits->selection);
    if (history->profile->inputs.len > 1 || waits->selection->filtered || last == NO_LANE ||
        !recording_ends_with_command(recording) || recording->usage.paused_ns)
        return NAN;
    uint64_t end = history->lanes.items[last].life.to;
    AUTO_FREE size_t *first_waits = memory_new(history->lanes.len, sizeof *first_waits);
    struct replay replay = {.history = history,
                            .stacks = stacks,
                            .first_waits = first_waits,
                            .soon_ns = (uint64_t)(SOON_AFTER * (double)end)};
    uint64_t waiters_end = play(&replay, last);
    /* A thread that had ended by the time it was joined left no wait, and would still be awaited.
     * Those that ran on until they were told to end would do less. The rest must fit the CPUs. */
    double new_end = 0, running_ns = 0;
    vec_for_each (split, &waits->threads) {
        uint32_t lane = history->lane_of_thread[split->thread];
        uint64_t own_end = history->lanes.items[lane].life.to;
        if (lane != last && own_end > waiters_end)
            continue;
        new_end = fmax(new_end, (double)own_end - (double)saved_by(&replay, lane, own_end));
        running_ns += (double)split->running_ns;
    }
    new_end = fmax(new_end, running_ns / (double)MAX(recording->run.cpus, 1));
    free(replay.saved);
    return fmax(0, 1 - new_end / (double)end);
}
