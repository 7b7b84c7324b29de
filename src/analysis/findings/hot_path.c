#include "analysis/findings/hot_path.h"

#include "profile/own_code.h"

#define LEAST_SHARE 0.05
/* A line of the path ends where the share falls below this part of what it began with. */
#define STEP_RATIO 0.75

bool hot_path_enters(struct amount callee, struct amount caller_self, struct amount all) {
    return callee.weight > caller_self.weight && amount_share(callee, all) >= LEAST_SHARE;
}

struct error *hot_path_calls(const struct selection *selection, struct tree *calls,
                             flat_vec *functions) {
    AUTO_VEC stack_amount_vec entries =
        stacks_in_call_order(selection->profile, &selection->stacks);
    struct tree_shape shape = {.code = &groupings[BY_FUNCTION],
                               .entries = &entries,
                               .fold = true,
                               .min_share = LEAST_SHARE / 2};
    struct error *err = tree_make_shaped(selection, &shape, calls);
    return err || !functions ? err : flat_of_entries(selection, shape.code, &entries, functions);
}

u32_vec hot_path_find(const struct tree *calls) {
    const struct node *nodes = calls->nodes.items;
    u32_vec path = {0};
    for (uint32_t node = nodes[0].first_child; node; node = nodes[node].first_child) {
        if (path.len &&
            !hot_path_enters(nodes[node].total, nodes[nodes[node].parent].self, nodes[0].total))
            break;
        vec_push(&path, node);
    }
    AUTO_FREE bool *is_own = hot_path_own_steps(calls, &path);
    for (size_t i = 0; i < path.len; i++) {
        if (strcmp(tree_label(calls, path.items[i]).name, "main") == 0) {
            memmove(path.items, path.items + i, (path.len - i) * sizeof *path.items);
            path.len -= i;
            break;
        }
        if (is_own[i])
            break;
    }
    return path;
}

bool *hot_path_own_steps(const struct tree *calls, const u32_vec *path) {
    AUTO_FREE uint8_t *ranks = code_ranks(calls->profile);
    uint8_t highest = RANK_LIBRARY;
    vec_for_each (step, path) {
        const struct node *node = &calls->nodes.items[*step];
        if (node->kind == NODE_CODE && ranks[node->key] > highest)
            highest = ranks[node->key];
    }
    bool *is_own = memory_new(path->len, sizeof *is_own);
    for (size_t i = 0; i < path->len; i++) {
        const struct node *node = &calls->nodes.items[path->items[i]];
        is_own[i] = node->kind == NODE_CODE && ranks[node->key] == highest &&
                    !calls->profile->functions.items[node->key].unnamed;
    }
    return is_own;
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
