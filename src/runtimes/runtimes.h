/* The language runtimes whose frames Scorch reads. Each is a folder here. */
#pragma once

#include "track/runtimes/runtime.h"

/* Ends with NULL. */
extern const struct runtime_type *const runtime_types[];
