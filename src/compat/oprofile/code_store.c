#include "compat/oprofile/code_store.h"

struct module_symbols *code_store_open(struct code_store *store, uint32_t module) {
    const struct sessions *sessions = &store->set->sessions;
    return binaries_open(&store->binaries, sessions->profile, module, &sessions->search);
}

static struct function_code *from_binary(struct code_store *store, uint32_t build,
                                         uint64_t offset) {
    return binary_code(code_store_open(store, build), store->set->sessions.profile, build, offset);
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
    AUTO_VEC u32_vec modules = modules_of_build(sessions->profile, build);
    /* A folder that the user has named may have lines that the recording lacks. */
    code = sessions->search.again ? from_binary(store, build, site->offset) : NULL;
    code = code ? code : saved_code(sessions->profile, &modules, site->offset);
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
    binaries_free(&store->binaries);
    map_free(&store->last_of_symbol);
}
