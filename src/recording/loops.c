#include "recording/loops.h"

#include "recording/fields.h"

#define NUMBER(member)                                                                             \
    { .type = FIELD_NUMBER, .offset = offsetof(struct code_loop, member) }
#define STRING(member)                                                                             \
    { .type = FIELD_STRING, .offset = offsetof(struct code_loop, member) }

static const struct field loop_fields[] = {
    NUMBER(parent),
    NUMBER(address),
    NUMBER(form),
    NUMBER(obstacles),
    NUMBER(traits),
    NUMBER(vector_bits),
    NUMBER(stride),
    STRING(callee),
    STRING(function),
    STRING(file),
    NUMBER(line),
    NUMBER(last_line),
    {0},
};

void function_loops_encode(const struct function_loops *loops, struct buffer *out) {
    AUTO(buffer_free) struct buffer fields = {0};
    buffer_add_uleb(out, loops->loops.len);
    vec_for_each (loop, &loops->loops) {
        fields.len = 0;
        fields_encode(loop_fields, loop, &fields);
        buffer_add_blob(out, buffer_span(&fields));
    }
    uint64_t previous = 0;
    vec_for_each (stretch, &loops->stretches) {
        buffer_add_uleb(out, stretch->offset - previous);
        buffer_add_uleb(out, stretch->loop);
        previous = stretch->offset;
    }
}

static bool is_too_deep(const struct function_loops *loops, uint64_t parent) {
    size_t depth = 1;
    for (; parent; parent = loops->loops.items[parent - 1].parent)
        depth++;
    return depth > LOOP_DEPTH_LIMIT;
}

struct function_loops function_loops_decode(struct span bytes) {
    struct function_loops loops = {0};
    struct cursor in = cursor_of(bytes);
    for (uint64_t left = cursor_uleb(&in); left && !in.failed; left--) {
        struct cursor fields = cursor_of(cursor_blob(&in));
        struct code_loop loop;
        fields_decode(loop_fields, &fields, &loops.arena, &loop);
        if (fields.failed || loop.form >= LOOP_FORM_COUNT || loop.parent > loops.loops.len ||
            is_too_deep(&loops, loop.parent))
            cursor_fail(&in);
        vec_push(&loops.loops, loop);
    }
    for (uint64_t offset = 0; in.left;) {
        offset += read_below(&in, UINT64_MAX - offset);
        uint32_t loop = (uint32_t)read_below(&in, loops.loops.len + 1);
        vec_push(&loops.stretches, (struct loop_stretch){.offset = offset, .loop = loop});
    }
    if (in.failed)
        function_loops_free(&loops);
    return loops;
}

void function_loops_free(struct function_loops *loops) {
    vec_free(&loops->loops);
    vec_free(&loops->stretches);
    arena_free(&loops->arena);
}
