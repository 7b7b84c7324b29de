/* Whether running code does work, or only spins while it waits for another thread or rank. */
#pragma once

#include "profile/selection.h"
#include "profile/teams.h"

enum activity {
    ACTIVITY_WORK,
    ACTIVITY_SPIN,     /* in a spin loop, in sched_yield, or where a runtime waits */
    ACTIVITY_IDLE,     /* a worker of a runtime has nothing to do */
    ACTIVITY_MPI_WAIT, /* in a call of MPI that waits, unless it is moving data */
    ACTIVITY_COUNT,
};

/* By stack: its enum activity. The leaf of a wait has that of its caller. The caller frees them. */
uint8_t *stack_activities(struct team_places *places);
/* Whether there is any sign of threads, of ranks or of spinning. It is quick. */
bool profile_may_be_parallel(const struct profile *profile);
/* By function: whether most of its self time in the selection is not work. NULL if none can be. The
 * caller frees them. */
bool *functions_that_spin(const struct selection *selection);
