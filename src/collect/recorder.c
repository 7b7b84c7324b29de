#include "collect/recorder.h"

#include "base/clock.h"
#include "collect/accounts.h"
#include "collect/heap_preload.h"
#include "collect/sampler/keep_up.h"
#include "collect/setup_notes.h"
#include "collect/waits.h"
#include "machine/system.h"
#include "recording/usage.h"
#include "track/process/pidless.h"

#include <poll.h>
#include <sys/resource.h>

/* The heap library has no way to wake the recorder. */
#define HEAP_INTERVAL (10 * MILLISECOND)
#define FLUSH_INTERVAL (500 * MILLISECOND)
/* While processes come thick and fast, their records are taken in batches. */
#define LEAST_TASK_BACKOFF (125 * MICROSECOND)
#define MOST_TASK_BACKOFF (8 * MILLISECOND)
/* Haste is for opening files before they can be deleted, so it eases while all are known ones. */
#define MOST_TASK_BACKOFF_WHEN_FAMILIAR (32 * MILLISECOND)
#define FAMILIAR_AFTER (500 * MILLISECOND)
#define TASK_CALM (50 * MILLISECOND)

enum {
    FLUSHED_GROWTH = 4 << 20,
    ROOMY_TASK_RING = 256 << 10,
    COUNTING_COST_RATIO = 1000 /* reading many counters takes no more than this part of the time */
};

/* Otherwise a sample there would cost a reading of all the kernel's symbols. */
static void name_filter_code(struct recorder *recorder) {
    const struct kernel_code_event *pieces;
    for (size_t left = task_filter_code(recorder->sampler.filter, &pieces); left--;)
        tracker_follow_kernel(recorder->tracker, &pieces[left]);
}

static struct error *write_out(struct recorder *recorder) {
    if (recorder->write_error)
        return TAKE(recorder->write_error);
    struct error *err = writer_flush(recorder->writer);
    struct error *later = spool_forward(recorder->spool);
    error_free(err ? later : NULL);
    return err ? err : later;
}

/* A cgroup's limit on memory ends the recorder without warning, and half a second is time enough to
 * reach one. So what has gathered is written whenever the recorder has grown. */
static void flush_if_grown(struct recorder *recorder) {
    struct rusage own;
    if (!recorder->samples || getrusage(RUSAGE_SELF, &own) != 0 ||
        (uint64_t)own.ru_maxrss * 1024 < recorder->flushed_peak + FLUSHED_GROWTH)
        return;
    recorder->flushed_peak = (uint64_t)own.ru_maxrss * 1024;
    if (!accounts_have_idle(recorder))
        accounts_read(recorder); /* which would otherwise drain the rings within a drain */
    accounts_write(recorder, clock_now());
    recorder->write_error = write_out(recorder);
}

struct error *recorder_open(struct recorder *recorder, const struct plan *plan, int output_fd) {
    *recorder = (struct recorder){0};
    system_raise_limits();
    struct sampler *sampler = &recorder->sampler;
    struct error *err = sampler_open(sampler, plan);
    if (err)
        return err;
    keep_up_begin(recorder);
    recorder->awaits_exec = sampler->filter && plan->target == TARGET_COMMAND;
    recorder->writer = writer_new(output_fd, plan->remembered);
    recorder->tracker = tracker_new(
        recorder->writer,
        &(struct tracker_options){system_kernel_arch(), plan->hold_files, plan->keep_stacks,
                                  plan->is_frugal, .reads_commands = !plan->hides_arguments});
    tracker_look_ahead(recorder->tracker, &sampler->rings.order);
    keep_up_with_readers(recorder);
    if (sampler->filter)
        name_filter_code(recorder);
    recorder->accesses =
        access_watch_new(sampler, recorder->tracker, recorder->writer, plan->decode_site);
    vec_resize(&recorder->usage.events, sampler->events.len);
    vec_resize(&recorder->idle_counts, sampler->events.len);
    vec_resize(&recorder->throttled_since, sampler->events.len * sampler->rings.fds.len);
    write_setup(recorder->writer, plan, sampler);
    recorder->waits = plan->follows_waits ? waits_new(recorder) : NULL;
    return write_out(recorder);
}

void recorder_close(struct recorder *recorder) {
    keep_up_end(recorder);
    access_watch_free(recorder->accesses);
    sampler_close(&recorder->sampler);
    waits_free(recorder);
    tracker_free(recorder->tracker);
    writer_free(recorder->writer);
    error_free(recorder->write_error);
    map_free(&recorder->late_threads);
    vec_free(&recorder->usage.events);
    vec_free(&recorder->earlier.events);
    vec_free(&recorder->throttled_since);
    vec_free(&recorder->idle_counts);
    idle_meter_free(&recorder->idle);
    *recorder = (struct recorder){0};
}

struct error *recorder_watch_cpu(struct recorder *recorder, uint32_t cpu) {
    struct sampler *sampler = &recorder->sampler;
    struct error *err =
        sampler_watch_cpu(sampler, cpu, recorder->is_sampling && !recorder->paused_since);
    vec_resize(&recorder->throttled_since, sampler->events.len * sampler->rings.fds.len);
    return err;
}

void recorder_start(struct recorder *recorder, bool enable_events) {
    recorder->is_sampling = true;
    recorder->start_time = clock_now();
    if (recorder->sampler.features.has[FEATURE_CLOCK])
        recorder->sample_epoch = recorder->start_time;
    waits_mark(recorder, true);
    if (!enable_events)
        return;
    accounts_skip(recorder);
    sampler_enable(&recorder->sampler, true);
}

void recorder_pause(struct recorder *recorder, bool pause) {
    if (pause == (recorder->paused_since != 0))
        return;
    waits_mark(recorder, !pause);
    if (pause) {
        sampler_enable(&recorder->sampler, false);
        accounts_read(recorder);
        recorder->paused_since = clock_now();
        return;
    }
    recorder->usage.paused_ns += clock_now() - recorder->paused_since;
    recorder->paused_since = 0;
    accounts_skip(recorder);
    sampler_enable(&recorder->sampler, true);
}

/* Samples of an idle CPU are counted, but not kept. */
static bool set_idle_apart(struct recorder *recorder, const struct perf_sample *sample,
                           uint8_t event, uint64_t weight) {
    bool is_idle = tracker_is_idle(recorder->tracker, sample);
    if (is_idle)
        recorder->idle_counts.items[event] += weight;
    if (event == 0 && sampler_timer_period(&recorder->sampler, event))
        *(is_idle ? &recorder->idle.sampled_idle_ns : &recorder->idle.sampled_busy_ns) += weight;
    return is_idle;
}

/* The filter passes a thread for as long as it exists, but its mappings are reported only from the
 * command's exec, and only until it gains privileges. The end of an exit needs none. */
static bool is_unreported(const struct recorder *recorder, const struct perf_sample *sample) {
    if (recorder->awaits_exec || !is_pid(sample->pid) || !is_pid(sample->tid))
        return true;
    if (recorder->usage.lost_records ||
        tracker_thread_runs(recorder->tracker, sample->pid, sample->tid))
        return false;
    return !sample->in_kernel || sample->stack.size ||
           !tracker_knows_thread(recorder->tracker, sample->pid, sample->tid);
}

static bool is_unwanted(const struct recorder *recorder, const struct perf_sample *sample,
                        const struct open_event *source) {
    if (!source->tid)
        return recorder->sampler.filter && is_unreported(recorder, sample);
    return source->tid != sample->tid && map_find(&recorder->late_threads, sample->tid);
}

static void take_sample(struct recorder *recorder, struct span record,
                        const struct open_event *source) {
    struct perf_sample sample;
    if (!perf_parse_sample(record, &recorder->sampler.events.items[source->event].attr, &sample) ||
        is_unwanted(recorder, &sample, source))
        return;
    uint64_t weight = sampler_weigh(&recorder->sampler, source, &sample);
    if (!weight)
        return;
    if (accounts_have_idle(recorder) && set_idle_apart(recorder, &sample, source->event, weight))
        return;
    /* In a time namespace, or on an old kernel, the samples' clock is not ours. */
    if (!recorder->samples++ && (!recorder->sample_epoch || sample.time < recorder->sample_epoch ||
                                 sample.time > clock_now()))
        recorder->sample_epoch = sample.time;
    uint64_t epoch = recorder->sample_epoch + recorder->earlier.duration_ns;
    uint64_t time = sample.time > epoch ? sample.time - epoch : 0;
    access_watch_sample(recorder->accesses, &sample, source->event, time);
    struct sample written = tracker_sample(recorder->tracker, &sample,
                                           (struct sample){
                                               .time = time,
                                               .weight = weight,
                                               .cpu = (uint16_t)sample.cpu,
                                               .event = source->event,
                                           });
    waits_sample(recorder, &sample, &written);
}

static void distrust(struct recorder *recorder) {
    tracker_distrust(recorder->tracker);
    waits_distrust(recorder);
}

/* The record tells only which ring overflowed. Exact counts replace these where there are any. */
static void take_loss(struct recorder *recorder, const struct ordered_record *record,
                      const struct open_event *source) {
    struct cursor body = perf_record_body(record->bytes);
    cursor_skip(&body, sizeof record->event_id);
    uint64_t lost = cursor_u64(&body);
    const struct sampler *sampler = &recorder->sampler;
    bool is_task_ring = record->ring >= sampler->rings.cpus;
    if (sampler->features.has[FEATURE_LOST_COUNT]) {
        if (!is_task_ring && sampler->rings.layout.task_ring)
            return;
        uint64_t known = recorder->usage.lost_records;
        recorder->usage.lost_records = sampler_count(sampler, TASK_EVENT).lost;
        if (recorder->usage.lost_records != known)
            distrust(recorder);
        return;
    }
    if (is_task_ring)
        recorder->usage.lost_records += lost;
    else
        recorder->usage.events.items[source->event < sampler->events.len ? source->event : 0]
            .lost_samples += lost;
    if (is_task_ring || !sampler->rings.layout.task_ring)
        distrust(recorder);
}

/* The hardware took these samples, but could not say of which event. The kernel's own count of
 * losses leaves them out. */
static void take_dropped(struct recorder *recorder, struct span record,
                         const struct open_event *source) {
    struct cursor body = perf_record_body(record);
    uint64_t lost = cursor_u64(&body);
    struct sampler *sampler = &recorder->sampler;
    if (sampler->features.has[FEATURE_LOST_COUNT])
        sampler->open.items[source - sampler->open.items].earlier.lost += lost;
    /* The last drain comes after the last reading of the counters. */
    recorder->usage.events.items[source->event].lost_samples += lost;
}

/* The kernel lifts a throttle at its next tick; a longer gap means that the thread was not running.
 */
static void take_throttle(struct recorder *recorder, const struct ordered_record *record,
                          uint8_t event, bool begins) {
    const uint64_t longest_tick = 10 * MILLISECOND;
    uint64_t *since =
        &recorder->throttled_since.items[record->ring * recorder->usage.events.len + event];
    if (!begins && *since && record->time > *since)
        recorder->usage.events.items[event].throttled_ns +=
            record->time - *since < longest_tick ? record->time - *since : longest_tick;
    *since = begins ? record->time : 0;
}

static void advance_heap(struct recorder *recorder, uint64_t time) {
    struct heap *heap = tracker_heap(recorder->tracker);
    if (!heap)
        return;
    heap_set_epoch(heap, recorder->sample_epoch);
    heap_advance(heap, time, recorder->is_sampling && !recorder->paused_since);
}

static void take_record(void *context, const struct ordered_record *record) {
    struct recorder *recorder = context;
    const struct open_event *source = sampler_find(&recorder->sampler, record->event_id);
    uint32_t type = perf_record_header(record->bytes).type;
    if (!source)
        access_watch_record(recorder->accesses, record);
    if (type == PERF_RECORD_EXIT)
        thread_cost_add(&recorder->thread_cost, &recorder->sampler, recorder->usage.cpu_ns);
    if (!source || waits_take(recorder, record, source))
        return;
    advance_heap(recorder, record->time);
    recorder->awaits_exec &= source->event != TASK_EVENT;
    if (type == PERF_RECORD_FORK && tracker_heap(recorder->tracker))
        flush_if_grown(recorder); /* the child gets a copy of its parent's table of blocks */
    if (type == PERF_RECORD_LOST)
        take_loss(recorder, record, source);
    else if (source->event == TASK_EVENT)
        tracker_follow(recorder->tracker, record->bytes);
    else if (type == PERF_RECORD_SAMPLE)
        take_sample(recorder, record->bytes, source);
    else if (type == PERF_RECORD_LOST_SAMPLES)
        take_dropped(recorder, record->bytes, source);
    else if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE)
        take_throttle(recorder, record, source->event, type == PERF_RECORD_THROTTLE);
}

void recorder_drain(struct recorder *recorder) {
    uint64_t now = clock_now();
    order_drain(&recorder->sampler.rings.order, take_record, recorder);
    tracker_catch_up(recorder->tracker);
    advance_heap(recorder, now);
}

static struct error *flush(struct recorder *recorder, uint64_t now) {
    if (recorder->is_sampling && now >= recorder->next_count) {
        uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
        accounts_read(recorder);
        recorder->next_count =
            now + (clock_read(CLOCK_THREAD_CPUTIME_ID) - before) * COUNTING_COST_RATIO;
    }
    recorder_drain(recorder);
    tracker_settle(recorder->tracker);
    if (recorder->is_sampling)
        accounts_write(recorder, now);
    waits_write_totals(recorder);
    recorder->next_flush = now + FLUSH_INTERVAL;
    return write_out(recorder);
}

static void back_off_from_tasks(struct recorder *recorder, uint64_t now) {
    bool was_calm = now > recorder->task_quiet_until + TASK_CALM;
    uint64_t longer = recorder->task_backoff * 2;
    bool is_familiar = now > tracker_last_opened_file(recorder->tracker) + FAMILIAR_AFTER &&
                       recorder->sampler.rings.layout.task_ring >= ROOMY_TASK_RING;
    uint64_t most = is_familiar ? MOST_TASK_BACKOFF_WHEN_FAMILIAR : MOST_TASK_BACKOFF;
    recorder->task_backoff = was_calm ? LEAST_TASK_BACKOFF : longer < most ? longer : most;
    recorder->task_quiet_until = now + recorder->task_backoff;
}

/* `polled` is the wake descriptor, then the rings. */
static void wait_for_records(struct recorder *recorder, struct pollfd *polled, uint64_t now,
                             uint64_t until) {
    const struct rings *rings = &recorder->sampler.rings;
    bool heeds_tasks = now >= recorder->task_quiet_until;
    if (!heeds_tasks && recorder->task_quiet_until < until)
        until = recorder->task_quiet_until;
    uint64_t wait = until > now ? until - now : 0;
    struct timespec timeout = {(time_t)(wait / SECOND), (long)(wait % SECOND)};
    size_t count = 1 + (heeds_tasks ? rings->fds.len : rings->cpus);
    if (ppoll(polled, count, &timeout, NULL) <= 0)
        return;
    for (size_t i = 1 + rings->cpus; i < count; i++) {
        if (polled[i].revents) {
            back_off_from_tasks(recorder, clock_now());
            return;
        }
    }
}

struct error *recorder_run_until(struct recorder *recorder, uint64_t deadline, int wake_fd) {
    AUTO_VEC VEC(struct pollfd) polled = {0};
    vec_push(&polled, (struct pollfd){wake_fd, POLLIN});
    vec_for_each (fd, &recorder->sampler.rings.fds)
        vec_push(&polled, (struct pollfd){*fd, POLLIN});
    if (!recorder->next_flush)
        recorder->next_flush = clock_now() + FLUSH_INTERVAL;

    for (uint64_t now = clock_now(); now < deadline && !polled.items[0].revents;
         now = clock_now()) {
        uint64_t until = deadline < recorder->next_flush ? deadline : recorder->next_flush;
        uint64_t next_poll = waits_work(recorder);
        until = next_poll < until ? next_poll : until;
        until = access_watch_deadline(recorder->accesses, now, until);
        if (tracker_heap(recorder->tracker) && now + HEAP_INTERVAL < until)
            until = now + HEAP_INTERVAL;
        wait_for_records(recorder, polled.items, now, tracker_work(recorder->tracker) ? 0 : until);
        now = clock_now();
        keep_up(recorder, now, now > until ? now - until : 0);
        recorder_drain(recorder);
        now = clock_now();
        access_watch_work(recorder->accesses, now);
        flush_if_grown(recorder);
        bool is_due = now >= recorder->next_flush || writer_is_full(recorder->writer);
        struct error *err = is_due ? flush(recorder, now) : TAKE(recorder->write_error);
        if (err)
            return err;
    }
    return NULL;
}

struct error *recorder_checkpoint(struct recorder *recorder) {
    accounts_read(recorder);
    recorder_drain(recorder);
    uint64_t now = clock_now();
    waits_mark(recorder, recorder->is_sampling && !recorder->paused_since);
    waits_write_totals(recorder);
    access_watch_settle(recorder->accesses);
    tracker_finish(recorder->tracker);
    accounts_write(recorder, now);
    return write_out(recorder);
}

struct error *recorder_restart(struct recorder *recorder, int fd, uint64_t kept) {
    usage_catch_up(&recorder->earlier, &recorder->usage);
    writer_restart(recorder->writer, fd, clock_read(CLOCK_REALTIME));
    tracker_restart(recorder->tracker, kept);
    waits_restart(recorder);
    return write_out(recorder);
}

struct error *recorder_finish(struct recorder *recorder, const struct run_end *end,
                              uint64_t least_cpu_ns) {
    waits_mark(recorder, false);
    waits_write_totals(recorder);
    uint64_t now = clock_now();
    sampler_enable(&recorder->sampler, false);
    accounts_read(recorder);
    if (recorder->usage.cpu_ns < least_cpu_ns && !recorder->usage.paused_ns &&
        !recorder->paused_since)
        recorder->usage.cpu_ns = least_cpu_ns;
    recorder_drain(recorder);
    access_watch_settle(recorder->accesses);
    tracker_finish(recorder->tracker);
    if (tracker_heap(recorder->tracker))
        heap_write_rest(tracker_heap(recorder->tracker), recorder->writer);
    keep_up_end(recorder);
    write_loss_notes(recorder->writer, &recorder->sampler, &recorder->usage);
    thread_cost_write_note(&recorder->thread_cost, recorder->usage.cpu_ns, recorder->writer);
    accounts_write(recorder, now);
    writer_end(recorder->writer, end);
    return write_out(recorder);
}
