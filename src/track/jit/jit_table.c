#include "track/jit/jit_table.h"

#include <ctype.h>

enum {
    PAGE_BITS = 12,
    SEARCH_LIMIT = 1 << 14,
    LINE_LIMIT = 1 << 20,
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

static void read_load(struct jit_table *table, struct span file, uint64_t time, struct cursor in) {
    cursor_skip(&in, 16); /* pid, tid, and the address as it is mapped */
    struct jit_code code = {.start = cursor_u64(&in), .time = time};
    uint64_t size = cursor_u64(&in);
    cursor_skip(&in, 8); /* a serial number */
    code.name_position = (uint64_t)(in.at - file.data);
    code.name_length = (uint32_t)strlen(cursor_string(&in));
    code.bytes_position = in.left >= size ? (uint64_t)(in.at - file.data) : 0;
    code.lines_position = table->lines_address == code.start ? table->lines_position : 0;
    code.tables_position = table->tables_position;
    table->lines_position = table->tables_position = 0;
    add_code(table, code, size);
}

static void read_move(struct jit_table *table, uint64_t time, struct cursor in) {
    cursor_skip(&in, 16); /* as in a load */
    const struct jit_code *old = jit_table_find(table, cursor_u64(&in), time);
    if (!old)
        return;
    struct jit_code code = *old;
    code.start = cursor_u64(&in);
    code.time = time;
    code.place = code.hits = code.is_written = 0;
    uint64_t size = cursor_u64(&in);
    if (size != old->size)
        code.bytes_position = 0;
    add_code(table, code, size);
}

static void note_lines(struct jit_table *table, struct cursor in) {
    table->lines_position = table->position;
    table->lines_address = cursor_u64(&in);
    uint64_t count = cursor_u64(&in), first = cursor_u64(&in);
    table->has_exact_lines |=
        count && !in.failed && first - table->lines_address < JITDUMP_LINE_BIAS;
}

static void read_dump_record(struct jit_table *table, struct span file, uint32_t kind,
                             uint64_t time, struct cursor in) {
    if (kind == JITDUMP_CODE_LOAD)
        read_load(table, file, time, in);
    else if (kind == JITDUMP_CODE_MOVE)
        read_move(table, time, in);
    else if (kind == JITDUMP_LINES)
        note_lines(table, in);
    else if (kind == JITDUMP_UNWIND_TABLES)
        table->tables_position = table->position;
}

void jit_table_read_dump(struct jit_table *table, struct span file) {
    struct cursor header = cursor_of(file);
    uint32_t magic = cursor_u32(&header);
    cursor_skip(&header, 4); /* the version */
    uint32_t header_size = cursor_u32(&header);
    table->arch = arch_by_elf_machine((uint16_t)cursor_u32(&header));
    cursor_skip(&header, 16); /* padding, pid and time */
    bool has_times = !(cursor_u64(&header) & JITDUMP_TIMES_ARE_CYCLES);
    if (header.failed || magic != JITDUMP_MAGIC)
        return;
    if (table->position < header_size)
        table->position = header_size;
    for (struct cursor rest = cursor_at(file, table->position);;) {
        uint32_t kind = cursor_u32(&rest), size = cursor_u32(&rest);
        uint64_t time = cursor_u64(&rest);
        struct span body = cursor_take(&rest, (uint64_t)size - JITDUMP_RECORD_HEADER_SIZE);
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
