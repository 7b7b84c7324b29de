#include "probes/waits/witnesses.h"

#include <sys/param.h>

#define FADE 0.5
#define FORGOTTEN 1e-6
#define DELAYED_PART 0.01   /* of a site's waits, into each longer class, on a busy machine */
#define HIGHEST_CHANCE 0.95 /* a poll can always fail */
#define NEXT_CLOSENESS 0.3  /* of a seen wait, to that of the one that is nearer by one */
#define FAR_CLOSENESS 0.001 /* of all the rest together */
/* A longer wait was missed for some other reason than its length, and need not be like the rest. */
#define LONGEST_OFTEN_MISSED (10 * MILLISECOND)

enum {
    UNIT_BITS = 11, /* lengths count in steps of about 2 microseconds */
    CLASS_BITS = 2,
    NEAR_CLASSES = 2,
    BITS_PER_STEP = 3, /* a claim falls to an eighth with each step that a shape differs by */
    STEPS_BEFORE_LIMIT = 2,
    WITNESS_LIMIT = 256,
    NEIGHBOURS = 4, /* on each side */
};

static uint8_t class_of(uint64_t ns) {
    uint64_t units = (ns >> UNIT_BITS) + (1 << CLASS_BITS);
    unsigned doublings = 63 - CLASS_BITS - (unsigned)__builtin_clzll(units);
    return (uint8_t)((doublings << CLASS_BITS) + (units >> doublings) - (1 << CLASS_BITS));
}

struct wait_shape wait_shape_of(uint64_t ns, uint64_t ns_before) {
    return (struct wait_shape){.length = class_of(ns),
                               .before =
                                   class_of(MIN(ns_before, LONGEST_OFTEN_MISSED)) >> CLASS_BITS};
}

static struct wait_witness *place_for_another(struct wait_witnesses *witnesses) {
    if (witnesses->kinds.len < WITNESS_LIMIT) {
        vec_push(&witnesses->kinds, (struct wait_witness){0});
        return vec_last(&witnesses->kinds);
    }
    struct wait_witness *faintest = witnesses->kinds.items;
    vec_for_each (witness, &witnesses->kinds)
        faintest = witness->recent < faintest->recent ? witness : faintest;
    return faintest;
}

/* A poll cannot see a thread that was woken and waits for a CPU, so on a busy machine waits of one
 * length differ in how long they were exposed. On average a poll comes half-way through that time.
 * One age says little, so the whole length stands in as a first guess. */
void wait_witnesses_add(struct wait_witnesses *witnesses, struct seen_wait wait) {
    struct wait_shape shape = wait_shape_of(wait.length, wait.length_before);
    struct wait_poll poll = wait.poll;
    struct wait_witness *own = NULL;
    vec_for_each (witness, &witnesses->kinds)
        if (witness->shape.length == shape.length && witness->shape.before == shape.before &&
            wait_sites_equal(witness->site, wait.site))
            own = witness;
    if (!own) {
        own = place_for_another(witnesses);
        *own = (struct wait_witness){.site = wait.site,
                                     .shape = shape,
                                     .surely_polled = UINT8_MAX,
                                     .exposed = (double)MIN(wait.length, poll.gap),
                                     .gaps = (double)poll.gap};
    }
    if (poll.gap && class_of(poll.gap) < own->surely_polled)
        own->surely_polled = class_of(poll.gap);
    own->recent++;
    own->exposed += 2 * (double)MIN(poll.age, poll.gap);
    own->gaps += (double)poll.gap;
    own->time = wait.start;
    vec_push(&witnesses->latest, *own);
    witnesses->has_news = true;
}

static int steps_apart(uint8_t a, uint8_t b) {
    return a > b ? a - b : b - a;
}

static double likeness(int steps) {
    return 1 / (double)(UINT64_C(1) << MIN(steps * BITS_PER_STEP, 60));
}

/* For how many unseen waits of that shape one seen wait stands, relative to others. Never 0.
 *
 * A wait that was not seen although it outlasted the gap between polls was probably a shorter one,
 * after which the thread got no CPU. */
static double claim_of(const struct wait_witness *witness, struct wait_shape shape) {
    double missed = 1;
    if (witness->exposed > 0)
        missed = 1 / MIN(witness->exposed / witness->gaps, HIGHEST_CHANCE) - 1;
    double by_length = likeness(steps_apart(witness->shape.length, shape.length));
    if (shape.length > witness->shape.length && shape.length > witness->surely_polled)
        by_length += DELAYED_PART;
    int steps = steps_apart(witness->shape.before, shape.before);
    return missed * by_length * likeness(MIN(steps, STEPS_BEFORE_LIMIT));
}

/* A draw among candidates that come one by one, each with a weight. */
struct lottery {
    struct wait_shape shape;
    bool any_length;
    const struct wait_witness *winner;
    double total;
    uint64_t random;
};

static void enter(struct lottery *lottery, const struct wait_witness *witness, double weight) {
    if (!lottery->any_length &&
        steps_apart(witness->shape.length, lottery->shape.length) > NEAR_CLASSES &&
        MAX(witness->shape.length, lottery->shape.length) >= class_of(LONGEST_OFTEN_MISSED))
        return;
    weight *= claim_of(witness, lottery->shape);
    lottery->total += weight;
    lottery->random = hash_u64(lottery->random + 1);
    if ((double)(lottery->random >> 40) / (1 << 24) * lottery->total <= weight)
        lottery->winner = witness;
}

const struct wait_site *wait_witnesses_choose(const struct wait_witnesses *witnesses,
                                              uint64_t start, struct wait_shape shape,
                                              bool any_length) {
    struct lottery lottery = {.shape = shape, .any_length = any_length, .random = start};
    size_t after = vec_upper_bound(&witnesses->latest, time, start);
    bool has_like = false;
    double closeness = 1;
    for (size_t rank = 0; rank < NEIGHBOURS; rank++, closeness *= NEXT_CLOSENESS) {
        const size_t sides[] = {after - 1 - rank, after + rank}; /* the first may wrap */
        for (size_t i = 0; i < ARRAY_LEN(sides); i++) {
            if (sides[i] >= witnesses->latest.len)
                continue;
            const struct wait_witness *neighbour = &witnesses->latest.items[sides[i]];
            has_like |= neighbour->shape.length == shape.length;
            enter(&lottery, neighbour, closeness);
        }
    }
    if (!has_like) {
        double all = 0;
        vec_for_each (witness, &witnesses->kinds)
            all += witness->recent;
        vec_for_each (witness, &witnesses->kinds)
            enter(&lottery, witness, FAR_CLOSENESS * witness->recent / all);
    }
    return lottery.winner ? &lottery.winner->site : NULL;
}

bool wait_witnesses_are_near(const struct wait_witnesses *witnesses, struct wait_shape shape) {
    vec_for_each (witness, &witnesses->kinds)
        if (steps_apart(witness->shape.length, shape.length) <= NEAR_CLASSES)
            return true;
    return false;
}

void wait_witnesses_fade(struct wait_witnesses *witnesses, uint64_t time) {
    size_t past = vec_upper_bound(&witnesses->latest, time, time);
    if (past > NEIGHBOURS) {
        witnesses->latest.len -= past - NEIGHBOURS;
        memmove(witnesses->latest.items, witnesses->latest.items + past - NEIGHBOURS,
                witnesses->latest.len * sizeof *witnesses->latest.items);
    }
    if (!witnesses->has_news)
        return;
    witnesses->has_news = false;
    size_t kept = 0;
    vec_for_each (witness, &witnesses->kinds)
        if ((witness->recent *= FADE) > FORGOTTEN)
            witnesses->kinds.items[kept++] = *witness;
    witnesses->kinds.len = kept;
}

void wait_witnesses_free(struct wait_witnesses *witnesses) {
    vec_free(&witnesses->kinds);
    vec_free(&witnesses->latest);
}
