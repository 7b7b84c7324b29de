#include "track/process/processes.h"

#include "track/runtimes/finder.h"

static void process_free(struct process *process) {
    if (!process)
        return;
    runtimes_close(&process->runtimes);
    for (struct map_entry *entry = NULL; (entry = map_next(&process->threads, entry));)
        free(entry->pointer);
    map_free(&process->threads);
    address_space_free(&process->space);
    range_map_free(&process->data);
    free(process->program);
    free(process->command);
    free(process);
}

/* Takes the place of any earlier process with that pid. */
static struct process *begin_process(struct processes *table, uint32_t pid, uint32_t parent_pid) {
    struct process *process = memory_new(1, sizeof *process);
    *process = (struct process){.pid = pid, .parent_pid = parent_pid, .recorded_id = NOT_RECORDED};
    struct map_entry *entry = map_insert(&table->by_pid, pid, NULL);
    process_free(entry->pointer);
    entry->pointer = process;
    return process;
}

static void copy_name(char name[THREAD_NAME_SIZE], const char *text) {
    size_t length = strnlen(text, THREAD_NAME_SIZE - 1);
    memmove(name, text, length);
    name[length] = '\0';
}

/* Takes the place of any earlier thread with that tid. */
static struct thread *begin_thread(struct processes *table, struct process *process, uint32_t tid,
                                   const char *name) {
    struct thread *thread = memory_new(1, sizeof *thread);
    *thread = (struct thread){.process = process, .tid = tid, .recorded_id = NOT_RECORDED};
    copy_name(thread->name, name);
    struct map_entry *entry = map_insert(&process->threads, tid, NULL);
    AUTO_FREE struct thread *old = entry->pointer;
    process->running_threads += !old || old->has_exited;
    entry->pointer = thread;
    table->threads_seen++;
    return thread;
}

struct process *processes_get(struct processes *table, uint32_t pid) {
    struct process *process = map_pointer(&table->by_pid, pid);
    if (!process) {
        process = begin_process(table, pid, 0);
        process->is_stale = true;
    }
    return process;
}

struct thread *processes_find_thread(const struct processes *table, uint32_t pid, uint32_t tid) {
    const struct process *process = map_pointer(&table->by_pid, pid);
    return process ? map_pointer(&process->threads, tid) : NULL;
}

struct thread *processes_thread(struct processes *table, uint32_t pid, uint32_t tid) {
    struct thread *thread = processes_find_thread(table, pid, tid);
    return thread ? thread : begin_thread(table, processes_get(table, pid), tid, "");
}

void processes_fork(struct processes *table, const struct task_event *event) {
    const struct thread *creator =
        processes_find_thread(table, event->parent_pid, event->parent_tid);
    const char *name = creator ? creator->name : "";
    if (event->pid == event->parent_pid) {
        begin_thread(table, processes_get(table, event->pid), event->tid, name);
        return;
    }
    const struct process *parent = map_pointer(&table->by_pid, event->parent_pid);
    struct process *child = begin_process(table, event->pid, event->parent_pid);
    copy_name(child->name, name);
    child->program = parent && parent->program ? string_copy(parent->program) : NULL;
    child->is_stale = !parent || parent->is_stale;
    if (parent)
        vec_for_each (mapping, &parent->space.mappings)
            vec_push(&child->space.mappings, *mapping);
    if (parent)
        child->data = range_map_copy(&parent->data);
    begin_thread(table, child, event->tid, name);
    if (parent)
        runtime_finder_fork(parent, child);
}

void processes_name(struct processes *table, const struct name_event *event) {
    if (event->is_exec) {
        bool is_same_task = processes_find_thread(table, event->pid, event->tid);
        uint32_t parent_pid = processes_get(table, event->pid)->parent_pid;
        begin_process(table, event->pid, parent_pid)->is_execing = true;
        table->threads_seen -= is_same_task;
    }
    struct thread *thread = processes_thread(table, event->pid, event->tid);
    if (strcmp(thread->name, event->name) != 0)
        thread->recorded_id = NOT_RECORDED;
    copy_name(thread->name, event->name);
    if (event->pid == event->tid && thread->process->recorded_id == NOT_RECORDED)
        copy_name(thread->process->name, event->name);
}

void processes_exit(struct processes *table, const struct task_event *event) {
    struct thread *thread = processes_thread(table, event->pid, event->tid);
    if (thread->has_exited)
        return;
    thread->has_exited = true;
    thread->process->running_threads--;
    vec_push(&table->exits, *event);
}

static void forget_thread(struct processes *table, const struct task_event *exit) {
    struct thread *thread = processes_find_thread(table, exit->pid, exit->tid);
    if (!thread || !thread->has_exited)
        return;
    struct process *process = thread->process;
    map_remove(&process->threads, thread->tid);
    free(thread);
    if (process->threads.len)
        return;
    map_remove(&table->by_pid, process->pid);
    process_free(process);
}

void processes_forget(struct processes *table, uint64_t exited_before) {
    size_t count = 0;
    for (; count < table->exits.len && table->exits.items[count].time < exited_before; count++)
        forget_thread(table, &table->exits.items[count]);
    table->exits.len -= count;
    if (count)
        memmove(table->exits.items, table->exits.items + count,
                table->exits.len * sizeof *table->exits.items);
}

void processes_census(struct processes *table, const u32_vec *pids) {
    AUTO(map_free) struct map present = {0};
    vec_for_each (pid, pids)
        map_insert(&present, *pid, NULL);
    AUTO_VEC u32_vec gone = {0};
    for (struct map_entry *entry = NULL; (entry = map_next(&table->by_pid, entry));) {
        struct process *process = entry->pointer;
        bool is_absent = !map_find(&present, process->pid);
        if (is_absent && process->was_absent)
            vec_push(&gone, process->pid);
        process->was_absent = is_absent;
    }
    vec_for_each (pid, &gone) {
        process_free(map_pointer(&table->by_pid, *pid));
        map_remove(&table->by_pid, *pid);
    }
}

void processes_unrecord(struct processes *table) {
    for (struct map_entry *entry = NULL; (entry = map_next(&table->by_pid, entry));) {
        struct process *process = entry->pointer;
        process->recorded_id = NOT_RECORDED;
        for (struct map_entry *thread = NULL; (thread = map_next(&process->threads, thread));)
            ((struct thread *)thread->pointer)->recorded_id = NOT_RECORDED;
    }
}

void processes_free(struct processes *table) {
    for (struct map_entry *entry = NULL; (entry = map_next(&table->by_pid, entry));)
        process_free(entry->pointer);
    map_free(&table->by_pid);
    vec_free(&table->exits);
}

void thread_name_by_runtime(struct thread *thread, const char *name) {
    if (strncmp(thread->runtime_name, name, THREAD_NAME_SIZE - 1) == 0)
        return;
    copy_name(thread->runtime_name, name);
    thread->recorded_id = NOT_RECORDED;
}

uint32_t thread_record(struct thread *thread, struct writer *writer) {
    if (thread->recorded_id != NOT_RECORDED)
        return thread->recorded_id;
    struct process *process = thread->process;
    const char *process_name = process->name[0] ? process->name : "[unknown]";
    if (process->recorded_id == NOT_RECORDED) {
        process->recorded_id =
            writer_process(writer, &(struct process_info){process->pid, process->parent_pid,
                                                          process_name, process->program});
        if (process->command)
            writer_command(writer, process->recorded_id, process->command);
    }
    const char *name = thread->runtime_name[0] ? thread->runtime_name : thread->name;
    thread->recorded_id =
        writer_thread(writer, &(struct thread_info){process->recorded_id, thread->tid,
                                                    name[0] ? name : process_name});
    return thread->recorded_id;
}
