#include "recording/retarget.h"

#include "recording/fields.h"

/* Returns whether the target was another. */
static bool retarget_run(struct span payload, const char *target, struct buffer *out) {
    AUTO(arena_free) struct arena arena = {0};
    struct cursor in = cursor_of(payload);
    struct run_info run;
    fields_decode(run_fields, &in, &arena, &run);
    bool differs = strcmp(run.target, target) != 0;
    run.target = target;
    fields_encode(run_fields, &run, out);
    buffer_add(out, in.at, in.left); /* fields of a later version */
    return differs;
}

struct error *chunk_retarget(const struct chunk *chunk, const char *target, struct buffer *out) {
    AUTO(chunk_unpacker_free) struct chunk_unpacker unpacker = {0};
    if (chunk->state != CHUNK_FRAMED || chunk->kind != CHUNK_RECORDED ||
        !chunk_unpack(&unpacker, chunk))
        return NULL;
    AUTO(chunk_builder_free) struct chunk_builder builder = {0};
    bool has_changed = false;
    for (struct cursor in = cursor_of(buffer_span(&unpacker.records)); in.left;) {
        uint64_t kind = cursor_uleb(&in);
        struct span payload = cursor_blob(&in);
        if (in.failed)
            break;
        AUTO(buffer_free) struct buffer run = {0};
        if (kind == RECORD_RUN) {
            has_changed |= retarget_run(payload, target, &run);
            payload = buffer_span(&run);
        }
        chunk_add_record(&builder, kind, payload);
    }
    return has_changed ? chunk_pack(&builder, CHUNK_RECORDED, out) : NULL;
}
