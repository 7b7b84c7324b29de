#include "track/runtimes/runtime.h"

#include "image/symbols.h"
#include "recording/format.h"
#include "track/runtimes/finder.h"
#include "track/runtimes/places.h"
#include "track/runtimes/snapshots.h"

struct frame runtime_frame(struct runtime *runtime, struct runtime_place place) {
    return (struct frame){.module = &runtime->functions->module,
                          .offset = runtime_places_add(runtime->functions->places, place)};
}

bool runtime_read(const struct runtime *runtime, uint64_t address, void *bytes, size_t size) {
    const struct origin_operations *origin = runtime->modules->origin->operations;
    /* Either thread may have ended before the process. */
    uint32_t pid = runtime->process->pid;
    return origin->read_memory(runtime->tid, address, bytes, size) == size ||
           (runtime->tid != pid && origin->read_memory(pid, address, bytes, size) == size);
}

uint64_t runtime_symbol(const struct runtime *runtime, const char *name) {
    const struct image *image = runtime->module->module.image;
    struct image_symbol symbol;
    return image && image_find_symbol(image, name, &symbol) ? symbol.address + runtime->bias : 0;
}

void runtime_name_thread(const struct runtime *runtime, uint32_t tid, const char *name) {
    struct thread *thread = map_pointer(&runtime->process->threads, tid);
    if (thread)
        thread_name_by_runtime(thread, name);
}

struct snapshots *runtime_snapshots(const struct runtime *runtime) {
    return runtime->finder->snapshots;
}

bool runtimes_take_snapshots(const struct process *process) {
    const struct snapshots *snapshots =
        process->runtimes.len ? runtime_snapshots(process->runtimes.items[0]) : NULL;
    return snapshots && snapshots_are_watching(snapshots, process->pid);
}

const char *runtimes_lock_name(const struct process *process, uint64_t futex) {
    vec_for_each (item, &process->runtimes) {
        const char *name = (*item)->type->lock_name ? (*item)->type->lock_name(*item, futex) : NULL;
        if (name)
            return name;
    }
    return NULL;
}

void runtime_note_with_code(struct runtime *runtime, struct note note) {
    if (runtime_places_is_first_note(runtime->functions->places, note.text))
        writer_note(runtime->modules->writer, &note);
}

void runtime_note(struct runtime *runtime, const char *text, const char *hint) {
    runtime_note_with_code(runtime,
                           (struct note){.code = "runtime-not-read", .text = text, .hint = hint});
}

enum hook_result runtimes_step(void *context, struct walker *walker, struct hook_frames *frames) {
    const struct sample_stack *stack = context;
    vec_for_each (item, stack->runtimes) {
        struct runtime *runtime = *item;
        enum hook_result result = runtime->type->step
                                      ? runtime->type->step(runtime, stack->sample, walker, frames)
                                      : HOOK_DECLINED;
        if (result != HOOK_DECLINED)
            return result;
    }
    return HOOK_DECLINED;
}

void runtimes_pass(const struct stack_context *context, struct sample_stack *stack) {
    for (size_t i = 0; stack->runtimes && i < stack->runtimes->len; i++) {
        struct runtime *runtime = stack->runtimes->items[i];
        if (runtime->type->finish_stack)
            runtime->type->finish_stack(runtime, stack);
    }
}

void stack_insert_frames(struct sample_stack *stack, size_t index, const struct frame *frames,
                         size_t count) {
    size_t room = STACK_DEPTH_LIMIT - index, after = stack->walk.count - index;
    if (count + after > room) {
        count = count < room ? count : room;
        after = room - count;
        stack->walk.end = STACK_TOO_DEEP;
    }
    if (!count)
        return;
    memmove(stack->frames + index + count, stack->frames + index, after * sizeof *frames);
    memcpy(stack->frames + index, frames, count * sizeof *frames);
    stack->walk.count = index + count + after;
}
