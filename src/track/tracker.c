#include "track/tracker.h"

#include "base/clock.h"
#include "track/jit_symbols.h"
#include "track/processes.h"
#include "track/sample_stacks.h"

#define EXIT_GRACE (200 * MILLISECOND)

struct tracker {
    struct writer *writer;
    struct processes processes;
    struct modules modules;
    struct sample_stacks *stacks;
    uint64_t latest_time;
};

struct tracker *tracker_new(struct writer *writer, const struct tracker_options *options) {
    struct tracker *tracker = memory_new(1, sizeof *tracker);
    tracker->writer = writer;
    tracker->modules = (struct modules){.writer = writer, .hold_files = options->hold_files};
    tracker->stacks = sample_stacks_new(&tracker->modules, options);
    return tracker;
}

void tracker_free(struct tracker *tracker) {
    if (!tracker)
        return;
    sample_stacks_free(tracker->stacks);
    processes_free(&tracker->processes);
    modules_free(&tracker->modules);
    free(tracker);
}

static struct tracked_module *anonymous_module(struct tracker *tracker, struct process *process) {
    if (!process->anonymous) {
        process->anonymous = modules_add(&tracker->modules, MODULE_ANONYMOUS, "[jit]");
        process->anonymous->jit = jit_symbols_new(process->pid);
    }
    return process->anonymous;
}

static void follow_mapping(void *context, const struct map_event *event) {
    struct tracker *tracker = context;
    if (strcmp(event->path, "[vsyscall]") == 0)
        return; /* in every process, and no code of its own */
    struct process *process = processes_get(&tracker->processes, event->pid);
    if (jit_is_dump(event->path)) {
        jit_symbols_add_dump(anonymous_module(tracker, process)->jit, event);
        return;
    }
    struct tracked_module *module =
        modules_for_mapping(&tracker->modules, event, process->parent_pid);
    address_space_map(&process->space,
                      (struct mapping){
                          .start = event->start,
                          .end = event->start + event->size,
                          .offset = module ? event->offset : event->start,
                          .module = &(module ? module : anonymous_module(tracker, process))->module,
                      });
}

static void sweep_modules(struct tracker *tracker) {
    const struct map *all = &tracker->processes.by_pid;
    for (struct map_entry *entry = NULL; (entry = map_next(all, entry));) {
        struct process *process = entry->pointer;
        vec_for_each (mapping, &process->space.mappings)
            tracked(mapping->module)->is_mapped = true;
        if (process->anonymous)
            process->anonymous->is_mapped = true;
    }
    sample_stacks_before_sweep(tracker->stacks);
    modules_sweep(&tracker->modules);
}

void tracker_follow(struct tracker *tracker, struct span record) {
    uint32_t type = perf_record_header(record).type;
    struct map_event mapping;
    struct name_event name;
    struct task_event task;
    if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
        perf_parse_map(record, &mapping)) {
        if (modules_need_sweep(&tracker->modules))
            sweep_modules(tracker);
        follow_mapping(tracker, &mapping);
    } else if (type == PERF_RECORD_COMM && perf_parse_name(record, &name)) {
        processes_name(&tracker->processes, &name);
    } else if (type == PERF_RECORD_FORK && perf_parse_task(record, &task)) {
        processes_fork(&tracker->processes, &task);
    } else if (type == PERF_RECORD_EXIT && perf_parse_task(record, &task)) {
        tracker->latest_time = task.time;
        processes_exit(&tracker->processes, &task);
    }
}

static void adopt_thread(struct tracker *tracker, uint32_t pid, uint32_t tid) {
    char name[THREAD_NAME_SIZE];
    if (proc_thread_name(pid, tid, name))
        processes_name(&tracker->processes, &(struct name_event){pid, tid, name});
}

void tracker_adopt(struct tracker *tracker, uint32_t pid) {
    struct process *process = processes_get(&tracker->processes, pid);
    process->is_stale = false;
    /* What was known may be of a program that the process has since left. Better no mapping than
     * a wrong one. */
    process->space.mappings.len = 0;
    struct proc_status status;
    if (!proc_read_status(pid, &status))
        return;
    process->parent_pid = status.parent_pid;
    AUTO_VEC u32_vec tids = {0};
    proc_list_threads(pid, &tids);
    vec_for_each (tid, &tids)
        adopt_thread(tracker, pid, *tid);
    if (!status.is_kernel_thread)
        proc_scan_mappings(pid, follow_mapping, tracker);
}

void tracker_expect(struct tracker *tracker, uint32_t pid) {
    struct process *process = processes_thread(&tracker->processes, pid, pid)->process;
    process->is_stale = false;
    process->is_execing = true;
}

void tracker_distrust(struct tracker *tracker) {
    const struct map *all = &tracker->processes.by_pid;
    for (struct map_entry *entry = NULL; (entry = map_next(all, entry));)
        ((struct process *)entry->pointer)->is_stale = true;
}

void tracker_sample(struct tracker *tracker, const struct perf_sample *taken,
                    struct sample sample) {
    struct thread *thread = processes_thread(&tracker->processes, taken->pid, taken->tid);
    if (thread->process->is_stale)
        tracker_adopt(tracker, taken->pid);
    else if (!thread->name[0] && thread->recorded_id == NOT_RECORDED)
        adopt_thread(tracker, taken->pid, taken->tid);
    tracker->latest_time = taken->time;
    sample.thread = thread_record(thread, tracker->writer);
    sample.stack = sample_stacks_record(tracker->stacks, thread->process, taken, &sample);
    writer_sample(tracker->writer, &sample);
}

bool tracker_work(struct tracker *tracker) {
    return sample_stacks_work(tracker->stacks);
}

static void write_jit_names(struct tracker *tracker, bool is_last) {
    vec_for_each (module, &tracker->modules.all)
        if ((*module)->jit)
            jit_symbols_write((*module)->jit, tracker->writer, (*module)->recorded_id, is_last);
}

void tracker_settle(struct tracker *tracker) {
    write_jit_names(tracker, false);
    if (tracker->latest_time > EXIT_GRACE)
        processes_forget(&tracker->processes, tracker->latest_time - EXIT_GRACE);
}

void tracker_finish(struct tracker *tracker) {
    while (tracker_work(tracker))
        ;
    write_jit_names(tracker, true);
}

bool tracker_knows_thread(const struct tracker *tracker, uint32_t pid, uint32_t tid) {
    return processes_find_thread(&tracker->processes, pid, tid);
}

bool tracker_saw_exit(const struct tracker *tracker, uint32_t pid) {
    const struct process *process = map_pointer(&tracker->processes.by_pid, pid);
    return !process || !process->running_threads;
}

uint64_t tracker_threads_seen(const struct tracker *tracker) {
    return tracker->processes.threads_seen;
}

size_t tracker_running_processes(const struct tracker *tracker) {
    size_t count = 0;
    const struct map *all = &tracker->processes.by_pid;
    for (struct map_entry *entry = NULL; (entry = map_next(all, entry));)
        count += ((struct process *)entry->pointer)->running_threads > 0;
    return count;
}

void tracker_held_files(const struct tracker *tracker, struct map *fds) {
    vec_for_each (module, &tracker->modules.all)
        if ((*module)->recorded_id != NOT_RECORDED && (*module)->file.fd >= 0)
            map_insert(fds, (*module)->recorded_id, NULL)->value = (uint64_t)(*module)->file.fd;
}
