/* Teams of threads, as OpenMP and TBB run them. A *leader* calls the runtime to begin a region, and
 * the runtime calls the region's *body* in the leader and in each *worker*. A worker's own stack
 * starts in the runtime, so it is put under the leader's call when an input joins a profile.
 *
 * Where a region has several callers, a worker's sample goes to the one that the leader was under
 * at the time.
 *
 * All this is read from the shape of stacks, so it needs no symbols in a shared library. */
#pragma once

#include "profile/profile.h"

enum layer {
    LAYER_SYSTEM, /* the kernel, libc and our own libraries, which act for their callers */
    LAYER_PROGRAM,
    LAYER_OPENMP,
    LAYER_TBB,
    LAYER_MPI,
};

/* The members that are stacks are parts of the one that this is about, or 0. */
struct team_place {
    uint32_t call;       /* its leaf is the outermost call into a runtime that runs a region */
    uint32_t first_body; /* its leaf is the outermost function that such a runtime called */
    uint32_t last_body;  /* the innermost one, which may be a task */
    uint32_t under;      /* the caller of the innermost body that is a region's and no task's */
    uint32_t depth;
    uint8_t layer; /* of the innermost frame that is not of the system */
    bool is_known, is_whole;
    bool is_openmp;
    bool calls_mpi;  /* one of the functions that the standard names */
    bool is_worker;  /* the runtime started the thread, and the stack has no leader's frames */
    bool forks;      /* the runtime was called to begin a region, and has not called its body */
    bool has_forked; /* it was called for that, here or further out */
};

/* Works out what is asked for, and remembers it. Start with the profile. */
struct team_places {
    const struct profile *profile;
    VEC(uint8_t) layers; /* by function: 1 + its layer, or 0 */
    VEC(struct team_place) stacks;
    u32_vec pending;
    uint32_t searched; /* how many functions have gone into `has_runtimes` */
    bool has_runtimes;
};

enum layer function_layer(struct team_places *places, uint32_t function);
/* Whether any function is of OpenMP, TBB or MPI. If not, no stack has a place worth asking for. */
bool profile_has_runtimes(struct team_places *places);
struct team_place team_place_of(struct team_places *places, uint32_t stack);
void team_places_free(struct team_places *places);

/* Puts the stacks of the input's workers under the calls that began their regions. */
void profile_join_workers(struct profile *profile, const struct input *input);

/* Of some `outlined` functions, those that a compiler made of the parallel regions and tasks in
 * `function`. The caller frees them. */
u32_vec profile_outlined_from(const struct profile *profile, const u32_vec *outlined,
                              uint32_t function);
bool name_is_outlined(const char *name);
/* For a function in the leaf of `stack`: the one that it was outlined from, if that is among its
 * callers, and otherwise itself. */
uint32_t team_host_of(struct team_places *places, uint32_t stack, uint32_t function);
