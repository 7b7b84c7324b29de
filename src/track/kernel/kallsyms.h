/* The kernel's table of function names, read from /proc/kallsyms or from a cache of it.
 *
 * The kernel takes some 70 ms of CPU time to print its symbols, more than a short recording costs
 * in all. So the text is read in slices, between which the rings are drained, and the result is
 * cached for as long as the kernel and its modules stay where they are. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

struct kallsyms_entry {
    uint64_t address;
    uint32_t size;
    uint32_t name; /* in `names`; the name of its owner follows */
};

/* `{0}` is an empty table. */
struct kallsyms {
    VEC(struct kallsyms_entry) entries; /* sorted, once the table is finished */
    struct buffer names;
    struct buffer unfinished_line;
    struct span cache; /* if set, `entries` and `names` point into it */
};

struct kernel_symbol {
    uint64_t address, size;
    const char *name, *owner;
};

/* The text may be cut anywhere. */
void kallsyms_add_text(struct kallsyms *table, struct span text);
void kallsyms_finish(struct kallsyms *table);
struct kernel_symbol kallsyms_symbol(const struct kallsyms *table,
                                     const struct kallsyms_entry *entry);
bool kallsyms_find(const struct kallsyms *table, uint64_t address, struct kernel_symbol *symbol);
void kallsyms_free(struct kallsyms *table);

/* False where this user is shown zeros for addresses. */
bool kallsyms_are_visible(void);
/* Changes when the machine boots or a module comes, goes or moves. 0 if that cannot be told. */
uint64_t kallsyms_key(void);
/* The whole table at once, through the cache. It is empty where the addresses are hidden. */
void kallsyms_load(struct kallsyms *table);
bool kallsyms_load_cache(struct kallsyms *table);
/* Failing to is no error. */
void kallsyms_save_cache(const struct kallsyms *table);
