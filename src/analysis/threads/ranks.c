/* Whom the ranks of an MPI job wait for. At any moment a rank either waits in MPI or is busy, and
 * the waiting of that moment is shared equally among the busy ones. Messages are not followed, but
 * a rank that holds up the rest ends up as the only busy one, and so gets most of it. */
#include "analysis/threads/timeline.h"

/* A stretch of a rank's time, which ends at the sample that stands for it. */
struct step {
    double from, to;
    uint32_t stack; /* of the work that the rank was doing; 0 if it waited */
};

typedef VEC(struct step) step_vec;

/* Every rank is seen in MPI_Init at least. A launcher uses the same libraries, but no such call. */
static bool uses_mpi(struct timeline *timeline, struct lanes process) {
    for (const struct lane *lane = process.first; lane < process.end; lane++)
        vec_for_each (sample, &lane->samples)
            if (team_place_of(&timeline->places, sample->stack).calls_mpi)
                return true;
    return false;
}

/* In a range of time, the rank that the others wait for may never be seen in MPI. */
static bool is_busiest_of_rank(const struct timeline *timeline, struct lanes process) {
    const struct profile *profile = timeline->profile;
    uint32_t input = profile->processes.items[lane_process(timeline, process.first)].input;
    size_t own = 0, others = 0;
    const struct lane *first = process.first, *end = timeline->lanes.items + timeline->lanes.len;
    while (first > timeline->lanes.items &&
           profile->processes.items[lane_process(timeline, first - 1)].input == input)
        first--;
    for (const struct lane *lane = first;
         lane < end && profile->processes.items[lane_process(timeline, lane)].input == input;
         lane++)
        *(lane >= process.first && lane < process.end ? &own : &others) += lane->samples.len;
    return own > others;
}

/* The samples in which any thread worked or waited in MPI. While one thread spins at a barrier of
 * OpenMP, another's work is what the rank is busy with. */
static moment_vec telling_moments(struct timeline *timeline, struct lanes process) {
    moment_vec moments = {0};
    for (const struct lane *lane = process.first; lane < process.end; lane++) {
        vec_for_each (sample, &lane->samples)
            if (timeline->activities[sample->stack] == ACTIVITY_WORK ||
                timeline->activities[sample->stack] == ACTIVITY_MPI_WAIT)
                vec_push(&moments, *sample);
        /* What the first thread is blocked in, such as a read, holds up the others as work does. */
        vec_for_each (wait, &lane->waits) {
            struct moment end = *wait;
            end.time += wait->ns;
            struct team_place place = team_place_of(&timeline->places, wait->stack);
            if (lane == process.first && !wait_is_preemption(timeline, wait) && !place.call &&
                place.layer != LAYER_SYSTEM && wait->ns > timeline->period)
                vec_push(&moments, end);
        }
    }
    vec_sort(&moments, moment_order);
    return moments;
}

/* A gap between two waits is waiting, as in an MPI that sleeps. Any other gap is busy time: a rank
 * that is preempted or blocked keeps the others waiting too. */
static step_vec steps_of(struct timeline *timeline, struct lanes process) {
    AUTO_VEC moment_vec moments = telling_moments(timeline, process);
    step_vec steps = {0};
    vec_for_each (moment, &moments) {
        bool waits = timeline->activities[moment->stack] == ACTIVITY_MPI_WAIT;
        double from = moment->time - moment->ns;
        const struct step *last = steps.len ? vec_last(&steps) : NULL;
        if (last && (last->to > from || timeline_bridges(timeline, moment - 1, moment)))
            from = last->to;
        uint32_t before = last && waits ? last->stack : 0;
        if (before && moment->time - moment->ns > from) {
            vec_push(&steps,
                     (struct step){.from = from, .to = moment->time - moment->ns, .stack = before});
            from = moment->time - moment->ns;
        }
        vec_push(&steps, (struct step){
                             .from = from, .to = moment->time, .stack = waits ? 0 : moment->stack});
    }
    return steps;
}

struct ledger {
    struct grid grid;
    double *waiting_ns, *busy_ns; /* by bin, of all ranks */
    struct map numbers;           /* of the awaited, by their keys */
};

static void ledger_free(struct ledger *ledger) {
    free(ledger->waiting_ns);
    free(ledger->busy_ns);
    map_free(&ledger->numbers);
}

static void enter_rank(struct timeline *timeline, struct lanes process, struct ledger *ledger) {
    AUTO_VEC step_vec steps = steps_of(timeline, process);
    const struct grid *grid = &ledger->grid;
    struct rank_time time = {.process = lane_process(timeline, process.first)};
    vec_for_each (step, &steps) {
        *(step->stack ? &time.work_ns : &time.wait_ns) += step->to - step->from;
        double *sums = step->stack ? ledger->busy_ns : ledger->waiting_ns;
        for (size_t i = grid_bin(grid, step->from); i <= grid_bin(grid, step->to); i++)
            sums[i] += grid_overlap(grid, i, step->from, step->to);
    }
    vec_push(&timeline->scaling->ranks, time);
}

static void blame_rank(struct timeline *timeline, struct lanes process, struct ledger *ledger,
                       struct rank_time *time) {
    AUTO_VEC step_vec steps = steps_of(timeline, process);
    const struct grid *grid = &ledger->grid;
    uint64_t last_key = MAP_NO_KEY;
    double since = 0;
    vec_for_each (step, &steps) {
        double ns = 0;
        for (size_t i = grid_bin(grid, step->from); step->stack && i <= grid_bin(grid, step->to);
             i++)
            ns += ledger->waiting_ns[i] * grid_overlap(grid, i, step->from, step->to) /
                  fmax(ledger->busy_ns[i], grid->width);
        if (ns <= 0) {
            last_key = MAP_NO_KEY;
            continue;
        }
        uint32_t function = timeline_own_place(timeline, step->stack).function;
        const struct profile_function *of = &timeline->profile->functions.items[function];
        uint64_t key = map_pair(time->process, function);
        struct awaited_rank *awaited =
            cost_entry(&timeline->scaling->awaited, &ledger->numbers, key);
        awaited->process = time->process;
        awaited->cost.key = key;
        awaited->cost.place =
            (struct place){.function = function, .file = of->file, .line = of->line};
        awaited->cost.ns += ns;
        time->awaited_ns += ns;
        since = key == last_key ? since : step->from;
        last_key = key;
        cost_saw(&awaited->cost, since, step->to);
    }
}

void find_awaited_ranks(struct timeline *timeline) {
    const struct profile *profile = timeline->profile;
    if (!timeline->scaling->mpi_wait_ns || (profile->inputs.len > 1 && !profile->shares_timeline))
        return;
    struct lanes all = {.first = timeline->lanes.items,
                        .end = timeline->lanes.items + timeline->lanes.len};
    AUTO_VEC VEC(struct lanes) ranks = {0};
    for (struct lanes process = {.end = all.first}; process.end != all.end;) {
        process = lanes_of_process(timeline, process.end);
        if (uses_mpi(timeline, process) ||
            (profile->shares_timeline && is_busiest_of_rank(timeline, process)))
            vec_push(&ranks, process);
    }
    if (ranks.len < 2)
        return;
    AUTO(ledger_free) struct ledger ledger = {.grid = grid_over(timeline, all)};
    ledger.waiting_ns = memory_new(ledger.grid.count, sizeof(double));
    ledger.busy_ns = memory_new(ledger.grid.count, sizeof(double));
    vec_for_each (rank, &ranks)
        enter_rank(timeline, *rank, &ledger);
    for (size_t i = 0; i < ranks.len; i++)
        blame_rank(timeline, ranks.items[i], &ledger, &timeline->scaling->ranks.items[i]);
}
