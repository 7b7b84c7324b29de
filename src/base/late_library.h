/* For a library that is loaded with dlopen when it is needed, because loading it would slow the
 * start of every command. Its functions are members of a struct, without their common prefix. */
#pragma once

#include <dlfcn.h>

#define LATE_FUNCTION(prefix, name) __typeof__(prefix##name) *name
/* Fills in a member. False if the library lacks the function. */
#define LATE_BIND(functions, handle, prefix, name)                                                 \
    ((functions)->name = (__typeof__((functions)->name))dlsym(handle, #prefix #name))
