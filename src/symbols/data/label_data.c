#include "symbols/data/label_data.h"

#include "base/dict.h"
#include "recording/data_labels.h"
#include "symbols/code/x86_step.h"
#include "symbols/data/data_names.h"

enum {
    ALLOCATOR_DEPTH = 3, /* frames through which a block's pointer is taken to pass unchanged */
    LONGEST_INSTRUCTION = 15,
    SAMPLES_OF_SHARED_LINE = 4,
};

struct memo {
    bool is_known;
    bool returns_raw_memory; /* of a frame that allocates */
    const char *array;       /* the Fortran array that such a frame allocates */
    struct data_touch touch;
};

struct labeller {
    struct recording *recording;
    struct module_symbols **opened;
    const struct resolve_options *options;
    struct debug_server *server;
    struct data_names **names; /* by module */
    struct map touches;        /* memos by frame */
    struct map block_types;    /* memos by stack */
    struct map arrays;         /* memos by frame */
    struct arena arena;
    struct data_labels labels;
    data_field_vec fields;
};

/* An address as a place within a variable or a type. `{0}` if nothing is known. */
struct typed_place {
    struct data_names *names;
    struct data_type type; /* its size is 0 if there is none */
    uint64_t offset;
    struct data_variable variable; /* a local one has only its name */
};

static struct data_names *names_of(struct labeller *labeller, uint32_t module) {
    if (!labeller->opened[module])
        labeller->opened[module] = module_symbols_open(&labeller->recording->modules.items[module],
                                                       labeller->options, labeller->server);
    if (!labeller->names[module])
        labeller->names[module] = data_names_open(labeller->opened[module]);
    return labeller->names[module];
}

static bool frame_address(struct labeller *labeller, const struct recorded_frame *frame,
                          uint64_t *address) {
    if (labeller->recording->modules.items[frame->module].info.kind != MODULE_FILE)
        return false;
    names_of(labeller, frame->module);
    return module_symbols_address(labeller->opened[frame->module], frame->offset, address);
}

static bool find_touch(struct labeller *labeller, const struct recorded_frame *frame,
                       struct data_touch *touch) {
    uint64_t address;
    const struct arch *arch =
        arch_by_name(labeller->recording->modules.items[frame->module].info.arch);
    if (!arch || arch->id != ARCH_X86_64 || !frame_address(labeller, frame, &address))
        return false;
    struct span code = {0};
    for (uint64_t size = LONGEST_INSTRUCTION; size && !code.size; size--)
        code = module_symbols_code(labeller->opened[frame->module],
                                   (struct code_range){address, address + size});
    struct access_site site = x86_step_decode(code).site;
    struct data_operand operand = {address,    site.base, site.index,
                                   site.scale, site.size, site.displacement};
    return site.kind == SITE_OPERAND && !site.is_relative &&
           data_names_touch(labeller->names[frame->module], &operand, touch);
}

/* The memo for `key`; a blank one if `*is_new`. */
static struct memo *memo_for(struct labeller *labeller, struct map *memos, uint64_t key,
                             bool *is_new) {
    struct map_entry *entry = map_insert(memos, key, is_new);
    if (*is_new)
        entry->pointer = arena_new(&labeller->arena, sizeof(struct memo));
    return entry->pointer;
}

static struct typed_place place_by_instruction(struct labeller *labeller,
                                               const struct access *access) {
    const struct recorded_frame *frame = &labeller->recording->frames.items[access->code];
    bool is_new;
    struct memo *memo = memo_for(labeller, &labeller->touches, access->code, &is_new);
    if (is_new)
        memo->is_known = find_touch(labeller, frame, &memo->touch);
    if (!memo->is_known)
        return (struct typed_place){0};
    return (struct typed_place){
        labeller->names[frame->module], memo->touch.type, memo->touch.offset, {memo->touch.local}};
}

/* A function that returns a typed pointer may have allocated other blocks for that object to own.
 * So past such a function, only a block of just the type's size is taken to be what it returned. */
static struct typed_place place_by_allocation(struct labeller *labeller,
                                              const struct holder *holder) {
    const struct recording *recording = labeller->recording;
    uint32_t stack = holder->owner;
    bool may_be_array = true;
    for (size_t depth = 0; depth < ALLOCATOR_DEPTH && stack >= STACK_END_COUNT; depth++) {
        const struct recorded_frame *frame =
            &recording->frames.items[recording->stacks.items[stack].frame];
        bool is_new;
        uint64_t address;
        struct memo *memo = memo_for(labeller, &labeller->block_types, stack, &is_new);
        struct data_type *type = &memo->touch.type;
        if (is_new && frame_address(labeller, frame, &address)) {
            struct data_names *names = labeller->names[frame->module];
            memo->is_known = data_names_allocated_type(names, address + 1, type);
            memo->returns_raw_memory = data_names_returns_raw_memory(names, address);
        }
        if (memo->is_known && type->size &&
            (may_be_array ? holder->size % type->size == 0 : holder->size == type->size))
            return (struct typed_place){labeller->names[frame->module], *type,
                                        holder->offset % type->size};
        if (memo->is_known)
            break;
        may_be_array &= memo->returns_raw_memory;
        stack = recording->stacks.items[stack].parent;
    }
    return (struct typed_place){0};
}

static const char *array_of(struct labeller *labeller, const struct holder *holder) {
    if (holder->kind != HOLDER_HEAP || holder->owner < STACK_END_COUNT)
        return NULL;
    uint32_t number = labeller->recording->stacks.items[holder->owner].frame;
    const struct recorded_frame *frame = &labeller->recording->frames.items[number];
    bool is_new;
    uint64_t address;
    struct memo *memo = memo_for(labeller, &labeller->arrays, number, &is_new);
    if (is_new && frame_address(labeller, frame, &address))
        memo->array = data_names_allocated_array(labeller->names[frame->module], address + 1);
    return memo->array;
}

static struct typed_place place_of_global(struct labeller *labeller, uint32_t module,
                                          uint64_t address) {
    struct typed_place place = {names_of(labeller, module)};
    if (!data_names_variable(place.names, address, &place.variable))
        return (struct typed_place){0};
    if (!data_names_variable_type(place.names, &place.variable, &place.type))
        place.type = (struct data_type){0};
    place.offset = address - place.variable.address;
    return place;
}

static const struct data_field *field_at(struct labeller *labeller,
                                         const struct typed_place *place) {
    labeller->fields.len = 0;
    if (place->type.size)
        data_names_fields(place->names, &place->type, place->offset, 1, &labeller->fields);
    /* Of the members of a union, none is more likely than another. */
    return labeller->fields.len == 1 ? labeller->fields.items : NULL;
}

/* A pointer to a plain number says nothing of the structure that the number is in. */
static struct typed_place place_of(struct labeller *labeller, const struct access *access) {
    const struct holder *holder = &access->holder;
    if (holder->kind == HOLDER_GLOBAL)
        return place_of_global(labeller, holder->owner, holder->offset);
    struct typed_place place = {0};
    if (access->size)
        place = place_by_instruction(labeller, access);
    const struct data_field *field = field_at(labeller, &place);
    if (holder->kind != HOLDER_HEAP || (field && *field->path))
        return place;
    struct typed_place allocated = place_by_allocation(labeller, holder);
    return allocated.type.size ? allocated : place;
}

static uint32_t string_of(struct labeller *labeller, const char *text) {
    return text ? intern(&labeller->labels.strings, text) : 0;
}

static unsigned fullness(const struct data_label *label) {
    return (label->variable ? 4U : 0) + (label->field ? 2U : 0) + (label->type ? 1U : 0);
}

static void label_access(struct labeller *labeller, size_t index) {
    const struct access *access = &labeller->recording->accesses.items[index];
    struct typed_place place = place_of(labeller, access);
    const struct data_field *field = field_at(labeller, &place);
    struct data_label label = {
        .variable = string_of(labeller, array_of(labeller, &access->holder) ?: place.variable.name),
        .type = string_of(labeller, place.type.name),
        .field = string_of(labeller, field ? field->path : NULL),
        .field_size = field ? (uint32_t)field->size : 0,
        .field_offset = field ? field->first_offset : 0,
        .variable_start = place.variable.address,
        .variable_size = place.variable.size,
    };
    if (fullness(&label) >= fullness(&labeller->labels.labels.items[index]))
        labeller->labels.labels.items[index] = label;
}

/* `from` is where the part begins, counted from the start of the line. */
static void add_part(struct labeller *labeller, struct line_part part, int64_t from, uint64_t size,
                     const char *owner, const char *path) {
    int64_t to = from + (int64_t)(size < INT32_MAX ? size : INT32_MAX);
    if (to <= 0 || from >= CACHE_LINE || (!*owner && !*path))
        return;
    AUTO_FREE char *name =
        string_format("%s%s%s", owner, *owner && *path && *path != '[' ? "." : "", path);
    part.name = string_of(labeller, name);
    part.offset = (uint8_t)(from > 0 ? from : 0);
    part.size = (uint8_t)((to < CACHE_LINE ? to : CACHE_LINE) - part.offset);
    vec_push(&labeller->labels.parts, part);
}

/* `at` is the byte of the line that `place` stands for. */
static void add_parts(struct labeller *labeller, struct line_part line, unsigned at,
                      const struct typed_place *place) {
    const char *owner = place->variable.name ? place->variable.name : "";
    int64_t start = (int64_t)at - (int64_t)(place->offset & INT64_MAX);
    if (!place->type.size) {
        add_part(labeller, line, start, place->variable.size, owner, "");
        return;
    }
    uint64_t first = start < 0 ? (uint64_t)-start : 0;
    data_names_fields(place->names, &place->type, first, CACHE_LINE, &labeller->fields);
    vec_for_each (field, &labeller->fields)
        add_part(labeller, line, (int64_t)((uint64_t)start + field->offset), field->size, owner,
                 field->path);
}

static void lay_out(struct labeller *labeller, struct line_part line, const struct access *access) {
    unsigned own = (unsigned)(access->address % CACHE_LINE);
    if (access->holder.kind != HOLDER_GLOBAL) {
        struct typed_place place = place_of(labeller, access);
        add_parts(labeller, line, own, &place);
        return;
    }
    for (uint64_t at = 0; at < CACHE_LINE;) {
        struct typed_place place =
            place_of_global(labeller, access->holder.owner, access->holder.offset - own + at);
        add_parts(labeller, line, (unsigned)at, &place);
        uint64_t rest = place.variable.size - place.offset;
        at += rest && rest < INT32_MAX ? rest : 1;
    }
}

struct line_use {
    uint64_t tid;
    uint32_t samples;
    bool has_other_thread;
    uint64_t laid_out; /* a bit for each byte at which an access was */
};

typedef DICT(struct line_use) line_use_dict;

/* The first pass counts the uses of each line, and the second lays out those that need it. */
static void visit(struct labeller *labeller, line_use_dict *uses, int pass,
                  const struct access *access, uint32_t thread_index) {
    const struct recording *recording = labeller->recording;
    const struct thread_info *thread = &recording->threads.items[thread_index];
    struct line_part line = {recording->processes.items[thread->process].pid,
                             access->address / CACHE_LINE * CACHE_LINE};
    struct line_use *use = dict_insert(uses, NULL, KEY_NUMBERS(line.pid, line.line));
    uint64_t bit =
        access->holder.kind == HOLDER_GLOBAL ? 1 : UINT64_C(1) << access->address % CACHE_LINE;
    if (pass == 0) {
        use->has_other_thread |= use->samples++ && use->tid != thread->tid;
        use->tid = thread->tid;
    } else if (use->has_other_thread && use->samples >= SAMPLES_OF_SHARED_LINE &&
               !(use->laid_out & bit)) {
        use->laid_out |= bit;
        lay_out(labeller, line, access);
    }
}

/* Only a line that several threads touched can need its layout. */
static void lay_out_shared_lines(struct labeller *labeller) {
    const struct recording *recording = labeller->recording;
    AUTO(dict_free) line_use_dict uses = {0};
    for (int pass = 0; pass < 2; pass++) {
        vec_for_each (access, &recording->accesses)
            if (access->sample != NO_SAMPLE && access_has_address(access))
                visit(labeller, &uses, pass, access, recording->samples.thread[access->sample]);
        vec_for_each (ahead, &recording->lookaheads)
            for (size_t i = 0; i < ahead->hit_count; i++)
                visit(labeller, &uses, pass, &recording->accesses.items[ahead->first_hit + i],
                      ahead->thread);
    }
}

static void relabel(struct labeller *labeller) {
    for (size_t i = 0; i < labeller->recording->accesses.len; i++)
        label_access(labeller, i);
    __auto_type parts = &labeller->labels.parts;
    size_t old = parts->len;
    lay_out_shared_lines(labeller);
    size_t fresh = parts->len - old;
    if (old && fresh >= old)
        memmove(parts->items, parts->items + old, fresh * sizeof *parts->items);
    parts->len = fresh >= old ? fresh : old;
    data_labels_store(&labeller->labels, labeller->recording);
}

void label_data(struct recording *recording, struct module_symbols **opened,
                const struct resolve_options *options, struct debug_server *server) {
    if (!recording->accesses.len)
        return;
    struct labeller labeller = {recording, opened, options, server,
                                memory_new(recording->modules.len, sizeof(struct data_names *))};
    if (!data_labels_load(&labeller.labels, recording) || options->again)
        relabel(&labeller);
    for (size_t i = 0; i < recording->modules.len; i++)
        if (labeller.names[i])
            data_names_close(labeller.names[i]);
    free((void *)labeller.names);
    map_free(&labeller.touches);
    map_free(&labeller.arrays);
    map_free(&labeller.block_types);
    arena_free(&labeller.arena);
    data_labels_free(&labeller.labels);
    vec_free(&labeller.fields);
}
