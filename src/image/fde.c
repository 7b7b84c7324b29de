#include "image/fde.h"

enum pointer_encoding {
    POINTER_WORD = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT = 0x0f,
    POINTER_FROM_HERE = 0x10,
    POINTER_FROM_TABLE = 0x30,
};

enum {
    AUGMENTATION_LIMIT = 16,
    INDEX_LIMIT = 1 << 24,
};

/* The two tables differ in how an entry refers to its CIE. */
enum flavour {
    EH_FRAME,
    DEBUG_FRAME,
};

struct entry {
    struct cursor body;
    uint64_t next; /* offset; 0 after the last */
    bool is_cie;
    uint64_t cie_offset;
};

static uint64_t read_number(struct cursor *in, uint8_t encoding, uint8_t word_size) {
    switch (encoding & POINTER_FORMAT) {
    case POINTER_WORD:
        return cursor_uint(in, word_size);
    case POINTER_ULEB:
        return cursor_uleb(in);
    case POINTER_U16:
        return cursor_u16(in);
    case POINTER_U32:
        return cursor_u32(in);
    case POINTER_U64:
    case POINTER_S64:
        return cursor_u64(in);
    case POINTER_SLEB:
        return (uint64_t)cursor_sleb(in);
    case POINTER_S16:
        return (uint64_t)(int16_t)cursor_u16(in);
    case POINTER_S32:
        return (uint64_t)(int32_t)cursor_u32(in);
    default:
        cursor_fail(in);
        return 0;
    }
}

static uint64_t read_pointer(struct cursor *in, const struct loaded_bytes *table, uint8_t encoding,
                             uint8_t word_size) {
    uint64_t here = table->address + ((uintptr_t)in->at - (uintptr_t)table->bytes.data);
    uint64_t value = read_number(in, encoding, word_size);
    if ((encoding & ~POINTER_FORMAT) == POINTER_FROM_HERE)
        value += here;
    else if (encoding & ~POINTER_FORMAT)
        cursor_fail(in);
    return word_size == 4 ? (uint32_t)value : value;
}

uint64_t fde_read_address(const struct fde *fde, struct cursor *in) {
    return read_pointer(in, &fde->table, fde->pointer_encoding, fde->word_size);
}

static struct entry read_entry(struct span table, enum flavour flavour, uint64_t offset) {
    struct cursor in = cursor_at(table, offset);
    uint64_t size = cursor_u32(&in);
    bool wide = size == UINT32_MAX;
    if (wide)
        size = cursor_u64(&in);
    uint64_t body_offset = table.size - in.left;
    struct entry entry = {.body = cursor_of(cursor_take(&in, size))};
    entry.next = in.failed ? 0 : body_offset + size;
    wide = wide && flavour == DEBUG_FRAME;
    uint64_t id = cursor_uint(&entry.body, wide ? 8 : 4);
    entry.is_cie = id == (flavour == EH_FRAME ? 0 : wide ? UINT64_MAX : UINT32_MAX);
    entry.cie_offset = flavour == EH_FRAME ? body_offset - id : id;
    return entry;
}

static bool read_augmentation(struct span letters, struct cursor data, struct fde *fde) {
    for (size_t i = 1; i < letters.size; i++) {
        uint8_t letter = letters.data[i];
        if (letter == 'R')
            fde->pointer_encoding = cursor_u8(&data);
        else if (letter == 'P')
            read_number(&data, cursor_u8(&data), fde->word_size);
        else if (letter == 'L')
            cursor_skip(&data, 1);
        else if (letter == 'S')
            fde->signal_frame = true;
        else if (letter != 'B' && letter != 'G')
            break;
    }
    return !data.failed;
}

static bool read_cie(struct cursor in, struct fde *fde, bool *augmented) {
    uint8_t version = cursor_u8(&in);
    struct span letters = {in.at, 0};
    while (letters.size < AUGMENTATION_LIMIT && cursor_u8(&in))
        letters.size++;
    if ((version != 1 && version != 3 && version != 4) || letters.size == AUGMENTATION_LIMIT)
        return false;
    if (version == 4 && cursor_u16(&in) != fde->word_size) /* and a segment size of 0 */
        return false;
    fde->code_alignment = cursor_uleb(&in);
    fde->data_alignment = cursor_sleb(&in);
    fde->return_register = version == 1 ? cursor_u8(&in) : cursor_uleb(&in);
    *augmented = letters.size && letters.data[0] == 'z';
    if (*augmented && !read_augmentation(letters, cursor_of(cursor_blob(&in)), fde))
        return false;
    if (!*augmented && letters.size) {
        if (letters.size != 1 || letters.data[0] != 'S')
            return false;
        fde->signal_frame = true;
    }
    fde->common_instructions = cursor_take(&in, in.left);
    return !in.failed;
}

static bool read_fde(const struct image *image, const struct loaded_bytes *table,
                     enum flavour flavour, struct entry entry, struct fde *fde) {
    if (entry.is_cie || entry.body.failed)
        return false;
    *fde = (struct fde){.table = *table, .word_size = image->arch->word_size};
    struct entry cie = read_entry(table->bytes, flavour, entry.cie_offset);
    bool augmented;
    if (!cie.is_cie || !read_cie(cie.body, fde, &augmented))
        return false;
    struct cursor *in = &entry.body;
    fde->start = fde_read_address(fde, in);
    if (image->arch->id == ARCH_ARMV7)
        fde->start &= ~UINT64_C(1);
    fde->end = fde->start + read_number(in, fde->pointer_encoding, fde->word_size);
    if (augmented)
        cursor_blob(in);
    fde->instructions = cursor_take(in, in->left);
    return !in->failed && fde->start < fde->end;
}

static bool read_fde_for(const struct image *image, const struct loaded_bytes *table,
                         enum flavour flavour, uint64_t offset, uint64_t address, struct fde *fde) {
    return read_fde(image, table, flavour, read_entry(table->bytes, flavour, offset), fde) &&
           fde->start <= address && address < fde->end;
}

static int compare_starts(const void *a, const void *b) {
    return COMPARE(((const struct indexed_fde *)a)->start, ((const struct indexed_fde *)b)->start);
}

static void build_index(const struct image *image, struct frame_table *frames,
                        enum flavour flavour) {
    frames->indexed = true;
    uint64_t offset = 0;
    do {
        struct entry entry = read_entry(frames->table.bytes, flavour, offset);
        struct fde fde;
        /* The linker leaves entries for code that it dropped, with a start of 0. */
        if (read_fde(image, &frames->table, flavour, entry, &fde) && fde.start)
            vec_push(&frames->index, (struct indexed_fde){fde.start, (uint32_t)offset});
        offset = entry.next;
    } while (offset && offset <= UINT32_MAX && frames->index.len < INDEX_LIMIT);
    vec_sort(&frames->index, compare_starts);
}

static bool find_in_index(const struct image *image, struct frame_table *frames,
                          enum flavour flavour, uint64_t address, struct fde *fde) {
    if (!frames->indexed)
        build_index(image, frames, flavour);
    size_t after = vec_upper_bound(&frames->index, start, address);
    return after && read_fde_for(image, &frames->table, flavour,
                                 frames->index.items[after - 1].offset, address, fde);
}

static int32_t header_field(struct span pairs, size_t index) {
    struct cursor in = {.at = pairs.data + 4 * index, .left = 4};
    return (int32_t)cursor_u32(&in);
}

/* Only here may a pointer count from the start of its table. */
static uint64_t read_header_pointer(struct cursor *in, const struct image *image,
                                    uint8_t encoding) {
    const struct loaded_bytes *header = &image->eh_frame_header;
    uint8_t word_size = image->arch->word_size;
    return (encoding & ~POINTER_FORMAT) == POINTER_FROM_TABLE
               ? header->address + read_number(in, encoding, word_size)
               : read_pointer(in, header, encoding, word_size);
}

/* Locates .eh_frame if no section did. Empty if the header has no table that can be searched. */
static struct span read_header(struct image *image) {
    const struct loaded_bytes *header = &image->eh_frame_header;
    struct cursor in = cursor_of(header->bytes);
    uint8_t version = cursor_u8(&in), start_encoding = cursor_u8(&in);
    uint8_t count_encoding = cursor_u8(&in), pair_encoding = cursor_u8(&in);
    uint64_t start = read_header_pointer(&in, image, start_encoding);
    if (in.failed || version != 1)
        return (struct span){0};
    if (!image->eh_frame.table.bytes.size && image_bytes_at(image, start).size)
        image->eh_frame.table = (struct loaded_bytes){image_bytes_at(image, start), start};
    uint64_t count = read_pointer(&in, header, count_encoding, image->arch->word_size);
    if (pair_encoding != (POINTER_FROM_TABLE | POINTER_S32) || count > UINT32_MAX)
        return (struct span){0};
    return cursor_take(&in, count * 8);
}

static bool find_in_eh_frame(struct image *image, uint64_t address, struct fde *fde) {
    struct span pairs = read_header(image);
    if (!pairs.size)
        return find_in_index(image, &image->eh_frame, EH_FRAME, address, fde);
    uint64_t base = image->eh_frame_header.address;
    int64_t wanted = (int64_t)(address - base);
    size_t first = 0;
    for (size_t count = pairs.size / 8; count > 1; count -= count / 2) {
        /* Either half may come next, and waiting for memory is most of the search. */
        __builtin_prefetch(pairs.data + 8 * (first + count / 4));
        __builtin_prefetch(pairs.data + 8 * (first + count / 2 + count / 4));
        first += header_field(pairs, 2 * (first + count / 2)) <= wanted ? count / 2 : 0;
    }
    const struct loaded_bytes *table = &image->eh_frame.table;
    uint64_t offset = base + (uint64_t)header_field(pairs, 2 * first + 1) - table->address;
    return read_fde_for(image, table, EH_FRAME, offset, address, fde);
}

bool fde_find(struct image *image, uint64_t address, struct fde *fde) {
    return find_in_eh_frame(image, address, fde) ||
           find_in_index(image, &image->debug_frame, DEBUG_FRAME, address, fde);
}

void image_prepare(struct image *image) {
    if (!read_header(image).size && !image->eh_frame.indexed)
        build_index(image, &image->eh_frame, EH_FRAME);
    if (!image->debug_frame.indexed)
        build_index(image, &image->debug_frame, DEBUG_FRAME);
}

bool image_function_range(struct image *image, uint64_t address, uint64_t *start, uint64_t *end) {
    if (image_is_pe(image))
        return pe_function_range(&image->pe, address, start, end);
    struct fde fde;
    if (!fde_find(image, address, &fde))
        return false;
    *start = fde.start;
    *end = fde.end;
    return true;
}
