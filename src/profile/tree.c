#include "profile/tree.h"

#define TRUNCATED_KEY UINT32_MAX

enum {
    LONGEST_CYCLE = 32 /* of the calls that are folded */
};

/* While a tree grows, `first_child` is the child that came first, and the others are in a map:
 * most nodes have only one. */
struct builder {
    struct tree *tree;
    struct map later_children;
    bool fold;
    uint64_t steps;
};

static void builder_free(struct builder *builder) {
    map_free(&builder->later_children);
}

static struct builder builder_start(struct tree *tree) {
    vec_push(&tree->nodes, (struct node){.kind = NODE_ROOT});
    return (struct builder){.tree = tree};
}

static struct error *check_size(const struct builder *builder) {
    if (builder->tree->nodes.len <= TREE_NODE_LIMIT &&
        builder->steps <= UINT64_C(20) * TREE_NODE_LIMIT)
        return NULL;
    return error_hint(
        error_new("the call tree is too large: the limit is %d nodes", TREE_NODE_LIMIT),
        "--no-inline, or a filter such as --time or --focus");
}

static uint32_t child_of(struct builder *builder, uint32_t parent, enum node_kind kind,
                         uint32_t key) {
    struct node *nodes = builder->tree->nodes.items;
    uint32_t first = nodes[parent].first_child, next = (uint32_t)builder->tree->nodes.len;
    builder->steps++;
    if (!first) {
        nodes[parent].first_child = next;
    } else if (nodes[first].key == key) {
        return first;
    } else {
        bool added;
        struct map_entry *entry =
            map_insert(&builder->later_children, map_pair(parent, key), &added);
        if (!added)
            return (uint32_t)entry->value;
        entry->value = next;
    }
    vec_push(&builder->tree->nodes, (struct node){
                                        .key = key,
                                        .parent = parent,
                                        .depth = nodes[parent].depth + 1,
                                        .kind = (uint8_t)kind,
                                        .inlined = kind == NODE_CODE,
                                    });
    return next;
}

/* Whether the nodes from `last` up to below `middle` repeat those above `middle`. */
static bool repeats(const struct node *nodes, uint32_t last, uint32_t middle) {
    for (uint32_t earlier = nodes[middle].parent; last != middle;) {
        if (nodes[earlier].kind != NODE_CODE || nodes[earlier].key != nodes[last].key)
            return false;
        earlier = nodes[earlier].parent;
        last = nodes[last].parent;
    }
    return true;
}

/* If calling `key` from `parent` completes the second round of a cycle, marks the first round and
 * gives its last node. Otherwise 0. */
static uint32_t close_cycle(struct node *nodes, uint32_t parent, uint32_t key) {
    uint32_t end = parent;
    for (unsigned length = 1; length <= LONGEST_CYCLE && nodes[end].kind == NODE_CODE; length++) {
        if (nodes[end].key == key && repeats(nodes, parent, end)) {
            for (uint32_t node = end; length--; node = nodes[node].parent)
                nodes[node].recursive = true;
            return end;
        }
        end = nodes[end].parent;
    }
    return 0;
}

static uint32_t enter_frame(struct builder *builder, const struct selection *selection,
                            uint32_t node, const struct profile_frame *frame) {
    struct tree *tree = builder->tree;
    const uint32_t *chain = &tree->profile->chains.items[frame->first_place];
    uint32_t innermost = selection_first_level(selection, frame);
    for (uint32_t level = frame->place_count; level-- > innermost;) {
        uint32_t key = tree->code->place_key(tree->profile, chain[level]);
        const struct node *at = &tree->nodes.items[node];
        if (tree->code->coarse && at->kind == NODE_CODE && at->key == key)
            continue;
        uint32_t again = builder->fold ? close_cycle(tree->nodes.items, node, key) : 0;
        node = again ? again : child_of(builder, node, NODE_CODE, key);
        tree->nodes.items[node].inlined &= !tree->code->coarse && level + 1 < frame->place_count;
    }
    return node;
}

static int heavier_first(const void *a, const void *b, void *context) {
    const struct node *nodes = context;
    uint32_t one = *(const uint32_t *)a, other = *(const uint32_t *)b;
    int order = amount_order(nodes[one].total, nodes[other].total);
    return order ? order : COMPARE(one, other);
}

/* Drops the nodes without samples, which folding leaves behind, and orders the rest. */
static void link_children(struct tree *tree) {
    struct node *nodes = tree->nodes.items;
    for (size_t i = 0; i < tree->nodes.len; i++)
        nodes[i].first_child = 0;
    for (uint32_t i = (uint32_t)tree->nodes.len; i-- > 1;) {
        if (nodes[i].total.samples) {
            nodes[i].next_sibling = nodes[nodes[i].parent].first_child;
            nodes[nodes[i].parent].first_child = i;
        }
    }
    AUTO_VEC u32_vec children = {0};
    vec_for_each (parent, &tree->nodes) {
        if (!nodes[parent->first_child].next_sibling)
            continue;
        children.len = 0;
        for (uint32_t child = parent->first_child; child; child = nodes[child].next_sibling)
            vec_push(&children, child);
        qsort_r(children.items, children.len, sizeof *children.items, heavier_first, nodes);
        uint32_t *link = &parent->first_child;
        vec_for_each (child, &children) {
            *link = *child;
            link = &nodes[*child].next_sibling;
        }
        *link = 0;
    }
}

/* Where a stack leads in the tree, so that each is walked once for each owner. */
struct visit {
    uint32_t node;
    uint32_t owner; /* 1 + the owner that `node` is for */
};

static struct error *add_stacks(struct builder *builder, const struct selection *selection,
                                const stack_amount_vec *entries) {
    const struct profile *profile = selection->profile;
    struct tree *tree = builder->tree;
    AUTO_FREE struct visit *visits = memory_new(profile->stacks.len, sizeof *visits);
    AUTO_VEC u32_vec pending = {0};
    vec_for_each (entry, entries) {
        uint32_t stack = entry->stack;
        for (; !stack_is_root(stack) && visits[stack].owner != entry->owner + 1;
             stack = profile->stacks.items[stack].parent)
            vec_push(&pending, stack);
        uint32_t node = visits[stack].node;
        if (stack_is_root(stack) && tree->owners)
            node = child_of(builder, node, NODE_OWNER, entry->owner);
        if (stack_is_root(stack) && stack != STACK_WHOLE)
            node = child_of(builder, node, NODE_TRUNCATED, TRUNCATED_KEY);
        while (pending.len) {
            stack = pending.items[--pending.len];
            node = enter_frame(builder, selection, node, profile_leaf(profile, stack));
            visits[stack] = (struct visit){node, entry->owner + 1};
        }
        amount_add(&tree->nodes.items[node].self, entry->amount);
        struct error *err = check_size(builder);
        if (err)
            return err;
    }
    return NULL;
}

static struct error *grow(const struct selection *selection, struct tree *tree, bool fold) {
    AUTO(builder_free) struct builder builder = builder_start(tree);
    builder.fold = fold;
    AUTO_VEC stack_amount_vec owned = {0};
    if (tree->owners)
        owned = grouping_split(tree->owners, selection);
    struct error *err = add_stacks(&builder, selection, tree->owners ? &owned : &selection->stacks);
    if (err)
        return err;
    struct node *nodes = tree->nodes.items;
    for (size_t i = tree->nodes.len; i-- > 1;) {
        amount_add(&nodes[i].total, nodes[i].self);
        amount_add(&nodes[nodes[i].parent].total, nodes[i].total);
    }
    link_children(tree);
    return NULL;
}

struct error *tree_make(const struct selection *selection, const struct grouping *code,
                        const struct grouping *owners, struct tree *tree) {
    *tree = (struct tree){selection->profile, code, owners};
    return grow(selection, tree, false);
}

struct error *tree_make_folded(const struct selection *selection, const struct grouping *code,
                               const struct grouping *owners, struct tree *tree) {
    *tree = (struct tree){selection->profile, code, owners};
    return grow(selection, tree, true);
}

static void add_callers(struct builder *builder, const struct tree *calls, const struct node *call,
                        struct amount self) {
    uint32_t node = 0;
    for (const struct node *at = call; at->kind == NODE_CODE || at->kind == NODE_TRUNCATED;
         at = &calls->nodes.items[at->parent]) {
        node = child_of(builder, node, at->kind, at->key);
        struct node *caller = &builder->tree->nodes.items[node];
        amount_add(&caller->total, call->total);
        amount_add(&caller->self, self);
        caller->inlined &= at->inlined;
        caller->recursive |= at->recursive;
    }
}

struct error *tree_invert(const struct tree *calls, const u32_vec *keys, struct tree *callers) {
    *callers = (struct tree){calls->profile, calls->code};
    AUTO(builder_free) struct builder builder = builder_start(callers);
    AUTO_FREE bool *wanted = memory_new(calls->code->key_count(calls->profile) + 1, sizeof *wanted);
    vec_for_each (key, keys)
        wanted[*key] = true;
    AUTO_FREE uint32_t *outermost = tree_outermost(calls);
    AUTO_FREE struct amount *self = memory_new(calls->nodes.len, sizeof *self);
    for (size_t i = calls->nodes.len; i-- > 1;) {
        const struct node *call = &calls->nodes.items[i];
        if (!outermost[i] || !wanted[call->key])
            continue;
        amount_add(&self[outermost[i]], call->self);
        if (outermost[i] == i)
            add_callers(&builder, calls, call, self[i]);
        struct error *err = check_size(&builder);
        if (err)
            return err;
    }
    callers->nodes.items[0].total = calls->nodes.items[0].total;
    link_children(callers);
    return NULL;
}

void tree_free(struct tree *tree) {
    vec_free(&tree->nodes);
}

uint32_t *tree_outermost(const struct tree *tree) {
    const struct node *nodes = tree->nodes.items;
    uint32_t *outermost = memory_new(tree->nodes.len, sizeof *outermost);
    AUTO_FREE uint32_t *latest =
        memory_new(tree->code->key_count(tree->profile) + 1, sizeof *latest);
    AUTO_VEC u32_vec path = {0};
    for (uint32_t node = 0; (node = tree_next(tree, node));) {
        vec_resize(&path, nodes[node].depth);
        vec_push(&path, node);
        if (nodes[node].kind != NODE_CODE)
            continue;
        uint32_t *outer = &latest[nodes[node].key];
        if (!*outer || nodes[*outer].depth >= path.len || path.items[nodes[*outer].depth] != *outer)
            *outer = node;
        outermost[node] = *outer;
    }
    return outermost;
}

bool *tree_heaviest(const struct tree *tree, size_t count) {
    bool *chosen = memory_new(tree->nodes.len, sizeof *chosen);
    AUTO_FREE uint32_t *order = memory_new(tree->nodes.len, sizeof *order);
    size_t len = tree->nodes.len - 1;
    for (uint32_t i = 0; i < len; i++)
        order[i] = i + 1;
    qsort_r(order, len, sizeof *order, heavier_first, tree->nodes.items);
    for (size_t i = 0; i < len && i < count; i++)
        chosen[order[i]] = true;
    return chosen;
}

struct label tree_label(const struct tree *tree, uint32_t node) {
    const struct node *at = &tree->nodes.items[node];
    if (at->kind == NODE_CODE || at->kind == NODE_OWNER)
        return grouping_label(at->kind == NODE_CODE ? tree->code : tree->owners, tree->profile,
                              at->key);
    const char *name = at->kind == NODE_ROOT ? "[all]" : "[truncated]";
    return (struct label){.name = name, .module = "", .file = "", .host = ""};
}

uint32_t tree_skip(const struct tree *tree, uint32_t node) {
    while (node && !tree->nodes.items[node].next_sibling)
        node = tree->nodes.items[node].parent;
    return tree->nodes.items[node].next_sibling;
}

uint32_t tree_next(const struct tree *tree, uint32_t node) {
    uint32_t child = tree->nodes.items[node].first_child;
    return child ? child : tree_skip(tree, node);
}
