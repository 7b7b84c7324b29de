#include "server/browser.h"

#include "base/file.h"
#include "collect/target/launch.h"
#include "server/child.h"
#include "server/words.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPENERS "xdg-open:wslview:x-www-browser:firefox:chromium:google-chrome"
#define SUFFIX ".html"
#define CURE "name one in the variable BROWSER"

enum {
    NOT_FOUND = 127
};

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool browser_has_display(void) {
    return setting("DISPLAY") || setting("WAYLAND_DISPLAY");
}

bool browser_may_exist(void) {
    return browser_has_display() || setting("BROWSER");
}

static bool is_own_folder(const char *path) {
    struct stat status;
    return path && *path == '/' && stat(path, &status) == 0 && status.st_uid == geteuid() &&
           access(path, W_OK | X_OK) == 0;
}

/* A snap sees neither the system's /tmp, nor the runtime folder, nor hidden files at home. A
 * flatpak is handed the file wherever it is. */
static const char *redirect_folder(void) {
    const char *home = setting("HOME"), *runtime = setting("XDG_RUNTIME_DIR");
    AUTO_FREE char *snaps = string_format("%s/snap", home ? home : "");
    if (is_own_folder(home) && access(snaps, F_OK) == 0)
        return home;
    return is_own_folder(runtime) ? runtime : setting("TMPDIR") ?: "/tmp";
}

static struct error *write_redirect(struct browser *browser, const char *url) {
    AUTO_FREE char *path = string_format("%s/scorch-view-XXXXXX" SUFFIX, redirect_folder());
    AUTO_CLOSE int fd = mkostemps(path, (int)strlen(SUFFIX), O_CLOEXEC);
    if (fd >= 0)
        browser->redirect = TAKE(path);
    if (fd < 0 || dprintf(fd,
                          "<!doctype html>\n<meta charset=\"utf-8\">\n<title>Scorch</title>\n"
                          "<meta name=\"color-scheme\" content=\"light dark\">\n"
                          "<meta name=\"referrer\" content=\"no-referrer\">\n"
                          "<meta http-equiv=\"refresh\" content=\"0;url=%s\">\n"
                          "<a href=\"%s\">Open Scorch</a>\n",
                          url, url) < 0)
        return error_hint(error_errno(errno, "cannot write to %s", redirect_folder()),
                          "name a folder of your own in the variable XDG_RUNTIME_DIR");
    return NULL;
}

/* Returns if there is no such program. By convention, %s stands for what to open. */
static void try_opener(const char *command, const char *path) {
    AUTO(arena_free) struct arena arena = {0};
    AUTO_VEC string_vec words = {0};
    if (access(command, X_OK) == 0)
        vec_push(&words, command);
    else
        error_free(words_split(command, getenv("HOME"), &arena, &words));
    if (!words.len)
        return;
    bool is_placed = false;
    vec_for_each (word, &words) {
        const char *place = strstr(*word, "%s");
        if (!place)
            continue;
        AUTO_FREE char *filled =
            string_format("%.*s%s%s", (int)(place - *word), *word, path, place + 2);
        *word = arena_string(&arena, filled);
        is_placed = true;
    }
    vec_push(&words, is_placed ? NULL : path);
    vec_push(&words, NULL);
    execvp(words.items[0], (char *const *)words.items);
}

static _Noreturn void become_opener(const char *path) {
    char *commands =
        string_format("%s:%s", setting("BROWSER") ?: "", browser_has_display() ? OPENERS : "");
    for (const char *command; (command = strsep(&commands, ":"));)
        try_opener(command, path);
    _exit(NOT_FOUND);
}

struct error *browser_open(struct browser *browser, const char *url) {
    if (!browser_may_exist())
        return error_hint(error_new("there is no display to open a browser on"), CURE);
    if (geteuid() == 0 && setting("SUDO_USER") && !setting("BROWSER"))
        return error_hint(error_new("under sudo no browser is started, since it would be root's"),
                          "open the address in your own");
    struct error *err = write_redirect(browser, url);
    pid_t pid = err ? -1 : child_fork((struct child_setup){-1, -1});
    if (pid == 0)
        become_opener(browser->redirect);
    if (pid > 0) {
        browser->pid = pid;
        return NULL;
    }
    err = err ? err : child_fork_error();
    browser_forget(browser);
    return err;
}

struct error *browser_check(struct browser *browser) {
    struct launch opener = {.pid = browser->pid};
    if (!browser->pid || !launch_reap(&opener))
        return NULL;
    browser->pid = 0;
    int status = launch_exit_status(&opener);
    if (!status || !browser->redirect)
        return NULL;
    browser_forget(browser);
    return error_hint(status == NOT_FOUND
                          ? error_new("no browser was found")
                          : error_new("the browser did not open: it ended with status %d", status),
                      CURE);
}

void browser_forget(struct browser *browser) {
    if (browser->redirect)
        unlink(browser->redirect);
    free(TAKE(browser->redirect));
}
