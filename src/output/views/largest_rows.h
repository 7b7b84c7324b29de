/* A table never hides a row that is larger than one it shows. One that is in order of size only has
 * to stop; any other chooses its rows here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* By row: whether it is among the `limit` largest. Of equal ones, the earlier are. The caller frees
 * them. */
bool *largest_rows(const double *sizes, size_t count, size_t limit);
