/* From the names that linkers see to those that programmers wrote. */
#pragma once

#include "base/buffer.h"

enum {
    NAME_LIMIT = 64 << 10 /* longer names are cut */
};

/* Whether `name` follows the scheme of C++ or Rust. */
bool name_is_mangled(const char *name);
/* The length of the symbol that a cold part such as `foo.cold.1` was split from, or 0. */
size_t name_cold_parent(const char *name);
/* Appends the name in full (C++, Rust, Fortran modules), without a symbol version, a Rust hash or
 * the suffix of a compiler's clone. What cannot be demangled stays as it is. */
void name_add_demangled(struct buffer *out, const char *name);
