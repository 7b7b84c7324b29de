#include "runtimes/v8/heap.h"

enum {
    BYTES_LIMIT = 16 << 20,
    TEXT_LIMIT = 1024,        /* characters */
    SOURCE_LIMIT = 256 << 20, /* likewise */
    LINE_LIMIT = 8 << 20,
    PIECE_LIMIT = 64, /* strings that one string is made of */
    CHUNK = 32 << 10,

    /* Bits of a string's type. */
    SHAPE_MASK = 7,
    SEQUENTIAL = 0,
    CONS = 1,
    EXTERNAL = 2,
    SLICED = 3,
    THIN = 5,
    ONE_BYTE = 8,
    UNCACHED = 16, /* an external string that has no pointer to its characters */
};

void v8_heap_refresh(const struct v8_heap *heap) {
    block_cache_refresh(heap->blocks);
}

uint64_t v8_word_at(const struct v8_heap *heap, uint64_t address) {
    uint64_t word;
    return block_cache_read(heap->blocks, heap->runtime, address, &word, sizeof word) ? word : 0;
}

uint64_t v8_follow(const struct v8_heap *heap, uint64_t object, int64_t offset,
                   struct v8_trail *trail) {
    if (!v8_is_object(object))
        return 0;
    uint64_t address = object - 1 + (uint64_t)offset, word = v8_word_at(heap, address);
    if (trail && trail->len < ARRAY_LEN(trail->words)) {
        trail->words[trail->len].address = address;
        trail->words[trail->len++].value = word;
    }
    return word;
}

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset) {
    return v8_follow(heap, object, offset, NULL);
}

bool v8_trail_holds(const struct v8_heap *heap, const struct v8_trail *trail) {
    for (size_t i = 0; i < trail->len; i++)
        if (v8_word_at(heap, trail->words[i].address) != trail->words[i].value)
            return false;
    return true;
}

int32_t v8_type(const struct v8_heap *heap, uint64_t object) {
    uint64_t word = v8_field(heap, v8_field(heap, object, 0), heap->layout->map_type);
    return word ? (uint16_t)word : V8_NO_TYPE;
}

static int32_t length_of(const struct v8_heap *heap, uint64_t array) {
    uint64_t word = v8_field(heap, array, V8_ARRAY_LENGTH);
    return v8_is_integer(word) ? v8_integer(word) : -1;
}

uint64_t v8_item(const struct v8_heap *heap, uint64_t array, int64_t index,
                 struct v8_trail *trail) {
    if (index < 0 || index >= length_of(heap, array))
        return 0;
    return v8_follow(heap, array, V8_ARRAY_ITEMS + index * V8_WORD, trail) & ~UINT64_C(2);
}

bool v8_read_bytes(const struct v8_heap *heap, uint64_t array, int32_t offset,
                   struct buffer *bytes) {
    int32_t length = length_of(heap, array);
    bytes->len = 0;
    if (length <= 0 || length > BYTES_LIMIT)
        return length == 0;
    vec_reserve(bytes, (size_t)length);
    if (!runtime_read(heap->runtime, array - 1 + (uint64_t)offset, bytes->items, (size_t)length))
        return false;
    bytes->len = (size_t)length;
    return true;
}

uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string) {
    return (uint32_t)v8_field(heap, string, heap->layout->string_length);
}

/* Characters that lie side by side. */
struct piece {
    uint64_t address;
    uint32_t length, width;
};

struct pieces {
    struct piece items[PIECE_LIMIT];
    size_t len, visited;
};

/* Adds at most `length` characters of `string`, from `start` on. */
// NOLINTNEXTLINE(misc-no-recursion): `visited` bounds it
static bool add_pieces(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t length,
                       struct pieces *pieces) {
    const struct v8_layout *layout = heap->layout;
    int32_t type = v8_type(heap, string);
    uint32_t whole = v8_string_length(heap, string);
    if (type < 0 || type >= layout->first_nonstring_type || start > whole ||
        pieces->visited++ >= PIECE_LIMIT)
        return false;
    length = length < whole - start ? length : whole - start;
    uint64_t address;
    switch (type & SHAPE_MASK) {
    case SEQUENTIAL:
        address = string - 1 + (uint64_t)layout->string_chars;
        break;
    case EXTERNAL:
        address = type & UNCACHED ? 0 : v8_field(heap, string, layout->external_resource + V8_WORD);
        break;
    case THIN:
        return add_pieces(heap, v8_field(heap, string, layout->thin_actual), start, length, pieces);
    case SLICED:
        start += (uint32_t)v8_integer(v8_field(heap, string, layout->sliced_offset));
        return add_pieces(heap, v8_field(heap, string, layout->sliced_parent), start, length,
                          pieces);
    case CONS: {
        uint64_t first = v8_field(heap, string, layout->cons_first);
        uint32_t taken = v8_string_length(heap, first);
        return !start && add_pieces(heap, first, 0, length, pieces) &&
               (taken >= length || add_pieces(heap, v8_field(heap, string, layout->cons_second), 0,
                                              length - taken, pieces));
    }
    default:
        return false;
    }
    uint32_t width = type & ONE_BYTE ? 1 : 2;
    pieces->items[pieces->len++] = (struct piece){
        .address = address + (uint64_t)start * width, .length = length, .width = width};
    return address;
}

/* Hands over the first `limit` characters, as UTF-16 in chunks. Stops when `take` says false. */
static bool read_string(const struct v8_heap *heap, uint64_t string, uint32_t limit,
                        bool (*take)(void *context, const uint16_t *units, size_t count),
                        void *context) {
    struct pieces pieces = {0};
    if (!add_pieces(heap, string, 0, limit, &pieces))
        return false;
    AUTO_FREE uint16_t *units = memory_resize(NULL, CHUNK, sizeof *units);
    for (struct piece *piece = pieces.items; piece < pieces.items + pieces.len; piece++) {
        for (uint64_t done = 0; done < piece->length; done += CHUNK) {
            size_t count = piece->length - done < CHUNK ? (size_t)(piece->length - done) : CHUNK;
            if (!runtime_read(heap->runtime, piece->address + done * piece->width, units,
                              count * piece->width))
                return false;
            for (size_t i = count; piece->width == 1 && i-- > 0;)
                units[i] = ((const uint8_t *)units)[i];
            if (!take(context, units, count))
                return false;
        }
    }
    return true;
}

/* iconv's tables would make the static collector too large. */
static void add_utf8(struct buffer *text, uint32_t character) {
    unsigned following = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    buffer_add_byte(text,
                    (uint8_t)((following ? 0xff80U >> following : 0) | character >> 6 * following));
    while (following--)
        buffer_add_byte(text, (uint8_t)(0x80 | (character >> 6 * following & 0x3f)));
}

static bool take_text(void *text, const uint16_t *units, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t character = units[i];
        if (character >> 10 == 0xd800 >> 10 && i + 1 < count && units[i + 1] >> 10 == 0xdc00 >> 10)
            character = 0x10000 + ((character & 0x3ff) << 10) + (units[++i] & 0x3ffU);
        add_utf8(text, character && character >> 11 != 0xd800 >> 11 ? character : 0xfffd);
    }
    return true;
}

bool v8_string_text(const struct v8_heap *heap, uint64_t string, struct buffer *text) {
    return read_string(heap, string, TEXT_LIMIT, take_text, text);
}

struct line_scan {
    u32_vec *starts;
    uint32_t position;
    uint16_t previous;
};

static bool take_lines(void *context, const uint16_t *units, size_t count) {
    struct line_scan *scan = context;
    for (size_t i = 0; i < count; i++) {
        uint16_t unit = units[i];
        uint32_t next = scan->position + (uint32_t)i + 1;
        if (unit > '\r' && unit < 0x2028)
            continue;
        if (unit == '\n' && (i ? units[i - 1] : scan->previous) == '\r')
            *vec_last(scan->starts) = next;
        else if (unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029)
            vec_push(scan->starts, next);
    }
    scan->position += (uint32_t)count;
    scan->previous = units[count - 1];
    return scan->starts->len <= LINE_LIMIT;
}

bool v8_string_lines(const struct v8_heap *heap, uint64_t string, u32_vec *starts) {
    return v8_string_length(heap, string) <= SOURCE_LIMIT &&
           read_string(heap, string, SOURCE_LIMIT, take_lines,
                       &(struct line_scan){.starts = starts});
}
