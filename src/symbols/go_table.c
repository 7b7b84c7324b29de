#include "symbols/go_table.h"

#include "recording/names.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    HEADER_SIZE_LIMIT = 256,
    /* Words of the runtime's moduledata. */
    MODULE_TEXT = 22,
    MODULE_FUNCTION_DATA_1_18 = 38,
    MODULE_FUNCTION_DATA_1_20 = 40,
    /* Indexes among a function's value tables and its data. */
    INLINE_INDEX_TABLE = 2,
    INLINE_TREE_DATA = 3,
};

struct function {
    struct code_range code;
    uint32_t name, file_table, line_table, unit, start_line;
    uint32_t inline_table; /* 0 if it has none */
    struct span inline_tree;
};

static struct span span_from(struct span bytes, uint64_t offset) {
    struct cursor in = cursor_at(bytes, offset);
    return (struct span){in.at, in.left};
}

static uint64_t word_at(struct span bytes, uint64_t index, uint8_t size) {
    struct cursor in = cursor_at(bytes, index * size);
    return cursor_uint(&in, size);
}

static const char *string_at(struct span bytes, uint64_t offset) {
    struct cursor in = cursor_at(bytes, offset);
    const char *text = cursor_string(&in);
    return *text ? text : NULL;
}

bool go_table_parse(struct go_table *table, struct span bytes) {
    struct cursor in = cursor_of(bytes);
    uint32_t magic = cursor_u32(&in);
    uint16_t padding = cursor_u16(&in);
    *table = (struct go_table){.has_start_lines = magic == MAGIC_1_20};
    table->instruction_size = cursor_u8(&in);
    uint8_t word = cursor_u8(&in);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding || (word != 4 && word != 8))
        return false;
    table->function_count = cursor_uint(&in, word);
    cursor_skip(&in, word);
    table->text = cursor_uint(&in, word);
    struct span *parts[] = {&table->names, &table->units, &table->files, &table->values,
                            &table->functions};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        *parts[i] = span_from(bytes, cursor_uint(&in, word));
    return !in.failed && table->function_count < table->functions.size / 8;
}

/* The runtime's description of the program starts with the addresses of the table and of the names
 * just after its header. No symbol is needed to find that. */
static bool find_through_module(struct go_table *table, const struct elf_file *binary,
                                struct span data) {
    uint8_t word = binary->word_size;
    for (; data.size > word; data = span_from(data, word)) {
        uint64_t header = word_at(data, 0, word), header_size = word_at(data, 1, word) - header;
        if (!header_size || header_size > HEADER_SIZE_LIMIT)
            continue;
        struct span bytes = elf_file_bytes_at(binary, header);
        if (!go_table_parse(table, bytes) || table->names.size + header_size != bytes.size)
            continue;
        table->text = word_at(data, MODULE_TEXT, word);
        size_t field =
            table->has_start_lines ? MODULE_FUNCTION_DATA_1_20 : MODULE_FUNCTION_DATA_1_18;
        table->function_data = elf_file_bytes_at(binary, word_at(data, field, word));
        return true;
    }
    return false;
}

bool go_table_find(struct go_table *table, const struct elf_file *binary) {
    return find_through_module(table, binary, elf_file_section_bytes(binary, ".go.module")) ||
           find_through_module(table, binary, elf_file_section_bytes(binary, ".noptrdata")) ||
           (go_table_parse(table, elf_file_section_bytes(binary, ".gopclntab")) && table->text);
}

static void read_function(const struct go_table *table, uint64_t offset,
                          struct function *function) {
    struct cursor in = cursor_at(table->functions, offset + 4);
    function->name = cursor_u32(&in);
    cursor_skip(&in, 12);
    function->file_table = cursor_u32(&in);
    function->line_table = cursor_u32(&in);
    uint32_t table_count = cursor_u32(&in);
    function->unit = cursor_u32(&in);
    function->start_line = table->has_start_lines ? cursor_u32(&in) : 0;
    cursor_skip(&in, 3);
    uint8_t data_count = cursor_u8(&in);
    struct span tables = cursor_take(&in, (uint64_t)table_count * 4);
    struct span data = cursor_take(&in, (uint64_t)data_count * 4);
    function->inline_table = (uint32_t)word_at(tables, INLINE_INDEX_TABLE, 4);
    if (data.size / 4 > INLINE_TREE_DATA)
        function->inline_tree = span_from(table->function_data, word_at(data, INLINE_TREE_DATA, 4));
}

/* Functions are listed as pairs of their start and their record, with a last start for the end. */
static bool find_function(const struct go_table *table, uint64_t address,
                          struct function *function) {
    uint64_t offset = address - table->text, low = 0, high = table->function_count + 1;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (word_at(table->functions, middle * 2, 4) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || low > table->function_count)
        return false;
    *function = (struct function){.code = {table->text + word_at(table->functions, low * 2 - 2, 4),
                                           table->text + word_at(table->functions, low * 2, 4)}};
    read_function(table, word_at(table->functions, low * 2 - 1, 4), function);
    return true;
}

/* A value table holds pairs: a change of the value, and for how much code it holds. -1 is none. */
static int32_t value_at(const struct go_table *table, uint32_t start, uint64_t into_function) {
    struct cursor in = cursor_at(table->values, start);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0; start;) {
        uint32_t change = (uint32_t)cursor_uleb(&in);
        if ((!change && end) || in.failed)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += cursor_uleb(&in) * table->instruction_size;
        if (into_function < end)
            return (int32_t)value;
    }
    return -1;
}

static struct source_line line_at(const struct go_table *table, const struct function *function,
                                  uint64_t into) {
    int32_t file = value_at(table, function->file_table, into);
    int32_t line = value_at(table, function->line_table, into);
    if (file < 0 || line < 0)
        return (struct source_line){0};
    uint64_t name = word_at(table->units, (uint64_t)function->unit + (uint32_t)file, 4);
    return (struct source_line){string_at(table->files, name), (uint32_t)line};
}

/* Describes the inlined call at `*into`, and moves to an instruction of its caller. */
static bool step_out(const struct go_table *table, const struct function *function, uint64_t *into,
                     struct code_place *place) {
    int32_t index = value_at(table, function->inline_table, *into);
    if (index < 0)
        return false;
    struct cursor in =
        cursor_at(function->inline_tree,
                  table->has_start_lines ? (uint64_t)index * 16 + 4 : (uint64_t)index * 20 + 12);
    place->function = string_at(table->names, cursor_u32(&in));
    uint32_t caller = cursor_u32(&in);
    if (in.failed || !place->function || caller == *into)
        return false;
    place->at = line_at(table, function, *into);
    place->declared =
        (struct source_line){place->at.file, table->has_start_lines ? cursor_u32(&in) : 0};
    *into = caller;
    return true;
}

void go_table_locate(const struct go_table *table, uint64_t address, struct location *location) {
    struct function function;
    /* Without lines, it is foreign code that the Go linker placed. */
    if (!find_function(table, address, &function) || !function.line_table)
        return;
    uint64_t into = address - function.code.start;
    struct code_place place;
    while (location->places.len < INLINE_DEPTH_LIMIT - 1 &&
           step_out(table, &function, &into, &place))
        vec_push(&location->places, place);
    place = (struct code_place){string_at(table->names, function.name),
                                line_at(table, &function, 0), line_at(table, &function, into)};
    if (function.start_line)
        place.declared.line = function.start_line;
    vec_push(&location->places, place);
    vec_push(&location->ranges, function.code);
}
