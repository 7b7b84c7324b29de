#include "recording/data_source.h"

#include "base/memory.h"
#include "recording/facts.h"

#include <linux/perf_event.h>

const char *const memory_level_names[MEMORY_LEVELS] = {
    "unknown", "L1", "fill-buffer", "L2", "L3", "other-cache", "RAM", "device", "beyond-L1",
};

/* Where the fields lie that the kernel's older headers lack. */
enum {
    LEVEL_NUMBER_AT = 33,
    REMOTE_AT = 37,
    PEER_AT = 39,
    HOPS_AT = 43,
    HOPS_WITHIN_NODE = 1,
};

/* Since Linux 4.14 a level has a number. The flags for levels are what came before. */
static const enum memory_level by_number[16] = {
    [0x1] = LEVEL_L1,          [0x2] = LEVEL_L2,          [0x3] = LEVEL_L3,
    [0x4] = LEVEL_OTHER_CACHE, [0x5] = LEVEL_FILL_BUFFER, [0x6] = LEVEL_OTHER_CACHE,
    [0x7] = LEVEL_L1, /* L0, the first part of Intel's newer L1 */
    [0x8] = LEVEL_DEVICE,      [0x9] = LEVEL_DEVICE,      [0xa] = LEVEL_DEVICE,
    [0xb] = LEVEL_OTHER_CACHE, [0xc] = LEVEL_FILL_BUFFER, [0xd] = LEVEL_RAM,
    [0xe] = LEVEL_DEVICE,
};

#define REMOTE_RAM (PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2)
#define REMOTE_CACHE (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2)
/* Without REM_CCE1, which AMD's driver gives for caches of the same node. Where Intel's means
 * another node by it, it also sets the bit at REMOTE_AT. */
#define OTHER_NODE (REMOTE_RAM | PERF_MEM_LVL_REM_CCE2)

static const struct {
    unsigned flags;
    enum memory_level level;
} by_flag[] = {
    {PERF_MEM_LVL_L1, LEVEL_L1},
    {PERF_MEM_LVL_LFB, LEVEL_FILL_BUFFER},
    {PERF_MEM_LVL_L2, LEVEL_L2},
    {PERF_MEM_LVL_L3, LEVEL_L3},
    {PERF_MEM_LVL_LOC_RAM | REMOTE_RAM, LEVEL_RAM},
    {REMOTE_CACHE, LEVEL_OTHER_CACHE},
    {PERF_MEM_LVL_IO | PERF_MEM_LVL_UNC, LEVEL_DEVICE},
};

static enum memory_level level_of(union perf_mem_data_src source) {
    enum memory_level level = by_number[source.val >> LEVEL_NUMBER_AT & 0xf];
    /* Up to Zen 3, a hit in the core's own L3 has that flag and the number of "any cache". */
    if (level == LEVEL_OTHER_CACHE && source.mem_lvl & PERF_MEM_LVL_L3)
        level = LEVEL_L3;
    for (size_t i = 0; !level && i < ARRAY_LEN(by_flag); i++)
        level = source.mem_lvl & by_flag[i].flags ? by_flag[i].level : level;
    /* With a miss, the level is one where the data was not. */
    if ((source.mem_lvl & (PERF_MEM_LVL_MISS | PERF_MEM_LVL_HIT)) == PERF_MEM_LVL_MISS)
        return level == LEVEL_L1 || level == LEVEL_L3 ? LEVEL_BEYOND_L1 : LEVEL_UNKNOWN;
    return level;
}

struct data_source data_source_decode(uint64_t bits) {
    union perf_mem_data_src source = {.val = bits};
    uint64_t hops = bits >> HOPS_AT & 7;
    return (struct data_source){
        .level = level_of(source),
        .is_remote =
            hops != HOPS_WITHIN_NODE && (bits >> REMOTE_AT & 1 || source.mem_lvl & OTHER_NODE),
        .missed_tlb = source.mem_dtlb & PERF_MEM_TLB_MISS && !(source.mem_dtlb & PERF_MEM_TLB_HIT),
        .is_contended = source.mem_snoop & PERF_MEM_SNOOP_HITM || bits >> PEER_AT & 1,
    };
}

enum operation data_source_operation(uint64_t bits, uint64_t event_flags) {
    union perf_mem_data_src source = {.val = bits};
    /* On Intel's efficiency cores, the kernel long marked the samples of stores as loads. */
    return event_flags & EVENT_ONLY_STORES     ? OPERATION_STORE
           : source.mem_op & PERF_MEM_OP_LOAD  ? OPERATION_LOAD
           : source.mem_op & PERF_MEM_OP_STORE ? OPERATION_STORE
                                               : OPERATION_OTHER;
}
