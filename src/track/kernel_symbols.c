#include "track/kernel_symbols.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "track/kallsyms.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

/* BPF programs and modules come and go, so an unknown address is worth another reading. */
#define REREAD_INTERVAL (20 * SECOND)

enum {
    READS_PER_STEP = 16,
    WAITING_LIMIT = 1 << 16,
};

struct kernel_symbols {
    struct writer *writer;
    uint32_t module;
    bool is_hidden;
    struct kallsyms table;
    int fd; /* of /proc/kallsyms, while the table is being read */
    uint64_t next_reading;
    u64_vec waiting;
    struct map written;
};

struct kernel_symbols *kernel_symbols_new(struct writer *writer, uint32_t module) {
    struct kernel_symbols *symbols = memory_new(1, sizeof *symbols);
    *symbols = (struct kernel_symbols){writer, module, !kallsyms_are_visible(), .fd = -1};
    if (!symbols->is_hidden)
        kallsyms_load_cache(&symbols->table);
    else
        writer_note(writer, &(struct note){
                                "kernel-names-hidden",
                                "kernel functions have no names: kernel.kptr_restrict or "
                                "kernel.perf_event_paranoid hides their addresses from this user",
                                "scorch doctor",
                            });
    return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols) {
    if (!symbols)
        return;
    kallsyms_free(&symbols->table);
    file_close(&symbols->fd);
    vec_free(&symbols->waiting);
    map_free(&symbols->written);
    free(symbols);
}

static bool write_symbol(struct kernel_symbols *symbols, uint64_t address) {
    struct kernel_symbol symbol;
    if (!kallsyms_find(&symbols->table, address, &symbol))
        return false;
    /* The cache's key does not cover code that is generated at run time. */
    bool is_generated = strcmp(symbol.owner, "bpf") == 0 || strstr(symbol.owner, "__builtin__");
    if (is_generated && symbols->table.cache.size)
        return false;
    bool added;
    map_insert(&symbols->written, symbol.address, &added);
    if (added)
        writer_symbol(symbols->writer,
                      &(struct symbol_info){symbols->module, symbol.address, symbol.size,
                                            symbol.name, symbol.owner});
    return true;
}

void kernel_symbols_want(struct kernel_symbols *symbols, uint64_t address) {
    if (!symbols->is_hidden && (symbols->fd >= 0 || !write_symbol(symbols, address)) &&
        symbols->waiting.len < WAITING_LIMIT)
        vec_push(&symbols->waiting, address);
}

static void finish_reading(struct kernel_symbols *symbols) {
    file_close(&symbols->fd);
    kallsyms_finish(&symbols->table);
    vec_for_each (address, &symbols->waiting)
        write_symbol(symbols, *address);
    symbols->waiting.len = 0;
    symbols->next_reading = clock_now() + REREAD_INTERVAL;
    AUTO(kallsyms_free) struct kallsyms cached = {0};
    if (!kallsyms_load_cache(&cached))
        kallsyms_save_cache(&symbols->table);
}

bool kernel_symbols_work(struct kernel_symbols *symbols) {
    if (symbols->fd < 0) {
        if (!symbols->waiting.len || clock_now() < symbols->next_reading)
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
