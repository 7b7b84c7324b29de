/* Where one build of HotSpot keeps what a stack walk needs. It describes its own structures, for
 * debuggers, in the tables gHotSpotVMStructs and gHotSpotVMTypes. */
#pragma once

#include "track/runtimes/runtime.h"

enum {
    OLDEST_JAVA = 11,
    NEWEST_JAVA = 25,
    /* No structure that is read has a field beyond this, and tables that say otherwise are refused.
     */
    STRUCTURE_LIMIT = 1024,
};

struct vm_field {
    uint16_t offset;
    uint8_t size; /* 0 if this version has no such field */
    bool is_signed;
};

/* Each member is named after the class and the field that layout.c finds it under. */
struct layout {
    /* Addresses of variables. */
    uint64_t code_heaps, code_low_bound, code_high_bound, call_stub_return, collected_heap;
    uint64_t version, flags, flag_count;
    /* Sizes of classes. */
    uint64_t block_bytes, nmethod_bytes, pc_desc_bytes, const_method_bytes, pool_bytes, flag_bytes;

    struct vm_field array_length, array_data, total_collections, flag_name, flag_address;
    struct vm_field heap_memory, heap_segment_map, heap_segment_shift, space_low,
        space_high_boundary;
    struct vm_field block_used;
    struct vm_field blob_name, blob_size, blob_frame_words, blob_data_offset;
    struct vm_field blob_code_begin, blob_code_offset;
    struct vm_field blob_mutable_data, blob_mutable_size, blob_relocation_size;
    struct vm_field nmethod_method, nmethod_compile_id, nmethod_original_pc,
        nmethod_metadata_offset;
    struct vm_field nmethod_stubs_offset, nmethod_deopt_begin, nmethod_deopt_offset;
    struct vm_field nmethod_handle_deopt_begin, nmethod_handle_deopt_offset;
    struct vm_field nmethod_pcs_offset, nmethod_dependencies_offset;
    struct vm_field nmethod_scopes_begin, nmethod_scopes_offset;
    struct vm_field nmethod_immutable_data, nmethod_immutable_size;
    struct vm_field pc_desc_pc, pc_desc_scope;
    struct vm_field method_const, const_method_pool, const_method_flags, const_method_code_size;
    struct vm_field const_method_name, pool_holder, pool_source_name, class_source_name, class_name;
    struct vm_field symbol_length, symbol_body;

    unsigned java;             /* the feature release, such as 17 */
    bool has_security_version; /* which came with Java 9; before it, `version` is HotSpot's own */
    /* Lines and inlining are recorded for all instructions, not only for calls and safepoints. */
    bool describes_all_instructions;
};

enum layout_result {
    LAYOUT_READ,
    LAYOUT_UNREADABLE,    /* errno says why */
    LAYOUT_OTHER_VERSION, /* `java` says which; 8 stands for all before 9 */
    LAYOUT_NOT_UNDERSTOOD,
};

/* The addresses of the exported variables that describe the tables, in the order of their names. */
enum {
    LAYOUT_EXPORTS = 12
};
extern const char *const layout_export_names[LAYOUT_EXPORTS];

/* The tables are filled in when the library is initialised, so the JVM must be running. */
enum layout_result layout_read(const struct runtime *runtime,
                               const uint64_t exports[LAYOUT_EXPORTS], struct layout *layout);

/* A field in a copy of its structure. 0 if the copy is too short, or there is no such field. */
uint64_t field_in(struct span structure, struct vm_field field);
/* A field of the structure at `address` in the process. 0 if it cannot be read. */
uint64_t field_at(const struct runtime *runtime, uint64_t address, struct vm_field field);
uint64_t pointer_at(const struct runtime *runtime, uint64_t address);
