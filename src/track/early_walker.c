#include "track/early_walker.h"

#include "base/arena.h"
#include "recording/format.h"

struct early_walker {
    const struct sample_stacks *stacks;
    const struct writer *writer;
    struct rule_cache *rules;
    struct frame *frames;
    struct arena arena;
};

struct early_walker *early_walker_new(const struct sample_stacks *stacks,
                                      const struct writer *writer) {
    struct early_walker *walker = memory_new(1, sizeof *walker);
    *walker = (struct early_walker){stacks, writer, rule_cache_new(),
                                    memory_resize(NULL, STACK_DEPTH_LIMIT, sizeof(struct frame))};
    return walker;
}

void early_walker_free(struct early_walker *walker) {
    if (!walker)
        return;
    rule_cache_free(walker->rules);
    free(walker->frames);
    arena_free(&walker->arena);
    free(walker);
}

/* A JIT's frame has yet to get its place. */
static uint32_t find_frame(const struct early_walker *walker, const struct frame *frame) {
    if (!frame->module || frame->module->kind == MODULE_ANONYMOUS)
        return WRITER_NO_ID;
    return writer_find_frame(walker->writer, tracked(frame->module)->recorded_id, frame->offset);
}

struct early_stack early_walker_walk(struct early_walker *walker, const struct address_space *space,
                                     const struct perf_sample *sample) {
    struct early_stack early = {0};
    const struct frame *frames = walker->frames;
    early.walk = sample_stacks_walk(walker->stacks, space, sample, walker->rules, walker->frames,
                                    &early.copied_end);
    for (size_t i = 0; i < early.walk.count; i++)
        if (frames[i].module)
            writer_prefetch_frame(walker->writer, tracked(frames[i].module)->recorded_id,
                                  frames[i].offset);
    early.known = early.walk.end;
    for (early.new_count = early.walk.count; early.new_count; early.new_count--) {
        uint32_t frame = find_frame(walker, &frames[early.new_count - 1]);
        uint32_t stack =
            frame == WRITER_NO_ID ? frame : writer_find_stack(walker->writer, early.known, frame);
        if (stack == WRITER_NO_ID)
            break;
        early.known = stack;
    }
    if (early.new_count)
        early.new_frames = arena_new(&walker->arena, early.new_count * sizeof *early.new_frames);
    for (size_t i = 0; i < early.new_count; i++)
        early.new_frames[i] = (struct early_frame){frames[i], find_frame(walker, &frames[i])};
    return early;
}

void early_walker_clear(struct early_walker *walker) {
    arena_free(&walker->arena);
}
