#include "cli/frame/console.h"

#include "base/clock.h"
#include "base/text.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define PROGRESS_DELAY (300 * MILLISECOND)
#define PROGRESS_INTERVAL (100 * MILLISECOND)

static void print(struct console *console, const char *prefix, const char *text, const char *hint) {
    if (console->quiet)
        return;
    console_clear_status(console);
    text_print_message(stderr, prefix, text, hint);
}

void console_warn(struct console *console, const char *hint, const char *format, ...) {
    AUTO_FREE char *text = FORMATTED(format);
    print(console, "scorch: warning: ", text, hint);
}

void console_say(struct console *console, const char *format, ...) {
    AUTO_FREE char *text = FORMATTED(format);
    print(console, "scorch: ", text, NULL);
}

size_t console_status_width(const struct console *console) {
    const char *terminal = getenv("TERM");
    if (console->quiet || tcgetpgrp(STDERR_FILENO) != getpgrp() ||
        (terminal && strcmp(terminal, "dumb") == 0))
        return 0;
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return size.ws_col ? size.ws_col - 1U : 79;
}

void console_status(struct console *console, const char *format, ...) {
    size_t width = console_status_width(console);
    if (!width)
        return;
    AUTO_FREE char *text = FORMATTED(format);
    AUTO(buffer_free) struct buffer line = {0};
    text_add_printable(&line, text);
    /* No character is wider in columns than in bytes, so this much cannot wrap. */
    while (width < line.len && width && (line.items[width] & 0xc0) == 0x80)
        width--;
    fprintf(stderr, "\r%.*s\033[K\r", (int)width, buffer_string(&line));
    console->status_shown = true;
}

void console_clear_status(struct console *console) {
    if (console->status_shown)
        fputs("\r\033[K", stderr);
    console->status_shown = false;
}

static void show_progress(void *context, const char *activity, uint64_t done, uint64_t total) {
    struct console *console = context;
    uint64_t now = clock_now();
    if (now < console->next_progress_time)
        return;
    console->next_progress_time = now + PROGRESS_INTERVAL;
    if (total)
        console_status(console, "scorch: %s, %.0f%%", activity, 100 * (double)done / (double)total);
    else
        console_status(console, "scorch: %s", activity);
}

struct progress console_progress(struct console *console) {
    console->next_progress_time = clock_now() + PROGRESS_DELAY;
    return (struct progress){show_progress, console};
}
