/* Writes the memory access beside each sample, and watches the hottest instructions in bursts: an
 * execute breakpoint on one thread, which the kernel disarms after some hits. The hits come through
 * the sample rings, in order with all else. */
#pragma once

#include "collect/sampler/sampler.h"
#include "track/accesses.h"

struct access_watch;

/* NULL if no event has addresses. All the functions do nothing with NULL. */
struct access_watch *access_watch_new(const struct sampler *sampler, struct tracker *tracker,
                                      struct writer *writer, site_decoder *decode);
void access_watch_free(struct access_watch *watch);

/* Comes just before the tracker writes the sample; `time` is the one that it will have. */
void access_watch_sample(struct access_watch *watch, const struct perf_sample *sample,
                         uint8_t event, uint64_t time);
/* For a record that is from none of the sampler's events. */
void access_watch_record(struct access_watch *watch, const struct ordered_record *record);
/* After a drain: ends a burst that is over, and begins one that is due. */
void access_watch_work(struct access_watch *watch, uint64_t now);
/* The time by which the rings should be drained again: `until`, or sooner. */
uint64_t access_watch_deadline(const struct access_watch *watch, uint64_t now, uint64_t until);
/* Writes what there is of the burst under way. */
void access_watch_settle(struct access_watch *watch);
