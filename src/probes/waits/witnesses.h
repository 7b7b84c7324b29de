/* Where a thread's unseen waits probably were: where its seen waits of a like shape were, just
 * before and after.
 *
 * The chance that a poll finds a wait depends mostly on its length, in a way that is hard to know.
 * Among waits of one length it cancels out. */
#pragma once

#include "base/clock.h"
#include "probes/waits/frames.h"

/* What is known of every wait. On a busy machine its length includes a delay after the wake-up,
 * and then the wait before it says more about where in its round the thread is. */
struct wait_shape {
    uint8_t length; /* in classes, four to each doubling */
    uint8_t before; /* the length of the wait before, in doublings */
};

struct wait_shape wait_shape_of(uint64_t ns, uint64_t ns_before);

/* How a wait was found. `{0}` if the kernel gave its stack. */
struct wait_poll {
    uint64_t age; /* of the wait at the poll */
    uint64_t gap; /* since the poll before */
};

struct seen_wait {
    struct wait_site site;
    uint64_t start, length, length_before;
    struct wait_poll poll;
};

/* The seen waits of one site and one shape. */
struct wait_witness {
    struct wait_site site;
    struct wait_shape shape;
    uint8_t surely_polled; /* the class of length that no gap between its polls could hide */
    double recent;         /* their number, with earlier ones fading */
    double exposed, gaps;  /* their ratio is the chance of being seen; 0 if that is not by polls */
    uint64_t time;         /* the start of the last */
};

/* `{0}` has none. */
struct wait_witnesses {
    VEC(struct wait_witness) kinds;
    VEC(struct wait_witness) latest; /* in order: for each seen wait, its kind as that was then */
    bool has_news;                   /* since they last faded */
};

void wait_witnesses_add(struct wait_witnesses *witnesses, struct seen_wait wait);
/* Draws a site for an unseen wait, each with the chance that it is the true one. NULL if there are
 * no witnesses. Unless `any_length`, a long wait is taken to be like only those of its length. */
const struct wait_site *wait_witnesses_choose(const struct wait_witnesses *witnesses,
                                              uint64_t start, struct wait_shape shape,
                                              bool any_length);
/* Whether some are of nearly that length. */
bool wait_witnesses_are_near(const struct wait_witnesses *witnesses, struct wait_shape shape);
/* No wait from before `time` will be asked about. What comes later will count for more. */
void wait_witnesses_fade(struct wait_witnesses *witnesses, uint64_t time);
void wait_witnesses_free(struct wait_witnesses *witnesses);
