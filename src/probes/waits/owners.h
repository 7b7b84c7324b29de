/* Who holds the mutexes that are waited for, for when the kernel does not tell who wakes whom, or
 * nobody does before the recording ends. A mutex
 * of glibc has its owner's id in it. That is read again and again until one of its waiters runs,
 * and whoever had it most often is taken to have woken that waiter. */
#pragma once

#include "base/map.h"
#include "probes/waits/blocked_thread.h"

/* `{0}` is empty. A mutex goes by its lock's label. */
struct mutex_owners {
    struct map by_label;
};

/* False unless the sighting may be of a wait for such a mutex. */
bool mutex_owners_join(struct mutex_owners *owners, uint32_t label,
                       const struct sighting *sighting);
/* These take 0 for no mutex. The first two give the owner's tid, or 0; the second starts afresh. */
uint32_t mutex_owners_get(const struct mutex_owners *owners, uint32_t label);
uint32_t mutex_owners_end_wait(struct mutex_owners *owners, uint32_t label);
void mutex_owners_leave(struct mutex_owners *owners, uint32_t label);
/* `process_of` gives the pid of a thread that is followed, and otherwise 0. */
void mutex_owners_read(struct mutex_owners *owners,
                       uint32_t (*process_of)(void *context, uint32_t tid), void *context);
void mutex_owners_clear(struct mutex_owners *owners);
