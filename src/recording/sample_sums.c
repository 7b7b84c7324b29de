#include "recording/sample_sums.h"

enum {
    FEWEST_SLOTS = 1 << 8,
    USUAL_SLOTS = 1 << 18,
    LOOK_AHEAD = 12,
};

static void add_row(struct sample_sums *sums, const struct sample_sum *sum) {
    struct samples *rows = sums->rows;
    if (!rows->cap) {
        bool has_times = time_ranges_limit(&sums->detail.times);
        samples_add_columns(rows, SAMPLES_COUNT | SAMPLES_WEIGHT | (has_times ? SAMPLES_TIME : 0) |
                                      (sums->detail.cpus ? SAMPLES_CPU : 0));
    }
    if (rows->len == rows->cap)
        samples_reserve(rows, 1);
    size_t at = rows->len++;
    rows->stack[at] = sum->stack;
    rows->thread[at] = sum->thread;
    rows->event[at] = sum->event;
    rows->weight[at] = sum->weight;
    rows->count[at] = sum->count;
    if (rows->cpu)
        rows->cpu[at] = sum->cpu;
    if (!rows->time)
        return;
    struct time_range first = sums->detail.times.items[0];
    uint64_t some_time_outside = first.from ? 0 : first.to;
    rows->time[at] = sum->is_outside ? some_time_outside : first.from;
}

static uint64_t traits_of(const struct sample_sum *sum) {
    return map_pair((uint32_t)sum->is_outside << 24 | (uint32_t)sum->event << 16 | sum->cpu,
                    sum->thread);
}

static struct sample_sum *slot_of(const struct sample_sums *sums, const struct sample_sum *sum) {
    size_t start = (size_t)(traits_of(sum) * 0x9e3779b97f4a7c15U >> 35);
    return &sums->slots[(start + sum->stack) & (sums->slot_count - 1)];
}

static inline void add_sum(struct sample_sums *sums, const struct sample_sum *sum) {
    struct sample_sum *slot = slot_of(sums, sum);
    if (slot->stack == sum->stack && traits_of(slot) == traits_of(sum) &&
        sum->count <= UINT32_MAX - slot->count) {
        slot->count += sum->count;
        slot->weight += sum->weight;
        return;
    }
    if (slot->count)
        add_row(sums, slot);
    *slot = *sum;
}

static void make_slots(struct sample_sums *sums, size_t wanted) {
    AUTO_FREE struct sample_sum *old = sums->slots;
    size_t old_count = sums->slot_count;
    for (sums->slot_count = FEWEST_SLOTS; sums->slot_count < wanted;)
        sums->slot_count *= 2;
    /* Not aligned: glibc seldom reuses such blocks, and there is one for each merged file. */
    sums->slots = memory_new(sums->slot_count, sizeof *sums->slots);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].count)
            add_sum(sums, &old[i]);
}

void sample_sums_add(struct sample_sums *sums, const struct sample_sum *samples, size_t count,
                     size_t stack_count) {
    sums->added += count;
    size_t wanted = sums->added / 4 < USUAL_SLOTS ? (size_t)sums->added / 4 : USUAL_SLOTS;
    /* By thread or CPU most sums stay small, and a larger cache would only be slower. So they do
     * while there are few samples for each stack. */
    if (wanted < stack_count &&
        (stack_count < USUAL_SLOTS || (!sums->detail.threads && sums->added / 2 > stack_count)))
        wanted = stack_count;
    if (wanted > sums->slot_count || !sums->slots)
        make_slots(sums, wanted);
    for (size_t i = 0; i < count; i++) {
        if (i + LOOK_AHEAD < count)
            __builtin_prefetch(slot_of(sums, &samples[i + LOOK_AHEAD]));
        add_sum(sums, &samples[i]);
    }
}

void sample_sums_finish(struct sample_sums *sums) {
    for (size_t i = 0; i < sums->slot_count; i++)
        if (sums->slots[i].count)
            add_row(sums, &sums->slots[i]);
    free(TAKE(sums->slots));
    sums->slot_count = 0;
}
