#include "analysis/waits/wakers.h"

#include "base/clock.h"

#include <math.h>
#include <sys/param.h>

/* A moment counts for half at these distances from the end of a wait. A woken thread may have to
 * wait for a CPU, so the end can come well after the moment, but hardly before it. */
#define HALF_BEFORE (300.0 * MICROSECOND)
#define HALF_AFTER (100.0 * MICROSECOND)
#define FARTHEST (20 * MILLISECOND)
#define SAMPLED_WEIGHT 0.6 /* of a moment that is known only to within the time between samples */
/* The least score. Somebody must have released a lock, but other waits also end by timeouts and
 * from outside. */
#define LEAST_FOR_LOCK 0.0005
#define LEAST_FOR_OTHERS 0.08

enum {
    SUSPECTS_BEFORE = 10,
    SUSPECTS_AFTER = 5,
};

enum moment_kind {
    MOMENT_RESUMES,
    MOMENT_BLOCKS,
    MOMENT_LEAVES_FUNCTION,
    MOMENT_ENDS,
};

/* How near to the user's own code a thread was ever seen. */
enum standing {
    SEEN_IN_NEITHER,
    SEEN_IN_LIBRARY, /* one in the runtime's language */
    SEEN_IN_OWN_CODE,
};

struct moment {
    uint64_t time;
    uint64_t since; /* when its thread last came out of a wait */
    uint32_t doubt; /* it may lie so much earlier or later */
    uint32_t lane, sort;
    enum moment_kind kind;
};

/* Of one input. Moments and waits are sorted by their kind and their place in the code. */
struct inquiry {
    struct history *history;
    VEC(struct moment) moments;
    DICT(uint32_t) sort_numbers;
    struct map sorts_by_stack;
    u32_vec counts;       /* by sort */
    struct map support;   /* by a sort of wait and one of moment: the sum of their closeness */
    struct map standings; /* by lane */
};

static void inquiry_free(struct inquiry *inquiry) {
    vec_free(&inquiry->moments);
    dict_free(&inquiry->sort_numbers);
    map_free(&inquiry->sorts_by_stack);
    vec_free(&inquiry->counts);
    map_free(&inquiry->support);
    map_free(&inquiry->standings);
}

/* The caller is a part of the place, since a helper may serve the waker and a bystander alike. */
static uint32_t sort_of(struct inquiry *inquiry, enum moment_kind kind, uint32_t stack) {
    struct map_entry *known = map_insert(&inquiry->sorts_by_stack, map_pair(kind, stack), NULL);
    if (!known->value) {
        const struct wait_row *row = history_row(inquiry->history, stack, NULL);
        bool added;
        uint32_t *sort = dict_insert(
            &inquiry->sort_numbers, &added, KEY_NUMBERS(kind, row->function, row->purpose),
            key_text(row->callers[0] ? row->callers[0] : ""), key_text(row->lock));
        if (added) {
            *sort = (uint32_t)inquiry->counts.len;
            vec_push(&inquiry->counts, 0);
        }
        known->value = 1 + (uint64_t)*sort;
    }
    return (uint32_t)known->value - 1;
}

static void add_moment(struct inquiry *inquiry, struct moment moment, uint32_t stack) {
    moment.sort = sort_of(inquiry, moment.kind, stack);
    inquiry->counts.items[moment.sort]++;
    vec_push(&inquiry->moments, moment);
}

/* Those among the lane's samples from `*next` on that come before `until`. */
static void add_sampled_moments(struct inquiry *inquiry, struct moment moment, size_t *next,
                                uint64_t until) {
    const past_sample_vec *samples = &inquiry->history->lanes.items[moment.lane].samples;
    moment.kind = MOMENT_LEAVES_FUNCTION;
    for (; *next + 1 < samples->len && samples->items[*next].time < until; ++*next) {
        const struct past_sample *sample = &samples->items[*next];
        if (sample[1].time > until || sort_of(inquiry, moment.kind, sample->stack) ==
                                          sort_of(inquiry, moment.kind, sample[1].stack))
            continue;
        moment.doubt = (uint32_t)MIN(sample->ns, FARTHEST) / 2;
        moment.time = sample->time + moment.doubt;
        add_moment(inquiry, moment, sample->stack);
    }
}

static void add_moments(struct inquiry *inquiry, uint32_t number) {
    const struct past_thread *lane = &inquiry->history->lanes.items[number];
    struct moment moment = {.lane = number, .since = lane->life.from};
    size_t next_sample = 0;
    vec_for_each (wait, &lane->waits) {
        if (!wait_is_blocked(wait))
            continue;
        add_sampled_moments(inquiry, moment, &next_sample, wait->from);
        moment.kind = MOMENT_BLOCKS;
        moment.time = wait->from;
        add_moment(inquiry, moment, wait->stack);
        moment.kind = MOMENT_RESUMES;
        moment.time = moment.since = wait->to;
        if (wait->to < lane->life.to)
            add_moment(inquiry, moment, wait->stack);
    }
    add_sampled_moments(inquiry, moment, &next_sample, TIME_NO_END);
    moment.kind = MOMENT_ENDS;
    moment.time = lane->life.to;
    if (moment.since < lane->life.to)
        add_moment(inquiry, moment, STACK_WHOLE);
}

static enum standing standing_of(struct history *history, const struct past_thread *lane) {
    enum standing standing = SEEN_IN_NEITHER;
    for (size_t i = 0; i < lane->waits.len + lane->samples.len; i++) {
        const struct wait_row *row =
            i < lane->waits.len
                ? lane->waits.items[i].row
                : history_row(history, lane->samples.items[i - lane->waits.len].stack, NULL);
        if (!wait_row_is_of_program(&history->reader, row))
            continue;
        if (wait_reader_is_own(&history->reader, row->function))
            return SEEN_IN_OWN_CODE;
        standing = SEEN_IN_LIBRARY;
    }
    return standing;
}

/* A runtime's own threads, such as a JVM's compilers or its handler of references, do not hold the
 * locks that the program's threads wait for. */
static bool may_have_ended(const struct inquiry *inquiry, const struct past_wait *wait,
                           uint32_t lane) {
    return !wait->row->is_lock_a_class || map_find(&inquiry->standings, lane)->value >=
                                              map_find(&inquiry->standings, wait->lane)->value;
}

/* A waker runs before those whom it wakes. Any slack here would let two threads that were woken at
 * once be taken for each other's wakers. */
static double closeness(const struct past_wait *wait, const struct moment *moment) {
    if (moment->lane == wait->lane || moment->since >= wait->to ||
        moment->time + moment->doubt < wait->from)
        return 0;
    bool is_before = moment->time <= wait->to;
    uint64_t distance = is_before ? wait->to - moment->time : moment->time - wait->to;
    if (distance > FARTHEST)
        return 0;
    distance -= MIN(distance, moment->doubt);
    return (moment->doubt ? SAMPLED_WEIGHT : 1) /
           (1 + (double)distance / (is_before ? HALF_BEFORE : HALF_AFTER));
}

struct suspect {
    const struct moment *moment;
    double closeness;
};

/* The closest moment of each sort. Returns how many there are. */
static size_t find_suspects(const struct inquiry *inquiry, const struct past_wait *wait,
                            struct suspect suspects[SUSPECTS_BEFORE + SUSPECTS_AFTER]) {
    size_t count = 0, after = vec_upper_bound(&inquiry->moments, time, wait->to);
    size_t end = MIN(after + SUSPECTS_AFTER, inquiry->moments.len);
    for (size_t i = after - MIN(after, SUSPECTS_BEFORE); i < end; i++) {
        struct suspect suspect = {.moment = &inquiry->moments.items[i]};
        if (!may_have_ended(inquiry, wait, suspect.moment->lane))
            continue;
        suspect.closeness = closeness(wait, suspect.moment);
        size_t at = 0;
        while (at < count && suspects[at].moment->sort != suspect.moment->sort)
            at++;
        if (suspect.closeness > (at < count ? suspects[at].closeness : 0)) {
            suspects[at] = suspect;
            count += at == count;
        }
    }
    return count;
}

enum {
    SUPPORT_UNIT = 1 << 16
};

static void weigh_evidence(struct inquiry *inquiry, const struct past_wait *wait) {
    struct suspect suspects[SUSPECTS_BEFORE + SUSPECTS_AFTER];
    uint32_t sort = sort_of(inquiry, MOMENT_BLOCKS, wait->stack);
    for (size_t left = find_suspects(inquiry, wait, suspects); left--;)
        map_insert(&inquiry->support, map_pair(sort, suspects[left].moment->sort), NULL)->value +=
            (uint64_t)(suspects[left].closeness * SUPPORT_UNIT);
}

static void choose_waker(struct inquiry *inquiry, struct past_wait *wait) {
    struct suspect suspects[SUSPECTS_BEFORE + SUSPECTS_AFTER];
    uint32_t sort = sort_of(inquiry, MOMENT_BLOCKS, wait->stack);
    double best = wait->row->kind == WAIT_LOCK ? LEAST_FOR_LOCK : LEAST_FOR_OTHERS;
    for (size_t left = find_suspects(inquiry, wait, suspects); left--;) {
        const struct moment *moment = suspects[left].moment;
        double support =
            (double)map_find(&inquiry->support, map_pair(sort, moment->sort))->value / SUPPORT_UNIT;
        double score = suspects[left].closeness * support / inquiry->counts.items[sort] *
                       fmin(1, support / inquiry->counts.items[moment->sort]);
        if (score > best) {
            best = score;
            wait->waker = moment->lane;
            wait->basis = WAKER_GUESSED;
        }
    }
}

static bool lacks_waker(const struct past_thread *lane, const struct past_wait *wait) {
    return wait->basis == WAKER_UNKNOWN && wait_is_blocked(wait) &&
           wait->row->cause != CAUSE_SLEEP && wait->to < lane->life.to;
}

static int earlier_first(const void *a, const void *b) {
    const struct moment *one = a, *other = b;
    return COMPARE(one->time, other->time) ?: COMPARE(one->lane, other->lane)
                                           ?: COMPARE(one->kind, other->kind);
}

/* The lanes of one input lie side by side. */
static void infer_within(struct history *history, uint32_t first, uint32_t end) {
    AUTO(inquiry_free) struct inquiry inquiry = {.history = history};
    for (uint32_t lane = first; lane < end; lane++) {
        add_moments(&inquiry, lane);
        map_insert(&inquiry.standings, lane, NULL)->value =
            standing_of(history, &history->lanes.items[lane]);
    }
    vec_sort(&inquiry.moments, earlier_first);
    const struct past_thread *lanes = history->lanes.items;
    for (const struct past_thread *lane = lanes + first; lane < lanes + end; lane++)
        vec_for_each (wait, &lane->waits)
            if (wait_is_blocked(wait) && wait->row->cause != CAUSE_SLEEP)
                weigh_evidence(&inquiry, wait);
    for (const struct past_thread *lane = lanes + first; lane < lanes + end; lane++) {
        vec_for_each (wait, &lane->waits)
            if (lacks_waker(lane, wait))
                choose_waker(&inquiry, wait);
    }
}

void wakers_infer(struct history *history) {
    const struct past_thread *lanes = history->lanes.items;
    for (uint32_t first = 0, end = 0; history->has_waits && first < history->lanes.len;
         first = end) {
        while (end < history->lanes.len && lanes[end].input == lanes[first].input)
            end++;
        if (end - first > 1)
            infer_within(history, first, end);
    }
}
