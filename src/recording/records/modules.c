/* The records of modules, and of the names of their code. */
#include "base/file.h"
#include "base/text.h"
#include "recording/join.h"
#include "recording/reader.h"

uint32_t reader_module(struct reader *reader, uint64_t id) {
    return FIND_OR_STAND_IN(
        &reader->ids[ID_MODULE], id, &reader->recording->modules,
        (struct recorded_module){
            .info = {.kind = MODULE_UNKNOWN, .path = DAMAGED, .arch = "", .problem = ""},
            .id = UINT64_MAX,
            .held_fd = -1,
        });
}

bool module_runs_teams(const struct recorded_module *module) {
    const struct names *names = module->info.kind == MODULE_FILE ? module->names : NULL;
    for (size_t i = 0; names && i < names->functions.len; i++) {
        const char *name = interned(&names->strings, names->functions.items[i].name);
        if (strcmp(name, "gomp_thread_start") == 0 || strcmp(name, "__kmp_launch_thread") == 0)
            return true;
    }
    return text_is_listed(path_base(module->info.path), OPENMP_MODULES " " TBB_MODULES);
}

static void read_module(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    struct recorded_module module = {.id = cursor_uleb(in), .held_fd = -1};
    module_info_decode(in, &recording->module_arena, &module.info);
    reader->other_memory += module.info.segments.cap * sizeof *module.info.segments.items;
    if (strlen(path_base(module.info.path)) > reader->longest_module_name)
        reader->longest_module_name = strlen(path_base(module.info.path));
    reader->needs_every_sample |= module_runs_teams(&module);
    if (recording->modules.len >= MODULE_LIMIT)
        cursor_fail(in);
    if (reader_define(reader, in, ID_MODULE, module.id, recording->modules.len, 1))
        vec_push(&recording->modules, module);
    else
        vec_free(&module.info.segments);
}

#define SYMBOL_KEY(symbol, module) JOIN_KEY(RECORD_SYMBOL, (symbol)->name, (symbol)->offset, module)

/* Whether the kernel has put other code where an earlier part had some. */
static bool reuses_addresses(const struct join *join, const struct recorded_module *kernel,
                             uint64_t id) {
    vec_for_each (symbol, &kernel->symbols) {
        if (!*symbol->owner || dict_find(&join->written, SYMBOL_KEY(symbol, id)))
            continue;
        vec_for_each (range, &join->loaded)
            if (symbol->offset - range->offset < range->size ||
                range->offset - symbol->offset < symbol->size)
                return true;
    }
    return false;
}

/* Serial numbers mean something only within their part. */
static bool has_serial_offsets(const struct module_info *module) {
    return module->kind == MODULE_ANONYMOUS || module->kind == MODULE_INTERPRETED;
}

static void join_symbols(struct join *join, const struct recorded_module *module, uint32_t id) {
    vec_for_each (old, &module->symbols) {
        struct symbol_info symbol = *old;
        symbol.module = id;
        bool is_new = has_serial_offsets(&module->info);
        if (!is_new)
            dict_insert(&join->written, &is_new, SYMBOL_KEY(&symbol, id));
        if (is_new)
            writer_symbol(join->writer, &symbol);
        if (is_new && module->info.kind == MODULE_KERNEL && *symbol.owner)
            vec_push(&join->loaded, (struct loaded_range){symbol.offset, symbol.size});
    }
}

static uint32_t join_module(struct join *join, const struct recorded_module *module) {
    const struct module_info *info = &module->info;
    bool is_new;
    uint64_t *id = dict_insert(&join->written, &is_new,
                               JOIN_KEY(RECORD_MODULE, info->path, info->kind, info->segments.len),
                               key_bytes(info->identity.bytes, info->identity.size));
    if (!is_new && info->kind == MODULE_KERNEL && reuses_addresses(join, module, *id)) {
        join->loaded.len = 0;
        is_new = true;
    }
    if (is_new || has_serial_offsets(info)) {
        *id = writer_module(join->writer, info);
        if (module->image.size)
            writer_module_image(join->writer, (uint32_t)*id, module->image);
    }
    return (uint32_t)*id;
}

/* Resolving finds all other code again, but only the recorder had a JIT's. */
static void join_generated_code(struct join *join, const struct recording *part,
                                const struct recorded_module *module, uint32_t id) {
    AUTO(buffer_free) struct buffer record = {0};
    vec_for_each (attachment, &part->attachments) {
        struct cursor rest = cursor_of(attachment->bytes);
        if (attachment->kind != RECORD_CODE || cursor_uleb(&rest) != module->id)
            continue;
        record.len = 0;
        buffer_add_uleb(&record, id);
        buffer_add(&record, rest.at, rest.left);
        writer_attachment(join->writer, RECORD_CODE, buffer_span(&record));
    }
}

/* With their images and symbols. */
static void join_modules(struct join *join, const struct recording *part) {
    vec_for_each (module, &part->modules) {
        uint32_t id = join_module(join, module);
        join_symbols(join, module, id);
        if (module->info.kind == MODULE_ANONYMOUS)
            join_generated_code(join, part, module, id);
        vec_push(&join->numbers.ids[ID_MODULE], id);
    }
}

void recorded_module_free(struct recorded_module *module) {
    vec_free(&module->info.segments);
    vec_free(&module->symbols);
    names_free(TAKE(module->names));
}

static void free_modules(struct recording *recording) {
    vec_for_each (module, &recording->modules)
        recorded_module_free(module);
    vec_free(&recording->modules);
}

const struct record_type module_type = {
    .kind = RECORD_MODULE,
    .read = read_module,
    .join = WRITES(join_modules),
    .free = free_modules,
};

/* NULL if the module was lost; what belongs to it is of no use then. */
static struct recorded_module *known_module(struct reader *reader, uint64_t id) {
    uint32_t index = id_map_find(&reader->ids[ID_MODULE], id);
    return index == NO_INDEX ? NULL : &reader->recording->modules.items[index];
}

static void read_module_image(struct reader *reader, struct cursor *in) {
    struct recorded_module *module = known_module(reader, cursor_uleb(in));
    if (module)
        module->image = reader_keep(reader, cursor_blob(in));
}

const struct record_type module_image_type = {.kind = RECORD_MODULE_IMAGE,
                                              .read = read_module_image};

static void read_symbol(struct reader *reader, struct cursor *in) {
    struct symbol_info symbol;
    fields_decode(symbol_fields, in, &reader->recording->module_arena, &symbol);
    struct recorded_module *module = known_module(reader, symbol.module);
    symbol.module = id_map_find(&reader->ids[ID_MODULE], symbol.module);
    if (module && !in->failed)
        vec_push(&module->symbols, symbol);
}

void reader_move_frames(struct recording *recording) {
    AUTO(map_free) struct map moves = {0};
    for (uint32_t number = 0; number < recording->modules.len; number++) {
        struct recorded_module *module = &recording->modules.items[number];
        size_t kept = 0;
        vec_for_each (symbol, &module->symbols) {
            if (!symbol->moved_to)
                module->symbols.items[kept++] = *symbol;
            else if (symbol->offset <= UINT32_MAX)
                map_insert(&moves, map_pair(number, (uint32_t)symbol->offset), NULL)->value =
                    symbol->moved_to;
        }
        module->symbols.len = kept;
    }
    for (size_t i = 0; moves.len && i < recording->frames.len; i++) {
        struct recorded_frame *frame = &recording->frames.items[i];
        const struct map_entry *move =
            map_find(&moves, map_pair(frame->module, (uint32_t)frame->offset));
        if (move && frame->offset <= UINT32_MAX)
            frame->offset = move->value;
    }
}

const struct record_type symbol_type = {.kind = RECORD_SYMBOL, .read = read_symbol};

static void read_names(struct reader *reader, struct cursor *in) {
    struct recorded_module *module = known_module(reader, cursor_uleb(in));
    if (module && module->names)
        cursor_fail(in);
    if (!module || module->names)
        return;
    bool too_many;
    uint64_t room = reader->memory_limit - reader_memory_claimed(reader);
    const struct names *names = module->names =
        names_decode_within(in, room / PLACE_COST, &too_many);
    if (too_many)
        reader->other_memory += reader->memory_limit;
    reader->needs_every_sample |= module_runs_teams(module);
    if (names)
        reader->other_memory +=
            names->places.len * (uint64_t)PLACE_COST +
            (names->functions.len + names->strings.strings.len) * (uint64_t)RECORD_COST;
}

static void store_names(struct store *store, const struct recording *recording) {
    AUTO(buffer_free) struct buffer encoded = {0};
    vec_for_each (module, &recording->modules) {
        if (!module->names)
            continue;
        encoded.len = 0;
        names_encode(module->names, &encoded);
        store_record(store, RECORD_NAMES, module->id, buffer_span(&encoded));
    }
}

const struct record_type names_type = {
    .kind = RECORD_NAMES,
    .read = read_names,
    .store = WRITES(store_names),
};
