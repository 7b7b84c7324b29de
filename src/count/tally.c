#include "count/tally.h"

#include <math.h>

static void series_add(struct series *series, double value) {
    double step = value - series->mean;
    series->mean += step / (double)++series->count;
    series->squares += step * (value - series->mean);
}

double series_deviation(const struct series *series) {
    return series->count > 1 ? sqrt(series->squares / (double)(series->count - 1)) : (double)NAN;
}

struct tally tally_of(const planned_event_vec *events) {
    struct tally tally = {0};
    vec_for_each (event, events)
        vec_push(&tally.events, (struct event_tally){event});
    return tally;
}

static void add_count(struct event_tally *tally, struct count count) {
    tally->sum.value += count.value;
    tally->sum.enabled_ns += count.enabled_ns;
    tally->sum.running_ns += count.running_ns;
    if (count.enabled_ns && !count.running_ns)
        return;
    double value = (double)count.value;
    if (count.running_ns < count.enabled_ns)
        value *= (double)count.enabled_ns / (double)count.running_ns;
    series_add(&tally->values, tally->event->scale > 0 ? value * tally->event->scale : value);
}

void tally_add(struct tally *tally, const struct count_result *result) {
    for (size_t i = 0; i < tally->events.len; i++)
        add_count(&tally->events.items[i], result->counts.items[i]);
    series_add(&tally->elapsed_ns, (double)result->elapsed_ns);
    if (!result->has_cpu_times)
        return;
    series_add(&tally->user_ns, (double)result->user_ns);
    series_add(&tally->system_ns, (double)result->system_ns);
}

void tally_free(struct tally *tally) {
    vec_free(&tally->events);
}

enum count_status tally_status(const struct event_tally *tally) {
    if (!tally->values.count)
        return COUNT_NOT_COUNTED;
    if (event_is_hardware(&tally->event->attr) && tally->sum.running_ns && !tally->sum.value)
        return COUNT_SILENT;
    return tally->sum.running_ns < tally->sum.enabled_ns ? COUNT_SCALED : COUNT_EXACT;
}

double tally_value(const struct event_tally *tally) {
    return tally->values.count ? tally->values.mean : (double)NAN;
}

double tally_counted_share(const struct event_tally *tally) {
    const struct count *sum = &tally->sum;
    return sum->running_ns < sum->enabled_ns ? (double)sum->running_ns / (double)sum->enabled_ns
                                             : 1;
}

measure_vec tally_measures(const struct tally *tally) {
    measure_vec measures = {0};
    vec_for_each (each, &tally->events) {
        double deviation = series_deviation(&each->values);
        vec_push(&measures, (struct measure){each->event->name, each->event->flags,
                                             tally_status(each) == COUNT_SILENT ? (double)NAN
                                                                                : tally_value(each),
                                             deviation * deviation / (double)each->values.count});
    }
    return measures;
}
