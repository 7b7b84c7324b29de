#include "cli/frame/commands.h"
#include "cli/options/privacy.h"
#include "cli/record/closing_summary.h"
#include "cli/session/actions.h"
#include "recording/writer.h"

#define AT(field) offsetof(struct session_settings, field)

static const struct command_option naming_options[] = {
    {0, "no-resolve", NULL, "leave names and lines to a later `scorch resolve`", option_flag,
     AT(no_resolve)},
    {0},
};

static struct error *resolve_dump(struct invocation *call, const struct session_dump *dump,
                                  const char *path, enum source_keeping sources) {
    struct recording *recording;
    struct error *err = recording_open(path, &recording);
    if (err)
        return error_wrap(err, "cannot read %s back", path);
    vec_for_each (module, &recording->modules)
        vec_for_each (file, &dump->files)
            if (identity_equal(&file->identity, &module->info.identity))
                module->held_fd = file->fd;
    return name_and_close(&call->console, recording, path,
                          (struct closing_options){.search.sources = sources});
}

static struct error *run_session_command(struct invocation *call) {
    return session_run(
        call, &(struct session_program){REMEMBERED_IN_BACKGROUND, .resolve = resolve_dump});
}

const struct command session_command = {
    .name = "session",
    .summary = "sample in the background, and take recordings while it goes on",
    .usage = SESSION_USAGE,
    .description = SESSION_DESCRIPTION,
    .examples = "sudo scorch session start -a --keep 10m\n"
                "sudo scorch session dump -o incident.scorch\n"
                "sudo scorch session stop\n"
                "sudo scorch session start -a --every 1m --then 'cp -t /mnt/profiles'",
    .groups =
        (const struct option_group[]){
            {"Session", session_options},
            {"Target", target_options, AT(record.target)},
            {"Events", event_options, AT(record.events)},
            {"Recording", record_options, AT(record)},
            {"Afterwards", naming_options},
            {"Source", recording_source_options, AT(sources)},
            {0},
        },
    .settings_size = sizeof(struct session_settings),
    .run = run_session_command,
};
