#include "output/text/tree_drawing.h"

#include "base/file.h"
#include "output/text/shorten.h"

#include <inttypes.h>

enum {
    NUMBERS_WIDTH = 18,
    LEVEL_WIDTH = 2,
    LEVELS_OFF_TERMINAL = 64,
    LEAST_NAME_WIDTH = 24,
    CHAIN_HEAD = 3, /* the lines of a folded chain that stay */
    CHAIN_TAIL = 2,
    LEAST_FOLDED = 3,
};

enum joint {
    JOINT_NONE, /* it goes on from the line above */
    JOINT_BRANCH,
    JOINT_LAST_BRANCH,
};

/* A line that is still to be drawn: a node, or else the cold children of one. */
struct pending_line {
    uint32_t node, level;
    enum joint joint;
    struct amount cold;
    size_t cold_count;
};

struct tree_printer {
    struct tree_drawing *drawing;
    const struct node *nodes;
    double least_weight;
    VEC(struct pending_line) pending;
    VEC(bool) open;     /* by level: whether a further branch follows there */
    const char *module; /* of the line above */
};

static void tree_printer_free(struct tree_printer *printer) {
    vec_free(&printer->pending);
    vec_free(&printer->open);
}

static void draw_share(const struct tree_printer *printer, struct amount amount, bool dim) {
    double share = amount_share(amount, printer->nodes[0].total);
    terminal_printf(printer->drawing->terminal, dim ? STYLE_DIM : style_of_share(share), "  %6s",
                    amount.samples ? share_text(share).text : "");
}

/* Gives the columns that are left. Levels that would crowd the name out become their count. */
static size_t draw_guides(const struct tree_printer *printer, enum joint joint) {
    static const char *const guides[2][4] = {{"  ", "| ", "+ ", "` "}, {"  ", "│ ", "├ ", "└ "}};
    const struct terminal *terminal = printer->drawing->terminal;
    size_t width = terminal->width ? terminal->width - NUMBERS_WIDTH : SIZE_MAX;
    size_t most = terminal->width ? width / 2 / LEVEL_WIDTH : LEVELS_OFF_TERMINAL;
    size_t step = most / 2, levels = printer->open.len;
    size_t first = levels > most ? (levels - most + step + 1) / step * step : 0;
    AUTO(buffer_free) struct buffer text = {0};
    if (first)
        buffer_printf(&text, "%-4zu", first);
    for (size_t level = first; level < levels; level++) {
        size_t guide = level + 1 == levels && joint != JOINT_NONE ? 1 + (size_t)joint
                                                                  : printer->open.items[level];
        buffer_add_text(&text, guides[terminal->unicode][guide]);
    }
    terminal_pad(terminal, 2);
    terminal_put(terminal, STYLE_DIM, buffer_string(&text));
    size_t used = terminal_columns(buffer_string(&text));
    return width > used ? width - used : 1;
}

static void add_owner_note(const struct tree *tree, const struct label *label,
                           struct buffer *note) {
    if (label->rank)
        buffer_printf(note, " rank %" PRIu64, label->rank - 1);
    if (tree->owners->fields & LABEL_PID)
        buffer_printf(note, " pid %" PRIu64, label->pid);
    if (tree->owners->fields & LABEL_TID)
        buffer_printf(note, " tid %" PRIu64, label->tid);
    if (tree->profile->hosts.strings.len > 1)
        buffer_printf(note, " on %s", label->host);
}

static void add_note(const struct tree_printer *printer, const struct node *node,
                     const struct label *label, struct buffer *note) {
    const struct tree *tree = printer->drawing->tree;
    if (node->kind == NODE_OWNER)
        add_owner_note(tree, label, note);
    if (node->kind == NODE_CODE && tree->code == &groupings[BY_LINE] && label->line)
        buffer_printf(note, " %s:%" PRIu64, path_base(label->file), label->line);
    else if (label->aside && *label->aside)
        buffer_printf(note, " %s", label->aside);
    if (node->inlined || node->recursive)
        buffer_printf(note, " (%s)",
                      !node->recursive ? "inlined"
                      : node->inlined  ? "inlined, recursive"
                                       : "recursive");
}

static bool is_deepest(const struct tree_printer *printer, uint32_t node) {
    return printer->drawing->depth && printer->nodes[node].depth >= printer->drawing->depth;
}

static void draw_node(struct tree_printer *printer, uint32_t node, enum joint joint) {
    const struct terminal *terminal = printer->drawing->terminal;
    const struct node *at = &printer->nodes[node];
    struct label label = tree_label(printer->drawing->tree, node);
    draw_share(printer, at->total, false);
    draw_share(printer, at->self, printer->drawing->inverted && at->parent);
    size_t room = draw_guides(printer, joint);

    AUTO(buffer_free) struct buffer note = {0}, name = {0};
    add_note(printer, at, &label, &note);
    const char *above = joint == JOINT_NONE ? printer->module
                                            : tree_label(printer->drawing->tree, at->parent).module;
    size_t wanted = terminal_columns(label.name),
           note_width = terminal_columns(buffer_string(&note));
    size_t least = wanted < LEAST_NAME_WIDTH ? wanted : LEAST_NAME_WIDTH;
    if (strcmp(label.module, above) != 0 && *label.module &&
        !text_starts_with(label.name, label.module) &&
        least + note_width + 2 + terminal_columns(label.module) <= room)
        buffer_printf(&note, "  %s", label.module);
    if (is_deepest(printer, node) && at->first_child)
        buffer_printf(&note, " %s", terminal_dots(terminal));
    printer->module = label.module;
    note_width = terminal_columns(buffer_string(&note));
    if (note_width + least / 2 > room)
        note.len = note_width = 0;
    bool is_path = at->kind == NODE_CODE && printer->drawing->tree->code == &groupings[BY_FILE];
    (is_path ? shorten_path : shorten_name)(terminal, label.name, room - note_width, &name);
    bool heads = at->kind == NODE_OWNER || (printer->drawing->inverted && !at->parent);
    terminal_put(terminal,
                 at->kind == NODE_TRUNCATED ? STYLE_WARM
                 : heads                    ? STYLE_BOLD
                                            : STYLE_PLAIN,
                 buffer_string(&name));
    terminal_put(terminal, STYLE_DIM, buffer_string(&note));
    terminal_newline(terminal);
}

static void draw_remark(const struct tree_printer *printer, struct amount amount, enum joint joint,
                        size_t count, const char *what) {
    const struct terminal *terminal = printer->drawing->terminal;
    draw_share(printer, amount, true);
    draw_share(printer, (struct amount){0}, true);
    size_t room = draw_guides(printer, joint);
    AUTO_FREE char *text =
        string_format("%s %s %s", terminal_dots(terminal), text_count(count).text, what);
    AUTO(buffer_free) struct buffer fitted = {0};
    terminal_fit(terminal, text, room, &fitted);
    terminal_put(terminal, STYLE_DIM, buffer_string(&fitted));
    terminal_newline(terminal);
}

static bool is_shown(const struct tree_printer *printer, uint32_t node) {
    return (double)printer->nodes[node].total.weight >= printer->least_weight &&
           (!printer->drawing->allowed || printer->drawing->allowed[node]);
}

/* The child that takes all of a node's time but a negligible part, or 0. */
static uint32_t dominant_child(const struct tree_printer *printer, uint32_t node) {
    uint32_t child = printer->nodes[node].first_child;
    if (!child || !is_shown(printer, child) || is_deepest(printer, node))
        return 0;
    uint64_t rest = printer->nodes[node].total.weight - printer->nodes[child].total.weight;
    return !rest || (double)rest < printer->least_weight ? child : 0;
}

static void count_pruned(const struct tree_printer *printer, uint32_t child,
                         struct pending_line *cold) {
    for (; child; child = printer->nodes[child].next_sibling) {
        amount_add(&cold->cold, printer->nodes[child].total);
        amount_add(&printer->drawing->pruned, printer->nodes[child].total);
        cold->cold_count++;
        printer->drawing->pruned_branches++;
    }
}

/* Draws a node and its chain of dominant children. Gives the last of them. */
static uint32_t draw_chain(struct tree_printer *printer, uint32_t node, enum joint joint) {
    size_t length = 1;
    for (uint32_t next = node; (next = dominant_child(printer, next));)
        length++;
    bool fold = printer->drawing->fold_chains && length >= CHAIN_HEAD + LEAST_FOLDED + CHAIN_TAIL;
    for (size_t i = 0;; i++) {
        if (!fold || i < CHAIN_HEAD || i >= length - CHAIN_TAIL)
            draw_node(printer, node, i ? JOINT_NONE : joint);
        else if (i == CHAIN_HEAD)
            draw_remark(printer, (struct amount){0}, JOINT_NONE, length - CHAIN_HEAD - CHAIN_TAIL,
                        "frames in a row");
        if (i + 1 == length)
            return node;
        node = printer->nodes[node].first_child;
        count_pruned(printer, printer->nodes[node].next_sibling, &(struct pending_line){0});
    }
}

static void plan_children(struct tree_printer *printer, uint32_t parent, uint32_t level) {
    size_t first = printer->pending.len;
    uint32_t child = printer->nodes[parent].first_child;
    if (is_deepest(printer, parent)) {
        printer->drawing->cut_short |= child != 0;
        return;
    }
    for (; child && is_shown(printer, child); child = printer->nodes[child].next_sibling)
        vec_push(&printer->pending, (struct pending_line){child, level + 1, JOINT_BRANCH});
    struct pending_line cold = {0, level + 1, JOINT_BRANCH};
    count_pruned(printer, child, &cold);
    if (cold.cold_count && (double)cold.cold.weight >= printer->least_weight)
        vec_push(&printer->pending, cold);
    if (printer->pending.len == first)
        return;
    struct pending_line *low = &printer->pending.items[first], *high = vec_last(&printer->pending);
    high->joint = JOINT_LAST_BRANCH;
    if (low == high) {
        low->level = level;
        low->joint = JOINT_NONE;
    }
    for (; low < high; low++, high--) {
        struct pending_line swapped = *low;
        *low = *high;
        *high = swapped;
    }
}

void draw_tree(struct tree_drawing *drawing, uint32_t top) {
    const struct node *nodes = drawing->tree->nodes.items;
    AUTO(tree_printer_free)
    struct tree_printer printer = {
        .drawing = drawing,
        .nodes = nodes,
        .least_weight = drawing->min_share * (double)nodes[top].total.weight,
        .module = "",
    };
    if (top)
        vec_push(&printer.pending, (struct pending_line){.node = top});
    else
        plan_children(&printer, 0, 0);
    while (printer.pending.len && !ferror(drawing->terminal->stream)) {
        struct pending_line line = printer.pending.items[--printer.pending.len];
        vec_resize(&printer.open, line.level);
        if (line.joint != JOINT_NONE)
            *vec_last(&printer.open) = line.joint == JOINT_BRANCH;
        if (line.node)
            plan_children(&printer, draw_chain(&printer, line.node, line.joint), line.level);
        else
            draw_remark(&printer, line.cold, line.joint, line.cold_count,
                        line.cold_count == 1 ? "colder branch" : "colder branches");
    }
}
