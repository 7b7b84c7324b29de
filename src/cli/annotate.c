#include "output/annotate/annotate.h"
#include "analysis/annotate/choice.h"
#include "analysis/findings/own_lines.h"
#include "base/file.h"
#include "cli/frame/commands.h"
#include "cli/frame/formats.h"
#include "cli/frame/input_paths.h"
#include "cli/frame/load.h"
#include "cli/options/filters.h"
#include "cli/options/search.h"
#include "import/profile_file.h"
#include "output/text/shorten.h"
#include "symbols/find/debug_server.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    CHOICES_LISTED = 20,
    SUGGESTIONS = 5,
    HOTTEST_TRIED = 20,
    NAME_COLUMNS = 120,
};

struct settings {
    bool source, assembly, unfolded;
    unsigned syntax, format;
    uint64_t pick;
    struct resolve_options search;
    struct filter filter;
};

/* Whether the first word is a file, where it could be a function. */
static bool names_recording(const char *word) {
    return strstr(word, ".scorch") || profile_file_kind(word) != PROFILE_FILE_OTHER ||
           input_leads_to_recording(word);
}

/* The function among the words, or NULL. It comes before the files, or else after them, where a
 * word that is or looks like a path stays a file. */
static const char *function_word(const struct invocation *call) {
    if (!call->word_count)
        return NULL;
    const char *first = call->words[0], *last = call->words[call->word_count - 1];
    if (!names_recording(first))
        return first;
    bool is_file = names_recording(last) || strchr(last, '/') || strcmp(last, "-") == 0 ||
                   access(last, F_OK) == 0;
    return is_file ? NULL : last;
}

static void add_choice(struct buffer *out, const struct selection *selection,
                       const struct flat_row *row) {
    const struct profile *profile = selection->profile;
    const struct profile_function *function = &profile->functions.items[row->key];
    struct terminal terminal = terminal_of(stderr);
    buffer_printf(out, "%6s  ", share_text(amount_share(row->total, selection->total)).text);
    shorten_name(&terminal, profile_string(profile, function->name), NAME_COLUMNS, out);
    buffer_add_text(out, "  in ");
    text_add_printable(out, profile_string(profile, function->module_name));
    if (function->file) {
        buffer_add_text(out, ", ");
        text_add_printable(out, path_base(profile_string(profile, function->file)));
        buffer_printf(out, ":%" PRIu32, function->line);
    }
}

static struct error *explain_unknown(const struct selection *selection, const flat_vec *rows,
                                     const char *wanted) {
    AUTO_VEC flat_vec near = functions_like(selection->profile, rows, wanted, SUGGESTIONS);
    AUTO(buffer_free) struct buffer hint = {0};
    buffer_add_text(&hint, near.len ? "one of these:"
                                    : "`scorch report --view flat` lists those that have samples");
    vec_for_each (row, &near) {
        buffer_add_byte(&hint, '\n');
        add_choice(&hint, selection, row);
    }
    return error_hint(error_new("no function named '%s' has samples%s", wanted,
                                selection->filtered ? " that pass the filters" : ""),
                      "%s", buffer_string(&hint));
}

static struct error *explain_ambiguous(const struct selection *selection, const flat_vec *found,
                                       const char *wanted) {
    AUTO(buffer_free) struct buffer hint = {0};
    buffer_add_text(&hint, "--pick N, a fuller name, NAME@FILE or NAME@MODULE");
    for (size_t i = 0; i < found->len && i < CHOICES_LISTED; i++) {
        buffer_printf(&hint, "\n%2zu  ", i + 1);
        add_choice(&hint, selection, &found->items[i]);
    }
    if (found->len > CHOICES_LISTED)
        buffer_printf(&hint, "\nand %zu more", found->len - CHOICES_LISTED);
    return error_hint(
        usage_error("'%s' fits %zu function%s", wanted, found->len, found->len == 1 ? "" : "s"),
        "%s", buffer_string(&hint));
}

static struct error *annotate_named(const struct selection *selection, const flat_vec *rows,
                                    const char *wanted, uint64_t pick,
                                    const struct annotate_options *options,
                                    struct annotation *annotation) {
    AUTO_VEC flat_vec found = functions_named(selection->profile, rows, wanted);
    if (!found.len)
        return explain_unknown(selection, rows, wanted);
    if (pick ? pick > found.len : found.len > 1)
        return explain_ambiguous(selection, &found, wanted);
    return annotation_make(selection, found.items[pick ? pick - 1 : 0].key, options, annotation);
}

/* The user can change only own code, so that is shown if it has lines and a fair part of the time,
 * with the libraries that it calls. Passes over hotter functions whose code is not to be had, and
 * says so. */
static struct error *annotate_hottest(const struct selection *selection, const flat_vec *rows,
                                      const struct annotate_options *options,
                                      struct annotation *annotation) {
    AUTO_VEC flat_vec own = own_functions_find(selection);
    if (own_function_leads(selection, &own, rows))
        rows = &own;
    struct error *first = annotation_make(selection, rows->items[0].key, options, annotation);
    for (size_t i = 1; first && i < rows->len && i < HOTTEST_TRIED; i++) {
        annotation_free(annotation);
        *annotation = (struct annotation){0};
        if (!rows->items[i].self.samples)
            break;
        struct error *next = annotation_make(selection, rows->items[i].key, options, annotation);
        if (!next)
            caveats_add(&annotation->caveats, "not-hottest", first->hint,
                        "this is only the hottest function that can be shown: %s", first->message);
        error_free(next ? next : TAKE(first));
    }
    return first;
}

static void print(const struct settings *settings, const struct annotation *annotation) {
    static const enum annotate_layout layouts[2][2] = {
        {LAYOUT_SOURCE_THEN_MIXED, LAYOUT_ASSEMBLY},
        {LAYOUT_SOURCE, LAYOUT_MIXED},
    };
    if (settings->format == FORMAT_JSON) {
        struct json json = {stdout};
        json_object(&json, NULL);
        annotation_json(&json, annotation);
        json_end_object(&json);
        return;
    }
    struct terminal terminal = terminal_of(stdout);
    annotation_print(
        &terminal, annotation,
        (struct annotate_view){layouts[settings->source][settings->assembly], settings->unfolded});
}

static struct error *run(struct invocation *call) {
    const struct settings *settings = call->settings;
    const char *wanted = function_word(call);
    if (settings->pick && !wanted)
        return usage_error("--pick chooses among the functions of one name, and none is given");
    struct error *refusal = search_options_check(&settings->search);
    if (refusal)
        return refusal;

    size_t first_file = wanted && wanted == call->words[0] ? 1 : 0;
    size_t file_count = call->word_count - (wanted ? 1 : 0);
    AUTO_PROFILE struct profile *profile = NULL;
    AUTO(selection_free) struct selection selection = {0};
    AUTO_VEC flat_vec rows = {0};
    struct error *err =
        load_profile_summed(&call->console, call->words + first_file, file_count, &settings->filter,
                            filter_detail(&settings->filter), &profile);
    if (err || (err = load_selection(profile, &settings->filter, true, &selection)) ||
        (err = flat_make(&selection, &groupings[BY_FUNCTION], &rows)))
        return err;

    AUTO(annotate_cache_free) struct annotate_cache cache = {0};
    struct annotate_options options = {
        .syntax = (enum syntax)settings->syntax, .search = settings->search, .cache = &cache};
    struct progress progress = console_progress(&call->console);
    options.server = debug_server_new(&progress);
    AUTO(annotation_free) struct annotation annotation = {0};
    err = wanted ? annotate_named(&selection, &rows, wanted, settings->pick, &options, &annotation)
                 : annotate_hottest(&selection, &rows, &options, &annotation);
    debug_server_free(options.server);
    console_clear_status(&call->console);
    if (err)
        return err;
    AUTO_FREE char *hint = hint_for_lines(profile);
    if (!annotation.lines.len && (settings->source || !settings->assembly))
        caveats_add(&annotation.caveats, "no-lines", *annotation.module == '[' ? NULL : hint,
                    "%s has no line information for this function, so there is no source to show",
                    annotation.module);
    caveats_find(&selection, &annotation.caveats);
    print(settings, &annotation);
    return NULL;
}

static const struct command_option options[] = {
    {0, "source", NULL, "show the source; with --asm, each line above its instructions",
     option_flag, offsetof(struct settings, source)},
    {0, "asm", NULL, "show the instructions", option_flag, offsetof(struct settings, assembly)},
    {0, "all", NULL, "do not fold away cold code", option_flag,
     offsetof(struct settings, unfolded)},
    {0, "syntax", "SYNTAX", "of x86 assembly (default att)", option_choice,
     offsetof(struct settings, syntax), .choices = (const char *const[]){"att", "intel", NULL}},
    {0, "pick", "N", "take the Nth of the functions that the name fits", option_number,
     offsetof(struct settings, pick), 1, UINT32_MAX},
    {0, "format", "FORMAT", "how to write it", option_choice, offsetof(struct settings, format),
     .choices = text_or_json},
    {0},
};

const struct command annotate_command = {
    .name = "annotate",
    .summary = "show a function's samples by source line and instruction",
    .usage = "[OPTIONS] [FUNCTION] [FILE...]",
    .description =
        "Shows the source of FUNCTION, then its instructions, with the share of its samples at\n"
        "each. Without FUNCTION, takes the hottest of your own, counting the libraries that it\n"
        "calls. A name may leave out namespaces, template arguments and parameters, and may end\n"
        "in @FILE or @MODULE. Hot functions are shown as they were recorded, even after the\n"
        "program and its source have changed.",
    .examples = "scorch annotate\n"
                "scorch annotate parse_line --source\n"
                "scorch annotate Table::find run.scorch --asm --syntax intel\n"
                "scorch annotate compare@sort.c --format json",
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"For what the recording does not hold", search_options,
             offsetof(struct settings, search)},
            {"Filters", filter_options, offsetof(struct settings, filter)},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .run = run,
};
