/* Call trees whose nodes find their children when they are first asked, downwards and upwards. An
 * interactive view pays for one pass over the stacks and then only for what it shows, where
 * tree_make would build every node again for each filter. Nothing here recurses. */
#pragma once

#include "profile/selection.h"

/* The keys of nodes that are no code. */
#define KEY_OF_ROOT UINT32_MAX
#define KEY_OF_TRUNCATED (UINT32_MAX - 1)

/* The stacks that each stack calls. One index serves every selection of a profile. */
struct callee_index {
    uint32_t *first, *next; /* by stack: its first callee, and its next sibling; 0 for none */
};

struct callee_index callee_index_make(const struct profile *profile);
void callee_index_free(struct callee_index *index);

/* One place of one stack's leaf frame. */
struct lazy_call {
    uint32_t stack, level;
    uint32_t origin; /* upwards: in `origins`, what the walk started with */
};

struct lazy_node {
    uint32_t key, parent;
    /* Upwards, self is the part of the total that was spent in the tree's first function. */
    struct amount self, total;
    bool inlined; /* in every sample */
    bool upwards, is_expanded;
    uint32_t first_child, child_count; /* once it is expanded; heaviest first */
    VEC(struct lazy_call) calls;       /* that it stands for */
};

struct lazy_origin {
    struct amount self, total;
};

/* Any number of trees of one selection. Node 0 is the root of the tree from the callers down. */
struct lazy_forest {
    const struct selection *selection;
    const struct callee_index *index;
    const uint32_t *keys; /* by function; NULL makes each function its own key */
    size_t key_count;
    struct amount *totals; /* by stack, with all that it calls */
    VEC(struct lazy_node) nodes;
    VEC(struct lazy_origin) origins;
    uint32_t *child_with_key; /* all 0, except while a node is expanded */
};

/* `keys`, if given, is below `key_count` for every function in a selected stack. */
struct lazy_forest lazy_forest_make(const struct selection *selection,
                                    const struct callee_index *index, const uint32_t *keys,
                                    size_t key_count);
void lazy_forest_free(struct lazy_forest *forest);

/* The pointer is valid until the forest grows again. */
const struct lazy_node *lazy_expand(struct lazy_forest *forest, uint32_t number);
/* Adds the tree from the leaves up, and gives its root. */
uint32_t lazy_bottom_up(struct lazy_forest *forest);
/* Adds the tree of a key's callers, and right after its root that of its callees. Under recursion
 * the outermost call counts. */
uint32_t lazy_callers_and_callees(struct lazy_forest *forest, uint32_t key);
/* The keys from the root down to the key's heaviest call; none if it has no samples. The caller
 * frees them. */
u32_vec lazy_heaviest_path(struct lazy_forest *forest, uint32_t key);

/* Where some marked functions are in a selection's stacks. */
struct lazy_matches {
    bool *functions; /* the caller's to fill in */
    bool *within;    /* by stack: one of them is anywhere in it */
    bool *below;     /* by stack: one of them is in a selected stack that it calls */
    struct amount amount;
    size_t count; /* of those that have samples */
};

/* Fills in the rest of `matches`. */
void lazy_match(const struct lazy_forest *forest, struct lazy_matches *matches);
/* Whether the node, or any that would be found beyond it, is a marked function. */
bool lazy_holds_match(const struct lazy_forest *forest, const struct lazy_matches *matches,
                      uint32_t number);
void lazy_matches_free(struct lazy_matches *matches);
