#include "probes/waits/probe.h"

#include "base/clock.h"
#include "collect/setup_notes.h"
#include "machine/system.h"
#include "probes/waits/causes.h"
#include "probes/waits/ledger.h"
#include "track/process/pidless.h"

#include <errno.h>

#define POLL_INTERVAL MILLISECOND
#define BACKUP_POLL_INTERVAL (4 * MILLISECOND) /* beside stacks from the kernel */
#define WINDOW (100 * MILLISECOND)

enum {
    STACKS_PER_WINDOW = 500, /* from the kernel; each takes 64 KB of ring and some microseconds */
    POLL_COST_RATIO = 5,     /* polling takes no more than this part of one CPU */
    TRAILER_SIZE = 32,       /* ORDER_SAMPLE_FIELDS in a record that is no sample: ids first */
};

struct waits {
    const struct probe_context *context;
    struct wait_ledger ledger;
    cause_range_vec causes;
    const struct arch *kernel_arch;
    uint64_t clock_shift; /* from our clock to the samples' */
    uint64_t last_poll, next_poll, next_window;
    size_t stacks_in_window;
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

static void reset_run_delay(struct ledger_thread *thread) {
    uint64_t delay = 0;
    thread_run_delay(thread->sums.pid, thread->sums.tid, &delay);
    thread->delay_explained_ns = (int64_t)(delay - thread->preempted_ns);
}

static void adopt_thread(void *probe, uint32_t pid, uint32_t tid) {
    struct waits *waits = probe;
    if (ledger_find(&waits->ledger, tid))
        return;
    enum thread_state state = state_in_proc(pid, tid);
    if (state != THREAD_GONE)
        ledger_add(&waits->ledger, pid, tid, state, samples_now(waits))->is_assumed = true;
}

static void take_switch_stack(struct waits *waits, struct span record) {
    if (++waits->stacks_in_window == STACKS_PER_WINDOW)
        sampler_enable_switch_stacks(waits->context->sampler, false);
    struct sighting sighting = {0};
    if (!perf_parse_sample(record, &waits->context->sampler->switch_attr, &sighting.sample))
        return;
    struct ledger_thread *thread = ledger_find(&waits->ledger, sighting.sample.tid);
    if (!thread || (thread->state != THREAD_RUNNING && !thread->is_assumed))
        return;
    sighting_read_registers(&sighting, waits->kernel_arch);
    sighting.cause = wait_cause_of_chain(&waits->causes, sighting.sample.callchain,
                                         sighting.stack_pointer && !sighting.first_argument);
    thread->site = wait_frames_site(&waits->ledger.output.frames, &sighting);
    thread->has_site = true;
    thread->poll = (struct wait_poll){0};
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
    if (thread)
        ledger_switch(ledger, thread, state, record->time);
    else
        thread = ledger_add(ledger, pid, tid, state, record->time);
    thread->cpu = (uint16_t)source->cpu;
}

static void take_task_record(struct wait_ledger *ledger, const struct ordered_record *record) {
    uint32_t type = perf_record_header(record->bytes).type;
    struct task_event task;
    struct name_event name;
    if (type == PERF_RECORD_FORK && perf_parse_task(record->bytes, &task) && is_pid(task.pid)) {
        ledger_add(ledger, task.pid, task.tid, THREAD_PREEMPTED, record->time);
    } else if (type == PERF_RECORD_EXIT && perf_parse_task(record->bytes, &task)) {
        struct ledger_thread *thread = ledger_find(ledger, task.tid);
        if (thread)
            ledger_switch(ledger, thread, THREAD_GONE, record->time);
    } else if (type == PERF_RECORD_COMM && perf_parse_name(record->bytes, &name) && name.is_exec) {
        reset_run_delay(ledger_add(ledger, name.pid, name.tid, THREAD_RUNNING, record->time));
    }
}

static void take_record(void *state, const struct ordered_record *record,
                        const struct open_event *source) {
    struct waits *waits = state;
    if (!source)
        return;
    uint32_t type = perf_record_header(record->bytes).type;
    if (source->event == SWITCH_EVENT && type == PERF_RECORD_SAMPLE)
        take_switch_stack(waits, record->bytes);
    else if (type == PERF_RECORD_SWITCH)
        take_switch(waits, record, source);
    else if (source->event == TASK_EVENT)
        take_task_record(&waits->ledger, record);
}

static void after_sample(void *state, const struct perf_sample *sample,
                         const struct sample *written) {
    struct waits *waits = state;
    if (written->event == 0)
        ledger_sample(&waits->ledger, sample->tid, sample->time, *written);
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
    uint32_t tid = before->sums.tid;
    uint64_t switches = before->switches, began = before->began;
    probe_drain(waits->context);
    struct ledger_thread *thread = ledger_find(&waits->ledger, tid);
    return thread && thread->switches == switches && thread->began == began ? thread : NULL;
}

static bool lacks_site(const struct ledger_thread *thread) {
    return thread->state == THREAD_BLOCKED && !thread->has_site && !thread->is_forbidden &&
           !thread->has_lost_records;
}

static void poll_thread(struct waits *waits, struct ledger_thread *thread, uint64_t gap) {
    struct sighting sighting;
    uint64_t now = samples_now(waits), age = now > thread->began ? now - thread->began : 0;
    int cause = blocked_thread_look(thread->sums.pid, thread->sums.tid, &waits->buffer, &sighting);
    /* The files of a process that is ending belong to root. */
    thread->is_forbidden =
        cause == EPERM && thread_state_letter(thread->sums.pid, thread->sums.tid);
    if ((cause && !thread->is_forbidden) || !(thread = thread_if_unchanged(waits, thread)))
        return;
    if (!cause) {
        sighting.sample.time = samples_now(waits);
        thread->site = wait_frames_site(&waits->ledger.output.frames, &sighting);
        thread->has_site = true;
        thread->poll = (struct wait_poll){age, gap};
    } else if (!waits->has_noted_forbidden) {
        waits->has_noted_forbidden = true;
        write_note(waits->context->writer, "waits-forbidden",
                   "record with sudo, or let scorch launch the program; see `scorch doctor`",
                   "the rules for ptrace hide where thread %u blocks, so some waits have their "
                   "lengths but no stack or kind",
                   thread->sums.tid);
    }
}

static void poll_threads(struct waits *waits, uint64_t now) {
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    AUTO_VEC u32_vec tids = list_threads(waits, lacks_site);
    vec_for_each (tid, &tids) {
        struct ledger_thread *thread = ledger_find(&waits->ledger, *tid);
        if (thread && lacks_site(thread))
            poll_thread(waits, thread, now - waits->last_poll);
    }
    uint64_t pause = (clock_read(CLOCK_THREAD_CPUTIME_ID) - before) * POLL_COST_RATIO;
    uint64_t usual = waits->ledger.polls_only ? POLL_INTERVAL : BACKUP_POLL_INTERVAL;
    pause = pause > usual ? pause : usual;
    waits->last_poll = now;
    /* At random, so as not to keep step with the program. */
    waits->next_poll = now + pause / 2 + hash_u64(now) % pause;
}

static bool needs_checking(const struct ledger_thread *thread) {
    return thread->has_lost_records || thread->state == THREAD_RUNNING ||
           thread->switches != thread->delay_read_at_switch;
}

/* The kernel sums all of a thread's waiting for a CPU. What preemption does not explain came after
 * wake-ups. Both sums grow as the thread gets a CPU, and ours is read last, so this errs low. */
static void add_wake_delay(struct waits *waits, uint32_t tid, uint64_t delay) {
    struct wait_ledger *ledger = &waits->ledger;
    probe_drain(waits->context);
    struct ledger_thread *thread = ledger_find(ledger, tid);
    if (!thread)
        return;
    thread->delay_read_at_switch = thread->switches;
    int64_t unexplained = (int64_t)(delay - thread->preempted_ns) - thread->delay_explained_ns;
    if (unexplained <= 0)
        return;
    thread->delay_explained_ns += unexplained;
    ledger->totals.wake_delay_ns += (uint64_t)unexplained;
}

/* Asks /proc about a thread whose records may be missing. */
static void check_thread(struct waits *waits, struct ledger_thread *thread) {
    uint64_t delay;
    if (!thread->has_lost_records && thread_run_delay(thread->sums.pid, thread->sums.tid, &delay)) {
        add_wake_delay(waits, thread->sums.tid, delay);
        return;
    }
    enum thread_state state = state_in_proc(thread->sums.pid, thread->sums.tid);
    if ((state != THREAD_GONE && !thread->has_lost_records) ||
        !(thread = thread_if_unchanged(waits, thread)))
        return;
    ledger_change(&waits->ledger, thread, state, samples_now(waits));
    if (state != THREAD_GONE) {
        thread->is_assumed = true;
        reset_run_delay(thread);
    }
}

static void end_window(struct waits *waits, bool is_last) {
    AUTO_VEC u32_vec tids = list_threads(waits, needs_checking);
    vec_for_each (tid, &tids) {
        struct ledger_thread *thread = ledger_find(&waits->ledger, *tid);
        if (thread && waits->ledger.is_booking)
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
            reset_run_delay(entry->pointer);
    }
    ledger->is_booking = is_booking;
}

static void flush(void *state, enum flush_kind kind) {
    struct waits *waits = state;
    writer_wait_totals(waits->context->writer, &waits->ledger.totals);
}

static void restart(void *state) {
    struct waits *waits = state;
    ledger_restart(&waits->ledger);
    set_epoch(waits);
}

static const struct probe_type waits_probe = {
    .needs = NEED_SWITCHES | NEED_STACK_AT_ONCE | NEED_STEADY_RATE | NEED_THREAD_EVENTS,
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
