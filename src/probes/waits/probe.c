#include "probes/waits/probe.h"

#include "base/clock.h"
#include "collect/setup_notes.h"
#include "machine/system.h"
#include "probes/heap/probe.h"
#include "probes/waits/causes.h"
#include "probes/waits/ledger.h"
#include "track/process/pidless.h"

#include <errno.h>
#include <sys/param.h>

#define POLL_INTERVAL MILLISECOND
#define BACKUP_POLL_INTERVAL (4 * MILLISECOND) /* beside stacks from the kernel */
#define LONGEST_POLLING (4 * MILLISECOND)      /* at a time */
#define WINDOW (100 * MILLISECOND)
#define LONGEST_UNREAD (10 * SECOND) /* a thread's schedstat, if it has run */

enum {
    /* Where the kernel does not thin them itself, its stacks are turned off past so many. */
    STACKS_PER_WINDOW = SWITCH_STACK_RATE / (SECOND / WINDOW),
    /* Polling pauses for so many times as long as it took, unless a thread was never seen. */
    POLL_COST_RATIO = 5,
    SWITCHES_WORTH_READING = 32,
    TRAILER_SIZE = 32, /* ORDER_SAMPLE_FIELDS in a record that is no sample: ids first */
};

struct waits {
    const struct probe_context *context;
    struct wait_ledger ledger;
    cause_range_vec causes;
    const struct arch *kernel_arch;
    uint64_t clock_shift; /* from our clock to the samples' */
    uint64_t last_poll, next_poll, next_window;
    size_t stacks_in_window;
    size_t poll_turn; /* so that each thread is polled in the end, however many there are */
    bool has_noted_forbidden;
    struct sighting_buffer buffer;
};

static uint8_t add_event(const struct waits *waits, enum event_role role) {
    const struct sampler *sampler = waits->context->sampler;
    struct event_info event = event_of_role(role);
    event.flags = sampler_has_switch_stacks(sampler) ? 0 : EVENT_ESTIMATED;
    event.stack_copy = sampler->rings.layout.stack_copy;
    return writer_event(waits->context->writer, &event);
}

static void *create(const struct probe_context *context, const void *settings,
                    string_vec *environment) {
    struct waits *waits = memory_new(1, sizeof *waits);
    waits->context = context;
    return waits;
}

static bool open_probe(void *state) {
    struct waits *waits = state;
    struct wait_ledger *ledger = &waits->ledger;
    ledger->output.frames = (struct wait_frames){waits->context->writer, waits->context->tracker};
    ledger->output.wait_event = add_event(waits, ROLE_WAIT);
    ledger->output.wall_event = add_event(waits, ROLE_WALL);
    ledger->output.count_event = add_event(waits, ROLE_WAIT_COUNT);
    waits->kernel_arch = system_kernel_arch();
    waits->clock_shift = -system_time_namespace_offset();
    ledger->polls_only = !sampler_has_switch_stacks(waits->context->sampler);
    ledger->sample_period = sampler_timer_period(waits->context->sampler, 0);
    ledger->samples_kernel = !waits->context->sampler->events.items[0].attr.exclude_kernel;
    ledger->traces_wake_ups = sampler_has_wake_ups(waits->context->sampler);
    if (!ledger->polls_only) {
        AUTO(kallsyms_free) struct kallsyms table = {0};
        kallsyms_load(&table);
        wait_causes_learn(&waits->causes, &table);
    }
    return true;
}

static void destroy(void *state) {
    struct waits *waits = state;
    ledger_free(&waits->ledger);
    vec_free(&waits->causes);
    free(waits);
}

static uint64_t samples_now(const struct waits *waits) {
    return clock_now() + waits->clock_shift;
}

static enum thread_state state_in_proc(uint32_t pid, uint32_t tid) {
    char letter = thread_state_letter(pid, tid);
    return !letter ? THREAD_GONE : letter == 'R' ? THREAD_RUNNING : THREAD_BLOCKED;
}

/* From now on the kernel's sums for the thread count. */
static void reset_times(struct ledger_thread *thread) {
    struct thread_times times = {0};
    thread_times_read(thread->pid, thread->tid, &times);
    thread->delay_explained_ns = (int64_t)(times.queued_ns - thread->preempted_ns);
    thread->clock = (struct cpu_clock){.origin_ns = times.running_ns};
}

static void adopt_thread(void *probe, uint32_t pid, uint32_t tid) {
    struct waits *waits = probe;
    if (ledger_find(&waits->ledger, tid))
        return;
    enum thread_state state = state_in_proc(pid, tid);
    if (state == THREAD_GONE)
        return;
    struct ledger_thread *thread = ledger_add(&waits->ledger, pid, tid, state, samples_now(waits));
    thread->is_assumed = true;
    if (waits->ledger.is_booking)
        reset_times(thread);
}

/* A thread is joined by waiting for the shared futex that holds its id until it ends. */
static struct wait_site site_of(struct waits *waits, struct sighting *sighting) {
    const struct ledger_thread *joined = ledger_find(&waits->ledger, sighting->futex.value);
    if (sighting->cause == CAUSE_FUTEX && sighting->futex.is_shared && joined &&
        joined->pid == sighting->sample.pid && joined->tid != sighting->sample.tid)
        sighting->cause = CAUSE_JOIN;
    return wait_frames_site(&waits->ledger.output.frames, sighting);
}

static void take_switch_stack(struct waits *waits, struct span record) {
    struct sampler *sampler = waits->context->sampler;
    if (!sampler_thins_switch_stacks(sampler) && ++waits->stacks_in_window == STACKS_PER_WINDOW)
        sampler_enable_switch_stacks(sampler, false);
    struct sighting sighting = {0};
    if (!perf_parse_sample(record, &sampler->switch_attr, &sighting.sample))
        return;
    struct ledger_thread *thread = ledger_find(&waits->ledger, sighting.sample.tid);
    if (!thread || (thread->state != THREAD_RUNNING && !thread->is_assumed))
        return;
    sighting_read_registers(&sighting, waits->kernel_arch);
    sighting.cause = wait_cause_of_chain(&waits->causes, sighting.sample.callchain,
                                         sighting.stack_pointer && !sighting.first_argument);
    struct wait_site site = site_of(waits, &sighting);
    ledger_sight(&waits->ledger, thread, &sighting, site);
    thread->poll = (struct wait_poll){0};
}

static void take_wake_up(struct waits *waits, struct span record) {
    const struct sampler *sampler = waits->context->sampler;
    struct perf_sample sample;
    struct wake_up wake_up;
    if (!perf_parse_sample(record, &sampler->wake_attr, &sample) ||
        !wake_up_parse(&sampler->wake_format, sample.raw, &wake_up))
        return;
    struct ledger_thread *thread = ledger_find(&waits->ledger, wake_up.woken);
    if (!thread || thread->state == THREAD_PREEMPTED)
        return;
    thread->woken_at = sample.time;
    thread->is_woken = true;
    ledger_set_waker(
        &waits->ledger, thread, wake_up.context == WOKEN_IN_INTERRUPT ? 0 : wake_up.waker,
        wake_up.context == WOKEN_IN_SOFT_INTERRUPT ? WAKER_GUESSED : WAKER_TRACED, sample.time);
}

static enum thread_state state_after_switch(uint16_t misc) {
    if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
        return THREAD_RUNNING;
    return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_PREEMPTED : THREAD_BLOCKED;
}

static void take_switch(struct waits *waits, const struct ordered_record *record,
                        const struct open_event *source) {
    struct wait_ledger *ledger = &waits->ledger;
    struct cursor trailer = cursor_at(record->bytes, record->bytes.size - TRAILER_SIZE);
    uint32_t pid = cursor_u32(&trailer), tid = cursor_u32(&trailer);
    if (!is_pid(pid) || !is_pid(tid) || sampler_is_duplicate(waits->context->sampler, source, tid))
        return;
    enum thread_state state = state_after_switch(perf_record_header(record->bytes).misc);
    struct ledger_thread *thread = ledger_find(ledger, tid);
    if (!thread) {
        ledger_add(ledger, pid, tid, state, record->time)->cpu = (uint16_t)source->cpu;
        return;
    }
    thread->cpu = (uint16_t)source->cpu;
    ledger_switch(ledger, thread, state, record->time);
}

/* The thread begins afresh in its new program, but the kernel's sums for it go on. */
static void take_exec(struct wait_ledger *ledger, const struct name_event *name, uint64_t time) {
    struct ledger_thread *thread = ledger_find(ledger, name->tid);
    if (!thread) {
        reset_times(ledger_add(ledger, name->pid, name->tid, THREAD_RUNNING, time));
        return;
    }
    ledger_change(ledger, thread, THREAD_RUNNING, time);
    thread->is_execing = true;
    struct cpu_clock clock = thread->clock;
    int64_t delay_explained_ns = thread->delay_explained_ns + (int64_t)thread->preempted_ns;
    thread = ledger_add(ledger, name->pid, name->tid, THREAD_RUNNING, time);
    thread->clock = clock;
    thread->delay_explained_ns = delay_explained_ns;
}

static void take_task_record(struct wait_ledger *ledger, const struct ordered_record *record) {
    uint32_t type = perf_record_header(record->bytes).type;
    struct task_event task;
    struct name_event name;
    if (type == PERF_RECORD_FORK && perf_parse_task(record->bytes, &task) && is_pid(task.pid)) {
        ledger_fork(ledger, &task, record->time);
    } else if (type == PERF_RECORD_EXIT && perf_parse_task(record->bytes, &task)) {
        struct ledger_thread *thread = ledger_find(ledger, task.tid);
        if (thread)
            ledger_switch(ledger, thread, THREAD_GONE, record->time);
    } else if (type == PERF_RECORD_COMM && perf_parse_name(record->bytes, &name) && name.is_exec) {
        take_exec(ledger, &name, record->time);
    }
}

static void take_tick(struct waits *waits, const struct ordered_record *record) {
    struct cursor body = perf_record_body(record->bytes);
    cursor_skip(&body, sizeof(uint64_t) + sizeof(uint32_t)); /* the address and the pid */
    struct ledger_thread *thread = ledger_find(&waits->ledger, cursor_u32(&body));
    if (thread)
        thread->last_tick = record->time;
}

static void take_record(void *state, const struct ordered_record *record,
                        const struct open_event *source) {
    struct waits *waits = state;
    if (!source)
        return;
    uint32_t type = perf_record_header(record->bytes).type;
    if (source->event == SWITCH_EVENT && type == PERF_RECORD_SAMPLE)
        take_switch_stack(waits, record->bytes);
    else if (source->event == WAKE_EVENT && type == PERF_RECORD_SAMPLE)
        take_wake_up(waits, record->bytes);
    else if (source->event == 0 && type == PERF_RECORD_SAMPLE)
        take_tick(waits, record);
    else if (type == PERF_RECORD_SWITCH)
        take_switch(waits, record, source);
    else if (source->event == TASK_EVENT)
        take_task_record(&waits->ledger, record);
}

static void after_sample(void *state, const struct perf_sample *sample,
                         const struct sample *written) {
    struct waits *waits = state;
    if (written->event == 0)
        ledger_sample(&waits->ledger, sample->tid, sample->time, written->stack);
}

static void lose_records(void *state) {
    const struct map *threads = &((struct waits *)state)->ledger.threads;
    for (struct map_entry *entry = NULL; (entry = map_next(threads, entry));)
        ((struct ledger_thread *)entry->pointer)->has_lost_records = true;
}

/* Draining may add and free threads, so those to visit are listed first. */
static u32_vec list_threads(const struct waits *waits, bool (*test)(const struct ledger_thread *)) {
    u32_vec tids = {0};
    for (struct map_entry *entry = NULL; (entry = map_next(&waits->ledger.threads, entry));)
        if (test(entry->pointer))
            vec_push(&tids, (uint32_t)entry->key);
    return tids;
}

/* NULL if the records that have come meanwhile show that the thread has moved on. */
static struct ledger_thread *thread_if_unchanged(struct waits *waits,
                                                 const struct ledger_thread *before) {
    uint32_t tid = before->tid;
    uint64_t switches = before->switches, began = before->began;
    probe_drain(waits->context);
    struct ledger_thread *thread = ledger_find(&waits->ledger, tid);
    return thread && thread->switches == switches && thread->began == began ? thread : NULL;
}

static bool lacks_site(const struct ledger_thread *thread) {
    return thread->state == THREAD_BLOCKED && !thread->has_site && !thread->is_forbidden &&
           !thread->has_lost_records && !thread->is_woken;
}

/* Nothing is known from which to estimate where it waits. */
static bool was_never_seen(const struct ledger_thread *thread) {
    return lacks_site(thread) && !thread->stretches.witnesses[STRETCH_BLOCKED].latest.len;
}

static void poll_thread(struct waits *waits, struct ledger_thread *thread, uint64_t gap) {
    struct sighting sighting;
    uint64_t now = samples_now(waits), age = now > thread->began ? now - thread->began : 0;
    int cause = blocked_thread_look(thread->pid, thread->tid, &waits->buffer, &sighting);
    /* The files of a process that is ending belong to root. */
    thread->is_forbidden = cause == EPERM && thread_state_letter(thread->pid, thread->tid);
    if (cause && !thread->is_forbidden) {
        thread->is_woken = cause == EAGAIN;
        return;
    }
    if (!(thread = thread_if_unchanged(waits, thread)))
        return;
    if (!cause) {
        sighting.sample.time = samples_now(waits);
        sighting.sample.is_held = true;
        struct wait_site site = site_of(waits, &sighting);
        /* The frames of an interpreter were read only just now. */
        if (!(thread = thread_if_unchanged(waits, thread)))
            return;
        ledger_sight(&waits->ledger, thread, &sighting, site);
        thread->poll = (struct wait_poll){.age = age, .gap = gap};
    } else if (!waits->has_noted_forbidden) {
        waits->has_noted_forbidden = true;
        write_note(waits->context->writer, "waits-forbidden",
                   "record with sudo, or let scorch launch the program; see `scorch doctor`",
                   "the rules for ptrace hide where thread %u blocks, so some waits have their "
                   "lengths but no stack or kind",
                   thread->tid);
    }
}

/* False if it stopped at `deadline`, with threads left. */
static bool poll_each(struct waits *waits, bool (*test)(const struct ledger_thread *), uint64_t gap,
                      uint64_t deadline) {
    AUTO_VEC u32_vec tids = list_threads(waits, test);
    for (size_t i = 0; i < tids.len; i++) {
        if (i && clock_now() > deadline)
            return false;
        struct ledger_thread *thread =
            ledger_find(&waits->ledger, tids.items[waits->poll_turn++ % tids.len]);
        if (thread && test(thread))
            poll_thread(waits, thread, gap);
    }
    return true;
}

static void poll_threads(struct waits *waits, uint64_t now) {
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t gap = now - waits->last_poll, deadline = now + LONGEST_POLLING;
    bool is_behind =
        waits->ledger.output.is_crowded && !poll_each(waits, was_never_seen, gap, deadline);
    if (!is_behind)
        poll_each(waits, lacks_site, gap, deadline);
    ledger_read_owners(&waits->ledger);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    uint64_t pause = MAX(is_behind ? 0 : cost * POLL_COST_RATIO,
                         waits->ledger.polls_only ? POLL_INTERVAL : BACKUP_POLL_INTERVAL);
    waits->last_poll = now;
    /* At random, so as not to keep step with the program. */
    waits->next_poll = now + pause / 2 + hash_u64(now) % pause;
}

static bool needs_checking(const struct ledger_thread *thread) {
    return thread->has_lost_records || thread->state == THREAD_RUNNING ||
           thread->switches != thread->read_at_switch;
}

/* The kernel sums all of a thread's waiting for a CPU. What preemption does not explain came after
 * wake-ups. Both sums grow as the thread gets a CPU, and ours is read last, so this errs low. */
static void take_times(struct waits *waits, uint32_t tid, struct thread_times times) {
    struct wait_ledger *ledger = &waits->ledger;
    probe_drain(waits->context);
    struct ledger_thread *thread = ledger_find(ledger, tid);
    if (!thread)
        return;
    thread->read_at_switch = thread->switches;
    thread->read_at = samples_now(waits);
    ledger_set_cpu_clock(ledger, thread, times.running_ns);
    int64_t unexplained =
        (int64_t)(times.queued_ns - thread->preempted_ns) - thread->delay_explained_ns;
    if (unexplained <= 0)
        return;
    thread->delay_explained_ns += unexplained;
    ledger->totals.wake_delay_ns += (uint64_t)unexplained;
}

/* Reading the schedstat of thousands of threads in every window would leave no time for polls. */
static bool can_wait_for_checking(const struct waits *waits, const struct ledger_thread *thread) {
    return waits->ledger.output.is_crowded && !thread->has_lost_records &&
           thread->switches < thread->read_at_switch + SWITCHES_WORTH_READING &&
           samples_now(waits) < thread->read_at + LONGEST_UNREAD;
}

/* Asks /proc about a thread whose records may be missing. */
static void check_thread(struct waits *waits, struct ledger_thread *thread) {
    struct thread_times times;
    if (!thread->has_lost_records && thread_times_read(thread->pid, thread->tid, &times)) {
        take_times(waits, thread->tid, times);
        return;
    }
    enum thread_state state = state_in_proc(thread->pid, thread->tid);
    if ((state != THREAD_GONE && !thread->has_lost_records) ||
        !(thread = thread_if_unchanged(waits, thread)))
        return;
    ledger_change(&waits->ledger, thread, state, samples_now(waits));
    if (state != THREAD_GONE) {
        thread->is_assumed = true;
        reset_times(thread);
    }
}

static void end_window(struct waits *waits, bool is_last) {
    AUTO_VEC u32_vec tids = list_threads(waits, needs_checking);
    vec_for_each (tid, &tids) {
        struct ledger_thread *thread = ledger_find(&waits->ledger, *tid);
        if (thread && waits->ledger.is_booking && !can_wait_for_checking(waits, thread))
            check_thread(waits, thread);
    }
    uint64_t now = samples_now(waits);
    probe_drain(waits->context);
    ledger_settle(&waits->ledger, now, is_last);
    if (waits->stacks_in_window >= STACKS_PER_WINDOW && !is_last)
        sampler_enable_switch_stacks(waits->context->sampler, true);
    waits->stacks_in_window = is_last ? waits->stacks_in_window : 0;
    waits->next_window = clock_now() + WINDOW;
}

static uint64_t work(void *state, uint64_t now) {
    struct waits *waits = state;
    if (!waits->ledger.is_booking)
        return UINT64_MAX;
    wait_frames_find_blocks(&waits->ledger.output.frames, heap_of_probe(waits->context));
    if (now >= waits->next_poll)
        poll_threads(waits, now);
    if (now >= waits->next_window)
        end_window(waits, false);
    return waits->next_poll < waits->next_window ? waits->next_poll : waits->next_window;
}

static void set_epoch(struct waits *waits) {
    waits->ledger.epoch = probe_start_time(waits->context) + waits->clock_shift;
}

static void set_sampling(void *state, bool is_booking) {
    struct waits *waits = state;
    struct wait_ledger *ledger = &waits->ledger;
    set_epoch(waits);
    end_window(waits, true);
    if (is_booking && !ledger->is_booking) {
        waits->last_poll = clock_now();
        for (struct map_entry *entry = NULL; (entry = map_next(&ledger->threads, entry));)
            reset_times(entry->pointer);
    }
    ledger->is_booking = is_booking;
}

static void flush(void *state, enum flush_kind kind) {
    struct waits *waits = state;
    writer_wait_totals(waits->context->writer, &waits->ledger.totals);
}

static uint64_t cpu_time(void *state) {
    const struct wait_output *output = &((struct waits *)state)->ledger.output;
    return output->lost_ns ? 0 : output->running_ns;
}

static void restart(void *state) {
    struct waits *waits = state;
    ledger_restart(&waits->ledger);
    set_epoch(waits);
}

static const struct probe_type waits_probe = {
    .needs = NEED_SWITCHES | NEED_STACK_AT_ONCE | NEED_STEADY_RATE,
    .event_count = 3,
    .create = create,
    .open = open_probe,
    .destroy = destroy,
    .adopt_thread = adopt_thread,
    .take_record = take_record,
    .after_sample = after_sample,
    .lose_records = lose_records,
    .work = work,
    .set_sampling = set_sampling,
    .flush = flush,
    .cpu_time = cpu_time,
    .restart = restart,
};

struct error *waits_check_kernel(void) {
    struct perf_event_attr attr = perf_event_timer();
    attr.context_switch = 1;
    if (!perf_event_try(&attr))
        return NULL;
    return error_hint(error_new("this kernel does not report switches, which -A waits needs"),
                      "Linux 4.17 or later");
}

struct error *waits_plan(struct plan *plan) {
    if (plan_is_per_cpu(plan) || plan->cpus.len)
        return error_hint(error_new("-A waits follows threads wherever they run, so it takes none "
                                    "of -a, -C and --cgroup"),
                          "a command, or -p PID");
    events_shared_timer(&plan->events);
    plan_add_probe(plan, &waits_probe, NULL);
    return waits_check_kernel();
}
