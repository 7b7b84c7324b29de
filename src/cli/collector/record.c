#include "cli/options/record.h"
#include "cli/collector/collector.h"
#include "cli/frame/commands.h"

static struct error *say_done(struct invocation *call, struct run *run) {
    record_say_unresolved(call, run);
    return NULL;
}

struct error *collector_record(struct invocation *call, bool hold_files,
                               const struct record_hooks *hooks) {
    const struct record_settings *settings = call->settings;
    AUTO(record_plan_free) struct plan plan;
    struct error *err = record_plan_make(settings, call, &plan);
    if (err)
        return err;
    plan.remembered = REMEMBERED_BY_COLLECTOR;
    plan.is_frugal = true;
    plan.hold_files = hold_files;
    return record_run(call, &plan, settings->output, hooks);
}

static struct error *run_record_command(struct invocation *call) {
    return collector_record(call, false, &(struct record_hooks){say_done});
}

static struct error *option_ignored(const struct command_option *option, const char *value,
                                    void *field) {
    return NULL;
}

static const struct command_option naming_options[] = {
    {0, "no-resolve", NULL, "always so", option_ignored},
    {0, "no-sources", NULL, "always so", option_ignored},
    {0},
};

const struct command record_command = {
    .name = "record",
    .summary = RECORD_SUMMARY,
    .usage = RECORD_SYNOPSIS,
    .description =
        "Samples a program as `scorch record` does, but adds no names: `scorch resolve` does that\n"
        "later, on any machine. With `-o -` the recording goes to standard output, and the\n"
        "command's output to standard error.",
    .examples = "scorch-collect record -o run.scorch -- ./my-program\n"
                "adb exec-out './scorch-collect record -q -p 812 -d 10s -o -' > run.scorch",
    .groups =
        (const struct option_group[]){
            {"Target", target_options, offsetof(struct record_settings, target)},
            {"Events", event_options, offsetof(struct record_settings, events)},
            {"Recording", record_options},
            {"As in scorch record", naming_options},
            {0},
        },
    .settings_size = sizeof(struct record_settings),
    .defaults = &(const struct record_settings)RECORD_DEFAULTS,
    .runs_a_command = true,
    .run = run_record_command,
};
