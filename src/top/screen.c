#include "top/screen.h"

#include "base/file.h"
#include "base/map.h"
#include "base/out_of_memory.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* The alternate screen, without a cursor and without wrapping. */
#define TAKE_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[0m\033[?7h\033[?25h\033[?1049l"

enum {
    SIZE_LIMIT = 1000,
    ESCAPE_PATIENCE_MS = 50,
    BACKGROUND_CHECK_MS = 250,
};

bool screen_is_available(void) {
    const char *kind = getenv("TERM");
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && kind && *kind &&
           strcmp(kind, "dumb") != 0;
}

static void send(struct screen *screen, const char *text) {
    screen->is_gone |=
        !file_write_all(STDOUT_FILENO, (struct span){(const uint8_t *)text, strlen(text)});
}

static size_t within_limit(size_t size, size_t usual) {
    return !size ? usual : size < SIZE_LIMIT ? size : SIZE_LIMIT;
}

static void measure(struct screen *screen) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    screen->columns = within_limit(size.ws_col, 80);
    screen->lines = within_limit(size.ws_row, 24);
    screen->shown.len = 0;
}

static bool is_in_background(void) {
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

/* A handler cannot reach the old modes, so it turns on what is usually on. */
static void leave_in_haste(void) {
    struct termios modes;
    if (!is_in_background() && tcgetattr(STDIN_FILENO, &modes) == 0) {
        modes.c_lflag |= ICANON | ECHO;
        modes.c_iflag |= IXON;
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    file_write_all(STDOUT_FILENO,
                   (struct span){(const uint8_t *)LEAVE_SCREEN, sizeof LEAVE_SCREEN - 1});
}

static void leave_and_die(int number) {
    leave_in_haste();
    signal(number, SIG_DFL);
    raise(number);
}

static void leave_for_lack_of_memory(int number, siginfo_t *info, void *context) {
    if (info->si_code == SI_TKILL && info->si_pid == getpid())
        leave_in_haste();
}

/* Signals that are ignored, or that a sanitizer handles, stay so. */
static void replace_fatal_handlers(void (*old)(int), void (*new)(int)) {
    const int fatal[] = {SIGSEGV, SIGBUS, SIGILL,  SIGFPE, SIGABRT,
                         SIGTRAP, SIGSYS, SIGXCPU, SIGALRM};
    for (size_t i = 0; i < ARRAY_LEN(fatal); i++) {
        struct sigaction action;
        if (sigaction(fatal[i], NULL, &action) == 0 && action.sa_handler == old)
            signal(fatal[i], new);
    }
}

static void take(struct screen *screen) {
    if (is_in_background())
        return;
    if (!screen->is_taken && tcgetattr(STDIN_FILENO, &screen->old_modes) != 0) {
        screen->is_gone = true;
        return;
    }
    struct termios modes = screen->old_modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_iflag &= ~(tcflag_t)IXON;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSADRAIN, &modes);
    replace_fatal_handlers(SIG_DFL, leave_and_die);
    struct sigaction notice = {.sa_sigaction = leave_for_lack_of_memory,
                               .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(OUT_OF_MEMORY_SIGNAL, &notice, NULL);
    send(screen, TAKE_SCREEN);
    screen->is_taken = true;
    measure(screen);
}

static void give_back(struct screen *screen) {
    if (!screen->is_taken)
        return;
    send(screen, LEAVE_SCREEN);
    if (!is_in_background())
        tcsetattr(STDIN_FILENO, TCSADRAIN, &screen->old_modes);
    replace_fatal_handlers(leave_and_die, SIG_DFL);
    signal(OUT_OF_MEMORY_SIGNAL, SIG_DFL);
    screen->is_taken = false;
}

struct error *screen_open(struct screen *screen) {
    *screen = (struct screen){0};
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGTSTP);
    sigaddset(&watched, SIGCONT);
    sigaddset(&watched, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &watched, &screen->old_mask);
    screen->signal_fd = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    if (screen->signal_fd < 0)
        return error_hint(error_errno(errno, "cannot watch the terminal"), "raise `ulimit -n`");
    measure(screen);
    take(screen);
    return NULL;
}

void screen_close(struct screen *screen) {
    give_back(screen);
    file_close(&screen->signal_fd);
    pthread_sigmask(SIG_SETMASK, &screen->old_mask, NULL);
    buffer_free(&screen->input);
    vec_free(&screen->shown);
}

static void suspend(struct screen *screen) {
    give_back(screen);
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

static void heed_signals(struct screen *screen) {
    for (struct signalfd_siginfo info; read(screen->signal_fd, &info, sizeof info) > 0;) {
        if (info.ssi_signo == SIGTSTP)
            suspend(screen);
        else if (info.ssi_signo == SIGWINCH)
            measure(screen);
        else if (is_in_background())
            give_back(screen);
        else
            take(screen);
    }
}

static void decode_input(struct screen *screen, bool is_all, u32_vec *keys) {
    struct buffer *input = &screen->input;
    int key;
    for (size_t used; input->len && (used = key_decode(buffer_span(input), is_all, &key));) {
        vec_push(keys, (uint32_t)key);
        input->len -= used;
        memmove(input->items, input->items + used, input->len);
    }
}

void screen_wait(struct screen *screen, int other_fd, u32_vec *keys) {
    struct pollfd polled[] = {{screen->is_taken ? STDIN_FILENO : -1, POLLIN},
                              {screen->signal_fd, POLLIN},
                              {other_fd, POLLIN}};
    int patience = !screen->is_taken   ? BACKGROUND_CHECK_MS
                   : screen->input.len ? ESCAPE_PATIENCE_MS
                                       : -1;
    int ready = poll(polled, ARRAY_LEN(polled), patience);
    if (polled[1].revents) {
        heed_signals(screen);
    } else if (polled[0].revents) {
        uint8_t bytes[256];
        ssize_t size = read(STDIN_FILENO, bytes, sizeof bytes);
        screen->is_gone |= size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN);
        buffer_add(&screen->input, bytes, size > 0 ? (size_t)size : 0);
    }
    if (!screen->is_taken)
        take(screen);
    decode_input(screen, ready == 0, keys);
}

/* Returns the columns taken. The only escape sequences in a frame are styles. */
static size_t add_line(const char *line, size_t columns, bool styled, struct buffer *out) {
    size_t used = 0;
    while (*line && *line != '\n') {
        const char *start = line;
        if (*line == '\033') {
            line += strcspn(line, "m\n");
            line += *line == 'm';
            buffer_add(out, start, styled ? (size_t)(line - start) : 0);
            continue;
        }
        char character[5] = "";
        utf8_next(&line);
        memcpy(character, start, (size_t)(line - start));
        size_t width = character[1] ? terminal_columns(character) : 1;
        if (used + width > columns && *character == ' ')
            continue;
        if (used + width > columns) {
            /* Marks the cut, lest a part of a number pass for the whole. */
            buffer_printf(out, "%*s\033[%zuG>", (int)(columns - used), "", columns);
            return columns;
        }
        buffer_add_text(out, character);
        used += width;
    }
    return used;
}

void screen_show(struct screen *screen, const char *frame, size_t highlighted) {
    if (!screen->is_taken)
        return;
    vec_resize(&screen->shown, screen->lines);
    AUTO(buffer_free) struct buffer out = {0};
    for (size_t i = 0; i < screen->lines; i++) {
        size_t start = out.len;
        buffer_printf(&out, "\033[%zu;1H%s", i + 1, i == highlighted ? "\033[7m" : "");
        size_t spare = screen->columns - add_line(frame, screen->columns, i != highlighted, &out);
        if (i == highlighted)
            buffer_printf(&out, "%*s\033[0m", (int)spare, "");
        else
            buffer_add_text(&out, spare ? "\033[0m\033[K" : "\033[0m");
        uint64_t hash = hash_bytes(out.items + start, out.len - start, 0);
        if (hash == screen->shown.items[i])
            out.len = start;
        screen->shown.items[i] = hash;
        frame += strcspn(frame, "\n");
        frame += *frame == '\n';
    }
    send(screen, buffer_string(&out));
}
