#include "recording/source.h"

const char *source_line_text(const struct source *source, uint32_t number) {
    size_t after = vec_upper_bound(&source->lines, number, number);
    const struct source_line *line = after ? &source->lines.items[after - 1] : NULL;
    return line && line->number == number ? line->text : NULL;
}

static void add_string(struct buffer *out, const char *text) {
    buffer_add(out, text, strlen(text) + 1);
}

void source_encode(const struct source *source, struct buffer *out) {
    buffer_add_uleb(out, source->module);
    add_string(out, source->path);
    buffer_add_uleb(out, source->state);
    buffer_add_uint(out, source->hash, 8);
    buffer_add_uleb(out, source->lines.len);
    uint32_t previous = 0;
    vec_for_each (line, &source->lines) {
        buffer_add_uleb(out, line->number - previous - 1);
        add_string(out, line->text);
        previous = line->number;
    }
    buffer_add_blob(out, (struct span){source->key, source->has_key ? sizeof source->key : 0});
}

bool source_record_is(struct span record, uint64_t module, const char *path) {
    struct cursor in = cursor_of(record);
    return cursor_uleb(&in) == module && strcmp(cursor_string(&in), path) == 0 && !in.failed;
}

struct source *source_decode(struct span record) {
    struct cursor in = cursor_of(record);
    struct source *source = memory_new(1, sizeof *source);
    source->module = cursor_uleb(&in);
    source->path = arena_string(&source->arena, cursor_string(&in));
    uint64_t state = cursor_uleb(&in);
    source->state = state < SOURCE_DIFFERENT ? (enum source_state)state : SOURCE_DIFFERENT;
    source->hash = cursor_u64(&in);
    uint32_t number = 0;
    for (uint64_t left = cursor_uleb(&in); left && !in.failed; left--) {
        uint64_t skipped = cursor_uleb(&in);
        if (skipped >= UINT32_MAX - number)
            cursor_fail(&in);
        number += (uint32_t)skipped + 1;
        const char *text = arena_string(&source->arena, cursor_string(&in));
        vec_push(&source->lines, (struct source_line){number, text});
    }
    struct span key = in.left ? cursor_blob(&in) : (struct span){0};
    source->has_key = key.size == sizeof source->key;
    if (source->has_key)
        memcpy(source->key, key.data, sizeof source->key);
    if (!in.failed)
        return source;
    source_free(source);
    return NULL;
}

void source_free(struct source *source) {
    if (!source)
        return;
    vec_free(&source->lines);
    arena_free(&source->arena);
    free(source);
}
