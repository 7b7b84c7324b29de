#include "analysis/memory/sharing.h"

#include "analysis/memory/lookaheads.h"
#include "base/clock.h"
#include "profile/own_code.h"
#include "recording/data_source.h"

#define WINDOW (SHARING_WINDOW_MS * MILLISECOND)
#define TURN (200 * MILLISECOND) /* within which threads on one CPU take turns */
#define LEAST_EXAMINED 0.5       /* for finding nothing to mean something */

enum {
    PARTNER_LIMIT = 64,      /* later samples that each is compared with */
    CONCLUSIVE_WINDOWS = 10, /* of running at once, in which a hot line would have shown */
    NEAR_MISS_WINDOWS = 5,
    MALLOC_ALIGNMENT = 16,
};

typedef VEC(struct sighting) sighting_vec;

struct study {
    const struct selection *selection;
    struct sharing *sharing;
    uint8_t *ranks;
    struct map last_seen; /* by process and tid: the time of the thread's last sample */
};

static void study_free(struct study *study) {
    free(study->ranks);
    map_free(&study->last_seen);
}

static uint64_t thread_key(uint32_t process, uint64_t tid) {
    return map_pair(process, (uint32_t)tid) & INT64_MAX;
}

static uint64_t bytes_of(const struct access *access) {
    unsigned size = access->size ? access->size : 1;
    return (size < CACHE_LINE ? (UINT64_C(1) << size) - 1 : UINT64_MAX)
           << access->address % CACHE_LINE;
}

static bool writes(const struct sighting *sighting) {
    return sighting->touch->access->flags & ACCESS_WRITES;
}

static bool is_doubtful(const struct sighting *sighting) {
    return sighting->touch->access->flags & ACCESS_DOUBTFUL;
}

static bool counts(const struct selection *selection, size_t sample) {
    const struct profile *profile = selection->profile;
    return profile->events.items[profile->samples.event[sample]].info.flags &
               (EVENT_ESTIMATED_ADDRESSES | EVENT_MEASURED_ADDRESSES) &&
           selection_filter_passes(selection, sample) && !sample_is_scorchs_own(profile, sample);
}

static struct sighting sighting_of(const struct profile *profile, size_t sample) {
    const struct profile_thread *thread = &profile->threads.items[profile->samples.thread[sample]];
    return (struct sighting){.time = profile->samples.time[sample],
                             .tid = thread->tid,
                             .process = thread->process,
                             .cpu = profile->samples.cpu[sample],
                             .sample = sample};
}

static struct sighting sighting_with(struct sighting sighting, const struct touch *touch) {
    sighting.line = touch->access->address / CACHE_LINE * CACHE_LINE;
    sighting.bytes = bytes_of(touch->access);
    sighting.touch = touch;
    return sighting;
}

static int by_line_and_time(const void *first, const void *second) {
    const struct sighting *a = first, *b = second;
    return a->process != b->process ? COMPARE(a->process, b->process)
           : a->line != b->line     ? COMPARE(a->line, b->line)
                                    : COMPARE(a->time, b->time);
}

static bool ran_together(const struct sighting *a, const struct sighting *later) {
    return a->process == later->process && a->tid != later->tid && a->cpu != later->cpu &&
           later->time - a->time <= WINDOW;
}

/* On a busy machine: one thread was on the line before and after the other, and both wanted a CPU.
 */
static bool could_run_together(const struct sighting *a, const struct sighting *later) {
    return a->tid != later->tid && later->time < a->until &&
           later->touch->access->flags & ACCESS_HAS_RIVAL;
}

/* Counts windows, from times that ascend. */
struct evidence {
    uint64_t windows, last_window;
    unsigned clash[2];
};

static void add_window(struct evidence *evidence, uint64_t time) {
    evidence->windows += evidence->last_window != 1 + time / WINDOW;
    evidence->last_window = 1 + time / WINDOW;
}

static void count_parallel_windows(struct study *study) {
    const struct selection *selection = study->selection;
    AUTO_VEC sighting_vec all = {0};
    for (size_t i = 0; i < selection->profile->samples.len; i++)
        if (counts(selection, i))
            vec_push(&all, sighting_of(selection->profile, i));
    vec_sort(&all, by_line_and_time);
    vec_for_each (one, &all)
        map_insert(&study->last_seen, thread_key(one->process, one->tid), NULL)->value = one->time;
    struct evidence parallel = {0};
    for (size_t i = 1; i < all.len; i++)
        if (ran_together(&all.items[i - 1], &all.items[i]))
            add_window(&parallel, all.items[i].time);
    study->sharing->samples = all.len;
    study->sharing->parallel_windows = parallel.windows;
}

static bool is_alive(const struct study *study, uint64_t tid, const struct sighting *at) {
    const struct map_entry *last = map_find(&study->last_seen, thread_key(at->process, tid));
    return !last || last->value >= at->time;
}

/* The bytes that are written, and that several threads use. A thread that takes over the place of
 * one that has ended shares nothing with it. */
static uint64_t truly_shared_bytes(const struct study *study, const struct sighting *group,
                                   size_t count) {
    uint64_t users[CACHE_LINE] = {0}, seen = 0, several = 0, written = 0;
    for (const struct sighting *one = group; one < group + count; one++) {
        for (unsigned at = 0; at < CACHE_LINE; at++) {
            if (!(one->bytes >> at & 1))
                continue;
            if (seen >> at & 1 && users[at] != one->tid && !(several >> at & 1) &&
                is_alive(study, users[at], one))
                several |= UINT64_C(1) << at;
            users[at] = one->tid;
        }
        seen |= one->bytes;
        written |= writes(one) ? one->bytes : 0;
    }
    return several & written;
}

/* A block that one thread freed and another got is not shared. */
static bool is_reuse(const struct sighting *a, const struct sighting *b) {
    const struct access *one = a->touch->access, *other = b->touch->access;
    uint64_t start = one->address - one->holder.offset,
             other_start = other->address - other->holder.offset;
    return one->holder.kind == HOLDER_HEAP && other->holder.kind == HOLDER_HEAP &&
           one->holder.born != other->holder.born && start < other_start + other->holder.size &&
           other_start < start + one->holder.size;
}

/* `evidence` is for true sharing, then for false. Where both threads use both places, moving those
 * apart would not help, so that is true sharing too. */
static void weigh(const struct study *study, const struct sighting *group, size_t count,
                  struct evidence evidence[2]) {
    uint64_t shared = truly_shared_bytes(study, group, count);
    for (const struct sighting *a = group; a < group + count; a++) {
        for (const struct sighting *b = a + 1; b < group + count && b - a <= PARTNER_LIMIT; b++) {
            if (!(ran_together(a, b) || could_run_together(a, b)) || !(writes(a) || writes(b)) ||
                is_reuse(a, b))
                continue;
            struct evidence *side = &evidence[!(a->bytes & shared && b->bytes & shared)];
            add_window(side, a->time);
            side->clash[!writes(a)] = (unsigned)(a->touch->access->address % CACHE_LINE);
            side->clash[writes(a)] = (unsigned)(b->touch->access->address % CACHE_LINE);
        }
    }
}

static const char *object_of(const struct sharing *sharing, const struct sighting *sighting) {
    uint32_t object = sighting->touch->object;
    return object == NO_OBJECT ? "[unknown]" : sharing->data.objects.items[object].name;
}

static bool are_close(const struct sighting *a, const struct sighting *later) {
    return later->time - a->time <= TURN && !is_reuse(a, later);
}

static bool took_turns(const struct sighting *a, const struct sighting *later) {
    return a->cpu == later->cpu && are_close(a, later) && !is_doubtful(a) && !is_doubtful(later);
}

/* A block that is aligned to a line was meant to be, and lies the same way in every run. */
static bool are_split_by_chance(const struct sighting *a, const struct sighting *later) {
    const struct access *low = (a->line < later->line ? a : later)->touch->access;
    const struct access *high = (a->line < later->line ? later : a)->touch->access;
    return a->line != later->line && are_close(a, later) && !is_doubtful(a) &&
           !is_doubtful(later) && low->holder.kind == HOLDER_HEAP &&
           high->holder.kind == HOLDER_HEAP && (low->address - low->holder.offset) % CACHE_LINE &&
           high->address / MALLOC_ALIGNMENT - low->address / MALLOC_ALIGNMENT <
               CACHE_LINE / MALLOC_ALIGNMENT;
}

/* `group` is in time order. */
static void seek_near_miss(struct sharing *sharing, enum near_miss_kind kind,
                           const struct sighting *group, size_t count) {
    struct evidence evidence = {0};
    struct near_miss miss = {kind, .samples = count};
    for (const struct sighting *a = group, *b = a + 1; b < group + count; a = b++) {
        if (a->tid == b->tid || !(writes(a) || writes(b)) ||
            !(kind == NEVER_AT_ONCE ? took_turns : are_split_by_chance)(a, b))
            continue;
        add_window(&evidence, a->time);
        uint64_t one = a->touch->access->address, other = b->touch->access->address;
        miss.object = object_of(sharing, writes(a) ? a : b);
        miss.address = a->line < b->line ? a->line : b->line;
        miss.distance = (unsigned)(one > other ? one - other : other - one);
    }
    miss.pid = sharing->data.profile->processes.items[group->process].pid;
    if (evidence.windows >= NEAR_MISS_WINDOWS)
        vec_push(&sharing->near_misses, miss);
}

static int by_time(const void *a, const void *b) {
    return COMPARE(((const struct sighting *)a)->time, ((const struct sighting *)b)->time);
}

/* `both` are the sightings of two adjacent lines. */
static void judge_neighbours(struct sharing *sharing, const struct sighting *both, size_t count) {
    if (count <= NEAR_MISS_WINDOWS)
        return;
    AUTO_FREE struct sighting *merged = memory_copy(both, count * sizeof *both);
    qsort(merged, count, sizeof *merged, by_time);
    seek_near_miss(sharing, SPLIT_BY_CHANCE, merged, count);
}

/* `group` is in time order, so the sightings of one look-ahead lie together. */
static void measure_line(const struct sharing *sharing, const struct sighting *group, size_t count,
                         struct shared_line *line) {
    const struct lookahead *last = NULL;
    double writing = 0; /* samples, had each instruction the same chance */
    for (const struct sighting *one = group; one < group + count; one++) {
        const struct lookahead *ahead = one->ahead;
        line->contended += data_source_decode(one->touch->access->source).is_contended;
        line->samples += !ahead;
        if (!ahead)
            continue;
        line->lookaheads += ahead != last;
        line->samples_around += ahead != last ? ahead->samples : 0;
        writing +=
            writes(one) ? (double)ahead->samples * one->touch->access->repeats / ahead->steps : 0;
        last = ahead;
    }
    line->write_density = line->samples_around ? writing / (double)line->samples_around : 0;
    line->heat = ((double)line->samples + writing) / (double)(sharing->samples ?: 1);
}

/* For a line that is falsely shared if its doubtful accesses do happen. */
static void seek_doubtful_sharing(const struct study *study, const struct sighting *group,
                                  size_t count) {
    struct evidence evidence[2] = {0};
    weigh(study, group, count, evidence);
    if (evidence[1].windows < NEAR_MISS_WINDOWS || evidence[1].windows <= evidence[0].windows)
        return;
    const unsigned *clash = evidence[1].clash;
    vec_push(&study->sharing->near_misses,
             (struct near_miss){
                 .kind = MAY_NOT_RUN,
                 .object = object_of(study->sharing, group),
                 .pid = study->selection->profile->processes.items[group->process].pid,
                 .address = group->line,
                 .samples = count,
                 .distance = clash[0] > clash[1] ? clash[0] - clash[1] : clash[1] - clash[0],
             });
}

static bool judge(struct study *study, const struct sighting *group, size_t count) {
    if (count <= SHARING_WINDOWS)
        return false;
    AUTO_VEC sighting_vec certain = {0};
    for (const struct sighting *one = group; one < group + count; one++)
        if (!is_doubtful(one))
            vec_push(&certain, *one);
    struct evidence evidence[2] = {0};
    if (certain.len)
        weigh(study, certain.items, certain.len, evidence);
    bool is_false = evidence[1].windows > evidence[0].windows;
    if (evidence[is_false].windows < SHARING_WINDOWS) {
        if (certain.len < count)
            seek_doubtful_sharing(study, group, count);
        return false;
    }
    const struct selection *selection = study->selection;
    struct shared_line line = {
        .is_false = is_false,
        .pid = selection->profile->processes.items[group->process].pid,
        .address = group->line,
        .windows = evidence[is_false].windows,
        .clash = {evidence[is_false].clash[0], evidence[is_false].clash[1]},
    };
    measure_line(study->sharing, certain.items, certain.len, &line);
    study->ranks = study->ranks ?: code_ranks(selection->profile);
    sharing_lay_out(study->sharing, certain.items, certain.len, study->ranks, selection->inlines,
                    &line);
    vec_push(&study->sharing->lines, line);
    return true;
}

static int hottest_first(const void *first, const void *second) {
    const struct shared_line *a = first, *b = second;
    return COMPARE(b->heat, a->heat) ?: COMPARE(a->address, b->address);
}

static int most_sampled_miss_first(const void *first, const void *second) {
    const struct near_miss *a = first, *b = second;
    return COMPARE(b->samples, a->samples) ?: COMPARE(a->address, b->address);
}

/* `all` is sorted by line and time. */
static void judge_lines(struct study *study, const sighting_vec *all) {
    struct sharing *sharing = study->sharing;
    const struct sighting *unshared = NULL; /* the group before, if it had no verdict */
    for (size_t first = 0, end = 0; first < all->len; first = end) {
        const struct sighting *group = &all->items[first];
        while (end < all->len && all->items[end].line == group->line &&
               all->items[end].process == group->process)
            end++;
        if (judge(study, group, end - first)) {
            unshared = NULL;
            continue;
        }
        seek_near_miss(sharing, NEVER_AT_ONCE, group, end - first);
        if (unshared && unshared->process == group->process &&
            unshared->line + CACHE_LINE == group->line)
            judge_neighbours(sharing, unshared, (size_t)(all->items + end - unshared));
        unshared = group;
    }
    vec_sort(&sharing->lines, hottest_first);
    vec_sort(&sharing->near_misses, most_sampled_miss_first);
}

static void count_examined(const struct lookahead *ahead, struct sharing *sharing) {
    double unknown = ahead->stores ? (double)ahead->unknown_stores / ahead->stores : 0;
    sharing->lookaheads++;
    sharing->threaded_samples += ahead->samples;
    sharing->examined_samples += ahead->is_cut_short ? 0 : ahead->samples * (1 - unknown);
}

/* Where the sightings of a thread's last look-ahead are. */
struct last_look {
    size_t first, end;
};

static void add_lookaheads(const struct study *study, size_t input_index, sighting_vec *all) {
    struct sharing *sharing = study->sharing;
    const struct profile *profile = study->selection->profile;
    const struct input *input = &profile->inputs.items[input_index];
    AUTO_FREE size_t *samples = lookahead_samples(profile, input);
    AUTO(dict_free) DICT(struct last_look) by_thread = {0};
    AUTO(dict_free) DICT(struct sighting) by_process = {0};
    vec_for_each (ahead, &input->recording->lookaheads) {
        size_t sample = samples[ahead - input->recording->lookaheads.items];
        if (sample == NO_SAMPLE || !selection_filter_passes(study->selection, sample))
            continue;
        count_examined(ahead, sharing);
        struct sighting start = sighting_of(profile, sample);
        start.ahead = ahead;
        struct sighting *before = dict_insert(&by_process, NULL, KEY_NUMBERS(start.process));
        sharing->turns +=
            before->ahead && before->tid != start.tid && start.time - before->time <= TURN;
        *before = start;
        struct last_look *last =
            dict_insert(&by_thread, NULL, KEY_NUMBERS(start.process, start.tid));
        size_t first = all->len, touches = sharing->data.first_touch.items[input_index];
        for (size_t i = 0; i < ahead->hit_count; i++) {
            struct sighting one =
                sighting_with(start, &sharing->data.touches.items[touches + ahead->first_hit + i]);
            for (size_t k = last->first; k < last->end; k++)
                all->items[k].until =
                    all->items[k].line == one.line ? one.time : all->items[k].until;
            vec_push(all, one);
        }
        *last = (struct last_look){.first = first, .end = all->len};
    }
}

void sharing_make(const struct selection *selection, struct sharing *sharing) {
    const struct profile *profile = selection->profile;
    *sharing =
        (struct sharing){.is_measured = profile_address_flags(profile) & EVENT_MEASURED_ADDRESSES};
    data_objects_make(profile, &sharing->data);
    AUTO(study_free) struct study study = {.selection = selection, .sharing = sharing};
    count_parallel_windows(&study);
    vec_for_each (event, &profile->events)
        sharing->is_blind |= event->info.flags & EVENT_MEASURED_ADDRESSES &&
                             event->info.flags & (EVENT_NO_CPUS | EVENT_NO_TIMES);
    if (sharing->is_blind)
        return;
    AUTO_VEC sighting_vec all = {0};
    vec_for_each (touch, &sharing->data.touches) {
        if (touch->sample == NO_SAMPLE || !counts(selection, touch->sample))
            continue;
        if (!access_has_address(touch->access)) {
            sharing->unlocated += touch->access->holder.kind != HOLDER_THREAD_LOCAL;
            continue;
        }
        vec_push(&all, sighting_with(sighting_of(profile, touch->sample), touch));
    }
    for (size_t i = 0; i < profile->inputs.len; i++)
        add_lookaheads(&study, i, &all);
    vec_sort(&all, by_line_and_time);
    judge_lines(&study, &all);
}

double sharing_examined_share(const struct sharing *sharing) {
    return sharing->threaded_samples ? sharing->examined_samples / (double)sharing->threaded_samples
                                     : 0;
}

double sharing_code_share(const struct sharing *sharing, const struct shared_line *line) {
    uint64_t samples = line->samples_around > line->samples ? line->samples_around : line->samples;
    return samples < sharing->samples ? (double)samples / (double)sharing->samples : 1;
}

const char *sharing_doubt(const struct sharing *sharing) {
    if (sharing->is_blind)
        return "the samples lack their CPUs or times, which perf records with --sample-cpu and "
               "--timestamp";
    if (sharing->parallel_windows < CONCLUSIVE_WINDOWS && sharing->turns < CONCLUSIVE_WINDOWS)
        return "two threads of one process were hardly ever seen running at once";
    vec_for_each (miss, &sharing->near_misses) {
        if (miss->kind == NEVER_AT_ONCE)
            return "threads that use one line took turns on one CPU, and never ran at once";
        if (miss->kind == MAY_NOT_RUN)
            return "a store to a line that another thread uses may or may not run";
    }
    if (sharing->is_measured)
        return sharing->unlocated > sharing->samples / 2
                   ? "most samples are on accesses whose address is not known"
                   : NULL;
    if (sharing->turns < CONCLUSIVE_WINDOWS)
        return "only the sampled instructions were examined, and a plain store is seldom one";
    return sharing_examined_share(sharing) < LEAST_EXAMINED
               ? "the addresses of most stores could not be worked out"
               : NULL;
}

void sharing_free(struct sharing *sharing) {
    vec_for_each (line, &sharing->lines) {
        vec_for_each (part, &line->parts) {
            vec_free(&part->tids);
            vec_free(&part->places);
        }
        vec_free(&line->parts);
        vec_free(&line->tids);
    }
    vec_free(&sharing->lines);
    vec_free(&sharing->near_misses);
    data_objects_free(&sharing->data);
}
