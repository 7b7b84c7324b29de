/* The tree view, from callers down, and the callers view, from chosen functions up. */
#include "output/text/tree_drawing.h"
#include "output/views/sections.h"

#define USUAL_TREE_SHARE 0.01
#define USUAL_CALLER_SHARE 0.05

enum {
    USUAL_CALLEES = 5,
    USUAL_CALLER_DEPTH = 6,
};

/* Only text folds recursion. */
static struct tree_shape shape_of(const struct report *report) {
    const struct grouping *by = report->grouping;
    return (struct tree_shape){.code = by->owner_key ? &groupings[BY_FUNCTION] : by,
                               .owners = by->owner_key ? by : NULL,
                               .fold = output_is_text(&report->out) && !report->no_fold};
}

/* By key: whether it holds code that --focus matches. */
static bool *focused_keys(const struct selection *selection, const struct grouping *grouping) {
    const struct profile *profile = selection->profile;
    bool *focused = memory_new(grouping->key_count(profile) + 1, sizeof *focused);
    for (uint32_t place = 0; place < profile->places.len; place++)
        if (selection->focused[profile->places.items[place].function])
            focused[grouping->place_key(profile, place)] = true;
    return focused;
}

/* The callers of what --focus matches, or else of the hottest. `left_out` counts the matches that
 * are past the limit. */
static struct error *make_callers(const struct report *report, struct tree *callers,
                                  size_t *left_out) {
    const struct selection *selection = report->selection;
    AUTO_VEC stack_amount_vec entries =
        stacks_in_call_order(selection->profile, &selection->stacks);
    struct tree_shape shape = shape_of(report);
    AUTO_VEC flat_vec rows = {0};
    struct error *err = flat_of_entries(selection, shape.code, &entries, &rows);
    if (err)
        return err;
    AUTO_FREE bool *focused = selection->focused ? focused_keys(selection, shape.code) : NULL;
    /* With --own, a library's function is not shown, and the own code that it is charged to is. */
    bool shows_a_match = false;
    vec_for_each (row, &rows)
        shows_a_match |= focused && focused[row->key];
    if (!shows_a_match && selection->own)
        free(TAKE(focused));
    if (focused || report->by_total)
        flat_sort_by_total(&rows);
    AUTO_VEC u32_vec keys = {0};
    vec_for_each (row, &rows)
        if (focused ? focused[row->key] : row->self.samples || report->by_total)
            vec_push(&keys, row->key);
    size_t shown = report_row_limit(report, USUAL_CALLEES, keys.len);
    if (!focused && report->top == TOP_DEFAULT && shown > USUAL_CALLEES)
        shown = USUAL_CALLEES;
    *left_out = focused ? keys.len - shown : 0;
    keys.len = shown;
    shape.entries = &entries;
    shape.keys = &keys;
    AUTO(tree_free) struct tree calls = {0};
    return tree_make_shaped(selection, &shape, &calls) ?: tree_invert(&calls, &keys, callers);
}

/* Tells what a drawing left out. `more_matches` are those of --focus. */
static void print_footnote(const struct tree_drawing *drawing, size_t more_matches) {
    AUTO(buffer_free) struct buffer text = {0};
    size_t count = drawing->pruned_branches;
    if (count) {
        buffer_printf(&text, " Not shown: %s branch%s", text_count(count).text,
                      count == 1 ? "" : "es");
        if (drawing->min_share > 0 && !drawing->allowed)
            buffer_printf(&text, " under %g%%%s", 100 * drawing->min_share,
                          drawing->inverted ? " of their function" : "");
        if (!drawing->inverted)
            buffer_printf(
                &text, ", with %s of the totals above",
                share_text(amount_share(drawing->pruned, drawing->tree->nodes.items[0].total))
                    .text);
        buffer_printf(&text, "; %s shows them.", drawing->allowed ? "--top 0" : "--min-percent 0");
    }
    if (drawing->cut_short)
        buffer_printf(&text, " --depth 0 goes on past %s levels.", text_count(drawing->depth).text);
    if (more_matches)
        buffer_printf(&text, " --focus matches %s more; --top 0 shows all.",
                      text_count(more_matches).text);
    if (!text.len)
        return;
    terminal_newline(drawing->terminal);
    terminal_paragraph(drawing->terminal, STYLE_DIM, buffer_string(&text) + 1);
}

/* Rows are flat and name their parents, because JSON readers limit nesting. */
static void put_nodes(const struct report *report, const struct tree *tree, const bool *allowed) {
    unsigned owner_fields = tree->owners ? tree->owners->fields : 0;
    struct table table = {.out = &report->out, .fields = "id,parent,depth,name,module"};
    flat_add_fields(&table, tree->code->fields | owner_fields);
    const struct flat_titles untitled = {0};
    AUTO_VEC u32_vec ids = {0}; /* of the rows on the path, by depth */
    for (uint32_t node = 0, id = 0; (node = tree_next(tree, node));) {
        const struct node *at = &tree->nodes.items[node];
        if ((allowed && !allowed[node]) || !table_row(&table))
            continue;
        vec_resize(&ids, at->depth - 1);
        table_id(&table, "id", NULL, id);
        if (ids.len)
            table_id(&table, "parent", NULL, *vec_last(&ids));
        table_id(&table, "depth", NULL, ids.len);
        vec_push(&ids, id++);
        struct label label = tree_label(tree, node);
        flat_put_label(&table, &untitled,
                       at->kind == NODE_OWNER ? owner_fields : tree->code->fields, &label,
                       at->inlined);
        flat_put_amounts(&table, report, &untitled, at->self, at->total);
    }
    table_end(&table);
}

static void show_drawing(const struct report *report, struct tree_drawing drawing,
                         size_t more_matches) {
    if (!output_is_text(&report->out)) {
        put_nodes(report, drawing.tree, drawing.allowed);
        return;
    }
    const struct terminal *terminal = drawing.terminal = report->out.terminal;
    drawing.fold_chains = terminal->width && !report->no_fold;
    print_selection(terminal, report->selection);
    terminal_newline(terminal);
    terminal_line(terminal, STYLE_BOLD, "  %6s  %6s  %s%s", "Total", "Self",
                  drawing.tree->code->title, drawing.inverted ? ", then its callers" : "");
    const struct node *nodes = drawing.tree->nodes.items;
    if (!drawing.inverted)
        draw_tree(&drawing, 0);
    for (uint32_t top = nodes[0].first_child; drawing.inverted && top;
         top = nodes[top].next_sibling) {
        draw_tree(&drawing, top);
        if (nodes[top].next_sibling)
            terminal_newline(terminal);
    }
    print_footnote(&drawing, more_matches);
}

static struct error *show_tree(const struct report *report) {
    double usual = report->top == TOP_DEFAULT ? USUAL_TREE_SHARE : 0;
    double min_share = report->min_share < 0 ? usual : report->min_share;
    AUTO(tree_free) struct tree calls = {0};
    struct tree_shape shape = shape_of(report);
    shape.min_share = output_is_text(&report->out) ? min_share : 0;
    if (report->top != TOP_DEFAULT && report->top < TREE_NODE_LIMIT)
        shape.heaviest = (size_t)report->top;
    struct error *err = tree_make_shaped(report->selection, &shape, &calls);
    if (err)
        return err;
    AUTO_FREE bool *allowed =
        report->top && report->top != TOP_DEFAULT
            ? tree_heaviest(&calls, report_row_limit(report, 0, calls.nodes.len))
            : NULL;
    struct tree_drawing drawing = {.tree = &calls,
                                   .allowed = allowed,
                                   .min_share = min_share,
                                   .depth = report->depth == TOP_DEFAULT ? 0 : report->depth};
    show_drawing(report, drawing, 0);
    return NULL;
}

static struct error *show_callers(const struct report *report) {
    AUTO(tree_free) struct tree callers = {0};
    size_t left_out = 0;
    struct error *err = make_callers(report, &callers, &left_out);
    uint64_t usual_depth = report->selection->focused ? 0 : USUAL_CALLER_DEPTH;
    struct tree_drawing drawing = {
        .tree = &callers,
        .min_share = report->min_share < 0 ? USUAL_CALLER_SHARE : report->min_share,
        .depth = report->depth == TOP_DEFAULT ? usual_depth : report->depth,
        .inverted = true,
    };
    if (!err)
        show_drawing(report, drawing, left_out);
    return err;
}

const struct view tree_view = {.show = show_tree};
const struct view callers_view = {.show = show_callers, .needs_code = true};
