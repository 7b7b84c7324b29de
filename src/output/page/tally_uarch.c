/* The formulas of web/data/counters.ts. */
#include "analysis/event_caveats.h"
#include "analysis/event_table.h"
#include "output/page/tally.h"

static void json_factors(struct json *json, double above, double below) {
    json_array(json, NULL);
    json_real(json, NULL, above);
    json_real(json, NULL, below);
    json_end_array(json);
}

static void json_ratios(struct json *json, const struct event_table *table) {
    json_object(json, "ratios");
    vec_for_each (ratio, &table->ratios) {
        json_array(json, ratio->kind->key);
        for (size_t column = 0; column < table->columns.len; column++)
            json_factors(json, column == ratio->numerator, column == ratio->denominator);
        json_end_array(json);
    }
    json_end_object(json);
}

static void json_slots(struct json *json, const char *key, const struct event_table *table,
                       double time_alone) {
    json_object(json, key);
    for (unsigned fate = 0; table->model && fate < SLOT_FATE_COUNT; fate++) {
        json_array(json, slot_fates[fate].key);
        vec_for_each (measure, &table->whole) {
            struct topdown_factors factors =
                topdown_factors_of(table->model, time_alone, fate, measure->name);
            json_factors(json, factors.fate, factors.slots);
        }
        json_end_array(json);
    }
    json_end_object(json);
}

static void json_time_alone(struct json *json, const struct event_table *table) {
    json_array(json, "time_alone");
    vec_for_each (measure, &table->whole)
        json_factors(json, strcmp(measure->name, TOPDOWN_ALONE) == 0,
                     strcmp(measure->name, TOPDOWN_REFERENCE) == 0);
    json_end_array(json);
}

struct error *tally_uarch(const struct page *page, const struct selection *selection,
                          FILE *stream) {
    AUTO(event_table_free) struct event_table table;
    AUTO_VEC flat_vec rows = {0};
    struct error *err = event_table_make(selection, &groupings[BY_MODULE], false, &rows, &table);
    if (err)
        return err;
    struct json json = {stream};
    json_object(&json, NULL);
    json_array(&json, "columns");
    vec_for_each (column, &table.columns) {
        json_object(&json, NULL);
        json_uint(&json, "event", column->event);
        json_bool(&json, "has_every_occurrence",
                  event_has_every_occurrence(&selection->profile->events.items[column->event]));
        json_real(&json, "typical_weight",
                  event_typical_weight(&selection->profile->events.items[column->event]));
        json_end_object(&json);
    }
    json_end_array(&json);
    json_ratios(&json, &table);
    json_slots(&json, "slots_alone", &table, 1);
    json_slots(&json, "slots_beside", &table, 0);
    json_time_alone(&json, &table);
    json_real(&json, "relative_error", RELATIVE_ERROR);
    json_real(&json, "share_error", SHARE_ERROR);
    json_real(&json, "slot_share_error", SLOT_SHARE_ERROR);
    json_end_object(&json);
    return NULL;
}
