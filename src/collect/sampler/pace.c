#include "collect/sampler/pace.h"

#include "base/clock.h"

/* A reader that is woken beside a busy thread waits for about a tick of the scheduler. */
#define LEAST_HOLD (4 * MILLISECOND)
#define COMFORTABLE_HOLD (16 * MILLISECOND)
#define FIRST_PATIENCE SECOND
#define LONGEST_PATIENCE (64 * SECOND)

enum {
    KB = 1024,
    SMALLEST_COPY = 4 * KB,
    SECOND_COPY = 16 * KB,
    SLOW_COPY = 8 * KB,
    REST_OF_SAMPLE = 512,
    SAMPLES_FOR_ONE_THREAD = 32000, /* a second */
    SAMPLES_PER_READER = 16000,
    TOLERATED_LOSS = 400, /* one sample in so many */
};

static struct pace_level level_of(const struct ring_layout *layout, uint64_t rate,
                                  uint32_t stack_copy, uint32_t slowdown) {
    uint64_t room = layout->sample_ring - ring_wake_bytes(layout->sample_ring);
    return (struct pace_level){stack_copy, slowdown,
                               room / (stack_copy + REST_OF_SAMPLE) * slowdown * SECOND / rate};
}

static struct pace_level level_holding(const struct ring_layout *layout, uint64_t rate,
                                       uint32_t most_copy, uint64_t hold_ns) {
    struct pace_level level = level_of(layout, rate, most_copy, 1);
    for (uint32_t copy = 32 * KB; level.hold_ns < hold_ns && copy >= SMALLEST_COPY; copy /= 2)
        if (copy < most_copy)
            level = level_of(layout, rate, copy, 1);
    return level;
}

static uint32_t smaller(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

struct pace pace_plan(const struct ring_layout *layout, uint64_t rate, unsigned most) {
    static const uint32_t slowdowns[] = {4, 32};
    rate = rate ? rate : 1;
    struct pace pace = {.patience_ns = FIRST_PATIENCE};
    struct pace_level level =
        level_holding(layout, rate, layout->stack_copy, most > 1 ? LEAST_HOLD : 0);
    pace.levels[pace.count++] = level;
    level = level_holding(layout, rate, smaller(level.stack_copy, SECOND_COPY), COMFORTABLE_HOLD);
    if (pace.count < most && level.stack_copy < pace.levels[0].stack_copy)
        pace.levels[pace.count++] = level;
    for (size_t i = 0; i < 2 && pace.count < most && slowdowns[i] <= rate; i++)
        pace.levels[pace.count++] =
            level_of(layout, rate, smaller(level.stack_copy, SLOW_COPY), slowdowns[i]);
    return pace;
}

static bool loses_too_much(const struct backlog *backlog) {
    return backlog->overflowed && backlog->lost > backlog->samples / TOLERATED_LOSS;
}

/* One long stall may be an accident, such as a slow disk, so it costs only one level. */
unsigned pace_adjust(struct pace *pace, const struct backlog *backlog) {
    unsigned last = pace->count - 1;
    if (backlog->is_crowded) {
        pace->current = last;
    } else if (loses_too_much(backlog)) {
        pace->current += pace->current < last;
    } else if (pace->current && backlog->late_ns < pace->levels[pace->current - 1].hold_ns &&
               !backlog->overflowed) {
        if (backlog->time < pace->calm_since + pace->patience_ns)
            return pace->current;
        pace->current--;
        pace->patience_ns *= pace->patience_ns < LONGEST_PATIENCE ? 2 : 1;
    }
    pace->calm_since = backlog->time;
    return pace->current;
}

size_t pace_readers(size_t cpus, uint64_t rate) {
    if (cpus * rate <= SAMPLES_FOR_ONE_THREAD || cpus < 4)
        return 1;
    uint64_t wanted = (cpus * rate + SAMPLES_PER_READER - 1) / SAMPLES_PER_READER;
    size_t most = cpus / 2 < READER_LIMIT ? cpus / 2 : READER_LIMIT;
    return wanted < most ? (size_t)wanted : most;
}
