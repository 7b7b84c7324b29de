/* Decodes pprof's profile.proto. Its messages refer to one another by id and may come in any
 * order, so all are listed first. Samples, locations and their lines are decoded on request. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"

/* Strings are indexes for pprof_string. */
struct pprof_type {
    uint64_t name, unit;
};

struct pprof_mapping {
    uint64_t start, offset;
    uint64_t file, build_id;
};

struct pprof_function {
    uint64_t name, system_name, file;
    uint64_t line;
};

struct pprof_line {
    uint64_t function; /* its id */
    uint64_t number;
};

struct pprof_location {
    uint64_t mapping; /* its id, or 0 */
    uint64_t address;
    VEC(struct pprof_line) lines; /* the innermost inlined function first */
};

struct pprof_label {
    uint64_t key, text, number;
};

struct pprof_sample {
    u64_vec locations; /* their ids, the leaf first */
    u64_vec values;    /* one for each type; signed */
    VEC(struct pprof_label) labels;
};

/* Messages of one kind that have an id. */
struct pprof_table {
    VEC(struct span) messages;
    struct map indexes; /* by id */
};

struct pprof_tables {
    struct span file;
    VEC(struct span) strings;
    VEC(struct pprof_type) types;
    struct pprof_table mappings, locations, functions;
    u64_vec comments;
    struct pprof_type period_type;
    uint64_t period, time_ns, duration_ns;
    uint64_t default_type; /* its name, or 0 */
    /* The first thing that was found wrong, or NULL. Decoding goes on, with zeros. */
    const char *damage;
};

/* Whether it begins as a pprof file does, whole or not. */
bool pprof_recognise(struct span file);
/* `tables` borrows from `file`. The caller frees it in either case. */
ERROR_RESULT struct error *pprof_tables_read(struct span file, struct pprof_tables *tables);
void pprof_tables_free(struct pprof_tables *tables);
/* NULL unless `damage` is set. */
ERROR_RESULT struct error *pprof_tables_error(const struct pprof_tables *tables);

struct span pprof_string(struct pprof_tables *tables, uint64_t index);
/* False, and damage, if the table has no such id. */
bool pprof_find(struct pprof_tables *tables, const struct pprof_table *table, uint64_t id,
                size_t *index);
/* These three take an index in their table. */
struct pprof_mapping pprof_mapping_at(struct pprof_tables *tables, size_t index);
struct pprof_function pprof_function_at(struct pprof_tables *tables, size_t index);
void pprof_location_at(struct pprof_tables *tables, size_t index, struct pprof_location *location);
/* `rest` starts as a cursor on the file. False after the last sample, and once there is damage. */
bool pprof_next_sample(struct pprof_tables *tables, struct cursor *rest,
                       struct pprof_sample *sample);
void pprof_sample_free(struct pprof_sample *sample);
