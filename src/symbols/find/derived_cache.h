/* Results that are slow to derive from files, such as an inflated section, kept between runs in the
 * user's private cache. Root has its own, also under sudo. A missing, full or read-only cache only
 * costs time. */
#pragma once

#include "base/cursor.h"

enum {
    DERIVED_SIZE_LIMIT = 256 << 20, /* of one result */
    DERIVED_CACHE_BYTES = 512 << 20,
    DERIVED_CACHE_FILES = 2000,
};

struct derived {
    struct span content;
    struct span mapping; /* of the whole entry */
};

/* `key` must say all that the result depends on. False unless this user has stored one under that
 * very key, and it is intact. */
bool derived_get(const char *key, struct derived *derived);
void derived_release(struct derived *derived);
/* Whether a result of that size would be kept, as far as can be told without trying. */
bool derived_is_welcome(uint64_t size);
/* Also drops the results that were used longest ago, if the cache is over its limits. */
void derived_put(const char *key, struct span content);
