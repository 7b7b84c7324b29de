/* What a wait is for, by the functions of known libraries and runtimes that it passes through. The
 * names of a program's own functions are never taken to mean anything. */
#pragma once

#include "profile/profile.h"

enum wait_purpose {
    PURPOSE_NONE, /* the system call says all there is, as for I/O */
    PURPOSE_LOCK,
    PURPOSE_SLEEP,
    PURPOSE_WORK, /* the thread has nothing to do */
    PURPOSE_JOIN,
    PURPOSE_BARRIER,
    /* Programs build locks, queues and barriers alike from these two, so what ended the waits
     * decides; see peers.h. Failing that, the first is for work and the second is a lock. */
    PURPOSE_CONDITION,
    PURPOSE_SEMAPHORE, /* or a bare futex */
    PURPOSE_COUNT,
};

/* A stack is read from the leaf outwards, and the first function that has a rule decides. A rule
 * for PURPOSE_NONE overrules those before it: it marks a runtime's waits on its own account. */
struct purpose_rule {
    const char *function; /* a pattern for fnmatch, of the bare name */
    enum wait_purpose purpose;
    const char *module; /* likewise; NULL for any function of libc or a standard library */
    /* Names the lock, where the futex is only the means to sleep and belongs to the waiter. */
    const char *lock;
    bool is_tentative; /* a rule for one of its callers overrules it */
    bool is_innermost; /* it holds only if none of the program's own code lies below it */
    bool covers_io;    /* it also holds for a read, as of a queue that is made of a pipe */
    /* It also holds for a pthread mutex that the function takes itself, which only guards the
     * condition variable that a runtime parks its threads on. */
    bool covers_mutexes;
    /* If not 0, a futex that is waited for while it has this value is a lock after all. */
    uint32_t locked_value;
};

/* The first rule that fits the function, or NULL. */
const struct purpose_rule *purpose_rule_of(const struct profile *profile,
                                           const struct profile_function *function,
                                           bool is_of_runtime);
