#include "cli/source_options.h"

#include "recording/source.h"

static struct error *option_clear(const struct command_option *option, const char *value,
                                  void *field) {
    *(bool *)field = false;
    return NULL;
}

const struct command_option page_source_options[] = {
    {0, "sources", NULL, "put source text into an html page", option_flag},
    {0, "no-sources", NULL, "leave it out (the default)", option_clear},
    {0},
};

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
