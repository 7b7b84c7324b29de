/* The PE reader: headers, exports, COFF's symbols, and the unwind codes of what .pdata lists. Its
 * DWARF is read as that of an ELF file is; see symbols_fuzz.c. */
#include "image/layout.h"
#include "symbols/elf/symbol_names.h"
#include "unwind/unwind.h"

enum {
    CODE = 0x100000,
    STACK = 0x7000000,
    PLACES = 48,
    WORDS = 128,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_names(struct span bytes) {
    struct elf_file *file;
    if (elf_file_parse(bytes, "[input]", &file))
        abort(); /* image_open took it */
    struct symbol_table table = {0};
    symbol_table_add(&table, file);
    symbol_table_sort(&table);
    AUTO(buffer_free) struct buffer names = {0};
    for (size_t i = 0; i < table.symbols.len && i < PLACES; i++)
        symbol_add_own_name(&table, &table.symbols.items[i], &names);
    symbol_table_free(&table);
    elf_file_close(file);
}

/* An address, as the file is mapped, within or just after one of the functions. */
static uint64_t some_place(const struct image *image, uint64_t seed) {
    struct cursor in =
        cursor_at(image->pe.functions, seed % (image->pe.functions.size / 12 + 1) * 12);
    uint64_t start = cursor_u32(&in), size = (uint32_t)(cursor_u32(&in) - start);
    uint64_t address = image->pe.base + start + hash_u64(seed) % (size + 1), offset = 0, first, end;
    if (pe_function_range(&image->pe, address, &first, &end) && (address < first || address >= end))
        abort();
    segments_offset(&image->segments, address, &offset);
    return CODE + offset;
}

static void walk_through(struct image *image) {
    struct module module = {.id = 1, .kind = MODULE_FILE, .image = image};
    struct address_space space = {0};
    address_space_map(&space, (struct mapping){.start = CODE, .end = STACK, .module = &module});
    uint64_t words[WORDS];
    for (uint64_t i = 0; i < WORDS; i++)
        words[i] = i % 3 ? some_place(image, i) : STACK + 8 * (i + i % 7);
    struct rule_cache *cache = rule_cache_new();
    for (uint64_t i = 0; i < PLACES; i++) {
        struct capture capture = {.arch = image->arch,
                                  .pc = some_place(image, WORDS + i),
                                  .known = UINT16_MAX,
                                  .stack = {(const uint8_t *)words, sizeof words}};
        for (size_t number = 0; number < 16; number++)
            capture.registers[number] = STACK + (number == image->arch->sp ? 0 : 8 * i);
        struct frame frames[32];
        if (unwind(&capture, &space, cache, frames, ARRAY_LEN(frames)).count - 1 >=
            ARRAY_LEN(frames))
            abort();
    }
    rule_cache_free(cache);
    address_space_free(&space);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span bytes = {data, size};
    struct image *image = NULL;
    if (pe_has_magic(bytes))
        error_free(image_open(bytes, &image));
    if (!image)
        return 0;
    image_identity(image);
    read_names(bytes);
    walk_through(image);
    image_close(image);
    return 0;
}
