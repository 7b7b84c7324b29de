#include "runtimes/python/code.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtimes/python/remote.h"

#define SETTLING_TIME (50 * MILLISECOND)
#define CHECK_INTERVAL (16 * MILLISECOND) /* of settled code */

enum {
    TEXT_ROOM = 1024,
    USUAL_STRING_SIZE = 128,
    LINE_TABLE_LIMIT = 1 << 20, /* that of some 30,000 lines in one function */
    CACHE_LIMIT = 8 << 20,
    BYTES_FOR_EACH_ENTRY = 256,
    MOST_REFERENCES = 1 << 20,
};

void python_code_release(struct python_code *code) {
    if (!code || atomic_fetch_sub_explicit(&code->references, 1, memory_order_acq_rel) != 1)
        return;
    free(code->name);
    free(code->file);
    free(code->own_name);
    free(code->lines);
    map_free(&code->places);
    free(code);
}

void code_cache_free(struct code_cache *cache) {
    for (struct cached_code *entry = NULL; (entry = dict_next(&cache->entries, entry));)
        python_code_release(entry->code);
    dict_free(&cache->entries);
    *cache = (struct code_cache){0};
}

void code_cache_begin_round(struct code_cache *cache, uint32_t pid, uint64_t serial,
                            uint64_t time) {
    if (cache->bytes > CACHE_LIMIT)
        code_cache_free(cache);
    cache->pid = pid;
    cache->serial = serial;
    cache->time = time;
    cache->round++;
}

/* Without a version in the header, a new code object and its strings may well lie just where the
 * old ones did. */
static bool needs_text_compared(const struct python *python) {
    return !python->layout->code.version;
}

static bool is_trusted(const struct code_cache *cache, const struct cached_code *entry) {
    return cache->time < entry->trusted_until && entry->code && !entry->code->is_gone;
}

void code_cache_expect(struct code_cache *cache, const struct python *python, uint64_t code) {
    const struct cached_code *entry =
        dict_find(&cache->entries, KEY_NUMBERS(cache->pid, cache->serial, code));
    if (entry && is_trusted(cache, entry))
        return;
    remote_memory_expect(python->memory, code, PYTHON_CODE_HEADER_SIZE);
    if (entry && entry->code && needs_text_compared(python)) {
        remote_memory_expect(python->memory, entry->code->header.name, USUAL_STRING_SIZE);
        remote_memory_expect(python->memory, entry->code->header.file, USUAL_STRING_SIZE);
    }
}

static bool has_text(const struct python *python, uint64_t string, const char *expected) {
    char text[TEXT_ROOM];
    return python_text(python, string, text, sizeof text) && strcmp(text, expected) == 0;
}

static bool is_copy_of(const struct python *python, const struct python_code *code,
                       const struct code_header *header) {
    if (!code || memcmp(&code->header, header, sizeof *header) != 0)
        return false;
    return !needs_text_compared(python) ||
           (has_text(python, header->name, code->own_name) &&
            has_text(python, header->file, code->file) &&
            (!code->is_renamed || has_text(python, header->short_name, code->name)));
}

static void copy_lines(const struct python *python, struct python_code *code) {
    uint64_t size, content = python_bytes(python, code->header.lines, &size);
    code->lines_size = size < LINE_TABLE_LIMIT ? (size_t)size : LINE_TABLE_LIMIT;
    code->lines = memory_resize(NULL, code->lines_size + 1, 1);
    if (!remote_memory_read_afresh(python->memory, content, code->lines, code->lines_size))
        code->lines_size = 0;
}

static struct python_code *copy_code(const struct python *python, const struct python_frame *frame,
                                     const struct code_header *header) {
    char own_name[TEXT_ROOM], name[TEXT_ROOM], file[TEXT_ROOM];
    remote_memory_expect(python->memory, header->name, USUAL_STRING_SIZE);
    remote_memory_expect(python->memory, header->file, USUAL_STRING_SIZE);
    remote_memory_expect(python->memory, header->short_name, USUAL_STRING_SIZE);
    remote_memory_expect(python->memory, header->lines, USUAL_STRING_SIZE);
    if (!python_is_code(python, frame->code) ||
        !python_text(python, header->name, own_name, sizeof own_name) ||
        !python_text(python, header->file, file, sizeof file))
        return NULL;
    bool is_renamed = python_text(python, header->short_name, name, sizeof name) &&
                      python_is_renamed(own_name, name);
    bool is_named = is_renamed || python_text(python, python_function_name(python, frame, header),
                                              name, sizeof name);
    struct python_code *code = memory_new(1, sizeof *code);
    code->references = 1;
    code->address = frame->code;
    code->header = *header;
    code->is_renamed = is_renamed;
    code->name = string_copy(is_named ? name : own_name);
    code->own_name = string_copy(own_name);
    code->file = string_copy(file);
    copy_lines(python, code);
    return code;
}

/* The code of a module's body is freed once it has run, and so is much that `exec` is given. */
static bool is_short_lived(const struct python_code *code) {
    return strcmp(code->own_name, "<module>") == 0 ||
           (code->file[0] == '<' && !text_starts_with(code->file, "<frozen "));
}

static void replace(struct code_cache *cache, struct cached_code *entry, struct python_code *code) {
    bool may_settle = code && !entry->settles_at && !is_short_lived(code);
    /* By the time that its uses are confirmed, its like may be back in that place. */
    if (entry->code && code)
        entry->code->is_gone = true;
    python_code_release(entry->code);
    entry->code = code;
    entry->settles_at = may_settle ? cache->time + SETTLING_TIME : UINT64_MAX;
    cache->bytes += BYTES_FOR_EACH_ENTRY;
    if (code)
        cache->bytes += code->lines_size + 2 * strlen(code->name) + strlen(code->file);
}

const struct cached_code *code_cache_get(struct code_cache *cache, const struct python *python,
                                         const struct python_frame *frame) {
    struct cached_code *entry =
        dict_insert(&cache->entries, NULL, KEY_NUMBERS(cache->pid, cache->serial, frame->code));
    if (entry->checked_in == cache->round || is_trusted(cache, entry))
        return entry;
    entry->checked_in = cache->round;
    struct code_header header;
    bool has_header = python_code_header(python, frame->code, &header);
    /* One stack may ask for any number of line tables. */
    if (!has_header || !is_copy_of(python, entry->code, &header) || entry->code->is_gone)
        replace(cache, entry,
                has_header && cache->bytes < 2 * CACHE_LIMIT ? copy_code(python, frame, &header)
                                                             : NULL);
    entry->trusted_until = cache->time >= entry->settles_at ? cache->time + CHECK_INTERVAL : 0;
    if (entry->code)
        entry->code->confirmed_until = cache->time;
    return entry;
}

/* Freed code keeps its header but for the count of references, which becomes a pointer or 0. Only
 * its strings tell it from the copy, and so only where those are compared. */
static bool is_live_code(const struct python *python, uint64_t address) {
    return python_is_code(python, address) &&
           (!needs_text_compared(python) || python_word(python, address, 0) - 1 < MOST_REFERENCES);
}

/* Code that was freed, as all is at the end, and that no other has replaced, was there for as long
 * as a frame pointed to it. */
bool python_code_confirm(struct python_code *code, const struct python *python, uint64_t time,
                         uint64_t now) {
    if (time <= code->confirmed_until)
        return true;
    if (code->is_gone)
        return false;
    struct code_header header;
    bool has_header = python_code_header(python, code->address, &header);
    bool is_same = has_header && is_copy_of(python, code, &header);
    bool is_replaced = !is_same && has_header && is_live_code(python, code->address);
    code->is_gone = !is_same;
    if (!is_replaced)
        code->confirmed_until = now;
    return !is_replaced;
}
