#include "probes/waits/ledger.h"

#include "track/runtimes/runtime.h"

#include <sys/param.h>

#define PIECE (400 * MILLISECOND)
/* The kernel may report a wake-up just before the switch that it undoes. */
#define EARLY_WAKE_UP (100 * MICROSECOND)
#define LONGEST_HANDOVER                                                                           \
    (50 * MICROSECOND) /* from one thread's switch out to the next one's in                        \
                        */
#define LONGEST_HOLD (200 * MICROSECOND)
#define USUAL_EXIT (5 * MILLISECOND) /* from a process's last record to its end */
#define LONGEST_EXIT (2 * SECOND)

enum {
    /* In periods. Where the kernel is sampled too, a long gap between samples is chance. Where it
     * is not, a sample stands for one period, and for what those before it had to spare. */
    REACH_WITH_KERNEL = 16,
    MOST_SPARE_REACH = 3,
    /* Short waits a second that are written one by one: by all busy threads, and by any one. */
    EXACT_RATE = 10000,
    LEAST_EXACT_RATE = 200,
    BUSY_WAITS = 20, /* between two settlings */
    CROWD = 200,
    MOST_FAMILIES = 1 << 12,
    MOST_DEPARTED = 1 << 14,
    LEAST_TELLING_RETURNS = 16,
    DEPARTURE_TIME_BITS = 24, /* so that the rest of a time fits 32 bits */
};

static uint64_t recording_time(const struct wait_ledger *ledger, uint64_t time) {
    return time > ledger->epoch ? time - ledger->epoch : 0;
}

static uint32_t recording_id(const struct wait_ledger *ledger, const struct ledger_thread *thread) {
    return tracker_thread_id(ledger->output.frames.tracker, thread->pid, thread->tid);
}

static void add_at(u64_vec *histogram, size_t threads, uint64_t ns) {
    threads = threads < CONCURRENCY_LIMIT ? threads : CONCURRENCY_LIMIT;
    if (histogram->len <= threads)
        vec_resize(histogram, threads + 1);
    histogram->items[threads] += ns;
}

static void count_threads(struct wait_ledger *ledger, uint64_t time) {
    if (time <= ledger->counted_until)
        return;
    size_t running = ledger->in_state[THREAD_RUNNING];
    if (ledger->is_booking) {
        add_at(&ledger->totals.running_ns, running, time - ledger->counted_until);
        add_at(&ledger->totals.runnable_ns, running + ledger->in_state[THREAD_PREEMPTED],
               time - ledger->counted_until);
    }
    ledger->counted_until = time;
}

static void set_state(struct wait_ledger *ledger, struct ledger_thread *thread,
                      enum thread_state state) {
    ledger->in_state[thread->state]--;
    ledger->in_state[thread->state = state]++;
}

/* Whether this wait serves to estimate the stacks of unseen ones. Polls favour long waits and the
 * kernel's stacks do not, so where there are both, only the kernel's serve. */
static bool is_witness(const struct wait_ledger *ledger, const struct ledger_thread *thread) {
    return thread->has_site && !thread->site.leaf.is_estimated &&
           (ledger->polls_only || !thread->poll.gap);
}

static void describe_wait(struct wait_ledger *ledger, struct ledger_thread *thread, uint64_t time,
                          struct stretch *wait) {
    wait->kind = thread->state == THREAD_BLOCKED ? STRETCH_BLOCKED : STRETCH_PREEMPTED;
    wait->has_site = thread->has_site;
    wait->site = thread->site;
    wait->is_first = !thread->is_counted;
    wait->shape = wait_shape_of(time - thread->began, thread->last_blocked_ns);
    thread->is_counted = true;
    if (!wait->is_last)
        return;
    const struct ledger_thread *waker = ledger_find(ledger, thread->waker_tid);
    wait->began = recording_time(ledger, thread->span_began);
    wait->waker = thread->waker;
    wait->has_waker_sample = waker && waker->last_sampled_at >= thread->began;
    if (thread->woken_at && thread->woken_at < time)
        wait->delay = time - MAX(thread->woken_at, thread->span_began);
    if (is_witness(ledger, thread))
        wait_witnesses_add(&thread->stretches.witnesses[wait->kind],
                           (struct seen_wait){.site = thread->site,
                                              .start = wait->began,
                                              .length = time - thread->began,
                                              .length_before = thread->last_blocked_ns,
                                              .poll = thread->poll});
}

/* With `ends_span`, a wait's span ends here, even if the wait itself goes on. */
static void book(struct wait_ledger *ledger, struct ledger_thread *thread, uint64_t time,
                 bool ends_span) {
    uint64_t from = thread->booked_until;
    time = MAX(time, from);
    bool runs = thread->state == THREAD_RUNNING, has_open_span = !runs && thread->span_began;
    if (time == from && !(ends_span && has_open_span))
        return;
    thread->booked_until = time;
    thread->preempted_ns += thread->state == THREAD_PREEMPTED ? time - from : 0;
    thread->clock.ran_ns += runs ? time - from : 0;
    if (!ledger->is_booking || time <= ledger->epoch)
        return;
    from = MAX(from, ledger->epoch);
    struct stretch stretch = {
        .start = recording_time(ledger, from),
        .length = time - from,
        .kind = thread->has_lost_records ? STRETCH_LOST : STRETCH_RUNNING,
        .thread = recording_id(ledger, thread),
        .cpu = thread->cpu,
    };
    thread->span_began = has_open_span ? thread->span_began : from;
    if (!runs && !thread->has_lost_records) {
        stretch.is_last = ends_span;
        describe_wait(ledger, thread, time, &stretch);
    }
    thread->span_began = ends_span ? 0 : thread->span_began;
    stretches_add(&thread->stretches, &stretch);
}

static void write_thread(struct wait_ledger *ledger, struct ledger_thread *thread, uint64_t now,
                         bool is_last) {
    struct cpu_clock *clock = &thread->clock;
    uint64_t due = clock->returns * (clock->is_read ? clock->switch_ns : ledger->switch_ns);
    clock->given_ns +=
        stretches_give_to_running(&thread->stretches, due - MIN(due, clock->given_ns));
    stretches_write(&thread->stretches, &ledger->output, recording_time(ledger, now), is_last);
}

static void thread_free(struct ledger_thread *thread) {
    stretches_free(&thread->stretches);
    free(thread);
}

static void depart(struct wait_ledger *ledger, struct ledger_thread *thread, uint64_t time) {
    write_thread(ledger, thread, time, true);
    if (ledger->departed.len >= MOST_DEPARTED)
        map_free(&ledger->departed);
    if (ledger->is_booking)
        map_insert(&ledger->departed, thread->tid, NULL)->value =
            map_pair((uint32_t)(time >> DEPARTURE_TIME_BITS), recording_id(ledger, thread));
    if (thread->tid == thread->pid && !thread->is_execing) {
        ledger->last_exit_pid = thread->pid;
        ledger->last_exit_time = time;
    }
    map_remove(&ledger->threads, thread->tid);
    thread_free(thread);
}

void ledger_set_waker(struct wait_ledger *ledger, struct ledger_thread *thread, uint32_t tid,
                      enum waker_basis basis, uint64_t time) {
    const struct ledger_thread *waker = ledger_find(ledger, tid);
    const struct map_entry *gone = waker ? NULL : map_find(&ledger->departed, tid);
    thread->waker = (struct waker){.basis = basis};
    thread->waker_tid = tid;
    if (waker && waker != thread && ledger->is_booking)
        thread->waker.thread = 1 + recording_id(ledger, waker);
    else if (gone && (uint32_t)((time >> DEPARTURE_TIME_BITS) - (gone->value >> 32)) <=
                         LONGEST_EXIT >> DEPARTURE_TIME_BITS)
        thread->waker.thread = 1 + (uint32_t)gone->value;
    else
        thread->waker.basis = basis == WAKER_READ ? WAKER_UNKNOWN : WAKER_TRACED;
}

/* A process's events are closed before it closes its files and tells its parent. */
static bool may_be_woken_by_exit(const struct wait_ledger *ledger,
                                 const struct ledger_thread *thread, uint64_t time) {
    enum wait_cause cause = thread->has_site ? thread->site.leaf.cause : CAUSE_UNKNOWN;
    bool awaits_file = cause == CAUSE_IO || cause == CAUSE_POLL || cause == CAUSE_KERNEL_LOCK;
    return ledger->last_exit_time > thread->began &&
           map_find(&ledger->departed, ledger->last_exit_pid) &&
           time < ledger->last_exit_time + (cause == CAUSE_CHILD ? LONGEST_EXIT
                                            : awaits_file        ? USUAL_EXIT
                                                                 : 0);
}

/* What the kernel did not tell of a blocked thread's waker is made up for as far as can be. */
static void settle_waker(struct wait_ledger *ledger, struct ledger_thread *thread, uint64_t time) {
    uint32_t owner = mutex_owners_end_wait(&ledger->owners, thread->watched_mutex);
    if (thread->woken_at + EARLY_WAKE_UP >= thread->began)
        return;
    if (thread->woken_at)
        thread->waker = (struct waker){0};
    thread->woken_at = 0;
    if (owner && owner != thread->tid)
        ledger_set_waker(ledger, thread, owner, WAKER_READ, time);
    else if (may_be_woken_by_exit(ledger, thread, time))
        ledger_set_waker(ledger, thread, ledger->last_exit_pid, WAKER_GUESSED, time);
    else if (ledger->traces_wake_ups && !thread->waker.thread)
        thread->waker.basis = WAKER_TRACED;
}

/* Without a stack from the kernel, a preemption is placed only where the thread had run long enough
 * to use up its turn, and was just sampled. Any other is likely in a call that woke somebody. */
static void place_preemption(const struct wait_ledger *ledger, struct ledger_thread *thread,
                             uint64_t time) {
    if (thread->has_site) {
        thread->site =
            (struct wait_site){.stack = thread->site.stack, .leaf.cause = CAUSE_PREEMPTED};
        return;
    }
    thread->has_site = ledger->polls_only && thread->last_sampled &&
                       time >= thread->began + ledger->sample_period / 2 &&
                       thread->last_sampled_at >= thread->began &&
                       time <= thread->last_sampled_at + ledger->sample_period;
    thread->site = (struct wait_site){.stack = thread->last_sampled,
                                      .leaf = {.cause = CAUSE_PREEMPTED, .is_estimated = true}};
}

static void begin_state(struct wait_ledger *ledger, struct ledger_thread *thread,
                        enum thread_state state, uint64_t time) {
    /* The kernel's stack comes just before the switch that it belongs to. */
    bool leaves_cpu = thread->state == THREAD_RUNNING && !thread->has_lost_records;
    thread->has_site &= leaves_cpu;
    if (state == THREAD_PREEMPTED)
        place_preemption(ledger, thread, time);
    if (state != THREAD_BLOCKED || !leaves_cpu) {
        mutex_owners_leave(&ledger->owners, thread->watched_mutex);
        thread->waker = (struct waker){0};
        thread->woken_at = thread->waker_tid = thread->watched_mutex = 0;
    }
    thread->clock.returns += state == THREAD_RUNNING;
    set_state(ledger, thread, state);
    thread->began = thread->booked_until;
    thread->span_began = 0;
    thread->switches++;
    thread->is_assumed = thread->has_lost_records = thread->is_counted = thread->is_woken = false;
}

void ledger_change(struct wait_ledger *ledger, struct ledger_thread *thread,
                   enum thread_state state, uint64_t time) {
    count_threads(ledger, time);
    if (thread->state == THREAD_BLOCKED)
        settle_waker(ledger, thread, time);
    book(ledger, thread, time, true);
    if (thread->state == THREAD_BLOCKED)
        thread->last_blocked_ns = thread->booked_until - thread->began;
    begin_state(ledger, thread, state, time);
    if (state == THREAD_GONE)
        depart(ledger, thread, time);
}

/* A thread that gives way to one that was blocked may have woken it, in a call that no sample saw.
 */
static void note_handover(struct wait_ledger *ledger, const struct ledger_thread *thread,
                          enum thread_state state, uint64_t time) {
    if (ledger->preempted_on.len <= thread->cpu)
        vec_resize(&ledger->preempted_on, thread->cpu + 1U);
    uint32_t *preempted = &ledger->preempted_on.items[thread->cpu];
    struct ledger_thread *before = thread->state == THREAD_BLOCKED && ledger->polls_only
                                       ? ledger_find(ledger, *preempted)
                                       : NULL;
    if (before && before->state == THREAD_PREEMPTED && time < before->began + LONGEST_HANDOVER)
        before->has_site = false;
    *preempted = state == THREAD_PREEMPTED ? thread->tid : 0;
}

/* Whether the preemption that ends at `time` was the recorder's own, to read the thread's frames.
 */
static bool was_held(const struct wait_ledger *ledger, const struct ledger_thread *thread,
                     uint64_t time) {
    return thread->state == THREAD_PREEMPTED && !thread->has_lost_records && !thread->is_assumed &&
           thread->booked_until == thread->began && time - thread->began < LONGEST_HOLD &&
           thread->began - thread->last_tick < LONGEST_HOLD &&
           runtimes_take_snapshots(
               processes_get(tracker_processes(ledger->output.frames.tracker), thread->pid));
}

/* That is part of the sample, and counts as running, as the sample's interrupt does. */
static void end_hold(struct wait_ledger *ledger, struct ledger_thread *thread, uint64_t time) {
    uint64_t length = time - thread->began;
    count_threads(ledger, time);
    thread->preempted_ns += length;
    thread->clock.ran_ns -= length;
    thread->spare_reach += length;
    begin_state(ledger, thread, THREAD_RUNNING, time);
    book(ledger, thread, time, false);
}

void ledger_switch(struct wait_ledger *ledger, struct ledger_thread *thread,
                   enum thread_state state, uint64_t time) {
    bool comes_in = state == THREAD_RUNNING;
    if (comes_in == (thread->state == THREAD_RUNNING)) {
        if (thread->is_assumed)
            set_state(ledger, thread, comes_in ? THREAD_PREEMPTED : THREAD_RUNNING);
        else
            thread->has_lost_records = true;
    }
    note_handover(ledger, thread, state, time);
    if (comes_in && was_held(ledger, thread, time))
        end_hold(ledger, thread, time);
    else
        ledger_change(ledger, thread, state, time);
}

struct ledger_thread *ledger_add(struct wait_ledger *ledger, uint32_t pid, uint32_t tid,
                                 enum thread_state state, uint64_t time) {
    struct ledger_thread *thread = ledger_find(ledger, tid);
    if (thread)
        ledger_change(ledger, thread, THREAD_GONE, time);
    count_threads(ledger, time);
    thread = memory_new(1, sizeof *thread);
    *thread = (struct ledger_thread){.pid = pid,
                                     .tid = tid,
                                     .state = state,
                                     .began = time,
                                     .booked_until = time,
                                     .read_at = time};
    ledger->in_state[state]++;
    map_insert(&ledger->threads, tid, NULL)->pointer = thread;
    return thread;
}

void ledger_fork(struct wait_ledger *ledger, const struct task_event *task, uint64_t time) {
    struct ledger_thread *thread = ledger_add(ledger, task->pid, task->tid, THREAD_PREEMPTED, time);
    ledger_set_waker(ledger, thread, task->parent_tid, WAKER_TRACED, time);
    if (task->pid == task->parent_pid && ledger->siblings.len < MOST_FAMILIES)
        thread->stretches.siblings =
            dict_insert(&ledger->siblings, NULL, KEY_NUMBERS(task->pid, task->parent_tid));
}

/* A thread that ends waits for the process's memory map, which says nothing of its work. */
static void tell_siblings(struct siblings *siblings, struct wait_site site) {
    if (!siblings || site.leaf.cause == CAUSE_OTHER)
        return;
    site.labels = 0;
    if (wait_sites_equal(siblings->site, site))
        siblings->there++;
    else if (siblings->there > siblings->elsewhere)
        siblings->elsewhere++;
    else
        *siblings = (struct siblings){
            .site = site, .there = 1, .elsewhere = siblings->elsewhere + siblings->there};
}

void ledger_sight(struct wait_ledger *ledger, struct ledger_thread *thread,
                  const struct sighting *sighting, struct wait_site site) {
    thread->site = site;
    thread->has_site = true;
    if (thread->state == THREAD_BLOCKED)
        tell_siblings(thread->stretches.siblings, site);
    if (sighting->cause == CAUSE_JOIN && !thread->woken_at)
        ledger_set_waker(ledger, thread, sighting->futex.value, WAKER_READ, sighting->sample.time);
    if (!thread->watched_mutex && mutex_owners_join(&ledger->owners, site.labels, sighting))
        thread->watched_mutex = site.labels;
}

static uint32_t process_of(void *ledger, uint32_t tid) {
    const struct ledger_thread *thread = ledger_find(ledger, tid);
    return thread ? thread->pid : 0;
}

void ledger_read_owners(struct wait_ledger *ledger) {
    mutex_owners_read(&ledger->owners, process_of, ledger);
}

void ledger_sample(struct wait_ledger *ledger, uint32_t tid, uint64_t time, uint32_t stack) {
    struct ledger_thread *thread = ledger_find(ledger, tid);
    if (!thread || thread->has_lost_records)
        return;
    if (thread->is_assumed && thread->state != THREAD_RUNNING)
        ledger_change(ledger, thread, THREAD_RUNNING, time);
    /* A CPU's own timer may catch a thread in the middle of a switch. */
    if (thread->state == THREAD_RUNNING)
        book(ledger, thread, time, false);
    thread->last_sampled = stack;
    thread->last_sampled_at = time;
    uint64_t period = ledger->sample_period;
    uint64_t reach =
        ledger->samples_kernel ? REACH_WITH_KERNEL * period : thread->spare_reach + period;
    reach -= stretches_cover(&thread->stretches, stack, reach);
    thread->spare_reach = MIN(reach, MOST_SPARE_REACH * period);
}

/* The kernel's clock lags while a thread runs, and the records are ahead of it: this errs low. */
void ledger_set_cpu_clock(struct wait_ledger *ledger, struct ledger_thread *thread, uint64_t ns) {
    struct cpu_clock *clock = &thread->clock;
    if (!clock->returns)
        return;
    clock->is_read = true;
    clock->switch_ns = (ns - MIN(ns, clock->origin_ns + clock->ran_ns)) / clock->returns;
    if (clock->returns >= LEAST_TELLING_RETURNS)
        ledger->switch_ns = clock->switch_ns;
}

static void share_exact_rate(struct wait_ledger *ledger) {
    uint64_t busy = 0;
    for (struct map_entry *entry = NULL; (entry = map_next(&ledger->threads, entry));)
        busy += ((struct ledger_thread *)entry->pointer)->stretches.new_waits > BUSY_WAITS;
    ledger->output.exact_rate = MAX(EXACT_RATE / MAX(busy, 1), LEAST_EXACT_RATE);
    ledger->output.is_crowded = ledger->threads.len >= CROWD;
}

void ledger_settle(struct wait_ledger *ledger, uint64_t now, bool is_last) {
    count_threads(ledger, now);
    share_exact_rate(ledger);
    for (struct map_entry *entry = NULL; (entry = map_next(&ledger->threads, entry));) {
        struct ledger_thread *thread = entry->pointer;
        bool runs = thread->state == THREAD_RUNNING && !thread->is_assumed;
        uint32_t owner = is_last ? mutex_owners_get(&ledger->owners, thread->watched_mutex) : 0;
        if (owner && !thread->woken_at)
            ledger_set_waker(ledger, thread, owner, WAKER_READ, now);
        if (is_last || runs || now > thread->booked_until + PIECE)
            book(ledger, thread, now, is_last);
        write_thread(ledger, thread, now, is_last);
    }
}

void ledger_restart(struct wait_ledger *ledger) {
    for (struct map_entry *entry = NULL; (entry = map_next(&ledger->threads, entry));) {
        struct ledger_thread *thread = entry->pointer;
        /* It is polled again; the wait counts only where it began. */
        thread->has_site = false;
        thread->last_sampled = thread->watched_mutex = 0;
        thread->waker = (struct waker){0};
        stretches_free(&thread->stretches);
    }
    dict_free(&ledger->siblings);
    map_free(&ledger->departed);
    mutex_owners_clear(&ledger->owners);
    wait_frames_clear(&ledger->output.frames);
    wait_totals_free(&ledger->totals);
    ledger->output.running_ns = ledger->output.lost_ns = 0;
}

void ledger_free(struct wait_ledger *ledger) {
    for (struct map_entry *entry = NULL; (entry = map_next(&ledger->threads, entry));)
        thread_free(entry->pointer);
    map_free(&ledger->threads);
    vec_free(&ledger->preempted_on);
    ledger_restart(ledger);
}
