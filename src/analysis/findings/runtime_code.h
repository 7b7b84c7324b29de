/* Tells a program's own functions from those of libc and of language runtimes, and reads from their
 * names what a wait is for. */
#pragma once

#include "profile/profile.h"

enum code_trait {
    CODE_RUNTIME = 1 << 0,
    CODE_AWAITS_EVENT = 1 << 1, /* a condition variable, a join, a channel and the like */
    CODE_TAKES_LOCK = 1 << 2,   /* its name says so */
};

/* A set of enum code_trait. */
unsigned code_traits(const struct profile *profile, const struct profile_function *function);
/* Whether a source file is of the standard library of C++ or Rust. */
bool source_is_of_runtime(const char *path);
