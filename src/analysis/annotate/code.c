#include "analysis/annotate/code.h"

#include "arch/arch.h"
#include "recording/embedded.h"
#include "symbols/code/embed_function.h"

u32_vec modules_of_build(const struct profile *profile, uint32_t module) {
    const struct identity *identity = &profile->modules.items[module].recorded->info.identity;
    u32_vec modules = {0};
    vec_push(&modules, module);
    for (uint32_t i = 0; i < profile->modules.len; i++) {
        const struct module_info *info = &profile->modules.items[i].recorded->info;
        if (i != module && info->kind != MODULE_KERNEL &&
            identity_same_code(identity, &info->identity))
            vec_push(&modules, i);
    }
    return modules;
}

struct function_code *saved_code(const struct profile *profile, const u32_vec *modules,
                                 uint64_t offset) {
    vec_for_each (number, modules) {
        const struct profile_module *module = &profile->modules.items[*number];
        const struct attachment *attachment = embedded_code(
            profile->inputs.items[module->input].recording, module->recorded->id, offset);
        struct function_code *code = attachment ? function_code_decode(attachment->bytes) : NULL;
        if (code && arch_by_name(interned(&code->names->strings, code->arch)))
            return code;
        function_code_free(code);
    }
    return NULL;
}

struct source *saved_source(const struct profile *profile, const u32_vec *modules,
                            const char *path) {
    vec_for_each (number, modules) {
        const struct profile_module *module = &profile->modules.items[*number];
        const struct attachment *attachment = embedded_source(
            profile->inputs.items[module->input].recording, module->recorded->id, path);
        struct source *source = attachment ? source_decode(attachment->bytes) : NULL;
        if (source)
            return source;
    }
    return NULL;
}

struct module_symbols *binaries_open(struct binaries *binaries, const struct profile *profile,
                                     uint32_t module, const struct resolve_options *search) {
    struct map_entry *entry = map_insert(&binaries->opened, module, NULL);
    if (!entry->pointer)
        entry->pointer = module_symbols_open(profile->modules.items[module].recorded, search, NULL);
    return entry->pointer;
}

struct function_code *binary_code(struct module_symbols *binary, const struct profile *profile,
                                  uint32_t module, uint64_t offset) {
    const struct profile_module *known = &profile->modules.items[module];
    struct code_range range;
    if (!function_code_locate(binary, known->recorded, offset, &range))
        return NULL;
    return function_code_read(binary, profile->inputs.items[known->input].recording,
                              known->recorded, range);
}

void binaries_free(struct binaries *binaries) {
    for (struct map_entry *entry = NULL; (entry = map_next(&binaries->opened, entry));)
        module_symbols_close(entry->pointer);
    map_free(&binaries->opened);
}
