#include "probes/waits/witnesses.h"

#define FADE 0.5
#define FORGOTTEN 1e-6
#define DELAYED_PART 0.01   /* of a site's waits, into each longer class, on a busy machine */
#define HIGHEST_CHANCE 0.95 /* a poll can always fail */

enum {
    UNIT_BITS = 11, /* lengths count in steps of about 2 microseconds */
    CLASS_BITS = 2,
    NEAR_CLASSES = 2,
    BITS_PER_STEP = 3, /* a claim falls to an eighth with each step that a shape differs by */
    STEPS_BEFORE_LIMIT = 2,
    WITNESS_LIMIT = 256,
};

static uint8_t class_of(uint64_t ns) {
    uint64_t units = (ns >> UNIT_BITS) + (1 << CLASS_BITS);
    unsigned doublings = 63 - CLASS_BITS - (unsigned)__builtin_clzll(units);
    return (uint8_t)((doublings << CLASS_BITS) + (units >> doublings) - (1 << CLASS_BITS));
}

struct wait_shape wait_shape_of(uint64_t ns, uint64_t ns_before) {
    ns_before = ns_before < LONGEST_ESTIMATED_WAIT ? ns_before : LONGEST_ESTIMATED_WAIT;
    return (struct wait_shape){class_of(ns), class_of(ns_before) >> CLASS_BITS};
}

static double least(uint64_t a, uint64_t b) {
    return (double)(a < b ? a : b);
}

static struct wait_witness *place_for_another(wait_witness_vec *witnesses) {
    if (witnesses->len < WITNESS_LIMIT) {
        vec_push(witnesses, (struct wait_witness){0});
        return vec_last(witnesses);
    }
    struct wait_witness *faintest = witnesses->items;
    vec_for_each (witness, witnesses)
        faintest = witness->recent < faintest->recent ? witness : faintest;
    return faintest;
}

/* A poll cannot see a thread that was woken and waits for a CPU, so on a busy machine waits of one
 * length differ in how long they were exposed. On average a poll comes half-way through that time.
 * One age says little, so the whole length stands in as a first guess. */
void wait_witnesses_add(wait_witness_vec *witnesses, struct wait_site site, uint64_t ns,
                        uint64_t ns_before, struct wait_poll poll) {
    struct wait_shape shape = wait_shape_of(ns, ns_before);
    struct wait_witness *own = NULL;
    vec_for_each (witness, witnesses)
        if (wait_shapes_equal(witness->shape, shape) && wait_sites_equal(witness->site, site))
            own = witness;
    if (!own) {
        own = place_for_another(witnesses);
        *own =
            (struct wait_witness){site, shape, UINT8_MAX, 0, least(ns, poll.gap), (double)poll.gap};
    }
    if (poll.gap && class_of(poll.gap) < own->surely_polled)
        own->surely_polled = class_of(poll.gap);
    own->recent++;
    own->exposed += 2 * least(poll.age, poll.gap);
    own->gaps += (double)poll.gap;
}

static int steps_apart(uint8_t a, uint8_t b) {
    return a > b ? a - b : b - a;
}

static double likeness(int steps) {
    double likeness = 1;
    while (steps--)
        likeness /= 1 << BITS_PER_STEP;
    return likeness;
}

/* A wait that was not seen although it outlasted the gap between polls was probably a shorter one,
 * after which the thread got no CPU. */
double wait_witness_claim(const struct wait_witness *witness, struct wait_shape shape) {
    double missed = witness->recent;
    if (witness->exposed > 0) {
        double chance = witness->exposed / witness->gaps;
        missed *= 1 / (chance < HIGHEST_CHANCE ? chance : HIGHEST_CHANCE) - 1;
    }
    double by_length = likeness(steps_apart(witness->shape.length, shape.length));
    if (shape.length > witness->shape.length && shape.length > witness->surely_polled)
        by_length += DELAYED_PART;
    int steps = steps_apart(witness->shape.before, shape.before);
    return missed * by_length * likeness(steps < STEPS_BEFORE_LIMIT ? steps : STEPS_BEFORE_LIMIT);
}

bool wait_witnesses_are_near(const wait_witness_vec *witnesses, struct wait_shape shape) {
    vec_for_each (witness, witnesses)
        if (steps_apart(witness->shape.length, shape.length) <= NEAR_CLASSES)
            return true;
    return false;
}

void wait_witnesses_fade(wait_witness_vec *witnesses) {
    size_t kept = 0;
    vec_for_each (witness, witnesses)
        if ((witness->recent *= FADE) > FORGOTTEN)
            witnesses->items[kept++] = *witness;
    witnesses->len = kept;
}
