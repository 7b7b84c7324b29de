#include "symbols/recorded_symbols.h"

/* The first offset from `at` on that has no symbol yet. `next` shortens later searches. */
static size_t first_open(size_t *next, size_t at) {
    for (; next[at] != at; at = next[at])
        next[at] = next[next[at]];
    return at;
}

const struct symbol_info **recorded_symbols_find(const struct recorded_module *module,
                                                 const struct wanted_offset *wanted, size_t count) {
    const struct symbol_info **found = memory_new(count, sizeof(const struct symbol_info *));
    AUTO_FREE size_t *next = memory_new(count + 1, sizeof *next);
    for (size_t i = 0; i <= count; i++)
        next[i] = i;
    const VEC(const struct wanted_offset) offsets = {wanted, count};
    for (size_t i = module->symbols.len; i-- > 0;) {
        const struct symbol_info *symbol = &module->symbols.items[i];
        size_t at = symbol->offset ? vec_upper_bound(&offsets, offset, symbol->offset - 1) : 0;
        while (*symbol->name && (at = first_open(next, at)) < count &&
               wanted[at].offset - symbol->offset < symbol->size) {
            found[at] = symbol;
            next[at] = at + 1;
        }
    }
    return found;
}
