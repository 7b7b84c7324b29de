/* The machine code of a set's functions: from the recordings, or else from the matching binaries.
 */
#pragma once

#include "analysis/annotate/code.h"
#include "compat/oprofile/sample_set.h"
#include "symbols/module_symbols.h"

/* Fill in the set. */
struct code_store {
    const struct sample_set *set;
    struct binaries binaries;
    VEC(struct function_code *) codes;
    struct map last_of_symbol; /* struct function_code */
};

/* The unbroken stretch of code that holds the site of that number, or NULL. It is the store's. */
const struct function_code *code_store_find(struct code_store *store, uint32_t number);
/* The files of one of the profile's modules. They are the store's. */
struct module_symbols *code_store_open(struct code_store *store, uint32_t module);
void code_store_free(struct code_store *store);
