/* The formats of `scorch export`. Each is written by the file of its name. */
#pragma once

#include "analysis/caveats/caveats.h"

typedef VEC(struct selection) selection_vec;

struct export {
    const struct selection *selection; /* not empty */
    const caveat_vec *caveats;
    FILE *stream;
    selection_vec other_events; /* none is empty; only for formats with EXPORT_MANY_EVENTS */
    bool weights;               /* folded stacks count weights, even of sampled events */
    caveat_vec *remarks;        /* receives what the format itself loses or changes; may be NULL */
    bool sources;
};

enum export_trait {
    EXPORT_BINARY = 1 << 0, /* it is compressed already, and not for a terminal */
    EXPORT_MANY_EVENTS = 1 << 1,
};

struct export_format {
    const char *name;
    ERROR_RESULT struct error *(*write)(const struct export *export);
    const char *file_name;   /* the usual one */
    const char *patterns[5]; /* of the names of its files, for fnmatch; ends with NULL */
    unsigned traits;
};

extern const struct export_format export_formats[];
/* In the order of `export_formats`; ends with NULL. */
extern const char *const export_format_names[];

/* The format that a file's name stands for, with or without ".gz"; NULL if none. */
const struct export_format *export_format_of_file(const char *path);

static inline size_t export_event_count(const struct export *export) {
    return 1 + export->other_events.len;
}

/* The selected event is the first. */
static inline const struct selection *export_event(const struct export *export, size_t index) {
    return index ? &export->other_events.items[index - 1] : export->selection;
}

ERROR_RESULT struct error *export_folded(const struct export *export);
ERROR_RESULT struct error *export_pprof(const struct export *export);
ERROR_RESULT struct error *export_callgrind(const struct export *export);
ERROR_RESULT struct error *export_firefox(const struct export *export);
ERROR_RESULT struct error *export_speedscope(const struct export *export);
ERROR_RESULT struct error *export_svg(const struct export *export);
ERROR_RESULT struct error *export_html(const struct export *export);
