#include "analysis/waits/locks.h"

#include "analysis/waits/gain.h"
#include "analysis/waits/part_group.h"
#include "analysis/waits/peers.h"
#include "base/clock.h"
#include "base/file.h"
#include "profile/own_code.h"
#include "symbols/names/bare_name.h"

#include <math.h>
#include <sys/param.h>

#define LONG_HOLD (5 * MILLISECOND) /* enough samples show what all its work was for */
#define AS_PECULIAR                                                                                \
    0.67 /* a function will do, if it goes with the lock nearly as its callers do                  \
          */
#define MOSTLY_SINGLE                                                                              \
    0.9 /* of a lock's time: the rest may be in sums, and it is still replayed                     \
         */

enum {
    PATH_LENGTH = 4,    /* of the program's functions, from the innermost, that may name a holder */
    LONGEST_QUEUE = 32, /* of waiters that woke one another, which is followed to the holder */
    ROWS_WITH_GAIN = 8,
};

typedef VEC(const struct past_wait *) wait_list;

struct lock_finder {
    const struct waits_found *waits;
    struct history *history;
    const struct selection *selection;
    struct locks *locks;
    uint8_t *ranks;            /* by function; see profile/own_code.h */
    struct map sites;          /* by the address of a struct lock_info: its allocation's stack */
    struct map rows_by_stack;  /* 1 + the index of the row, before they are sorted */
    VEC(wait_list) lock_waits; /* by that index */
    DICT(double) path_ns;      /* all time in a path of functions but waits for locks */
};

static void lock_finder_free(struct lock_finder *finder) {
    free(finder->ranks);
    map_free(&finder->sites);
    map_free(&finder->rows_by_stack);
    vec_for_each (list, &finder->lock_waits)
        vec_free(list);
    vec_free(&finder->lock_waits);
    dict_free(&finder->path_ns);
}

static const char *function_name(const struct profile *profile, const struct place *place) {
    return profile_string(profile, profile->functions.items[place->function].name);
}

static const uint8_t *ranks_of(struct lock_finder *finder) {
    return finder->ranks ? finder->ranks : (finder->ranks = code_ranks(finder->history->profile));
}

static const char *site_of(struct lock_finder *finder, const struct lock_info *lock) {
    const struct profile *profile = finder->history->profile;
    const struct map_entry *stack = map_find(&finder->sites, (uintptr_t)lock);
    if (!stack)
        return "";
    const struct place *place =
        own_place_of(profile, ranks_of(finder), (uint32_t)stack->value).place;
    AUTO_FREE char *name = bare_name(function_name(profile, place));
    AUTO_FREE char *site =
        place->line ? string_format("%s (%s:%u)", name,
                                    path_base(profile_string(profile, place->file)), place->line)
                    : string_copy(name);
    return arena_string(&finder->locks->arena, site);
}

/* Locks that cannot be told apart are at least kept apart by the function that takes them. */
static const char *name_of(struct lock_finder *finder, const struct wait_row *row,
                           const char *site) {
    AUTO_FREE char *taker = bare_name(row->taker), *call = bare_name(row->call);
    bool is_class = row->is_lock_a_class || !*row->lock;
    AUTO_FREE char *name =
        is_class ? string_format("%s in %s",
                                 *row->lock ? row->lock
                                 : *call    ? call
                                            : "a lock",
                                 taker)
        : *site
            ? string_format("%s from %s", strstr(row->lock, "0x") ? "heap block" : row->lock, site)
            : string_copy(row->lock);
    return arena_string(&finder->locks->arena, name);
}

static void add_waiter(struct lock_row *row, const struct wait_row *place) {
    struct lock_waiter *waiter = NULL;
    vec_for_each (known, &row->waiters)
        waiter = known->name == place->taker ? known : waiter;
    if (!waiter) {
        vec_push(&row->waiters, (struct lock_waiter){.place = *place, .name = place->taker});
        return;
    }
    struct wait_row sum = place->heaviest_ns > waiter->place.heaviest_ns ? *place : waiter->place;
    sum.wait_ns = waiter->place.wait_ns + place->wait_ns;
    sum.count = waiter->place.count + place->count;
    waiter->place = sum;
}

static void add_rows(struct lock_finder *finder) {
    AUTO(dict_free) DICT(uint32_t) numbers = {0};
    AUTO(dict_free) DICT(bool) instances = {0};
    const struct wall_split *total = &finder->waits->total;
    vec_for_each (seen, &finder->waits->stacks) {
        if (seen->row.kind != WAIT_LOCK || seen->row.is_idle || !seen->row.wait_ns)
            continue;
        const struct lock_info *lock = seen->row.is_lock_a_class ? NULL : seen->lock;
        const char *site = lock ? site_of(finder, lock) : "",
                   *name = name_of(finder, &seen->row, site);
        bool added;
        uint32_t *number = dict_insert(&numbers, &added, key_text(name));
        if (added) {
            *number = (uint32_t)finder->locks->rows.len;
            vec_push(&finder->locks->rows,
                     (struct lock_row){.name = name, .site = site, .gain = NAN});
        }
        struct lock_row *row = &finder->locks->rows.items[*number];
        row->is_of_runtime |= lock && lock->is_of_runtime;
        row->wait_ns += seen->row.wait_ns;
        row->share = (double)row->wait_ns /
                     (double)(total->wall_ns - total->idle_ns - total->kind_ns[WAIT_SLEEP]);
        row->estimated_ns += seen->row.estimated_ns;
        row->count += seen->row.count;
        add_waiter(row, &seen->row);
        map_insert(&finder->rows_by_stack, seen->stack, NULL)->value = 1 + *number;
        if (lock)
            dict_insert(
                &instances, &added,
                KEY_NUMBERS(*number, lock_is_shared(lock) ? 0 : lock->process, lock->address / 8));
        row->instances += lock && added;
    }
}

/* 1 + its index, or 0. */
static uint32_t row_of_stack(const struct lock_finder *finder, uint32_t stack) {
    const struct map_entry *entry = map_find(&finder->rows_by_stack, stack);
    return entry ? (uint32_t)entry->value : 0;
}

static void add_waits(struct lock_finder *finder) {
    AUTO(map_free) struct map threads = {0};
    struct lock_row *rows = finder->locks->rows.items;
    vec_resize(&finder->lock_waits, finder->locks->rows.len);
    vec_for_each (lane, &finder->history->lanes) {
        vec_for_each (wait, &lane->waits) {
            uint32_t number = row_of_stack(finder, wait->stack);
            if (!number--)
                continue;
            vec_push(&finder->lock_waits.items[number], wait);
            if (!wait_is_selected(finder->selection, wait))
                continue;
            bool added;
            map_insert(&threads, map_pair(number, wait->lane), &added);
            rows[number].threads += added;
            const time_range_vec *times = &finder->selection->times;
            uint64_t ns = time_ranges_overlap(times, wait_range(wait));
            rows[number].handover_ns +=
                time_ranges_overlap(times, (struct time_range){wait->woken, wait->to});
            if (ns > rows[number].max_ns) {
                rows[number].max_ns = ns;
                rows[number].longest = wait;
            }
        }
    }
}

/* The waiting that the holders of one row's locks caused. */
struct blame {
    struct lock_finder *finder;
    uint32_t number; /* 1 + the index of the row */
    struct lock_row *row;
    struct time_use use;
};

/* A long hold whose work is spread over many functions is put down to the one that calls them. */
static void blame_for_hold(struct blame *blame, uint32_t lane, struct time_range range,
                           double waiters) {
    if (time_range_length(range) < LONG_HOLD) {
        time_use_add(&blame->use, lane, range, waiters);
        return;
    }
    struct history *history = blame->finder->history;
    AUTO(time_use_free)
    struct time_use hold = {.history = history, .storm_rule = blame->use.storm_rule};
    time_use_add(&hold, lane, range, waiters);
    const struct place *common;
    bool has_common = time_use_common_stack(&hold, &common);
    vec_for_each (part, &hold.parts) {
        if (has_common && part->state != PART_BLOCKED &&
            history_place(history, part->stack)->function != common->function)
            part->stack =
                stack_up_to(history->profile, part->stack, common->function) ?: part->stack;
        time_use_add_part(&blame->use, *part);
    }
    blame->use.running_ns += hold.running_ns;
    blame->use.sampled_ns += hold.sampled_ns;
}

static void blame_for_work(struct blame *blame, uint32_t lane, struct time_range range,
                           double waiters) {
    const time_range_vec *times = &blame->finder->selection->times;
    if (!times->len)
        blame_for_hold(blame, lane, range, waiters);
    vec_for_each (chosen, times)
        blame_for_hold(blame, lane, time_range_within(range, *chosen), waiters);
}

/* While the waker of `ended` was waiting for the lock itself, the blame passes to its own waker. */
static void blame_waker(struct blame *blame, const struct past_wait *ended, struct time_range range,
                        double waiters, size_t depth) {
    if (ended->waker == NO_LANE || depth == LONGEST_QUEUE)
        return;
    const struct past_thread *lane = &blame->finder->history->lanes.items[ended->waker];
    for (size_t i = lane_wait_after(lane, range.from);
         i < lane->waits.len && lane->waits.items[i].from < range.to; i++) {
        const struct past_wait *own = &lane->waits.items[i];
        if (row_of_stack(blame->finder, own->stack) != blame->number)
            continue;
        blame_for_work(blame, ended->waker, (struct time_range){range.from, own->from}, waiters);
        struct time_range queued =
            time_range_within((struct time_range){own->from, own->woken}, range);
        if (time_range_length(queued))
            blame_waker(blame, own, queued, waiters, depth + 1);
        range.from = own->to;
    }
    blame_for_work(blame, ended->waker, range, waiters);
}

static void blame_stretch(struct blame *blame, const struct past_wait *ended,
                          struct time_range range, double waiters) {
    if (!time_range_length(range) || waiters <= 0)
        return;
    if (ended->basis == WAKER_GUESSED)
        blame->row->inferred_ns +=
            (double)time_ranges_overlap(&blame->finder->selection->times, range) * waiters;
    blame_waker(blame, ended, range, waiters, 0);
}

struct turn {
    uint64_t time;
    const struct past_wait *wait;
    bool is_end;
};
typedef VEC(struct turn) turn_vec;

static int earlier_turn_first(const void *a, const void *b) {
    const struct turn *one = a, *other = b;
    return COMPARE(one->time, other->time) ?: COMPARE(one->is_end, other->is_end)
                                           ?: COMPARE(one->wait->lane, other->wait->lane);
}

/* The starts and wake-ups of the waits for one lock, from the last to the first. */
static void blame_turns(struct blame *blame, turn_vec *turns) {
    vec_sort(turns, earlier_turn_first);
    const struct past_wait *next_ended = NULL;
    double waiters = 0;
    for (size_t i = turns->len; i-- > 1;) {
        const struct turn *turn = &turns->items[i];
        if (turn->is_end && (turn->wait->waker != NO_LANE || waiters <= 0))
            next_ended = turn->wait;
        if (wait_is_selected(blame->finder->selection, turn->wait))
            waiters += turn->is_end ? 1 : -1;
        if (next_ended)
            blame_stretch(blame, next_ended, (struct time_range){turn[-1].time, turn->time},
                          waiters);
    }
}

static void blame_holders(struct blame *blame, const wait_list *waits) {
    AUTO(dict_free) DICT(turn_vec) by_lock = {0};
    bool has_sums = false;
    vec_for_each (at, waits) {
        const struct past_wait *wait = *at;
        has_sums |= wait->is_summed;
        if (wait->lock && !wait->row->is_lock_a_class && !wait->is_summed) {
            turn_vec *turns = dict_insert(&by_lock, NULL, FUTEX_KEY(blame->finder->history, wait));
            vec_push(turns, (struct turn){.time = wait->from, .wait = wait});
            vec_push(turns, (struct turn){.time = wait->woken, .wait = wait, .is_end = true});
        } else if (wait_is_selected(blame->finder->selection, wait)) {
            blame_stretch(blame, wait, (struct time_range){wait->from, wait->woken}, 1);
        }
    }
    for (turn_vec *turns = NULL; (turns = dict_next(&by_lock, turns));) {
        blame_turns(blame, turns);
        vec_free(turns);
    }
    /* Of summed waits only those were kept in which the holder was sampled, so that each sample
     * stands for its own time. */
    struct time_use *use = &blame->use;
    double left = (double)(blame->row->wait_ns - MIN(blame->row->wait_ns, blame->row->handover_ns));
    vec_for_each (part, &use->parts)
        left -= part->state == PART_RUNNING ? 0 : part->ns;
    if (has_sums)
        use->running_ns = fmax(use->running_ns, fmin(use->sampled_ns, left));
    time_use_finish(use);
}

/* The innermost frames of the program's own, by the functions that hold their code. */
struct own_path {
    const struct place *places[PATH_LENGTH];
    uint64_t functions[PATH_LENGTH];
    size_t length;
};

static struct own_path own_path_of(struct lock_finder *finder, uint32_t stack) {
    const struct profile *profile = finder->history->profile;
    const uint8_t *ranks = ranks_of(finder);
    struct own_path path = {0};
    if (stack_is_root(stack))
        return path;
    struct own_place own = own_place_of(profile, ranks, stack);
    for (stack = own.stack;
         own.rank > RANK_SYSTEM && !stack_is_root(stack) && path.length < PATH_LENGTH;
         stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        const struct place *outermost = NULL;
        for (uint32_t level = 0; level < frame->place_count; level++)
            if (ranks[profile_place(profile, frame, level)->function] == own.rank)
                outermost = profile_place(profile, frame, level);
        if (outermost) {
            path.places[path.length] = outermost;
            path.functions[path.length++] = outermost->function;
        }
    }
    return path;
}

static struct span path_key(const struct own_path *path, size_t length) {
    return key_bytes(path->functions, length * sizeof *path->functions);
}

static void sum_paths(struct lock_finder *finder) {
    const struct profile *profile = finder->history->profile;
    AUTO(selection_free) struct selection all = {0};
    selection_of_numbers(profile, &(struct filter){0},
                         (uint8_t)profile_event_with(profile, ROLE_WALL), &all);
    vec_for_each (entry, &all.stacks) {
        if (row_of_stack(finder, entry->stack))
            continue;
        struct own_path path = own_path_of(finder, entry->stack);
        for (size_t length = 1; length <= path.length; length++)
            *dict_insert(&finder->path_ns, NULL, path_key(&path, length)) +=
                (double)entry->amount.weight;
    }
}

typedef DICT(double) path_sums;

/* The first function of the path whose time goes with the waiting nearly as well as any's. */
static const struct place *holding_place(const struct lock_finder *finder, const path_sums *blamed,
                                         const struct own_path *path) {
    double ratios[PATH_LENGTH], best = 0;
    for (size_t i = 0; i < path->length; i++) {
        const double *all = dict_find(&finder->path_ns, path_key(path, i + 1));
        ratios[i] = all && *all > 0 ? *dict_find(blamed, path_key(path, i + 1)) / *all : 0;
        best = fmax(best, ratios[i]);
    }
    for (size_t i = 0; i < path->length; i++)
        if (ratios[i] >= AS_PECULIAR * best)
            return path->places[i];
    return NULL;
}

static struct lock_holder holder_of(struct lock_finder *finder, const path_sums *blamed,
                                    const struct time_part *part) {
    const struct profile *profile = finder->history->profile;
    struct own_path path = own_path_of(finder, part->stack);
    const struct place *place = holding_place(finder, blamed, &path);
    struct wait_row innermost = time_part_place(finder->history, part);
    struct lock_holder holder = {
        .name = place ? function_name(profile, place) : innermost.name,
        .file = place ? profile_string(profile, place->file) : innermost.file,
        .line = place ? place->line : innermost.line,
        .state = time_part_state(finder->history, part),
        .stack = part->stack,
        .lane = part->lane,
    };
    holder.doing = part->state != PART_BLOCKED && innermost.name != holder.name ? innermost.name
                   : innermost.kind == WAIT_LOCK && *innermost.lock             ? innermost.lock
                                                                                : innermost.call;
    return holder;
}

static int longer_holder_first(const void *a, const void *b) {
    const struct lock_holder *one = a, *other = b;
    return COMPARE(other->wait_ns, one->wait_ns) ?: strcmp(one->name, other->name);
}

static void find_holders(struct lock_finder *finder, uint32_t number) {
    struct lock_row *row = &finder->locks->rows.items[number];
    struct blame blame = {.finder = finder,
                          .number = number + 1,
                          .row = row,
                          .use = {.history = finder->history, .storm_rule = STORMS_AS_RUNNING}};
    blame_holders(&blame, &finder->lock_waits.items[number]);
    if (blame.use.parts.len && !finder->path_ns.len)
        sum_paths(finder);
    AUTO(dict_free) path_sums blamed = {0};
    vec_for_each (part, &blame.use.parts) {
        struct own_path path = own_path_of(finder, part->stack);
        for (size_t length = 1; length <= path.length; length++)
            *dict_insert(&blamed, NULL, path_key(&path, length)) += part->ns;
    }
    AUTO(dict_free) DICT(struct part_group) by_name = {0};
    vec_for_each (part, &blame.use.parts)
        part_group_add(dict_insert(&by_name, NULL, key_text(holder_of(finder, &blamed, part).name)),
                       part);
    for (struct part_group *group = NULL; (group = dict_next(&by_name, group));) {
        struct lock_holder holder = holder_of(finder, &blamed, part_group_typical(group));
        for (size_t state = 0; state < PART_STATES; state++)
            holder.wait_ns += group->ns[state];
        vec_push(&row->holders, holder);
    }
    vec_sort(&row->holders, longer_holder_first);
    time_use_free(&blame.use);
}

static void find_gain(struct lock_finder *finder, uint32_t number) {
    struct lock_row *row = &finder->locks->rows.items[number];
    AUTO(map_free) struct map stacks = {0};
    double single_ns = 0;
    vec_for_each (wait, &finder->lock_waits.items[number]) {
        map_insert(&stacks, (*wait)->stack, NULL);
        single_ns += (double)((*wait)->to - (*wait)->from);
    }
    if (single_ns >= MOSTLY_SINGLE * (double)row->wait_ns)
        row->gain = gain_without(finder->waits, &stacks);
}

static int longer_waiter_first(const void *a, const void *b) {
    const struct lock_waiter *one = a, *other = b;
    return COMPARE(other->place.wait_ns, one->place.wait_ns) ?: strcmp(one->name, other->name);
}

static int longer_row_first(const void *a, const void *b) {
    const struct lock_row *one = a, *other = b;
    return COMPARE(other->wait_ns, one->wait_ns) ?: strcmp(one->name, other->name);
}

static int longer_number_first(const void *a, const void *b, void *rows) {
    return longer_row_first((struct lock_row *)rows + *(const uint32_t *)a,
                            (struct lock_row *)rows + *(const uint32_t *)b);
}

void locks_find(const struct waits_found *waits, size_t detailed, struct locks *locks) {
    *locks = (struct locks){0};
    AUTO(lock_finder_free)
    struct lock_finder finder = {
        .waits = waits, .history = waits->history, .selection = waits->selection, .locks = locks};
    vec_for_each (input, &finder.history->profile->inputs)
        vec_for_each (span, &input->recording->spans)
            if (span->kind == SPAN_LOCK_BLOCK && !stack_is_root(span->stack))
                map_insert(&finder.sites, (uintptr_t)recording_lock(input->recording, span->labels),
                           NULL)
                    ->value = span->stack;
    add_rows(&finder);
    if (!locks->rows.len)
        return;
    add_waits(&finder);
    AUTO_VEC u32_vec order = {0};
    for (uint32_t i = 0; i < locks->rows.len; i++) {
        vec_push(&order, i);
        vec_sort(&locks->rows.items[i].waiters, longer_waiter_first);
    }
    qsort_r(order.items, order.len, sizeof *order.items, longer_number_first, locks->rows.items);
    for (size_t i = 0; i < MIN(order.len, detailed); i++) {
        find_holders(&finder, order.items[i]);
        if (i < ROWS_WITH_GAIN)
            find_gain(&finder, order.items[i]);
    }
    vec_sort(&locks->rows, longer_row_first);
}

void locks_free(struct locks *locks) {
    vec_for_each (row, &locks->rows) {
        vec_free(&row->waiters);
        vec_free(&row->holders);
    }
    vec_free(&locks->rows);
    arena_free(&locks->arena);
}
