/* The loops in a function's code, on x86 and AArch64. The code is untrusted. */
#pragma once

#include "recording/code.h"
#include "recording/loops.h"

/* A loop that is written in a file for which `is_library` holds, as that of std::accumulate is, is
 * put at the line that it was inlined at. The caller frees the result. */
struct function_loops function_loops_find(const struct function_code *code,
                                          bool (*is_library)(const char *path));
