#include "analysis/findings/hot_path.h"

#define LEAST_SHARE 0.05
/* A line of the path ends where the share falls below this part of what it began with. */
#define STEP_RATIO 0.75

bool hot_path_enters(struct amount callee, struct amount caller_self, struct amount all) {
    return callee.weight > caller_self.weight && amount_share(callee, all) >= LEAST_SHARE;
}

u32_vec hot_path_find(const struct tree *calls) {
    const struct node *nodes = calls->nodes.items;
    u32_vec path = {0};
    bool passed_main = false;
    for (uint32_t node = nodes[0].first_child; node; node = nodes[node].first_child) {
        if (path.len &&
            !hot_path_enters(nodes[node].total, nodes[nodes[node].parent].self, nodes[0].total))
            break;
        if (!passed_main && strcmp(tree_label(calls, node).name, "main") == 0) {
            passed_main = true;
            path.len = 0;
        }
        vec_push(&path, node);
    }
    return path;
}

u32_vec hot_path_break(const struct tree *calls, const u32_vec *path, size_t most_lines) {
    const struct node *nodes = calls->nodes.items;
    u32_vec ends = {0};
    for (uint32_t start = 0, i = 1; i <= path->len; i++)
        if (i == path->len ||
            amount_share(nodes[path->items[i]].total, nodes[path->items[start]].total) < STEP_RATIO)
            vec_push(&ends, start = i);
    if (ends.len > most_lines) {
        memmove(ends.items, ends.items + ends.len - most_lines, most_lines * sizeof *ends.items);
        ends.len = most_lines;
    }
    return ends;
}
