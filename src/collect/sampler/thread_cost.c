#include "collect/sampler/thread_cost.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/setup_notes.h"

#define ALLOWANCE_FOR_SPARES (5 * MILLISECOND)
#define SHARE_FOR_SPARES 0.01
#define LEAST_NOTABLE_COST (20 * MILLISECOND)
#define NOTABLE_SHARE 0.05

void thread_cost_add(struct thread_cost *cost, struct sampler *sampler, uint64_t cpu_ns) {
    cost->copies += sampler->inherited + sampler->inherited_spares;
    cost->spares += sampler->inherited_spares;
    uint64_t allowed = ALLOWANCE_FOR_SPARES + (uint64_t)(SHARE_FOR_SPARES * (double)cpu_ns);
    if (sampler->inherited_spares && !sampler_is_held_back(sampler) &&
        cost->spares * COPY_COST_NS > allowed)
        sampler_close_spare_levels(sampler);
}

void thread_cost_write_note(const struct thread_cost *cost, uint64_t cpu_ns,
                            struct writer *writer) {
    uint64_t ns = cost->copies * COPY_COST_NS;
    if (ns >= LEAST_NOTABLE_COST && (double)ns >= NOTABLE_SHARE * (double)cpu_ns)
        write_note(writer, "costly-thread-starts",
                   "fewer events; the timer as root; or keep the command to a few CPUs with "
                   "taskset, and name them with -C",
                   "recording added roughly %s of kernel time to starting and ending threads and "
                   "processes, each of which gets a copy of each event for each CPU",
                   text_duration(ns).text);
}
