#include "cli/collector/collector.h"
#include "cli/frame/commands.h"
#include "cli/session/actions.h"

static struct error *run_session_command(struct invocation *call) {
    return session_run(call, &(struct session_program){REMEMBERED_BY_COLLECTOR, .is_frugal = true});
}

const struct command session_command = {
    .name = "session",
    .summary = "sample in the background, and take recordings while it goes on",
    .usage = SESSION_USAGE,
    .description =
        SESSION_DESCRIPTION "\nThe recordings have no names: `scorch resolve` adds them.",
    .examples = "scorch-collect session start -a --keep 10m --dir /data/scorch\n"
                "scorch-collect session dump --dir /data/scorch -o - > incident.scorch",
    .groups =
        (const struct option_group[]){
            {"Session", session_options},
            {"Target", target_options, offsetof(struct session_settings, record.target)},
            {"Events", event_options, offsetof(struct session_settings, record.events)},
            {"Recording", record_options, offsetof(struct session_settings, record)},
            {0},
        },
    .settings_size = sizeof(struct session_settings),
    .run = run_session_command,
};
