/* The readers of V8's frames and objects. They get a small process with one frame of each kind,
 * which the input damages: each four bytes of it change one word, or have the stack walked once
 * more. */
#include "image/layout.h"
#include "runtimes/v8/build.h"
#include "runtimes/v8/v8.h"
#include "track/runtimes/places.h"

#include <errno.h>

enum {
    BASE = 0x40000, /* of the process's memory */
    WORDS = 1024,
    STACK_WORDS = 64, /* come first */
    WALK_LIMIT = 4,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* An origin's read_memory has no context. */
static uint64_t memory[WORDS];
static size_t used;

static size_t read_memory(uint32_t tid, uint64_t address, void *bytes, size_t size) {
    if (address - BASE >= sizeof memory)
        return 0;
    size_t left = sizeof memory - (size_t)(address - BASE);
    memset(bytes, 0, size);
    memcpy(bytes, (uint8_t *)memory + (address - BASE), size < left ? size : left);
    return size;
}

static uint64_t *word_at(uint64_t address) {
    return &memory[(address - BASE) / 8];
}

static uint64_t place(const uint64_t *words, size_t size) {
    used = (used + 3) / 4 * 4;
    memcpy(memory + used, words, size);
    used += size / 8;
    return BASE + used * 8 - size;
}

#define RAW(...) place((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
#define INT(value) ((uint64_t)(value) << 32)
#define OBJECT(type, ...) (RAW(map_of(type), __VA_ARGS__) + 1)

static uint64_t map_of(int32_t type) {
    return RAW(0, INT(type) | INT(1 << 16)) + 1;
}

/* Its instructions push the frame pointer, set it, call, and return. A safepoint follows them. */
static uint64_t add_code(const struct v8_layout *types, uint64_t data, uint64_t table, int kind) {
    uint64_t stream =
        OBJECT(types->stream_type, 0, 0, 40, 0xe8e5894855, 0xc3c900, INT(1), 0x91, 0x0f0109);
    *word_at(stream + 8) =
        OBJECT(types->code_type, data, table, 0, stream, stream + 31, (uint64_t)kind, 16);
    return stream + 31 + 9;
}

static uint64_t add_wasm(const struct v8_layout *types, uint64_t name, uint64_t *instance) {
    uint64_t start = RAW(0, 0), bytes = RAW(0x016d736100, 0x01656d616e040b00, 0x6601000104);
    uint64_t code = RAW(0, start, 0, 0, 16, 0, 0, 0), node = RAW(0, 0, 0, 0, start, code);
    uint64_t native = RAW(0, node, node, node, 1, 0, 0, RAW(bytes, 21));
    *word_at(code) = *word_at(node + 8) = native;
    uint64_t managed = OBJECT(types->scope_type, RAW(RAW(native)));
    uint64_t script = OBJECT(types->script_type, 0, name, 0, 0, 0, 0, 0, 0, 0, managed);
    *instance = OBJECT(types->scope_type, OBJECT(types->wasm_module_type, script));
    return start + 8;
}

/* Fills `memory`, and returns the sampled instruction. */
static uint64_t build_process(const struct v8_layout *types) {
    const int32_t array = 26, one_byte = 8, cons = 1, sliced = 3;
    memset(memory, 0, sizeof memory);
    used = STACK_WORDS;
    uint64_t name = OBJECT(one_byte, INT(14), 0x2f2f2f3a656c6966, 0x0a0d61303225);
    uint64_t wide = OBJECT(0, INT(4), 0x2028000adcb3d835);
    uint64_t source = OBJECT(cons, INT(6), name, OBJECT(sliced, INT(2), wide, INT(1)));
    uint64_t script = OBJECT(types->script_type, source, name, 0, 0, 0, 0, 0, INT(1));
    uint64_t scope = OBJECT(types->scope_type, 0, 0, 0, INT(1), INT(3), wide, 0, name);
    uint64_t positions = OBJECT(array, INT(4), 0x04080404);
    uint64_t bytecode = OBJECT(types->bytecode_type, INT(8), 0, positions, 0, 0, 0, 0, 0x04040400);
    uint64_t shared = OBJECT(types->shared_type, bytecode, scope, 0, script, 0, INT(1));
    uint64_t closure = OBJECT(types->closure_type, 0, 0, shared);
    uint64_t translations = OBJECT(array, INT(16), 0x000001020200000e, 0x0000000001000000);
    uint64_t data = OBJECT(array, INT(10), translations, OBJECT(array, INT(1), shared | 2),
                           OBJECT(types->shared_wrapper_type, shared), OBJECT(array, INT(16), 4, 0),
                           INT(14), 0, 0, 0, 0, 0);
    uint64_t regexp = add_code(types, 0, 0, 5), instance, wasm = add_wasm(types, name, &instance);
    uint64_t regexp_data = OBJECT(array, 0, name, 0, 0, *word_at(regexp - 9 - 24));
    const struct {
        uint64_t pc, mark, closure;
    } frames[] = {
        {add_code(types, data, positions, 2), closure, closure},
        {add_code(types, data, positions, 1), closure, closure},
        {add_code(types, bytecode, OBJECT(array, INT(4), 0x02020209), 0), closure, closure},
        {regexp, 2 * (uint64_t)types->regexp_frame, 0},
        {RAW(0xdc4d8b44e0658b4c, 0), closure, closure}, /* the interpreter */
        {wasm, 2 * (uint64_t)types->wasm_frame, instance},
    };
    for (size_t i = 0; i < ARRAY_LEN(frames); i++) {
        uint64_t next = i + 1 < ARRAY_LEN(frames) ? frames[i + 1].pc : 0;
        memcpy(memory + 8 * i,
               (uint64_t[]){regexp_data, INT(64), bytecode, 0, frames[i].closure, frames[i].mark,
                            BASE + 64 * i + 112, next},
               64);
    }
    return frames[0].pc - 9;
}

static void damage(uint64_t *word, uint8_t how, uint8_t value) {
    unsigned shift = how / 4 % 8 * 8U;
    if (how % 4 == 0)
        *word = memory[(value + how * 64U) % used];
    else if (how % 4 == 1)
        *word = INT((int8_t)value) << how / 4 % 32;
    else
        *word = (*word & ~(UINT64_C(0xff) << shift)) | (uint64_t)value << shift;
}

static struct v8_build make_build(void) {
    static const uint8_t sizes[] = {1, 1, 1, 1, 2, 0, 1, 1, 1, 1, 3, 9, 1, 1, 1, 1, 5, 255};
    // clang-format off
    static const struct v8_version version = {
        .bytecode_positions = 24, .code_data = 8, .code_size = 56, .has_maglev_safepoints = true,
        .wasm_code_size = 32, .wasm_code_index = 56};
    return (struct v8_build){
        .version = &version, .bytecode_sizes = {sizes, sizeof sizes},
        .layout = {
            .map_type = 12, .first_nonstring_type = 16, .string_length = 12, .string_chars = 16,
            .cons_first = 16, .cons_second = 24, .thin_actual = 16, .sliced_parent = 16,
            .sliced_offset = 24, .external_resource = 16, .closure_shared = 24, .shared_name = 16,
            .shared_script = 32, .scope_variables = 5, .script_source = 8, .script_name = 16,
            .script_wasm_module = 80, .bytecode_data = 64, .stream_header = 32, .regexp_source = 16,
            .code_flags = 48, .kind_mask = 15, .deopt_literals = 1, .deopt_shared = 2,
            .deopt_inlinings = 3, .bytecode_type = 16, .code_type = 17, .stream_type = 18,
            .interpreter_data_type = 19, .shared_type = 20, .shared_wrapper_type = 21,
            .scope_type = 22, .script_type = 23, .closure_type = 24, .wasm_module_type = 25,
            .regexp_frame = 3, .wasm_frame = 4}};
    // clang-format on
}

static void walk(struct runtime *runtime, const struct address_space *space,
                 struct rule_cache *rules, const struct capture *taken) {
    struct frame frames[16];
    runtime_vec runtimes = {.items = &runtime, .len = 1};
    struct sample_stack stack = {
        .sample = &(struct perf_sample){0}, .runtimes = &runtimes, .frames = frames};
    struct capture capture = *taken;
    capture.hook = &(struct unwind_hook){.step = runtimes_step, .context = &stack};
    stack.walk = unwind(&capture, space, rules, frames, ARRAY_LEN(frames));
    if (stack.walk.count - 1 >= ARRAY_LEN(frames))
        abort();
    runtime->type->finish_stack(runtime, &stack);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct origin_operations operations = {.read_memory = read_memory};
    struct v8_build build = make_build();
    struct tracked_module jit = {.module.kind = MODULE_ANONYMOUS};
    struct tracked_module file = {0}, functions = {.places = runtime_places_new()};
    struct address_space space = {0};
    address_space_map(&space, (struct mapping){BASE, BASE + sizeof memory, BASE, &jit.module});
    struct runtime runtime = {
        .type = &v8_runtime,
        .study = &build,
        .process = &(struct process){0},
        .module = &file,
        .modules = &(struct modules){.origin = &(struct origin){.operations = &operations}},
        .functions = &functions};
    runtime.state = v8_runtime.open(&runtime, NULL);

    const struct arch *arch = arch_by_name("x86_64");
    struct rule_cache *rules = rule_cache_new();
    struct capture capture = {.arch = arch,
                              .pc = build_process(&build.layout) + (size + 4) % 12,
                              .known = UINT16_MAX,
                              .stack = {(const uint8_t *)memory, STACK_WORDS * sizeof *memory}};
    capture.registers[arch->sp] = BASE;
    capture.registers[arch->fp] = BASE + 48;
    errno = 0;
    size_t walks = 0;
    for (struct cursor in = cursor_of((struct span){data, size}); in.left >= 4;) {
        uint16_t index = cursor_u16(&in);
        uint8_t how = cursor_u8(&in), value = cursor_u8(&in);
        if (index >> 12 == 15 && walks++ < WALK_LIMIT)
            walk(&runtime, &space, rules, &capture);
        else
            damage(&memory[index % used], how, value);
    }
    walk(&runtime, &space, rules, &capture);

    v8_runtime.close(&runtime);
    rule_cache_free(rules);
    runtime_places_free(functions.places);
    address_space_free(&space);
    return 0;
}
