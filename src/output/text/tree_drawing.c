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
struct task {
    uint32_t node, level;
    enum joint joint;
    struct amount cold;
    size_t cold_count;
};

struct pen {
    struct tree_drawing *drawing;
    const struct node *nodes;
    double least_weight;
    VEC(struct task) tasks;
    VEC(bool) open;     /* by level: whether a further branch follows there */
    const char *module; /* of the line above */
};

static void pen_free(struct pen *pen) {
    vec_free(&pen->tasks);
    vec_free(&pen->open);
}

static void draw_share(const struct pen *pen, struct amount amount, bool dim) {
    double share = amount_share(amount, pen->nodes[0].total);
    terminal_printf(pen->drawing->terminal, dim ? STYLE_DIM : style_of_share(share), "  %6s",
                    amount.samples ? share_text(share).text : "");
}

/* Gives the columns that are left. Levels that would crowd the name out become their count. */
static size_t draw_guides(const struct pen *pen, enum joint joint) {
    static const char *const guides[2][4] = {{"  ", "| ", "+ ", "` "}, {"  ", "│ ", "├ ", "└ "}};
    const struct terminal *terminal = pen->drawing->terminal;
    size_t width = terminal->width ? terminal->width - NUMBERS_WIDTH : SIZE_MAX;
    size_t most = terminal->width ? width / 2 / LEVEL_WIDTH : LEVELS_OFF_TERMINAL;
    size_t step = most / 2, levels = pen->open.len;
    size_t first = levels > most ? (levels - most + step + 1) / step * step : 0;
    AUTO(buffer_free) struct buffer text = {0};
    if (first)
        buffer_printf(&text, "%-4zu", first);
    for (size_t level = first; level < levels; level++) {
        size_t guide =
            level + 1 == levels && joint != JOINT_NONE ? 1 + (size_t)joint : pen->open.items[level];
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

static void add_note(const struct pen *pen, const struct node *node, const struct label *label,
                     struct buffer *note) {
    const struct tree *tree = pen->drawing->tree;
    if (node->kind == NODE_OWNER)
        add_owner_note(tree, label, note);
    if (node->kind == NODE_CODE && tree->code == &groupings[BY_LINE] && label->line)
        buffer_printf(note, " %s:%" PRIu64, path_base(label->file), label->line);
    if (node->inlined || node->recursive)
        buffer_printf(note, " (%s)",
                      !node->recursive ? "inlined"
                      : node->inlined  ? "inlined, recursive"
                                       : "recursive");
}

static bool is_deepest(const struct pen *pen, uint32_t node) {
    return pen->drawing->depth && pen->nodes[node].depth >= pen->drawing->depth;
}

static void draw_node(struct pen *pen, uint32_t node, enum joint joint) {
    const struct terminal *terminal = pen->drawing->terminal;
    const struct node *at = &pen->nodes[node];
    struct label label = tree_label(pen->drawing->tree, node);
    draw_share(pen, at->total, false);
    draw_share(pen, at->self, pen->drawing->inverted && at->parent);
    size_t room = draw_guides(pen, joint);

    AUTO(buffer_free) struct buffer note = {0}, name = {0};
    add_note(pen, at, &label, &note);
    const char *above =
        joint == JOINT_NONE ? pen->module : tree_label(pen->drawing->tree, at->parent).module;
    size_t wanted = terminal_columns(label.name),
           note_width = terminal_columns(buffer_string(&note));
    size_t least = wanted < LEAST_NAME_WIDTH ? wanted : LEAST_NAME_WIDTH;
    if (strcmp(label.module, above) != 0 && *label.module &&
        !text_starts_with(label.name, label.module) &&
        least + note_width + 2 + terminal_columns(label.module) <= room)
        buffer_printf(&note, "  %s", label.module);
    if (is_deepest(pen, node) && at->first_child)
        buffer_printf(&note, " %s", terminal_dots(terminal));
    pen->module = label.module;
    note_width = terminal_columns(buffer_string(&note));
    if (note_width + least / 2 > room)
        note.len = note_width = 0;
    bool is_path = at->kind == NODE_CODE && pen->drawing->tree->code == &groupings[BY_FILE];
    (is_path ? shorten_path : shorten_name)(terminal, label.name, room - note_width, &name);
    bool heads = at->kind == NODE_OWNER || (pen->drawing->inverted && !at->parent);
    terminal_put(terminal,
                 at->kind == NODE_TRUNCATED ? STYLE_WARM
                 : heads                    ? STYLE_BOLD
                                            : STYLE_PLAIN,
                 buffer_string(&name));
    terminal_put(terminal, STYLE_DIM, buffer_string(&note));
    terminal_newline(terminal);
}

static void draw_remark(const struct pen *pen, struct amount amount, enum joint joint, size_t count,
                        const char *what) {
    const struct terminal *terminal = pen->drawing->terminal;
    draw_share(pen, amount, true);
    draw_share(pen, (struct amount){0}, true);
    size_t room = draw_guides(pen, joint);
    AUTO_FREE char *text =
        string_format("%s %s %s", terminal_dots(terminal), text_count(count).text, what);
    AUTO(buffer_free) struct buffer fitted = {0};
    terminal_fit(terminal, text, room, &fitted);
    terminal_put(terminal, STYLE_DIM, buffer_string(&fitted));
    terminal_newline(terminal);
}

static bool is_shown(const struct pen *pen, uint32_t node) {
    return (double)pen->nodes[node].total.weight >= pen->least_weight &&
           (!pen->drawing->allowed || pen->drawing->allowed[node]);
}

/* The child that takes all of a node's time but a negligible part, or 0. */
static uint32_t heir_of(const struct pen *pen, uint32_t node) {
    uint32_t child = pen->nodes[node].first_child;
    if (!child || !is_shown(pen, child) || is_deepest(pen, node))
        return 0;
    uint64_t rest = pen->nodes[node].total.weight - pen->nodes[child].total.weight;
    return !rest || (double)rest < pen->least_weight ? child : 0;
}

static void count_pruned(const struct pen *pen, uint32_t child, struct task *cold) {
    for (; child; child = pen->nodes[child].next_sibling) {
        amount_add(&cold->cold, pen->nodes[child].total);
        amount_add(&pen->drawing->pruned, pen->nodes[child].total);
        cold->cold_count++;
        pen->drawing->pruned_branches++;
    }
}

/* Draws a node and its line of heirs. Gives the last of them. */
static uint32_t draw_chain(struct pen *pen, uint32_t node, enum joint joint) {
    size_t length = 1;
    for (uint32_t heir = node; (heir = heir_of(pen, heir));)
        length++;
    bool fold = pen->drawing->fold_chains && length >= CHAIN_HEAD + LEAST_FOLDED + CHAIN_TAIL;
    for (size_t i = 0;; i++) {
        if (!fold || i < CHAIN_HEAD || i >= length - CHAIN_TAIL)
            draw_node(pen, node, i ? JOINT_NONE : joint);
        else if (i == CHAIN_HEAD)
            draw_remark(pen, (struct amount){0}, JOINT_NONE, length - CHAIN_HEAD - CHAIN_TAIL,
                        "frames in a row");
        if (i + 1 == length)
            return node;
        node = pen->nodes[node].first_child;
        count_pruned(pen, pen->nodes[node].next_sibling, &(struct task){0});
    }
}

static void plan_children(struct pen *pen, uint32_t parent, uint32_t level) {
    size_t first = pen->tasks.len;
    uint32_t child = pen->nodes[parent].first_child;
    if (is_deepest(pen, parent)) {
        pen->drawing->cut_short |= child != 0;
        return;
    }
    for (; child && is_shown(pen, child); child = pen->nodes[child].next_sibling)
        vec_push(&pen->tasks, (struct task){child, level + 1, JOINT_BRANCH});
    struct task cold = {0, level + 1, JOINT_BRANCH};
    count_pruned(pen, child, &cold);
    if (cold.cold_count && (double)cold.cold.weight >= pen->least_weight)
        vec_push(&pen->tasks, cold);
    if (pen->tasks.len == first)
        return;
    struct task *low = &pen->tasks.items[first], *high = vec_last(&pen->tasks);
    high->joint = JOINT_LAST_BRANCH;
    if (low == high) {
        low->level = level;
        low->joint = JOINT_NONE;
    }
    for (; low < high; low++, high--) {
        struct task swapped = *low;
        *low = *high;
        *high = swapped;
    }
}

void draw_tree(struct tree_drawing *drawing, uint32_t top) {
    const struct node *nodes = drawing->tree->nodes.items;
    AUTO(pen_free)
    struct pen pen = {
        .drawing = drawing,
        .nodes = nodes,
        .least_weight = drawing->min_share * (double)nodes[top].total.weight,
        .module = "",
    };
    if (top)
        vec_push(&pen.tasks, (struct task){.node = top});
    else
        plan_children(&pen, 0, 0);
    while (pen.tasks.len && !ferror(drawing->terminal->stream)) {
        struct task task = pen.tasks.items[--pen.tasks.len];
        vec_resize(&pen.open, task.level);
        if (task.joint != JOINT_NONE)
            *vec_last(&pen.open) = task.joint == JOINT_BRANCH;
        if (task.node)
            plan_children(&pen, draw_chain(&pen, task.node, task.joint), task.level);
        else
            draw_remark(&pen, task.cold, task.joint, task.cold_count,
                        task.cold_count == 1 ? "colder branch" : "colder branches");
    }
}
