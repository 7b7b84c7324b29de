/* One thread's time, as stretches of running and waiting that follow one another without a gap.
 *
 * They are held back for a moment, since what comes next tells more of them: the stack of a running
 * stretch is that of the next sample, and an unseen wait is like the seen ones around it. Then each
 * is written as a sample that covers just its own time, and each wait also as a span. Only a thread
 * that switches all the time has its short stretches summed, side by side within a few
 * milliseconds. Times are those of the recording. */
#pragma once

#include "probes/waits/witnesses.h"

/* Where the samples go. */
struct wait_output {
    struct wait_frames frames;
    uint8_t wait_event, wall_event, count_event;
    uint64_t exact_rate; /* short waits a second that one thread may have before they are summed */
    bool is_crowded;     /* there are too many threads to poll each of their waits, even if long */
    uint64_t running_ns, lost_ns; /* of all that was written */
};

enum stretch_kind {
    STRETCH_BLOCKED, /* these two index `witnesses` */
    STRETCH_PREEMPTED,
    STRETCH_RUNNING,
    STRETCH_LOST,
};

struct waker {
    uint32_t thread; /* 1 + its id in the recording, or 0 */
    enum waker_basis basis;
};

/* A long wait comes in several, and so does running, which each sample cuts. */
struct stretch {
    uint64_t start, length;
    enum stretch_kind kind;
    uint32_t thread; /* its id in the recording */
    uint16_t cpu;
    bool has_site;
    struct wait_site site; /* for running, only a stack, or 0 if no sample stands for it */
    uint64_t unsampled;    /* of running: so much at its start lies beyond the sample's reach */

    /* Of a wait. */
    bool is_first, is_last; /* of its pieces */
    bool has_given;         /* see stretches_give_to_running */
    struct wait_shape shape;

    /* Of the last piece, for the whole wait. */
    uint64_t began, delay;
    struct waker waker;
    bool has_waker_sample; /* the waker was sampled meanwhile, which tells what it was doing */
};

/* The seen waits of the threads that one thread started. In a crowd, a thread that was never seen
 * is taken to wait where its siblings do, if nearly all wait in one place. */
struct siblings {
    struct wait_site site;
    uint64_t there, elsewhere; /* sightings */
};

/* `{0}` is empty. */
struct stretches {
    struct siblings *siblings; /* borrowed, or NULL */
    VEC(struct stretch) pending;
    struct wait_witnesses witnesses[STRETCH_RUNNING];
    struct wait_site estimate; /* for the last unseen wait, whose further pieces get the same */
    size_t new_waits;          /* since the last writing */
};

void stretches_add(struct stretches *stretches, const struct stretch *stretch);
/* A sample of CPU time stands for the running since the one before, but for no more than `reach`.
 * Returns for how much. */
uint64_t stretches_cover(struct stretches *stretches, uint32_t stack, uint64_t reach);
/* The kernel's records leave out a part of each switch that its CPU clocks count. This moves up to
 * `ns` from the ends of the pending waits to the running after them, and returns how much. */
uint64_t stretches_give_to_running(struct stretches *stretches, uint64_t ns);
/* Writes those of which no more will be learned; with `is_last`, all. */
void stretches_write(struct stretches *stretches, struct wait_output *output, uint64_t now,
                     bool is_last);
void stretches_free(struct stretches *stretches);
