#include "analysis/waits/waits.h"

#include "analysis/waits/history.h"
#include "base/clock.h"
#include "base/text.h"

#define SHORTEST_TELLING_RUN (100 * MILLISECOND)
#define POOL_WAITING_SHARE 0.9 /* of its threads' lives */
#define POOL_OTHERS_SHARE 0.25 /* of one such life, for which other threads run or contend */

enum {
    POOL_THREADS = 3,
    POOL_WAITS_EACH = 2,
};

const char *const wait_kind_names[WAIT_KINDS] = {"lock", "io", "sleep", "preempted", "other"};

struct finder {
    struct waits_found *found;
    struct map thread_numbers, row_threads;
    DICT(uint32_t) row_numbers;
    DICT(bool) row_locks;
};

static void finder_free(struct finder *finder) {
    map_free(&finder->thread_numbers);
    map_free(&finder->row_threads);
    dict_free(&finder->row_numbers);
    dict_free(&finder->row_locks);
}

bool profile_has_waits(const struct profile *profile) {
    return profile_event_with(profile, ROLE_WAIT) < profile->events.len;
}

bool profile_has_spans(const struct profile *profile, enum span_kind kind) {
    vec_for_each (input, &profile->inputs)
        vec_for_each (span, &input->recording->spans)
            if (span->kind == kind)
                return true;
    return false;
}

const char *wait_row_kind_name(const struct wait_row *row) {
    return row->purpose == PURPOSE_BARRIER ? "barrier"
           : row->purpose == PURPOSE_JOIN  ? "join"
                                           : wait_kind_names[row->kind];
}

double profile_unseen_waiting(const struct profile *profile) {
    double wall_ns = 0, runnable_ns = 0;
    vec_for_each (input, &profile->inputs) {
        const struct usage *usage = &input->recording->usage;
        if (!recording_shows_waiting(input->recording) || usage->paused_ns > usage->duration_ns ||
            !usage->polled_running_ns)
            return 0;
        wall_ns += (double)(usage->duration_ns - usage->paused_ns);
        /* The threads that were not polled are taken to have queued as much as those that were. */
        double queued = (double)usage->polled_queued_ns / (double)usage->polled_running_ns;
        runnable_ns += ((double)usage->cpu_ns + (double)usage->own_ns) * (1 + queued);
    }
    if (profile_has_waits(profile) || wall_ns < SHORTEST_TELLING_RUN || runnable_ns <= 0 ||
        runnable_ns >= wall_ns / 2)
        return 0;
    return 1 - runnable_ns / wall_ns;
}

/* Locks that have names get a row each. Those that have only addresses may be thousands. */
static uint32_t row_number(struct finder *finder, const struct wait_row *row) {
    const char *lock = strstr(row->lock, "0x") ? "" : row->lock;
    bool added;
    uint32_t *number =
        dict_insert(&finder->row_numbers, &added, key_text(row->name), key_text(row->module),
                    key_text(lock), key_text(wait_row_kind_name(row)), KEY_NUMBERS(row->is_idle));
    if (added) {
        vec_push(&finder->found->rows, *row);
        *number = vec_last(&finder->found->rows)->number = (uint32_t)finder->found->rows.len - 1;
    }
    return *number;
}

static struct wait_stack *stack_seen(struct finder *finder, size_t sample) {
    const struct profile *profile = finder->found->selection->profile;
    uint32_t stack = profile->samples.stack[sample];
    bool added;
    struct map_entry *entry = map_insert(&finder->found->stack_numbers, stack, &added);
    if (added) {
        entry->value = finder->found->stacks.len;
        const struct lock_info *lock = profile_sample_lock(profile, sample);
        const struct wait_row *row = history_row(finder->found->history, stack, lock);
        vec_push(&finder->found->stacks,
                 (struct wait_stack){
                     .row = *row, .in_row = row_number(finder, row), .stack = stack, .lock = lock});
    }
    return &finder->found->stacks.items[entry->value];
}

static struct wall_split *split_of(struct finder *finder, uint32_t thread) {
    bool added;
    struct map_entry *entry = map_insert(&finder->thread_numbers, thread, &added);
    if (added) {
        entry->value = finder->found->threads.len;
        vec_push(&finder->found->threads, (struct wall_split){thread});
    }
    return &finder->found->threads.items[entry->value];
}

static void add_wall_time(struct finder *finder, size_t sample, uint64_t ns) {
    const struct profile *profile = finder->found->selection->profile;
    uint32_t thread = profile->threads.items[profile->samples.thread[sample]].latest;
    struct wall_split *split = split_of(finder, thread);
    split->wall_ns += ns;
    struct wait_leaf leaf;
    if (!wait_leaf_of(profile, profile->samples.stack[sample], &leaf) ||
        leaf.cause == CAUSE_UNSAMPLED) {
        split->running_ns += ns;
        return;
    }
    if (leaf.cause == CAUSE_LOST) {
        split->lost_ns += ns;
        return;
    }
    struct wait_stack *seen = stack_seen(finder, sample);
    struct wait_row *row = &finder->found->rows.items[seen->in_row];
    *(row->is_idle ? &split->idle_ns : &split->kind_ns[row->kind]) += ns;
    seen->row.heaviest_ns = seen->row.wait_ns += ns;
    seen->row.estimated_ns += leaf.is_estimated ? ns : 0;
    row->wait_ns += ns;
    row->estimated_ns += leaf.is_estimated ? ns : 0;
    bool added;
    map_insert(&finder->row_threads, map_pair(seen->in_row, thread), &added)->value += ns;
    row->threads += added;
}

static void add_samples(struct finder *finder) {
    struct selection wall = *finder->found->selection, counts = wall;
    const struct profile *profile = wall.profile;
    wall.event = (uint8_t)profile_event_with(profile, ROLE_WALL);
    counts.event = (uint8_t)profile_event_with(profile, ROLE_WAIT_COUNT);
    for (size_t i = 0; i < profile->samples.len; i++) {
        if (selection_has(&wall, i)) {
            add_wall_time(finder, i, selection_amount(&wall, i).weight);
        } else if (selection_has(&counts, i)) {
            struct wait_stack *seen = stack_seen(finder, i);
            seen->row.count += profile_sample_weight(profile, i);
            finder->found->rows.items[seen->in_row].count += profile_sample_weight(profile, i);
        }
    }
}

/* `lengths` are in order. The row's other waits were summed, and are short. */
static uint64_t percentile(const struct wait_row *row, const u64_vec *lengths, uint64_t single_ns,
                           uint64_t percent) {
    uint64_t summed = row->count > lengths->len ? row->count - lengths->len : 0;
    uint64_t mean_ns = summed && row->wait_ns > single_ns ? (row->wait_ns - single_ns) / summed : 0;
    uint64_t rank = (uint64_t)((double)(lengths->len + summed - 1) * (double)percent / 100 + 0.5);
    size_t shorter = 0;
    while (shorter < lengths->len && lengths->items[shorter] < mean_ns)
        shorter++;
    if (rank < shorter)
        return lengths->items[rank];
    return rank - shorter < summed || rank - summed >= lengths->len ? mean_ns
                                                                    : lengths->items[rank - summed];
}

static void add_percentiles(struct waits_found *found) {
    AUTO_FREE u64_vec *lengths = memory_new(found->rows.len + 1, sizeof *lengths);
    vec_for_each (lane, &found->history->lanes) {
        vec_for_each (wait, &lane->waits) {
            const struct wait_stack *seen = waits_stack(found, wait->stack);
            if (seen && wait_is_selected(found->selection, wait))
                vec_push(&lengths[seen->in_row],
                         time_ranges_overlap(&found->selection->times, wait_range(wait)));
        }
    }
    vec_for_each (row, &found->rows) {
        u64_vec *own = &lengths[row->number];
        uint64_t single_ns = 0;
        vec_sort(own, compare_u64);
        vec_for_each (ns, own)
            single_ns += *ns;
        if (found->history->has_waits && (own->len || row->count)) {
            row->p50_ns = percentile(row, own, single_ns, 50);
            row->p99_ns = percentile(row, own, single_ns, 99);
            row->max_ns = percentile(row, own, single_ns, 100);
        }
        vec_free(own);
    }
}

static void describe_rows(struct finder *finder) {
    vec_for_each (seen, &finder->found->stacks) {
        struct wait_row *row = &finder->found->rows.items[seen->in_row];
        bool is_new = false;
        if (*seen->row.lock)
            dict_insert(&finder->row_locks, &is_new, key_text(seen->row.lock),
                        KEY_NUMBERS(seen->in_row));
        row->locks += is_new;
        if (seen->row.heaviest_ns <= row->heaviest_ns)
            continue;
        row->heaviest_ns = seen->row.heaviest_ns;
        row->file = seen->row.file;
        row->line = seen->row.line;
        row->call = seen->row.call;
        row->lock = seen->row.lock;
        memcpy(row->callers, seen->row.callers, sizeof row->callers);
    }
}

static uint64_t working_ns(const struct wall_split *split) {
    return split->running_ns + split->kind_ns[WAIT_PREEMPTED] + split->kind_ns[WAIT_LOCK];
}

/* A sleeper wakes to look for work. A thread that keeps returning from a read has some. */
static bool may_be_pool(const struct wait_row *row) {
    bool awaits_message = row->kind == WAIT_IO
                              ? strstr(row->call, "read") || strstr(row->call, "recv")
                              : row->kind == WAIT_LOCK && strstr(row->call, "sem_");
    return !row->is_idle && row->threads >= POOL_THREADS &&
           (row->kind == WAIT_SLEEP ||
            (awaits_message && row->count <= POOL_WAITS_EACH * row->threads));
}

static uint64_t ns_in_row(const struct finder *finder, uint32_t number, uint32_t thread) {
    const struct map_entry *entry = map_find(&finder->row_threads, map_pair(number, thread));
    return entry ? entry->value : 0;
}

/* Several threads that do nothing but wait in one place. Adds them to `members`. */
static bool is_pool(const struct finder *finder, uint32_t number, struct map *members) {
    const struct wait_row *row = &finder->found->rows.items[number];
    if (!may_be_pool(row))
        return false;
    double lives_ns = 0;
    vec_for_each (split, &finder->found->threads)
        lives_ns += ns_in_row(finder, number, split->thread) ? (double)split->wall_ns : 0;
    if ((double)row->wait_ns < POOL_WAITING_SHARE * lives_ns)
        return false;
    vec_for_each (split, &finder->found->threads)
        if (ns_in_row(finder, number, split->thread))
            map_insert(members, split->thread, NULL);
    return true;
}

/* A pool is idle only while other threads work. Otherwise its waits are where the time goes. */
static void set_pools_apart(struct finder *finder) {
    struct waits_found *found = finder->found;
    AUTO(map_free) struct map members = {0};
    AUTO_VEC u32_vec pools = {0};
    for (uint32_t number = 0; number < found->rows.len; number++)
        if (is_pool(finder, number, &members))
            vec_push(&pools, number);
    double others_ns = 0;
    vec_for_each (split, &found->threads)
        others_ns += map_find(&members, split->thread) ? 0 : (double)working_ns(split);
    vec_for_each (number, &pools) {
        struct wait_row *row = &found->rows.items[*number];
        row->is_idle = others_ns * (double)row->threads >= POOL_OTHERS_SHARE * (double)row->wait_ns;
        vec_for_each (split, &found->threads) {
            uint64_t ns = row->is_idle ? ns_in_row(finder, *number, split->thread) : 0;
            split->kind_ns[row->kind] -= ns;
            split->idle_ns += ns;
        }
    }
    vec_for_each (seen, &found->stacks)
        seen->row.is_idle = found->rows.items[seen->in_row].is_idle;
}

static void sum_threads(struct waits_found *found) {
    struct wall_split *total = &found->total;
    vec_for_each (split, &found->threads) {
        total->wall_ns += split->wall_ns;
        total->running_ns += split->running_ns;
        total->idle_ns += split->idle_ns;
        total->lost_ns += split->lost_ns;
        for (size_t kind = 0; kind < WAIT_KINDS; kind++)
            total->kind_ns[kind] += split->kind_ns[kind];
    }
}

static struct concurrency find_concurrency(const struct selection *selection) {
    struct concurrency result = {0};
    double all = 0;
    vec_for_each (input, &selection->profile->inputs) {
        const struct wait_totals *totals = &input->recording->wait_totals;
        for (size_t threads = 0; threads < totals->running_ns.len; threads++) {
            double ns = (double)totals->running_ns.items[threads];
            all += ns;
            result.mean_running += ns * (double)threads;
            if (ns > 0 && threads > result.most_running)
                result.most_running = threads;
        }
        const u64_vec *runnable = &totals->runnable_ns;
        result.stalled_share += runnable->len > 0 ? (double)runnable->items[0] : 0;
        result.serial_share += runnable->len > 1 ? (double)runnable->items[1] : 0;
        result.wake_delay_ns += totals->wake_delay_ns;
    }
    if (selection->filtered || all <= 0)
        return (struct concurrency){0};
    result.is_known = true;
    result.mean_running /= all;
    result.serial_share /= all;
    result.stalled_share /= all;
    return result;
}

static int compare_rows(const void *a, const void *b) {
    const struct wait_row *first = a, *second = b;
    if (first->is_idle != second->is_idle)
        return COMPARE(first->is_idle, second->is_idle);
    return first->wait_ns != second->wait_ns ? COMPARE(second->wait_ns, first->wait_ns)
                                             : strcmp(first->name, second->name);
}

static int compare_threads(const void *a, const void *b) {
    const struct wall_split *first = a, *second = b;
    int order = COMPARE(wall_split_held_up(second), wall_split_held_up(first));
    return order ? order : COMPARE(first->thread, second->thread);
}

void waits_find(const struct selection *selection, struct waits_found *found) {
    *found = (struct waits_found){.selection = selection,
                                  .history = history_new(selection),
                                  .concurrency = find_concurrency(selection)};
    AUTO(finder_free) struct finder finder = {.found = found};
    add_samples(&finder);
    describe_rows(&finder);
    add_percentiles(found);
    set_pools_apart(&finder);
    sum_threads(found);
    vec_sort(&found->rows, compare_rows);
    vec_sort(&found->threads, compare_threads);
}

void waits_found_free(struct waits_found *found) {
    history_free(TAKE(found->history));
    vec_free(&found->rows);
    vec_free(&found->threads);
    vec_free(&found->stacks);
    map_free(&found->stack_numbers);
}
