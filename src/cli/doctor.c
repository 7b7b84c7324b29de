#include "cli/doctor/ssh.h"
#include "cli/frame/commands.h"
#include "cli/options/ssh.h"

struct settings {
    struct doctor_settings doctor;
    struct ssh_target ssh;
};

static struct error *run_doctor(struct invocation *call) {
    if (call->word_count)
        return usage_error("unexpected word '%s'", call->words[0]);
    struct settings *settings = call->settings;
    struct error *err = ssh_options_finish(&settings->ssh);
    if (err)
        return err;
    return settings->ssh.host ? ssh_doctor_run(call, &settings->ssh, &settings->doctor)
                              : doctor_examine(call, &settings->doctor);
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = DOCTOR_SUMMARY,
    .usage = "[OPTIONS]",
    .description = DOCTOR_DESCRIPTION,
    .examples = "scorch doctor\n"
                "scorch doctor --fix\n"
                "scorch doctor --self-test\n"
                "scorch doctor --ssh root@board",
    .groups =
        (const struct option_group[]){
            {"Options", doctor_options},
            {"Another machine", ssh_options, offsetof(struct settings, ssh)},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .run = run_doctor,
};
