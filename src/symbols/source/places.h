/* Where a file that a line table names may be on this machine. */
#pragma once

#include "symbols/resolve.h"

enum place_reason {
    PLACE_GIVEN,   /* within a folder that the user named */
    PLACE_STATED,  /* the path itself, or where it leads out of such a folder */
    PLACE_GUESSED, /* a file of that name nearby, which may well be another */
};

struct source_place {
    char *path;
    enum place_reason reason;
};

typedef VEC(struct source_place) source_place_vec;

/* The likeliest first: where the options lead, the path itself, then around the current folder and
 * that of `binary`, which may be NULL. */
source_place_vec source_places(const char *path, const char *binary,
                               const struct resolve_options *options);
void source_places_free(source_place_vec *places);
