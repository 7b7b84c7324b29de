#include "track/jit/jit_symbols.h"

#include "base/clock.h"
#include "track/process/mounts.h"

/* A jitdump is written through a buffer, so it may lag far behind. One place stands for an address
 * for at most PLACE_LIFE, and waits for at most DUMP_PATIENCE for the dump to pass its time. */
#define PLACE_LIFE (500 * MILLISECOND)
#define DUMP_PATIENCE (30 * SECOND)

enum {
    NAMELESS_PLACE = 0,
    WAITING_LIMIT = 1 << 17,
};

struct waiting_place {
    uint64_t address, time;
    uint32_t place;
};

struct named_place {
    uint32_t place;
    char *name;
};

struct jit_symbols {
    struct jit_files files;
    uint32_t last_place;
    VEC(struct waiting_place) waiting;
    struct map waiting_by_address;
    VEC(struct named_place) unwritten;
};

struct jit_symbols *jit_symbols_new(uint32_t pid) {
    struct jit_symbols *symbols = memory_new(1, sizeof *symbols);
    jit_files_init(&symbols->files, pid);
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
    vec_for_each (named, &symbols->unwritten)
        free(named->name);
    vec_free(&symbols->unwritten);
    free(symbols);
}

void jit_symbols_restart(struct jit_symbols *symbols) {
    vec_for_each (code, &symbols->files.map.table.codes)
        code->place = 0;
    symbols->last_place = 0;
    symbols->waiting.len = 0;
    map_free(&symbols->waiting_by_address);
}

void jit_symbols_add_dump(struct jit_symbols *symbols, const struct map_event *event) {
    jit_files_add_dump(&symbols->files, event);
}

static void name_place(struct jit_symbols *symbols, uint32_t place, const struct jit_file *file,
                       const struct jit_code *code) {
    vec_push(&symbols->unwritten, (struct named_place){place, jit_file_name(file, code)});
}

static uint32_t wait_for_name(struct jit_symbols *symbols, uint64_t address, uint64_t time) {
    const struct map_entry *entry = map_find(&symbols->waiting_by_address, address);
    const struct waiting_place *known = entry ? &symbols->waiting.items[entry->value] : NULL;
    if (known && (symbols->files.dump.fd < 0 || time < known->time + PLACE_LIFE))
        return known->place;
    if (symbols->waiting.len >= WAITING_LIMIT || address == MAP_NO_KEY)
        return known ? known->place : NAMELESS_PLACE;
    map_insert(&symbols->waiting_by_address, address, NULL)->value = symbols->waiting.len;
    vec_push(&symbols->waiting, (struct waiting_place){address, time, ++symbols->last_place});
    return symbols->last_place;
}

uint64_t jit_symbols_place(struct jit_symbols *symbols, uint64_t address, uint64_t time) {
    struct jit_files *files = &symbols->files;
    if (time > files->last_reading)
        jit_files_read(files);
    struct jit_code *code =
        files->dump.fd < 0 ? jit_table_find(&files->map.table, address, time) : NULL;
    if (!code)
        return wait_for_name(symbols, address, time);
    if (!code->place) {
        code->place = ++symbols->last_place;
        name_place(symbols, code->place, &files->map, code);
    }
    return code->place;
}

/* False if the place must go on waiting. */
static bool name_waiting(struct jit_symbols *symbols, const struct waiting_place *waiting,
                         bool is_last) {
    const struct jit_files *files = &symbols->files;
    bool has_caught_up = files->dump.table.latest_time > waiting->time;
    if (files->dump.fd >= 0 && !is_last && !has_caught_up &&
        files->last_reading < waiting->time + DUMP_PATIENCE)
        return false;
    const struct jit_file *file = &files->dump;
    const struct jit_code *code = jit_table_find(&file->table, waiting->address, waiting->time);
    if (!code) {
        file = &files->map; /* which may be written long after the code, even at the exit */
        code = jit_table_find(&file->table, waiting->address, UINT64_MAX);
    }
    if (code)
        name_place(symbols, waiting->place, file, code);
    return code || has_caught_up;
}

static void name_all_waiting(struct jit_symbols *symbols, bool is_last) {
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

void jit_symbols_write(struct jit_symbols *symbols, struct writer *writer, uint32_t module,
                       bool is_last) {
    if (symbols->waiting.len)
        name_all_waiting(symbols, is_last);
    vec_for_each (named, &symbols->unwritten) {
        writer_symbol(writer, &(struct symbol_info){module, named->place, 1, named->name});
        free(named->name);
    }
    symbols->unwritten.len = 0;
}
