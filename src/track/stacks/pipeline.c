#include "track/stacks/pipeline.h"

#include "base/clock.h"
#include "recording/raw_stack.h"
#include "track/jit/jit_symbols.h"
#include "track/runtimes/places.h"

void stack_pipeline_open(struct stack_pipeline *pipeline) {
    pipeline->unknown = modules_add(pipeline->modules, MODULE_UNKNOWN, "[unknown]");
    vec_push(&pipeline->walkers, NULL);
}

void stack_pipeline_close(struct stack_pipeline *pipeline) {
    vec_for_each (walker, &pipeline->walkers)
        stack_walker_free(*walker);
    vec_free(&pipeline->walkers);
}

static struct jit_symbols *generated_code_of(const struct process *process) {
    struct jit_symbols *jit = process->anonymous ? process->anonymous->jit : NULL;
    return jit && jit_symbols_have_code(jit) ? jit : NULL;
}

bool stack_pipeline_keeps_to_itself(const struct process *process) {
    return process->runtimes.len || generated_code_of(process);
}

struct sample_stack stack_pipeline_begin(const struct stack_pipeline *pipeline,
                                         struct process *process,
                                         const struct perf_sample *sample) {
    struct sample_stack stack = {
        .sample = sample, .space = &process->space, .jit = generated_code_of(process)};
    struct capture capture;
    /* An exec is over with the first sample whose user side lies in the new program. */
    if (process->is_execing && stack_source_capture(&pipeline->context, sample, &capture))
        process->is_execing = stack.is_of_old_program =
            sample->in_kernel &&
            (!sample->stack.size || !address_space_find(&process->space, capture.pc));
    if (process->runtimes.len && !stack.is_of_old_program)
        stack.runtimes = &process->runtimes;
    vec_for_each (runtime, &process->runtimes)
        (*runtime)->tid = sample->tid;
    return stack;
}

static struct stack_walker *walker_of(struct stack_pipeline *pipeline, size_t thread) {
    struct stack_walker **walker = &pipeline->walkers.items[thread];
    if (!*walker)
        *walker = stack_walker_new(&pipeline->context, pipeline->modules->writer);
    return *walker;
}

struct walked_stack stack_pipeline_walk(struct stack_pipeline *pipeline, size_t thread,
                                        struct sample_stack stack) {
    return stack_walker_walk(walker_of(pipeline, thread), stack);
}

struct sample_stack stack_pipeline_frames(struct stack_pipeline *pipeline, struct process *process,
                                          const struct perf_sample *sample) {
    struct sample_stack stack = stack_pipeline_begin(pipeline, process, sample);
    stack_walker_find_frames(walker_of(pipeline, 0), &stack);
    return stack;
}

static void keep_raw_stack(struct modules *modules, const struct address_space *space,
                           const struct capture *capture, const struct sample *written) {
    struct raw_stack raw = {
        .sample = {.time = written->time, .cpu = written->cpu, .event = written->event},
        .capture = *capture,
    };
    vec_for_each (mapping, &space->mappings)
        vec_push(&raw.mappings,
                 (struct raw_mapping){mapping->start, mapping->end, mapping->offset,
                                      modules_record(modules, tracked(mapping->module))});
    writer_raw_stack(modules->writer, &raw);
    vec_free(&raw.mappings);
}

/* What can be done for a stack that is not whole: later, or for the samples to come. */
static void prepare_better_walks(struct stack_pipeline *pipeline, struct process *process,
                                 const struct sample_stack *stack, struct walk walk,
                                 const struct sample *written) {
    const struct origin_operations *origin = pipeline->context.origin->operations;
    bool keeps = pipeline->keeps_raw_stacks && stack_end_wants_tables(walk.end);
    bool fills = walk.missed_address && origin->fill_holes && process;
    struct capture capture;
    if (!(keeps || fills) || !stack_source_capture(&pipeline->context, stack->sample, &capture))
        return;
    if (keeps)
        keep_raw_stack(pipeline->modules, stack->space, &capture, written);
    if (fills && origin->fill_holes(&process->holes, stack->sample->tid,
                                    capture.registers[capture.arch->sp] + capture.stack.size,
                                    walk.missed_address))
        pipeline->last_hole = clock_now();
}

struct frame stack_pipeline_place(const struct stack_pipeline *pipeline, struct frame frame,
                                  uint64_t time) {
    struct tracked_module *module = frame.module ? tracked(frame.module) : pipeline->unknown;
    /* A JIT may put other code at an address, so its frames are places in a space of their own. */
    if (module->jit)
        frame.offset = jit_symbols_place(module->jit, frame.offset, time);
    frame.module = &module->module;
    return frame;
}

uint32_t stack_pipeline_intern(struct stack_pipeline *pipeline, struct frame frame) {
    struct tracked_module *module = tracked(frame.module);
    bool is_new;
    uint32_t id = writer_frame(pipeline->modules->writer, modules_record(pipeline->modules, module),
                               frame.offset, frame.into_function, &is_new);
    struct origin *origin = pipeline->context.origin;
    if (is_new && (module->module.kind == MODULE_KERNEL || module->module.kind == MODULE_ANONYMOUS))
        origin->operations->name_frame(origin, pipeline->context.kernel, module, frame.offset);
    if (is_new && module->places)
        runtime_places_write(module->places, frame.offset, pipeline->modules->writer,
                             module->recorded_id);
    return id;
}

void stack_pipeline_finish(struct stack_pipeline *pipeline, struct process *process,
                           const struct sample_stack *stack, const struct walked_stack *walked,
                           struct sample *written) {
    prepare_better_walks(pipeline, process, stack, walked->walk, written);
    written->stack = walked->known;
    for (size_t left = walked->pending_count; left--;) {
        const struct pending_frame *pending = &walked->pending[left];
        uint32_t id =
            pending->id != WRITER_NO_ID
                ? pending->id
                : stack_pipeline_intern(pipeline, stack_pipeline_place(pipeline, pending->frame,
                                                                       stack->sample->time));
        written->stack = writer_stack(pipeline->modules->writer, written->stack, id);
    }
}

void stack_pipeline_release(struct stack_pipeline *pipeline) {
    vec_for_each (walker, &pipeline->walkers)
        if (*walker)
            stack_walker_release(*walker);
}

bool stack_pipeline_run(struct stack_pipeline *pipeline, struct process *process,
                        const struct perf_sample *sample, struct sample *written) {
    struct sample_stack stack = stack_pipeline_begin(pipeline, process, sample);
    struct walked_stack walked = stack_pipeline_walk(pipeline, 0, stack);
    stack_pipeline_finish(pipeline, process, &stack, &walked, written);
    stack_pipeline_release(pipeline);
    return !walked.is_own_work;
}

void stack_pipeline_forget(struct stack_pipeline *pipeline) {
    vec_for_each (walker, &pipeline->walkers)
        if (*walker)
            stack_walker_forget(*walker);
}
