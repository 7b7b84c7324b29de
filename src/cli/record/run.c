#include "cli/record/run.h"

#include "base/out_of_memory.h"
#include "base/text.h"
#include "cli/frame/output_name.h"
#include "cli/record/status.h"
#include "track/process/mounts.h"

#include <sys/syscall.h>
#include <unistd.h>

#define STILL_READABLE "what was written until now can be read: scorch report %s"

/* A signal handler has no other way to the run. */
static struct run *starving_run;

/* Ends as after a full disk: the file stays, and the command runs on while Scorch waits. */
static void on_out_of_memory(int number, siginfo_t *info, void *context) {
    if (info->si_pid != getpid() || info->si_code != SI_TKILL)
        return;
    struct run *run = starving_run;
    fputs(OUT_OF_MEMORY_MESSAGE, stderr);
    if (!run->output.is_stream)
        fprintf(stderr, "       " STILL_READABLE "\n", run->output.path);
    if (syscall(SYS_gettid) == getpid()) {
        if (run->recorder)
            sampler_enable(recorder_sampler(run->recorder), false);
        run_wait(run);
    }
    _exit(EXIT_SCORCH_FAILED);
}

/* NULL ends it. */
static void watch_memory(struct run *run) {
    struct sigaction action = {.sa_sigaction = on_out_of_memory,
                               .sa_flags = SA_SIGINFO | SA_RESTART};
    if (run)
        starving_run = run;
    sigaction(OUT_OF_MEMORY_SIGNAL, run ? &action : &(struct sigaction){.sa_handler = SIG_DFL},
              NULL);
}

struct error *record_rescue(struct console *console, struct destination *output) {
    static const char *const fates[] = {[DESTINATION_MOVED] = "moved",
                                        [DESTINATION_DELETED] = "deleted",
                                        [DESTINATION_REPLACED] = "replaced"};
    AUTO_FREE char *meant = string_copy(output->path);
    enum destination_fate fate;
    struct error *err = destination_rescue(output, &fate);
    if (err || fate == DESTINATION_IN_PLACE)
        return err;
    console_clear_status(console);
    console_warn(&(struct console){0}, NULL,
                 "%s was %s during the run; the recording is saved as %s", meant, fates[fate],
                 output->path);
    return NULL;
}

static struct error *record(struct invocation *call, struct run *run, const struct plan *plan,
                            const char *path, const struct record_hooks *hooks) {
    AUTO(record_status_close) struct record_status status;
    record_status_open(&status, &call->console, plan->command != NULL);
    struct error *err = run_prepare(run, plan, path);
    if (err)
        return err;
    AUTO_FREE char *folder = mounts_suspend_working_folder(run->output.fd);
    if ((err = run_begin(run)))
        return err;
    watch_memory(run);
    run_listen(run);
    if (hooks->started)
        hooks->started();
    err = run_record(run, &(struct run_observer){record_status_update, &status});
    mounts_resume_working_folder(folder);
    struct error *loss = record_rescue(&call->console, &run->output);
    if (err && !loss && !run->output.is_stream)
        error_add_hint(err, STILL_READABLE, run->output.path);
    error_free(loss ? err : NULL);
    return loss ? loss : err;
}

struct error *record_check_path(const char *path) {
    if (destination_is_stdout(path) && isatty(STDOUT_FILENO))
        return error_hint(usage_error("a recording is not text, and standard output is a terminal"),
                          "add `> FILE`, or a pipe");
    return NULL;
}

struct error *record_run(struct invocation *call, const struct plan *plan, const char *pattern,
                         const struct record_hooks *hooks) {
    AUTO_FREE char *path = NULL;
    struct error *err = output_name_make(&call->console, pattern, &path);
    err = err ? err : record_check_path(path);
    if (err)
        return err;
    AUTO(run_close) struct run run;
    err = record(call, &run, plan, path, hooks);
    err = err ? err : hooks->epilogue(call, &run);
    watch_memory(NULL);
    if (run_command_is_running(&run)) {
        /* The command may yet want to unmount what these pin. */
        recorder_free(TAKE(run.recorder));
        destination_close(&run.output);
        mounts_leave_working_folder();
        if (err)
            console_warn(&call->console, NULL, "%s", err->message);
        if (err || !plan->terminate_command)
            console_say(&call->console, "sampling has stopped; waiting for %s to end",
                        plan->command[0]);
    }
    call->exit_status = run_wait(&run);
    return err;
}

void record_say_unresolved(struct invocation *call, const struct run *run) {
    struct recorder_progress progress = recorder_progress(run->recorder);
    console_say(&call->console,
                "%s samples in %s, %s, without names: `scorch resolve FILE` adds them",
                text_count(progress.samples).text, text_duration(progress.duration_ns).text,
                text_byte_size(progress.file_size).text);
}
