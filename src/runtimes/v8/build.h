/* What one file with V8 in it tells about that V8. Node exports most of the layout of V8's objects
 * as constants named v8dbg_*; the rest is known here for each version that was tested. */
#pragma once

#include "base/arena.h"
#include "image/image.h"

/* Offsets of fields, indexes of array items and numbers of types, as V8 names them. */
struct v8_layout {
    int32_t map_type, first_nonstring_type, string_length, string_chars;
    int32_t cons_first, cons_second, thin_actual, sliced_parent, sliced_offset, external_resource;
    int32_t closure_shared, shared_name, shared_script, scope_variables;
    int32_t script_source, script_name, script_wasm_module;
    int32_t bytecode_data, stream_header, regexp_source;
    int32_t code_flags, kind_mask, baseline_kind;
    int32_t deopt_literals, deopt_shared, deopt_inlinings;

    int32_t bytecode_type, code_type, stream_type, interpreter_data_type;
    int32_t shared_type, shared_wrapper_type, scope_type, script_type, closure_type;
    int32_t wasm_module_type;
    int32_t regexp_frame, wasm_frame;
};

/* What V8 does not publish. */
struct v8_version {
    int32_t major, minor;
    uint8_t bytecode_positions;
    uint8_t code_data; /* its deoptimisation data or bytecode; its table of positions follows */
    uint8_t code_size;
    bool has_breakable_bit;     /* in each entry of a table of positions */
    bool has_maglev_safepoints; /* as safepoints.h reads them */
    uint8_t wasm_code_size, wasm_code_index;
};

enum v8_landmark_kind {
    V8_BUILTIN, /* a function of JavaScript's standard library */
    V8_COMPILING,
    V8_COLLECTING,
    V8_COLLECTING_OLD, /* in a cycle that may free or move code */
    V8_COMPACTING,     /* the pause that ends such a cycle */
};

/* Native code that stands for something that a JavaScript programmer knows by name. */
struct v8_landmark {
    uint64_t start, end; /* offsets in the file */
    enum v8_landmark_kind kind;
    const char *name;
};

struct v8_build {
    char *problem; /* why its frames cannot be read, as a sentence; or NULL */
    const struct v8_version *version;
    struct v8_layout layout;
    uint64_t version_address;
    /* The offsets in the file of the builtins: V8's interpreter and the helpers that generated code
     * calls. They have no unwind tables. */
    uint64_t builtins_start, builtins_end;
    struct span bytecode_sizes;        /* by operand scale and opcode; empty if stripped */
    VEC(struct v8_landmark) landmarks; /* sorted */
    bool shows_collections;            /* there are landmarks for them */
    struct arena names;
};

bool v8_is_in(const struct image *image);
/* Borrows from `image`. */
struct v8_build *v8_build_new(const struct image *image);
void v8_build_free(struct v8_build *build);

/* Whether a return address with this code after it is one of the interpreter's. */
bool v8_returns_to_interpreter(struct span code);
