#include "runtimes/v8/wasm.h"

#include "base/clock.h"

#define RETRY_AFTER (100 * MILLISECOND)

enum {
    INSTANCE_WORDS = 40,
    OBJECT_WORDS = 8,
    MODULE_WORDS = 96,
    FOREIGN_ADDRESS = 8,

    /* A WasmCode begins with its NativeModule and its instructions. */
    CODE_START = 8,
    /* The head of a std::map and each node have a colour, a parent and two children. */
    NODE_PARENT = 8,
    NODE_LEFT = 16,
    NODE_RIGHT = 24,
    NODE_KEY = 32,
    NODE_VALUE = 40,
    HEAD_SIZE = 40,
    TREE_DEPTH_LIMIT = 64,
    NEW_CODE_LIMIT = 4096,

    MAGIC = 0x6d736100,
    SECTION_LIMIT = 256,
    CUSTOM_SECTION = 0,
    FUNCTION_NAMES = 1,
    NAMES_LIMIT = 32 << 20,
    MEMORY_LIMIT = 64 << 20,
};

struct wasm_module {
    uint64_t native; /* the NativeModule, or 0 if it was not found */
    uint64_t read_at;
    struct v8_trail trail;
    char *file;
    struct buffer names; /* the section of that name */
    struct map name_at;  /* by the index of a function: where in `names` */
};

struct wasm_place {
    struct v8_trail trail;
    uint64_t checked;
    struct frame frame;
};

static void free_module(struct wasm_module *module) {
    free(module->file);
    buffer_free(&module->names);
    map_free(&module->name_at);
    free(module);
}

void v8_wasm_free(struct v8_wasm *wasm) {
    for (struct map_entry *entry = NULL; (entry = map_next(&wasm->modules, entry));)
        free_module(entry->pointer);
    for (struct map_entry *entry = NULL; (entry = map_next(&wasm->found, entry));)
        free(entry->pointer);
    map_free(&wasm->modules);
    map_free(&wasm->found);
    wasm->bytes = 0;
}

static uint64_t field_of_type(const struct v8_heap *heap, uint64_t object, int64_t words,
                              int32_t type, struct v8_trail *trail) {
    for (int64_t i = 1; v8_is_object(object) && i < words; i++)
        if (v8_type(heap, v8_field(heap, object, i * V8_WORD)) == type)
            return v8_follow(heap, object, i * V8_WORD, trail);
    return 0;
}

/* From Node 22 on, frames have a part of the instance, which points to the rest. */
static uint64_t script_of(const struct v8_heap *heap, uint64_t instance, struct v8_trail *trail) {
    const struct v8_layout *layout = heap->layout;
    uint64_t module =
        field_of_type(heap, instance, INSTANCE_WORDS, layout->wasm_module_type, trail);
    for (int64_t i = 1; !module && i < INSTANCE_WORDS; i++) {
        module = field_of_type(heap, v8_field(heap, instance, i * V8_WORD), OBJECT_WORDS,
                               layout->wasm_module_type, NULL);
        if (module)
            v8_follow(heap, instance, i * V8_WORD, trail);
    }
    return field_of_type(heap, module, OBJECT_WORDS, layout->script_type, trail);
}

static bool is_code_of(const struct v8_heap *heap, uint64_t code, uint64_t native) {
    return code && v8_word_at(heap, code) == native;
}

/* Where a NativeModule has the map of its code by address, or 0. A vector of the code that has yet
 * to be put there follows. Either may be empty. */
static uint64_t find_code_map(const struct v8_heap *heap, uint64_t native) {
    uint64_t words[MODULE_WORDS];
    if (!native || !runtime_read(heap->runtime, native, words, sizeof words))
        return 0;
    for (size_t i = 0; i + HEAD_SIZE / V8_WORD < MODULE_WORDS; i++) {
        uint64_t head = native + i * V8_WORD, root = words[i + NODE_PARENT / V8_WORD];
        bool is_empty = !root && words[i + NODE_LEFT / V8_WORD] == head;
        if (is_empty ? is_code_of(heap, v8_word_at(heap, words[i + HEAD_SIZE / V8_WORD]), native)
                     : root && v8_word_at(heap, root + NODE_PARENT) == head &&
                           is_code_of(heap, v8_word_at(heap, root + NODE_VALUE), native))
            return head;
    }
    return 0;
}

/* The script holds a small object, one of whose words points to a shared_ptr. */
static uint64_t native_module_of(const struct v8_heap *heap, uint64_t script,
                                 struct v8_trail *trail) {
    uint64_t managed = v8_field(heap, script, heap->layout->script_wasm_module);
    uint64_t holder = v8_follow(heap, managed, FOREIGN_ADDRESS, trail);
    for (uint64_t i = 0; holder && i < OBJECT_WORDS; i++) {
        uint64_t native = v8_word_at(heap, v8_word_at(heap, holder + i * V8_WORD));
        if (find_code_map(heap, native))
            return native;
    }
    return 0;
}

static void index_names(struct wasm_module *module) {
    struct cursor in = cursor_of(buffer_span(&module->names));
    while (in.left) {
        uint8_t kind = cursor_u8(&in);
        struct cursor list = cursor_of(cursor_blob(&in));
        for (cursor_uleb(&list); kind == FUNCTION_NAMES && list.left; cursor_blob(&list)) {
            uint32_t index = (uint32_t)cursor_uleb(&list);
            if (!list.failed)
                map_insert(&module->name_at, index, NULL)->value =
                    (uint64_t)(list.at - module->names.items);
        }
    }
}

/* A module is 8 bytes, then sections: a kind, a size, and in a custom one first its name. */
static void read_names(const struct v8_heap *heap, uint64_t bytes, uint64_t size,
                       struct wasm_module *module) {
    static const char title[] = "\4name";
    uint64_t at = 8;
    for (size_t i = 0; i < SECTION_LIMIT && at < size; i++) {
        uint8_t head[16] = {0};
        size_t wanted = size - at < sizeof head ? (size_t)(size - at) : sizeof head;
        if (!runtime_read(heap->runtime, bytes + at, head, wanted))
            return;
        struct cursor in = cursor_of((struct span){head, sizeof head});
        uint8_t kind = cursor_u8(&in);
        uint64_t length = (uint32_t)cursor_uleb(&in);
        at += sizeof head - in.left;
        if (kind == CUSTOM_SECTION && in.left >= strlen(title) && length > strlen(title) &&
            length <= NAMES_LIMIT && memcmp(in.at, title, strlen(title)) == 0) {
            vec_resize(&module->names, (size_t)length - strlen(title));
            if (runtime_read(heap->runtime, bytes + at + strlen(title), module->names.items,
                             module->names.len))
                index_names(module);
            return;
        }
        at += length;
    }
}

static struct wasm_module *read_module(const struct v8_heap *heap, uint64_t instance) {
    struct wasm_module *module = memory_new(1, sizeof *module);
    module->read_at = clock_now();
    uint64_t script = script_of(heap, instance, &module->trail);
    module->native = native_module_of(heap, script, &module->trail);
    struct buffer file = {0};
    v8_string_text(heap, v8_field(heap, script, heap->layout->script_name), &file);
    module->file = buffer_take_string(&file);
    /* One of its words points to the address and the size of the module's bytes. */
    for (uint64_t i = 0; module->native && i < MODULE_WORDS; i++) {
        uint64_t vector = v8_word_at(heap, module->native + i * V8_WORD);
        uint64_t bytes = v8_word_at(heap, vector);
        if ((uint32_t)v8_word_at(heap, bytes) == MAGIC) {
            read_names(heap, bytes, v8_word_at(heap, vector + V8_WORD), module);
            break;
        }
    }
    return module;
}

static struct wasm_module *module_of(struct v8_wasm *wasm, const struct v8_heap *heap,
                                     uint64_t instance) {
    struct wasm_module *module = map_pointer(&wasm->modules, instance);
    if (module && (module->native ? v8_trail_holds(heap, &module->trail)
                                  : clock_now() < module->read_at + RETRY_AFTER))
        return module;
    if (module)
        free_module(module);
    module = map_insert(&wasm->modules, instance, NULL)->pointer = read_module(heap, instance);
    wasm->bytes += 1024 + module->names.cap + module->name_at.cap * sizeof(struct map_entry);
    return module;
}

static bool holds(const struct v8_heap *heap, uint64_t code, uint64_t address) {
    uint32_t size = (uint32_t)v8_word_at(heap, code + heap->build->version->wasm_code_size);
    return code && address - v8_word_at(heap, code + CODE_START) < size;
}

static uint64_t find_code(const struct v8_heap *heap, uint64_t native, uint64_t address) {
    uint64_t head = find_code_map(heap, native), code = 0;
    if (!head)
        return 0;
    uint64_t node = v8_word_at(heap, head + NODE_PARENT);
    for (size_t depth = 0; node && depth < TREE_DEPTH_LIMIT; depth++) {
        bool is_below = v8_word_at(heap, node + NODE_KEY) <= address;
        code = is_below ? v8_word_at(heap, node + NODE_VALUE) : code;
        node = v8_word_at(heap, node + (is_below ? NODE_RIGHT : NODE_LEFT));
    }
    uint64_t first = v8_word_at(heap, head + HEAD_SIZE);
    uint64_t at = v8_word_at(heap, head + HEAD_SIZE + V8_WORD);
    for (size_t tried = 0; !holds(heap, code, address); tried++) {
        if (at <= first || tried == NEW_CODE_LIMIT)
            return 0;
        code = v8_word_at(heap, at -= V8_WORD);
    }
    return is_code_of(heap, code, native) ? code : 0;
}

static char *name_of(const struct wasm_module *module, uint32_t index) {
    const struct map_entry *entry = map_find(&module->name_at, index);
    struct cursor in = cursor_at(buffer_span(&module->names), entry ? entry->value : UINT64_MAX);
    struct span name = cursor_blob(&in);
    return name.size ? string_copy_n((const char *)name.data, name.size)
                     : string_format("wasm-function[%u]", index);
}

static bool read_place(struct v8_wasm *wasm, const struct v8_heap *heap, uint64_t instance,
                       uint64_t address, struct wasm_place *place) {
    const struct wasm_module *module = module_of(wasm, heap, instance);
    uint64_t code = find_code(heap, module->native, address);
    if (!code)
        return false;
    /* With its lowest bit set, the address of a C++ object reads as that of one in the heap. */
    v8_follow(heap, code + 1, 0, &place->trail);
    v8_follow(heap, code + 1, CODE_START, &place->trail);
    int32_t index =
        (int32_t)v8_follow(heap, code + 1, heap->build->version->wasm_code_index, &place->trail);
    if (index < 0)
        return false;
    AUTO_FREE char *name = name_of(module, (uint32_t)index);
    place->frame =
        runtime_frame(heap->runtime, (struct runtime_place){.name = name, .file = module->file});
    return true;
}

bool v8_wasm_find(struct v8_wasm *wasm, const struct v8_cache *cache, uint64_t instance,
                  uint64_t address, struct frame *frame) {
    if (wasm->bytes > MEMORY_LIMIT)
        v8_wasm_free(wasm);
    struct wasm_place *known = map_pointer(&wasm->found, address), read = {.checked = clock_now()};
    if (known && known->checked < cache->time && v8_trail_holds(&cache->heap, &known->trail))
        known->checked = read.checked;
    if (known && known->checked >= cache->time) {
        *frame = known->frame;
        return true;
    }
    if (!v8_is_object(instance) || address == MAP_NO_KEY ||
        !read_place(wasm, &cache->heap, instance, address, &read))
        return false;
    wasm->bytes += known ? 0 : sizeof read + 2 * sizeof(struct map_entry);
    free(known);
    map_insert(&wasm->found, address, NULL)->pointer = memory_copy(&read, sizeof read);
    *frame = read.frame;
    return true;
}
