#include "probes/waits/stretches.h"

#include <sys/param.h>

#define SHORT MILLISECOND       /* a longer wait or run is never summed */
#define SLICE (5 * MILLISECOND) /* over which short ones are */
#define SHORTEST_RATE_PERIOD (100 * MILLISECOND)
#define PATIENCE SECOND                   /* for a sample, or for the first like witness */
#define SHORT_PATIENCE (50 * MILLISECOND) /* for the next witness */
#define LONGEST_SWITCH (50 * MICROSECOND)

enum {
    MOST_HELD_BACK = 1 << 13,
    SIBLING_MAJORITY = 50, /* sightings in one place, for each elsewhere */
    MOST_SUMS = 64,        /* in a slice */
};

static bool is_wait(const struct stretch *stretch) {
    return stretch->kind < STRETCH_RUNNING;
}

static uint64_t end_of(const struct stretch *stretch) {
    return stretch->start + stretch->length;
}

void stretches_add(struct stretches *stretches, const struct stretch *stretch) {
    /* A poll may come only after the first pieces of a wait. */
    bool continues = is_wait(stretch) && stretch->has_site && !stretch->is_first;
    for (size_t i = stretches->pending.len; continues && i--;) {
        struct stretch *piece = &stretches->pending.items[i];
        if (piece->kind != stretch->kind || piece->has_site)
            break;
        piece->has_site = true;
        piece->site = stretch->site;
        continues = !piece->is_first;
    }
    stretches->new_waits += stretch->is_first;
    vec_push(&stretches->pending, *stretch);
}

uint64_t stretches_cover(struct stretches *stretches, uint32_t stack, uint64_t reach) {
    uint64_t covered = 0;
    for (size_t i = stretches->pending.len; i--;) {
        struct stretch *run = &stretches->pending.items[i];
        if (run->kind != STRETCH_RUNNING)
            continue;
        if (run->has_site)
            break;
        uint64_t part = MIN(run->length, reach - covered);
        run->has_site = true;
        run->site.stack = part ? stack : 0;
        run->unsampled = run->length - part;
        covered += part;
    }
    return covered;
}

static bool can_give(const struct stretch *wait) {
    return wait->is_last && !wait->has_given && wait[1].kind == STRETCH_RUNNING &&
           wait[1].start == end_of(wait);
}

uint64_t stretches_give_to_running(struct stretches *stretches, uint64_t ns) {
    struct stretch *pending = stretches->pending.items;
    uint64_t givers = 0, given = 0;
    for (size_t i = 0; i + 1 < stretches->pending.len; i++)
        givers += can_give(&pending[i]);
    for (struct stretch *wait = pending; givers; wait++) {
        if (!can_give(wait))
            continue;
        uint64_t part = MIN((ns - given) / givers, MIN(wait->length / 4 * 3, LONGEST_SWITCH));
        wait->has_given = true;
        wait->length -= part;
        wait->delay -= MIN(wait->delay, part);
        wait[1].start -= part;
        wait[1].length += part;
        given += part;
        givers--;
    }
    return given;
}

static bool may_learn_more(const struct stretches *stretches, const struct stretch *stretch,
                           uint64_t now) {
    if (stretch->has_site || stretch->kind == STRETCH_LOST || now > end_of(stretch) + PATIENCE)
        return false;
    if (stretch->kind == STRETCH_RUNNING || !stretch->is_last)
        return true;
    const struct wait_witnesses *witnesses = &stretches->witnesses[stretch->kind];
    if (!witnesses->latest.len)
        return stretch->kind == STRETCH_BLOCKED;
    return vec_last(&witnesses->latest)->time < stretch->start &&
           now <
               end_of(stretch) +
                   (wait_witnesses_are_near(witnesses, stretch->shape) ? SHORT_PATIENCE : PATIENCE);
}

static struct wait_site unseen_site(const struct stretches *stretches, const struct stretch *wait,
                                    bool is_crowded) {
    const struct wait_witnesses *witnesses = &stretches->witnesses[wait->kind];
    bool is_blocked = wait->kind == STRETCH_BLOCKED;
    const struct wait_site *like =
        wait_witnesses_choose(witnesses, wait->start, wait->shape, !is_blocked || is_crowded);
    const struct siblings *siblings = stretches->siblings;
    if (!like && is_blocked && is_crowded && siblings &&
        siblings->there >= SIBLING_MAJORITY * (siblings->elsewhere + 1))
        like = &siblings->site;
    if (!like)
        return wait_site_unseen(is_blocked ? CAUSE_UNKNOWN : CAUSE_PREEMPTED);
    struct wait_site site = *like;
    site.leaf.is_estimated = true;
    return site;
}

/* The time of one site, which is written as if it were in one piece. */
struct sum {
    struct wait_site site; /* without a cause, it is a stack of running code */
    uint32_t waker;        /* as in struct waker */
    uint64_t ns, count;
};

static bool is_of_code(struct wait_site site) {
    return site.stack && site.leaf.cause == CAUSE_UNKNOWN;
}

/* `like` has the thread and the CPU. */
static void write_sum(struct wait_output *output, const struct stretch *like, uint64_t start,
                      struct sum sum) {
    if (!sum.ns)
        return;
    struct writer *writer = output->frames.writer;
    struct sample sample = {
        .time = start,
        .weight = sum.ns,
        .thread = like->thread,
        .stack =
            is_of_code(sum.site) ? sum.site.stack : wait_frames_stack(&output->frames, sum.site),
        .cpu = like->cpu,
        .event = output->wall_event,
        .labels = sum.site.labels,
    };
    writer_sample(writer, &sample);
    bool runs = is_of_code(sum.site) || sum.site.leaf.cause == CAUSE_UNSAMPLED;
    if (runs || sum.site.leaf.cause == CAUSE_LOST) {
        *(runs ? &output->running_ns : &output->lost_ns) += sum.ns;
        return;
    }
    sample.event = output->wait_event;
    writer_sample(writer, &sample);
    sample.event = output->count_event;
    sample.weight = sum.count;
    if (sum.count)
        writer_sample(writer, &sample);
}

/* A stretch has at most two sites, and the first of these may have no time. */
static void split(const struct stretch *stretch, struct sum parts[2]) {
    bool runs = stretch->kind == STRETCH_RUNNING;
    uint64_t unsampled = !runs ? 0 : stretch->site.stack ? stretch->unsampled : stretch->length;
    parts[0] = (struct sum){.site = wait_site_unseen(CAUSE_UNSAMPLED), .ns = unsampled};
    parts[1] = (struct sum){
        .site = stretch->kind == STRETCH_LOST ? wait_site_unseen(CAUSE_LOST) : stretch->site,
        .waker = stretch->waker.thread,
        .ns = stretch->length - unsampled,
        .count = stretch->is_first,
    };
}

static void write_span(struct wait_output *output, const struct stretch *wait) {
    writer_span(output->frames.writer, &(struct time_span){
                                           .start = wait->began,
                                           .duration = end_of(wait) - wait->began,
                                           .kind = SPAN_WAIT,
                                           .thread = wait->thread,
                                           .other_thread = wait->waker.thread,
                                           .stack = wait_frames_stack(&output->frames, wait->site),
                                           .labels = wait->site.labels,
                                           .basis = wait->waker.basis,
                                           .delay = wait->delay,
                                       });
}

static void write_exactly(struct wait_output *output, const struct stretch *stretch) {
    struct sum parts[2];
    split(stretch, parts);
    write_sum(output, stretch, stretch->start, parts[0]);
    write_sum(output, stretch, stretch->start + parts[0].ns, parts[1]);
    if (stretch->is_last)
        write_span(output, stretch);
}

/* Short stretches that follow one another. */
struct slice {
    const struct stretch *first, *last;
    struct sum sums[MOST_SUMS];
    size_t count;
    uint32_t waker; /* the majority's, by a vote that is weighted by length */
    uint64_t lead;
};

static void slice_write(struct slice *slice, struct wait_output *output) {
    if (!slice->first)
        return;
    uint64_t time = slice->first->start;
    for (size_t i = 0; i < slice->count; time += slice->sums[i++].ns)
        write_sum(output, slice->first, time, slice->sums[i]);
    writer_span(output->frames.writer, &(struct time_span){
                                           .start = slice->first->start,
                                           .duration = time - slice->first->start,
                                           .kind = SPAN_SHORT_WAITS,
                                           .thread = slice->first->thread,
                                           .other_thread = slice->waker,
                                           .basis = WAKER_GUESSED,
                                       });
    slice->first = NULL;
    slice->count = 0;
    slice->lead = slice->waker = 0;
}

static void slice_add_sum(struct slice *slice, struct sum part) {
    size_t at = 0;
    while (at < slice->count && !wait_sites_equal(slice->sums[at].site, part.site))
        at++;
    if (at == slice->count)
        slice->sums[slice->count++] = (struct sum){.site = part.site};
    slice->sums[at].ns += part.ns;
    slice->sums[at].count += part.count;
}

static void slice_add(struct slice *slice, struct wait_output *output,
                      const struct stretch *stretch) {
    if (slice->first &&
        (stretch->thread != slice->first->thread || stretch->start != end_of(slice->last) ||
         end_of(stretch) > slice->first->start + SLICE || slice->count + 2 > MOST_SUMS))
        slice_write(slice, output);
    slice->first = slice->first ? slice->first : stretch;
    slice->last = stretch;
    struct sum parts[2];
    split(stretch, parts);
    slice_add_sum(slice, parts[0]);
    slice_add_sum(slice, parts[1]);
    if (stretch->kind != STRETCH_BLOCKED)
        return;
    if (stretch->waker.thread == slice->waker) {
        slice->lead += stretch->length;
    } else if (stretch->length > slice->lead) {
        slice->waker = stretch->waker.thread;
        slice->lead = stretch->length - slice->lead;
    } else {
        slice->lead -= stretch->length;
    }
}

/* One past the stretches of one wait, or of one run between two waits. */
static const struct stretch *end_of_state(const struct stretch *first, const struct stretch *end) {
    const struct stretch *next = first + 1;
    while (next < end && next->kind == first->kind && !next->is_first)
        next++;
    return next;
}

static bool is_short(const struct stretch *first, const struct stretch *end) {
    return end_of(end - 1) - first->start < SHORT &&
           (!is_wait(first) || (first->is_first && first->is_last));
}

/* The span of a summed wait is kept where it shows what the holder of a lock was doing. */
static void write_summing(struct wait_output *output, const struct stretch *stretch,
                          const struct stretch *end, uint64_t spare_spans) {
    struct slice slice = {0};
    while (stretch < end) {
        const struct stretch *next = end_of_state(stretch, end);
        bool sums = is_short(stretch, next);
        if (!sums)
            slice_write(&slice, output);
        for (; stretch < next; stretch++) {
            if (!sums) {
                write_exactly(output, stretch);
                continue;
            }
            slice_add(&slice, output, stretch);
            if (stretch->has_waker_sample && stretch->site.labels && spare_spans) {
                write_span(output, stretch);
                spare_spans--;
            }
        }
    }
    slice_write(&slice, output);
}

static void write_first(struct stretches *stretches, struct wait_output *output, size_t count) {
    struct stretch *first = stretches->pending.items, *end = first + count;
    uint64_t short_waits = 0;
    for (struct stretch *wait = first; wait < end; wait++) {
        if (!is_wait(wait))
            continue;
        short_waits += wait->length < SHORT;
        if (wait->has_site)
            continue;
        if (wait->is_first || !stretches->estimate.stack)
            stretches->estimate = unseen_site(stretches, wait, output->is_crowded);
        wait->site = stretches->estimate;
    }
    uint64_t until = end_of(end - 1);
    uint64_t allowed = MAX(until - first->start, SHORTEST_RATE_PERIOD) / MILLISECOND *
                       output->exact_rate / (SECOND / MILLISECOND);
    if (short_waits > allowed)
        write_summing(output, first, end, allowed);
    else
        for (const struct stretch *stretch = first; stretch < end; stretch++)
            write_exactly(output, stretch);
    for (size_t i = 0; i < ARRAY_LEN(stretches->witnesses); i++)
        wait_witnesses_fade(&stretches->witnesses[i], until);
}

void stretches_write(struct stretches *stretches, struct wait_output *output, uint64_t now,
                     bool is_last) {
    __auto_type pending = &stretches->pending;
    size_t ready = is_last ? pending->len : pending->len - MIN(pending->len, MOST_HELD_BACK);
    while (ready < pending->len && !may_learn_more(stretches, &pending->items[ready], now))
        ready++;
    stretches->new_waits = 0;
    if (!ready)
        return;
    write_first(stretches, output, ready);
    pending->len -= ready;
    memmove(pending->items, pending->items + ready, pending->len * sizeof *pending->items);
    if (!pending->len)
        vec_free(pending);
}

void stretches_free(struct stretches *stretches) {
    vec_free(&stretches->pending);
    for (size_t i = 0; i < ARRAY_LEN(stretches->witnesses); i++)
        wait_witnesses_free(&stretches->witnesses[i]);
    *stretches = (struct stretches){0};
}
