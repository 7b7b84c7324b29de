/* Samples processes and threads that live for only a few periods, or for less than one.
 *
 * Each new task's copy of an inherited timer starts a full period afresh, so its first moments are
 * never sampled. While such tasks prevail, a second timer that is about five times as fast takes
 * the place of the first, in all tasks. Its samples are thinned at random to the rate that was
 * asked for, so all samples weigh the same, whichever timer took them.
 *
 * Tasks that are alike would still be sampled at the same ages. So the fast timer's period is drawn
 * anew every few milliseconds: tasks keep the one that they were born with, and each sample states
 * it. */
#pragma once

#include "collect/sampler/sampler.h"

/* Start with zeros. */
struct short_tasks {
    uint64_t exits;               /* of threads; the caller counts them */
    uint64_t known_exits, cpu_ns; /* at the last review */
    uint64_t shortfall_ns;        /* how much less CPU time than long tasks the latest had */
    uint64_t next_review, resting_until, patience_ns;
    bool has_switched; /* at the last review */
};

/* After a drain, while sampling. Chooses between the timers, and closes the fast one for good if
 * the tasks are too short even for that, or its copies cost them too much. */
void short_tasks_review(struct short_tasks *tasks, struct sampler *sampler, uint64_t now);
/* The fast timer fills the rings faster than they are read. Goes back to the first one, each time
 * for twice as long. */
void short_tasks_give_way(struct short_tasks *tasks, struct sampler *sampler, uint64_t now);
