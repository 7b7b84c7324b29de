/* Where the kernel's records come from: the running system, or a file. The processes of a file are
 * gone and their pids may be another's by now, so all that the tracker wants to know beyond the
 * records it asks of their origin. */
#pragma once

#include "track/process/moved_code.h"
#include "track/stacks/holes.h"

struct kernel_code;
struct origin;
struct thread;
struct tracker;

/* Those that an origin has no answer for are NULL, except for the first and the last. */
struct origin_operations {
    /* The module of a mapped file or of the vDSO. */
    struct tracked_module *(*find_module)(struct origin *origin, struct modules *modules,
                                          enum module_kind kind, const struct map_event *event,
                                          uint32_t parent_pid);
    /* A module has entered the recording. */
    void (*note_module)(struct origin *origin, const struct tracked_module *module);
    /* Makes up for records that were lost or never made, before a thread's sample is taken. */
    void (*refresh_thread)(struct tracker *tracker, struct thread *thread, uint32_t tid);
    struct jit_symbols *(*open_jit)(struct modules *modules, struct tracked_module *module);
    /* Returns how many bytes it read. Any thread may call it. */
    size_t (*read_memory)(uint32_t tid, uint64_t address, void *bytes, size_t size);
    enum code_verdict (*compare_code)(uint32_t tid, const struct mapping *place, bool is_anonymous);
    bool (*fill_holes)(struct stack_holes *holes, uint32_t tid, uint64_t copied_end,
                       uint64_t wanted);
    /* A frame of the kernel or of generated code has entered the recording, and needs a name. */
    void (*name_frame)(struct origin *origin, struct kernel_code *kernel,
                       const struct tracked_module *module, uint64_t offset);
};

struct origin {
    const struct origin_operations *operations;
    struct identity kernel_id;
    size_t chain_limit;    /* the most frames that the kernel puts in a call chain */
    unsigned vector_bytes; /* of SVE, for samples that do not tell; or 0 */
};

struct origin origin_live(void);
