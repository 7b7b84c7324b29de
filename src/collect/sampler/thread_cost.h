/* Limits, and states, what the recording adds to the start of each thread.
 *
 * A new thread or process gets its own copy of each inherited event, for each CPU, and the kernel
 * frees them all when it ends. */
#pragma once

#include "collect/sampler/sampler.h"
#include "recording/writer.h"

/* To copy and free one event, as measured on an x86-64 virtual machine. */
#define COPY_COST_NS 1400

/* Start with zeros. */
struct thread_cost {
    uint64_t threads; /* that have ended */
    uint64_t copies;  /* of events, in those */
    uint64_t spares;  /* those among them that were only for adapting */
    uint64_t cpu_ns;  /* the target's, at the last review */
};

/* For each thread that ends. Closes the sampler's spare levels once they have cost a hundredth of
 * the target's CPU time. */
void thread_cost_add(struct thread_cost *cost, struct sampler *sampler, uint64_t cpu_ns);
/* Straight after a drain, while sampling. Merges the task events into the timer if they have cost
 * a fiftieth of the target's CPU time. */
void thread_cost_review(struct thread_cost *cost, struct sampler *sampler);
/* Only if the cost is a notable part of `cpu_ns`. */
void thread_cost_write_note(const struct thread_cost *cost, uint64_t cpu_ns, struct writer *writer);
