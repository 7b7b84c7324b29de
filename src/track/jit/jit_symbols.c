#include "track/jit/jit_symbols.h"

#include "base/clock.h"
#include "recording/format.h"
#include "track/process/mounts.h"

/* A jitdump is written through a buffer, so it may lag far behind. One place stands for an address
 * for at most PLACE_LIFE, and waits for at most DUMP_PATIENCE for the dump to pass its time. */
#define PLACE_LIFE (500 * MILLISECOND)
#define DUMP_PATIENCE (30 * SECOND)

enum {
    NAMELESS_PLACE = 0,
    WAITING_LIMIT = 1 << 17,
    NAMED_LIMIT = 1 << 17, /* past this, an offset may be named a second time */
    /* Once n times this much code is in the recording, a piece needs n * n hits to join it. */
    CODE_BUDGET_STEP = 256 << 10,
    HITS_LIMIT = 1 << 30,
};

struct waiting_place {
    uint64_t address, time;
    uint32_t place, hits;
};

struct jit_symbols {
    struct modules *modules;
    struct tracked_module *module;
    struct jit_files files;
    uint32_t last_place;
    VEC(struct waiting_place) waiting;
    struct map waiting_by_address;
    struct map named; /* the offsets in code of a jitdump that have their symbol */
    uint64_t code_bytes;
};

struct jit_symbols *jit_symbols_new(struct modules *modules, struct tracked_module *module) {
    struct jit_symbols *symbols = memory_new(1, sizeof *symbols);
    symbols->modules = modules;
    symbols->module = module;
    jit_files_init(&symbols->files, module->pid);
    return symbols;
}

bool jit_symbols_pin_mount(const struct jit_symbols *symbols, uint64_t excused) {
    return mount_is_removable(symbols->files.tmp_folder, excused) ||
           mount_is_removable(symbols->files.dump.fd, excused);
}

void jit_symbols_close_files(struct jit_symbols *symbols) {
    jit_files_free(&symbols->files);
}

void jit_symbols_free(struct jit_symbols *symbols) {
    if (!symbols)
        return;
    jit_files_free(&symbols->files);
    vec_free(&symbols->waiting);
    map_free(&symbols->waiting_by_address);
    map_free(&symbols->named);
    free(symbols);
}

static void forget_places(struct jit_file *file) {
    vec_for_each (code, &file->table.codes)
        code->place = code->hits = code->is_written = 0;
}

void jit_symbols_restart(struct jit_symbols *symbols) {
    forget_places(&symbols->files.map);
    forget_places(&symbols->files.dump);
    forget_places(&symbols->files.told);
    symbols->code_bytes = symbols->last_place = 0;
    symbols->waiting.len = 0;
    map_free(&symbols->waiting_by_address);
    map_free(&symbols->named);
}

void jit_symbols_add_dump(struct jit_symbols *symbols, const struct map_event *event) {
    jit_files_add_dump(&symbols->files, event);
}

bool jit_symbols_tell(struct jit_symbols *symbols, struct span records) {
    return jit_files_tell(&symbols->files, records);
}

bool jit_symbols_have_code(const struct jit_symbols *symbols) {
    return symbols->files.dump.fd >= 0 || symbols->files.told.fd >= 0;
}

const struct mapping *jit_symbols_code(struct jit_symbols *symbols, uint64_t address,
                                       uint64_t time) {
    struct jit_files *files = &symbols->files;
    if (time > files->last_reading)
        jit_files_read(files);
    struct jit_file *file = &files->told;
    const struct jit_code *code = jit_table_find(&file->table, address, time);
    if (!code) {
        file = &files->dump;
        code = jit_table_find(&file->table, address, time);
    }
    const struct jit_piece *piece =
        code ? jit_file_piece(file, code, &symbols->modules->next_id) : NULL;
    return piece && piece->module.image ? &piece->mapping : NULL;
}

static void write_symbol(struct jit_symbols *symbols, struct symbol_info symbol) {
    symbol.module = modules_record(symbols->modules, symbols->module);
    writer_symbol(symbols->modules->writer, &symbol);
}

static void name_from_map(struct jit_symbols *symbols, uint32_t place,
                          const struct jit_code *code) {
    AUTO_FREE char *name = jit_file_name(&symbols->files.map, code);
    write_symbol(symbols, (struct symbol_info){.offset = place, .size = 1, .name = name});
}

static void name_from_dump(struct jit_symbols *symbols, const struct jit_piece *piece,
                           uint64_t offset) {
    struct jit_line at = jit_piece_line(piece, (uint32_t)offset), first = piece->first_line;
    write_symbol(symbols,
                 (struct symbol_info){
                     .offset = offset,
                     .size = 1,
                     .name = piece->name,
                     .file = interned(&piece->files, first.file),
                     .declared_line = first.line,
                     .line = at.line,
                     .line_file = at.file != first.file ? interned(&piece->files, at.file) : "",
                 });
}

/* The process's start is known only roughly, and its source may have been written just before. */
static void write_code(struct jit_symbols *symbols, const struct jit_piece *piece, uint64_t start) {
    AUTO(buffer_free) struct buffer record = {0};
    jit_piece_encode(piece,
                     (struct jit_listing){
                         .module = modules_record(symbols->modules, symbols->module),
                         .offset = start,
                         .owner = symbols->files.uid,
                         .started_unix_ns = symbols->files.started_unix_ns + SECOND,
                     },
                     &record);
    writer_attachment(symbols->modules->writer, RECORD_CODE, buffer_span(&record));
    symbols->code_bytes += record.len;
}

/* The offset of an address in code of a jitdump, which samples have hit so many more times. */
static uint64_t enter_code(struct jit_symbols *symbols, struct jit_file *file,
                           struct jit_code *code, uint64_t address, uint32_t hits) {
    if (!code->place)
        code->place = ++symbols->last_place;
    uint64_t start = (uint64_t)code->place << JIT_PLACE_SHIFT;
    uint64_t offset = start + (address - code->start),
             steps = symbols->code_bytes / CODE_BUDGET_STEP;
    code->hits = (code->hits + hits) % HITS_LIMIT;
    if (symbols->named.len >= NAMED_LIMIT)
        map_free(&symbols->named);
    bool is_new, is_due = !code->is_written && code->hits > steps * steps;
    map_insert(&symbols->named, offset, &is_new);
    if (!is_new && !is_due)
        return offset;
    const struct jit_piece *piece = jit_file_piece(file, code, &symbols->modules->next_id);
    if (is_new)
        name_from_dump(symbols, piece, offset);
    if (is_due && piece->module.image)
        write_code(symbols, piece, start);
    code->is_written |= is_due;
    return offset;
}

static uint32_t wait_for_name(struct jit_symbols *symbols, uint64_t address, uint64_t time) {
    const struct map_entry *entry = map_find(&symbols->waiting_by_address, address);
    struct waiting_place *known = entry ? &symbols->waiting.items[entry->value] : NULL;
    bool is_full = symbols->waiting.len >= WAITING_LIMIT || address == MAP_NO_KEY;
    if (known && (is_full || symbols->files.dump.fd < 0 || time < known->time + PLACE_LIFE)) {
        known->hits++;
        return known->place;
    }
    if (is_full)
        return NAMELESS_PLACE;
    map_insert(&symbols->waiting_by_address, address, NULL)->value = symbols->waiting.len;
    vec_push(&symbols->waiting,
             (struct waiting_place){
                 .address = address, .time = time, .place = ++symbols->last_place, .hits = 1});
    return symbols->last_place;
}

uint64_t jit_symbols_place(struct jit_symbols *symbols, uint64_t address, uint64_t time) {
    struct jit_files *files = &symbols->files;
    if (time > files->last_reading)
        jit_files_read(files);
    struct jit_code *code = jit_table_find(&files->told.table, address, time);
    if (code)
        return enter_code(symbols, &files->told, code, address, 1);
    if (files->dump.table.latest_time > time &&
        (code = jit_table_find(&files->dump.table, address, time)))
        return enter_code(symbols, &files->dump, code, address, 1);
    code = files->dump.fd < 0 ? jit_table_find(&files->map.table, address, time) : NULL;
    if (!code)
        return wait_for_name(symbols, address, time);
    if (!code->place) {
        code->place = ++symbols->last_place;
        name_from_map(symbols, code->place, code);
    }
    return code->place;
}

/* False if the place must go on waiting. */
static bool name_waiting(struct jit_symbols *symbols, const struct waiting_place *waiting,
                         bool is_last) {
    struct jit_files *files = &symbols->files;
    bool has_caught_up = files->dump.table.latest_time > waiting->time;
    if (files->dump.fd >= 0 && !is_last && !has_caught_up &&
        files->last_reading < waiting->time + DUMP_PATIENCE)
        return false;
    struct jit_code *code = jit_table_find(&files->dump.table, waiting->address, waiting->time);
    if (code) {
        uint64_t offset = enter_code(symbols, &files->dump, code, waiting->address, waiting->hits);
        write_symbol(symbols, (struct symbol_info){.offset = waiting->place, .moved_to = offset});
        return true;
    }
    /* A map may be written long after the code, even at the exit. */
    code = jit_table_find(&files->map.table, waiting->address, UINT64_MAX);
    if (code)
        name_from_map(symbols, waiting->place, code);
    return code || has_caught_up;
}

void jit_symbols_write(struct jit_symbols *symbols, bool is_last) {
    if (!symbols->waiting.len)
        return;
    jit_files_read(&symbols->files);
    if (symbols->files.map.fd < 0 && symbols->files.dump.fd < 0)
        return;
    map_free(&symbols->waiting_by_address);
    size_t kept = 0;
    vec_for_each (waiting, &symbols->waiting) {
        if (name_waiting(symbols, waiting, is_last))
            continue;
        map_insert(&symbols->waiting_by_address, waiting->address, NULL)->value = kept;
        symbols->waiting.items[kept++] = *waiting;
    }
    symbols->waiting.len = kept;
}
