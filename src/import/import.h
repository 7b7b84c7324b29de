/* What all imports share. */
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "base/vec.h"
#include "recording/writer.h"

/* Stands in place of the root of a truncated stack, in the files that Scorch exports. */
#define TRUNCATION_MARK "[truncated]"

/* What a caller can tell an import. `{0}` is the default. */
struct import_options {
    /* Where else to look for the binaries, which unwinding needs. */
    string_vec symbol_folders;
    const char *sysroot; /* or NULL */
    struct progress progress;
};

struct interner;

/* Adds the places where the user said that the recorded machine's file at `path` may be. */
void import_add_given_paths(const struct import_options *options, const char *path,
                            struct interner *paths);
/* Opens a path that a profile of the user `owner` names, or one of those above. -1 on failure. */
int import_open_named(const struct import_options *options, const char *path, uint32_t owner);

/* The error for a file in none of the formats. */
__attribute__((returns_nonnull)) struct error *import_no_profile(void);
