#include "output/export/walk.h"

static int earlier_first(const void *a, const void *b, void *context) {
    const uint64_t *times = context;
    size_t one = *(const size_t *)a, other = *(const size_t *)b;
    return times[one] != times[other] ? COMPARE(times[one], times[other]) : COMPARE(one, other);
}

static void sort_by_time(struct lane *lane, uint64_t *times) {
    size_t *samples = lane->samples.items, sorted = 1;
    while (sorted < lane->samples.len && times[samples[sorted - 1]] <= times[samples[sorted]])
        sorted++;
    if (sorted < lane->samples.len)
        qsort_r(samples, lane->samples.len, sizeof *samples, earlier_first, times);
}

static int heavier_first(const void *a, const void *b) {
    const struct lane *one = a, *other = b;
    int order = amount_order(one->total, other->total);
    return order ? order : COMPARE(one->thread, other->thread);
}

lane_vec lanes_make(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    lane_vec lanes = {0};
    vec_resize(&lanes, profile->threads.len);
    for (size_t i = 0; i < profile->samples.len; i++) {
        if (!selection_has(selection, i))
            continue;
        uint32_t thread = groupings[BY_THREAD].owner_key(profile, i);
        struct lane *lane = &lanes.items[thread];
        lane->thread = thread;
        amount_add(&lane->total, selection_amount(selection, i));
        vec_push(&lane->samples, i);
    }
    size_t kept = 0;
    vec_for_each (lane, &lanes) {
        if (lane->samples.len) {
            sort_by_time(lane, profile->samples.time);
            lanes.items[kept++] = *lane;
        }
    }
    lanes.len = kept;
    vec_sort(&lanes, heavier_first);
    return lanes;
}

void lanes_free(lane_vec *lanes) {
    vec_for_each (lane, lanes)
        vec_free(&lane->samples);
    vec_free(lanes);
}

const struct map_entry *walk_path(const struct profile *profile, uint32_t stack,
                                  const struct map *known, u32_vec *path) {
    const struct map_entry *entry = NULL;
    path->len = 0;
    while (stack != STACK_WHOLE && !(known && (entry = map_find(known, stack)))) {
        vec_push(path, stack);
        stack = stack_is_root(stack) ? STACK_WHOLE : profile->stacks.items[stack].parent;
    }
    for (size_t low = 0, high = path->len; low + 1 < high; low++, high--) {
        uint32_t inner = path->items[low];
        path->items[low] = path->items[high - 1];
        path->items[high - 1] = inner;
    }
    return entry;
}

void walk_ahead(const struct profile *profile, const stack_amount_vec *entries, size_t next) {
    enum {
        AT_ONCE = 32
    };
    if (next % AT_ONCE || entries->len - next < AT_ONCE)
        return;
    uint32_t at[AT_ONCE];
    for (size_t i = 0; i < AT_ONCE; i++)
        at[i] = entries->items[next + i].stack;
    for (uint32_t any = STACK_END_COUNT; any >= STACK_END_COUNT;) {
        any = 0;
        for (size_t i = 0; i < AT_ONCE; i++) {
            at[i] = profile->stacks.items[at[i]].parent;
            any = at[i] > any ? at[i] : any;
        }
        __asm__ volatile(""); /* see map_prefetch */
    }
}

struct label walk_label(const struct profile *profile, uint32_t function) {
    if (function < profile->functions.len)
        return grouping_label(&groupings[BY_FUNCTION], profile, function);
    return (struct label){.name = TRUNCATED_NAME, .module = "", .file = "", .host = ""};
}

uint32_t numbering_add(struct numbering *numbering, uint64_t key, bool *added) {
    bool is_new;
    struct map_entry *entry = map_insert(&numbering->numbers, key, &is_new);
    if (is_new) {
        entry->value = numbering->keys.len;
        vec_push(&numbering->keys, key);
    }
    if (added)
        *added = is_new;
    return (uint32_t)entry->value;
}

void numbering_free(struct numbering *numbering) {
    map_free(&numbering->numbers);
    vec_free(&numbering->keys);
}
