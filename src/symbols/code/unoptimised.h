/* Tells from machine code that a function was compiled without optimisation, so it needs no debug
 * information, where only gcc would say so. It knows x86-64. The bytes are untrusted. */
#pragma once

#include "symbols/module_symbols.h"

/* `code` is a whole function. C and C++ have a frame pointer when they are not optimised; Rust does
 * not. In doubt the answer is no. */
bool code_is_unoptimised(struct span code, bool needs_frame_pointer);
/* Sets FUNCTION_UNOPTIMISED in a module's names, if its binary is at hand. */
void mark_unoptimised(const struct module_symbols *symbols, const struct module_info *module,
                      struct names *names);
