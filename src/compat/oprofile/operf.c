#include "base/file.h"
#include "cli/frame/load.h"
#include "cli/options/record.h"
#include "collect/run.h"
#include "compat/oprofile/event_plan.h"
#include "compat/oprofile/naming.h"
#include "compat/oprofile/session_dir.h"
#include "compat/oprofile/tool.h"
#include "compat/oprofile/warnings.h"
#include "machine/system.h"
#include "recording/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    EXIT_RECORDING_FAILED = 2,
    EXIT_CONVERSION_FAILED = 4,
    EXIT_BOTH_FAILED = 8,
};

struct settings {
    struct tool_settings tool;
    struct target_settings target;
    string_vec events;
    const char *vmlinux, *session_dir;
    bool callgraph, separate_thread, separate_cpu, append;
};

#define AT(field) offsetof(struct settings, field)

static const struct command_option options[] = {
    {'p', "pid", "PID", "profile a running process, until SIGINT", option_numbers, AT(target.pids),
     1, INT32_MAX},
    {'s', "system-wide", NULL, "profile everything, until SIGINT", option_flag, AT(target.all)},
    {'e', "events", "EVENTS", "each name:count[:unitmask[:kernel[:user]]]; ophelp lists them",
     option_texts, AT(events)},
    {'g', "callgraph", NULL, "record call stacks; they need no frame pointers", option_flag,
     AT(callgraph)},
    {'k', "vmlinux", "FILE", "the kernel's image, for its lines and code", option_text,
     AT(vmlinux)},
    {'t', "separate-thread", NULL, "report each process and thread apart", option_flag,
     AT(separate_thread)},
    {'c', "separate-cpu", NULL, "report each CPU apart", option_flag, AT(separate_cpu)},
    {'d', "session-dir", "DIR", "where to write (default ./" LOCAL_SESSION_DIR ")", option_text,
     AT(session_dir)},
    {'a', "append", NULL, "add to the current session", option_flag, AT(append)},
    {'l', "lazy-conversion", NULL, "no effect: names are always added after the run",
     option_obsolete},
    VERBOSE_OPTION("LEVELS"),
    {0},
};

struct job {
    struct invocation *call;
    const struct settings *settings;
    struct plan plan;
    struct setup setup;
    char *samples, *current; /* folders */
    char *path;              /* of the recording */
};

static void job_free(struct job *job) {
    record_plan_free(&job->plan);
    setup_free(&job->setup);
    free(job->samples);
    free(job->current);
    free(job->path);
}

static struct error *make_plan(struct job *job) {
    const struct settings *settings = job->settings;
    if ((job->call->word_count > 0) + (settings->target.pids.len > 0) + settings->target.all != 1)
        return usage_error("give exactly one of a command, --pid and --system-wide");
    job->plan = (struct plan){
        .hold_files = true, .leaves_only = !settings->callgraph, .remembered = REMEMBERED_USUALLY};
    struct error *err = target_choose(&settings->target, job->call->words, &job->plan);
    vec_for_each (list, &settings->events)
        err = err ? err : event_specs_parse(*list, WITH_COUNT, &job->setup.events);
    return err ? err : event_specs_plan_sampling(&job->setup.events, &job->plan);
}

static struct error *make_setup(struct job *job) {
    const struct settings *settings = job->settings;
    struct setup *setup = &job->setup;
    setup->separate = SEPARATE_LIBRARY | SEPARATE_KERNEL |
                      (settings->separate_thread ? SEPARATE_THREAD : 0) |
                      (settings->separate_cpu ? SEPARATE_CPU : 0);
    setup->callgraph = settings->callgraph ? STACK_DEPTH_LIMIT : 0;
    setup->mhz = system_cpu_mhz();
    setup->kernel = KALLSYMS_IMAGE;
    if (!settings->vmlinux)
        return NULL;
    AUTO_CLOSE int fd = file_open_regular(settings->vmlinux);
    if (fd < 0)
        return error_hint(error_errno(errno, "cannot use --vmlinux %s", settings->vmlinux),
                          "leave it out: the kernel's functions are named without it");
    AUTO_FREE char *path = path_absolute(settings->vmlinux);
    setup->kernel = arena_string(&setup->arena, path);
    return NULL;
}

static struct error *prepare_folders(struct job *job) {
    const char *given = job->settings->session_dir;
    if (given && !is_folder(given))
        return error_hint(error_new("the session-dir %s does not exist, or is not a folder", given),
                          "make it first, with mkdir");
    AUTO_FREE char *dir = path_absolute(given ? given : LOCAL_SESSION_DIR);
    job->samples = string_format("%s/samples", dir);
    job->current = string_format("%s/current", job->samples);
    job->path = string_format("%s/.starting-%d", job->samples, (int)getpid());
    AUTO(arena_free) struct arena arena = {0};
    AUTO_VEC string_vec recordings = {0};
    session_list(job->current, &arena, &recordings);
    vec_for_each (recording, &recordings) {
        AUTO_CLOSE int fd = file_open_regular(*recording);
        if (!job->settings->append && fd >= 0 && file_is_being_written(fd))
            return error_hint(error_new("another operf is recording into %s", job->current),
                              "--append, or another --session-dir");
    }
    session_warn_of_old_files(&job->call->console, job->current);
    struct error *err = folder_make(job->samples);
    if (!err && access(job->samples, W_OK) != 0)
        err = error_hint(error_errno(errno, "cannot write in %s", job->samples),
                         "another --session-dir, or the user who made this one");
    return err;
}

/* Only once sampling has begun, so that a failed start leaves the earlier sessions alone. */
static struct error *enter_session(struct job *job) {
    struct error *err =
        job->settings->append ? NULL : session_rotate(&job->call->console, job->samples);
    err = err ? err : folder_make(job->current);
    if (err)
        return err;
    AUTO_FREE char *path = NULL;
    int cause = EEXIST;
    while (cause == EEXIST) { /* another operf --append was quicker */
        free(path);
        path = session_new_path(job->current);
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        cause = fd < 0 || rename(job->path, path) != 0 ? errno : 0;
    }
    if (cause)
        return error_errno(cause, "cannot write in %s", job->current);
    free(job->path);
    job->path = TAKE(path);
    AUTO_FREE char *setup_path = session_setup_path(job->path);
    return setup_write(setup_path, &job->setup);
}

static void announce(const struct job *job) {
    if (!job->plan.command) {
        printf("operf: Press Ctl-c or 'kill -SIGINT %d' to stop profiling\n", (int)getpid());
        fflush(stdout);
    }
    fputs("operf: Profiler started\n", stderr);
    note_fallback(job->call, &job->plan);
}

static void write_log(const struct job *job, const struct profile *profile,
                      const caveat_vec *warnings) {
    AUTO_FREE char *path = string_format("%s/operf.log", job->samples);
    AUTO(buffer_free) struct buffer text = {0};
    uint64_t lost = 0;
    vec_for_each (event, &profile->inputs.items[0].recording->usage.events)
        lost += event->lost_samples;
    buffer_printf(&text, "Scorch %s, as operf\nSamples: %s\nSamples lost: %s\n", SCORCH_VERSION,
                  text_count(profile->samples.len).text, text_count(lost).text);
    vec_for_each (warning, warnings) {
        text_add_printable(&text, warning->text);
        buffer_add_byte(&text, '\n');
    }
    int mode = job->settings->append ? O_APPEND : O_TRUNC;
    AUTO_CLOSE int fd =
        open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | mode, 0644);
    if (fd < 0 || !file_write_all(fd, buffer_span(&text)))
        console_warn(&job->call->console, NULL, "cannot write %s: %s", path, strerror(errno));
}

static struct error *convert(struct job *job, const struct run *run) {
    AUTO_VEC held_file_vec files = {0};
    tracker_all_held_files(recorder_tracker(run->recorder), &files);
    AUTO_PROFILE struct profile *profile = NULL;
    struct error *err = recording_add_names(job->path, &job->setup, &files);
    err = err ? err : load_profile(&job->call->console, &job->path, 1, NULL, &profile);
    if (err)
        return err;
    AUTO(caveats_free) caveat_vec warnings = {0};
    for (size_t event = 0; event < profile->events.len; event++)
        warnings_find(profile, (uint8_t)event, NULL, job->settings->callgraph, &warnings);
    warn_of_caveats(&job->call->console, &warnings);
    write_log(job, profile, &warnings);
    return NULL;
}

static void ignore_tick(void *context, const struct recorder *recorder) {}

static struct error *record(struct job *job, struct run *run) {
    struct error *err = enter_session(job);
    if (err) {
        job->call->exit_status = EXIT_RECORDING_FAILED;
        unlink(job->path);
        return run_finish(run, err);
    }
    announce(job);
    err = run_record(run, &(struct run_observer){ignore_tick});
    struct error *unnamed = convert(job, run);
    job->call->exit_status = err ? EXIT_RECORDING_FAILED : unnamed ? EXIT_CONVERSION_FAILED : 0;
    if (!err || !unnamed)
        return err ? err : unnamed;
    job->call->exit_status = EXIT_BOTH_FAILED;
    error_wrap(err, "%s; and before that", unnamed->message);
    error_free(unnamed);
    return err;
}

static struct error *run_operf(struct invocation *call) {
    AUTO(job_free) struct job job = {call, call->settings};
    struct error *err = make_plan(&job);
    err = err ? err : make_setup(&job);
    err = err ? err : prepare_folders(&job);
    if (err)
        return err;
    AUTO_FREE char *first_path = string_copy(job.path);
    AUTO(run_close) struct run run;
    err = run_start(&run, &job.plan, first_path);
    err = err ? err : record(&job, &run);
    run_wait(&run);
    if (err && call->exit_status)
        error_hint(err, access(job.path, F_OK) == 0
                            ? "make room, or choose another --session-dir"
                            : "a --session-dir that the command does not remove");
    if (!err)
        fputs("\nProfiling done.\n", stderr);
    return err;
}

const struct tool operf_tool = {
    .command =
        {
            .name = "operf",
            .summary = "sample a program into an OProfile session",
            .usage = "[OPTIONS] { COMMAND [ARG...] | --pid PID | --system-wide }",
            .description = "Samples a program into DIR/samples/current, for opreport and "
                           "opannotate.",
            .examples = "operf --callgraph ./my-program && opreport --callgraph",
            .groups = (const struct option_group[]){{"Options", options},
                                                    {"General", launcher_options},
                                                    {0}},
            .settings_size = sizeof(struct settings),
            .runs_a_command = true,
            .run = run_operf,
        },
    .help_fails = true,
};
