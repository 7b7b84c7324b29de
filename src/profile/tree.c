#include "profile/tree.h"

#include "base/text.h"

#define TRUNCATED_KEY UINT32_MAX

enum {
    LONGEST_CYCLE = 32, /* of the calls that are folded */
    NODE_ALLOWANCE = 4 * 1000 * 1000,
    NODES_PER_BYTE = 8,
    STEPS_PER_NODE = 20,
    LOOK_AHEAD = 8,
};

/* While a tree grows, `first_child` is the child that came first, and the others are in a map:
 * most nodes have only one. */
struct builder {
    struct tree *tree;
    struct map later_children;
    bool fold;
    uint64_t steps, node_limit;
    uint32_t *keys;    /* by place in the profile's chains */
    u64_vec path_keys; /* for folding, by node: key_bit of every key on its path */
};

static void builder_free(struct builder *builder) {
    map_free(&builder->later_children);
    free(builder->keys);
    vec_free(&builder->path_keys);
}

/* Inlined calls and owners multiply the stacks, so a small file could ask for a huge tree. */
static struct builder builder_start(struct tree *tree) {
    vec_push(&tree->nodes, (struct node){.kind = NODE_ROOT});
    tree->key_count = tree->code->key_count(tree->profile);
    uint64_t limit = NODE_ALLOWANCE + NODES_PER_BYTE * tree->profile->file_bytes;
    return (struct builder){.tree = tree,
                            .node_limit = limit < TREE_NODE_LIMIT ? limit : TREE_NODE_LIMIT};
}

static struct error *check_size(const struct builder *builder) {
    if (builder->tree->nodes.len <= builder->node_limit &&
        builder->steps <= STEPS_PER_NODE * builder->node_limit)
        return NULL;
    return error_hint(error_new("the call tree is too large: the limit for this input is %s nodes",
                                text_count(builder->node_limit).text),
                      "--no-inline, or a filter such as --time or --focus");
}

static uint32_t child_of(struct builder *builder, uint32_t parent, enum node_kind kind,
                         uint32_t key) {
    struct node *nodes = builder->tree->nodes.items;
    uint32_t first = nodes[parent].first_child, next = (uint32_t)builder->tree->nodes.len;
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

static uint64_t key_bit(uint32_t key) {
    return UINT64_C(1) << (key * 0x9e3779b1U >> 26);
}

/* Looking for a cycle reads many scattered nodes, and most keys are plainly new to their path. */
static uint32_t folded_child_of(struct builder *builder, uint32_t parent, uint32_t key) {
    struct tree *tree = builder->tree;
    while (builder->path_keys.len < tree->nodes.len)
        vec_push(&builder->path_keys, 0);
    uint64_t above = builder->path_keys.items[parent];
    uint32_t node = above & key_bit(key) ? close_cycle(tree->nodes.items, parent, key) : 0;
    if (!node && (node = child_of(builder, parent, NODE_CODE, key)) == builder->path_keys.len)
        vec_push(&builder->path_keys, above | key_bit(key));
    return node;
}

static uint32_t enter_frame(struct builder *builder, const struct selection *selection,
                            uint32_t node, const struct profile_frame *frame) {
    struct tree *tree = builder->tree;
    const uint32_t *keys = &builder->keys[frame->first_place];
    uint32_t innermost = selection_first_level(selection, frame);
    for (uint32_t level = frame->place_count; level-- > innermost;) {
        uint32_t key = keys[level];
        const struct node *at = &tree->nodes.items[node];
        builder->steps++;
        if (tree->code->coarse && at->kind == NODE_CODE && at->key == key)
            continue;
        node = builder->fold ? folded_child_of(builder, node, key)
                             : child_of(builder, node, NODE_CODE, key);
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

/* Stacks are met nearly in their order, but their frames lie anywhere. */
static void fetch_ahead(const struct builder *builder, uint32_t stack) {
    const struct profile *profile = builder->tree->profile;
    if (stack + 2 * LOOK_AHEAD >= profile->stacks.len)
        return;
    __builtin_prefetch(profile_leaf(profile, stack + 2 * LOOK_AHEAD));
    __builtin_prefetch(&builder->keys[profile_leaf(profile, stack + LOOK_AHEAD)->first_place]);
}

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
            fetch_ahead(builder, stack);
            node = enter_frame(builder, selection, node, profile_leaf(profile, stack));
            visits[stack] = (struct visit){node, entry->owner + 1};
            struct error *err = check_size(builder);
            if (err)
                return err;
        }
        amount_add(&tree->nodes.items[node].self, entry->amount);
    }
    return NULL;
}

/* Leaves one entry, of the root of whole stacks, for each owner that weighs less. */
static void flatten_cold_owners(stack_amount_vec *entries, double least_weight) {
    size_t kept = 0;
    for (size_t first = 0, end; first < entries->len; first = end) {
        struct stack_amount all = {STACK_WHOLE, entries->items[first].owner};
        for (end = first; end < entries->len && entries->items[end].owner == all.owner; end++)
            amount_add(&all.amount, entries->items[end].amount);
        if ((double)all.amount.weight < least_weight)
            entries->items[kept++] = all;
        else
            for (size_t i = first; i < end; i++)
                entries->items[kept++] = entries->items[i];
    }
    entries->len = kept;
}

static struct error *grow(const struct selection *selection, struct tree *tree, bool fold,
                          double min_share) {
    const struct profile *profile = selection->profile;
    AUTO(builder_free) struct builder builder = builder_start(tree);
    builder.fold = fold;
    builder.keys = memory_new(profile->chains.len, sizeof *builder.keys);
    for (size_t i = 0; i < profile->chains.len; i++)
        builder.keys[i] = tree->code->place_key(profile, profile->chains.items[i]);
    AUTO_VEC stack_amount_vec owned = {0};
    if (tree->owners)
        owned = grouping_split(tree->owners, selection);
    flatten_cold_owners(&owned, min_share * (double)selection->total.weight);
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
    return grow(selection, tree, false, 0);
}

struct error *tree_make_folded(const struct selection *selection, const struct grouping *code,
                               const struct grouping *owners, struct tree *tree) {
    *tree = (struct tree){selection->profile, code, owners};
    return grow(selection, tree, true, 0);
}

struct error *tree_make_of_hot_owners(const struct selection *selection,
                                      const struct grouping *owners, bool fold, double min_share,
                                      struct tree *tree) {
    *tree = (struct tree){selection->profile, &groupings[BY_FUNCTION], owners};
    return grow(selection, tree, fold, min_share);
}

static void add_callers(struct builder *builder, const struct tree *calls, const struct node *call,
                        struct amount self) {
    uint32_t node = 0;
    for (const struct node *at = call; at->kind == NODE_CODE || at->kind == NODE_TRUNCATED;
         at = &calls->nodes.items[at->parent]) {
        node = child_of(builder, node, at->kind, at->key);
        builder->steps++;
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
    AUTO_FREE bool *wanted = memory_new(calls->key_count + 1, sizeof *wanted);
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

void tree_map_keys(struct tree *tree, const uint32_t *keys, size_t count) {
    tree->key_count = count;
    vec_for_each (node, &tree->nodes)
        if (node->kind == NODE_CODE && (node->key = keys[node->key]) == TRUNCATED_KEY)
            node->kind = NODE_TRUNCATED;
}

void tree_free(struct tree *tree) {
    vec_free(&tree->nodes);
}

uint32_t *tree_outermost(const struct tree *tree) {
    const struct node *nodes = tree->nodes.items;
    uint32_t *outermost = memory_new(tree->nodes.len, sizeof *outermost);
    AUTO_FREE uint32_t *latest = memory_new(tree->key_count + 1, sizeof *latest);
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

/* Like tree_next, but passing over all that is below `node`. */
static uint32_t tree_skip(const struct tree *tree, uint32_t node) {
    while (node && !tree->nodes.items[node].next_sibling)
        node = tree->nodes.items[node].parent;
    return tree->nodes.items[node].next_sibling;
}

uint32_t tree_next(const struct tree *tree, uint32_t node) {
    uint32_t child = tree->nodes.items[node].first_child;
    return child ? child : tree_skip(tree, node);
}
