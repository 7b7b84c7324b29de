#include "cli/options/record.h"
#include "base/file.h"
#include "cli/frame/commands.h"
#include "cli/frame/formats.h"
#include "cli/frame/output_name.h"
#include "cli/options/privacy.h"
#include "cli/options/search.h"
#include "cli/options/ssh.h"
#include "cli/record/closing_summary.h"
#include "cli/record/run.h"
#include "cli/record/ssh.h"
#include "recording/writer.h"

#include <malloc.h>

struct settings {
    struct record_settings record;
    struct ssh_target ssh;
    struct resolve_options search;
    bool no_resolve;
    unsigned format;
    uint64_t top;
};

static const struct command_option naming_options[] = {
    {0, "no-resolve", NULL, "leave names and lines to a later `scorch resolve`", option_flag,
     offsetof(struct settings, no_resolve)},
    {0, "format", "FORMAT", "of the summary on standard error", option_choice,
     offsetof(struct settings, format), .choices = text_or_json},
    {0, "top", "N", "the summary's rows (default 5, and 10 in JSON)", option_number,
     offsetof(struct settings, top), 1, UINT32_MAX},
    {0},
};

/* Keeps only the files, so that resolving does not add its memory to the recorder's. */
static struct map close_recorder(struct recorder *recorder) {
    struct map fds = {0};
    tracker_take_held_files(recorder_tracker(recorder), &fds);
    recorder_free(recorder);
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    return fds;
}

static void close_held_files(struct map *fds) {
    for (struct map_entry *held = NULL; (held = map_next(fds, held));)
        file_close(&(int){(int)held->value});
    map_free(fds);
}

static void lend_held_files(const struct map *fds, struct recording *recording) {
    vec_for_each (module, &recording->modules) {
        const struct map_entry *held = map_find(fds, module->id);
        module->held_fd = held ? (int)held->value : -1;
    }
}

static struct closing_options closing_of(const struct settings *settings) {
    return (struct closing_options){.search = settings->search,
                                    .is_json = settings->format == FORMAT_JSON,
                                    .top = settings->top};
}

static struct error *name_and_summarise(struct invocation *call, struct recording *recording,
                                        struct destination *output) {
    return name_and_close_output(&call->console, recording, output, closing_of(call->settings));
}

static struct error *resolve_and_summarise(struct invocation *call, struct run *run) {
    if (!run->plan->hold_files || run->output.is_stream) {
        record_say_unresolved(call, run);
        return NULL;
    }
    AUTO(close_held_files) struct map fds = close_recorder(TAKE(run->recorder));
    struct recording *recording;
    struct error *err = read_output_back(&run->output, &recording);
    if (err)
        return err;
    lend_held_files(&fds, recording);
    struct closing_options closing = closing_of(call->settings);
    closing.search.is_just_recorded = true;
    return name_and_close_output(&call->console, recording, &run->output, closing);
}

static bool is_for_this_machine(const struct given_option *given) {
    return given->table == naming_options || given->table == search_options ||
           given->table == recording_source_options || given->option->letter == 'o';
}

static struct error *record_over_ssh(struct invocation *call) {
    const struct settings *settings = call->settings;
    AUTO_FREE char *path = NULL;
    struct error *err = record_settings_check(&settings->record, call);
    err = err ? err : output_name_make(&call->console, settings->record.output, &path);
    if (err)
        return err;
    AUTO(forwarded_free)
    struct forwarded command = forward_command(call, "record", is_for_this_machine);
    return ssh_record_run(call, &(struct ssh_record){
                                    .target = &settings->ssh,
                                    .words = &command.words,
                                    .path = path,
                                    .search = &settings->search,
                                    .finish = settings->no_resolve ? NULL : name_and_summarise,
                                });
}

static struct error *record_here(struct invocation *call) {
    const struct settings *settings = call->settings;
    AUTO(record_plan_free) struct plan plan;
    struct error *err = record_plan_make(&settings->record, call, &plan);
    if (err)
        return err;
    plan.hold_files = !settings->no_resolve;
    plan.remembered = REMEMBERED_USUALLY;
    return record_run(call, &plan, settings->record.output,
                      &(struct record_hooks){resolve_and_summarise});
}

static struct error *run_record_command(struct invocation *call) {
    struct settings *settings = call->settings;
    struct error *err = ssh_options_finish(&settings->ssh);
    err = err ? err : search_options_check(&settings->search);
    if (!err && settings->format == FORMAT_JSON &&
        (settings->no_resolve || destination_is_stdout(settings->record.output)))
        err = usage_error("a recording without names has no summary, so --format json does not go "
                          "with --no-resolve or -o -");
    if (err)
        return err;
    return settings->ssh.host ? record_over_ssh(call) : record_here(call);
}

const struct command record_command = {
    .name = "record",
    .summary = RECORD_SUMMARY,
    .usage = RECORD_SYNOPSIS,
    .description =
        "Samples a program with all its threads and children, and writes one self-contained file.\n"
        "It uses the timer, or with -a the cycle counter where there is one. With a command,\n"
        "it exits as that did, or with 125 if Scorch itself failed.",
    .examples = "scorch record -- xz -k big.tar\n"
                "scorch record -F 4000 -o build.scorch -- make -j8\n"
                "scorch record -p \"$(pgrep -o postgres)\" --duration 10s\n"
                "sudo scorch record -a -- sleep 10\n"
                "scorch record --ssh root@board -- ./my-program",
    .groups =
        (const struct option_group[]){
            {"Target", target_options, offsetof(struct settings, record.target)},
            {"Events", event_options, offsetof(struct settings, record.events)},
            {"Recording", record_options, offsetof(struct settings, record)},
            {"Another machine", ssh_options, offsetof(struct settings, ssh)},
            {"Where files are", search_options, offsetof(struct settings, search)},
            {"Afterwards", naming_options},
            {"Source", recording_source_options, offsetof(struct settings, search.sources)},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){RECORD_DEFAULTS},
    .runs_a_command = true,
    .run = run_record_command,
};
