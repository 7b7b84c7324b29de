/* Where the parts of an image lie. For this layer and the unwinder. */
#pragma once

#include "image/image.h"
#include "image/pe.h"

struct indexed_fde {
    uint64_t start;
    uint32_t offset; /* in its table */
};

/* Call frame information. The index is built on first use, and only if there is no other. */
struct frame_table {
    struct loaded_bytes table;
    bool indexed;
    VEC(struct indexed_fde) index;
};

struct symbol_section {
    struct span entries, names;
};

struct image {
    struct span bytes;
    const struct arch *arch;
    bool is_generated; /* see image_of_generated_code */
    uint64_t entry;
    uint64_t memory_end;
    segment_vec segments;
    struct span gnu_build_id, go_build_id;

    struct loaded_bytes eh_frame_header, arm_index, go_lines;
    struct frame_table eh_frame, debug_frame;
    uint64_t text_address;

    struct symbol_section exports, symbols; /* .dynsym and .symtab */
    struct span gnu_hash;

    /* Where Go's runtime describes the program, and what go_table_locate reads there. */
    struct loaded_bytes go_module;
    struct span relocations; /* those with addends that the loader applies */
    uint64_t go_text, go_function_data;

    struct pe_file pe; /* zero for an ELF file */
};

static inline bool image_is_pe(const struct image *image) {
    return image->pe.bytes.size;
}

/* The bytes from `address` to the end of its segment; empty if there is none. */
struct span image_bytes_at(const struct image *image, uint64_t address);
/* Likewise, if the segment is executable. */
struct span image_code_at(const struct image *image, uint64_t address);
/* The whole executable segment that holds `address` or ends at it, and how much lies before. */
struct span image_code_around(const struct image *image, uint64_t address, size_t *before);
