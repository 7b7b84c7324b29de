/* The elapsed time during which only one thread did work.
 *
 * Each thread's work is spread over bins of time. A bin then has the part of it for which each
 * thread worked, but not whether they did so at once; they are taken to overlap as little as they
 * can. Threads that take turns at a lock then count as serial, however short the turns. */
#include "analysis/threads/timeline.h"

/* In periods. The timer runs a little fast, and now and then a sample is dropped for it. */
#define USUAL_GAP 1.2
#define GAP_OF_DROPPED_SAMPLE 2.2
/* A fair scheduler gives no thread so much CPU time while another that could run gets none. */
#define LONGEST_TURN_NS 15e6

enum {
    BIN_LIMIT = 1 << 20,
    BINS_PER_SAMPLE = 64, /* so that a file with few samples cannot cost much time */
};

/* Equal bins of time that cover some lanes, about one sample wide. */
struct grid {
    double from, width;
    size_t count;
};

static struct grid grid_over(const struct timeline *timeline, struct lanes lanes) {
    double from = INFINITY, to = 0, samples = 1;
    double margin = timeline->period + (timeline->selection->times.len ? LONGEST_PREEMPTION_NS : 0);
    for (const struct lane *lane = lanes.first; lane < lanes.end; lane++) {
        if (!lane->samples.len)
            continue;
        from = fmin(from, lane->samples.items->time - margin);
        to = fmax(to, vec_last(&lane->samples)->time + margin);
        samples += (double)lane->samples.len;
    }
    from = fmin(from, to);
    double width = fmax(timeline->period, (to - from) / fmin(BIN_LIMIT, BINS_PER_SAMPLE * samples));
    return (struct grid){.from = from, .width = width, .count = (size_t)((to - from) / width) + 1};
}

/* The bin that holds a time, or the nearest one. */
static size_t grid_bin(const struct grid *grid, double time) {
    return (size_t)fmin(fmax((time - grid->from) / grid->width, 0), (double)(grid->count - 1));
}

/* How much of a stretch lies in a bin. */
static double grid_overlap(const struct grid *grid, size_t bin, double from, double to) {
    double start = grid->from + (double)bin * grid->width;
    return fmax(fmin(to, start + grid->width) - fmax(from, start), 0);
}

struct bin {
    float sum, first, second; /* of the threads' work: all, the largest and the next */
    float latest;             /* of `thread`, and in none of those yet */
    float parallel;           /* the time in regions */
    float heaviest;           /* of the pieces of work, the one that has `stack` */
    uint32_t thread;          /* 1 + the one that was added last, or 0 */
    uint32_t stack, stack_thread;
    bool has_several, has_spin;
    bool is_of_leader; /* `latest` is not held to the bin's width, since its errors cancel out */
};

struct occupancy {
    struct grid grid;
    struct bin *bins;
    bool adds_leader;
};

static void settle(struct bin *bin, double width) {
    float work = bin->is_of_leader ? bin->latest : fminf(bin->latest, (float)width);
    bin->sum += work;
    bin->second = fmaxf(bin->second, fminf(bin->first, work));
    bin->first = fmaxf(bin->first, work);
    bin->latest = 0;
}

void occupancy_add(struct occupancy *occupancy, uint32_t thread, uint32_t stack, double from,
                   double to, double ns) {
    const struct grid *grid = &occupancy->grid;
    for (size_t i = grid_bin(grid, from); to > from && i <= grid_bin(grid, to); i++) {
        struct bin *bin = &occupancy->bins[i];
        float part = (float)(ns * grid_overlap(grid, i, from, to) / (to - from));
        if (bin->thread != 1 + thread) {
            settle(bin, grid->width);
            bin->has_several = bin->thread;
            bin->thread = 1 + thread;
            bin->is_of_leader = occupancy->adds_leader;
        }
        *(stack ? &bin->latest : &bin->parallel) += part;
        if (stack && part > bin->heaviest) {
            bin->heaviest = part;
            bin->stack = stack;
            bin->stack_thread = thread;
        }
    }
}

/* In periods, the time from the sample before this one; long if there is none. */
static double gap_before(const struct timeline *timeline, const moment_vec *samples, size_t index) {
    if (!index || index >= samples->len ||
        !timeline_bridges(timeline, &samples->items[index - 1], &samples->items[index]))
        return INFINITY;
    return (samples->items[index].time - samples->items[index - 1].time) /
           fmax(samples->items[index].ns, 1);
}

/* Samples that follow each other at once fill the time between them. One after a pause stands for
 * the time just before it. Between pauses, the thread runs on and off, and its work is spread out.
 */
static void add_sample(const struct timeline *timeline, const struct lane *lane, size_t index,
                       struct occupancy *occupancy) {
    const struct moment *sample = &lane->samples.items[index];
    double gap = gap_before(timeline, &lane->samples, index);
    bool is_in_run = gap_before(timeline, &lane->samples, index + 1) < USUAL_GAP &&
                     gap_before(timeline, &lane->samples, index - 1) < USUAL_GAP;
    bool fills = gap < (is_in_run ? GAP_OF_DROPPED_SAMPLE : USUAL_GAP);
    bool is_spread = !is_in_run && isfinite(gap);
    double from = fills || is_spread ? sample[-1].time : sample->time - sample->ns;
    occupancy_add(occupancy, lane->thread, sample->stack, from, sample->time,
                  fills ? sample->time - from : sample->ns);
}

/* With its waits at hand, a thread had work since its last sample whenever it was not blocked.
 * `*next_wait` is the first wait that may lie in that time. */
static void add_unblocked_time(const struct timeline *timeline, const struct lane *lane,
                               size_t index, size_t *next_wait, struct occupancy *occupancy) {
    const struct moment *sample = &lane->samples.items[index];
    double from = index ? sample[-1].time : sample->time - sample->ns;
    if (index && timeline->activities[sample[-1].stack] != ACTIVITY_WORK)
        from = fmax(from, sample->time - sample->ns);
    for (bool is_last = false; !is_last;) {
        const struct moment *wait =
            *next_wait < lane->waits.len ? &lane->waits.items[*next_wait] : NULL;
        is_last = !wait || wait->time >= sample->time;
        double to = is_last ? sample->time : wait->time;
        if (!is_last && wait_is_preemption(timeline, wait))
            to = fmin(wait->time + wait->ns, sample->time);
        /* A long hole that no wait accounts for is a pause of the recording. */
        struct moment start = {.time = fmax(from, 0)}, end = {.time = is_last ? to : wait->time};
        if (end.time <= start.time || timeline_bridges(timeline, &start, &end))
            occupancy_add(occupancy, lane->thread, sample->stack, from, to, to - from);
        if (!is_last) {
            from = fmax(from, wait->time + wait->ns);
            ++*next_wait;
        }
    }
}

static void add_lane(const struct timeline *timeline, const struct lane *lane,
                     struct occupancy *occupancy) {
    for (size_t i = 0, next_wait = 0; i < lane->samples.len; i++) {
        const struct moment *sample = &lane->samples.items[i];
        if (timeline->activities[sample->stack] != ACTIVITY_WORK)
            occupancy->bins[grid_bin(&occupancy->grid, sample->time)].has_spin = true;
        else if (timeline->scaling->has_waits)
            add_unblocked_time(timeline, lane, i, &next_wait, occupancy);
        else
            add_sample(timeline, lane, i, occupancy);
    }
}

static double serial_part(const struct bin *bin, double width) {
    double alone =
        bin->sum <= width ? bin->sum : fmax(2 * width - bin->sum, bin->first - bin->second);
    return bin->has_several ? fmax(fmin(alone, width - bin->parallel), 0) : alone;
}

/* Bins that follow each other, in which one thread was the only one with work. */
struct stretch {
    uint32_t thread;
    double ns, unsure_ns;
};

static void end_stretch(struct scaling *scaling, struct stretch *stretch) {
    if (stretch->ns >= LONGEST_TURN_NS)
        scaling->sure_serial_ns += stretch->unsure_ns;
    *stretch = (struct stretch){0};
}

static void sum_bins(struct timeline *timeline, const struct occupancy *occupancy) {
    struct scaling *scaling = timeline->scaling;
    const struct grid *grid = &occupancy->grid;
    struct stretch stretch = {0};
    struct place place = {0};
    uint32_t stack = 0, function = UINT32_MAX;
    double since = 0, last_start = 0;
    for (size_t i = 0; i < grid->count; i++) {
        struct bin *bin = &occupancy->bins[i];
        settle(bin, grid->width);
        double ns = bin->stack ? serial_part(bin, grid->width) : 0;
        double start = grid->from + (double)i * grid->width;
        if (bin->has_several || (bin->stack && bin->stack_thread != stretch.thread))
            end_stretch(scaling, &stretch);
        if ((bin->thread && ns < grid->width / 2) || start - last_start > LONGEST_PREEMPTION_NS / 2)
            function = UINT32_MAX;
        if (ns == 0)
            continue;
        last_start = start;
        stretch.thread = bin->stack_thread;
        stretch.ns += ns;
        bool is_sure = scaling->has_waits || bin->is_of_leader || bin->has_spin;
        *(is_sure ? &scaling->sure_serial_ns : &stretch.unsure_ns) += ns;
        scaling->serial_ns += ns;
        if (bin->stack != stack)
            place = timeline_function_of(timeline, stack = bin->stack);
        since = place.function == function ? since : start;
        function = place.function;
        struct cost *cost = cost_entry(&scaling->serial, &timeline->serial_numbers, function);
        cost->key = function;
        cost->place = place;
        cost->ns += ns;
        cost_saw(cost, since, start + grid->width);
    }
    end_stretch(scaling, &stretch);
}

void find_serial_time(struct timeline *timeline, struct lanes lanes) {
    struct grid grid = grid_over(timeline, lanes);
    AUTO_FREE struct bin *bins = memory_new(grid.count, sizeof *bins);
    struct occupancy occupancy = {.grid = grid, .bins = bins};
    for (struct lanes process = {.end = lanes.first}; process.end != lanes.end;) {
        process = lanes_of_process(timeline, process.end);
        AUTO_FREE bool *is_in_team =
            memory_new((size_t)(process.end - process.first), sizeof *is_in_team);
        occupancy.adds_leader = true;
        find_regions(timeline, process, &occupancy, is_in_team);
        occupancy.adds_leader = false;
        for (const struct lane *lane = process.first; lane < process.end; lane++)
            if (!is_in_team[lane - process.first])
                add_lane(timeline, lane, &occupancy);
    }
    sum_bins(timeline, &occupancy);
}
