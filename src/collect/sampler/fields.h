/* Fills in what a sampler's events ask of the kernel. */
#pragma once

#include "collect/sampler/sampler.h"

/* All but the stacks. Sets the sampler's `frequency` and `rate`. */
ERROR_RESULT struct error *sampler_fields_choose(struct sampler *sampler);
/* Once the rings and the pace have decided how much of a stack is copied. */
void sampler_fields_add_stacks(struct sampler *sampler);
