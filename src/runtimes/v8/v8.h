/* JavaScript in Node, read from outside the process. */
#pragma once

#include "track/runtimes/runtime.h"

extern const struct runtime_type v8_runtime;
