/* Which functions of a profile's inputs are one, and how those of one name are told apart. */
#pragma once

#include "profile/profile.h"

/* The profile's number for a function, which is added if it is new. The caller fills in all but
 * `name`, `qualifier` and the fields for merging. */
uint32_t profile_intern_function(struct profile *profile, struct profile_function function);
/* Gives qualifiers to the functions from `first` on and to their namesakes. */
void profile_qualify_functions(struct profile *profile, uint32_t first);

/* Whether a function in other names of the same build, such as those of embedded code, is this one.
 */
bool profile_function_is(const struct profile *profile, const struct profile_function *function,
                         const struct names *names, const struct named_function *named);
/* Appends the function's name, with those of the functions folded into it but no qualifier. */
void profile_add_unqualified_name(const struct profile *profile, const char *name,
                                  const struct profile_function *function, struct buffer *out);
/* The qualifier of a function whose `name` lacks it, as that of a runtime's does; else "". */
const char *profile_function_aside(const struct profile *profile,
                                   const struct profile_function *function);
/* The next of a function's `other_names`, for the caller to free, or NULL after the last. */
char *other_names_next(const char **rest);
/* The name of its source file without the folder, by its declaration or its symbol; or "". */
const char *profile_function_source(const struct profile *profile,
                                    const struct profile_function *function);
