#include "output/views/info.h"
#include "cli/frame/commands.h"
#include "cli/frame/formats.h"
#include "cli/frame/load.h"

struct settings {
    unsigned format;
};

static const struct command_option options[] = {
    {0, "format", "FORMAT", "how to write it", option_choice, offsetof(struct settings, format),
     .choices = text_or_json},
    {0},
};

static struct error *run(struct invocation *call) {
    const struct settings *settings = call->settings;
    if (call->word_count > 1)
        return usage_error("info describes one file at a time");
    AUTO_PROFILE struct profile *profile = NULL;
    AUTO(selection_free) struct selection selection = {0};
    struct error *err = load_profile(&call->console, call->words, call->word_count,
                                     &(struct filter){.native = true}, &profile);
    if (!err && profile->inputs.len > 1)
        return error_hint(usage_error("info describes one file at a time, and %s names %zu",
                                      call->words[0], profile->inputs.len),
                          "one of them, such as %s", profile->inputs.items[0].path);
    if (!err)
        err = load_selection(profile, &(struct filter){0}, false, &selection);
    if (err)
        return err;
    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(&selection, &caveats);
    struct output_stream stream;
    info_show(output_begin(&stream, stdout, settings->format), &selection, &caveats);
    output_end(&stream);
    return NULL;
}

const struct command info_command = {
    .name = "info",
    .summary = "describe a recording",
    .usage = "[FILE] [OPTIONS]",
    .description =
        "Tells what FILE (" DEFAULT_RECORDING ") holds: what was recorded, where and how,\n"
        "which modules have names, and what was lost.",
    .examples = "scorch info\n"
                "scorch info run.scorch --format json",
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
