#include "analysis/memory/leaks.h"

#include "base/clock.h"

#include <math.h>

/* What a site that also shrinks must have gained in the second half, as a part of all that it has:
 * at least this, and more than chance would give. */
#define LEAST_GROWTH 0.2
#define CHANCE_DEVIATIONS 3

enum {
    STEPS = 8,
    /* With more blocks than this, it is not the C library's housekeeping but the program's doing.
     */
    MOST_LIBRARY_BLOCKS = 1000,
};

/* From the first heap use of the processes that hold the site's blocks, to the end of the last. */
static struct time_range life_of(const struct heap_use *use, const struct heap_row *row) {
    struct time_range range = {.from = UINT64_MAX};
    for (size_t i = 0; i < row->change_count; i++) {
        const struct heap_change *change = &use->changes.items[row->first_change + i];
        const struct heap_life *life = &use->lives.items[change->process];
        if (life->has_end && !change->is_end)
            continue;
        range.from = life->from < range.from ? life->from : range.from;
        range.to = life->to > range.to ? life->to : range.to;
    }
    range.from = range.from < range.to ? range.from : range.to;
    return range;
}

static bool shrinks_within(const struct heap_use *use, const struct heap_row *row,
                           struct time_range range) {
    for (size_t i = 0; i < row->change_count; i++) {
        const struct heap_change *change = &use->changes.items[row->first_change + i];
        if (change->bytes < 0 && !change->is_end && change->time >= range.from &&
            change->time <= range.to)
            return true;
    }
    return false;
}

/* It goes by the least that was held in each step, which short-lived blocks do not raise. An array
 * that doubles may last have grown as early as the middle. Returns the bytes held at the end. */
static uint64_t judge_growth(const struct heap_use *use, struct time_range range,
                             struct leak *leak) {
    struct live_step steps[STEPS];
    uint64_t held = heap_live_steps(use, leak->row, range, steps, STEPS);
    uint64_t early = steps[1].least, middle = steps[3].least, late = steps[5].least,
             last = steps[7].least;
    uint64_t half = (range.to - range.from) / 2;
    bool rises = last > late && late > middle;
    uint64_t seen = heap_row_unfreed(leak->row).seen;
    double least = fmax(LEAST_GROWTH, seen ? CHANCE_DEVIATIONS / sqrt((double)seen) : 0);
    leak->is_growing =
        shrinks_within(use, leak->row, (struct time_range){range.from + half, range.to})
            ? rises && (double)(last - middle) >= least * (double)last
            : rises || (early && middle > early && last / 2 >= middle);
    leak->is_growing &= half && held >= last;
    if (leak->is_growing)
        leak->bytes_per_second = (double)(last - middle) * (double)SECOND / (double)half;
    return held;
}

static void judge(const struct heap_use *use, const struct heap_row *row, bool is_in_part,
                  struct leaks *leaks) {
    struct leak leak = {.row = row, .rest = heap_row_unfreed(row)};
    if (!is_in_part && !leak.rest.bytes)
        return;
    uint64_t held = judge_growth(use, is_in_part ? use->shown : life_of(use, row), &leak);
    struct heap_rest running = row->unfreed[HEAP_END_RUNNING];
    if (is_in_part)
        leak.rest = running = (struct heap_rest){.bytes = held};
    leak.has_blocks = !running.bytes || running.seen || running.blocks;
    leaks->runs_on |= running.bytes != 0;
    if (!leak.is_growing) {
        leaks->steady_bytes += running.bytes;
        leak.rest.bytes -= running.bytes;
        leak.rest.blocks -= running.blocks;
        leak.rest.seen -= running.seen;
        leak.has_blocks = true;
        leak.is_doubtful = !row->unfreed[HEAP_END_EXITED].bytes;
    }
    size_t holders = 0;
    for (size_t i = 0; i < row->change_count; i++)
        holders += use->changes.items[row->first_change + i].is_end;
    if (use->sites.sites.items[row->site].is_housekeeping && !leak.is_growing &&
        leak.rest.seen <= MOST_LIBRARY_BLOCKS * holders) {
        leaks->library_bytes += leak.rest.bytes;
    } else if (leak.rest.bytes) {
        vec_push(&leaks->rows, leak);
        leaks->bytes += leak.rest.bytes;
        leaks->blocks += leak.rest.blocks;
        leaks->has_blocks &= leak.has_blocks;
    }
}

static int compare_leaks(const void *a, const void *b) {
    const struct leak *first = a, *second = b;
    return COMPARE(first->is_doubtful, second->is_doubtful)
               ?: COMPARE(second->rest.bytes, first->rest.bytes)
                      ?: COMPARE(first->row->site, second->row->site);
}

struct leaks leaks_find(const struct heap_use *use, bool is_in_part) {
    struct leaks leaks = {.has_blocks = true, .runs_on = is_in_part};
    vec_for_each (row, &use->rows)
        judge(use, row, is_in_part, &leaks);
    vec_sort(&leaks.rows, compare_leaks);
    return leaks;
}

static int compare_blocks(const void *a, const void *b) {
    const struct leak *first = a, *second = b;
    return COMPARE(first->is_doubtful, second->is_doubtful)
               ?: COMPARE(second->rest.blocks, first->rest.blocks) ?: compare_leaks(a, b);
}

void leaks_sort_by_blocks(struct leaks *leaks) {
    vec_sort(&leaks->rows, compare_blocks);
}

void leaks_free(struct leaks *leaks) {
    vec_free(&leaks->rows);
}
