#include "profile/tree.h"

#include <math.h>

enum {
    LONGEST_CYCLE = 32, /* of the calls that are folded */
    LISTED_CHILDREN = 8,
    DRAFTS_FREED_AT_ONCE = 1 << 18,
};

/* A node while its tree grows, at less than half the size. A parent comes before its children. */
struct draft {
    uint32_t key, parent;
    union {
        struct {
            uint32_t first_child, next_sibling; /* only LISTED_CHILDREN; the others are in a map */
        };
        uint64_t weight; /* its total, while it is chosen */
        struct {
            /* From then on. If it is not kept, the number is that of the nearest ancestor that is.
             */
            uint32_t number, depth;
        };
    };
    uint32_t seniority; /* the lowest stack that leads here */
    uint8_t kind;
    bool inlined : 1, recursive : 1;
    bool has_samples, is_kept; /* once it is chosen */
};

struct draft_sample {
    uint32_t draft, entry;
};

/* Each owner is drafted and finished before the next, so that only one is ever there in full. */
struct builder {
    struct tree *tree;
    const struct tree_shape *shape;
    const struct stack_amount *entries;
    double least_weight;
    bool *wanted;             /* by key; or NULL */
    VEC(struct draft) drafts; /* the first stands for the root */
    struct map later_children;
    VEC(struct draft_sample) samples;
    uint64_t drafted, node_limit;
};

static void builder_free(struct builder *builder) {
    free(builder->wanted);
    vec_free(&builder->drafts);
    map_free(&builder->later_children);
    vec_free(&builder->samples);
}

static uint32_t draft_child(struct builder *builder, uint32_t parent, const struct call *call) {
    struct draft *drafts = builder->drafts.items;
    uint32_t *link = &drafts[parent].first_child, next = (uint32_t)builder->drafts.len;
    unsigned listed = 0;
    for (; *link; link = &drafts[*link].next_sibling, listed++)
        if (drafts[*link].key == call->key)
            return *link;
    if (listed < LISTED_CHILDREN) {
        *link = next;
    } else {
        bool added;
        struct map_entry *entry =
            map_insert(&builder->later_children, map_pair(parent, call->key), &added);
        if (!added)
            return (uint32_t)entry->value;
        entry->value = next;
    }
    builder->drafted++;
    vec_reserve(&builder->drafts, 1);
    builder->drafts.items[builder->drafts.len++] = (struct draft){
        .key = call->key,
        .parent = parent,
        .seniority = call->kind == NODE_OWNER ? 0 : UINT32_MAX,
        .kind = call->kind,
        .inlined = call->inlined,
    };
    return next;
}

/* Whether the nodes from `last` up to below `middle` repeat those above `middle`. */
static bool repeats(const struct draft *nodes, uint32_t last, uint32_t middle) {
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
static uint32_t close_cycle(struct draft *nodes, uint32_t parent, uint32_t key) {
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

static void enter_call(void *context, struct call *call) {
    struct builder *builder = context;
    if (builder->drafted > builder->node_limit)
        return;
    uint32_t parent = call[-1].note;
    if (builder->shape->fold && call->kind == NODE_CODE && !call->is_outermost)
        call->note = close_cycle(builder->drafts.items, parent, call->key);
    call->note = call->note ?: draft_child(builder, parent, call);
    if (call->kind != NODE_CODE)
        return;
    struct draft *draft = &builder->drafts.items[call->note];
    struct draft *above = &builder->drafts.items[parent];
    draft->inlined = draft->inlined && call->inlined;
    draft->seniority = call->stack < draft->seniority ? call->stack : draft->seniority;
    if (above->kind == NODE_TRUNCATED && call->stack < above->seniority)
        above->seniority = call->stack;
}

static void note_sample(void *context, const struct call *call, const struct stack_amount *entry) {
    struct builder *builder = context;
    vec_push(
        &builder->samples,
        (struct draft_sample){.draft = call->note, .entry = (uint32_t)(entry - builder->entries)});
}

/* Also tells which have samples, and which lead to a wanted key. */
static void weigh_drafts(struct builder *builder) {
    struct draft *drafts = builder->drafts.items;
    vec_for_each (draft, &builder->drafts)
        draft->weight = 0;
    vec_for_each (sample, &builder->samples) {
        drafts[sample->draft].weight += builder->entries[sample->entry].amount.weight;
        drafts[sample->draft].has_samples = true;
    }
    for (size_t i = builder->drafts.len; i-- > 1;) {
        struct draft *draft = &drafts[i], *parent = &drafts[draft->parent];
        parent->weight += draft->weight;
        parent->has_samples |= draft->has_samples;
        draft->is_kept |= draft->has_samples && builder->wanted && draft->kind == NODE_CODE &&
                          builder->wanted[draft->key];
        parent->is_kept |= draft->is_kept;
    }
}

/* A power of two that the weights of at least `wanted` drafts reach, or else 0. */
static double weight_of_heaviest(const struct builder *builder, size_t wanted) {
    size_t by_bits[65] = {0}, found = 0;
    for (size_t i = 1; i < builder->drafts.len; i++) {
        uint64_t weight = builder->drafts.items[i].weight;
        by_bits[weight ? 64 - __builtin_clzll(weight) : 0]++;
    }
    for (int bits = 64; bits > 0; bits--)
        if ((found += by_bits[bits]) >= wanted)
            return ldexp(1, bits - 1);
    return 0;
}

/* Folding leaves drafts without samples behind, which are never kept. */
static void choose_drafts(struct builder *builder) {
    weigh_drafts(builder);
    if (builder->wanted)
        return;
    double least = builder->least_weight;
    if (builder->shape->heaviest)
        least = fmax(least, weight_of_heaviest(builder, builder->shape->heaviest));
    vec_for_each (draft, &builder->drafts)
        draft->is_kept =
            draft->has_samples &&
            (!draft->parent || (double)builder->drafts.items[draft->parent].weight >= least);
}

/* Gives the count of the tree's nodes. */
static uint32_t number_drafts(struct builder *builder) {
    struct draft *drafts = builder->drafts.items;
    uint32_t count = (uint32_t)builder->tree->nodes.len;
    drafts[0].number = drafts[0].depth = 0;
    for (size_t i = 1; i < builder->drafts.len; i++) {
        const struct draft *parent = &drafts[drafts[i].parent];
        drafts[i].number = drafts[i].is_kept ? count++ : parent->number;
        drafts[i].depth = parent->depth + 1;
    }
    return count;
}

/* Goes from the last draft to the first and frees them on the way, as a whole tree is large. */
static void move_drafts(struct builder *builder, struct node *nodes) {
    for (size_t i = builder->drafts.len; i-- > 1;) {
        const struct draft *draft = &builder->drafts.items[i];
        if (draft->is_kept)
            nodes[draft->number] = (struct node){
                .key = draft->key,
                .parent = builder->drafts.items[draft->parent].number,
                .seniority = draft->seniority,
                .depth = draft->depth & 0xfffffffU,
                .kind = draft->kind & 3U,
                .inlined = draft->inlined,
                .recursive = draft->recursive,
            };
        if (i % DRAFTS_FREED_AT_ONCE == 0) {
            builder->drafts.items = memory_resize(builder->drafts.items, i, sizeof *draft);
            builder->drafts.cap = i;
        }
    }
    builder->drafts.len = 1;
    builder->drafts.items[0] = (struct draft){.kind = NODE_ROOT};
}

#define IN_DROPPED_CALLEE (UINT32_C(1) << 31)

static void finish_drafts(struct builder *builder) {
    map_free(&builder->later_children);
    choose_drafts(builder);
    struct tree *tree = builder->tree;
    size_t first = tree->nodes.len, count = number_drafts(builder);
    vec_for_each (sample, &builder->samples) {
        const struct draft *draft = &builder->drafts.items[sample->draft];
        sample->draft = draft->number | (draft->is_kept ? 0 : IN_DROPPED_CALLEE);
    }
    vec_reserve(&tree->nodes, count - first);
    tree->nodes.len = count;
    struct node *nodes = tree->nodes.items;
    move_drafts(builder, nodes);
    vec_for_each (sample, &builder->samples) {
        struct node *node = &nodes[sample->draft & ~IN_DROPPED_CALLEE];
        amount_add(&node->total, builder->entries[sample->entry].amount);
        if (!(sample->draft & IN_DROPPED_CALLEE))
            amount_add(&node->self, builder->entries[sample->entry].amount);
    }
    builder->samples.len = 0;
    for (size_t i = count; i-- > first;)
        amount_add(&nodes[nodes[i].parent].total, nodes[i].total);
}

static void leave_call(void *context, const struct call *call) {
    if (call->kind == NODE_OWNER)
        finish_drafts(context);
}

static int heavier_first(const void *a, const void *b, void *context) {
    const struct node *nodes = context;
    uint32_t one = *(const uint32_t *)a, other = *(const uint32_t *)b;
    int order = amount_order(nodes[one].total, nodes[other].total);
    return order ?: COMPARE(nodes[one].seniority, nodes[other].seniority) ?: COMPARE(one, other);
}

static void link_children(struct tree *tree) {
    struct node *nodes = tree->nodes.items;
    for (uint32_t i = (uint32_t)tree->nodes.len; i-- > 1;) {
        nodes[i].next_sibling = nodes[nodes[i].parent].first_child;
        nodes[nodes[i].parent].first_child = i;
    }
    AUTO_VEC u32_vec children = {0};
    vec_for_each (parent, &tree->nodes) {
        if (!parent->first_child || !nodes[parent->first_child].next_sibling)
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

static stack_amount_vec entries_of(const struct selection *selection, const struct grouping *owners,
                                   double least_weight) {
    if (!owners)
        return stacks_in_call_order(selection->profile, &selection->stacks);
    AUTO_VEC stack_amount_vec owned = grouping_split(owners, selection);
    flatten_cold_owners(&owned, least_weight);
    return stacks_in_call_order(selection->profile, &owned);
}

static void start_tree(struct tree *tree, const struct profile *profile,
                       const struct grouping *code, const struct grouping *owners) {
    *tree = (struct tree){
        .profile = profile, .code = code, .owners = owners, .key_count = code->key_count(profile)};
    vec_push(&tree->nodes, (struct node){.kind = NODE_ROOT});
}

static bool *mark_keys(const struct tree *tree, const u32_vec *keys) {
    bool *marks = memory_new(tree->key_count + 1, sizeof *marks);
    vec_for_each (key, keys)
        marks[*key] = true;
    return marks;
}

struct error *tree_make_shaped(const struct selection *selection, const struct tree_shape *shape,
                               struct tree *tree) {
    start_tree(tree, selection->profile, shape->code, shape->owners);
    AUTO(builder_free)
    struct builder builder = {.tree = tree,
                              .shape = shape,
                              .least_weight = shape->min_share * (double)selection->total.weight,
                              .wanted = shape->keys ? mark_keys(tree, shape->keys) : NULL,
                              .node_limit = tree_node_limit(selection->profile)};
    AUTO_VEC stack_amount_vec sorted = {0};
    if (!shape->entries)
        sorted = entries_of(selection, shape->owners, builder.least_weight);
    struct call_walk walk = {.selection = selection,
                             .code = shape->code,
                             .entries = shape->entries ?: &sorted,
                             .has_owners = shape->owners};
    builder.entries = walk.entries->items;
    vec_push(&builder.drafts, (struct draft){.kind = NODE_ROOT});
    struct call_visitor visitor = {.enter = enter_call,
                                   .sample = note_sample,
                                   .leave = shape->owners ? leave_call : NULL,
                                   .context = &builder};
    struct error *err =
        call_walk(&walk, &visitor) ?: tree_check_size(builder.node_limit, builder.drafted, 0);
    if (err)
        return err;
    finish_drafts(&builder);
    link_children(tree);
    return NULL;
}

struct error *tree_make(const struct selection *selection, const struct grouping *code,
                        const struct grouping *owners, struct tree *tree) {
    return tree_make_shaped(selection, &(struct tree_shape){.code = code, .owners = owners}, tree);
}

struct error *tree_make_folded(const struct selection *selection, const struct grouping *code,
                               const struct grouping *owners, struct tree *tree) {
    struct tree_shape shape = {.code = code, .owners = owners, .fold = true};
    return tree_make_shaped(selection, &shape, tree);
}

/* For each node of code, the outermost node on its path that has the same key: itself, unless it
 * is a recursive call. The caller frees the array. */
static uint32_t *tree_outermost(const struct tree *tree) {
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

/* Gives the number of steps. `children` has the nodes of `callers`, by parent and key. */
static uint32_t add_callers(struct tree *callers, struct map *children, const struct tree *calls,
                            const struct node *call, struct amount self) {
    uint32_t parent = 0, steps = 0;
    for (const struct node *at = call; at->kind == NODE_CODE || at->kind == NODE_TRUNCATED;
         at = &calls->nodes.items[at->parent]) {
        struct map_entry *entry = map_insert(children, map_pair(parent, at->key), NULL);
        steps++;
        if (!entry->value) {
            entry->value = callers->nodes.len;
            vec_push(&callers->nodes, (struct node){.key = at->key,
                                                    .parent = parent,
                                                    .seniority = UINT32_MAX,
                                                    .depth = steps & 0xfffffffU,
                                                    .kind = at->kind,
                                                    .inlined = true});
        }
        parent = (uint32_t)entry->value;
        struct node *caller = &callers->nodes.items[parent];
        amount_add(&caller->total, call->total);
        amount_add(&caller->self, self);
        caller->inlined = caller->inlined && at->inlined;
        caller->recursive = caller->recursive || at->recursive;
        if (~call->seniority < caller->seniority)
            caller->seniority = ~call->seniority;
    }
    return steps;
}

struct error *tree_invert(const struct tree *calls, const u32_vec *keys, struct tree *callers) {
    start_tree(callers, calls->profile, calls->code, NULL);
    AUTO(map_free) struct map children = {0};
    AUTO_FREE bool *wanted = mark_keys(calls, keys);
    AUTO_FREE uint32_t *outermost = tree_outermost(calls);
    AUTO_FREE struct amount *self = memory_new(calls->nodes.len, sizeof *self);
    uint64_t steps = 0, limit = tree_node_limit(calls->profile);
    for (size_t i = calls->nodes.len; i-- > 1;) {
        const struct node *call = &calls->nodes.items[i];
        if (!outermost[i] || !wanted[call->key])
            continue;
        amount_add(&self[outermost[i]], call->self);
        if (outermost[i] == i)
            steps += add_callers(callers, &children, calls, call, self[i]);
        struct error *err = tree_check_size(limit, callers->nodes.len, steps);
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
