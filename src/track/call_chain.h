/* The user side of a stack that the kernel walked itself, by frame pointers. */
#pragma once

#include "track/perf_record.h"
#include "unwind/unwind.h"

struct chain_walk {
    const struct address_space *space;
    struct rule_cache *rules;
    struct frame *frames; /* room for `cap`; the first `count` are the kernel's */
    size_t count, cap;
    size_t chain_limit; /* the most frames that the kernel put in a chain */
};

/* Adds the frames. The stack is whole only if unwind tables say that its last frame is a root. */
struct walk call_chain_walk(const struct perf_sample *sample, struct chain_walk walk);

/* The user side of a sample's chain. */
struct user_chain {
    uint64_t pc;         /* where the thread left user code, or 0 if the chain has no user side */
    struct span callers; /* return addresses, as in struct capture */
    bool is_deferred;    /* it comes in a later record */
};

struct user_chain call_chain_user_side(const struct perf_sample *sample);
