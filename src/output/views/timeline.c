/* The timeline view: a row for each stretch of time, with its load and what led it. */
#include "analysis/stretches.h"
#include "base/clock.h"
#include "base/file.h"
#include "output/views/sections.h"
#include "profile/time_of_day.h"

#include <inttypes.h>
#include <math.h>

enum {
    USUAL_ROWS = 30,
    ALL_ROWS = 1000, /* for --top 0 */
};

static struct error *check(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    if (selection->total.samples &&
        (!profile->samples.time ||
         profile->events.items[selection->event].info.flags & EVENT_NO_TIMES))
        return error_hint(error_new("the time of each sample was not recorded"),
                          "perf record --timestamp, or scorch record");
    return NULL;
}

/* In the reader's time zone; "" if it is not known. The viewer's engine has no time zones. */
static struct short_text spell_time_of_day(uint64_t unix_ns, bool with_date, bool with_fraction) {
    struct short_text spelt = {""};
#ifndef __wasm__
    struct tm local;
    if (!unix_ns || !localtime_r(&(time_t){(time_t)(unix_ns / SECOND)}, &local))
        return spelt;
    size_t length = strftime(spelt.text, sizeof spelt.text, with_date ? "%FT%T" : "%T", &local);
    if (with_fraction)
        snprintf(spelt.text + length, sizeof spelt.text - length, ".%03u",
                 (unsigned)(unix_ns % SECOND / MILLISECOND));
#endif
    return spelt;
}

/* Weights of time give the number of CPUs or threads, and others a rate for each second. */
static double load_of(const struct report *report, const struct timeline_stretch *stretch) {
    double load = (double)stretch->total.weight / (double)stretch->selected_ns;
    return report_unit(report) == UNIT_NANOSECONDS ? load : load * (double)SECOND;
}

static const char *title_of_load(const struct report *report) {
    const struct event_info *event =
        &report->selection->profile->events.items[report->selection->event].info;
    return event->unit != UNIT_NANOSECONDS ? "Per second"
           : event_is_of_waits(event)      ? "Threads"
                                           : "CPUs";
}

static void put_time(struct table *table, const struct report *report,
                     const struct timeline_stretches *stretches,
                     const struct timeline_stretch *stretch) {
    const struct profile *profile = report->selection->profile;
    uint64_t length = stretches->length_ns,
             unix_ns = profile_time_of_day(profile, stretch->time.from);
    int decimals = length >= SECOND              ? 0
                   : length >= 100 * MILLISECOND ? 1
                   : length >= 10 * MILLISECOND  ? 2
                                                 : 3;
    table_count(table, "start_ns", "From", stretch->time.from);
    if (output_is_text(table->out))
        table_respell(table, "%.*f s", decimals, (double)stretch->time.from / (double)SECOND);
    table_count(table, "duration_ns", NULL, stretch->selected_ns);
    if (!profile_time_of_day(profile, stretches->all.items[0].time.from))
        return;
    table_id(table, "start_unix_ns", NULL, unix_ns);
    table_text(table, "time_of_day", "Time of day", spell_time_of_day(unix_ns, true, true).text);
    if (output_is_text(table->out))
        table_respell(
            table, "%s",
            spell_time_of_day(unix_ns, length >= 3600 * SECOND, length < 5 * SECOND).text);
}

static void put_leaders(struct table *table, const struct report *report,
                        const struct timeline_stretch *stretch) {
    const struct profile *profile = report->selection->profile;
    const struct stretch_leader *first = stretch->leaders;
    struct label label = {.name = "", .module = ""};
    if (first->self.weight)
        label = grouping_label(report->grouping, profile, first->key);
    table_share(table, "leader_share", "Part",
                first->self.weight ? amount_share(first->self, stretch->total) : NAN);
    table_name(table, "name", "Led by", label.name);
    if (output_is_text(table->out) && report->grouping == &groupings[BY_LINE] && label.line)
        table_respell(table, "%s %s:%" PRIu64, label.name, path_base(label.file), label.line);
    table_text(table, "module",
               report->grouping->place_key && !report->grouping->coarse ? "Module" : NULL,
               label.module)
        ->style = STYLE_DIM;
    if (!table_nest(table))
        return;
    struct table leaders = {.out = table->out, .member = "leaders", .fields = "name,module"};
    unsigned fields = report->grouping->fields;
    for (const struct stretch_leader *leader = first;
         leader < first + STRETCH_LEADERS && leader->self.weight && table_row(&leaders); leader++) {
        label = grouping_label(report->grouping, profile, leader->key);
        table_name(&leaders, "name", NULL, label.name);
        table_text(&leaders, "module", NULL, label.module);
        table_text(&leaders, fields & LABEL_FILE ? "file" : NULL, NULL, label.file);
        table_id(&leaders, fields & LABEL_LINE ? "line" : NULL, NULL, label.line);
        table_id(&leaders, fields & LABEL_PID ? "pid" : NULL, NULL, label.pid);
        table_id(&leaders, fields & LABEL_TID ? "tid" : NULL, NULL, label.tid);
        table_count(&leaders, "samples", NULL, leader->self.samples);
        table_count(&leaders, "weight", NULL, leader->self.weight);
        table_share(&leaders, "share", NULL, amount_share(leader->self, stretch->total));
    }
    table_end(&leaders);
}

static struct error *show(const struct report *report) {
    const struct selection *selection = report->selection;
    size_t most = report->top == TOP_DEFAULT ? USUAL_ROWS : (size_t)report->top ?: ALL_ROWS;
    AUTO(timeline_stretches_free)
    struct timeline_stretches stretches =
        timeline_stretches_make(selection, report->grouping, most);
    if (report->out.json)
        json_uint(report->out.json, "stretch_ns", stretches.length_ns);
    if (output_is_text(&report->out)) {
        print_selection(report->out.terminal, selection);
        print_fact(report->out.terminal, "Rows", "one for each %s",
                   text_duration(stretches.length_ns).text);
    }
    /* A sliver at either end has too few samples to set the scale. */
    double highest = 0;
    vec_for_each (stretch, &stretches.all)
        if (stretch->selected_ns >= stretches.length_ns / 4 || stretches.all.len <= 2)
            highest = fmax(highest, load_of(report, stretch));
    struct table table = {
        .out = &report->out,
        .fields = "start_ns,duration_ns,start_unix_ns,time_of_day,samples,weight,share,load,name,"
                  "module,leader_share",
        .is_spaced = true,
    };
    for (size_t i = 0; i < stretches.all.len && table_row(&table); i++) {
        const struct timeline_stretch *stretch = &stretches.all.items[i];
        double load = load_of(report, stretch), height = highest > 0 ? fmin(1, load / highest) : 0;
        put_time(&table, report, &stretches, stretch);
        table_real(&table, "load", title_of_load(report), load);
        if (output_is_text(table.out) && report_unit(report) != UNIT_NANOSECONDS)
            table_respell(&table, "%s",
                          weight_text(report_unit(report), (uint64_t)fmin(load, 1e19)).text);
        table_bar(&table, STYLE_PLAIN, height);
        table_count(&table, "samples", "Samples", stretch->total.samples)->style = STYLE_DIM;
        table_count(&table, "weight", NULL, stretch->total.weight);
        table_share(&table, "share", NULL, amount_share(stretch->total, selection->total));
        put_leaders(&table, report, stretch);
    }
    table_end(&table);
    return NULL;
}

const struct view timeline_view = {
    .show = show, .check = check, .needs_times = true, .follows_clock = true};
