#include "output/export.h"
#include "cli/commands.h"
#include "cli/filter_options.h"
#include "cli/load.h"
#include "cli/output_file.h"

#include <limits.h>

#define NO_FORMAT UINT_MAX

struct settings {
    unsigned format;
    const char *output;
    struct filter filter;
};

static const struct command_option options[] = {
    {0, "format", "FORMAT", "what to write", option_choice, offsetof(struct settings, format),
     .choices = export_format_names},
    {'o', "output", "OUT", "where to write it, in place of standard output", option_text,
     offsetof(struct settings, output)},
    {0},
};

static struct error *write_export(struct invocation *call, const struct selection *selection) {
    const struct settings *settings = call->settings;
    AUTO(output_file_discard) struct output_file file = {0};
    struct error *err = output_file_open(&file, settings->output);
    if (err)
        return err;
    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(selection, &caveats);
    err =
        export_formats[settings->format].write(&(struct export){selection, &caveats, file.stream});
    if (!err)
        err = output_file_finish(&file);
    if (!err)
        warn_of_caveats(&call->console, &caveats);
    return err;
}

static struct error *run(struct invocation *call) {
    const struct settings *settings = call->settings;
    if (settings->format == NO_FORMAT)
        return error_hint(usage_error("export needs --format"), "scorch export --format %s",
                          export_format_names[0]);
    AUTO_PROFILE struct profile *profile = NULL;
    AUTO(selection_free) struct selection selection = {0};
    struct error *err = load_profile(&call->console, call->words, call->word_count, &profile);
    if (!err)
        err = load_selection(profile, &settings->filter, false, &selection);
    if (err)
        return err;
    if (!selection.total.samples)
        return refuse_empty(&call->console, &selection, &settings->filter);
    return write_export(call, &selection);
}

const struct command export_command = {
    .name = "export",
    .summary = "write a profile for another tool",
    .usage = "[FILE...] --format FORMAT [OPTIONS]",
    .description =
        "Writes the profile in FILE (" DEFAULT_RECORDING ") in a format that other tools read.\n"
        "Several files are merged.",
    .examples = "scorch export --format folded -o profile.folded\n"
                "scorch export --format folded --comm worker --no-inline",
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"Filters", filter_options, offsetof(struct settings, filter)},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.format = NO_FORMAT},
    .run = run,
};
