/* The tables of one thread in the Firefox Profiler's format: stacks, frames, functions and more. */
#pragma once

#include "base/json.h"
#include "output/export/walk.h"

enum firefox_category {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_KERNEL,
    CATEGORY_WAITING,
};

struct firefox_stack {
    uint32_t prefix; /* 1 + the caller's row, or 0 */
    uint32_t frame;
};

/* Set the first three fields, and leave the rest zero. */
struct firefox_tables {
    const struct selection *selection;
    struct numbering *libraries; /* of modules; all threads share it */
    const u32_vec *markers;      /* the thread's instances of regions and marks, or NULL */

    struct map stack_rows; /* by the profile's stack: 1 + its row */
    VEC(struct firefox_stack) stacks;
    struct numbering frames;
    VEC(struct step) steps; /* by frame */
    u32_vec path;
};

/* The row for one of the profile's stacks. */
uint32_t firefox_tables_add(struct firefox_tables *tables, uint32_t stack);
/* As members of the thread's object. */
void firefox_tables_write(const struct firefox_tables *tables, struct json *json);
void firefox_tables_free(struct firefox_tables *tables);
