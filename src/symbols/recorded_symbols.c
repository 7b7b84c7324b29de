#include "symbols/recorded_symbols.h"

#include "symbols/location.h"
#include "symbols/names/demangle.h"
#include "track/jit/jit_symbols.h"

enum {
    PAGE_BYTES = 4096
};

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

/* The function that a clone was made from, or else the first of its clones. */
static const struct symbol_info *original_of(const struct recorded_module *module,
                                             const struct symbol_info *clone) {
    size_t length = name_original_length(clone->name);
    const struct symbol_info *found = NULL;
    for (size_t i = 0; clone->name[length] && i < module->symbols.len; i++) {
        const struct symbol_info *other = &module->symbols.items[i];
        if (strncmp(other->name, clone->name, length) != 0 ||
            strcmp(other->owner, clone->owner) != 0)
            continue;
        if (!other->name[length])
            return other;
        /* One with the very same name is another file's. */
        if (!found && name_original_length(other->name) == length &&
            (other == clone || strcmp(other->name, clone->name) != 0))
            found = other;
    }
    return found ? found : clone;
}

uint32_t recorded_symbol_tag(const struct recorded_module *module,
                             const struct symbol_info *symbol) {
    /* Two source files, or two classes of one, may each have a function of this name. A jitdump
     * has no declarations, and its first line may differ from one compilation to the next. */
    uint64_t line = module->info.kind == MODULE_ANONYMOUS ? 0 : symbol->declared_line;
    if (*symbol->file)
        return function_tag(hash_bytes(symbol->file, strlen(symbol->file), line));
    /* A JIT compiles a function again and again, so only a name that was cut needs more. */
    if (module->info.kind != MODULE_KERNEL)
        return strlen(symbol->name) == JIT_NAME_LIMIT
                   ? function_tag(hash_u64(symbol->offset >> JIT_PLACE_SHIFT ?: symbol->offset))
                   : 0;
    if (strstr(symbol->owner, "bpf"))
        return 0;
    /* Each boot moves the kernel and its modules, but by whole pages. */
    const struct symbol_info *original = original_of(module, symbol);
    return function_tag(hash_u64(original->size * PAGE_BYTES + original->offset % PAGE_BYTES));
}
