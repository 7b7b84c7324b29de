#include "engine/query.h"

#include "output/views/report.h"
#include "output/views/run_facts.h"
#include "profile/own_code.h"

#include <errno.h>

uint64_t query_take(struct query *query, uint64_t limit) {
    struct question *question = &query->question;
    double number = question->count ? *question->numbers : -1;
    if (!(number >= 0 && number < (double)limit)) {
        query->is_invalid = true;
        return 0;
    }
    question->numbers++;
    question->count--;
    return (uint64_t)number;
}

u32_vec query_take_list(struct query *query, size_t limit) {
    u32_vec list = {0};
    for (uint64_t left = query_take(query, query->question.count); left; left--)
        vec_push(&list, (uint32_t)query_take(query, limit));
    return list;
}

struct engine *engine_new(void) {
    return memory_new(1, sizeof(struct engine));
}

void engine_filter_free(struct filter *filter) {
    vec_free(&filter->times);
    vec_free(&filter->threads);
    vec_free(&filter->focused_functions);
    vec_free(&filter->ignored_functions);
    vec_free(&filter->modules);
    vec_free(&filter->regions);
}

static void forget_selection(struct engine *engine) {
    comparison_forget(engine->comparison);
    engine_filter_free(&engine->filter);
    selection_free(&engine->selection);
    lazy_forest_free(&engine->forest);
    lazy_matches_free(&engine->search);
    vec_free(&engine->functions);
}

void engine_free(struct engine *engine) {
    forget_selection(engine);
    comparison_free(engine->comparison);
    listings_free(&engine->listings);
    timeline_index_free(&engine->timeline);
    callee_index_free(&engine->callees);
    excerpt_free(&engine->excerpt);
    free(engine);
}

void engine_need_own_stacks(struct engine *engine) {
    struct excerpt *excerpt = &engine->excerpt;
    if (excerpt->profile->own_stacks)
        return;
    forget_selection(engine);
    timeline_index_free(&engine->timeline);
    engine->timeline = (struct timeline_index){0};
    callee_index_free(&engine->callees);
    profile_add_own_stacks(excerpt->profile, !excerpt->filter.no_inline);
    engine->callees = callee_index_make(excerpt->profile);
}

/* Bytes: the section "profile". */
static struct error *open_profile(struct query *query) {
    struct engine *engine = query->engine;
    struct error *err = excerpt_read(query->question.bytes, &engine->excerpt);
    if (err)
        excerpt_free(&engine->excerpt);
    else
        engine->callees = callee_index_make(engine->excerpt.profile);
    return err;
}

/* Bytes: the section "source". */
static struct error *open_source(struct query *query) {
    struct listings *listings = &query->engine->listings;
    listings_free(listings);
    *listings = listings_read(query->question.bytes);
    json_bool(&query->json, "no_sources", listings->no_sources);
    json_uint(&query->json, "held", listings->functions.len);
    return NULL;
}

static void take_functions(struct query *query, u32_vec *functions) {
    for (uint64_t left = query_take(query, query->question.count); left; left--)
        vec_push(functions, query_take_function(query));
}

/* Numbers: the event, whether inlined functions show, whether only own code does, a range of time
 * (empty for none), and lists of threads, of functions to focus on, of functions to ignore, and of
 * functions whose modules are to be kept; then see query_take_regions. It is what all later
 * questions are about, and ends the nodes of the earlier one. */
static struct error *select_samples(struct query *query) {
    struct engine *engine = query->engine;
    const struct profile *profile = query->profile;
    uint8_t event = query_take_event(query);
    struct filter filter = {.no_inline = !query_take(query, 2)};
    filter.own = query_take(query, 2);
    struct time_range range = query_take_range(query);
    if (range.from < range.to)
        vec_push(&filter.times, range);
    filter.threads = query_take_list(query, UINT32_MAX);
    take_functions(query, &filter.focused_functions);
    take_functions(query, &filter.ignored_functions);
    AUTO_VEC u32_vec of_modules = {0};
    take_functions(query, &of_modules);
    vec_for_each (function, &of_modules)
        vec_push(&filter.modules,
                 profile_string(profile, profile->functions.items[*function].module_name));

    query_take_regions(query, &filter);
    if (filter.own)
        engine_need_own_stacks(engine);
    forget_selection(engine);
    struct selection *selection = &engine->selection;
    excerpt_select(&engine->excerpt, filter, event, selection);
    engine->filter = filter;
    engine->forest = lazy_forest_make(selection, &engine->callees, NULL, profile->functions.len);

    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(selection, &caveats);
    json_uint(&query->json, "weight", selection->total.weight);
    json_uint(&query->json, "samples", selection->total.samples);
    json_real(&query->json, "share_of_all", amount_share(selection->total, selection->all));
    json_real(&query->json, "margin", few_samples_margin(selection));
    json_caveats(&query->json, &caveats);
    return NULL;
}

/* Bytes: the name of a view. The answer is that of `scorch report --format json` with
 * the present filters, on the view's own event or else the page's first. */
static struct error *ask_report(struct query *query) {
    struct span name = query->question.bytes;
    size_t number = 0;
    while (view_names[number] && (strlen(view_names[number]) != name.size ||
                                  memcmp(view_names[number], name.data, name.size) != 0))
        number++;
    if (!view_names[number])
        return error_new("there is no such view");
    const struct view *view = views[number];
    struct engine *engine = query->engine;
    struct selection selection = selection_of_event(
        &engine->selection, view_event(view, query->profile, engine->excerpt.event));
    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(&selection, &caveats);
    struct report report = {.selection = &selection,
                            .caveats = &caveats,
                            .grouping = &groupings[BY_FUNCTION],
                            .top = PAGE_ROWS,
                            .out.json = &query->json};
    struct error *err = view->check ? view->check(&selection) : NULL;
    if (!err)
        err = report_show(view_names[number], &report);
    json_real(&query->json, "margin", few_samples_margin(&selection));
    vec_free(&selection.stacks);
    return err;
}

enum prerequisite {
    NEEDS_NO_PROFILE,
    NEEDS_PROFILE,
    NEEDS_SELECTION,
    NEEDS_COMPARISON,
};

static const struct {
    const char *name;
    query_handler *handle;
    enum prerequisite needs;
    bool is_json;
} questions[] = {
    {"open", open_profile, NEEDS_NO_PROFILE},
    {"open-source", open_source, NEEDS_PROFILE, .is_json = true},
    {"open-old", compare_open, NEEDS_PROFILE},
    {"facts", ask_facts, NEEDS_PROFILE, .is_json = true},
    {"select", select_samples, NEEDS_PROFILE, .is_json = true},
    {"report", ask_report, NEEDS_SELECTION, .is_json = true},
    {"summary", ask_summary, NEEDS_SELECTION, .is_json = true},
    {"functions", ask_functions, NEEDS_SELECTION},
    {"hottest", ask_hottest, NEEDS_SELECTION},
    {"modules", ask_modules, NEEDS_SELECTION, .is_json = true},
    {"root", ask_root, NEEDS_SELECTION},
    {"children", ask_children, NEEDS_SELECTION},
    {"calls", ask_calls, NEEDS_SELECTION},
    {"heaviest-path", ask_heaviest_path, NEEDS_SELECTION},
    {"hot-path", ask_hot_path, NEEDS_SELECTION},
    {"search", ask_search, NEEDS_SELECTION},
    {"holds-match", ask_holds_match, NEEDS_SELECTION},
    {"activity", ask_activity, NEEDS_SELECTION},
    {"lanes", ask_lanes, NEEDS_SELECTION},
    {"lane-sums", ask_lane_sums, NEEDS_SELECTION},
    {"wall-time", ask_wall_time, NEEDS_SELECTION},
    {"busiest", ask_busiest, NEEDS_SELECTION},
    {"region-bins", ask_region_bins, NEEDS_SELECTION},
    {"offered", ask_offered, NEEDS_SELECTION},
    {"annotation", ask_annotation, NEEDS_SELECTION, .is_json = true},
    {"callee", ask_callee, NEEDS_SELECTION},
    {"swap", compare_swap, NEEDS_COMPARISON},
    {"comparison", ask_comparison, NEEDS_COMPARISON, .is_json = true},
    {"compared-children", ask_compared_children, NEEDS_COMPARISON},
    {"compared-path", ask_compared_path, NEEDS_COMPARISON},
};

static bool is_met(const struct engine *engine, enum prerequisite needs) {
    const bool met[] = {
        [NEEDS_NO_PROFILE] = !engine->excerpt.profile,
        [NEEDS_PROFILE] = engine->excerpt.profile,
        [NEEDS_SELECTION] = engine->selection.profile,
        [NEEDS_COMPARISON] = engine->comparison && engine->selection.profile,
    };
    return met[needs];
}

static struct error *answer_in_json(struct query *query, query_handler *handle) {
    FILE *stream = open_memstream(&query->answer->json, &query->answer->json_size);
    if (!stream)
        return error_errno(errno, "cannot answer");
    query->json.stream = stream;
    json_object(&query->json, NULL);
    struct error *err = handle(query);
    if (!err)
        json_end_object(&query->json);
    if ((ferror(stream) | fclose(stream)) && !err)
        err = error_errno(ENOMEM, "cannot answer");
    return err;
}

struct error *engine_ask(struct engine *engine, struct question question, struct answer *answer) {
    struct query query = {.engine = engine,
                          .profile = engine->excerpt.profile,
                          .question = question,
                          .answer = answer};
    for (size_t i = 0; i < ARRAY_LEN(questions); i++) {
        if (strcmp(questions[i].name, question.name) != 0 || !is_met(engine, questions[i].needs))
            continue;
        struct error *err = questions[i].is_json ? answer_in_json(&query, questions[i].handle)
                                                 : questions[i].handle(&query);
        return err || !query.is_invalid ? err
                                        : error_new("wrong numbers for \"%s\"", question.name);
    }
    return error_new("the engine cannot answer \"%s\" now", question.name);
}

void answer_free(struct answer *answer) {
    free(TAKE(answer->json));
    vec_free(&answer->numbers);
}
