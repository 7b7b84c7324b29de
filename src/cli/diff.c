#include "output/views/diff.h"
#include "cli/frame/commands.h"
#include "cli/frame/formats.h"
#include "cli/frame/load.h"
#include "cli/frame/output_file.h"
#include "cli/options/filters.h"
#include "cli/options/privacy.h"
#include "output/page/page.h"

enum {
    TEXT_ROWS = 12,
    MOST_PERCENT = 1000000,
    FORMAT_HTML = FORMAT_CSV + 1,
};

struct settings {
    double fail_above; /* negative for no gate */
    struct diff_options diff;
    unsigned format;
    uint64_t top;
    const char *output;
    struct export_privacy privacy;
    struct filter filter;
};

/* Stores a fraction, as a double. */
static struct error *option_change(const struct command_option *option, const char *value,
                                   void *field) {
    char *end = NULL;
    double percent = strtod(value, &end);
    if (end == value || (size_t)(end - value) != strspn(value, "0123456789.") ||
        (*end && strcmp(end, "%") != 0) || percent > MOST_PERCENT)
        return usage_error("'%s' is not a percentage such as 5 or 2.5", value);
    *(double *)field = percent / 100;
    return NULL;
}

static size_t rows_to_show(const struct settings *settings, const struct diff *diff) {
    if (settings->top || settings->format != FORMAT_TEXT)
        return settings->top ? (size_t)settings->top : SIZE_MAX;
    size_t rows = TEXT_ROWS;
    while (rows < diff->rows.len && diff->rows.items[rows].significant)
        rows++;
    return rows;
}

static struct error *write_page(struct invocation *call, const struct diff *diff, FILE *stream) {
    const struct settings *settings = call->settings;
    struct page_options options = {.selection = diff->selections[NEW],
                                   .old = diff->selections[OLD],
                                   .diff = settings->diff,
                                   .fail_above = settings->fail_above,
                                   .sources = settings->privacy.sources};
    bool has_sources = false;
    struct error *err = page_write(&options, stream, &has_sources);
    if (!err && has_sources)
        console_warn(&call->console, "without --sources, to leave it out",
                     "the page contains source code");
    return err;
}

static struct error *print(struct invocation *call, const struct diff *diff,
                           const struct diff_gate *gate) {
    const struct settings *settings = call->settings;
    AUTO(output_file_discard) struct output_file file = {0};
    struct error *err = NULL;
    for (enum diff_side side = OLD; side <= NEW && !err; side++)
        err = output_file_spare_inputs(settings->output, diff->selections[side]->profile);
    if (err || (err = output_file_open(&file, settings->output)))
        return err;
    size_t top = rows_to_show(settings, diff);
    if (settings->format == FORMAT_HTML) {
        err = write_page(call, diff, file.stream);
    } else {
        struct output_stream stream;
        diff_show(output_begin(&stream, file.stream, settings->format), diff, gate, top);
        output_end(&stream);
    }
    if (settings->format == FORMAT_CSV)
        warn_of_caveats(&call->console, &diff->caveats);
    return err ? err : output_file_finish(&file);
}

static struct error *explain_failure(const struct diff *diff, const struct diff_gate *gate) {
    AUTO(buffer_free) struct buffer risen = {0};
    if (gate->total_fails)
        buffer_printf(&risen, "the total (%s)",
                      diff_change_text(diff_change(diff, diff->all)).text);
    vec_for_each (number, &gate->failing_rows) {
        const struct diff_row *row = &diff->rows.items[*number];
        buffer_printf(&risen, "%s%s (%s)", risen.len ? ", " : "", row->name,
                      row->self[OLD].weight ? diff_change_text(diff_change(diff, row->self)).text
                                            : "new");
    }
    return error_with_status(
        error_new("a rise of more than %g%% in %s", 100 * gate->limit, buffer_string(&risen)),
        EXIT_THRESHOLD);
}

static struct error *load_run(struct invocation *call, enum diff_side side,
                              struct profile **profile, struct selection *selection) {
    const struct settings *settings = call->settings;
    /* A page has a timeline, and so needs every sample. */
    struct error *err =
        settings->format == FORMAT_HTML
            ? load_profile(&call->console, &call->words[side], 1, &settings->filter, profile)
            : load_profile_summed(&call->console, &call->words[side], 1, &settings->filter,
                                  filter_detail(&settings->filter), profile);
    if (!err)
        export_privacy_apply(&settings->privacy, *profile);
    if (!err && (err = load_selection(*profile, &settings->filter, true, selection)))
        return error_wrap(err, "%s", call->words[side]);
    return err;
}

static struct error *run(struct invocation *call) {
    const struct settings *settings = call->settings;
    if (call->word_count != 2)
        return error_hint(usage_error("diff takes two recordings, the old and the new"),
                          "scorch diff " DEFAULT_RECORDING ".old " DEFAULT_RECORDING);
    AUTO_PROFILE struct profile *old_profile = NULL;
    AUTO_PROFILE struct profile *new_profile = NULL;
    AUTO(selection_free) struct selection old = {0};
    AUTO(selection_free) struct selection new = {0};
    AUTO(diff_free) struct diff diff = {0};
    struct error *err = load_run(call, OLD, &old_profile, &old);
    if (err || (err = load_run(call, NEW, &new_profile, &new)) ||
        (err = diff_make(&old, &new, settings->diff, &diff)))
        return err;

    bool has_gate = settings->fail_above >= 0;
    struct diff_gate gate =
        has_gate ? diff_gate(&diff, settings->fail_above) : (struct diff_gate){0};
    err = print(call, &diff, has_gate ? &gate : NULL);
    fflush(stdout);
    if (!err && diff_gate_fails(&gate))
        err = explain_failure(&diff, &gate);
    vec_free(&gate.failing_rows);
    return err;
}

static const struct command_option options[] = {
    {0, "fail-above", "PERCENT",
     "exit with 3 on a significant rise of more than this, in the total or a sizeable function",
     option_change, offsetof(struct settings, fail_above)},
    {0, "noise", "PERCENT", "how much this machine's speed varies between runs (default 15)",
     option_change, offsetof(struct settings, diff.noise)},
    {0, "shares", NULL, "judge shares, for runs that did different amounts of work", option_flag,
     offsetof(struct settings, diff.by_share)},
    {0, "top", "N", "show only N functions", option_number, offsetof(struct settings, top), 1,
     UINT32_MAX},
    {0, "format", "FORMAT", "text (default), json, csv, or html for a page with a flame graph",
     option_choice, offsetof(struct settings, format),
     .choices = (const char *const[]){"text", "json", "csv", "html", NULL}},
    {'o', "output", "OUT", "where to write it, in place of standard output", option_text,
     offsetof(struct settings, output)},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .summary = "compare two runs, and tell real change from noise",
    .usage = "[OPTIONS] OLD NEW",
    .description =
        "Shows how each function's own time changed from OLD to NEW, and whether that is more\n"
        "than two runs of one program would differ by. Functions are matched across rebuilds.",
    .examples = "scorch diff " DEFAULT_RECORDING ".old " DEFAULT_RECORDING "\n"
                "scorch diff main.scorch branch.scorch --fail-above 10\n"
                "scorch diff main.scorch branch.scorch --format html -o diff.html\n"
                "scorch diff monday.scorch tuesday.scorch --shares --format csv",
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {PRIVACY_TITLE, export_privacy_options, offsetof(struct settings, privacy)},
            {"Filters", filter_options, offsetof(struct settings, filter)},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.fail_above = -1, .diff.noise = DIFF_DEFAULT_NOISE},
    .run = run,
};
