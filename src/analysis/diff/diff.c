#include "analysis/diff/match.h"
#include "analysis/diff/noise.h"
#include "base/text.h"

#include <math.h>

#define SIZEABLE_SHARE 0.02

enum {
    FEW_SAMPLES = 500
};

static const struct event_info *event_of(const struct selection *selection) {
    return &selection->profile->events.items[selection->event].info;
}

static bool events_compare(const struct event_info *old, const struct event_info *new) {
    return old->unit == new->unit &&
           (strcmp(old->name, new->name) == 0 ||
            (old->unit == UNIT_NANOSECONDS && old->flags & new->flags &EVENT_CPU_TIME));
}

/* Whether only one run sampled the kernel. It is left out of both then. */
static bool drops_kernel(const struct diff *diff) {
    return (event_of(diff->selections[OLD])->flags ^ event_of(diff->selections[NEW])->flags) &
           EVENT_NO_KERNEL;
}

static flat_vec functions_of(const struct diff *diff, const struct tree *tree) {
    flat_vec rows = flat_of_tree(tree);
    size_t kept = 0;
    vec_for_each (row, &rows)
        if (!drops_kernel(diff) || !tree->profile->functions.items[row->key].kernel)
            rows.items[kept++] = *row;
    rows.len = kept;
    return rows;
}

/* Where several functions have one row, its total counts only the outermost of them in a stack,
 * which takes another pass over the tree. Frees `functions`. */
static void add_amounts(struct diff *diff, enum diff_side side, struct tree *tree,
                        flat_vec *functions) {
    size_t rows = 0;
    vec_for_each (row, &diff->rows)
        rows += row->seen[side];
    bool shares_rows = rows < functions->len;
    if (shares_rows) {
        tree_map_keys(tree, diff->row_of[side], diff->rows.len);
        vec_free(functions);
        *functions = flat_of_tree(tree);
    }
    vec_for_each (sum, functions) {
        struct diff_row *row =
            &diff->rows.items[shares_rows ? sum->key : diff->row_of[side][sum->key]];
        row->self[side] = sum->self;
        row->total[side] = sum->total;
        amount_add(&diff->all[side], sum->self);
    }
    vec_free(functions);
}

struct ranked_row {
    struct diff_row row;
    double size;
    uint32_t was;
};

static int most_changed_first(const void *a, const void *b) {
    const struct ranked_row *left = a, *right = b;
    if (left->row.significant != right->row.significant)
        return COMPARE(right->row.significant, left->row.significant);
    int order = COMPARE(right->size, left->size);
    return order ? order : COMPARE(left->was, right->was);
}

static double judged(const struct diff *diff, const struct amount amounts[2], enum diff_side side) {
    return diff->options.by_share ? amount_share(amounts[side], diff->all[side])
                                  : (double)amounts[side].weight;
}

static void judge_and_sort(struct diff *diff) {
    for (enum diff_side side = OLD; side <= NEW; side++) {
        const struct selection *selection = diff->selections[side];
        diff->effective[side] = diff->all[side];
        diff->effective[side].samples = event_effective_samples(
            &selection->profile->events.items[selection->event], diff->all[side]);
    }
    diff->significant = diff_total_is_significant(diff->effective, diff->options);
    AUTO_VEC VEC(struct ranked_row) ranked = {0};
    vec_for_each (row, &diff->rows) {
        row->significant = diff_part_is_significant(row->self, diff->effective, diff->options);
        double size = fabs(judged(diff, row->self, NEW) - judged(diff, row->self, OLD));
        vec_push(&ranked, (struct ranked_row){*row, size, (uint32_t)ranked.len});
    }
    vec_sort(&ranked, most_changed_first);
    AUTO_FREE uint32_t *moved_to = memory_new(ranked.len, sizeof *moved_to);
    for (uint32_t i = 0; i < ranked.len; i++) {
        diff->rows.items[i] = ranked.items[i].row;
        moved_to[ranked.items[i].was] = i;
    }
    for (enum diff_side side = OLD; side <= NEW; side++)
        for (size_t i = 0; i < diff->selections[side]->profile->functions.len; i++)
            if (diff->row_of[side][i] != NO_ROW)
                diff->row_of[side][i] = moved_to[diff->row_of[side][i]];
}

static bool is_whole_run(const struct recording *recording) {
    return recording->complete && recording->run.target_kind == TARGET_COMMAND &&
           recording->end.cause == END_EXITED;
}

static void warn_of_conditions(struct diff *diff) {
    const struct recording *old = diff->selections[OLD]->profile->inputs.items[0].recording;
    const struct recording *new = diff->selections[NEW]->profile->inputs.items[0].recording;
    if (!diff->options.by_share && !(is_whole_run(old) && is_whole_run(new)))
        caveats_add(&diff->caveats, "partial-runs", "--shares compares shares instead",
                    "these are not two runs of a command from start to end (they last %s and %s), "
                    "so they may not hold the same work",
                    text_duration(selection_duration_ns(diff->selections[OLD])).text,
                    text_duration(selection_duration_ns(diff->selections[NEW])).text);
    if (is_whole_run(old) && is_whole_run(new) && old->end.code != new->end.code)
        caveats_add(&diff->caveats, "different-exits", NULL,
                    "the command exited with status %d in the old run and %d in the new",
                    (int)old->end.code, (int)new->end.code);
    if (strcmp(old->run.cpu_model, new->run.cpu_model) != 0)
        caveats_add(&diff->caveats, "different-machines", NULL,
                    "the runs are from different processors: %s and %s", old->run.cpu_model,
                    new->run.cpu_model);
    if (drops_kernel(diff))
        caveats_add(&diff->caveats, "kernel-left-out", NULL,
                    "only one run sampled the kernel, so it is left out of both");
    if ((event_of(diff->selections[OLD])->flags | event_of(diff->selections[NEW])->flags) &
        EVENT_NO_COUNTS)
        caveats_add(&diff->caveats, "unknown-noise", "go by the sizes of the changes",
                    "the file does not say how many samples are behind its figures, so a change "
                    "that is marked as noise may well be real");
    else if (diff->effective[OLD].samples < FEW_SAMPLES ||
             diff->effective[NEW].samples < FEW_SAMPLES)
        caveats_add(&diff->caveats, "few-samples", "run for longer, or record with -F 4000",
                    "with so few samples, only large changes stand out from the noise");
}

static void add_caveats_of_runs(struct diff *diff) {
    for (enum diff_side side = OLD; side <= NEW; side++) {
        AUTO(caveats_free) caveat_vec found = {0};
        caveats_find(diff->selections[side], &found);
        vec_for_each (caveat, &found)
            if (strcmp(caveat->code, "few-samples") != 0)
                caveats_add(&diff->caveats, caveat->code, caveat->hint, "%s run: %s",
                            side == OLD ? "old" : "new", caveat->text);
    }
}

struct error *diff_check(const struct selection *old, const struct selection *new) {
    if (events_compare(event_of(old), event_of(new)))
        return NULL;
    return error_hint(error_new("the old run sampled %s and the new one %s, which do not compare",
                                event_of(old)->name, event_of(new)->name),
                      "choose an event of both with --event, or record both with the same -e");
}

struct error *diff_make(const struct selection *old, const struct selection *new,
                        struct diff_options options, struct diff *diff) {
    *diff = (struct diff){.selections = {old, new}, .options = options, .event = event_of(new)};
    AUTO(tree_free) struct tree old_tree = {0};
    AUTO(tree_free) struct tree new_tree = {0};
    struct error *err = diff_check(old, new);
    if (err || (err = tree_make(old, &groupings[BY_FUNCTION], NULL, &old_tree)) ||
        (err = tree_make(new, &groupings[BY_FUNCTION], NULL, &new_tree)))
        return err;
    flat_vec functions[2] = {functions_of(diff, &old_tree), functions_of(diff, &new_tree)};
    diff_match(diff, functions);
    add_amounts(diff, OLD, &old_tree, &functions[OLD]);
    add_amounts(diff, NEW, &new_tree, &functions[NEW]);
    if (!diff->all[OLD].weight || !diff->all[NEW].weight)
        return error_hint(error_new("the %s run has no samples to compare",
                                    diff->all[OLD].weight ? "new" : "old"),
                          "record both runs in the same way, as the same user");
    judge_and_sort(diff);
    warn_of_conditions(diff);
    add_caveats_of_runs(diff);
    return NULL;
}

void diff_free(struct diff *diff) {
    vec_free(&diff->rows);
    free(diff->row_of[OLD]);
    free(diff->row_of[NEW]);
    caveats_free(&diff->caveats);
    interner_free(&diff->strings);
}

double diff_change(const struct diff *diff, const struct amount amounts[2]) {
    double old = judged(diff, amounts, OLD), new = judged(diff, amounts, NEW);
    return old > 0 ? new / old - 1 : new > 0 ? (double)INFINITY : 0;
}

/* A function that was only renamed is new, and as much time has gone from one that is no more. */
static bool new_code_outweighs_gone(const struct diff *diff, double limit) {
    struct amount pooled[2] = {0};
    vec_for_each (row, &diff->rows) {
        if (row->seen[OLD] != row->seen[NEW]) {
            amount_add(&pooled[OLD], row->self[OLD]);
            amount_add(&pooled[NEW], row->self[NEW]);
        }
    }
    return diff_change(diff, pooled) > limit &&
           diff_part_is_significant(pooled, diff->effective, diff->options);
}

static void warn_of_hidden_rise(struct diff *diff, double limit) {
    double change = diff_change(diff, diff->all);
    if (diff->significant || !(change > limit))
        return;
    struct diff_options quiet = {.by_share = diff->options.by_share};
    bool by_option = diff_total_is_significant(diff->effective, quiet);
    AUTO_FREE char *cause = by_option ? string_format("--noise %g", 100 * diff->options.noise)
                                      : string_copy("the noise of so few samples");
    caveats_add(&diff->caveats, "rise-within-noise",
                by_option ? "a lower --noise, if this machine's speed is steadier than that"
                          : "run for longer, and lower --noise if this machine's speed is steady",
                "the total rose by %s, which is above the limit of %g%%, but passes as within %s",
                caveat_percent(change).text, 100 * limit, cause);
}

struct diff_gate diff_gate(struct diff *diff, double limit) {
    warn_of_hidden_rise(diff, limit);
    struct diff_gate gate = {
        .limit = limit, .total_fails = diff->significant && diff_change(diff, diff->all) > limit};
    bool new_code_counts = new_code_outweighs_gone(diff, limit);
    for (uint32_t i = 0; i < diff->rows.len; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        if (row->significant && amount_share(row->self[NEW], diff->all[NEW]) >= SIZEABLE_SHARE &&
            diff_change(diff, row->self) > limit && (row->seen[OLD] || new_code_counts))
            vec_push(&gate.failing_rows, i);
    }
    return gate;
}
