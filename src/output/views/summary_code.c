#include "output/views/summary_code.h"

#include "analysis/findings/hot_path.h"
#include "analysis/findings/own_lines.h"
#include "base/file.h"
#include "output/text/shorten.h"
#include "output/views/sections.h"
#include "symbols/names/bare_name.h"

#include <inttypes.h>
#include <math.h>

enum {
    OWN_LINES = 3,
    TELLING_ONE_IN = 100, /* text leaves out an own line that has less of the time */
    NOTABLE_ONE_IN = 10,
    PATH_LINES = 6,
    CLOSING_PATH_LINES = 3,
    PATH_INDENT = 10,
    PATH_WIDTH_OFF_TERMINAL = 100,
    PATH_NAME_WIDTH = 44,
    STEPS_A_ROW = 4, /* of the path in JSON, for each row that --top asks for */
};

static const char *arrow_of(const struct terminal *terminal) {
    return terminal->unicode ? " → " : " -> ";
}

static const char *name_of(const struct profile *profile, uint32_t function) {
    return profile_string(profile, profile->functions.items[function].name);
}

static void put_own_line(struct table *table, const struct selection *selection,
                         const struct own_line *line) {
    const struct profile *profile = selection->profile;
    const struct place *place = &profile->places.items[line->place];
    const char *callee = line->callee ? name_of(profile, line->callee - 1) : NULL;
    double callee_share = amount_share(line->callee_amount, selection->total);
    table_heat(table, "share", "Cost", amount_share(line->amount, selection->total));
    table_text(table, "file", NULL, profile_string(profile, place->file));
    table_id(table, "line", NULL, place->line);
    if (place->line)
        table_printf(table, "Own line", COLUMN_PATH, "%s:%" PRIu32,
                     path_base(profile_string(profile, place->file)), place->line);
    else
        table_path(table, NULL, "Own line", "[no line]")->style = STYLE_DIM;
    table_name(table, "function", "Function", name_of(profile, place->function));
    table_share(table, "callee_share", NULL, callee ? callee_share : (double)NAN);
    table_name(table, "callee", "Of which in", callee);
    if (output_is_text(table->out)) {
        AUTO_FREE char *name = bare_name(callee ?: "");
        /* As a note, the share stays whole where the name is cut. */
        table_respell(table, "%s%s", name, callee ? "," : "")->note =
            callee ? arena_string(&table->arena, share_text(callee_share).text) : NULL;
    }
}

void summary_show_own_lines(const struct report *report) {
    const struct selection *selection = report->selection;
    AUTO_VEC own_line_vec lines = own_lines_find(selection, OWN_LINES);
    while (output_is_text(&report->out) && lines.len &&
           vec_last(&lines)->amount.weight < selection->total.weight / TELLING_ONE_IN)
        lines.len--;
    /* Without lines, text has something to add only where much time is spent in libraries. */
    bool tells_more = !output_is_text(&report->out);
    vec_for_each (line, &lines)
        tells_more |=
            selection->profile->places.items[line->place].line ||
            (line->callee && line->amount.weight >= selection->total.weight / NOTABLE_ONE_IN);
    struct table table = {.out = &report->out, .member = "own_lines", .is_spaced = true};
    for (size_t i = 0; tells_more && i < lines.len && table_row(&table); i++)
        put_own_line(&table, selection, &lines.items[i]);
    table_end(&table);
}

/* A stretch of the hottest path. */
struct steps {
    const struct tree *calls;
    const uint32_t *nodes;
    const bool *is_own;
    size_t count;
};

/* The width to which names are shortened: the greatest at which all fit, but no less than is
 * legible. */
static size_t name_width(const struct steps *steps, size_t room, size_t arrow_width, size_t least) {
    for (size_t width = room; width > least; width--) {
        size_t used = 0;
        for (size_t i = 0; i < steps->count && used <= room; i++) {
            size_t columns = terminal_columns(tree_label(steps->calls, steps->nodes[i]).name);
            used += (columns < width ? columns : width) + (i ? arrow_width : 0);
        }
        if (used <= room)
            return width;
    }
    return least;
}

/* Empties the names of the steps that make way, until the rest fit in `room` or only those are left
 * that must stay: the first, the last and the own ones. The outermost go first. */
static void leave_out(const struct steps *steps, const char **names, size_t room,
                      size_t arrow_width) {
    size_t used = 0;
    for (size_t i = 0; i < steps->count; i++)
        used += terminal_columns(names[i]) + (i ? arrow_width : 0);
    for (size_t i = 1; used > room && i + 1 < steps->count; i++) {
        if (steps->is_own[i])
            continue;
        used += names[i - 1] ? strlen("...") + arrow_width : 0;
        used -= terminal_columns(names[i]) + arrow_width;
        names[i] = NULL;
    }
}

/* From the column of PATH_INDENT, and on further lines if own code needs them. */
static void print_steps(const struct terminal *terminal, const struct steps *steps) {
    const char *arrow = arrow_of(terminal), *dots = terminal_dots(terminal);
    size_t room = (terminal->width ? terminal->width : PATH_WIDTH_OFF_TERMINAL) - PATH_INDENT;
    size_t arrow_width = terminal_columns(arrow);
    size_t half = (room - terminal_columns(dots) - 2 * arrow_width) / 2;
    size_t widest =
        name_width(steps, room, arrow_width, half < PATH_NAME_WIDTH ? half : PATH_NAME_WIDTH);
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buffer_free) struct buffer name = {0};
    const char **names = arena_new(&arena, steps->count * sizeof *names);
    for (size_t i = 0; i < steps->count; i++) {
        name.len = 0;
        shorten_name(terminal, tree_label(steps->calls, steps->nodes[i]).name,
                     terminal->width ? widest : SIZE_MAX, &name);
        names[i] = arena_string(&arena, buffer_string(&name));
    }
    leave_out(steps, names, room, arrow_width);
    for (size_t i = 0, used = 0; i < steps->count; i++) {
        if (!names[i] && !names[i - 1])
            continue;
        size_t columns = terminal_columns(names[i] ?: dots) + (i ? arrow_width : 0);
        if (i && used + columns > room && (terminal->width || steps->is_own[i])) {
            terminal_newline(terminal);
            terminal_pad(terminal, PATH_INDENT - 1);
            used = 0;
        }
        terminal_printf(terminal, STYLE_PLAIN, "%s%s", i ? arrow : "", names[i] ?: dots);
        used += columns;
    }
    terminal_newline(terminal);
}

static void print_hot_path(const struct report *report, const struct steps *all,
                           const u32_vec *path) {
    const struct terminal *terminal = report->out.terminal;
    const struct node *nodes = all->calls->nodes.items;
    AUTO_VEC u32_vec ends =
        hot_path_break(all->calls, path, report->is_closing ? CLOSING_PATH_LINES : PATH_LINES);
    terminal_newline(terminal);
    terminal_line(terminal, STYLE_BOLD, "Hottest path");
    uint32_t start = 0;
    vec_for_each (end, &ends) {
        double share = amount_share(nodes[path->items[*end - 1]].total, nodes[0].total);
        terminal_printf(terminal, style_of_share(share), "  %6s  ", share_text(share).text);
        print_steps(terminal, &(struct steps){.calls = all->calls,
                                              .nodes = all->nodes + start,
                                              .is_own = all->is_own + start,
                                              .count = *end - start});
        start = *end;
    }
}

/* With --top, a long path gives up its outermost steps: first those that are not own. */
static void json_hot_path(const struct report *report, const struct steps *steps) {
    size_t most =
        report->top && report->top != TOP_DEFAULT ? STEPS_A_ROW * (size_t)report->top : SIZE_MAX;
    size_t surplus = steps->count > most ? steps->count - most : 0, others = 0;
    for (size_t i = 0; i + 1 < steps->count; i++)
        others += !steps->is_own[i];
    size_t to_drop[] = {surplus < others ? surplus : others,
                        surplus > others ? surplus - others : 0};
    struct table table = {.out = &report->out, .member = "hot_path"};
    for (size_t i = 0; i < steps->count; i++) {
        if (to_drop[steps->is_own[i]] && i + 1 < steps->count) {
            to_drop[steps->is_own[i]]--;
            continue;
        }
        if (!table_row(&table))
            break;
        struct label label = tree_label(steps->calls, steps->nodes[i]);
        struct amount total = steps->calls->nodes.items[steps->nodes[i]].total;
        table_name(&table, "name", NULL, label.name);
        table_text(&table, "module", NULL, label.module);
        table_bool(&table, "own", steps->is_own[i]);
        table_count(&table, "total_samples", NULL, total.samples);
        table_share(&table, "total_share", NULL,
                    amount_share(total, steps->calls->nodes.items[0].total));
    }
    table_end(&table);
}

void summary_show_hot_path(const struct report *report, const struct tree *calls) {
    AUTO_VEC u32_vec path = hot_path_find(calls);
    AUTO_FREE bool *is_own = hot_path_own_steps(calls, &path);
    struct steps steps = {.calls = calls, .nodes = path.items, .is_own = is_own, .count = path.len};
    if (output_is_text(&report->out))
        print_hot_path(report, &steps, &path);
    else
        json_hot_path(report, &steps);
}
