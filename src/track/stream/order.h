/* Reads the kernel's rings as one stream in time order, in place.
 *
 * A mapping can arrive on one CPU and its sample on another, so a record may be handed on only
 * when all that led to it is visible. The heads are read twice: whatever led to a record under the
 * first reading was written before it, and so lies under the second. Merging by time up to the
 * last record of the first reading therefore never puts an effect before its cause, and needs
 * neither a waiting time nor a clock. */
#pragma once

#include "track/stream/perf_record.h"

/* The fields that every event of these rings must sample, so that the time and the id have one
 * place in all records. Of those that come before them, only the address may be added, and then to
 * all events. The stream's id may stand in place of the CPU. */
#define ORDER_SAMPLE_FIELDS                                                                        \
    (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU)

struct ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size; /* a power of two */

    uint64_t tail, first_head, second_head, next_time; /* for order_drain */
};

struct ordered_record {
    struct span bytes; /* valid during the call, or if the order holds room until that is freed */
    uint64_t time, event_id;
    size_t ring;
};

/* `{0}` is ready for use. */
struct order {
    VEC(struct ring) rings;
    u32_vec heap;
    VEC(uint8_t *) unwrapped; /* copies of the records that lie across a ring's end */
    size_t unwrapped_in_use;
    bool holds_room;           /* until order_free_room */
    bool samples_have_address; /* between their time and their id */
};

/* Hands on the records that the rings hold now, and frees their room. */
void order_drain(struct order *order, void (*take)(void *context, const struct ordered_record *),
                 void *context);
/* Of the records that have been handed on. May be called at the end of `take`. */
void order_free_room(struct order *order);
/* Whether `test` holds for a record that is still to be handed on, other than a sample. It sees
 * only a record's first 40 bytes. May be called from within `take`. */
bool order_any_pending(const struct order *order, bool (*test)(void *context, struct span start),
                       void *context);
/* The most bytes that are waiting in one of the first `rings`. */
size_t order_most_filled(const struct order *order, size_t rings);
void order_free(struct order *order);
