#include "analysis/memory/access_pattern.h"

const char *const pattern_names[PATTERN_KINDS] = {
    NULL, "same address", "sequential", "strided", "random", "pointer chase",
};

/* The part of the steps that must agree. The others are where an outer loop moves on. */
#define REGULAR 0.7

static uint64_t step_to(const struct access *hit) {
    return hit->address - hit[-1].address;
}

static uint64_t magnitude(uint64_t step) {
    return step >> 63 ? -step : step;
}

/* If most steps are equal, it is that one. */
static uint64_t likeliest_step(const struct access *hits, size_t count) {
    uint64_t step = 0;
    for (size_t i = 1, lead = 0; i < count; i++) {
        step = lead ? step : step_to(&hits[i]);
        lead = step == step_to(&hits[i]) ? lead + 1 : lead - 1;
    }
    return step;
}

/* In an unrolled loop each copy of the instruction leaps over the others. */
static int64_t stride_of(uint64_t step, struct loop_traits loop) {
    uint64_t size = magnitude(step);
    bool is_unrolled =
        loop.copies > 1 && size % loop.copies == 0 && size - size / loop.copies == loop.spread;
    return is_unrolled ? (int64_t)step / (int64_t)loop.copies : (int64_t)step;
}

struct pattern pattern_of(const struct access *hits, size_t count, struct loop_traits loop) {
    if (count < 3)
        return (struct pattern){PATTERN_UNKNOWN};
    uint64_t step = likeliest_step(hits, count);
    size_t equal = 0, short_forward = 0;
    for (size_t i = 1; i < count; i++) {
        equal += step_to(&hits[i]) == step;
        short_forward += step_to(&hits[i]) <= CACHE_LINE;
    }
    double needed = REGULAR * (double)(count - 1);
    bool is_regular = (double)equal >= needed;
    if (is_regular && !step)
        return (struct pattern){PATTERN_SAME_ADDRESS};
    if (loop.chases)
        return (struct pattern){PATTERN_POINTER_CHASE};
    if (!is_regular)
        return (struct pattern){(double)short_forward >= needed ? PATTERN_SEQUENTIAL
                                                                : PATTERN_RANDOM};
    int64_t stride = stride_of(step, loop);
    return (struct pattern){
        magnitude((uint64_t)stride) <= CACHE_LINE ? PATTERN_SEQUENTIAL : PATTERN_STRIDED, stride};
}
