/* How long the sampled CPUs were idle.
 *
 * The kernel's own account moves in steps of 10 ms for each CPU. Samples of the timer are finer,
 * but some kernels take none on an idle CPU. So the larger of the two holds, as long as it leaves
 * room for the samples of work. */
#pragma once

#include "base/map.h"
#include "collect/target/cpu_target.h"

/* `{0}` is ready for use. */
struct idle_meter {
    struct map last_ticks; /* by CPU */
    uint64_t accounted_ns;
    uint64_t sampled_idle_ns, sampled_busy_ns; /* the caller adds the timer's samples */
};

/* Reads the kernel's account. Unless `counts`, the time since the last reading is passed over. */
void idle_meter_read(struct idle_meter *meter, const struct cpu_target *target, bool counts);
/* The idle part of `elapsed_ns`, which is the time for which the CPUs were sampled, summed. */
uint64_t idle_meter_estimate(const struct idle_meter *meter, uint64_t elapsed_ns);
void idle_meter_free(struct idle_meter *meter);
