#include "analysis/sharing.h"

#include "analysis/data_source.h"
#include "base/clock.h"

#define WINDOW (SHARING_WINDOW_MS * MILLISECOND)

enum {
    PARTNER_LIMIT = 64 /* later samples that each is compared with */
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

static void judge(const struct selection *selection, const struct sighting *group, size_t count,
                  struct sharing *sharing) {
    struct evidence evidence[2] = {0};
    if (count > SHARING_WINDOWS)
        weigh(group, count, evidence);
    bool is_false = evidence[1].windows > evidence[0].windows;
    if (evidence[is_false].windows < SHARING_WINDOWS)
        return;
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
}

static int most_sampled_first(const void *first, const void *second) {
    const struct shared_line *a = first, *b = second;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples)
                                    : COMPARE(a->address, b->address);
}

void sharing_make(const struct selection *selection, struct sharing *sharing) {
    const struct profile *profile = selection->profile;
    *sharing =
        (struct sharing){.is_measured = profile_address_flags(profile) & EVENT_MEASURED_ADDRESSES};
    data_objects_make(profile, &sharing->data);
    count_parallel_windows(selection, sharing);
    AUTO_VEC sighting_vec all = {0};
    vec_for_each (touch, &sharing->data.touches) {
        if (touch->sample == NO_SAMPLE || !access_has_address(touch->access) ||
            !counts(selection, touch->sample))
            continue;
        struct sighting sighting = sighting_of(profile, touch->sample);
        sighting.line = touch->access->address / CACHE_LINE * CACHE_LINE;
        sighting.bytes = bytes_of(touch->access);
        sighting.touch = touch;
        vec_push(&all, sighting);
    }
    vec_sort(&all, by_line_and_time);
    for (size_t first = 0, end = 0; first < all.len; first = end) {
        const struct sighting *group = &all.items[first];
        while (end < all.len && all.items[end].line == group->line &&
               all.items[end].process == group->process)
            end++;
        judge(selection, group, end - first, sharing);
    }
    vec_sort(&sharing->lines, most_sampled_first);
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
    data_objects_free(&sharing->data);
}
