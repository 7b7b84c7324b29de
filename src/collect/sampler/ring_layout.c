#include "collect/sampler/ring_layout.h"

enum {
    KB = 1 << 10,
    MB = 1 << 20,
    SMALLEST_RING = 32 * KB,
    LARGE_RING = 8 * MB,
    LARGEST_RING = 64 * MB,
    TOTAL_LIMIT = 512 * MB,
    UNLIMITED_RING = 2 * MB, /* up to this size, however many CPUs there are */
    LARGEST_TASK_RING = 512 * KB,
    LARGEST_SWITCH_RING = 8 * MB,
    /* The reader may be kept waiting for some milliseconds on a busy machine. */
    WANTED_MILLISECONDS = 100,
    COMFORTABLE_MILLISECONDS = 16,
    FEWEST_SAMPLES = 8,
};

/* A wake-up costs as much as several samples, so a large ring may fill further before it. */
size_t ring_wake_bytes(size_t ring_size) {
    return ring_size / (ring_size >= LARGE_RING ? 2 : 4);
}

uint64_t ring_layout_size(const struct ring_layout *layout, const struct ring_needs *needs) {
    uint64_t tasks = layout->task_ring ? layout->task_ring + needs->page_size : 0;
    return (layout->sample_ring + needs->page_size + tasks) * needs->cpus;
}

static uint64_t room_for(const struct ring_needs *needs, uint64_t milliseconds) {
    uint64_t samples = needs->rate * milliseconds / 1000;
    return (samples > FEWEST_SAMPLES ? samples : FEWEST_SAMPLES) * FULL_STACK_COPY;
}

static bool fits(const struct ring_layout *layout, const struct ring_needs *needs) {
    uint64_t size = ring_layout_size(layout, needs);
    return size <= needs->allowance &&
           (size <= TOTAL_LIMIT || layout->sample_ring <= UNLIMITED_RING);
}

struct ring_layout ring_layout_choose(const struct ring_needs *needs) {
    size_t smallest = needs->page_size > SMALLEST_RING ? needs->page_size : SMALLEST_RING;
    struct ring_layout layout = {.sample_ring = smallest};
    if (!fits(&layout, needs))
        return (struct ring_layout){0};
    while (layout.sample_ring < room_for(needs, WANTED_MILLISECONDS) &&
           layout.sample_ring < LARGEST_RING &&
           fits(&(struct ring_layout){layout.sample_ring * 2,
                                      needs->has_switches ? layout.sample_ring / 8 : 0},
                needs))
        layout.sample_ring *= 2;

    layout.has_switches = needs->has_switches;
    layout.task_ring = needs->has_switches ? LARGEST_SWITCH_RING : LARGEST_TASK_RING;
    while (layout.task_ring && !fits(&layout, needs))
        layout.task_ring = layout.task_ring > smallest ? layout.task_ring / 2 : 0;

    size_t share = layout.sample_ring / FEWEST_SAMPLES;
    layout.stack_copy = share < FULL_STACK_COPY ? (uint32_t)share : FULL_STACK_COPY;
    layout.is_cramped = needs->allowance != UINT64_MAX &&
                        layout.sample_ring < room_for(needs, COMFORTABLE_MILLISECONDS);
    return layout;
}
