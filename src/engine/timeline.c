/* The questions about time: samples in equal bins along a range, and what each thread did. */
#include "analysis/threads/threads.h"
#include "analysis/waits/stacks.h"
#include "engine/query.h"

#include <math.h>

enum {
    BIN_LIMIT = 1 << 16,
    SPIN_ONE_IN = 50, /* less spinning is not worth a colour of its own */
};

/* What a thread did in a sample, in the order of STATES in web/data/activity.ts. */
enum state {
    STATE_RUNNING,
    STATE_SPINNING,
    STATE_LOST,
    STATE_IDLE,
    STATE_WAITING, /* plus the kind of the wait */
    STATE_COUNT = STATE_WAITING + WAIT_KINDS,
};

void timeline_index_free(struct timeline_index *index) {
    free(index->samples);
    free(index->thread_ends);
    free(index->states);
}

static uint32_t thread_of(const struct profile *profile, size_t sample) {
    return profile->threads.items[profile->samples.thread[sample]].latest;
}

static void index_threads(const struct profile *profile, struct timeline_index *index) {
    uint32_t *ends = index->thread_ends = memory_new(profile->threads.len + 1, sizeof *ends);
    index->samples = memory_new(profile->samples.len, sizeof *index->samples);
    for (size_t i = 0; i < profile->samples.len; i++)
        ends[thread_of(profile, i) + 1]++;
    for (size_t thread = 0; thread < profile->threads.len; thread++)
        ends[thread + 1] += ends[thread];
    for (uint32_t i = 0; i < profile->samples.len; i++)
        index->samples[ends[thread_of(profile, i)]++] = i;
}

static void mark_spinning(const struct profile *profile, uint8_t *states) {
    if (!profile_may_be_parallel(profile))
        return;
    AUTO(team_places_free) struct team_places places = {.profile = profile};
    AUTO_FREE uint8_t *activities = stack_activities(&places);
    uint64_t all = 0, spinning = 0;
    for (size_t i = 0, cpu = profile_cpu_event(profile); i < profile->samples.len; i++) {
        uint64_t weight = profile->samples.event[i] == cpu ? profile_sample_weight(profile, i) : 0;
        all += weight;
        spinning += activities[profile->samples.stack[i]] ? weight : 0;
    }
    for (size_t stack = 0; spinning > all / SPIN_ONE_IN && stack < profile->stacks.len; stack++)
        states[stack] = activities[stack] ? STATE_SPINNING : STATE_RUNNING;
}

/* As the waits view of all that the page holds has them, so that a pool is idle in both. */
static const uint8_t *states_by_stack(struct engine *engine) {
    const struct profile *profile = engine->excerpt.profile;
    if (engine->timeline.states)
        return engine->timeline.states;
    uint8_t *states = engine->timeline.states = memory_new(profile->stacks.len, sizeof *states);
    mark_spinning(profile, states);
    if (!profile_has_waits(profile))
        return states;
    AUTO(selection_free) struct selection whole = {0};
    excerpt_select(&engine->excerpt, (struct filter){0}, engine->excerpt.event, &whole);
    AUTO(waits_found_free) struct waits_found found;
    waits_find(&whole, &found);
    AUTO_FREE uint8_t *of_row = memory_new(found.rows.len, sizeof *of_row);
    vec_for_each (row, &found.rows)
        of_row[row->number] = (uint8_t)(row->is_idle ? STATE_IDLE : STATE_WAITING + row->kind);
    for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++) {
        struct wait_leaf leaf;
        if (!wait_leaf_of(profile, stack, &leaf) || leaf.cause == CAUSE_UNSAMPLED)
            continue;
        const struct wait_stack *seen = waits_stack(&found, stack);
        states[stack] = leaf.cause == CAUSE_LOST ? STATE_LOST
                        : seen                   ? of_row[seen->in_row]
                                                 : STATE_WAITING + WAIT_OTHER;
    }
    return states;
}

static void add_thread_samples(struct query *query, uint8_t event, uint32_t thread, u32_vec *rows) {
    const struct profile *profile = query->profile;
    struct timeline_index *index = &query->engine->timeline;
    if (!index->samples)
        index_threads(profile, index);
    if (thread >= profile->threads.len)
        return;
    for (uint32_t at = thread ? index->thread_ends[thread - 1] : 0; at < index->thread_ends[thread];
         at++)
        if (profile->samples.event[index->samples[at]] == event)
            vec_push(rows, index->samples[at]);
}

/* The event's samples in a list of threads, or in all if that is empty. The caller frees them. */
static u32_vec take_samples(struct query *query, uint8_t event) {
    AUTO_VEC u32_vec threads = query_take_list(query, UINT32_MAX);
    u32_vec rows = {0};
    vec_for_each (thread, &threads)
        add_thread_samples(query, event, *thread, &rows);
    for (uint32_t i = 0; !threads.len && i < query->profile->samples.len; i++)
        if (query->profile->samples.event[i] == event)
            vec_push(&rows, i);
    return rows;
}

struct bins {
    double from, width;
    size_t count;
};

/* A range of time, and the number of bins. */
static struct bins take_bins(struct query *query) {
    struct time_range range = query_take_range(query);
    size_t count = (size_t)query_take(query, BIN_LIMIT) ?: 1;
    double length = range.to > range.from ? (double)(range.to - range.from) : 1;
    return (struct bins){(double)range.from, length / (double)count, count};
}

/* Samples that weigh time are spread over that time. `passes` is by stack, or NULL for all. */
static void add_activity(const struct profile *profile, const u32_vec *rows, const bool *passes,
                         struct bins bins, double *sums) {
    double scale = 1 / bins.width, end = (double)bins.count;
    vec_for_each (row, rows) {
        if (passes && !passes[profile->samples.stack[*row]])
            continue;
        double weight = (double)profile_sample_weight(profile, *row);
        double start = ((double)profile->samples.time[*row] - bins.from) * scale;
        if (profile->events.items[profile->samples.event[*row]].info.unit != UNIT_NANOSECONDS) {
            if (start >= 0 && start < end)
                sums[(size_t)start] += weight;
            continue;
        }
        double until = start + weight * scale < end ? start + weight * scale : end;
        for (double at = start > 0 ? start : 0; at < until;) {
            double next = floor(at) + 1 < until ? floor(at) + 1 : until;
            sums[(size_t)at] += (next - at) * bins.width;
            at = next;
        }
    }
}

/* By stack: whether it passes the filters on code and has the function. The caller frees them. */
static bool *stacks_with(const struct engine *engine, uint32_t function) {
    const struct selection *selection = &engine->selection;
    AUTO(lazy_matches_free)
    struct lazy_matches matches = {memory_new(selection->profile->functions.len, sizeof(bool))};
    matches.functions[function] = true;
    lazy_match(&engine->forest, &matches);
    for (size_t i = 0; selection->stack_passes && i < selection->profile->stacks.len; i++)
        matches.within[i] &= selection->stack_passes[i];
    return TAKE(matches.within);
}

/* Numbers: an event, a list of threads, bins, and 0 for all samples, 1 for those that pass the
 * filters on code, 2 and a function for those of them that have it, or 3 for those that spin. The
 * answer is the bins. */
struct error *ask_activity(struct query *query) {
    AUTO_VEC u32_vec rows = take_samples(query, query_take_event(query));
    struct bins bins = take_bins(query);
    uint64_t scope = query_take(query, 4);
    AUTO_FREE bool *within =
        scope == 2 ? stacks_with(query->engine, query_take_function(query)) : NULL;
    if (scope == 3) {
        const uint8_t *states = states_by_stack(query->engine);
        size_t kept = 0;
        vec_for_each (row, &rows)
            if (states[query->profile->samples.stack[*row]] == STATE_SPINNING)
                rows.items[kept++] = *row;
        rows.len = kept;
    }
    vec_resize(&query->answer->numbers, bins.count);
    add_activity(query->profile, &rows,
                 scope == 1 || scope == 3 ? query->engine->selection.stack_passes : within, bins,
                 query->answer->numbers.items);
    return NULL;
}

/* Numbers: an event and bins. The answer is the most that any thread has in one bin. */
struct error *ask_busiest(struct query *query) {
    uint8_t event = query_take_event(query);
    struct bins bins = take_bins(query);
    double most = 1;
    for (uint32_t thread = 0; thread < query->profile->threads.len; thread++) {
        AUTO_VEC u32_vec rows = {0};
        AUTO_FREE double *sums = memory_new(bins.count, sizeof *sums);
        add_thread_samples(query, event, thread, &rows);
        add_activity(query->profile, &rows, NULL, bins, sums);
        for (size_t bin = 0; bin < bins.count; bin++)
            most = fmax(most, sums[bin]);
    }
    query_put(query, most);
    return NULL;
}

/* Numbers: an event. The answer is the threads that have samples of it. */
struct error *ask_lanes(struct query *query) {
    uint8_t event = query_take_event(query);
    for (uint32_t thread = 0; thread < query->profile->threads.len; thread++) {
        AUTO_VEC u32_vec rows = {0};
        add_thread_samples(query, event, thread, &rows);
        if (rows.len)
            query_put(query, thread);
    }
    return NULL;
}

/* Numbers: an event and a list of threads. The answer is the weight that passes the filters on code
 * and time: of each state, of all waits that are not idle, and of all. */
struct error *ask_lane_sums(struct query *query) {
    const struct profile *profile = query->profile;
    const uint8_t *states = states_by_stack(query->engine);
    AUTO_VEC u32_vec rows = take_samples(query, query_take_event(query));
    struct selection any_thread = query->engine->selection;
    any_thread.thread_passes = NULL;
    vec_resize(&query->answer->numbers, STATE_COUNT + 2);
    double *sums = query->answer->numbers.items;
    vec_for_each (row, &rows) {
        if (!selection_filter_passes(&any_thread, *row))
            continue;
        double weight = (double)selection_amount(&any_thread, *row).weight;
        uint8_t state = states[profile->samples.stack[*row]];
        sums[state] += weight;
        sums[STATE_COUNT] += state >= STATE_WAITING ? weight : 0;
        sums[STATE_COUNT + 1] += weight;
    }
    return NULL;
}

static int earlier_first(const void *a, const void *b, void *context) {
    const uint64_t *times = context;
    uint32_t one = *(const uint32_t *)a, other = *(const uint32_t *)b;
    return COMPARE(times[one], times[other]) ?: COMPARE(one, other);
}

/* In release 0.1.0 and in a large page, short waits are sums that have only a start. So running is
 * placed first, and then each wait fills the time that is still free from its start on. `rows` are
 * of one thread. */
static void add_wall_time(struct engine *engine, const u32_vec *rows, struct bins bins,
                          double *sums) {
    const struct profile *profile = engine->excerpt.profile;
    const uint8_t *states = states_by_stack(engine);
    const bool *passes = engine->selection.stack_passes;
    AUTO_FREE double *used = memory_new(bins.count, sizeof *used);
    for (int places_waits = 0; places_waits < 2; places_waits++) {
        size_t bin = 0;
        vec_for_each (row, rows) {
            uint32_t stack = profile->samples.stack[*row];
            if ((states[stack] > STATE_SPINNING) != places_waits)
                continue;
            double start = (double)profile->samples.time[*row] - bins.from;
            double left = (double)profile_sample_weight(profile, *row) + fmin(0, start);
            bin = (size_t)fmin(fmax((double)bin, start / bins.width), (double)bins.count);
            while (left > 0 && bin < bins.count) {
                double room = fmin(bins.width - used[bin], (double)(bin + 1) * bins.width - start);
                double taken = fmin(left, room);
                used[bin] += taken;
                if (!passes || passes[stack])
                    sums[states[stack] * bins.count + bin] += taken;
                left -= taken;
                bin += left > 0;
            }
        }
    }
}

/* Numbers: the event of wall time, a list of threads, and bins. The answer has the bins of each
 * state in turn. */
struct error *ask_wall_time(struct query *query) {
    uint8_t event = query_take_event(query);
    AUTO_VEC u32_vec threads = query_take_list(query, UINT32_MAX);
    struct bins bins = take_bins(query);
    vec_resize(&query->answer->numbers, STATE_COUNT * bins.count);
    vec_for_each (thread, &threads) {
        AUTO_VEC u32_vec rows = {0};
        add_thread_samples(query, event, *thread, &rows);
        if (rows.len)
            qsort_r(rows.items, rows.len, sizeof *rows.items, earlier_first,
                    query->profile->samples.time);
        add_wall_time(query->engine, &rows, bins, query->answer->numbers.items);
    }
    return NULL;
}
