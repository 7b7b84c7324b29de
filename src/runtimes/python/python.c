#include "runtimes/python/python.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtimes/python/build.h"
#include "runtimes/python/join.h"
#include "runtimes/python/remote.h"
#include "runtimes/python/threads.h"
#include "runtimes/python/trampolines.h"

enum {
    FIRST_WITH_TRAMPOLINES = 12,
    INTERPRETER_LIMIT = 64, /* whose GIL is looked for */
};

struct python_process {
    trampoline_map trampolines;
    u64_vec gils;             /* those that have been found */
    uint64_t next_gil_search; /* see name_lock */
    bool is_forbidden;
};

static bool claims(const struct image *image, const char *path) {
    return python_build_is_in(image);
}

/* Only the index of its unwind tables changes in the image. */
static void *study(const struct image *image) {
    return python_build_study((struct image *)image);
}

static void forget(void *build) {
    python_build_free(build);
}

static struct python_facts facts_of(const struct runtime *runtime) {
    const struct python_build *build = runtime->study;
    return (struct python_facts){.runtime = runtime->bias + build->runtime,
                                 .layout = build->layout};
}

static void *open_python(struct runtime *runtime, const struct runtime *parent) {
    const struct python_build *build = runtime->study;
    if (!runtime_snapshots(runtime))
        return NULL;
    if (!build->obstacle) {
        struct snapshot_target target = {.type = &python_snapshots};
        struct python_facts facts = facts_of(runtime);
        memcpy(target.facts, &facts, sizeof facts);
        snapshots_watch(runtime_snapshots(runtime), runtime->process->pid, target);
    }
    return memory_new(1, sizeof(struct python_process));
}

static void close_python(struct runtime *runtime) {
    struct python_process *process = runtime->state;
    snapshots_unwatch(runtime_snapshots(runtime), runtime->process->pid);
    map_free(&process->trampolines);
    vec_free(&process->gils);
    free(process);
}

static enum hook_result step(struct runtime *runtime, const struct perf_sample *sample,
                             struct walker *walker, struct hook_frames *frames) {
    const struct python_build *build = runtime->study;
    struct python_process *process = runtime->state;
    bool is_unread = build->obstacle || process->is_forbidden;
    return is_unread || build->layout.minor >= FIRST_WITH_TRAMPOLINES
               ? trampolines_step(&process->trampolines, runtime, walker, is_unread ? frames : NULL)
               : HOOK_DECLINED;
}

/* A program that only embeds Python keeps the name of its main thread. */
static bool is_python_itself(const struct process *process) {
    const char *slash = process->program ? strrchr(process->program, '/') : NULL;
    return slash && text_starts_with(slash + 1, "python");
}

static void finish_stack(struct runtime *runtime, struct sample_stack *stack) {
    const struct python_build *build = runtime->study;
    const struct perf_sample *sample = stack->sample;
    struct python_process *process = runtime->state;
    if (build->obstacle)
        runtime_note(runtime, build->obstacle, NULL);
    /* Any other sample is a stack that the heap library copied, where it found no Python frames. */
    if (build->obstacle || !(sample->id || sample->is_held))
        return;
    const struct python_snapshot *snapshot =
        (const struct python_snapshot *)snapshots_find(runtime_snapshots(runtime), sample);
    process->is_forbidden = snapshot ? snapshot->is_forbidden : process->is_forbidden;
    if (process->is_forbidden) {
        if (python_is_evaluating(runtime, stack))
            runtime_note(runtime,
                         "the rules for ptrace forbid reading the memory of a Python process, so "
                         "its stacks are only native",
                         "record with sudo");
        return;
    }
    if (snapshot && snapshot->thread_name)
        runtime_name_thread(runtime, sample->tid, snapshot->thread_name);
    else if (sample->tid == sample->pid && is_python_itself(runtime->process))
        runtime_name_thread(runtime, sample->tid, "MainThread");
    python_join(runtime, snapshot, stack);
}

static void find_gils(const struct runtime *runtime, u64_vec *gils) {
    struct python_facts facts = facts_of(runtime);
    struct python python = {.layout = &facts.layout, .memory = remote_memory_new()};
    remote_memory_begin(python.memory, runtime->tid, (struct copied_stack){0});
    uint64_t interpreter = python_word(&python, facts.runtime, facts.layout.runtime.interpreters);
    /* A process that has ended keeps those that it had. */
    gils->len = interpreter ? 0 : gils->len;
    while (interpreter && gils->len < INTERPRETER_LIMIT) {
        vec_push(gils, python_gil(&python, facts.runtime, interpreter));
        interpreter = python_word(&python, interpreter, facts.layout.interpreter.next);
    }
    remote_memory_free(python.memory);
}

/* Interpreters come and go, so their GILs are looked for again, but not at each wait. */
static const char *name_lock(struct runtime *runtime, uint64_t futex) {
    const struct python_build *build = runtime->study;
    struct python_process *process = runtime->state;
    uint64_t now = clock_now();
    if (!build->obstacle && now >= process->next_gil_search) {
        find_gils(runtime, &process->gils);
        process->next_gil_search = now + (process->gils.len ? 100 * MILLISECOND : MILLISECOND);
    }
    vec_for_each (gil, &process->gils)
        if (*gil && futex - *gil < PYTHON_GIL_SIZE)
            return "GIL";
    return NULL;
}

const struct runtime_type python_runtime = {
    .module_name = "[python]",
    .claims = claims,
    .study = study,
    .forget = forget,
    .open = open_python,
    .close = close_python,
    .step = step,
    .finish_stack = finish_stack,
    .lock_name = name_lock,
};
