/* Arithmetic on totals, for recordings that are parts of one run. A peak is the highest of both. */
#pragma once

#include "recording/facts.h"

/* `sum` may be `{0}`; its events are the caller's to free. */
void usage_add(struct usage *sum, const struct usage *more);
/* Stops at zero, since an estimate can go back a little. */
void usage_subtract(struct usage *total, const struct usage *earlier);
/* Adds to `given` what usage_subtract leaves of `total`. What an estimate has gone back by thus
 * comes off later parts, and the parts still add up to the whole. */
void usage_catch_up(struct usage *given, const struct usage *total);

/* The duration without the pauses. */
static inline uint64_t usage_sampled_ns(const struct usage *usage) {
    return usage->duration_ns > usage->paused_ns ? usage->duration_ns - usage->paused_ns : 0;
}
