/* Call trees, with inlined functions as nodes. Nothing here recurses, and neither may a caller:
 * a tree can be millions of nodes deep. */
#pragma once

#include "profile/call_walk.h"

/* Node 0 is the root, so 0 also means none. A parent comes before its children. */
struct node {
    uint32_t key;
    uint32_t parent, first_child, next_sibling; /* children are linked heaviest first */
    struct amount self, total;
    uint32_t seniority;  /* of equally heavy nodes, that with the lower one comes first */
    uint32_t depth : 28; /* 0 for the root */
    uint32_t kind : 2;
    bool inlined : 1;   /* in every sample */
    bool recursive : 1; /* part of a cycle of calls that was folded */
};

struct tree {
    const struct profile *profile;
    const struct grouping *code, *owners;
    VEC(struct node) nodes;
    size_t key_count; /* of its code */
};

/* A whole tree of a large profile has millions of nodes, of which a view needs few. The last three
 * members leave nodes out. Those that stay have the figures that they have in the whole tree. */
struct tree_shape {
    const struct grouping *code;
    const struct grouping *owners; /* each gets a node, above those of code; or NULL */
    /* In place of the selection's own: some of them, as from stacks_in_call_order. */
    const stack_amount_vec *entries;
    /* Where a cycle of calls repeats at once, as in a-b-a-b-c, it stands once: a-b-c. Every edge is
     * still a real call, and no function's self or total changes. */
    bool fold;
    /* A node with less has no children. An owner then has all its weight as its self. */
    double min_share;
    size_t heaviest; /* unless 0: only so many of the heaviest nodes are sure to have children */
    const u32_vec *keys; /* unless NULL: only the nodes that have one of them, and their callers */
};

/* From the roots of the stacks down. By file or module, a run of frames with one key is one node.
 * Fails past tree_node_limit. */
ERROR_RESULT struct error *tree_make_shaped(const struct selection *selection,
                                            const struct tree_shape *shape, struct tree *tree);
/* The whole tree, as it is or folded. */
ERROR_RESULT struct error *tree_make(const struct selection *selection, const struct grouping *code,
                                     const struct grouping *owners, struct tree *tree);
ERROR_RESULT struct error *tree_make_folded(const struct selection *selection,
                                            const struct grouping *code,
                                            const struct grouping *owners, struct tree *tree);
/* Turns `calls` upside down: the root's children are `keys`, and below each are its callers. Under
 * recursion the outermost call counts. A node's self is the part of its total that was spent in
 * the key itself. */
ERROR_RESULT struct error *tree_invert(const struct tree *calls, const u32_vec *keys,
                                       struct tree *callers);
void tree_free(struct tree *tree);

/* By node: whether it is among the `count` heaviest. Their ancestors are, too. The caller frees it.
 */
bool *tree_heaviest(const struct tree *tree, size_t count);

struct label tree_label(const struct tree *tree, uint32_t node);
/* The node after `node` when parents come before children, or 0 after the last. Start at 0. */
uint32_t tree_next(const struct tree *tree, uint32_t node);
