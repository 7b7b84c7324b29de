#include "profile/call_walk.h"

#include "base/side_by_side.h"
#include "base/text.h"

enum {
    NODE_ALLOWANCE = 4 * 1000 * 1000,
    NODES_PER_BYTE = 8,
    STEPS_PER_NODE = 20,
    LOOK_AHEAD = 8,
    FRAMES_AHEAD = 4, /* of one entry */
};

uint64_t tree_node_limit(const struct profile *profile) {
    uint64_t limit = NODE_ALLOWANCE + NODES_PER_BYTE * profile->file_bytes;
    return limit < TREE_NODE_LIMIT ? limit : TREE_NODE_LIMIT;
}

struct error *tree_check_size(uint64_t node_limit, uint64_t nodes, uint64_t steps) {
    if (nodes <= node_limit && steps <= STEPS_PER_NODE * node_limit)
        return NULL;
    return error_hint(error_new("the call tree is too large: the limit for this input is %s nodes",
                                text_count(node_limit).text),
                      "--no-inline, or a filter such as --time or --focus");
}

/* By stack: where its own entries start when each stack comes right after all that it calls. As
 * callers have lower numbers than callees, one pass down and one up do it. The caller frees them.
 */
static uint32_t *find_positions(const struct profile *profile, const stack_amount_vec *entries) {
    const struct recorded_stack *stacks = profile->stacks.items;
    uint32_t *at = memory_new(profile->stacks.len, sizeof *at), after_roots = 0;
    vec_for_each (entry, entries)
        at[entry->stack]++;
    for (size_t stack = profile->stacks.len; stack-- > STACK_END_COUNT;)
        at[stacks[stack].parent] += at[stack];
    for (uint32_t stack = 0; stack < profile->stacks.len; stack++) {
        uint32_t *next = stack_is_root(stack) ? &after_roots : &at[stacks[stack].parent];
        uint32_t count = at[stack];
        at[stack] = *next;
        *next += count;
    }
    return at;
}

/* By owner: where its entries start. The caller frees them. */
static u32_vec find_owner_starts(const stack_amount_vec *entries) {
    u32_vec starts = {0};
    vec_for_each (entry, entries) {
        if (entry->owner >= starts.len)
            vec_resize(&starts, (size_t)entry->owner + 1);
        starts.items[entry->owner]++;
    }
    uint32_t total = 0;
    vec_for_each (start, &starts) {
        total += *start;
        *start = total - *start;
    }
    return starts;
}

stack_amount_vec stacks_in_call_order(const struct profile *profile,
                                      const stack_amount_vec *entries) {
    AUTO_FREE uint32_t *positions = find_positions(profile, entries);
    AUTO_FREE uint32_t *order = memory_new(entries->len, sizeof *order);
    for (uint32_t i = 0; i < entries->len; i++)
        order[positions[entries->items[i].stack]++] = i;
    free(TAKE(positions));
    AUTO_VEC u32_vec starts = find_owner_starts(entries);
    stack_amount_vec sorted = {.items = memory_new(entries->len, sizeof *sorted.items),
                               .len = entries->len,
                               .cap = entries->len};
    for (size_t i = 0; i < entries->len; i++) {
        if (i + 2 * LOOK_AHEAD < entries->len)
            __builtin_prefetch(&entries->items[order[i + 2 * LOOK_AHEAD]]);
        const struct stack_amount *entry = &entries->items[order[i]];
        sorted.items[starts.items[entry->owner]++] = *entry;
    }
    return sorted;
}

struct keyed_place {
    uint32_t key, place;
};

/* Most frames have one place, and then a step reads nothing but its item in `frames`. */
#define HAS_INLINED_CALLS (UINT32_C(1) << 31)

struct walker {
    const struct call_walk *walk;
    const struct profile *profile;
    struct call_visitor visitor;
    struct keyed_place *frames; /* the outermost place, with HAS_INLINED_CALLS */
    uint32_t *place_keys;
    uint32_t *times_on_path; /* by key */
    VEC(struct call) path;
    u32_vec stacks;  /* those of the path, ascending */
    u32_vec pending; /* stacks to enter, the outermost last */
    uint64_t steps;
};

static void walker_free(struct walker *walker) {
    free(walker->frames);
    free(walker->place_keys);
    free(walker->times_on_path);
    vec_free(&walker->path);
    vec_free(&walker->stacks);
    vec_free(&walker->pending);
}

static void find_keys(struct walker *walker) {
    const struct call_walk *walk = walker->walk;
    const struct profile *profile = walker->profile;
    walker->place_keys = memory_new(profile->places.len, sizeof *walker->place_keys);
    for (uint32_t place = 0; place < profile->places.len; place++) {
        uint32_t key = walk->code->place_key(profile, place);
        walker->place_keys[place] = walk->keys ? walk->keys[key] : key;
    }
    walker->frames = memory_new(profile->frames.len, sizeof *walker->frames);
    for (size_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        uint32_t place = profile->chains.items[frame->first_place + frame->place_count - 1];
        bool has_more = walk->selection->inlines && frame->place_count > 1;
        walker->frames[i] = (struct keyed_place){
            .key = walker->place_keys[place], .place = place | (has_more ? HAS_INLINED_CALLS : 0)};
    }
    size_t key_count = walk->keys ? walk->key_count : walk->code->key_count(profile);
    walker->times_on_path = memory_new(key_count, sizeof *walker->times_on_path);
}

static inline void enter(struct walker *walker, enum node_kind kind, struct keyed_place at,
                         uint32_t stack, bool inlined) {
    vec_reserve(&walker->path, 1);
    struct call *call = &walker->path.items[walker->path.len++];
    *call = (struct call){.key = at.key,
                          .place = at.place,
                          .stack = stack,
                          .kind = (uint8_t)kind,
                          .inlined = inlined,
                          .is_outermost = kind == NODE_CODE && !walker->times_on_path[at.key]++};
    if (walker->visitor.enter)
        walker->visitor.enter(walker->visitor.context, call);
}

static inline void leave(struct walker *walker) {
    struct call *call = &walker->path.items[--walker->path.len];
    if (call->kind == NODE_CODE)
        walker->times_on_path[call->key]--;
    amount_add(&call[-1].total, call->total);
    if (walker->visitor.leave)
        walker->visitor.leave(walker->visitor.context, call);
}

static inline void enter_place(struct walker *walker, struct keyed_place at, uint32_t stack,
                               bool inlined) {
    bool is_coarse = walker->walk->code->coarse;
    const struct call *caller = vec_last(&walker->path);
    walker->steps++;
    if (!is_coarse || caller->kind != NODE_CODE || caller->key != at.key)
        enter(walker, at.key == TRUNCATED_KEY ? NODE_TRUNCATED : NODE_CODE, at, stack,
              inlined && !is_coarse);
}

static inline void enter_stack(struct walker *walker, uint32_t stack) {
    const struct profile *profile = walker->profile;
    vec_push(&walker->stacks, stack);
    if (stack_is_root(stack)) {
        if (stack != STACK_WHOLE)
            enter(walker, NODE_TRUNCATED, (struct keyed_place){.key = TRUNCATED_KEY}, stack, false);
        return;
    }
    struct keyed_place at = walker->frames[profile->stacks.items[stack].frame];
    bool has_more = at.place & HAS_INLINED_CALLS;
    at.place &= ~HAS_INLINED_CALLS;
    enter_place(walker, at, stack, false);
    const struct profile_frame *frame = profile_leaf(profile, stack);
    for (uint32_t level = has_more ? frame->place_count - 1 : 0; level-- > 0;) {
        uint32_t place = profile->chains.items[frame->first_place + level];
        enter_place(walker, (struct keyed_place){.key = walker->place_keys[place], .place = place},
                    stack, true);
    }
}

/* Leaves the calls of all but the first `count` stacks of the path. */
static inline void leave_stacks(struct walker *walker, size_t count) {
    if (count == walker->stacks.len)
        return;
    uint32_t first = walker->stacks.items[count];
    walker->stacks.len = count;
    while (vec_last(&walker->path)->kind > NODE_OWNER && vec_last(&walker->path)->stack >= first)
        leave(walker);
}

/* Finds the callers that `stack` shares with the path, by stepping back in whichever of the two is
 * at the higher number. Gives their count, and puts the others in `pending`. */
static inline size_t find_shared(struct walker *walker, uint32_t stack) {
    const uint32_t *path = walker->stacks.items;
    for (size_t shared = walker->stacks.len;;) {
        while (shared && path[shared - 1] > stack)
            shared--;
        if (shared && path[shared - 1] == stack)
            return shared;
        vec_push(&walker->pending, stack);
        if (stack_is_root(stack))
            return 0;
        stack = walker->profile->stacks.items[stack].parent;
    }
}

/* Entries lie anywhere among the stacks, but the callers that are new to the path mostly have the
 * numbers just below an entry's own. */
static inline void fetch_ahead(const struct walker *walker, const struct stack_amount *entry) {
    const stack_amount_vec *entries = walker->walk->entries;
    if (entries->items + entries->len - entry <= 2 * LOOK_AHEAD)
        return;
    const struct recorded_stack *stacks = walker->profile->stacks.items;
    uint32_t far = entry[2 * LOOK_AHEAD].stack, near = entry[LOOK_AHEAD].stack;
    if (far < 2 * FRAMES_AHEAD || near < 2 * FRAMES_AHEAD)
        return;
    __builtin_prefetch(&stacks[far]);
    __builtin_prefetch(&stacks[far - 2 * FRAMES_AHEAD]);
    for (uint32_t back = 0; back < FRAMES_AHEAD; back++)
        __builtin_prefetch(&walker->frames[stacks[near - back].frame]);
    __asm__ volatile(""); /* see map_prefetch */
}

static void leave_all(struct walker *walker) {
    walker->stacks.len = 0;
    while (walker->path.len > 1)
        leave(walker);
}

struct error *call_walk(const struct call_walk *walk, const struct call_visitor *visitor) {
    AUTO(walker_free)
    struct walker walker = {.walk = walk, .profile = walk->selection->profile, .visitor = *visitor};
    find_keys(&walker);
    vec_push(&walker.path, (struct call){.kind = NODE_ROOT});
    uint64_t limit = tree_node_limit(walker.profile);
    vec_for_each (entry, walk->entries) {
        fetch_ahead(&walker, entry);
        if (walk->has_owners &&
            (entry == walk->entries->items || entry->owner != entry[-1].owner)) {
            leave_all(&walker);
            enter(&walker, NODE_OWNER, (struct keyed_place){.key = entry->owner}, 0, false);
        }
        leave_stacks(&walker, find_shared(&walker, entry->stack));
        while (walker.pending.len && walker.path.len <= limit)
            enter_stack(&walker, walker.pending.items[--walker.pending.len]);
        if (walker.path.len > limit || walker.steps > STEPS_PER_NODE * limit)
            break;
        struct call *leaf = vec_last(&walker.path);
        amount_add(&leaf->self, entry->amount);
        amount_add(&leaf->total, entry->amount);
        if (visitor->sample)
            visitor->sample(visitor->context, leaf, entry);
    }
    struct error *err = tree_check_size(limit, walker.path.len, walker.steps);
    leave_all(&walker);
    return err;
}

struct halves {
    const struct call_walk *walk;
    size_t first_count;
    void (*leave)(void *context, const struct call *call);
    void (*finish)(void *context);
    void *const *contexts;
    struct error *errors[2];
};

static void walk_half(void *context, size_t side) {
    struct halves *halves = context;
    struct call_walk walk = *halves->walk;
    stack_amount_vec entries = *walk.entries;
    entries.len = side ? entries.len - halves->first_count : halves->first_count;
    if (!entries.len)
        return;
    entries.items += side ? halves->first_count : 0;
    walk.entries = &entries;
    halves->errors[side] = call_walk(
        &walk, &(struct call_visitor){.leave = halves->leave, .context = halves->contexts[side]});
    if (halves->finish)
        halves->finish(halves->contexts[side]);
}

struct error *call_walk_halves(const struct call_walk *walk,
                               void (*on_leaving)(void *context, const struct call *call),
                               void (*finish)(void *context), void *const contexts[2]) {
    bool is_large = walk->entries->len > STACKS_WORTH_A_THREAD;
    struct halves halves = {.walk = walk,
                            .first_count = walk->entries->len / (is_large ? 2 : 1),
                            .leave = on_leaving,
                            .finish = finish,
                            .contexts = contexts};
    side_by_side(is_large, walk_half, &halves);
    error_free(halves.errors[0] ? halves.errors[1] : NULL);
    return halves.errors[0] ?: halves.errors[1];
}
