#include "cli/source_options.h"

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
