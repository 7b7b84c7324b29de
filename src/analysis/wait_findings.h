/* What stands out among the waits, with one sentence of advice each. */
#pragma once

#include "analysis/caveats.h"
#include "analysis/waits.h"

/* Appends findings in the form of caveats: `text` is the finding, and `hint` the advice. */
void waits_advise(const struct waits_found *found, caveat_vec *findings);
