#include "analysis/waits/history.h"

#include "analysis/waits/peers.h"
#include "analysis/waits/wakers.h"

#include <sys/param.h>

struct wait_row *history_row(struct history *history, uint32_t stack,
                             const struct lock_info *lock) {
    struct wait_row *row = map_pointer(&history->rows, stack);
    if (!row) {
        row = arena_new(&history->reader.arena, sizeof *row);
        *row = wait_row_of_stack(&history->reader, stack, lock);
        map_insert(&history->rows, stack, NULL)->pointer = row;
    }
    return row;
}

static bool *find_helpers(const struct profile *profile) {
    bool *is_helper = memory_new(profile->functions.len + 1, sizeof *is_helper);
    AUTO_FREE uint32_t *hosts =
        memory_new(profile->functions.len + 1, sizeof *hosts); /* 1 + it, or 0 */
    vec_for_each (frame, &profile->frames) {
        uint32_t host = 1 + profile_place(profile, frame, frame->place_count - 1)->function;
        for (uint32_t level = 0; level + 1 < frame->place_count; level++) {
            uint32_t function = profile_place(profile, frame, level)->function;
            is_helper[function] |= hosts[function] && hosts[function] != host;
            hosts[function] = host;
        }
    }
    return is_helper;
}

const struct wait_row *history_place(struct history *history, uint32_t stack) {
    struct wait_row *place = map_pointer(&history->places, stack);
    if (place)
        return place;
    if (!history->is_helper)
        history->is_helper = find_helpers(history->profile);
    place = history_row(history, stack, NULL);
    if (place->function != NO_FUNCTION && history->is_helper[place->function]) {
        place = memcpy(arena_new(&history->reader.arena, sizeof *place), place, sizeof *place);
        wait_row_pass_over(&history->reader, stack, history->is_helper, place);
    }
    return map_insert(&history->places, stack, NULL)->pointer = place;
}

bool wait_is_selected(const struct selection *selection, const struct past_wait *wait) {
    return (!selection->thread_passes || selection->thread_passes[wait->thread]) &&
           (!selection->stack_passes || selection->stack_passes[wait->stack]) &&
           time_ranges_overlap(&selection->times, wait_range(wait));
}

static void add_lanes(struct history *history) {
    const struct profile *profile = history->profile;
    history->lane_of_thread = memory_new(profile->threads.len + 1, sizeof *history->lane_of_thread);
    AUTO(map_free) struct map by_tid = {0};
    for (uint32_t i = 0; i < profile->threads.len; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        uint32_t input = profile->processes.items[thread->process].input;
        bool added;
        struct map_entry *entry =
            map_insert(&by_tid, map_pair(input, (uint32_t)thread->tid), &added);
        if (added) {
            entry->value = history->lanes.len;
            vec_push(&history->lanes,
                     (struct past_thread){.input = input, .life.from = TIME_NO_END});
        }
        history->lane_of_thread[i] = (uint32_t)entry->value;
        history->lanes.items[entry->value].thread = thread->latest;
    }
}

/* Gives whether it was ended by a wake-up that the kernel told of. */
static bool add_span(struct history *history, const struct input *input,
                     const struct time_span *span) {
    uint32_t thread = span->thread + input->thread_shift, number = history->lane_of_thread[thread];
    struct past_thread *lane = &history->lanes.items[number];
    uint32_t waker = span->other_thread
                         ? history->lane_of_thread[span->other_thread - 1 + input->thread_shift]
                         : NO_LANE;
    waker = waker == number ? NO_LANE : waker;
    struct time_range time = time_range_from(span->start, span->duration);
    if (span->kind == SPAN_SHORT_WAITS)
        vec_push(&lane->storms,
                 (struct short_waits){.from = time.from, .to = time.to, .waker = waker});
    if (span->kind != SPAN_WAIT || stack_is_root(span->stack))
        return false;
    const struct lock_info *lock = recording_lock(input->recording, span->labels);
    vec_push(&lane->waits, (struct past_wait){
                               .from = time.from,
                               .to = time.to,
                               .woken = time.to - MIN(span->delay, time_range_length(time)),
                               .row = history_row(history, span->stack, lock),
                               .lock = lock,
                               .lane = number,
                               .thread = thread,
                               .stack = span->stack,
                               .waker = waker,
                               .basis = span->basis <= WAKER_GUESSED ? span->basis : WAKER_UNKNOWN,
                           });
    history->has_waits = true;
    return span->basis == WAKER_TRACED && wait_is_blocked(vec_last(&lane->waits));
}

/* All the items of a lane begin with a time. */
static void put_in_order(void *items, size_t count, size_t size) {
    for (size_t i = 1; i < count; i++) {
        if (compare_u64((char *)items + (i - 1) * size, (char *)items + i * size) > 0) {
            qsort(items, count, size, compare_u64);
            return;
        }
    }
}

#define PUT_IN_ORDER(vec) put_in_order((vec)->items, (vec)->len, sizeof *(vec)->items)

static bool is_in_storm(const struct past_thread *lane, uint64_t time) {
    size_t begun = vec_upper_bound(&lane->storms, from, time);
    return begun && time < lane->storms.items[begun - 1].to;
}

/* Only a damaged file has spans that overlap. */
static void tidy_spans(struct past_thread *lane) {
    PUT_IN_ORDER(&lane->waits);
    PUT_IN_ORDER(&lane->storms);
    for (size_t i = 0; i + 1 < lane->storms.len; i++)
        lane->storms.items[i].to = MIN(lane->storms.items[i].to, lane->storms.items[i + 1].from);
    vec_for_each (wait, &lane->waits) {
        if (wait != vec_last(&lane->waits))
            wait->to = MIN(wait->to, wait[1].from);
        wait->woken = MIN(wait->woken, wait->to);
        wait->is_summed = is_in_storm(lane, wait->from);
    }
}

static void add_samples(struct history *history) {
    const struct profile *profile = history->profile;
    const struct samples *samples = &profile->samples;
    for (size_t i = 0; samples->time && i < samples->len; i++) {
        const struct event_info *event = &profile->events.items[samples->event[i]].info;
        struct past_thread *lane =
            &history->lanes.items[history->lane_of_thread[samples->thread[i]]];
        struct past_sample sample = {.time = samples->time[i],
                                     .ns = profile_sample_weight(profile, i),
                                     .stack = samples->stack[i]};
        if (event->role == ROLE_WALL) {
            lane->life.from = MIN(lane->life.from, sample.time);
            lane->life.to = MAX(lane->life.to, time_range_from(sample.time, sample.ns).to);
        } else if (event->role == ROLE_WAIT && is_in_storm(lane, sample.time)) {
            history_row(history, sample.stack, profile_sample_lock(profile, i));
            vec_push(&lane->sums, sample);
        } else if (event->flags & EVENT_CPU_TIME && event->unit == UNIT_NANOSECONDS) {
            history->samples_kernel &= !(event->flags & EVENT_NO_KERNEL);
            vec_push(&lane->samples, sample);
        }
    }
    vec_for_each (lane, &history->lanes) {
        PUT_IN_ORDER(&lane->samples);
        PUT_IN_ORDER(&lane->sums);
    }
}

struct history *history_new(const struct selection *selection) {
    struct history *history = memory_new(1, sizeof *history);
    *history =
        (struct history){.profile = selection->profile,
                         .reader = {.profile = selection->profile, .inlines = selection->inlines},
                         .samples_kernel = true,
                         .is_traced = true};
    add_lanes(history);
    vec_for_each (input, &history->profile->inputs) {
        bool is_traced = false;
        vec_for_each (span, &input->recording->spans)
            is_traced |= add_span(history, input, span);
        history->is_traced &= is_traced;
    }
    vec_for_each (lane, &history->lanes)
        tidy_spans(lane);
    add_samples(history);
    if (!history->is_traced)
        wakers_infer(history);
    peers_settle_purposes(history);
    return history;
}

void history_free(struct history *history) {
    if (!history)
        return;
    vec_for_each (lane, &history->lanes) {
        vec_free(&lane->waits);
        vec_free(&lane->samples);
        vec_free(&lane->storms);
        vec_free(&lane->sums);
    }
    vec_free(&history->lanes);
    free(history->lane_of_thread);
    map_free(&history->rows);
    map_free(&history->places);
    free(history->is_helper);
    wait_reader_free(&history->reader);
    free(history);
}
