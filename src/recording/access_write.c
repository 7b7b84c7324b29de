#include "recording/access.h"
#include "recording/fields.h"

void access_encode(const struct access *access, uint64_t *last_address, struct buffer *out) {
    const struct holder *holder = &access->holder;
    const uint64_t numbers[] = {
        access->basis,
        access->flags,
        access->size,
        access->code,
        step_encode(access->address, last_address),
        access->source,
        access->latency,
        holder->kind,
        holder->owner,
        access->address - holder->offset, /* the same for a whole object, so it compresses */
        holder->size,
        holder->born,
    };
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        buffer_add_uleb(out, numbers[i]);
    buffer_add_text(out, holder->path ? holder->path : "");
    buffer_add_byte(out, 0);
}

void burst_encode(const struct burst *burst, const struct access *hits, struct buffer *out) {
    const uint64_t numbers[] = {burst->time,        burst->thread,      burst->loop.chases,
                                burst->loop.copies, burst->loop.spread, burst->hit_count};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        buffer_add_uleb(out, numbers[i]);
    uint64_t last_address = 0;
    for (size_t i = 0; i < burst->hit_count; i++)
        access_encode(&hits[i], &last_address, out);
}
