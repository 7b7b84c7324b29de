/* The actions that are a Scorch command in other words: -collect, -command and -finalize. */
#include "base/arena.h"
#include "base/text.h"
#include "cli/frame/commands.h"
#include "collect/steering.h"
#include "compat/vtune/actions.h"
#include "events/check.h"
#include "machine/job.h"

#include <errno.h>
#include <unistd.h>

#define SSH_PREFIX "ssh:"

/* A command line of Scorch's own. */
struct line {
    string_vec words;
    struct arena arena;
};

static void line_free(struct line *line) {
    vec_free(&line->words);
    arena_free(&line->arena);
}

/* Does nothing without a value. */
static void add_option(struct line *line, const char *name, const char *value) {
    if (!value)
        return;
    AUTO_FREE char *word = string_format("--%s=%s", name, value);
    vec_push(&line->words, arena_string(&line->arena, word));
}

static struct error *line_run(struct line *line, const struct command *command, int *exit_status) {
    vec_push(&line->words, NULL);
    return program_run_command(&(struct program){"scorch"}, command, (int)line->words.len - 1,
                               (char **)line->words.items, exit_status);
}

/* Older versions put a kind before the folder, as in all:rp=DIR. */
static void add_search_dirs(struct line *line, const struct vtune_settings *settings) {
    vec_for_each (given, &settings->search_dirs) {
        const char *equals = *given + strspn(*given, "abcilmnprsy:");
        bool has_kind = *equals == '=' && access(*given, F_OK) != 0;
        const char *folder = has_kind ? equals + 1 : *given;
        bool is_source = has_kind && text_starts_with(*given, "src");
        if (!is_source)
            add_option(line, "symbols", folder);
        if (is_source || (has_kind && text_starts_with(*given, "all")))
            add_option(line, "source-dir", folder);
    }
    vec_for_each (folder, &settings->source_search_dirs)
        add_option(line, "source-dir", *folder);
}

static const struct analysis_type {
    const char *name, *abbreviation;
    const char *analysis; /* Scorch's */
} analysis_types[] = {
    {"hotspots", "hs", "hotspots"},
    {"threading", "tr", "waits"},
    {"memory-access", "macc", "memory"},
    {"memory-consumption", "mc", "memory"},
    {"uarch-exploration", "ue", "uarch"},
    /* Their earlier names. */
    {"advanced-hotspots", "ah", "hotspots"},
    {"concurrency", "cc", "waits"},
    {"locksandwaits", "lw", "waits"},
    {"general-exploration", "ge", "uarch"},
};

static struct error *find_type(const char *name, const struct analysis_type **type) {
    for (*type = analysis_types; *type < analysis_types + ARRAY_LEN(analysis_types); ++*type)
        if (strcmp(name, (*type)->name) == 0)
            return NULL;
    return vtune_refusal("collect", name,
                         "hotspots, threading, memory-access, memory-consumption or "
                         "uarch-exploration\nfor counts: scorch stat -- COMMAND");
}

/* They tune what Scorch always does, or does in one way only. */
static const char *const pointless_knobs[] = {
    "enable-stack-collection",
    "enable-user-tasks",
    "stack-size",
    "stack-type",
    "sampling-and-waits",
    "analyze-mem-objects",
    "mem-object-size-min-thres",
    "dram-bandwidth-limits",
    "pmu-collection-mode",
    "enable-characterization-insights",
    "dram-bandwidth-limit",
    "collect-frontend-bound",
    "collect-bad-speculation",
    "collect-memory-bound",
    "collect-core-bound",
    "collect-retiring",
};

/* Each asks for figures beside the profile, which is the same without them. */
static const struct {
    const char *name, *figures;
} extra_knobs[] = {
    {"collect-memory-bandwidth", "memory bandwidth"},
    {"analyze-openmp", "OpenMP regions"},
    {"enable-user-sync", "the synchronisation objects of the ITT API"},
    {"collect-affinity", "the affinity of threads"},
    {"enable-gpu-usage", "GPUs"},
    {"enable-gpu-runtimes", "GPUs"},
};

/* What the knobs say of the event, which can be named only when all are known. */
struct event_choice {
    bool wants_cycles, wants_timer;
    const char *modifier; /* "", ":u" or ":k" */
};

static struct error *set_event_mode(const struct analysis_type *type, const char *knob,
                                    const char *value, struct event_choice *event) {
    const char *modifier = strcmp(value, "all") == 0    ? ""
                           : strcmp(value, "user") == 0 ? ":u"
                           : strcmp(value, "os") == 0   ? ":k"
                                                        : NULL;
    if (!modifier)
        return error_new("event-mode takes all, user or os, not '%s'", value);
    if (*modifier && strcmp(type->analysis, "hotspots") != 0)
        return vtune_refusal("knob", knob, "event-mode=all, or -collect hotspots");
    event->modifier = modifier;
    return NULL;
}

static void add_event(struct vtune_call *call, const struct analysis_type *type,
                      struct event_choice event, struct line *line) {
    if (strcmp(type->analysis, "hotspots") != 0)
        return;
    if (event.wants_cycles) {
        const char *system = call->settings.target_system;
        struct error *err =
            system && text_starts_with(system, SSH_PREFIX)
                ? error_new("for cycles over ssh, run `scorch record --ssh HOST -e cycles`")
                : events_probe_cycles();
        if (err)
            console_say(&call->console, "-knob sampling-mode=hw samples the timer: %s",
                        err->message);
        event.wants_cycles = !err;
        error_free(err);
    }
    if (!event.wants_cycles && !event.wants_timer && !*event.modifier)
        return;
    AUTO_FREE char *name =
        string_format("%s%s", event.wants_cycles ? "cycles" : "cpu-clock", event.modifier);
    add_option(line, "event", name);
}

static struct error *add_interval(struct line *line, const char *value) {
    char *end;
    double ms = strtod(value, &end);
    if (end == value || *end || !(ms >= 0.01 && ms <= 1000))
        return error_new("sampling-interval takes milliseconds from 0.01 to 1000, not '%s'", value);
    AUTO_FREE char *frequency = string_format("%.0f", 1000 / ms);
    add_option(line, "frequency", frequency);
    return NULL;
}

static struct error *add_knob(struct vtune_call *call, const struct analysis_type *type,
                              const char *knob, struct event_choice *event, struct line *line) {
    size_t length = strcspn(knob, "=");
    AUTO_FREE char *name = string_copy_n(knob, length);
    const char *value = knob + length + (knob[length] != 0);
    if (strcmp(name, "sampling-interval") == 0)
        return add_interval(line, value);
    if (strcmp(name, "event-mode") == 0)
        return set_event_mode(type, knob, value, event);
    if (strcmp(knob, "sampling-mode=hw") == 0 || strcmp(knob, "sampling-mode=sw") == 0) {
        event->wants_cycles = strcmp(value, "hw") == 0;
        event->wants_timer = !event->wants_cycles;
        return NULL;
    }
    if (strcmp(name, "collection-detail") == 0) {
        if (strstr(value, "count"))
            console_say(&call->console, "-knob %s gives stacks, but no counts of calls or trips",
                        knob);
        return NULL;
    }
    for (size_t i = 0; i < ARRAY_LEN(extra_knobs); i++) {
        if (strcmp(name, extra_knobs[i].name) != 0)
            continue;
        if (strcmp(value, "false") != 0)
            console_say(&call->console, "-knob %s has no effect: Scorch does not measure %s", name,
                        extra_knobs[i].figures);
        return NULL;
    }
    for (size_t i = 0; i < ARRAY_LEN(pointless_knobs); i++) {
        if (strcmp(name, pointless_knobs[i]) == 0) {
            console_say(&call->console, "-knob %s has no effect: Scorch has no such choice", name);
            return NULL;
        }
    }
    return vtune_refusal("knob", knob, "scorch record -e EVENT[,EVENT...]; see `scorch events`");
}

static struct error *add_target_system(const struct vtune_settings *settings, struct line *line) {
    const char *system = settings->target_system;
    if (!system || strcmp(system, "localhost") == 0)
        return NULL;
    if (!text_starts_with(system, SSH_PREFIX))
        return vtune_refusal("target-system", system, "-target-system=ssh:USER@HOST");
    if (settings->app_working_dir)
        return vtune_refusal("app-working-dir", "over ssh", "-- sh -c 'cd DIR && exec COMMAND'");
    AUTO_FREE char *host = string_copy(system + strlen(SSH_PREFIX));
    char *colon = strchr(host, ':');
    uint64_t port;
    if (colon && text_parse_number(colon + 1, 1, UINT16_MAX, &port)) {
        AUTO_FREE char *option = string_format("Port=%s", colon + 1);
        add_option(line, "ssh-option", option);
        *colon = 0;
    }
    add_option(line, "ssh", host);
    return NULL;
}

static struct error *add_target(const struct vtune_call *call, struct line *line) {
    const struct vtune_settings *settings = &call->settings;
    bool has_command = *call->words, has_target = has_command || settings->target_pid;
    if (!has_target && !settings->duration && !settings->analyze_system)
        return error_hint(error_new("nothing to collect"),
                          "-- COMMAND, -target-pid PID, or -duration SECONDS for the whole system");
    if (!has_target || settings->analyze_system)
        vec_push(&line->words, "--all");
    if (has_command)
        vec_push(&line->words, "--terminate");
    if (settings->start_paused && !settings->resume_after)
        vec_push(&line->words, "--paused");
    if (settings->duration && strcmp(settings->duration, "unlimited") != 0)
        add_option(line, "duration", settings->duration);
    add_option(line, "delay", settings->resume_after);
    add_option(line, "pid", settings->target_pid);
    add_option(line, "cpus", settings->cpu_mask);
    return add_target_system(settings, line);
}

static struct error *record(struct vtune_call *call, const struct result *result,
                            struct line *line) {
    const char *place = call->settings.app_working_dir;
    if (place && chdir(place) != 0)
        return error_errno(errno, "cannot enter %s", place);
    if (place)
        unsetenv("PWD");
    /* A per cent sign in the name of a recording begins a pattern. */
    AUTO(buffer_free) struct buffer output = {0};
    for (const char *at = result->folder; *at; at++)
        buffer_add(&output, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    buffer_add_text(&output, "/" DEFAULT_RECORDING);
    add_option(line, "output", buffer_string(&output));
    vec_push(&line->words, "--");
    for (char **word = call->words; *word; word++)
        vec_push(&line->words, *word);

    AUTO(buffer_free) struct buffer folder = {0};
    text_add_shell_word(&folder, result->folder);
    console_say(&call->console,
                "Collection %s. To stop it, press Ctrl-C or run: %s -r %s -command stop",
                call->settings.start_paused || call->settings.resume_after ? "paused" : "started",
                call->program, buffer_string(&folder));
    int command_status;
    struct error *err = line_run(line, &record_command, &command_status);
    if (!err && call->settings.return_app_exitcode)
        call->exit_status = command_status;
    return err;
}

struct error *vtune_collect(struct vtune_call *call) {
    const struct analysis_type *type;
    struct error *err = find_type(call->settings.collect, &type);
    if (err)
        return err;
    /* The first rank to end has not the whole result to sum up. */
    struct job job = job_of_this_process();
    call->settings.no_summary |= job_has_other_ranks(job);
    call->console.quiet |= job.rank > 1;
    AUTO(line_free) struct line line = {0};
    vec_push(&line.words, "record");
    vec_push(&line.words, "--quiet");
    add_option(&line, "analysis", type->analysis);
    add_search_dirs(&line, &call->settings);
    struct event_choice event = {.modifier = ""};
    vec_for_each (knob, &call->settings.knobs)
        err = err ? err : add_knob(call, type, *knob, &event, &line);
    add_event(call, type, event, &line);
    AUTO(result_free) struct result result = {0};
    err = err ? err : add_target(call, &line);
    err = err ? err : result_create(&call->settings, type->abbreviation, &result);
    err = err ? err : record(call, &result, &line);
    if (err && result.was_made)
        rmdir(result.folder); /* only if it is empty */
    if (err)
        return err;
    console_say(&call->console, "Collection stopped. Using result path `%s'", result.folder);
    return call->settings.no_summary ? NULL : result_report(call, &result, "summary");
}

struct error *vtune_command(struct vtune_call *call) {
    static const char *const states[] = {[SAMPLING_DELAYED] = "paused",
                                         [SAMPLING_ON] = "running",
                                         [SAMPLING_PAUSED] = "paused",
                                         [SAMPLING_OVER] = "stopped"};
    enum steer steer = steer_named(call->settings.command);
    if (steer == STEER_COUNT)
        return vtune_refusal("command", call->settings.command, "pause, resume, stop or status");
    AUTO(result_free) struct result result = {0};
    struct error *err = result_find(&call->settings, &result);
    if (err)
        return err;
    AUTO(arena_free) struct arena arena = {0};
    AUTO_VEC string_vec paths = result_recordings(&result, &arena);
    enum sampling_state state = SAMPLING_OVER;
    vec_for_each (path, &paths)
        err = err ? err : steering_ask(*path, steer, &state);
    if (err)
        return err->errno_value == ESRCH ? error_hint(err, "-r DIR, as -collect was given") : err;
    if (steer == STEER_STATUS)
        printf("Collection %s.\n", states[state]);
    else
        console_say(&call->console, "Collection %s.", states[state]);
    return NULL;
}

struct error *result_finalize(struct vtune_call *call, const struct result *result) {
    AUTO(line_free) struct line line = {0};
    AUTO_VEC string_vec paths = result_recordings(result, &line.arena);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < paths.len; i++) {
        line.words.len = 0;
        vec_push(&line.words, "resolve");
        if (call->console.quiet)
            vec_push(&line.words, "--quiet");
        add_search_dirs(&line, &call->settings);
        vec_push(&line.words, paths.items[i]);
        err = line_run(&line, &resolve_command, &call->exit_status);
    }
    return err;
}

struct error *vtune_finalize(struct vtune_call *call) {
    AUTO(result_free) struct result result = {0};
    struct error *err = result_find(&call->settings, &result);
    return err ? err : result_finalize(call, &result);
}
