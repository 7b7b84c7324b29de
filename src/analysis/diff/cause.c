#include "analysis/diff/cause.h"

#include <math.h>

/* One change explains another if it is at least this part of it. */
#define MOST 0.7
/* A function with this share is around everything, and naming it explains nothing. */
#define NEARLY_ALL 0.95

enum {
    MOST_LEVELS = 16
};

static double rise_of(const struct diff *diff, uint32_t row, enum row_measure measure) {
    return diff_rise(diff, diff->rows.items[row].by[measure].amounts);
}

static bool may_have_moved(const struct diff_row *row) {
    return row->by[ROW_TOTAL].significant || row->seen[OLD] != row->seen[NEW];
}

struct edge {
    uint32_t caller, callee;
    struct amount amounts[2];
};

typedef VEC(struct edge) call_vec;

struct call_finder {
    const bool *may_have_moved; /* by row */
    enum diff_side side;
    struct map numbers;
    call_vec calls;
};

static void add_call(void *context, const struct call *call) {
    struct call_finder *finder = context;
    const struct call *caller = call - 1;
    if (call->kind != NODE_CODE || caller->kind != NODE_CODE || caller->key == call->key ||
        !finder->may_have_moved[call->key])
        return;
    struct map_entry *entry = map_insert(&finder->numbers, map_pair(caller->key, call->key), NULL);
    if (!entry->value) {
        vec_push(&finder->calls, (struct edge){.caller = caller->key, .callee = call->key});
        entry->value = finder->calls.len;
    }
    amount_add(&finder->calls.items[entry->value - 1].amounts[finder->side], call->total);
}

/* The calls of the functions that may have moved. */
static call_vec find_calls(const struct diff *diff, const struct diff_evidence *evidence) {
    AUTO_FREE bool *marks = memory_new(diff->rows.len, sizeof *marks);
    bool has_any = false;
    for (size_t row = 0; row < diff->rows.len; row++)
        has_any |= marks[row] = may_have_moved(&diff->rows.items[row]);
    struct call_finder finder = {.may_have_moved = marks};
    for (finder.side = OLD; has_any && finder.side <= NEW; finder.side++)
        diff_walk(diff, evidence, finder.side,
                  &(struct call_visitor){.leave = add_call, .context = &finder});
    map_free(&finder.numbers);
    return finder.calls;
}

/* By row: whether its self changed by what its callees' totals did, the other way. */
static bool *find_trading_callers(const struct diff *diff, const call_vec *calls) {
    AUTO_FREE double *of_callees = memory_new(diff->rows.len, sizeof *of_callees);
    vec_for_each (call, calls)
        if (diff_rise(diff, call->amounts) * rise_of(diff, call->caller, ROW_SELF) < 0)
            of_callees[call->caller] += diff_rise(diff, call->amounts);
    bool *trades = memory_new(diff->rows.len, sizeof *trades);
    for (uint32_t row = 0; row < diff->rows.len; row++) {
        double own = fabs(rise_of(diff, row, ROW_SELF)), others = fabs(of_callees[row]);
        trades[row] = others > 0 && fmin(own, others) >= MOST * fmax(own, others);
    }
    return trades;
}

/* By row: whether its total changed mostly in such trades. A callee that is in one build only takes
 * its own callees along, a level in each round. */
static bool *find_traded_callees(const struct diff *diff, const call_vec *calls,
                                 const bool *trades) {
    bool *is_traded = memory_new(diff->rows.len, sizeof *is_traded);
    AUTO_FREE double *explained = memory_new(diff->rows.len, sizeof *explained);
    for (int round = 0, has_grown = true; has_grown && round < MOST_LEVELS; round++) {
        has_grown = false;
        memset(explained, 0, diff->rows.len * sizeof *explained);
        vec_for_each (call, calls) {
            const struct diff_row *caller = &diff->rows.items[call->caller];
            double rise = diff_rise(diff, call->amounts);
            if ((trades[call->caller] && rise * rise_of(diff, call->caller, ROW_SELF) < 0) ||
                (is_traded[call->caller] && caller->seen[OLD] != caller->seen[NEW]))
                explained[call->callee] += rise;
        }
        for (uint32_t row = 0; row < diff->rows.len; row++) {
            double rise = rise_of(diff, row, ROW_TOTAL);
            if (!is_traded[row] && rise != 0 && explained[row] / rise >= MOST)
                has_grown = is_traded[row] = true;
        }
    }
    return is_traded;
}

static void take_back(struct diff_row *row, enum row_measure measure) {
    row->has_moved |= row->by[measure].significant;
    row->by[measure].significant = row->by[measure].is_certain = false;
}

/* Inlining a callee without debug information moves its time into the caller's self, and a build
 * that stops inlining it moves the time back. */
void diff_find_moves(struct diff *diff, const struct diff_evidence *evidence) {
    AUTO_VEC call_vec calls = find_calls(diff, evidence);
    AUTO_FREE bool *trades = find_trading_callers(diff, &calls);
    AUTO_FREE bool *is_traded = find_traded_callees(diff, &calls, trades);
    for (uint32_t i = 0; i < diff->rows.len; i++) {
        struct diff_row *row = &diff->rows.items[i];
        double traded = trades[i] ? fabs(rise_of(diff, i, ROW_SELF)) : 0;
        for (enum row_measure measure = 0; measure < ROW_MEASURES; measure++)
            if (is_traded[i] || (trades[i] && measure != ROW_TOTAL &&
                                 traded >= MOST * fabs(rise_of(diff, i, measure))))
                take_back(row, measure);
    }
}

/* The own row whose significant change in that measure goes furthest in a direction, which is 0 for
 * either; or NO_ROW. */
static uint32_t largest_change(const struct diff *diff, enum row_measure measure,
                               double direction) {
    uint32_t largest = NO_ROW;
    for (uint32_t row = 0; row < diff->rows.len; row++) {
        double rise = rise_of(diff, row, measure);
        if (diff->rows.items[row].is_own && diff->rows.items[row].by[measure].significant &&
            rise * direction >= 0 &&
            (largest == NO_ROW || fabs(rise) > fabs(rise_of(diff, largest, measure))))
            largest = row;
    }
    return largest;
}

static double total_share(const struct diff *diff, uint32_t row) {
    const struct amount *total = diff->rows.items[row].by[ROW_TOTAL].amounts;
    return (amount_share(total[OLD], diff_all(diff)[OLD]) +
            amount_share(total[NEW], diff_all(diff)[NEW])) /
           2;
}

void diff_find_cause(struct diff *diff) {
    const struct compared *all = &diff->wholes[WHOLE_EVENT].compared;
    double whole = all->significant ? diff_rise(diff, all->amounts) : 0;
    uint32_t itself = largest_change(diff, ROW_CHARGED, whole);
    uint32_t around = largest_change(diff, ROW_TOTAL,
                                     itself == NO_ROW ? whole : rise_of(diff, itself, ROW_CHARGED));
    double rise = around == NO_ROW ? whole : rise_of(diff, around, ROW_TOTAL);
    diff->cause = itself;
    diff->cause_measure = ROW_CHARGED;
    if (around == NO_ROW ||
        (itself != NO_ROW && fabs(rise_of(diff, itself, ROW_CHARGED)) >= MOST * fabs(rise)))
        return;
    /* Several functions changed, so the cause is the innermost one around most of that. */
    for (uint32_t row = 0; row < diff->rows.len; row++)
        if (diff->rows.items[row].is_own && diff->rows.items[row].by[ROW_TOTAL].significant &&
            rise_of(diff, row, ROW_TOTAL) / rise >= MOST &&
            total_share(diff, row) < total_share(diff, around))
            around = row;
    if (total_share(diff, around) < NEARLY_ALL) {
        diff->cause = around;
        diff->cause_measure = ROW_TOTAL;
    }
}
