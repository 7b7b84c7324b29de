#include "compat/oprofile/code_store.h"

#include "analysis/saved_code.h"
#include "arch/arch.h"
#include "symbols/code/embed_function.h"

bool next_module_of_build(const struct profile *profile, uint32_t module, uint32_t *other) {
    const struct module_info *wanted = &profile->modules.items[module].recorded->info;
    if (*other == UINT32_MAX) {
        *other = module;
        return true;
    }
    while (++*other < profile->modules.len) {
        const struct module_info *info = &profile->modules.items[*other].recorded->info;
        if (info->kind == MODULE_FILE && identity_equal(&info->identity, &wanted->identity))
            return true;
    }
    return false;
}

struct module_symbols *code_store_open(struct code_store *store, uint32_t module) {
    const struct sessions *sessions = &store->set->sessions;
    struct map_entry *entry = map_insert(&store->opened, module, NULL);
    if (!entry->pointer)
        entry->pointer = module_symbols_open(sessions->profile->modules.items[module].recorded,
                                             &sessions->search, NULL);
    return entry->pointer;
}

static struct function_code *from_recordings(const struct profile *profile, uint32_t build,
                                             uint64_t offset) {
    for (uint32_t i = UINT32_MAX; next_module_of_build(profile, build, &i);) {
        struct function_code *code = saved_code(profile, i, offset);
        if (code)
            return code;
    }
    return NULL;
}

static struct function_code *from_binary(struct code_store *store, uint32_t build,
                                         uint64_t offset) {
    const struct profile *profile = store->set->sessions.profile;
    const struct profile_module *module = &profile->modules.items[build];
    struct module_symbols *symbols = code_store_open(store, build);
    struct code_range range;
    return function_code_locate(symbols, module->recorded, offset, &range)
               ? function_code_read(symbols, profile->inputs.items[module->input].recording,
                                    module->recorded, range)
               : NULL;
}

static bool holds(const struct function_code *code, uint64_t offset) {
    return code && offset - code->offset < code->machine.bytes.size;
}

const struct function_code *code_store_find(struct code_store *store, uint32_t number) {
    const struct sessions *sessions = &store->set->sessions;
    const struct site *site = &store->set->catalog.sites.items[number];
    struct function_code *code = map_pointer(&store->last_of_symbol, site->symbol);
    if (holds(code, site->offset))
        return code;
    uint32_t build = symbol_at_site(store->set, number)->module;
    /* A folder that the user has named may have lines that the recording lacks. */
    code = sessions->search.again ? from_binary(store, build, site->offset) : NULL;
    code = code ? code : from_recordings(sessions->profile, build, site->offset);
    code = code || sessions->search.again ? code : from_binary(store, build, site->offset);
    if (code)
        vec_push(&store->codes, code);
    if (!holds(code, site->offset))
        return NULL;
    return map_insert(&store->last_of_symbol, site->symbol, NULL)->pointer = code;
}

void code_store_free(struct code_store *store) {
    vec_for_each (code, &store->codes)
        function_code_free(*code);
    vec_free(&store->codes);
    for (struct map_entry *entry = NULL; (entry = map_next(&store->opened, entry));)
        module_symbols_close(entry->pointer);
    map_free(&store->opened);
    map_free(&store->last_of_symbol);
}
