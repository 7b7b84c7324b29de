/* Parses the files in /proc that tell of a waiting thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SHARED_MEMORY_NAME "shared memory"

enum {
    CALL_WORDS = 9 /* the number, six arguments, sp and pc; outside a call, -1, sp and pc */
};

/* From `syscall`. Returns how many words there were. */
size_t proc_parse_call(const char *text, uint64_t words[CALL_WORDS]);
/* From `stat`: the letter of the state, or 0 if the thread has ended. */
char proc_parse_state(const char *text);

struct thread_times {
    uint64_t running_ns; /* its CPU clock */
    uint64_t queued_ns;  /* waiting for a CPU */
};

/* From `schedstat`. */
bool proc_parse_times(const char *text, struct thread_times *times);
/* From `maps`, which is cut into lines: "heap", "stack", "shared memory", or NULL. */
const char *proc_parse_region(char *maps, uint64_t address, uint64_t stack_pointer);
