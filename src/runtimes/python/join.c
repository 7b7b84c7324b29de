#include "runtimes/python/join.h"

#include "recording/format.h"
#include "runtimes/python/build.h"

#define SHUTTING_DOWN_NAME "[shutting down]"

struct join {
    struct runtime *runtime;
    const struct python_snapshot *snapshot;
    const struct sample_stack *stack;
    size_t next; /* of the snapshot's frames */
    VEC(struct frame) frames;
};

static enum native_role role_of(const struct runtime *runtime, const struct frame *frame) {
    uint64_t address;
    return frame->module == &runtime->module->module && frame_image(frame, &address)
               ? python_build_role(runtime->study, address)
               : NATIVE_OTHER;
}

/* The index of the first frame from `from` on that has the role, or else the number of frames. */
static size_t find_role(const struct runtime *runtime, const struct sample_stack *stack,
                        size_t from, enum native_role role) {
    while (from < stack->walk.count && role_of(runtime, &stack->frames[from]) != role)
        from++;
    return from;
}

bool python_is_evaluating(const struct runtime *runtime, const struct sample_stack *stack) {
    return find_role(runtime, stack, 0, NATIVE_EVALUATOR) < stack->walk.count;
}

static struct frame named_frame(struct runtime *runtime, const char *name) {
    return runtime_frame(runtime, (struct runtime_place){.name = name});
}

static struct frame frame_in(struct runtime *runtime, struct python_code *code, uint32_t offset) {
    const struct python_build *build = runtime->study;
    bool is_new;
    struct map_entry *place = map_insert(&code->places, offset, &is_new);
    if (is_new) {
        struct span table = {.data = code->lines, .size = code->lines_size};
        uint32_t first_line = code->header.first_line;
        struct runtime_place found = {
            .name = code->name,
            .file = code->file,
            .line = python_line(build->layout.minor, table, first_line, offset),
            .declared_line = first_line,
        };
        place->value = runtime_frame(runtime, found).offset;
    }
    return (struct frame){.module = &runtime->functions->module, .offset = place->value};
}

static bool has_calls_left(const struct join *join) {
    return join->next < join->snapshot->count;
}

/* The outermost frame of the next call of the evaluator. */
static const struct snapshot_frame *end_of_call(const struct join *join) {
    size_t end = join->next;
    while (!join->snapshot->frames[end].call && end + 1 < join->snapshot->count)
        end++;
    return &join->snapshot->frames[end];
}

static void add_call(struct join *join) {
    for (const struct snapshot_frame *end = end_of_call(join), *frame = NULL; frame != end;) {
        frame = &join->snapshot->frames[join->next++];
        if (frame->code)
            vec_push(&join->frames, frame_in(join->runtime, frame->code, frame->offset));
    }
}

/* Whether a native frame is the call that has `address` on the C stack. Where the addresses do not
 * tell, the evaluator's frames are taken in turn. */
static bool is_call(const struct join *join, size_t index, uint64_t address) {
    const struct frame *frame = &join->stack->frames[index];
    uint64_t end = index + 1 < join->stack->walk.count ? frame[1].sp : 0;
    if (address > CALL_AT_UNKNOWN_ADDRESS && frame->sp && end)
        return address >= frame->sp && address < end;
    return role_of(join->runtime, frame) == NATIVE_EVALUATOR;
}

/* Up to 3.10: an evaluator that is the leaf may have yet to take up its frame, or be done with it.
 * Returns the index of the first native frame that can have one. */
static size_t first_candidate(const struct join *join) {
    const struct sample_stack *stack = join->stack;
    if (join->snapshot->frames[0].call != CALL_AT_UNKNOWN_ADDRESS)
        return 0;
    size_t first = find_role(join->runtime, stack, 0, NATIVE_EVALUATOR), evaluators = 0;
    for (size_t i = first; i < stack->walk.count; i++)
        evaluators += role_of(join->runtime, &stack->frames[i]) == NATIVE_EVALUATOR;
    bool is_leaf = first == 0 || (stack->frames[first - 1].module &&
                                  stack->frames[first - 1].module->kind == MODULE_KERNEL);
    return is_leaf && evaluators > join->snapshot->count ? first + 1 : 0;
}

static void add_python_frames(struct runtime *runtime, const struct python_snapshot *snapshot,
                              struct sample_stack *stack) {
    struct join join = {.runtime = runtime, .snapshot = snapshot, .stack = stack};
    size_t first = first_candidate(&join), last_call = 0;
    for (size_t i = first; i < stack->walk.count; i++)
        if (role_of(runtime, &stack->frames[i]) == NATIVE_EVALUATOR)
            last_call = i;
    uint64_t address = end_of_call(&join)->call;
    for (size_t i = 0; i < stack->walk.count; i++) {
        vec_push(&join.frames, stack->frames[i]);
        if (i >= first && has_calls_left(&join) && is_call(&join, i, address)) {
            add_call(&join);
            address = has_calls_left(&join) ? end_of_call(&join)->call : 0;
        }
        /* A compiler may have made a copy of the evaluator, which has no known address. */
        while (i == last_call && i && address == CALL_AT_UNKNOWN_ADDRESS &&
               stack->walk.end == STACK_WHOLE && has_calls_left(&join))
            add_call(&join);
    }
    /* The others are callers of what the native walk reached, or of the coroutine that it was in.
     */
    while (has_calls_left(&join))
        add_call(&join);
    stack->walk.count = 0;
    stack_insert_frames(stack, 0, join.frames.items, join.frames.len);
    vec_free(&join.frames);
    if (snapshot->is_cut)
        stack->walk.end = STACK_TOO_DEEP;
}

/* Puts a frame above the outermost function of that role that the same Python frame has called. */
static void label_role(struct runtime *runtime, struct sample_stack *stack, enum native_role role,
                       const char *name) {
    size_t outermost = find_role(runtime, stack, 0, role);
    if (outermost == stack->walk.count)
        return;
    size_t evaluator = find_role(runtime, stack, outermost, NATIVE_EVALUATOR);
    for (size_t i = outermost; i < evaluator; i++)
        outermost = role_of(runtime, &stack->frames[i]) == role ? i : outermost;
    struct frame label = named_frame(runtime, name);
    stack_insert_frames(stack, outermost + 1, &label, 1);
}

void python_join(struct runtime *runtime, const struct python_snapshot *snapshot,
                 struct sample_stack *stack) {
    label_role(runtime, stack, NATIVE_COMPILER, COMPILING_NAME);
    label_role(runtime, stack, NATIVE_FINALIZER, SHUTTING_DOWN_NAME);
    if (snapshot && snapshot->is_collecting)
        label_role(runtime, stack, NATIVE_COLLECTOR, GARBAGE_COLLECTION_NAME);
    if (snapshot) {
        add_python_frames(runtime, snapshot, stack);
        return;
    }
    size_t evaluator = find_role(runtime, stack, 0, NATIVE_EVALUATOR);
    if (evaluator == stack->walk.count)
        return;
    struct frame unseen = named_frame(runtime, PYTHON_UNSEEN_NAME);
    stack_insert_frames(stack, evaluator + 1, &unseen, 1);
    stack->walk.end = STACK_FRAMES_UNSEEN;
}
