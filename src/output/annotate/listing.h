/* What the listings of source and of assembly share. */
#pragma once

#include "output/annotate/annotate.h"

struct listing {
    const struct terminal *terminal;
    const struct annotation *annotation;
    bool unfolded;
    bool has_totals; /* whether there is a column for them */
};

enum {
    SHARE_COLUMNS = 7
};

void listing_print_source(const struct listing *listing);
void listing_print_assembly(const struct listing *listing, bool with_source);

/* The least weight that is hot enough to show, among these. Sorts them. */
uint64_t listing_threshold(const struct listing *listing, u64_vec *weights);

/* These return the columns that they took. A total is shown where it is more than the self. */
size_t listing_put_titles(const struct listing *listing);
size_t listing_put_shares(const struct listing *listing, struct amount self, struct amount total);

/* Ends a row of which `used` columns are taken, cutting the end of `text` to fit. */
void listing_end_row(const struct listing *listing, enum style style, const char *text,
                     size_t used);
/* What is left of a row, but never too little for a short name. */
size_t listing_room(const struct listing *listing, size_t used);
/* Appends a source line with its tabs expanded and up to `dedent` leading columns left out. */
void listing_add_source(const struct listing *listing, const struct annotated_line *line,
                        size_t dedent, struct buffer *out);
/* Appends FILE:LINE, without the file's folder. */
void listing_add_place(const struct listing *listing, const struct annotated_line *line,
                       struct buffer *out);

static inline const char *listing_glyph(const struct listing *listing, const char *unicode,
                                        const char *ascii) {
    return listing->terminal->unicode ? unicode : ascii;
}

static inline bool in_same_call(const struct annotated_line *a, const struct annotated_line *b) {
    return a->caller == b->caller && a->function == b->function;
}
