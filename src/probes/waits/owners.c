#include "probes/waits/owners.h"

#include <sys/uio.h>

enum {
    CONTENDED = 2, /* the futex's value while a mutex is held and waited for */
    MOST_MUTEXES = 64,
};

struct watched_mutex {
    uint32_t pid, waiter; /* the last to come, through whom the memory is read */
    struct futex_wait futex;
    uint32_t waiters;
    uint32_t owner, lead; /* by a majority vote of the readings */
};

/* How glibc's begins, on every processor. */
struct mutex_head {
    uint32_t futex, depth, owner;
};

bool mutex_owners_join(struct mutex_owners *owners, uint32_t label,
                       const struct sighting *sighting) {
    struct watched_mutex *mutex = map_pointer(&owners->by_label, label);
    if (!label || sighting->futex.value != CONTENDED ||
        (!mutex && owners->by_label.len >= MOST_MUTEXES))
        return false;
    if (!mutex)
        mutex = map_insert(&owners->by_label, label, NULL)->pointer = memory_new(1, sizeof *mutex);
    mutex->pid = sighting->sample.pid;
    mutex->waiter = sighting->sample.tid;
    mutex->futex = sighting->futex;
    mutex->waiters++;
    return true;
}

uint32_t mutex_owners_get(const struct mutex_owners *owners, uint32_t label) {
    const struct watched_mutex *mutex = map_pointer(&owners->by_label, label);
    return mutex ? mutex->owner : 0;
}

uint32_t mutex_owners_end_wait(struct mutex_owners *owners, uint32_t label) {
    struct watched_mutex *mutex = map_pointer(&owners->by_label, label);
    if (!mutex)
        return 0;
    uint32_t owner = mutex->owner;
    mutex->owner = mutex->lead = 0;
    return owner;
}

void mutex_owners_leave(struct mutex_owners *owners, uint32_t label) {
    struct watched_mutex *mutex = map_pointer(&owners->by_label, label);
    if (!mutex || --mutex->waiters)
        return;
    free(mutex);
    map_remove(&owners->by_label, label);
}

void mutex_owners_read(struct mutex_owners *owners,
                       uint32_t (*process_of)(void *context, uint32_t tid), void *context) {
    for (struct map_entry *entry = NULL; (entry = map_next(&owners->by_label, entry));) {
        struct watched_mutex *mutex = entry->pointer;
        struct mutex_head head;
        struct iovec there = {(void *)(uintptr_t)mutex->futex.address, sizeof head};
        if (process_vm_readv((pid_t)mutex->waiter, &(struct iovec){&head, sizeof head}, 1, &there,
                             1, 0) != sizeof head ||
            head.futex != CONTENDED)
            continue;
        uint32_t pid = process_of(context, head.owner);
        if (!pid || (pid != mutex->pid && !mutex->futex.is_shared))
            continue;
        mutex->owner = mutex->lead ? mutex->owner : head.owner;
        mutex->lead = mutex->owner == head.owner ? mutex->lead + 1 : mutex->lead - 1;
    }
}

void mutex_owners_clear(struct mutex_owners *owners) {
    for (struct map_entry *entry = NULL; (entry = map_next(&owners->by_label, entry));)
        free(entry->pointer);
    map_free(&owners->by_label);
}
