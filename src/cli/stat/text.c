#include "cli/stat/output.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/setup_notes.h"

#include <math.h>

enum {
    VALUE_WIDTH = 17,
    LEAST_NAME_WIDTH = 16,
    GREATEST_NAME_WIDTH = 40,
};

struct page {
    FILE *stream;
    const struct plan *plan;
    const struct tally *tally;
    const char *margin; /* what each line starts with */
    int name_width;
    measure_vec measures;
    ratio_vec ratios;
};

static struct page page_of(FILE *stream, const struct plan *plan, const struct tally *tally,
                           const char *margin) {
    struct page page = {stream, plan, tally, margin, LEAST_NAME_WIDTH, tally_measures(tally)};
    page.ratios = ratios_find(&page.measures);
    vec_for_each (measure, &page.measures) {
        size_t width = strlen(measure->name);
        if (width > (size_t)page.name_width && width <= GREATEST_NAME_WIDTH)
            page.name_width = (int)width;
    }
    return page;
}

static void page_free(struct page *page) {
    vec_free(&page->measures);
    vec_free(&page->ratios);
}

static void put_printable(FILE *stream, const char *text) {
    AUTO(buffer_free) struct buffer printable = {0};
    text_add_printable(&printable, text);
    while (printable.len && printable.items[printable.len - 1] == ' ')
        printable.len--;
    fprintf(stream, "%s\n", buffer_string(&printable));
}

/* `values` gives the spread, and may be NULL. */
static void put_line(const struct page *page, const char *value, const char *name,
                     const struct series *values, const char *remark) {
    AUTO(buffer_free) struct buffer line = {0};
    buffer_printf(&line, "%s%*s  %-*s", page->margin, VALUE_WIDTH, value, page->name_width, name);
    double spread = values ? series_deviation(values) / values->mean : (double)NAN;
    if (isfinite(spread))
        buffer_printf(&line, "  +-%5.1f%%", 100 * spread);
    else if (page->tally->elapsed_ns.count > 1)
        buffer_printf(&line, "%10s", "");
    buffer_printf(&line, "  %s", remark);
    put_printable(page->stream, buffer_string(&line));
}

static uint64_t rounded(double value) {
    return value < 1.8e19 ? (uint64_t)(value + 0.5) : UINT64_MAX;
}

static char *spell_value(const struct event_tally *tally) {
    const struct planned_event *event = tally->event;
    double value = tally_value(tally);
    const char *mark = tally_status(tally) == COUNT_SCALED ? "~" : "";
    if (isnan(value))
        return string_copy("not counted");
    if (event->unit == UNIT_NANOSECONDS)
        return string_copy(text_duration(rounded(value)).text);
    if (event->scale_unit)
        return string_format("%s%.2f %s", mark, value, event->scale_unit);
    return string_format("%s%s", mark, text_count(rounded(value)).text);
}

/* The one figure that says most about the event. */
static void add_ratio(const struct page *page, size_t index, struct buffer *remark) {
    const struct planned_event *event = page->tally->events.items[index].event;
    double value = page->measures.items[index].value, elapsed = page->tally->elapsed_ns.mean;
    double cpu_ns = stat_cpu_ns(page->plan, page->tally);
    vec_for_each (ratio, &page->ratios) {
        double quotient = ratio_value(ratio, &page->measures);
        bool is_share = ratio->kind->is_share;
        if (isnan(quotient) || index != (is_share ? ratio->numerator : ratio->denominator))
            continue;
        buffer_printf(remark, "%.2f%s %s", is_share ? 100 * quotient : quotient,
                      is_share ? "%" : "", ratio->kind->phrase);
        return;
    }
    if (event->unit == UNIT_NANOSECONDS)
        buffer_printf(remark, "%.2f CPUs%s", value / elapsed,
                      isnan(cpu_ns) ? ", idle or not" : " busy");
    else if (event->flags == EVENT_CPU_TIME && cpu_ns > 0 && value > 0)
        buffer_printf(remark, "%.2f GHz", value / cpu_ns);
    else if (value > 0 && (event->scale_unit || value * (double)SECOND < 10 * elapsed))
        buffer_printf(remark, "%.2f a second", value * (double)SECOND / elapsed);
    else if (value > 0)
        buffer_printf(remark, "%s a second",
                      text_count(rounded(value * (double)SECOND / elapsed)).text);
}

static void put_events(const struct page *page) {
    for (size_t i = 0; i < page->tally->events.len; i++) {
        const struct event_tally *tally = &page->tally->events.items[i];
        AUTO(buffer_free) struct buffer remark = {0};
        add_ratio(page, i, &remark);
        if (tally->event->lost_kernel_side)
            buffer_printf(&remark, "%s[user code only]", remark.len ? "  " : "");
        if (tally_status(tally) == COUNT_SCALED)
            buffer_printf(&remark, "%s[scaled from %.1f%% of the time]", remark.len ? "  " : "",
                          floor(1000 * tally_counted_share(tally)) / 10);
        AUTO_FREE char *value = spell_value(tally);
        put_line(page, value, tally->event->name, &tally->values, buffer_string(&remark));
    }
}

static void put_topdown(const struct page *page, bool explains) {
    const struct topdown_model *model = topdown_model_of(&page->measures);
    if (!model)
        return;
    struct topdown topdown = topdown_of(model, &page->measures, &page->measures);
    if (explains)
        fprintf(page->stream, "\nPipeline slots (%s)\n", topdown_model_title(model));
    for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++) {
        AUTO_FREE char *share = string_format("%.1f%%", 100 * topdown.shares[fate]);
        if (!isnan(topdown.shares[fate]))
            put_line(page, share, slot_fates[fate].title, NULL,
                     explains ? slot_fates[fate].meaning : "");
    }
}

static void put_time(const struct page *page, const char *name, const struct series *ns) {
    if (ns->count)
        put_line(page, text_duration(rounded(ns->mean)).text, name, ns, "");
}

void stat_text_interval(FILE *stream, const struct plan *plan, const struct tally *tally,
                        uint64_t end_ns) {
    AUTO_FREE char *time = string_format("%9.3f s", (double)end_ns / (double)SECOND);
    AUTO(page_free) struct page page = page_of(stream, plan, tally, time);
    put_events(&page);
    put_topdown(&page, false);
    if (tally->events.len > 1)
        fputc('\n', stream);
}

void stat_text_total(FILE *stream, const struct plan *plan, const struct tally *tally,
                     const warning_vec *warnings) {
    AUTO(page_free) struct page page = page_of(stream, plan, tally, "");
    AUTO(buffer_free) struct buffer target = {0};
    describe_target(plan, &target);
    fputs("Counts for ", stream);
    put_printable(stream, buffer_string(&target));
    if (tally->elapsed_ns.count > 1)
        fprintf(stream, "Mean of %s runs, with the standard deviation of one run\n",
                text_count(tally->elapsed_ns.count).text);
    fputc('\n', stream);
    put_events(&page);
    fputc('\n', stream);
    put_time(&page, "elapsed", &tally->elapsed_ns);
    put_time(&page, "user", &tally->user_ns);
    put_time(&page, "system", &tally->system_ns);
    put_topdown(&page, true);
    if (warnings->len)
        fputc('\n', stream);
    vec_for_each (warning, warnings)
        text_print_message(stream, "Note: ", (*warning)->message, (*warning)->hint);
}
