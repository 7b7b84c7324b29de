/* Ranks data objects by the samples of the accesses to them.
 *
 * By hardware, stores are not added to the loads: Intel's mem-loads counts only the few loads that
 * the core tags, while mem-stores counts every store. A recording without loads is ranked by its
 * stores. */
#pragma once

#include "analysis/memory/access_pattern.h"
#include "analysis/memory/data_objects.h"
#include "recording/data_source.h"

struct field_use {
    const char *name; /* without array indexes: "slots[].count"; or "+24" where there is no type */
    const char *type; /* or "" */
    uint64_t offset, size; /* of the lowest element that was hit */
    struct amount amount;
};

struct pattern_votes {
    uint64_t weights[PATTERN_KINDS];
    /* A stride that has most of its kind's weight ends up here, ahead of the others by its lead. */
    int64_t strides[PATTERN_KINDS];
    uint64_t leads[PATTERN_KINDS];
};

struct line_use {
    uint32_t place;
    struct amount amount;
    struct pattern_votes votes;
};

/* Counts of samples, which only the hardware method gives. They are of the kind that is ranked. */
struct source_counts {
    uint64_t samples;
    uint64_t levels[MEMORY_LEVELS];
    uint64_t remote, tlb_misses, contended;
    uint64_t timed, cycles; /* the samples that have a latency, and the sum of those */
};

struct object_use {
    const struct data_object *object;
    struct amount amount;
    struct amount stores;         /* measured ones, which weigh their periods */
    uint64_t writes, from_bursts; /* samples */
    uint64_t faults;              /* scaled up from their samples */
    VEC(struct field_use) fields; /* these two are in order, the heaviest first */
    VEC(struct line_use) lines;
    struct pattern_votes votes;
    struct source_counts sources;
};

struct fault_use {
    uint32_t place;
    const struct data_object *object; /* or NULL */
    struct amount amount;
};

/* A weight is CPU time where addresses are estimated, and cycles of the latency of loads where they
 * are measured. If the selection is of page faults, it is those.
 *
 * Measured stores count as samples but weigh nothing, unless the profile has no loads. They cannot
 * be added to loads: Intel's event for loads counts only the few that the core tags at random, its
 * event for stores counts all, and a store's latency seldom holds the program up. */
struct memory_profile {
    struct data_objects data;
    bool is_measured, ranks_faults, ranks_stores;
    struct amount total;   /* all the samples that could have had an access */
    struct amount located; /* those in `rows` */
    struct amount unknown; /* those that followed an access, or may have, to an unknown object */
    struct amount all_faults, all_stores;
    struct amount own;           /* spent in following the heap; no part of the others */
    VEC(struct object_use) rows; /* the heaviest first */
    VEC(struct fault_use) faults;
    DICT(uint64_t) fields; /* these three tell where each is in its list */
    struct map lines, fault_places;
};

/* Fails unless the selection is of a recording with addresses. */
ERROR_RESULT struct error *memory_check(const struct selection *selection);
void memory_profile_make(const struct selection *selection, struct memory_profile *memory);
void memory_profile_free(struct memory_profile *memory);

/* The heaviest, unless too few of the samples have one. */
struct pattern votes_winner(const struct pattern_votes *votes);
/* One sentence, which the caller frees. */
__attribute__((returns_nonnull)) char *memory_advice(const struct memory_profile *memory,
                                                     const struct object_use *use);
