#include "collect/sampler/thread_cost.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/setup_notes.h"

#define ALLOWANCE (5 * MILLISECOND)
#define SHARE_FOR_SPARES 0.01
#define SHARE_FOR_TASK_EVENTS 0.02
#define LEAST_NOTABLE_COST (20 * MILLISECOND)
#define NOTABLE_SHARE 0.05

static bool is_over_budget(uint64_t copies, double share, uint64_t cpu_ns) {
    return copies * COPY_COST_NS > ALLOWANCE + (uint64_t)(share * (double)cpu_ns);
}

void thread_cost_add(struct thread_cost *cost, struct sampler *sampler, uint64_t cpu_ns) {
    cost->threads++;
    cost->copies += sampler->inherited + sampler->inherited_spares;
    cost->spares += sampler->inherited_spares;
    if (sampler->inherited_spares && !sampler_is_held_back(sampler) &&
        is_over_budget(cost->spares, SHARE_FOR_SPARES, cpu_ns))
        sampler_close_spare_levels(sampler);
}

void thread_cost_review(struct thread_cost *cost, struct sampler *sampler) {
    uint64_t copies = cost->threads * sampler->cpus.len;
    /* Reading the CPU time takes a call for each CPU, so the last reading serves until it is well
     * overtaken. */
    if (!sampler_can_merge(sampler) ||
        !is_over_budget(copies, 1.25 * SHARE_FOR_TASK_EVENTS, cost->cpu_ns))
        return;
    cost->cpu_ns = sampler_count(sampler, TASK_EVENT).value;
    if (is_over_budget(copies, SHARE_FOR_TASK_EVENTS, cost->cpu_ns))
        sampler_merge(sampler);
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
