/* The choices of --format. Only a result that is one table has CSV. */
#pragma once

#include "output/stream.h"

static const char *const format_names[] = {"text", "json", "csv", NULL};
static const char *const text_or_json[] = {"text", "json", NULL};
