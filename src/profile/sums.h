/* The query behind tables with several columns: sums of samples under paths of keys. A path is the
 * levels of a grouping, such as process, module and function, or the calls of a stack. A column is
 * an event, a CPU, or whatever else is set side by side. Nothing here recurses. */
#pragma once

#include "profile/grouping.h"

/* A row. It never moves, and its amounts include those of all the rows below it. */
struct sum {
    struct sum *parent, *first_child, *next_sibling;
    uint32_t id; /* in `rows` */
    uint32_t key, depth, width;
    struct amount amounts[]; /* by column */
};

typedef VEC(struct sum *) sum_vec;

struct sums {
    struct sum *root; /* the empty path */
    sum_vec rows;     /* in the order in which they were added, so parents come first */
    struct map children;
    struct arena arena;
};

struct sums sums_new(size_t width);
void sums_free(struct sums *sums);

/* Finds the row, or adds an empty one. */
__attribute__((returns_nonnull)) struct sum *sums_child(struct sums *sums, struct sum *parent,
                                                        uint32_t key);
/* NULL if there is none, or if `parent` is NULL. */
struct sum *sums_find(const struct sums *sums, const struct sum *parent, uint32_t key);
/* Both add to the row and to all above it. */
void sum_add(struct sum *row, size_t column, struct amount amount);
void sum_add_columns(struct sum *row, const struct amount *amounts);
/* What the rows below leave of its amount. */
struct amount sum_self(const struct sum *row, size_t column);

enum sum_order {
    SUMS_AS_ADDED,
    SUMS_BY_KEY,
    SUMS_HEAVIEST, /* column by column, and then as they were added */
    SUMS_HEAVIEST_THEN_KEY,
};

/* The rows that are so many levels below `row`; none if that is NULL. The caller frees the list. */
sum_vec sums_below(const struct sum *row, unsigned levels, enum sum_order order);
/* For comparison functions: the heavier comes first, column by column. */
int amounts_order(const struct amount *a, const struct amount *b, size_t width);

/* Fills a column with a selection, under one key of each grouping in turn. A key of code is that
 * of the code which was running. */
void sums_add_groups(struct sums *sums, size_t column, const struct selection *selection,
                     const enum group_by *levels, size_t count);

#define SUM_TRUNCATED UINT32_MAX

/* Fills a column with a selection's call tree. A key is a function, or SUM_TRUNCATED. */
ERROR_RESULT struct error *sums_add_calls(struct sums *sums, size_t column,
                                          const struct selection *selection);

/* Who calls whom directly. Each has a row for a key, and below that its callers or callees. */
struct call_graph {
    struct sums callers, callees; /* empty until call_graph_finish */
    struct map edges;             /* by callee and caller */
    uint64_t stacks;
};

struct call_graph call_graph_new(size_t width);
/* Adds a stack, whose keys go from the leaf outwards. A call counts once, however often recursion
 * repeats it. */
void call_graph_add(struct call_graph *graph, const u32_vec *keys, size_t column,
                    struct amount amount);
/* No stack may be added afterwards. */
void call_graph_finish(struct call_graph *graph);
void call_graph_free(struct call_graph *graph);
