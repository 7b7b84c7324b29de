#include "track/jit/jit_piece.h"

#include "base/dict.h"
#include "recording/code.h"

enum {
    LINE_COUNT_LIMIT = 1 << 20,
    TABLES_SIZE_LIMIT = 1 << 20,
    RECORD_PADDING = 8,
    PATH_LIMIT = 4096,
    /* Of a block that was freed, the allocator overwrites no more than this. */
    OVERWRITTEN_BYTES = 16,
};

static struct cursor record_body(struct span dump, uint64_t position) {
    struct cursor in = cursor_at(dump, position);
    cursor_skip(&in, 4); /* the kind */
    uint32_t size = cursor_u32(&in);
    cursor_skip(&in, 8); /* the time */
    return cursor_of(cursor_take(&in, position ? (uint64_t)size - JITDUMP_RECORD_HEADER_SIZE : 0));
}

/* V8 names a function "JS:*NAME PATH:LINE:COLUMN". Empty for any other name. */
static struct span path_in_name(const char *name) {
    const char *start = strchr(name, ' '), *end = name + strlen(name);
    for (int numbers = 0; start && end && numbers < 2; numbers++)
        end = memrchr(start, ':', (size_t)(end - start));
    return start && end ? (struct span){(const uint8_t *)start + 1, (size_t)(end - start - 1)}
                        : (struct span){0};
}

/* Node 20 frees the path before it writes it. So the path's start is any bytes, also NULs, but its
 * length and its end are as they should be. */
static struct span take_freed_path(struct cursor *in, struct span path) {
    struct span written = cursor_take(in, path.size);
    size_t skipped = path.size < OVERWRITTEN_BYTES ? path.size : OVERWRITTEN_BYTES;
    if (cursor_u8(in) || in->failed ||
        memcmp(written.data + skipped, path.data + skipped, path.size - skipped) != 0)
        cursor_fail(in);
    return path;
}

static int by_distance(const void *a, const void *b) {
    const struct jit_line *left = a, *right = b;
    return COMPARE(left->distance, right->distance) ?: COMPARE(left->line, right->line);
}

/* All entries are in `only_path`, unless that is empty. False, and no lines, if they do not fill
 * the record. */
static bool read_lines(struct jit_piece *piece, struct cursor in, uint64_t bias, uint32_t size,
                       struct span only_path) {
    uint64_t start = cursor_u64(&in) + bias, count = cursor_u64(&in);
    uint32_t file = 0;
    for (uint64_t i = 0; i < count && i < LINE_COUNT_LIMIT && !in.failed; i++) {
        uint64_t distance = cursor_u64(&in) - start;
        uint32_t line = cursor_u32(&in);
        cursor_skip(&in, 4); /* a column or a discriminator */
        struct span path =
            only_path.size ? take_freed_path(&in, only_path) : key_text(cursor_string(&in));
        bool is_as_before = path.size == 1 && *path.data == 0xff;
        if (!is_as_before && path.size < PATH_LIMIT)
            file = intern_n(&piece->files, (const char *)path.data, path.size);
        if (distance >= size)
            continue;
        /* Of several entries for one address, only the last has any code. */
        if (piece->lines.len && vec_last(&piece->lines)->distance == distance)
            piece->lines.len--;
        vec_push(&piece->lines, (struct jit_line){
                                    .distance = (uint32_t)distance,
                                    .file = file,
                                    .line = file ? line : 0,
                                });
    }
    if (in.failed || in.left > RECORD_PADDING)
        piece->lines.len = 0;
    vec_sort(&piece->lines, by_distance);
    vec_for_each (line, &piece->lines)
        if (!piece->first_line.line)
            piece->first_line = *line;
    return piece->lines.len;
}

/* The record has .eh_frame and its header, as they would lie after the code. The specification has
 * the header first; V8, and perf as a reader, have it last. */
static struct loaded_bytes read_tables(struct jit_piece *piece, struct cursor in,
                                       const struct jit_code *code) {
    uint64_t size = cursor_u64(&in), header_size = cursor_u64(&in);
    cursor_skip(&in, 8); /* how much of it is in the process's memory */
    struct span both = cursor_take(&in, size);
    if (header_size >= both.size || both.size > TABLES_SIZE_LIMIT)
        return (struct loaded_bytes){0};
    /* A header begins with its version, 1; a table with a length, which is even. */
    uint64_t before = both.data[0] == 1 ? header_size : 0;
    buffer_add(&piece->tables, both.data + before, (size_t)(size - header_size));
    return (struct loaded_bytes){.bytes = buffer_span(&piece->tables),
                                 .address = code->start + (code->size + 7) / 8 * 8 + before};
}

struct jit_piece *jit_piece_read(const struct jit_table *table, const struct jit_code *code,
                                 struct span dump) {
    struct jit_piece *piece = memory_new(1, sizeof *piece);
    struct cursor in = cursor_at(dump, code->name_position);
    struct span name = cursor_take(&in, code->name_length);
    piece->name = string_copy_n(name.size ? (const char *)name.data : "", name.size);
    intern(&piece->files, "");

    struct cursor lines = record_body(dump, code->lines_position);
    uint64_t bias = table->has_exact_lines ? 0 : JITDUMP_LINE_BIAS;
    struct span path = path_in_name(piece->name);
    if (!path.size || !read_lines(piece, lines, bias, code->size, path))
        read_lines(piece, lines, bias, code->size, (struct span){0});

    in = cursor_at(dump, code->bytes_position);
    struct span bytes = cursor_take(&in, code->size);
    if (!code->bytes_position || !bytes.size || bytes.size > CODE_SIZE_LIMIT || !table->arch)
        return piece;
    buffer_add(&piece->bytes, bytes.data, bytes.size);
    piece->module = (struct module){
        .kind = MODULE_ANONYMOUS,
        .image = image_of_generated_code(
            table->arch,
            (struct loaded_bytes){.bytes = buffer_span(&piece->bytes), .address = code->start},
            read_tables(piece, record_body(dump, code->tables_position), code)),
    };
    piece->mapping = (struct mapping){
        .start = code->start, .end = code->start + code->size, .module = &piece->module};
    return piece;
}

void jit_piece_free(struct jit_piece *piece) {
    if (!piece)
        return;
    image_close(piece->module.image);
    buffer_free(&piece->bytes);
    buffer_free(&piece->tables);
    interner_free(&piece->files);
    vec_free(&piece->lines);
    free(piece->name);
    free(piece);
}

size_t jit_piece_size(const struct jit_piece *piece) {
    return sizeof *piece + piece->bytes.cap + piece->tables.cap + piece->files.arena.size +
           piece->lines.cap * sizeof *piece->lines.items;
}

struct jit_line jit_piece_line(const struct jit_piece *piece, uint32_t distance) {
    size_t after = vec_upper_bound(&piece->lines, distance, distance);
    return after ? piece->lines.items[after - 1] : (struct jit_line){0};
}

static uint32_t add_file(struct names *names, const struct jit_piece *piece, uint32_t file) {
    return intern(&names->strings, interned(&piece->files, file));
}

static void add_line(struct names *names, const struct jit_piece *piece, uint64_t start,
                     struct jit_line line) {
    if (names->offsets.len && vec_last(&names->offsets)->offset == start + line.distance) {
        names->offsets.len--;
        names->places.len--;
    }
    vec_push(&names->offsets, (struct named_offset){.offset = start + line.distance,
                                                    .first_place = (uint32_t)names->places.len,
                                                    .place_count = 1});
    vec_push(&names->places,
             (struct place){.file = add_file(names, piece, line.file), .line = line.line});
}

void jit_piece_encode(const struct jit_piece *piece, struct jit_listing listing,
                      struct buffer *out) {
    struct names *names = names_new();
    const struct function_code code = {
        .module = listing.module,
        .offset = listing.offset,
        .name = intern(&names->strings, piece->name),
        .arch = intern(&names->strings, image_arch(piece->module.image)->name),
        .built = listing.started_unix_ns,
        .owner = listing.owner,
        .is_generated = true,
        .machine = {.address = piece->mapping.start, .bytes = buffer_span(&piece->bytes)},
        .names = names,
    };
    names->level = piece->lines.len ? NAMES_LINES : NAMES_SYMBOLS;
    vec_push(&names->functions,
             (struct named_function){.name = code.name,
                                     .file = add_file(names, piece, piece->first_line.file),
                                     .line = piece->first_line.line});
    add_line(names, piece, listing.offset, (struct jit_line){0});
    vec_for_each (line, &piece->lines)
        add_line(names, piece, listing.offset, *line);
    function_code_encode(&code, out);
    names_free(names);
}
