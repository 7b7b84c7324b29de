/* Wine runs each system call of Windows, and each call from one of its DLLs into Linux, on another
 * stack than the Windows code that made it. This joins the two. */
#pragma once

#include "track/runtimes/runtime.h"

extern const struct runtime_type wine_runtime;
