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
    if (!profile_has_runtimes(&timeline->places))
        return false;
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

/* A moment at which a rank begins or ends a step. */
struct change {
    double time;
    int waiting, busy; /* first the differences, and then the counts from this moment on */
    double owed_ns; /* the waiting so far that a rank would be blamed for if it was always busy */
};

typedef VEC(struct change) change_vec;

static void enter_rank(struct timeline *timeline, struct lanes process, change_vec *changes) {
    AUTO_VEC step_vec steps = steps_of(timeline, process);
    struct rank_time time = {.process = lane_process(timeline, process.first)};
    vec_for_each (step, &steps) {
        *(step->stack ? &time.work_ns : &time.wait_ns) += step->to - step->from;
        int busy = step->stack != 0;
        if (step > steps.items && step[-1].to == step->from && busy == (step[-1].stack != 0))
            changes->len--;
        else
            vec_push(changes, (struct change){.time = step->from, .waiting = !busy, .busy = busy});
        vec_push(changes, (struct change){.time = step->to, .waiting = -!busy, .busy = -busy});
    }
    vec_push(&timeline->scaling->ranks, time);
}

static int earlier_first(const void *a, const void *b) {
    return COMPARE(((const struct change *)a)->time, ((const struct change *)b)->time);
}

static double owed_since(const struct change *change, double time) {
    return change->owed_ns +
           (change->busy > 0 ? (time - change->time) * change->waiting / change->busy : 0);
}

static void sum_changes(change_vec *changes) {
    vec_sort(changes, earlier_first);
    for (size_t i = 1; i < changes->len; i++) {
        struct change *change = &changes->items[i];
        change->owed_ns = owed_since(change - 1, change->time);
        change->waiting += change[-1].waiting;
        change->busy += change[-1].busy;
    }
}

static double owed_at(const change_vec *changes, double time) {
    size_t past = vec_upper_bound(changes, time, time);
    return past ? owed_since(&changes->items[past - 1], time) : 0;
}

static void blame_rank(struct timeline *timeline, struct lanes process, const change_vec *changes,
                       struct rank_time *time) {
    AUTO_VEC step_vec steps = steps_of(timeline, process);
    AUTO(map_free) struct map numbers = {0};
    uint64_t last_key = MAP_NO_KEY;
    double since = 0;
    vec_for_each (step, &steps) {
        double ns = step->stack ? owed_at(changes, step->to) - owed_at(changes, step->from) : 0;
        if (ns <= 0) {
            last_key = MAP_NO_KEY;
            continue;
        }
        struct place place = timeline_function_of(timeline, step->stack);
        uint64_t key = map_pair(time->process, place.function);
        struct awaited_rank *awaited = cost_entry(&timeline->scaling->awaited, &numbers, key);
        awaited->process = time->process;
        awaited->cost.key = key;
        awaited->cost.place = place;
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
    AUTO_VEC VEC(struct lanes) ranks = {0};
    struct lanes process = {.end = timeline->lanes.items};
    while (process.end != timeline->lanes.items + timeline->lanes.len) {
        process = lanes_of_process(timeline, process.end);
        if (uses_mpi(timeline, process) ||
            (profile->shares_timeline && is_busiest_of_rank(timeline, process)))
            vec_push(&ranks, process);
    }
    if (ranks.len < 2)
        return;
    AUTO_VEC change_vec changes = {0};
    vec_for_each (rank, &ranks)
        enter_rank(timeline, *rank, &changes);
    sum_changes(&changes);
    for (size_t i = 0; i < ranks.len; i++)
        blame_rank(timeline, ranks.items[i], &changes, &timeline->scaling->ranks.items[i]);
}
