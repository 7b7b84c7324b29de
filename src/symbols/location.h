/* What a table of debug information says about one address. Its strings belong to that table. */
#pragma once

#include "symbols/dwarf/code_range.h"

struct file_line {
    const char *file; /* NULL if not known */
    uint32_t line;
};

struct source_place {
    const char *function; /* demangled; only the last place may have NULL, for not known */
    struct file_line declared, at;
    /* What tells the function from others of its name, as in struct named_function. */
    uint32_t tag, last_line;
    const char *unit; /* or NULL */
};

/* A tag is never 0, which stands for none. One function, and so one tag, is:
 * - a C++ symbol that is not local, with its clones and the variants of a constructor;
 * - with DWARF, the file and line of a declaration, and the unit too if it is static and not in a
 *   header;
 * - under -gline-tables-only, the inlined calls of one name whose lines overlap;
 * - otherwise the address of a symbol, with its clones. */
static inline uint32_t function_tag(uint64_t hash) {
    return (uint32_t)hash | 1;
}

struct location {
    VEC(struct source_place) places; /* from the innermost inlined function outwards */
    code_range_vec ranges;           /* of the outermost function, its entry first; may be empty */
};

static inline void location_clear(struct location *location) {
    location->places.len = location->ranges.len = 0;
}

static inline void location_free(struct location *location) {
    vec_free(&location->places);
    vec_free(&location->ranges);
}
