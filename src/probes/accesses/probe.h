/* Writes the memory access beside each sample, and watches the hottest instructions in bursts: an
 * execute breakpoint on one thread, which the kernel disarms after some hits. The hits come through
 * the sample rings, in order with all else. */
#pragma once

#include "collect/probe.h"
#include "probes/accesses/site.h"

struct access_settings {
    site_decoder *decode_site; /* NULL if only measured addresses are to be taken */
    const char *why_estimated; /* the processor samples addresses, but wrongly; or NULL */
};

/* It names heap blocks if the heap's probe comes before it in the plan. */
extern const struct probe_type access_probe;
