#include "probes/waits/ledger.h"

#include "base/clock.h"

#define PIECE (400 * MILLISECOND)

enum {
    SAMPLING_SLACK = 4 /* periods by which samples may lag behind running time by chance */
};

static uint64_t recording_time(const struct wait_ledger *ledger, uint64_t time) {
    return time > ledger->epoch ? time - ledger->epoch : 0;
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

/* A preemption strikes wherever the thread runs, so its last sample is a fair guess. */
static struct wait_site site_of(const struct ledger_thread *thread) {
    if (thread->has_lost_records)
        return wait_site_unseen(CAUSE_LOST);
    if (thread->state == THREAD_BLOCKED)
        return thread->has_site ? thread->site : wait_site_unseen(CAUSE_UNKNOWN);
    if (thread->has_site)
        return (struct wait_site){thread->site.stack, {CAUSE_PREEMPTED}};
    return (struct wait_site){thread->last_sampled, {CAUSE_PREEMPTED, thread->last_sampled != 0}};
}

/* Whether this wait serves to estimate the stacks of unseen ones. Polls favour long waits and the
 * kernel's stacks do not, so where there are both, only the kernel's serve. */
static bool is_witness(const struct wait_ledger *ledger, const struct ledger_thread *thread,
                       uint64_t length) {
    return thread->state == THREAD_BLOCKED && thread->has_site && !thread->has_lost_records &&
           length < LONGEST_ESTIMATED_WAIT && (ledger->polls_only || !thread->poll.gap);
}

static void book(struct wait_ledger *ledger, struct ledger_thread *thread, uint64_t time) {
    uint64_t from = thread->booked_until;
    if (time <= from)
        return;
    thread->booked_until = time;
    thread->preempted_ns += thread->state == THREAD_PREEMPTED ? time - from : 0;
    if (!ledger->is_booking)
        return;
    if (thread->state == THREAD_RUNNING && !thread->has_lost_records) {
        thread->unsampled_ns += (int64_t)(time - from);
        return;
    }
    uint64_t length = time - thread->began;
    if (is_witness(ledger, thread, length))
        wait_witnesses_add(&thread->sums.witnesses, thread->site, length, thread->last_blocked_ns,
                           thread->poll);
    wait_sums_add(&thread->sums, &ledger->output,
                  (struct wait_sum){site_of(thread), recording_time(ledger, from), time - from,
                                    !thread->is_counted, thread->cpu,
                                    wait_shape_of(length, thread->last_blocked_ns)});
    thread->is_counted = true;
}

static void write_thread(struct wait_ledger *ledger, struct ledger_thread *thread, uint64_t now,
                         bool is_last) {
    uint64_t time = recording_time(ledger, now);
    if (thread->unsampled_ns > (int64_t)(is_last ? 0 : SAMPLING_SLACK * ledger->sample_period)) {
        uint64_t ns = (uint64_t)thread->unsampled_ns;
        wait_sums_add(&thread->sums, &ledger->output,
                      (struct wait_sum){wait_site_unseen(CAUSE_UNSAMPLED),
                                        time > ns ? time - ns : 0, ns, .cpu = thread->cpu});
        thread->unsampled_ns = 0;
    }
    wait_sums_write(&thread->sums, &ledger->output, time, is_last);
}

static void thread_free(struct ledger_thread *thread) {
    wait_sums_free(&thread->sums);
    free(thread);
}

void ledger_change(struct wait_ledger *ledger, struct ledger_thread *thread,
                   enum thread_state state, uint64_t time) {
    count_threads(ledger, time);
    book(ledger, thread, time);
    if (thread->state == THREAD_BLOCKED)
        thread->last_blocked_ns = thread->booked_until - thread->began;
    /* The kernel's stack comes just before the switch that it belongs to. */
    thread->has_site &= thread->state == THREAD_RUNNING && !thread->has_lost_records;
    set_state(ledger, thread, state);
    thread->began = thread->booked_until;
    thread->switches++;
    thread->is_assumed = thread->has_lost_records = thread->is_counted = false;
    if (state != THREAD_GONE)
        return;
    write_thread(ledger, thread, time, true);
    map_remove(&ledger->threads, thread->sums.tid);
    thread_free(thread);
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
    ledger_change(ledger, thread, state, time);
}

struct ledger_thread *ledger_add(struct wait_ledger *ledger, uint32_t pid, uint32_t tid,
                                 enum thread_state state, uint64_t time) {
    struct ledger_thread *thread = ledger_find(ledger, tid);
    if (thread)
        ledger_change(ledger, thread, THREAD_GONE, time);
    count_threads(ledger, time);
    thread = memory_new(1, sizeof *thread);
    *thread = (struct ledger_thread){{pid, tid}, state, .began = time, .booked_until = time};
    ledger->in_state[state]++;
    map_insert(&ledger->threads, tid, NULL)->pointer = thread;
    return thread;
}

/* The timer also counts a part of each switch. So that samples are never more than a period ahead
 * of the running time that was measured, one may weigh less than its period. */
static uint64_t weigh_sample(struct wait_ledger *ledger, struct ledger_thread *thread,
                             uint64_t time) {
    if (thread->is_assumed)
        return ledger->sample_period;
    if (thread->state == THREAD_RUNNING)
        book(ledger, thread, time);
    uint64_t ahead = thread->unsampled_ns < 0 ? (uint64_t)-thread->unsampled_ns : 0;
    return ahead < ledger->sample_period ? ledger->sample_period - ahead : 0;
}

void ledger_sample(struct wait_ledger *ledger, uint32_t tid, uint64_t time, struct sample sample) {
    struct ledger_thread *thread = ledger_find(ledger, tid);
    if (!thread || thread->has_lost_records)
        return;
    thread->last_sampled = sample.stack;
    sample.event = ledger->output.wall_event;
    sample.weight = weigh_sample(ledger, thread, time);
    thread->unsampled_ns -= (int64_t)sample.weight;
    if (sample.weight)
        writer_sample(ledger->output.frames.writer, &sample);
}

void ledger_settle(struct wait_ledger *ledger, uint64_t now, bool is_last) {
    count_threads(ledger, now);
    for (struct map_entry *entry = NULL; (entry = map_next(&ledger->threads, entry));) {
        struct ledger_thread *thread = entry->pointer;
        bool runs = thread->state == THREAD_RUNNING && !thread->is_assumed;
        if (is_last || runs || now > thread->booked_until + PIECE)
            book(ledger, thread, now);
        write_thread(ledger, thread, now, is_last);
    }
}

void ledger_restart(struct wait_ledger *ledger) {
    for (struct map_entry *entry = NULL; (entry = map_next(&ledger->threads, entry));) {
        struct ledger_thread *thread = entry->pointer;
        thread->has_site = false; /* it is polled again; the wait counts only where it began */
        thread->last_sampled = 0;
        thread->sums.witnesses.len = 0;
    }
    wait_frames_clear(&ledger->output.frames);
    wait_totals_free(&ledger->totals);
}

void ledger_free(struct wait_ledger *ledger) {
    for (struct map_entry *entry = NULL; (entry = map_next(&ledger->threads, entry));)
        thread_free(entry->pointer);
    map_free(&ledger->threads);
    ledger_restart(ledger);
}
