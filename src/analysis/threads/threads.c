#include "analysis/threads/timeline.h"

#include "analysis/waits/stacks.h"
#include "profile/own_code.h"

#include <inttypes.h>

/* Whatever a file says, sums of times must fit 64 bits. */
#define LONGEST_MOMENT_NS 0x1p58F

enum {
    BUSY_ONE_IN = 20, /* a thread counts with this part of the busiest one's work */
};

size_t profile_cpu_event(const struct profile *profile) {
    size_t event = 0;
    while (event < profile->events.len &&
           !(profile->events.items[event].info.flags & EVENT_CPU_TIME &&
             profile->events.items[event].info.role == ROLE_SAMPLED))
        event++;
    return event;
}

struct lanes lanes_of_process(const struct timeline *timeline, const struct lane *first) {
    struct lanes lanes = {.first = first, .end = first};
    while (lanes.end < timeline->lanes.items + timeline->lanes.len &&
           lane_process(timeline, lanes.end) == lane_process(timeline, first))
        lanes.end++;
    return lanes;
}

/* `holder` is the function that holds the stack's leaf. */
static bool is_in_program(struct team_places *places, uint32_t stack, uint32_t holder) {
    return (!profile_has_runtimes(places) && function_layer(places, holder) == LAYER_PROGRAM) ||
           team_place_of(places, stack).layer == LAYER_PROGRAM;
}

/* An installed program is often a stripped stub around a library of its own. Where the own code has
 * no source, this takes the innermost module that is no runtime, and in it the nearest name. */
static struct own_place telling_place(struct timeline *timeline, uint32_t stack) {
    const struct profile *profile = timeline->profile;
    struct own_place own = own_place_of(profile, timeline->ranks, stack), nearest = {0};
    if (own.place->file)
        return own;
    for (uint32_t callee = 0; !stack_is_root(stack); stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        const struct place *place = profile_place(profile, frame, frame->place_count - 1);
        const struct profile_function *function = &profile->functions.items[place->function];
        if (nearest.place && frame->module != profile_leaf(profile, nearest.stack)->module)
            break;
        if (timeline->ranks[place->function] != RANK_SYSTEM &&
            is_in_program(&timeline->places, stack, place->function) &&
            (!nearest.place || !function->unnamed)) {
            nearest = (struct own_place){.place = place, .stack = stack, .callee = callee};
            if (!function->unnamed)
                break;
        }
        callee = nearest.place ? callee : 1 + place->function;
    }
    return nearest.place ? nearest : own;
}

struct place timeline_function_of(struct timeline *timeline, uint32_t stack) {
    uint32_t number = telling_place(timeline, stack).place->function;
    const struct profile_function *function = &timeline->profile->functions.items[number];
    return (struct place){.function = number, .file = function->file, .line = function->line};
}

static bool bridges(const struct timeline *timeline, const struct moment *one,
                    const struct moment *next, double preempted_ns) {
    const time_range_vec *times = &timeline->selection->times;
    return next->time - one->time - preempted_ns <=
               fmax(LONGEST_PREEMPTION_NS, 4 * timeline->period) &&
           vec_upper_bound(times, from, (uint64_t)one->time) ==
               vec_upper_bound(times, from, (uint64_t)next->time);
}

bool timeline_bridges(const struct timeline *timeline, const struct moment *one,
                      const struct moment *next) {
    return bridges(timeline, one, next, 0);
}

bool lane_bridges(const struct timeline *timeline, const struct lane *lane,
                  const struct moment *one, const struct moment *next) {
    if (bridges(timeline, one, next, 0))
        return true;
    double preempted_ns = 0;
    for (size_t i = vec_upper_bound(&lane->waits, time, one->time);
         i < lane->waits.len && lane->waits.items[i].time < next->time; i++)
        if (wait_is_preemption(timeline, &lane->waits.items[i]))
            preempted_ns += lane->waits.items[i].ns;
    return bridges(timeline, one, next, preempted_ns);
}

bool wait_is_preemption(const struct timeline *timeline, const struct moment *wait) {
    struct wait_leaf leaf;
    return wait_leaf_of(timeline->profile, wait->stack, &leaf) && leaf.cause == CAUSE_PREEMPTED;
}

int moment_order(const void *a, const void *b) {
    const struct moment *one = a, *other = b;
    return COMPARE(one->time, other->time) ?: COMPARE(one->thread, other->thread);
}

void cost_saw(struct cost *cost, double from, double to) {
    if (to - fmax(from, 0) > (double)(cost->longest.to - cost->longest.from))
        cost->longest = (struct time_range){.from = (uint64_t)fmax(from, 0), .to = (uint64_t)to};
}

/* By input: the nanoseconds that a unit of the event's weight stands for. The caller frees them. */
static double *time_scales(const struct profile *profile, uint8_t event) {
    double *scales = memory_new(profile->inputs.len, sizeof *scales);
    for (size_t i = 0; i < profile->inputs.len; i++) {
        const struct input *input = &profile->inputs.items[i];
        size_t own = input_event_index(input, event);
        if (profile->events.items[event].info.unit == UNIT_NANOSECONDS)
            scales[i] = 1;
        else if (own < input->recording->events.len && input->totals[own].weight)
            scales[i] = (double)input->recording->usage.cpu_ns / (double)input->totals[own].weight;
    }
    return scales;
}

static void put_in_order(moment_vec *moments) {
    for (size_t i = 1; i < moments->len; i++) {
        if (moments->items[i].time < moments->items[i - 1].time) {
            vec_sort(moments, moment_order);
            return;
        }
    }
}

static int by_process(const void *a, const void *b, void *context) {
    const struct lane *one = a, *other = b;
    return COMPARE(lane_process(context, one), lane_process(context, other))
               ?: COMPARE(one->thread, other->thread);
}

static void fill_lanes(struct timeline *timeline) {
    const struct profile *profile = timeline->profile;
    const struct samples *samples = &profile->samples;
    size_t cpu = profile_cpu_event(profile), wait = profile_event_with(profile, ROLE_WAIT);
    AUTO_FREE double *scales = time_scales(profile, (uint8_t)cpu);
    AUTO(map_free) struct map numbers = {0};
    double total_ns = 0, count = 0;
    for (size_t i = 0; i < samples->len; i++) {
        if ((samples->event[i] != cpu && samples->event[i] != wait) ||
            !selection_filter_passes(timeline->selection, i))
            continue;
        const struct profile_thread *thread = &profile->threads.items[samples->thread[i]];
        struct lane *lane = cost_entry(&timeline->lanes, &numbers, thread->latest);
        lane->thread = thread->latest;
        struct moment moment = {
            .time = samples->time ? fmin((double)samples->time[i], 0x1p62) : 0,
            .ns = (float)profile_sample_weight(profile, i),
            .stack = samples->stack[i],
            .thread = thread->latest,
        };
        if (samples->event[i] == cpu)
            moment.ns *= (float)scales[profile->processes.items[thread->process].input];
        moment.ns = fminf(moment.ns, LONGEST_MOMENT_NS);
        if (samples->event[i] == wait) {
            vec_push(&lane->waits, moment);
            *(wait_is_preemption(timeline, &moment) ? &lane->preempted_ns : &lane->blocked_ns) +=
                (double)selection_amount(timeline->selection, i).weight;
            continue;
        }
        vec_push(&lane->samples, moment);
        total_ns += moment.ns;
        count++;
        timeline->scaling->has_timeline &= samples_count(samples, i) == 1;
    }
    timeline->period = fmin(fmax(total_ns / fmax(count, 1), 1), 1e12);
    vec_for_each (lane, &timeline->lanes) {
        put_in_order(&lane->samples);
        put_in_order(&lane->waits);
    }
    if (timeline->lanes.len)
        qsort_r(timeline->lanes.items, timeline->lanes.len, sizeof(struct lane), by_process,
                timeline);
}

static void timeline_free(struct timeline *timeline) {
    team_places_free(&timeline->places);
    free(timeline->activities);
    free(timeline->ranks);
    free(timeline->roles);
    free(timeline->has_workers);
    vec_for_each (lane, &timeline->lanes) {
        vec_free(&lane->samples);
        vec_free(&lane->waits);
    }
    vec_free(&timeline->lanes);
    map_free(&timeline->serial_numbers);
    map_free(&timeline->region_numbers);
}

/* An idle worker has no own code, so all of a runtime's are one site. */
static struct spin_site *spin_site_of(struct timeline *timeline, struct map *numbers,
                                      uint32_t stack) {
    const struct profile *profile = timeline->profile;
    enum activity activity = timeline->activities[stack];
    while (activity == ACTIVITY_IDLE &&
           team_place_of(&timeline->places, profile->stacks.items[stack].parent).is_worker)
        stack = profile->stacks.items[stack].parent;
    struct own_place own = telling_place(timeline, stack);
    uint64_t key = map_pair((uint32_t)(own.place - profile->places.items), activity);
    struct spin_site *site = cost_entry(&timeline->scaling->spins, numbers, key);
    site->cost.key = key;
    site->cost.place = *own.place;
    site->cost.place.function = team_host_of(&timeline->places, own.stack, own.place->function);
    site->activity = activity;
    if (site->cost.ns == 0 || site->in == own.place->function)
        site->in = own.callee && !profile->functions.items[own.callee - 1].kernel
                       ? own.callee - 1
                       : own.place->function;
    return site;
}

static uint64_t whole_ns(double ns) {
    return (uint64_t)fmin(fmax(ns + 0.5, 0), 0x1p62);
}

static void add_thread(struct timeline *timeline, const struct lane *lane, struct map *sites) {
    struct scaling *scaling = timeline->scaling;
    double ns[ACTIVITY_COUNT] = {0}, cpu_ns = 0, blocked_ns = lane->blocked_ns, since = 0;
    uint64_t last_key = MAP_NO_KEY;
    vec_for_each (sample, &lane->samples) {
        enum activity activity = timeline->activities[sample->stack];
        ns[activity] += sample->ns;
        cpu_ns += sample->ns;
        struct spin_site *site = activity ? spin_site_of(timeline, sites, sample->stack) : NULL;
        if (site && site->cost.key != last_key)
            since = sample->time - sample->ns;
        last_key = site ? site->cost.key : MAP_NO_KEY;
        if (site)
            site->cost.ns += sample->ns;
        if (site && scaling->has_timeline)
            cost_saw(&site->cost, since, sample->time);
    }
    if (!scaling->has_waits && scaling->has_timeline && lane->samples.len)
        blocked_ns = vec_last(&lane->samples)->time - lane->samples.items->time - cpu_ns;
    struct thread_time time = {
        .thread = lane->thread,
        .work_ns = whole_ns(ns[ACTIVITY_WORK]),
        .spin_ns = whole_ns(cpu_ns - ns[ACTIVITY_WORK]),
        .blocked_ns = whole_ns(blocked_ns),
        .preempted_ns = whole_ns(lane->preempted_ns),
    };
    scaling->work_ns += time.work_ns;
    scaling->spin_ns += time.spin_ns;
    scaling->mpi_wait_ns += whole_ns(ns[ACTIVITY_MPI_WAIT]);
    vec_push(&scaling->threads, time);
}

/* The most threads of one process that spin, or that have a fair part of its own work. That leaves
 * out the helpers of a runtime, and programs that only run one after another. */
static size_t find_width(struct timeline *timeline) {
    const struct profile *profile = timeline->profile;
    AUTO_FREE bool *is_own = memory_new(profile->stacks.len, sizeof *is_own);
    for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++) {
        const struct profile_frame *leaf = profile_leaf(profile, stack);
        is_own[stack] =
            is_own[profile->stacks.items[stack].parent] ||
            timeline->activities[stack] == ACTIVITY_IDLE ||
            timeline->ranks[profile_place(profile, leaf, leaf->place_count - 1)->function];
    }
    size_t width = 1;
    struct lanes process = {.end = timeline->lanes.items};
    while (process.end != timeline->lanes.items + timeline->lanes.len) {
        process = lanes_of_process(timeline, process.end);
        AUTO_VEC VEC(double) own_ns = {0};
        double most = 0;
        for (const struct lane *lane = process.first; lane < process.end; lane++) {
            double sum = 0;
            vec_for_each (sample, &lane->samples)
                sum += is_own[sample->stack] ? sample->ns : 0;
            vec_push(&own_ns, sum);
            most = fmax(most, sum);
        }
        uint32_t input = profile->processes.items[lane_process(timeline, process.first)].input;
        uint64_t cpus = profile->inputs.items[input].recording->run.cpus ?: UINT64_MAX;
        size_t busy = 0;
        vec_for_each (sum, &own_ns)
            busy += *sum > 0 && *sum * BUSY_ONE_IN >= most && busy < cpus;
        width = busy > width ? busy : width;
    }
    return width;
}

static double elapsed_in(const struct timeline *timeline, const struct input *input) {
    const time_range_vec *times = &timeline->selection->times;
    const struct usage *usage = &input->recording->usage;
    return (double)input_length(input, times) - (times->len ? 0 : (double)usage->paused_ns);
}

/* Ranks of one thread each are the threads of their job. Otherwise an input is a run of its own. */
static void judge_runs(struct timeline *timeline) {
    const struct profile *profile = timeline->profile;
    struct scaling *scaling = timeline->scaling;
    const struct lane *end = timeline->lanes.items + timeline->lanes.len;
    if (profile->shares_timeline && scaling->width == 1 && !scaling->has_teams) {
        scaling->runs = 1;
        scaling->elapsed_ns = (double)time_ranges_length(&timeline->selection->times,
                                                         profile_longest_duration(profile));
        find_serial_time(timeline, (struct lanes){.first = timeline->lanes.items, .end = end});
        return;
    }
    for (struct lanes run = {.end = timeline->lanes.items}; (run.first = run.end) != end;) {
        uint32_t input = profile->processes.items[lane_process(timeline, run.first)].input;
        while (run.end < end &&
               profile->processes.items[lane_process(timeline, run.end)].input == input)
            run.end++;
        scaling->runs++;
        scaling->elapsed_ns += fmax(elapsed_in(timeline, &profile->inputs.items[input]), 0);
        find_serial_time(timeline, run);
    }
}

/* Of anything that begins with a cost. */
static int most_costly_first(const void *a, const void *b) {
    const struct cost *one = a, *other = b;
    return COMPARE(other->ns, one->ns) ?: COMPARE(one->key, other->key);
}

static int busiest_first(const void *a, const void *b) {
    const struct thread_time *one = a, *other = b;
    return COMPARE(other->work_ns + other->spin_ns, one->work_ns + one->spin_ns)
               ?: COMPARE(one->thread, other->thread);
}

/* A filter on code or CPUs leaves holes in the threads' time that would pass for waits. */
static bool keeps_threads_whole(const struct selection *selection) {
    return !selection->stack_passes && !selection->cpu_passes &&
           (!selection->filtered || selection->thread_passes || selection->times.len);
}

void scaling_find(const struct selection *selection, struct scaling *scaling) {
    const struct profile *profile = selection->profile;
    uint64_t flags = profile->events.items[profile_cpu_event(profile)].info.flags;
    *scaling = (struct scaling){
        .has_waits = profile_has_waits(profile),
        .has_timeline = profile->samples.time && !(flags & (EVENT_NO_TIMES | EVENT_NO_COUNTS)) &&
                        keeps_threads_whole(selection),
    };
    AUTO(timeline_free)
    struct timeline timeline = {
        .profile = profile,
        .selection = selection,
        .places = {.profile = profile},
        .ranks = code_ranks(profile),
        .scaling = scaling,
    };
    timeline.activities = stack_activities(&timeline.places);
    fill_lanes(&timeline);
    AUTO(map_free) struct map sites = {0};
    vec_for_each (lane, &timeline.lanes)
        add_thread(&timeline, lane, &sites);
    scaling->has_timeline &= scaling->work_ns + scaling->spin_ns > 0;
    if (scaling->has_timeline) {
        scaling->width = find_width(&timeline);
        find_teams(&timeline);
        judge_runs(&timeline);
        find_awaited_ranks(&timeline);
    }
    vec_sort(&scaling->threads, busiest_first);
    vec_sort(&scaling->spins, most_costly_first);
    vec_sort(&scaling->serial, most_costly_first);
    vec_sort(&scaling->regions, most_costly_first);
    vec_sort(&scaling->awaited, most_costly_first);
}

void scaling_free(struct scaling *scaling) {
    vec_free(&scaling->threads);
    vec_free(&scaling->spins);
    vec_free(&scaling->serial);
    vec_free(&scaling->regions);
    vec_free(&scaling->awaited);
    vec_free(&scaling->ranks);
}

double scaling_speedup(const struct scaling *scaling, double saved_ns) {
    double saved = scaling_share_of_run(scaling, saved_ns);
    return saved < 1 ? 1 / (1 - saved) : NAN;
}

double scaling_serial_speedup(const struct scaling *scaling, double serial_ns) {
    double saved = fmin(serial_ns, scaling->elapsed_ns) * (1 - 1 / (double)scaling->width);
    return scaling->width > 1 ? scaling_speedup(scaling, saved) : NAN;
}

struct short_text rank_text(const struct profile *profile, uint32_t process) {
    const struct profile_process *of = &profile->processes.items[process];
    uint64_t rank = profile->inputs.items[of->input].recording->run.rank;
    struct short_text text;
    snprintf(text.text, sizeof text.text, "%s %" PRIu64, rank ? "rank" : "process",
             rank ? rank - 1 : of->pid);
    return text;
}
