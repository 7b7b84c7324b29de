#include "import/perf/order.h"

enum {
    HELD_LIMIT = 256 << 20,
    COPY_OVERHEAD = 16,
    LOOK_AHEAD = 2,
    CACHE_LINE = 64,
    FETCHED_START = 768,
};

static int older_first(const void *a, const void *b) {
    const struct waiting_record *one = a, *other = b;
    return one->time != other->time ? COMPARE(one->time, other->time)
                                    : COMPARE(one->arrival, other->arrival);
}

static size_t cost_of(const struct waiting_record *record) {
    return sizeof *record + (record->is_copy ? (size_t)record->size + COPY_OVERHEAD : 0);
}

static void release(struct perf_order *order, const struct waiting_record *record) {
    order->held_bytes -= cost_of(record);
    if (record->is_copy)
        free((void *)record->data);
}

/* A sample has its registers and innermost frames at its start, and its stack's size at its end. */
static void prefetch(const struct waiting_record *record) {
    for (size_t at = 0; at < record->size && at < FETCHED_START; at += CACHE_LINE)
        __builtin_prefetch(record->data + at);
    __builtin_prefetch(record->data + record->size - 1);
}

/* Hands on the records up to that time, and more until no more than `most_bytes` are held. */
static struct error *hand_on(struct perf_order *order, uint64_t until, uint64_t most_bytes) {
    vec_sort(&order->waiting, older_first);
    struct waiting_record *records = order->waiting.items;
    struct error *err = NULL;
    size_t count = 0;
    while (!err && count < order->waiting.len &&
           (records[count].time <= until || order->held_bytes > most_bytes)) {
        const struct waiting_record *record = &records[count++];
        if (count + LOOK_AHEAD < order->waiting.len)
            prefetch(&records[count + LOOK_AHEAD]);
        order->handed_until = record->time;
        err = order->take(order->context, (struct span){record->data, record->size}, record->time);
        release(order, record);
    }
    order->waiting.len -= count;
    if (count)
        memmove(records, records + count, order->waiting.len * sizeof *records);
    return err;
}

struct error *perf_order_add(struct perf_order *order, struct span record, uint64_t time,
                             bool is_lasting) {
    if (!time)
        return order->take(order->context, record, time);
    order->late_records += order->was_overfull && time < order->handed_until;
    order->latest = time > order->latest ? time : order->latest;
    vec_push(&order->waiting, (struct waiting_record){
                                  time, order->arrivals++,
                                  is_lasting ? record.data : memory_copy(record.data, record.size),
                                  (uint16_t)record.size, !is_lasting});
    order->held_bytes += cost_of(vec_last(&order->waiting));
    if (order->held_bytes <= HELD_LIMIT)
        return NULL;
    order->was_overfull = true;
    return hand_on(order, 0, HELD_LIMIT / 2);
}

struct error *perf_order_end_round(struct perf_order *order) {
    uint64_t until = order->latest_before_round;
    order->latest_before_round = order->latest;
    return hand_on(order, until, UINT64_MAX);
}

struct error *perf_order_finish(struct perf_order *order) {
    return hand_on(order, UINT64_MAX, 0);
}

void perf_order_free(struct perf_order *order) {
    vec_for_each (record, &order->waiting)
        release(order, record);
    vec_free(&order->waiting);
}
