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

static int by_module(const void *a, const void *b) {
    return COMPARE((*(struct lock_info *const *)a)->module,
                   (*(struct lock_info *const *)b)->module);
}

void name_locks(struct recording *recording, const struct resolve_options *options,
                struct debug_server *server) {
    AUTO_VEC VEC(struct lock_info *) locks = {0};
    vec_for_each (lock, &recording->locks)
        if (lock->module_address)
            vec_push(&locks, lock);
    vec_sort(&locks, by_module);
    for (size_t i = 0; i < locks.len;) {
        uint64_t module = locks.items[i]->module;
        struct module_symbols *symbols =
            module_symbols_open(&recording->modules.items[module], options, server);
        struct data_names *names = data_names_open(symbols);
        for (; i < locks.len && locks.items[i]->module == module; i++) {
            AUTO_FREE char *name = name_at(names, locks.items[i]->module_address);
            if (name)
                locks.items[i]->variable = arena_string(&recording->arena, name);
        }
        data_names_close(names);
        module_symbols_close(symbols);
    }
}
