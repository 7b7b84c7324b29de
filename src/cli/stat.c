#include "base/clock.h"
#include "base/text.h"
#include "cli/frame/commands.h"
#include "cli/frame/output_file.h"
#include "cli/options/events.h"
#include "cli/options/record.h"
#include "cli/stat/output.h"
#include "collect/target/launch.h"
#include "events/check.h"
#include "events/refusal.h"

#define USUAL_EVENTS                                                                               \
    "task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions,branches,"         \
    "branch-misses"
/* CPU time that a command needs to have used, before its absence from the counts means anything. */
#define NOTABLE_CPU_TIME (20 * MILLISECOND)

enum {
    MOST_RUNS = 1000000
};

struct settings {
    struct target_settings target;
    struct event_settings events;
    const char *output;
    unsigned format;
    uint64_t runs, interval_ns, duration_ns;
};

#define AT(field) offsetof(struct settings, field)

static const struct command_option options[] = {
    {'r', "repeat", "N", "run the command N times, and show the mean and the spread", option_number,
     AT(runs), 1, MOST_RUNS},
    {'I', "interval", "TIME", "also show the counts of each TIME, such as 500ms, as it ends",
     option_duration, AT(interval_ns), 10 * MILLISECOND},
    {'d', "duration", "TIME", "stop counting after TIME; a command runs on", option_duration,
     AT(duration_ns), MILLISECOND},
    {0, "format", "FORMAT", "how to write it", option_choice, AT(format), .choices = format_names},
    {'o', "output", "FILE", "where to write, in place of standard output", option_text, AT(output)},
    {0},
};

static void warnings_free(warning_vec *warnings) {
    vec_for_each (warning, warnings)
        error_free(*warning);
    vec_free(warnings);
}

static struct error *make_plan(const struct invocation *call, struct plan *plan) {
    const struct settings *settings = call->settings;
    *plan = (struct plan){.duration_ns = settings->duration_ns};
    if (!call->word_count && !target_is_named(&settings->target))
        return error_hint(usage_error("nothing to count: give a command, a process with -p, or -a"),
                          "%s stat -- ./my-program ARGUMENTS", call->program);
    if (settings->runs > 1 && (!call->word_count || settings->interval_ns))
        return usage_error("--repeat needs a command, and does not go with --interval");
    const char *sampled = events_sampling_analysis(&settings->events);
    if (sampled)
        return error_hint(
            usage_error("the %s analysis takes samples, and stat only counts", sampled),
            "%s record -A %s", call->program, sampled);
    struct error *err = target_choose(&settings->target, call->words, plan);
    err = err ? err : events_plan(&settings->events, plan);
    if (err || plan->events.len)
        return err;
    struct event_catalog catalog = event_catalog_of(SYSFS, NULL, &plan->arena);
    err = events_parse(&catalog, USUAL_EVENTS, &plan->events);
    vec_for_each (event, &plan->events)
        event->is_optional = event != plan->events.items;
    return err;
}

/* Says of `name` what `fate` says. Events with the same fate share one warning. */
static void warn_once(warning_vec *warnings, const char *name, struct error *fate) {
    AUTO_FREE char *ending = string_format(": %s", fate->message);
    struct error **last = warnings->len ? vec_last(warnings) : NULL;
    if (!last || !text_ends_with((*last)->message, ending)) {
        vec_push(warnings, error_wrap(fate, "%s", name));
        return;
    }
    AUTO_FREE char *old = (*last)->message;
    (*last)->message =
        string_format("%.*s, %s%s", (int)(strlen(old) - strlen(ending)), old, name, ending);
    error_free(fate);
}

static struct error *check_events(struct plan *plan, warning_vec *warnings) {
    struct error *err = refusal_of_profiling();
    if (err)
        return error_wrap(err, "cannot count");
    size_t kept = 0;
    vec_for_each (event, &plan->events) {
        err = event_check(event, TO_COUNT, &plan->arena);
        if (err && !event->is_optional)
            return error_wrap(err, "cannot count %s", event->name);
        if (err) {
            free(TAKE(err->hint));
            warn_once(warnings, event->name, error_wrap(err, "not counted"));
        } else {
            plan->events.items[kept++] = *event;
        }
    }
    plan->events.len = kept;
    vec_for_each (event, &plan->events) {
        struct error *gap = event_gap(event);
        if (gap)
            warn_once(warnings, event->name, gap);
    }
    return NULL;
}

static void warn_of_counts(const struct tally *tally, warning_vec *warnings) {
    static const struct {
        enum count_status status;
        const char *fate, *hint;
    } fates[] = {
        {COUNT_SCALED, "estimated, since there were more events than counters",
         "fewer events at a time"},
        {COUNT_SILENT, EVENT_WAS_SILENT, "scorch events"},
        {COUNT_NOT_COUNTED, "never got a counter", "fewer events at a time, or a longer run"},
    };
    for (size_t i = 0; i < ARRAY_LEN(fates); i++)
        vec_for_each (each, &tally->events)
            if (tally_status(each) == fates[i].status)
                warn_once(warnings, each->event->name,
                          error_hint(error_new("%s", fates[i].fate), "%s", fates[i].hint));
}

static void warn_of_run(const struct plan *plan, const struct count_result *result,
                        warning_vec *warnings) {
    uint64_t accounted = result->has_cpu_times ? result->user_ns + result->system_ns : 0;
    if (plan->target == TARGET_COMMAND && !plan->events.items[0].home_count &&
        accounted > NOTABLE_CPU_TIME && result->counts.items[0].enabled_ns < accounted / 4)
        vec_push(
            warnings,
            error_hint(error_new("most of the CPU time is missing from the counts; the kernel "
                                 "stops counting a program that is setuid or has capabilities"),
                       "the same command with sudo"));
    if (result->left_out)
        vec_push(warnings, error_hint(error_new("%zu child processes were left out: they belong "
                                                "to another user",
                                                result->left_out),
                                      "the same command with sudo"));
}

static bool show_interval(void *context, const struct count_result *result, uint64_t end_ns) {
    struct stat_output *output = context;
    AUTO(tally_free) struct tally tally = tally_of(&output->plan->events);
    tally_add(&tally, result);
    return stat_write_interval(output, &tally, end_ns);
}

/* A run that is cut short, or ends unlike the first, did other work and stays out of the mean. */
static struct error *count_runs(struct invocation *call, struct stat_output *output,
                                struct tally *tally, warning_vec *warnings) {
    const struct settings *settings = call->settings;
    const struct count_observer observer = {settings->interval_ns, show_interval, output};
    for (uint64_t done = 0; done < settings->runs; done++) {
        struct count_result result;
        struct error *err = count_run(output->plan, &observer, &result);
        if (err)
            return err;
        bool is_alike =
            !result.was_interrupted && (!done || result.exit_status == call->exit_status);
        call->exit_status = result.exit_status;
        if (!done)
            warn_of_run(output->plan, &result, warnings);
        if (!done || is_alike)
            tally_add(tally, &result);
        vec_free(&result.counts);
        if (is_alike || settings->runs == 1)
            continue;
        vec_push(warnings, error_new("run %s %s, so no more were made%s", text_count(done + 1).text,
                                     result.was_interrupted ? "was interrupted"
                                                            : "ended with another exit status",
                                     done ? " and it was left out" : ""));
        break;
    }
    return NULL;
}

static struct error *run(struct invocation *call) {
    const struct settings *settings = call->settings;
    AUTO(record_plan_free) struct plan plan;
    AUTO(warnings_free) warning_vec warnings = {0};
    AUTO(output_file_discard) struct output_file file = {0};
    reserve_standard_descriptors();
    struct error *err = make_plan(call, &plan);
    err = err ? err : check_events(&plan, &warnings);
    err = err ? err : output_file_open_public(&file, settings->output);
    if (err)
        return err;
    struct stat_output output = {&plan, settings->format, file.stream};
    AUTO(tally_free) struct tally tally = tally_of(&plan.events);
    err = count_runs(call, &output, &tally, &warnings);
    if (err)
        return err;
    warn_of_counts(&tally, &warnings);
    stat_write_total(&output, &tally, &warnings, call->exit_status);
    if (settings->format != FORMAT_TEXT || file.path)
        vec_for_each (warning, &warnings)
            console_warn(&call->console, (*warning)->hint, "%s", (*warning)->message);
    return output_file_finish(&file);
}

const struct command stat_command = {
    .name = "stat",
    .summary = "count events, without sampling",
    .usage = "[OPTIONS] [--] COMMAND [ARG...]\n"
             "[OPTIONS] -p PID[,PID...] | -a | --cgroup PATH",
    .description =
        "Counts events in a program with all its threads and children, and works out ratios such\n"
        "as cycles per instruction. Without -e it counts a usual set, and says which of those do\n"
        "not work here. With a command, it exits as that did, or with 125 if Scorch itself failed.",
    .examples = "scorch stat -- xz -k big.tar\n"
                "scorch stat -r 10 -e cycles,instructions -- ./my-program\n"
                "scorch stat -p 812 -I 1s -e page-faults --format csv\n"
                "sudo scorch stat -a -d 10s",
    .groups =
        (const struct option_group[]){
            {"What to count", event_options, AT(events)},
            {"Whom to count", target_options, AT(target)},
            {"Counting", options},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.runs = 1},
    .runs_a_command = true,
    .run = run,
};
