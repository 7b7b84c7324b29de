/* The code and source of a profile's modules: what its recordings hold, and what the binaries on
 * this machine do. */
#pragma once

#include "profile/profile.h"
#include "recording/code.h"
#include "symbols/source/file.h"

/* The module, and then the others that are the same build. The caller frees them. */
u32_vec modules_of_build(const struct profile *profile, uint32_t module);

/* Each gives what the first of the modules has that has any, or NULL. The caller frees it. Code of
 * an unknown architecture counts as none. */
struct function_code *saved_code(const struct profile *profile, const u32_vec *modules,
                                 uint64_t offset);
struct source *saved_source(const struct profile *profile, const u32_vec *modules,
                            const char *path);

/* The modules' files, each opened when it is first needed. `{0}` has none. */
struct binaries {
    struct map opened; /* struct module_symbols, by module */
};

struct module_symbols *binaries_open(struct binaries *binaries, const struct profile *profile,
                                     uint32_t module, const struct resolve_options *search);
/* The function at `offset` as the binary has it, or NULL. The caller frees it. */
struct function_code *binary_code(struct module_symbols *binary, const struct profile *profile,
                                  uint32_t module, uint64_t offset);
void binaries_free(struct binaries *binaries);
