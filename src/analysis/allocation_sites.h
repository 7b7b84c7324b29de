/* Groups heap blocks by the code that allocated them, seen through wrappers such as operator new.
 * Blocks from one helper with different callers belong to different sites. */
#pragma once

#include "profile/profile.h"

enum {
    SITE_DEPTH = 4 /* calls that tell sites apart */
};

struct allocation_site {
    uint32_t places[SITE_DEPTH]; /* the allocating line, then its callers */
    uint32_t depth;
    const char *name; /* set by allocation_sites_name */
};

/* `{profile}` is an empty table. */
struct allocation_sites {
    const struct profile *profile;
    VEC(struct allocation_site) sites;
    struct map by_stack, by_places, wrappers;
    struct arena arena;
};

/* The site of one of the profile's stacks. */
uint32_t allocation_site_of(struct allocation_sites *sites, uint32_t stack);
/* Gives each site a name of its own, such as "make (a.c:9) from main (a.c:20)", with more callers
 * where it takes them. */
void allocation_sites_name(struct allocation_sites *sites);
void allocation_sites_free(struct allocation_sites *sites);

/* Appends "function (file.c:9)", or the function alone where the line is not known. */
void place_add_name(const struct profile *profile, uint32_t place, struct buffer *out);
