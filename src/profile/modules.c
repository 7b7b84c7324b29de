#include "profile/modules.h"

#include "base/file.h"
#include "recording/embedded.h"

static uint64_t hash_text(const char *text, uint64_t seed) {
    return hash_bytes(text, strlen(text), seed);
}

static const char *problem_of(const struct recorded_module *module) {
    return interned(&module->names->strings, module->names->problem);
}

#define SYMBOL_KEY(symbol) key_text((symbol)->name), KEY_NUMBERS((symbol)->offset)

typedef DICT(bool) symbol_set;

static symbol_set symbol_keys(const struct recorded_module *module) {
    symbol_set keys = {0};
    vec_for_each (symbol, &module->symbols)
        dict_insert(&keys, NULL, SYMBOL_KEY(symbol));
    return keys;
}

/* Each boot puts the kernel at another address. */
static bool same_boot(const struct recorded_module *a, const struct recorded_module *b) {
    AUTO(dict_free) symbol_set keys = symbol_keys(a);
    vec_for_each (symbol, &b->symbols)
        if (!*symbol->owner && dict_find(&keys, SYMBOL_KEY(symbol)))
            return true;
    return !a->symbols.len && !b->symbols.len;
}

static uint64_t module_key(const struct recorded_module *module, uint32_t host) {
    const struct identity *identity = &module->info.identity;
    uint64_t hash =
        hash_bytes(identity->bytes, identity->size, module->info.kind == MODULE_KERNEL ? host : 0);
    hash = hash_text(problem_of(module), hash_text(module->info.path, hash));
    return hash_text(module->info.problem, hash + module->names->level) >> 1;
}

static bool same_module(const struct recorded_module *a, const struct recorded_module *b) {
    const struct identity *one = &a->info.identity, *other = &b->info.identity;
    return a->info.kind == b->info.kind && one->size == other->size &&
           memcmp(one->bytes, other->bytes, one->size) == 0 &&
           strcmp(a->info.path, b->info.path) == 0 &&
           strcmp(a->info.problem, b->info.problem) == 0 && a->names->level == b->names->level &&
           strcmp(problem_of(a), problem_of(b)) == 0 &&
           (a->info.kind != MODULE_KERNEL || same_boot(a, b));
}

uint32_t *profile_add_modules(struct profile *profile, bool share) {
    struct recording *recording = vec_last(&profile->inputs)->recording;
    uint32_t *numbers = memory_new(recording->modules.len, sizeof *numbers);
    size_t first = profile->modules.len;
    for (size_t i = 0; i < recording->modules.len; i++) {
        struct recorded_module *module = &recording->modules.items[i];
        if (!module->names)
            module->names = names_new();
        bool added;
        struct map_entry *known = map_insert(
            &profile->module_numbers, module_key(module, vec_last(&profile->inputs)->host), &added);
        if (added)
            known->value = profile->modules.len;
        /* An offset in a JIT's code stands for other instructions in each run. */
        bool is_generated =
            module->info.kind == MODULE_ANONYMOUS && recording->run.origin == ORIGIN_SCORCH;
        if (share && !is_generated && known->value < first &&
            same_module(profile->modules.items[known->value].recorded, module)) {
            numbers[i] = (uint32_t)known->value;
            continue;
        }
        numbers[i] = (uint32_t)profile->modules.len;
        vec_push(&profile->modules,
                 (struct profile_module){(uint32_t)profile->inputs.len - 1,
                                         intern(&profile->strings, path_base(module->info.path)),
                                         module});
    }
    return numbers;
}

static struct span copy_span(struct arena *arena, struct span bytes) {
    return (struct span){(const uint8_t *)arena_copy(arena, bytes.data, bytes.size), bytes.size};
}

static struct symbol_info copy_symbol(struct arena *arena, struct symbol_info symbol) {
    symbol.name = arena_string(arena, symbol.name);
    symbol.owner = arena_string(arena, symbol.owner);
    symbol.file = *symbol.file ? arena_string(arena, symbol.file) : "";
    symbol.line_file = *symbol.line_file ? arena_string(arena, symbol.line_file) : "";
    return symbol;
}

/* The code or source in an attachment starts with its module, and then what tells it from that
 * module's others: an offset or a path. */
static uint32_t *attachment_number(struct profile *profile, uint32_t module, uint64_t kind,
                                   struct cursor rest, bool *added) {
    const char *path = kind == RECORD_SOURCE ? cursor_string(&rest) : "";
    uint64_t offset = kind == RECORD_SOURCE ? 0 : cursor_uleb(&rest);
    return dict_insert(&profile->attachment_numbers, added, key_text(path),
                       KEY_NUMBERS(module, kind, offset));
}

/* Each rank embeds the lines of its own hot functions. False if `other` has none to add. */
static bool join_sources(struct span held, struct span other, struct buffer *out) {
    struct source *source = source_decode(held), *more = source_decode(other);
    bool gained = false;
    if (source && more && source->hash == more->hash) {
        AUTO_VEC __typeof__(source->lines) own = source->lines;
        source->lines = (__typeof__(own)){0};
        size_t at = 0;
        vec_for_each (line, &more->lines) {
            while (at < own.len && own.items[at].number < line->number)
                vec_push(&source->lines, own.items[at++]);
            if (at == own.len || own.items[at].number != line->number)
                vec_push(&source->lines, *line);
        }
        while (at < own.len)
            vec_push(&source->lines, own.items[at++]);
        gained = source->lines.len > own.len;
    }
    if (gained)
        source_encode(source, out);
    source_free(source);
    source_free(more);
    return gained;
}

/* `rest` is the attachment after its module's number. */
static void attach(struct profile *profile, uint32_t number, struct attachment attachment,
                   struct cursor rest) {
    const struct profile_module *module = &profile->modules.items[number];
    struct recording *holder = profile->inputs.items[module->input].recording;
    bool added;
    uint32_t *known = attachment_number(profile, number, attachment.kind, rest, &added);
    AUTO(buffer_free) struct buffer bytes = {0};
    if (added) {
        *known = (uint32_t)holder->attachments.len;
        buffer_add_uleb(&bytes, module->recorded->id);
        buffer_add(&bytes, rest.at, rest.left);
        attachment.bytes = copy_span(&holder->arena, buffer_span(&bytes));
        vec_push(&holder->attachments, attachment);
    } else if (attachment.kind == RECORD_SOURCE && *known < holder->attachments.len) {
        struct attachment *held = &holder->attachments.items[*known];
        if (held->kind == RECORD_SOURCE && join_sources(held->bytes, attachment.bytes, &bytes))
            held->bytes = copy_span(&holder->arena, buffer_span(&bytes));
    }
}

static void hand_out_attachments(struct profile *profile, struct recording *recording,
                                 const uint32_t *numbers) {
    AUTO(map_free) struct map by_id = {0};
    for (size_t i = 0; i < recording->modules.len; i++)
        if (recording->modules.items[i].id != MAP_NO_KEY)
            map_insert(&by_id, recording->modules.items[i].id, NULL)->value = numbers[i];
    AUTO_VEC __typeof__(recording->attachments) own = recording->attachments;
    recording->attachments = (__typeof__(own)){0};
    vec_for_each (attachment, &own) {
        struct cursor rest = cursor_of(attachment->bytes);
        const struct map_entry *module = map_find(&by_id, cursor_uleb(&rest));
        if (attachment->kind != RECORD_CODE && attachment->kind != RECORD_SOURCE)
            vec_push(&recording->attachments,
                     (struct attachment){attachment->kind,
                                         copy_span(&recording->arena, attachment->bytes)});
        else if (module)
            attach(profile, (uint32_t)module->value, *attachment, rest);
    }
}

/* They tell where the kernel's functions begin and end. */
static void hand_out_kernel_symbols(struct profile *profile, uint32_t number,
                                    const struct recorded_module *from) {
    const struct profile_module *module = &profile->modules.items[number];
    struct recording *holder = profile->inputs.items[module->input].recording;
    struct recorded_module *to = &holder->modules.items[module->recorded - holder->modules.items];
    AUTO(dict_free) symbol_set known = symbol_keys(to);
    vec_for_each (symbol, &from->symbols)
        if (!dict_find(&known, SYMBOL_KEY(symbol)))
            vec_push(&to->symbols, copy_symbol(&holder->arena, *symbol));
}

static void move_to_arena(struct recorded_module *module, struct arena *arena) {
    module->info.path = arena_string(arena, module->info.path);
    module->info.arch = arena_string(arena, module->info.arch);
    module->info.problem = arena_string(arena, module->info.problem);
    module->image = copy_span(arena, module->image);
    vec_for_each (symbol, &module->symbols)
        *symbol = copy_symbol(arena, *symbol);
}

void profile_keep_modules(struct profile *profile, const uint32_t *numbers) {
    struct recording *recording = vec_last(&profile->inputs)->recording;
    hand_out_attachments(profile, recording, numbers);
    size_t kept = 0;
    for (size_t i = 0; i < recording->modules.len; i++) {
        struct recorded_module *module = &recording->modules.items[i];
        if (profile->modules.items[numbers[i]].recorded == module) {
            move_to_arena(module, &recording->arena);
            recording->modules.items[kept++] = *module;
            continue;
        }
        if (module->info.kind == MODULE_KERNEL)
            hand_out_kernel_symbols(profile, numbers[i], module);
        recorded_module_free(module);
    }
    recording->modules.len = recording->modules.cap = kept;
    recording->modules.items =
        memory_resize(recording->modules.items, kept, sizeof *recording->modules.items);
    for (size_t i = 0; i < kept; i++)
        profile->modules.items[profile->modules.len - kept + i].recorded =
            &recording->modules.items[i];
    if (!recording->raw_stack_chunks.len)
        arena_free(&recording->module_arena);
}
