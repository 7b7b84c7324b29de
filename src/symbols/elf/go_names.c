#include "symbols/elf/go_names.h"

#include "recording/names.h"

enum {
    /* Indexes among a function's value tables and its data. */
    INLINE_INDEX_TABLE = 2,
    INLINE_TREE_DATA = 3,
};

static const char *string_at(struct span bytes, uint64_t offset) {
    struct cursor in = cursor_at(bytes, offset);
    const char *text = cursor_string(&in);
    return *text ? text : NULL;
}

static int32_t value_at(const struct go_table *table, uint32_t start, uint64_t into_function) {
    return go_table_value(table, start, into_function, &(uint64_t){UINT64_MAX});
}

static struct file_line line_at(const struct go_table *table, const struct go_function *function,
                                uint64_t into) {
    int32_t file = value_at(table, function->files, into);
    int32_t line = value_at(table, function->lines, into);
    if (file < 0 || line < 0)
        return (struct file_line){0};
    uint64_t name = go_word(table->units, (uint64_t)function->unit + (uint32_t)file, 4);
    return (struct file_line){string_at(table->files, name), (uint32_t)line};
}

/* Describes the inlined call at `*into`, and moves to an instruction of its caller. */
static bool step_out(const struct go_table *table, const struct go_function *function,
                     uint64_t *into, struct source_place *place) {
    int32_t index =
        value_at(table, (uint32_t)go_word(function->more_values, INLINE_INDEX_TABLE, 4), *into);
    if (index < 0 || function->data.size / 4 <= INLINE_TREE_DATA)
        return false;
    struct span tree =
        go_bytes_from(table->function_data, go_word(function->data, INLINE_TREE_DATA, 4));
    struct cursor in = cursor_at(tree, table->has_start_lines ? (uint64_t)index * 16 + 4
                                                              : (uint64_t)index * 20 + 12);
    place->function = string_at(table->names, cursor_u32(&in));
    uint32_t caller = cursor_u32(&in);
    if (in.failed || !place->function || caller == *into)
        return false;
    place->at = line_at(table, function, *into);
    place->declared =
        (struct file_line){place->at.file, table->has_start_lines ? cursor_u32(&in) : 0};
    *into = caller;
    return true;
}

void go_names_locate(const struct go_table *table, uint64_t address, struct location *location) {
    struct go_function function;
    /* Without lines, it is foreign code that the Go linker placed. */
    if (!go_table_function(table, address, &function) || !function.lines)
        return;
    uint64_t into = address - function.start;
    struct source_place place = {0};
    while (location->places.len < INLINE_DEPTH_LIMIT - 1 &&
           step_out(table, &function, &into, &place))
        vec_push(&location->places, place);
    place = (struct source_place){string_at(table->names, function.name),
                                  line_at(table, &function, 0), line_at(table, &function, into)};
    if (function.start_line)
        place.declared.line = function.start_line;
    vec_push(&location->places, place);
    vec_push(&location->ranges, (struct code_range){function.start, function.end});
}
