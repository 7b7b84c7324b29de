/* The memory into which the kernel writes records.
 *
 * Each ring belongs to an idle event on Scorch itself, and the real events send their output there.
 * So a ring does not hang up when a thread exits. */
#pragma once

#include "collect/sampler/ring_layout.h"
#include "events/perf_event.h"
#include "track/stream/order.h"

/* With n CPUs, rings 0 to n-1 take the samples, and the next n, if they exist, the task records. */
struct rings {
    struct ring_layout layout;
    size_t cpus;
    VEC(int) fds;
    struct order order;
};

/* Takes as much as is useful for `rate` samples a second, or as much as this user may lock. */
ERROR_RESULT struct error *rings_open(struct rings *rings, const u32_vec *cpus, uint64_t rate,
                                      bool has_switches, const struct perf_features *features);
/* For a CPU that came online later; it gets the next index. Returns 0 or errno. */
int rings_add_cpu(struct rings *rings, uint32_t cpu, const struct perf_features *features);
void rings_close(struct rings *rings);

/* `cpu` is an index into the CPUs. */
static inline int rings_fd(const struct rings *rings, size_t cpu, bool for_task_records) {
    return rings->fds.items[for_task_records && rings->layout.task_ring ? rings->cpus + cpu : cpu];
}
