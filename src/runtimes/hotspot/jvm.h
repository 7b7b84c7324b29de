/* One running HotSpot, and what has been read of it.
 *
 * Java's frames lie on the thread's own stack, so the kernel's copy has them as they were. What
 * they point at, code and methods, is read from the process a few milliseconds later, and kept.
 * The JVM frees both and puts others at their addresses, so what is kept is checked again
 * whenever that may have happened. Where it did, the samples around that moment are truncated. */
#pragma once

#include "base/clock.h"
#include "runtimes/hotspot/layout.h"
#include "track/runtimes/block_cache.h"

/* It takes the JVM longer than this to free what was running and to use its memory again, unless
 * it is made to collect garbage at once. */
#define REUSE_TIME (250 * MILLISECOND)

/* Even then, a collection and the loading of a class take longer than this. */
#define UNLOADING_TIME (8 * MILLISECOND)

struct code_heap {
    uint64_t start, end;
    uint64_t segment_map;
    unsigned segment_shift;
};

struct known_blob {
    uint64_t start;
    struct blob *blob;
};

/* When something that is kept was known to be so. Times are on the samples' clock. */
struct freshness {
    uint64_t checked;
    uint64_t collections; /* how many there had been before the sample that it was checked for */
    /* A sample before this time may be of what was at the address before. */
    uint64_t certain_from;
    bool is_reused; /* its address has had something else */
};

struct jvm {
    struct runtime *runtime;
    struct layout layout;
    uint64_t code_start, code_end; /* of the code cache, which holds all generated code */
    uint64_t call_stub_return;     /* where the outermost of a run of Java frames returns to */
    VEC(struct code_heap) heaps;

    uint64_t sample_time;
    /* A round is the samples that were all taken before `round_time`, and are walked after it. */
    uint64_t round_time;
    /* How many garbage collections there had been at `round_time`, and in the round before. */
    uint64_t collections, collections_before;

    VEC(struct known_blob) blobs; /* by address, and never overlapping */
    VEC(struct blob *) retired;   /* no longer known, but perhaps still in use by this step */
    struct map methods;           /* by address */
    size_t kept_bytes;
    struct block_cache blocks; /* of this round */
};

/* Before each step of a walk. Both times are on the samples' clock, and are not 0. */
void jvm_begin_sample(struct jvm *jvm, uint64_t sample_time, uint64_t now);
void jvm_free(struct jvm *jvm);

/* Like runtime_read and field_at, for small structures that lie close together. The bytes may have
 * been read earlier in this round, which is still later than the sample. */
bool jvm_read(struct jvm *jvm, uint64_t address, void *bytes, size_t size);
uint64_t jvm_field(struct jvm *jvm, uint64_t address, struct vm_field field);

/* Whether what ran at the time of the sample can have been unloaded, and replaced, unseen. */
static inline bool jvm_is_read_too_late(const struct jvm *jvm) {
    return jvm->round_time > jvm->sample_time + UNLOADING_TIME &&
           jvm->collections != jvm->collections_before;
}

/* For what has just been read for the first time. `replaced` is what was at its address, or NULL.
 */
static inline struct freshness freshness_of_new(const struct jvm *jvm,
                                                const struct freshness *replaced) {
    bool just_replaced = replaced && replaced->checked + REUSE_TIME > jvm->sample_time;
    return (struct freshness){
        .checked = jvm->round_time,
        .collections = jvm->collections_before,
        .certain_from = just_replaced || jvm_is_read_too_late(jvm) ? jvm->round_time : 0,
        .is_reused = replaced,
    };
}

static inline bool freshness_is_certain(const struct jvm *jvm, struct freshness freshness) {
    return jvm->sample_time >= freshness.certain_from;
}

static inline bool freshness_is_recent(const struct jvm *jvm, struct freshness freshness) {
    return freshness.checked + REUSE_TIME > jvm->sample_time;
}

/* Only a collection that began after a class last ran can unload it. Methods are also freed without
 * any, when they are redefined or compiled anew, but not so soon. */
static inline bool freshness_needs_check(const struct jvm *jvm, struct freshness freshness) {
    return freshness.checked != jvm->round_time &&
           (freshness.collections != jvm->collections || !freshness_is_recent(jvm, freshness));
}

/* It has been found unchanged. Where classes come and go, another may have been there meanwhile. */
static inline void freshness_renew(const struct jvm *jvm, struct freshness *freshness) {
    if (freshness->is_reused && jvm_is_read_too_late(jvm))
        freshness->certain_from = jvm->round_time;
    freshness->checked = jvm->round_time;
    freshness->collections = jvm->collections_before;
}
