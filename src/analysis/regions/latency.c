#include "analysis/regions/latency.h"

#include "analysis/waits/stacks.h"
#include "base/clock.h"
#include "profile/grouping.h"

#include <math.h>
#include <sys/param.h>

/* Taking a sample may lengthen an instance by this much, which must not make it a slow one. */
#define COST_OF_A_SAMPLE (100 * MICROSECOND)

enum {
    SLOW_ONE_IN = 100,
    SLOW_FACTOR = 2,
    USUAL_ONE_IN = 100, /* a function with this part of the typical samples is a usual one */
    /* With fewer typical samples, that a function is not among them says nothing. */
    ENOUGH_TYPICAL_SAMPLES = 20,
};

/* By the nearest rank. */
static uint64_t percentile(const struct region_row *row, size_t percent) {
    return row->instances.items[(size_t)((uint64_t)row->count * (100 - percent) / 100)]->duration;
}

static struct region_row make_row(const struct selection *selection,
                                  const struct region_kind *kind) {
    struct region_row row = {.kind = kind};
    const struct region *first = selection->profile->regions->instances.items + kind->first;
    for (const struct region *region = first; region < first + kind->count; region++) {
        if (!selection_reaches_region(selection, region))
            continue;
        row.unfinished += !region->is_whole;
        if (region->is_whole) {
            vec_push(&row.instances, region);
            row.total_ns += region->duration;
        }
    }
    row.count = row.instances.len;
    if (!row.count || kind->is_mark)
        return row;
    vec_sort(&row.instances, region_slower_first);
    row.p50_ns = percentile(&row, 50);
    row.p90_ns = percentile(&row, 90);
    row.p99_ns = percentile(&row, 99);
    row.max_ns = row.instances.items[0]->duration;
    return row;
}

static int longest_in_total_first(const void *a, const void *b) {
    const struct region_row *one = a, *other = b;
    return COMPARE(one->kind->is_mark, other->kind->is_mark)
               ?: COMPARE(other->total_ns, one->total_ns) ?: COMPARE(one->kind, other->kind);
}

region_row_vec region_rows_make(const struct selection *selection) {
    region_row_vec rows = {0};
    vec_for_each (kind, &selection->profile->regions->kinds) {
        struct region_row row = make_row(selection, kind);
        if (row.count || row.unfinished)
            vec_push(&rows, row);
    }
    vec_sort(&rows, longest_in_total_first);
    return rows;
}

void region_rows_free(region_row_vec *rows) {
    vec_for_each (row, rows)
        vec_free(&row->instances);
    vec_free(rows);
}

struct stack_time {
    uint32_t stack;
    uint64_t samples;
    double ns; /* for one instance */
};

/* The slow instances, or the typical ones. */
struct group {
    VEC(struct stack_time) stacks;
    struct map numbers; /* by stack */
    double mean_ns, seen_ns;
    uint64_t samples;
};

static void group_free(struct group *group) {
    vec_free(&group->stacks);
    map_free(&group->numbers);
}

/* The first event that samples CPU time by the clock. The count of events if there is none. */
static size_t event_of_time(const struct profile *profile) {
    size_t event = 0;
    while (event < profile->events.len &&
           !(profile->events.items[event].info.flags & EVENT_CPU_TIME &&
             profile->events.items[event].info.unit == UNIT_NANOSECONDS))
        event++;
    return event;
}

/* CAUSE_UNSEEN for a sample that is neither of that event nor a wait. */
static enum cause_state state_of(const struct profile *profile, size_t event, size_t sample) {
    uint8_t own = profile->samples.event[sample];
    return own == event                                        ? CAUSE_ON_CPU
           : profile->events.items[own].info.role == ROLE_WAIT ? CAUSE_OFF_CPU
                                                               : CAUSE_UNSEEN;
}

/* What the samples of each state in some instances are to be multiplied by. */
struct scales {
    double of[CAUSE_UNSEEN];
};

/* A sample stands for a whole period, but instances cannot have done more than they had time for.
 * So too the threads of a process count for their mean. */
static struct scales scales_of(const struct profile *profile, size_t event,
                               const struct region *const *instances, size_t count) {
    double sums[CAUSE_UNSEEN + 1] = {0}, duration = 0;
    for (size_t i = 0; i < count; i++) {
        struct region_samples within = region_samples(profile, instances[i]);
        duration += (double)instances[i]->duration;
        vec_for_each (each, &within)
            sums[state_of(profile, event, each->sample)] +=
                (double)profile_sample_weight(profile, each->sample);
    }
    double running = fmax(sums[CAUSE_ON_CPU], 1), waiting = fmax(sums[CAUSE_OFF_CPU], 1);
    double for_waits =
        fmin(1, duration / (instances[0]->is_of_process ? running + waiting : waiting));
    return (struct scales){
        .of = {[CAUSE_OFF_CPU] = for_waits,
               [CAUSE_ON_CPU] = fmin(1, (duration - waiting * for_waits) / running)}};
}

static void add_instance(const struct profile *profile, size_t event, const struct region *region,
                         struct scales scales, double part, struct group *group) {
    struct region_samples within = region_samples(profile, region);
    group->mean_ns += (double)region->duration * part;
    vec_for_each (each, &within) {
        uint32_t stack = profile->samples.stack[each->sample];
        enum cause_state state = state_of(profile, event, each->sample);
        if (state == CAUSE_UNSEEN)
            continue;
        bool is_new;
        struct map_entry *entry = map_insert(&group->numbers, stack, &is_new);
        if (is_new) {
            entry->value = group->stacks.len;
            vec_push(&group->stacks, (struct stack_time){.stack = stack});
        }
        struct amount amount = profile_sample_amount(profile, each->sample);
        double ns = (double)amount.weight * scales.of[state] * part;
        group->stacks.items[entry->value].ns += ns;
        group->stacks.items[entry->value].samples += amount.samples;
        group->seen_ns += ns;
        group->samples += amount.samples;
    }
}

/* Slow instances differ from one another, so each is bounded by its own time. Typical ones are
 * mostly too short for that, and are bounded together. */
static struct group group_of(const struct profile *profile, const struct region *const *instances,
                             size_t count, bool are_typical) {
    struct group group = {0};
    size_t event = event_of_time(profile);
    struct scales scales = scales_of(profile, event, instances, count);
    for (size_t i = 0; i < count; i++)
        add_instance(profile, event, instances[i],
                     are_typical ? scales : scales_of(profile, event, &instances[i], 1),
                     1 / (double)count, &group);
    return group;
}

/* Replaces `functions` with those of the stack, innermost first, but for the kernel's. */
static void list_functions(const struct selection *selection, uint32_t stack, u32_vec *functions) {
    const struct profile *profile = selection->profile;
    functions->len = 0;
    for (stack = selection->own ? profile->own_stacks[stack] : stack; !stack_is_root(stack);
         stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        enum module_kind kind = profile->modules.items[frame->module].recorded->info.kind;
        if (kind == MODULE_KERNEL || kind == MODULE_SYNTHETIC)
            continue;
        for (uint32_t level = selection_first_level(selection, frame); level < frame->place_count;
             level++)
            vec_push(functions, profile_place(profile, frame, level)->function);
    }
}

struct comparison_of_groups {
    const struct selection *selection;
    const uint8_t *ranks;
    struct group slow, typical;
    struct map typical_samples; /* by function, wherever it is in the stack */
    struct map cause_numbers;
    struct map leaf_times; /* by cause and the function of the leaf: the time in all slow ones */
    u32_vec functions;
    u64_vec heaviest; /* by cause: the time of its stack's leaf */
};

static void comparison_of_groups_free(struct comparison_of_groups *both) {
    group_free(&both->slow);
    group_free(&both->typical);
    map_free(&both->typical_samples);
    map_free(&both->cause_numbers);
    map_free(&both->leaf_times);
    vec_free(&both->functions);
    vec_free(&both->heaviest);
}

/* Where typical instances are too, a preemption has nothing to do with the code. */
static uint32_t function_of_cause(struct comparison_of_groups *both, uint32_t stack,
                                  bool is_preempted) {
    list_functions(both->selection, stack, &both->functions);
    for (size_t i = both->functions.len; both->typical.samples >= ENOUGH_TYPICAL_SAMPLES && i--;) {
        const struct map_entry *known = map_find(&both->typical_samples, both->functions.items[i]);
        if (!known || known->value * USUAL_ONE_IN < both->typical.samples)
            return both->functions.items[i];
    }
    uint32_t own = NO_FUNCTION_OF_CAUSE;
    vec_for_each (function, &both->functions)
        if (own == NO_FUNCTION_OF_CAUSE || both->ranks[*function] > both->ranks[own])
            own = *function;
    return is_preempted ? NO_FUNCTION_OF_CAUSE : own;
}

static size_t cause_of(struct comparison_of_groups *both, uint32_t stack,
                       struct slow_instances *found) {
    const struct profile *profile = both->selection->profile;
    struct wait_leaf leaf;
    bool waits = wait_leaf_of(profile, stack, &leaf), is_new;
    uint32_t function = function_of_cause(both, stack, waits && leaf.cause == CAUSE_PREEMPTED);
    struct map_entry *entry =
        map_insert(&both->cause_numbers, map_pair(waits ? 1 + leaf.cause : 0, function), &is_new);
    if (is_new) {
        entry->value = found->causes.len;
        vec_push(&found->causes, (struct slow_cause){.state = waits ? CAUSE_OFF_CPU : CAUSE_ON_CPU,
                                                     .function = function});
        vec_push(&both->heaviest, 0);
    }
    return (size_t)entry->value;
}

static int most_extra_first(const void *a, const void *b) {
    const struct slow_cause *one = a, *other = b;
    return COMPARE(other->slow_ns - other->typical_ns, one->slow_ns - one->typical_ns)
               ?: COMPARE(one->stack, other->stack);
}

static void find_causes(struct comparison_of_groups *both, struct slow_instances *found) {
    vec_for_each (each, &both->typical.stacks) {
        list_functions(both->selection, each->stack, &both->functions);
        vec_for_each (function, &both->functions)
            map_insert(&both->typical_samples, *function, NULL)->value += each->samples;
    }
    vec_for_each (each, &both->slow.stacks) {
        size_t number = cause_of(both, each->stack, found);
        struct slow_cause *cause = &found->causes.items[number];
        cause->slow_ns += each->ns;
        cause->samples += each->samples;
        uint32_t leaf = grouping_leaf_key(&groupings[BY_FUNCTION], both->selection, each->stack);
        uint64_t leaf_ns =
            map_insert(&both->leaf_times, map_pair((uint32_t)number, leaf), NULL)->value +=
            (uint64_t)fmin(each->ns * (double)found->count, 1e18);
        if (leaf_ns >= both->heaviest.items[number]) {
            both->heaviest.items[number] = leaf_ns;
            cause->stack = each->stack;
        }
    }
    vec_for_each (each, &both->typical.stacks) {
        size_t number = cause_of(both, each->stack, found);
        found->causes.items[number].typical_ns += each->ns;
    }
    vec_push(&found->causes,
             (struct slow_cause){
                 .state = CAUSE_UNSEEN,
                 .function = NO_FUNCTION_OF_CAUSE,
                 .slow_ns = both->slow.mean_ns - both->slow.seen_ns,
                 .typical_ns = fmax(0, both->typical.mean_ns - both->typical.seen_ns),
             });
    vec_sort(&found->causes, most_extra_first);
    while (found->causes.len &&
           vec_last(&found->causes)->slow_ns < vec_last(&found->causes)->typical_ns + 1)
        found->causes.len--;
}

/* How many instances take too long to be typical. */
static size_t count_untypical(const struct region_row *row) {
    size_t count = 0;
    while (count < row->count &&
           row->instances.items[count]->duration / SLOW_FACTOR >= row->p50_ns &&
           row->instances.items[count]->duration - row->p50_ns > COST_OF_A_SAMPLE)
        count++;
    return count;
}

struct slow_instances slow_instances_find(const struct selection *selection, const uint8_t *ranks,
                                          const struct region_row *row) {
    const struct profile *profile = selection->profile;
    size_t untypical = row->kind->is_mark ? 0 : count_untypical(row);
    size_t slow = slowest_is_all(selection->regions.slowest)
                      ? MIN(untypical, (row->count + SLOW_ONE_IN - 1) / SLOW_ONE_IN)
                      : slowest_count(selection->regions.slowest, row->count);
    size_t typical = row->count - MAX(slow, untypical);
    if (!slow || !typical)
        return (struct slow_instances){0};
    AUTO(comparison_of_groups_free)
    struct comparison_of_groups both = {
        .selection = selection,
        .ranks = ranks,
        .slow = group_of(profile, row->instances.items, slow, false),
        .typical = group_of(profile, row->instances.items + row->count - typical, typical, true),
    };
    struct slow_instances found = {
        .count = slow,
        .slow_ns = both.slow.mean_ns,
        .typical_ns = both.typical.mean_ns,
        .has_waits = profile_has_waits(profile),
    };
    find_causes(&both, &found);
    return found;
}

void slow_instances_free(struct slow_instances *slow) {
    vec_free(&slow->causes);
}
