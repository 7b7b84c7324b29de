/* Where in one function its samples fell: by source line and by instruction. */
#pragma once

#include "analysis/annotate/code.h"
#include "analysis/caveats/caveats.h"
#include "recording/loops.h"
#include "recording/source.h"
#include "symbols/code/disassemble.h"
#include "symbols/resolve.h"

#define NO_LINE UINT32_MAX

struct annotated_file {
    const char *path;
    struct source *source; /* NULL if its text is not to be had */
    bool embedded;         /* the text is from the recording, not from disk */
    uint8_t tab_columns;
};

/* A line as one call of a function has it: code that is inlined twice has its lines twice. */
struct annotated_line {
    const char *function;
    const char *text; /* NULL if not known; it may hold tabs and control characters */
    uint32_t file;    /* in `files` */
    uint32_t number;  /* 0 for code that the line table gives no line */
    uint32_t caller;  /* the line at which `function` is inlined, or NO_LINE */
    uint32_t depth;   /* of inlining */
    bool has_code;    /* false for the lines around and between */
    struct amount self;
    struct amount total; /* with what it calls and what is inlined at it */
};

struct annotated_instruction {
    struct instruction code;
    const char *target_name; /* or "" */
    uint32_t line;           /* the innermost, or NO_LINE */
    uint32_t loop;           /* 1 + the innermost one that it is in, or 0 */
    bool own;                /* false for the code of a function that this one is inlined into */
    struct amount self, total;
};

/* A loop of a part. Where the function is inlined, it may be the caller's, and only the function's
 * samples count. */
struct annotated_loop {
    const struct code_loop *code;
    uint32_t parent;    /* 1 + its number, which is lower than this one's; or 0 */
    struct amount self; /* with the loops within it */
    struct amount total;
};

/* An unbroken stretch of code: the function, its cold part, a clone, or a function that it is
 * inlined into. */
struct annotated_part {
    const char *name;
    size_t first, count; /* in `instructions` */
    bool inlined, embedded;
    struct function_code *code;
    struct disassembly disassembly;
    struct function_loops loops; /* none in a page */
};

struct annotation {
    const char *name, *module;
    uint32_t module_number; /* the profile's, of the build that is annotated */
    u32_vec builds;         /* that module, and the others that are the same build */
    const char *event;
    bool weighs_time;
    bool is_script;            /* of a runtime's: it has lines, but no parts */
    uint32_t declared_line;    /* or 0 */
    struct amount all;         /* of the selection */
    struct amount self, total; /* of the function; here self includes what is inlined into it */
    VEC(struct annotated_file) files;
    VEC(struct annotated_line) lines; /* as read: what is inlined at a line follows that line */
    VEC(struct annotated_part) parts; /* the hottest first */
    VEC(struct annotated_instruction) instructions;
    VEC(struct annotated_loop) loops;
    uint64_t offered_vector_bits; /* by the processor, or 0 */
    struct error *no_code; /* why the first of its code that is missing is not to be had; or NULL */
    caveat_vec caveats;
    struct interner strings;
};

/* A frame that lies in a function. */
struct annotated_site {
    uint32_t frame;
    uint32_t level;  /* of the function in the frame's chain */
    uint64_t weight; /* it counts recursion more than once, and serves only to rank */
    uint32_t line;
    size_t instruction; /* SIZE_MAX if its code is not to be had */
    uint64_t offset;    /* in the module that is annotated */
};
typedef VEC(struct annotated_site) annotated_site_vec;

/* What annotations of one selection, with the same options, can share. It starts as `{0}`. */
struct annotate_cache {
    VEC(annotated_site_vec) sites; /* by function, also those without samples */
    u32_vec outlined;              /* the functions that OpenMP made of regions */
    struct binaries binaries;
};

/* Finds its sites, unless it has them. */
void annotate_cache_weigh(struct annotate_cache *cache, const struct selection *selection);
void annotate_cache_free(struct annotate_cache *cache);

struct annotate_options {
    enum syntax syntax;
    struct resolve_options search; /* for what the recording does not hold */
    struct annotate_cache *cache;  /* or NULL */
    bool no_sources;
    bool rough_counts;   /* only whether a line has samples, which spares a pass over the stacks */
    bool even_unsampled; /* a function without selected samples is listed too */
    struct debug_server *server; /* to ask for the source of sampled lines; or NULL */
    bool is_for_others;          /* the text is to be saved, and may leave this machine */
};

/* Fails, saying why, if none of the function's code is to be had. The annotation starts
 * as `{0}`, is freed by the caller in either case, and must not outlive the profile. */
ERROR_RESULT struct error *annotation_make(const struct selection *selection, uint32_t function,
                                           const struct annotate_options *options,
                                           struct annotation *annotation);
void annotation_free(struct annotation *annotation);

bool annotation_has_source(const struct annotation *annotation);
