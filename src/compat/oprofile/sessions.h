/* Finds and reads the sessions that a specification names. */
#pragma once

#include "base/dict.h"
#include "compat/oprofile/profile_spec.h"
#include "compat/oprofile/reader_options.h"
#include "compat/oprofile/setup.h"
#include "profile/profile.h"
#include "symbols/dwarf/code_range.h"
#include "symbols/resolve.h"

/* `{0}` is empty. */
struct sessions {
    struct profile *profile;
    VEC(struct setup) setups;      /* by input */
    struct resolve_options search; /* where the binaries may be */
    DICT(struct map) extents;      /* by build, and then by offset: see sessions_function_at */
    struct arena arena;
};

/* An offset from a file may be the one key that a map cannot hold. */
static inline uint64_t offset_key(uint64_t offset) {
    return offset - (offset == MAP_NO_KEY);
}

/* `role` ends the line that names a folder which the user did not; NULL says nothing. Free the
 * result even if this fails. */
ERROR_RESULT struct error *sessions_read(struct invocation *call,
                                         const struct reader_options *reader,
                                         const struct profile_spec *spec, const char *role,
                                         struct sessions *sessions);
/* The offsets of the function around a frame; empty if they are not known. */
struct code_range sessions_function_at(const struct sessions *sessions,
                                       const struct recorded_module *module, uint64_t offset);
void sessions_free(struct sessions *sessions);

/* The error for an empty selection, in the words that scripts look for. */
__attribute__((returns_nonnull)) struct error *no_sample_files(void);
