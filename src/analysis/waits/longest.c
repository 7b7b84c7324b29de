#include "analysis/waits/longest.h"

#include <sys/param.h>

#define MOST_OF_LIFE 0.9

enum {
    /* A thread without idle waits may rest in a read or a sleep, if it does so this often. Then
     * only the stretches between that are so many times the usual length are of interest. */
    LEAST_RESTS = 30,
    UNUSUAL = 10,
    LEAST_FOR_MEDIAN = 5,
    LEAST_ROUNDS = 3, /* of a thread that only looks for work now and then */
};

const char *const long_kind_names[LONG_KINDS] = {"wait", "work", "region"};

struct seeker {
    const struct waits_found *waits;
    struct history *history;
    const struct selection *selection;
    struct longest *longest;
    size_t most_rows;
    uint64_t least_ns;   /* a shorter one would not be listed */
    size_t most_samples; /* that any lane has */
};

static int longer_first(const void *a, const void *b) {
    const struct long_row *one = a, *other = b;
    return COMPARE(time_range_length(other->time), time_range_length(one->time))
               ?: COMPARE(one->time.from, other->time.from)
               ?: COMPARE(map_pair(one->kind, one->lane), map_pair(other->kind, other->lane));
}

static void keep_longest(struct seeker *seeker) {
    __auto_type rows = &seeker->longest->rows;
    vec_sort(rows, longer_first);
    if (rows->len <= seeker->most_rows)
        return;
    rows->len = seeker->most_rows;
    seeker->least_ns = time_range_length(vec_last(rows)->time);
}

struct time_use long_row_use(struct history *history, const struct long_row *row) {
    if (!time_range_length(history->lanes.items[row->lane].life))
        return time_use_of_samples(history, row->lane, row->time);
    struct time_use use = {.history = history};
    if (row->wait && row->wait->is_summed)
        use.storm_rule = STORMS_AS_RUNNING;
    time_use_add(&use, row->lane, row->time, 1);
    time_use_finish(&use);
    return use;
}

static bool has_chosen_code(const struct seeker *seeker, const struct long_row *row) {
    if (!seeker->selection->stack_passes || row->wait)
        return true;
    AUTO(time_use_free) struct time_use use = long_row_use(seeker->history, row);
    vec_for_each (part, &use.parts)
        if (seeker->selection->stack_passes[part->stack])
            return true;
    return false;
}

/* Each range of the selection's time clips it apart. */
static void offer(struct seeker *seeker, struct long_row row) {
    const time_range_vec *times = &seeker->selection->times;
    struct time_range whole = row.time;
    for (size_t i = 0; i < MAX(times->len, 1); i++) {
        row.time = times->len ? time_range_within(whole, times->items[i]) : whole;
        if (!time_range_length(row.time) || !has_chosen_code(seeker, &row))
            continue;
        seeker->longest->counts[row.kind]++;
        if (time_range_length(row.time) >= seeker->least_ns)
            vec_push(&seeker->longest->rows, row);
    }
    if (seeker->longest->rows.len / 2 > seeker->most_rows)
        keep_longest(seeker);
}

static uint64_t median_of(u64_vec *lengths) {
    vec_sort(lengths, compare_u64);
    return lengths->len >= LEAST_FOR_MEDIAN ? lengths->items[lengths->len / 2] : 0;
}

/* Where a thread waits between its pieces of work, besides its idle waits. */
struct rest {
    uint32_t function; /* or NO_FUNCTION */
    bool is_idle;      /* its waits there hold nothing up */
};

static bool is_idle(const struct seeker *seeker, uint32_t stack) {
    const struct wait_stack *seen = waits_stack(seeker->waits, stack);
    return seen ? seen->row.is_idle : history_row(seeker->history, stack, NULL)->is_idle;
}

static bool may_be_rest(const struct wait_row *row) {
    return row->function != NO_FUNCTION && (row->kind == WAIT_IO || row->kind == WAIT_SLEEP);
}

static struct rest find_rest(const struct seeker *seeker, const struct past_thread *lane) {
    AUTO(map_free) struct map counts = {0};
    struct rest rest = {.function = NO_FUNCTION};
    uint64_t most = 0, idle_waits = 0, slept_ns = 0;
    for (size_t i = 0; i < lane->waits.len + lane->sums.len; i++) {
        uint32_t stack = i < lane->waits.len ? lane->waits.items[i].stack
                                             : lane->sums.items[i - lane->waits.len].stack;
        const struct wait_row *row = history_row(seeker->history, stack, NULL);
        idle_waits += is_idle(seeker, stack);
        uint64_t count = may_be_rest(row) ? ++map_insert(&counts, row->function, NULL)->value : 0;
        rest.function = count > most ? row->function : rest.function;
        most = MAX(most, count);
    }
    vec_for_each (wait, &lane->waits)
        if (wait->row->function == rest.function && wait->row->kind == WAIT_SLEEP)
            slept_ns += wait->to - wait->from;
    rest.is_idle = most >= LEAST_ROUNDS && lane->samples.len < seeker->most_samples &&
                   (double)slept_ns >= MOST_OF_LIFE * (double)time_range_length(lane->life);
    if (!rest.is_idle && (most < LEAST_RESTS || idle_waits >= most / LEAST_RESTS + LEAST_ROUNDS))
        rest.function = NO_FUNCTION;
    return rest;
}

static bool is_rest(const struct seeker *seeker, struct rest rest, uint32_t stack) {
    const struct wait_row *row = history_row(seeker->history, stack, NULL);
    return is_idle(seeker, stack) || (may_be_rest(row) && row->function == rest.function);
}

/* Where short waits were summed, the whole of a sum counts as rest if any of it is. */
static time_range_vec find_breaks(const struct seeker *seeker, const struct past_thread *lane,
                                  struct rest rest) {
    time_range_vec breaks = {0};
    vec_for_each (wait, &lane->waits)
        if (!wait->is_summed && is_rest(seeker, rest, wait->stack))
            vec_push(&breaks, wait_range(wait));
    vec_for_each (sum, &lane->sums) {
        const struct short_waits *storm =
            &lane->storms.items[vec_upper_bound(&lane->storms, from, sum->time) - 1];
        if (is_rest(seeker, rest, sum->stack))
            vec_push(&breaks, (struct time_range){storm->from, storm->to});
    }
    if (lane->sums.len)
        vec_sort(&breaks, compare_u64); /* by `from`, which comes first */
    return breaks;
}

static void seek_in_lane(struct seeker *seeker, uint32_t number) {
    const struct past_thread *lane = &seeker->history->lanes.items[number];
    struct rest rest = find_rest(seeker, lane);
    vec_for_each (wait, &lane->waits)
        if (wait_is_selected(seeker->selection, wait) && !is_idle(seeker, wait->stack) &&
            !(rest.is_idle && is_rest(seeker, rest, wait->stack)))
            offer(seeker,
                  (struct long_row){
                      .kind = LONG_WAIT, .lane = number, .time = wait_range(wait), .wait = wait});
    if (seeker->selection->thread_passes && !seeker->selection->thread_passes[lane->thread])
        return;
    AUTO_VEC time_range_vec breaks = find_breaks(seeker, lane, rest);
    AUTO_VEC u64_vec lengths = {0};
    for (size_t i = 1; i < breaks.len; i++)
        vec_push(&lengths, time_range_length(
                               (struct time_range){breaks.items[i - 1].to, breaks.items[i].from}));
    uint64_t typical_ns = median_of(&lengths);
    uint64_t least_ns = rest.function == NO_FUNCTION || rest.is_idle ? 0 : UNUSUAL * typical_ns;
    for (size_t i = 1; i < breaks.len; i++) {
        struct time_range work = {breaks.items[i - 1].to, breaks.items[i].from};
        if (time_range_length(work) >= least_ns)
            offer(seeker,
                  (struct long_row){
                      .kind = LONG_WORK, .lane = number, .time = work, .typical_ns = typical_ns});
    }
}

static void seek_regions(struct seeker *seeker, const struct regions *regions) {
    vec_for_each (region, &regions->instances) {
        const struct region_kind *kind = &regions->kinds.items[region->kind];
        if (!kind->is_mark && selection_has_region(seeker->selection, region))
            offer(seeker,
                  (struct long_row){.kind = LONG_REGION,
                                    .lane = seeker->history->lane_of_thread[region->thread],
                                    .time = time_range_from(region->start, region->duration),
                                    .region = kind->name,
                                    .is_unfinished = !region->is_whole});
    }
}

void longest_find(const struct waits_found *waits, size_t most_rows, struct longest *longest) {
    *longest = (struct longest){0};
    struct seeker seeker = {.waits = waits,
                            .history = waits->history,
                            .selection = waits->selection,
                            .longest = longest,
                            .most_rows = most_rows};
    vec_for_each (lane, &seeker.history->lanes)
        seeker.most_samples = MAX(seeker.most_samples, lane->samples.len);
    for (uint32_t lane = 0; lane < seeker.history->lanes.len; lane++)
        seek_in_lane(&seeker, lane);
    if (seeker.history->profile->regions)
        seek_regions(&seeker, seeker.history->profile->regions);
    keep_longest(&seeker);
}

void longest_free(struct longest *longest) {
    vec_free(&longest->rows);
}

const struct time_part *time_use_leader(const struct time_use *use) {
    AUTO(map_free) struct map sums = {0};
    uint64_t most = 0;
    uint32_t leader = NO_FUNCTION;
    vec_for_each (part, &use->parts) {
        /* Unknown time is one part, and so must outweigh all the functions together. */
        if (part->state == PART_UNKNOWN && part->ns > use->sampled_ns)
            return part;
        if (part->state == PART_UNKNOWN)
            continue;
        uint32_t function = history_place(use->history, part->stack)->function;
        uint64_t sum = map_insert(&sums, function, NULL)->value += (uint64_t)part->ns;
        leader = sum > most ? function : leader;
        most = MAX(most, sum);
    }
    vec_for_each (part, &use->parts)
        if (history_place(use->history, part->stack)->function == leader)
            return part;
    return NULL;
}
