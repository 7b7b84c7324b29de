/* The formats of `scorch export`. Each is written by the file of its name. */
#pragma once

#include "analysis/caveats.h"

struct export {
    const struct selection *selection;
    const caveat_vec *caveats;
    FILE *stream;
};

struct export_format {
    const char *name;
    ERROR_RESULT struct error *(*write)(const struct export *export);
};

extern const struct export_format export_formats[];
/* In the order of `export_formats`; ends with NULL. */
extern const char *const export_format_names[];

ERROR_RESULT struct error *export_folded(const struct export *export);
