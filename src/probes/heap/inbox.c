#include "probes/heap/inbox.h"

#include "base/clock.h"

enum {
    LOOK_AHEAD = 16 /* records, which take about as long as a miss of all caches */
};

static int compare_losses(const void *a, const void *b) {
    return COMPARE(((const struct heap_loss *)b)->since, ((const struct heap_loss *)a)->since);
}

static void add_loss(struct heap_inbox *inbox, uint32_t bucket, uint64_t since, uint64_t until) {
    vec_for_each (loss, &inbox->losses) {
        if (loss->bucket == bucket) {
            *loss = (struct heap_loss){since < loss->since ? since : loss->since, until, bucket};
            return;
        }
    }
    vec_push(&inbox->losses, (struct heap_loss){since, until, bucket});
}

static void collect_losses(struct heap_inbox *inbox) {
    uint64_t count = __atomic_load_n(&inbox->channel->lost, __ATOMIC_SEQ_CST);
    if (count == inbox->losses_seen)
        return;
    inbox->lost += count - inbox->losses_seen;
    inbox->losses_seen = count;
    for (uint32_t bucket = 0; bucket < HEAP_BUCKETS; bucket++) {
        uint64_t since =
            __atomic_exchange_n(&inbox->channel->lost_since[bucket], 0, __ATOMIC_SEQ_CST);
        uint64_t now = since ? clock_now() : 0;
        if (since)
            add_loss(inbox, bucket, since <= now ? since : 0, now);
    }
    vec_sort(&inbox->losses, compare_losses);
}

static void release_room(struct heap_inbox *inbox, uint32_t ring) {
    __atomic_store_n(&inbox->channel->rings[ring].tail, inbox->tails[ring], __ATOMIC_RELEASE);
}

/* There is no telling whose records a damaged ring held. */
static void discard(struct heap_inbox *inbox, const struct heap_source *source) {
    inbox->lost++;
    inbox->tails[source->ring] = source->head;
    for (uint32_t bucket = 0; bucket < HEAP_BUCKETS; bucket++)
        add_loss(inbox, bucket, 0, inbox->horizon);
    vec_sort(&inbox->losses, compare_losses);
}

static uint32_t payload_records(const struct heap_record *record) {
    return record->kind < HEAP_FIRST_WITH_PAYLOAD ? 0
           : record->amount > HEAP_PAYLOAD_LIMIT  ? HEAP_RING_RECORDS
                                                  : heap_payload_records(record->amount);
}

/* Passes over the next record, and gives its payload. */
static struct span advance(struct heap_inbox *inbox, const struct heap_source *source) {
    uint32_t *tail = &inbox->tails[source->ring], count = payload_records(&source->next);
    ++*tail;
    if (!count)
        return (struct span){0};
    inbox->payload.len = 0;
    vec_reserve(&inbox->payload, count);
    for (uint32_t i = 0; i < count; i++)
        inbox->payload.items[i] =
            inbox->channel->records[source->ring][(*tail)++ % HEAP_RING_RECORDS];
    return (struct span){(const uint8_t *)inbox->payload.items, (size_t)source->next.amount};
}

/* Fills in `next`. False if there is none. */
static inline bool peek(struct heap_inbox *inbox, struct heap_source *source) {
    uint32_t tail = inbox->tails[source->ring];
    if (tail == source->head)
        return false;
    source->next = inbox->channel->records[source->ring][tail % HEAP_RING_RECORDS];
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* what is checked is the copy */
    if (source->head - tail <= HEAP_RING_RECORDS &&
        payload_records(&source->next) < source->head - tail &&
        source->next.time <= inbox->horizon + SECOND)
        return true;
    discard(inbox, source);
    return false;
}

/* What led to a record from before `looked_at` was published before that, and so is seen. */
static void look(struct heap_inbox *inbox) {
    inbox->looked_at = clock_now();
    __atomic_store_n(&inbox->channel->now, inbox->looked_at, __ATOMIC_SEQ_CST);
    inbox->horizon = 0;
    collect_losses(inbox);
    uint32_t used = __atomic_load_n(&inbox->channel->rings_used, __ATOMIC_SEQ_CST);
    inbox->sources.len = 0;
    for (uint32_t ring = 0; ring < used && ring < HEAP_RINGS; ring++) {
        uint32_t head = __atomic_load_n(&inbox->channel->rings[ring].head, __ATOMIC_ACQUIRE);
        if (head != inbox->tails[ring])
            vec_push(&inbox->sources, (struct heap_source){ring, head});
    }
    inbox->horizon = clock_now();
    size_t kept = 0;
    vec_for_each (source, &inbox->sources) {
        if (peek(inbox, source))
            inbox->sources.items[kept++] = *source;
        else
            release_room(inbox, source->ring);
    }
    inbox->sources.len = kept;
}

/* The source with the earliest record before `*limit`, which it lowers to the next source's. */
static struct heap_source *earliest(struct heap_inbox *inbox, uint64_t *limit) {
    struct heap_source *first = NULL;
    vec_for_each (source, &inbox->sources) {
        if (source->next.time >= *limit)
            continue;
        const struct heap_source *second = source;
        if (!first || source->next.time < first->next.time) {
            second = first;
            first = source;
        }
        if (second)
            *limit = second->next.time + 1;
    }
    return first;
}

static inline void tell_losses(struct heap_inbox *inbox, uint64_t time,
                               const struct heap_reader *reader) {
    for (; inbox->losses.len && vec_last(&inbox->losses)->since <= time; inbox->losses.len--)
        reader->lose(reader->context, vec_last(&inbox->losses)->bucket,
                     vec_last(&inbox->losses)->until);
}

static inline void prefetch_ring(const struct heap_inbox *inbox, const struct heap_source *source) {
    const struct heap_record *records = inbox->channel->records[source->ring];
    uint32_t tail = inbox->tails[source->ring];
    if (source->head - tail <= 4 * LOOK_AHEAD + 1)
        return;
    __builtin_prefetch(&records[(tail + 4 * LOOK_AHEAD) % HEAP_RING_RECORDS]);
    __builtin_prefetch(&records[(tail + 4 * LOOK_AHEAD + 1) % HEAP_RING_RECORDS]);
    __asm__ volatile(""); /* see map_prefetch */
}

static void announce_later_record(const struct heap_inbox *inbox, const struct heap_source *source,
                                  const struct heap_reader *reader) {
    const struct heap_record *records = inbox->channel->records[source->ring];
    uint32_t tail = inbox->tails[source->ring], unread = source->head - tail;
    if (unread > LOOK_AHEAD && (tail + LOOK_AHEAD + 1) % HEAP_RING_RECORDS)
        reader->expect(reader->context, &records[(tail + LOOK_AHEAD) % HEAP_RING_RECORDS]);
}

/* Whether the record after the next one frees its block, with no other record in between. */
static inline bool is_temporary(const struct heap_inbox *inbox, const struct heap_source *source,
                                uint64_t limit) {
    uint32_t after = inbox->tails[source->ring] + 1;
    const struct heap_record *end =
        &inbox->channel->records[source->ring][after % HEAP_RING_RECORDS];
    return source->next.kind == HEAP_ALLOCATED && after != source->head &&
           end->kind == HEAP_FREED_AT_ONCE && end->address == source->next.address &&
           end->serial == source->next.serial && end->time < limit;
}

void heap_inbox_read(struct heap_inbox *inbox, uint64_t time, const struct heap_reader *reader) {
    if (time > inbox->looked_at)
        look(inbox);
    time = time < inbox->looked_at ? time : inbox->looked_at;
    struct heap_source *source;
    for (uint64_t limit = time; (source = earliest(inbox, &limit)); limit = time) {
        bool has_more;
        do {
            tell_losses(inbox, source->next.time, reader);
            if (is_temporary(inbox, source, limit) &&
                reader->take_temporary(reader->context, &source->next)) {
                inbox->tails[source->ring] += 2;
                prefetch_ring(inbox, source);
                continue;
            }
            prefetch_ring(inbox, source);
            announce_later_record(inbox, source, reader);
            reader->take(reader->context, &source->next, advance(inbox, source));
        } while ((has_more = peek(inbox, source)) && source->next.time < limit);
        release_room(inbox, source->ring);
        if (!has_more)
            *source = inbox->sources.items[--inbox->sources.len];
    }
    tell_losses(inbox, time, reader);
}

void heap_inbox_release(struct heap_inbox *inbox, uint32_t serial) {
    uint32_t lessee = serial;
    __atomic_compare_exchange_n(&inbox->channel->lessees[serial % HEAP_LEASES], &lessee, 0, false,
                                __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    uint32_t used = __atomic_load_n(&inbox->channel->rings_used, __ATOMIC_RELAXED);
    for (uint32_t ring = 0; ring < used && ring < HEAP_RINGS; ring++) {
        uint32_t *holder = &inbox->channel->rings[ring].holder;
        if (__atomic_load_n(holder, __ATOMIC_ACQUIRE) == serial)
            __atomic_store_n(holder, 0, __ATOMIC_RELEASE);
    }
}

void heap_inbox_free(struct heap_inbox *inbox) {
    vec_free(&inbox->sources);
    vec_free(&inbox->payload);
    vec_free(&inbox->losses);
}
