#include "cli/diff/comparison.h"

#include "base/side_by_side.h"
#include "cli/frame/input_paths.h"
#include "cli/frame/load.h"
#include "cli/frame/output_file.h"
#include "output/views/diff.h"

#include <sys/stat.h>

#include <unistd.h>

enum {
    MOST_PERCENT = 1000000
};

struct error *option_change(const struct command_option *option, const char *value, void *field) {
    char *end = NULL;
    double percent = strtod(value, &end);
    if (end == value || (size_t)(end - value) != strspn(value, "0123456789.") ||
        (*end && strcmp(end, "%") != 0) || percent > MOST_PERCENT)
        return usage_error("'%s' is not a percentage such as 5 or 2.5", value);
    *(double *)field = percent / 100;
    return NULL;
}

#define FIELD(name) offsetof(struct comparison_settings, name)

const struct command_option comparison_options[] = {
    {0, "fail-above", "PERCENT",
     "exit with 3 on a significant rise of more than this, in the whole or a sizeable function",
     option_change, FIELD(fail_above)},
    {0, "top", "N", "show only N functions", option_number, FIELD(top), 1, UINT32_MAX},
    {0, "format", "FORMAT",
     "how to write it; html is a page with a flame graph, and markdown a comment", option_choice,
     FIELD(format),
     .choices = (const char *const[]){"text", "json", "csv", "html", "markdown", NULL}},
    {0},
};

static struct filter filter_of_side(const struct comparison_settings *settings,
                                    char *const words[2], enum diff_side side) {
    struct filter filter = settings->filter;
    filter.slowest.of_each_run = true;
    if (has_ranges(&settings->ranges[side])) {
        filter.times = settings->ranges[side].times;
        filter.times_of_day = settings->ranges[side].times_of_day;
        /* Files that hold both sides are the stretches of a run, and not repeats. */
        filter.as_one_run = strcmp(words[OLD], words[NEW]) == 0;
    }
    return filter;
}

static struct error *load_side(struct console *console, const struct comparison_settings *settings,
                               const struct filter *filter, char *const *word,
                               struct profile **profile) {
    struct sample_detail detail = filter_detail(filter);
    detail.inputs = true;
    /* A page has a timeline, and so needs every sample. */
    struct error *err = settings->format == FORMAT_HTML
                            ? load_profile(console, word, 1, filter, profile)
                            : load_profile_summed(console, word, 1, filter, detail, profile);
    if (!err)
        export_privacy_apply(&settings->privacy, *profile);
    return err;
}

enum {
    LARGE_BYTES = 1 << 20
};

struct loading {
    struct console *consoles[2];
    const struct comparison_settings *settings;
    const struct filter *filters;
    char *const *words;
    struct profile **profiles;
    struct error *errors[2];
};

static void load_one(void *context, size_t side) {
    struct loading *loading = context;
    loading->errors[side] =
        load_side(loading->consoles[side], loading->settings, &loading->filters[side],
                  &loading->words[side], &loading->profiles[side]);
}

/* A folder's files are read side by side anyway, and so are the parts of an imported file. */
static bool is_large_recording(const char *word) {
    struct stat status;
    return stat(word, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > LARGE_BYTES &&
           input_is_recording(word);
}

struct error *comparison_load(struct console *console, const struct comparison_settings *settings,
                              char *const words[2], struct loaded_comparison *loaded) {
    struct filter filters[] = {filter_of_side(settings, words, OLD),
                               filter_of_side(settings, words, NEW)};
    bool is_large = is_large_recording(words[OLD]) && is_large_recording(words[NEW]);
    struct console silent = {.quiet = true}; /* there is one status line */
    struct loading loading = {.consoles = {console, is_large ? &silent : console},
                              .settings = settings,
                              .filters = filters,
                              .words = words,
                              .profiles = loaded->profiles};
    side_by_side(is_large, load_one, &loading);
    error_free(loading.errors[OLD] ? loading.errors[NEW] : NULL);
    struct error *err = loading.errors[OLD] ?: loading.errors[NEW];
    if (err)
        return err;
    const char *event =
        settings->filter.event ?: diff_usual_event(loaded->profiles[OLD], loaded->profiles[NEW]);
    struct diff_options options = settings->diff;
    for (enum diff_side side = OLD; side <= NEW; side++) {
        struct selection *selection = &loaded->selections[side];
        struct filter filter = filters[side];
        filter.event = event;
        err = load_selection(loaded->profiles[side], &filter, false, selection);
        if (!err && selection->filtered && !selection->total.samples)
            err = selection_explain_empty(selection, &filter);
        options.names[side] = options.names[side] ?: words[side];
        if (err)
            return error_wrap(err, "%s", options.names[side]);
    }
    return diff_make(&loaded->selections[OLD], &loaded->selections[NEW], options, &loaded->diff);
}

void loaded_comparison_free(struct loaded_comparison *loaded) {
    diff_free(&loaded->diff);
    for (enum diff_side side = OLD; side <= NEW; side++) {
        selection_free(&loaded->selections[side]);
        profile_free(loaded->profiles[side]);
    }
    *loaded = (struct loaded_comparison){0};
}

struct error *comparison_page_options(const struct comparison_settings *settings,
                                      const struct diff *diff, struct page_options *options) {
    *options = (struct page_options){.selection = diff->selections[NEW],
                                     .old = diff->selections[OLD],
                                     .diff = diff->options,
                                     .fail_above = settings->fail_above,
                                     .sources = settings->privacy.sources};
    if (diff_all(diff)[OLD].samples && diff_all(diff)[NEW].samples)
        return NULL;
    return error_hint(error_new("a page needs samples on both sides"),
                      "record with -A waits, or compare the elapsed times with scorch diff");
}

static struct error *write_page(struct console *console, const struct comparison_settings *settings,
                                const struct diff *diff, FILE *stream) {
    struct page_options options;
    bool has_sources = false;
    struct error *err = comparison_page_options(settings, diff, &options);
    if (!err)
        err = page_write(&options, stream, &has_sources);
    if (!err && has_sources)
        console_warn(console, "without --sources, to leave it out",
                     "the page contains source code");
    return err;
}

static struct error *print(struct console *console, const struct comparison_settings *settings,
                           const struct diff *diff, const struct diff_gate *gate) {
    AUTO(output_file_discard) struct output_file file = {0};
    struct error *err = NULL;
    for (enum diff_side side = OLD; side <= NEW && !err; side++)
        err = output_file_spare_inputs(settings->output, diff->selections[side]->profile);
    if (err || (err = output_file_open(&file, settings->output)))
        return err;
    bool reader_sees_caveats = settings->format == FORMAT_TEXT && file.stream == stdout;
    if (settings->format == FORMAT_HTML) {
        err = write_page(console, settings, diff, file.stream);
    } else if (settings->format == FORMAT_MARKDOWN) {
        diff_write_markdown(file.stream, diff, gate, (size_t)settings->top);
    } else {
        struct output_stream stream;
        diff_show(output_begin(&stream, file.stream, settings->format), diff, gate,
                  (size_t)settings->top);
        output_end(&stream);
    }
    /* The last caveat is that of a gate which is not decided, and a job's log must have it. */
    if (settings->format == FORMAT_CSV)
        warn_of_caveats(console, &diff->caveats);
    else if (gate && !gate->is_decided && !(reader_sees_caveats && isatty(STDOUT_FILENO)))
        warn_of_caveats(console, &(caveat_vec){.items = vec_last(&diff->caveats), .len = 1});
    return err ? err : output_file_finish(&file);
}

struct error *comparison_answer(struct console *console, const struct comparison_settings *settings,
                                struct diff *diff) {
    bool has_gate = settings->fail_above >= 0;
    struct diff_gate gate =
        has_gate ? diff_gate(diff, settings->fail_above) : (struct diff_gate){0};
    struct error *err = print(console, settings, diff, has_gate ? &gate : NULL);
    fflush(stdout);
    if (!err && diff_gate_fails(&gate)) {
        AUTO_FREE char *risen = diff_failure_text(diff, &gate);
        err = error_with_status(error_new("%s", risen), EXIT_THRESHOLD);
    }
    vec_free(&gate.failing_rows);
    return err;
}
