#include "image/symbols.h"

#include "image/layout.h"

#include <elf.h>

static size_t entry_size(const struct image *image) {
    return image->arch->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static size_t count_of(const struct image *image, const struct symbol_section *table) {
    return table->entries.size / entry_size(image);
}

/* False if the entry is broken. */
static bool read_entry(const struct image *image, const struct symbol_section *table, size_t index,
                       struct image_symbol *symbol, bool *is_defined) {
    struct cursor in = cursor_at(table->entries, (uint64_t)index * entry_size(image));
    struct cursor name = cursor_at(table->names, cursor_u32(&in));
    uint16_t section;
    if (image->arch->word_size == 8) {
        cursor_skip(&in, 2);
        section = cursor_u16(&in);
        symbol->address = cursor_u64(&in);
        symbol->size = cursor_u64(&in);
    } else {
        symbol->address = cursor_u32(&in);
        symbol->size = cursor_u32(&in);
        cursor_skip(&in, 2);
        section = cursor_u16(&in);
    }
    symbol->name = cursor_string(&name);
    *is_defined = section != SHN_UNDEF;
    return !in.failed && !name.failed;
}

/* False also if it refers to a symbol of another file. */
static bool read_symbol(const struct image *image, const struct symbol_section *table, size_t index,
                        struct image_symbol *symbol) {
    bool is_defined;
    return read_entry(image, table, index, symbol, &is_defined) && is_defined;
}

static bool has_name(const struct image *image, const struct symbol_section *table, size_t index,
                     const char *name, struct image_symbol *symbol) {
    return read_symbol(image, table, index, symbol) && strcmp(symbol->name, name) == 0;
}

static bool search(const struct image *image, const struct symbol_section *table, const char *name,
                   struct image_symbol *symbol) {
    for (size_t i = 0; i < count_of(image, table); i++)
        if (has_name(image, table, i, name, symbol))
            return true;
    return false;
}

bool image_find_export(const struct image *image, const char *name, struct image_symbol *symbol) {
    if (!image->gnu_hash.size)
        return search(image, &image->exports, name, symbol);
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    struct cursor in = cursor_of(image->gnu_hash);
    uint32_t bucket_count = cursor_u32(&in), first_hashed = cursor_u32(&in);
    uint64_t filter_words = cursor_u32(&in);
    cursor_skip(&in, 4 + filter_words * image->arch->word_size);
    struct span buckets = cursor_take(&in, (uint64_t)bucket_count * 4);
    if (!buckets.size)
        return false;
    struct cursor bucket = cursor_at(buckets, (uint64_t)(hash % bucket_count) * 4);
    uint32_t index = cursor_u32(&bucket);
    if (!index || index < first_hashed)
        return false;
    /* A bucket's symbols follow one another. The lowest bit of a hash marks the last of them. */
    cursor_skip(&in, (uint64_t)(index - first_hashed) * 4);
    for (uint32_t other = 0; !(other & 1) && in.left >= 4; index++) {
        other = cursor_u32(&in);
        if ((other | 1) == (hash | 1) && has_name(image, &image->exports, index, name, symbol))
            return true;
    }
    return false;
}

bool image_find_symbol(const struct image *image, const char *name, struct image_symbol *symbol) {
    return image_find_export(image, name, symbol) || search(image, &image->symbols, name, symbol);
}

bool image_next_symbol(const struct image *image, size_t *position, struct image_symbol *symbol) {
    size_t exported = count_of(image, &image->exports);
    while (*position < exported + count_of(image, &image->symbols)) {
        size_t index = (*position)++;
        if (index < exported ? read_symbol(image, &image->exports, index, symbol)
                             : read_symbol(image, &image->symbols, index - exported, symbol))
            return true;
    }
    return false;
}

bool image_next_import(const struct image *image, size_t *position, struct image_symbol *symbol) {
    for (bool is_defined; *position < count_of(image, &image->exports);)
        if (read_entry(image, &image->exports, (*position)++, symbol, &is_defined) && !is_defined)
            return true;
    return false;
}
