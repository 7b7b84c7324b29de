/* The regions view: how long each took, and what its slowest instances did. */
#include "analysis/regions/latency.h"
#include "base/clock.h"
#include "output/views/sections.h"
#include "profile/own_code.h"

#include <math.h>

enum {
    USUAL_ROWS = 20,
    EXPLAINED_IN_TEXT = 3,
    CAUSES_IN_TEXT = 6,
    CAUSES_IN_JSON = 20,
    CALLERS_IN_TEXT = 2,
};

#define LEAST_SHARE_IN_TEXT 0.02

static struct error *check(const struct selection *selection) {
    return selection->profile->regions ? NULL : regions_explain_absence(selection->profile, NULL);
}

static uint64_t whole_ns(double ns) {
    return (uint64_t)fmin(fmax(ns + 0.5, 0), 1e19);
}

/* The functions of a stack, innermost first. The caller frees them. */
static u32_vec functions_of(const struct selection *selection, uint32_t stack) {
    const struct profile *profile = selection->profile;
    u32_vec functions = {0};
    for (; !stack_is_root(stack); stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        for (uint32_t level = selection_first_level(selection, frame); level < frame->place_count;
             level++)
            vec_push(&functions, profile_place(profile, frame, level)->function);
    }
    return functions;
}

static const char *name_of(const struct profile *profile, uint32_t function) {
    return profile_string(profile, profile->functions.items[function].name);
}

/* Such as "handle <- main". */
static void put_callers(struct table *table, const struct profile *profile,
                        const u32_vec *functions, uint32_t callee) {
    size_t at = functions->len;
    while (at && functions->items[at - 1] != callee)
        at--;
    AUTO(buffer_free) struct buffer text = {0};
    for (size_t i = at; at && i < functions->len && i < at + CALLERS_IN_TEXT; i++)
        buffer_printf(&text, "%s%s", i > at ? " <- " : "", name_of(profile, functions->items[i]));
    table_text(table, "callers", output_is_wide(table->out) ? "Called from" : NULL,
               buffer_string(&text));
}

static void put_cause(struct table *table, const struct selection *selection,
                      const struct slow_instances *slow, const struct slow_cause *cause,
                      double share) {
    static const char *const states[] = {
        [CAUSE_ON_CPU] = "on-cpu", [CAUSE_OFF_CPU] = "off-cpu", [CAUSE_UNSEEN] = "unknown"};
    const struct profile *profile = selection->profile;
    AUTO_VEC u32_vec functions = functions_of(selection, cause->stack);
    const char *leaf = functions.len ? name_of(profile, functions.items[0]) : NULL;
    bool has_function = cause->function != NO_FUNCTION_OF_CAUSE;
    struct label label =
        has_function ? grouping_label(&groupings[BY_FUNCTION], profile, cause->function)
                     : (struct label){.name = leaf              ? leaf
                                              : slow->has_waits ? "[not sampled]"
                                                                : "[off the CPU, or not sampled]"};
    table_heat(table, "share", "Of extra", share);
    table_weight(table, "slow_ns", "Slow", UNIT_NANOSECONDS, whole_ns(cause->slow_ns));
    table_weight(table, "typical_ns", "Typical", UNIT_NANOSECONDS, whole_ns(cause->typical_ns));
    table_count(table, "samples", "Samples", cause->samples);
    table_text(table, "state", "State", states[cause->state]);
    table_name(table, "name", "Function", label.name);
    table_name(table, "leaf", "Mostly in", leaf);
    if (output_is_text(table->out) && (!leaf || strcmp(leaf, label.name) == 0))
        table_respell(table, "%s", "");
    put_callers(table, profile, &functions, cause->function);
    table_text(table, "module", NULL, label.module);
    table_text(table, "file", NULL, label.file);
    table_id(table, "line", NULL, label.line);
    struct json *json = table_nest(table);
    if (!json)
        return;
    json_array(json, "stack");
    for (size_t i = functions.len; i--;)
        json_string(json, NULL, name_of(profile, functions.items[i]));
    json_end_array(json);
}

/* Returns the share of what no sample accounts for. */
static double show_causes(const struct output *out, const struct selection *selection,
                          const struct slow_instances *slow) {
    struct table table = {
        .out = out,
        .fields = "name,state,share,slow_ns,typical_ns,samples,leaf,callers,module,file,line",
        .member = "causes",
    };
    double extra = 0, unseen = 0;
    vec_for_each (cause, &slow->causes)
        extra += cause->slow_ns - cause->typical_ns;
    size_t limit = output_is_text(out) ? CAUSES_IN_TEXT : CAUSES_IN_JSON;
    for (size_t i = 0; i < slow->causes.len && i < limit; i++) {
        const struct slow_cause *cause = &slow->causes.items[i];
        double share = (cause->slow_ns - cause->typical_ns) / extra;
        if ((output_is_text(out) && share < LEAST_SHARE_IN_TEXT) || !table_row(&table))
            break;
        put_cause(&table, selection, slow, cause, share);
        unseen = cause->state == CAUSE_UNSEEN ? share : unseen;
    }
    table_end(&table);
    return unseen;
}

static void json_slowest(struct json *json, const struct selection *selection, const uint8_t *ranks,
                         const struct region_row *row) {
    AUTO(slow_instances_free)
    struct slow_instances slow = slow_instances_find(selection, ranks, row);
    if (!slow.count) {
        json_null(json, "slowest");
        return;
    }
    json_object(json, "slowest");
    json_uint(json, "count", slow.count);
    json_uint(json, "mean_ns", whole_ns(slow.slow_ns));
    json_uint(json, "typical_ns", whole_ns(slow.typical_ns));
    show_causes(&(struct output){.json = json}, selection, &slow);
    json_end_object(json);
}

static void put_time(struct table *table, const char *field, const char *title,
                     const struct region_row *row, uint64_t ns) {
    if (row->count)
        table_weight(table, field, title, UNIT_NANOSECONDS, ns);
    else if (title)
        table_printf(table, title, COLUMN_NUMBER, "-");
}

static void put_row(struct table *table, const struct selection *selection, const uint8_t *ranks,
                    const struct region_row *row, bool any_unfinished) {
    table_count(table, "count", "Count", row->count);
    table_count(table, "unfinished", any_unfinished ? "Unfinished" : NULL, row->unfinished);
    table_weight(table, "total_ns", "Total", UNIT_NANOSECONDS, row->total_ns);
    put_time(table, "p50_ns", "p50", row, row->p50_ns);
    put_time(table, "p90_ns", output_is_wide(table->out) ? "p90" : NULL, row, row->p90_ns);
    put_time(table, "p99_ns", "p99", row, row->p99_ns);
    put_time(table, "max_ns", "Max", row, row->max_ns);
    table_text(table, "name", "Region", row->kind->name);
    if (row->count) {
        const struct region *slowest = row->instances.items[0];
        table_id(table, "max_start_ns", NULL, slowest->start);
        table_id(table, "max_tid", NULL, selection->profile->threads.items[slowest->thread].tid);
    }
    struct json *json = table_nest(table);
    if (!json)
        return;
    json_uint(json, "number", (uint64_t)(row->kind - selection->profile->regions->kinds.items));
    json_slowest(json, selection, ranks, row);
}

/* False if no instance stands out. */
static bool print_slowest(const struct report *report, const uint8_t *ranks,
                          const struct region_row *row, bool *wants_waits) {
    const struct terminal *terminal = report->out.terminal;
    AUTO(slow_instances_free)
    struct slow_instances slow = slow_instances_find(report->selection, ranks, row);
    if (!slow.count)
        return false;
    const struct region *slowest = row->instances.items[0];
    AUTO_FREE char *heading = string_format(
        "%s: the slowest %s of %s took %s%s, and typical ones %s. The longest began at %.3f s, in "
        "thread %llu.",
        row->kind->name, text_count(slow.count).text, text_count(row->count).text,
        text_duration(whole_ns(slow.slow_ns)).text, slow.count > 1 ? " on average" : "",
        text_duration(whole_ns(slow.typical_ns)).text, (double)slowest->start / (double)SECOND,
        (unsigned long long)report->selection->profile->threads.items[slowest->thread].tid);
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_BOLD, heading);
    *wants_waits |= show_causes(&report->out, report->selection, &slow) >= 0.25 && !slow.has_waits;
    return true;
}

static void print_explanations(const struct report *report, const uint8_t *ranks,
                               const region_row_vec *rows, size_t count) {
    const struct terminal *terminal = report->out.terminal;
    size_t explained = 0;
    bool wants_waits = false;
    for (size_t i = 0; i < count && explained < EXPLAINED_IN_TEXT; i++)
        explained += print_slowest(report, ranks, &rows->items[i], &wants_waits);
    if (!explained)
        return;
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_DIM,
                       "Slow and Typical are for one instance; time on the CPU is estimated from "
                       "samples. --region NAME --slowest N shows only those in any view.");
    if (wants_waits)
        terminal_paragraph(terminal, STYLE_PLAIN,
                           "To see the time off the CPU, record with -A waits.");
}

static void show_marks(const struct report *report, const struct region_row *rows, size_t count) {
    struct table table = {.out = &report->out, .member = "marks", .is_spaced = true};
    const struct regions *regions = report->selection->profile->regions;
    for (size_t i = 0; i < report_row_limit(report, USUAL_ROWS, count) && table_row(&table); i++) {
        uint64_t first = UINT64_MAX;
        vec_for_each (mark, &rows[i].instances)
            first = (*mark)->start < first ? (*mark)->start : first;
        table_count(&table, "count", "Count", rows[i].count);
        table_weight(&table, "first_ns", "First at", UNIT_NANOSECONDS, first);
        table_text(&table, "name", "Mark", rows[i].kind->name);
        table_id(&table, "number", NULL, (uint64_t)(rows[i].kind - regions->kinds.items));
    }
    table_end(&table);
}

static struct error *show(const struct report *report) {
    AUTO(region_rows_free) region_row_vec rows = region_rows_make(report->selection);
    AUTO_FREE uint8_t *ranks = code_ranks(report->selection->profile);
    size_t regions = 0;
    uint64_t total_ns = 0;
    bool any_unfinished = false;
    for (; regions < rows.len && !rows.items[regions].kind->is_mark; regions++) {
        total_ns += rows.items[regions].total_ns;
        any_unfinished |= rows.items[regions].unfinished > 0;
    }
    struct table table = {
        .out = &report->out,
        .fields = "name,count,total_ns,p50_ns,p90_ns,p99_ns,max_ns,max_start_ns,max_tid,unfinished",
    };
    size_t count = report_row_limit(report, USUAL_ROWS, regions);
    uint64_t rest_ns = total_ns;
    for (size_t i = 0; i < count && table_row(&table); i++) {
        put_row(&table, report->selection, ranks, &rows.items[i], any_unfinished);
        rest_ns -= rows.items[i].total_ns;
    }
    table.rest = (struct table_rest){
        .count = regions - count, .share = share_of(rest_ns, total_ns), .hint = SHOW_ALL_HINT};
    table_end(&table);
    if (!report->out.csv)
        show_marks(report, rows.len ? rows.items + regions : NULL, rows.len - regions);
    if (output_is_text(&report->out) && !rows.len)
        terminal_line(report->out.terminal, STYLE_PLAIN, "No region passes the filters.");
    if (output_is_text(&report->out))
        print_explanations(report, ranks, &rows, count);
    return NULL;
}

const struct view regions_view = {
    .show = show, .check = check, .needs_times = true, .needs_no_samples = true};
