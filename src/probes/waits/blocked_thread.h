/* What /proc tells of a thread that is off its CPU. Nothing here stops or disturbs it. */
#pragma once

#include "recording/waits.h"
#include "track/process/thread_files.h"
#include "track/stream/perf_record.h"

struct futex_wait {
    uint64_t address;
    uint32_t value; /* it sleeps only while the futex has this */
    bool is_shared; /* other processes may use it too */
};

/* Where one wait happens. */
struct sighting {
    struct perf_sample sample;
    enum wait_cause cause;
    uint64_t first_argument, stack_pointer; /* 0 if not known */
    struct futex_wait futex;                /* the arguments, as if the call were futex */
};

/* The memory that a sighting from /proc points into. */
struct sighting_buffer {
    uint64_t registers[2];
    uint8_t stack[PERF_RECORD_SIZE_LIMIT];
};

/* Gives only the stack pointer, the program counter and the stack. Returns 0, EAGAIN if the thread
 * can run, EPERM if the rules for ptrace forbid the look, or another errno. The thread may have
 * moved on meanwhile: the caller must check that it did not. */
int blocked_thread_look(uint32_t pid, uint32_t tid, struct sighting_buffer *buffer,
                        struct sighting *sighting);
/* Fills in the rest from `sighting->sample`, taken as the thread left its CPU. */
void sighting_read_registers(struct sighting *sighting, const struct arch *kernel);

/* The letter that ps shows, or 0 if the thread has gone. */
char thread_state_letter(uint32_t pid, uint32_t tid);
/* False if the kernel does not tell. */
bool thread_times_read(uint32_t pid, uint32_t tid, struct thread_times *times);
/* "heap", "stack", "shared memory", or NULL. */
const char *memory_region_name(uint32_t tid, uint64_t address, uint64_t stack_pointer);
