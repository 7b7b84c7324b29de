/* The caveats that come of recording several events at once. */
#pragma once

#include "analysis/caveats/caveats.h"

/* Then its figures are counts, and owe nothing to chance. */
static inline bool event_has_every_occurrence(const struct profile_event *event) {
    return event->info.period == 1 && event->info.unit == UNIT_EVENTS && !event->mixed_rates &&
           !event->scaled;
}

void check_events(const struct selection *selection, caveat_vec *caveats);
