/* From a sample to the id of its stack in the recording. Every sample goes the same way:
 *
 *   begin    the tracker's thread notes what it needs of the process
 *   walk     any thread runs the source and the passes; see walker.h
 *   finish   the tracker's thread places generated code, and interns the frames that are new
 *
 * batch.h shares the walks of many samples among threads. */
#pragma once

#include "track/process/processes.h"
#include "track/stacks/walker.h"

struct stack_pipeline {
    struct stack_context context;
    struct modules *modules;
    struct tracked_module *unknown;     /* for addresses in no mapping */
    bool keeps_raw_stacks;              /* of samples that lacked unwind tables */
    uint64_t last_hole;                 /* when one was last filled; see holes.h */
    VEC(struct stack_walker *) walkers; /* by thread; NULL until it is needed */
};

/* `pipeline` has its context, its modules and `keeps_raw_stacks`, and must not move afterwards. */
void stack_pipeline_open(struct stack_pipeline *pipeline);
void stack_pipeline_close(struct stack_pipeline *pipeline);

struct sample_stack stack_pipeline_begin(const struct stack_pipeline *pipeline,
                                         struct process *process, const struct perf_sample *sample);
/* `thread` is less than the number of `walkers`, and no two calls at one time have the same. */
struct walked_stack stack_pipeline_walk(struct stack_pipeline *pipeline, size_t thread,
                                        struct sample_stack stack);
/* `written` is what the recording will hold of the sample, and gets the stack. `process` is NULL if
 * it is no longer known. */
void stack_pipeline_finish(struct stack_pipeline *pipeline, struct process *process,
                           const struct sample_stack *stack, const struct walked_stack *walked,
                           struct sample *written);
/* Once all that were walked are finished. */
void stack_pipeline_release(struct stack_pipeline *pipeline);

/* All of those for one sample. False if it is of Scorch's own work. */
bool stack_pipeline_run(struct stack_pipeline *pipeline, struct process *process,
                        const struct perf_sample *sample, struct sample *written);

/* For a probe that keeps frames beyond one recording, and so interns them itself. The frames last
 * until the next walk. */
struct sample_stack stack_pipeline_frames(struct stack_pipeline *pipeline, struct process *process,
                                          const struct perf_sample *sample);
/* A frame as the recording has it: with a module, and in generated code with the place of that
 * time.
 */
struct frame stack_pipeline_place(const struct stack_pipeline *pipeline, struct frame frame,
                                  uint64_t time);
/* The id of such a frame. */
uint32_t stack_pipeline_intern(struct stack_pipeline *pipeline, struct frame frame);

/* For a new recording, and before modules are let go. */
void stack_pipeline_forget(struct stack_pipeline *pipeline);

/* Whether only the tracker's thread may walk the stacks of that process. */
bool stack_pipeline_keeps_to_itself(const struct process *process);
