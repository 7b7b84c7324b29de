/* The code and source that a page holds. A browser has no disassembler and no files, so the page
 * keeps what this machine supplied for the hottest functions, and annotates from that. */
#pragma once

#include "analysis/annotate/annotate.h"

/* Writes nothing if the profile can have no code. Returns whether it wrote source text. */
bool listings_write(const struct selection *selection, struct annotate_options options,
                    struct buffer *out);

struct listings {
    struct buffer bytes;
    bool no_sources;
    struct map functions; /* to where each one's entry starts in `bytes` */
    VEC(struct listed_code) codes;
};

/* Copies the bytes. What is damaged counts as left out. */
struct listings listings_read(struct span bytes);
void listings_free(struct listings *listings);

enum listing_state {
    LISTING_LEFT_OUT,
    LISTING_REFUSED, /* annotating it gives the reason */
    LISTING_HELD,
};

enum listing_state listings_state(const struct listings *listings, const struct profile *profile,
                                  uint32_t function);
/* As annotation_make, for a function that was not left out. */
ERROR_RESULT struct error *listings_annotate(const struct listings *listings,
                                             const struct selection *selection, uint32_t function,
                                             struct annotation *annotation);
