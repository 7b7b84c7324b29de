/* Which functions a user means by a name. */
#pragma once

#include "profile/flat.h"

/* The rows, of a flat profile by function, that `wanted` fits best, by their totals. It is a full
 * name, or the end of one without parameters and template arguments. After it may stand @MODULE,
 * @FILE or @FILE:LINE. The caller frees the result. */
flat_vec functions_named(const struct profile *profile, const flat_vec *rows, const char *wanted);
/* Up to `most` rows whose names `wanted` may be a slip for, or a part of. */
flat_vec functions_like(const struct profile *profile, const flat_vec *rows, const char *wanted,
                        size_t most);
