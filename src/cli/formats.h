/* The choices of --format where a result is a table. */
#pragma once

#include <stddef.h>

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
};

static const char *const format_names[] = {"text", "json", "csv", NULL};
