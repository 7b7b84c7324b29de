/* Holds a sampled thread still, without a signal, a tracer or any code in its process.
 *
 * Each CPU gets a thread of the recorder that is pinned to it, and that each sample there wakes.
 * The kernel delivers that waking before the sampled thread is back in user code, and the scheduler
 * prefers a thread that has slept. So the sampled thread is merely preempted, at the instruction of
 * its sample, for as long as a snapshot takes; see track/runtimes/snapshots.h. */
#pragma once

#include "collect/sampler/sampler.h"
#include "track/runtimes/snapshots.h"

struct preempters;

/* Starts no thread yet. Both arguments must outlast preempters_free, and so must the rings. */
struct preempters *preempters_new(struct sampler *sampler, struct snapshots *snapshots);
void preempters_free(struct preempters *all);

/* False for a sample that is one too many; see overcount.h. Call it once for each that has a
 * weight.
 */
bool preempters_keep_sample(struct preempters *all, const struct open_event *source,
                            const struct perf_sample *sample, uint64_t weight);

/* Follows the demand for snapshots, and takes in the events that were opened since the last call.
 *
 * While preempters are at work, each sample would also wake whoever polls a ring of samples. So
 * this then returns an eventfd to poll in place of those rings, and otherwise -1. */
int preempters_update(struct preempters *all, uint64_t now);
