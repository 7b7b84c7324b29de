#include "analysis/diff/amounts.h"

#include "analysis/diff/match.h"
#include "base/side_by_side.h"
#include "profile/own_code.h"
#include "profile/time_of_day.h"

#include <math.h>

/* Code of a rank is there to be own only if it has this much of a side, with what it calls. */
#define LEAST_OWN_SHARE 0.01

enum {
    WEIGHT_LIMIT = 200 * 1000 * 1000 /* rows times measures times runs */
};

bool diff_drops_kernel(const struct diff *diff) {
    const struct selection *old = diff->selections[OLD], *new = diff->selections[NEW];
    return (old->profile->events.items[old->event].info.flags ^
            new->profile->events.items[new->event].info.flags) &
           EVENT_NO_KERNEL;
}

static struct error *functions_of(const struct diff *diff, enum diff_side side,
                                  struct diff_evidence *evidence, flat_vec *rows) {
    const struct selection *selection = diff->selections[side];
    const struct profile *profile = selection->profile;
    stack_amount_vec *entries = &evidence->entries[side];
    *entries = stacks_in_call_order(profile, &selection->stacks);
    struct error *err = flat_of_entries(selection, &groupings[BY_FUNCTION], entries, rows);
    size_t kept = 0;
    vec_for_each (row, rows)
        if (!diff_drops_kernel(diff) || !profile->functions.items[row->key].kernel)
            rows->items[kept++] = *row;
    rows->len = kept;
    if (diff->repeats.count[side] > 1) {
        AUTO_VEC stack_amount_vec by_input = grouping_split(&groupings[BY_RANK], selection);
        vec_free(entries);
        *entries = stacks_in_call_order(profile, &by_input);
    }
    return err;
}

static struct error *walk_side(const struct diff *diff, const struct diff_evidence *evidence,
                               enum diff_side side, const struct call_visitor *visitor) {
    struct call_walk walk = {.selection = diff->selections[side],
                             .code = &groupings[BY_FUNCTION],
                             .entries = &evidence->entries[side],
                             .has_owners = diff->repeats.count[side] > 1,
                             .keys = diff->row_of[side],
                             .key_count = diff->rows.len};
    return call_walk(&walk, visitor);
}

void diff_walk(const struct diff *diff, const struct diff_evidence *evidence, enum diff_side side,
               const struct call_visitor *visitor) {
    error_free(walk_side(diff, evidence, side, visitor)); /* diff_add_amounts would have failed */
}

/* By row: its enum code_rank. The caller frees them. */
static uint8_t *describe_rows(struct diff *diff, const flat_vec functions[2]) {
    uint8_t *by_row = memory_new(diff->rows.len, 1), highest = RANK_SYSTEM;
    for (enum diff_side side = OLD; side <= NEW; side++) {
        const struct selection *selection = diff->selections[side];
        AUTO_FREE uint8_t *ranks = code_ranks(selection->profile);
        vec_for_each (function, &functions[side]) {
            uint32_t number = diff->row_of[side][function->key];
            uint8_t rank = ranks[function->key];
            struct diff_row *row = &diff->rows.items[number];
            row->is_kernel |= selection->profile->functions.items[function->key].kernel;
            row->is_called |= !function->inlined;
            by_row[number] = rank > by_row[number] ? rank : by_row[number];
            if (rank > highest &&
                amount_share(function->total, selection->total) >= LEAST_OWN_SHARE)
                highest = rank;
        }
    }
    for (size_t i = 0; i < diff->rows.len; i++)
        diff->rows.items[i].is_own = by_row[i] >= highest && !diff->rows.items[i].is_kernel;
    return by_row;
}

/* The sums of the present run. They are kept apart from the rows, which are large. */
struct adder {
    struct diff *diff;
    struct diff_evidence *evidence;
    enum diff_side side;
    const uint8_t *ranks;
    struct amount (*sums)[ROW_MEASURES]; /* by row */
    u32_vec rows;                        /* those that have sums */
};

/* A call's note is 1 + the row that it is charged to, or 0. */
static void charge_call(void *context, struct call *call) {
    const struct adder *adder = context;
    call->note = call[-1].note;
    if (call->kind == NODE_CODE &&
        (!call->note || adder->ranks[call->key] >= adder->ranks[call->note - 1]))
        call->note = 1 + call->key;
}

static void finish_run(struct adder *adder, uint32_t run) {
    struct diff *diff = adder->diff;
    enum diff_side side = adder->side;
    float *weights = adder->evidence->weights[side];
    vec_for_each (row, &adder->rows) {
        const struct amount *sums = adder->sums[*row];
        for (enum row_measure measure = 0; measure < ROW_MEASURES; measure++) {
            amount_add(&diff->rows.items[*row].by[measure].amounts[side], sums[measure]);
            if (weights)
                weights[evidence_index(diff, side, *row, measure) + run] +=
                    (float)sums[measure].weight;
        }
        amount_add(&diff->wholes[WHOLE_EVENT].compared.amounts[side], sums[ROW_SELF]);
        adder->evidence->wholes[side][run] += (double)sums[ROW_SELF].weight;
        memset(adder->sums[*row], 0, sizeof *adder->sums);
    }
    adder->rows.len = 0;
}

static void add_call(void *context, const struct call *call) {
    struct adder *adder = context;
    if (call->kind == NODE_OWNER)
        finish_run(adder, adder->diff->repeats.run_of[adder->side][call->key]);
    if (call->kind != NODE_CODE)
        return;
    struct amount *sums = adder->sums[call->key];
    if (call->is_outermost && !sums[ROW_TOTAL].samples)
        vec_push(&adder->rows, call->key);
    if (call->is_outermost)
        amount_add(&sums[ROW_TOTAL], call->total);
    if (!call->self.samples)
        return;
    amount_add(&sums[ROW_SELF], call->self);
    if (!adder->diff->rows.items[call->key].is_kernel)
        amount_add(&adder->sums[call->note - 1][ROW_CHARGED], call->self);
}

static struct error *add_calls(struct diff *diff, struct diff_evidence *evidence,
                               enum diff_side side, const uint8_t *ranks) {
    struct adder adder = {.diff = diff,
                          .evidence = evidence,
                          .side = side,
                          .ranks = ranks,
                          .sums = memory_new(diff->rows.len, sizeof *adder.sums)};
    struct call_visitor visitor = {.enter = charge_call, .leave = add_call, .context = &adder};
    struct error *err = walk_side(diff, evidence, side, &visitor);
    finish_run(&adder, 0);
    free(adder.sums);
    vec_free(&adder.rows);
    return err;
}

/* The ranks of a job run side by side, so their CPU times add up and their elapsed times do not. */
static void add_times(struct diff *diff, struct diff_evidence *evidence, enum diff_side side) {
    const struct profile *profile = diff->selections[side]->profile;
    const time_range_vec *times = &diff->selections[side]->times;
    bool are_stretches = profile_is_in_stretches(profile);
    size_t count = diff->repeats.count[side];
    double *cpu = evidence->wholes[side] + WHOLE_CPU * count;
    double *elapsed = evidence->wholes[side] + WHOLE_ELAPSED * count;
    for (size_t i = 0; i < profile->inputs.len; i++) {
        const struct usage *usage = &profile->inputs.items[i].recording->usage;
        uint32_t run = diff->repeats.run_of[side][i];
        cpu[run] += (double)usage->cpu_ns;
        double length = (double)input_length(&profile->inputs.items[i], times);
        elapsed[run] = are_stretches ? elapsed[run] + length : fmax(elapsed[run], length);
        /* It was measured only for the whole run. */
        diff->wholes[WHOLE_CPU].is_known &= usage->cpu_ns > 0 && !times->len;
        diff->wholes[WHOLE_ELAPSED].is_known &= usage->duration_ns > 0;
    }
    for (size_t run = 0; run < count; run++) {
        diff->wholes[WHOLE_CPU].compared.amounts[side].weight += (uint64_t)fmin(cpu[run], 1e18);
        diff->wholes[WHOLE_ELAPSED].compared.amounts[side].weight +=
            (uint64_t)fmin(elapsed[run], 1e18);
    }
}

/* The work on one side changes nothing of the other's. */
struct sides {
    struct diff *diff;
    struct diff_evidence *evidence;
    flat_vec functions[2];
    uint8_t *ranks; /* by row */
    struct error *errors[2];
};

static void sides_free(struct sides *sides) {
    vec_free(&sides->functions[OLD]);
    vec_free(&sides->functions[NEW]);
    free(sides->ranks);
}

static void list_side(void *context, size_t side) {
    struct sides *sides = context;
    sides->errors[side] =
        functions_of(sides->diff, (enum diff_side)side, sides->evidence, &sides->functions[side]);
}

static void add_side(void *context, size_t side) {
    struct sides *sides = context;
    sides->errors[side] =
        add_calls(sides->diff, sides->evidence, (enum diff_side)side, sides->ranks);
}

static struct error *on_both_sides(struct sides *sides, void (*work)(void *context, size_t side)) {
    side_by_side(sides->diff->selections[NEW]->profile->stacks.len > STACKS_WORTH_A_THREAD, work,
                 sides);
    error_free(sides->errors[OLD] ? sides->errors[NEW] : NULL);
    return sides->errors[OLD] ?: sides->errors[NEW];
}

struct error *diff_add_amounts(struct diff *diff, struct diff_evidence *evidence) {
    const size_t *runs = diff->repeats.count;
    AUTO(sides_free) struct sides sides = {.diff = diff, .evidence = evidence};
    struct error *err = on_both_sides(&sides, list_side);
    if (err)
        return err;
    diff_match(diff, sides.functions);
    sides.ranks = describe_rows(diff, sides.functions);
    if ((uint64_t)diff->rows.len * ROW_MEASURES * (runs[OLD] + runs[NEW]) > WEIGHT_LIMIT)
        return error_hint(error_new("%zu runs of %zu functions are too many to compare",
                                    runs[OLD] + runs[NEW], diff->rows.len),
                          "fewer recordings on each side");
    for (enum whole_measure measure = 0; measure < WHOLE_MEASURES; measure++)
        diff->wholes[measure].is_known = true;
    for (enum diff_side side = OLD; side <= NEW; side++) {
        evidence->wholes[side] = memory_new(WHOLE_MEASURES * runs[side], sizeof(double));
        if (repeats_have_spread(&diff->repeats))
            evidence->weights[side] =
                memory_new(evidence_index(diff, side, diff->rows.len, 0), sizeof(float));
        add_times(diff, evidence, side);
    }
    return on_both_sides(&sides, add_side);
}

void diff_evidence_free(struct diff_evidence *evidence) {
    for (enum diff_side side = OLD; side <= NEW; side++) {
        vec_free(&evidence->entries[side]);
        free(evidence->weights[side]);
        free(evidence->wholes[side]);
    }
}
