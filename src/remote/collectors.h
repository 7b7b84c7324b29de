/* The static collectors that came with this program. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* The architecture of the collector for a kernel whose `uname -m` is `machine`, or NULL. */
const char *collector_arch_for(const char *machine);
/* Looks in $SCORCH_COLLECTORS, or else beside this program and in its installed tree. */
ERROR_RESULT struct error *collector_read(const char *arch, struct buffer *content);
