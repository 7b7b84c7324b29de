/* One sample's stack on its way through the pipeline; see pipeline.h. */
#pragma once

#include "track/kernel/kernel_code.h"
#include "track/origin.h"
#include "track/process/processes.h"
#include "unwind/unwind.h"

/* What sources and passes may read. Nothing changes it while they run, on any thread. */
struct stack_context {
    const struct arch *kernel_arch;
    struct origin *origin;
    struct kernel_code *kernel;
    bool has_own_work; /* the heap library runs within the processes */
};

struct sample_stack {
    const struct perf_sample *sample;
    const struct address_space *space; /* of its process, at its time */
    /* The sample came during an exec, and its registers are those of a program that is gone. */
    bool is_of_old_program;
    /* Those of its process, or NULL if it has none. With any, the tracker's thread walks it. */
    const runtime_vec *runtimes;
    struct jit_symbols *jit; /* likewise, if its JIT has told of its code */
    struct rule_cache *rules;
    struct frame *frames; /* leaf first, with room for STACK_DEPTH_LIMIT */
    struct walk walk;
    bool is_own_work; /* the thread was working for Scorch */
};

/* The source: fills in `frames` and `walk`, from the kernel's chain and the copy of the stack. */
void stack_source_walk(const struct stack_context *context, struct sample_stack *stack);
/* The user side of a sample as the unwinder takes it. False if the sample has no registers. */
bool stack_source_capture(const struct stack_context *context, const struct perf_sample *sample,
                          struct capture *capture);

/* A pass may change, add and remove frames. Each is a row of `passes` in walker.c. */
typedef void stack_pass(const struct stack_context *context, struct sample_stack *stack);

/* Makes the instruction that a precise event named the leaf of a chain that began elsewhere. */
stack_pass skid_pass;
/* Removes the heap library's frames, and sets `is_own_work`. */
stack_pass own_work_pass;
/* For each module that is mapped, so that the pass knows the library. */
void own_work_recognise(struct tracked_module *module);
/* Lets each runtime add its frames. */
stack_pass runtimes_pass;
/* For `struct unwind_hook`, whose context is the sample's stack. */
enum hook_result runtimes_step(void *context, struct walker *walker, struct hook_frames *frames);
