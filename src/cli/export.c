#include "output/export/export.h"
#include "cli/frame/commands.h"
#include "cli/frame/load.h"
#include "cli/frame/output_file.h"
#include "cli/options/filters.h"
#include "cli/options/privacy.h"
#include "output/export/events.h"
#include "output/export/gzip.h"
#include "output/page/page.h"

#include <limits.h>
#include <unistd.h>

#define NO_FORMAT UINT_MAX

struct settings {
    unsigned format;
    const char *output;
    bool weights;
    struct export_privacy privacy;
    struct filter filter;
};

static const struct command_option options[] = {
    {0, "format", "FORMAT", "what to write, unless the name of OUT tells", option_choice,
     offsetof(struct settings, format), .choices = export_format_names},
    {'o', "output", "OUT",
     "where to write it, in place of standard output; compressed if it ends in .gz", option_text,
     offsetof(struct settings, output)},
    {0, "weights", NULL, "in folded stacks, count microseconds or events in place of samples",
     option_flag, offsetof(struct settings, weights)},
    {0},
};

static struct error *choose_format(const struct settings *settings,
                                   const struct export_format **format) {
    *format = settings->format != NO_FORMAT ? &export_formats[settings->format]
              : settings->output            ? export_format_of_file(settings->output)
                                            : NULL;
    if (*format && settings->weights && (*format)->write != export_folded)
        return error_hint(usage_error("--weights is only for folded stacks"),
                          "without it: %s has true weights anyway", (*format)->name);
    if (*format)
        return NULL;
    AUTO(buffer_free) struct buffer choices = {0};
    for (size_t i = 0; export_format_names[i]; i++)
        buffer_printf(&choices, "%s--format %-10s or -o %s", i ? "\n" : "", export_formats[i].name,
                      export_formats[i].file_name);
    struct error *err = settings->output ? usage_error("the name %s does not tell the format, so "
                                                       "export needs --format",
                                                       settings->output)
                                         : usage_error("export needs --format");
    return error_hint(err, "%s", buffer_string(&choices));
}

static bool wants_gzip(const struct settings *settings, const struct export_format *format) {
    return !(format->traits & EXPORT_BINARY) && settings->output &&
           text_ends_with(settings->output, ".gz");
}

static struct error *write_format(const struct export_format *format, struct export export,
                                  bool compress) {
    struct error *err = compress ? gzip_open(export.stream, &export.stream) : NULL;
    if (err)
        return err;
    err = format->write(&export);
    if (compress)
        fclose(export.stream);
    return err;
}

static struct error *write_export(struct invocation *call, const struct export_format *format,
                                  const struct selection *selection) {
    const struct settings *settings = call->settings;
    AUTO(output_file_discard) struct output_file file = {0};
    struct error *err = output_file_open(&file, settings->output);
    if (err)
        return err;
    if (format->traits & EXPORT_BINARY && isatty(fileno(file.stream)))
        return error_hint(
            usage_error("%s is a binary format, and not for a terminal", format->name), "-o %s",
            format->file_name);
    AUTO(caveats_free) caveat_vec caveats = {0}, remarks = {0};
    caveats_find(selection, &caveats);
    AUTO(other_events_free) selection_vec others = {0};
    if (format->traits & EXPORT_MANY_EVENTS && !settings->filter.event)
        others = other_events_find(selection, &caveats);
    struct export export = {
        .selection = selection,
        .caveats = &caveats,
        .stream = file.stream,
        .other_events = others,
        .weights = settings->weights,
        .remarks = &remarks,
        .sources = settings->privacy.sources,
    };
    err = write_format(format, export, wants_gzip(settings, format));
    if (!err)
        err = output_file_finish(&file);
    if (err)
        return err;
    warn_of_caveats(&call->console, &caveats);
    warn_of_caveats(&call->console, &remarks);
    return NULL;
}

static struct error *run(struct invocation *call) {
    const struct settings *settings = call->settings;
    const struct export_format *format;
    AUTO_PROFILE struct profile *profile = NULL;
    AUTO(selection_free) struct selection selection = {0};
    struct error *err = choose_format(settings, &format);
    if (!err)
        err = load_profile(&call->console, call->words, call->word_count, &settings->filter,
                           &profile);
    if (!err)
        err = output_file_spare_inputs(settings->output, profile);
    if (!err)
        err = load_selection(profile, &settings->filter, false, &selection);
    if (err)
        return err;
    export_privacy_apply(&settings->privacy, profile);
    if (format->write == export_html && !settings->filter.event)
        page_choose_event(&selection);
    if (!selection.total.samples)
        return refuse_empty(&call->console, &selection, &settings->filter);
    return write_export(call, format, &selection);
}

const struct command export_command = {
    .name = "export",
    .summary = "write a profile for another tool",
    .usage = "[FILE...] --format FORMAT [OPTIONS]\n[FILE...] -o OUT [OPTIONS]",
    .description =
        "Writes the profile in FILE (" DEFAULT_RECORDING ") in a format that other tools read.\n"
        "Several files are merged. pprof and callgrind hold every event, unless --event names "
        "one;\n"
        "the other formats hold one.",
    .examples = "scorch export -o profile.svg\n"
                "scorch export -o profile.pb.gz && go tool pprof -top profile.pb.gz\n"
                "scorch export -o callgrind.out && kcachegrind callgrind.out\n"
                "scorch export --format firefox --event wall -o profile.json.gz\n"
                "scorch export --format folded --comm worker --no-inline",
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {PRIVACY_TITLE, export_privacy_options, offsetof(struct settings, privacy)},
            {"Filters", filter_options, offsetof(struct settings, filter)},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.format = NO_FORMAT},
    .run = run,
};
