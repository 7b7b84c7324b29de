/* The loops view: the hottest loops, whether they work on vectors, and what stands in the way. */
#include "analysis/loops/finding.h"
#include "analysis/loops/ranking.h"
#include "analysis/loops/words.h"
#include "output/views/sections.h"

#include <inttypes.h>

enum {
    USUAL_ROWS = 20
};

#define LEAST_USUAL_SHARE 0.001

struct loops_table {
    const struct report *report;
    const struct loop_ranking *ranking;
    uint64_t offered_bits;
    bool shows_functions; /* in text; a narrow terminal does without where there are lines */
    struct table table;
};

/* A page has no code, but only the loops that it carries. */
static bool may_have_loops(const struct recording *recording) {
#ifdef __wasm__
    vec_for_each (attachment, &recording->attachments)
        if (attachment->kind == RECORD_LOOPS)
            return true;
    return false;
#else
    return recording->run.origin == ORIGIN_SCORCH || recording->run.origin == ORIGIN_PERF;
#endif
}

static struct error *check(const struct selection *selection) {
    vec_for_each (input, &selection->profile->inputs)
        if (may_have_loops(input->recording))
            return NULL;
    return error_hint(error_new("loops are found in machine code, and this profile has none"),
                      "scorch record -- COMMAND");
}

static void put_verdict(struct loops_table *loops, const struct code_loop *loop) {
    struct table *table = &loops->table;
    AUTO_FREE char *form = loop_form_text(loop, loops->offered_bits);
    AUTO_FREE char *obstacles = loop_obstacles_text(loop);
    bool is_plain = loop->traits & LOOP_IS_OUTER || loop->form == LOOP_UNCLEAR;
    table_text(table, "form", "Runs as", form)->style = is_plain                    ? STYLE_DIM
                                                        : loop->form == LOOP_VECTOR ? STYLE_GOOD
                                                                                    : STYLE_PLAIN;
    table_text(table, "in_the_way", "In the way", obstacles);
    if (loop->form != LOOP_UNCLEAR)
        table_bool(table, "vectorised", loop->form == LOOP_VECTOR);
    if (loop_vector_bits(loop, loops->offered_bits))
        table_count(table, "vector_bits", NULL, loop_vector_bits(loop, loops->offered_bits));
    if (loop_has(loop, OBSTACLE_STRIDE) && loop->stride)
        table_count(table, "stride_bytes", NULL, loop->stride);
    table_bool(table, "innermost", !(loop->traits & LOOP_IS_OUTER));
    table_bool(table, "has_vector_copy", loop->traits & LOOP_HAS_VECTOR_COPY);
}

static void put_row(struct loops_table *loops, uint32_t number) {
    const struct selection *selection = loops->report->selection;
    const struct profile *profile = selection->profile;
    const struct sampled_loop *sampled = &loops->ranking->found.loops.items[number];
    const struct loop_row *row = &loops->ranking->rows[number];
    const struct code_loop *loop = sampled->code;
    const struct profile_frame *frame = &profile->frames.items[sampled->frame];
    struct table *table = &loops->table;
    AUTO_FREE char *name = loop_name(loop);
    AUTO_FREE char *lines = loop_lines_text(loop);
    table_heat(table, "share", "Share", amount_share(row->nearest, selection->total));
    table_share(table, "total_share", "Total", amount_share(row->total, selection->total));
    table_share(table, "self_share", NULL, amount_share(row->self, selection->total));
    table_count(table, "samples", NULL, row->nearest.samples);
    table_count(table, "weight", NULL, row->nearest.weight);
    table_printf(table, "Loop", COLUMN_PATH, "%*s%s", 2 * (int)sampled->depth, "", lines);
    table_name(table, "function", loops->shows_functions ? "Function" : NULL, loop->function);
    table_text(table, "name", NULL, name);
    table_text(table, "module", NULL,
               profile_string(profile, profile->modules.items[frame->module].name));
    table_text(table, "file", NULL, loop->file);
    table_id(table, "line", NULL, loop->line);
    table_id(table, "last_line", NULL, loop->last_line);
    table_id(table, "address", NULL, loop->address);
    table_id(table, "id", NULL, number);
    table_id(table, "depth", NULL, sampled->depth);
    if (sampled->parent)
        table_id(table, "parent", NULL, sampled->parent - 1);
    put_verdict(loops, loop);
    table_text(table, "advice", NULL, loop_advice(loop, amount_share(row->self, row->nearest)));
    struct json *json = table_nest(table);
    if (!json)
        return;
    json_array(json, "obstacles");
    for (enum obstacle obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++)
        if (loop_has(loop, obstacle))
            json_string(json, NULL, obstacle_codes[obstacle]);
    json_end_array(json);
}

/* The first `count` loops, each after those that it lies in. A nest stands where its hottest loop
 * would. The caller frees them. */
static u32_vec in_nests(const struct loop_ranking *ranking, size_t count) {
    const struct sampled_loop *all = ranking->found.loops.items;
    /* By 1 + a loop, or 0 for the top level: the loops right within it. */
    AUTO_FREE u32_vec *within = memory_new(ranking->found.loops.len + 1, sizeof *within);
    AUTO_FREE bool *is_listed = memory_new(ranking->found.loops.len + 1, sizeof *is_listed);
    for (size_t i = 0; i < count; i++) {
        for (uint32_t loop = ranking->order.items[i] + 1; loop && !is_listed[loop];
             loop = all[loop - 1].parent) {
            is_listed[loop] = true;
            vec_push(&within[all[loop - 1].parent], loop);
        }
    }
    u32_vec order = {0};
    AUTO_VEC u32_vec pending = {0};
    for (vec_push(&pending, 0); pending.len;) {
        uint32_t loop = pending.items[--pending.len];
        if (loop)
            vec_push(&order, loop - 1);
        while (within[loop].len)
            vec_push(&pending, within[loop].items[--within[loop].len]);
        vec_free(&within[loop]);
    }
    return order;
}

static void print_head(const struct loops_table *loops) {
    const struct terminal *terminal = loops->report->out.terminal;
    const struct selection *selection = loops->report->selection;
    struct amount unseen = loops->ranking->found.without_code;
    AUTO(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "%s is in loops",
                  share_text(amount_share(loops->ranking->in_loops, selection->total)).text);
    if (amount_share(unseen, selection->total) >= 0.05)
        buffer_printf(&text,
                      "; %s is in code that is not at hand, and counts for the loop that calls it",
                      share_text(amount_share(unseen, selection->total)).text);
    print_selection(terminal, selection);
    print_fact(terminal, "Loops", "%s", buffer_string(&text));
    if (loops->offered_bits)
        print_fact(terminal, "Vectors", "the processor's have up to %" PRIu64 " bits",
                   loops->offered_bits);
}

static void print_nests(struct loops_table *loops, size_t count) {
    const struct report *report = loops->report;
    const struct loop_ranking *ranking = loops->ranking;
    struct amount all = report->selection->total;
    while (report->top == TOP_DEFAULT && count > 1 &&
           amount_share(ranking->rows[ranking->order.items[count - 1]].nearest, all) <
               LEAST_USUAL_SHARE)
        count--;
    print_head(loops);
    AUTO_VEC u32_vec order = in_nests(ranking, count);
    loops->shows_functions = output_is_wide(&report->out);
    vec_for_each (number, &order)
        loops->shows_functions |= !ranking->found.loops.items[*number].code->line;
    struct amount rest = ranking->in_loops;
    for (size_t i = 0; i < order.len && table_row(&loops->table); i++) {
        put_row(loops, order.items[i]);
        rest.weight -= ranking->rows[order.items[i]].nearest.weight;
    }
    loops->table.rest = (struct table_rest){.count = ranking->order.len - order.len,
                                            .share = amount_share(rest, all),
                                            .hint = SHOW_ALL_HINT};
    table_end(&loops->table);
    if (!order.len)
        return;
    terminal_newline(report->out.terminal);
    terminal_paragraph(
        report->out.terminal, STYLE_DIM,
        "Share is a loop with what it calls, less the loops in both; Total has those too.");
    AUTO(findings_free) struct findings findings = {0};
    findings_of_loops(report->selection, &findings);
    print_findings(report->out.terminal, &findings);
}

static struct error *show(const struct report *report) {
    const struct selection *selection = report->selection;
    AUTO(loop_ranking_free)
    struct loop_ranking ranking = loop_ranking_make(selection, (struct loop_search){0});
    struct loops_table loops = {
        .report = report,
        .ranking = &ranking,
        .offered_bits = profile_vector_bits(selection->profile),
        .table = {.out = &report->out,
                  .fields = "name,function,module,file,line,last_line,address,id,parent,depth,"
                            "innermost,share,self_share,total_share,samples,weight,vectorised,"
                            "vector_bits,has_vector_copy,stride_bytes,form,in_the_way,advice",
                  .is_spaced = true},
    };
    size_t count = report_row_limit(report, USUAL_ROWS, ranking.order.len);
    if (output_is_text(&report->out)) {
        print_nests(&loops, count);
        return NULL;
    }
    struct json *json = report->out.json;
    if (json) {
        json_known(json, "processor_vector_bits", loops.offered_bits, loops.offered_bits);
        json_real(json, "loop_share", amount_share(ranking.in_loops, selection->total));
        json_real(json, "no_code_share",
                  amount_share(ranking.found.without_code, selection->total));
    }
    for (size_t i = 0; i < count && table_row(&loops.table); i++)
        put_row(&loops, ranking.order.items[i]);
    table_end(&loops.table);
    return NULL;
}

const struct view loops_view = {.show = show, .check = check, .needs_code = true};
