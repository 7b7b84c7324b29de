#include "probes/accesses/probe.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/setup_notes.h"
#include "machine/system.h"
#include "probes/accesses/finder.h"
#include "probes/heap/probe.h"
#include "track/process/processes.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

/* A hit costs the thread some 10 microseconds, so these keep bursts to about 2% of its time. */
#define BURST_INTERVAL (20 * MILLISECOND)
#define BURST_PATIENCE (200 * MILLISECOND)
#define DRAIN_INTERVAL (10 * MILLISECOND)

enum {
    BURST_HITS = 48,
    FEWEST_HITS = 8,
    SAMPLES_BETWEEN_BURSTS = 24,
    SAMPLES_BEFORE_FIRST_BURST = 6,
    SAMPLES_OF_PATIENCE = 16, /* of the watched thread, after which the code has moved on */
    /* Without a burst such an instruction has no object; any other lacks only its pattern. */
    OVERWRITER_PRIORITY = 8,
    REPEAT_PENALTY = 4,
};

struct target {
    struct known_site *known; /* NULL for none */
    uint64_t instruction;
    uint32_t tid, cpu;
    double urgency;
};

struct access_watch {
    const struct probe_context *context;
    const struct access_settings *settings;
    struct access_finder finder;
    bool is_refused;

    struct target next;
    uint64_t samples_until_next;

    struct target watched;
    struct perf_event_attr attr;
    int fd; /* -1 between bursts */
    uint64_t id, armed_at, samples_since_armed;
    struct burst burst;
    struct access hits[BURST_HITS];
};

static void *create(const struct probe_context *context, const void *settings,
                    string_vec *environment) {
    struct access_watch *watch = memory_new(1, sizeof *watch);
    *watch = (struct access_watch){.context = context,
                                   .settings = settings,
                                   .fd = -1,
                                   .samples_until_next = SAMPLES_BEFORE_FIRST_BURST};
    return watch;
}

static bool open_probe(void *state) {
    struct access_watch *watch = state;
    watch->finder = (struct access_finder){.tracker = watch->context->tracker,
                                           .decode = watch->settings->decode_site,
                                           .heap = heap_of_probe(watch->context)};
    if (watch->settings->why_estimated)
        write_note(watch->context->writer, "memory-hardware-untrusted", "scorch doctor --self-test",
                   "addresses are estimated, since %s", watch->settings->why_estimated);
    return true;
}

static void destroy(void *state) {
    struct access_watch *watch = state;
    file_close(&watch->fd);
    access_finder_free(&watch->finder);
    free(watch);
}

static void consider(struct access_watch *watch, const struct found_access *found,
                     const struct perf_sample *sample) {
    struct known_site *known = found->known;
    known->unwatched++;
    double urgency =
        !access_has_address(&found->access) && !found->access.source
            ? (double)known->unwatched * OVERWRITER_PRIORITY
            : known->unwatched / (1 + (double)known->bursts * known->bursts * REPEAT_PENALTY);
    bool is_worth_it = known->unwatched > 1 && found->access.holder.kind != HOLDER_STACK;
    if (is_worth_it && urgency >= watch->next.urgency)
        watch->next = (struct target){known, found->instruction, sample->tid, sample->cpu, urgency};
}

static void before_sample(void *state, const struct perf_sample *sample, uint8_t event) {
    struct access_watch *watch = state;
    uint64_t flags = watch->context->sampler->events.items[event].flags;
    if (flags & (EVENT_ESTIMATED_ADDRESSES | EVENT_MEASURED_ADDRESSES)) {
        watch->samples_until_next -= watch->samples_until_next > 0;
        watch->samples_since_armed += sample->tid == watch->watched.tid;
    }
    struct found_access found;
    if (!access_of_sample(&watch->finder, sample, flags, &found))
        return;
    writer_access(watch->context->writer, &found.access);
    if (found.known)
        consider(watch, &found, sample);
}

static void take_hit(void *state, const struct ordered_record *record,
                     const struct open_event *source) {
    struct access_watch *watch = state;
    struct perf_sample hit;
    if (source || watch->fd < 0 || record->event_id != watch->id ||
        watch->burst.hit_count == BURST_HITS ||
        perf_record_header(record->bytes).type != PERF_RECORD_SAMPLE ||
        !perf_parse_sample(record->bytes, &watch->attr, &hit) ||
        !access_of_hit(&watch->finder, &hit, &watch->watched.known->site,
                       &watch->hits[watch->burst.hit_count]))
        return;
    if (watch->burst.hit_count == BURST_HITS - 1 && watch->watched.known->site.is_bypassed)
        access_confirm(&watch->finder, &hit, watch->hits[BURST_HITS - 1].address);
    if (watch->burst.hit_count++)
        return;
    uint64_t epoch = probe_sample_epoch(watch->context);
    watch->burst.time = hit.time > epoch ? hit.time - epoch : 0;
    watch->burst.thread =
        thread_record(tracker_thread(watch->finder.tracker, &hit), watch->context->writer);
}

static void end_burst(struct access_watch *watch) {
    if (watch->fd < 0)
        return;
    file_close(&watch->fd);
    if (watch->burst.hit_count < FEWEST_HITS)
        return;
    watch->watched.known->bursts++;
    writer_burst(watch->context->writer, &watch->burst, watch->hits);
}

static struct perf_event_attr breakpoint_at(const struct sampler *sampler, uint64_t instruction) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = instruction,
        .bp_len = sizeof(long),
        .sample_period = 1,
        .sample_type = ORDER_SAMPLE_FIELDS | PERF_SAMPLE_ADDR | PERF_SAMPLE_REGS_USER,
        .sample_regs_user = system_kernel_arch()->perf_registers,
        .read_format = PERF_COUNT_FORMAT,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .sample_id_all = 1,
    };
    perf_feature_use(&sampler->features, FEATURE_CLOCK, &attr);
    return attr;
}

/* Only on the CPU where the thread was last seen, since a ring takes the events of one CPU.
 * Returns 0 or errno. */
static int arm(struct access_watch *watch) {
    const struct sampler *sampler = watch->context->sampler;
    const struct target *target = &watch->watched;
    size_t ring = 0;
    while (ring + 1 < sampler->cpus.len && sampler->cpus.items[ring] != target->cpu)
        ring++;
    watch->attr = breakpoint_at(sampler, target->instruction);
    watch->fd =
        perf_event_open(&watch->attr, (struct perf_scope){(int)target->tid, (int)target->cpu});
    if (watch->fd < 0)
        return errno;
    watch->id = perf_event_read(watch->fd).id;
    if (ioctl(watch->fd, PERF_EVENT_IOC_SET_OUTPUT, rings_fd(&sampler->rings, ring, false)) == 0 &&
        ioctl(watch->fd, PERF_EVENT_IOC_REFRESH, BURST_HITS) == 0)
        return 0;
    file_close(&watch->fd);
    return ESRCH; /* the thread or the CPU has just gone */
}

static void begin_burst(struct access_watch *watch, uint64_t now) {
    watch->watched = watch->next;
    watch->next = (struct target){0};
    watch->watched.known->unwatched = 0;
    watch->burst = (struct burst){.loop = watch->watched.known->site.loop};
    watch->armed_at = now;
    watch->samples_since_armed = 0;
    watch->samples_until_next = SAMPLES_BETWEEN_BURSTS;
    int cause = arm(watch);
    if (!cause || cause == ESRCH || watch->is_refused)
        return;
    watch->is_refused = true;
    write_note(watch->context->writer, "no-breakpoints",
               "detach any debugger that holds the breakpoints",
               "a breakpoint could not be set (%s), so some accesses lack an object or a pattern",
               strerror(cause));
}

/* Ends a burst that is over, and begins one that is due. */
static uint64_t work(void *state, uint64_t now) {
    struct access_watch *watch = state;
    if (watch->burst.hit_count == BURST_HITS || watch->samples_since_armed > SAMPLES_OF_PATIENCE ||
        now > watch->armed_at + BURST_PATIENCE)
        end_burst(watch);
    if (watch->fd < 0 && watch->next.known && !watch->samples_until_next &&
        now >= watch->armed_at + BURST_INTERVAL)
        begin_burst(watch, now);
    return watch->finder.decode ? now + DRAIN_INTERVAL : UINT64_MAX;
}

static void flush(void *state, enum flush_kind kind) {
    if (kind != FLUSH_ROUTINE)
        end_burst(state);
}

const struct probe_type access_probe = {
    .needs = NEED_ADDRESSES | NEED_STACK_AT_ONCE | NEED_STEADY_RATE | NEED_THREAD_EVENTS,
    .create = create,
    .open = open_probe,
    .destroy = destroy,
    .take_record = take_hit,
    .before_sample = before_sample,
    .work = work,
    .flush = flush,
};
