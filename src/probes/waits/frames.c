#include "probes/waits/frames.h"

#include "recording/format.h"
#include "track/runtimes/runtime.h"

#include <inttypes.h>

/* Futexes past the first limit get no label, and those past the second no region's name. */
enum {
    LOCK_LIMIT = 16384,
    REGION_LIMIT = 512,
};

/* The label of the futex that was waited for, or 0. */
static uint32_t lock_label(struct wait_frames *frames, const struct sighting *sighting,
                           uint32_t thread) {
    uint32_t pid = sighting->sample.pid;
    uint64_t address = sighting->futex.address;
    uint32_t process = tracker_process_id(frames->tracker, pid);
    /* An interpreter's lock is one, though it is built from several futexes. */
    const char *of_runtime =
        runtimes_lock_name(processes_get(tracker_processes(frames->tracker), pid), address);
    address = of_runtime ? 0 : address;
    struct span key = KEY_NUMBERS(process, address);
    const uint32_t *known = dict_find(&frames->locks, key);
    if (known || frames->locks.len >= LOCK_LIMIT)
        return known ? *known : 0;
    const char *region =
        frames->locks.len < REGION_LIMIT && !of_runtime
            ? memory_region_name(sighting->sample.tid, address, sighting->stack_pointer)
            : NULL;
    AUTO_FREE char *description = of_runtime ? string_copy(of_runtime)
                                             : string_format("%s%s0x%" PRIx64, region ? region : "",
                                                             region ? " " : "", address);
    struct lock_info lock = {.description = description,
                             .process = process + 1,
                             .address = address,
                             .awaited_value = sighting->futex.value,
                             .is_of_runtime = of_runtime != NULL};
    if (region || of_runtime ||
        !tracker_module_below(frames->tracker, pid, address, &lock.module, &lock.module_address))
        lock.module_address = 0;
    uint32_t label = writer_label(
        frames->writer,
        &(struct label_info){.key = LABEL_KEY_LOCK, .value = writer_lock(frames->writer, &lock)});
    *dict_insert(&frames->locks, NULL, key) = label;
    vec_push(&frames->new_locks, (struct new_lock){.label = label,
                                                   .pid = pid,
                                                   .thread = thread,
                                                   .address = address,
                                                   .time = sighting->sample.time});
    return label;
}

struct wait_site wait_frames_site(struct wait_frames *frames, const struct sighting *sighting) {
    struct sample sample = {.event = EVENT_LIMIT};
    tracker_place(frames->tracker, &sighting->sample, &sample);
    bool has_lock = sighting->cause == CAUSE_FUTEX && sighting->first_argument;
    return (struct wait_site){.stack = sample.stack,
                              .leaf.cause = sighting->cause,
                              .labels = has_lock ? lock_label(frames, sighting, sample.thread) : 0};
}

uint32_t wait_frames_stack(struct wait_frames *frames, struct wait_site site) {
    if (!frames->module)
        frames->module =
            1 + writer_module(frames->writer, &(struct module_info){.kind = MODULE_SYNTHETIC,
                                                                    .path = WAITS_MODULE});
    uint64_t offset = wait_leaf_offset(site.leaf);
    bool is_new;
    uint32_t frame = writer_frame(frames->writer, frames->module - 1, offset, 0, &is_new);
    if (is_new) {
        AUTO_FREE char *name = wait_leaf_name(site.leaf, NULL);
        writer_symbol(frames->writer,
                      &(struct symbol_info){
                          .module = frames->module - 1, .offset = offset, .size = 1, .name = name});
    }
    return writer_stack(frames->writer, site.stack, frame);
}

void wait_frames_find_blocks(struct wait_frames *frames, const struct heap *heap) {
    vec_for_each (lock, &frames->new_locks) {
        struct live_block block;
        if (heap && heap_find(heap, lock->pid, lock->address, &block) == HEAP_IN_BLOCK &&
            block.born <= lock->time)
            writer_span(frames->writer, &(struct time_span){.kind = SPAN_LOCK_BLOCK,
                                                            .thread = lock->thread,
                                                            .stack = block.stack,
                                                            .labels = lock->label});
    }
    frames->new_locks.len = 0;
}

void wait_frames_clear(struct wait_frames *frames) {
    vec_free(&frames->new_locks);
    dict_free(&frames->locks);
    frames->module = 0;
}
