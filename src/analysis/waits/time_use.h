/* What threads did in some stretches of their time, by stack.
 *
 * Waits count for their own length. Running time is measured too, and is shared out among the
 * samples whose instants lie within the stretches. So even stretches that are much shorter than the
 * time between samples get their true functions, if there are many. */
#pragma once

#include "analysis/waits/history.h"

/* The stack of running time for which no sample stands. */
#define STACK_NOT_SAMPLED STACK_WHOLE
#define NOT_SAMPLED_NAME "[running, not sampled]"
/* Where waits were not recorded, that stack stands for all the time that the samples leave. */
#define UNKNOWN_TIME_NAME "[off the CPU, or not sampled]"

enum part_state {
    PART_RUNNING,
    PART_QUEUED, /* it could run, but had no CPU */
    PART_BLOCKED,
    PART_STATES,
    PART_UNKNOWN = PART_STATES, /* only from time_use_of_samples */
};

struct time_part {
    uint32_t stack;
    enum part_state state;
    uint32_t lane; /* the last that had some of it */
    double ns;
    struct time_range bounds;
};

/* What to make of short waits that were summed. */
enum storm_rule {
    STORMS_AS_SUMMED,
    STORMS_AS_RUNNING, /* for stretches that are shorter than the sums are exact */
    STORMS_FOLLOWED,   /* what their waker did counts in their place, where that is known */
};

/* Start with the first two. */
struct time_use {
    struct history *history;
    enum storm_rule storm_rule;
    VEC(struct time_part) parts;
    struct map numbers; /* of the parts, by stack and state */
    double running_ns, sampled_ns;
    double summed_ns; /* how much lay in storms */
};

/* `number` is that of a lane, and `weight` is how many times over the stretch counts. */
void time_use_add(struct time_use *use, uint32_t number, struct time_range range, double weight);
void time_use_add_part(struct time_use *use, struct time_part part);
/* Shares out the running time, and puts the longest part first. Nothing may be added afterwards. */
void time_use_finish(struct time_use *use);
void time_use_free(struct time_use *use);
/* The finished use of one stretch of a lane whose waits were not recorded. */
struct time_use time_use_of_samples(struct history *history, uint32_t lane,
                                    struct time_range range);

/* The innermost place of the program's own whose function, with all that it calls, has most of the
 * time. It is given as a stack whose leaf has it; 0 if there is none. */
uint32_t time_use_common_stack(const struct time_use *use, const struct place **place);
/* The part of `stack` whose leaf is in that function, or 0. */
uint32_t stack_up_to(const struct profile *profile, uint32_t stack, uint32_t function);

/* "running", "preempted", "unknown", or the kind of the wait. */
const char *time_part_state(struct history *history, const struct time_part *part);
/* Where it is: its stack's place, or one with NOT_SAMPLED_NAME. */
struct wait_row time_part_place(struct history *history, const struct time_part *part);
