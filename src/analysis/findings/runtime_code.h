#pragma once

#include <stdbool.h>

/* Whether a source file is of the standard library of C++ or Rust. */
bool source_is_of_runtime(const char *path);
