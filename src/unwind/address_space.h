/* Which module is at which addresses of one process. `{0}` is an empty space. */
#pragma once

#include "image/module.h"

struct mapping {
    uint64_t start, end;
    uint64_t offset; /* in the module, of `start` */
    struct module *module;
};

struct address_space {
    VEC(struct mapping) mappings; /* of executable memory; sorted, and never overlapping */
};

/* Replaces whatever was mapped at those addresses. */
void address_space_map(struct address_space *space, struct mapping mapping);
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
void address_space_free(struct address_space *space);
