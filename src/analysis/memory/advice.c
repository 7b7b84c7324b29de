/* An estimate cannot tell whether an access missed a cache, so its advice never says that one did.
 */
#include "analysis/caveats/caveats.h"
#include "analysis/memory/memory.h"
#include "base/text.h"

#include <inttypes.h>

/* The part of an object's samples from which a measured cause is worth acting on. */
#define NOTABLE 0.1

enum {
    SMALL_OBJECT = 32 << 10,
    ENOUGH_SAMPLES = 10, /* of an object, to speak of what its accesses usually meet */
    SLOW_HIT_CYCLES = 60,
};

static const char *advice_from_sources(const struct object_use *use) {
    const struct source_counts *counts = &use->sources;
    double notable = NOTABLE * (double)counts->samples;
    if (counts->samples < ENOUGH_SAMPLES && use->stores.samples >= ENOUGH_SAMPLES)
        return "Its samples are mostly stores, whose cost is not measured: if several threads use "
               "it, "
               "see --view sharing.";
    if (counts->samples < ENOUGH_SAMPLES)
        return "It has too few samples for advice: record for longer.";
    if ((double)counts->contended >= notable)
        return "Other cores keep modifying its lines: --view sharing shows which fields.";
    if ((double)counts->remote >= notable)
        return "Much of it is on another NUMA node: have the thread that uses it touch it first.";
    if ((double)counts->tlb_misses >= notable)
        return "It misses the TLB often: put it in huge pages, with madvise(MADV_HUGEPAGE).";
    if ((double)counts->levels[LEVEL_L1] < (1 - NOTABLE) * (double)counts->samples)
        return NULL;
    return counts->timed && counts->cycles / counts->timed >= SLOW_HIT_CYCLES
               ? "Its sampled loads hit L1 and are slow even so: look for a locked instruction, or "
                 "a store that they wait for."
               : "It nearly always hits L1, so only fewer accesses would help.";
}

static char *advice_from_kind(const struct profile *profile, const struct data_object *object) {
    if (object->kind == HOLDER_STACK)
        return string_copy(
            "These are locals and saved registers: look at the code, not at the data's layout.");
    if (object->kind == HOLDER_GLOBAL && object->is_catch_all)
        return hint_with_file(
            profile,
            "To name the variables, put this module's debug file in DIR and run `scorch resolve",
            " --symbols DIR`.");
    return NULL;
}

static char *advice_from_pattern(const struct profile *profile, const struct object_use *use) {
    struct pattern pattern = votes_winner(&use->votes);
    const struct data_object *object = use->object;
    /* A site may allocate many small blocks, so only a variable is known to be small in all. */
    bool is_small = object->size <= SMALL_OBJECT;
    if (is_small && pattern.kind >= PATTERN_SEQUENTIAL && object->kind == HOLDER_GLOBAL)
        return string_format("It is only %s, so fewer accesses will help more than a new layout.",
                             text_byte_size(object->size).text);
    switch (pattern.kind) {
    case PATTERN_SAME_ADDRESS:
        return string_copy("One address is used again and again: keep the value in a local "
                           "variable, unless other threads must see it.");
    case PATTERN_SEQUENTIAL:
        return string_copy("It is walked in order, which processors prefetch: the time may be the "
                           "instruction's own, and only fewer or smaller elements would help.");
    case PATTERN_STRIDED:
        return string_format("Each step moves %" PRId64
                             " bytes, to another cache line: reorder the "
                             "loops or the data so that neighbours are used together.",
                             pattern.stride);
    case PATTERN_POINTER_CHASE:
        return string_copy("Each load must wait for the one before: keep the nodes in an array in "
                           "the order of the walk, or follow several chains at once.");
    case PATTERN_RANDOM:
        return string_copy(is_small
                               ? "Small blocks are used in no order: if there are many, allocate "
                                 "those that are used together from one array."
                               : "It is used in no order: make it smaller, sort the accesses, "
                                 "or prefetch some steps ahead.");
    default:
        return hint_with_file(
            profile, "Its pattern was not seen: read the hot line with `scorch annotate", "`.");
    }
}

char *memory_advice(const struct memory_profile *memory, const struct object_use *use) {
    if (memory->ranks_faults)
        return string_copy(
            "Each page faults when it is first touched: reuse the memory, or ask for "
            "huge pages or MAP_POPULATE.");
    if (!memory->data.heap_not_followed && strcmp(use->object->name, "[heap]") == 0)
        return string_copy("No known block is here, so this is mostly the allocator's own work: "
                           "allocate and free less often.");
    const char *advice = memory->is_measured ? advice_from_sources(use) : NULL;
    if (advice)
        return string_copy(advice);
    const struct profile *profile = memory->data.profile;
    return advice_from_kind(profile, use->object) ?: advice_from_pattern(profile, use);
}
