#include "analysis/waits/time_use.h"

#include "base/clock.h"

#include <math.h>
#include <sys/param.h>

/* Where the kernel is not sampled, samples stand for no more than their own time, but for chance.
 */
#define CHANCE_DEVIATIONS 2
#define MOST 0.7

enum {
    MOST_CALLERS_TRIED = 24,
    MOST_PREEMPTIONS_SINCE = 8, /* the sample whose stack the next one gets */
};

void time_use_add_part(struct time_use *use, struct time_part part) {
    if (part.ns <= 0)
        return;
    bool added;
    struct map_entry *entry = map_insert(&use->numbers, map_pair(part.stack, part.state), &added);
    if (added) {
        entry->value = use->parts.len;
        vec_push(&use->parts, part);
        return;
    }
    struct time_part *sum = &use->parts.items[entry->value];
    sum->ns += part.ns;
    sum->lane = part.lane;
    sum->bounds.from = MIN(sum->bounds.from, part.bounds.from);
    sum->bounds.to = MAX(sum->bounds.to, part.bounds.to);
}

static void add_samples(struct time_use *use, uint32_t lane, struct time_range range,
                        double weight) {
    const past_sample_vec *samples = &use->history->lanes.items[lane].samples;
    for (size_t i = range.from ? vec_upper_bound(samples, time, range.from - 1) : 0;
         i < samples->len && samples->items[i].time < range.to; i++) {
        const struct past_sample *sample = &samples->items[i];
        struct time_range around = {sample->time - MIN(sample->time, sample->ns), sample->time + 1};
        use->sampled_ns += (double)sample->ns * weight;
        time_use_add_part(use, (struct time_part){.stack = sample->stack,
                                                  .state = PART_RUNNING,
                                                  .lane = lane,
                                                  .ns = (double)sample->ns * weight,
                                                  .bounds = time_range_within(around, range)});
    }
}

/* Time without a CPU whose stack was not seen goes to what the thread was last seen running, unless
 * it has blocked since. */
static uint32_t stack_of_wait(const struct past_thread *lane, const struct past_wait *wait) {
    size_t before = vec_upper_bound(&lane->samples, time, wait->from);
    if (wait_is_blocked(wait) || wait->row->function != NO_FUNCTION || !before)
        return wait->stack;
    const struct past_sample *sample = &lane->samples.items[before - 1];
    for (const struct past_wait *since = wait;
         since > lane->waits.items && since[-1].from > sample->time; since--)
        if (wait_is_blocked(&since[-1]) || wait - since == MOST_PREEMPTIONS_SINCE)
            return wait->stack;
    return sample->stack;
}

/* Both give how much of the range they took. */
static uint64_t add_waits(struct time_use *use, uint32_t number, struct time_range range,
                          double weight) {
    const struct past_thread *lane = &use->history->lanes.items[number];
    uint64_t taken = 0;
    for (size_t i = lane_wait_after(lane, range.from);
         i < lane->waits.len && lane->waits.items[i].from < range.to; i++) {
        const struct past_wait *wait = &lane->waits.items[i];
        if (wait->is_summed && use->storm_rule != STORMS_AS_RUNNING)
            continue;
        uint64_t queued_from = wait_is_blocked(wait) ? wait->woken : wait->from;
        const struct time_range pieces[PART_STATES] = {
            [PART_BLOCKED] = {wait->from, queued_from}, [PART_QUEUED] = {queued_from, wait->to}};
        for (enum part_state state = PART_QUEUED; state <= PART_BLOCKED; state++) {
            struct time_range piece = time_range_within(pieces[state], range);
            taken += time_range_length(piece);
            time_use_add_part(use,
                              (struct time_part){.stack = stack_of_wait(lane, wait),
                                                 .state = state,
                                                 .lane = number,
                                                 .ns = (double)time_range_length(piece) * weight,
                                                 .bounds = piece});
        }
    }
    return taken;
}

static uint64_t add_storm(struct time_use *use, uint32_t number, const struct short_waits *storm,
                          struct time_range range, double weight) {
    const struct past_thread *lane = &use->history->lanes.items[number];
    bool is_followed = use->storm_rule == STORMS_FOLLOWED && storm->waker != NO_LANE;
    double part = (double)time_range_length(range) / (double)(storm->to - storm->from), taken = 0;
    uint64_t followed_ns = 0;
    for (size_t i = storm->from ? vec_upper_bound(&lane->sums, time, storm->from - 1) : 0;
         i < lane->sums.len && lane->sums.items[i].time < storm->to; i++) {
        const struct past_sample *sum = &lane->sums.items[i];
        bool is_blocked = history_row(use->history, sum->stack, NULL)->kind != WAIT_PREEMPTED;
        if (is_followed) {
            followed_ns += sum->ns;
            continue;
        }
        taken += (double)sum->ns * part;
        time_use_add_part(use, (struct time_part){.stack = sum->stack,
                                                  .state = is_blocked ? PART_BLOCKED : PART_QUEUED,
                                                  .lane = number,
                                                  .ns = (double)sum->ns * part * weight,
                                                  .bounds = range});
    }
    if (followed_ns)
        add_samples(use, storm->waker, range, weight);
    use->summed_ns += (double)time_range_length(range) * weight;
    return (uint64_t)fmin(taken, (double)time_range_length(range));
}

void time_use_add(struct time_use *use, uint32_t number, struct time_range range, double weight) {
    const struct past_thread *lane = &use->history->lanes.items[number];
    range = time_range_within(range, lane->life);
    uint64_t length = time_range_length(range);
    if (!length)
        return;
    uint64_t waited = add_waits(use, number, range, weight);
    for (size_t i = vec_upper_bound(&lane->storms, to, range.from);
         use->storm_rule != STORMS_AS_RUNNING && i < lane->storms.len &&
         lane->storms.items[i].from < range.to;
         i++) {
        const struct short_waits *storm = &lane->storms.items[i];
        if (storm->to > storm->from)
            waited += add_storm(
                use, number, storm,
                time_range_within((struct time_range){storm->from, storm->to}, range), weight);
    }
    use->running_ns += (double)(length - MIN(length, waited)) * weight;
    add_samples(use, number, range, weight);
}

static int longer_first(const void *a, const void *b) {
    const struct time_part *one = a, *other = b;
    return COMPARE(other->ns, one->ns) ?: COMPARE(one->bounds.from, other->bounds.from)
                                       ?: COMPARE(one->state, other->state);
}

void time_use_finish(struct time_use *use) {
    double chance = CHANCE_DEVIATIONS * sqrt(use->sampled_ns * (double)MILLISECOND);
    bool is_explained = use->sampled_ns > 0 && (use->history->samples_kernel ||
                                                use->running_ns <= use->sampled_ns + chance);
    vec_for_each (part, &use->parts)
        if (part->state == PART_RUNNING && is_explained)
            part->ns *= use->running_ns / use->sampled_ns;
    if (!is_explained)
        time_use_add_part(use, (struct time_part){.stack = STACK_NOT_SAMPLED,
                                                  .state = PART_RUNNING,
                                                  .lane = NO_LANE,
                                                  .ns = use->running_ns - use->sampled_ns});
    vec_sort(&use->parts, longer_first);
}

struct time_use time_use_of_samples(struct history *history, uint32_t lane,
                                    struct time_range range) {
    struct time_use use = {.history = history};
    double length = (double)time_range_length(range);
    add_samples(&use, lane, range, 1);
    /* A sample may weigh more than the short stretch that it fell into. */
    vec_for_each (part, &use.parts)
        part->ns *= fmin(1, length / use.sampled_ns);
    time_use_add_part(&use, (struct time_part){.stack = STACK_NOT_SAMPLED,
                                               .state = PART_UNKNOWN,
                                               .lane = NO_LANE,
                                               .ns = length - use.sampled_ns});
    vec_sort(&use.parts, longer_first);
    return use;
}

void time_use_free(struct time_use *use) {
    vec_free(&use->parts);
    map_free(&use->numbers);
}

uint32_t stack_up_to(const struct profile *profile, uint32_t stack, uint32_t function) {
    for (; !stack_is_root(stack); stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        for (uint32_t level = 0; level < frame->place_count; level++)
            if (profile_place(profile, frame, level)->function == function)
                return stack;
    }
    return 0;
}

static bool has_most(const struct time_use *use, uint32_t function) {
    double own = 0, all = 0;
    vec_for_each (part, &use->parts) {
        if (history_row(use->history, part->stack, NULL)->function == NO_FUNCTION)
            continue;
        all += part->ns;
        own += stack_up_to(use->history->profile, part->stack, function) ? part->ns : 0;
    }
    return own >= MOST * all;
}

uint32_t time_use_common_stack(const struct time_use *use, const struct place **place) {
    struct history *history = use->history;
    const struct time_part *heaviest = NULL;
    vec_for_each (part, &use->parts)
        if ((!heaviest || part->ns > heaviest->ns) &&
            history_row(history, part->stack, NULL)->function != NO_FUNCTION)
            heaviest = part;
    if (!heaviest)
        return 0;
    const struct profile *profile = history->profile;
    uint32_t innermost = history_place(history, heaviest->stack)->function;
    uint32_t stack = stack_up_to(profile, heaviest->stack, innermost);
    bool has_begun = false;
    for (size_t tries = 0; !stack_is_root(stack); stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        for (uint32_t level = 0; level < frame->place_count; level++) {
            *place = profile_place(profile, frame, level);
            has_begun |= (*place)->function == innermost;
            if (!has_begun || !wait_reader_is_own(&history->reader, (*place)->function))
                continue;
            if (has_most(use, (*place)->function))
                return stack;
            if (++tries == MOST_CALLERS_TRIED)
                return 0;
        }
    }
    return 0;
}

const char *time_part_state(struct history *history, const struct time_part *part) {
    return part->state == PART_RUNNING   ? "running"
           : part->state == PART_UNKNOWN ? "unknown"
           : part->state == PART_QUEUED
               ? wait_kind_names[WAIT_PREEMPTED]
               : wait_row_kind_name(history_row(history, part->stack, NULL));
}

struct wait_row time_part_place(struct history *history, const struct time_part *part) {
    struct wait_row row = *history_place(history, part->stack);
    if (part->stack == STACK_NOT_SAMPLED)
        row.name = part->state == PART_UNKNOWN ? UNKNOWN_TIME_NAME : NOT_SAMPLED_NAME;
    return row;
}
