/* The steps of annotation_make. */
#pragma once

#include "analysis/annotate.h"

/* A frame that lies in the function. */
struct annotated_site {
    uint32_t frame;
    uint32_t level; /* of the function in the frame's chain */
    uint64_t weight;
    uint32_t line;
    size_t instruction;    /* SIZE_MAX if its code is not to be had */
    uint32_t last_visitor; /* a stack */
};

/* One call of a function: the annotated one, or one that is inlined at a line. */
struct line_scope {
    const char *function;
    uint32_t caller, depth;
    uint32_t file, line; /* of its declaration */
    u32_vec lines;
};

struct annotator {
    const struct profile *profile;
    const struct selection *selection;
    const struct profile_function *function; /* the annotated one */
    const struct annotate_options *options;
    struct annotation *annotation;
    struct annotate_cache *cache;
    u32_vec modules; /* the profile's modules that are the annotated build */
    VEC(struct annotated_site) sites;
    VEC(struct line_scope) scopes;
    struct map scope_numbers, line_numbers, file_numbers;
    struct error *no_code; /* why the code of the first site that has none is not to be had */
};

/* A place with its strings at hand, whether it comes from the profile or from embedded code. */
struct spelled_place {
    const char *function, *declared_file, *file;
    uint32_t declared_line, line;
};

/* The line at `place` of a function that is inlined at `caller`, which may be NO_LINE. */
uint32_t annotator_line(struct annotator *annotator, uint32_t caller, struct spelled_place place);
/* Adds the lines without code, and puts all in order. The last step. */
void annotator_arrange_lines(struct annotator *annotator);

/* Finds the parts that hold the sites, and their instructions and lines. */
void annotator_add_code(struct annotator *annotator);
/* The function at `offset` as the binary on this machine has it, or NULL. The caller frees it. */
struct function_code *annotator_read_binary(struct annotator *annotator, uint64_t offset);
/* Finds the text of the files, and warns of those that are missing or in doubt. */
void annotator_add_sources(struct annotator *annotator);
