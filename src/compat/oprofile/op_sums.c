#include "compat/oprofile/op_sums.h"

#include "compat/oprofile/printing.h"

struct summer {
    struct op_sums *sums;
    struct op_sums_options options;
    struct map rows; /* by application, or by origin for tasks, and symbol: saves the walk down */
    u32_vec stack;   /* of the hit at hand, as ids of rows */
};

/* The row of a symbol, or without symbols that of its image. */
static struct sum *row_of(struct summer *summer, const struct hit *hit, uint32_t site) {
    struct op_sums *sums = summer->sums;
    struct sums *code = &sums->code;
    const struct origin *origin = &sums->set.origins.items[hit->origin];
    uint32_t number = sums->set.catalog.sites.items[site].symbol;
    uint32_t app = summer->options.merges_apps ? 0 : sample_set_app(&sums->set, origin, number);
    struct map_entry *entry =
        map_insert(&summer->rows, map_pair(sums->by_task ? hit->origin : app, number), NULL);
    if (entry->pointer)
        return entry->pointer;
    const struct op_symbol *symbol = &sums->set.catalog.symbols.items[number];
    struct sum *row = sums_child(code, code->root, symbol->is_wanted);
    if (sums->by_task)
        row =
            sums_child(code, sums_child(code, sums_child(code, row, origin->tgid), origin->program),
                       origin->tid == NOT_SEPARATED ? origin->tgid : origin->tid);
    else
        row = sums_child(code, row, app);
    row = sums_child(code, row, symbol->image);
    return entry->pointer = summer->options.with_symbols ? sums_child(code, row, number) : row;
}

static void add_hit(struct summer *summer, const struct hit *hit) {
    struct op_sums *sums = summer->sums;
    const struct sample_set *set = &sums->set;
    uint32_t column = sums->columns.of_origin.items[hit->origin];
    struct amount amount = {hit->amount.samples, hit->amount.samples};
    struct sum *row = row_of(summer, hit, hit->site);
    sum_add(summer->options.with_symbols ? sums_child(&sums->code, row, hit->site) : row, column,
            amount);
    if (!summer->options.with_calls)
        return;
    const struct recorded_stack *stacks = set->sessions.profile->stacks.items;
    uint64_t callers = set->sessions.setups.items[set->origins.items[hit->origin].input].callgraph;
    summer->stack.len = 0;
    for (uint32_t stack = hit->stack; !stack_is_root(stack) && summer->stack.len <= callers;
         stack = stacks[stack].parent)
        vec_push(&summer->stack,
                 row_of(summer, hit, set->catalog.site_of_frame.items[stacks[stack].frame])->id);
    call_graph_add(&sums->calls, &summer->stack, column, amount);
}

static int higher_first(const void *a, const void *b, void *sums) {
    return COMPARE(op_site_of(sums, *(struct sum *const *)b)->address,
                   op_site_of(sums, *(struct sum *const *)a)->address);
}

static void order_sites(struct op_sums *sums, struct sum *symbol) {
    AUTO_VEC sum_vec sites = sums_below(symbol, 1, SUMS_AS_ADDED);
    if (sites.len > 1)
        qsort_r((void *)sites.items, sites.len, sizeof(struct sum *), higher_first, sums);
    symbol->first_child = NULL;
    vec_for_each (site, &sites) {
        (*site)->next_sibling = symbol->first_child;
        symbol->first_child = *site;
    }
}

struct error *op_sums_make(struct op_sums *sums, struct op_sums_options options) {
    struct error *err = columns_make(&sums->set, options.for_xml, &sums->columns);
    if (err)
        return err;
    sums->by_task = options.for_xml;
    vec_for_each (origin, &sums->set.origins)
        sums->by_task &= origin->tgid != NOT_SEPARATED;
    sums->code = sums_new(sums->columns.list.len);
    sums->calls = call_graph_new(sums->columns.list.len);
    sums->wanted = sums_child(&sums->code, sums->code.root, true);
    struct summer summer = {sums, options};
    vec_for_each (hit, &sums->set.hits)
        add_hit(&summer, hit);
    call_graph_finish(&sums->calls);
    map_free(&summer.rows);
    vec_free(&summer.stack);
    sums->symbols = sums_below(sums->wanted, sums->by_task ? 5 : 3, SUMS_AS_ADDED);
    vec_for_each (symbol, &sums->symbols)
        order_sites(sums, *symbol);
    if (sums->wanted->first_child)
        return NULL;
    return error_hint(
        error_new("no symbol with samples passes --include-symbols and --exclude-symbols"),
        "`opreport --symbols` lists their names");
}

void op_sums_free(struct op_sums *sums) {
    vec_free(&sums->symbols);
    call_graph_free(&sums->calls);
    sums_free(&sums->code);
    columns_free(&sums->columns);
    sample_set_free(&sums->set);
}

bool op_reaches(const struct op_sums *sums, const struct amount *part, const struct amount *whole) {
    for (size_t i = 0; i < sums->columns.list.len; i++)
        if (percent_of(part[i], whole[i]) >= sums->set.reader->threshold)
            return true;
    return false;
}

void warn_without_calls(struct invocation *call, const struct sample_set *set) {
    size_t without = 0;
    vec_for_each (setup, &set->sessions.setups)
        without += !setup->callgraph;
    if (without)
        console_warn(&call->console, "operf --callgraph, or opcontrol --callgraph=DEPTH",
                     "%s recorded without call stacks, so callers and callees are missing",
                     without == set->sessions.setups.len ? "the session was" : "some runs were");
}
