#include "collect/sampler/cpu_sharing.h"

#include "events/generic.h"
#include "machine/job.h"
#include "machine/system.h"

#include <sched.h>

enum {
    /* The timer of a CPU interrupts every program there, profiled or not. */
    HIGHEST_UNASKED_RATE = 5000,
    WORD_BITS = 8 * sizeof(unsigned long),
};

struct error *cpu_sharing_check(const struct plan *plan, const planned_event_vec *events,
                                uint64_t rate) {
    /* A CPU's counter would count other programs too, and its period would follow their pace. */
    if (events->len != 1 || !event_is_timer(&events->items[0].attr))
        return error_hint(error_new("only the timer can be, as the only event"), "-e cpu-clock");
    if (plan->needs & NEED_THREAD_EVENTS)
        return error_new("this analysis needs events that belong to each thread");
    /* Each rank's recorder would have a timer on each CPU. */
    bool is_costly = rate > HIGHEST_UNASKED_RATE || job_has_other_ranks(job_of_this_process());
    if (is_costly && plan->sampling != SAMPLE_PER_CPU)
        return error_new("it would slow other programs");
    return NULL;
}

static void add_affinity(pid_t pid, unsigned long all[CPU_LIMIT / WORD_BITS]) {
    unsigned long words[CPU_LIMIT / WORD_BITS] = {0};
    bool is_known = sched_getaffinity(pid, sizeof words, (cpu_set_t *)words) == 0;
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        all[i] |= is_known ? words[i] : ~0UL;
}

void cpu_sharing_choose(const struct plan *plan, const u32_vec *cpus, u32_vec *chosen) {
    unsigned long allowed[CPU_LIMIT / WORD_BITS] = {0};
    if (plan->target == TARGET_COMMAND)
        add_affinity(0, allowed);
    vec_for_each (pid, &plan->pids)
        add_affinity((pid_t)*pid, allowed);
    vec_for_each (cpu, cpus)
        if (*cpu < CPU_LIMIT && allowed[*cpu / WORD_BITS] >> *cpu % WORD_BITS & 1)
            vec_push(chosen, *cpu);
}
