#include "output/summary_view.h"

#include "analysis/hot_path.h"
#include "analysis/waits.h"
#include "output/flat_view.h"
#include "output/memory_view.h"
#include "output/ranks_view.h"
#include "output/run_facts.h"
#include "output/shorten.h"
#include "output/uarch_view.h"
#include "output/waits_view.h"

enum {
    USUAL_ROWS = 10,
    CLOSING_ROWS = 5,
    PATH_LINES = 6,
    CLOSING_PATH_LINES = 3,
    PATH_INDENT = 10,
    PATH_WIDTH_OFF_TERMINAL = 100,
    PATH_NAME_WIDTH = 44,
    MOST_SUGGESTED_FILES = 3,
};

/* The width to which names are shortened: the greatest at which all fit, but no less than is
 * legible. */
static size_t name_width(const struct tree *calls, const uint32_t *steps, size_t count, size_t room,
                         size_t arrow_width, size_t least) {
    for (size_t width = room; width > least; width--) {
        size_t used = 0;
        for (size_t i = 0; i < count && used <= room; i++) {
            size_t columns = terminal_columns(tree_label(calls, steps[i]).name);
            used += (columns < width ? columns : width) + (i ? arrow_width : 0);
        }
        if (used <= room)
            return width;
    }
    return least;
}

/* Appends as many of the last steps as fit, after the first. */
static void add_steps(const struct terminal *terminal, const struct tree *calls,
                      const uint32_t *steps, size_t count, struct buffer *out) {
    const char *arrow = terminal->unicode ? " → " : " -> ", *dots = terminal_dots(terminal);
    size_t room = (terminal->width ? terminal->width : PATH_WIDTH_OFF_TERMINAL) - PATH_INDENT;
    size_t arrow_width = terminal_columns(arrow), gap_width = terminal_columns(dots) + arrow_width;
    size_t half = (room - gap_width - arrow_width) / 2;
    size_t widest = name_width(calls, steps, count, room, arrow_width,
                               half < PATH_NAME_WIDTH ? half : PATH_NAME_WIDTH);
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buffer_free) struct buffer name = {0};
    AUTO_VEC string_vec names = {0}; /* the first, then from the last backwards */
    for (size_t used = 0; names.len < count;) {
        name.len = 0;
        shorten_name(terminal, tree_label(calls, steps[names.len ? count - names.len : 0]).name,
                     terminal->width ? widest : SIZE_MAX, &name);
        used += terminal_columns(buffer_string(&name)) + (names.len ? arrow_width : 0);
        if (names.len >= 2 && used + (names.len + 1 < count ? gap_width : 0) > room)
            break;
        vec_push(&names, arena_string(&arena, buffer_string(&name)));
    }
    buffer_add_text(out, names.items[0]);
    if (names.len < count)
        buffer_printf(out, "%s%s", arrow, dots);
    while (names.len > 1)
        buffer_printf(out, "%s%s", arrow, names.items[--names.len]);
}

static void print_hot_path(const struct terminal *terminal, const struct tree *calls,
                           size_t most_lines) {
    AUTO_VEC u32_vec path = hot_path_find(calls);
    AUTO_VEC u32_vec ends = hot_path_break(calls, &path, most_lines);
    terminal_newline(terminal);
    terminal_put(terminal, STYLE_BOLD, "Hottest path");
    terminal_newline(terminal);
    uint32_t start = 0;
    vec_for_each (end, &ends) {
        double share = amount_share(calls->nodes.items[path.items[*end - 1]].total,
                                    calls->nodes.items[0].total);
        AUTO(buffer_free) struct buffer steps = {0};
        add_steps(terminal, calls, path.items + start, *end - start, &steps);
        terminal_printf(terminal, style_of_share(share), "  %6s  ", share_text(share).text);
        terminal_put(terminal, STYLE_PLAIN, buffer_string(&steps));
        terminal_newline(terminal);
        start = *end;
    }
}

/* The words that name the profile's files in a command. */
static char *file_words(const struct report *report) {
    const struct profile *profile = report->selection->profile;
    struct buffer words = {0};
    if (report->word_count && report->word_count < profile->inputs.len &&
        report->word_count <= MOST_SUGGESTED_FILES) {
        for (size_t i = 0; i < report->word_count; i++)
            input_add_word(&(struct input){.path = report->words[i]}, &words);
        return buffer_take_string(&words);
    }
    if (profile->inputs.len > MOST_SUGGESTED_FILES)
        return string_copy(" FILE...");
    vec_for_each (input, &profile->inputs) {
        if (profile->inputs.len == 1 && strcmp(input->path, report->default_path) == 0)
            break;
        input_add_word(input, &words);
    }
    return buffer_take_string(&words);
}

struct suggestion {
    const char *command, *purpose;
};

/* A command is never cut or wrapped, so that it can be pasted. */
static void print_commands(const struct terminal *terminal, const struct suggestion *lines,
                           size_t count) {
    size_t widest = 0, longest = 0;
    for (size_t i = 0; i < count; i++) {
        if (terminal_columns(lines[i].command) > widest)
            widest = terminal_columns(lines[i].command);
        if (strlen(lines[i].purpose) > longest)
            longest = strlen(lines[i].purpose);
    }
    bool explain = !terminal->width || PATH_INDENT + widest + 4 + longest <= terminal->width;
    terminal_newline(terminal);
    for (size_t i = 0; i < count; i++) {
        terminal_printf(terminal, STYLE_BOLD, "%-*s", PATH_INDENT, i ? "" : "Next");
        terminal_put(terminal, STYLE_COMMAND, lines[i].command);
        if (explain) {
            terminal_pad(terminal, widest - terminal_columns(lines[i].command));
            terminal_printf(terminal, STYLE_DIM, "  # %s", lines[i].purpose);
        }
        terminal_newline(terminal);
    }
}

static void print_next(const struct terminal *terminal, const struct report *report, bool closing,
                       bool has_source) {
    AUTO_FREE char *files = file_words(report);
    AUTO_FREE char *tree = string_format("scorch report%s --view tree", files);
    AUTO_FREE char *callers = string_format("scorch report%s --view callers", files);
    AUTO_FREE char *source = string_format("scorch annotate%s", files);
    AUTO_FREE char *uarch = string_format("scorch report%s --view uarch", files);
    AUTO_FREE char *waits = string_format("scorch report%s --view waits", files);
    AUTO_FREE char *ranks = string_format("scorch report%s --view ranks", files);
    struct suggestion next[6] = {{tree, "the call tree"}};
    size_t count = 1;
    if (profile_is_of_ranks(report->selection->profile))
        next[count++] = (struct suggestion){ranks, "where the ranks differ"};
    if (profile_has_waits(report->selection->profile))
        next[count++] = (struct suggestion){waits, "all that waits, and each thread"};
    if (uarch_applies(report->selection->profile))
        next[count++] = (struct suggestion){uarch, "why each function is slow"};
    if (!closing)
        next[count++] = (struct suggestion){callers, "who calls the hottest"};
    if (has_source)
        next[count++] = (struct suggestion){source, "the hottest, line by line"};
    print_commands(terminal, next, count);
}

/* A pprof file names a function's source, but has no code. */
static bool can_annotate(const struct profile *profile, uint32_t key) {
    const struct profile_function *function = &profile->functions.items[key];
    return *profile_string(profile, function->file) &&
           profile->modules.items[function->module].recorded->info.kind != MODULE_UNKNOWN;
}

/* `has_source` tells whether the hottest row is a function that has a source file. */
static struct error *print_hottest(const struct report *report, const struct terminal *terminal,
                                   bool closing, bool *has_source) {
    AUTO(tree_free) struct tree calls = {0};
    AUTO_VEC flat_vec rows = {0};
    struct error *err = tree_make_folded(report->selection, &groupings[BY_FUNCTION], NULL, &calls);
    if (!err && report->grouping == calls.code && !report->by_total)
        rows = flat_of_tree(&calls);
    else if (!err)
        err = flat_of_report(report, &rows);
    AUTO(event_columns_free) struct event_columns others = {0};
    err = err ? err : event_columns_make(report, &rows, &others);
    if (err)
        return err;
    size_t count = report_row_limit(report, closing ? CLOSING_ROWS : USUAL_ROWS, rows.len);
    while (!report->by_total && count && !rows.items[count - 1].self.samples)
        count--;
    terminal_newline(terminal);
    if (report->selection->filtered)
        print_selection(terminal, report->selection);
    else
        *has_source =
            report->grouping == calls.code && can_annotate(calls.profile, rows.items[0].key);
    print_flat_table(report, terminal, &rows, &others, count, false);
    print_uarch_overall(terminal, &others.events);
    print_hot_path(terminal, &calls, closing ? CLOSING_PATH_LINES : PATH_LINES);
    return NULL;
}

static void print_other_events(const struct terminal *terminal, const struct selection *selection) {
    const struct profile *profile = selection->profile;
    AUTO(buffer_free) struct buffer names = {0};
    for (size_t i = 0; i < profile->events.len; i++)
        if (i != selection->event)
            buffer_printf(&names, "%s%s", names.len ? ", " : "",
                          profile->events.items[i].info.name);
    if (names.len)
        print_fact(terminal, "Also", "%s; choose with --event", buffer_string(&names));
}

static struct error *print_summary(const struct report *report, const struct terminal *terminal,
                                   bool closing) {
    const struct selection *selection = report->selection;
    print_run(terminal, selection);
    if (selection->profile->events.len)
        print_event(terminal, selection->profile, selection->event);
    print_other_events(terminal, selection);
    if (profile_is_of_ranks(selection->profile))
        print_ranks(terminal, selection);
    if (profile_has_waits(selection->profile))
        print_waits_summary(report, terminal);
    bool has_source = false;
    struct error *err =
        selection->total.samples ? print_hottest(report, terminal, closing, &has_source) : NULL;
    if (selection->total.samples)
        print_memory_summary(report, terminal);
    AUTO(findings_free) struct findings findings = {0};
    findings_find(selection, NULL, &findings);
    print_findings(terminal, &findings);
    print_caveats(terminal, report->caveats);
    if (selection->total.samples)
        print_next(terminal, report, closing, has_source);
    return err;
}

struct error *summary_text(const struct report *report, const struct terminal *terminal) {
    return print_summary(report, terminal, false);
}

struct error *summary_closing(const struct report *report, const struct terminal *terminal) {
    return print_summary(report, terminal, true);
}

static struct error *json_hot_path_and_findings(struct json *json,
                                                const struct selection *selection) {
    AUTO(tree_free) struct tree calls = {0};
    struct error *err = tree_make_folded(selection, &groupings[BY_FUNCTION], NULL, &calls);
    if (err)
        return err;
    AUTO_VEC u32_vec path = hot_path_find(&calls);
    json_array(json, "hot_path");
    vec_for_each (node, &path) {
        struct label label = tree_label(&calls, *node);
        json_object(json, NULL);
        json_string(json, "name", label.name);
        json_string(json, "module", label.module);
        json_uint(json, "total_samples", calls.nodes.items[*node].total.samples);
        json_real(json, "total_share",
                  amount_share(calls.nodes.items[*node].total, selection->total));
        json_end_object(json);
    }
    json_end_array(json);
    AUTO_VEC flat_vec functions = flat_of_tree(&calls);
    AUTO(findings_free) struct findings findings = {0};
    findings_find(selection, &functions, &findings);
    json_findings(json, &findings);
    return NULL;
}

struct error *summary_rows(const struct report *report, FILE *stream, struct json *json) {
    if (json)
        json_run(json, report->selection);
    struct error *err = json ? json_hot_path_and_findings(json, report->selection) : NULL;
    return err ? err : flat_rows(report, stream, json);
}
