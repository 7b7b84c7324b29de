/* How large to make the rings and the stack copies.
 *
 * A sample takes the room of a full stack copy in its ring, however shallow the stack, so a ring
 * holds few of them. Records of forks and mappings get a small ring of their own where memory
 * allows, so that a flood of samples cannot push them out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FULL_STACK_COPY = 65528
};

struct ring_layout {
    size_t sample_ring; /* bytes on each CPU; 0 if not even the smallest fits */
    size_t task_ring;   /* 0 if those records share the sample ring */
    uint32_t stack_copy;
    bool has_switches;
    bool is_cramped; /* more locked memory would lose fewer samples, or allow deeper stacks */
};

struct ring_needs {
    size_t cpus, page_size;
    uint64_t rate;      /* samples a second on one CPU */
    uint64_t allowance; /* for all rings with their control pages */
    bool has_switches;  /* among the task records */
};

/* How far a sample ring fills before it wakes the reader. */
size_t ring_wake_bytes(size_t ring_size);
struct ring_layout ring_layout_choose(const struct ring_needs *needs);
uint64_t ring_layout_size(const struct ring_layout *layout, const struct ring_needs *needs);
