#include "track/jit/jit_table.h"

#include <ctype.h>

enum {
    PAGE_BITS = 12,
    SEARCH_LIMIT = 1 << 14,
    LINE_LIMIT = 1 << 20,

    DUMP_MAGIC = 0x4a695444,
    DUMP_RECORD_HEADER_SIZE = 16,
    DUMP_CODE_LOAD = 0,
    DUMP_CODE_MOVE = 1,
    DUMP_TIMES_ARE_CYCLES = 1,
};

static void add_code(struct jit_table *table, struct jit_code code, uint64_t size) {
    if (!size || size > JIT_CODE_SIZE_LIMIT || code.start + size < code.start ||
        !code.name_length || table->links.len > JIT_LINK_LIMIT)
        return;
    code.size = (uint32_t)size;
    code.name_length = code.name_length < JIT_NAME_LIMIT ? code.name_length : JIT_NAME_LIMIT;
    for (uint64_t page = code.start >> PAGE_BITS; page <= (code.start + size - 1) >> PAGE_BITS;
         page++) {
        struct map_entry *newest = map_insert(&table->pages, page, NULL);
        vec_push(&table->links,
                 (struct jit_link){(uint32_t)table->codes.len, (uint32_t)newest->value});
        newest->value = table->links.len;
    }
    vec_push(&table->codes, code);
}

struct jit_code *jit_table_find(const struct jit_table *table, uint64_t address, uint64_t time) {
    const struct map_entry *newest = map_find(&table->pages, address >> PAGE_BITS);
    uint32_t link = newest ? (uint32_t)newest->value : 0;
    for (int steps = 0; link && steps < SEARCH_LIMIT; steps++) {
        struct jit_code *code = &table->codes.items[table->links.items[link - 1].code];
        if (address - code->start < code->size && code->time <= time)
            return code;
        link = table->links.items[link - 1].older;
    }
    return NULL;
}

static void skip_blanks(struct cursor *line) {
    while (line->left && isblank(*line->at))
        cursor_skip(line, 1);
}

/* Fails the cursor unless a blank follows. */
static uint64_t read_hex(struct cursor *line) {
    skip_blanks(line);
    if (line->left > 2 && line->at[0] == '0' && tolower(line->at[1]) == 'x')
        cursor_skip(line, 2);
    uint64_t number = 0;
    while (line->left && isxdigit(*line->at)) {
        int digit = tolower(cursor_u8(line));
        number = number << 4 | (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    if (!isblank(cursor_u8(line)))
        cursor_fail(line);
    return number;
}

/* A line is "START SIZE NAME". */
static void read_map_line(struct jit_table *table, struct span file, struct cursor line,
                          uint64_t time) {
    if (line.left >= 3 && memcmp(line.at, "\xef\xbb\xbf", 3) == 0)
        cursor_skip(&line, 3);
    uint64_t start = read_hex(&line);
    uint64_t size = read_hex(&line);
    skip_blanks(&line);
    while (line.left && isspace(line.at[line.left - 1]))
        line.left--;
    add_code(table,
             (struct jit_code){start, time, (uint64_t)(line.at - file.data),
                               .name_length = (uint32_t)line.left},
             size);
}

void jit_table_read_map(struct jit_table *table, struct span file, uint64_t time) {
    struct cursor rest = cursor_at(file, table->position);
    for (const uint8_t *end; rest.left && (end = memchr(rest.at, '\n', rest.left));) {
        struct span line = cursor_take(&rest, (size_t)(end - rest.at) + 1);
        read_map_line(table, file, cursor_of(line), time);
        table->position += line.size;
    }
    /* What is too long to become a line is not searched again. */
    if (rest.left > LINE_LIMIT)
        table->position += rest.left;
}

static void read_dump_record(struct jit_table *table, struct span file, uint32_t kind,
                             uint64_t time, struct cursor in) {
    cursor_skip(&in, 16); /* pid, tid, and the address as it is mapped */
    uint64_t address = cursor_u64(&in);
    if (kind == DUMP_CODE_LOAD) {
        uint64_t size = cursor_u64(&in);
        cursor_skip(&in, 8); /* a serial number */
        uint64_t name_position = (uint64_t)(in.at - file.data);
        uint32_t name_length = (uint32_t)strlen(cursor_string(&in));
        add_code(table, (struct jit_code){address, time, name_position, .name_length = name_length},
                 size);
    } else if (kind == DUMP_CODE_MOVE) {
        const struct jit_code *old = jit_table_find(table, address, time);
        uint64_t new_address = cursor_u64(&in);
        if (old)
            add_code(table,
                     (struct jit_code){new_address, time, old->name_position,
                                       .name_length = old->name_length},
                     cursor_u64(&in));
    }
}

void jit_table_read_dump(struct jit_table *table, struct span file) {
    struct cursor header = cursor_of(file);
    uint32_t magic = cursor_u32(&header);
    cursor_skip(&header, 4); /* the version */
    uint32_t header_size = cursor_u32(&header);
    cursor_skip(&header, 20); /* machine, padding, pid and time */
    bool has_times = !(cursor_u64(&header) & DUMP_TIMES_ARE_CYCLES);
    if (header.failed || magic != DUMP_MAGIC)
        return;
    if (table->position < header_size)
        table->position = header_size;
    for (struct cursor rest = cursor_at(file, table->position);;) {
        uint32_t kind = cursor_u32(&rest), size = cursor_u32(&rest);
        uint64_t time = cursor_u64(&rest);
        struct span body = cursor_take(&rest, (uint64_t)size - DUMP_RECORD_HEADER_SIZE);
        if (rest.failed)
            return;
        if (has_times && time > table->latest_time)
            table->latest_time = time;
        read_dump_record(table, file, kind, has_times ? time : 0, cursor_of(body));
        table->position += size;
    }
}

void jit_table_free(struct jit_table *table) {
    vec_free(&table->codes);
    vec_free(&table->links);
    map_free(&table->pages);
    *table = (struct jit_table){0};
}
