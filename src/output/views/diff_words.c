/* What a comparison says in words, whatever the format. */
#include "output/views/diff.h"
#include "profile/time_of_day.h"
#include "symbols/names/bare_name.h"

#include <math.h>

/* Of a row that did not change, to be shown unasked. */
#define LEAST_SHARE 0.01

enum {
    USUAL_ROWS = 12,
    LIBRARY_ROWS = 3,
};

struct short_text diff_change_text(double change) {
    struct short_text text;
    if (change >= 9)
        snprintf(text.text, sizeof text.text, "x%.0f", fmin(change + 1, 1e9));
    else
        snprintf(text.text, sizeof text.text, "%+.*f%%", fabs(change) < 0.1, 100 * change);
    return text;
}

struct short_text diff_interval_text(const struct compared *compared) {
    struct short_text text = {0};
    if (!isnan(compared->low))
        snprintf(text.text, sizeof text.text, "%.12s to %.12s",
                 diff_change_text(compared->low).text, diff_change_text(compared->high).text);
    return text;
}

struct short_text diff_amount_text(const struct diff *diff, uint64_t unit,
                                   const struct amount amounts[2], enum diff_side side) {
    /* Nothing at all is written without a unit. */
    return weight_text(amounts[side].weight ? unit : UNIT_EVENTS,
                       (uint64_t)fmin(round(diff_mean(diff, amounts, side)), 1e19));
}

struct short_text diff_mean_text(const struct diff *diff, enum whole_measure measure,
                                 enum diff_side side, const char *sign) {
    const struct diff_whole *whole = &diff->wholes[measure];
    double mean = diff_mean(diff, whole->compared.amounts, side);
    struct short_text text =
        diff_amount_text(diff, diff_whole_unit(diff, measure), whole->compared.amounts, side);
    size_t length = strlen(text.text);
    if (mean > 0 && !isnan(whole->deviations[side]))
        snprintf(text.text + length, sizeof text.text - length, " %s %.8s", sign,
                 caveat_percent(whole->deviations[side] / mean).text);
    return text;
}

struct short_text diff_part_text(const struct diff *diff, const struct compared *part) {
    return part->amounts[OLD].weight ? diff_change_text(diff_change(diff, part->amounts))
                                     : (struct short_text){0};
}

static const char *direction_word(const struct diff *diff, uint64_t unit, double change) {
    if (unit == UNIT_NANOSECONDS && !diff->options.by_share)
        return change > 0 ? "slower" : "faster";
    return change > 0 ? "more" : "less";
}

const char *diff_verdict(const struct diff *diff, const struct diff_row *row) {
    const struct compared *self = &row->by[ROW_SELF];
    if (!self->significant)
        return row->has_moved ? "moved" : "noise";
    return !row->seen[OLD] ? "new"
           : !row->seen[NEW]
               ? "gone"
               : direction_word(diff, diff->event->unit, diff_rise(diff, self->amounts));
}

bool diff_is_in_callees(const struct diff_row *row) {
    return !row->by[ROW_SELF].significant && row->is_own && row->by[ROW_TOTAL].significant;
}

const char *diff_row_word(const struct diff *diff, const struct diff_row *row) {
    return diff_is_in_callees(row) ? "callees" : diff_verdict(diff, row);
}

uint64_t diff_whole_unit(const struct diff *diff, enum whole_measure measure) {
    return measure == WHOLE_EVENT ? diff->event->unit : UNIT_NANOSECONDS;
}

const char *diff_whole_verdict(const struct diff *diff, enum whole_measure measure) {
    const struct diff_whole *whole = &diff->wholes[measure];
    return !whole->is_judged              ? "not judged"
           : !whole->compared.significant ? "within the noise"
                                          : direction_word(diff, diff_whole_unit(diff, measure),
                                                           diff_whole_change(diff, measure));
}

static bool samples_cpu_time(const struct diff *diff) {
    return diff->event->unit == UNIT_NANOSECONDS && diff->event->flags & EVENT_CPU_TIME;
}

const char *diff_whole_title(const struct diff *diff, enum whole_measure measure) {
    const struct diff_whole *cpu = &diff->wholes[WHOLE_CPU], *event = &diff->wholes[WHOLE_EVENT];
    bool is_filtered = diff->selections[OLD]->filtered || diff->selections[NEW]->filtered;
    if (measure != WHOLE_EVENT)
        return !diff->wholes[measure].is_known ? NULL
               : measure == WHOLE_CPU          ? "CPU time"
                                               : "Elapsed";
    if (!samples_cpu_time(diff))
        return diff->event->name;
    bool adds_nothing =
        cpu->is_judged && (cpu->compared.significant || !event->compared.significant);
    return is_filtered ? "Selected" : adds_nothing ? NULL : "Sampled";
}

char *diff_run_text(const struct diff *diff, enum diff_side side) {
    const struct selection *selection = diff->selections[side];
    const struct profile *profile = selection->profile;
    const struct profile_event *own = &profile->events.items[selection->event];
    struct buffer text = {0};
    buffer_add_text(&text, diff->options.names[side] ?: profile->inputs.items[0].path);
    buffer_add_text(&text, ": ");
    size_t runs = diff->repeats.count[side];
    if (profile->inputs.len > 1 && !profile_is_in_stretches(profile))
        buffer_printf(&text, runs > 1 ? "%zu runs, each with " : "%zu ranks, in all ",
                      runs > 1 ? runs : profile->inputs.len);
    buffer_printf(&text, "%s%s of %s",
                  own->scaled || own->info.flags & EVENT_ESTIMATED ? "about " : "",
                  diff_amount_text(diff, diff->event->unit, diff_all(diff), side).text,
                  samples_cpu_time(diff) ? "CPU time" : diff->event->name);
    if (diff->event->role == ROLE_SAMPLED)
        buffer_printf(&text, " in %s samples",
                      text_count(diff_all(diff)[side].samples / runs).text);
    return buffer_take_string(&text);
}

/* Who compares heaps asks about bytes, and the elapsed time includes the work of following them. */
static bool leads_with_waiting(const struct diff *diff) {
    return diff_shows_waiting(diff) && !event_is_of_heap(diff->event);
}

char *diff_total_text(const struct diff *diff) {
    if (diff->options.by_share)
        return string_copy("Shares are compared, not amounts.");
    double elapsed = diff_whole_change(diff, WHOLE_ELAPSED);
    if (leads_with_waiting(diff))
        return string_format("Elapsed %s: the program waited %s, which the CPU time does not show.",
                             diff_change_text(elapsed).text, elapsed > 0 ? "longer" : "less");
    enum whole_measure measure =
        samples_cpu_time(diff) && !diff_whole_title(diff, WHOLE_EVENT) ? WHOLE_CPU : WHOLE_EVENT;
    const struct diff_whole *clock = &diff->wholes[WHOLE_ELAPSED];
    bool mostly_waits = clock->is_judged && diff->wholes[WHOLE_CPU].compared.amounts[NEW].weight <
                                                clock->compared.amounts[NEW].weight / 10;
    if (samples_cpu_time(diff) && (mostly_waits || (clock->compared.significant &&
                                                    !diff->wholes[measure].compared.significant)))
        measure = WHOLE_ELAPSED;
    if (!diff->wholes[measure].compared.significant && event_is_of_waits(diff->event) &&
        diff->wholes[WHOLE_CPU].compared.significant)
        return string_format("CPU time %s: %s.",
                             diff_change_text(diff_whole_change(diff, WHOLE_CPU)).text,
                             diff_whole_verdict(diff, WHOLE_CPU));
    double change = diff_whole_change(diff, measure);
    return string_format("In all %s: %s.", isinf(change) ? "new" : diff_change_text(change).text,
                         diff_whole_verdict(diff, measure));
}

/* A function that was there before may have had no time in the measure that rose. */
static struct short_text rise_text(double change, bool was_there) {
    return !isinf(change) ? diff_change_text(change)
           : was_there    ? (struct short_text){"up from nothing"}
                          : (struct short_text){"new"};
}

const char *diff_callees_text(enum row_measure measure) {
    return measure == ROW_CHARGED ? "the libraries that it calls" : "what it calls";
}

static char *cause_text(const struct diff *diff) {
    const struct diff_row *row = &diff->rows.items[diff->cause];
    const struct compared *part = &row->by[diff->cause_measure], *self = &row->by[ROW_SELF];
    double rise = diff_rise(diff, part->amounts), change = diff_change(diff, part->amounts);
    AUTO_FREE char *name = bare_name(row->name);
    struct buffer text = {0};
    buffer_printf(&text, "%s changed most", name);
    if (fabs(diff_rise(diff, self->amounts) - rise) > fabs(rise) / 10)
        buffer_printf(&text, ", with %s", diff_callees_text(diff->cause_measure));
    buffer_printf(&text, ": %s%s", isinf(change) ? "it is " : "",
                  rise_text(change, row->seen[OLD]).text);
    if (!isnan(part->low))
        buffer_printf(&text, " (%s)", diff_interval_text(part).text);
    if (diff->options.by_share)
        buffer_printf(&text, ", from %s to %s.",
                      share_text(amount_share(part->amounts[OLD], diff_all(diff)[OLD])).text,
                      share_text(amount_share(part->amounts[NEW], diff_all(diff)[NEW])).text);
    else
        buffer_printf(&text, ", from %s to %s.",
                      diff_amount_text(diff, diff->event->unit, part->amounts, OLD).text,
                      diff_amount_text(diff, diff->event->unit, part->amounts, NEW).text);
    return buffer_take_string(&text);
}

char *diff_functions_text(const struct diff *diff) {
    if (diff->cause != NO_ROW)
        return cause_text(diff);
    if (leads_with_waiting(diff) && !event_is_of_waits(diff->event))
        return string_copy("Record with -A waits to see where.");
    size_t count = 0;
    vec_for_each (row, &diff->rows)
        count += row->by[ROW_SELF].significant;
    return count ? string_format("%zu function%s changed by more than noise.", count,
                                 count == 1 ? "" : "s")
                 : string_copy("No function changed by more than noise.");
}

static void add_rise(struct buffer *text, const char *name, double change, bool was_there) {
    buffer_printf(text, "%s%s (%s)", text->len ? ", " : "", name,
                  rise_text(change, was_there).text);
}

char *diff_failure_text(const struct diff *diff, const struct diff_gate *gate) {
    AUTO(buffer_free) struct buffer risen = {0};
    for (enum whole_measure measure = 0; measure < WHOLE_MEASURES; measure++)
        if (gate->failing_wholes[measure] &&
            !(measure == WHOLE_CPU && samples_cpu_time(diff) && gate->failing_wholes[WHOLE_EVENT]))
            add_rise(&risen, whole_names[measure], diff_whole_change(diff, measure), true);
    vec_for_each (number, &gate->failing_rows) {
        const struct diff_row *row = &diff->rows.items[*number];
        if (!row->is_own && diff->rows.items[gate->failing_rows.items[0]].is_own)
            break;
        add_rise(
            &risen, row->name,
            diff_change(diff, row->by[diff_failing_measure(diff, *number, gate->limit)].amounts),
            row->seen[OLD]);
    }
    return string_format("a rise of more than %g%% in %s", 100 * gate->limit,
                         buffer_string(&risen));
}

static bool has_changed(const struct diff_row *row) {
    return row->by[ROW_SELF].significant || (row->is_own && row->by[ROW_CHARGED].significant);
}

u32_vec diff_rows_for_reader(const struct diff *diff, size_t top, size_t *left_out) {
    u32_vec shown = {0};
    size_t libraries = 0, count = 0;
    if (diff->cause != NO_ROW)
        vec_push(&shown, diff->cause);
    for (int changed = 1; changed >= 0; changed--) {
        for (uint32_t i = 0; i < diff->rows.len; i++) {
            const struct diff_row *row = &diff->rows.items[i];
            const struct amount *self = row->by[ROW_SELF].amounts;
            if (i == diff->cause || has_changed(row) != changed ||
                !(changed || self[OLD].samples || self[NEW].samples))
                continue;
            count++;
            double share = fmax(amount_share(self[OLD], diff_all(diff)[OLD]),
                                amount_share(self[NEW], diff_all(diff)[NEW]));
            bool has_room =
                top ? shown.len < top : changed || (shown.len < USUAL_ROWS && share >= LEAST_SHARE);
            if (has_room &&
                (top || row->is_own || diff->cause == NO_ROW || libraries++ < LIBRARY_ROWS))
                vec_push(&shown, i);
        }
    }
    *left_out = count + (diff->cause != NO_ROW) - shown.len;
    return shown;
}
