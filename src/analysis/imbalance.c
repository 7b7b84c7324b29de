#include "analysis/imbalance.h"

#include "analysis/caveats/events.h"
#include "profile/activity.h"

#include <math.h>

/* The chance that equal ranks get any row at all that is called more than noise. */
#define FALSE_ALARMS 0.01

struct key_spread {
    struct spread spread;
    struct amount own;  /* of the rank at hand */
    size_t last_sample; /* 1 + the row that counted last, so that recursion counts once */
};

static void spread_add(struct spread *spread, struct amount own, size_t input) {
    if (!spread->present || own.weight < spread->least)
        spread->least = own.weight;
    if (!spread->present || own.weight > spread->most) {
        spread->most = own.weight;
        spread->busiest = (uint32_t)input;
    }
    spread->present++;
    amount_add(&spread->sum, own);
}

/* If the ranks are equal, each sample falls to one of them at random. Chernoff's bound on the
 * binomial tail gives the chance of so large a part, and every rank of every row has that chance.
 */
static bool may_be_noise(const struct spread *spread, size_t ranks, size_t rows) {
    double fair = 1 / (double)ranks, part = (double)spread->most / (double)spread->sum.weight;
    if (!(part > fair))
        return true;
    double divergence =
        part * log(part / fair) + (part < 1 ? (1 - part) * log((1 - part) / (1 - fair)) : 0);
    return (double)spread->sum.samples * divergence <
           log((double)ranks * (double)rows / FALSE_ALARMS);
}

static struct imbalance_row row_of(const struct profile_event *event, uint32_t key,
                                   struct spread spread, size_t ranks, size_t rows) {
    if (spread.present < ranks)
        spread.least = 0;
    double mean = ranks ? (double)spread.sum.weight / (double)ranks : 0;
    bool is_counted = event_has_every_occurrence(event) || event_is_of_heap(&event->info);
    return (struct imbalance_row){key, spread, mean, fmax((double)spread.most - mean, 0),
                                  !is_counted && may_be_noise(&spread, ranks, rows)};
}

static bool has_event(const struct input *input, uint8_t event) {
    return input_event_index(input, event) < input->recording->events.len;
}

struct counter {
    const struct selection *selection;
    const struct grouping *code;
    bool by_total;
    struct key_spread *spreads; /* by key */
    uint8_t *activities;        /* by stack; NULL unless the event is CPU time */
    u32_vec touched;            /* the keys of the rank at hand */
};

static void count_sample(struct counter *counter, size_t sample) {
    const struct profile *profile = counter->selection->profile;
    for (uint32_t stack = profile->samples.stack[sample]; !stack_is_root(stack);
         stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        for (uint32_t level = selection_first_level(counter->selection, frame);
             level < frame->place_count; level++) {
            uint32_t key = counter->code->place_key(
                profile, profile->chains.items[frame->first_place + level]);
            struct key_spread *of_key = &counter->spreads[key];
            if (of_key->last_sample == sample + 1)
                continue;
            of_key->last_sample = sample + 1;
            if (!of_key->own.samples)
                vec_push(&counter->touched, key);
            amount_add(&of_key->own, selection_amount(counter->selection, sample));
            if (!counter->by_total)
                return;
        }
    }
}

/* Gives the sum of the rank's selected samples. */
static struct amount count_rank(struct counter *counter, size_t number) {
    const struct profile *profile = counter->selection->profile;
    const struct input *input = &profile->inputs.items[number];
    struct amount all = {0};
    for (size_t i = input->first_sample; i < input->first_sample + input->sample_count; i++) {
        if (selection_has(counter->selection, i) &&
            !(counter->activities && counter->activities[profile->samples.stack[i]])) {
            count_sample(counter, i);
            amount_add(&all, selection_amount(counter->selection, i));
        }
    }
    vec_for_each (key, &counter->touched) {
        struct key_spread *of_key = &counter->spreads[*key];
        spread_add(&of_key->spread, of_key->own, number);
        of_key->own = (struct amount){0};
    }
    counter->touched.len = 0;
    return all;
}

static int most_uneven_first(const void *a, const void *b) {
    const struct imbalance_row *one = a, *other = b;
    if (one->may_be_noise != other->may_be_noise)
        return COMPARE(one->may_be_noise, other->may_be_noise);
    int order = COMPARE(other->excess, one->excess);
    order = order ? order : amount_order(one->spread.sum, other->spread.sum);
    return order ? order : COMPARE(one->key, other->key);
}

struct imbalance imbalance_make(const struct selection *selection, const struct grouping *code,
                                bool by_total) {
    const struct profile *profile = selection->profile;
    size_t keys = code->key_count(profile), used = 0;
    AUTO_FREE struct key_spread *spreads = memory_new(keys, sizeof *spreads);
    AUTO(team_places_free) struct team_places places = {.profile = profile};
    bool is_cpu_time = profile->events.items[selection->event].info.flags & EVENT_CPU_TIME;
    AUTO_FREE uint8_t *activities = is_cpu_time ? stack_activities(&places) : NULL;
    struct counter counter = {.selection = selection,
                              .code = code,
                              .by_total = by_total,
                              .spreads = spreads,
                              .activities = activities};
    struct spread all = {0};
    for (size_t i = 0; i < profile->inputs.len; i++)
        if (has_event(&profile->inputs.items[i], selection->event))
            spread_add(&all, count_rank(&counter, i), i);
    vec_free(&counter.touched);
    const struct profile_event *event = &profile->events.items[selection->event];
    struct imbalance imbalance = {all.present, row_of(event, 0, all, all.present, 1)};
    for (size_t key = 0; key < keys; key++)
        used += spreads[key].spread.present > 0;
    for (uint32_t key = 0; key < keys; key++)
        if (spreads[key].spread.present)
            vec_push(&imbalance.rows,
                     row_of(event, key, spreads[key].spread, imbalance.ranks, used));
    vec_sort(&imbalance.rows, most_uneven_first);
    return imbalance;
}

struct imbalance imbalance_overall(const struct profile *profile, uint8_t event) {
    struct spread all = {0};
    for (size_t i = 0; i < profile->inputs.len; i++) {
        const struct input *input = &profile->inputs.items[i];
        if (has_event(input, event))
            spread_add(&all, input->totals[input_event_index(input, event)], i);
    }
    return (struct imbalance){all.present,
                              row_of(&profile->events.items[event], 0, all, all.present, 1)};
}

void imbalance_free(struct imbalance *imbalance) {
    vec_free(&imbalance->rows);
}

bool profile_is_of_ranks(const struct profile *profile) {
    vec_for_each (input, &profile->inputs)
        if (!input->recording->run.rank)
            return false;
    return profile->inputs.len > 1;
}
