#include "image/go_table.h"

#include "base/memory.h"
#include "image/layout.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    HEADER_SIZE_LIMIT = 256,
    /* Words of the runtime's moduledata. */
    MODULE_TEXT = 22,
    MODULE_FUNCTION_DATA_1_18 = 38,
    MODULE_FUNCTION_DATA_1_20 = 40,
    MODULE_WORD_LIMIT = 64,
};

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
        *parts[i] = go_bytes_from(bytes, cursor_uint(&in, word));
    return !in.failed && table->function_count < table->functions.size / 8;
}

/* Go 1.27 moved this field and kept the table's magic number. But since 1.26 the functions' data
 * lies within the table's section, and the next field is the end of that section. */
static uint64_t function_data_address(const struct image *image, const struct go_table *table,
                                      struct span module) {
    uint8_t word = image->arch->word_size;
    if (!table->has_start_lines)
        return go_word(module, MODULE_FUNCTION_DATA_1_18, word);
    const struct loaded_bytes *section = &image->go_lines;
    for (size_t field = MODULE_FUNCTION_DATA_1_20; field < MODULE_WORD_LIMIT; field++) {
        uint64_t address = go_word(module, field, word);
        if (address - section->address < section->bytes.size &&
            go_word(module, field + 1, word) == section->address + section->bytes.size)
            return address;
    }
    return go_word(module, MODULE_FUNCTION_DATA_1_20, word);
}

/* The moduledata starts with the addresses of the table and of the names just after its header. No
 * symbol is needed to find that. */
static bool find_module(struct image *image, struct span data) {
    uint8_t word = image->arch->word_size;
    for (; data.size > word; data = go_bytes_from(data, word)) {
        uint64_t header = go_word(data, 0, word), header_size = go_word(data, 1, word) - header;
        if (!header_size || header_size > HEADER_SIZE_LIMIT)
            continue;
        struct span bytes = image_bytes_at(image, header);
        struct go_table table;
        if (!go_table_parse(&table, bytes) || table.names.size + header_size != bytes.size)
            continue;
        /* A C linker may have merged the table into another section. */
        if (image->go_lines.address != header)
            image->go_lines = (struct loaded_bytes){bytes, header};
        image->go_text = go_word(data, MODULE_TEXT, word);
        image->go_function_data = function_data_address(image, &table, data);
        return true;
    }
    return false;
}

/* In a position-independent program, lld leaves addresses 0 and keeps them in the relocations. */
static void find_relocated_module(struct image *image) {
    struct span stored = image->go_module.bytes;
    uint8_t word = image->arch->word_size;
    AUTO_FREE uint8_t *loaded = memory_copy(stored.data, stored.size);
    for (struct cursor in = cursor_of(image->relocations); in.left;) {
        uint64_t at = cursor_uint(&in, word) - image->go_module.address;
        cursor_skip(&in, word);
        struct span addend = cursor_take(&in, word);
        if (addend.size && at < stored.size && word <= stored.size - at)
            memcpy(loaded + at, addend.data, word);
    }
    find_module(image, (struct span){loaded, stored.size});
}

void go_table_locate(struct image *image) {
    if (image->go_module.bytes.size && !find_module(image, image->go_module.bytes))
        find_relocated_module(image);
}

bool go_table_open(struct go_table *table, const struct image *image) {
    if (!go_table_parse(table, image->go_lines.bytes))
        return false;
    if (image->go_text)
        table->text = image->go_text;
    if (image->go_function_data)
        table->function_data = image_bytes_at(image, image->go_function_data);
    return table->text;
}

static bool read_function(const struct go_table *table, uint64_t offset,
                          struct go_function *function) {
    struct cursor in = cursor_at(table->functions, offset + 4);
    function->name = cursor_u32(&in);
    cursor_skip(&in, 8);
    function->frame_sizes = cursor_u32(&in);
    function->files = cursor_u32(&in);
    function->lines = cursor_u32(&in);
    uint32_t value_count = cursor_u32(&in);
    function->unit = cursor_u32(&in);
    function->start_line = table->has_start_lines ? cursor_u32(&in) : 0;
    cursor_skip(&in, 1);
    function->flags = cursor_u8(&in);
    cursor_skip(&in, 1);
    uint8_t data_count = cursor_u8(&in);
    if (in.failed)
        return false;
    function->more_values = cursor_take(&in, (uint64_t)value_count * 4);
    function->data = cursor_take(&in, (uint64_t)data_count * 4);
    return true;
}

/* Functions are listed as pairs of their start and their record, with a last start for the end. */
bool go_table_function(const struct go_table *table, uint64_t address,
                       struct go_function *function) {
    uint64_t offset = address - table->text, low = 0, high = table->function_count + 1;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (go_word(table->functions, middle * 2, 4) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || low > table->function_count)
        return false;
    *function = (struct go_function){table->text + go_word(table->functions, low * 2 - 2, 4),
                                     table->text + go_word(table->functions, low * 2, 4)};
    return read_function(table, go_word(table->functions, low * 2 - 1, 4), function);
}

/* Pairs of a change to the value, in zigzag form, and the length of code that it holds for. */
int32_t go_table_value(const struct go_table *table, uint32_t start, uint64_t into_function,
                       uint64_t *steps_left) {
    struct cursor in = cursor_at(table->values, start);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0; start && *steps_left;) {
        --*steps_left;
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
