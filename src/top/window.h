/* The recent past of a run that goes on: its last slices, named, and the profile of them. */
#pragma once

#include "profile/profile.h"
#include "symbols/names/name_cache.h"
#include "top/slice.h"

struct window_slice {
    struct buffer recording;
    struct buffer names; /* a blob for each module */
    uint64_t duration_ns;
};

/* Start with `{.length_ns = ...}`. */
struct window {
    uint64_t length_ns;
    VEC(struct window_slice) slices; /* oldest first */
    struct name_cache *cache;
};

/* Takes the slice's bytes, and drops old slices while that brings the window nearer its length. */
ERROR_RESULT struct error *window_add(struct window *window, struct slice *slice);
/* Each slice is an input, but a thread or process is one throughout. The caller frees the profile,
 * even on failure. */
ERROR_RESULT struct error *window_profile(const struct window *window, struct profile **profile);
void window_free(struct window *window);
