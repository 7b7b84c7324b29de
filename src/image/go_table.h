/* The table by which Go's runtime names its own code and walks its own stacks (pclntab), as Go 1.18
 * and later write it. It is in every Go program, stripped or not. The bytes are untrusted. */
#pragma once

#include "image/image.h"

struct go_table {
    bool has_start_lines; /* the layout since Go 1.20 */
    uint8_t instruction_size;
    uint64_t text; /* the address that functions count from */
    uint64_t function_count;
    struct span names, units, files, values, functions;
    struct span function_data; /* if it is empty, nothing shows as inlined */
};

struct go_function {
    uint64_t start, end;
    uint32_t name, unit, start_line;
    uint32_t frame_sizes, files, lines; /* where each starts in `values`; 0 if it has none */
    uint8_t flags;
    struct span more_values, data; /* words of 4 bytes: offsets in `values` and `function_data` */
};

/* For image_open: finds the table, and the addresses that its header leaves out. */
void go_table_locate(struct image *image);
/* Cheap. False if the image has no table, or does not say where Go's code starts. */
bool go_table_open(struct go_table *table, const struct image *image);
/* `bytes` begin with the table's header, which has no `function_data`, and since Go 1.26 no `text`.
 */
bool go_table_parse(struct go_table *table, struct span bytes);
/* False if `address` is outside Go's code. */
bool go_table_function(const struct go_table *table, uint64_t address,
                       struct go_function *function);
/* What the values at `start` give for a place in their function, or -1. Each step along them takes
 * one from `*steps_left`, and none is taken past that. */
int32_t go_table_value(const struct go_table *table, uint32_t start, uint64_t into_function,
                       uint64_t *steps_left);

/* 0 past the end of `bytes`. */
static inline uint64_t go_word(struct span bytes, uint64_t index, uint8_t size) {
    struct cursor in = cursor_at(bytes, index * size);
    return cursor_uint(&in, size);
}

/* Empty past the end of `bytes`. */
static inline struct span go_bytes_from(struct span bytes, uint64_t offset) {
    struct cursor in = cursor_at(bytes, offset);
    return (struct span){in.at, in.left};
}
