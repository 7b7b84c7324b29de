#include "analysis/stretches.h"

#include "base/clock.h"
#include "profile/time_of_day.h"

#define SHORTEST_BY_CLOCK (5 * SECOND)

static const uint32_t round_milliseconds[] = {
    1,      2,      5,       10,      20,      50,       100,      200,      500,
    1000,   2000,   5000,    10000,   15000,   30000,    60000,    120000,   300000,
    600000, 900000, 1800000, 3600000, 7200000, 21600000, 43200000, 86400000,
};

struct grid {
    struct time_range bounds;
    uint64_t length;
    uint64_t lead; /* how far the first stretch is short of the others */
};

static uint64_t index_at(const struct grid *grid, uint64_t time) {
    time = time < grid->bounds.to ? time : grid->bounds.to - 1;
    uint64_t since = time > grid->bounds.from ? time - grid->bounds.from : 0;
    return since / grid->length + (since % grid->length + grid->lead) / grid->length;
}

static struct time_range stretch_at(const struct grid *grid, uint64_t index) {
    uint64_t lead = index ? 0 : grid->lead;
    uint64_t from = grid->bounds.from + (index * grid->length + lead - grid->lead);
    return time_range_within(time_range_from(from, grid->length - lead), grid->bounds);
}

/* A run may have samples after the last totals that were written. */
static struct time_range bounds_of(const struct selection *selection) {
    const struct samples *samples = &selection->profile->samples;
    struct time_range bounds = selection_time_bounds(selection);
    for (size_t i = 0; i < samples->len; i++)
        if (samples->time[i] >= bounds.to && samples->time[i] < TIME_NO_END &&
            selection_has(selection, i))
            bounds.to = samples->time[i] + 1;
    return bounds;
}

static struct grid choose_grid(const struct selection *selection, size_t most) {
    struct grid grid = {.bounds = bounds_of(selection)};
    uint64_t time_of_day = profile_time_of_day(selection->profile, grid.bounds.from);
    for (size_t i = 0;; i++) {
        grid.length = i < ARRAY_LEN(round_milliseconds) ? round_milliseconds[i] * MILLISECOND
                                                        : 2 * grid.length;
        bool is_by_clock = time_of_day && grid.length >= SHORTEST_BY_CLOCK;
        grid.lead = most == 1 ? 0 : (is_by_clock ? time_of_day : grid.bounds.from) % grid.length;
        if (index_at(&grid, grid.bounds.to) < most || grid.length > UINT64_MAX / 4)
            return grid;
    }
}

struct summing {
    struct map cells; /* by stretch and key: the index in `sums` */
    VEC(struct amount) sums;
};

static void add(struct summing *summing, uint64_t index, uint32_t key, struct amount amount) {
    bool is_new;
    struct map_entry *cell = map_insert(&summing->cells, map_pair((uint32_t)index, key), &is_new);
    if (is_new) {
        cell->value = summing->sums.len;
        vec_push(&summing->sums, (struct amount){0});
    }
    amount_add(&summing->sums.items[cell->value], amount);
}

/* A sample of a wait stands for the time from its own on, which may be many stretches. */
static void spread(struct summing *summing, const struct selection *selection,
                   const struct grid *grid, size_t sample, uint32_t key) {
    struct amount amount = profile_sample_amount(selection->profile, sample);
    struct time_range wait =
        time_range_from(selection->profile->samples.time[sample], amount.weight);
    for (uint64_t i = index_at(grid, wait.from); i <= index_at(grid, wait.to); i++) {
        struct time_range part = time_range_within(wait, stretch_at(grid, i));
        amount.weight = time_range_length(part) ? time_ranges_overlap(&selection->times, part) : 0;
        if (!amount.weight)
            continue;
        add(summing, i, key, amount);
        amount.samples = 0;
    }
}

static void enter_leader(struct timeline_stretch *stretch, struct stretch_leader entrant) {
    amount_add(&stretch->total, entrant.self);
    for (size_t i = 0; i < STRETCH_LEADERS; i++) {
        struct stretch_leader holder = stretch->leaders[i];
        if ((amount_order(entrant.self, holder.self) ?: COMPARE(entrant.key, holder.key)) < 0) {
            stretch->leaders[i] = entrant;
            entrant = holder;
        }
    }
}

struct timeline_stretches timeline_stretches_make(const struct selection *selection,
                                                  const struct grouping *grouping, size_t most) {
    const struct profile *profile = selection->profile;
    if (!selection->total.samples || !profile->samples.time)
        return (struct timeline_stretches){0};
    struct grid grid = choose_grid(selection, most < STRETCH_LIMIT ? most : STRETCH_LIMIT);
    if (!time_range_length(grid.bounds))
        return (struct timeline_stretches){0};
    uint64_t role = profile->events.items[selection->event].info.role;
    struct summing summing = {0};
    for (size_t i = 0; i < profile->samples.len; i++) {
        if (!selection_has(selection, i))
            continue;
        uint32_t key = grouping->owner_key
                           ? grouping->owner_key(profile, i)
                           : grouping_leaf_key(grouping, selection, selection_stack(selection, i));
        if (role == ROLE_WAIT || role == ROLE_WALL)
            spread(&summing, selection, &grid, i, key);
        else
            add(&summing, index_at(&grid, profile->samples.time[i]), key,
                profile_sample_amount(profile, i));
    }

    struct timeline_stretches stretches = {.length_ns = grid.length};
    vec_resize(&stretches.all, (size_t)index_at(&grid, grid.bounds.to) + 1);
    for (struct map_entry *cell = NULL; (cell = map_next(&summing.cells, cell));)
        enter_leader(&stretches.all.items[cell->key >> 32],
                     (struct stretch_leader){.key = (uint32_t)cell->key,
                                             .self = summing.sums.items[cell->value]});
    map_free(&summing.cells);
    vec_free(&summing.sums);
    size_t kept = 0;
    for (size_t i = 0; i < stretches.all.len; i++) {
        struct timeline_stretch stretch = stretches.all.items[i];
        stretch.time = stretch_at(&grid, i);
        stretch.selected_ns = time_ranges_overlap(&selection->times, stretch.time);
        if (stretch.selected_ns)
            stretches.all.items[kept++] = stretch;
    }
    stretches.all.len = kept;
    return stretches;
}

void timeline_stretches_free(struct timeline_stretches *stretches) {
    vec_free(&stretches->all);
}
