#include "cli/record/status.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <sys/inotify.h>
#include <termios.h>
#include <unistd.h>

#define LINE_UP "\033[A"

void record_status_open(struct record_status *status, struct console *console,
                        bool shares_terminal) {
    *status = (struct record_status){console, shares_terminal, -1};
    if (!shares_terminal || !console_status_width(console))
        return;
    status->write_watch = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    inotify_add_watch(status->write_watch, "/dev/tty", IN_MODIFY);
    if (inotify_add_watch(status->write_watch, "/proc/self/fd/2", IN_MODIFY) < 0)
        file_close(&status->write_watch);
}

/* Whether the terminal was written to since the last call. */
static bool take_writes(const struct record_status *status) {
    char events[256];
    bool any = false;
    while (read(status->write_watch, events, sizeof events) > 0)
        any = true;
    return any;
}

static bool terminal_is_ours(struct record_status *status) {
    struct termios modes;
    if (status->write_watch >= 0 &&
        (take_writes(status) || !console_status_width(status->console) ||
         tcgetattr(STDERR_FILENO, &modes) != 0 || !(modes.c_lflag & ICANON)))
        file_close(&status->write_watch);
    return status->write_watch >= 0;
}

static void describe(const struct recorder *recorder, struct buffer *text) {
    struct recorder_progress progress = recorder_progress(recorder);
    if (!progress.has_started || progress.is_paused) {
        buffer_add_text(text, "scorch: not sampling; `scorch control resume` starts at once");
        return;
    }
    buffer_printf(text, "scorch: recording, %.1f s, %s samples, %s",
                  (double)(clock_now() - progress.start_time) / (double)SECOND,
                  text_count(progress.samples).text, text_byte_size(progress.file_size).text);
    if (progress.lost_samples)
        buffer_printf(text, ", %s lost", text_count(progress.lost_samples).text);
}

void record_status_update(void *context, const struct recorder *recorder) {
    struct record_status *status = context;
    AUTO(buffer_free) struct buffer text = {0};
    describe(recorder, &text);
    if (!status->shares_terminal) {
        console_status(status->console, "%s; Ctrl-C ends it", buffer_string(&text));
    } else if (terminal_is_ours(status)) {
        /* One write, so that the command's output cannot land within it. */
        fprintf(stderr, "%s\r%.*s\033[K\n", status->has_line ? LINE_UP : "",
                (int)console_status_width(status->console), buffer_string(&text));
        status->has_line = true;
        take_writes(status);
    }
}

void record_status_close(struct record_status *status) {
    if (status->has_line && terminal_is_ours(status))
        fputs("\r\033[K" LINE_UP "\033[K", stderr);
    file_close(&status->write_watch);
    console_clear_status(status->console);
}
