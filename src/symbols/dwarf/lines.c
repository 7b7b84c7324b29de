#include "symbols/dwarf/lines.h"

#include "base/buffer.h"
#include "symbols/dwarf/entry.h"

#include <dwarf.h>
#include <limits.h>

enum {
    ROWS_PER_CHECKPOINT = 32,
    FILE_LIMIT = 1 << 20,
};

/* The line program just after it gave a row. */
struct machine {
    struct cursor in;
    uint64_t address;
    uint32_t file, line;
    bool ended; /* that row ended a sequence */
};

/* Rows are not kept: a lookup runs the program on from the last checkpoint before its address. */
struct checkpoint {
    struct machine machine;
    uint64_t end;
};

typedef VEC(struct source_file) source_file_vec;

struct line_table {
    struct dwarf_format format;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    struct span operand_counts;
    source_file_vec folders, files;
    struct cursor program;
    bool indexed;
    VEC(struct checkpoint) checkpoints; /* by address */
    size_t last_checkpoint;             /* counted from 1 */
    uint64_t last_row_end;
    struct machine last_row; /* a lookup a little further on goes on from here */
};

static void read_old_lists(struct line_table *table, struct cursor *in) {
    vec_push(&table->folders, (struct source_file){0});
    for (const char *name; *(name = cursor_string(in)) && table->folders.len < FILE_LIMIT;)
        vec_push(&table->folders, (struct source_file){.name = name});
    vec_push(&table->files, (struct source_file){0});
    for (const char *name; *(name = cursor_string(in)) && table->files.len < FILE_LIMIT;) {
        uint64_t folder = cursor_uleb(in);
        cursor_uleb(in);
        cursor_uleb(in);
        vec_push(&table->files, (struct source_file){name, folder < table->folders.len
                                                               ? table->folders.items[folder].name
                                                               : NULL});
    }
}

static void read_list(struct dwarf_unit *unit, struct cursor *in, source_file_vec *list) {
    const struct line_table *table = unit->lines;
    uint8_t column_count = cursor_u8(in);
    struct cursor first_column = *in;
    for (unsigned i = 0; i < column_count * 2U; i++)
        cursor_uleb(in);
    uint64_t count = cursor_uleb(in);
    if (count > FILE_LIMIT || count > in->left)
        cursor_fail(in);
    for (; count && !in->failed; count--) {
        struct source_file file = {0};
        struct cursor column = first_column;
        for (unsigned i = 0; i < column_count; i++) {
            uint64_t content = cursor_uleb(&column);
            struct dwarf_value value;
            dwarf_read_value(in, table->format, cursor_uleb(&column), &value);
            /* Folder 0 is where the unit was compiled, which goes before relative paths anyway. */
            if (content == DW_LNCT_directory_index && value.number < table->folders.len &&
                (value.number || !unit->folder))
                file.folder = table->folders.items[value.number].name;
            else if (content == DW_LNCT_path)
                file.name = dwarf_value_string(unit, &value);
            else if (content == DW_LNCT_MD5 && value.form == DW_FORM_data16)
                file.md5 = value.bytes;
        }
        vec_push(list, file);
    }
}

static bool read_header(struct dwarf_unit *unit) {
    struct line_table *table = unit->lines;
    table->format = unit->format;
    uint64_t end;
    struct cursor rest = dwarf_contribution(unit->file->sections[DEBUG_LINE], unit->lines_offset,
                                            &table->format.offset_size, &end);
    uint16_t version = cursor_u16(&rest);
    cursor_skip(&rest, version >= 5 ? 2 : 0);
    struct cursor in = cursor_of(cursor_take(&rest, cursor_uint(&rest, table->format.offset_size)));
    table->instruction_size = cursor_u8(&in);
    cursor_skip(&in, version >= 4 ? 2 : 1);
    table->line_base = (int8_t)cursor_u8(&in);
    table->line_range = cursor_u8(&in);
    table->opcode_base = cursor_u8(&in);
    table->operand_counts = cursor_take(&in, table->opcode_base - 1U);
    if (in.failed || version < 2 || version > 5 || !table->line_range)
        return false;
    if (version >= 5) {
        read_list(unit, &in, &table->folders);
        read_list(unit, &in, &table->files);
    } else {
        read_old_lists(table, &in);
    }
    table->program = rest;
    return !in.failed;
}

static struct line_table *table_of(struct dwarf_unit *unit) {
    if (!unit->lines && unit->has_lines) {
        unit->lines = memory_new(1, sizeof *unit->lines);
        if (!read_header(unit))
            unit->file->damaged = true;
    }
    return unit->lines;
}

/* Appends the parts of `path`. "a/.." goes, as every tool that shows paths has it. */
static void add_path(struct buffer *out, const char *path) {
    if (path && strnlen(path, PATH_MAX) == PATH_MAX)
        path = "[too long]";
    if (path && *path == '/') {
        out->len = 0;
        buffer_add_byte(out, '/');
    }
    while (path && *(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        const char *text = buffer_string(out), *slash = strrchr(text, '/');
        const char *last = slash ? slash + 1 : text;
        if (length == 2 && memcmp(path, "..", 2) == 0 && *last && strcmp(last, "..") != 0) {
            out->len = (size_t)(last - text) - (slash && slash != text);
        } else if (length != 1 || *path != '.') {
            if (*last)
                buffer_add_byte(out, '/');
            buffer_add(out, path, length);
        }
        path += length;
    }
}

const struct source_file *dwarf_source_file(struct dwarf_unit *unit, uint64_t number) {
    unit = unit->skeleton ? unit->skeleton : unit;
    struct line_table *table = table_of(unit);
    if (!table || number >= table->files.len || !table->files.items[number].name)
        return NULL;
    struct source_file *file = &table->files.items[number];
    if (!file->path) {
        AUTO(buffer_free) struct buffer path = {0};
        add_path(&path, unit->folder);
        add_path(&path, file->folder);
        add_path(&path, file->name);
        file->path = arena_string(&unit->file->arena, buffer_string(&path));
    }
    return file;
}

/* True if it gave a row. */
static bool run_extended(struct machine *machine) {
    struct cursor operands = cursor_of(cursor_blob(&machine->in));
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_set_address && operands.left <= 8)
        machine->address = cursor_uint(&operands, operands.left);
    machine->ended = opcode == DW_LNE_end_sequence;
    return machine->ended;
}

static bool run_standard(const struct line_table *table, struct machine *machine, uint8_t opcode) {
    struct cursor *in = &machine->in;
    switch (opcode) {
    case 0:
        return run_extended(machine);
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        machine->address += cursor_uleb(in) * table->instruction_size;
        break;
    case DW_LNS_advance_line:
        machine->line += (uint32_t)cursor_sleb(in);
        break;
    case DW_LNS_set_file:
        machine->file = (uint32_t)cursor_uleb(in);
        break;
    case DW_LNS_const_add_pc:
        machine->address +=
            (uint64_t)((255U - table->opcode_base) / table->line_range) * table->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        machine->address += cursor_u16(in);
        break;
    default:
        for (unsigned i = table->operand_counts.data[opcode - 1]; i > 0; i--)
            cursor_uleb(in);
    }
    return false;
}

static bool next_row(const struct line_table *table, struct machine *machine) {
    if (machine->ended)
        *machine = (struct machine){.in = machine->in, .file = 1, .line = 1};
    while (machine->in.left) {
        uint8_t opcode = cursor_u8(&machine->in);
        if (opcode >= table->opcode_base) {
            unsigned step = opcode - table->opcode_base;
            machine->address += (uint64_t)(step / table->line_range) * table->instruction_size;
            machine->line += (uint32_t)(table->line_base + (int)(step % table->line_range));
            return true;
        }
        if (run_standard(table, machine, opcode))
            return true;
    }
    return false;
}

static int compare_checkpoints(const void *a, const void *b) {
    const struct checkpoint *first = a, *second = b;
    int order = COMPARE(first->machine.address, second->machine.address);
    return order ? order : COMPARE(first->end, second->end);
}

static bool place_checkpoints(struct line_table *table) {
    struct machine machine = {.in = table->program, .ended = true};
    bool dropped = false; /* the linker dropped this sequence's code, and left it at address 0 */
    for (size_t row = 0; next_row(table, &machine); row = machine.ended ? 0 : row + 1) {
        dropped = row ? dropped : machine.address <= 1 || machine.address == UINT64_MAX;
        if (dropped)
            continue;
        if (row)
            vec_last(&table->checkpoints)->end = machine.address;
        if (row % ROWS_PER_CHECKPOINT == 0 && !machine.ended)
            vec_push(&table->checkpoints, (struct checkpoint){machine, machine.address});
    }
    vec_sort(&table->checkpoints, compare_checkpoints);
    return !machine.in.failed;
}

bool dwarf_line_at(struct dwarf_unit *unit, uint64_t address, const struct source_file **file,
                   uint32_t *line) {
    struct line_table *table = table_of(unit);
    if (!table)
        return false;
    if (!table->indexed && !place_checkpoints(table))
        unit->file->damaged = true;
    table->indexed = true;
    size_t after = vec_upper_bound(&table->checkpoints, machine.address, address);
    if (!after || address >= table->checkpoints.items[after - 1].end)
        return false;
    if (after != table->last_checkpoint || address < table->last_row.address)
        table->last_row = table->checkpoints.items[after - 1].machine;
    table->last_checkpoint = after;
    struct machine next = table->last_row;
    while (next_row(table, &next) && !next.ended && next.address <= address)
        table->last_row = next;
    table->last_row_end =
        next.address > address ? next.address : table->checkpoints.items[after - 1].end;
    *file = dwarf_source_file(unit, table->last_row.file);
    *line = table->last_row.line;
    return true;
}

uint64_t dwarf_line_end(const struct dwarf_unit *unit) {
    return unit->lines->last_row_end;
}

void dwarf_lines_free(struct line_table *table) {
    if (!table)
        return;
    vec_free(&table->folders);
    vec_free(&table->files);
    vec_free(&table->checkpoints);
    free(table);
}
