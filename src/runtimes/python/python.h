/* CPython 3.9 to 3.15, read from outside: nothing is loaded into it. Its frames lie in the heap, so
 * they come from a snapshot that is taken at each sample (snapshot.h), and are then put among the
 * native ones (join.h). */
#pragma once

#include "track/runtimes/runtime.h"

extern const struct runtime_type python_runtime;
