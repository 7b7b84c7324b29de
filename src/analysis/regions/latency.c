#include "analysis/regions/latency.h"

#include "analysis/waits/stacks.h"

#include <math.h>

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

/* Wall time, or else the first event that samples CPU time. The count of events if there is none.
 */
static size_t event_of_time(const struct profile *profile) {
    size_t event = profile_event_with(profile, ROLE_WALL);
    for (size_t i = 0; event == profile->events.len && i < profile->events.len; i++)
        if (profile->events.items[i].info.flags & EVENT_CPU_TIME &&
            profile->events.items[i].info.unit == UNIT_NANOSECONDS)
            event = i;
    return event;
}

static enum cause_state state_of(const struct profile *profile, uint32_t stack) {
    struct wait_leaf leaf;
    if (!wait_leaf_of(profile, stack, &leaf))
        return CAUSE_ON_CPU;
    return leaf.cause == CAUSE_UNSAMPLED || leaf.cause == CAUSE_LOST ? CAUSE_UNSEEN : CAUSE_OFF_CPU;
}

/* Taking a sample makes a short instance a slow one, and that sample then stands for far more time
 * than the instance had. So the samples of an instance count for no more than it took. The threads
 * of a process count for their mean. */
static void add_instance(const struct profile *profile, size_t event, const struct region *region,
                         double part, struct group *group) {
    struct region_samples within = region_samples(profile, region);
    double sums[CAUSE_UNSEEN + 1] = {0}, duration = (double)region->duration;
    vec_for_each (each, &within)
        if (profile->samples.event[each->sample] == event)
            sums[state_of(profile, profile->samples.stack[each->sample])] +=
                (double)profile_sample_weight(profile, each->sample);
    double all = sums[CAUSE_ON_CPU] + sums[CAUSE_OFF_CPU];
    double waiting = region->is_of_process && all > 0 ? duration * sums[CAUSE_OFF_CPU] / all
                                                      : fmin(sums[CAUSE_OFF_CPU], duration);
    double room[] = {[CAUSE_ON_CPU] = duration - waiting, [CAUSE_OFF_CPU] = waiting};
    group->mean_ns += duration * part;
    vec_for_each (each, &within) {
        uint32_t stack = profile->samples.stack[each->sample];
        enum cause_state state = state_of(profile, stack);
        if (profile->samples.event[each->sample] != event || state == CAUSE_UNSEEN ||
            sums[state] <= 0)
            continue;
        bool is_new;
        struct map_entry *entry = map_insert(&group->numbers, stack, &is_new);
        if (is_new) {
            entry->value = group->stacks.len;
            vec_push(&group->stacks, (struct stack_time){.stack = stack});
        }
        struct amount amount = profile_sample_amount(profile, each->sample);
        double ns = (double)amount.weight * fmin(1, room[state] / sums[state]) * part;
        group->stacks.items[entry->value].ns += ns;
        group->stacks.items[entry->value].samples += amount.samples;
        group->seen_ns += ns;
        group->samples += amount.samples;
    }
}

static struct group group_of(const struct profile *profile, const struct region *const *instances,
                             size_t count) {
    struct group group = {0};
    size_t event = event_of_time(profile);
    for (size_t i = 0; i < count; i++)
        add_instance(profile, event, instances[i], 1 / (double)count, &group);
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
    struct group slow, typical;
    struct map typical_samples; /* by function, wherever it is in the stack */
    struct map cause_numbers;
    u32_vec functions;
    VEC(double) heaviest; /* by cause: the time of its stack */
};

static void comparison_of_groups_free(struct comparison_of_groups *both) {
    group_free(&both->slow);
    group_free(&both->typical);
    map_free(&both->typical_samples);
    map_free(&both->cause_numbers);
    vec_free(&both->functions);
    vec_free(&both->heaviest);
}

static uint32_t function_of_cause(struct comparison_of_groups *both, uint32_t stack) {
    list_functions(both->selection, stack, &both->functions);
    for (size_t i = both->functions.len; both->typical.samples >= ENOUGH_TYPICAL_SAMPLES && i--;) {
        const struct map_entry *known = map_find(&both->typical_samples, both->functions.items[i]);
        if (!known || known->value * USUAL_ONE_IN < both->typical.samples)
            return both->functions.items[i];
    }
    return both->functions.len ? both->functions.items[0] : NO_FUNCTION_OF_CAUSE;
}

static size_t cause_of(struct comparison_of_groups *both, uint32_t stack,
                       struct slow_instances *found) {
    const struct profile *profile = both->selection->profile;
    struct wait_leaf leaf;
    bool waits = wait_leaf_of(profile, stack, &leaf), is_new;
    uint32_t function = waits && leaf.cause == CAUSE_PREEMPTED ? NO_FUNCTION_OF_CAUSE
                                                               : function_of_cause(both, stack);
    struct map_entry *entry =
        map_insert(&both->cause_numbers, map_pair(waits ? 1 + leaf.cause : 0, function), &is_new);
    if (is_new) {
        entry->value = found->causes.len;
        vec_push(&found->causes,
                 (struct slow_cause){.state = state_of(profile, stack), .function = function});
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
        if (each->ns >= both->heaviest.items[number]) {
            both->heaviest.items[number] = each->ns;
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

static size_t count_slow(const struct selection *selection, const struct region_row *row) {
    if (!slowest_is_all(selection->regions.slowest))
        return slowest_count(selection->regions.slowest, row->count);
    size_t count = 0;
    while (count < (row->count + SLOW_ONE_IN - 1) / SLOW_ONE_IN &&
           row->instances.items[count]->duration / SLOW_FACTOR >= row->p50_ns)
        count++;
    return count;
}

struct slow_instances slow_instances_find(const struct selection *selection,
                                          const struct region_row *row) {
    const struct profile *profile = selection->profile;
    size_t slow = row->kind->is_mark ? 0 : count_slow(selection, row);
    if (!slow || slow == row->count)
        return (struct slow_instances){0};
    size_t typical = row->count - (slow > row->count / 4 ? slow : row->count / 4);
    AUTO(comparison_of_groups_free)
    struct comparison_of_groups both = {
        .selection = selection,
        .slow = group_of(profile, row->instances.items, slow),
        .typical = group_of(profile, row->instances.items + row->count - typical, typical),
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
