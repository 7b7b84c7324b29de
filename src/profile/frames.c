#include "profile/frames.h"

#include "base/file.h"
#include "profile/functions.h"

#define NOT_YET UINT32_MAX
#define WANTED (NOT_YET - 1)

/* The profile's numbers for the parts of one module's names, found when first needed. */
struct module_numbers {
    uint32_t module;
    const struct names *names;
    uint32_t *strings, *functions;
    uint32_t *file_names, *owners; /* by string: the number of that form of it */
    uint32_t *chains;              /* by named offset: its first place in the profile's chains */
};

static uint32_t *numbers_new(struct arena *arena, size_t count) {
    return memset(arena_new(arena, count * sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

static uint32_t string_number(struct profile *profile, struct module_numbers *numbers,
                              uint32_t string) {
    if (numbers->strings[string] == NOT_YET)
        numbers->strings[string] =
            intern(&profile->strings, interned(&numbers->names->strings, string));
    return numbers->strings[string];
}

static uint32_t file_name_number(struct profile *profile, struct module_numbers *numbers,
                                 uint32_t path) {
    if (numbers->file_names[path] == NOT_YET)
        numbers->file_names[path] =
            intern(&profile->strings, path_base(interned(&numbers->names->strings, path)));
    return numbers->file_names[path];
}

static uint32_t owner_number(struct profile *profile, struct module_numbers *numbers,
                             uint32_t string) {
    if (numbers->owners[string] == NOT_YET) {
        const char *owner = interned(&numbers->names->strings, string);
        AUTO_FREE char *name = string_format(*owner == '[' ? "%s" : "[%s]", owner);
        numbers->owners[string] = intern(&profile->strings, name);
    }
    return numbers->owners[string];
}

static uint32_t function_number(struct profile *profile, struct module_numbers *numbers,
                                uint32_t index) {
    if (numbers->functions[index] != NOT_YET)
        return numbers->functions[index];
    const struct named_function *named = &numbers->names->functions.items[index];
    const struct profile_module *module = &profile->modules.items[numbers->module];
    struct profile_function function = {
        .plain_name = string_number(profile, numbers, named->name),
        .other_names = string_number(profile, numbers, named->other_names),
        .unit = string_number(profile, numbers, named->unit),
        .tag = named->tag,
        .last_line = named->last_line,
        .start = named->size ? named->start : 0,
        .file = string_number(profile, numbers, named->file),
        .file_name = file_name_number(profile, numbers, named->file),
        .line = named->line,
        .module_name = named->owner ? owner_number(profile, numbers, named->owner) : module->name,
        .module = numbers->module,
        .kernel = module->recorded->info.kind == MODULE_KERNEL,
        .unnamed = named->flags & FUNCTION_UNNAMED,
        .unoptimised = named->flags & FUNCTION_UNOPTIMISED,
    };
    return numbers->functions[index] = profile_intern_function(profile, function);
}

static uint32_t intern_place(struct profile *profile, struct place place) {
    bool added;
    struct map_entry *entry = map_insert_hashed(
        &profile->place_numbers, hash_bytes(&place, sizeof place, 0), &added, number,
        memcmp(&profile->places.items[number], &place, sizeof place) == 0);
    if (added) {
        entry->value = profile->places.len;
        vec_push(&profile->places, place);
    }
    return (uint32_t)entry->value;
}

/* Gives a frame a function that its module's names do not have. */
static void name_as(struct profile *profile, struct profile_frame *frame, const char *name,
                    bool unnamed) {
    const struct profile_module *module = &profile->modules.items[frame->module];
    struct profile_function function = {
        .plain_name = intern(&profile->strings, name),
        .module_name = module->name,
        .module = frame->module,
        .kernel = module->recorded->info.kind == MODULE_KERNEL,
        .unnamed = unnamed,
    };
    frame->first_place = (uint32_t)profile->chains.len;
    frame->place_count = 1;
    vec_push(&profile->chains,
             intern_place(profile,
                          (struct place){.function = profile_intern_function(profile, function)}));
}

/* For a frame that its module's names do not cover, as only a damaged file has. */
static void name_by_offset(struct profile *profile, struct profile_frame *frame) {
    const struct profile_module *module = &profile->modules.items[frame->module];
    AUTO_FREE char *name = string_format("%s+0x%llx", profile_string(profile, module->name),
                                         (unsigned long long)frame->offset);
    name_as(profile, frame, name, true);
}

static uint32_t add_chain(struct profile *profile, struct module_numbers *numbers,
                          const struct named_offset *named) {
    uint32_t first = (uint32_t)profile->chains.len;
    for (uint32_t level = 0; level < named->place_count; level++) {
        struct place place = numbers->names->places.items[named->first_place + level];
        place.function = function_number(profile, numbers, place.function);
        place.file = string_number(profile, numbers, place.file);
        vec_push(&profile->chains, intern_place(profile, place));
    }
    return first;
}

static uint32_t *chain_of(const struct module_numbers *numbers, const struct named_offset *named) {
    return &numbers->chains[named - numbers->names->offsets.items];
}

/* `named` is NULL if the module's names lack the frame. */
static void name_frame(struct profile *profile, struct module_numbers *numbers,
                       const struct named_offset *named, struct profile_frame *frame) {
    if (!named) {
        name_by_offset(profile, frame);
        return;
    }
    uint32_t *chain = chain_of(numbers, named);
    if (*chain == NOT_YET)
        *chain = add_chain(profile, numbers, named);
    frame->first_place = *chain;
    frame->place_count = named->place_count;
    frame->spin = named->spin;
}

static uint64_t frame_key(const struct profile_frame *frame) {
    return hash_u64(frame->offset ^ hash_u64(frame->module)) >> 1;
}

static void index_frames(struct profile *profile) {
    for (; profile->indexed_frames < profile->frames.len; profile->indexed_frames++)
        map_insert(&profile->frame_numbers,
                   frame_key(&profile->frames.items[profile->indexed_frames]), NULL)
            ->value = profile->indexed_frames;
}

static bool same_places(const struct profile *profile, const struct profile_frame *a,
                        const struct profile_frame *b) {
    const uint32_t *chains = profile->chains.items;
    return a->place_count == b->place_count &&
           memcmp(chains + a->first_place, chains + b->first_place,
                  a->place_count * sizeof *chains) == 0;
}

/* In a file of a known build, an offset means the same in every input. In a JIT's code it may not.
 */
static bool has_fixed_code(const struct module_info *module) {
    return module->identity.size && (module->kind == MODULE_FILE || module->kind == MODULE_VDSO);
}

static uint32_t share_frame(struct profile *profile, struct module_numbers *numbers,
                            uint64_t offset) {
    struct profile_frame frame = {.offset = offset, .module = numbers->module};
    const struct map_entry *known = map_find(&profile->frame_numbers, frame_key(&frame));
    const struct profile_frame *like = known ? &profile->frames.items[known->value] : NULL;
    if (like && (like->module != frame.module || like->offset != offset))
        like = NULL;
    if (like && has_fixed_code(&profile->modules.items[frame.module].recorded->info))
        return (uint32_t)known->value;
    size_t chains_before = profile->chains.len;
    const struct named_offset *named = names_find(numbers->names, offset);
    name_frame(profile, numbers, named, &frame);
    if (!like || !same_places(profile, like, &frame)) {
        vec_push(&profile->frames, frame);
        return (uint32_t)profile->frames.len - 1;
    }
    if (named)
        *chain_of(numbers, named) = like->first_place;
    profile->chains.len = chains_before;
    return (uint32_t)known->value;
}

/* Frames come in no order, so the names that they use are marked, and then read in their own. */
static void append_frames(struct profile *profile, struct module_numbers *numbers,
                          const struct recording *recording) {
    const struct recorded_frame *frames = recording->frames.items;
    AUTO_FREE const struct named_offset **named = memory_new(recording->frames.len, sizeof(void *));
    for (size_t i = 0; i < recording->frames.len; i++)
        if ((named[i] = names_find(numbers[frames[i].module].names, frames[i].offset)))
            *chain_of(&numbers[frames[i].module], named[i]) = WANTED;
    for (struct module_numbers *own = numbers; own < numbers + recording->modules.len; own++)
        for (size_t i = 0; i < own->names->offsets.len; i++)
            if (own->chains[i] == WANTED)
                own->chains[i] = add_chain(profile, own, &own->names->offsets.items[i]);
    for (size_t i = 0; i < recording->frames.len; i++) {
        struct module_numbers *own = &numbers[frames[i].module];
        struct profile_frame frame = {.offset = frames[i].offset, .module = own->module};
        name_frame(profile, own, named[i], &frame);
        vec_push(&profile->frames, frame);
    }
}

uint32_t *profile_add_frames(struct profile *profile, const uint32_t *modules, bool share) {
    const struct recording *recording = vec_last(&profile->inputs)->recording;
    AUTO(arena_free) struct arena arena = {0};
    AUTO_FREE struct module_numbers *numbers = memory_new(recording->modules.len, sizeof *numbers);
    for (size_t i = 0; i < recording->modules.len; i++) {
        const struct names *names = recording->modules.items[i].names;
        numbers[i] = (struct module_numbers){
            .module = modules[i],
            .names = names,
            .strings = numbers_new(&arena, names->strings.strings.len),
            .functions = numbers_new(&arena, names->functions.len),
            .file_names = numbers_new(&arena, names->strings.strings.len),
            .owners = numbers_new(&arena, names->strings.strings.len),
            .chains = numbers_new(&arena, names->offsets.len),
        };
    }
    uint32_t first = (uint32_t)profile->frames.len;
    uint32_t first_function = (uint32_t)profile->functions.len;
    if (share)
        index_frames(profile);
    else
        append_frames(profile, numbers, recording);
    uint32_t *frames = memory_new(recording->frames.len, sizeof *frames);
    for (size_t i = 0; i < recording->frames.len; i++) {
        const struct recorded_frame *frame = &recording->frames.items[i];
        frames[i] = share ? share_frame(profile, &numbers[frame->module], frame->offset)
                          : first + (uint32_t)i;
    }
    profile_qualify_functions(profile, first_function);
    return frames;
}

/* The leaf of a wait, with a lock in its name. `made` holds those of this input so far. */
static uint32_t leaf_with_lock(struct profile *profile, struct map *made, struct profile_frame leaf,
                               uint32_t number, const struct lock_info *lock) {
    bool added;
    struct map_entry *entry = map_insert(made, map_pair(number, (uint32_t)leaf.offset), &added);
    if (added) {
        entry->value = profile->frames.len;
        AUTO_FREE char *name = wait_leaf_name(wait_leaf_at(leaf.offset), lock_name(lock));
        leaf.offset |= entry->value << WAIT_LEAF_BITS;
        name_as(profile, &leaf, name, false);
        vec_push(&profile->frames, leaf);
    }
    return (uint32_t)entry->value;
}

struct lock_stacks {
    struct profile *profile;
    const struct recording *recording;
    struct map leaves, stacks;
};

static uint32_t stack_with_lock(struct lock_stacks *made, uint32_t number, uint32_t labels) {
    struct profile *profile = made->profile;
    const struct lock_info *lock = recording_lock(made->recording, labels);
    if (!lock || stack_is_root(number))
        return number;
    struct profile_frame leaf = *profile_leaf(profile, number);
    /* In a page's excerpt the leaves show their locks already. */
    if (leaf.offset >> WAIT_LEAF_BITS ||
        !module_is_of_waits(&profile->modules.items[leaf.module].recorded->info))
        return number;
    struct recorded_stack stack = {
        .parent = profile->stacks.items[number].parent,
        .frame = leaf_with_lock(profile, &made->leaves, leaf,
                                (uint32_t)(lock - made->recording->locks.items), lock),
    };
    bool added;
    struct map_entry *entry =
        map_insert(&made->stacks, map_pair(stack.parent, stack.frame), &added);
    if (added) {
        entry->value = profile->stacks.len;
        vec_push(&profile->stacks, stack);
    }
    return (uint32_t)entry->value;
}

void profile_show_locks(struct profile *profile, const struct input *input) {
    struct samples *samples = &profile->samples;
    struct lock_stacks made = {.profile = profile, .recording = input->recording};
    uint32_t first_function = (uint32_t)profile->functions.len;
    for (size_t i = input->first_sample; made.recording->locks.len && i < samples->len; i++)
        samples->stack[i] = stack_with_lock(&made, samples->stack[i], samples_labels(samples, i));
    vec_for_each (span, &input->recording->spans)
        span->stack = stack_with_lock(&made, span->stack, span->labels);
    map_free(&made.leaves);
    map_free(&made.stacks);
    profile_qualify_functions(profile, first_function);
}
