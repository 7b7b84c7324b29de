#include "top/window.h"

static void free_slice(struct window_slice *slice) {
    buffer_free(&slice->recording);
    buffer_free(&slice->names);
}

static void drop_old_slices(struct window *window) {
    uint64_t length = 0;
    vec_for_each (slice, &window->slices)
        length += slice->duration_ns;
    struct window_slice *oldest = window->slices.items;
    while (window->slices.len > 1 && length - oldest->duration_ns / 2 > window->length_ns) {
        length -= oldest->duration_ns;
        free_slice(oldest);
        memmove(oldest, oldest + 1, --window->slices.len * sizeof *oldest);
    }
}

struct error *window_add(struct window *window, struct slice *slice) {
    struct recording *recording;
    struct error *err = recording_parse(buffer_span(&slice->bytes), &recording);
    if (err)
        return err;
    vec_for_each (module, &recording->modules) {
        const struct map_entry *held = map_find(&slice->files, module->id);
        module->held_fd = held ? (int)held->value : -1;
    }
    if (!window->cache)
        window->cache = name_cache_new();
    name_cache_resolve(window->cache, recording);

    struct window_slice kept = {slice->bytes, .duration_ns = recording->usage.duration_ns};
    slice->bytes = (struct buffer){0};
    vec_for_each (module, &recording->modules) {
        AUTO(buffer_free) struct buffer names = {0};
        names_encode(module->names, &names);
        buffer_add_blob(&kept.names, buffer_span(&names));
    }
    recording_free(recording);
    vec_push(&window->slices, kept);
    drop_old_slices(window);
    return NULL;
}

/* What was first given for `key`. */
static uint32_t first_with(struct map *firsts, uint64_t key, uint32_t value) {
    bool added;
    struct map_entry *entry = map_insert(firsts, key, &added);
    if (added)
        entry->value = value;
    return (uint32_t)entry->value;
}

static void join_tasks(struct profile *profile) {
    AUTO(map_free) struct map processes = {0}, threads = {0};
    for (uint32_t i = (uint32_t)profile->threads.len; i-- > 0;) {
        struct profile_thread *thread = &profile->threads.items[i];
        const struct profile_process *process = &profile->processes.items[thread->process];
        uint64_t key = map_pair((uint32_t)process->pid, intern(&profile->strings, process->name));
        thread->process = first_with(&processes, key, thread->process);
        thread->latest = first_with(&threads, map_pair(thread->process, (uint32_t)thread->tid), i);
    }
}

struct error *window_profile(const struct window *window, struct profile **profile) {
    *profile = profile_new();
    vec_for_each (slice, &window->slices) {
        struct recording *recording;
        struct error *err = recording_parse(buffer_span(&slice->recording), &recording);
        if (err)
            return err;
        recording->complete = true; /* it was cut at a checkpoint, and lacks only an end */
        struct cursor names = cursor_of(buffer_span(&slice->names));
        vec_for_each (module, &recording->modules) {
            struct cursor own = cursor_of(cursor_blob(&names));
            module->names = names_decode_within(&own, UINT32_MAX, &(bool){false});
        }
        err = profile_add(*profile, recording, "live");
        if (err)
            return err;
    }
    join_tasks(*profile);
    return NULL;
}

void window_free(struct window *window) {
    vec_for_each (slice, &window->slices)
        free_slice(slice);
    vec_free(&window->slices);
    if (window->cache)
        name_cache_free(TAKE(window->cache));
}
