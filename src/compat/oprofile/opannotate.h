/* The views of opannotate. */
#pragma once

#include "compat/oprofile/op_sums.h"
#include "compat/oprofile/sources.h"
#include "symbols/code/disassemble.h"

struct op_listing {
    struct op_sums sums; /* with one row for each symbol, whatever its application */
    struct code_store store;
    struct sources sources;
    const char *command_line;
    bool with_source;
    enum syntax syntax;
    string_vec included_files, excluded_files; /* patterns */
    const char *output_dir;                    /* or NULL */
};

/* The counts and shares of a line, and a colon. `counts` may be NULL. */
void listing_print_margin(const struct op_listing *listing, const struct amount *counts, FILE *out);
/* The comment after a function's first line. */
void listing_print_total(const struct op_listing *listing, const struct sum *symbol, FILE *out);
/* Each count with its share, and a space after it. */
void listing_print_counts(const struct op_listing *listing, const struct amount *counts, FILE *out);
/* The comment with the command line and the header. */
void listing_print_preamble(const struct op_listing *listing, const char *description, FILE *out);
/* Their share of all the columns together, for a sentence. */
struct short_text listing_share(const struct op_listing *listing, const struct amount *counts);

ERROR_RESULT struct error *opannotate_print_source(struct op_listing *listing);
ERROR_RESULT struct error *opannotate_print_assembly(struct op_listing *listing);
