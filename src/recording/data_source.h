/* Where the processor found the data of a sampled access: the kernel's perf_mem_data_src. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum memory_level {
    LEVEL_UNKNOWN,
    LEVEL_L1,
    LEVEL_FILL_BUFFER, /* it missed L1, but the line was on its way */
    LEVEL_L2,
    LEVEL_L3,
    LEVEL_OTHER_CACHE,
    LEVEL_RAM,
    LEVEL_DEVICE,    /* persistent, CXL, uncached or I/O memory */
    LEVEL_BEYOND_L1, /* all that is told of a store that missed */
    MEMORY_LEVELS,
};

/* Words for both people and programs. */
extern const char *const memory_level_names[MEMORY_LEVELS];

struct data_source {
    enum memory_level level;
    bool is_remote;    /* from another NUMA node */
    bool missed_tlb;   /* at every level, so that the page tables were walked */
    bool is_contended; /* another core held the line modified */
};

struct data_source data_source_decode(uint64_t bits);

enum operation {
    OPERATION_OTHER, /* IBS also samples operations that touch no memory */
    OPERATION_LOAD,
    OPERATION_STORE,
};

/* What the processor sampled. The instruction may do more, as `add [rax], 1` does. `event_flags`
 * are those of the sample's event. */
enum operation data_source_operation(uint64_t bits, uint64_t event_flags);
