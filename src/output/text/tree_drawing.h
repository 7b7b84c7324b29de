/* Draws a tree as text. Only a branching indents, so a line under another is its one callee. */
#pragma once

#include "output/text/terminal.h"
#include "profile/tree.h"

struct tree_drawing {
    const struct terminal *terminal;
    const struct tree *tree;
    const bool *allowed; /* by node, or NULL for all */
    double min_share;    /* of the node that the drawing starts at */
    uint64_t depth;      /* the levels to show, or 0 for all */
    bool fold_chains;    /* leaves out the middle of a long run of calls without a branch */
    bool inverted;       /* children are callers */

    struct amount pruned; /* what has been left out so far */
    size_t pruned_branches;
    bool cut_short; /* by `depth` */
};

/* Draws `top`, unless it is the root, and what is below it. */
void draw_tree(struct tree_drawing *drawing, uint32_t top);
