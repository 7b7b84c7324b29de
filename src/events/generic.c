#include "events/generic.h"

#include <strings.h>

#define HARDWARE(name)                                                                             \
    { PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name }
#define SOFTWARE(name)                                                                             \
    { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name }

static const struct {
    const char *name, *alias;
    struct event_code code;
    const char *description;
} plain_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "clock cycles in which the core was awake"},
    {"instructions", "", HARDWARE(INSTRUCTIONS), "instructions that ran to completion"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "jumps, calls and returns"},
    {"branch-misses", "", HARDWARE(BRANCH_MISSES), "branches that the core predicted wrongly"},
    {"cache-references", "", HARDWARE(CACHE_REFERENCES),
     "requests to a cache; which one depends on the processor"},
    {"cache-misses", "", HARDWARE(CACHE_MISSES), "requests that this cache could not serve"},
    {"ref-cycles", "", HARDWARE(REF_CPU_CYCLES), "cycles at a fixed rate, whatever the clock does"},
    {"bus-cycles", "", HARDWARE(BUS_CYCLES), "cycles of the bus or reference clock"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "cycles in which no instruction was ready to start"},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "cycles in which instructions waited for data or for a unit"},
    {"cpu-clock", "", SOFTWARE(CPU_CLOCK), "CPU time, by a timer"},
    {"task-clock", "", SOFTWARE(TASK_CLOCK), "CPU time, by the scheduler's accounts"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "accesses to a page that was not mapped yet"},
    {"minor-faults", "", SOFTWARE(PAGE_FAULTS_MIN), "page faults that were served from memory"},
    {"major-faults", "", SOFTWARE(PAGE_FAULTS_MAJ), "page faults that had to wait for storage"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "times that a thread left its CPU"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "moves of a thread to another CPU"},
    {"alignment-faults", "", SOFTWARE(ALIGNMENT_FAULTS),
     "unaligned accesses that the kernel had to carry out"},
    {"emulation-faults", "", SOFTWARE(EMULATION_FAULTS),
     "instructions that the kernel had to imitate"},
};

/* A cache event is CACHE[-OPERATION][-RESULT]. Each table is in the kernel's order. */
struct cache_word {
    const char *meaning;
    const char *spellings[5];
};

static const struct cache_word caches[] = {
    {"the level 1 data cache", {"L1-dcache", "l1-d", "l1d", "L1-data"}},
    {"the level 1 instruction cache", {"L1-icache", "l1-i", "l1i", "L1-instruction"}},
    /* perf also takes "L2" for this, which on most processors it is not. */
    {"the last level of cache", {"LLC"}},
    {"the cache of data address translations", {"dTLB", "d-tlb", "Data-TLB"}},
    {"the cache of code address translations", {"iTLB", "i-tlb", "Instruction-TLB"}},
    {"the branch predictor", {"branch", "bpu", "btb", "bpc"}},
    {"the local node's memory", {"node"}},
};

static const struct cache_word operations[] = {
    {"reads", {"load", "loads", "read"}},
    {"writes", {"store", "stores", "write"}},
    {"prefetches", {"prefetch", "prefetches", "speculative-read", "speculative-load"}},
};

static const struct cache_word results[] = {
    {"went to", {"refs", "Reference", "ops", "access"}},
    {"missed", {"misses", "miss"}},
};

/* Moves past the word, and a dash between it and the next. */
static bool take_word(const char **text, const struct cache_word *words, size_t count,
                      uint64_t *index) {
    for (size_t i = 0; i < count; i++) {
        for (const char *const *spelling = words[i].spellings; *spelling; spelling++) {
            size_t length = strlen(*spelling);
            if (strncasecmp(*text, *spelling, length) != 0)
                continue;
            const char *after = *text + length;
            if (*after && (*after != '-' || !after[1]))
                continue;
            *text = after + (*after == '-');
            *index = i;
            return true;
        }
    }
    return false;
}

static bool find_cache_event(const char *name, struct event_code *code) {
    uint64_t cache, operation = PERF_COUNT_HW_CACHE_OP_READ;
    uint64_t result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
    /* "branch" and "branch-miss" are slips for the plain events, not names for other ones. */
    if (!take_word(&name, caches, ARRAY_LEN(caches), &cache) ||
        (!take_word(&name, operations, ARRAY_LEN(operations), &operation) &&
         cache == PERF_COUNT_HW_CACHE_BPU))
        return false;
    take_word(&name, results, ARRAY_LEN(results), &result);
    *code = (struct event_code){PERF_TYPE_HW_CACHE, cache | operation << 8 | result << 16};
    return !*name;
}

bool generic_event_find(const char *name, struct event_code *code) {
    for (size_t i = 0; *name && i < ARRAY_LEN(plain_events); i++) {
        if (!strcasecmp(name, plain_events[i].name) || !strcasecmp(name, plain_events[i].alias)) {
            *code = plain_events[i].code;
            return true;
        }
    }
    return find_cache_event(name, code);
}

static char *cache_event_name(const struct cache_word *cache, const struct cache_word *operation,
                              bool missed) {
    return string_format("%s-%s%s", cache->spellings[0], operation->spellings[!missed],
                         missed ? "-misses" : "");
}

char *generic_event_name(struct event_code code) {
    for (size_t i = 0; i < ARRAY_LEN(plain_events); i++)
        if (plain_events[i].code.type == code.type && plain_events[i].code.config == code.config)
            return string_copy(plain_events[i].name);
    uint8_t cache = (uint8_t)code.config, operation = (uint8_t)(code.config >> 8);
    if (code.type != PERF_TYPE_HW_CACHE || cache >= ARRAY_LEN(caches) ||
        operation >= ARRAY_LEN(operations) || code.config >> 16 >= ARRAY_LEN(results))
        return NULL;
    return cache_event_name(&caches[cache], &operations[operation], code.config >> 16);
}

static void list_cache_events(const struct cache_word *cache, const struct cache_word *operation,
                              struct arena *arena, event_entry_vec *entries) {
    for (size_t missed = 0; missed < ARRAY_LEN(results); missed++) {
        AUTO_FREE char *name = cache_event_name(cache, operation, missed);
        AUTO_FREE char *description = string_format("%s that %s %s", operation->meaning,
                                                    results[missed].meaning, cache->meaning);
        vec_push(entries, (struct event_entry){arena_string(arena, name), "", "cache",
                                               arena_string(arena, description)});
    }
}

void generic_events_list(struct arena *arena, event_entry_vec *entries) {
    for (size_t i = 0; i < ARRAY_LEN(plain_events); i++) {
        bool is_hardware = plain_events[i].code.type == PERF_TYPE_HARDWARE;
        vec_push(entries, (struct event_entry){plain_events[i].name, plain_events[i].alias,
                                               is_hardware ? "hardware" : "software",
                                               plain_events[i].description});
    }
    for (size_t cache = 0; cache < ARRAY_LEN(caches); cache++)
        for (size_t operation = 0; operation < ARRAY_LEN(operations); operation++)
            list_cache_events(&caches[cache], &operations[operation], arena, entries);
}
