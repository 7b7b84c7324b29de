/* The summary: what was run, where its time went, what to beware of, and what to type next. */
#include "analysis/findings/hot_path.h"
#include "analysis/imbalance.h"
#include "analysis/memory/heap_use.h"
#include "output/text/shorten.h"
#include "output/views/sections.h"

#include <sys/param.h>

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

static bool has_finding_in(const struct findings *findings, const char *view) {
    vec_for_each (finding, &findings->list)
        if (strcmp(finding->view, view) == 0)
            return true;
    return false;
}

/* A command is never cut or wrapped, so that it can be pasted. */
static void print_next(const struct report *report, const struct findings *findings,
                       bool has_source) {
    const struct terminal *terminal = report->out.terminal;
    const struct profile *profile = report->selection->profile;
    const struct {
        bool applies;
        const char *command, *options, *purpose;
    } next[] = {
        {true, "report", " --view tree", "the call tree"},
        {profile_is_of_ranks(profile), "report", " --view ranks", "where the ranks differ"},
        {has_finding_in(findings, "threads"), "report", " --view threads", "why it does not scale"},
        {profile_has_waits(profile), "report", " --view waits", "all that waits, and each thread"},
        {has_finding_in(findings, "locks"), "report", " --view locks", "who holds the locks"},
        {has_finding_in(findings, "critical-path"), "report", " --view critical-path",
         "what the run waits for"},
        {profile_has_heap(profile), "report", " --view heap", "what allocates, and when"},
        {profile_has_heap(profile), "report", " --view leaks", "what is never freed"},
        {uarch_applies(profile), "report", " --view uarch", "why each function is slow"},
        {!report->is_closing, "report", " --view callers", "who calls the hottest"},
        {has_source, "annotate", "", "the hottest, line by line"},
    };
    size_t widest = 0, longest = 0;
    for (size_t i = 0; i < ARRAY_LEN(next); i++) {
        widest =
            MAX(widest, next[i].applies ? strlen(next[i].command) + strlen(next[i].options) : 0);
        longest = MAX(longest, next[i].applies ? strlen(next[i].purpose) : 0);
    }
    AUTO_FREE char *files = file_words(report);
    size_t width = PATH_INDENT + strlen("scorch   # ") + terminal_columns(files) + widest + longest;
    terminal_newline(terminal);
    for (size_t i = 0; i < ARRAY_LEN(next); i++) {
        if (!next[i].applies)
            continue;
        terminal_printf(terminal, STYLE_BOLD, "%-*s", PATH_INDENT, i ? "" : "Next");
        terminal_printf(terminal, STYLE_COMMAND, "scorch %s%s%s", next[i].command, files,
                        next[i].options);
        if (!terminal->width || width <= terminal->width) {
            terminal_pad(terminal, widest - strlen(next[i].command) - strlen(next[i].options));
            terminal_printf(terminal, STYLE_DIM, "  # %s", next[i].purpose);
        }
        terminal_newline(terminal);
    }
}

/* A pprof file names a function's source, but has no code. */
static bool can_annotate(const struct profile *profile, uint32_t key) {
    const struct profile_function *function = &profile->functions.items[key];
    return *profile_string(profile, function->file) &&
           profile->modules.items[function->module].recorded->info.kind != MODULE_UNKNOWN;
}

/* Gives whether the hottest row is a function that has a source file. */
static bool print_hottest(const struct report *report, const struct tree *calls,
                          const struct flat_profile *flat) {
    const struct terminal *terminal = report->out.terminal;
    size_t count =
        report_row_limit(report, report->is_closing ? CLOSING_ROWS : USUAL_ROWS, flat->rows.len);
    while (!report->by_total && count && !flat->rows.items[count - 1].self.samples)
        count--;
    terminal_newline(terminal);
    if (report->selection->filtered)
        print_selection(terminal, report->selection);
    flat_show(report, flat, count, false);
    print_uarch_overall(terminal, &flat->events);
    print_hot_path(terminal, calls, report->is_closing ? CLOSING_PATH_LINES : PATH_LINES);
    print_memory_summary(report);
    return !report->selection->filtered && report->grouping == calls->code &&
           can_annotate(calls->profile, flat->rows.items[0].key);
}

static void print_other_events(const struct terminal *terminal, const struct selection *selection) {
    const struct profile *profile = selection->profile;
    AUTO(buffer_free) struct buffer names = {0};
    for (size_t i = 0; i < profile->events.len; i++)
        if (i != selection->event && (!event_is_of_heap(&profile->events.items[i].info) ||
                                      profile->events.items[i].info.role == ROLE_HEAP_BYTES))
            buffer_printf(&names, "%s%s", names.len ? ", " : "",
                          profile->events.items[i].info.name);
    if (names.len)
        print_fact(terminal, "Also", "%s; choose with --event", buffer_string(&names));
}

static void print_summary(const struct report *report, const struct tree *calls,
                          const struct flat_profile *flat, const struct findings *findings) {
    const struct terminal *terminal = report->out.terminal;
    const struct selection *selection = report->selection;
    print_run(terminal, selection);
    if (selection->profile->events.len)
        print_event(terminal, selection->profile, selection->event);
    print_other_events(terminal, selection);
    print_heap_summary(report);
    if (profile_is_of_ranks(selection->profile))
        print_ranks_summary(report);
    if (profile_has_waits(selection->profile))
        print_waits_summary(report);
    bool has_source = selection->total.samples && print_hottest(report, calls, flat);
    print_findings(terminal, findings);
    print_caveats(terminal, report->caveats);
    if (selection->total.samples)
        print_next(report, findings, has_source);
}

static void json_hot_path(const struct output *out, const struct tree *calls) {
    AUTO_VEC u32_vec path = hot_path_find(calls);
    struct table table = {.out = out, .member = "hot_path"};
    for (size_t i = 0; i < path.len && table_row(&table); i++) {
        struct label label = tree_label(calls, path.items[i]);
        struct amount total = calls->nodes.items[path.items[i]].total;
        table_text(&table, "name", NULL, label.name);
        table_text(&table, "module", NULL, label.module);
        table_count(&table, "total_samples", NULL, total.samples);
        table_share(&table, "total_share", NULL, amount_share(total, calls->nodes.items[0].total));
    }
    table_end(&table);
}

static struct error *show(const struct report *report) {
    const struct selection *selection = report->selection;
    const struct output *out = &report->out;
    AUTO(tree_free) struct tree calls = {0};
    AUTO(flat_profile_free) struct flat_profile flat = {0};
    AUTO(findings_free) struct findings findings = {0};
    struct error *err =
        out->csv ? NULL : tree_make_folded(selection, &groupings[BY_FUNCTION], NULL, &calls);
    if (err)
        return err;
    AUTO_VEC flat_vec functions = out->csv ? (flat_vec){0} : flat_of_tree(&calls);
    if (!out->csv) /* Text needs no finding that only repeats the first row of its table. */
        findings_find(selection, out->json ? &functions : NULL, &findings);
    if (report->grouping == calls.code) {
        flat.rows = functions;
        functions = (flat_vec){0};
    }
    if ((err = flat_profile_make(report, !report->one_event, &flat)))
        return err;
    if (output_is_text(out)) {
        print_summary(report, &calls, &flat, &findings);
        return NULL;
    }
    if (out->json) {
        json_run(out->json, selection);
        json_hot_path(out, &calls);
        json_findings(out->json, &findings);
    }
    flat_show(report, &flat, report_row_limit(report, 0, flat.rows.len), true);
    return NULL;
}

const struct view summary_view = {.show = show, .text_has_caveats = true, .likes_times = true};
