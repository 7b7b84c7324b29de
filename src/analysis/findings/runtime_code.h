/* Tells a program's own functions from those of libc and of language runtimes. */
#pragma once

#include "profile/profile.h"

bool function_is_of_runtime(const struct profile *profile, const struct profile_function *function);
/* Whether a source file is of the standard library of C++ or Rust. */
bool source_is_of_runtime(const char *path);
