#include "profile/lazy_tree.h"

#define NO_LEVEL UINT32_MAX

struct callee_index callee_index_make(const struct profile *profile) {
    struct callee_index index = {.first = memory_new(profile->stacks.len, sizeof *index.first),
                                 .next = memory_new(profile->stacks.len, sizeof *index.next)};
    for (uint32_t stack = (uint32_t)profile->stacks.len; stack-- > STACK_END_COUNT;) {
        uint32_t parent = profile->stacks.items[stack].parent;
        index.next[stack] = index.first[parent];
        index.first[parent] = stack;
    }
    return index;
}

void callee_index_free(struct callee_index *index) {
    free(TAKE(index->first));
    free(TAKE(index->next));
}

static uint32_t add_node(struct lazy_forest *forest, uint32_t key, uint32_t parent, bool upwards) {
    vec_push(&forest->nodes, (struct lazy_node){.key = key,
                                                .parent = parent,
                                                .inlined = key < KEY_OF_TRUNCATED,
                                                .upwards = upwards});
    return (uint32_t)forest->nodes.len - 1;
}

struct lazy_forest lazy_forest_make(const struct selection *selection,
                                    const struct callee_index *index, const uint32_t *keys,
                                    size_t key_count) {
    const struct profile *profile = selection->profile;
    struct lazy_forest forest = {
        .selection = selection,
        .index = index,
        .keys = keys,
        .key_count = key_count,
        .totals = memory_new(profile->stacks.len, sizeof *forest.totals),
        .child_with_key = memory_new(key_count + 1, sizeof *forest.child_with_key),
    };
    vec_for_each (selected, &selection->stacks)
        forest.totals[selected->stack] = selected->amount;
    for (size_t stack = profile->stacks.len; stack-- > STACK_END_COUNT;)
        amount_add(&forest.totals[profile->stacks.items[stack].parent], forest.totals[stack]);
    add_node(&forest, KEY_OF_ROOT, 0, false);
    forest.nodes.items[0].total = selection->total;
    return forest;
}

void lazy_forest_free(struct lazy_forest *forest) {
    vec_for_each (node, &forest->nodes)
        vec_free(&node->calls);
    vec_free(&forest->nodes);
    vec_free(&forest->origins);
    free(TAKE(forest->totals));
    free(TAKE(forest->child_with_key));
}

static const struct profile_frame *leaf_of(const struct lazy_forest *forest, uint32_t stack) {
    return profile_leaf(forest->selection->profile, stack);
}

static uint32_t innermost_level(const struct lazy_forest *forest, uint32_t stack) {
    return stack_is_root(stack) ? 0
                                : selection_first_level(forest->selection, leaf_of(forest, stack));
}

static uint32_t outermost_level(const struct lazy_forest *forest, uint32_t stack) {
    return stack_is_root(stack) ? 0 : leaf_of(forest, stack)->place_count - 1;
}

static uint32_t key_at(const struct lazy_forest *forest, const struct profile_frame *frame,
                       uint32_t level) {
    uint32_t function = profile_place(forest->selection->profile, frame, level)->function;
    return forest->keys ? forest->keys[function] : function;
}

static uint32_t key_of(const struct lazy_forest *forest, struct lazy_call call) {
    return stack_is_root(call.stack) ? KEY_OF_TRUNCATED
                                     : key_at(forest, leaf_of(forest, call.stack), call.level);
}

/* What the stack's callees leave of its total. */
static struct amount self_of(const struct lazy_forest *forest, uint32_t stack) {
    struct amount self = forest->totals[stack];
    for (uint32_t callee = forest->index->first[stack]; callee;
         callee = forest->index->next[callee]) {
        self.weight -= forest->totals[callee].weight;
        self.samples -= forest->totals[callee].samples;
    }
    return self;
}

static void add_call(struct lazy_forest *forest, uint32_t number, struct lazy_call call) {
    struct lazy_node *node = &forest->nodes.items[number];
    vec_push(&node->calls, call);
    node->inlined = node->inlined && call.level < outermost_level(forest, call.stack);
    if (node->upwards) {
        amount_add(&node->self, forest->origins.items[call.origin].self);
        amount_add(&node->total, forest->origins.items[call.origin].total);
        return;
    }
    amount_add(&node->total, forest->totals[call.stack]);
    if (call.level == innermost_level(forest, call.stack))
        amount_add(&node->self, self_of(forest, call.stack));
}

static uint32_t *child_slot(const struct lazy_forest *forest, uint32_t key) {
    return &forest->child_with_key[key < forest->key_count ? key : forest->key_count];
}

static void add_to_child(struct lazy_forest *forest, uint32_t parent, struct lazy_call call) {
    uint32_t key = key_of(forest, call), *child = child_slot(forest, key);
    if (!*child)
        *child = add_node(forest, key, parent, forest->nodes.items[parent].upwards);
    add_call(forest, *child, call);
}

static void step_down(struct lazy_forest *forest, uint32_t node, struct lazy_call call) {
    if (call.level > innermost_level(forest, call.stack)) {
        add_to_child(forest, node, (struct lazy_call){call.stack, call.level - 1});
        return;
    }
    for (uint32_t callee = forest->index->first[call.stack]; callee;
         callee = forest->index->next[callee])
        if (forest->totals[callee].samples)
            add_to_child(forest, node, (struct lazy_call){callee, outermost_level(forest, callee)});
}

static void step_up(struct lazy_forest *forest, uint32_t node, struct lazy_call call) {
    if (stack_is_root(call.stack))
        return;
    if (call.level++ == outermost_level(forest, call.stack)) {
        call.stack = forest->selection->profile->stacks.items[call.stack].parent;
        call.level = innermost_level(forest, call.stack);
    }
    if (call.stack != STACK_WHOLE)
        add_to_child(forest, node, call);
}

static struct lazy_call start_upwards(struct lazy_forest *forest, uint32_t stack, uint32_t level,
                                      struct lazy_origin origin) {
    vec_push(&forest->origins, origin);
    return (struct lazy_call){stack, level, (uint32_t)forest->origins.len - 1};
}

static void expand_root(struct lazy_forest *forest, uint32_t root) {
    if (forest->nodes.items[root].upwards) {
        vec_for_each (selected, &forest->selection->stacks)
            add_to_child(forest, root,
                         start_upwards(forest, selected->stack,
                                       innermost_level(forest, selected->stack),
                                       (struct lazy_origin){selected->amount, selected->amount}));
        return;
    }
    step_down(forest, root, (struct lazy_call){STACK_WHOLE});
    for (uint32_t end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++)
        if (forest->totals[end].samples)
            add_to_child(forest, root, (struct lazy_call){end});
}

static int heavier_first(const void *a, const void *b) {
    const struct lazy_node *one = a, *other = b;
    return amount_order(one->total, other->total) ?: COMPARE(one->key, other->key);
}

const struct lazy_node *lazy_expand(struct lazy_forest *forest, uint32_t number) {
    struct lazy_node node = forest->nodes.items[number];
    if (node.is_expanded)
        return &forest->nodes.items[number];
    node.first_child = (uint32_t)forest->nodes.len;
    if (node.key == KEY_OF_ROOT)
        expand_root(forest, number);
    vec_for_each (call, &node.calls)
        (node.upwards ? step_up : step_down)(forest, number, *call);
    node.child_count = (uint32_t)forest->nodes.len - node.first_child;
    node.is_expanded = true;
    struct lazy_node *children = forest->nodes.items + node.first_child;
    for (size_t i = 0; i < node.child_count; i++)
        *child_slot(forest, children[i].key) = 0;
    qsort(children, node.child_count, sizeof *children, heavier_first);
    forest->nodes.items[number] = node;
    return &forest->nodes.items[number];
}

uint32_t lazy_bottom_up(struct lazy_forest *forest) {
    uint32_t root = add_node(forest, KEY_OF_ROOT, 0, true);
    forest->nodes.items[root].self = forest->nodes.items[root].total = forest->selection->total;
    return root;
}

/* By frame: the outermost level that has the key, or NO_LEVEL. The caller frees them. */
static uint32_t *levels_with_key(const struct lazy_forest *forest, uint32_t key) {
    const struct profile *profile = forest->selection->profile;
    uint32_t *levels = memory_new(profile->frames.len, sizeof *levels);
    for (size_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        levels[i] = NO_LEVEL;
        for (uint32_t level = selection_first_level(forest->selection, frame);
             level < frame->place_count; level++)
            levels[i] = key_at(forest, frame, level) == key ? level : levels[i];
    }
    return levels;
}

uint32_t lazy_callers_and_callees(struct lazy_forest *forest, uint32_t key) {
    const struct profile *profile = forest->selection->profile;
    uint32_t callers = add_node(forest, key, 0, true), callees = add_node(forest, key, 0, false);
    AUTO_FREE uint32_t *levels = levels_with_key(forest, key);
    /* By stack: 1 + the origin of the outermost call of the key in it, or 0. */
    AUTO_FREE uint32_t *outermost = memory_new(profile->stacks.len, sizeof *outermost);
    AUTO_VEC VEC(struct lazy_call) calls = {0};
    for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++) {
        struct recorded_stack step = profile->stacks.items[stack];
        outermost[stack] = outermost[step.parent];
        if (levels[step.frame] == NO_LEVEL || !forest->totals[stack].samples)
            continue;
        if (!outermost[stack]) {
            vec_push(&calls, start_upwards(forest, stack, levels[step.frame],
                                           (struct lazy_origin){.total = forest->totals[stack]}));
            outermost[stack] = (uint32_t)forest->origins.len;
        }
        if (key_of(forest, (struct lazy_call){stack, innermost_level(forest, stack)}) == key)
            amount_add(&forest->origins.items[outermost[stack] - 1].self, self_of(forest, stack));
    }
    vec_for_each (call, &calls) {
        add_call(forest, callers, *call);
        add_call(forest, callees, *call);
    }
    return callers;
}

/* A whole path is a node of the callers' tree, and weighs what that node's children leave of its
 * total. No node beyond one that is lighter than the best path so far can beat that. */
u32_vec lazy_heaviest_path(struct lazy_forest *forest, uint32_t key) {
    uint32_t callers = lazy_callers_and_callees(forest, key), best = 0;
    uint64_t most = 0;
    AUTO_VEC u32_vec pending = {0};
    vec_push(&pending, callers);
    while (pending.len) {
        uint32_t number = pending.items[--pending.len];
        if (forest->nodes.items[number].total.weight <= most)
            continue;
        const struct lazy_node *node = lazy_expand(forest, number);
        uint64_t ending_here = node->total.weight;
        for (uint32_t child = node->first_child + node->child_count; child-- > node->first_child;) {
            ending_here -= forest->nodes.items[child].total.weight;
            vec_push(&pending, child);
        }
        if (ending_here > most) {
            most = ending_here;
            best = number;
        }
    }
    u32_vec path = {0};
    for (; best; best = forest->nodes.items[best].parent)
        vec_push(&path, forest->nodes.items[best].key);
    return path;
}

static bool has_match(const struct lazy_forest *forest, const bool *functions,
                      const struct profile_frame *frame, uint32_t from_level, uint32_t end_level) {
    for (uint32_t level = from_level; level < end_level; level++)
        if (functions[profile_place(forest->selection->profile, frame, level)->function])
            return true;
    return false;
}

/* Of the marked functions, how many are in these frames. */
static size_t count_matches(const struct lazy_forest *forest, const bool *functions,
                            const bool *frames) {
    const struct profile *profile = forest->selection->profile;
    AUTO_FREE bool *is_counted = memory_new(profile->functions.len, sizeof *is_counted);
    size_t count = 0;
    for (size_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        for (uint32_t level = selection_first_level(forest->selection, frame);
             frames[i] && level < frame->place_count; level++) {
            uint32_t function = profile_place(profile, frame, level)->function;
            count += functions[function] && !is_counted[function];
            is_counted[function] = true;
        }
    }
    return count;
}

void lazy_match(const struct lazy_forest *forest, struct lazy_matches *matches) {
    const struct profile *profile = forest->selection->profile;
    const struct recorded_stack *stacks = profile->stacks.items;
    AUTO_FREE bool *is_marked = memory_new(profile->frames.len, sizeof *is_marked);
    AUTO_FREE bool *is_sampled = memory_new(profile->frames.len, sizeof *is_sampled);
    for (size_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        is_marked[i] =
            has_match(forest, matches->functions, frame,
                      selection_first_level(forest->selection, frame), frame->place_count);
    }
    matches->within = memory_new(profile->stacks.len, sizeof *matches->within);
    matches->below = memory_new(profile->stacks.len, sizeof *matches->below);
    for (size_t i = STACK_END_COUNT; i < profile->stacks.len; i++)
        matches->within[i] = matches->within[stacks[i].parent] | is_marked[stacks[i].frame];
    for (size_t i = profile->stacks.len; i-- > STACK_END_COUNT;) {
        if (forest->totals[i].samples) {
            matches->below[stacks[i].parent] |= matches->below[i] | is_marked[stacks[i].frame];
            is_sampled[stacks[i].frame] = true;
        }
    }
    vec_for_each (selected, &forest->selection->stacks)
        if (matches->within[selected->stack])
            amount_add(&matches->amount, selected->amount);
    matches->count = count_matches(forest, matches->functions, is_sampled);
}

bool lazy_holds_match(const struct lazy_forest *forest, const struct lazy_matches *matches,
                      uint32_t number) {
    const struct lazy_node *node = &forest->nodes.items[number];
    vec_for_each (call, &node->calls) {
        uint32_t parent = forest->selection->profile->stacks.items[call->stack].parent;
        if (node->upwards ? matches->within[parent] : matches->below[call->stack])
            return true;
        if (stack_is_root(call->stack))
            continue;
        const struct profile_frame *frame = leaf_of(forest, call->stack);
        if (node->upwards
                ? has_match(forest, matches->functions, frame, call->level, frame->place_count)
                : has_match(forest, matches->functions, frame, innermost_level(forest, call->stack),
                            call->level + 1))
            return true;
    }
    return false;
}

void lazy_matches_free(struct lazy_matches *matches) {
    free(matches->functions);
    free(matches->within);
    free(matches->below);
    *matches = (struct lazy_matches){0};
}
