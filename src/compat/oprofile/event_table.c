#include "compat/oprofile/event_table.h"

#include "arch/arch.h"
#include "base/text.h"
#include "events/generic.h"

#include <strings.h>

enum {
    LEAST_CYCLES = 6000,
    LEAST_HARDWARE_COUNT = 500,
};

static const struct known_event x86_events[] = {
    {"CPU_CLK_UNHALTED", 0x3c, 0, "Clock cycles when not halted", "cycles"},
    {"INST_RETIRED", 0xc0, 0, "Instructions that ran to completion", "instructions"},
    {"LLC_MISSES", 0x2e, 0x41, "Requests that missed the last level of cache", "cache-misses"},
    {"LLC_REFS", 0x2e, 0x4f, "Requests to the last level of cache", "cache-references"},
    {"BR_INST_RETIRED", 0xc4, 0, "Branches that ran to completion", "branches"},
    {"BR_MISS_PRED_RETIRED", 0xc5, 0, "Branches that were predicted wrongly", "branch-misses"},
    {0},
};

static const struct known_event arm_events[] = {
    {"CPU_CYCLES", 0x11, 0, "CPU cycle", "cycles"},
    {"L1I_CACHE_REFILL", 0x01, 0, "Level 1 instruction cache refills"},
    {"L1I_TLB_REFILL", 0x02, 0, "Level 1 instruction TLB refills"},
    {"L1D_CACHE_REFILL", 0x03, 0, "Level 1 data cache refills"},
    {"L1D_CACHE", 0x04, 0, "Data cache accesses"},
    {"L1D_TLB_REFILL", 0x05, 0, "Level 1 data TLB refills"},
    {"LD_RETIRED", 0x06, 0, "Loads that ran to completion"},
    {"ST_RETIRED", 0x07, 0, "Stores that ran to completion"},
    {"INST_RETIRED", 0x08, 0, "Instructions that ran to completion", "instructions"},
    {"EXC_TAKEN", 0x09, 0, "Exceptions"},
    {"EXC_RETURN", 0x0a, 0, "Returns from exceptions"},
    {"PC_WRITE_RETIRED", 0x0c, 0, "Instructions that changed the program counter"},
    {"BR_IMMED_RETIRED", 0x0d, 0, "Direct branches"},
    {"BR_RETURN_RETIRED", 0x0e, 0, "Returns from functions"},
    {"UNALIGNED_LDST_RETIRED", 0x0f, 0, "Unaligned loads and stores"},
    {"BR_MIS_PRED", 0x10, 0, "Branches that were predicted wrongly, or not at all"},
    {"BR_PRED", 0x12, 0, "Branches that could be predicted"},
    {"MEM_ACCESS", 0x13, 0, "Accesses to data"},
    {"L1I_CACHE", 0x14, 0, "Level 1 instruction cache accesses"},
    {"L1D_CACHE_WB", 0x15, 0, "Lines written back from the level 1 data cache"},
    {"L2D_CACHE", 0x16, 0, "Level 2 data cache accesses"},
    {"L2D_CACHE_REFILL", 0x17, 0, "Level 2 data cache refills"},
    {"L2D_CACHE_WB", 0x18, 0, "Lines written back from the level 2 data cache"},
    {"BUS_ACCESS", 0x19, 0, "Bus accesses"},
    {"INST_SPEC", 0x1b, 0, "Instructions that were started, whether or not they completed"},
    {"BUS_CYCLES", 0x1d, 0, "Bus cycles"},
    {0},
};

enum {
    FAMILY_X86,
    FAMILY_ARMV7,
    FAMILY_ARMV8,
};

static const struct cpu_family families[] = {
    [FAMILY_X86] = {"i386/arch_perfmon", "x86 architectural events", x86_events},
    [FAMILY_ARMV7] = {"arm/armv7", "ARMv7 common events", arm_events},
    [FAMILY_ARMV8] = {"arm/armv8", "ARMv8 common events", arm_events},
};

const struct cpu_family *cpu_family_here(void) {
    enum arch_id arch = arch_native()->id;
    return &families[arch == ARCH_AARCH64 ? FAMILY_ARMV8
                     : arch == ARCH_ARMV7 ? FAMILY_ARMV7
                                          : FAMILY_X86];
}

const struct cpu_family *cpu_family_by_type(const char *type) {
    if (text_starts_with(type, "i386/") || text_starts_with(type, "x86-64/"))
        return &families[FAMILY_X86];
    for (size_t i = 0; i < ARRAY_LEN(families); i++)
        if (text_starts_with(type, families[i].type))
            return &families[i];
    return NULL;
}

static const struct known_event *find_in(const struct cpu_family *family, const char *name) {
    for (const struct known_event *event = family->events; event->name; event++)
        if (strcasecmp(name, event->name) == 0)
            return event;
    return NULL;
}

const struct known_event *known_event_find(const struct cpu_family *family, const char *name) {
    const struct known_event *event = find_in(family, name);
    for (size_t i = 0; !event && i < ARRAY_LEN(families); i++) {
        event = find_in(&families[i], name);
        event = event && event->generic ? event : NULL;
    }
    return event;
}

static bool find_code(const char *name, struct event_code *code) {
    const struct known_event *known = known_event_find(cpu_family_here(), name);
    return generic_event_find(known && known->generic ? known->generic : name, code);
}

bool event_name_is_cycles(const char *name) {
    struct event_code code;
    return find_code(name, &code) && code.type == PERF_TYPE_HARDWARE &&
           code.config == PERF_COUNT_HW_CPU_CYCLES;
}

uint64_t event_least_count(const char *name, bool with_callgraph) {
    struct event_code code;
    if (find_code(name, &code) && code.type == PERF_TYPE_SOFTWARE)
        return 1;
    uint64_t least = event_name_is_cycles(name) ? LEAST_CYCLES : LEAST_HARDWARE_COUNT;
    return with_callgraph ? least * CALLGRAPH_COUNT_SCALE : least;
}

char *event_explanation(const char *name) {
    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        const struct known_event *known = find_in(&families[i], name);
        if (known)
            return string_copy(known->description);
    }
    AUTO(arena_free) struct arena arena = {0};
    AUTO_VEC event_entry_vec entries = {0};
    generic_events_list(&arena, &entries);
    vec_for_each (entry, &entries)
        if (strcasecmp(name, entry->name) == 0 || strcasecmp(name, entry->alias) == 0)
            return string_copy(entry->description);
    return string_copy(name);
}
