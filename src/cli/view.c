#include "base/clock.h"
#include "base/text.h"
#include "cli/diff/comparison.h"
#include "cli/frame/commands.h"
#include "cli/frame/input_paths.h"
#include "cli/frame/load.h"
#include "cli/options/filters.h"
#include "cli/view/dialog.h"
#include "server/browser.h"
#include "server/server.h"

#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

/* A browser lets a tab in the background run its timers only once a minute. */
#define DESKTOP_IDLE_LIMIT (180 * SECOND)

struct settings {
    bool diff, no_open, desktop;
    uint64_t port, idle_limit_ns;
    struct filter filter;
};

/* A whole recording that caught no sample is no broken file. Takes `err`. */
static struct error *explain_empty(struct error *err, const struct profile *profile) {
    const struct recording *recording = profile->inputs.items[0].recording;
    if (!recording->complete || recording->damaged_chunks)
        return err;
    err->errno_value = ENODATA;
    if (recording_shows_waiting(recording))
        error_add_hint(err, "record with -A waits, which shows where a program waits");
    return err;
}

static struct error *make_profile_page(struct invocation *call, const struct view_subject *subject,
                                       FILE *stream) {
    const struct filter *filter = &((const struct settings *)call->settings)->filter;
    AUTO_PROFILE struct profile *profile = NULL;
    AUTO(selection_free) struct selection selection = {0};
    struct error *err =
        load_profile(&call->console, subject->paths, subject->count, filter, &profile);
    if (err || (err = load_selection(profile, filter, false, &selection)))
        return err;
    if (!selection.total.samples) {
        err = explain_empty(selection_explain_empty(&selection, filter), profile);
        return subject->count == 1 ? error_wrap(err, "%s", subject->paths[0]) : err;
    }
    page_choose_event(&selection);
    struct page_options options = {.selection = &selection, .sources = true, .is_served = true};
    return page_write(&options, stream, NULL);
}

static struct error *make_comparison_page(struct invocation *call, char *const words[2],
                                          FILE *stream) {
    /* With their folders, which are often all that tells the two apart. */
    AUTO_FREE char *old_path = realpath(words[OLD], NULL), *new_path = realpath(words[NEW], NULL);
    struct comparison_settings settings = COMPARISON_DEFAULTS;
    settings.format = FORMAT_HTML;
    settings.privacy.sources = true;
    settings.filter = ((const struct settings *)call->settings)->filter;
    settings.diff.names[OLD] = old_path;
    settings.diff.names[NEW] = new_path;
    AUTO(loaded_comparison_free) struct loaded_comparison loaded = {0};
    struct page_options options;
    struct error *err = comparison_load(&call->console, &settings, words, &loaded);
    if (err || (err = comparison_page_options(&settings, &loaded.diff, &options)))
        return err;
    options.is_served = true;
    return page_write(&options, stream, NULL);
}

static struct error *make_page(void *context, const struct view_subject *subject, FILE *stream) {
    return subject->is_diff ? make_comparison_page(context, subject->paths, stream)
                            : make_profile_page(context, subject, stream);
}

static uint64_t stamp_files(const struct view_subject *subject) {
    AUTO(input_paths_free) struct input_paths inputs = {0};
    uint64_t stamp = 1;
    for (size_t i = 0; i < subject->count; i++) {
        struct error *err = input_paths_add(&inputs, subject->paths[i]);
        stamp = err ? 0 : stamp;
        error_free(err);
    }
    vec_for_each (path, &inputs.paths) {
        struct stat file;
        if (!stamp || stat(*path, &file) != 0 || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)))
            return 0;
        const uint64_t facts[] = {file.st_ino, (uint64_t)file.st_size,
                                  (uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec};
        stamp = hash_bytes(facts, sizeof facts, stamp) | 1;
    }
    return stamp;
}

static void advise_tunnel(struct console *console, uint16_t port) {
    /* "CLIENT PORT SERVER PORT" has the address by which this machine was reached. */
    AUTO_FREE char *connection = string_copy(getenv("SSH_CONNECTION") ?: "");
    char *rest = connection, name[256] = "";
    strsep(&rest, " ");
    strsep(&rest, " ");
    const char *host = strsep(&rest, " ");
    uint64_t ssh_port = 22;
    if (!rest || !text_parse_number(rest, 1, UINT16_MAX, &ssh_port)) {
        gethostname(name, sizeof name - 1);
        host = name;
    }
    const struct passwd *account = getpwuid(getuid());
    const char *user = getenv("SUDO_USER") ?: account ? account->pw_name : "USER";
    AUTO_FREE char *port_option =
        ssh_port == 22 ? string_copy("") : string_format("-p %u ", (unsigned)ssh_port);
    console_say(console, "to browse from another machine, run this there, then open the address:");
    console_say(console, "  ssh -N -L %u:127.0.0.1:%u %s%s@%s", port, port, port_option, user,
                host);
}

static bool is_far_from_user(void) {
    return !browser_has_display() || getenv("SSH_CONNECTION");
}

static void announce(void *context, const char *url, uint16_t port) {
    struct invocation *call = context;
    const struct settings *settings = call->settings;
    /* A desktop keeps its programs' output in a log, which others may read. */
    if (settings->desktop)
        return;
    puts(url);
    fflush(stdout);
    console_say(&call->console, "the viewer is running; Ctrl-C ends it");
    if (is_far_from_user())
        advise_tunnel(&call->console, port);
}

static void browser_failed(void *context, const struct error *why, uint16_t port) {
    struct invocation *call = context;
    console_warn(&call->console, why->hint, "%s", why->message);
    if (!is_far_from_user())
        advise_tunnel(&call->console, port);
}

static void say(void *context, const char *text) {
    console_say(&((struct invocation *)context)->console, "%s", text);
}

static struct error *run(struct invocation *call) {
    const struct settings *settings = call->settings;
    if (settings->diff && call->word_count != 2)
        return error_hint(
            usage_error("--diff takes two recordings, or two folders of them: the old and the new"),
            "scorch view --diff " DEFAULT_RECORDING ".old " DEFAULT_RECORDING);
    if (settings->desktop && settings->no_open)
        return usage_error("--desktop prints no address, so it cannot go with --no-open");
    uint64_t usual_idle_limit = settings->desktop ? DESKTOP_IDLE_LIMIT : 0;
    struct error *err = server_run(&(struct server_options){
        .subject = {call->words, call->word_count, settings->diff},
        .port = (uint16_t)settings->port,
        .opens_browser = settings->desktop || (!settings->no_open && browser_may_exist()),
        .is_on_desktop = settings->desktop,
        .idle_limit_ns = settings->idle_limit_ns ? settings->idle_limit_ns : usual_idle_limit,
        .context = call,
        .make_page = make_page,
        .stamp_files = stamp_files,
        .announce = announce,
        .browser_failed = browser_failed,
        .say = say,
    });
    if (err && settings->desktop)
        view_dialog_show(err);
    return err;
}

static const struct command_option options[] = {
    {0, "diff", NULL, "compare two recordings or folders of repeats, the old and the new",
     option_flag, offsetof(struct settings, diff)},
    {0, "port", "N", "listen on this port of 127.0.0.1 (default: any that is free)", option_number,
     offsetof(struct settings, port), 0, UINT16_MAX},
    {0, "no-open", NULL, "only print the address, and start no browser", option_flag,
     offsetof(struct settings, no_open)},
    {0, "idle-exit", "TIME", "end once no page has been open for TIME", option_duration,
     offsetof(struct settings, idle_limit_ns), SECOND},
    {0, "desktop", NULL, "for a menu or file manager: errors go to a window, and --idle-exit is 3m",
     option_flag, offsetof(struct settings, desktop)},
    OWN_CODE_OPTION(offsetof(struct settings, filter.own_code)),
    NATIVE_OPTION(offsetof(struct settings, filter.native)),
    {0},
};

const struct command view_command = {
    .name = "view",
    .summary = "explore a profile in the browser, or record one from there",
    .usage = "[FILE...] [OPTIONS]\n"
             "--diff OLD NEW [OPTIONS]",
    .description =
        "Opens the profile in FILE in your browser, and prints its address. Several files are\n"
        "merged. With no file, the page lists recent recordings and can make a new one. Only this\n"
        "machine can connect, and only with the address, so keep that to yourself.",
    .examples = "scorch view " DEFAULT_RECORDING "\n"
                "scorch view\n"
                "scorch view --diff before.scorch after.scorch\n"
                "scorch view " DEFAULT_RECORDING " --no-open --port 8123",
    .groups = (const struct option_group[]){{"Options", options}, {0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
