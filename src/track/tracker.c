#include "track/tracker.h"

#include "base/clock.h"
#include "track/jit/jit_symbols.h"
#include "track/process/mounts.h"
#include "track/stacks/batch.h"
#include "track/tracker/state.h"

#include <sys/param.h>

#define EXIT_GRACE (200 * MILLISECOND)

struct tracker *tracker_new(struct writer *writer, const struct tracker_options *options) {
    struct tracker *tracker = memory_new(1, sizeof *tracker);
    tracker->writer = writer;
    tracker->kernel_arch = options->kernel_arch;
    tracker->reads_commands = options->reads_commands;
    if (!options->origin)
        tracker->live = origin_live();
    struct origin *origin = options->origin ?: &tracker->live;
    tracker->modules = (struct modules){.writer = writer,
                                        .hold_files = options->hold_files,
                                        .is_frugal = options->is_frugal,
                                        .excused_mount = NO_MOUNT,
                                        .origin = origin};
    tracker->runtimes = (struct runtime_finder){
        .types = options->runtimes, .modules = &tracker->modules, .snapshots = options->snapshots};
    tracker->kernel = kernel_code_make(&tracker->modules, origin->kernel_id);
    tracker->stacks = (struct stack_pipeline){
        .context = {.kernel_arch = options->kernel_arch,
                    .origin = origin,
                    .kernel = &tracker->kernel},
        .modules = &tracker->modules,
        .keeps_raw_stacks = options->keep_stacks,
    };
    stack_pipeline_open(&tracker->stacks);
    return tracker;
}

void tracker_free(struct tracker *tracker) {
    if (!tracker)
        return;
    batch_free(tracker->batch);
    stack_pipeline_close(&tracker->stacks);
    kernel_symbols_free(tracker->kernel.symbols);
    processes_free(&tracker->processes);
    processes_free(&tracker->stand_ins);
    runtime_finder_free(&tracker->runtimes);
    vec_free(&tracker->unadopted);
    vec_free(&tracker->suspects);
    vec_free(&tracker->pidless.functions);
    mapping_names_free(&tracker->mapping_names);
    modules_free(&tracker->modules);
    free(tracker);
}

static void check_jit_files(struct modules *modules, struct tracked_module *module) {
    module->pins_mount = module->jit && jit_symbols_pin_mount(module->jit, modules->excused_mount);
    modules->may_pin_mounts |= module->pins_mount;
}

static struct tracked_module *anonymous_module(struct tracker *tracker, struct process *process) {
    if (!process->anonymous) {
        process->anonymous = modules_add(&tracker->modules, MODULE_ANONYMOUS, "[jit]");
        process->anonymous->pid = process->pid;
        const struct origin_operations *origin = tracker->modules.origin->operations;
        process->anonymous->jit =
            origin->open_jit ? origin->open_jit(&tracker->modules, process->anonymous) : NULL;
        check_jit_files(&tracker->modules, process->anonymous);
    }
    return process->anonymous;
}

bool tracker_tell_jit(struct tracker *tracker, uint32_t pid, struct span records) {
    struct process *process = map_pointer(&tracker->processes.by_pid, pid);
    struct jit_symbols *jit = process ? anonymous_module(tracker, process)->jit : NULL;
    return jit && jit_symbols_tell(jit, records);
}

/* An exec maps the program before its loader, and /proc lists it below the libraries. */
static void learn_program(struct tracker *tracker, struct process *process,
                          const struct tracked_module *module) {
    if (process->program || !module || module->module.kind != MODULE_FILE)
        return;
    process->program = string_copy(module->path);
    if (process->recorded_id != NOT_RECORDED)
        writer_program(tracker->modules.writer, process->recorded_id, process->program);
}

void tracker_follow_mapping(struct tracker *tracker, const struct map_event *event,
                            const place_vec *found) {
    if (strcmp(event->path, "[vsyscall]") == 0)
        return; /* in every process, and no code of its own */
    struct process *process = processes_get(&tracker->processes, event->pid);
    if (tracker->follows_data)
        data_space_map(process, &tracker->mapping_names, event);
    if (event->is_data)
        return;
    if (jit_is_dump(event->path)) {
        if (anonymous_module(tracker, process)->jit)
            jit_symbols_add_dump(process->anonymous->jit, event);
        check_jit_files(&tracker->modules, process->anonymous);
        return;
    }
    struct tracked_module *module =
        modules_for_mapping(&tracker->modules, event, process->parent_pid);
    if (module && tracker->stacks.context.has_own_work)
        own_work_recognise(module);
    if (tracker->batch && module && module->module.image)
        image_prepare(module->module.image);
    tracker_map_code(tracker, process, event,
                     (struct mapping){
                         .start = event->start,
                         .end = event->start + event->size,
                         .offset = module ? event->offset : event->start,
                         .module = &(module ? module : anonymous_module(tracker, process))->module,
                     },
                     found);
    const struct mapping *mapped =
        address_space_find(&process->space, event->start + event->size / 2);
    learn_program(tracker, process, mapped ? tracked(mapped->module) : NULL);
    if (mapped)
        runtime_finder_map(&tracker->runtimes, process, mapped);
}

/* A process is sampled on its way out, and one that was only adopted may have no threads yet. */
static bool has_ended(const struct process *process) {
    struct proc_status status;
    return !process->running_threads &&
           (!proc_read_status(process->pid, &status) || status.has_ended);
}

void tracker_mark_modules(struct tracker *tracker, bool only_running) {
    vec_for_each (suspect, &tracker->suspects)
        tracked(suspect->place.module)->is_mapped = true;
    const struct map *all = &tracker->processes.by_pid;
    for (struct map_entry *entry = NULL; (entry = map_next(all, entry));) {
        struct process *process = entry->pointer;
        if (only_running && has_ended(process))
            continue;
        vec_for_each (mapping, &process->space.mappings)
            tracked(mapping->module)->is_mapped = true;
        vec_for_each (runtime, &process->runtimes)
            (*runtime)->module->is_mapped = true;
        if (process->anonymous)
            process->anonymous->is_mapped = true;
    }
}

static void sweep_modules(struct tracker *tracker) {
    batch_flush(tracker->batch);
    tracker_mark_modules(tracker, false);
    tracker->kernel.module->is_mapped = tracker->stacks.unknown->is_mapped = true;
    runtime_finder_mark_modules(&tracker->runtimes);
    stack_pipeline_forget(&tracker->stacks);
    modules_sweep(&tracker->modules);
}

static void follow_fork(struct tracker *tracker, const struct task_event *event) {
    /* The child may be gone long before its parent is. */
    if (tracker->ahead && is_pid(event->parent_pid) &&
        processes_get(&tracker->processes, event->parent_pid)->is_stale)
        tracker_adopt(tracker, event->parent_pid);
    if (event->pid != event->parent_pid) {
        tracker_check_suspects(tracker, event->parent_pid, ANY_ADDRESS);
        tracker_drop_suspects(tracker, event->pid);
    }
    processes_fork(&tracker->processes, event);
}

void tracker_follow_kernel(struct tracker *tracker, const struct kernel_code_event *code) {
    batch_flush(tracker->batch);
    if (kernel_symbols_follow(tracker->kernel.symbols, code))
        kernel_code_renew(&tracker->kernel, &tracker->modules);
}

void tracker_follow(struct tracker *tracker, struct span record) {
    uint32_t type = perf_record_header(record).type;
    struct kernel_code_event code;
    if (type == PERF_RECORD_KSYMBOL && perf_parse_kernel_code(record, &code))
        tracker_follow_kernel(tracker, &code);
    if (!is_pid(task_record_pid(record)))
        return;
    batch_forget_mappings(tracker->batch, task_record_pid(record));
    struct map_event mapping;
    struct name_event name;
    struct task_event task;
    if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
        perf_parse_map(record, &mapping)) {
        if (modules_need_sweep(&tracker->modules))
            sweep_modules(tracker);
        tracker_follow_mapping(tracker, &mapping, NULL);
        /* A short program may be gone by the time that its first sample is read. */
        tracker_learn_command(tracker, processes_get(&tracker->processes, mapping.pid));
    } else if (type == PERF_RECORD_COMM && perf_parse_name(record, &name)) {
        processes_name(&tracker->processes, &name);
        if (name.is_exec)
            tracker_drop_suspects(tracker, name.pid);
        tracker->is_review_due |= name.is_exec;
    } else if (type == PERF_RECORD_FORK && perf_parse_task(record, &task)) {
        follow_fork(tracker, &task);
    } else if (type == PERF_RECORD_EXIT && perf_parse_task(record, &task)) {
        tracker->latest_time = task.time;
        tracker->is_review_due = true;
        processes_exit(&tracker->processes, &task);
    }
}

void tracker_load_kernel_names(struct tracker *tracker) {
    pidless_learn(&tracker->pidless, kernel_symbols_load(tracker->kernel.symbols));
}

bool tracker_is_idle(const struct tracker *tracker, const struct perf_sample *taken) {
    return pidless_classify(&tracker->pidless, taken) == PIDLESS_IDLE;
}

static struct thread *stand_in(struct tracker *tracker, enum pidless_kind kind) {
    struct thread *thread = processes_thread(&tracker->stand_ins, kind, 0);
    thread->process->pid = 0;
    snprintf(thread->process->name, THREAD_NAME_SIZE, "%s", pidless_name(kind));
    return thread;
}

struct thread *tracker_thread(struct tracker *tracker, const struct perf_sample *taken) {
    enum pidless_kind kind = pidless_classify(&tracker->pidless, taken);
    if (kind != HAS_PID)
        return stand_in(tracker, kind);
    tracker_check_suspects(tracker, taken->pid, taken->ip);
    struct thread *thread = processes_thread(&tracker->processes, taken->pid, taken->tid);
    if (tracker->modules.origin->operations->refresh_thread)
        tracker->modules.origin->operations->refresh_thread(tracker, thread, taken->tid);
    tracker_learn_command(tracker, thread->process);
    return thread;
}

static struct process *add_thread(struct tracker *tracker, const struct perf_sample *taken,
                                  struct sample *sample) {
    struct thread *thread = tracker_thread(tracker, taken);
    tracker->latest_time = taken->time;
    sample->thread = thread_record(thread, tracker->writer);
    return thread->process;
}

static bool add_stack(struct tracker *tracker, struct process *process,
                      const struct perf_sample *taken, struct sample *sample) {
    runtime_finder_see(&tracker->runtimes, process);
    bool is_programs = stack_pipeline_run(&tracker->stacks, process, taken, sample);
    /* A runtime may have named the thread. */
    struct thread *thread =
        process->runtimes.len ? map_pointer(&process->threads, taken->tid) : NULL;
    if (thread)
        sample->thread = thread_record(thread, tracker->writer);
    modules_trim(&tracker->modules);
    return is_programs;
}

bool tracker_place(struct tracker *tracker, const struct perf_sample *taken,
                   struct sample *sample) {
    return add_stack(tracker, add_thread(tracker, taken, sample), taken, sample);
}

struct sample tracker_sample(struct tracker *tracker, const struct perf_sample *taken,
                             struct sample sample) {
    struct process *process = add_thread(tracker, taken, &sample);
    if (tracker->batch && !stack_pipeline_keeps_to_itself(process)) {
        batch_add(tracker->batch, process, taken, sample);
        return sample;
    }
    batch_flush(tracker->batch);
    add_stack(tracker, process, taken, &sample);
    writer_sample(tracker->writer, &sample);
    return sample;
}

void tracker_share_work(struct tracker *tracker, struct order *order, struct readers readers) {
    tracker->batch = batch_new(&tracker->stacks, &tracker->processes, order, readers);
}

void tracker_catch_up(struct tracker *tracker) {
    batch_end(tracker->batch);
}

uint32_t tracker_thread_id(struct tracker *tracker, uint32_t pid, uint32_t tid) {
    return thread_record(processes_thread(&tracker->processes, pid, tid), tracker->writer);
}

uint32_t tracker_process_id(struct tracker *tracker, uint32_t pid) {
    return processes_get(&tracker->processes, pid)->recorded_id;
}

bool tracker_module_below(struct tracker *tracker, uint32_t pid, uint64_t address, uint64_t *module,
                          uint64_t *own_address) {
    struct tracked_module *below =
        data_space_file_below(processes_get(&tracker->processes, pid), address, own_address);
    if (below)
        *module = modules_record(&tracker->modules, below);
    return below;
}

void tracker_follow_data(struct tracker *tracker) {
    tracker->follows_data = true;
}

struct processes *tracker_processes(struct tracker *tracker) {
    return &tracker->processes;
}

struct tracked_module *tracker_unknown_module(const struct tracker *tracker) {
    return tracker->stacks.unknown;
}

struct stack_pipeline *tracker_stack_pipeline(struct tracker *tracker) {
    return &tracker->stacks;
}

struct modules *tracker_modules(struct tracker *tracker) {
    return &tracker->modules;
}

const struct arch *tracker_kernel_arch(const struct tracker *tracker) {
    return tracker->kernel_arch;
}

void tracker_take_held_files(struct tracker *tracker, struct map *fds) {
    tracker_held_files(tracker, fds);
    vec_for_each (module, &tracker->modules.all)
        if ((*module)->recorded_id != NOT_RECORDED)
            (*module)->file.fd = -1;
}

bool tracker_work(struct tracker *tracker) {
    modules_trim(&tracker->modules);
    tracker_check_suspects(tracker, 0, 0);
    return tracker_unpin_mounts(tracker) || tracker_adopt_next(tracker) ||
           kernel_symbols_work(tracker->kernel.symbols, false);
}

/* A hole in a stack cuts every sample until one of them is read. Holes come with new programs, and
 * one after another, so after either the rings are read often, and then ever more seldom. */
static uint64_t due_for_holes(const struct tracker *tracker, uint64_t now) {
    const uint64_t shortest = 2 * MILLISECOND, longest = 32 * MILLISECOND;
    uint64_t latest = MAX(tracker->modules.last_opened, tracker->stacks.last_hole);
    uint64_t interval = now > latest ? (now - latest) / 4 : 0;
    return interval < longest ? now + MAX(interval, shortest) : UINT64_MAX;
}

uint64_t tracker_due(const struct tracker *tracker, uint64_t now) {
    uint64_t for_runtimes = runtime_finder_due(&tracker->runtimes, now);
    uint64_t for_holes = due_for_holes(tracker, now);
    return MIN(for_runtimes, for_holes);
}

static void write_jit_names(struct tracker *tracker, bool is_last) {
    vec_for_each (module, &tracker->modules.all)
        if ((*module)->jit)
            jit_symbols_write((*module)->jit, is_last);
}

void tracker_settle(struct tracker *tracker) {
    write_jit_names(tracker, false);
    tracker->is_review_due = true; /* for those that were still on their way out */
    if (kernel_symbols_check_modules(tracker->kernel.symbols))
        kernel_code_renew(&tracker->kernel, &tracker->modules);
    if (tracker->latest_time > EXIT_GRACE)
        processes_forget(&tracker->processes, tracker->latest_time - EXIT_GRACE);
}

void tracker_finish(struct tracker *tracker) {
    while (kernel_symbols_work(tracker->kernel.symbols, true))
        modules_trim(&tracker->modules);
    write_jit_names(tracker, true);
}

void tracker_restart(struct tracker *tracker, uint64_t kept) {
    processes_unrecord(&tracker->processes);
    processes_unrecord(&tracker->stand_ins);
    kernel_symbols_restart(tracker->kernel.symbols);
    modules_restart(&tracker->modules, kept);
    sweep_modules(tracker);
}
