/* Processes that began before the records did, or whose records were lost, are read from /proc. */
#include "base/text.h"
#include "track/jit/jit_files.h"
#include "track/stacks/batch.h"
#include "track/tracker/state.h"

#include <sys/resource.h>
#include <unistd.h>

#define OWN_NAME "scorch (the recorder)"

enum {
    COMMAND_ATTEMPTS = 32
};

void tracker_adopt_thread(struct tracker *tracker, uint32_t pid, uint32_t tid) {
    char name[THREAD_NAME_SIZE];
    if (proc_thread_name(pid, tid, name))
        processes_name(&tracker->processes,
                       &(struct name_event){pid, tid, pid == (uint32_t)getpid() ? OWN_NAME : name});
}

static bool begins_a_program(void *pid, struct span record) {
    struct perf_event_header header = perf_record_header(record);
    struct task_event task;
    bool is_exec = header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC;
    bool is_birth = header.type == PERF_RECORD_FORK && perf_parse_task(record, &task) &&
                    task.pid != task.parent_pid;
    return (is_exec || is_birth) && task_record_pid(record) == *(uint32_t *)pid;
}

/* Until the stream has caught up, what /proc showed belongs to a later program. */
static void forget_if_ahead(struct tracker *tracker, struct process *process) {
    if (!tracker->ahead || !order_any_pending(tracker->ahead, begins_a_program, &process->pid))
        return;
    process->space.mappings.len = 0;
    range_map_free(&process->data);
    tracker_drop_suspects(tracker, process->pid);
    process->name[0] = '\0';
    free(TAKE(process->program));
    for (struct map_entry *entry = NULL; (entry = map_next(&process->threads, entry));)
        ((struct thread *)entry->pointer)->name[0] = '\0';
}

void tracker_learn_command(struct tracker *tracker, struct process *process) {
    if (!tracker->reads_commands || process->command_attempts >= COMMAND_ATTEMPTS)
        return;
    AUTO_FREE char *command = proc_command_line(process->pid);
    /* An exec maps its program, and can be sampled, before it has set up the arguments. */
    process->command_attempts =
        command && !*command ? process->command_attempts + 1 : COMMAND_ATTEMPTS;
    /* The kernel reports an exec before that, so a later program's line never gets past this. */
    if (!command || !*command ||
        (tracker->ahead && order_any_pending(tracker->ahead, begins_a_program, &process->pid)))
        return;
    process->command = TAKE(command);
    if (process->recorded_id != NOT_RECORDED)
        writer_command(tracker->writer, process->recorded_id, process->command);
}

static void keep_mapping(void *all, const struct map_event *event) {
    vec_push((map_event_vec *)all, *event);
    vec_last((map_event_vec *)all)->path = string_copy(event->path);
}

static bool may_hold_moved_code(struct tracker *tracker, const struct process *process,
                                const struct map_event *event) {
    return !event->is_data && !text_starts_with(event->path, "[v") && !jit_is_dump(event->path) &&
           moved_code_may_be_in(modules_for_mapping(&tracker->modules, event, process->parent_pid));
}

static void adopt_mappings(struct tracker *tracker, const struct process *process) {
    AUTO_VEC map_event_vec all = {0};
    AUTO_VEC place_vec places = {0};
    proc_scan_mappings(process->pid, keep_mapping, &all);
    size_t of_program = SIZE_MAX; /* the first so many places, once they are known */
    for (size_t i = 0; i < all.len; i++) {
        if (may_hold_moved_code(tracker, process, &all.items[i])) {
            if (of_program == SIZE_MAX) {
                moved_code_of_program(&tracker->modules, &all.items[i], &places);
                of_program = places.len;
            }
            places.len = of_program;
            moved_code_near(&tracker->modules, &all, i, &places);
        }
        tracker_follow_mapping(tracker, &all.items[i], &places);
    }
    vec_for_each (event, &all)
        free((char *)event->path);
}

void tracker_adopt(struct tracker *tracker, uint32_t pid) {
    struct process *process = processes_get(&tracker->processes, pid);
    process->is_stale = false;
    batch_forget_mappings(tracker->batch, pid);
    tracker_drop_suspects(tracker, pid);
    /* What was known may be of a program that the process has since left. Better no mapping than
     * a wrong one. */
    process->space.mappings.len = 0;
    range_map_free(&process->data);
    struct proc_status status;
    if (!proc_read_status(pid, &status))
        return;
    free(TAKE(process->program));
    if (process->recorded_id == NOT_RECORDED) {
        free(TAKE(process->command));
        process->command_attempts = 0;
    }
    process->parent_pid = status.parent_pid;
    AUTO_VEC u32_vec tids = {0};
    proc_list_threads(pid, &tids);
    vec_for_each (tid, &tids)
        tracker_adopt_thread(tracker, pid, *tid);
    if (!status.is_kernel_thread)
        adopt_mappings(tracker, process);
    forget_if_ahead(tracker, process);
}

void tracker_look_ahead(struct tracker *tracker, const struct order *order) {
    tracker->ahead = order;
}

static bool needs_adopting(const struct tracker *tracker, uint32_t pid) {
    const struct process *process = map_pointer(&tracker->processes.by_pid, pid);
    return !process || process->is_stale;
}

void tracker_census(struct tracker *tracker, const u32_vec *pids) {
    processes_census(&tracker->processes, pids);
    tracker->unadopted.len = 0;
    vec_for_each (pid, pids)
        if (needs_adopting(tracker, *pid))
            vec_push(&tracker->unadopted, *pid);
}

/* Processes that may never be sampled get only some of the descriptors. */
bool tracker_adopt_next(struct tracker *tracker) {
    struct rlimit open_files;
    if (!tracker->unadopted.len || getrlimit(RLIMIT_NOFILE, &open_files) != 0 ||
        tracker->modules.all.len > open_files.rlim_cur / 4)
        return false;
    uint32_t pid = tracker->unadopted.items[--tracker->unadopted.len];
    if (needs_adopting(tracker, pid))
        tracker_adopt(tracker, pid);
    return true;
}

void tracker_expect(struct tracker *tracker, uint32_t pid) {
    struct process *process = processes_thread(&tracker->processes, pid, pid)->process;
    process->is_stale = false;
    process->is_execing = true;
}

void tracker_mark_stale(struct tracker *tracker) {
    const struct map *all = &tracker->processes.by_pid;
    for (struct map_entry *entry = NULL; (entry = map_next(all, entry));)
        ((struct process *)entry->pointer)->is_stale = true;
}
