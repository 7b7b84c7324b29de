#include "compat/oprofile/daemon.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/options/record.h"
#include "compat/oprofile/event_plan.h"
#include "compat/oprofile/naming.h"
#include "compat/oprofile/session_dir.h"
#include "machine/system.h"
#include "recording/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define DAEMON_FOLDER SYSTEM_SESSION_DIR "/daemon"
/* Files in that folder. */
#define RECORDING_CHOICE "recording-path"
#define SETUP_FILE DAEMON_FOLDER "/setup"

struct error *daemon_open(struct daemon *daemon) {
    struct error *err = session_folder_open(&daemon->folder, DAEMON_FOLDER, false);
    return err ? err : session_status(&daemon->folder, &daemon->status);
}

void daemon_close(struct daemon *daemon) {
    session_folder_close(&daemon->folder);
}

bool daemon_has_samples(const struct daemon *daemon) {
    return daemon->status.state != SAMPLING_NONE && daemon->status.state != SAMPLING_SAVED;
}

char *daemon_session(const struct daemon *daemon) {
    char *path = session_file_get(&daemon->folder, RECORDING_CHOICE);
    char *slash = path ? strrchr(path, '/') : NULL;
    if (slash)
        *slash = '\0';
    return path;
}

static struct error *name_recording(const struct daemon *daemon, const char *session) {
    AUTO_FREE char *path = string_format("%s/daemon-%" PRIu64 ".scorch", session,
                                         clock_read(CLOCK_REALTIME) / MICROSECOND);
    return session_file_put(&daemon->folder, RECORDING_CHOICE, path)
               ? NULL
               : error_errno(errno, "cannot write in " DAEMON_FOLDER);
}

struct error *daemon_start(struct daemon *daemon, struct invocation *call, struct setup *setup,
                           const char *session, bool paused) {
    AUTO(record_plan_free)
    struct plan plan = {
        .target = TARGET_SYSTEM,
        .delay_ns = paused ? DELAY_UNTIL_RESUMED : 0,
        .hold_files = true,
        .leaves_only = !setup->callgraph,
        .remembered = REMEMBERED_IN_BACKGROUND,
    };
    setup->mhz = system_cpu_mhz();
    daemon_close(daemon);
    struct error *err = event_specs_plan_sampling(&setup->events, &plan);
    err = err ? err : folder_make(session);
    err = err ? err : session_folder_open(&daemon->folder, DAEMON_FOLDER, true);
    err = err ? err : setup_write(SETUP_FILE, setup);
    err = err ? err : name_recording(daemon, session);
    if (err)
        return err;
    AUTO_FREE char *rescued = NULL;
    fflush(stdout);
    err = session_start(&daemon->folder, &plan, &(struct session_options){0}, &rescued);
    if (rescued)
        console_warn(&call->console, NULL,
                     "the last daemon was never shut down; its samples are now in %s", rescued);
    if (!err)
        note_fallback(call, &plan);
    return err;
}

struct error *daemon_dump(struct daemon *daemon, enum after_dump after) {
    AUTO_FREE char *path = session_file_get(&daemon->folder, RECORDING_CHOICE);
    AUTO_FREE char *session = daemon_session(daemon);
    if (!path || !session || !text_ends_with(path, ".scorch"))
        return error_hint(error_new("the daemon in " DAEMON_FOLDER " was not started by opcontrol"),
                          "scorch session stop --dir " DAEMON_FOLDER);
    AUTO(setup_free) struct setup setup = {0};
    AUTO_FREE char *setup_path = session_setup_path(path);
    AUTO_FREE char *unnamed = string_format("%s.%d.new", path, (int)getpid());
    AUTO(session_dump_free) struct session_dump dump = {0};
    struct error *err = setup_read(SETUP_FILE, &setup);
    err = err ? err : folder_make(session);
    err = err ? err : setup_write(setup_path, &setup);
    err = err ? err
              : session_dump(&daemon->folder, unnamed, (struct dump_options){.stops = after == END},
                             &dump);
    if (err)
        return err->errno_value
                   ? error_hint(err,
                                "make room in %s, and ask again: the daemon still has its samples",
                                session)
                   : err;
    /* Before the names, which take long: what is sampled meanwhile belongs to the next recording.
     */
    err = after == BEGIN_ANEW ? name_recording(daemon, session) : NULL;
    if (!err && after != GO_ON)
        err = session_reset(&daemon->folder);
    struct error *no_names = recording_add_names(unnamed, &setup, &dump.files);
    if (no_names) {
        error_free(err);
        err = no_names;
    }
    /* A recording without names is still the better one. */
    if (rename(unnamed, path) != 0 && !err)
        return error_errno(errno, "cannot move %s to %s", unnamed, path);
    return err;
}

bool daemon_samples_into(const char *session) {
    AUTO(daemon_close) struct daemon daemon = {0};
    error_free(session_folder_open(&daemon.folder, DAEMON_FOLDER, false));
    AUTO_FREE char *own = daemon.folder.fd >= 0 ? daemon_session(&daemon) : NULL;
    if (!own || strcmp(own, session) != 0 || !session_folder_is_locked(&daemon.folder))
        return false;
    error_free(session_status(&daemon.folder, &daemon.status));
    return daemon.status.state == SAMPLING_ON;
}
