/* A stripped C library has no symbols for the versions of memcpy, strlen and the like that it runs.
 * It does export the ifuncs that choose among them, and their code holds the addresses. */
#pragma once

#include "symbols/elf/symbol_table.h"

/* Adds, for x86-64, the ifunc's `struct symbol` under each address that `code`, its own, takes. */
void ifunc_add_targets(const struct symbol *ifunc, struct span code, struct map *targets);
