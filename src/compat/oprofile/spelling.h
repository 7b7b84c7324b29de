/* The names of symbols under --demangle. */
#pragma once

#include "analysis/annotate/code.h"
#include "base/dict.h"
#include "compat/oprofile/sessions.h"
#include "symbols/elf/symbol_table.h"

/* Fill in the first three. */
struct speller {
    const struct sessions *sessions;
    enum demangling demangling;
    struct arena *arena; /* gets the names */
    struct binaries binaries;
    DICT(struct symbol_table) tables; /* by module */
    size_t failures;                  /* mangled names that were not to be had */
};

/* `name` is the demangled one of the function at `address` in one of the profile's modules. */
const char *speller_spell(struct speller *speller, uint32_t module, uint64_t address,
                          const char *name);
void speller_free(struct speller *speller);
