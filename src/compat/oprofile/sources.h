/* The source files that opannotate shows: whole from the disk if they are still what was compiled,
 * and otherwise the lines that the recordings hold. */
#pragma once

#include "analysis/caveats/caveats.h"
#include "compat/oprofile/code_store.h"
#include "recording/source.h"
#include "symbols/source/request.h"

struct found_source {
    struct source *source; /* NULL if no text is to be had */
    bool is_whole;
};

/* Fill in the first three. */
struct sources {
    const struct sample_set *set;
    const string_vec *search_dirs, *base_dirs;
    struct map requests; /* struct source_requests, by module */
    struct interner paths;
    VEC(struct found_source) found; /* by number in `paths` */
    caveat_vec warnings;
};

/* Says what a module's files must be like. Call it for all code before the first sources_find. */
void sources_expect(struct sources *sources, uint32_t module, const struct function_code *code);
/* `path` is as the line table of one of the profile's modules has it. */
struct found_source sources_find(struct sources *sources, uint32_t module, const char *path);
void sources_free(struct sources *sources);
