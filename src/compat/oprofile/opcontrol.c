#include "base/file.h"
#include "collect/target/launch.h"
#include "compat/oprofile/daemon.h"
#include "compat/oprofile/event_list.h"
#include "compat/oprofile/opcontrol_settings.h"
#include "compat/oprofile/session_dir.h"
#include "compat/oprofile/tool.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define SIGNALLED "Signalling daemon... done"

struct settings {
    struct tool_settings tool;
    struct changes changes;
    bool has_action;
    const char *saved_name;
};

struct control_actions {
    struct invocation *call;
    struct setup *setup;
    struct daemon daemon;
    const char *value; /* of the action's option */
};

static bool is_sampling(const struct control_actions *request) {
    uint64_t state = request->daemon.status.state;
    return state == SAMPLING_ON || state == SAMPLING_PAUSED;
}

/* The daemon keeps to the session that it was started for. The caller frees the path. */
static char *current_session(const struct control_actions *request) {
    char *session = daemon_has_samples(&request->daemon) ? daemon_session(&request->daemon) : NULL;
    return session ? session : lasting_setup_session(request->setup, "current");
}

static struct error *end_daemon(struct control_actions *request) {
    const struct session_status *status = &request->daemon.status;
    if (!is_sampling(request))
        console_warn(&request->call->console, NULL,
                     "the daemon had stopped sampling (%s); its samples are kept",
                     status->state == SAMPLING_DIED ? "it died" : status->reason);
    return daemon_dump(&request->daemon, END);
}

static struct error *launch(struct control_actions *request, bool paused) {
    if (!request->setup->kernel)
        return error_hint(error_new("no vmlinux file specified"),
                          "opcontrol --no-vmlinux, or opcontrol --vmlinux=/path/to/vmlinux");
    struct error *err = daemon_has_samples(&request->daemon) ? end_daemon(request) : NULL;
    AUTO_FREE char *session = lasting_setup_session(request->setup, "current");
    session_warn_of_old_files(&request->call->console, session);
    err =
        err ? err : daemon_start(&request->daemon, request->call, request->setup, session, paused);
    if (!err)
        puts("Daemon started.");
    return err;
}

static struct error *start_daemon(struct control_actions *request) {
    return is_sampling(request) ? NULL : launch(request, true);
}

static struct error *start(struct control_actions *request) {
    struct error *err = is_sampling(request) ? session_pause(&request->daemon.folder, false)
                                             : launch(request, false);
    if (!err)
        puts("Profiler running.");
    return err;
}

static struct error *dump(struct control_actions *request) {
    if (!daemon_has_samples(&request->daemon))
        return error_hint(error_new("no daemon running"), "opcontrol --start");
    return is_sampling(request) ? daemon_dump(&request->daemon, GO_ON) : end_daemon(request);
}

static struct error *stop(struct control_actions *request) {
    if (!daemon_has_samples(&request->daemon)) {
        fputs("Daemon not running\n", stderr);
        return NULL;
    }
    puts("Stopping profiling.");
    struct error *err = is_sampling(request) ? session_pause(&request->daemon.folder, true) : NULL;
    return err ? err : dump(request);
}

static struct error *shut_down(struct control_actions *request) {
    if (!daemon_has_samples(&request->daemon))
        return stop(request);
    puts("Stopping profiling.\nKilling daemon.");
    return end_daemon(request);
}

static struct error *init(struct control_actions *request) {
    tool_note(request->call, "--init has no effect: this is Scorch, which needs no driver");
    return NULL;
}

static struct error *deinit(struct control_actions *request) {
    tool_note(request->call, "--deinit has no driver to unload: this is Scorch");
    return daemon_has_samples(&request->daemon) ? shut_down(request) : NULL;
}

static struct error *forget_samples(struct control_actions *request) {
    if (!is_sampling(request))
        return NULL;
    struct error *err = session_reset(&request->daemon.folder);
    if (!err)
        puts(SIGNALLED);
    return err;
}

static struct error *reset(struct control_actions *request) {
    AUTO_FREE char *session = current_session(request);
    bool has_ended = daemon_has_samples(&request->daemon) && !is_sampling(request);
    struct error *err = has_ended ? daemon_dump(&request->daemon, END) : forget_samples(request);
    session_warn_of_old_files(&request->call->console, session);
    return err ? err : session_empty(session);
}

static struct error *save(struct control_actions *request) {
    const char *name = request->value;
    if (strchr(name, '/') || *name == '.')
        return usage_error("--save: a session's name has no slash, and does not begin with a dot");
    AUTO_FREE char *session = current_session(request);
    AUTO_FREE char *saved =
        string_format("%.*s%s", (int)(path_base(session) - session), session, name);
    if (access(saved, F_OK) == 0)
        return error_hint(error_new("the session %s already exists", saved), "another name");
    struct error *err = is_sampling(request) ? daemon_dump(&request->daemon, BEGIN_ANEW)
                        : daemon_has_samples(&request->daemon) ? end_daemon(request)
                                                               : NULL;
    if (!err && rename(session, saved) != 0)
        return error_hint(error_errno(errno, "cannot save %s", session), "opcontrol --start first");
    if (!err && is_sampling(request))
        puts(SIGNALLED);
    return err;
}

static struct error *status(struct control_actions *request) {
    const struct session_status *status = &request->daemon.status;
    if (status->pid)
        printf("Daemon %s: pid %" PRIu64 "\n", status->state == SAMPLING_ON ? "running" : "paused",
               status->pid);
    else
        puts("Daemon not running");
    lasting_setup_print(request->setup);
    if (daemon_has_samples(&request->daemon) && !is_sampling(request))
        console_warn(&request->call->console, "opcontrol --dump keeps its samples",
                     "the daemon has stopped sampling (%s)",
                     status->state == SAMPLING_DIED ? "it died" : status->reason);
    return NULL;
}

static struct error *list_events(struct control_actions *request) {
    return event_list_print(NULL, false);
}

static struct error *do_nothing(struct control_actions *request) {
    return NULL;
}

#define ACTION(letter, name, help)                                                                 \
    { letter, name, NULL, help, option_flag, offsetof(struct settings, has_action) }

static const struct command_option action_options[] = {
    ACTION(0, "init", "no effect: there is no driver to load"),
    ACTION(0, "setup", "only change the settings; the word may be left out"),
    ACTION(0, "start-daemon", "start the daemon, paused"),
    ACTION('s', "start", "sample the whole system"),
    ACTION('d', "dump", "write the samples so far into the current session"),
    ACTION('t', "stop", "pause, and dump"),
    ACTION('h', "shutdown", "dump, and end the daemon"),
    ACTION(0, "deinit", "the same, if the daemon runs"),
    ACTION(0, "reset", "empty the current session"),
    {0, "save", "NAME", "rename the current session", option_text,
     offsetof(struct settings, saved_name)},
    ACTION(0, "status", "show the daemon's state and the settings"),
    ACTION('l', "list-events", "list the events that work here"),
    {0},
};

/* In the order of their options. */
static struct error *(*const actions[])(struct control_actions *) = {
    init,      do_nothing, start_daemon, start, dump,   stop,
    shut_down, deinit,     reset,        save,  status, list_events,
};

_Static_assert(ARRAY_LEN(actions) + 1 == ARRAY_LEN(action_options), "each option has its action");

static struct error *act(struct invocation *call, struct setup *setup,
                         const struct given_option *given) {
    struct control_actions request = {call, setup, .value = given->value};
    struct error *err = daemon_open(&request.daemon);
    err = err ? err : actions[given->option - action_options](&request);
    daemon_close(&request.daemon);
    return err;
}

static struct error *refuse_user(const struct given_option *given) {
    if (given->option->letter == 'd')
        return error_hint(
            error_new("--dump needs root here: the samples show what every user runs"),
            "sudo opcontrol --dump");
    return error_hint(error_new("--%s needs root", given->option->name),
                      "sudo; or operf, which profiles your own programs without it");
}

static void note_later_effect(struct invocation *call) {
    AUTO(daemon_close) struct daemon daemon = {0};
    error_free(daemon_open(&daemon));
    if (daemon.status.pid)
        tool_note(call,
                  "the daemon keeps its settings; the new ones hold after --shutdown and --start");
}

static struct error *run_opcontrol(struct invocation *call) {
    if (call->word_count)
        return usage_error("opcontrol takes no '%s'", call->words[0]);
    if (!call->given.len)
        return usage_error("say what to do");
    if (geteuid() != 0) {
        vec_for_each (given, &call->given)
            if (given->option->letter != 'l')
                return refuse_user(given);
        return event_list_print(NULL, false);
    }
    reserve_standard_descriptors();
    AUTO(setup_free) struct setup setup = {0};
    bool has_changed = false;
    struct error *err = lasting_setup_update(call, &((struct settings *)call->settings)->changes,
                                             &setup, &has_changed);
    if (!err && has_changed)
        note_later_effect(call);
    vec_for_each (given, &call->given)
        if (!err && given->table == action_options)
            err = act(call, &setup, given);
    return err;
}

const struct tool opcontrol_tool = {
    {
        .name = "opcontrol",
        .summary = "sample the whole system in the background, into an OProfile session",
        .usage = "[SETTING...] [ACTION...]",
        .description =
            "Steers a daemon that samples the whole system. Settings last from call to call.",
        .examples = "opcontrol --no-vmlinux --start; make; opcontrol --shutdown; opreport",
        .groups = (const struct option_group[]){{"Actions", action_options},
                                                {"Settings", change_options,
                                                 offsetof(struct settings, changes)},
                                                {"General", tool_options},
                                                {0}},
        .settings_size = sizeof(struct settings),
        .run = run_opcontrol,
    },
    .verbose_is_optional = true,
};
