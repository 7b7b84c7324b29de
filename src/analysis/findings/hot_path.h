/* The one chain of calls that best says where the time goes. */
#pragma once

#include "profile/flat.h"

/* As much of the folded tree of functions as the path can enter. Unless `functions` is NULL, it
 * also gives the flat profile, which shares some of the work. */
ERROR_RESULT struct error *hot_path_calls(const struct selection *selection, struct tree *calls,
                                          flat_vec *functions);
/* The nodes from a root down, each the heaviest callee of the one before. It starts at `main` if
 * no own code comes before that, and ends where the time stays or scatters. The caller frees it. */
u32_vec hot_path_find(const struct tree *calls);
/* By step of the path: whether it is own code that has a name. The caller frees them. */
bool *hot_path_own_steps(const struct tree *calls, const u32_vec *path);
/* Whether the path goes on into a caller's heaviest callee. */
bool hot_path_enters(struct amount callee, struct amount caller_self, struct amount all);
/* Breaks the path into lines of about one share each, and gives the index past each line's end.
 * The first line takes what would make too many. The caller frees them. */
u32_vec hot_path_break(const struct tree *calls, const u32_vec *path, size_t most_lines);
