/* The lines of the user's own code that cost the most, with the libraries that they call. */
#pragma once

#include "profile/flat.h"

struct own_line {
    uint32_t place;
    struct amount amount;
    /* Where most of that is spent, if it is not on the line itself: 1 + the function, or 0. */
    uint32_t callee;
    struct amount callee_amount;
};

typedef VEC(struct own_line) own_line_vec;

/* The costliest, in order: `count` of them, or a few more if that reaches the line which causes
 * most of the hottest function's time. None if all the code is the system's. The caller frees them.
 */
own_line_vec own_lines_find(const struct selection *selection, size_t count);

/* Likewise all the own functions. Self and total are both what is charged to one. */
flat_vec own_functions_find(const struct selection *selection);
/* Whether the first of those is the place to begin reading, rather than the first of the plain
 * `rows`: it has a source file, and a fair part of the time. */
bool own_function_leads(const struct selection *selection, const flat_vec *own,
                        const flat_vec *rows);
