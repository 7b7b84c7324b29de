#include "recording/fields.h"
#include "recording/reader.h"

static void read_holder(struct reader *reader, struct cursor *in, struct access *access) {
    struct holder *holder = &access->holder;
    uint64_t kind = cursor_uleb(in), owner = cursor_uleb(in);
    holder->kind = kind < HOLDER_KINDS ? (enum holder_kind)kind : HOLDER_UNKNOWN;
    holder->owner = kind == HOLDER_GLOBAL ? reader_module(reader, owner)
                    : kind == HOLDER_HEAP ? reader_stack(reader, owner)
                                          : 0;
    holder->offset = access->address - cursor_uleb(in);
    holder->size = cursor_uleb(in);
    holder->born = cursor_uleb(in);
    struct interner *paths = &reader->recording->mapped_paths;
    holder->path = interned(paths, intern(paths, cursor_string(in)));
}

static void read_access(struct reader *reader, struct cursor *in, size_t sample,
                        uint64_t *last_address) {
    uint64_t basis = cursor_uleb(in);
    struct access access = {sample,
                            .basis = basis < ACCESS_BASES ? (uint8_t)basis : ACCESS_UNCLEAR};
    access.flags = (uint8_t)cursor_uleb(in);
    access.size = (uint8_t)cursor_uleb(in);
    access.code = reader_frame(reader, cursor_uleb(in));
    access.address = step_decode(cursor_uleb(in), last_address);
    access.source = cursor_uleb(in);
    access.latency = (uint32_t)cursor_uleb(in);
    read_holder(reader, in, &access);
    if (!in->failed)
        vec_push(&reader->recording->accesses, access);
}

void read_accesses(struct reader *reader, struct cursor *in, size_t first_sample) {
    size_t end = reader->recording->samples.len;
    uint64_t last_address = 0;
    for (size_t next = first_sample; in->left; next++) {
        uint64_t passed_over = cursor_uleb(in);
        if (passed_over >= end - next) {
            cursor_fail(in);
            return;
        }
        next += (size_t)passed_over;
        read_access(reader, in, next, &last_address);
    }
}

void read_bursts(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    while (in->left) {
        struct burst burst = {.time = cursor_uleb(in), .first_hit = recording->accesses.len};
        burst.thread = reader_thread(reader, cursor_uleb(in));
        burst.loop.chases = cursor_uleb(in);
        burst.loop.copies = (uint32_t)cursor_uleb(in);
        burst.loop.spread = cursor_uleb(in);
        uint64_t hits = cursor_uleb(in), last_address = 0;
        if (!hits || hits > BURST_HIT_LIMIT)
            cursor_fail(in);
        for (; !in->failed && burst.hit_count < hits; burst.hit_count++)
            read_access(reader, in, NO_SAMPLE, &last_address);
        if (!in->failed)
            vec_push(&recording->bursts, burst);
    }
}
