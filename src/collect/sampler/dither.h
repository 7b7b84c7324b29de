/* Keeps sampling out of step with a program that has a rhythm of its own.
 *
 * A timer with the same period as a program's loop sees the same moment of it every time, and both
 * periods tend to be round numbers. The period of an event that threads have inherited cannot be
 * changed. So each event is opened with a period that is shorter than the nominal one by a random
 * few percent, which carries its samples through the whole of such a loop many times a second.
 * The surplus samples are then dropped at random, and each of the rest stands for exactly one
 * nominal period. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    DITHER_SLOTS = 256
};

/* Measured in samples. One is dropped for each whole sample of surplus, at a random point within
 * it: dropping at a fixed point would put the rest back in step. */
struct dither_slot {
    double surplus, drop_at;
};

struct dither {
    uint64_t random, octave;
    /* By thread and event, so that each keeps the right count to within a sample. Those that share
     * a slot get it on average. */
    struct dither_slot slots[DITHER_SLOTS];
};

void dither_init(struct dither *dither, uint64_t seed);
/* The period to ask of the kernel. It is longer than `nominal`, by as much as it would otherwise
 * be shorter, if shorter ones could fall below `shortest`. */
uint64_t dither_period(struct dither *dither, uint64_t nominal, uint64_t shortest);
/* Whether to keep a sample from an event that runs with `period`. `key` tells the thread and the
 * event. */
bool dither_keeps(struct dither *dither, uint64_t key, uint64_t period, uint64_t nominal);
/* The same for a period that is a small part of the nominal one: one sample is picked at a random
 * point within each nominal period. */
bool dither_picks(struct dither *dither, uint64_t key, uint64_t period, uint64_t nominal);
/* A period from `shortest` up to twice that, each rate being as likely as any other. */
uint64_t dither_within_octave(struct dither *dither, uint64_t shortest);
