/* A way through a profile that outlasts the profile: from threads, processes or modules into their
 * functions, and from a function up through its callers. Rows are known by name, not by key. */
#pragma once

#include "analysis/caveats/caveats.h"
#include "profile/flat.h"

enum browse_order {
    ORDER_SELF,
    ORDER_TOTAL,
    ORDER_NAME,
    ORDER_COUNT,
};

enum {
    SEARCH_SIZE = 128
};

struct browse_row {
    uint64_t id; /* the same in every profile; never 0 */
    struct label label;
    struct amount self, total;
    bool inlined;
    bool is_code; /* false for what stands in for unknown callers */
};

/* The list that is shown, or one on the way to it. */
struct browse_level {
    uint64_t opened; /* the row of the level before, with its name and number */
    char *name;
    uint64_t pid, tid;
    char search[SEARCH_SIZE];
    uint64_t chosen; /* the row that the cursor follows, or 0 to stay on the first */
    size_t cursor, first_shown;
};

struct browse {
    enum group_by by; /* of the first level */
    enum browse_order order;
    size_t event; /* by its place among the profile's */
    VEC(struct browse_level) levels;

    struct profile *profile; /* owned, or NULL; all below comes from it */
    VEC(struct browse_row) rows;
    size_t unsearched;    /* rows before the search */
    struct amount all;    /* the event's samples */
    struct amount callee; /* in a list of callers, what they add up to */
    double cpu_ns_per_weight;
    uint64_t duration_ns, cpu_ns, idle_ns;
    caveat_vec caveats;
};

struct browse browse_make(enum group_by by, enum browse_order order);
void browse_free(struct browse *browse);
/* Makes the rows anew, after any change. `profile` replaces the old one, unless it is NULL. */
ERROR_RESULT struct error *browse_update(struct browse *browse, struct profile *profile);

void browse_group(struct browse *browse, enum group_by by);
void browse_open(struct browse *browse);
void browse_back(struct browse *browse);
void browse_move(struct browse *browse, ptrdiff_t rows);

static inline struct browse_level *browse_level(const struct browse *browse) {
    return vec_last(&browse->levels);
}

/* The level that lists functions. Those after it list callers. */
static inline size_t browse_function_level(const struct browse *browse) {
    return browse->by != BY_FUNCTION;
}

static inline bool browse_shows_callers(const struct browse *browse) {
    return browse->levels.len - 1 > browse_function_level(browse);
}

static inline const struct grouping *browse_grouping(const struct browse *browse) {
    return &groupings[browse->levels.len > 1 ? BY_FUNCTION : browse->by];
}
