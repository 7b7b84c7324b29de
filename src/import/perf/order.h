/* Puts the records of a perf.data in time order.
 *
 * perf copies one ring after the other, and marks the end of each round. Whatever comes after a
 * round is younger than all that came before the round before, so that much can be handed on. Old
 * files have no such marks, and wait to their end. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

struct waiting_record {
    uint64_t time;
    uint64_t arrival;
    const uint8_t *data;
    uint16_t size;
    bool is_copy;
};

/* `{take, context}` is ready for use. */
struct perf_order {
    struct error *(*take)(void *context, struct span record, uint64_t time);
    void *context;
    VEC(struct waiting_record) waiting;
    uint64_t arrivals, held_bytes;
    uint64_t latest, latest_before_round, handed_until;
    bool was_overfull;     /* records had to be handed on before their turn was sure */
    uint64_t late_records; /* that came after that, and were older */
};

/* A record that is not `is_lasting` is copied. One whose time is 0 is handed on at once. */
ERROR_RESULT struct error *perf_order_add(struct perf_order *order, struct span record,
                                          uint64_t time, bool is_lasting);
ERROR_RESULT struct error *perf_order_end_round(struct perf_order *order);
ERROR_RESULT struct error *perf_order_finish(struct perf_order *order);
void perf_order_free(struct perf_order *order);
