/* What a recording states, in the form that both the writer and the reader use.
 * Times are nanoseconds since sampling began. Strings are never NULL, and hold any bytes. */
#pragma once

#include "image/module.h"

enum target_kind {
    TARGET_COMMAND = 0,
    TARGET_PROCESSES = 1,
    TARGET_SYSTEM = 2,
    TARGET_CGROUP = 3,
};

/* The kind of file that a recording was made from. */
enum run_origin {
    ORIGIN_SCORCH = 0,
    ORIGIN_PERF = 1,
    /* It has no times, threads, CPUs or lines, and a sample's weight is how many it stands for. */
    ORIGIN_FOLDED = 2,
    ORIGIN_PERF_SCRIPT = 3,
    ORIGIN_PPROF = 4,
};

/* Such a file lists callers and does not say whether they are all. Its stacks have the root
 * STACK_WHOLE, since nothing marks them as truncated, but must not be called whole. */
static inline bool origin_hides_truncation(uint64_t origin) {
    return origin == ORIGIN_PERF_SCRIPT || origin == ORIGIN_PPROF;
}

#define NO_THREAD_NAME "[no thread]" /* of the stand-in that folded stacks get */

struct run_info {
    const char *recorder; /* such as "scorch 0.1.0" */
    const char *arch, *host, *kernel, *cpu_model;
    uint64_t cpus;
    uint64_t started_unix_ns;
    uint64_t target_kind;
    const char *target; /* the command as a shell would take it, the pids, or the cgroup */
    uint64_t rank;      /* 1 + the rank within a parallel job, or 0 */
    uint64_t origin;
    uint64_t ranks; /* of the parallel job, or 0 if not known */
};

enum event_unit {
    UNIT_EVENTS = 0,
    UNIT_NANOSECONDS = 1,
    UNIT_BYTES = 2,
};

enum event_flag {
    EVENT_CPU_TIME = 1 << 0,  /* its samples stand for CPU time: the timer, or cycles */
    EVENT_NO_KERNEL = 1 << 1, /* what happened in the kernel was not sampled */
    EVENT_NO_USER = 1 << 2,
    EVENT_FALLBACK = 1 << 3, /* the timer, chosen because cycles are not to be had */
    EVENT_ESTIMATED = 1 << 4,
    EVENT_PER_CPU = 1 << 5,     /* the period runs on from task to task, so short ones are seen */
    EVENT_SOME_CORES = 1 << 6,  /* only one kind of a hybrid processor's cores has it */
    EVENT_CHOSEN_CPUS = 1 << 7, /* -C left CPUs out, so the CPU time is not all of the target's */
    EVENT_FILTERED = 1 << 8, /* each CPU's period also ran on through programs outside the target */
    EVENT_NO_CPUS = 1 << 9,  /* its samples do not say where they were taken, and have CPU 0 */
    EVENT_NO_TIMES = 1 << 10,  /* nor when */
    EVENT_NO_COUNTS = 1 << 11, /* its rows are sums of an unknown number of samples */
    /* Its samples have memory accesses beside them. */
    EVENT_ESTIMATED_ADDRESSES = 1 << 12,
    EVENT_MEASURED_ADDRESSES = 1 << 13,
    EVENT_FAULT_ADDRESSES = 1 << 14,
    EVENT_ANY_ADDRESSES = 7 << 12,
    EVENT_ONLY_STORES = 1 << 15, /* each of its measured accesses is a store */
};

struct event_info {
    const char *name;
    uint64_t unit; /* of its samples' weights */
    uint64_t flags;
    uint64_t frequency;  /* samples a second, or 0 if a period was asked for */
    uint64_t period;     /* the weight of a sample that states none, or 0 */
    uint64_t stack_copy; /* bytes of user stack that the kernel copied at most */
};

/* An exec begins a new process, with the same pid. */
struct process_info {
    uint64_t pid, parent_pid;
    const char *name;
    const char *program; /* the path of its executable, or "" */
};

/* A rename begins a new thread, with the same tid, so a sample has the name of its time. */
struct thread_info {
    uint64_t process;
    uint64_t tid;
    const char *name;
};

struct module_info {
    enum module_kind kind;
    const char *path; /* as the process saw it, or a name in brackets such as [vdso] */
    const char *arch; /* "" if not known */
    struct identity identity;
    segment_vec segments; /* empty if the file could not be read */
    const char *problem;  /* why it could not be read, or "" */
};

/* A name that existed only while recording: from the kernel, or from a JIT. */
struct symbol_info {
    uint64_t module;
    uint64_t offset, size;
    const char *name;
    const char *owner; /* the kernel module that holds it, "bpf", or "" */
};

struct sample {
    uint64_t time, weight;
    uint32_t thread, stack;
    uint16_t cpu;
    uint8_t event;
};

struct event_usage {
    uint64_t count;                  /* all that the counter saw, sampled or not */
    uint64_t enabled_ns, running_ns; /* they differ when the counter was shared */
    uint64_t lost_samples;
    uint64_t throttled_ns; /* while the kernel held sampling back */
    uint64_t lost_periods; /* what the lost samples stood for, where the rate was lowered; or 0 */
};

/* Totals since sampling began, measured apart from the samples. The last in a file holds. */
struct usage {
    uint64_t duration_ns;
    uint64_t cpu_ns;             /* of all the targets; 0 if it could not be measured */
    uint64_t user_ns, system_ns; /* the kernel's split, estimated from its ticks; may be 0 */
    uint64_t tasks;              /* threads that were followed, sampled or not */
    uint64_t lost_records;       /* of forks, names and mappings */
    uint64_t recorder_cpu_ns, recorder_peak_bytes;
    uint64_t idle_ns;   /* of the CPUs that were sampled whole; no part of `cpu_ns` */
    uint64_t paused_ns; /* the part of the duration in which nothing was sampled or counted */
    VEC(struct event_usage) events;
};

/* Something that the reader of a profile should know. */
struct note {
    const char *code; /* a word for programs, such as "stack-copy-reduced" */
    const char *text;
    const char *hint; /* what to do about it, or "" */
};

enum end_cause {
    END_EXITED = 0,   /* `code` is the command's exit status */
    END_SIGNALED = 1, /* `code` is the signal that ended the command */
    END_TARGETS_GONE = 2,
    END_DURATION = 3,
    END_INTERRUPTED = 4, /* `code` is the signal that the recorder got */
    END_REQUESTED = 5,   /* by `control stop`, `session dump` or `session stop` */
};

struct run_end {
    uint64_t cause, code;
};
