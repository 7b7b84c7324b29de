#include "collect/recorder.h"

#include "base/clock.h"
#include "collect/program_pause.h"
#include "collect/sampler/idle.h"
#include "collect/sampler/keep_up.h"
#include "collect/sampler/preempters.h"
#include "collect/sampler/thread_cost.h"
#include "collect/setup_notes.h"
#include "events/generic.h"
#include "machine/system.h"
#include "recording/usage.h"
#include "runtimes/runtimes.h"
#include "track/process/pidless.h"
#include "track/process/proc.h"
#include "track/stacks/pipeline.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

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

struct probe {
    const struct probe_type *type;
    void *state;
};

/* See program_pause.h. */
struct program_pause {
    bool is_on;
    uint64_t counted_until;  /* in the usage's paused time */
    bool wants_events;       /* it has resumed while the events were off */
    uint64_t kept, left_out; /* weights of the first event's samples, in the present recording */
};

struct recorder {
    const struct plan *plan;
    struct sampler sampler;
    struct writer *writer;
    struct spool *spool; /* or NULL; borrowed */
    struct tracker *tracker;
    struct snapshots *snapshots;
    struct preempters *preempters;
    struct probe_context context;
    VEC(struct probe) probes;
    string_vec environment;

    bool has_started;
    uint64_t paused_since; /* or 0 */
    struct program_pause program_pause;
    bool probes_are_on;
    uint64_t start_time;
    uint64_t time_offset;  /* of our time namespace */
    uint64_t sample_epoch; /* the start, on the samples' clock; 0 until that is known */
    uint64_t samples;
    uint32_t latest_tid;
    struct usage usage;
    struct usage earlier;  /* the part of that which belongs to recordings before this one */
    uint64_t uncounted_ns; /* CPU time before the start, and in pauses */
    struct idle_meter idle;
    u64_vec idle_counts; /* by event: what the samples of idling or a program's pause stood for */
    u64_vec throttled_since; /* by ring and event */

    bool awaits_exec; /* of the command, whose samples until then are of Scorch's own code */
    struct keep_up keep_up;
    struct thread_cost thread_cost;

    uint64_t next_flush, next_count;
    uint64_t flushed_peak; /* of the recorder's memory, in bytes, when that last caused a flush */
    struct error *write_error; /* of a flush within a drain; the next flush returns it */
    uint64_t task_quiet_until, task_backoff;
};

/* Calls an operation of each probe that has it. */
#define CALL_PROBES(recorder, operation, ...)                                                      \
    do {                                                                                           \
        vec_for_each (probe, &(recorder)->probes)                                                  \
            if (probe->type->operation)                                                            \
                probe->type->operation(probe->state, ##__VA_ARGS__);                               \
    } while (0)

static bool is_on(const struct recorder *recorder) {
    return recorder->has_started && !recorder->paused_since;
}

static void tell_probes(struct recorder *recorder, bool are_on) {
    recorder->probes_are_on = are_on;
    CALL_PROBES(recorder, set_sampling, are_on);
}

static bool keeps_samples(const struct recorder *recorder) {
    return is_on(recorder) && !recorder->program_pause.is_on;
}

static void count_program_pause(struct recorder *recorder, uint64_t time) {
    struct program_pause *pause = &recorder->program_pause;
    if (time <= pause->counted_until)
        return;
    if (pause->is_on && is_on(recorder))
        recorder->usage.paused_ns += time - pause->counted_until;
    pause->counted_until = time;
}

static bool meters_idle_time(const struct recorder *recorder) {
    return recorder->plan->target == TARGET_SYSTEM;
}

/* Passes over the CPU time since the last read_totals, or since the events were opened. */
static void skip_totals(struct recorder *recorder) {
    if (meters_idle_time(recorder))
        idle_meter_read(&recorder->idle, &recorder->sampler.target, false);
    recorder->uncounted_ns = sampler_count(&recorder->sampler, TASK_EVENT).value -
                             recorder->usage.cpu_ns - recorder->usage.idle_ns;
}

static void read_totals(struct recorder *recorder) {
    if (!is_on(recorder))
        return;
    const struct sampler *sampler = &recorder->sampler;
    struct usage *usage = &recorder->usage;
    uint64_t elapsed = sampler_count(sampler, TASK_EVENT).value - recorder->uncounted_ns;
    if (meters_idle_time(recorder)) {
        idle_meter_read(&recorder->idle, &sampler->target, true);
        recorder_drain(recorder);
        usage->idle_ns = idle_meter_estimate(&recorder->idle, elapsed);
    }
    usage->cpu_ns = elapsed - usage->idle_ns;
    for (size_t i = 0; i < usage->events.len; i++) {
        struct perf_count count = sampler_count(sampler, i);
        struct event_usage *event = &usage->events.items[i];
        uint64_t idle = recorder->idle_counts.items[i];
        event->count = count.value > idle ? count.value - idle : 0;
        uint64_t on_its_cpus = (uint64_t)((double)elapsed * sampler_part_with_event(sampler, i));
        event->enabled_ns = event_is_hardware(&sampler->events.items[i].attr)
                                ? counter_time_wanted(on_its_cpus, count.running_ns)
                                : count.running_ns;
        if (plan_is_per_cpu(sampler->target.plan))
            event->enabled_ns = count.enabled_ns;
        event->running_ns = count.running_ns;
        /* The CPUs' timers count the time of all programs, and a merged one that of pauses. */
        if (sampler->filter || sampler->is_merged)
            event->count = event->enabled_ns = event->running_ns = usage->cpu_ns;
        if (sampler->features.has[FEATURE_LOST_COUNT] && count.lost != event->lost_samples) {
            event->lost_samples = count.lost;
            event->lost_periods = sampler_lost_periods(sampler, i);
        }
    }
}

/* The time of day at `now`. Of a few readings it takes the quickest, which was not interrupted. */
static uint64_t time_of_day_at(uint64_t now) {
    uint64_t quickest = UINT64_MAX, result = 0;
    for (int reading = 0; reading < 3; reading++) {
        uint64_t before = clock_now(), unix_ns = clock_read(CLOCK_REALTIME),
                 taken = clock_now() - before;
        if (taken < quickest) {
            quickest = taken;
            result = unix_ns - (before + taken / 2 - now);
        }
    }
    return result;
}

/* Writes the part of the totals that belongs to the present recording. With `is_final` the probes
 * have written all that they had. */
static void write_totals(struct recorder *recorder, uint64_t now, bool is_final) {
    struct usage *usage = &recorder->usage;
    usage->duration_ns = recorder->has_started ? now - recorder->start_time : 0;
    usage->tasks = tracker_threads_seen(recorder->tracker);
    usage->recorder_cpu_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t peak_kb;
    if ((is_final || !usage->recorder_peak_bytes) &&
        proc_status_number((uint32_t)getpid(), "VmHWM", &peak_kb))
        usage->recorder_peak_bytes = peak_kb * 1024;
    if (recorder->paused_since) {
        usage->paused_ns += now - recorder->paused_since;
        recorder->paused_since = now;
    }
    count_program_pause(recorder, now);
    struct usage own = {0};
    usage_add(&own, usage);
    usage_subtract(&own, &recorder->earlier);
    own.cpu_ns -= own.own_ns < own.cpu_ns ? own.own_ns : own.cpu_ns;
    const struct program_pause *pause = &recorder->program_pause;
    if (pause->left_out)
        own.cpu_ns = (uint64_t)((double)own.cpu_ns * (double)pause->kept /
                                ((double)pause->kept + (double)pause->left_out));
    vec_for_each (probe, &recorder->probes)
        if (is_final && probe->type->cpu_time)
            own.cpu_ns = probe->type->cpu_time(probe->state) ?: own.cpu_ns;
    writer_usage(recorder->writer, &own);
    /* Otherwise the samples' times count from the first of them, whose time of day is not known. */
    if (recorder->has_started && recorder->sample_epoch == recorder->start_time &&
        !recorder->time_offset)
        writer_clock(recorder->writer, (struct clock_reading){.time = own.duration_ns,
                                                              .unix_ns = time_of_day_at(now)});
    vec_free(&own.events);
}

/* Tells the tracker of the BPF filter's code. Otherwise a sample there would cost a reading of all
 * the kernel's symbols. */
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
    recorder->usage.recorder_peak_bytes = 0; /* to be read anew */
    if (!meters_idle_time(recorder))
        read_totals(recorder); /* which would otherwise drain the rings within a drain */
    write_totals(recorder, clock_now(), false);
    recorder->write_error = write_out(recorder);
}

struct recorder *recorder_new(const struct plan *plan) {
    struct recorder *recorder = memory_new(1, sizeof *recorder);
    recorder->plan = plan;
    recorder->context = (struct probe_context){.plan = plan, .recorder = recorder};
    vec_for_each (planned, &plan->probes) {
        void *state =
            planned->type->create(&recorder->context, planned->settings, &recorder->environment);
        vec_push(&recorder->probes, (struct probe){.type = planned->type, .state = state});
    }
    vec_push(&recorder->environment, NULL);
    return recorder;
}

char *const *recorder_environment(const struct recorder *recorder) {
    return (char *const *)recorder->environment.items;
}

static struct error *check_event_count(const struct plan *plan) {
    size_t room = EVENT_LIMIT;
    vec_for_each (planned, &plan->probes)
        room -= planned->type->event_count;
    if (plan->events.len <= room)
        return NULL;
    return error_hint(error_new("the analyses leave room for only %zu events", room),
                      "name fewer with -e");
}

static void open_probes(struct recorder *recorder) {
    size_t count = recorder->probes.len;
    recorder->probes.len = 0; /* so that probe_find gives only those that are open */
    for (size_t i = 0; i < count; i++) {
        struct probe probe = recorder->probes.items[i];
        if (probe.type->open(probe.state))
            vec_push(&recorder->probes, probe);
        else
            probe.type->destroy(probe.state);
    }
}

struct error *recorder_open(struct recorder *recorder, int output_fd, struct spool *spool) {
    const struct plan *plan = recorder->plan;
    struct sampler *sampler = &recorder->sampler;
    system_raise_limits();
    struct error *err = check_event_count(plan);
    err = err ? err : sampler_open(sampler, plan);
    if (err)
        return err;
    recorder->awaits_exec = sampler->filter && plan->target == TARGET_COMMAND;
    recorder->spool = spool;
    recorder->time_offset = system_time_namespace_offset();
    recorder->snapshots = snapshots_new(-recorder->time_offset);
    recorder->preempters = preempters_new(sampler, recorder->snapshots);
    struct writer *writer = recorder->writer = writer_new(output_fd, plan->remembered);
    struct tracker *tracker = recorder->tracker = tracker_new(
        writer, &(struct tracker_options){.kernel_arch = system_kernel_arch(),
                                          .hold_files = plan->hold_files,
                                          .keep_stacks = plan->keep_stacks,
                                          .is_frugal = plan->is_frugal,
                                          .reads_commands = !plan->hides_arguments,
                                          .snapshots = recorder->snapshots,
                                          .runtimes = plan->ignores_runtimes || plan->leaves_only
                                                          ? NULL
                                                          : runtime_types});
    tracker_look_ahead(tracker, &sampler->rings.order);
    if (plan->needs & NEED_ADDRESSES)
        tracker_follow_data(tracker);
    if (plan->needs & NEED_OWN_WORK_APART)
        tracker_stack_pipeline(tracker)->context.has_own_work = true;
    recorder->keep_up = (struct keep_up){.sampler = sampler, .tracker = tracker, .writer = writer};
    keep_up_begin(&recorder->keep_up);
    if (sampler->filter)
        name_filter_code(recorder);
    vec_resize(&recorder->usage.events, sampler->events.len);
    vec_resize(&recorder->idle_counts, sampler->events.len);
    vec_resize(&recorder->throttled_since, sampler->events.len * sampler->rings.fds.len);
    write_setup(writer, plan, sampler);
    recorder->context.sampler = sampler;
    recorder->context.tracker = tracker;
    recorder->context.writer = writer;
    open_probes(recorder);
    return write_out(recorder);
}

void recorder_close_events(struct recorder *recorder) {
    preempters_free(TAKE(recorder->preempters));
    sampler_close(&recorder->sampler);
}

void recorder_free(struct recorder *recorder) {
    if (!recorder)
        return;
    keep_up_end(&recorder->keep_up);
    recorder_close_events(recorder);
    CALL_PROBES(recorder, destroy);
    tracker_free(recorder->tracker);
    snapshots_free(recorder->snapshots);
    writer_free(recorder->writer);
    error_free(recorder->write_error);
    vec_free(&recorder->probes);
    vec_free(&recorder->environment);
    vec_free(&recorder->usage.events);
    vec_free(&recorder->earlier.events);
    vec_free(&recorder->throttled_since);
    vec_free(&recorder->idle_counts);
    idle_meter_free(&recorder->idle);
    free(recorder);
}

struct sampler *recorder_sampler(struct recorder *recorder) {
    return &recorder->sampler;
}

struct tracker *recorder_tracker(const struct recorder *recorder) {
    return recorder->tracker;
}

struct writer *recorder_writer(const struct recorder *recorder) {
    return recorder->writer;
}

struct usage *recorder_usage(struct recorder *recorder) {
    return &recorder->usage;
}

struct recorder_progress recorder_progress(const struct recorder *recorder) {
    uint64_t total = usage_sampled_ns(&recorder->usage);
    uint64_t earlier = usage_sampled_ns(&recorder->earlier);
    struct recorder_progress progress = {
        .has_started = recorder->has_started,
        .is_paused = recorder->paused_since || recorder->program_pause.is_on,
        .start_time = recorder->start_time,
        .samples = recorder->samples,
        .latest_tid = recorder->latest_tid,
        .duration_ns = recorder->usage.duration_ns,
        .sampled_ns = total > earlier ? total - earlier : 0,
        .file_size = writer_file_size(recorder->writer),
    };
    vec_for_each (event, &recorder->usage.events)
        progress.lost_samples += event->lost_samples;
    return progress;
}

void probe_drain(const struct probe_context *context) {
    recorder_drain(context->recorder);
}

uint64_t probe_start_time(const struct probe_context *context) {
    const struct recorder *recorder = context->recorder;
    return recorder->has_started ? recorder->start_time + recorder->earlier.duration_ns
                                 : UINT64_MAX;
}

uint64_t probe_sample_epoch(const struct probe_context *context) {
    const struct recorder *recorder = context->recorder;
    return recorder->sample_epoch ? recorder->sample_epoch + recorder->earlier.duration_ns
                                  : UINT64_MAX;
}

void *probe_find(const struct probe_context *context, const struct probe_type *type) {
    vec_for_each (probe, &context->recorder->probes)
        if (probe->type == type)
            return probe->state;
    return NULL;
}

struct error *recorder_watch_thread(struct recorder *recorder, uint32_t pid, uint32_t tid,
                                    enum watch_start start) {
    struct error *err = sampler_watch(&recorder->sampler, tid, start);
    if (!err)
        CALL_PROBES(recorder, adopt_thread, pid, tid);
    return err;
}

struct error *recorder_watch_cpu(struct recorder *recorder, uint32_t cpu) {
    struct sampler *sampler = &recorder->sampler;
    struct error *err = sampler_watch_cpu(sampler, cpu, is_on(recorder));
    vec_resize(&recorder->throttled_since, sampler->events.len * sampler->rings.fds.len);
    return err;
}

static void set_start_time(struct recorder *recorder, uint64_t time) {
    recorder->start_time = time;
    if (recorder->sampler.features.has[FEATURE_CLOCK])
        recorder->sample_epoch = time;
}

static void start(struct recorder *recorder, bool enable_events) {
    preempters_update(recorder->preempters, clock_now()); /* for a Python that was attached to */
    if (!recorder->program_pause.wants_events)
        set_start_time(recorder, clock_now());
    count_program_pause(recorder, clock_now());
    recorder->has_started = true;
    tell_probes(recorder, !recorder->program_pause.is_on);
    if (!enable_events)
        return;
    skip_totals(recorder);
    sampler_enable(&recorder->sampler, true);
}

/* A merged timer runs on in a pause, and its samples are kept or not as they are read. */
static void drain_if_merged(struct recorder *recorder) {
    if (recorder->sampler.is_merged)
        recorder_drain(recorder);
}

static void pause_events(struct recorder *recorder, bool pause) {
    if (pause == (recorder->paused_since != 0))
        return;
    tell_probes(recorder, !pause && !recorder->program_pause.is_on);
    count_program_pause(recorder, clock_now());
    if (pause) {
        sampler_enable(&recorder->sampler, false);
        read_totals(recorder);
        drain_if_merged(recorder);
        recorder->paused_since = clock_now();
        return;
    }
    drain_if_merged(recorder);
    recorder->usage.paused_ns += clock_now() - recorder->paused_since;
    recorder->paused_since = 0;
    skip_totals(recorder);
    sampler_enable(&recorder->sampler, true);
}

void recorder_start(struct recorder *recorder, bool enable_events) {
    recorder->program_pause.is_on = false;
    start(recorder, enable_events);
}

void recorder_pause(struct recorder *recorder, bool pause) {
    if (!pause && recorder->program_pause.is_on) {
        recorder_drain(recorder);
        count_program_pause(recorder, clock_now());
        recorder->program_pause.is_on = false;
    }
    pause_events(recorder, pause);
}

void probe_pause(const struct probe_context *context, bool pauses, uint64_t time) {
    struct recorder *recorder = context->recorder;
    struct program_pause *pause = &recorder->program_pause;
    count_program_pause(recorder, time);
    pause->is_on = pauses;
    if (pauses || is_on(recorder) || pause->wants_events)
        return;
    pause->wants_events = true;
    if (!recorder->has_started)
        set_start_time(recorder, time);
}

bool probe_is_sampling(const struct probe_context *context) {
    const struct program_pause *pause = &context->recorder->program_pause;
    return (is_on(context->recorder) || pause->wants_events) && !pause->is_on;
}

bool probe_events_are_on(const struct probe_context *context) {
    return is_on(context->recorder);
}

/* Does what a program's pauses ask for, and cannot be done within a drain. */
static void follow_program(struct recorder *recorder) {
    if (recorder->program_pause.wants_events && !recorder->has_started)
        start(recorder, true);
    else if (recorder->program_pause.wants_events)
        pause_events(recorder, false);
    recorder->program_pause.wants_events = false;
    if (recorder->probes_are_on != keeps_samples(recorder))
        tell_probes(recorder, keeps_samples(recorder));
}

/* The CPU time is measured through a program's pauses, and then shared out as the samples are. */
static bool set_paused_apart(struct recorder *recorder, uint8_t event, uint64_t weight) {
    struct program_pause *pause = &recorder->program_pause;
    const struct perf_event_attr *attr = &recorder->sampler.events.items[event].attr;
    if (event == 0 && (event_is_timer(attr) || event_is_hardware(attr)))
        *(pause->is_on ? &pause->left_out : &pause->kept) += weight;
    if (pause->is_on)
        recorder->idle_counts.items[event] += weight;
    return pause->is_on;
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
    return (recorder->sampler.is_merged && recorder->paused_since) ||
           sampler_is_duplicate(&recorder->sampler, source, sample->tid);
}

static void take_sample(struct recorder *recorder, struct span record,
                        const struct open_event *source) {
    struct perf_sample sample;
    if (!perf_parse_sample(record, sampler_attr(&recorder->sampler, source), &sample) ||
        is_unwanted(recorder, &sample, source))
        return;
    if (source->level == FAST_LEVEL) /* whose samples do not state it */
        sample.cpu = source->cpu;
    uint64_t weight = sampler_weigh(&recorder->sampler, source, &sample);
    if (!weight || !preempters_keep_sample(recorder->preempters, source, &sample, weight))
        return;
    if (meters_idle_time(recorder) && set_idle_apart(recorder, &sample, source->event, weight))
        return;
    if (set_paused_apart(recorder, source->event, weight))
        return;
    /* In a time namespace, or on an old kernel, the samples' clock is not ours. */
    if (!recorder->samples++ && (!recorder->sample_epoch || sample.time < recorder->sample_epoch ||
                                 sample.time > clock_now()))
        recorder->sample_epoch = sample.time;
    recorder->latest_tid = sample.tid;
    uint64_t epoch = probe_sample_epoch(&recorder->context);
    uint64_t time = sample.time > epoch ? sample.time - epoch : 0;
    struct sample written = {
        .time = time, .weight = weight, .cpu = (uint16_t)sample.cpu, .event = source->event};
    bool is_placed = recorder->plan->needs & NEED_OWN_WORK_APART;
    if (is_placed && !tracker_place(recorder->tracker, &sample, &written)) {
        if (source->event == 0 && sampler_timer_period(&recorder->sampler, 0))
            recorder->usage.own_ns += weight;
        return;
    }
    CALL_PROBES(recorder, before_sample, &sample, source->event);
    if (is_placed)
        writer_sample(recorder->writer, &written);
    else
        written = tracker_sample(recorder->tracker, &sample, written);
    CALL_PROBES(recorder, after_sample, &sample, &written);
}

static void lose_task_records(struct recorder *recorder) {
    tracker_mark_stale(recorder->tracker);
    CALL_PROBES(recorder, lose_records);
}

/* A PERF_RECORD_LOST tells which ring overflowed, but not whose records were lost. Where the kernel
 * counts losses for each event, those counts are used instead. */
static void take_loss(struct recorder *recorder, const struct ordered_record *record,
                      const struct open_event *source) {
    struct cursor body = perf_record_body(record->bytes);
    cursor_skip(&body, sizeof record->event_id);
    uint64_t lost = cursor_u64(&body);
    const struct sampler *sampler = &recorder->sampler;
    bool is_task_ring = record->ring >= sampler->rings.cpus;
    if (sampler->is_merged)
        lose_task_records(recorder); /* the timer's count of losses has both kinds */
    if (sampler->features.has[FEATURE_LOST_COUNT]) {
        if (!is_task_ring && sampler->rings.layout.task_ring)
            return;
        uint64_t known = recorder->usage.lost_records;
        recorder->usage.lost_records = sampler_count(sampler, TASK_EVENT).lost;
        if (recorder->usage.lost_records != known)
            lose_task_records(recorder);
        return;
    }
    if (is_task_ring)
        recorder->usage.lost_records += lost;
    else
        recorder->usage.events.items[source->event < sampler->events.len ? source->event : 0]
            .lost_samples += lost;
    if (is_task_ring || !sampler->rings.layout.task_ring)
        lose_task_records(recorder);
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

static bool is_task_record(uint32_t type) {
    return type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == PERF_RECORD_COMM ||
           type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_KSYMBOL;
}

static void take_record(void *context, const struct ordered_record *record) {
    struct recorder *recorder = context;
    static const struct open_event as_task_event = {.event = TASK_EVENT};
    const struct open_event *source = sampler_find(&recorder->sampler, record->event_id);
    uint32_t type = perf_record_header(record->bytes).type;
    /* While the task events are being closed, a few records come twice. That changes nothing. */
    if (source && source->event == 0 && is_task_record(type)) {
        if (!recorder->sampler.is_merged)
            return;
        source = &as_task_event;
    }
    CALL_PROBES(recorder, take_record, record, source);
    if (type == PERF_RECORD_EXIT) {
        thread_cost_add(&recorder->thread_cost, &recorder->sampler, recorder->usage.cpu_ns);
        recorder->keep_up.short_tasks.exits++;
    }
    if (!source || type == PERF_RECORD_SWITCH ||
        (event_is_of_scheduler(source) && type != PERF_RECORD_LOST))
        return; /* these are only for probes */
    recorder->awaits_exec &= source->event != TASK_EVENT;
    if (type == PERF_RECORD_FORK && recorder->plan->needs)
        flush_if_grown(recorder); /* a probe may copy large tables for each child */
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
    CALL_PROBES(recorder, drained, now);
}

static struct error *flush(struct recorder *recorder, uint64_t now) {
    if (recorder->has_started && now >= recorder->next_count) {
        uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
        read_totals(recorder);
        recorder->next_count =
            now + (clock_read(CLOCK_THREAD_CPUTIME_ID) - before) * COUNTING_COST_RATIO;
    }
    recorder_drain(recorder);
    CALL_PROBES(recorder, flush, FLUSH_ROUTINE);
    tracker_settle(recorder->tracker);
    if (recorder->has_started)
        write_totals(recorder, now, false);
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
    int preempters = preempters_update(recorder->preempters, now);
    for (size_t i = 0; i < rings->cpus; i++)
        polled[1 + i].fd = preempters < 0 ? rings->fds.items[i] : i ? -1 : preempters;
    bool heeds_tasks = now >= recorder->task_quiet_until;
    if (!heeds_tasks && recorder->task_quiet_until < until)
        until = recorder->task_quiet_until;
    /* Task records have then left their own rings, and wake nobody. */
    if (recorder->sampler.is_merged && rings->layout.task_ring && now + MOST_TASK_BACKOFF < until)
        until = now + MOST_TASK_BACKOFF;
    uint64_t wait = until > now ? until - now : 0;
    struct timespec timeout = {(time_t)(wait / SECOND), (long)(wait % SECOND)};
    size_t count = 1 + (heeds_tasks ? rings->fds.len : rings->cpus);
    if (ppoll(polled, count, &timeout, NULL) <= 0)
        return;
    if (preempters >= 0 && polled[1].revents)
        eventfd_read(preempters, &(eventfd_t){0});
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
        uint64_t tracker_wants = tracker_due(recorder->tracker, now);
        until = tracker_wants < until ? tracker_wants : until;
        vec_for_each (probe, &recorder->probes) {
            uint64_t due = probe->type->work ? probe->type->work(probe->state, now) : until;
            until = due < until ? due : until;
        }
        wait_for_records(recorder, polled.items, now, tracker_work(recorder->tracker) ? 0 : until);
        now = clock_now();
        if (is_on(recorder))
            keep_up_adjust(&recorder->keep_up, now, now > until ? now - until : 0,
                           recorder->samples);
        recorder_drain(recorder);
        if (is_on(recorder)) {
            thread_cost_review(&recorder->thread_cost, &recorder->sampler);
            short_tasks_review(&recorder->keep_up.short_tasks, &recorder->sampler, now);
        }
        follow_program(recorder);
        now = clock_now();
        flush_if_grown(recorder);
        bool is_due = now >= recorder->next_flush || writer_is_full(recorder->writer);
        struct error *err = is_due ? flush(recorder, now) : TAKE(recorder->write_error);
        if (err)
            return err;
    }
    return NULL;
}

struct error *recorder_checkpoint(struct recorder *recorder) {
    read_totals(recorder);
    recorder_drain(recorder);
    uint64_t now = clock_now();
    tell_probes(recorder, keeps_samples(recorder));
    CALL_PROBES(recorder, flush, FLUSH_CHECKPOINT);
    tracker_finish(recorder->tracker);
    write_totals(recorder, now, true);
    return write_out(recorder);
}

struct error *recorder_restart(struct recorder *recorder, int fd, uint64_t kept) {
    usage_catch_up(&recorder->earlier, &recorder->usage);
    recorder->program_pause.kept = recorder->program_pause.left_out = 0;
    writer_restart(recorder->writer, fd, clock_read(CLOCK_REALTIME));
    tracker_restart(recorder->tracker, kept);
    CALL_PROBES(recorder, restart);
    return write_out(recorder);
}

struct error *recorder_finish(struct recorder *recorder, const struct run_end *end,
                              uint64_t least_cpu_ns) {
    tell_probes(recorder, false);
    uint64_t now = clock_now();
    sampler_enable(&recorder->sampler, false);
    read_totals(recorder);
    if (recorder->usage.cpu_ns < least_cpu_ns && !recorder->usage.paused_ns &&
        !recorder->paused_since)
        recorder->usage.cpu_ns = least_cpu_ns;
    recorder_drain(recorder);
    CALL_PROBES(recorder, flush, FLUSH_LAST);
    tracker_finish(recorder->tracker);
    keep_up_end(&recorder->keep_up);
    write_loss_notes(recorder->writer, &recorder->sampler, &recorder->usage);
    thread_cost_write_note(&recorder->thread_cost, recorder->usage.cpu_ns, recorder->writer);
    write_totals(recorder, now, true);
    writer_end(recorder->writer, end);
    return write_out(recorder);
}
