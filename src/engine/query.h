/* What the engine's questions share: its state, and the reading and writing of numbers.
 *
 * In the page a function's number is 1 + the profile's, since 0 stands for the callers that are not
 * known, and the root of a tree is -1. A list is its length and then its items. */
#pragma once

#include "analysis/diff/diff.h"
#include "engine/engine.h"
#include "output/data/json.h"
#include "output/page/excerpt.h"
#include "output/page/listings.h"
#include "profile/lazy_tree.h"

/* What is made on demand from a profile, whatever is selected. */
struct timeline_index {
    uint32_t *samples, *thread_ends; /* the samples in order of their threads */
    uint8_t *states;                 /* by stack */
};

/* The page's own profile against another, which is the old side unless the two are swapped. */
struct comparison {
    const struct engine *engine; /* which has that profile, and the filters */
    struct excerpt other;
    struct callee_index other_callees;
    struct diff_options options; /* without the names */
    char *own_name, *other_name;
    double gate_limit; /* negative for none */
    bool is_swapped;

    /* Made on demand, for the present filters. The arrays are by enum diff_side. */
    bool is_made;
    struct error *problem; /* why there is no diff, or NULL */
    struct selection compared[2], drawn[2];
    struct diff diff;
    struct lazy_forest forests[2]; /* of `drawn`, by the rows of the diff */
};

struct engine {
    struct excerpt excerpt;
    struct callee_index callees;
    struct timeline_index timeline;
    struct listings listings;
    struct comparison *comparison; /* or NULL */

    /* Of the page's present filters. */
    struct filter filter;
    struct selection selection;
    struct lazy_forest forest;
    struct lazy_matches search;
    flat_vec functions; /* empty until they are needed */
};

struct query {
    struct engine *engine;
    const struct profile *profile;
    struct question question; /* its numbers are taken from the front */
    bool is_invalid;
    struct answer *answer;
    struct json json; /* within the answer's object, for a question that has one */
};

typedef struct error *query_handler(struct query *query);

/* The next number. Unless it is whole and below `limit`, it reads as 0, and the question fails. */
uint64_t query_take(struct query *query, uint64_t limit);
/* The caller frees it. */
u32_vec query_take_list(struct query *query, size_t limit);

static inline uint32_t query_take_function(struct query *query) {
    uint64_t number = query_take(query, query->profile->functions.len + 1);
    query->is_invalid |= !number;
    return number ? (uint32_t)number - 1 : 0;
}

static inline uint8_t query_take_event(struct query *query) {
    return (uint8_t)query_take(query, query->profile->events.len);
}

static inline struct time_range query_take_range(struct query *query) {
    uint64_t from = query_take(query, UINT64_MAX);
    return (struct time_range){from, query_take(query, UINT64_MAX)};
}

static inline void query_put(struct query *query, double number) {
    vec_push(&query->answer->numbers, number);
}

static inline void query_put_amount(struct query *query, struct amount amount) {
    query_put(query, (double)amount.weight);
    query_put(query, (double)amount.samples);
}

static inline double page_key(uint32_t key) {
    return key == KEY_OF_ROOT ? -1 : key == KEY_OF_TRUNCATED ? 0 : (double)key + 1;
}

/* The most rows that a report has in the page, and one more, which tells that there are more. */
#define PAGE_ROWS (5000 + 1)

query_handler ask_facts;
query_handler ask_root, ask_children, ask_calls, ask_heaviest_path, ask_hot_path, ask_search,
    ask_holds_match, ask_functions, ask_hottest, ask_modules, ask_summary;
query_handler ask_activity, ask_lanes, ask_lane_sums, ask_wall_time, ask_busiest;
query_handler ask_region_bins;
query_handler ask_offered, ask_annotation, ask_callee;
query_handler compare_open, compare_swap, ask_comparison, ask_compared_children, ask_compared_path;

/* Makes the engine's `functions`, unless it has them. */
ERROR_RESULT struct error *engine_need_functions(struct engine *engine);
/* Gives the profile its `own_stacks`, unless it has them. That ends the present selection, and must
 * come before a comparison is made. */
void engine_need_own_stacks(struct engine *engine);
/* Any numbers that are left: a kind of region, and how many of its slowest instances or 0. */
void query_take_regions(struct query *query, struct filter *filter);
void json_region_kinds(struct json *json, const struct profile *profile);
void timeline_index_free(struct timeline_index *index);
/* Frees the lists of a filter that the engine has filled in. */
void engine_filter_free(struct filter *filter);
/* Its engine must have a selection. */
void comparison_add_findings(const struct comparison *comparison, struct findings *findings);
/* Ends the diff of the earlier filters, and its nodes. It takes NULL, as comparison_free does. */
void comparison_forget(struct comparison *comparison);
void comparison_free(struct comparison *comparison);
