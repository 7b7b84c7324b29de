/* What the recorder asks about the threads, processes and files that are being followed. */
#include "track/tracker/state.h"

bool tracker_knows_thread(const struct tracker *tracker, uint32_t pid, uint32_t tid) {
    return processes_find_thread(&tracker->processes, pid, tid);
}

bool tracker_thread_runs(const struct tracker *tracker, uint32_t pid, uint32_t tid) {
    const struct thread *thread = processes_find_thread(&tracker->processes, pid, tid);
    return thread && !thread->has_exited;
}

bool tracker_saw_exit(const struct tracker *tracker, uint32_t pid) {
    const struct process *process = map_pointer(&tracker->processes.by_pid, pid);
    return !process || !process->running_threads;
}

uint64_t tracker_last_opened_file(const struct tracker *tracker) {
    return tracker->modules.last_opened;
}

uint64_t tracker_threads_seen(const struct tracker *tracker) {
    return tracker->processes.threads_seen;
}

size_t tracker_mapping_count(const struct tracker *tracker) {
    size_t count = 0;
    const struct map *all = &tracker->processes.by_pid;
    for (struct map_entry *entry = NULL; (entry = map_next(all, entry));) {
        const struct process *process = entry->pointer;
        count += process->space.mappings.len + process->data.len;
    }
    return count;
}

size_t tracker_running_processes(const struct tracker *tracker) {
    size_t count = 0;
    const struct map *all = &tracker->processes.by_pid;
    for (struct map_entry *entry = NULL; (entry = map_next(all, entry));)
        count += ((struct process *)entry->pointer)->running_threads > 0;
    return count;
}

void tracker_held_files(const struct tracker *tracker, struct map *fds) {
    vec_for_each (module, &tracker->modules.all) {
        const struct mapped_file *file = &(*module)->file;
        if ((*module)->recorded_id != NOT_RECORDED && file->fd >= 0)
            map_insert(fds, (*module)->recorded_id, NULL)->value = (uint64_t)file->fd;
    }
}

void tracker_hold_one_file_per_build(struct tracker *tracker) {
    tracker->modules.holds_one_per_build = true;
}

void tracker_all_held_files(const struct tracker *tracker, held_file_vec *files) {
    vec_for_each (module, &tracker->modules.all)
        if (modules_hold(&tracker->modules, *module))
            vec_push(files,
                     (struct held_file){image_identity((*module)->file.image), (*module)->file.fd});
}
