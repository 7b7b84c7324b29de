/* The questions about two runs. The page's filters do not apply, since the times and threads of one
 * run mean nothing in the other. In the page, a row's number is 1 + that in the diff. */
#include "engine/query.h"
#include "output/views/diff.h"
#include "profile/own_code.h"

#include <math.h>

#define NO_NODE UINT32_MAX

enum {
    MOST_FINDINGS = 3
};

void comparison_free(struct comparison *comparison) {
    if (!comparison)
        return;
    diff_free(&comparison->diff);
    for (enum diff_side side = OLD; side <= NEW; side++) {
        lazy_forest_free(&comparison->forests[side]);
        selection_free(&comparison->drawn[side]);
        selection_free(&comparison->compared[side]);
    }
    callee_index_free(&comparison->old_callees);
    excerpt_free(&comparison->old);
    free(comparison);
}

/* A function without a row is the kernel's, where only one run sampled that, or has no samples. */
static void make_forest(struct comparison *comparison, enum diff_side side,
                        const struct excerpt *excerpt, const struct callee_index *callees) {
    const uint32_t *row_of = comparison->diff.row_of[side];
    struct filter filter = {.own = excerpt->filter.own};
    for (uint32_t function = 0; function < excerpt->profile->functions.len; function++)
        if (row_of[function] == NO_ROW)
            vec_push(&filter.ignored_functions, function);
    excerpt_select(excerpt, filter, excerpt->event, &comparison->drawn[side]);
    vec_free(&filter.ignored_functions);
    comparison->forests[side] =
        lazy_forest_make(&comparison->drawn[side], callees, row_of, comparison->diff.rows.len);
}

/* Bytes: the section "old". It has three doubles, which are the noise, whether shares are compared
 * and the gate's limit, and then the old profile. */
struct error *compare_open(struct query *query) {
    struct engine *engine = query->engine;
    struct cursor in = cursor_of(query->question.bytes);
    double options[3];
    struct span head = cursor_take(&in, sizeof options);
    if (in.failed)
        return error_new("its old profile is damaged");
    memcpy(options, head.data, sizeof options);
    struct comparison *comparison = memory_new(1, sizeof *comparison);
    struct selection *compared = comparison->compared;
    struct error *err = excerpt_read((struct span){in.at, in.left}, &comparison->old);
    if (!err) {
        struct filter filter = {.own = engine->excerpt.filter.own};
        engine_need_own_stacks(engine);
        profile_add_own_stacks(comparison->old.profile, !comparison->old.filter.no_inline);
        excerpt_select(&comparison->old, filter, comparison->old.event, &compared[OLD]);
        excerpt_select(&engine->excerpt, filter, engine->excerpt.event, &compared[NEW]);
        err = diff_make(&compared[OLD], &compared[NEW],
                        (struct diff_options){.noise = options[0], .by_share = options[1] != 0},
                        &comparison->diff);
    }
    if (err) {
        comparison_free(comparison);
        return err;
    }
    if (options[2] >= 0)
        free(diff_gate(&comparison->diff, options[2]).failing_rows.items);
    comparison->old_callees = callee_index_make(comparison->old.profile);
    make_forest(comparison, OLD, &comparison->old, &comparison->old_callees);
    make_forest(comparison, NEW, &engine->excerpt, &engine->callees);
    comparison_free(engine->comparison);
    engine->comparison = comparison;
    return NULL;
}

static void json_text(struct json *json, const char *key, char *text) {
    json_string(json, key, text);
    free(text);
}

/* That of `scorch diff --format json`, with the words of its text, and for every row, also those
 * that the table leaves out: its name, verdict, function in the new run (0 for none) and change. */
struct error *ask_comparison(struct query *query) {
    const struct diff *diff = &query->engine->comparison->diff;
    struct json *json = &query->json;
    diff_show(&(struct output){.json = json}, diff, NULL, PAGE_ROWS);
    json_text(json, "old_text", diff_run_text(diff, OLD));
    json_text(json, "new_text", diff_run_text(diff, NEW));
    json_text(json, "total_text", diff_total_text(diff));
    json_text(json, "functions_text", diff_functions_text(diff));
    AUTO_FREE uint32_t *functions = memory_new(diff->rows.len, sizeof *functions);
    for (uint32_t function = (uint32_t)query->profile->functions.len; function-- > 0;)
        if (diff->row_of[NEW][function] != NO_ROW)
            functions[diff->row_of[NEW][function]] = function + 1;
    json_array(json, "all_rows");
    for (size_t i = 0; i < diff->rows.len; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        const struct amount *self = row->by[ROW_SELF].amounts;
        struct short_text change = diff_change_text(diff_change(diff, self));
        json_array(json, NULL);
        json_string(json, NULL, row->name);
        json_string(json, NULL, diff_verdict(diff, row));
        json_uint(json, NULL, functions[i]);
        json_string(json, NULL, self[OLD].weight ? change.text : "");
        json_end_array(json);
    }
    json_end_array(json);
    return NULL;
}

/* A call path of either run or of both. */
struct path_pair {
    uint32_t key, nodes[2];
    struct amount self[2], total[2];
};

static int heavier_in_both(const void *a, const void *b) {
    const struct path_pair *one = a, *other = b;
    return COMPARE(other->total[OLD].weight + other->total[NEW].weight,
                   one->total[OLD].weight + one->total[NEW].weight)
               ?: COMPARE(one->key, other->key);
}

/* Whether its function changed by more than noise, and the path's own part went the same way. */
static bool shows_change(const struct diff *diff, const struct path_pair *pair) {
    if (pair->key >= diff->rows.len || !diff->rows.items[pair->key].by[ROW_SELF].significant ||
        (!pair->self[OLD].weight && !pair->self[NEW].weight))
        return false;
    return diff_change(diff, pair->self) *
               diff_change(diff, diff->rows.items[pair->key].by[ROW_SELF].amounts) >
           0;
}

static void put_pair(struct query *query, const struct path_pair *pair) {
    query_put(query, page_key(pair->key));
    const struct diff *diff = &query->engine->comparison->diff;
    query_put(query, shows_change(diff, pair));
    for (enum diff_side side = OLD; side <= NEW; side++) {
        query_put(query, (uint32_t)(pair->nodes[side] + 1));
        query_put(query, diff_mean(diff, pair->self, side));
        query_put(query, diff_mean(diff, pair->total, side));
    }
}

/* Numbers: a path's node in each run, plus 1, or 0 where it has none; without any, the answer is
 * the root. A path is answered as its row, whether it shows a change, and for each run its node,
 * self and total. */
struct error *ask_compared_children(struct query *query) {
    struct lazy_forest *forests = query->engine->comparison->forests;
    if (!query->question.count) {
        put_pair(query, &(struct path_pair){
                            .key = KEY_OF_ROOT,
                            .total = {forests[OLD].selection->total, forests[NEW].selection->total},
                        });
        return NULL;
    }
    AUTO_VEC VEC(struct path_pair) pairs = {0};
    AUTO(map_free) struct map places = {0};
    for (enum diff_side side = OLD; side <= NEW; side++) {
        uint32_t parent = (uint32_t)query_take(query, forests[side].nodes.len + 1) - 1;
        const struct lazy_node *node =
            parent == NO_NODE ? NULL : lazy_expand(&forests[side], parent);
        for (uint32_t i = 0; node && i < node->child_count; i++) {
            const struct lazy_node *child = &forests[side].nodes.items[node->first_child + i];
            struct map_entry *place = map_insert(&places, child->key, NULL);
            if (!place->value) {
                vec_push(&pairs, (struct path_pair){child->key, {NO_NODE, NO_NODE}});
                place->value = pairs.len;
            }
            struct path_pair *pair = &pairs.items[place->value - 1];
            pair->nodes[side] = node->first_child + i;
            pair->self[side] = child->self;
            pair->total[side] = child->total;
        }
    }
    vec_sort(&pairs, heavier_in_both);
    vec_for_each (pair, &pairs)
        put_pair(query, pair);
    return NULL;
}

/* Numbers: a side, and a row without the 1 added. The answer is the path to its heaviest call. */
struct error *ask_compared_path(struct query *query) {
    struct comparison *comparison = query->engine->comparison;
    struct lazy_forest *forest = &comparison->forests[query_take(query, 2)];
    AUTO_VEC u32_vec path =
        lazy_heaviest_path(forest, (uint32_t)query_take(query, comparison->diff.rows.len));
    vec_for_each (key, &path)
        query_put(query, page_key(*key));
    return NULL;
}

void comparison_add_findings(const struct comparison *comparison, struct findings *findings) {
    const struct diff *diff = &comparison->diff;
    AUTO_FREE char *total = diff_total_text(diff);
    AUTO_FREE char *functions = diff_functions_text(diff);
    findings_add(findings, (struct finding){.code = "comparison", .view = "diff", .share = NAN},
                 "Against the old run: %s %s", total, functions);
    for (size_t i = 0; i < diff->rows.len && i < MOST_FINDINGS; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        struct finding finding = {
            .code = "changed-function", .view = "diff", .subject = row->name, .share = NAN};
        const struct compared *self = &row->by[ROW_SELF];
        if (self->amounts[OLD].weight)
            finding.figure = diff_change_text(diff_change(diff, self->amounts));
        if (self->significant)
            findings_add(findings, finding, "%s: %s", row->name, diff_verdict(diff, row));
    }
}
