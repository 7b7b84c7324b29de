#include "track/stacks/walker.h"

#include "base/arena.h"
#include "recording/format.h"

enum {
    RECENT_STACKS = 8
};

/* In the order in which they run. */
static stack_pass *const passes[] = {
    skid_pass,
    own_work_pass,
    runtimes_pass,
};

struct known_frame {
    const struct module *module;
    uint64_t offset;
    uint32_t stack; /* the id of the stack that ends with this frame */
};

/* A thread's next stack mostly begins as its last did, and that part needs no look-up. */
struct recent_stack {
    enum stack_end root;
    VEC(struct known_frame) frames; /* from the root */
};

struct stack_walker {
    const struct stack_context *context;
    const struct writer *writer;
    struct rule_cache *rules;
    struct frame *frames;
    struct arena arena;
    struct recent_stack recent[RECENT_STACKS]; /* by the low bits of the tid */
};

struct stack_walker *stack_walker_new(const struct stack_context *context,
                                      const struct writer *writer) {
    struct stack_walker *walker = memory_new(1, sizeof *walker);
    *walker = (struct stack_walker){
        .context = context,
        .writer = writer,
        .rules = rule_cache_new(),
        .frames = memory_resize(NULL, STACK_DEPTH_LIMIT, sizeof(struct frame)),
    };
    return walker;
}

void stack_walker_free(struct stack_walker *walker) {
    if (!walker)
        return;
    for (size_t i = 0; i < RECENT_STACKS; i++)
        vec_free(&walker->recent[i].frames);
    rule_cache_free(walker->rules);
    free(walker->frames);
    arena_free(&walker->arena);
    free(walker);
}

/* A JIT's frame has yet to get its place; see jit_symbols.h. */
static uint32_t find_frame(const struct stack_walker *walker, const struct frame *frame) {
    if (!frame->module || tracked(frame->module)->jit)
        return WRITER_NO_ID;
    return writer_find_frame(walker->writer, tracked(frame->module)->recorded_id, frame->offset);
}

/* Cuts `recent` down to the frames, from the root, that it shares with the walk. */
static void keep_shared(struct recent_stack *recent, const struct frame *frames, struct walk walk) {
    size_t depth = 0;
    for (; recent->root == walk.end && depth < walk.count && depth < recent->frames.len; depth++) {
        const struct frame *frame = &frames[walk.count - 1 - depth];
        const struct known_frame *known = &recent->frames.items[depth];
        if (known->offset != frame->offset || known->module != frame->module)
            break;
    }
    recent->root = walk.end;
    recent->frames.len = depth;
}

static struct walked_stack look_up(struct stack_walker *walker, struct walk walk,
                                   struct recent_stack *recent) {
    const struct frame *frames = walker->frames;
    keep_shared(recent, frames, walk);
    uint32_t known = recent->frames.len ? vec_last(&recent->frames)->stack : walk.end;
    size_t left = walk.count - recent->frames.len;
    for (const struct frame *frame = frames; frame < frames + left; frame++)
        if (frame->module)
            writer_prefetch_frame(walker->writer, tracked(frame->module)->recorded_id,
                                  frame->offset);
    for (; left; left--) {
        const struct frame *frame = &frames[left - 1];
        uint32_t id = find_frame(walker, frame);
        uint32_t stack = id == WRITER_NO_ID ? id : writer_find_stack(walker->writer, known, id);
        if (stack == WRITER_NO_ID)
            break;
        known = stack;
        vec_push(&recent->frames, (struct known_frame){frame->module, frame->offset, stack});
    }
    struct pending_frame *pending = left ? arena_new(&walker->arena, left * sizeof *pending) : NULL;
    for (size_t i = 0; i < left; i++)
        pending[i] = (struct pending_frame){frames[i], find_frame(walker, &frames[i])};
    return (struct walked_stack){
        .walk = walk, .known = known, .pending = pending, .pending_count = left};
}

void stack_walker_find_frames(struct stack_walker *walker, struct sample_stack *stack) {
    stack->rules = walker->rules;
    stack->frames = walker->frames;
    stack_source_walk(walker->context, stack);
    for (size_t i = 0; i < ARRAY_LEN(passes); i++)
        passes[i](walker->context, stack);
}

struct walked_stack stack_walker_walk(struct stack_walker *walker, struct sample_stack stack) {
    stack_walker_find_frames(walker, &stack);
    struct walked_stack walked =
        look_up(walker, stack.walk, &walker->recent[stack.sample->tid % RECENT_STACKS]);
    walked.is_own_work = stack.is_own_work;
    return walked;
}

void stack_walker_release(struct stack_walker *walker) {
    arena_free(&walker->arena);
}

void stack_walker_forget(struct stack_walker *walker) {
    for (size_t i = 0; i < RECENT_STACKS; i++)
        walker->recent[i].frames.len = 0;
}
