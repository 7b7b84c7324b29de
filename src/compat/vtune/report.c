/* -report: from its options to a table in a file. */
#include "base/file.h"
#include "base/text.h"
#include "cli/frame/load.h"
#include "cli/frame/output_file.h"
#include "compat/vtune/actions.h"
#include "compat/vtune/reports.h"

#include <unistd.h>

static const struct report_type {
    const char *name;
    struct metrics (*metrics)(const struct selection *like);
    struct error *(*fill)(const struct table_options *options, struct grid *grid); /* or NULL */
} report_types[] = {
    {"summary", metrics_usual, NULL},
    {"hotspots", metrics_usual, report_grouped},
    {"top-down", metrics_usual, report_top_down},
    {"callstacks", metrics_usual, report_callstacks},
    {"hw-events", metrics_of_events, report_grouped},
};

/* The options of -report, read. */
struct vtune_report_options {
    const struct report_type *type;
    struct filter filter;
    const char *delimiter;
    uint64_t limit;
    string_vec columns;
    struct arena arena;
};

static void report_options_free(struct vtune_report_options *options) {
    vec_free(&options->filter.pids);
    vec_free(&options->filter.times);
    vec_free(&options->filter.tids);
    vec_free(&options->filter.comms);
    vec_free(&options->filter.modules);
    vec_free(&options->columns);
    arena_free(&options->arena);
}

static struct error *read_type(const char *name, struct vtune_report_options *options) {
    for (size_t i = 0; i < ARRAY_LEN(report_types); i++) {
        options->type = &report_types[i];
        if (strcmp(name, options->type->name) == 0)
            return NULL;
    }
    return vtune_refusal("report", name,
                         "summary, hotspots, top-down, callstacks or hw-events\n"
                         "for callers: scorch report RESULT --view callers\n"
                         "for a timeline: scorch view RESULT");
}

static struct error *read_format(const struct vtune_settings *settings,
                                 struct vtune_report_options *options) {
    static const char *const keywords[][2] = {
        {"comma", ","}, {"tab", "\t"}, {"semicolon", ";"}, {"colon", ":"}};
    const char *format = settings->format ?: settings->csv_delimiter ? "csv" : "text";
    if (strcmp(format, "text") == 0)
        return NULL;
    if (strcmp(format, "csv") != 0)
        return vtune_refusal("format", format, "scorch export RESULT --format html");
    options->delimiter = settings->csv_delimiter ?: ",";
    for (size_t i = 0; i < ARRAY_LEN(keywords); i++)
        if (strcmp(options->delimiter, keywords[i][0]) == 0)
            options->delimiter = keywords[i][1];
    if (!*options->delimiter || strpbrk(options->delimiter, "\"\r\n"))
        return error_new("-csv-delimiter cannot be empty, or hold a quote or a line break");
    return NULL;
}

static struct error *read_filter(const char *text, struct filter *filter) {
    const char *value = strchr(text, '=');
    uint64_t id;
    bool is_id = value && text_parse_number(value + 1, 0, UINT32_MAX, &id);
    if (!value && strcmp(text, "Function Stack") == 0)
        return NULL; /* as recipes for flame graphs have it; it selects all */
    if (value && text_starts_with(text, "module="))
        vec_push(&filter->modules, value + 1);
    else if (value && text_starts_with(text, "process="))
        vec_push(&filter->comms, value + 1);
    else if (is_id && text_starts_with(text, "process-id="))
        vec_push(&filter->pids, id);
    else if (is_id && text_starts_with(text, "thread-id="))
        vec_push(&filter->tids, id);
    else
        return vtune_refusal("filter", text,
                             "module=NAME, process=NAME, process-id=PID or thread-id=TID\n"
                             "for functions: scorch report RESULT --focus REGEX --ignore REGEX");
    return NULL;
}

static struct error *read_time(const char *text, time_range_vec *ranges) {
    struct time_range range = {.to = TIME_NO_END};
    AUTO_FREE char *copy = string_copy(text);
    char *to = copy, *from = strsep(&to, ":");
    if (!to || (*from && !text_parse_duration(from, &range.from)) ||
        (*to && (!text_parse_duration(to, &range.to) || range.to <= range.from)))
        return error_new("-time-filter takes seconds as FROM:TO, not '%s'", text);
    time_ranges_add(ranges, range);
    return NULL;
}

static struct error *read_options(const struct vtune_settings *settings, const char *report,
                                  struct vtune_report_options *options) {
    options->limit = UINT64_MAX;
    if (settings->limit && !text_parse_number(settings->limit, 1, UINT64_MAX, &options->limit))
        return error_new("-limit takes a number of rows, not '%s'", settings->limit);
    const char *inlines = settings->inline_mode ?: "on";
    options->filter.no_inline = strcmp(inlines, "off") == 0;
    if (!options->filter.no_inline && strcmp(inlines, "on") != 0)
        return error_new("-inline-mode takes on or off, not '%s'", inlines);
    vec_for_each (list, &settings->columns)
        for (char *rest = arena_string(&options->arena, *list), *text; (text = strsep(&rest, ","));)
            vec_push(&options->columns, text);
    struct error *err = read_type(report, options);
    if (!err && !options->type->fill &&
        (settings->group_by || settings->limit || options->columns.len))
        return error_hint(error_new("the summary takes no -group-by, -limit or -column"),
                          "-report hotspots");
    err = err ? err : read_format(settings, options);
    vec_for_each (text, &settings->filters)
        err = err ? err : read_filter(*text, &options->filter);
    return err || !settings->time_filter ? err
                                         : read_time(settings->time_filter, &options->filter.times);
}

/* Hides the columns of figures whose titles hold none of the texts, in any case. */
static struct error *choose_columns(struct table *table, const string_vec *texts) {
    AUTO(buffer_free) struct buffer titles = {0};
    vec_for_each (column, &table->columns) {
        column->is_hidden = texts->len && column->kind != COLUMN_NAME;
        buffer_printf(&titles, "%s%s", titles.len ? ", " : "", column->title);
    }
    vec_for_each (text, texts) {
        bool is_found = false;
        vec_for_each (column, &table->columns) {
            if (strcasestr(column->title, *text)) {
                column->is_hidden = false;
                is_found = true;
            }
        }
        if (!is_found)
            return vtune_refusal("column", *text, buffer_string(&titles));
    }
    return NULL;
}

static struct error *print_table(const struct vtune_call *call,
                                 const struct vtune_report_options *options,
                                 const struct metrics *metrics, FILE *stream) {
    struct grid_style style = {.out.terminal = &(struct terminal){stream},
                               .delimiter = options->delimiter};
    if (!options->type->fill)
        return report_summary(metrics, &style);
    struct grid grid = grid_new(&style);
    struct error *err = options->type->fill(
        &(struct table_options){metrics, call->settings.group_by, options->limit}, &grid);
    err = err ? err : choose_columns(&grid.table, &options->columns);
    if (err)
        table_free(&grid.table);
    else
        grid_print(&grid, NULL);
    return err;
}

static struct error *write_report(struct vtune_call *call,
                                  const struct vtune_report_options *options,
                                  const struct selection *selection) {
    AUTO(metrics_free) struct metrics metrics = options->type->metrics(selection);
    if (!metrics.list.len)
        return error_hint(error_new("the result has no events"), "collect again");
    const char *given = call->settings.report_output;
    bool lacks_extension = given && !strchr(path_base(given), '.') && access(given, F_OK) != 0;
    AUTO_FREE char *path =
        lacks_extension ? string_format("%s.%s", given, options->delimiter ? "csv" : "txt") : NULL;
    AUTO(output_file_discard) struct output_file file = {0};
    struct error *err = output_file_open(&file, path ?: given);
    err = err ? err : print_table(call, options, &metrics, file.stream);
    err = err ? err : output_file_finish(&file);
    if (err)
        return err;
    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(&metrics.list.items[0].selection, &caveats);
    if (options->type->metrics == metrics_of_events &&
        !text_starts_with(metrics.list.items[0].title, "Hardware"))
        console_warn(&call->console, "scorch doctor",
                     "the result has no hardware events, so these are the kernel's own");
    warn_of_caveats(&call->console, &caveats);
    return NULL;
}

struct error *result_report(struct vtune_call *call, const struct result *result,
                            const char *report) {
    const struct vtune_settings *settings = &call->settings;
    AUTO(report_options_free) struct vtune_report_options options = {0};
    AUTO_PROFILE struct profile *profile = NULL;
    AUTO(selection_free) struct selection selection = {0};
    struct error *err = read_options(settings, report, &options);
    if (!err && settings->report && (settings->search_dirs.len || settings->source_search_dirs.len))
        err = result_finalize(call, result);
    AUTO_VEC string_vec paths = result_recordings(result, &options.arena);
    err = err ? err : load_profile(&call->console, (char **)paths.items, paths.len, NULL, &profile);
    err = err ? err : load_selection(profile, &options.filter, false, &selection);
    if (!err && !selection.total.samples && selection.all.samples)
        return refuse_empty(&call->console, &selection, &options.filter);
    return err ? err : write_report(call, &options, &selection);
}

struct error *vtune_report(struct vtune_call *call) {
    if (strcmp(call->settings.group_by ?: "", "?") == 0) {
        print_group_keys(stdout);
        return NULL;
    }
    AUTO(result_free) struct result result = {0};
    struct error *err = result_find(&call->settings, &result);
    return err ? err : result_report(call, &result, call->settings.report);
}
