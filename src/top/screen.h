/* The whole of the terminal on standard input and output: frames out, keys in. It follows resizing,
 * and gives the terminal back while the program is suspended or in the background, and if it
 * crashes. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "output/text/terminal.h"
#include "top/keys.h"

#include <signal.h>
#include <termios.h>

#define SCREEN_NO_LINE SIZE_MAX

struct screen {
    size_t columns, lines;
    bool is_gone; /* the terminal has hung up */

    bool is_taken;
    struct termios old_modes;
    sigset_t old_mask;
    int signal_fd;
    struct buffer input;
    u64_vec shown; /* a hash of each line */
};

/* Whether there is a terminal that can move its cursor. */
bool screen_is_available(void);
/* Other threads must block SIGTSTP, SIGCONT and SIGWINCH. Close it even if this fails. */
ERROR_RESULT struct error *screen_open(struct screen *screen);
void screen_close(struct screen *screen);

/* Returns when keys were typed, the size has changed, or `other_fd` is readable. Appends keys. */
void screen_wait(struct screen *screen, int other_fd, u32_vec *keys);
/* `frame` is what a struct terminal wrote. Lines are cut to fit, and one may be highlighted. */
void screen_show(struct screen *screen, const char *frame, size_t highlighted);
