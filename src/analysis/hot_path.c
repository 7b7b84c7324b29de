#include "analysis/hot_path.h"

#define LEAST_SHARE 0.05

u32_vec hot_path_find(const struct tree *calls) {
    const struct node *nodes = calls->nodes.items;
    u32_vec path = {0};
    bool passed_main = false;
    for (uint32_t node = nodes[0].first_child; node; node = nodes[node].first_child) {
        if (path.len && (nodes[node].total.weight <= nodes[nodes[node].parent].self.weight ||
                         amount_share(nodes[node].total, nodes[0].total) < LEAST_SHARE))
            break;
        if (!passed_main && strcmp(tree_label(calls, node).name, "main") == 0) {
            passed_main = true;
            path.len = 0;
        }
        vec_push(&path, node);
    }
    return path;
}
