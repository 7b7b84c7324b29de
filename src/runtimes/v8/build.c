#include "runtimes/v8/build.h"

#include "base/text.h"
#include "image/layout.h"
#include "image/symbols.h"
#include "runtimes/v8/landmarks.h"

#include <stddef.h>

#define CONSTANT_PREFIX "v8dbg_"
#define MAJOR_SYMBOL "_ZN2v88internal7Version6major_E"
#define MINOR_SYMBOL "_ZN2v88internal7Version6minor_E"
#define SIZES_SYMBOL "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
#define KNOWN_VERSIONS "Node 20, 22, 24, 25 and 26"

// clang-format off
static const struct v8_version versions[] = {
    {.major = 11, .minor = 3, .bytecode_positions = 32, .code_data = 16, .code_size = 56,
     .wasm_code_size = 24, .wasm_code_index = 44},
    {.major = 12, .minor = 4, .bytecode_positions = 24, .code_data = 8, .code_size = 52,
     .wasm_code_size = 24, .wasm_code_index = 44},
    {.major = 13, .minor = 6, .bytecode_positions = 24, .code_data = 8, .code_size = 56,
     .has_maglev_safepoints = true, .wasm_code_size = 32, .wasm_code_index = 56},
    {.major = 14, .minor = 1, .bytecode_positions = 24, .code_data = 8, .code_size = 56,
     .has_breakable_bit = true, .has_maglev_safepoints = true,
     .wasm_code_size = 32, .wasm_code_index = 56},
    {.major = 14, .minor = 6, .bytecode_positions = 24, .code_data = 8, .code_size = 56,
     .has_breakable_bit = true, .has_maglev_safepoints = true,
     .wasm_code_size = 32, .wasm_code_index = 56},
};
// clang-format on

enum {
    MISSING = -1,
    WORD = 8,
    /* Where the source of a regular expression was before V8 had a class for its data. */
    OLD_REGEXP_SOURCE = 24,
    OLD_CODE_FLAGS = 48,
};

#define FIELD(name) offsetof(struct v8_layout, name)

/* The start of each symbol's name; a field's type follows, and differs between versions. Of two
 * rows for one field, a build has one. */
static const struct {
    const char *name;
    size_t field;
} constants[] = {
    {"class_Map__instance_type__", FIELD(map_type)},
    {"FirstNonstringType", FIELD(first_nonstring_type)},
    {"class_String__length__", FIELD(string_length)},
    {"class_SeqOneByteString__chars__", FIELD(string_chars)},
    {"class_ConsString__first__", FIELD(cons_first)},
    {"class_ConsString__second__", FIELD(cons_second)},
    {"class_ThinString__actual__", FIELD(thin_actual)},
    {"class_SlicedString__parent__", FIELD(sliced_parent)},
    {"class_SlicedString__offset__", FIELD(sliced_offset)},
    {"class_ExternalString__resource__", FIELD(external_resource)},
    {"class_JSFunction__shared__", FIELD(closure_shared)},
    {"class_SharedFunctionInfo__name_or_scope_info__", FIELD(shared_name)},
    {"class_SharedFunctionInfo__script__", FIELD(shared_script)},
    {"class_SharedFunctionInfo__script_or_debug_info__", FIELD(shared_script)},
    {"scopeinfo_idx_first_vars", FIELD(scope_variables)},
    {"class_Script__source__", FIELD(script_source)},
    {"class_Script__name__", FIELD(script_name)},
    {"class_Script__wasm_managed_native_module__", FIELD(script_wasm_module)},
    {"class_BytecodeArray__data__", FIELD(bytecode_data)},
    {"class_InstructionStream__instruction_start__", FIELD(stream_header)},
    {"class_RegExpData__source__", FIELD(regexp_source)},
    {"class_Code__flags__", FIELD(code_flags)},
    {"CodeKindFieldMask", FIELD(kind_mask)},
    {"CodeKindBaseline", FIELD(baseline_kind)},
    {"DeoptimizationDataLiteralArrayIndex", FIELD(deopt_literals)},
    {"DeoptimizationDataSharedFunctionInfoIndex", FIELD(deopt_shared)},
    {"DeoptimizationDataWrappedSharedFunctionInfoIndex", FIELD(deopt_shared)},
    {"DeoptimizationDataInliningPositionsIndex", FIELD(deopt_inlinings)},
    {"type_BytecodeArray__", FIELD(bytecode_type)},
    {"type_Code__", FIELD(code_type)},
    {"type_InstructionStream__", FIELD(stream_type)},
    {"type_InterpreterData__", FIELD(interpreter_data_type)},
    {"type_SharedFunctionInfo__", FIELD(shared_type)},
    {"type_SharedFunctionInfoWrapper__", FIELD(shared_wrapper_type)},
    {"type_ScopeInfo__", FIELD(scope_type)},
    {"type_Script__", FIELD(script_type)},
    {"type_JSFunction__", FIELD(closure_type)},
    {"type_WasmModuleObject__", FIELD(wasm_module_type)},
    {"frametype_IrregexpFrame", FIELD(regexp_frame)},
    {"frametype_WasmFrame", FIELD(wasm_frame)},
};

/* The interpreter calls the handler of a bytecode, and afterwards loads the bytecode's array and
 * offset from its frame: call rcx; mov r12, [rbp - 32]; mov r9d, [rbp - 36]. */
static const uint8_t dispatch[] = {0xff, 0xd1, 0x4c, 0x8b, 0x65, 0xe0, 0x44, 0x8b, 0x4d, 0xdc};
/* After its check of the stack, the offset is a constant: mov r12, [rbp - 32]; mov r9d, ... */
static const uint8_t after_stack_check[] = {0x4c, 0x8b, 0x65, 0xe0, 0x41, 0xb9};

static bool begins_with(struct span code, const uint8_t *bytes, size_t size) {
    return code.size >= size && memcmp(code.data, bytes, size) == 0;
}

bool v8_returns_to_interpreter(struct span code) {
    return begins_with(code, dispatch + 2, sizeof dispatch - 2) ||
           begins_with(code, after_stack_check, sizeof after_stack_check);
}

bool v8_is_in(const struct image *image) {
    struct image_symbol symbol;
    return image_find_export(image, MAJOR_SYMBOL, &symbol);
}

/* A variable that starts as 0 has no bytes in the file. */
static int32_t initial_value(const struct image *image, uint64_t address) {
    struct cursor in = cursor_of(image_bytes_at(image, address));
    return (int32_t)cursor_u32(&in);
}

static int32_t exported_value(const struct image *image, const char *name) {
    struct image_symbol symbol;
    return image_find_export(image, name, &symbol) ? initial_value(image, symbol.address) : MISSING;
}

static int32_t *field_of(struct v8_layout *layout, size_t row) {
    return (int32_t *)((char *)layout + constants[row].field);
}

static void read_symbols(struct v8_build *build, const struct image *image) {
    struct image_symbol symbol;
    for (size_t position = 0; image_next_symbol(image, &position, &symbol);) {
        if (text_starts_with(symbol.name, CONSTANT_PREFIX)) {
            for (size_t i = 0; i < ARRAY_LEN(constants); i++)
                if (text_starts_with(symbol.name + strlen(CONSTANT_PREFIX), constants[i].name))
                    *field_of(&build->layout, i) = initial_value(image, symbol.address);
        } else if (strcmp(symbol.name, SIZES_SYMBOL) == 0) {
            struct cursor in = cursor_of(image_bytes_at(image, symbol.address));
            build->bytecode_sizes = cursor_take(&in, symbol.size);
        } else {
            v8_landmarks_add(build, image, &symbol);
        }
    }
    v8_landmarks_sort(build);
}

static bool read_layout(struct v8_build *build, const struct image *image) {
    struct v8_layout *layout = &build->layout;
    for (size_t i = 0; i < ARRAY_LEN(constants); i++)
        *field_of(layout, i) = MISSING;
    layout->regexp_source = OLD_REGEXP_SOURCE;
    layout->code_flags = OLD_CODE_FLAGS;
    layout->shared_wrapper_type = UINT16_MAX;
    read_symbols(build, image);
    for (size_t i = 0; i < ARRAY_LEN(constants); i++)
        if ((uint32_t)*field_of(layout, i) > UINT16_MAX)
            return false;
    return true;
}

static bool has_tables(const struct image *image, uint64_t address) {
    uint64_t start, end;
    return image_function_range((struct image *)image, address, &start, &end);
}

/* The first address with unwind tables, going from `address` up or down within `segment`. */
static uint64_t edge_of_gap(const struct image *image, const struct segment *segment,
                            uint64_t address, int direction) {
    /* Two probes, since one may fall between two functions. */
    for (uint64_t step = 4096; step; step /= 16) {
        for (;; address += (uint64_t)direction * step) {
            uint64_t next = address + (uint64_t)direction * step;
            if (next - segment->address >= segment->size || has_tables(image, next) ||
                (step > 64 && has_tables(image, next + (uint64_t)direction * 64)))
                break;
        }
    }
    return address;
}

/* They are the stretch without tables that holds the interpreter; a stripped file has no symbol for
 * them. */
static bool find_builtins(struct v8_build *build, const struct image *image) {
    const uint64_t stride = 256 << 10; /* far less than their size */
    vec_for_each (segment, image_segments(image)) {
        struct span code = image_code_at(image, segment->address);
        for (uint64_t at = 0; segment->executable && at < code.size; at += stride) {
            if (has_tables(image, segment->address + at))
                continue;
            uint64_t start = edge_of_gap(image, segment, segment->address + at, -1);
            uint64_t end = edge_of_gap(image, segment, segment->address + at, 1) + 1;
            start -= segment->address;
            end -= segment->address;
            if (end <= code.size &&
                memmem(code.data + start, (size_t)(end - start), dispatch, sizeof dispatch)) {
                build->builtins_start = segment->offset + start;
                build->builtins_end = segment->offset + end;
                return true;
            }
            at = end;
        }
    }
    return false;
}

static char *examine(struct v8_build *build, const struct image *image) {
    int32_t major = exported_value(image, MAJOR_SYMBOL);
    int32_t minor = exported_value(image, MINOR_SYMBOL);
    for (size_t i = 0; i < ARRAY_LEN(versions); i++)
        if (versions[i].major == major && versions[i].minor == minor)
            build->version = &versions[i];
    if (image_arch(image)->id != ARCH_X86_64)
        return string_copy("JavaScript has only native frames: Scorch reads V8 on x86-64 alone");
    if (!build->version)
        return string_format("JavaScript has only native frames: Scorch does not know V8 %d.%d, "
                             "only that of " KNOWN_VERSIONS,
                             major, minor);
    int32_t pointer_size = exported_value(image, CONSTANT_PREFIX "TaggedSize");
    if (pointer_size != MISSING && pointer_size != WORD)
        return string_copy("JavaScript has only native frames: this build of V8 compresses its "
                           "pointers, which Scorch does not read");
    if (pointer_size == MISSING || !read_layout(build, image) || !find_builtins(build, image))
        return string_format("JavaScript has only native frames: this build of V8 %d.%d does not "
                             "describe its objects and code as Node's builds do",
                             major, minor);
    struct image_symbol symbol;
    if (image_find_export(image, MAJOR_SYMBOL, &symbol))
        build->version_address = symbol.address;
    return NULL;
}

struct v8_build *v8_build_new(const struct image *image) {
    struct v8_build *build = memory_new(1, sizeof *build);
    build->problem = examine(build, image);
    return build;
}

void v8_build_free(struct v8_build *build) {
    vec_free(&build->landmarks);
    arena_free(&build->names);
    free(build->problem);
    free(build);
}
