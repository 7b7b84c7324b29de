/* Call trees, with inlined functions as nodes. Nothing here recurses, and neither may a caller:
 * a tree can be millions of nodes deep. */
#pragma once

#include "profile/grouping.h"

enum {
    TREE_NODE_LIMIT = 50 * 1000 * 1000
};

enum node_kind {
    NODE_ROOT,
    NODE_OWNER,     /* its key is of the tree's `owners` */
    NODE_TRUNCATED, /* stands for the callers that are not known */
    NODE_CODE,      /* its key is of the tree's `code` */
};

/* Node 0 is the root, so 0 also means none. A parent comes before its children. */
struct node {
    uint32_t key;
    uint32_t parent, first_child, next_sibling; /* children are linked heaviest first */
    struct amount self, total;
    uint32_t depth; /* 0 for the root */
    uint8_t kind;
    bool inlined;   /* in every sample */
    bool recursive; /* part of a cycle of calls that was folded */
};

struct tree {
    const struct profile *profile;
    const struct grouping *code, *owners;
    VEC(struct node) nodes;
    size_t key_count; /* of its code */
};

/* From the roots of the stacks down, under a node for each owner unless `owners` is NULL. By file
 * or module, a run of frames with one key is one node. Fails past TREE_NODE_LIMIT, or a lower
 * limit if the files are small. */
ERROR_RESULT struct error *tree_make(const struct selection *selection, const struct grouping *code,
                                     const struct grouping *owners, struct tree *tree);
/* Likewise, but where a cycle of calls repeats at once, as in a-b-a-b-c, it stands once: a-b-c.
 * Every edge is still a real call, and no function's self or total changes. */
ERROR_RESULT struct error *tree_make_folded(const struct selection *selection,
                                            const struct grouping *code,
                                            const struct grouping *owners, struct tree *tree);
/* A tree of functions under each owner, but an owner with less than `min_share` has no children,
 * and all its weight as its self. */
ERROR_RESULT struct error *tree_make_of_hot_owners(const struct selection *selection,
                                                   const struct grouping *owners, bool fold,
                                                   double min_share, struct tree *tree);
/* Turns `calls` upside down: the root's children are `keys`, and below each are its callers. Under
 * recursion the outermost call counts. A node's self is the part of its total that was spent in
 * the key itself. */
ERROR_RESULT struct error *tree_invert(const struct tree *calls, const u32_vec *keys,
                                       struct tree *callers);
/* Replaces each key of code by `keys[key]`, which is below `count`, or UINT32_MAX for code that is
 * to count as unknown. Nodes are not merged, and have no labels afterwards. */
void tree_map_keys(struct tree *tree, const uint32_t *keys, size_t count);
void tree_free(struct tree *tree);

/* For each node of code, the outermost node on its path that has the same key: itself, unless it
 * is a recursive call. The caller frees the array. */
uint32_t *tree_outermost(const struct tree *tree);
/* By node: whether it is among the `count` heaviest. Their ancestors are, too. The caller frees it.
 */
bool *tree_heaviest(const struct tree *tree, size_t count);

struct label tree_label(const struct tree *tree, uint32_t node);
/* The node after `node` when parents come before children, or 0 after the last. Start at 0. */
uint32_t tree_next(const struct tree *tree, uint32_t node);
