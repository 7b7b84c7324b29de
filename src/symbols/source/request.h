/* Which lines of which files it takes to annotate some functions of one module, and what the line
 * table says those files are like. */
#pragma once

#include "recording/code.h"

enum {
    SOURCE_CONTEXT = 3, /* lines wanted on either side of one that has code */
    SOURCE_GAP = 40,    /* within a function, this many lines without code are wanted too */
};

struct declaration {
    const char *name;
    uint32_t line;
};

struct source_request {
    const char *path;
    u32_vec lines;      /* ascending, once the requests are finished */
    u32_vec code_lines; /* those that have code or a declaration, in any order */
    uint32_t last_line; /* that has code */
    VEC(struct declaration) declarations;
    uint32_t includer; /* 1 + the request for a file whose function has lines in this one, or 0 */
    bool wants_all;    /* the whole file, in place of `lines` */
    bool is_confirmed; /* a binary on this machine names the file, and not only a recording */
    bool is_script;    /* a runtime names it, and no line table */
    bool has_checksum;
    uint8_t md5[CHECKSUM_SIZE];
};

/* `{0}` is empty. */
struct source_requests {
    VEC(struct source_request) files; /* by their numbers in `paths` */
    uint64_t built, owner;            /* as in struct function_code */
    struct interner paths;
    struct arena arena;
};

/* Returns how many lines the function wants. */
size_t source_requests_add(struct source_requests *requests, const struct function_code *code);

/* A function of Python, Java or JavaScript. All that is known of it are the lines that ran. */
struct script_function {
    const char *name, *path;
    uint32_t declared_line; /* or 0 */
    u32_vec lines;
};

/* Likewise. The caller sets `built` and `owner`. */
size_t source_requests_add_script(struct source_requests *requests,
                                  const struct script_function *function, bool is_confirmed);
void source_requests_finish(struct source_requests *requests);
void source_requests_free(struct source_requests *requests);
