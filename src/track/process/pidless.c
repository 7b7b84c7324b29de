#include "track/process/pidless.h"

static const struct {
    const char *name;
    enum pidless_kind kind;
} telling_names[] = {
    {"__do_softirq", PIDLESS_INTERRUPT},
    {"handle_softirqs", PIDLESS_INTERRUPT},
    {"handle_irq_event", PIDLESS_INTERRUPT},
    {"common_interrupt", PIDLESS_INTERRUPT},
    {"sysvec_apic_timer_interrupt", PIDLESS_INTERRUPT},
    {"sysvec_call_function_single", PIDLESS_INTERRUPT},
    {"gic_handle_irq", PIDLESS_INTERRUPT},
    {"kthread", PIDLESS_OUTSIDE},
    {"ret_from_fork", PIDLESS_OUTSIDE},
    {"do_exit", PIDLESS_OUTSIDE},
};

void pidless_learn(struct pidless *pidless, const struct kallsyms *table) {
    vec_for_each (entry, &table->entries) {
        const char *name = kallsyms_symbol(table, entry).name;
        for (size_t i = 0; i < ARRAY_LEN(telling_names); i++)
            if (*name == *telling_names[i].name && strcmp(name, telling_names[i].name) == 0)
                vec_push(&pidless->functions, (struct telling_function){entry->address, entry->size,
                                                                        telling_names[i].kind});
    }
}

enum pidless_kind pidless_classify(const struct pidless *pidless,
                                   const struct perf_sample *sample) {
    if (is_pid(sample->pid) && is_pid(sample->tid))
        return HAS_PID;
    if (sample->pid || sample->tid)
        return PIDLESS_EXITING;
    if (!sample->in_kernel || sample->register_abi != PERF_SAMPLE_REGS_ABI_NONE)
        return PIDLESS_OUTSIDE;
    /* The outermost decides, since a kernel thread can be interrupted too. */
    enum pidless_kind kind = PIDLESS_IDLE;
    for (struct cursor chain = cursor_of(sample->callchain); chain.left;) {
        uint64_t address = cursor_u64(&chain);
        size_t after = vec_upper_bound(&pidless->functions, address, address);
        const struct telling_function *function =
            after ? &pidless->functions.items[after - 1] : NULL;
        if (function && address - function->address < function->size)
            kind = function->kind;
    }
    return kind;
}

const char *pidless_name(enum pidless_kind kind) {
    static const char *const names[] = {
        [PIDLESS_INTERRUPT] = "[interrupts]",
        [PIDLESS_OUTSIDE] = "[other pid namespace]",
        [PIDLESS_EXITING] = "[exiting]",
        [PIDLESS_IDLE] = "[idle]",
    };
    return names[kind];
}
