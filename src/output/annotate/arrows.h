/* Draws jumps as arrows in a margin beside the rows of a listing. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

enum {
    ARROW_LANES = 5
};

struct arrow {
    size_t from, to; /* rows */
};

typedef VEC(struct arrow) arrow_vec;

struct arrow_margin {
    struct arrow_row *rows;
    size_t lanes; /* in use */
};

/* Short jumps get the inner lanes, and those for which there is no lane are left out. Sorts
 * `arrows`. */
struct arrow_margin arrow_margin_make(arrow_vec *arrows, size_t rows);
size_t arrow_margin_columns(const struct arrow_margin *margin);
void arrow_margin_draw(const struct arrow_margin *margin, size_t row, bool unicode,
                       struct buffer *out);
void arrow_margin_free(struct arrow_margin *margin);
