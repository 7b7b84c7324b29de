#include "recording/embedded.h"

struct attachment *embedded_code(const struct recording *recording, uint64_t module,
                                 uint64_t offset) {
    struct code_extent extent;
    vec_for_each (attachment, &recording->attachments)
        if (attachment->kind == RECORD_CODE && function_code_extent(attachment->bytes, &extent) &&
            extent.module == module && offset - extent.offset < extent.size)
            return attachment;
    return NULL;
}

struct attachment *embedded_source(const struct recording *recording, uint64_t module,
                                   const char *path) {
    vec_for_each (attachment, &recording->attachments)
        if (attachment->kind == RECORD_SOURCE && source_record_is(attachment->bytes, module, path))
            return attachment;
    return NULL;
}

static int by_path(const void *a, const void *b) {
    const struct embedded_file *left = a, *right = b;
    return strcmp(left->path, right->path);
}

struct embedded_list embedded_list_make(const struct recording *recording) {
    struct embedded_list list = {0};
    vec_for_each (attachment, &recording->attachments) {
        struct code_extent extent;
        if (attachment->kind == RECORD_CODE && function_code_extent(attachment->bytes, &extent)) {
            list.functions++;
            list.code_bytes += extent.size;
        }
        struct source *source =
            attachment->kind == RECORD_SOURCE ? source_decode(attachment->bytes) : NULL;
        if (source && source->lines.len)
            vec_push(&list.files, (struct embedded_file){arena_string(&list.arena, source->path),
                                                         source->lines.len, source->state});
        source_free(source);
    }
    vec_sort(&list.files, by_path);
    return list;
}

size_t embedded_drop_source_text(struct recording *recording) {
    AUTO(buffer_free) struct buffer encoded = {0};
    size_t kept = 0, files = 0;
    vec_for_each (attachment, &recording->attachments) {
        if (attachment->kind == RECORD_SOURCE) {
            struct source *source = source_decode(attachment->bytes);
            if (!source)
                continue;
            files += source->lines.len > 0;
            source->lines.len = encoded.len = 0;
            source_encode(source, &encoded);
            source_free(source);
            attachment->bytes = (struct span){
                (const uint8_t *)arena_copy(&recording->arena, encoded.items, encoded.len),
                encoded.len};
        }
        recording->attachments.items[kept++] = *attachment;
    }
    recording->attachments.len = kept;
    return files;
}

void embedded_list_free(struct embedded_list *list) {
    vec_free(&list->files);
    arena_free(&list->arena);
}
