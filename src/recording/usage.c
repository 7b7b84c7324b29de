#include "recording/usage.h"

#include "recording/fields.h"

static void combine_fields(const struct field *fields, void *into, const void *other, bool adds) {
    for (const struct field *field = fields; field->type != FIELD_END; field++) {
        uint64_t *a = (uint64_t *)((char *)into + field->offset);
        uint64_t b = *(const uint64_t *)((const char *)other + field->offset);
        *a = adds ? *a + b : *a > b ? *a - b : 0;
    }
}

static void combine(struct usage *into, const struct usage *other, bool adds) {
    uint64_t peak = into->recorder_peak_bytes > other->recorder_peak_bytes
                        ? into->recorder_peak_bytes
                        : other->recorder_peak_bytes;
    combine_fields(usage_fields, into, other, adds);
    into->recorder_peak_bytes = peak;
    if (into->events.len < other->events.len)
        vec_resize(&into->events, other->events.len);
    for (size_t i = 0; i < other->events.len; i++)
        combine_fields(event_usage_fields, &into->events.items[i], &other->events.items[i], adds);
}

void usage_add(struct usage *sum, const struct usage *more) {
    combine(sum, more, true);
}

void usage_subtract(struct usage *total, const struct usage *earlier) {
    combine(total, earlier, false);
}

void usage_catch_up(struct usage *given, const struct usage *total) {
    struct usage part = {0};
    usage_add(&part, total);
    usage_subtract(&part, given);
    usage_add(given, &part);
    vec_free(&part.events);
}
