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
/* The length of `name` without its version and all suffixes that compilers add. */
size_t name_bare_length(const char *name);
/* The length of the symbol that a clone such as `foo.isra.0` was made from; else that of `name`. */
size_t name_original_length(const char *name);
/* Whether it is the mangled name of a function of Rust. */
bool name_is_rust(const char *name);
/* Whether no other function of a program can have this symbol: it is mangled, and not as static. */
bool name_is_unique(const char *name);
/* For a unique name: a number that the clones, variants and coroutine parts of a function share. */
uint32_t name_tag(const char *name);
/* Appends the name in full (C++, Rust, Fortran modules), without a symbol version, a Rust hash or
 * the suffix of a compiler's clone. The parts of a coroutine have its name. What cannot be
 * demangled stays as it is. */
void name_add_demangled(struct buffer *out, const char *name);
