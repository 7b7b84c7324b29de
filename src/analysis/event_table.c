#include "analysis/event_table.h"

#include "analysis/caveats/events.h"

#include <math.h>

bool event_is_in_every_input(const struct profile *profile, uint8_t event) {
    vec_for_each (input, &profile->inputs)
        if (input_event_index(input, event) == input->recording->events.len)
            return false;
    return true;
}

static void add_column(struct event_table *table, uint8_t event) {
    vec_push(&table->columns,
             (struct event_column){event, .is_scaled = table->profile->events.items[event].scaled});
}

/* The heap's events would crowd the names out of a table of CPU time. */
static bool stands_beside(const struct profile *profile, uint8_t first, uint8_t other) {
    const struct event_info *info = &profile->events.items[other].info;
    return !event_is_of_waits(info) &&
           (!event_is_of_heap(info) || (info->role <= ROLE_HEAP_AT_PEAK &&
                                        event_is_of_heap(&profile->events.items[first].info)));
}

static void choose_columns(struct event_table *table, uint8_t first) {
    const struct profile *profile = table->profile;
    if (!profile->events.len)
        return;
    add_column(table, first);
    for (size_t event = 0; event < profile->events.len; event++)
        if (event != first && stands_beside(profile, first, (uint8_t)event) &&
            event_is_in_every_input(profile, (uint8_t)event) &&
            event_is_in_every_input(profile, first))
            add_column(table, (uint8_t)event);
}

static void fill_column(struct event_table *table, size_t column, const flat_vec *own,
                        bool by_total, flat_vec *rows) {
    for (size_t i = 0; i < own->len; i++) {
        const struct flat_row *row = &own->items[i];
        bool is_new = !sums_find(&table->cells, table->cells.root, row->key);
        sum_add(sums_child(&table->cells, table->cells.root, row->key), column,
                by_total ? row->total : row->self);
        if (is_new && column)
            vec_push(rows, (struct flat_row){row->key, row->inlined});
    }
}

/* Samples arrive much like a Poisson process. None at all still allows for about one. Many light
 * ones, as at the start of a thread in frequency mode, tell no more than their weight. */
static struct measure measure_of(const struct event_table *table, size_t column,
                                 struct amount amount) {
    const struct event_column *whole = &table->columns.items[column];
    const struct profile_event *event = &table->profile->events.items[whole->event];
    struct measure measure = {event->info.name, event->info.flags, (double)amount.weight};
    if (event_has_every_occurrence(event))
        return measure;
    struct amount typical = amount.samples ? amount : whole->total;
    if (!typical.samples)
        return (struct measure){measure.name, measure.flags, NAN, NAN};
    double period =
        fmax((double)typical.weight / (double)typical.samples, event_typical_weight(event));
    measure.variance = period * fmax((double)amount.weight, period);
    return measure;
}

void event_table_of_totals(const struct selection *selection, struct event_table *table) {
    *table = (struct event_table){selection->profile};
    choose_columns(table, selection->event);
    for (size_t column = 0; column < table->columns.len; column++) {
        struct selection part = selection_of_event(selection, table->columns.items[column].event);
        vec_free(&part.stacks);
        table->columns.items[column].total = part.total;
        vec_push(&table->whole, measure_of(table, column, part.total));
    }
    table->ratios = ratios_find(&table->whole);
    table->model = topdown_model_of(&table->whole);
}

struct error *event_table_make(const struct selection *selection, const struct grouping *grouping,
                               bool by_total, flat_vec *rows, struct event_table *table) {
    event_table_of_totals(selection, table);
    table->cells = sums_new(table->columns.len);
    fill_column(table, 0, rows, by_total, rows);
    for (size_t column = 1; column < table->columns.len; column++) {
        struct selection part = selection_of_event(selection, table->columns.items[column].event);
        AUTO_VEC flat_vec own = {0};
        struct error *err = flat_make(&part, grouping, &own);
        vec_free(&part.stacks);
        if (err)
            return err;
        fill_column(table, column, &own, by_total, rows);
    }
    return NULL;
}

void event_table_free(struct event_table *table) {
    vec_free(&table->columns);
    vec_free(&table->whole);
    vec_free(&table->ratios);
    sums_free(&table->cells);
}

bool event_table_is_scaled(const struct event_table *table) {
    vec_for_each (column, &table->columns)
        if (column->is_scaled)
            return true;
    return false;
}

const struct amount *event_table_cells(const struct event_table *table, uint32_t key) {
    return sums_find(&table->cells, table->cells.root, key)->amounts;
}

measure_vec event_table_measures(const struct event_table *table, uint32_t key) {
    measure_vec measures = {0};
    for (size_t column = 0; column < table->columns.len; column++)
        vec_push(&measures, measure_of(table, column, event_table_cells(table, key)[column]));
    return measures;
}

double trusted_ratio(const struct ratio *ratio, const measure_vec *measures) {
    double value = ratio_value(ratio, measures), error = ratio_error(ratio, measures);
    const struct measure *below = &measures->items[ratio->denominator];
    bool is_precise = error <= RELATIVE_ERROR * value;
    if (!ratio->kind->is_share)
        return is_precise ? value : (double)NAN;
    is_precise |= error <= SHARE_ERROR && sqrt(below->variance) <= RELATIVE_ERROR * below->value;
    /* More misses than accesses means that the samples of one event landed in a neighbour. */
    return is_precise && value <= 1 ? value : (double)NAN;
}

struct topdown trusted_topdown(const struct event_table *table, const measure_vec *measures) {
    struct topdown topdown = {0};
    bool is_trusted = table->model;
    if (table->model)
        topdown = topdown_of(table->model, measures, &table->whole);
    for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++)
        is_trusted &= isnan(topdown.shares[fate]) || topdown.errors[fate] <= SLOT_SHARE_ERROR;
    for (unsigned fate = 0; !is_trusted && fate < SLOT_FATE_COUNT; fate++)
        topdown.shares[fate] = NAN;
    return topdown;
}
