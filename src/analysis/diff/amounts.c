#include "analysis/diff/amounts.h"

#include "analysis/diff/match.h"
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

static flat_vec functions_of(const struct diff *diff, const struct tree *tree) {
    flat_vec rows = flat_of_tree(tree);
    size_t kept = 0;
    vec_for_each (row, &rows)
        if (!diff_drops_kernel(diff) || !tree->profile->functions.items[row->key].kernel)
            rows.items[kept++] = *row;
    rows.len = kept;
    return rows;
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

struct adder {
    struct diff *diff;
    enum diff_side side;
    float *weights;
    uint32_t run;
};

static void add(const struct adder *adder, uint32_t row, enum row_measure measure,
                struct amount amount) {
    amount_add(&adder->diff->rows.items[row].by[measure].amounts[adder->side], amount);
    if (adder->weights)
        adder->weights[evidence_index(adder->diff, adder->side, row, measure) + adder->run] +=
            (float)amount.weight;
}

static void add_tree(struct diff *diff, struct diff_evidence *evidence, enum diff_side side,
                     const uint8_t *ranks) {
    struct tree *tree = &evidence->trees[side];
    tree_map_keys(tree, diff->row_of[side], diff->rows.len);
    AUTO_FREE uint32_t *outermost = tree_outermost(tree);
    /* By node: its run, and the row that it is charged to. */
    AUTO_FREE uint32_t *runs = memory_new(tree->nodes.len, sizeof *runs);
    AUTO_FREE uint32_t *charged = memory_new(tree->nodes.len, sizeof *charged);
    charged[0] = NO_ROW;
    for (uint32_t i = 1; i < tree->nodes.len; i++) {
        const struct node *node = &tree->nodes.items[i];
        runs[i] =
            node->kind == NODE_OWNER ? diff->repeats.run_of[side][node->key] : runs[node->parent];
        charged[i] = charged[node->parent];
        if (node->kind != NODE_CODE)
            continue;
        if (charged[i] == NO_ROW || ranks[node->key] >= ranks[charged[i]])
            charged[i] = node->key;
        struct adder adder = {
            .diff = diff, .side = side, .weights = evidence->weights[side], .run = runs[i]};
        if (outermost[i] == i)
            add(&adder, node->key, ROW_TOTAL, node->total);
        if (!node->self.samples)
            continue;
        add(&adder, node->key, ROW_SELF, node->self);
        if (!diff->rows.items[node->key].is_kernel)
            add(&adder, charged[i], ROW_CHARGED, node->self);
        amount_add(&diff->wholes[WHOLE_EVENT].compared.amounts[side], node->self);
        evidence->wholes[side][runs[i]] += (double)node->self.weight;
    }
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

struct error *diff_add_amounts(struct diff *diff, struct diff_evidence *evidence) {
    const size_t *runs = diff->repeats.count;
    for (enum diff_side side = OLD; side <= NEW; side++) {
        struct error *err =
            tree_make(diff->selections[side], &groupings[BY_FUNCTION],
                      runs[side] > 1 ? &groupings[BY_RANK] : NULL, &evidence->trees[side]);
        if (err)
            return err;
    }
    flat_vec functions[2] = {functions_of(diff, &evidence->trees[OLD]),
                             functions_of(diff, &evidence->trees[NEW])};
    diff_match(diff, functions);
    AUTO_FREE uint8_t *ranks = describe_rows(diff, functions);
    vec_free(&functions[OLD]);
    vec_free(&functions[NEW]);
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
        add_tree(diff, evidence, side, ranks);
        add_times(diff, evidence, side);
    }
    return NULL;
}

void diff_evidence_free(struct diff_evidence *evidence) {
    for (enum diff_side side = OLD; side <= NEW; side++) {
        tree_free(&evidence->trees[side]);
        free(evidence->weights[side]);
        free(evidence->wholes[side]);
    }
}
