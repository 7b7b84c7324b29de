/* The steps of annotation_make. */
#pragma once

#include "analysis/annotate.h"

void annotate_cache_free_sites(struct annotate_cache *cache);

struct annotator;

/* Where an annotation's code and source come from: this machine, or a page. */
struct annotate_supply {
    /* Gives the part the code that holds `offset`, and its disassembly. Otherwise returns false,
     * and sets the annotation's `no_code` unless that is set. */
    bool (*add_code)(struct annotator *annotator, uint64_t offset, struct annotated_part *part);
    /* Finds the text of the files, and warns of those that are missing or in doubt. */
    void (*add_sources)(struct annotator *annotator);
};

ERROR_RESULT struct error *annotation_make_from(const struct annotate_supply *supply,
                                                const struct selection *selection,
                                                uint32_t function,
                                                const struct annotate_options *options,
                                                struct annotation *annotation);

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
    const struct annotate_supply *supply;
    struct annotate_cache *cache; /* NULL unless the supply is this machine */
    u32_vec modules;              /* the profile's modules that are the annotated build */
    annotated_site_vec sites;
    VEC(struct line_scope) scopes;
    struct map scope_numbers, line_numbers, file_numbers;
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
/* This machine's `add_sources`. */
void annotator_add_sources(struct annotator *annotator);
