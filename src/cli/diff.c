#include "cli/diff/comparison.h"
#include "cli/frame/commands.h"
#include "cli/options/filters.h"
#include "cli/options/times.h"

static struct error *run(struct invocation *call) {
    const struct comparison_settings *settings = call->settings;
    bool has_old = has_ranges(&settings->ranges[OLD]), has_new = has_ranges(&settings->ranges[NEW]);
    bool is_of_one_run = call->word_count < 2 && has_old && has_new;
    if ((has_old || has_new) && has_ranges(&settings->filter))
        return error_hint(
            usage_error("--time is for both sides, and --old-time or --new-time for one"),
            "only --old-time and --new-time");
    if (call->word_count < 2 && !is_of_one_run &&
        (has_old || has_new || has_ranges(&settings->filter)))
        return error_hint(usage_error("to compare two parts of one recording, name both"),
                          "scorch diff FILE --old-time 14:01-14:02 --new-time 14:03-14:04");
    if (call->word_count != 2 && !is_of_one_run)
        return error_hint(
            usage_error("diff takes two recordings, or two folders of them: the old and the new"),
            "scorch diff " DEFAULT_RECORDING ".old " DEFAULT_RECORDING);
    AUTO(loaded_comparison_free) struct loaded_comparison loaded = {0};
    char *only = call->word_count ? call->words[0] : (char *)DEFAULT_RECORDING;
    struct error *err = comparison_load(
        &call->console, settings, is_of_one_run ? (char *[]){only, only} : call->words, &loaded);
    return err ? err : comparison_answer(&call->console, settings, &loaded.diff);
}

#define FIELD(name) offsetof(struct comparison_settings, name)

static const struct command_option options[] = {
    {0, "noise", "PERCENT",
     "how much this machine's speed varies between runs, where repeats do not show it (default 15)",
     option_change, FIELD(diff.noise)},
    {0, "shares", NULL, "judge shares, for runs that did different amounts of work", option_flag,
     FIELD(diff.by_share)},
    TIMES_OPTION("old-time", "only this part of OLD, as for --time", FIELD(ranges[OLD])),
    TIMES_OPTION("new-time", "only this part of NEW; with both, one FILE can be both sides",
                 FIELD(ranges[NEW])),
    {'o', "output", "OUT", "where to write it, in place of standard output", option_text,
     FIELD(output)},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .summary = "compare recordings, and tell real change from noise",
    .usage = "[OPTIONS] OLD NEW\n[OPTIONS] [FILE] --old-time FROM-TO --new-time FROM-TO",
    .description =
        "Shows how the elapsed time, the CPU time and each function changed from OLD to NEW, and\n"
        "whether that is more than runs of one program differ by. A folder or a quoted pattern\n"
        "holds repeats, from which that noise is measured. Functions are matched across rebuilds.",
    .examples = "scorch diff " DEFAULT_RECORDING ".old " DEFAULT_RECORDING "\n"
                "scorch diff runs/old runs/new --fail-above 3\n"
                "scorch diff main.scorch branch.scorch --format html -o diff.html\n"
                "scorch diff monday.scorch tuesday.scorch --shares --format csv",
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"The answer", comparison_options, 0},
            {PRIVACY_TITLE, export_privacy_options, FIELD(privacy)},
            {"Filters", filter_options, FIELD(filter)},
            {0},
        },
    .settings_size = sizeof(struct comparison_settings),
    .defaults = &(const struct comparison_settings)COMPARISON_DEFAULTS,
    .run = run,
};
