/* The summary report. It has a part for each analysis that the recording allows. */
#include "analysis/event_table.h"
#include "analysis/memory/heap_use.h"
#include "analysis/memory/memory.h"
#include "analysis/waits/waits.h"
#include "base/clock.h"
#include "base/text.h"
#include "compat/vtune/reports.h"

#include <math.h>

enum {
    TOP_ROWS = 5
};

static void print_text(const struct grid_style *style, int level, const char *name,
                       const char *value) {
    const struct terminal *terminal = style->out.terminal;
    if (!style->delimiter) {
        terminal_line(terminal, STYLE_PLAIN, "%*s%s%s%s", 4 * level, "", name, *value ? ": " : "",
                      value);
        return;
    }
    fprintf(terminal->stream, "%d%s", level, style->delimiter);
    grid_put_csv(style, name, 0);
    fputs(style->delimiter, terminal->stream);
    grid_put_csv(style, value, 0);
    terminal_newline(terminal);
}

/* Leaves out a figure that is not known. */
static void print_figure(const struct grid_style *style, int level, const char *name,
                         enum figure_kind kind, double value) {
    if (!isnan(value))
        print_text(style, level, name, figure_text(style, kind, value).text);
}

static void print_heading(const struct grid_style *style, const char *title) {
    if (!style->delimiter)
        terminal_newline(style->out.terminal);
    print_text(style, 0, title, "");
}

static void print_table(const char *title, struct grid *grid) {
    if (!grid->table.rows)
        return;
    print_heading(grid->style, title);
    grid_print(grid, "0");
}

static void print_totals(const struct metrics *metrics, const struct grid_style *style) {
    const struct profile *profile = metrics->list.items[0].selection.profile;
    uint64_t elapsed_ns = 0, paused_ns = 0, threads = 0;
    vec_for_each (input, &profile->inputs) {
        const struct usage *usage = &input->recording->usage;
        threads += usage->tasks;
        if (usage->duration_ns > elapsed_ns) {
            elapsed_ns = usage->duration_ns;
            paused_ns = usage->paused_ns;
        }
    }
    const time_range_vec *times = &metrics->list.items[0].selection.times;
    print_figure(style, 0, "Elapsed Time", FIGURE_SECONDS,
                 (double)time_ranges_length(times, elapsed_ns) / SECOND);
    vec_for_each (metric, &metrics->list)
        print_figure(style, 1, metric->title, metric->kind, metric_total(metric));
    print_figure(style, 1, "Total Thread Count", FIGURE_COUNT, threads ? (double)threads : NAN);
    /* Pauses are summed over the whole run only. */
    print_figure(style, 1, "Paused Time", FIGURE_SECONDS,
                 times->len && paused_ns ? NAN : (double)paused_ns / SECOND);
}

static void print_counters(const struct event_table *events, const struct grid_style *style) {
    static const char *const fates[SLOT_FATE_COUNT] = {
        "Retiring", "Bad Speculation", "Front-End Bound", "Back-End Bound", "SMT Contention"};
    vec_for_each (ratio, &events->ratios)
        if (strcmp(ratio->kind->heading, "CPI") == 0)
            print_figure(style, 1, "CPI Rate", FIGURE_RATIO, trusted_ratio(ratio, &events->whole));
    struct topdown topdown = trusted_topdown(events, &events->whole);
    for (size_t fate = 0; fate < SLOT_FATE_COUNT; fate++)
        print_figure(style, 1, fates[fate], FIGURE_PERCENT, 100 * topdown.shares[fate]);
}

static void print_hotspots(const struct metric *metric, const flat_vec *rows,
                           const struct grid_style *style) {
    struct grid grid = grid_new(style);
    AUTO_FREE char *share = string_format("%% of %s(%%)", metric->title);
    struct amount all = metric->selection.total, rest = all;
    for (size_t i = 0; i <= TOP_ROWS && i < rows->len && rest.weight && table_row(&grid.table);
         i++) {
        struct amount amount = i < TOP_ROWS ? rows->items[i].self : rest;
        struct label label = i < TOP_ROWS
                                 ? grouping_label(&groupings[BY_FUNCTION],
                                                  metric->selection.profile, rows->items[i].key)
                                 : (struct label){"[Others]", "N/A"};
        put_function_name(&grid, "Function", label.name);
        table_text(&grid.table, NULL, "Module", label.module);
        grid_figure(&grid, metric->title, metric->kind, (double)amount.weight * metric->scale);
        grid_figure(&grid, share, FIGURE_PERCENT, 100 * amount_share(amount, all));
        rest.weight -= amount.weight;
    }
    print_table("Top Hotspots", &grid);
}

static void print_waits(const struct selection *selection, const struct grid_style *style) {
    AUTO(waits_found_free) struct waits_found found = {0};
    waits_find(selection, &found);
    struct grid grid = grid_new(style);
    for (size_t i = 0; i < TOP_ROWS && i < found.rows.len && table_row(&grid.table); i++) {
        const struct wait_row *row = &found.rows.items[i];
        AUTO_FREE char *object =
            string_format("%s%s%s%s", wait_kind_names[row->kind], *row->lock ? " " : "", row->lock,
                          row->is_idle ? " (idle)" : "");
        put_function_name(&grid, "Function", row->name);
        table_text(&grid.table, NULL, "Sync Object", object);
        grid_figure(&grid, "Wait Time", FIGURE_SECONDS, (double)row->wait_ns / SECOND);
        grid_figure(&grid, "Wait Count", FIGURE_COUNT, (double)row->count);
    }
    print_table("Top Waiting Objects", &grid);
}

static void print_objects(const struct selection *selection, const struct grid_style *style) {
    AUTO(memory_profile_free) struct memory_profile memory = {0};
    memory_profile_make(selection, &memory);
    struct grid grid = grid_new(style);
    for (size_t i = 0; i < TOP_ROWS && i < memory.rows.len && table_row(&grid.table); i++) {
        const struct object_use *use = &memory.rows.items[i];
        table_text(&grid.table, NULL, "Memory Object", use->object->name);
        grid_figure(&grid, "Samples", FIGURE_COUNT, (double)use->amount.samples);
        grid_figure(&grid,
                    memory.ranks_stores  ? "% of Stores(%)"
                    : memory.is_measured ? "% of Latency(%)"
                                         : "% of CPU Time(%)",
                    FIGURE_PERCENT, 100 * amount_share(use->amount, memory.total));
    }
    print_table(memory.is_measured ? "Top Memory Objects" : "Top Memory Objects (estimated)",
                &grid);
}

static void print_heap(const struct selection *selection, const struct grid_style *style) {
    AUTO(heap_use_free) struct heap_use use = heap_use_make(selection);
    struct grid grid = grid_new(style);
    for (size_t i = 0; i < TOP_ROWS && i < use.rows.len && table_row(&grid.table); i++) {
        AUTO_FREE char *name = allocation_site_name(&use.sites, use.rows.items[i].site);
        table_text(&grid.table, NULL, "Function", name);
        grid_figure(&grid, "Memory Consumption", FIGURE_BYTES, (double)use.rows.items[i].bytes);
        grid_figure(&grid, "Allocations", FIGURE_COUNT, (double)use.rows.items[i].blocks);
    }
    print_table("Top Memory-Consuming Functions", &grid);
}

static void print_platform(const struct selection *selection, const struct grid_style *style) {
    const struct profile *profile = selection->profile;
    const struct run_info *run = &profile->inputs.items[0].recording->run;
    AUTO_FREE char *collector = string_format("%s, sampling %s", run->recorder,
                                              profile->events.items[selection->event].info.name);
    print_heading(style, "Collection and Platform Info");
    if (run->target_kind == TARGET_COMMAND)
        print_text(style, 1, "Application Command Line", run->target);
    print_text(style, 1, "Operating System", run->kernel);
    print_text(style, 1, "Computer Name", run->host);
    print_text(style, 1, "Collector Type", collector);
    print_text(style, 1, "CPU", "");
    print_text(style, 2, "Name", *run->cpu_model ? run->cpu_model : "Unknown");
    print_figure(style, 2, "Logical CPU Count", FIGURE_COUNT, (double)run->cpus);
}

struct error *report_summary(const struct metrics *metrics, const struct grid_style *style) {
    const struct selection *selection = &metrics->list.items[0].selection;
    AUTO_VEC flat_vec rows = {0};
    struct error *err = flat_make(selection, &groupings[BY_FUNCTION], &rows);
    if (err)
        return err;
    AUTO(event_table_free) struct event_table events;
    event_table_of_totals(selection, &events);
    if (style->delimiter)
        fprintf(style->out.terminal->stream, "Hierarchy Level%sMetric Name%sMetric Value\n",
                style->delimiter, style->delimiter);
    print_totals(metrics, style);
    print_counters(&events, style);
    print_hotspots(&metrics->list.items[0], &rows, style);
    if (profile_has_waits(selection->profile))
        print_waits(selection, style);
    if (profile_address_flags(selection->profile))
        print_objects(selection, style);
    const struct metric *heap = metrics_find(metrics, ROLE_HEAP_BYTES);
    if (heap)
        print_heap(&heap->selection, style);
    print_platform(selection, style);
    return NULL;
}
