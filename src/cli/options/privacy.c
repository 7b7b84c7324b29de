#include "cli/options/privacy.h"

#include "cli/options/record.h"
#include "recording/source.h"

static struct error *option_clear(const struct command_option *option, const char *value,
                                  void *field) {
    *(bool *)field = false;
    return NULL;
}

#define AT(field) offsetof(struct export_privacy, field)

const struct command_option export_privacy_options[] = {
    {0, "sources", NULL, "put source text into an html page", option_flag, AT(sources)},
    {0, "no-sources", NULL, "leave it out (the default)", option_clear, AT(sources)},
    {0, "no-command-lines", NULL, NO_COMMAND_LINES_HELP, option_flag, AT(no_command_lines)},
    {0},
};

void export_privacy_apply(const struct export_privacy *privacy, struct profile *profile) {
    vec_for_each (input, &profile->inputs)
        if (privacy->no_command_lines)
            recording_drop_arguments(input->recording);
}

static struct error *option_keeping(const struct command_option *option, const char *value,
                                    void *field) {
    *(enum source_keeping *)field = (enum source_keeping)option->least;
    return NULL;
}

const struct command_option recording_source_options[] = {
    {0, "sources", NULL, "put source text into the recording, and not only into your private cache",
     option_keeping, .least = SOURCES_IN_RECORDING},
    {0, "no-sources", NULL, "copy no source, not even into that cache", option_keeping,
     .least = SOURCES_NOWHERE},
    {0},
};
