#include "profile/frames.h"

#include "base/file.h"

#define NOT_YET UINT32_MAX

/* The profile's numbers for the parts of one module's names, found when first needed. */
struct module_numbers {
    uint32_t module;
    const struct names *names;
    uint32_t *strings, *functions;
    uint32_t *chains; /* by named offset: its first place in the profile's chains */
};

static uint32_t *numbers_new(size_t count) {
    return memset(memory_new(count + 1, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

static uint32_t string_number(struct profile *profile, struct module_numbers *numbers,
                              uint32_t string) {
    if (numbers->strings[string] == NOT_YET)
        numbers->strings[string] =
            intern(&profile->strings, interned(&numbers->names->strings, string));
    return numbers->strings[string];
}

static bool same_function(const struct profile *profile, const struct profile_function *a,
                          const struct profile_function *b) {
    if (a->name != b->name || a->module_name != b->module_name || a->kernel != b->kernel)
        return false;
    /* MODULE+0xSTART means the same only within one build. */
    if (a->unnamed && a->module != b->module) {
        const struct identity *one = &profile->modules.items[a->module].recorded->info.identity;
        const struct identity *other = &profile->modules.items[b->module].recorded->info.identity;
        return one->size == other->size && memcmp(one->bytes, other->bytes, one->size) == 0;
    }
    return true;
}

static uint32_t intern_function(struct profile *profile, struct profile_function function) {
    const char *file = path_base(profile_string(profile, function.file));
    uint64_t seed = hash_u64(map_pair(function.name, function.module_name));
    for (uint64_t key = hash_bytes(file, strlen(file), seed) >> 1;; key++) {
        bool added;
        struct map_entry *entry = map_insert(&profile->function_numbers, key, &added);
        if (added) {
            entry->value = profile->functions.len;
            vec_push(&profile->functions, function);
        }
        const struct profile_function *known = &profile->functions.items[entry->value];
        if (same_function(profile, known, &function) &&
            strcmp(path_base(profile_string(profile, known->file)), file) == 0)
            return (uint32_t)entry->value;
    }
}

static uint32_t function_number(struct profile *profile, struct module_numbers *numbers,
                                uint32_t index) {
    if (numbers->functions[index] != NOT_YET)
        return numbers->functions[index];
    const struct named_function *named = &numbers->names->functions.items[index];
    const struct profile_module *module = &profile->modules.items[numbers->module];
    struct profile_function function = {
        .name = string_number(profile, numbers, named->name),
        .file = string_number(profile, numbers, named->file),
        .line = named->line,
        .module_name = module->name,
        .module = numbers->module,
        .kernel = module->recorded->info.kind == MODULE_KERNEL,
        .unnamed = named->flags & FUNCTION_UNNAMED,
    };
    const char *owner = interned(&numbers->names->strings, named->owner);
    if (*owner) {
        AUTO_FREE char *name = string_format(*owner == '[' ? "%s" : "[%s]", owner);
        function.module_name = intern(&profile->strings, name);
    }
    return numbers->functions[index] = intern_function(profile, function);
}

static uint32_t intern_place(struct profile *profile, struct place place) {
    for (uint64_t key = hash_bytes(&place, sizeof place, 0) >> 1;; key++) {
        bool added;
        struct map_entry *entry = map_insert(&profile->place_numbers, key, &added);
        if (added) {
            entry->value = profile->places.len;
            vec_push(&profile->places, place);
        }
        if (memcmp(&profile->places.items[entry->value], &place, sizeof place) == 0)
            return (uint32_t)entry->value;
    }
}

/* Gives a frame that its module's names do not cover, as only a damaged file has, a stand-in. */
static void name_by_offset(struct profile *profile, struct profile_frame *frame) {
    const struct profile_module *module = &profile->modules.items[frame->module];
    AUTO_FREE char *name = string_format("%s+0x%llx", profile_string(profile, module->name),
                                         (unsigned long long)frame->offset);
    struct profile_function function = {
        .name = intern(&profile->strings, name),
        .module_name = module->name,
        .module = frame->module,
        .kernel = module->recorded->info.kind == MODULE_KERNEL,
        .unnamed = true,
    };
    frame->first_place = (uint32_t)profile->chains.len;
    frame->place_count = 1;
    vec_push(&profile->chains,
             intern_place(profile, (struct place){.function = intern_function(profile, function)}));
}

static void name_frame(struct profile *profile, struct module_numbers *numbers,
                       struct profile_frame *frame) {
    const struct named_offset *named = names_find(numbers->names, frame->offset);
    if (!named) {
        name_by_offset(profile, frame);
        return;
    }
    uint32_t *chain = &numbers->chains[named - numbers->names->offsets.items];
    if (*chain == NOT_YET) {
        *chain = (uint32_t)profile->chains.len;
        for (uint32_t level = 0; level < named->place_count; level++) {
            struct place place = numbers->names->places.items[named->first_place + level];
            place.function = function_number(profile, numbers, place.function);
            place.file = string_number(profile, numbers, place.file);
            vec_push(&profile->chains, intern_place(profile, place));
        }
    }
    frame->first_place = *chain;
    frame->place_count = named->place_count;
}

void profile_add_frames(struct profile *profile, struct recording *recording) {
    AUTO_VEC VEC(struct module_numbers) modules = {0};
    vec_for_each (recorded, &recording->modules) {
        if (!recorded->names)
            recorded->names = names_new();
        const struct names *names = recorded->names;
        vec_push(&modules, (struct module_numbers){
                               .module = (uint32_t)profile->modules.len,
                               .names = names,
                               .strings = numbers_new(names->strings.strings.len),
                               .functions = numbers_new(names->functions.len),
                               .chains = numbers_new(names->offsets.len),
                           });
        vec_push(&profile->modules,
                 (struct profile_module){(uint32_t)profile->inputs.len - 1,
                                         intern(&profile->strings, path_base(recorded->info.path)),
                                         recorded});
    }
    vec_reserve(&profile->frames, recording->frames.len);
    vec_for_each (recorded, &recording->frames) {
        struct module_numbers *numbers = &modules.items[recorded->module];
        struct profile_frame frame = {.offset = recorded->offset, .module = numbers->module};
        name_frame(profile, numbers, &frame);
        vec_push(&profile->frames, frame);
    }
    vec_for_each (numbers, &modules) {
        free(numbers->strings);
        free(numbers->functions);
        free(numbers->chains);
    }
    vec_free(&recording->frames);
}
