/* Tells apart the samples that carry no pid. The kernel gives 0 both to the idle task and to any
 * task outside our pid namespace, and -1 to one that has all but exited. The idle task also serves
 * interrupts, which are real work; only its kernel stack shows that. */
#pragma once

#include "track/kernel/kallsyms.h"
#include "track/stream/perf_record.h"

enum pidless_kind {
    PIDLESS_INTERRUPT,
    PIDLESS_OUTSIDE,
    PIDLESS_EXITING,
    PIDLESS_IDLE,
    HAS_PID,
};

struct telling_function {
    uint64_t address, size;
    enum pidless_kind kind;
};

/* `{0}` knows no kernel function, and takes all of the idle task for idle. */
struct pidless {
    VEC(struct telling_function) functions; /* by address */
};

static inline bool is_pid(uint32_t pid) {
    return pid && pid != UINT32_MAX;
}

void pidless_learn(struct pidless *pidless, const struct kallsyms *table);
enum pidless_kind pidless_classify(const struct pidless *pidless, const struct perf_sample *sample);
/* Of the stand-in process. */
const char *pidless_name(enum pidless_kind kind);
