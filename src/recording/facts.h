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
    /* Folded text has no times, threads, CPUs or lines, and a sample's weight is how many it stands
     * for. */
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
    uint64_t ranks;       /* of the parallel job, or 0 if not known */
    uint64_t vector_bits; /* of the processor's widest vectors, or 0 if not known */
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

/* What the samples of an event mean to the analyses. These numbers are stored in recordings. */
enum event_role {
    ROLE_SAMPLED = 0, /* a timer or a counter */
    ROLE_WAIT = 1,
    ROLE_WALL = 2,       /* running and waiting */
    ROLE_WAIT_COUNT = 3, /* its weights are the number of waits that began */
    ROLE_HEAP_BYTES = 4, /* docs/heap.md says what the heap's mean */
    ROLE_HEAP_BLOCKS = 5,
    ROLE_HEAP_PEAK = 6,
    ROLE_HEAP_AT_PEAK = 7,
    ROLE_HEAP_TEMPORARY = 8,
    ROLE_HEAP_UNFREED = 9,
    ROLE_HEAP_UNFREED_BLOCKS = 10,
    ROLE_HEAP_GROWN = 11,
    ROLE_HEAP_SHRUNK = 12,
    ROLE_COUNT, /* a file of a later release may hold higher ones */
};

struct event_info {
    const char *name;
    uint64_t unit; /* of its samples' weights */
    uint64_t flags;
    uint64_t frequency;  /* samples a second, or 0 if a period was asked for */
    uint64_t period;     /* the weight of a sample that states none, or 0 */
    uint64_t stack_copy; /* bytes of user stack that the kernel copied at most */
    uint64_t role;
};

/* An event with the name and the unit that go with a role other than ROLE_SAMPLED. */
struct event_info event_of_role(enum event_role role);

static inline bool event_is_of_waits(const struct event_info *event) {
    return event->role >= ROLE_WAIT && event->role <= ROLE_WAIT_COUNT;
}

static inline bool event_is_of_heap(const struct event_info *event) {
    return event->role >= ROLE_HEAP_BYTES && event->role <= ROLE_HEAP_SHRUNK;
}

/* Whether its samples are sums of what was measured, so that only their weights mean anything. */
static inline bool event_is_summed(const struct event_info *event) {
    return event->flags & EVENT_NO_COUNTS || event->role != ROLE_SAMPLED;
}

/* From `time` until the next reading, the time of day is `unix_ns` plus the time since. */
struct clock_reading {
    uint64_t time;
    uint64_t unix_ns; /* 0 if it is not known for that stretch */
};

/* An exec begins a new process, with the same pid. */
struct process_info {
    uint64_t pid, parent_pid;
    const char *name;
    const char *program; /* the path of its executable, or "" */

    /* Set by the reader; writer_process ignores them. */
    const char *command; /* as a shell would take it, with its secrets masked; or "" */
    uint64_t id;         /* its number in the file */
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

/* A name that existed only while recording: from the kernel, a JIT or an interpreter. */
struct symbol_info {
    uint64_t module;
    uint64_t offset, size;
    const char *name;
    const char *owner; /* the kernel module that holds it, "bpf", or "" */
    const char *file;  /* of its source, or "" */
    uint64_t line;     /* that the code at these offsets is on, or 0 */
    uint64_t declared_line;
    const char *line_file; /* where `line` is, if that is not `file`; or "" */
    /* If not 0, this is no name: the frames at `offset` belong at that offset. The reader moves
     * them, and keeps no such symbol. */
    uint64_t moved_to;
};

/* These numbers are stored in recordings. */
enum label_key {
    LABEL_KEY_LOCK = 1,     /* `value` is the lock that was waited for */
    LABEL_KEY_REGION = 2,   /* `text` names a region or a mark, and `value` has enum region_flag */
    LABEL_KEY_HEAP_END = 3, /* `value` is an enum heap_end */
};

/* A region that stays open for long is written in pieces, whose labels share a serial number above
 * these flags. These numbers are stored in recordings. */
enum region_flag {
    REGION_OF_PROCESS = 1 << 0, /* it holds the samples of all threads, as a frame of ITT does */
    REGION_GOES_ON = 1 << 1,    /* the span is not its end */
    REGION_BEGAN_EARLIER = 1 << 2,
    REGION_SERIAL_SHIFT = 3,
};

/* What became of a process that had not freed some blocks. These numbers are stored in recordings.
 */
enum heap_end {
    HEAP_END_RUNNING = 0,
    HEAP_END_EXITED = 1,
    HEAP_END_KILLED = 2,
    HEAP_END_COUNT,
};

/* Something that is known of a sample or a span besides its stack. Like a stack, a label stands for
 * a chain: itself, and the labels from its parent on. Label 0 is the empty chain. */
struct label_info {
    uint64_t parent; /* lower than its own number */
    uint64_t key, value;
    const char *text;
};

/* These numbers are stored in recordings. */
enum span_kind {
    SPAN_REGION = 1,
    SPAN_WAIT = 2,    /* one whole wait, which `other_thread` ended */
    SPAN_WAKE_UP = 3, /* `thread` woke `other_thread`, which ran after `duration` */
    SPAN_MARK = 4,    /* it has no length, and is named as a region is */
    /* The thread's short waits here are summed, and only some have spans. `other_thread` ended most
     * of that waiting. */
    SPAN_SHORT_WAITS = 5,
    /* It has no length. Its lock lies in a block of the heap that its stack allocated. */
    SPAN_LOCK_BLOCK = 6,
};

/* How it is known who ended a wait. These numbers are stored in recordings. */
enum waker_basis {
    WAKER_UNKNOWN = 0,
    /* The kernel told. Without a thread, it was a timer, a device or another program. */
    WAKER_TRACED = 1,
    WAKER_READ = 2,    /* the futex named it: the owner of a mutex, or the thread to be joined */
    WAKER_GUESSED = 3, /* it was on a CPU then; for a wait, in the soft interrupt that ended it */
};

/* A stretch of one thread's time. Unlike a sample, it is never a sum or an estimate. */
struct time_span {
    uint64_t start, duration;
    uint32_t kind, thread;
    uint32_t other_thread; /* 1 + its number, or 0 */
    uint32_t stack;        /* or 0 */
    uint32_t labels;
    uint32_t basis; /* of `other_thread`: an enum waker_basis */
    uint64_t delay; /* the end of a wait that came after its wake-up, if that was traced */
};

struct sample {
    uint64_t time, weight;
    uint32_t thread, stack;
    uint16_t cpu;
    uint8_t event;
    uint32_t labels;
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
    uint64_t own_ns; /* Scorch's own work within the targets, by the samples; no part of `cpu_ns` */
    /* The kernel's own counts for the targets and the children that they waited for, pauses
     * included; 0 where not known. The calls are those that read or write. */
    uint64_t page_faults, io_calls, io_bytes;
    uint64_t peak_pages; /* resident in the largest process; known once a command has ended */
    /* How long some of the threads ran, and how long the same ones waited for a CPU. */
    uint64_t polled_running_ns, polled_queued_ns;
    VEC(struct event_usage) events;
};

/* Something that the reader of a profile should know. */
struct note {
    const char *code; /* a word for programs, such as "stack-copy-reduced" */
    const char *text;
    const char *hint; /* what to do about it, or "" */
};

/* The code of the note which says that some program reported no allocations. */
#define HEAP_NOT_FOLLOWED_CODE "heap-not-followed"
/* Likewise, that some of a program's allocations passed the heap library by. */
#define HEAP_BYPASSED_CODE "heap-bypassed"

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
