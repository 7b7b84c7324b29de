/* The agent of Intel's JIT API, which a program loads from INTEL_JIT_PROFILER64. It passes each
 * method on as the records of a jitdump. */
#include "inside/intel/send.h"
#include "track/jit/jitdump.h"

#include <string.h>

enum {
    NOTHING_RUNNING = 0,
    SAMPLING_ON = 1,
    TEXT_LIMIT = 4096,
    CODE_LIMIT = 4 << 20, /* a larger method goes without its bytes */
    LINES_LIMIT = 1 << 17,
};

enum jit_event {
    METHOD_LOADED = 13,
    METHOD_UPDATED = 15,
    METHOD_LOADED_2 = 21,
    METHOD_LOADED_3 = 22,
};

/* The line holds for the code that ends at that distance. */
struct line_entry {
    unsigned end, line;
};

/* The first version has a class's id before the names of the files. */
struct method {
    unsigned id;
    const char *name;
    const void *code;
    unsigned size, line_count;
    const struct line_entry *lines;
    union {
        struct {
            unsigned class_id;
            const char *class_file, *source_file;
        } first;
        struct {
            const char *class_file, *source_file;
        } later;
    };
};

EXPORTED unsigned Initialize(void);
EXPORTED unsigned NotifyEvent(unsigned event, void *details);

unsigned Initialize(void) {
    return has_recorder() ? SAMPLING_ON : NOTHING_RUNNING;
}

static void add_record_header(struct sender *sender, enum jitdump_record kind, size_t size) {
    const uint32_t header[JITDUMP_RECORD_HEADER_SIZE / 4] = {kind, (uint32_t)size};
    sender_add(sender, header, sizeof header);
}

static void add_text(struct sender *sender, const char *text) {
    sender_add(sender, text, strnlen(text, TEXT_LIMIT));
    sender_add(sender, "", 1);
}

/* Each entry but the first has the two bytes that stand for the same file again. */
static size_t lines_size(const struct method *method, const char *file) {
    if (!file || !method->lines || !method->line_count || method->line_count > LINES_LIMIT)
        return 0;
    return JITDUMP_RECORD_HEADER_SIZE + 16 + (size_t)method->line_count * 18 +
           strnlen(file, TEXT_LIMIT) - 1;
}

static void add_lines(struct sender *sender, const struct method *method, const char *file) {
    uint64_t start = (uintptr_t)method->code;
    add_record_header(sender, JITDUMP_LINES, lines_size(method, file));
    sender_add(sender, (uint64_t[]){start, method->line_count}, 16);
    for (unsigned i = 0; i < method->line_count; i++) {
        uint64_t entry[] = {start + (i ? method->lines[i - 1].end : 0), method->lines[i].line};
        sender_add(sender, entry, sizeof entry);
        add_text(sender, i ? "\xff" : file);
    }
}

static void send_method(const struct method *method, const char *file) {
    uint64_t start = (uintptr_t)method->code;
    const uint64_t load[] = {0 /* pid and tid */, start, start, method->size, method->id};
    size_t code_size = method->size <= CODE_LIMIT ? method->size : 0;
    size_t load_size = JITDUMP_RECORD_HEADER_SIZE + sizeof load +
                       strnlen(method->name, TEXT_LIMIT) + 1 + code_size;
    struct sender sender;
    sender_begin(&sender, (struct marker_message){.kind = MESSAGE_JIT},
                 lines_size(method, file) + load_size);
    if (lines_size(method, file))
        add_lines(&sender, method, file);
    add_record_header(&sender, JITDUMP_CODE_LOAD, load_size);
    sender_add(&sender, load, sizeof load);
    add_text(&sender, method->name);
    sender_add(&sender, method->code, code_size);
}

unsigned NotifyEvent(unsigned event, void *details) {
    const struct method *method = details;
    bool is_first = event == METHOD_LOADED || event == METHOD_UPDATED;
    if ((is_first || event == METHOD_LOADED_2 || event == METHOD_LOADED_3) && method &&
        method->name && method->code)
        send_method(method, is_first ? method->first.source_file : method->later.source_file);
    return 1;
}
