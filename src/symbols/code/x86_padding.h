/* What assemblers and linkers put between functions on x86. */
#pragma once

#include "base/cursor.h"

/* The size of the filler instruction that `code` starts with, or 0 if it starts with none. */
size_t x86_padding_size(struct span code, bool is_64_bit);
