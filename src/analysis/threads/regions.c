/* The parallel regions of a process that uses OpenMP: how long they last, and how evenly their work
 * is shared.
 *
 * A leader is always either in a region or in serial code, so its time splits in two. Its samples
 * tell that for the time that it ran. For the time between, when it slept at a barrier or was
 * preempted, the workers' samples show whether a region was going on. Work is measured in CPU time,
 * which preemption does not change. */
#include "analysis/threads/timeline.h"

#define NO_REGION UINT32_MAX

/* In periods: how far sampling alone can put the busiest thread above the mean of one pass. */
#define NOISE_OF_A_PASS 2.5
/* In periods: a gap that is too short to be a preemption, and how near a region makes it a sleep.
 */
#define SHORT_GAP 3.0
#define NEAR 4.0

enum {
    TALLY_LIMIT = 1 << 24 /* threads times regions of one process; further regions are left out */
};

/* The threads of one process in one region. */
struct tally {
    uint32_t region;
    double *work_ns;   /* by lane; negative for one that was never in the region */
    double *pooled_ns; /* likewise, of the passes that were too short to judge singly */
    double critical_ns;
    double delay_ns; /* what preemption added to the excess of the passes that were judged singly */
    size_t threads;
    bool has_body; /* or else it was some other call of the runtime */
};

struct team {
    struct timeline *timeline;
    struct lanes lanes;
    size_t lane_count;
    /* Each sample of a leader, and each that a worker had in a region; `thread` is the lane. */
    moment_vec moments;
    moment_vec signs; /* what shows that a region was going on, besides a leader's samples */
    VEC(struct tally) tallies;
    struct map tally_numbers; /* by region */
};

static void team_free(struct team *team) {
    vec_free(&team->moments);
    vec_free(&team->signs);
    vec_for_each (tally, &team->tallies) {
        free(tally->work_ns);
        free(tally->pooled_ns);
    }
    vec_free(&team->tallies);
    map_free(&team->tally_numbers);
}

static bool is_in_region(struct timeline *timeline, uint32_t stack) {
    struct team_place place = team_place_of(&timeline->places, stack);
    return place.is_openmp && (place.call || place.first_body);
}

/* A region is known by the line that begins it, or by its body if no leader was seen there. */
static uint32_t region_of(struct timeline *timeline, uint32_t stack) {
    if (!is_in_region(timeline, stack))
        return NO_REGION;
    const struct profile *profile = timeline->profile;
    struct team_place team = team_place_of(&timeline->places, stack);
    const struct profile_frame *frame = profile_leaf(profile, team.call ?: team.first_body);
    struct place place = *profile_place(profile, frame, team.call ? 0 : frame->place_count - 1);
    if (!team.call)
        place.line = profile->functions.items[place.function].line;
    uint64_t key =
        map_pair(place.function, place.line ?: (uint32_t)(team.call ? frame->offset : 0));
    struct scaling *scaling = timeline->scaling;
    struct parallel_region *region = cost_entry(&scaling->regions, &timeline->region_numbers, key);
    region->cost.key = key;
    region->cost.place = place;
    return (uint32_t)(region - scaling->regions.items);
}

/* Whether a stack surely is outside all regions. One that is cut off may be in one. */
static bool is_serial(struct timeline *timeline, uint32_t stack) {
    struct team_place place = team_place_of(&timeline->places, stack);
    return place.is_whole && place.layer != LAYER_SYSTEM && !place.is_worker &&
           !is_in_region(timeline, stack);
}

enum role {
    OUTSIDER,
    WORKER,
    LEADER,
};

/* From the whole run, since a range of time may show only the leader of a team. */
void find_teams(struct timeline *timeline) {
    const struct profile *profile = timeline->profile;
    const bool *passes = timeline->selection->thread_passes;
    AUTO_FREE bool *runs_serial_code = memory_new(profile->threads.len, sizeof *runs_serial_code);
    timeline->roles = memory_new(profile->threads.len, 1);
    timeline->has_workers = memory_new(profile->processes.len, sizeof *timeline->has_workers);
    if (!profile_has_runtimes(&timeline->places))
        return;
    for (size_t i = 0, cpu = profile_cpu_event(profile); i < profile->samples.len; i++) {
        uint32_t stack = profile->samples.stack[i], named = profile->samples.thread[i];
        if (profile->samples.event[i] != cpu || (passes && !passes[named]))
            continue;
        uint32_t thread = profile->threads.items[named].latest;
        struct team_place place = team_place_of(&timeline->places, stack);
        if (is_in_region(timeline, stack) || (place.is_worker && place.is_openmp))
            timeline->roles[thread] = WORKER;
        runs_serial_code[thread] |= is_serial(timeline, stack);
    }
    for (size_t i = 0; i < profile->threads.len; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        bool is_main = thread->tid == profile->processes.items[thread->process].pid;
        if (timeline->roles[i] == WORKER && (runs_serial_code[i] || is_main))
            timeline->roles[i] = LEADER;
        timeline->has_workers[thread->process] |= timeline->roles[i] == WORKER;
        timeline->scaling->has_teams |= timeline->roles[i] == WORKER;
    }
}

/* By lane. The caller frees them. */
static uint8_t *roles_of(const struct timeline *timeline, struct lanes lanes) {
    size_t count = (size_t)(lanes.end - lanes.first);
    uint8_t *roles = memory_new(count, 1);
    for (size_t i = 0; i < count; i++)
        roles[i] = timeline->roles[lanes.first[i].thread];
    /* A leader that has no share of the work, and sleeps at barriers, is never seen in a region. */
    const struct profile_thread *first = &timeline->profile->threads.items[lanes.first->thread];
    if (!memchr(roles, LEADER, count) &&
        first->tid == timeline->profile->processes.items[first->process].pid)
        roles[0] = LEADER;
    return roles;
}

static void gather(struct team *team, const uint8_t *roles) {
    struct timeline *timeline = team->timeline;
    for (uint32_t i = 0; i < team->lane_count; i++) {
        const struct lane *lane = &team->lanes.first[i];
        vec_for_each (sample, &lane->samples) {
            bool is_inside = roles[i] != OUTSIDER && is_in_region(timeline, sample->stack);
            struct moment moment = *sample;
            moment.thread = i;
            if (is_inside || (roles[i] == LEADER && is_serial(timeline, sample->stack)))
                vec_push(&team->moments, moment);
            moment.time -= moment.ns / 2;
            if (is_inside && roles[i] == WORKER)
                vec_push(&team->signs, moment);
        }
        vec_for_each (wait, &lane->waits)
            if (roles[i] != OUTSIDER && is_in_region(timeline, wait->stack))
                vec_push(&team->signs, *wait);
    }
    vec_sort(&team->moments, moment_order);
    vec_sort(&team->signs, moment_order);
}

/* What the signs show of a stretch of time. */
struct evidence {
    uint32_t stack;  /* of a sign in or near it, or 0 */
    double from, to; /* the part from the first sign in it to the last; empty without any */
};

static struct evidence evidence_between(const struct team *team, double from, double to) {
    const moment_vec *signs = &team->signs;
    double period = team->timeline->period;
    struct evidence evidence = {.from = to, .to = from};
    for (size_t i = vec_upper_bound(signs, time, from - NEAR * period);
         i < signs->len && signs->items[i].time < to + NEAR * period; i++) {
        const struct moment *sign = &signs->items[i];
        double middle = sign->time + sign->ns / 2;
        bool is_within = middle > from && middle < to;
        if (is_within || !evidence.stack)
            evidence.stack = sign->stack;
        if (is_within) {
            evidence.from = fmax(fmin(evidence.from, sign->time), from);
            evidence.to = fmin(fmax(evidence.to, sign->time + sign->ns), to);
        }
        /* Of a large team, the signs before a short stretch need not all be read. */
        size_t near = middle <= from ? vec_upper_bound(signs, time, from - period) : 0;
        if (near > i)
            i = near - 1;
        else if (middle >= to && sign->time >= to)
            break;
    }
    return evidence;
}

struct leader_walk {
    struct team *team;
    struct occupancy *occupancy;
    uint32_t thread;
};

/* Books time of the leader by the stack that stands for it. */
static void book(const struct leader_walk *walk, uint32_t stack, double from, double to,
                 double ns) {
    struct timeline *timeline = walk->team->timeline;
    uint32_t region = region_of(timeline, stack);
    if (region != NO_REGION)
        timeline->scaling->regions.items[region].elapsed_ns += ns;
    if (region != NO_REGION || timeline->activities[stack] == ACTIVITY_WORK)
        occupancy_add(walk->occupancy, walk->thread, region == NO_REGION ? stack : 0, from, to, ns);
}

/* The time between two samples beyond what they stand for. It can be a little less than none. */
static void book_gap(const struct leader_walk *walk, struct moment one, struct moment next) {
    struct timeline *timeline = walk->team->timeline;
    double from = one.time + one.ns / 2, to = next.time - next.ns / 2;
    bool was_inside = is_in_region(timeline, one.stack);
    bool is_inside = is_in_region(timeline, next.stack);
    struct evidence seen = evidence_between(walk->team, one.time, next.time);
    uint32_t inside = was_inside ? one.stack : is_inside ? next.stack : seen.stack;
    if (next.time - one.time < SHORT_GAP * timeline->period) {
        book(walk, inside ?: one.stack, one.time, next.time, to - from);
        return;
    }
    /* A change that nothing dates is put in the middle. */
    double begins = seen.from, ends = seen.to;
    if (begins >= ends)
        begins = ends = was_inside == is_inside ? to : (from + to) / 2;
    else if (!was_inside)
        begins = (from + begins) / 2;
    begins = fmin(fmax(begins, from), to);
    /* After the last worker, a leader that slept must be woken and get a CPU. */
    ends = ends > begins || was_inside ? to : fmin(fmax(ends, begins), to);
    book(walk, one.stack, from, begins, begins - from);
    book(walk, seen.from < seen.to ? seen.stack : one.stack, begins, ends, ends - begins);
    book(walk, next.stack, ends, to, to - ends);
}

/* Where the selection's range of time cuts a gap in two, the part within it goes on from a sample,
 * or leads up to one. */
static void book_to_edge(const struct leader_walk *walk, struct moment moment, bool is_forwards) {
    const struct timeline *timeline = walk->team->timeline;
    const struct profile *profile = timeline->profile;
    const time_range_vec *times = &timeline->selection->times;
    size_t begun = vec_upper_bound(times, from, (uint64_t)moment.time);
    if (!begun || !moment.stack)
        return;
    const struct input *input =
        &profile->inputs
             .items[profile->processes.items[profile->threads.items[walk->thread].process].input];
    uint64_t time = is_forwards ? times->items[begun - 1].to : times->items[begun - 1].from;
    struct moment edge = {.time = (double)time, .stack = moment.stack};
    if (time > input->start_ns && time - input->start_ns < input->recording->usage.duration_ns &&
        fabs(edge.time - moment.time) <= LONGEST_PREEMPTION_NS)
        book_gap(walk, is_forwards ? moment : edge, is_forwards ? edge : moment);
}

static void follow_leader(struct team *team, const struct lane *lane, struct occupancy *occupancy) {
    struct timeline *timeline = team->timeline;
    struct leader_walk walk = {.team = team, .occupancy = occupancy, .thread = lane->thread};
    struct moment last = {0};
    vec_for_each (sample, &lane->samples) {
        struct moment moment = *sample;
        double from = moment.time - moment.ns / 2, to = moment.time + moment.ns / 2;
        if (!is_serial(timeline, moment.stack) && !is_in_region(timeline, moment.stack)) {
            struct evidence seen = evidence_between(team, from, to);
            moment.stack = seen.from < seen.to ? seen.stack : moment.stack;
        }
        if (last.stack && lane_bridges(timeline, lane, &last, &moment)) {
            book_gap(&walk, last, moment);
        } else if (timeline->selection->times.len) {
            book_to_edge(&walk, last, true);
            book_to_edge(&walk, moment, false);
        } else {
            /* It was blocked for long, which is serial only if it did work. */
            struct evidence seen = evidence_between(team, last.stack ? last.time : from, from);
            if (seen.from < seen.to)
                book(&walk, seen.stack, seen.from, seen.to, seen.to - seen.from);
        }
        book(&walk, moment.stack, from, to, moment.ns);
        last = moment;
    }
    book_to_edge(&walk, last, true);
}

/* NULL for NO_REGION, and past the limit. */
static struct tally *tally_of(struct team *team, uint32_t region) {
    if (region == NO_REGION || (team->tallies.len > TALLY_LIMIT / team->lane_count &&
                                !map_find(&team->tally_numbers, region)))
        return NULL;
    struct tally *tally = cost_entry(&team->tallies, &team->tally_numbers, region);
    if (tally->work_ns)
        return tally;
    tally->region = region;
    tally->work_ns = memory_new(team->lane_count, sizeof(double));
    tally->pooled_ns = memory_new(team->lane_count, sizeof(double));
    for (size_t i = 0; i < team->lane_count; i++)
        tally->work_ns[i] = -1;
    return tally;
}

static void join_tally(struct tally *tally, size_t lane) {
    tally->threads += tally->work_ns[lane] < 0;
    tally->work_ns[lane] = fmax(tally->work_ns[lane], 0);
}

static double work_in(const struct team *team, const struct moment *moment) {
    return team->timeline->activities[moment->stack] == ACTIVITY_WORK ? moment->ns : 0;
}

/* A runtime also calls the C library. Linked statically, that looks like the program's code, but
 * has plain names and no source. So such a function needs another sign that a region had begun. */
static bool shows_body(struct timeline *timeline, uint32_t stack, enum role role) {
    const struct profile *profile = timeline->profile;
    struct team_place place = team_place_of(&timeline->places, stack);
    if (!place.first_body)
        return false;
    if (place.has_forked || (place.call && role == WORKER))
        return true;
    const struct profile_frame *frame = profile_leaf(profile, place.first_body);
    const struct profile_function *body =
        &profile->functions.items[profile_place(profile, frame, frame->place_count - 1)->function];
    return body->file || body->unnamed ||
           name_is_outlined(profile_string(profile, body->plain_name));
}

/* A sole leader is in every region, whether or not it was seen there. */
static void count_work(struct team *team, const uint8_t *roles) {
    const uint8_t *leader = memchr(roles, LEADER, team->lane_count);
    if (leader && memchr(leader + 1, LEADER, team->lane_count - (size_t)(leader + 1 - roles)))
        leader = NULL;
    vec_for_each (moment, &team->moments) {
        uint32_t region = region_of(team->timeline, moment->stack);
        struct tally *tally = tally_of(team, region);
        if (!tally)
            continue;
        join_tally(tally, leader ? (size_t)(leader - roles) : moment->thread);
        join_tally(tally, moment->thread);
        tally->has_body =
            tally->has_body || shows_body(team->timeline, moment->stack, roles[moment->thread]);
        tally->work_ns[moment->thread] += work_in(team, moment);
        team->timeline->scaling->regions.items[region].spin_ns +=
            moment->ns - work_in(team, moment);
    }
}

/* One pass through a region. If it is clearly uneven, its busiest thread counts, so that the slow
 * thread may be another one each time. `scratch` is by lane, and is all 0 before and after. */
static void judge_pass(struct team *team, uint32_t region, const struct moment *first,
                       const struct moment *end, double *scratch) {
    struct tally *tally = tally_of(team, region);
    uint32_t busiest = first->thread;
    double sum = 0, busiest_cpu = 0;
    for (const struct moment *moment = first; moment < end; moment++) {
        scratch[moment->thread] += work_in(team, moment);
        busiest = scratch[moment->thread] > scratch[busiest] ? moment->thread : busiest;
        sum += work_in(team, moment);
    }
    double excess = scratch[busiest] - sum / (double)tally->threads;
    bool is_uneven = excess > NOISE_OF_A_PASS * team->timeline->period;
    tally->critical_ns += is_uneven ? scratch[busiest] : 0;
    double length = first->ns;
    for (const struct moment *moment = first; moment < end; moment++) {
        if (moment > first && timeline_bridges(team->timeline, moment - 1, moment))
            length += moment->time - moment[-1].time;
        busiest_cpu += moment->thread == busiest ? moment->ns : 0;
        tally->pooled_ns[moment->thread] += is_uneven ? 0 : scratch[moment->thread];
        scratch[moment->thread] = 0;
    }
    tally->delay_ns += is_uneven ? excess * fmax(length / busiest_cpu - 1, 0) : 0;
    cost_saw(&team->timeline->scaling->regions.items[region].cost, first->time - first->ns,
             end[-1].time);
}

static void judge_passes(struct team *team) {
    AUTO_FREE double *scratch = memory_new(team->lane_count, sizeof *scratch);
    const struct moment *end = team->moments.items + team->moments.len;
    for (const struct moment *first = team->moments.items, *next; first != end; first = next) {
        uint32_t region = region_of(team->timeline, first->stack);
        for (next = first + 1; next < end && region_of(team->timeline, next->stack) == region;)
            next++;
        if (tally_of(team, region))
            judge_pass(team, region, first, next, scratch);
    }
}

static void add_tally(const struct team *team, const struct tally *tally) {
    struct parallel_region *region = &team->timeline->scaling->regions.items[tally->region];
    double sum = 0, most_pooled = 0;
    for (size_t i = 0; i < team->lane_count; i++) {
        double ns = tally->work_ns[i];
        if (ns < 0)
            continue;
        sum += ns;
        most_pooled = fmax(most_pooled, tally->pooled_ns[i]);
        region->least_ns = region->threads ? fmin(region->least_ns, ns) : ns;
        if (ns >= region->most_ns)
            region->busiest = team->lanes.first[i].thread;
        region->most_ns = fmax(region->most_ns, ns);
        region->threads = tally->threads > region->threads ? tally->threads : region->threads;
    }
    double critical = tally->critical_ns + most_pooled;
    region->work_ns += sum;
    region->critical_ns += critical;
    double excess = fmax(critical - sum / (double)tally->threads, 0);
    region->excess_ns += excess;
    region->cost.ns += excess + tally->delay_ns;
    /* At worst the count of a thread's samples varies as a Poisson count does. */
    region->is_beyond_noise =
        region->excess_ns > 2 * sqrt(region->critical_ns * team->timeline->period);
    region->elapsed_ns = fmax(region->elapsed_ns, region->critical_ns);
}

void find_regions(struct timeline *timeline, struct lanes process, struct occupancy *occupancy,
                  bool *is_in_team) {
    if (!timeline->has_workers[lane_process(timeline, process.first)])
        return;
    AUTO_FREE uint8_t *roles = roles_of(timeline, process);
    AUTO(team_free)
    struct team team = {.timeline = timeline,
                        .lanes = process,
                        .lane_count = (size_t)(process.end - process.first)};
    gather(&team, roles);
    for (size_t i = 0; i < team.lane_count; i++) {
        is_in_team[i] = roles[i] != OUTSIDER;
        if (roles[i] == LEADER)
            follow_leader(&team, &process.first[i], occupancy);
    }
    count_work(&team, roles);
    judge_passes(&team);
    vec_for_each (tally, &team.tallies)
        if (tally->has_body)
            add_tally(&team, tally);
}
