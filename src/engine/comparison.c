/* The questions about two runs. Of the page's filters, those apply that mean the same in both: the
 * event, inlining, own code, functions and modules. The times, threads and regions of one run mean
 * nothing in the other. In the page, a row's number is 1 + that in the diff. */
#include "engine/query.h"
#include "output/views/diff.h"
#include "profile/own_code.h"

#include <math.h>

#define NO_NODE UINT32_MAX
#define NO_FUNCTION UINT32_MAX

enum {
    MOST_FINDINGS = 3
};

void comparison_forget(struct comparison *comparison) {
    if (!comparison || !comparison->is_made)
        return;
    comparison->is_made = false;
    error_free(TAKE(comparison->problem));
    diff_free(&comparison->diff);
    comparison->diff = (struct diff){0};
    for (enum diff_side side = OLD; side <= NEW; side++) {
        lazy_forest_free(&comparison->forests[side]);
        vec_free(&comparison->drawn[side].stacks);
        selection_free(&comparison->compared[side]);
        comparison->compared[side] = (struct selection){0};
    }
}

void comparison_free(struct comparison *comparison) {
    if (!comparison)
        return;
    comparison_forget(comparison);
    callee_index_free(&comparison->other_callees);
    excerpt_free(&comparison->other);
    free(comparison->own_name);
    free(comparison->other_name);
    free(comparison);
}

/* Bytes: the section "old". It has four doubles, which are the noise, whether shares are compared,
 * whether the commands differ on purpose and the gate's limit; the names of the old side and the
 * new; and then the old profile. */
struct error *compare_open(struct query *query) {
    struct engine *engine = query->engine;
    struct cursor in = cursor_of(query->question.bytes);
    double options[4];
    struct span head = cursor_take(&in, sizeof options);
    const char *old_name = cursor_string(&in), *new_name = cursor_string(&in);
    if (in.failed)
        return error_new("its old profile is damaged");
    memcpy(options, head.data, sizeof options);
    struct comparison *comparison = memory_new(1, sizeof *comparison);
    *comparison = (struct comparison){
        .engine = engine,
        .options = {.noise = options[0],
                    .by_share = options[1] != 0,
                    .ran_on_purpose = options[2] != 0},
        .gate_limit = options[3],
        .other_name = string_copy(old_name),
        .own_name = string_copy(new_name),
    };
    struct error *err = excerpt_read((struct span){in.at, in.left}, &comparison->other);
    if (err) {
        comparison_free(comparison);
        return err;
    }
    engine_need_own_stacks(engine);
    profile_add_own_stacks(comparison->other.profile, !comparison->other.filter.no_inline);
    comparison->other_callees = callee_index_make(comparison->other.profile);
    comparison_free(engine->comparison);
    engine->comparison = comparison;
    return NULL;
}

/* Numbers: whether the page's own profile is the old side. */
struct error *compare_swap(struct query *query) {
    comparison_forget(query->engine->comparison);
    query->engine->comparison->is_swapped = query_take(query, 2);
    return NULL;
}

static enum diff_side own_side(const struct comparison *comparison) {
    return comparison->is_swapped ? OLD : NEW;
}

/* The other profile's event for the one that is selected. The two that the page was made with
 * compare even if their names differ, as cycles and the timer may. */
static struct error *find_other_event(const struct engine *engine, uint8_t *event) {
    const struct excerpt *other = &engine->comparison->other;
    const char *name = engine->excerpt.profile->events.items[engine->selection.event].info.name;
    *event = other->event;
    if (engine->selection.event == engine->excerpt.event)
        return NULL;
    for (size_t i = 0; i < other->profile->events.len; i++) {
        *event = (uint8_t)i;
        if (strcmp(other->profile->events.items[i].info.name, name) == 0)
            return NULL;
    }
    return error_hint(error_new("%s has no event %s", engine->comparison->other_name, name),
                      "another event");
}

static bool have_one_name(const struct profile *profile, const struct profile_function *function,
                          const struct profile *other, const struct profile_function *twin) {
    return function->line == twin->line &&
           strcmp(profile_string(profile, function->name), profile_string(other, twin->name)) ==
               0 &&
           strcmp(profile_string(profile, function->module_name),
                  profile_string(other, twin->module_name)) == 0;
}

/* Lists the functions of `side` that stand for the `chosen` ones, which are of the NEW side of
 * `matched`: those of the same rows. One without samples has no row, and goes by its name. */
static void add_twins(const struct diff *matched, const u32_vec *chosen, enum diff_side side,
                      u32_vec *twins) {
    const struct profile *own = matched->selections[NEW]->profile;
    const struct profile *profile = matched->selections[side]->profile;
    vec_for_each (function, chosen) {
        if (*function >= own->functions.len)
            continue;
        uint32_t row = matched->row_of[NEW][*function];
        vec_push(twins, NO_FUNCTION); /* an empty list would be no filter */
        for (uint32_t twin = 0; twin < profile->functions.len; twin++)
            if (row != NO_ROW ? matched->row_of[side][twin] == row
                              : have_one_name(own, &own->functions.items[*function], profile,
                                              &profile->functions.items[twin]))
                vec_push(twins, twin);
    }
}

/* Adds what the OLD side of `matched` calls a module of the NEW, as two builds may differ in name.
 */
static void add_twin_module(const struct diff *matched, const char *module, string_vec *names) {
    const struct profile *old = matched->selections[OLD]->profile;
    vec_push(names, module);
    for (uint32_t function = 0; function < old->functions.len; function++) {
        uint32_t row = matched->row_of[OLD][function];
        if (row != NO_ROW && strcmp(matched->rows.items[row].module, module) == 0) {
            vec_push(names, profile_string(old, old->functions.items[function].module_name));
            return;
        }
    }
}

/* Spells the page's functions and modules for each profile. A comparison of all samples tells which
 * are the same in both. */
static struct error *translate_filter(const struct engine *engine, uint8_t other_event,
                                      struct filter *own, struct filter *other) {
    const struct filter *page = &engine->filter;
    if (!page->focused_functions.len && !page->ignored_functions.len && !page->modules.len)
        return NULL;
    AUTO(selection_free) struct selection all_other = {0}, all_own = {0};
    excerpt_select(&engine->comparison->other, (struct filter){0}, other_event, &all_other);
    excerpt_select(&engine->excerpt, (struct filter){0}, engine->selection.event, &all_own);
    AUTO(diff_free) struct diff matched = {0};
    struct error *err = diff_make(&all_other, &all_own, engine->comparison->options, &matched);
    if (err)
        return err;
    add_twins(&matched, &page->focused_functions, NEW, &own->focused_functions);
    add_twins(&matched, &page->focused_functions, OLD, &other->focused_functions);
    add_twins(&matched, &page->ignored_functions, NEW, &own->ignored_functions);
    add_twins(&matched, &page->ignored_functions, OLD, &other->ignored_functions);
    vec_for_each (module, &page->modules) {
        vec_push(&own->modules, *module);
        add_twin_module(&matched, *module, &other->modules);
    }
    return NULL;
}

/* Draws the stacks all of whose functions have rows. The kernel's have none where only one run
 * sampled it. */
static void make_forest(struct comparison *comparison, enum diff_side side,
                        const struct callee_index *callees) {
    const struct selection *compared = &comparison->compared[side];
    const struct profile *profile = compared->profile;
    const uint32_t *row_of = comparison->diff.row_of[side];
    AUTO_FREE bool *lacks_row = memory_new(profile->stacks.len, sizeof *lacks_row);
    for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        lacks_row[stack] = lacks_row[profile->stacks.items[stack].parent];
        for (uint32_t at = selection_first_level(compared, frame); at < frame->place_count; at++)
            lacks_row[stack] |= row_of[profile_place(profile, frame, at)->function] == NO_ROW;
    }
    struct selection *drawn = &comparison->drawn[side];
    *drawn = *compared;
    drawn->stacks = (stack_amount_vec){0};
    drawn->total = (struct amount){0};
    vec_for_each (selected, &compared->stacks) {
        if (lacks_row[selected->stack])
            continue;
        vec_push(&drawn->stacks, *selected);
        amount_add(&drawn->total, selected->amount);
    }
    comparison->forests[side] = lazy_forest_make(drawn, callees, row_of, comparison->diff.rows.len);
}

static struct error *make_diff(const struct engine *engine) {
    struct comparison *comparison = engine->comparison;
    enum diff_side own = own_side(comparison), other = own == NEW ? OLD : NEW;
    AUTO(engine_filter_free)
    struct filter own_filter = {.no_inline = engine->filter.no_inline, .own = engine->filter.own};
    AUTO(engine_filter_free) struct filter other_filter = own_filter;
    uint8_t other_event;
    struct error *err = find_other_event(engine, &other_event);
    if (err || (err = translate_filter(engine, other_event, &own_filter, &other_filter)))
        return err;
    struct selection *compared = comparison->compared;
    excerpt_select(&engine->excerpt, own_filter, engine->selection.event, &compared[own]);
    excerpt_select(&comparison->other, other_filter, other_event, &compared[other]);
    for (enum diff_side side = OLD; side <= NEW; side++)
        if (compared[side].filtered && !compared[side].total.samples)
            return error_new("no sample of the %s run passes the filters",
                             side == OLD ? "old" : "new");
    struct diff_options options = comparison->options;
    options.names[own] = comparison->own_name;
    options.names[other] = comparison->other_name;
    if ((err = diff_make(&compared[OLD], &compared[NEW], options, &comparison->diff)))
        return err;
    /* The gate is of the comparison that the page was made for. */
    if (comparison->gate_limit >= 0 && !comparison->is_swapped)
        free(diff_gate(&comparison->diff, comparison->gate_limit).failing_rows.items);
    make_forest(comparison, own, &engine->callees);
    make_forest(comparison, other, &comparison->other_callees);
    return NULL;
}

/* For the present filters; NULL if the comparison has a problem. */
static const struct diff *need_diff(const struct engine *engine) {
    struct comparison *comparison = engine->comparison;
    if (!comparison->is_made)
        comparison->problem = make_diff(engine);
    comparison->is_made = true;
    return comparison->problem ? NULL : &comparison->diff;
}

static void json_text(struct json *json, const char *key, char *text) {
    json_string(json, key, text);
    free(text);
}

/* The old and the new: what each holds, and when its first run began, or 0. */
static void json_sides(struct json *json, const struct diff *diff) {
    json_array(json, "sides");
    for (enum diff_side side = OLD; side <= NEW; side++) {
        uint64_t first = 0;
        vec_for_each (input, &diff->selections[side]->profile->inputs) {
            uint64_t started = input->recording->run.started_unix_ns;
            first = !first || (started && started < first) ? started : first;
        }
        json_object(json, NULL);
        json_text(json, "text", diff_run_text(diff, side));
        json_uint(json, "started_unix_ms", first / 1000000);
        json_end_object(json);
    }
    json_end_array(json);
}

/* The table of the elapsed time, the CPU time and the sampled whole, in the words of the text. */
static void json_wholes(struct json *json, const struct diff *diff) {
    json_array(json, "wholes");
    for (enum whole_measure measure = WHOLE_MEASURES; measure-- > 0;) {
        if (!diff_whole_title(diff, measure))
            continue;
        const struct compared *compared = &diff->wholes[measure].compared;
        double change = diff_whole_change(diff, measure);
        json_object(json, NULL);
        json_string(json, "title", diff_whole_title(diff, measure));
        json_string(json, "old", diff_mean_text(diff, measure, OLD, "±").text);
        json_string(json, "new", diff_mean_text(diff, measure, NEW, "±").text);
        json_real(json, "change", change);
        json_bool(json, "significant", compared->significant);
        json_string(json, "change_text", isinf(change) ? "" : diff_change_text(change).text);
        json_string(json, "interval", diff_interval_text(compared).text);
        json_string(json, "verdict", diff_whole_verdict(diff, measure));
        json_end_object(json);
    }
    json_end_array(json);
}

/* By row: a number that lasts from one filter to the next. It is the page's number for one of its
 * functions, or lies past those if only the other profile has it. The caller frees them. */
static uint64_t *identify_rows(const struct comparison *comparison) {
    const struct diff *diff = &comparison->diff;
    enum diff_side own = own_side(comparison);
    uint64_t *ids = memory_new(diff->rows.len, sizeof *ids), next = 1;
    for (int turn = 0; turn < 2; turn++) {
        enum diff_side side = turn == 0 ? own : own == NEW ? OLD : NEW;
        for (size_t i = 0; i < diff->selections[side]->profile->functions.len; i++, next++)
            if (diff->row_of[side][i] != NO_ROW && !ids[diff->row_of[side][i]])
                ids[diff->row_of[side][i]] = next;
    }
    return ids;
}

/* That of `scorch diff --format json`, with the words of its text, also for the rows that the table
 * leaves out: see web/data/comparison.ts. Or else a `problem` and a `hint`. */
struct error *ask_comparison(struct query *query) {
    const struct comparison *comparison = query->engine->comparison;
    const struct diff *diff = need_diff(query->engine);
    struct json *json = &query->json;
    if (!diff) {
        json_string(json, "problem", comparison->problem->message);
        json_string(json, "hint", comparison->problem->hint);
        return NULL;
    }
    diff_show(&(struct output){.json = json}, diff, NULL, PAGE_ROWS);
    json_sides(json, diff);
    json_wholes(json, diff);
    json_text(json, "total_text", diff_total_text(diff));
    json_text(json, "functions_text", diff_functions_text(diff));
    if (diff->cause != NO_ROW)
        json_uint(json, "cause_row", diff->cause);
    AUTO_FREE uint64_t *ids = identify_rows(comparison);
    json_array(json, "all_rows");
    for (size_t i = 0; i < diff->rows.len; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        json_array(json, NULL);
        json_uint(json, NULL, ids[i]);
        json_string(json, NULL, row->name);
        json_string(json, NULL, row->file);
        json_string(json, NULL, diff_row_word(diff, row));
        json_string(json, NULL, diff_part_text(diff, &row->by[ROW_SELF]).text);
        json_string(json, NULL, diff_interval_text(&row->by[ROW_SELF]).text);
        json_string(json, NULL, diff_part_text(diff, &row->by[ROW_TOTAL]).text);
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
    if (!need_diff(query->engine))
        return NULL;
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
    if (!need_diff(query->engine))
        return NULL;
    struct comparison *comparison = query->engine->comparison;
    struct lazy_forest *forest = &comparison->forests[query_take(query, 2)];
    AUTO_VEC u32_vec path =
        lazy_heaviest_path(forest, (uint32_t)query_take(query, comparison->diff.rows.len));
    vec_for_each (key, &path)
        query_put(query, page_key(*key));
    return NULL;
}

void comparison_add_findings(const struct comparison *comparison, struct findings *findings) {
    const struct diff *diff = need_diff(comparison->engine);
    if (!diff)
        return;
    AUTO_FREE char *total = diff_total_text(diff);
    AUTO_FREE char *functions = diff_functions_text(diff);
    findings_add(findings, (struct finding){.code = "comparison", .view = "diff", .share = NAN},
                 "%s: %s %s",
                 comparison->is_swapped ? "The new run, against this one" : "Against the old run",
                 total, functions);
    for (size_t i = 0; i < diff->rows.len && i < MOST_FINDINGS; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        struct finding finding = {
            .code = "changed-function", .view = "diff", .subject = row->name, .share = NAN};
        const struct compared *self = &row->by[ROW_SELF];
        finding.figure = diff_part_text(diff, self);
        if (self->significant)
            findings_add(findings, finding, "%s: %s", row->name, diff_verdict(diff, row));
    }
}
