/* The options that the commands which read a session share. */
#pragma once

#include "compat/oprofile/tool.h"

enum merge {
    MERGE_CPU,
    MERGE_LIB,
    MERGE_TID,
    MERGE_TGID,
    MERGE_UNIT_MASK,
    MERGE_ALL,
};

enum demangling {
    DEMANGLE_NORMAL,
    DEMANGLE_NONE,
    DEMANGLE_SMART,
};

struct reader_options {
    const char *session_dir, *root;
    string_vec image_paths;
    string_vec included, excluded; /* lists of symbols */
    unsigned merges;               /* a bit for each enum merge */
    unsigned demangling;
    double threshold; /* in percent */
    bool exclude_dependent;
};

/* Each fills a struct reader_options. The first is for all four readers. */
extern const struct command_option session_dir_options[], selection_options[];

static inline bool reader_merges(const struct reader_options *reader, enum merge merge) {
    return reader->merges & (1U << merge | 1U << MERGE_ALL);
}

#define SPECIFICATION_HELP                                                                         \
    "A specification is a path, or TAG:LIST with\n"                                                \
    "session, session-exclude, archive, image, lib-image, image-exclude, event, count,\n"          \
    "unit-mask, cpu, tgid or tid."
