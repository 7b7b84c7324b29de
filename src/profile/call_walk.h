/* Walks some stacks as their call tree would be walked, depth first, but without making that tree:
 * it holds only the path to the present call. Calls that a tree would merge, such as two of one
 * function from different lines of its caller, come apart, so a visitor adds them up. */
#pragma once

#include "profile/grouping.h"

enum {
    TREE_NODE_LIMIT = 50 * 1000 * 1000
};

enum node_kind {
    NODE_ROOT,
    NODE_OWNER,     /* its key is of the `owners` */
    NODE_TRUNCATED, /* stands for the callers that are not known */
    NODE_CODE,      /* its key is of the `code` */
};

#define TRUNCATED_KEY UINT32_MAX

/* One step of the path. For any that a visitor gets, `call[-1]` is its caller, or the root. */
struct call {
    uint32_t key;
    uint32_t place; /* for code */
    uint32_t stack; /* in whose leaf it is */
    uint32_t note;  /* the visitor's own; 0 in the root */
    uint8_t kind;
    bool inlined;
    bool is_outermost;         /* it is code, and none of its callers has its key */
    struct amount self, total; /* known when it is left */
};

/* Any of the functions may be NULL. `sample` gets each entry while its leaf is the present call. */
struct call_visitor {
    void (*enter)(void *context, struct call *call);
    void (*sample)(void *context, const struct call *call, const struct stack_amount *entry);
    void (*leave)(void *context, const struct call *call);
    void *context;
};

struct call_walk {
    const struct selection *selection; /* tells whether inlined calls are shown */
    const struct grouping *code;
    const stack_amount_vec *entries; /* in the order of stacks_in_call_order */
    bool has_owners;                 /* each owner is a call, above those of its entries */
    /* If given, replaces each key of `code` by one below `key_count`, or by TRUNCATED_KEY for code
     * that is to count as unknown. */
    const uint32_t *keys;
    size_t key_count;
};

/* The entries by owner, and within one so that stacks with the same callers are neighbours. The
 * caller frees them. */
stack_amount_vec stacks_in_call_order(const struct profile *profile,
                                      const stack_amount_vec *entries);
/* By file or module, a run of frames with one key is one call. Fails past a number of steps that
 * only a crafted file reaches, with each call that was entered left again. */
ERROR_RESULT struct error *call_walk(const struct call_walk *walk,
                                     const struct call_visitor *visitor);

/* For a visitor that only adds up: gives each of two contexts half of the entries, at the same time
 * if they are many. `finish`, unless NULL, follows each half on its thread. */
ERROR_RESULT struct error *call_walk_halves(const struct call_walk *walk,
                                            void (*on_leaving)(void *context,
                                                               const struct call *call),
                                            void (*finish)(void *context), void *const contexts[2]);

/* Inlined calls and owners multiply the stacks, so a small file could ask for a huge tree. This is
 * TREE_NODE_LIMIT, or less if the files are small. */
uint64_t tree_node_limit(const struct profile *profile);
/* Fails if a tree has more nodes than that, or takes too many steps for them. */
ERROR_RESULT struct error *tree_check_size(uint64_t node_limit, uint64_t nodes, uint64_t steps);
