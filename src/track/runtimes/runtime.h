/* A language runtime in one process: what tells the functions of the program from the frames of an
 * interpreter or of generated code. A runtime adds its frames to the native ones, and removes none;
 * reports fold the machinery away (profile/machinery.h). All of it runs on the tracker's thread. */
#pragma once

#include "track/process/processes.h"
#include "track/stacks/sample_stack.h"

/* Frames for what a runtime does for itself. They stand above the native frames that do it. */
#define GARBAGE_COLLECTION_NAME "[garbage collection]"
#define COMPILING_NAME "[compiling]"

struct runtime {
    const struct runtime_type *type;
    void *state;
    void *study; /* what `type->study` made of the file, or NULL */
    struct runtime_finder *finder;
    struct process *process;
    struct tracked_module *module; /* the file that `type` claimed; it outlives the runtime */
    uint64_t bias;                 /* added to an address in that file gives one in the process */
    struct modules *modules;
    struct tracked_module *functions; /* MODULE_INTERPRETED, shared by all of this type */
    uint32_t tid;                     /* the thread that was last seen, through which to read */
};

/* `study`, `forget`, `step`, `finish_stack` and `lock_name` may be NULL. */
struct runtime_type {
    const char *module_name; /* of its frames, such as "[python]" */
    /* It names frames from memory that changes, so samples should not wait in the rings. */
    bool reads_late;

    /* Asked once about each file of code, so it must be quick; see image_find_export. */
    bool (*claims)(const struct image *image, const char *path);
    /* Works out, once for a claimed file, what all its processes share. `forget` frees that. */
    void *(*study)(const struct image *image);
    void (*forget)(void *study);
    /* The process has mapped such a file, which may not be initialised or even relocated yet; or it
     * was forked from one that has `parent`. Returns the state, or NULL to leave it alone. */
    void *(*open)(struct runtime *runtime, const struct runtime *parent);
    /* The process has left its program, or has been gone for a while. */
    void (*close)(struct runtime *runtime);

    /* Offered each frame of the user side before the unwinder looks at it; see struct unwind_hook.
     * One sample may be walked more than once. */
    enum hook_result (*step)(struct runtime *runtime, const struct perf_sample *sample,
                             struct walker *walker, struct hook_frames *frames);
    /* Once the stack is walked. It may insert frames, and change why the walk ended. */
    void (*finish_stack)(struct runtime *runtime, struct sample_stack *stack);
    /* Names a futex that belongs to a lock of the runtime's own, or returns NULL. */
    const char *(*lock_name)(struct runtime *runtime, uint64_t futex);
};

/* Where in its source a frame is. All but the name may be empty or 0. */
struct runtime_place {
    const char *name, *file;
    uint32_t line, declared_line;
};

/* A frame that stays valid for as long as the tracker, so it may be cached. Its `sp` is 0. */
struct frame runtime_frame(struct runtime *runtime, struct runtime_place place);
/* Reads the process as it is now, which is later than the sample. False unless all was read. */
bool runtime_read(const struct runtime *runtime, uint64_t address, void *bytes, size_t size);
/* The address in the process of a symbol of the claimed file, or 0. */
uint64_t runtime_symbol(const struct runtime *runtime, const char *name);
/* Gives a thread of the process the name that it has in the program, from this sample on. */
void runtime_name_thread(const struct runtime *runtime, uint32_t tid, const char *name);
/* NULL unless samples come from the running system; see snapshots.h. */
struct snapshots *runtime_snapshots(const struct runtime *runtime);
/* Whether each sample of the process preempts its thread for a moment. */
bool runtimes_take_snapshots(const struct process *process);
/* What one of the process's runtimes calls the lock of that futex, such as "GIL"; or NULL. */
const char *runtimes_lock_name(const struct process *process, uint64_t futex);
/* Tells the reader, once for each text, why this process has only native stacks. */
void runtime_note(struct runtime *runtime, const char *text, const char *hint);
/* Likewise for anything else. */
void runtime_note_with_code(struct runtime *runtime, struct note note);
/* Puts `count` frames before the one at `index`, and so below it. Past STACK_DEPTH_LIMIT the
 * outermost are dropped, and the stack is marked. */
void stack_insert_frames(struct sample_stack *stack, size_t index, const struct frame *frames,
                         size_t count);
