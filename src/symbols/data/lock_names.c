#include "symbols/data/lock_names.h"

#include "symbols/data/data_names.h"

/* "queue.mutex": the members that a library keeps to itself, such as __data.__lock, are left out.
 * NULL if no variable holds the address. */
static char *name_at(struct data_names *names, uint64_t address) {
    struct data_variable variable;
    if (!data_names_variable(names, address, &variable))
        return NULL;
    unsigned long long offset = address - variable.address;
    struct data_type type;
    AUTO_VEC data_field_vec fields = {0};
    if (data_names_variable_type(names, &variable, &type))
        data_names_fields(names, &type, offset, 1, &fields);
    if (!fields.len)
        return offset ? string_format("%s+%llu", variable.name, offset)
                      : string_copy(variable.name);
    const char *path = fields.items[0].path;
    char *name = string_format("%s%s%s", variable.name, *path && *path != '[' ? "." : "", path);
    for (char *at = name + strlen(variable.name); (at = strstr(at, "._")); at++)
        if (at[2] == '_' || at[2] == 'M')
            *at = '\0';
    return name;
}

/* Without the file, a name that was found before stays. */
static void name_leaf(struct recording *recording, struct recorded_module *waits,
                      struct wait_leaf leaf, const char *lock) {
    uint64_t offset = wait_leaf_offset(leaf);
    const struct names *old = waits->names;
    const struct named_offset *before = old ? names_find(old, offset) : NULL;
    if (!lock && !before)
        return;
    AUTO_FREE char *name =
        lock ? wait_leaf_name(leaf, lock)
             : string_copy(interned(
                   &old->strings,
                   old->functions.items[old->places.items[before->first_place].function].name));
    vec_push(&waits->symbols,
             (struct symbol_info){(uint64_t)(waits - recording->modules.items), offset, 1,
                                  arena_string(&recording->arena, name), ""});
}

static int by_module(const void *a, const void *b) {
    return COMPARE(((const struct lock_info *)a)->module, ((const struct lock_info *)b)->module);
}

void name_locks(struct recording *recording, const struct resolve_options *options,
                struct debug_server *server) {
    struct recorded_module *waits = NULL;
    vec_for_each (module, &recording->modules)
        if (module_is_of_waits(&module->info))
            waits = module;
    if (!waits || (waits->names && !options->again))
        return;
    vec_sort(&recording->locks, by_module);
    const struct lock_info *lock = recording->locks.items;
    for (size_t left = recording->locks.len; left;) {
        uint64_t module = lock->module;
        struct module_symbols *symbols =
            module_symbols_open(&recording->modules.items[module], options, server);
        struct data_names *names = data_names_open(symbols);
        for (; left && lock->module == module; left--, lock++) {
            AUTO_FREE char *name = name_at(names, lock->address);
            name_leaf(recording, waits,
                      (struct wait_leaf){CAUSE_FUTEX, false, (uint32_t)lock->lock}, name);
            name_leaf(recording, waits, (struct wait_leaf){CAUSE_FUTEX, true, (uint32_t)lock->lock},
                      name);
        }
        data_names_close(names);
        module_symbols_close(symbols);
    }
}
