/* A function's name as people say it. */
#pragma once

/* Leaves out the return type, template arguments, parameters, qualifiers, clone suffixes and Rust's
 * hash: `int ns::Table<int>::find(char) const [clone .isra.0]` gives `ns::Table::find`.
 * The caller frees the result. */
__attribute__((returns_nonnull)) char *bare_name(const char *name);

/* Leaves out only what changes from one build to the next: clone suffixes, Rust's hashes, and the
 * numbers of lambdas and closures. The caller frees the result. */
__attribute__((returns_nonnull)) char *stable_name(const char *name);
