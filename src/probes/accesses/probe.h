/* Writes the memory access beside each sample, and from some samples looks ahead (lookahead.h).
 * That gives the bursts of the hottest instructions, and the accesses that no sample lands on. It
 * only reads the program: it sets no breakpoint, and never stops or signals a thread. */
#pragma once

#include "collect/probe.h"
#include "probes/accesses/emulation.h"
#include "probes/accesses/site.h"

struct access_settings {
    site_decoder *decode_site; /* NULL if only measured addresses are to be taken */
    emulator *emulate;         /* NULL if there is to be no looking ahead */
    const char *why_estimated; /* the processor samples addresses, but wrongly; or NULL */
};

/* It names heap blocks if the heap's probe comes before it in the plan. */
extern const struct probe_type access_probe;
