#include "cli/collector/served.h"

#include "cli/collector/collector.h"
#include "cli/doctor/examine.h"
#include "cli/frame/commands.h"
#include "cli/options/record.h"

#include <signal.h>
#include <unistd.h>

#define RECORDING_PATH "/proc/self/fd/3"

static void tell(enum message_kind kind, const struct buffer *body, int fd) {
    AUTO(buffer_free) struct buffer packet = {0};
    message_add(&packet, (struct message){kind, .body = buffer_span(body)});
    packet_send(SERVED_CHANNEL, buffer_span(&packet), fd);
}

static void tell_number(enum message_kind kind, uint64_t number, int fd) {
    AUTO(buffer_free) struct buffer body = {0};
    buffer_add_uleb(&body, number);
    tell(kind, &body, fd);
}

static void tell_started(void) {
    tell(MESSAGE_STARTED, &(struct buffer){0}, -1);
}

static struct error *tell_recorded(struct invocation *call, struct run *run) {
    AUTO(map_free) struct map fds = {0};
    tracker_held_files(recorder_tracker(run->recorder), &fds);
    for (const struct map_entry *held = NULL; (held = map_next(&fds, held));)
        tell_number(MESSAGE_FILE, held->key, (int)held->value);
    tell_number(MESSAGE_RECORDED, run->launch.pid && !run->plan->terminate_command, -1);
    return NULL;
}

static void tell_failure(const struct error *err) {
    AUTO(buffer_free) struct buffer body = {0};
    buffer_add_uleb(&body, (uint64_t)err->exit_status);
    buffer_printf(&body, "%.2000s%c%.2000s%c", err->message, 0, err->hint ? err->hint : "", 0);
    tell(MESSAGE_FAILED, &body, -1);
}

/* A command that was ended may have left children, as a shell does, and the host has no way to them
 * once this process is gone. It leads a group that holds only those. */
static void end_orphans(const struct invocation *call) {
    const struct record_settings *settings = call->settings;
    if (!settings->terminate || call->exit_status != 128 + SIGTERM)
        return;
    signal(SIGTERM, SIG_IGN);
    kill(-getpid(), SIGTERM);
}

static struct error *record_for_host(struct invocation *call) {
    ((struct record_settings *)call->settings)->output = RECORDING_PATH;
    call->console.quiet = true; /* standard error is the command's */
    struct error *err =
        collector_record(call, true, &(struct record_hooks){tell_recorded, tell_started});
    if (err)
        tell_failure(err);
    error_free(err);
    end_orphans(call);
    return NULL;
}

static struct error *examine_for_host(struct invocation *call) {
    AUTO(checks_free) check_vec checks = {0};
    size_t abilities = doctor_make_checks(call, call->settings, &checks);
    for (size_t i = 0; i < checks.len; i++) {
        const struct check *check = &checks.items[i];
        AUTO(buffer_free) struct buffer body = {0};
        buffer_add_uleb(&body, i < abilities);
        buffer_add_uleb(&body, check->ok);
        buffer_printf(&body, "%s%c%.2000s%c%.2000s%c", check->name, 0, check->detail, 0, check->fix,
                      0);
        buffer_add_uleb(&body, check->trust);
        tell(MESSAGE_CHECK, &body, -1);
    }
    return NULL;
}

int served_run(int argc, char **argv) {
    struct command record = record_command, doctor = doctor_command;
    record.run = record_for_host;
    doctor.run = examine_for_host;
    /* Hints are to name the program that the user ran. */
    const struct program program = {"scorch",
                                    .commands = (const struct command *[]){&record, &doctor, NULL}};
    return program_run(&program, argc, argv);
}
