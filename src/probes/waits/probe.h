/* Records waits. The kernel's switch records give the length of each. The stack comes with the
 * switch where that is permitted and the rate allows, and otherwise from a poll of /proc. Who ended
 * a wait comes from the kernel's tracepoint where that is permitted. */
#pragma once

#include "collect/probe.h"

/* NULL if this kernel reports context switches. */
ERROR_RESULT struct error *waits_check_kernel(void);
/* Adds the timer and the probe to a plan that has its target, or says why that cannot be done. */
ERROR_RESULT struct error *waits_plan(struct plan *plan);
