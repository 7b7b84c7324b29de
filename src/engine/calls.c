/* The questions about functions, their callers and callees, and the summary. */
#include "analysis/findings/headlines.h"
#include "analysis/findings/hot_path.h"
#include "analysis/findings/own_lines.h"
#include "base/file.h"
#include "engine/query.h"
#include "output/views/run_facts.h"

enum {
    SUMMARY_FUNCTIONS = 10,
    SUMMARY_OTHERS = 6, /* modules, threads, and lines of the hottest path */
};

static void put_node(struct query *query, uint32_t number) {
    const struct lazy_node *node = &query->engine->forest.nodes.items[number];
    query_put(query, number);
    query_put(query, page_key(node->key));
    query_put_amount(query, node->self);
    query_put_amount(query, node->total);
    query_put(query, node->inlined);
}

static uint32_t take_node(struct query *query) {
    return (uint32_t)query_take(query, query->engine->forest.nodes.len);
}

/* Numbers: whether the tree goes from the leaves up. A node is answered as its number, function,
 * self, total and whether it is inlined. */
struct error *ask_root(struct query *query) {
    put_node(query, query_take(query, 2) ? lazy_bottom_up(&query->engine->forest) : 0);
    return NULL;
}

struct error *ask_children(struct query *query) {
    const struct lazy_node *node = lazy_expand(&query->engine->forest, take_node(query));
    for (uint32_t i = 0; i < node->child_count; i++)
        put_node(query, node->first_child + i);
    return NULL;
}

/* The roots of a function's callers and of its callees. */
struct error *ask_calls(struct query *query) {
    uint32_t callers = lazy_callers_and_callees(&query->engine->forest, query_take_function(query));
    put_node(query, callers);
    put_node(query, callers + 1);
    return NULL;
}

struct error *ask_heaviest_path(struct query *query) {
    AUTO_VEC u32_vec path = lazy_heaviest_path(&query->engine->forest, query_take_function(query));
    vec_for_each (key, &path)
        query_put(query, page_key(*key));
    return NULL;
}

/* The functions from the root down, for as long as the path is hot. Recursion is not folded. */
struct error *ask_hot_path(struct query *query) {
    struct lazy_forest *forest = &query->engine->forest;
    for (uint32_t at = 0;;) {
        const struct lazy_node *node = lazy_expand(forest, at);
        const struct lazy_node *child = &forest->nodes.items[node->first_child];
        if (!node->child_count ||
            (at && !hot_path_enters(child->total, node->self, forest->selection->total)))
            return NULL;
        query_put(query, page_key(child->key));
        at = node->first_child;
    }
}

/* Numbers: the functions that a search matches. The answer is the samples that have one in their
 * stacks, and how many of the functions have samples. */
struct error *ask_search(struct query *query) {
    struct lazy_matches *search = &query->engine->search;
    lazy_matches_free(search);
    search->functions = memory_new(query->profile->functions.len, sizeof *search->functions);
    while (query->question.count && !query->is_invalid)
        search->functions[query_take_function(query)] = true;
    lazy_match(&query->engine->forest, search);
    query_put_amount(query, search->amount);
    query_put(query, (double)search->count);
    return NULL;
}

/* Numbers: nodes. The answer is whether any has a match of the search at or beyond it. */
struct error *ask_holds_match(struct query *query) {
    const struct engine *engine = query->engine;
    bool holds = false;
    while (engine->search.functions && query->question.count && !query->is_invalid && !holds)
        holds = lazy_holds_match(&engine->forest, &engine->search, take_node(query));
    query_put(query, holds);
    return NULL;
}

struct error *engine_need_functions(struct engine *engine) {
    return engine->functions.len
               ? NULL
               : flat_make(&engine->selection, &groupings[BY_FUNCTION], &engine->functions);
}

/* Numbers: whether to order by total. A row is its function, self, total, whether it is inlined,
 * and whether it has callers. */
struct error *ask_functions(struct query *query) {
    struct engine *engine = query->engine;
    struct error *err = engine_need_functions(engine);
    if (err)
        return err;
    AUTO_VEC flat_vec rows = {0};
    vec_for_each (row, &engine->functions)
        vec_push(&rows, *row);
    if (query_take(query, 2))
        flat_sort_by_total(&rows);
    AUTO_FREE uint64_t *as_root = memory_new(query->profile->functions.len, sizeof *as_root);
    const struct lazy_node *root = lazy_expand(&engine->forest, 0);
    for (uint32_t i = 0; i < root->child_count; i++) {
        const struct lazy_node *child = &engine->forest.nodes.items[root->first_child + i];
        if (child->key != KEY_OF_TRUNCATED)
            as_root[child->key] = child->total.samples;
    }
    vec_for_each (row, &rows) {
        query_put(query, page_key(row->key));
        query_put_amount(query, row->self);
        query_put_amount(query, row->total);
        query_put(query, row->inlined);
        query_put(query, row->total.samples > as_root[row->key]);
    }
    return NULL;
}

static bool put_first_match(struct query *query, const flat_vec *rows, const bool *matches) {
    vec_for_each (row, rows) {
        if (!matches || matches[row->key]) {
            query_put(query, page_key(row->key));
            return true;
        }
    }
    return false;
}

/* Numbers: whether to prefer a match of the search. The answer is the first row's function. */
struct error *ask_hottest(struct query *query) {
    struct engine *engine = query->engine;
    const bool *matches =
        query_take(query, 2) && engine->search.count ? engine->search.functions : NULL;
    AUTO_VEC flat_vec leaves = flat_of_leaves(&engine->selection, &groupings[BY_FUNCTION]);
    if (put_first_match(query, &leaves, matches))
        return NULL;
    struct error *err = engine_need_functions(engine);
    put_first_match(query, &engine->functions, matches);
    return err;
}

static void json_amount(struct json *json, struct amount amount) {
    json_uint(json, "weight", amount.weight);
    json_uint(json, "samples", amount.samples);
}

/* The first rows by self, and the sum of the others that have any. */
static void json_ranking(struct query *query, const char *name, enum group_by by,
                         const flat_vec *rows, size_t limit) {
    struct json *json = &query->json;
    struct amount rest = {0};
    size_t count = 0;
    json_object(json, name);
    json_array(json, "rows");
    for (; count < rows->len && rows->items[count].self.samples; count++) {
        const struct flat_row *row = &rows->items[count];
        if (count >= limit) {
            amount_add(&rest, row->self);
            continue;
        }
        struct label label = grouping_label(&groupings[by], query->profile, row->key);
        json_object(json, NULL);
        json_real(json, "key", by == BY_FUNCTION ? page_key(row->key) : row->key);
        json_string(json, "module", label.module);
        json_bool(json, "kernel", label.kernel);
        json_bool(json, "inlined", row->inlined);
        json_amount(json, row->self);
        json_end_object(json);
    }
    json_end_array(json);
    json_object(json, "rest");
    json_uint(json, "count", count > limit ? count - limit : 0);
    json_amount(json, rest);
    json_end_object(json);
    json_end_object(json);
}

struct error *ask_modules(struct query *query) {
    AUTO_VEC flat_vec rows = flat_of_leaves(&query->engine->selection, &groupings[BY_MODULE]);
    json_ranking(query, "modules", BY_MODULE, &rows, SIZE_MAX);
    return NULL;
}

/* The last function of each line of the hottest path, as the summary in text has them. */
static void json_hot_path(struct json *json, const struct tree *calls) {
    AUTO_VEC u32_vec path = hot_path_find(calls);
    AUTO_VEC u32_vec ends = hot_path_break(calls, &path, SUMMARY_OTHERS);
    json_array(json, "hot_path");
    for (uint32_t line = 0, start = 0; line < ends.len; start = ends.items[line++]) {
        const struct node *node = &calls->nodes.items[path.items[ends.items[line] - 1]];
        json_object(json, NULL);
        json_real(json, "key", node->kind == NODE_CODE ? page_key(node->key) : 0);
        json_bool(json, "inlined", node->inlined);
        json_uint(json, "through", ends.items[line] - start - 1);
        json_amount(json, node->total);
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_own_lines(struct json *json, const struct selection *selection) {
    AUTO_VEC own_line_vec lines = own_lines_find(selection, SUMMARY_OTHERS);
    json_array(json, "own_lines");
    vec_for_each (line, &lines) {
        const struct place *place = &selection->profile->places.items[line->place];
        json_object(json, NULL);
        json_real(json, "key", page_key(place->function));
        json_string(json, "file", path_base(profile_string(selection->profile, place->file)));
        json_uint(json, "line", place->line);
        json_uint(json, "callee", line->callee);
        json_amount(json, line->amount);
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_linked_findings(struct json *json, const char *member,
                                 const struct findings *findings) {
    json_array(json, member);
    vec_for_each (finding, &findings->list) {
        json_object(json, NULL);
        json_finding_members(json, finding);
        if (finding->function_number)
            json_real(json, "key", page_key(finding->function_number - 1));
        json_end_object(json);
    }
    json_end_array(json);
}

struct error *ask_summary(struct query *query) {
    struct engine *engine = query->engine;
    const struct selection *selection = &engine->selection;
    AUTO(tree_free) struct tree calls = {0};
    AUTO_VEC flat_vec threads = {0};
    if (!engine->functions.len)
        vec_free(&engine->functions);
    struct error *err =
        hot_path_calls(selection, &calls, engine->functions.len ? NULL : &engine->functions);
    if (err || (err = flat_make(selection, &groupings[BY_THREAD], &threads)))
        return err;
    AUTO_VEC flat_vec modules = flat_of_leaves(selection, &groupings[BY_MODULE]);
    json_ranking(query, "functions", BY_FUNCTION, &engine->functions, SUMMARY_FUNCTIONS);
    json_ranking(query, "modules", BY_MODULE, &modules, SUMMARY_OTHERS);
    json_ranking(query, "threads", BY_THREAD, &threads, SUMMARY_OTHERS);
    json_hot_path(&query->json, &calls);
    json_own_lines(&query->json, selection);

    AUTO(findings_free) struct findings findings = {0}, headlines = {0}, changes = {0};
    if (engine->comparison)
        comparison_add_findings(engine->comparison, &changes);
    json_linked_findings(&query->json, "changes", &changes);
    findings_find(selection, &findings);
    json_linked_findings(&query->json, "findings", &findings);
    headlines_find(selection, &engine->functions, &headlines);
    json_linked_findings(&query->json, "headlines", &headlines);
    AUTO_FREE char *times = run_times_text(selection);
    json_string(&query->json, "times", times);
    json_cpu_time(&query->json, selection);
    return NULL;
}
