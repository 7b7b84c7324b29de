/* Standard error: warnings, notices and the status line. */
#pragma once

#include "base/progress.h"

#include <stdbool.h>
#include <stddef.h>

struct console {
    bool quiet;
    bool status_shown;
    uint64_t next_progress_time;
};

/* `hint` may be NULL. Names in the text are made printable. */
__attribute__((format(printf, 3, 4))) void console_warn(struct console *console, const char *hint,
                                                        const char *format, ...);
__attribute__((format(printf, 2, 3))) void console_say(struct console *console, const char *format,
                                                       ...);
/* One line that the next replaces. Shown only on a terminal, and only in the foreground. */
__attribute__((format(printf, 2, 3))) void console_status(struct console *console,
                                                          const char *format, ...);
/* The columns that a status line may use: 0 where there should be none. */
size_t console_status_width(const struct console *console);
void console_clear_status(struct console *console);
/* Shows on the status line, once the work has taken long enough to be noticed. */
struct progress console_progress(struct console *console);
