#include "cli/stat/output.h"

#include "collect/setup_notes.h"
#include "output/table.h"

#include <math.h>

static const char *const status_names[] = {
    [COUNT_EXACT] = "exact",
    [COUNT_SCALED] = "scaled",
    [COUNT_SILENT] = "silent",
    [COUNT_NOT_COUNTED] = "not-counted",
};

/* Strings are NULL, and numbers NAN, where they do not apply. */
struct row {
    const char *name, *kind;
    double value;
    const char *unit;
    double deviation;
    const char *status;
    const struct event_tally *event;
};

struct rows {
    struct table table;
    uint64_t end_ns; /* 0 for the total */
};

double stat_cpu_ns(const struct plan *plan, const struct tally *tally) {
    vec_for_each (each, &tally->events)
        if (event_is_timer(&each->event->attr) && plan->target != TARGET_SYSTEM)
            return tally_value(each);
    return NAN;
}

static void put_row(struct rows *rows, struct row row) {
    struct table *table = &rows->table;
    table_row(table);
    table_text(table, "name", NULL, row.name);
    table_text(table, "kind", NULL, row.kind);
    table_real(table, "value", NULL, row.value);
    table_text(table, "unit", NULL, row.unit);
    table_real(table, "deviation", NULL, row.deviation);
    table_text(table, "status", NULL, row.status);
    if (row.event) {
        uint64_t flags = row.event->event->flags;
        table_share(table, "counted_share", NULL, tally_counted_share(row.event));
        table_text(table, "modes", NULL,
                   flags & EVENT_NO_KERNEL ? "user"
                   : flags & EVENT_NO_USER ? "kernel"
                                           : "all");
        table_count(table, "raw_count", NULL, row.event->sum.value);
    }
    if (rows->end_ns)
        table_count(table, "interval_end_ns", NULL, rows->end_ns);
}

static void put_time(struct rows *rows, const char *name, const struct series *ns) {
    if (ns->count)
        put_row(rows, (struct row){name, "time", ns->mean, "ns", series_deviation(ns), "exact"});
}

static void put_derived(struct rows *rows, const char *name, const char *kind, double value,
                        bool is_scaled) {
    const char *status = status_names[isnan(value) ? COUNT_NOT_COUNTED
                                      : is_scaled  ? COUNT_SCALED
                                                   : COUNT_EXACT];
    put_row(rows, (struct row){name, kind, value, NULL, NAN, status});
}

static void put_ratios(struct rows *rows, const struct plan *plan, const struct tally *tally) {
    const struct event_tally *events = tally->events.items;
    AUTO_VEC measure_vec measures = tally_measures(tally);
    AUTO_VEC ratio_vec ratios = ratios_find(&measures);
    double cpu_ns = stat_cpu_ns(plan, tally);
    if (!isnan(cpu_ns))
        put_derived(rows, "cpus_busy", "ratio", cpu_ns / tally->elapsed_ns.mean, false);
    vec_for_each (ratio, &ratios)
        put_derived(rows, ratio->kind->key, "ratio", ratio_value(ratio, &measures),
                    tally_status(&events[ratio->numerator]) == COUNT_SCALED ||
                        tally_status(&events[ratio->denominator]) == COUNT_SCALED);
    const struct topdown_model *model = topdown_model_of(&measures);
    if (!model)
        return;
    bool any_scaled = false;
    vec_for_each (each, &tally->events)
        any_scaled |= tally_status(each) == COUNT_SCALED;
    struct topdown topdown = topdown_of(model, &measures, &measures);
    for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++)
        put_derived(rows, slot_fates[fate].key, "topdown", topdown.shares[fate], any_scaled);
}

static void put_rows(struct stat_output *output, const struct tally *tally, uint64_t end_ns) {
    struct json *json = output->format == FORMAT_JSON ? &output->json : NULL;
    struct rows rows = {
        .table = {.out = &(struct output){.json = json, .csv = json ? NULL : output->stream},
                  .fields = "name,kind,value,unit,deviation,status,counted_share,modes,raw_count,"
                            "interval_end_ns",
                  .continues = output->has_begun},
        .end_ns = end_ns,
    };
    vec_for_each (each, &tally->events) {
        const struct planned_event *event = each->event;
        put_row(&rows, (struct row){event->name, "event", tally_value(each),
                                    event->unit == UNIT_NANOSECONDS ? "ns" : event->scale_unit,
                                    series_deviation(&each->values),
                                    status_names[tally_status(each)], each});
    }
    put_time(&rows, "elapsed", &tally->elapsed_ns);
    put_time(&rows, "user", &tally->user_ns);
    put_time(&rows, "system", &tally->system_ns);
    put_ratios(&rows, output->plan, tally);
    table_end(&rows.table);
}

static void begin_json(struct stat_output *output) {
    AUTO(buffer_free) struct buffer target = {0};
    describe_target(output->plan, &target);
    output->json = (struct json){output->stream};
    json_object(&output->json, NULL);
    json_string(&output->json, "target", buffer_string(&target));
    json_array(&output->json, "intervals");
}

bool stat_write_interval(struct stat_output *output, const struct tally *tally, uint64_t end_ns) {
    if (output->format == FORMAT_TEXT) {
        stat_text_interval(output->stream, output->plan, tally, end_ns);
    } else if (output->format == FORMAT_CSV) {
        put_rows(output, tally, end_ns);
    } else {
        if (!output->has_begun)
            begin_json(output);
        json_object(&output->json, NULL);
        json_uint(&output->json, "end_ns", end_ns);
        put_rows(output, tally, end_ns);
        json_end_object(&output->json);
    }
    output->has_begun = true;
    return fflush(output->stream) == 0;
}

void stat_write_total(struct stat_output *output, const struct tally *tally,
                      const warning_vec *warnings, int exit_status) {
    struct json *json = &output->json;
    if (output->format != FORMAT_JSON) {
        if (output->format == FORMAT_TEXT)
            stat_text_total(output->stream, output->plan, tally, warnings);
        else
            put_rows(output, tally, 0);
        return;
    }
    if (!output->has_begun)
        begin_json(output);
    json_end_array(json);
    json_uint(json, "runs", tally->elapsed_ns.count);
    if (output->plan->command)
        json_int(json, "exit_status", exit_status);
    else
        json_null(json, "exit_status");
    put_rows(output, tally, 0);
    json_array(json, "warnings");
    vec_for_each (warning, warnings)
        json_string(json, NULL, (*warning)->message);
    json_end_array(json);
    json_end_object(json);
}
