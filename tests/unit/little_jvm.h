/* The memory and the stack of a made-up JVM. A stub was called by compiled code, in which
 * Till.add is inlined into Till.ring; an interpreted Till.open called that. */
#pragma once

#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/frames.h"
#include "track/runtimes/places.h"
#include "unwind/walker.h"

enum {
    MEMORY = 0x100000,
    MEMORY_SIZE = 0x6000,
    STACK = 0x200000,
    STACK_WORDS = 32,

    /* Each blob has 512 bytes of the code cache, and its code starts 256 bytes into those. */
    CODE_CACHE = MEMORY + 0x4000,
    INTERPRETER = CODE_CACHE + 16,
    NMETHOD = INTERPRETER + 512,
    STUB = NMETHOD + 512,
    CODE_OFFSET = 240,
    CALL_STUB_RETURN = CODE_CACHE + 1536,
    COMPILE_ID = NMETHOD + 48,
};

static struct little_jvm {
    uint8_t memory[MEMORY_SIZE];
    uint64_t stack[STACK_WORDS];
    uint64_t pc, fp;
    uint64_t free, exports[LAYOUT_EXPORTS];
    uint64_t version, collections, frame_size_entry, class_name; /* addresses, for tests */
} little;

static void put(uint64_t address, uint64_t value, size_t size) {
    memcpy(little.memory + (address - MEMORY), &value, size);
}

static void put_bytes(uint64_t address, const void *bytes, size_t size) {
    memcpy(little.memory + (address - MEMORY), bytes, size);
}

static uint64_t add_bytes(const void *bytes, size_t size) {
    uint64_t address = little.free;
    put_bytes(address, bytes, size);
    little.free += (size + 7) / 8 * 8;
    return address;
}

#define ADD_WORDS(...) add_bytes((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static uint64_t add_text(const char *text) {
    return add_bytes(text, strlen(text) + 1);
}

static uint64_t add_symbol(const char *text) {
    uint64_t symbol = ADD_WORDS(strlen(text));
    add_text(text);
    return symbol;
}

static uint64_t add_method(uint64_t pool, uint64_t name, uint8_t first_line) {
    uint64_t const_method = ADD_WORDS(pool, 1, 8, name);
    /* Eight bytecodes, of which the last four are on the next line. */
    add_bytes((uint8_t[]){[8] = 0xff, 0, (uint8_t)(2 * first_line), 4 << 3 | 1, 0}, 13);
    return ADD_WORDS(const_method);
}

static void put_blob(uint64_t blob, const char *name, uint64_t frame_words, const char *code,
                     size_t size) {
    put(blob - 8, 1, 1);
    put(blob, add_text(name), 8);
    put(blob + 8, 496, 4);
    put(blob + 12, frame_words, 4);
    put(blob + 16, CODE_OFFSET + 64, 4);
    put(blob + 24, blob + CODE_OFFSET, 8);
    put_bytes(blob + CODE_OFFSET, code, size);
}

static void put_nmethod(uint64_t ring, uint64_t add) {
    /* push rbp; sub rsp, 16; call; add rsp, 16; pop rbp; ret */
    put_blob(NMETHOD, "nmethod", 4, "\x55\x48\x83\xec\x10\xe8\0\2\0\0\x48\x83\xc4\x10\x5d\xc3", 16);
    put(NMETHOD + 40, ring, 8);
    put(COMPILE_ID, 7, 4);
    put(NMETHOD + 56, 320, 4);
    put(NMETHOD + 60, CODE_OFFSET + 32, 4);
    put(NMETHOD + 64, NMETHOD + CODE_OFFSET + 40, 8);
    put(NMETHOD + 72, 352, 4);
    put(NMETHOD + 76, 360, 4);
    put(NMETHOD + 80, NMETHOD + 336, 8);
    put_bytes(NMETHOD + 320, (uint64_t[]){ring, add}, 16);
    put_bytes(NMETHOD + 336, (uint8_t[]){0, 0, 1, 6, 1, 2, 1}, 7);
    put_bytes(NMETHOD + 352, (uint32_t[]){10, 4}, 8);
}

struct little_entry {
    const char *class, *name, *type;
    uint64_t place; /* an offset; or without a type, an address or the size of the class */
};

/* It has the fields of all releases, so that any version can be read. */
static const struct little_entry little_fields[] = {
    {"GrowableArrayBase", "_len", "int", 0},
    {"GrowableArray<int>", "_data", "int*", 8},
    {"CollectedHeap", "_total_collections", "unsigned int", 0},
    {"CodeHeap", "_memory", "VirtualSpace", 0},
    {"CodeHeap", "_segmap", "VirtualSpace", 16},
    {"CodeHeap", "_log2_segment_size", "int", 24},
    {"VirtualSpace", "_low", "char*", 0},
    {"VirtualSpace", "_high_boundary", "char*", 8},
    {"HeapBlock::Header", "_used", "bool", 8},
    {"CodeBlob", "_frame_size", "int", 12},
    {"CodeBlob", "_name", "const char*", 0},
    {"CodeBlob", "_size", "int", 8},
    {"CodeBlob", "_data_offset", "int", 16},
    {"CodeBlob", "_code_offset", "int", 20},
    {"CodeBlob", "_code_begin", "address", 24},
    {"CodeBlob", "_mutable_data", "address", 80},
    {"CodeBlob", "_mutable_data_size", "int", 32},
    {"CodeBlob", "_relocation_size", "int", 36},
    {"nmethod", "_method", "Method*", 40},
    {"nmethod", "_compile_id", "int", 48},
    {"nmethod", "_orig_pc_offset", "int", 52},
    {"nmethod", "_metadata_offset", "int", 56},
    {"nmethod", "_stub_offset", "int", 60},
    {"CompiledMethod", "_deopt_handler_begin", "address", 64},
    {"nmethod", "_deopt_handler_offset", "int", 60},
    {"nmethod", "_scopes_pcs_offset", "int", 72},
    {"nmethod", "_dependencies_offset", "int", 76},
    {"nmethod", "_scopes_data_offset", "int", 76},
    {"CompiledMethod", "_scopes_data_begin", "address", 80},
    {"nmethod", "_immutable_data", "address", 24},
    {"nmethod", "_immutable_data_size", "int", 8},
    {"PcDesc", "_pc_offset", "int", 0},
    {"PcDesc", "_scope_decode_offset", "int", 4},
    {"Method", "_constMethod", "ConstMethod*", 0},
    {"ConstMethod", "_constants", "ConstantPool*", 0},
    {"ConstMethod", "_flags", "u2", 8},
    {"ConstMethod", "_code_size", "u2", 16},
    {"ConstMethod", "_name_index", "u2", 24},
    {"ConstantPool", "_pool_holder", "InstanceKlass*", 0},
    {"ConstantPool", "_source_file_name_index", "u2", 8},
    {"Klass", "_name", "Symbol*", 0},
    {"Symbol", "_length", "u2", 0},
    {"Symbol", "_body", "u1", 8},
};

static const struct little_entry little_sizes[] = {
    {"HeapBlock", "", NULL, 16},   {"nmethod", "", NULL, 88},      {"PcDesc", "", NULL, 8},
    {"ConstMethod", "", NULL, 32}, {"ConstantPool", "", NULL, 16},
};

/* Returns where the table goes on. */
static uint64_t put_entries(uint64_t at, const struct little_entry *entries, size_t count) {
    for (const struct little_entry *entry = entries; entry < entries + count; entry++, at += 40)
        put_bytes(at,
                  (uint64_t[]){add_text(entry->class), add_text(entry->name),
                               add_text(entry->type ?: ""), !entry->type, entry->place},
                  40);
    return at;
}

static void put_tables(void) {
    uint8_t map[32];
    for (size_t i = 0; i < sizeof map; i++)
        map[i] = i % 8;
    uint64_t heap = ADD_WORDS(CODE_CACHE, CODE_CACHE + 2048, add_bytes(map, sizeof map), 6);
    uint64_t heaps = ADD_WORDS(heap);
    heaps = ADD_WORDS(1, heaps);
    little.version = ADD_WORDS(17);
    little.collections = ADD_WORDS(0);
    const struct little_entry variables[] = {
        {"CodeCache", "_heaps", NULL, ADD_WORDS(heaps)},
        {"CodeCache", "_low_bound", NULL, ADD_WORDS(CODE_CACHE)},
        {"CodeCache", "_high_bound", NULL, ADD_WORDS(CODE_CACHE + 2048)},
        {"StubRoutines", "_call_stub_return_address", NULL, ADD_WORDS(CALL_STUB_RETURN)},
        {"Universe", "_collectedHeap", NULL, ADD_WORDS(little.collections)},
        {"Abstract_VM_Version", "_vm_major_version", NULL, little.version},
        {"Abstract_VM_Version", "_vm_security_version", NULL, little.version},
    };
    uint64_t structs = MEMORY + 0x3000, types = MEMORY + 0x3c00;
    little.frame_size_entry = structs + 9 * 40;
    put_entries(put_entries(structs, little_fields, ARRAY_LEN(little_fields)), variables,
                ARRAY_LEN(variables));
    put_entries(types, little_sizes, ARRAY_LEN(little_sizes));
    const uint64_t values[LAYOUT_EXPORTS] = {structs, 40, 0, 8, 16, 24, 32, 32, types, 40, 0, 32};
    for (size_t i = 0; i < LAYOUT_EXPORTS; i++)
        little.exports[i] = ADD_WORDS(values[i]);
}

static void little_jvm_make(void) {
    little = (struct little_jvm){.free = MEMORY};
    little.class_name = add_symbol("com/shop/Till");
    uint64_t class = ADD_WORDS(little.class_name);
    uint64_t names[] = {add_symbol("Till.java"), add_symbol("open"), add_symbol("ring"),
                        add_symbol("add")};
    uint64_t pool = ADD_WORDS(class, 1, 0, names[0], names[1], names[2], names[3]);
    uint64_t open = add_method(pool, 2, 10), open_bytecodes = open - 16;
    uint64_t ring = add_method(pool, 3, 20);
    put_nmethod(ring, add_method(pool, 4, 30));
    put_blob(INTERPRETER, "Interpreter", 0, "\x41\xff\x24\xda", 4); /* jmp [r10 + rbx * 8] */
    put_blob(STUB, "StubRoutines", 0, "\x53\x5b\xc3", 3);           /* push rbx; pop rbx; ret */
    put_tables();

    uint64_t *stack = little.stack;
    little.pc = STUB + CODE_OFFSET + 1;
    stack[1] = NMETHOD + CODE_OFFSET + 10;
    stack[4] = STACK + 8 * 16;
    stack[5] = INTERPRETER + CODE_OFFSET;
    stack[16 - 8] = open_bytecodes + 4;
    stack[16 - 3] = open;
    stack[16 - 1] = STACK + 8 * 18;
    stack[16] = STACK + 8 * 20;
    stack[17] = CALL_STUB_RETURN;
}

static size_t read_little_memory(uint32_t tid, uint64_t address, void *bytes, size_t size) {
    struct cursor in = cursor_at((struct span){little.memory, MEMORY_SIZE}, address - MEMORY);
    struct span part = cursor_take(&in, size);
    if (part.size)
        memcpy(bytes, part.data, part.size);
    return part.size;
}

/* Scorch's side of it. */
struct little_reader {
    struct origin origin;
    struct modules modules;
    struct process process;
    struct tracked_module functions;
    struct runtime runtime;
    struct jvm jvm;
    struct frame frames[16];
};

static enum layout_result little_reader_open(struct little_reader *reader) {
    static const struct origin_operations operations = {.read_memory = read_little_memory};
    *reader = (struct little_reader){
        .origin = {.operations = &operations},
        .modules = {.origin = &reader->origin},
        .functions = {.places = runtime_places_new()},
        .runtime = {.process = &reader->process,
                    .modules = &reader->modules,
                    .functions = &reader->functions},
        .jvm = {.runtime = &reader->runtime},
    };
    enum layout_result result = layout_read(&reader->runtime, little.exports, &reader->jvm.layout);
    if (result == LAYOUT_READ)
        code_cache_open(&reader->jvm);
    return result;
}

static void little_reader_close(struct little_reader *reader) {
    jvm_free(&reader->jvm);
    runtime_places_free(reader->functions.places);
}

static enum hook_result step_little(void *jvm, struct walker *walker, struct hook_frames *frames) {
    bool is_estimate;
    return code_cache_holds(jvm, walker->pc) ? frames_step(jvm, walker, frames, &is_estimate)
                                             : HOOK_DECLINED;
}

/* For a sample at `time`, which is read a millisecond later. The native caller of the call stub is
 * in no mapping, so a walk that gets there ends for lack of tables. */
static struct walk little_reader_walk(struct little_reader *reader, uint64_t time) {
    const struct unwind_hook hook = {.step = step_little, .context = &reader->jvm};
    struct capture capture = {
        .arch = arch_by_name("x86_64"),
        .pc = little.pc,
        .registers = {[6] = little.fp, [7] = STACK},
        .known = 0xffff,
        .stack = {(const uint8_t *)little.stack, sizeof little.stack},
        .hook = &hook,
    };
    jvm_begin_sample(&reader->jvm, time, time + MILLISECOND);
    struct rule_cache *cache = rule_cache_new();
    struct walk walk = unwind(&capture, &(struct address_space){0}, cache, reader->frames,
                              ARRAY_LEN(reader->frames));
    rule_cache_free(cache);
    return walk;
}
