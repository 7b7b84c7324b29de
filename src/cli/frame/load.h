/* From the files that a user names to a profile. */
#pragma once

#include "analysis/caveats/caveats.h"
#include "cli/frame/command.h"

/* Reads the files, or DEFAULT_RECORDING if there are none, names in memory what is still
 * unresolved, and merges them. A word may be a folder or a pattern: see input_paths_add.
 * `filter` is the one that will select from it, or NULL: some of its parts change the stacks. */
ERROR_RESULT struct error *load_profile(struct console *console, char *const *words, size_t count,
                                        const struct filter *filter, struct profile **profile);
/* Likewise for a question that needs only `detail` of each sample, which takes far less memory. */
ERROR_RESULT struct error *load_profile_summed(struct console *console, char *const *words,
                                               size_t count, const struct filter *filter,
                                               struct sample_detail detail,
                                               struct profile **profile);
/* Like selection_make, but what the user mistyped is a usage error. With `need_samples`, an empty
 * selection is an error that says why. The caller frees the selection in either case. */
ERROR_RESULT struct error *load_selection(const struct profile *profile,
                                          const struct filter *filter, bool need_samples,
                                          struct selection *selection);
/* Refuses a question, named by its `option`, that needs the CPU of samples that have none. */
ERROR_RESULT struct error *check_has_cpus(const struct selection *selection, const char *option);
/* Prints each on standard error, for outputs that have no place for them. */
void warn_of_caveats(struct console *console, const caveat_vec *caveats);
/* The error for an empty selection, after any caveats that help to explain it. */
ERROR_RESULT struct error *refuse_empty(struct console *console, const struct selection *selection,
                                        const struct filter *filter);
