/* Tells the recorder what happens to blocks. Safe in any thread and in signal handlers; leaves
 * errno alone, and does nothing where there is no recorder. */
#pragma once

#include "inside/walk.h"

struct thread_state {
    unsigned depth;         /* of calls into the allocator */
    const void *last_block; /* that it reported */
    uint32_t serial, tid;   /* `tid` holds while `serial` is that of the process */
    uint32_t ring;
    uint64_t last_time;
};

extern _Thread_local struct thread_state this_thread;

/* With the stack of `caller`. */
void report_block(enum heap_record_kind kind, const void *start, size_t size, struct caller caller);
void report_end(enum heap_record_kind kind, const void *start, size_t size);
/* After code was unloaded. */
void report_forget_code(void);
