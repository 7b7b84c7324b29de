/* Where a thread's unseen waits probably were: where its seen waits of a like shape were.
 *
 * The chance that a poll finds a wait depends mostly on its length, in a way that is hard to know.
 * Among waits of one length it cancels out. */
#pragma once

#include "base/clock.h"
#include "probes/waits/frames.h"

/* A longer one was missed for some other reason than its length, and need not be like the rest. */
#define LONGEST_ESTIMATED_WAIT (10 * MILLISECOND)

/* What is known of every wait. On a busy machine its length includes a delay after the wake-up,
 * and then the wait before it says more about where in its round the thread is. */
struct wait_shape {
    uint8_t length; /* in classes, four to each doubling */
    uint8_t before; /* the length of the wait before, in doublings */
};

struct wait_shape wait_shape_of(uint64_t ns, uint64_t ns_before);

static inline bool wait_shapes_equal(struct wait_shape a, struct wait_shape b) {
    return a.length == b.length && a.before == b.before;
}

/* How a wait was found. `{0}` if the kernel gave its stack. */
struct wait_poll {
    uint64_t age; /* of the wait at the poll */
    uint64_t gap; /* since the poll before */
};

/* The seen waits of one site and one shape. */
struct wait_witness {
    struct wait_site site;
    struct wait_shape shape;
    uint8_t surely_polled; /* the class of length that no gap between its polls could hide */
    double recent;         /* their number, with earlier ones fading */
    double exposed, gaps;  /* their ratio is the chance of being seen; 0 if that is not by polls */
};

typedef VEC(struct wait_witness) wait_witness_vec;

void wait_witnesses_add(wait_witness_vec *witnesses, struct wait_site site, uint64_t ns,
                        uint64_t ns_before, struct wait_poll poll);
/* Its claim, relative to the others', to unseen waits of that shape. Never 0. */
double wait_witness_claim(const struct wait_witness *witness, struct wait_shape shape);
/* Whether some are of nearly that length. */
bool wait_witnesses_are_near(const wait_witness_vec *witnesses, struct wait_shape shape);
/* After each sharing out, so that the program's present phase counts most. */
void wait_witnesses_fade(wait_witness_vec *witnesses);
