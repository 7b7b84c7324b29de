#include "probes/accesses/probe.h"

#include "base/clock.h"
#include "collect/setup_notes.h"
#include "probes/accesses/finder.h"
#include "probes/accesses/lookahead.h"
#include "probes/accesses/rivals.h"
#include "probes/heap/probe.h"
#include "track/process/pidless.h"
#include "track/process/processes.h"

#define DRAIN_INTERVAL (10 * MILLISECOND)
#define LOOK_INTERVAL (8 * MILLISECOND) /* for one thread */
#define BURST_INTERVAL (15 * MILLISECOND)
/* Looking ahead takes a tenth of a CPU at most, and may draw on so much time in advance. */
#define LOOK_CREDIT (100 * MILLISECOND)

enum {
    LOOK_COST_RATIO = 10,
    LOOK_STEPS = 16384,
    ENOUGH_STEPS = 1024, /* a look that gets lost before this has not examined its loop */
    THREAD_LIMIT = 1 << 16,
    BURST_HITS = 48,
    FEWEST_HITS = 8,
    /* Without a burst such an instruction has no object; any other lacks only its pattern. */
    OVERWRITER_PRIORITY = 8,
    REPEAT_PENALTY = 4,
};

struct thread_looks {
    uint64_t time, drain; /* of its last look */
    uint32_t samples;     /* since then, while its process had other threads */
};

struct access_watch {
    const struct probe_context *context;
    const struct access_settings *settings;
    struct access_finder finder;
    struct looker looker;
    struct rivals rivals;
    DICT(struct thread_looks) threads;
    uint64_t drains;
    uint64_t paid_until, next_burst; /* on the samples' clock */
    bool has_noted_refusal;
};

static void *create(const struct probe_context *context, const void *settings,
                    string_vec *environment) {
    struct access_watch *watch = memory_new(1, sizeof *watch);
    *watch = (struct access_watch){.context = context, .settings = settings, .drains = 1};
    return watch;
}

static bool open_probe(void *state) {
    struct access_watch *watch = state;
    struct tracker *tracker = watch->context->tracker;
    watch->finder = (struct access_finder){.tracker = tracker,
                                           .decode = watch->settings->decode_site,
                                           .heap = heap_of_probe(watch->context)};
    watch->looker = (struct looker){.tracker = tracker, .emulate = watch->settings->emulate};
    if (watch->settings->why_estimated)
        write_note(watch->context->writer, "memory-hardware-untrusted", "scorch doctor --self-test",
                   "addresses are estimated, since %s", watch->settings->why_estimated);
    return true;
}

static void destroy(void *state) {
    struct access_watch *watch = state;
    access_finder_free(&watch->finder);
    looker_free(&watch->looker);
    rivals_free(&watch->rivals);
    dict_free(&watch->threads);
    free(watch);
}

static void before_sample(void *state, const struct perf_sample *sample, uint8_t event) {
    struct access_watch *watch = state;
    uint64_t flags = watch->context->sampler->events.items[event].flags;
    struct found_access found;
    if (!access_of_sample(&watch->finder, sample, flags, &found))
        return;
    writer_access(watch->context->writer, &found.access);
    if (found.known && found.access.holder.kind != HOLDER_STACK) {
        found.known->unwatched++;
        found.known->lacks_address = !access_has_address(&found.access) && !found.access.source;
    }
}

static double urgency_of(const struct known_site *known) {
    return known->lacks_address
               ? (double)known->unwatched * OVERWRITER_PRIORITY
               : known->unwatched / (1 + (double)known->bursts * known->bursts * REPEAT_PENALTY);
}

static bool counts_for_burst(const struct emulated_access *access) {
    return access->has_address && !(access->flags & ACCESS_DOUBTFUL);
}

/* Of the sampled instructions that the look ran often enough, the one that most needs a burst. */
static struct known_site *choose_for_burst(struct access_watch *watch,
                                           const struct perf_sample *sample, uint64_t *chosen) {
    AUTO(map_free) struct map hits = {0};
    struct known_site *best = NULL;
    vec_for_each (access, &watch->looker.emulation.accesses) {
        if (!counts_for_burst(access) ||
            ++map_insert(&hits, access->instruction & INT64_MAX, NULL)->value != FEWEST_HITS)
            continue;
        struct known_site *known = access_sampled_site(&watch->finder, sample, access->instruction);
        if (known && known->unwatched > 1 && (!best || urgency_of(known) > urgency_of(best))) {
            best = known;
            *chosen = access->instruction;
        }
    }
    return best;
}

static void write_burst(struct access_watch *watch, const struct perf_sample *sample,
                        const struct sample *written) {
    uint64_t instruction = 0;
    struct known_site *known = choose_for_burst(watch, sample, &instruction);
    if (!known)
        return;
    struct burst burst = {
        .time = written->time, .thread = written->thread, .loop = known->site.loop};
    struct access hits[BURST_HITS];
    vec_for_each (access, &watch->looker.emulation.accesses) {
        if (access->instruction != instruction || !counts_for_burst(access) ||
            burst.hit_count == BURST_HITS)
            continue;
        if (known->site.is_bypassed)
            access_confirm(&watch->finder, sample, instruction, access->address);
        burst.hit_count +=
            access_of_emulated(&watch->finder, sample, access, &hits[burst.hit_count]);
    }
    if (!burst.hit_count)
        return;
    known->unwatched = 0;
    known->bursts++;
    writer_burst(watch->context->writer, &burst, hits);
}

static void write_lookahead(struct access_watch *watch, const struct perf_sample *sample,
                            const struct sample *written, uint32_t samples) {
    const struct emulation *emulation = &watch->looker.emulation;
    struct lookahead ahead = {
        .time = written->time,
        .thread = written->thread,
        .samples = samples,
        .steps = emulation->steps,
        .is_cut_short = emulation->end == EMULATION_LOST && emulation->steps < ENOUGH_STEPS,
    };
    rivals_pick(&watch->rivals, sample, emulation, &ahead);
    AUTO_VEC access_vec hits = {0};
    vec_for_each (picked, &watch->rivals.picked) {
        struct access hit;
        if (!access_of_emulated(&watch->finder, sample, &picked->access, &hit))
            continue;
        hit.repeats = (uint16_t)picked->repeats;
        vec_push(&hits, hit);
    }
    ahead.hit_count = hits.len;
    writer_lookahead(watch->context->writer, &ahead, hits.items);
}

static void note_refusal(struct access_watch *watch) {
    if (!watch->looker.was_refused || watch->has_noted_refusal)
        return;
    watch->has_noted_refusal = true;
    write_note(watch->context->writer, "memory-unreadable", "start it under scorch, or use sudo",
               "a program's memory may not be read, so some accesses lack an object or a pattern, "
               "and fewer stores are examined for sharing");
}

/* Only a timer's sample has registers that fit its place in the code. A thread gets one look for
 * each drain: further ones would find the same memory, and so be no further evidence. */
static void after_sample(void *state, const struct perf_sample *sample,
                         const struct sample *written) {
    struct access_watch *watch = state;
    if (!watch->looker.emulate || !sampler_timer_period(watch->context->sampler, written->event) ||
        sample->in_kernel || !sample->ip || !is_pid(sample->pid))
        return;
    looker_note_sample(&watch->looker, sample);
    if (watch->threads.len >= THREAD_LIMIT)
        dict_free(&watch->threads);
    struct thread_looks *thread = dict_insert(&watch->threads, NULL, KEY_NUMBERS(sample->tid));
    bool is_threaded = tracker_thread(watch->finder.tracker, sample)->process->running_threads > 1;
    bool wants_burst = sample->time >= watch->next_burst;
    thread->samples += is_threaded;
    if (!(is_threaded || wants_burst) || thread->drain == watch->drains ||
        sample->time < thread->time + LOOK_INTERVAL ||
        sample->time + LOOK_CREDIT < watch->paid_until)
        return;
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (looker_look(&watch->looker, sample, is_threaded ? LOOK_STEPS : LOOK_STEPS / 2)) {
        if (is_threaded)
            write_lookahead(watch, sample, written, thread->samples);
        if (wants_burst) {
            write_burst(watch, sample, written);
            watch->next_burst = sample->time + BURST_INTERVAL;
        }
        *thread = (struct thread_looks){.time = sample->time, .drain = watch->drains};
    }
    note_refusal(watch);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    watch->paid_until = (watch->paid_until > sample->time ? watch->paid_until : sample->time) +
                        cost * LOOK_COST_RATIO;
}

static void drained(void *state, uint64_t time) {
    struct access_watch *watch = state;
    watch->drains++;
}

/* The sooner a sample is taken from its ring, the less the program's memory has changed. */
static uint64_t work(void *state, uint64_t now) {
    const struct access_watch *watch = state;
    return watch->finder.decode ? now + DRAIN_INTERVAL : UINT64_MAX;
}

const struct probe_type access_probe = {
    .needs = NEED_ADDRESSES | NEED_STACK_AT_ONCE | NEED_STEADY_RATE | NEED_THREAD_EVENTS,
    .create = create,
    .open = open_probe,
    .destroy = destroy,
    .before_sample = before_sample,
    .after_sample = after_sample,
    .drained = drained,
    .work = work,
};
