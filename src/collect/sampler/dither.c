#include "collect/sampler/dither.h"

#include "base/map.h"

/* At 999 Hz these give 1,039 to 1,089 Hz, which is clear of 1,024 Hz and of 44,100 / 128 * 3. A
 * loop at the nominal rate is then crossed once in 11 to 25 samples. */
#define LEAST_OFFSET 0.04
#define MOST_OFFSET 0.09

/* From 0 up to 1. */
static double draw(struct dither *dither) {
    dither->random += 0x9e3779b97f4a7c15U;
    return (double)(hash_u64(dither->random) >> 11) * 0x1p-53;
}

void dither_init(struct dither *dither, uint64_t seed) {
    dither->random = dither->octave = hash_u64(seed);
    for (unsigned i = 0; i < DITHER_SLOTS; i++)
        dither->slots[i] = (struct dither_slot){.drop_at = draw(dither)};
}

uint64_t dither_period(struct dither *dither, uint64_t nominal, uint64_t shortest) {
    double factor = 1 + LEAST_OFFSET + (MOST_OFFSET - LEAST_OFFSET) * draw(dither);
    bool can_be_shorter = (double)nominal / (1 + MOST_OFFSET) >= (double)shortest;
    return (uint64_t)(can_be_shorter ? (double)nominal / factor : (double)nominal * factor);
}

bool dither_keeps(struct dither *dither, uint64_t key, uint64_t period, uint64_t nominal) {
    if (period >= nominal)
        return true;
    struct dither_slot *slot = &dither->slots[key % DITHER_SLOTS];
    slot->surplus += 1 - (double)period / (double)nominal;
    if (slot->surplus <= slot->drop_at)
        return true;
    *slot = (struct dither_slot){.surplus = slot->surplus - 1, .drop_at = draw(dither)};
    return false;
}

bool dither_picks(struct dither *dither, uint64_t key, uint64_t period, uint64_t nominal) {
    return period >= nominal || !dither_keeps(dither, key, nominal - period, nominal);
}

uint64_t dither_within_octave(struct dither *dither, uint64_t shortest) {
    /* Steps of the golden ratio cover the range more evenly than draws would. */
    dither->octave += 0x9e3779b97f4a7c15U;
    return (uint64_t)((double)shortest / (1 - (double)dither->octave * 0x1p-65));
}
