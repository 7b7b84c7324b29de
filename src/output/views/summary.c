/* The summary: what was run, where its time went, what to beware of, and what to type next. */
#include "analysis/findings/hot_path.h"
#include "analysis/findings/own_lines.h"
#include "analysis/imbalance.h"
#include "analysis/memory/heap_use.h"
#include "base/side_by_side.h"
#include "output/views/sections.h"
#include "output/views/summary_code.h"
#include "symbols/names/bare_name.h"

#include <sys/param.h>

enum {
    USUAL_ROWS = 10,
    BRIEF_NAME_BYTES = 160,
    CLOSING_ROWS = 5,
    NEXT_INDENT = 10,
    MOST_SUGGESTED_FILES = 3,
};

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

/* The options without which a suggested command would take other code for the user's own. */
static char *own_code_words(const struct profile *profile) {
    struct buffer words = {0};
    vec_for_each (pattern, &profile->own_patterns) {
        buffer_add_text(&words, " --own-code ");
        text_add_shell_word(&words, *pattern);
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
    /* Some filters, as by CPU or region, are refused for allocations. */
    bool has_heap = profile_has_heap(profile) && !report->selection->filtered;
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
        {has_heap, "report", " --view heap", "what allocates, and when"},
        {has_heap, "report", " --view leaks", "what is never freed"},
        {profile_has_regions(profile), "report", " --view regions", "what the slowest did"},
        {uarch_applies(profile), "report", " --view uarch", "why each function is slow"},
        {!report->is_closing, "report", " --view callers", "who calls the hottest"},
        {has_source, "annotate", "", "your costliest function"},
    };
    size_t widest = 0, longest = 0;
    for (size_t i = 0; i < ARRAY_LEN(next); i++) {
        widest =
            MAX(widest, next[i].applies ? strlen(next[i].command) + strlen(next[i].options) : 0);
        longest = MAX(longest, next[i].applies ? strlen(next[i].purpose) : 0);
    }
    AUTO_FREE char *inputs = file_words(report);
    AUTO_FREE char *own_code = own_code_words(profile);
    AUTO_FREE char *files = string_format("%s%s%s", inputs, own_code, report->filter_words ?: "");
    size_t width = NEXT_INDENT + strlen("scorch   # ") + terminal_columns(files) + widest + longest;
    terminal_newline(terminal);
    for (size_t i = 0; i < ARRAY_LEN(next); i++) {
        if (!next[i].applies)
            continue;
        terminal_printf(terminal, STYLE_BOLD, "%-*s", NEXT_INDENT, i ? "" : "Next");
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

/* Gives whether `annotate` would show a function that has a source file. */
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
    summary_show_own_lines(report);
    summary_show_hot_path(report, calls);
    print_memory_summary(report);
    if (report->selection->filtered || report->grouping != calls->code)
        return false;
    AUTO_VEC flat_vec own = own_functions_find(report->selection);
    const flat_vec *leading =
        own_function_leads(report->selection, &own, &flat->rows) ? &own : &flat->rows;
    return can_annotate(calls->profile, leading->items->key);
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
    print_caveats(terminal, report->caveats);
    print_findings(terminal, findings);
    if (selection->total.samples)
        print_next(report, findings, has_source);
}

static char *brief_name(const char *name) {
    char *brief = strlen(name) > BRIEF_NAME_BYTES ? bare_name(name) : string_copy(name);
    size_t length = BRIEF_NAME_BYTES;
    if (strlen(brief) > length) {
        for (length -= strlen("..."); length && (brief[length] & 0xc0) == 0x80;)
            length--;
        memcpy(brief + length, "...", sizeof "...");
    }
    return brief;
}

struct analyses {
    const struct selection *selection;
    struct tree *calls;
    flat_vec *functions; /* or NULL */
    struct findings *findings;
    struct error *error;
};

static void analyse(void *context, size_t side) {
    struct analyses *analyses = context;
    if (side == 0)
        analyses->error = hot_path_calls(analyses->selection, analyses->calls, analyses->functions);
    else
        findings_find(analyses->selection, analyses->findings);
}

static struct error *show(const struct report *asked) {
    /* With --top, JSON is for a reader who has little room, such as a coding agent. */
    struct report brief = *asked, *report = &brief;
    if (brief.out.json && brief.top && brief.top != TOP_DEFAULT)
        brief.out.shorten = brief_name;
    const struct selection *selection = report->selection;
    const struct output *out = &report->out;
    AUTO(tree_free) struct tree calls = {0};
    AUTO(flat_profile_free) struct flat_profile flat = {0};
    AUTO(findings_free) struct findings findings = {0};
    struct analyses analyses = {.selection = selection,
                                .calls = &calls,
                                .functions =
                                    report->grouping == &groupings[BY_FUNCTION] ? &flat.rows : NULL,
                                .findings = &findings};
    if (!out->csv)
        side_by_side(selection->profile->stacks.len > STACKS_WORTH_A_THREAD, analyse, &analyses);
    struct error *err = analyses.error ?: flat_profile_make(report, !report->one_event, &flat);
    if (err)
        return err;
    if (output_is_text(out)) {
        print_summary(report, &calls, &flat, &findings);
        return NULL;
    }
    if (out->json) {
        json_run(out->json, selection);
        summary_show_own_lines(report);
        summary_show_hot_path(report, &calls);
        vec_for_each (finding, &findings.list) {
            AUTO_FREE char *name =
                out->shorten && finding->function ? brief_name(finding->function) : NULL;
            finding->function = name ? arena_string(&findings.arena, name) : finding->function;
        }
        json_findings(out->json, &findings);
    }
    flat_show(report, &flat, report_row_limit(report, 0, flat.rows.len), true);
    return NULL;
}

const struct view summary_view = {.show = show, .text_has_caveats = true, .likes_times = true};
