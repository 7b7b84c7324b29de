#include "cli/session/actions.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/frame/formats.h"
#include "cli/frame/options.h"
#include "cli/record/run.h"
#include "cli/session/status.h"
#include "collect/target/launch.h"
#include "session/outbox.h"

#include <errno.h>
#include <unistd.h>

#define AT(field) offsetof(struct session_settings, field)
/* Files in the session's folder, for what `start` was told about the dumps. */
#define OUTPUT_CHOICE "output-path"
#define NO_RESOLVE_CHOICE "no-resolve"
#define SOURCES_CHOICE "sources"
#define NO_SOURCES_CHOICE "no-sources"
#define COMMAND_CHOICE "has-command"
#define USUAL_DISK_LIMIT (UINT64_C(1) << 30)
#define LONGEST_STRETCH (SECOND * 3600 * 24 * 7)

const struct command_option session_options[] = {
    {0, "dir", "DIR",
     "the session's private folder (default ~/.local/state/scorch/session; for root, "
     "/var/lib/scorch/session)",
     option_text, AT(folder)},
    {0, "keep", "TIME", "start: hold only the last TIME of sampling, such as 10m or 7d",
     option_duration, AT(options.keep_ns), 100 * MILLISECOND},
    {0, "every", "TIME",
     "start: write a finished recording for each TIME, such as 1m, into DIR/" OUTBOX_FOLDER,
     option_duration, AT(options.every_ns), 100 * MILLISECOND},
    {0, "then", "COMMAND",
     "start: have the shell run COMMAND on each, with its path last or as $1; if that succeeds, it "
     "is removed",
     option_text, AT(options.command)},
    {0, "max-disk", "SIZE", "start: past SIZE of those, drop the oldest (default 1G)", option_size,
     AT(options.disk_limit), 1024},
    {0, "format", "FORMAT", "how to write the status", option_choice, AT(format),
     .choices = text_or_json},
    {0},
};

struct session_action {
    struct invocation *call;
    const struct session_settings *settings;
    const struct session_program *program;
    struct session_folder folder;
};

static struct error *make_plan(const struct session_action *request, struct plan *plan) {
    struct record_settings settings = request->settings->record;
    struct invocation call = *request->call;
    call.words++;
    call.word_count--;
    settings.target.all |= !target_is_named(&settings.target) && !call.word_count;
    struct error *err = record_plan_make(&settings, &call, plan);
    plan->hold_files = request->program->resolve && !request->settings->no_resolve;
    plan->is_frugal = request->program->is_frugal;
    plan->remembered = request->program->remembered;
    if (!err && plan->keep_stacks)
        return error_hint(usage_error("a session cannot keep raw stacks"),
                          "%s record --keep-stacks", call.program);
    if (!err && settings.output && destination_is_stdout(settings.output))
        return usage_error("give `-o -` to dump or stop, not to start");
    return err;
}

static void remember_choices(struct session_action *request) {
    const struct session_settings *settings = request->settings;
    const char *output = settings->record.output;
    AUTO_FREE char *here = output && *output != '/' ? getcwd(NULL, 0) : NULL;
    AUTO_FREE char *whole = here ? string_format("%s/%s", here, output) : NULL;
    const struct session_folder *folder = &request->folder;
    if (!session_file_put(folder, OUTPUT_CHOICE, whole ? whole : output) ||
        !session_file_put(folder, NO_RESOLVE_CHOICE, settings->no_resolve ? "" : NULL) ||
        !session_file_put(folder, COMMAND_CHOICE, settings->options.command ? "" : NULL) ||
        !session_file_put(folder, SOURCES_CHOICE,
                          settings->sources == SOURCES_IN_RECORDING ? "" : NULL) ||
        !session_file_put(folder, NO_SOURCES_CHOICE,
                          settings->sources == SOURCES_NOWHERE ? "" : NULL))
        console_warn(&request->call->console, "give the options for the output again to `stop`",
                     "cannot write in %s: %s", folder->path, strerror(errno));
}

static void name_stretch(void *context, const char *path, const held_file_vec *binaries) {
    struct session_action *request = context;
    request->call->console.quiet = true;
    struct error *err =
        request->program->resolve(request->call, &(struct session_dump){.files = *binaries}, path,
                                  request->settings->sources);
    error_free(err);
}

static struct error *make_options(struct session_action *request, struct session_options *options) {
    *options = request->settings->options;
    if (!options->every_ns && (options->command || options->disk_limit))
        return error_hint(usage_error("--%s is about the recordings of --every",
                                      options->command ? "then" : "max-disk"),
                          "add --every 1m");
    if (options->every_ns > LONGEST_STRETCH)
        return usage_error("--every takes at most 7d");
    if (options->command && !options->command[strspn(options->command, " \t\n")])
        return error_hint(usage_error("the command of --then is empty"),
                          "--then 'cp -t /mnt/profiles'");
    options->disk_limit = options->disk_limit ?: USUAL_DISK_LIMIT;
    options->add_names =
        request->program->resolve && !request->settings->no_resolve ? name_stretch : NULL;
    options->context = request;
    return NULL;
}

static struct error *start(struct session_action *request) {
    struct console *console = &request->call->console;
    AUTO(record_plan_free) struct plan plan;
    AUTO_FREE char *rescued = NULL;
    struct session_options options;
    struct error *err = make_plan(request, &plan);
    err = err ? err : make_options(request, &options);
    err = err ? err : session_folder_open(&request->folder, request->settings->folder, true);
    err = err ? err : session_start(&request->folder, &plan, &options, &rescued);
    if (rescued)
        console_warn(console, NULL, "the last session was never stopped; its samples are now in %s",
                     rescued);
    if (err)
        return err;
    remember_choices(request);
    console_say(console, "%s; `%s session stop%s` ends it and writes the recording",
                request->settings->record.paused ? "the session is paused"
                : plan.delay_ns                  ? "the session waits for the delay to end"
                                                 : "the session is sampling",
                request->call->program, request->folder.option);
    if (options.every_ns)
        console_say(console, "every %s a recording goes into %s/" OUTBOX_FOLDER "%s",
                    text_duration(options.every_ns).text, request->folder.path,
                    options.command ? ", and from there to the command" : "");
    return NULL;
}

static struct error *status(struct session_action *request) {
    struct session_status status;
    struct error *err = session_status(&request->folder, &status);
    if (err)
        return err;
    (request->settings->format == FORMAT_JSON ? print_session_json
                                              : print_session_text)(&status, &request->folder);
    request->call->exit_status = status.pid ? EXIT_SUCCESS : EXIT_FAILURE;
    return NULL;
}

static struct error *pause_sampling(struct session_action *request) {
    return session_pause(&request->folder, true);
}

static struct error *resume_sampling(struct session_action *request) {
    return session_pause(&request->folder, false);
}

static struct error *reset(struct session_action *request) {
    return session_reset(&request->folder);
}

static bool was_chosen(const struct session_action *request, bool now, const char *name) {
    AUTO_FREE char *at_start = session_file_get(&request->folder, name);
    return now || at_start;
}

/* What `dump` or `stop` is told holds over what `start` was. */
static enum source_keeping chosen_sources(const struct session_action *request) {
    if (request->settings->sources != SOURCES_IN_CACHE)
        return request->settings->sources;
    if (was_chosen(request, false, SOURCES_CHOICE))
        return SOURCES_IN_RECORDING;
    return was_chosen(request, false, NO_SOURCES_CHOICE) ? SOURCES_NOWHERE : SOURCES_IN_CACHE;
}

static struct error *write_out(struct session_action *request, bool stops) {
    const struct session_settings *settings = request->settings;
    AUTO_FREE char *at_start = session_file_get(&request->folder, OUTPUT_CHOICE);
    const char *path = settings->record.output ? settings->record.output
                       : at_start              ? at_start
                                               : DEFAULT_RECORDING;
    struct error *err = record_check_path(path);
    if (err)
        return err;
    AUTO(session_dump_free) struct session_dump dump;
    struct dump_options options = {.stops = stops,
                                   .hides_arguments = settings->record.no_command_lines};
    err = session_dump(&request->folder, path, options, &dump);
    if (err)
        return err;
    if (request->program->resolve && !dump.is_stream &&
        !was_chosen(request, settings->no_resolve, NO_RESOLVE_CHOICE))
        return request->program->resolve(request->call, &dump, path, chosen_sources(request));
    console_say(&request->call->console,
                "%s samples in %s, %s, without names: `scorch resolve FILE` adds them",
                text_count(dump.status.samples).text, text_duration(dump.status.sampled_ns).text,
                text_byte_size(dump.status.disk_bytes).text);
    return NULL;
}

static struct error *dump(struct session_action *request) {
    return write_out(request, false);
}

static struct error *stop(struct session_action *request) {
    struct error *err = write_out(request, true);
    struct outbox_status outbox = outbox_status(&request->folder);
    if (!err && (*outbox.failure || outbox.dropped)) {
        AUTO_FREE char *trouble = outbox_trouble(&outbox);
        AUTO_FREE char *hint =
            string_format("look in %s/" OUTBOX_COMMAND_LOG, request->folder.path);
        console_warn(&request->call->console, hint,
                     "%s; %s recordings are left in %s/" OUTBOX_FOLDER, trouble,
                     text_count(outbox.count).text, request->folder.path);
    } else if (!err && outbox.count && was_chosen(request, false, COMMAND_CHOICE)) {
        console_warn(&request->call->console, "keep the folder until `session status` counts none",
                     "the command of --then is still at work, with %s left in %s/" OUTBOX_FOLDER,
                     text_count(outbox.count).text, request->folder.path);
    }
    return err;
}

static const struct action {
    const char *name;
    struct error *(*run)(struct session_action *request);
    bool takes_output;
} actions[] = {
    {"start", start, true},      {"status", status}, {"pause", pause_sampling},
    {"resume", resume_sampling}, {"reset", reset},   {"dump", dump, true},
    {"stop", stop, true},
};

static struct error *find_action(const struct invocation *call, const struct action **found) {
    const char *names[ARRAY_LEN(actions) + 1] = {0};
    if (!call->word_count)
        return usage_error("say what to do: start, status, pause, resume, reset, dump or stop");
    for (size_t i = 0; i < ARRAY_LEN(actions); i++) {
        *found = &actions[i];
        names[i] = actions[i].name;
        if (strcmp(call->words[0], names[i]) == 0)
            return NULL;
    }
    const char *closest = closest_word(call->words[0], names);
    return error_hint(usage_error("unknown action '%s'", call->words[0]), "%s session %s",
                      call->program, closest ? closest : "--help");
}

static bool fits_action(const struct given_option *given, const struct action *action) {
    const struct command_option *option = given->option;
    bool is_for_session = given->table == session_options;
    if (given->table == general_options || (is_for_session && option->offset == AT(folder)))
        return true;
    if (is_for_session && option->offset == AT(format))
        return action->run == status;
    bool is_for_start = is_for_session || given->table == target_options ||
                        given->table == event_options ||
                        (given->table == record_options && option->letter != 'o' &&
                         option->offset != offsetof(struct record_settings, no_command_lines));
    return is_for_start ? action->run == start : action->takes_output;
}

static struct error *check_options(const struct invocation *call, const struct action *action) {
    vec_for_each (given, &call->given)
        if (!fits_action(given, action))
            return usage_error("`session %s` takes no --%s", action->name, given->option->name);
    if (action->run != start && call->word_count > 1)
        return usage_error("`session %s` takes no '%s'", action->name, call->words[1]);
    return NULL;
}

struct error *session_run(struct invocation *call, const struct session_program *program) {
    struct session_action request = {call, call->settings, program};
    const struct action *action = NULL;
    reserve_standard_descriptors();
    struct error *err = find_action(call, &action);
    err = err ? err : check_options(call, action);
    if (!err && action->run != start)
        err = session_folder_open(&request.folder, request.settings->folder, false);
    err = err ? err : action->run(&request);
    session_folder_close(&request.folder);
    return err;
}
