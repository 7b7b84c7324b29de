/* The ranks view: the imbalance between the ranks of a job, for each function. */
#include "analysis/imbalance.h"
#include "base/file.h"
#include "output/views/largest_rows.h"
#include "output/views/sections.h"

#include <inttypes.h>
#include <math.h>

enum {
    USUAL_ROWS = 20
};

static struct error *check(const struct selection *selection) {
    if (imbalance_overall(selection->profile, selection->event).ranks > 1)
        return NULL;
    return error_hint(error_new("--view ranks compares the files of several ranks, and has one"),
                      "scorch report 'profile.*.scorch' --view ranks");
}

static struct short_text amount_text(const struct selection *selection, double weight) {
    return weight_text(selection->profile->events.items[selection->event].info.unit,
                       (uint64_t)fmin(weight + 0.5, 1e19));
}

static const struct input *busiest_of(const struct profile *profile,
                                      const struct imbalance_row *row) {
    return &profile->inputs.items[row->spread.busiest];
}

static double ratio_of(const struct imbalance_row *row) {
    return row->mean > 0 ? (double)row->spread.most / row->mean : 1;
}

static void print_overall(const struct terminal *terminal, const struct selection *selection,
                          const struct imbalance *imbalance) {
    const struct profile *profile = selection->profile;
    const struct imbalance_row *all = &imbalance->all;
    const struct input *busiest = busiest_of(profile, all);
    bool are_ranks = profile_is_of_ranks(profile);
    AUTO(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "%s on %s host%s, with %s to %s each", text_count(imbalance->ranks).text,
                  text_count(profile->hosts.strings.len).text,
                  profile->hosts.strings.len == 1 ? "" : "s",
                  amount_text(selection, (double)all->spread.least).text,
                  amount_text(selection, (double)all->spread.most).text);
    bool is_uneven = !all->may_be_noise && all->excess > 0;
    if (is_uneven && are_ranks)
        buffer_printf(&text, "; rank %" PRIu64, busiest->recording->run.rank - 1);
    else if (is_uneven)
        buffer_printf(&text, "; %s", busiest->path);
    if (is_uneven)
        buffer_printf(&text, " has %.2f times the mean", ratio_of(all));
    print_fact(terminal, are_ranks ? "Ranks" : "Files", "%s", buffer_string(&text));
}

void print_ranks_summary(const struct report *report) {
    const struct selection *selection = report->selection;
    struct imbalance imbalance = imbalance_overall(selection->profile, selection->event);
    if (imbalance.ranks)
        print_overall(report->out.terminal, selection, &imbalance);
}

static void put_figures(struct table *table, const struct report *report,
                        const struct imbalance *imbalance, const struct imbalance_row *row) {
    const struct selection *selection = report->selection;
    bool is_wide = output_is_wide(&report->out);
    table_real(table, "excess_weight", "Excess", row->excess);
    table_respell(table, "%s%s", row->may_be_noise ? "~" : "",
                  amount_text(selection, row->excess).text)
        ->style = row->may_be_noise ? STYLE_DIM : style_of_share(row->excess / imbalance->all.mean);
    table_bool(table, "may_be_noise", row->may_be_noise);
    table_real(table, NULL, is_wide ? "Max/mean" : NULL, ratio_of(row));
    table_weight(table, "min_weight", is_wide ? "Min" : NULL, report_unit(report),
                 row->spread.least);
    table_real(table, "mean_weight", "Mean", row->mean);
    table_respell(table, "%s", amount_text(selection, row->mean).text);
    table_weight(table, "max_weight", "Max", report_unit(report), row->spread.most);
    table_count(table, "samples", NULL, row->spread.sum.samples);
}

static void put_names(struct table *table, const struct report *report, bool are_ranks,
                      const struct imbalance_row *row) {
    const struct grouping *by = report->grouping;
    const struct input *busiest = busiest_of(report->selection->profile, row);
    const struct run_info *run = &busiest->recording->run;
    if (run->rank) {
        table_id(table, "max_rank", are_ranks ? "Max in" : NULL, run->rank - 1);
        table_respell(table, "rank %" PRIu64, run->rank - 1);
    }
    table_text(table, "max_host", NULL, run->host);
    table_path(table, "max_path", are_ranks ? NULL : "Max in", busiest->path);
    struct label label = grouping_label(by, report->selection->profile, row->key);
    table_path(table, "file", by == &groupings[BY_LINE] ? "Line" : NULL, label.file);
    if (label.line)
        table_respell(table, "%s:%" PRIu64, path_base(label.file), label.line);
    else
        table_respell(table, "[no line]")->style = STYLE_DIM;
    table_id(table, "line", NULL, label.line);
    (by == &groupings[BY_FILE] ? table_path : table_name)(table, "name", by->title, label.name);
    bool shows_module = output_is_wide(&report->out) && by != &groupings[BY_MODULE];
    table_text(table, "module", shows_module ? "Module" : NULL, label.module)->style = STYLE_DIM;
}

static void print_footnote(const struct report *report, const struct terminal *terminal,
                           const struct imbalance *imbalance, size_t shown, bool shows_noise) {
    AUTO(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "Excess is the maximum less the mean, %s. Spinning is left out.",
                  report->by_total ? "with all that is called"
                                   : "without what is called; --sort total adds that");
    if (shows_noise)
        buffer_add_text(&text, " ~ marks what the chance of sampling could explain.");
    if (shown < imbalance->rows.len)
        buffer_printf(&text, " --top 0 shows %s more.",
                      text_count(imbalance->rows.len - shown).text);
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_DIM, buffer_string(&text));
}

static struct error *show(const struct report *report) {
    const struct selection *selection = report->selection;
    const struct output *out = &report->out;
    AUTO(imbalance_free)
    struct imbalance imbalance = imbalance_make(selection, report->grouping, report->by_total);
    if (out->json)
        json_uint(out->json, "ranks", imbalance.ranks);
    if (output_is_text(out) && selection->filtered)
        print_selection(out->terminal, selection);
    if (output_is_text(out))
        print_overall(out->terminal, selection, &imbalance);
    struct table table = {.out = out,
                          .fields =
                              "name,module,file,line,samples,min_weight,mean_weight,max_weight,"
                              "excess_weight,may_be_noise,max_rank,max_host,max_path",
                          .is_spaced = true};
    size_t shown = report_row_limit(report, USUAL_ROWS, imbalance.rows.len);
    bool are_ranks = profile_is_of_ranks(selection->profile);
    AUTO_VEC VEC(double) sizes = {0};
    vec_for_each (row, &imbalance.rows)
        vec_push(&sizes, row->excess);
    AUTO_FREE bool *is_shown = largest_rows(sizes.items, sizes.len, shown);
    bool shows_noise = false;
    for (size_t i = 0; i < imbalance.rows.len; i++) {
        if (!is_shown[i] || !table_row(&table))
            continue;
        shows_noise |= imbalance.rows.items[i].may_be_noise;
        table.style = imbalance.rows.items[i].may_be_noise ? STYLE_DIM : STYLE_PLAIN;
        put_figures(&table, report, &imbalance, &imbalance.rows.items[i]);
        put_names(&table, report, are_ranks, &imbalance.rows.items[i]);
    }
    table_end(&table);
    if (output_is_text(out))
        print_footnote(report, out->terminal, &imbalance, shown, shows_noise);
    const struct profile *profile = selection->profile;
    if (!out->csv && profile->shares_timeline && selection->event == profile_cpu_event(profile)) {
        AUTO(scaling_free) struct scaling scaling;
        scaling_find(selection, &scaling);
        show_awaited_ranks(report, &scaling);
    }
    return NULL;
}

const struct view ranks_view = {
    .show = show, .check = check, .needs_code = true, .compares_inputs = true, .likes_times = true};
