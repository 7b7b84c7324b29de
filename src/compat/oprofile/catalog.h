/* A profile's code as OProfile sees it: images that hold symbols that hold addresses. Inlined code
 * belongs to the function that holds it, and keeps its own lines. */
#pragma once

#include "compat/oprofile/sessions.h"

#define NO_SYMBOLS "(no symbols)"

struct op_symbol {
    uint32_t image;
    uint32_t module;  /* the first of the profile's modules that is its build */
    const char *name; /* spelled as --demangle asks */
    const char *file; /* of its declaration, or "" */
    uint32_t line;
    uint64_t address, size; /* of its lowest part; the size is 0 if it is not known */
    bool is_wanted;         /* by --include-symbols and --exclude-symbols */
};

/* One address in one build. */
struct site {
    uint32_t symbol;
    uint32_t line;
    const char *file;
    uint64_t offset, address;
};

/* `{0}` is empty. */
struct catalog {
    struct interner images; /* paths, or names for code that has no file */
    VEC(struct op_symbol) symbols;
    VEC(struct site) sites;
    u32_vec site_of_frame;
    u32_vec program_of_process; /* an image */
    struct arena arena;
};

void catalog_make(struct invocation *call, const struct sessions *sessions,
                  const struct reader_options *reader, struct catalog *catalog);
void catalog_free(struct catalog *catalog);
