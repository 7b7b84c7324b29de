/* The threads view: work against spinning, and what keeps the threads or ranks from scaling. */
#include "analysis/threads/findings.h"
#include "base/file.h"
#include "output/views/largest_rows.h"
#include "output/views/sections.h"

#include <inttypes.h>
#include <math.h>

#define LEAST_SHARE 0.005 /* of the rows that text shows unasked */

enum {
    USUAL_THREADS = 16,
    USUAL_COSTS = 5,
};

static struct error *check(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    size_t event = profile_cpu_event(profile);
    bool has_time =
        event < profile->events.len && profile->events.items[event].info.unit == UNIT_NANOSECONDS;
    vec_for_each (input, &profile->inputs)
        has_time |= event < profile->events.len && input->recording->usage.cpu_ns;
    if (has_time)
        return NULL;
    return error_hint(error_new("--view threads needs samples of CPU time, and has none"),
                      "scorch record -- COMMAND, without -e");
}

static struct table_cell *put_time(struct table *table, const char *field, const char *title,
                                   double ns) {
    return table_weight(table, field, title, UNIT_NANOSECONDS, (uint64_t)fmin(fmax(ns, 0), 0x1p62));
}

static void put_speedup(struct table *table, const char *title, double speedup) {
    table_real(table, "speedup", title, speedup);
    if (!isnan(speedup))
        table_respell(table, "%.2fx", speedup);
}

/* The function, the line, and a range of time for --time. */
static void put_cost(struct table *table, const struct profile *profile, const char *title,
                     const struct cost *cost, const char *shown_as) {
    const struct profile_function *function = &profile->functions.items[cost->place.function];
    const char *file = profile_string(profile, cost->place.file);
    table_name(table, "function", title, shown_as ?: profile_string(profile, function->name));
    table_path(table, "file", "Line", file)->style = STYLE_DIM;
    if (cost->place.line)
        table_respell(table, "%s:%" PRIu32, path_base(file), cost->place.line);
    table_id(table, "line", NULL, cost->place.line);
    table_text(table, "module", NULL, profile_string(profile, function->module_name));
    table_count(table, "longest_start_ns", NULL, cost->longest.from);
    table_count(table, "longest_ns", NULL, cost->longest.to - cost->longest.from);
}

/* Begins the next row of a list, unless it is past the limit or too small to show unasked. */
static bool next_row(struct table *table, const struct report *report, size_t count, double share) {
    bool is_small =
        output_is_text(&report->out) && report->top == TOP_DEFAULT && share < LEAST_SHARE;
    return !is_small && table->rows < report_row_limit(report, USUAL_COSTS, count) &&
           table_row(table);
}

static void show_serial(const struct report *report, const struct scaling *scaling) {
    struct table table = {.out = &report->out, .member = "serial", .is_spaced = true};
    vec_for_each (cost, &scaling->serial) {
        double share = scaling_share_of_run(scaling, cost->ns);
        if (!next_row(&table, report, scaling->serial.len, share))
            break;
        put_time(&table, "serial_ns", "Serial", cost->ns / (double)scaling->runs);
        table_heat(&table, "share", "Of run", share);
        put_speedup(&table, "If parallel", scaling_serial_speedup(scaling, cost->ns));
        put_cost(&table, report->selection->profile, "Function", cost, NULL);
    }
    table_end(&table);
}

static void show_regions(const struct report *report, const struct scaling *scaling) {
    const struct profile *profile = report->selection->profile;
    struct table table = {.out = &report->out, .member = "regions", .is_spaced = true};
    bool is_wide = output_is_wide(&report->out);
    vec_for_each (region, &scaling->regions) {
        double share = scaling_share_of_run(scaling, region->elapsed_ns);
        if (!region->threads || !next_row(&table, report, scaling->regions.len, share))
            continue;
        put_time(&table, "elapsed_ns", "Parallel", region->elapsed_ns / (double)scaling->runs);
        table_share(&table, "share", "Of run", share);
        table_count(&table, "threads", is_wide ? "Threads" : NULL, region->threads);
        put_time(&table, "least_work_ns", is_wide ? "Least work" : NULL, region->least_ns);
        put_time(&table, "most_work_ns", is_wide ? "Most" : NULL, region->most_ns);
        table_heat(&table, "imbalance", "Imbalance", region_imbalance(region));
        if (!region->is_beyond_noise)
            table_respell(&table, "~%s", share_text(region_imbalance(region)).text)->style =
                STYLE_DIM;
        table_bool(&table, "may_be_noise", !region->is_beyond_noise);
        put_speedup(&table, "If even", scaling_speedup(scaling, region->cost.ns));
        put_time(&table, "lost_ns", NULL, region->cost.ns / (double)scaling->runs);
        put_time(&table, "work_ns", NULL, region->work_ns);
        put_time(&table, "spin_ns", NULL, region->spin_ns);
        table_id(&table, "busiest_tid", NULL, profile->threads.items[region->busiest].tid);
        put_cost(&table, profile, "Region in", &region->cost, NULL);
    }
    table_end(&table);
}

static void show_spins(const struct report *report, const struct scaling *scaling) {
    const struct profile *profile = report->selection->profile;
    struct table table = {.out = &report->out, .member = "spins", .is_spaced = true};
    vec_for_each (site, &scaling->spins) {
        double share = site->cost.ns / (double)(scaling->work_ns + scaling->spin_ns);
        if (!next_row(&table, report, scaling->spins.len, share))
            break;
        const struct profile_function *in = &profile->functions.items[site->in];
        put_time(&table, "spin_ns", "Spinning", site->cost.ns);
        table_heat(&table, "share", "Of CPU", share);
        table_text(&table, "kind", NULL, spin_site_kind(profile, site));
        table_name(&table, "in", "In",
                   profile_string(profile, in->unnamed ? in->module_name : in->name));
        put_cost(&table, profile, "From", &site->cost,
                 site->activity == ACTIVITY_IDLE ? "[idle worker]" : NULL);
    }
    table_end(&table);
}

static void put_rank(struct table *table, const struct profile *profile, uint32_t process,
                     const char *title) {
    const struct profile_process *of = &profile->processes.items[process];
    const struct run_info *run = &profile->inputs.items[of->input].recording->run;
    table_text(table, "name", title, rank_text(profile, process).text);
    if (run->rank)
        table_id(table, "rank", NULL, run->rank - 1);
    else
        table_text(table, "rank", NULL, NULL);
    table_id(table, "pid", NULL, of->pid);
    table_text(table, "host", profile->hosts.strings.len > 1 ? "Host" : NULL, run->host)->style =
        STYLE_DIM;
}

void show_awaited_ranks(const struct report *report, const struct scaling *scaling) {
    const struct profile *profile = report->selection->profile;
    double waiting_ns = 0, awaited_ns = 0, rest_ns = 0;
    struct table ranks = {.out = &report->out, .member = "mpi_ranks", .is_spaced = true};
    AUTO_VEC VEC(double) sizes = {0};
    vec_for_each (rank, &scaling->ranks)
        vec_push(&sizes, rank->awaited_ns);
    size_t count = report_row_limit(report, USUAL_THREADS, sizes.len);
    AUTO_FREE bool *is_shown = largest_rows(sizes.items, sizes.len, count);
    vec_for_each (rank, &scaling->ranks) {
        waiting_ns += rank->wait_ns;
        awaited_ns += rank->awaited_ns;
        rest_ns += is_shown[rank - scaling->ranks.items] ? 0 : rank->awaited_ns;
        if (!is_shown[rank - scaling->ranks.items] || !table_row(&ranks))
            continue;
        put_time(&ranks, "busy_ns", "Busy", rank->work_ns);
        put_time(&ranks, "wait_ns", "Waits in MPI", rank->wait_ns);
        put_time(&ranks, "awaited_ns", "Is waited for", rank->awaited_ns);
        put_rank(&ranks, profile, rank->process, "Rank");
    }
    ranks.rest = (struct table_rest){.count = sizes.len - count,
                                     .share = awaited_ns > 0 ? rest_ns / awaited_ns : 0,
                                     .hint = SHOW_ALL_HINT};
    table_end(&ranks);
    struct table table = {.out = &report->out, .member = "waited_for", .is_spaced = true};
    vec_for_each (awaited, &scaling->awaited) {
        if (!next_row(&table, report, scaling->awaited.len, awaited->cost.ns / waiting_ns))
            break;
        put_time(&table, "wait_ns", "Others wait", awaited->cost.ns);
        table_heat(&table, "share", "Of waiting", awaited->cost.ns / waiting_ns);
        put_rank(&table, profile, awaited->process, "For");
        put_cost(&table, profile, "Which is in", &awaited->cost, NULL);
    }
    table_end(&table);
}

static void show_threads(const struct report *report, const struct scaling *scaling) {
    const struct profile *profile = report->selection->profile;
    struct table table = {
        .out = &report->out,
        .fields = "tid,name,work_ns,spin_ns,blocked_ns,preempted_ns,pid,rank",
        .is_spaced = true,
    };
    size_t count = report_row_limit(report, USUAL_THREADS, scaling->threads.len);
    uint64_t cpu_ns = scaling->work_ns + scaling->spin_ns, rest = cpu_ns;
    for (size_t i = 0; i < count && table_row(&table); i++) {
        const struct thread_time *time = &scaling->threads.items[i];
        const struct profile_thread *thread = &profile->threads.items[time->thread];
        const struct profile_process *process = &profile->processes.items[thread->process];
        uint64_t rank = profile->inputs.items[process->input].recording->run.rank;
        rest -= time->work_ns + time->spin_ns;
        put_time(&table, "work_ns", "Work", (double)time->work_ns);
        put_time(&table, "spin_ns", "Spin", (double)time->spin_ns);
        if (scaling->has_waits) {
            put_time(&table, "blocked_ns", "Blocked", (double)time->blocked_ns);
            put_time(&table, "preempted_ns", "Preempted", (double)time->preempted_ns);
        } else if (scaling->has_timeline) {
            put_time(&table, "blocked_ns", "Off CPU", (double)time->blocked_ns);
            table_respell(&table, "~%s", text_duration(time->blocked_ns).text);
        }
        if (rank)
            table_id(&table, "rank", profile->shares_timeline ? "Rank" : NULL, rank - 1);
        table_id(&table, "pid", NULL, process->pid);
        table_id(&table, "tid", "TID", thread->tid);
        table_text(&table, "name", "Thread", profile_string(profile, thread->name));
    }
    table.rest = (struct table_rest){.count = scaling->threads.len - count,
                                     .share = share_of(rest, cpu_ns),
                                     .hint = SHOW_ALL_HINT};
    table_end(&table);
}

static void print_totals(const struct terminal *terminal, const struct scaling *scaling) {
    print_fact(terminal, "Threads", "%s with %s of work and %s of spinning, %s of their CPU time",
               text_count(scaling->threads.len).text, text_duration(scaling->work_ns).text,
               text_duration(scaling->spin_ns).text, share_text(scaling_spin_share(scaling)).text);
    if (!scaling->has_timeline) {
        print_fact(terminal, "Serial", "not known without the time of every sample of a thread");
        return;
    }
    print_fact(
        terminal, "Serial", "%s of %s%s, %s",
        share_text(scaling_share_of_run(scaling, scaling->serial_ns)).text,
        text_duration((uint64_t)fmin(scaling->elapsed_ns / (double)scaling->runs, 0x1p62)).text,
        scaling->runs > 1 ? " in the mean of the files" : "",
        scaling->has_teams ? "outside parallel regions" : "while only one thread did work");
}

static void print_footnote(const struct terminal *terminal, const struct scaling *scaling) {
    if (scaling->has_waits || !scaling->has_timeline)
        return;
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_DIM,
                       scaling->has_teams
                           ? "~ marks an estimate. Record with -A waits to tell blocked threads "
                             "from preempted ones."
                           : "~ marks an estimate. A thread that waits for a CPU looks blocked, "
                             "which makes a busy machine look serial; -A waits tells them apart.");
}

static void json_totals(struct json *json, const struct scaling *scaling) {
    double serial = scaling->has_timeline ? scaling_share_of_run(scaling, scaling->serial_ns) : NAN;
    json_real(json, "serial_share", serial);
    json_real(json, "serial_speedup", scaling_serial_speedup(scaling, scaling->serial_ns));
    json_real(json, "spin_share", scaling_spin_share(scaling));
    json_uint(json, "work_ns", scaling->work_ns);
    json_uint(json, "spin_ns", scaling->spin_ns);
    json_known(json, "elapsed_ns",
               (uint64_t)fmin(scaling->elapsed_ns / fmax((double)scaling->runs, 1), 0x1p62),
               scaling->has_timeline);
    json_uint(json, "width", scaling->width);
    json_bool(json, "has_regions", scaling->has_teams);
    json_bool(json, "blocked_estimated", !scaling->has_waits);
}

static struct error *show(const struct report *report) {
    const struct output *out = &report->out;
    AUTO(scaling_free) struct scaling scaling;
    AUTO(findings_free) struct findings findings = {0};
    scaling_find(report->selection, &scaling);
    findings_of_scaling(report->selection->profile, &scaling, &findings);
    if (output_is_text(out) && report->selection->filtered)
        print_selection(out->terminal, report->selection);
    if (output_is_text(out))
        print_totals(out->terminal, &scaling);
    if (out->json) {
        json_totals(out->json, &scaling);
        json_findings(out->json, &findings);
    }
    show_threads(report, &scaling);
    if (out->csv)
        return NULL;
    show_serial(report, &scaling);
    show_regions(report, &scaling);
    show_spins(report, &scaling);
    show_awaited_ranks(report, &scaling);
    if (output_is_text(out)) {
        print_findings(out->terminal, &findings);
        print_footnote(out->terminal, &scaling);
    }
    return NULL;
}

const struct view threads_view = {.show = show, .check = check, .needs_times = true};
