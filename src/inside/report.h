/* Tells the recorder what happens to blocks. All of it is safe in any thread and in signal
 * handlers, leaves errno alone, and does nothing where there is no recorder. Once the program has
 * started, it makes no system call, and needs less than 1 KB of stack. */
#pragma once

#include "inside/allocator.h"
#include "inside/sampling.h"
#include "inside/thread_stack.h"
#include "inside/walk.h"

struct thread_state {
    struct byte_sampler sampler;
    const void *last_block; /* that it reported, unless it has freed anything since */
    size_t left_after_last; /* the sampler's `bytes_left` just after that */
    unsigned depth;         /* of calls into the allocator */
    uint32_t serial, tid;   /* `tid` holds while `serial` is that of the process */
    uint32_t ring;
    bool may_lease, has_lease; /* it still holds `ring` */
    uint8_t writing;           /* more than 1 in a signal handler that interrupted a report */
    uint32_t pause; /* the number of the pause in which `last_block` went unreported, or 0 */
    struct thread_stack stack;
};

/* Frees of other blocks than those whose count is not 0 are of no interest. */
struct free_filter {
    const uint8_t *counts;
    size_t mask;
};

extern _Thread_local struct thread_state this_thread;
extern struct free_filter free_filter __attribute__((visibility("hidden")));

/* True if a block of that size needs no report_allocation. The allocator is ready then. */
static inline bool report_skips_allocation(size_t size) {
    if (!LIKELY(size < this_thread.sampler.bytes_left))
        return false;
    this_thread.sampler.bytes_left -= size;
    return true;
}

/* Likewise for report_free. */
static inline bool report_skips_free(const void *block) {
    size_t index = mark_index(block, __atomic_load_n(&free_filter.mask, __ATOMIC_ACQUIRE));
    if (!LIKELY(!__atomic_load_n(&free_filter.counts[index], __ATOMIC_RELAXED)))
        return false;
    this_thread.last_block = NULL;
    return true;
}

/* After the block was allocated. */
void report_allocation(const void *block, size_t size, const struct caller *caller);
/* Before it is freed. Returns whether the recorder was told. */
bool report_free(const void *block);
/* If it was told, and the block was not freed after all. */
void report_kept(const void *block);
void report_mapping(enum heap_record_kind kind, const void *start, size_t size,
                    const struct caller *caller);
/* Any other record that has no stack and no payload. */
void report_event(enum heap_record_kind kind, const void *address, size_t size);
void report_text(enum heap_record_kind kind, const char *text);

/* After code was unloaded. */
void report_forget_code(void);
/* Before the program forbids itself some system calls, or also the time-stamp counter. */
void report_sandbox(bool stops_counter);
