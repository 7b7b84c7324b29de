#include "analysis/waits/critical_path.h"

#include "analysis/waits/part_group.h"
#include "profile/activity.h"

#include <sys/param.h>

#define SAME_END 0.01 /* of the run: the threads of a process that exits end at about one time */

enum {
    MOST_LANES_TO_SEARCH = 1024 /* for the one that a spinning thread waits for */
};

/* When it was last not blocked, up to `time`. */
static uint64_t last_active(const struct past_thread *lane, uint64_t time) {
    time = MIN(time, lane->life.to);
    size_t at = time ? lane_wait_after(lane, time - 1) : lane->waits.len;
    bool is_blocked = at < lane->waits.len && lane->waits.items[at].from < time &&
                      wait_is_blocked(&lane->waits.items[at]);
    return is_blocked ? lane->waits.items[at].from : time;
}

uint32_t critical_path_last_lane(const struct history *history, const struct selection *selection) {
    struct time_range bounds = selection_time_bounds(selection);
    uint32_t best = NO_LANE, first = NO_LANE;
    uint64_t best_time = 0;
    for (uint32_t i = 0; i < history->lanes.len; i++) {
        const struct past_thread *lane = &history->lanes.items[i];
        if (!time_range_length(time_range_within(lane->life, bounds)) ||
            (selection->thread_passes && !selection->thread_passes[lane->thread]))
            continue;
        uint64_t time = last_active(lane, bounds.to);
        first = first == NO_LANE ? i : first;
        if (best == NO_LANE || time > best_time) {
            best = i;
            best_time = time;
        }
    }
    if (best == NO_LANE)
        return NO_LANE;
    /* A command is over when its first thread is, and any others are only torn down after it. */
    const struct past_thread *main = &history->lanes.items[first];
    bool is_command =
        history->profile->inputs.items[main->input].recording->run.target_kind == TARGET_COMMAND;
    double lead = (double)(best_time - last_active(main, bounds.to));
    return is_command && main->life.to <= bounds.to &&
                   lead <= SAME_END * (double)time_range_length(bounds)
               ? first
               : best;
}

struct tracer {
    struct history *history;
    const struct selection *selection;
    struct critical_path *path;
    struct time_use use;
    uint64_t *lane_ns;
    uint8_t *activities; /* by stack, or NULL if nothing spins */
    size_t *searched;    /* by lane: so many of its last samples lead to no other lane */
};

static void add_stretch(struct tracer *tracer, uint32_t lane, struct time_range range) {
    const time_range_vec *times = &tracer->selection->times;
    tracer->lane_ns[lane] += time_range_length(range) ? time_ranges_overlap(times, range) : 0;
    if (!times->len)
        time_use_add(&tracer->use, lane, range, 1);
    vec_for_each (chosen, times)
        time_use_add(&tracer->use, lane, time_range_within(range, *chosen), 1);
}

static bool may_have_waker(const struct history *history, const struct past_wait *wait) {
    return wait->basis == WAKER_UNKNOWN && wait_is_blocked(wait) &&
           wait->row->cause != CAUSE_SLEEP && history->lanes.len > 1 &&
           (wait->row->is_idle || wait->row->kind != WAIT_IO);
}

/* A new thread's first wait is for a CPU, from the moment that its parent made it. */
static uint64_t handover_time(const struct past_wait *wait) {
    return wait_is_blocked(wait) ? wait->woken : wait->from;
}

/* The lane's last wait before `until` that leads to another, or NULL. */
static const struct past_wait *last_handover(struct tracer *tracer, const struct past_thread *lane,
                                             struct time_range range) {
    for (size_t i = range.to ? vec_upper_bound(&lane->waits, from, range.to - 1) : 0; i--;) {
        const struct past_wait *wait = &lane->waits.items[i];
        if (wait->to <= range.from)
            break;
        if (wait->waker != NO_LANE && !wait->is_summed &&
            tracer->history->lanes.items[wait->waker].life.from <
                MIN(handover_time(wait), range.to))
            return wait;
        if (may_have_waker(tracer->history, wait))
            tracer->path->unfollowed_ns +=
                time_range_length(time_range_within(wait_range(wait), range));
    }
    return NULL;
}

static bool spins(const struct tracer *tracer, const struct past_sample *sample) {
    return tracer->activities && tracer->activities[sample->stack] != ACTIVITY_WORK;
}

/* The other lane that was last seen working at `time`, and has not blocked since; or NO_LANE. */
static uint32_t lane_at_work(const struct tracer *tracer, uint32_t spinner, uint64_t time) {
    const struct history *history = tracer->history;
    uint32_t best = NO_LANE;
    uint64_t best_time = 0;
    for (uint32_t i = 0; i < history->lanes.len; i++) {
        const struct past_thread *lane = &history->lanes.items[i];
        size_t count = vec_upper_bound(&lane->samples, time, time);
        const struct past_sample *last = count ? &lane->samples.items[count - 1] : NULL;
        if (i != spinner && last && last->time > best_time && !spins(tracer, last) &&
            lane->input == history->lanes.items[spinner].input && last_active(lane, time) == time) {
            best = i;
            best_time = last->time;
        }
    }
    return best;
}

struct spin {
    uint64_t end;
    uint32_t awaited; /* a lane, or NO_LANE if there is no such spin */
};

/* The lane's last spin within the range that took two samples or more, while another worked. The
 * ranges that it is asked about must come ever earlier. */
static struct spin last_spin(struct tracer *tracer, uint32_t number, struct time_range range) {
    const past_sample_vec *samples = &tracer->history->lanes.items[number].samples;
    if (!tracer->activities || tracer->history->lanes.len > MOST_LANES_TO_SEARCH)
        return (struct spin){.awaited = NO_LANE};
    for (size_t *searched = &tracer->searched[number]; *searched + 1 < samples->len; ++*searched) {
        const struct past_sample *sample = &samples->items[samples->len - 1 - *searched];
        if (sample->time <= range.from)
            break;
        uint32_t awaited =
            sample->time < range.to && spins(tracer, sample) && spins(tracer, sample - 1)
                ? lane_at_work(tracer, number, sample->time)
                : NO_LANE;
        if (awaited != NO_LANE)
            return (struct spin){.end = sample->time, .awaited = awaited};
    }
    return (struct spin){.awaited = NO_LANE};
}

static void trace(struct tracer *tracer, uint32_t number, struct time_range range) {
    const struct history *history = tracer->history;
    /* Wakers that were guessed can lead in a circle, in which no time passes. */
    for (size_t stalls = 0; time_range_length(range);) {
        const struct past_thread *lane = &history->lanes.items[number];
        struct spin spin = last_spin(tracer, number, range);
        struct time_range since_spin = {MAX(range.from, spin.end), range.to};
        const struct past_wait *wait = last_handover(tracer, lane, since_spin);
        if (!wait && spin.awaited != NO_LANE) {
            add_stretch(tracer, number, since_spin);
            range.to = spin.end;
            number = spin.awaited;
            tracer->path->handovers++;
            tracer->path->guessed_handovers++;
            continue;
        }
        if (!wait) {
            add_stretch(tracer, number, range);
            return;
        }
        /* A thread wakes those who join it only after its last record. */
        uint64_t time =
            MIN(MIN(handover_time(wait), range.to), history->lanes.items[wait->waker].life.to);
        stalls = time < range.to ? 0 : stalls + 1;
        bool stays = time < wait->from || stalls > history->lanes.len;
        time = MAX(stays ? wait->from : time, range.from);
        add_stretch(tracer, number, (struct time_range){time, range.to});
        range.to = time;
        if (stays)
            continue;
        number = wait->waker;
        tracer->path->handovers++;
        tracer->path->guessed_handovers += wait->basis == WAKER_GUESSED;
    }
}

/* By function: the sampled time within the selection, without spinning. */
static void sum_cpu_time(const struct tracer *tracer, uint32_t input, struct map *sums) {
    struct history *history = tracer->history;
    struct critical_path *path = tracer->path;
    vec_for_each (lane, &history->lanes) {
        for (size_t i = 0; lane->input == input && i < lane->samples.len; i++) {
            const struct past_sample *sample = &lane->samples.items[i];
            if (!time_ranges_have(&tracer->selection->times, sample->time) || spins(tracer, sample))
                continue;
            const struct wait_row *row = history_place(history, sample->stack);
            double sum = (double)(map_insert(sums, row->function, NULL)->value += sample->ns);
            path->cpu_ns += (double)sample->ns;
            if (sum > path->hottest_cpu_ns) {
                path->hottest_cpu_ns = sum;
                path->hottest = *row;
            }
        }
    }
}

static int longer_row_first(const void *a, const void *b) {
    const struct path_row *one = a, *other = b;
    return COMPARE(other->ns, one->ns) ?: strcmp(one->place.name, other->place.name);
}

static int longer_thread_first(const void *a, const void *b) {
    const struct path_thread *one = a, *other = b;
    return COMPARE(other->ns, one->ns) ?: COMPARE(one->lane, other->lane);
}

static void add_rows(struct tracer *tracer, const struct map *cpu_ns) {
    struct critical_path *path = tracer->path;
    const bool *passes = tracer->selection->stack_passes;
    AUTO(map_free) struct map numbers = {0};
    AUTO_VEC VEC(struct part_group) groups = {0}; /* by row */
    vec_for_each (part, &tracer->use.parts) {
        if (passes && !passes[part->stack])
            continue;
        struct wait_row place = time_part_place(tracer->history, part);
        bool added;
        struct map_entry *entry = map_insert(
            &numbers, map_pair(part->stack == STACK_NOT_SAMPLED, place.function), &added);
        if (added) {
            const struct map_entry *cpu =
                place.function == NO_FUNCTION ? NULL : map_find(cpu_ns, place.function);
            entry->value = path->rows.len;
            vec_push(&path->rows, (struct path_row){.place = place,
                                                    .lane = part->lane,
                                                    .cpu_ns = cpu ? (double)cpu->value : 0,
                                                    .bounds = part->bounds});
            vec_resize(&groups, path->rows.len);
        }
        part_group_add(&groups.items[entry->value], part);
        struct path_row *row = &path->rows.items[entry->value];
        row->ns += part->ns;
        row->state_ns[part->state] += part->ns;
        row->bounds.from = MIN(row->bounds.from, part->bounds.from);
        row->bounds.to = MAX(row->bounds.to, part->bounds.to);
        path->state_ns[part->state] += part->ns;
        if (path->cpu_ns > 0 && place.function == path->hottest.function)
            path->hottest_path_ns += part->ns;
    }
    for (size_t i = 0; i < groups.len; i++)
        path->rows.items[i].state =
            time_part_state(tracer->history, part_group_typical(&groups.items[i]));
    vec_sort(&path->rows, longer_row_first);
}

void critical_path_find(struct history *history, const struct selection *selection,
                        struct critical_path *path) {
    *path = (struct critical_path){0};
    uint32_t last = critical_path_last_lane(history, selection);
    if (last == NO_LANE)
        return;
    AUTO_FREE uint64_t *lane_ns = memory_new(history->lanes.len, sizeof *lane_ns);
    AUTO_FREE size_t *searched = memory_new(history->lanes.len, sizeof *searched);
    AUTO(team_places_free) struct team_places places = {.profile = history->profile};
    AUTO_FREE uint8_t *activities =
        profile_may_be_parallel(history->profile) ? stack_activities(&places) : NULL;
    struct tracer tracer = {.history = history,
                            .selection = selection,
                            .path = path,
                            .use = {.history = history, .storm_rule = STORMS_FOLLOWED},
                            .lane_ns = lane_ns,
                            .activities = activities,
                            .searched = searched};
    const struct past_thread *lane = &history->lanes.items[last];
    struct time_range range = selection_time_bounds(selection);
    range.to = MIN(range.to, lane->life.to);
    trace(&tracer, last, range);
    time_use_finish(&tracer.use);
    path->summed_ns = (uint64_t)tracer.use.summed_ns;
    const struct input *input = &history->profile->inputs.items[lane->input];
    path->elapsed_ns = input_length(input, &selection->times);
    path->has_natural_end = !selection->filtered && recording_ends_with_command(input->recording);

    AUTO(map_free) struct map cpu_ns = {0};
    sum_cpu_time(&tracer, lane->input, &cpu_ns);
    add_rows(&tracer, &cpu_ns);
    time_use_free(&tracer.use);
    for (uint32_t i = 0; i < history->lanes.len; i++)
        if (lane_ns[i])
            vec_push(&path->threads, (struct path_thread){.lane = i, .ns = lane_ns[i]});
    vec_sort(&path->threads, longer_thread_first);
}

void critical_path_free(struct critical_path *path) {
    vec_free(&path->rows);
    vec_free(&path->threads);
}
