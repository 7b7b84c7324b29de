#include "track/stream/order.h"

/* With ORDER_SAMPLE_FIELDS the time is followed by the id: early in a sample, and near the end of
 * any other record. */
enum {
    SAMPLE_TIME_AT = 24,
    TRAILER_TIME_BEFORE_END = 24,
    SMALLEST_RECORD = 40,
    LINE = 64,
    PREFETCHED_BYTES = 1024, /* a sample's fields and registers, and its innermost frames */
};

/* The manual says that the head never wraps, but a 32-bit kernel's does, after 4 GB. */
static uint64_t read_head(const struct ring *ring) {
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    return ring->tail + (uint32_t)(head - ring->tail);
}

static void free_room(const struct ring *ring) {
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

static void move_on(const struct order *order, struct ring *ring, uint64_t tail) {
    ring->tail = tail;
    if (!order->holds_room)
        free_room(ring);
}

void order_free_room(struct order *order) {
    vec_for_each (ring, &order->rings)
        if (ring->control->data_tail != ring->tail)
            free_room(ring);
    order->unwrapped_in_use = 0;
}

/* Records are aligned to 8 bytes, so a word never wraps. */
static struct span word_at(const struct ring *ring, uint64_t position) {
    return (struct span){ring->data + (position & (ring->size - 1)), sizeof(uint64_t)};
}

static uint64_t number_at(const struct ring *ring, uint64_t position) {
    struct cursor word = cursor_of(word_at(ring, position));
    return cursor_u64(&word);
}

static uint64_t time_position(const struct ring *ring, struct perf_event_header header) {
    return ring->tail + (header.type == PERF_RECORD_SAMPLE
                             ? SAMPLE_TIME_AT
                             : header.size - (uint64_t)TRAILER_TIME_BEFORE_END);
}

/* Notes the time of the ring's next record. False if there is none. */
static bool peek(const struct order *order, struct ring *ring) {
    if (ring->tail >= ring->second_head)
        return false;
    struct perf_event_header header = perf_record_header(word_at(ring, ring->tail));
    if (header.size < SMALLEST_RECORD || header.size % 8 || header.size > ring->size ||
        header.size > ring->second_head - ring->tail) {
        move_on(order, ring, ring->second_head); /* nothing after such a record can be trusted */
        return false;
    }
    ring->next_time = number_at(ring, time_position(ring, header));
    return true;
}

static struct span record_bytes(struct order *order, const struct ring *ring, size_t size) {
    size_t start = (size_t)(ring->tail & (ring->size - 1));
    size_t before_end = ring->size - start;
    if (size <= before_end)
        return (struct span){ring->data + start, size};
    if (order->unwrapped_in_use == order->unwrapped.len)
        vec_push(&order->unwrapped, memory_resize(NULL, PERF_RECORD_SIZE_LIMIT, 1));
    uint8_t *copy = order->unwrapped.items[order->unwrapped_in_use];
    order->unwrapped_in_use += order->holds_room;
    memcpy(copy, ring->data + start, before_end);
    memcpy(copy + before_end, ring->data, size - before_end);
    return (struct span){copy, size};
}

static uint64_t heap_time(const struct order *order, size_t at) {
    return order->rings.items[order->heap.items[at]].next_time;
}

static void sift_down(struct order *order, size_t at) {
    for (size_t child; (child = 2 * at + 1) < order->heap.len; at = child) {
        if (child + 1 < order->heap.len && heap_time(order, child + 1) < heap_time(order, child))
            child++;
        if (heap_time(order, at) <= heap_time(order, child))
            return;
        uint32_t ring = order->heap.items[at];
        order->heap.items[at] = order->heap.items[child];
        order->heap.items[child] = ring;
    }
}

/* Builds the heap, and returns how many rings hold records that are due. */
static size_t read_heads(struct order *order) {
    vec_for_each (ring, &order->rings)
        ring->first_head = read_head(ring);
    size_t due = 0;
    order->heap.len = 0;
    for (uint32_t i = 0; i < order->rings.len; i++) {
        struct ring *ring = &order->rings.items[i];
        ring->second_head = read_head(ring);
        if (peek(order, ring))
            vec_push(&order->heap, i);
        due += ring->tail < ring->first_head;
    }
    for (size_t at = order->heap.len / 2; at--;)
        sift_down(order, at);
    return due;
}

/* Another CPU wrote the rings, and samples with stacks lie many pages apart, so the processor
 * foresees none of them. They are alike in size, and have the length of their stack at the end. */
static void prefetch_next_sample(const struct ring *ring, size_t size) {
    uint64_t next = ring->tail + size;
    if (size < PREFETCHED_BYTES || next + size > ring->second_head)
        return;
    for (size_t at = 0; at < PREFETCHED_BYTES; at += LINE)
        __builtin_prefetch(word_at(ring, next + at).data);
    __builtin_prefetch(word_at(ring, next + size - sizeof(uint64_t)).data);
}

void order_drain(struct order *order, void (*take)(void *context, const struct ordered_record *),
                 void *context) {
    for (size_t due = read_heads(order); due;) {
        struct ring *ring = &order->rings.items[order->heap.items[0]];
        struct perf_event_header header = perf_record_header(word_at(ring, ring->tail));
        uint64_t id_after =
            header.type == PERF_RECORD_SAMPLE && order->samples_have_address ? 16 : 8;
        prefetch_next_sample(ring, header.size);
        take(context, &(struct ordered_record){
                          .bytes = record_bytes(order, ring, header.size),
                          .time = ring->next_time,
                          .event_id = number_at(ring, time_position(ring, header) + id_after),
                          .ring = order->heap.items[0],
                      });
        bool was_due = ring->tail < ring->first_head;
        move_on(order, ring, ring->tail + header.size);
        if (!peek(order, ring))
            order->heap.items[0] = order->heap.items[--order->heap.len];
        due -= was_due && ring->tail >= ring->first_head;
        sift_down(order, 0);
    }
}

static bool any_pending(const struct ring *ring, bool (*test)(void *, struct span), void *context) {
    for (uint64_t at = ring->tail, head = read_head(ring); at < head;) {
        struct perf_event_header header = perf_record_header(word_at(ring, at));
        if (header.size < SMALLEST_RECORD || header.size % 8)
            return false;
        if (header.type != PERF_RECORD_SAMPLE) {
            uint64_t start[SMALLEST_RECORD / 8];
            for (size_t i = 0; i < ARRAY_LEN(start); i++)
                start[i] = number_at(ring, at + 8 * i);
            if (test(context, (struct span){(const uint8_t *)start, sizeof start}))
                return true;
        }
        at += header.size;
    }
    return false;
}

bool order_any_pending(const struct order *order, bool (*test)(void *context, struct span start),
                       void *context) {
    vec_for_each (ring, &order->rings)
        if (any_pending(ring, test, context))
            return true;
    return false;
}

size_t order_most_filled(const struct order *order, size_t rings) {
    uint64_t most = 0;
    for (const struct ring *ring = order->rings.items; rings--; ring++) {
        uint64_t filled = read_head(ring) - ring->tail;
        most = filled > most ? filled : most;
    }
    return (size_t)most;
}

void order_free(struct order *order) {
    vec_free(&order->rings);
    vec_free(&order->heap);
    vec_for_each (copy, &order->unwrapped)
        free(*copy);
    vec_free(&order->unwrapped);
    order->unwrapped_in_use = 0;
}
