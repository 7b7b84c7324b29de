/* The bytes as machine code, and as the records of a recording with accesses, up to the views. */
#include "analysis/memory/memory.h"
#include "analysis/memory/sharing.h"
#include "recording/chunk.h"
#include "recording/fields.h"
#include "symbols/code/x86_access.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void analyse(struct recording *recording) {
    AUTO_PROFILE struct profile *profile = profile_new();
    AUTO(selection_free) struct selection selection = {0};
    struct error *err = profile_add(profile, recording, "");
    err = err ? err : selection_make(profile, &(struct filter){0}, &selection);
    err = err ? err : memory_check(&selection);
    if (err) {
        error_free(err);
        return;
    }
    AUTO(memory_profile_free) struct memory_profile memory;
    memory_profile_make(&selection, &memory);
    vec_for_each (use, &memory.rows)
        free(memory_advice(&memory, use));
    AUTO(sharing_free) struct sharing sharing;
    sharing_make(&selection, &sharing);
    vec_for_each (line, &sharing.lines)
        free(sharing_advice(line));
}

/* Labels are read only behind the right fingerprint, which the first 8 bytes are. */
static void read_as_labels(struct recording *recording, struct span bytes) {
    struct data_labels labels;
    data_labels_init(&labels, recording);
    data_labels_store(&labels, recording);
    data_labels_free(&labels);
    vec_for_each (attachment, &recording->attachments) {
        if (attachment->kind != RECORD_DATA_LABELS || attachment->bytes.size < 8)
            continue;
        uint8_t *joined =
            memcpy(arena_new(&recording->arena, 8 + bytes.size), attachment->bytes.data, 8);
        memcpy(joined + 8, bytes.data, bytes.size);
        attachment->bytes = (struct span){joined, 8 + bytes.size};
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2)
        return 0;
    x86_access_in((struct span){data + 1, size - 1}, data[0] >> 1, data[0] & 1);

    AUTO(buffer_free) struct buffer file = {0}, event = {0};
    AUTO(chunk_builder_free) struct chunk_builder builder = {0};
    buffer_add_uleb(&event, 0);
    fields_encode(event_fields,
                  &(struct event_info){"timer", .flags = EVENT_ESTIMATED_ADDRESSES, .period = 1},
                  &event);
    chunk_add_file_header(&file);
    chunk_add_record(&builder, RECORD_EVENT, buffer_span(&event));
    buffer_add(&builder.records, data, size);
    error_free(chunk_pack(&builder, CHUNK_RECORDED, &file));
    struct recording *recording = NULL;
    error_free(recording_parse(buffer_span(&file), &recording));
    if (!recording)
        return 0;
    read_as_labels(recording, (struct span){data + size / 2, size - size / 2});
    analyse(recording);
    return 0;
}
