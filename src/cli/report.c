#include "output/views/report.h"
#include "analysis/caveats/missing_names.h"
#include "analysis/loops/sampled.h"
#include "analysis/memory/heap_use.h"
#include "cli/frame/commands.h"
#include "cli/frame/formats.h"
#include "cli/frame/load.h"
#include "cli/options/filters.h"
#include "profile/regions.h"

struct settings {
    unsigned view, by, format, sort;
    uint64_t top, depth, width;
    double min_percent;
    bool no_fold;
    struct filter filter;
};

enum {
    ORDER_TOTAL = 1,
    FIRST_HEAP_ORDER,
};

static const char *const orders[] = {"self", "total", HEAP_ORDER_NAMES, NULL};

#define FIELD(name) offsetof(struct settings, name)

static const struct command_option options[] = {
    {0, "view", "VIEW", "what to show", option_choice, FIELD(view), .choices = view_names},
    {0, "by", "KEY", "what a row is", option_choice, FIELD(by), .choices = grouping_names},
    {0, "format", "FORMAT", "how to write it", option_choice, FIELD(format),
     .choices = format_names},
    {0, "top", "N", "only the N hottest rows, or 0 for all", option_number, FIELD(top), 0,
     UINT32_MAX},
    {0, "sort", "ORDER", "what makes a row hot; all but the first two are for --view heap",
     option_choice, FIELD(sort), .choices = orders},
    {0, "min-percent", "PERCENT", "prune colder branches from text (tree: 1, callers: 5)",
     option_percent, FIELD(min_percent)},
    {0, "depth", "N", "show only N levels of a tree in text, or 0 for all", option_number,
     FIELD(depth), 0, UINT32_MAX},
    {0, "width", "N", "shorten names and lines as on a terminal that wide", option_number,
     FIELD(width), LEAST_WIDTH, GREATEST_WIDTH},
    {0, "no-fold", NULL, "show every frame of recursion and of long chains", option_flag,
     FIELD(no_fold)},
    {0},
};

static void drop_caveat(caveat_vec *caveats, const char *code) {
    size_t kept = 0;
    vec_for_each (caveat, caveats) {
        if (strcmp(caveat->code, code) != 0) {
            caveats->items[kept++] = *caveat;
            continue;
        }
        free(caveat->text);
        free(caveat->hint);
    }
    caveats->len = kept;
}

/* The filters as they were typed. A suggested view may have an event of its own, and the summary
 * adds --own-code itself. */
static char *filter_words(const struct invocation *call) {
    struct buffer words = {0};
    vec_for_each (given, &call->given) {
        if (given->table != filter_options || text_is_listed(given->option->name, "event own-code"))
            continue;
        buffer_printf(&words, " --%s%s", given->option->name, given->value ? " " : "");
        if (given->value)
            text_add_shell_word(&words, given->value);
    }
    return buffer_take_string(&words);
}

static struct error *show(struct invocation *call, const struct selection *selection) {
    const struct settings *settings = call->settings;
    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(selection, &caveats);
    if (settings->by == BY_LINE || settings->by == BY_FILE)
        check_lines(selection, &caveats);
    struct output_stream stream;
    AUTO_FREE char *filters = filter_words(call);
    struct report report = {
        .selection = selection,
        .caveats = &caveats,
        .grouping = &groupings[settings->by],
        .top = settings->top,
        .by_total = settings->sort == ORDER_TOTAL,
        .heap_order = settings->sort < FIRST_HEAP_ORDER ? 0 : settings->sort - FIRST_HEAP_ORDER,
        .min_share = settings->min_percent / 100,
        .depth = settings->depth,
        .no_fold = settings->no_fold,
        .one_event = settings->filter.event,
        .default_path = DEFAULT_RECORDING,
        .words = call->words,
        .word_count = call->word_count,
        .filter_words = filters,
        .out = *output_begin(&stream, stdout, settings->format),
    };
    stream.terminal.width = (size_t)settings->width ?: stream.terminal.width;
    struct error *err = report_show(view_names[settings->view], &report);
    if (!err)
        output_end(&stream);
    /* The text of the heap's views says so itself, with more detail. */
    if (!err && report.out.terminal && views[settings->view]->role == ROLE_HEAP_BYTES)
        drop_caveat(&caveats, "estimated");
    if (report.out.csv || (report.out.terminal && !views[settings->view]->text_has_caveats))
        warn_of_caveats(&call->console, &caveats);
    return err;
}

/* The summary has no table of loops, so --by loop alone gives the loops view. */
static void choose_view(struct settings *settings) {
    if (settings->by == BY_LOOP && strcmp(view_names[settings->view], "summary") == 0)
        while (strcmp(view_names[settings->view], "loops") != 0)
            settings->view++;
}

static struct error *run(struct invocation *call) {
    choose_view(call->settings);
    const struct settings *settings = call->settings;
    if (views[settings->view]->needs_code && !groupings[settings->by].place_key)
        return error_hint(usage_error("--view %s cannot group by %s", view_names[settings->view],
                                      grouping_names[settings->by]),
                          "--view tree --by %s, or a filter such as --tid",
                          grouping_names[settings->by]);
    if (settings->sort >= FIRST_HEAP_ORDER &&
        !text_is_listed(view_names[settings->view],
                        settings->sort <= FIRST_HEAP_ORDER + HEAP_BY_BLOCKS ? "heap leaks"
                                                                            : "heap"))
        return usage_error("--sort %s goes with --view heap", orders[settings->sort]);
    AUTO_PROFILE struct profile *profile = NULL;
    AUTO(selection_free) struct selection selection = {0};
    struct filter filter = settings->filter;
    filter.as_one_run = views[settings->view]->follows_clock;
    struct sample_detail detail = grouping_detail(&groupings[settings->by], &settings->filter);
    detail.inputs |= views[settings->view]->compares_inputs;
    detail.likes_times = views[settings->view]->likes_times;
    struct error *err =
        views[settings->view]->needs_times
            ? load_profile(&call->console, call->words, call->word_count, &filter, &profile)
            : load_profile_summed(&call->console, call->words, call->word_count, &filter, detail,
                                  &profile);
    uint8_t own_event = err ? EVENT_LIMIT : view_event(views[settings->view], profile, EVENT_LIMIT);
    if (own_event != EVENT_LIMIT)
        filter.event = profile->events.items[own_event].info.name;
    if (!err)
        err = load_selection(profile, &filter, false, &selection);
    if (!err && settings->by == BY_CPU)
        err = check_has_cpus(&selection, "--by cpu");
    if (!err && detail.regions && !profile->regions)
        err = regions_explain_absence(profile, NULL);
    if (!err && views[settings->view]->check)
        err = views[settings->view]->check(&selection);
    if (err)
        return err;
    /* For a program, a recording without samples is a table without rows. */
    if (!selection.total.samples && !views[settings->view]->needs_no_samples &&
        (selection.all.samples || settings->format == FORMAT_TEXT))
        return refuse_empty(&call->console, &selection, &settings->filter);
    if (settings->by == BY_LOOP &&
        text_is_listed(view_names[settings->view], "flat tree callers timeline ranks uarch"))
        profile_show_loops(profile, &selection);
    return show(call, &selection);
}

const struct command report_command = {
    .name = "report",
    .summary = "show where the time went",
    .usage = "[FILE...] [OPTIONS]",
    .description =
        "Shows where the time went in FILE (" DEFAULT_RECORDING "). Several files are merged,\n"
        "as are those in a folder or those that a pattern matches.\n"
        "Self is the share of the time spent in a function itself; total adds what it calls.\n"
        "The callers view shows who calls the functions that --focus matches, or the hottest.",
    .examples = "scorch report\n"
                "scorch report --view tree\n"
                "scorch report --view flat --by line --module libc\n"
                "scorch report --view callers --focus '^malloc$'\n"
                "scorch report --view loops\n"
                "scorch report --view timeline --time 14:00-14:10\n"
                "scorch report 'run.*.scorch' --view ranks\n"
                "scorch report --view flat --format csv",
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"Filters", filter_options, FIELD(filter)},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .defaults =
        &(const struct settings){.top = TOP_DEFAULT, .depth = TOP_DEFAULT, .min_percent = -1},
    .run = run,
};
