/* Groups heap blocks by the user's own code that is nearest to their allocation, and the call that
 * it made. Wrappers such as xmalloc count as such a call. Blocks from one helper with different
 * callers belong to different sites. */
#pragma once

#include "base/dict.h"
#include "profile/profile.h"

enum {
    SITE_DEPTH = 4 /* calls that tell sites apart */
};

struct allocation_site {
    uint32_t places[SITE_DEPTH]; /* the allocating line, then its callers */
    uint32_t depth;
    uint32_t callee;      /* 1 + the function that the line calls, or 0 if that is the allocator */
    bool is_housekeeping; /* the C library, the loader or a runtime keeps the blocks for itself */
    /* Set by allocation_sites_tell_apart: the places in its name, and how many earlier sites read
     * the same. */
    uint32_t named_depth, twins;
};

/* `{profile}` is an empty table. */
struct allocation_sites {
    const struct profile *profile;
    VEC(struct allocation_site) sites;
    u32_vec by_stack; /* 1 + its site, or 0 */
    DICT(uint32_t) by_places;
    uint8_t *ranks, *traits; /* by function; NULL until they are needed */
};

/* The site of one of the profile's stacks. */
uint32_t allocation_site_of(struct allocation_sites *sites, uint32_t stack);
/* Once all sites are known, decides how many callers each needs in its name. */
void allocation_sites_tell_apart(struct allocation_sites *sites);
/* After that, a name of its own, such as "make (a.c:9) from main (a.c:20)" or
 * "load (a.c:12) → fopen". The caller frees it. */
char *allocation_site_name(const struct allocation_sites *sites, uint32_t number);
void allocation_sites_free(struct allocation_sites *sites);

/* Appends "function (file.c:9)", or the function alone where the line is not known. */
void place_add_name(const struct profile *profile, uint32_t place, struct buffer *out);
