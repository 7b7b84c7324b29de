/* The samples of a set, summed as OProfile's reports list them. */
#pragma once

#include "compat/oprofile/columns.h"
#include "profile/sums.h"

struct op_sums_options {
    bool for_xml;     /* see columns_make; threads that were separated become levels instead */
    bool merges_apps; /* all samples are under application 0 */
    bool with_symbols, with_calls;
};

/* `{0}` is empty. Each sample weighs one. */
struct op_sums {
    struct sample_set set;
    struct op_columns columns;
    /* Under the root are the symbols that are not wanted (key 0) and those that are (key 1). Under
     * each come the application, or with `by_task` the tgid, program and tid; then the image, the
     * symbol, and its sites, which are linked in order of address. */
    struct sums code;
    struct sum *wanted;
    sum_vec symbols;         /* the wanted ones, also those that only call others */
    struct call_graph calls; /* its keys are ids in `code` */
    bool by_task;
};

/* Sums the set, which the caller has made. Fails if the columns cannot be shown, or if the symbol
 * filters leave nothing. Free the sums in either case. */
ERROR_RESULT struct error *op_sums_make(struct op_sums *sums, struct op_sums_options options);
void op_sums_free(struct op_sums *sums);

/* The row whose children are a symbol's callers or callees, or NULL. */
static inline const struct sum *op_calls(const struct sums *side, const struct sum *symbol) {
    return sums_find(side, side->root, symbol->id);
}

static inline const struct op_symbol *op_symbol_of(const struct op_sums *sums,
                                                   const struct sum *row) {
    return &sums->set.catalog.symbols.items[row->key];
}

static inline const struct site *op_site_of(const struct op_sums *sums, const struct sum *row) {
    return &sums->set.catalog.sites.items[row->key];
}

/* Whether, in any column, `part` has at least the --threshold's share of `whole`. */
bool op_reaches(const struct op_sums *sums, const struct amount *part, const struct amount *whole);
/* Warns if any of the set was recorded without call stacks. */
void warn_without_calls(struct invocation *call, const struct sample_set *set);
