#include "track/process/data_space.h"

#include "base/text.h"

enum {
    NAME_COUNT_LIMIT = 1 << 16,
    RED_ZONE = 128, /* below the stack pointer, and in use all the same */
    /* The kernel may merge a thread's stack with the mapping above it. */
    USUAL_STACK_SIZE = 8 << 20,
};

struct data_mapping {
    uint64_t start, end;
    uint64_t to_offset; /* added to an address, it gives the offset in the file */
    const char *path;
};

void mapping_names_free(struct mapping_names *names) {
    dict_free(&names->by_path);
    arena_free(&names->arena);
}

static const char *name_for(struct mapping_names *names, const char *path) {
    if (text_starts_with(path, "//") || text_starts_with(path, "/anon_hugepage"))
        path = "";
    size_t length = mapped_path_length(path);
    if (names->by_path.len >= NAME_COUNT_LIMIT &&
        !dict_find(&names->by_path, key_bytes(path, length))) {
        path = "[one of very many files]";
        length = strlen(path);
    }
    const char **name = dict_insert(&names->by_path, NULL, key_bytes(path, length));
    *name = *name ?: arena_copy(&names->arena, path, length);
    return *name;
}

void data_space_map(struct process *process, struct mapping_names *names,
                    const struct map_event *event) {
    struct data_mapping mapping = {.start = event->start,
                                   .end = event->start + event->size,
                                   .to_offset = event->offset - event->start,
                                   .path = name_for(names, event->path)};
    range_map_put(&process->data, &mapping, sizeof mapping);
}

static bool is_mapped_from(const struct process *process, uint64_t address, const char *path) {
    const struct data_mapping *mapping = range_map_find(&process->data, address);
    return mapping && strcmp(mapping->path, path) == 0;
}

/* How far above the addresses of its symbols the module that `code` maps was loaded. */
static bool find_bias(const struct mapping *code, uint64_t *bias) {
    if (!code->module->image)
        return false;
    vec_for_each (segment, image_segments(code->module->image)) {
        if (!segment->executable || segment->offset + segment->size <= code->offset)
            continue;
        *bias = code->start - code->offset + segment->offset - segment->address;
        return true;
    }
    return false;
}

struct tracked_module *data_space_file_below(const struct process *process, uint64_t address,
                                             uint64_t *own_address) {
    size_t after = vec_upper_bound(&process->space.mappings, start, address);
    const struct mapping *code = after ? &process->space.mappings.items[after - 1] : NULL;
    uint64_t bias;
    if (!code || code->module->kind != MODULE_FILE || !find_bias(code, &bias))
        return NULL;
    *own_address = address - bias;
    return tracked(code->module);
}

/* The kernel reports no unmapping, so the module's code may be gone. Its data counts only while
 * nothing else was mapped there. */
static bool locate_in_module(const struct data_view *view, const struct mapping *code,
                             uint64_t address, struct holder *holder) {
    struct tracked_module *module = tracked(code->module);
    const struct image *image = module->module.image;
    uint64_t bias;
    if (!find_bias(code, &bias))
        return false;
    const segment_vec *segments = image_segments(image);
    uint64_t own = address - bias,
             file_end = vec_last(segments)->address + vec_last(segments)->size;
    if (own < segments->items[0].address || own >= image_memory_end(image) ||
        !is_mapped_from(view->process, own < file_end ? address : bias + file_end - 1,
                        module->path))
        return false;
    *holder = (struct holder){HOLDER_GLOBAL, modules_record(view->modules, module), .offset = own};
    return true;
}

/* A module's data lies on both sides of its code. */
static bool locate_global(const struct data_view *view, uint64_t address, struct holder *holder) {
    const struct address_space *space = &view->process->space;
    size_t after = vec_upper_bound(&space->mappings, start, address);
    for (size_t i = after ? after - 1 : 0; i <= after && i < space->mappings.len; i++)
        if (locate_in_module(view, &space->mappings.items[i], address, holder))
            return true;
    return false;
}

static bool is_on_stack(const struct data_view *view, const struct data_mapping *mapping,
                        uint64_t address) {
    uint64_t top = view->stack_pointer;
    return strcmp(mapping->path, "[stack]") == 0 ||
           (!*mapping->path && mapping->start <= top && top < mapping->end &&
            address + RED_ZONE - top < USUAL_STACK_SIZE);
}

void data_space_locate(const struct data_view *view, uint64_t address, struct holder *holder) {
    const struct data_mapping *mapping = range_map_find(&view->process->data, address);
    if (locate_global(view, address, holder) || !mapping)
        return;
    if (is_on_stack(view, mapping, address)) {
        *holder = (struct holder){HOLDER_STACK, .offset = address};
        return;
    }
    bool is_file = *mapping->path == '/';
    *holder = (struct holder){
        .kind = is_file ? HOLDER_FILE : HOLDER_MAPPING,
        .path = mapping->path,
        .offset = is_file ? address + mapping->to_offset : address - mapping->start,
        .size = mapping->end - mapping->start,
    };
}
