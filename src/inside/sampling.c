#include "inside/sampling.h"

enum {
    /* The interval is about all bytes so far divided by this. A site with a twentieth of them then
     * has a standard error of about 3.5%. */
    STEADINESS = 8000,
    PROBED_SLOTS = 16,
};

static uint64_t next_random(struct byte_sampler *sampler) {
    return hash_u64(sampler->random += 0x9e3779b97f4a7c15U);
}

/* With no more than eight bits set, so that twice as much fits in a record. */
static uint64_t read_interval(const struct heap_channel *channel) {
    uint64_t interval = __atomic_load_n(&channel->interval, __ATOMIC_RELAXED);
    interval = interval < HEAP_FIRST_INTERVAL     ? HEAP_FIRST_INTERVAL
               : interval > HEAP_LONGEST_INTERVAL ? HEAP_LONGEST_INTERVAL
                                                  : interval;
    int shift = 56 - __builtin_clzll(interval);
    return interval >> shift << shift;
}

/* Threads that race here lose a step, which does no harm. Beyond the usual interval, only the
 * recorder lengthens it. */
static void lengthen_interval(struct byte_sampler *sampler, struct heap_channel *channel) {
    uint64_t interval = __atomic_load_n(&channel->interval, __ATOMIC_RELAXED);
    uint64_t step = (interval + next_random(sampler) % STEADINESS) / STEADINESS;
    if (step && interval < HEAP_USUAL_INTERVAL)
        __atomic_store_n(&channel->interval, interval + step, __ATOMIC_RELAXED);
}

static void begin_stretch(struct byte_sampler *sampler, uint64_t interval) {
    sampler->interval = interval;
    sampler->bytes_left = (size_t)(next_random(sampler) % interval);
    sampler->after_pick = interval - sampler->bytes_left;
}

/* Returns the lengths of the stretches whose picked bytes it passes. */
static uint64_t pass_bytes(struct byte_sampler *sampler, const struct heap_channel *channel,
                           size_t size) {
    uint64_t weight = 0;
    while (size > sampler->bytes_left) {
        size -= sampler->bytes_left;
        if (sampler->after_pick) {
            weight += sampler->interval;
            sampler->bytes_left = (size_t)sampler->after_pick;
            sampler->after_pick = 0;
            continue;
        }
        /* A block must span no more than two stretches, and have one length for both its picks. */
        uint64_t next = read_interval(channel);
        begin_stretch(sampler, weight || next < size ? sampler->interval : next);
    }
    sampler->bytes_left -= size;
    return weight;
}

bool sampler_takes(struct byte_sampler *sampler, struct heap_channel *channel, size_t size,
                   uint64_t *weight) {
    if (!sampler->interval)
        begin_stretch(sampler, read_interval(channel));
    bool is_large = size >= sampler->interval;
    *weight = is_large ? 0 : pass_bytes(sampler, channel, size);
    if (!is_large && !*weight)
        return false;
    lengthen_interval(sampler, channel);
    /* Large blocks leave the stretch as it is, so nothing else would take up a new interval. That
     * depends on no byte's being picked, and so adds no bias. */
    if (is_large && read_interval(channel) > 2 * sampler->interval)
        begin_stretch(sampler, read_interval(channel));
    return true;
}

static uintptr_t *slot_of(struct marks *marks, const void *block, size_t probe) {
    return &marks->slots[(hash_u64((uintptr_t)block) + probe) % MARK_SLOTS];
}

/* A count that has reached its highest value stays there. */
static void change_count(struct marks *marks, const void *block, int change) {
    uint8_t *count = &marks->counts[mark_index(block, MARK_COUNTS - 1)];
    uint8_t old = __atomic_load_n(count, __ATOMIC_RELAXED);
    while (old != UINT8_MAX &&
           !__atomic_compare_exchange_n(count, &old, (uint8_t)(old + change), true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

void marks_expect(struct marks *marks, const void *block) {
    __builtin_prefetch(&marks->counts[mark_index(block, MARK_COUNTS - 1)], 1);
    __builtin_prefetch(slot_of(marks, block, 0), 1);
}

void marks_add(struct marks *marks, const void *block) {
    change_count(marks, block, 1);
    for (size_t probe = 0; probe < PROBED_SLOTS; probe++) {
        uintptr_t *slot = slot_of(marks, block, probe), empty = 0;
        if (!__atomic_load_n(slot, __ATOMIC_RELAXED) &&
            __atomic_compare_exchange_n(slot, &empty, (uintptr_t)block, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return;
    }
    __atomic_store_n(&marks->has_overflowed, true, __ATOMIC_RELAXED);
}

bool marks_remove(struct marks *marks, const void *block) {
    for (size_t probe = 0; probe < PROBED_SLOTS; probe++) {
        uintptr_t *slot = slot_of(marks, block, probe);
        if (__atomic_load_n(slot, __ATOMIC_RELAXED) == (uintptr_t)block) {
            __atomic_store_n(slot, 0, __ATOMIC_RELAXED);
            change_count(marks, block, -1);
            return true;
        }
    }
    return __atomic_load_n(&marks->has_overflowed, __ATOMIC_RELAXED);
}
