#include "recording/access.h"

#include "recording/join.h"
#include "recording/reader.h"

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

void lookahead_encode(const struct lookahead *ahead, const struct access *hits,
                      struct buffer *out) {
    const uint64_t numbers[] = {ahead->time,         ahead->thread,   ahead->samples,
                                ahead->steps,        ahead->stores,   ahead->unknown_stores,
                                ahead->is_cut_short, ahead->hit_count};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        buffer_add_uleb(out, numbers[i]);
    uint64_t last_address = 0;
    for (size_t i = 0; i < ahead->hit_count; i++) {
        buffer_add_uleb(out, hits[i].repeats);
        access_encode(&hits[i], &last_address, out);
    }
}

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

static void read_bursts(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    reader->needs_every_sample = true;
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

static void renumber_bursts(struct recording *recording, const struct renumbering *numbers) {
    vec_for_each (burst, &recording->bursts) {
        burst->time += numbers->time_shift;
        burst->thread = renumbered(numbers, ID_THREAD, burst->thread);
    }
}

static void join_bursts(struct join *join, const struct recording *part) {
    vec_for_each (burst, &part->bursts)
        if (join_flush_if_full(join))
            writer_burst(join->writer, burst, &part->accesses.items[burst->first_hit]);
}

static void free_bursts(struct recording *recording) {
    vec_free(&recording->bursts);
}

const struct record_type bursts_type = {
    .kind = RECORD_BURSTS,
    .read = read_bursts,
    .renumber = renumber_bursts,
    .join = WRITES(join_bursts),
    .free = free_bursts,
};

static void read_lookaheads(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    reader->needs_every_sample = true;
    while (in->left) {
        struct lookahead ahead = {.time = cursor_uleb(in), .first_hit = recording->accesses.len};
        ahead.thread = reader_thread(reader, cursor_uleb(in));
        ahead.samples = (uint32_t)cursor_uleb(in);
        ahead.steps = (uint32_t)cursor_uleb(in);
        ahead.stores = (uint32_t)cursor_uleb(in);
        ahead.unknown_stores = (uint32_t)cursor_uleb(in);
        ahead.is_cut_short = cursor_uleb(in);
        uint64_t hits = cursor_uleb(in), last_address = 0;
        if (!ahead.steps || ahead.unknown_stores > ahead.stores || hits > BURST_HIT_LIMIT)
            cursor_fail(in);
        for (; !in->failed && ahead.hit_count < hits; ahead.hit_count++) {
            uint16_t repeats = (uint16_t)cursor_uleb(in);
            read_access(reader, in, NO_SAMPLE, &last_address);
            if (!in->failed)
                vec_last(&recording->accesses)->repeats = repeats;
        }
        if (!in->failed)
            vec_push(&recording->lookaheads, ahead);
    }
}

static void renumber_lookaheads(struct recording *recording, const struct renumbering *numbers) {
    vec_for_each (ahead, &recording->lookaheads) {
        ahead->time += numbers->time_shift;
        ahead->thread = renumbered(numbers, ID_THREAD, ahead->thread);
    }
}

static void join_lookaheads(struct join *join, const struct recording *part) {
    vec_for_each (ahead, &part->lookaheads)
        if (join_flush_if_full(join))
            writer_lookahead(join->writer, ahead,
                             ahead->hit_count ? &part->accesses.items[ahead->first_hit] : NULL);
}

static void free_lookaheads(struct recording *recording) {
    vec_free(&recording->lookaheads);
}

const struct record_type lookaheads_type = {
    .kind = RECORD_LOOKAHEADS,
    .read = read_lookaheads,
    .renumber = renumber_lookaheads,
    .join = WRITES(join_lookaheads),
    .free = free_lookaheads,
};
