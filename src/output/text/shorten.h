/* Makes the names of C++ and Rust functions, and paths, fit a column. */
#pragma once

#include "output/text/terminal.h"

/* Appends `name`, printable. If it is wider than `columns`, gives up what says least first: nested
 * template arguments, parameters, all template arguments, outer scopes, and at last its middle. */
void shorten_name(const struct terminal *terminal, const char *name, size_t columns,
                  struct buffer *out);
/* Likewise for a path, giving up its leading folders. */
void shorten_path(const struct terminal *terminal, const char *path, size_t columns,
                  struct buffer *out);
