/* The code and source that a recording holds for one of a profile's modules. */
#pragma once

#include "profile/profile.h"
#include "recording/code.h"
#include "symbols/source/file.h"

/* NULL if there is none, or it is of an unknown architecture. The caller frees it. */
struct function_code *saved_code(const struct profile *profile, uint32_t number, uint64_t offset);
/* NULL if there is none. The caller frees it. */
struct source *saved_source(const struct profile *profile, uint32_t number, const char *path);
