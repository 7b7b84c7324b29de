#include "track/kernel/kernel_symbols.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "track/kernel/kallsyms.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

/* BPF programs and modules come and go, so an unknown address is worth another reading. */
#define REREAD_INTERVAL (20 * SECOND)

enum {
    READS_PER_STEP = 16,
    WAITING_LIMIT = 1 << 16,
    GENERATED_LIMIT = 1 << 16,
};

struct kernel_place {
    uint64_t address;
    uint32_t module;
};

struct generated_code {
    uint64_t address, size;
    char *name;
    const char *owner;
};

struct kernel_symbols {
    struct writer *writer;
    bool was_wanted, is_hidden;
    struct kallsyms table;
    uint64_t table_key;
    int fd; /* of /proc/kallsyms, while the table is being read */
    uint64_t next_reading;
    VEC(struct generated_code) generated; /* as the kernel announced it, which beats the table */
    VEC(struct kernel_place) waiting;
    struct map written; /* from a symbol's address to the module in which it was last written */
    bool hit_loaded_code;
};

struct kernel_symbols *kernel_symbols_new(struct writer *writer) {
    struct kernel_symbols *symbols = memory_new(1, sizeof *symbols);
    *symbols = (struct kernel_symbols){writer, .fd = -1};
    return symbols;
}

static void write_why_hidden(struct writer *writer) {
    long long level = file_read_number("/proc/sys/kernel/kptr_restrict", 0);
    const char *cause = "kernel.perf_event_paranoid is above 1, which hides their addresses from "
                        "users without CAP_SYSLOG";
    const char *hint = "record with sudo, or with CAP_SYSLOG";
    if (access("/proc/kallsyms", R_OK) != 0) {
        cause = "/proc/kallsyms cannot be read";
        hint = "scorch doctor";
    } else if (level > 1) {
        cause = "kernel.kptr_restrict is 2, which hides their addresses even from root";
        hint = "sudo sysctl kernel.kptr_restrict=1, and record with sudo";
    } else if (level == 1) {
        cause = "kernel.kptr_restrict is 1, which hides their addresses from users without "
                "CAP_SYSLOG";
    } else if (file_read_number("/proc/sys/kernel/perf_event_paranoid", 0) <= 1) {
        cause = "/proc/kallsyms shows no addresses, as in many containers";
        hint = "record from outside the container";
    }
    AUTO_FREE char *text = string_format("kernel functions have no names: %s", cause);
    writer_note(writer, &(struct note){"kernel-names-hidden", text, hint});
}

static void prepare(struct kernel_symbols *symbols) {
    symbols->was_wanted = true;
    symbols->is_hidden = !kallsyms_are_visible();
    if (!symbols->is_hidden) {
        symbols->table_key = kallsyms_key();
        kallsyms_load_cache(&symbols->table);
        return;
    }
    write_why_hidden(symbols->writer);
}

const struct span *kernel_symbols_mapping(const struct kernel_symbols *symbols) {
    return &symbols->table.cache;
}

void kernel_symbols_free(struct kernel_symbols *symbols) {
    kallsyms_free(&symbols->table);
    file_close(&symbols->fd);
    vec_for_each (code, &symbols->generated)
        free(code->name);
    vec_free(&symbols->generated);
    vec_free(&symbols->waiting);
    map_free(&symbols->written);
    free(symbols);
}

void kernel_symbols_restart(struct kernel_symbols *symbols) {
    symbols->waiting.len = 0;
    symbols->hit_loaded_code = false;
    map_free(&symbols->written);
}

static void write_symbol(struct kernel_symbols *symbols, uint32_t module,
                         struct kernel_symbol symbol) {
    bool added;
    struct map_entry *entry = map_insert(&symbols->written, symbol.address, &added);
    if (!added && entry->value == module)
        return;
    entry->value = module;
    symbols->hit_loaded_code |= *symbol.owner != '\0';
    writer_symbol(symbols->writer, &(struct symbol_info){module, symbol.address, symbol.size,
                                                         symbol.name, symbol.owner});
}

static bool find_symbol(const struct kernel_symbols *symbols, uint64_t address,
                        struct kernel_symbol *symbol) {
    bool found = symbols->fd < 0 && kallsyms_find(&symbols->table, address, symbol);
    if (found && !*symbol->owner)
        return true;
    vec_for_each (code, &symbols->generated) {
        if (address - code->address < code->size) {
            *symbol = (struct kernel_symbol){code->address, code->size, code->name, code->owner};
            return true;
        }
        /* The table only guesses at sizes. */
        if (found && code->address - symbol->address < symbol->size)
            symbol->size = code->address - symbol->address;
    }
    if (!found || address - symbol->address >= symbol->size)
        return false;
    /* The cache's key does not cover code that is generated at run time. */
    bool is_generated = strcmp(symbol->owner, "bpf") == 0 || strstr(symbol->owner, "__builtin__");
    return !is_generated || !symbols->table.cache.size;
}

static bool name_place(struct kernel_symbols *symbols, struct kernel_place place) {
    struct kernel_symbol symbol;
    if (!find_symbol(symbols, place.address, &symbol))
        return false;
    write_symbol(symbols, place.module, symbol);
    return true;
}

void kernel_symbols_want(struct kernel_symbols *symbols, uint32_t module, uint64_t address) {
    if (!symbols->was_wanted)
        prepare(symbols);
    struct kernel_place place = {address, module};
    if (!name_place(symbols, place) && !symbols->is_hidden && symbols->waiting.len < WAITING_LIMIT)
        vec_push(&symbols->waiting, place);
}

/* The last chance to name what was loaded before the recording began. */
static bool drop_generated(struct kernel_symbols *symbols, struct kernel_symbol symbol) {
    size_t kept = 0;
    vec_for_each (place, &symbols->waiting) {
        if (place->address - symbol.address < symbol.size)
            write_symbol(symbols, place->module, symbol);
        else
            symbols->waiting.items[kept++] = *place;
    }
    symbols->waiting.len = kept;
    vec_for_each (code, &symbols->generated) {
        if (code->address == symbol.address) {
            free(code->name);
            *code = symbols->generated.items[--symbols->generated.len];
            break;
        }
    }
    bool was_hit = map_find(&symbols->written, symbol.address);
    map_remove(&symbols->written, symbol.address);
    return was_hit;
}

bool kernel_symbols_follow(struct kernel_symbols *symbols, const struct kernel_code_event *event) {
    const char *owner = event->is_bpf ? "bpf" : "__builtin__";
    if (event->is_dropped)
        return drop_generated(
            symbols, (struct kernel_symbol){event->address, event->size, event->name, owner});
    if (symbols->generated.len < GENERATED_LIMIT)
        vec_push(&symbols->generated, (struct generated_code){event->address, event->size,
                                                              string_copy(event->name), owner});
    return false;
}

bool kernel_symbols_check_modules(struct kernel_symbols *symbols) {
    uint64_t key = symbols->was_wanted && !symbols->is_hidden ? kallsyms_key() : 0;
    if (key == symbols->table_key)
        return false;
    symbols->table_key = key;
    symbols->next_reading = 0;
    file_close(&symbols->fd);
    kallsyms_free(&symbols->table);
    bool hit_loaded_code = symbols->hit_loaded_code;
    symbols->hit_loaded_code = false;
    return hit_loaded_code;
}

static void finish_reading(struct kernel_symbols *symbols) {
    file_close(&symbols->fd);
    kallsyms_finish(&symbols->table);
    vec_for_each (place, &symbols->waiting)
        name_place(symbols, *place);
    symbols->waiting.len = 0;
    symbols->next_reading = clock_now() + REREAD_INTERVAL;
    AUTO(kallsyms_free) struct kallsyms cached = {0};
    if (kallsyms_key() == symbols->table_key && !kallsyms_load_cache(&cached))
        kallsyms_save_cache(&symbols->table);
}

bool kernel_symbols_work(struct kernel_symbols *symbols, bool is_urgent) {
    if (symbols->fd < 0) {
        if (!symbols->waiting.len || (!is_urgent && clock_now() < symbols->next_reading))
            return false;
        symbols->fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
        if (symbols->fd < 0)
            return false;
        kallsyms_free(&symbols->table);
    }
    for (int i = 0; i < READS_PER_STEP; i++) {
        uint8_t text[4096];
        ssize_t count = read(symbols->fd, text, sizeof text);
        if (count <= 0) {
            finish_reading(symbols);
            return false;
        }
        kallsyms_add_text(&symbols->table, (struct span){text, (size_t)count});
    }
    return true;
}

const struct kallsyms *kernel_symbols_load(struct kernel_symbols *symbols) {
    if (!symbols->was_wanted)
        prepare(symbols);
    if (!symbols->is_hidden && !symbols->table.entries.len && symbols->fd < 0)
        symbols->fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    while (kernel_symbols_work(symbols, true))
        ;
    return &symbols->table;
}

const char *kernel_symbols_name(const struct kernel_symbols *symbols, uint64_t address) {
    struct kernel_symbol symbol;
    return find_symbol(symbols, address, &symbol) ? symbol.name : "";
}

struct identity kernel_build_id(void) {
    AUTO(buffer_free) struct buffer notes = {0};
    struct identity identity = {0};
    file_read("/sys/kernel/notes", 1 << 16, &notes);
    for (struct cursor in = cursor_of(buffer_span(&notes)); in.left;) {
        uint64_t name_size = cursor_u32(&in), size = cursor_u32(&in), type = cursor_u32(&in);
        struct span name = cursor_take(&in, (name_size + 3) / 4 * 4);
        struct span value = cursor_take(&in, (size + 3) / 4 * 4);
        if (!in.failed && type == NT_GNU_BUILD_ID && name_size == 4 && size &&
            size <= sizeof identity.bytes && memcmp(name.data, "GNU", 4) == 0) {
            identity = (struct identity){IDENTITY_BUILD_ID, (uint8_t)size};
            memcpy(identity.bytes, value.data, (size_t)size);
        }
    }
    return identity;
}
