/* How long work tells its caller where it is. `{0}` tells nobody. */
#pragma once

#include <stdint.h>

struct progress {
    /* Never called from two threads at once. `total` is 0 if it is not known. */
    void (*show)(void *context, const char *activity, uint64_t done, uint64_t total);
    void *context;
};

static inline void progress_show(const struct progress *progress, const char *activity,
                                 uint64_t done, uint64_t total) {
    if (progress->show)
        progress->show(progress->context, activity, done, total);
}
