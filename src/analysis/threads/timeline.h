/* The samples of each thread in order of time, which is what the analyses of this folder read. */
#pragma once

#include "analysis/threads/threads.h"

#include <math.h>

/* Without waits in the recording, a thread is taken to be blocked if it has no sample for so long.
 */
#define LONGEST_PREEMPTION_NS 250e6

/* A sample of CPU time, or a wait. */
struct moment {
    double time; /* the start of a wait */
    float ns;
    uint32_t stack, thread;
};

typedef VEC(struct moment) moment_vec;

struct lane {
    uint32_t thread;
    moment_vec samples;
    moment_vec waits;                /* whole, also where they reach beyond the selection's time */
    double blocked_ns, preempted_ns; /* within that time */
};

/* The lanes of one process, or of more. Those of a process lie side by side. */
struct lanes {
    const struct lane *first, *end;
};

struct timeline {
    const struct profile *profile;
    const struct selection *selection;
    struct team_places places;
    uint8_t *activities; /* by stack */
    uint8_t *ranks;      /* by function: its enum code_rank */
    uint8_t *roles;      /* by thread: what it is to OpenMP; see regions.c */
    bool *has_workers;   /* by process: of OpenMP */
    VEC(struct lane) lanes;
    double period; /* the usual weight of a sample */
    struct scaling *scaling;
    struct map serial_numbers, region_numbers; /* by the keys of their costs */
};

static inline uint32_t lane_process(const struct timeline *timeline, const struct lane *lane) {
    return timeline->profile->threads.items[lane->thread].process;
}

/* Those of the process that `first` is the first lane of. */
struct lanes lanes_of_process(const struct timeline *timeline, const struct lane *first);
/* The program's function that stands for a stack, at the line of its declaration. */
struct place timeline_function_of(struct timeline *timeline, uint32_t stack);
/* Whether a thread may have had something to do for all the time between two of its samples. */
bool timeline_bridges(const struct timeline *timeline, const struct moment *one,
                      const struct moment *next);
/* Likewise, but a preemption that the lane's waits show may be of any length. */
bool lane_bridges(const struct timeline *timeline, const struct lane *lane,
                  const struct moment *one, const struct moment *next);
bool wait_is_preemption(const struct timeline *timeline, const struct moment *wait);
int moment_order(const void *a, const void *b);

/* The item of a list of costs that has the key, which is added as zeros if it is new. */
#define cost_entry(list, numbers, key)                                                             \
    ({                                                                                             \
        bool is_new_;                                                                              \
        struct map_entry *number_ = map_insert(numbers, key, &is_new_);                            \
        if (is_new_) {                                                                             \
            number_->value = (list)->len;                                                          \
            vec_resize(list, (list)->len + 1);                                                     \
        }                                                                                          \
        &(list)->items[number_->value];                                                            \
    })

/* Keeps the stretch as the cost's longest, if it is that. */
void cost_saw(struct cost *cost, double from, double to);

/* How many threads had work in each bin: see serial.c. */
struct occupancy;

/* Adds the serial time of lanes that ran side by side, and the regions of their teams. */
void find_serial_time(struct timeline *timeline, struct lanes lanes);
/* Spreads `ns` of a thread's work evenly over a stretch. With `stack` 0, it is time in a parallel
 * region. The calls for one thread must come together. */
void occupancy_add(struct occupancy *occupancy, uint32_t thread, uint32_t stack, double from,
                   double to, double ns);
/* Fills in `roles` and `has_workers`. */
void find_teams(struct timeline *timeline);
/* Adds the regions of a process, and how its leaders' time splits. Marks the lanes that belong to
 * a team in `is_in_team`, which is by lane of the process. */
void find_regions(struct timeline *timeline, struct lanes process, struct occupancy *occupancy,
                  bool *is_in_team);
void find_awaited_ranks(struct timeline *timeline);
