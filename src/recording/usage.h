/* Arithmetic on totals, for recordings that are parts of one run. A peak is the highest of both. */
#pragma once

#include "recording/facts.h"

/* `sum` may be `{0}`; its events are the caller's to free. */
void usage_add(struct usage *sum, const struct usage *more);
/* Stops at zero, since an estimate can go back a little. */
void usage_subtract(struct usage *total, const struct usage *earlier);
