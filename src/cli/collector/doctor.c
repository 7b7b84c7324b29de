#include "cli/doctor/examine.h"
#include "cli/frame/commands.h"

static struct error *run_doctor(struct invocation *call) {
    if (call->word_count)
        return usage_error("unexpected word '%s'", call->words[0]);
    return doctor_examine(call, call->settings);
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = DOCTOR_SUMMARY,
    .usage = "[OPTIONS]",
    .description = DOCTOR_DESCRIPTION,
    .examples = "scorch-collect doctor\n"
                "scorch-collect doctor --fix",
    .groups = (const struct option_group[]){{"Options", doctor_options}, {0}},
    .settings_size = sizeof(struct doctor_settings),
    .run = run_doctor,
};
