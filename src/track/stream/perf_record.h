/* The kernel's perf records, decoded. The bytes may come from a file, so they are untrusted. */
#pragma once

#include "image/image.h"

#include <linux/perf_event.h>

/* The largest that the 16-bit size of a record allows. */
enum {
    PERF_RECORD_SIZE_LIMIT = 65528
};

/* In a call chain: the user side comes in a later record. Older headers lack it. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* Fields that the event did not ask for are zero. */
struct perf_sample {
    uint64_t ip, time, address, id, period;
    uint64_t stream_id; /* differs from `id` in an inherited copy of the event */
    uint32_t pid, tid, cpu;
    /* The interrupt of an event that excludes the kernel can come late, after the thread has
     * entered it. Such a sample is not `in_kernel`, and its `ip` is 0. */
    bool in_kernel;
    bool
        is_precise; /* `ip` is an instruction that ran before the interrupt; see unwind/precise.h */
    struct span callchain; /* 64-bit addresses, leaf first, between PERF_CONTEXT markers */
    bool has_user_chain;   /* the event asked for the user side of the chain */
    struct span counters;  /* for perf_next_counter */
    struct span raw;       /* what a tracepoint wrote */
    bool has_user_fields;  /* the event asked for registers */
    uint64_t register_abi; /* PERF_SAMPLE_REGS_ABI_NONE if the thread has no user side */
    uint64_t register_mask;
    struct span registers;
    struct span stack;
    bool stack_filled;
    bool is_held;         /* the thread stands still while this is placed, or the caller drops it */
    uint32_t latency;     /* of a memory access, in cycles */
    uint64_t data_source; /* a union perf_mem_data_src */
};

/* Memory appeared. The kernel names the file by either `build_id` or `inode`. */
struct map_event {
    uint32_t pid, tid;
    uint64_t start, size, offset;
    const char *path; /* within the process's own root */
    struct identity build_id;
    uint64_t device, inode, generation;
    bool is_data; /* it is not executable */
};

struct name_event {
    uint32_t pid, tid;
    const char *name;
    bool is_exec;
};

/* A fork or an exit. */
struct task_event {
    uint32_t pid, parent_pid, tid, parent_tid;
    uint64_t time;
};

/* The kernel made or dropped code of its own, such as a BPF program. */
struct kernel_code_event {
    uint64_t address, size;
    const char *name;
    bool is_bpf, is_dropped;
};

/* Each takes a whole record with its header, points into it, and is false if it is malformed. */
bool perf_parse_sample(struct span record, const struct perf_event_attr *attr,
                       struct perf_sample *sample);
bool perf_parse_map(struct span record, struct map_event *event);
bool perf_parse_name(struct span record, struct name_event *event);
bool perf_parse_task(struct span record, struct task_event *event);
bool perf_parse_kernel_code(struct span record, struct kernel_code_event *event);

/* Takes the next of a sample's `counters`. `id` is 0 if the event did not ask for it. */
bool perf_next_counter(struct cursor *counters, const struct perf_event_attr *attr, uint64_t *id,
                       uint64_t *value);

static inline struct perf_event_header perf_record_header(struct span record) {
    struct perf_event_header header = {0};
    if (record.size >= sizeof header)
        memcpy(&header, record.data, sizeof header);
    return header;
}

static inline struct cursor perf_record_body(struct span record) {
    return cursor_at(record, sizeof(struct perf_event_header));
}
