/* The code that a JIT compiler has announced, through a perf map or a jitdump file.
 * The profiled program writes those, so they are untrusted. `{0}` is an empty table. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/vec.h"
#include "track/jit/jitdump.h"

enum {
    JIT_NAME_LIMIT = 4096,
    JIT_CODE_SIZE_LIMIT = 64 << 20,
    JIT_LINK_LIMIT = 1 << 21, /* pieces of code, counted once for each page that they touch */
};

struct jit_code {
    uint64_t start, time;
    uint64_t name_position; /* in its file: most names are never needed */
    uint32_t size;
    uint32_t name_length;
    uint64_t bytes_position, lines_position, tables_position; /* in a jitdump; 0 if it has none */

    /* For the table's user; zero at first. */
    uint32_t place;
    uint32_t hits : 31, is_written : 1;
};

struct jit_link {
    uint32_t code;
    uint32_t older; /* 1 + the index of the next link of the same page, or 0 */
};

struct jit_table {
    VEC(struct jit_code) codes;
    VEC(struct jit_link) links;
    struct map pages;     /* to 1 + the index of the newest link */
    uint64_t position;    /* how much of the file was read */
    uint64_t latest_time; /* of a jitdump's records */

    const struct arch *arch; /* of a jitdump; NULL if it is an unknown one */
    bool has_exact_lines;    /* a line table has shown that they lack JITDUMP_LINE_BIAS */
    uint64_t lines_position, lines_address, tables_position; /* that wait for their code */
};

/* Each reads what has been added to the file since the last call. A perf map has no times, so its
 * new lines get `time`. */
void jit_table_read_map(struct jit_table *table, struct span file, uint64_t time);
void jit_table_read_dump(struct jit_table *table, struct span file);

/* The newest code at `address` that was there by `time`, or NULL. */
struct jit_code *jit_table_find(const struct jit_table *table, uint64_t address, uint64_t time);
void jit_table_free(struct jit_table *table);
