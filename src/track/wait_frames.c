#include "track/wait_frames.h"

#include "recording/format.h"

#include <inttypes.h>

/* Later futexes go without an address, and without a region even before that. */
enum {
    LOCK_LIMIT = 16384,
    REGION_LIMIT = 512,
};

static uint32_t lock_number(struct wait_frames *frames, const struct sighting *sighting) {
    uint32_t pid = sighting->sample.pid;
    uint64_t address = sighting->first_argument;
    uint64_t key = (address ^ hash_u64(tracker_process_id(frames->tracker, pid))) >> 1;
    const struct map_entry *known = map_find(&frames->locks, key);
    if (known || frames->locks.len >= LOCK_LIMIT)
        return known ? (uint32_t)known->value : 0;
    const char *region =
        frames->locks.len < REGION_LIMIT
            ? memory_region_name(sighting->sample.tid, address, sighting->stack_pointer)
            : NULL;
    vec_push(&frames->lock_names,
             string_format("%s%s0x%" PRIx64, region ? region : "", region ? " " : "", address));
    struct lock_info lock = {.lock = frames->lock_names.len};
    if (!region && tracker_module_below(frames->tracker, pid, address, &lock.module, &lock.address))
        writer_lock(frames->writer, &lock);
    map_insert(&frames->locks, key, NULL)->value = lock.lock;
    return (uint32_t)lock.lock;
}

struct wait_site wait_frames_site(struct wait_frames *frames, const struct sighting *sighting) {
    struct sample sample = {.event = EVENT_LIMIT};
    tracker_place(frames->tracker, &sighting->sample, &sample);
    bool has_lock = sighting->cause == CAUSE_FUTEX && sighting->first_argument;
    return (struct wait_site){
        sample.stack, {sighting->cause, .lock = has_lock ? lock_number(frames, sighting) : 0}};
}

uint32_t wait_frames_stack(struct wait_frames *frames, struct wait_site site) {
    if (!frames->module)
        frames->module =
            1 + writer_module(frames->writer, &(struct module_info){MODULE_ANONYMOUS, WAITS_MODULE,
                                                                    "", .problem = ""});
    uint64_t offset = wait_leaf_offset(site.leaf);
    bool is_new;
    uint32_t frame = writer_frame(frames->writer, frames->module - 1, offset, 0, &is_new);
    if (is_new) {
        AUTO_FREE char *name = wait_leaf_name(
            site.leaf, site.leaf.lock ? frames->lock_names.items[site.leaf.lock - 1] : NULL);
        writer_symbol(frames->writer,
                      &(struct symbol_info){frames->module - 1, offset, 1, name, ""});
    }
    return writer_stack(frames->writer, site.stack, frame);
}

void wait_frames_clear(struct wait_frames *frames) {
    vec_for_each (name, &frames->lock_names)
        free(*name);
    vec_free(&frames->lock_names);
    map_free(&frames->locks);
    frames->module = 0;
}
