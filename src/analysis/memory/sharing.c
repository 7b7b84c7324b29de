#include "analysis/memory/sharing.h"

#include "base/clock.h"
#include "recording/data_source.h"

#define WINDOW (SHARING_WINDOW_MS * MILLISECOND)
#define TURN (200 * MILLISECOND) /* within which threads on one CPU take turns */

enum {
    PARTNER_LIMIT = 64,      /* later samples that each is compared with */
    CONCLUSIVE_WINDOWS = 10, /* of running at once, in which a hot line would have shown */
    NEAR_MISS_WINDOWS = 5,
    MALLOC_ALIGNMENT = 16,
};

struct sighting {
    uint64_t line, time, tid;
    uint64_t bytes; /* a bit for each in the line */
    uint32_t process;
    uint16_t cpu;
    const struct touch *touch;
};

typedef VEC(struct sighting) sighting_vec;

static uint64_t bytes_of(const struct access *access) {
    unsigned size = access->size ? access->size : 1;
    return (size < CACHE_LINE ? (UINT64_C(1) << size) - 1 : UINT64_MAX)
           << access->address % CACHE_LINE;
}

static bool writes(const struct sighting *sighting) {
    return sighting->touch->access->flags & ACCESS_WRITES;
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
                             .cpu = profile->samples.cpu[sample]};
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

/* Counts windows, from times that ascend. */
struct evidence {
    uint64_t windows, last_window;
    unsigned clash[2];
};

static void add_window(struct evidence *evidence, uint64_t time) {
    evidence->windows += evidence->last_window != 1 + time / WINDOW;
    evidence->last_window = 1 + time / WINDOW;
}

static void count_parallel_windows(const struct selection *selection, struct sharing *sharing) {
    AUTO_VEC sighting_vec all = {0};
    for (size_t i = 0; i < selection->profile->samples.len; i++)
        if (counts(selection, i))
            vec_push(&all, sighting_of(selection->profile, i));
    vec_sort(&all, by_line_and_time);
    struct evidence parallel = {0};
    for (size_t i = 1; i < all.len; i++)
        if (ran_together(&all.items[i - 1], &all.items[i]))
            add_window(&parallel, all.items[i].time);
    sharing->samples = all.len;
    sharing->parallel_windows = parallel.windows;
}

/* The bytes that are written, and that several threads use. */
static uint64_t truly_shared_bytes(const struct sighting *group, size_t count) {
    uint64_t users[CACHE_LINE] = {0}, seen = 0, several = 0, written = 0;
    for (const struct sighting *one = group; one < group + count; one++) {
        for (unsigned at = 0; at < CACHE_LINE; at++) {
            if (!(one->bytes >> at & 1))
                continue;
            several |= (seen >> at & 1 && users[at] != one->tid) ? UINT64_C(1) << at : 0;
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
static void weigh(const struct sighting *group, size_t count, struct evidence evidence[2]) {
    uint64_t shared = truly_shared_bytes(group, count);
    for (const struct sighting *a = group; a < group + count; a++) {
        for (const struct sighting *b = a + 1; b < group + count && b - a <= PARTNER_LIMIT; b++) {
            if (!ran_together(a, b) || !(writes(a) || writes(b)) || is_reuse(a, b))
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
    return a->cpu == later->cpu && are_close(a, later);
}

/* A block that is aligned to a line was meant to be, and lies the same way in every run. */
static bool are_split_by_chance(const struct sighting *a, const struct sighting *later) {
    const struct access *low = (a->line < later->line ? a : later)->touch->access;
    const struct access *high = (a->line < later->line ? later : a)->touch->access;
    return a->line != later->line && are_close(a, later) && low->holder.kind == HOLDER_HEAP &&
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

static bool judge(const struct selection *selection, const struct sighting *group, size_t count,
                  struct sharing *sharing) {
    struct evidence evidence[2] = {0};
    if (count > SHARING_WINDOWS)
        weigh(group, count, evidence);
    bool is_false = evidence[1].windows > evidence[0].windows;
    if (evidence[is_false].windows < SHARING_WINDOWS)
        return false;
    struct shared_line line = {
        .is_false = is_false,
        .pid = selection->profile->processes.items[group->process].pid,
        .address = group->line,
        .samples = count,
        .windows = evidence[is_false].windows,
        .clash = {evidence[is_false].clash[0], evidence[is_false].clash[1]},
    };
    AUTO_VEC VEC(const struct touch *) touches = {0};
    for (size_t i = 0; i < count; i++) {
        vec_push(&touches, group[i].touch);
        line.contended += data_source_decode(group[i].touch->access->source).is_contended;
    }
    sharing_lay_out(sharing, touches.items, count, selection->inlines, &line);
    vec_push(&sharing->lines, line);
    return true;
}

static int most_sampled_first(const void *first, const void *second) {
    const struct shared_line *a = first, *b = second;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples)
                                    : COMPARE(a->address, b->address);
}

static int most_sampled_miss_first(const void *first, const void *second) {
    const struct near_miss *a = first, *b = second;
    return COMPARE(b->samples, a->samples) ?: COMPARE(a->address, b->address);
}

/* `all` is sorted by line and time. */
static void judge_lines(const struct selection *selection, const sighting_vec *all,
                        struct sharing *sharing) {
    const struct sighting *unshared = NULL; /* the group before, if it had no verdict */
    for (size_t first = 0, end = 0; first < all->len; first = end) {
        const struct sighting *group = &all->items[first];
        while (end < all->len && all->items[end].line == group->line &&
               all->items[end].process == group->process)
            end++;
        if (judge(selection, group, end - first, sharing)) {
            unshared = NULL;
            continue;
        }
        seek_near_miss(sharing, NEVER_AT_ONCE, group, end - first);
        if (unshared && unshared->process == group->process &&
            unshared->line + CACHE_LINE == group->line)
            judge_neighbours(sharing, unshared, (size_t)(all->items + end - unshared));
        unshared = group;
    }
    vec_sort(&sharing->lines, most_sampled_first);
    vec_sort(&sharing->near_misses, most_sampled_miss_first);
}

void sharing_make(const struct selection *selection, struct sharing *sharing) {
    const struct profile *profile = selection->profile;
    *sharing =
        (struct sharing){.is_measured = profile_address_flags(profile) & EVENT_MEASURED_ADDRESSES};
    data_objects_make(profile, &sharing->data);
    count_parallel_windows(selection, sharing);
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
        struct sighting sighting = sighting_of(profile, touch->sample);
        sighting.line = touch->access->address / CACHE_LINE * CACHE_LINE;
        sighting.bytes = bytes_of(touch->access);
        sighting.touch = touch;
        vec_push(&all, sighting);
    }
    vec_sort(&all, by_line_and_time);
    judge_lines(selection, &all, sharing);
}

const char *sharing_doubt(const struct sharing *sharing) {
    if (sharing->is_blind)
        return "the samples lack their CPUs or times, which perf records with --sample-cpu and "
               "--timestamp";
    if (sharing->parallel_windows < CONCLUSIVE_WINDOWS)
        return "two threads of one process were hardly ever seen running at once";
    vec_for_each (miss, &sharing->near_misses)
        if (miss->kind == NEVER_AT_ONCE)
            return "threads that use one line took turns on one CPU";
    return sharing->unlocated > sharing->samples / 2
               ? "most samples are on accesses whose address is not known"
               : NULL;
}

void sharing_free(struct sharing *sharing) {
    vec_for_each (line, &sharing->lines) {
        vec_for_each (part, &line->parts) {
            vec_free(&part->tids);
            vec_free(&part->places);
            vec_free(&part->touches);
        }
        vec_free(&line->parts);
        vec_free(&line->tids);
    }
    vec_free(&sharing->lines);
    vec_free(&sharing->near_misses);
    data_objects_free(&sharing->data);
}
