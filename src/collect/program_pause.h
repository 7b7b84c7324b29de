/* Lets a probe pause the recording for the program.
 *
 * The recorder hears of that late, and the program does not wait for it. So the events run on, and
 * samples are left out by their times, which is exact however short the pauses are. */
#pragma once

#include "collect/probe.h"

/* From within a drain, between the samples from before `time` and those from after it. A resumption
 * also ends any other pause or delay, as soon as the drain is over. */
void probe_pause(const struct probe_context *context, bool pauses, uint64_t time);
/* Whether a sample at this point of the stream belongs in the recording. */
bool probe_is_sampling(const struct probe_context *context);
/* False before the start, and in a pause other than the program's. */
bool probe_events_are_on(const struct probe_context *context);
