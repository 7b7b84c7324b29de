/* The symbols that a recorder needs to find its way in a running program. Names for reports come
 * from the layer `symbols`. */
#pragma once

#include "image/image.h"

struct image_symbol {
    const char *name;
    uint64_t address, size; /* as in the file, before any relocation */
};

/* Quick, through the file's hash table, so it may be asked of every file that is mapped. */
bool image_find_export(const struct image *image, const char *name, struct image_symbol *symbol);
/* Also among those that are not exported, unless the file is stripped. It reads all their names. */
bool image_find_symbol(const struct image *image, const char *name, struct image_symbol *symbol);
/* Goes through all that the file defines, the exported ones first; some may come twice. `*position`
 * starts as 0. False after the last. */
bool image_next_symbol(const struct image *image, size_t *position, struct image_symbol *symbol);
/* Likewise through those that it takes from other files. Only their names mean anything. */
bool image_next_import(const struct image *image, size_t *position, struct image_symbol *symbol);
