/* Tells what a condition variable, a semaphore or a bare futex is used as, by who ends its waits.
 *
 * Threads that end one another's waits there take turns, as at a lock. If one of them lets all the
 * others go on at once, it is a barrier. If the waits are ended by a thread that never waits there,
 * or by nobody, they are for work. */
#pragma once

#include "analysis/waits/history.h"
#include "track/process/thread_files.h"

/* Changes the history's rows that have PURPOSE_CONDITION or PURPOSE_SEMAPHORE. */
void peers_settle_purposes(struct history *history);

static inline bool lock_is_shared(const struct lock_info *lock) {
    return strncmp(lock->description, SHARED_MEMORY_NAME, strlen(SHARED_MEMORY_NAME)) == 0;
}

/* Two waits with the same key are for the same object. The wait must have a lock. */
#define FUTEX_KEY(history, wait)                                                                   \
    KEY_NUMBERS((history)->lanes.items[(wait)->lane].input,                                        \
                lock_is_shared((wait)->lock) ? 0 : (wait)->lock->process,                          \
                (wait)->lock->address / 8) /* a condition variable has two futexes side by side */
