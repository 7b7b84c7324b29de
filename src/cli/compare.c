#include "base/clock.h"
#include "cli/compare/runs.h"
#include "cli/diff/comparison.h"
#include "cli/frame/commands.h"
#include "cli/options/filters.h"
#include "cli/options/record.h"
#include "cli/options/search.h"
#include "output/views/diff.h"

/* Without a gate, the change that the answer is to be clear about. */
#define USUAL_THRESHOLD 0.02
/* A function's share must be known to a fraction of a point, and both sides pay alike for that. */
#define USUAL_FREQUENCY "4999"
#define USUAL_TIME_LIMIT (50 * SECOND)

enum {
    LEAST_PAIRS = 6,
    MOST_PAIRS = 1000,
    MOST_PAIRS_UNASKED = 400,
};

struct settings {
    struct comparison_settings comparison;
    uint64_t runs, time_limit_ns;
    const char *folder;
    /* These are checked here, and handed to each `scorch record` as they were typed. */
    struct record_settings record;
    struct resolve_options search;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct command_option options[] = {
    {0, "runs", "N", "run each command N times, however clear the answer is", option_number,
     FIELD(runs), 1, MOST_PAIRS},
    {0, "time-limit", "TIME", "stop after TIME (default 50s), but not before 6 runs of each",
     option_duration, FIELD(time_limit_ns), MILLISECOND},
    {'o', "output", "DIR", "keep the recordings, in DIR/old and DIR/new", option_text,
     FIELD(folder)},
    {0},
};

static bool is_for_recorder(const struct given_option *given) {
    return given->table == event_options || given->table == RECORD_OPTIONS_BUT_OUTPUT ||
           given->table == search_options || given->table == recording_source_options;
}

static void add_record_words(const struct invocation *call, struct turns *turns) {
    const struct record_settings *record = &((const struct settings *)call->settings)->record;
    vec_push(&turns->record_words, "record");
    vec_push(&turns->record_words, "--quiet");
    if (!record->frequency && !record->period && !record->events.lists.len &&
        !record->events.analyses)
        vec_push(&turns->record_words, "--frequency=" USUAL_FREQUENCY);
    vec_for_each (given, &call->given) {
        if (!is_for_recorder(given))
            continue;
        AUTO_FREE char *word = string_format("--%s%s%s", given->option->name,
                                             given->value ? "=" : "", given->value ?: "");
        vec_push(&turns->record_words, arena_string(&turns->arena, word));
    }
}

struct series_state {
    struct loaded_comparison loaded; /* of the first `loaded_pairs` */
    size_t loaded_pairs;
    char *latest_answer; /* for the status line, or NULL */
};

static void series_state_free(struct series_state *state) {
    loaded_comparison_free(&state->loaded);
    free(state->latest_answer);
}

/* The advice for missing names is to resolve one recording, but that is one of many, and may be
 * about to be removed. `compare` takes the same options. */
static void advise_comparing_again(struct diff *diff) {
    for (enum diff_side side = OLD; side <= NEW; side++) {
        vec_for_each (input, &diff->selections[side]->profile->inputs) {
            AUTO(buffer_free) struct buffer command = {0};
            buffer_add_text(&command, "scorch resolve");
            input_add_word(input, &command);
            vec_for_each (caveat, &diff->caveats) {
                char *hint = caveat->hint,
                     *at = hint ? strstr(hint, buffer_string(&command)) : NULL;
                if (!at)
                    continue;
                const char *rest = at + strlen(buffer_string(&command));
                caveat->hint = string_format("%.*sscorch compare%s", (int)(at - hint), hint,
                                             *rest ? rest : " again");
                free(hint);
            }
        }
    }
}

static struct error *look(struct invocation *call, const struct turns *turns,
                          struct series_state *state) {
    const struct settings *settings = call->settings;
    loaded_comparison_free(&state->loaded);
    state->loaded_pairs = turns->pairs;
    struct error *err = comparison_load(&(struct console){.quiet = true}, &settings->comparison,
                                        turns->side_folders, &state->loaded);
    if (!err)
        advise_comparing_again(&state->loaded.diff);
    free(state->latest_answer);
    state->latest_answer = err ? NULL : diff_total_text(&state->loaded.diff);
    return err;
}

/* Each look may stop the series by chance, and takes time, so they get rarer. All are after an even
 * number of pairs, where the order is balanced. */
static size_t next_look(size_t pairs) {
    return pairs + 2 * (pairs / 6);
}

/* Whether two more pairs would still end within the limit. */
static bool has_time(const struct settings *settings, uint64_t start, size_t pairs) {
    uint64_t spent = clock_now() - start;
    return pairs < MOST_PAIRS_UNASKED && spent + 2 * spent / (pairs + 1) <= settings->time_limit_ns;
}

static struct error *run_series(struct invocation *call, struct turns *turns,
                                struct series_state *state) {
    const struct settings *settings = call->settings;
    double limit = settings->comparison.fail_above;
    uint64_t start = clock_now();
    console_status(&call->console, "warming up");
    struct error *err = turns_warm_up(turns);
    for (size_t due = LEAST_PAIRS; !err && !turns_were_interrupted();) {
        console_status(&call->console, "run %zu of each, after %s. %s", turns->pairs + 1,
                       text_duration(clock_now() - start).text, state->latest_answer ?: "");
        if ((err = turns_add_pair(turns)) || turns->pairs == settings->runs)
            break;
        if (settings->runs || turns->pairs < LEAST_PAIRS || turns->pairs % 2)
            continue;
        if (turns->pairs == due) {
            due = next_look(due);
            if ((err = look(call, turns, state)) ||
                diff_is_settled(&state->loaded.diff, limit >= 0 ? limit : USUAL_THRESHOLD,
                                limit >= 0))
                break;
            if (!call->console.quiet && !console_status_width(&call->console))
                console_say(&call->console, "after %zu runs of each: %s", turns->pairs,
                            state->latest_answer);
        }
        if (!has_time(settings, start, turns->pairs))
            break;
    }
    console_clear_status(&call->console);
    return err;
}

static struct error *run(struct invocation *call) {
    struct settings *settings = call->settings;
    if (call->word_count != 2)
        return error_hint(usage_error("compare takes two commands, each as one argument"),
                          "scorch compare './old input' './new input'");
    struct error *err = record_settings_check(&settings->record, call);
    if (err || (err = search_options_check(&settings->search)))
        return err;
    settings->comparison.privacy.sources = settings->search.sources == SOURCES_IN_RECORDING;
    settings->comparison.diff.ran_on_purpose = true;
    memcpy(settings->comparison.diff.names, call->words, sizeof settings->comparison.diff.names);
    AUTO(turns_close) struct turns turns = {0};
    AUTO(series_state_free) struct series_state state = {0};
    add_record_words(call, &turns);
    if ((err = turns_open(&turns, call->words, settings->folder)) ||
        (err = run_series(call, &turns, &state)))
        return err;
    int signal = turns_were_interrupted();
    if (turns.pairs && turns.pairs != state.loaded_pairs && (err = look(call, &turns, &state)))
        return err;
    if (turns.pairs)
        err = comparison_answer(&call->console, &settings->comparison, &state.loaded.diff);
    if (err || !signal)
        return err;
    return error_with_status(error_new("interrupted after %zu runs of each command", turns.pairs),
                             128 + signal);
}

const struct command compare_command = {
    .name = "compare",
    .summary = "run two commands by turns, and say what changed and where",
    .usage = "[OPTIONS] 'OLD COMMAND' 'NEW COMMAND'",
    .description =
        "Warms both commands up, then records them by turns until the answer is clear: to within\n"
        "--fail-above, or else 2%. Each command is one argument, split as a shell would. Its\n"
        "input is empty, and its output is shown only if it fails. The answer is that of\n"
        "`scorch diff`. Without -e or -A, the default frequency is " USUAL_FREQUENCY " here.",
    .examples = "scorch compare './old input' './new input'\n"
                "scorch compare --fail-above 3 --format markdown base/bench build/bench\n"
                "scorch compare -A waits -o runs 'make -j1' 'make -j4'",
    .groups =
        (const struct option_group[]){
            {"Runs", options, 0},
            {"The answer", comparison_options, FIELD(comparison)},
            {"Events", event_options, FIELD(record.events)},
            {"Sampling", RECORD_OPTIONS_BUT_OUTPUT, FIELD(record)},
            {"Where files are", search_options, FIELD(search)},
            {"Source", recording_source_options, FIELD(search.sources)},
            {"Filters", FILTERS_BUT_EVENT, FIELD(comparison.filter)},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.comparison = COMPARISON_DEFAULTS,
                                         .time_limit_ns = USUAL_TIME_LIMIT,
                                         .record = RECORD_DEFAULTS},
    .run = run,
};
