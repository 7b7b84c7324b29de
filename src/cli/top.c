#include "top/top.h"

#include "base/clock.h"
#include "cli/frame/commands.h"
#include "cli/options/record.h"
#include "recording/writer.h"
#include "top/feed.h"

#include <errno.h>
#include <poll.h>

#define AT(field) offsetof(struct settings, field)
#define FIRST_PICTURE (250 * MILLISECOND)

enum {
    SLICE_LIMIT = 300, /* each is read again at every refresh */
};

struct settings {
    struct record_settings record;
    uint64_t interval_ns, window_ns, count, rows;
    unsigned by, order;
    bool batch;
};

static const enum group_by keys[] = {BY_FUNCTION, BY_MODULE, BY_THREAD, BY_PROCESS};

static const struct command_option view_options[] = {
    {'F', "frequency", "HZ", "samples a second of CPU time (default 999)", option_number,
     AT(record.frequency), 1, 1000000},
    {'e', "event", "EVENT[,EVENT...]", "events by name; `scorch events` lists them", option_texts,
     AT(record.events.lists)},
    {'I', "interval", "TIME", "refresh this often (default 1s)", option_duration, AT(interval_ns),
     100 * MILLISECOND},
    {'w', "window", "TIME", "show this much of the past (default 5s)", option_duration,
     AT(window_ns), 100 * MILLISECOND},
    {0, "by", "KEY", "what a row is", option_choice, AT(by),
     .choices = (const char *const[]){"function", "module", "thread", "process", NULL}},
    {0, "sort", "ORDER", "the order of rows", option_choice, AT(order),
     .choices = (const char *const[]){"self", "total", "name", NULL}},
    {0},
};

static const struct command_option snapshot_options[] = {
    {'b', "batch", NULL, "print plain snapshots, as when there is no terminal", option_flag,
     AT(batch)},
    {'n', "count", "N", "print N snapshots and exit", option_number, AT(count), 1, UINT32_MAX},
    {0, "top", "N", "rows in a snapshot (default 20); 0 for all", option_number, AT(rows), 0,
     UINT32_MAX},
    {0},
};

static struct error *print_snapshot(const struct browse *browse, size_t rows, bool *is_read) {
    struct terminal terminal = terminal_of(stdout);
    top_print_snapshot(browse, &terminal, rows);
    *is_read = fflush(stdout) == 0 && !ferror(stdout);
    struct error *err =
        *is_read || errno == EPIPE ? NULL : error_errno(errno, "cannot write the snapshot");
    clearerr(stdout);
    return err;
}

static struct error *print_snapshots(const struct settings *settings, struct feed *feed,
                                     struct browse *browse, struct feed_state *state) {
    struct error *err = NULL;
    bool is_read = true;
    for (uint64_t left = settings->count ? settings->count : UINT64_MAX;
         left && !err && is_read && !state->has_ended && !state->is_interrupted;) {
        poll(&(struct pollfd){feed_fd(feed), POLLIN}, 1, -1);
        AUTO_PROFILE struct profile *profile = NULL;
        err = feed_poll(feed, &profile, state);
        if (err || !profile)
            continue;
        err = browse_update(browse, TAKE(profile));
        err = err ? err : print_snapshot(browse, (size_t)settings->rows, &is_read);
        left--;
    }
    return err;
}

static struct error *heed_keys(struct top *top, struct screen *screen, const struct feed *feed) {
    AUTO_VEC u32_vec pressed = {0};
    screen_wait(screen, feed_fd(feed), &pressed);
    struct error *err = NULL;
    vec_for_each (key, &pressed)
        if (!err && top_press(top, (int)*key))
            err = browse_update(&top->browse, NULL);
    return err;
}

/* A paused view stays when its target ends. */
static struct error *interact(struct top *top, struct feed *feed, struct feed_state *state) {
    AUTO(screen_close) struct screen screen;
    struct error *err = screen_open(&screen);
    while (!err && !top->wants_to_quit && !screen.is_gone && !state->is_interrupted &&
           (!state->has_ended || top->is_paused)) {
        top_draw(top, &screen);
        err = heed_keys(top, &screen, feed);
        AUTO_PROFILE struct profile *profile = NULL;
        err = err ? err : feed_poll(feed, top->is_paused ? NULL : &profile, state);
        top->is_behind = state->is_behind;
        if (!err && profile)
            err = browse_update(&top->browse, TAKE(profile));
    }
    return err;
}

static struct error *show(struct invocation *call, struct feed *feed, bool is_live) {
    const struct settings *settings = call->settings;
    struct top top = {.browse = browse_make(keys[settings->by], settings->order)};
    struct feed_state state = {0};
    struct error *err = is_live ? interact(&top, feed, &state)
                                : print_snapshots(settings, feed, &top.browse, &state);
    bool has_ended = !err && state.has_ended && !state.is_interrupted && !top.wants_to_quit;
    if (has_ended && is_live) {
        browse_group(&top.browse, top.browse.by);
        err = browse_update(&top.browse, NULL);
        err = err ? err : print_snapshot(&top.browse, (size_t)settings->rows, &(bool){false});
    }
    if (has_ended)
        console_say(&call->console, "the target has ended");
    browse_free(&top.browse);
    return err;
}

static struct error *check_settings(const struct invocation *call) {
    const struct settings *settings = call->settings;
    if (call->word_count)
        return error_hint(usage_error("top watches what is running already, and takes no command"),
                          "scorch top -p PID, or scorch record -- COMMAND");
    if (settings->window_ns / settings->interval_ns > SLICE_LIMIT)
        return error_hint(usage_error("the window may be at most %d intervals long", SLICE_LIMIT),
                          "a longer --interval, or a shorter --window");
    return NULL;
}

static struct error *suggest_a_target(struct error *err) {
    AUTO_FREE char *usual = TAKE(err->hint);
    return error_hint(err, "scorch top -p PID, for a process of your own%s%s", usual ? "\n" : "",
                      usual ? usual : "");
}

static struct error *run_top(struct invocation *call) {
    const struct settings *settings = call->settings;
    struct error *err = check_settings(call);
    if (err)
        return err;
    struct record_settings record = settings->record;
    bool has_target = target_is_named(&record.target);
    record.target.all |= !has_target;
    AUTO(record_plan_free) struct plan plan;
    err = record_plan_make(&record, call, &plan);
    if (err)
        return err;
    plan.hold_files = plan.is_in_parts = true;
    plan.remembered = REMEMBERED_IN_BACKGROUND;

    bool is_live = !settings->batch && !settings->count && screen_is_available();
    struct feed_timing timing = {settings->interval_ns, settings->interval_ns, settings->window_ns};
    if (is_live && timing.first_ns > FIRST_PICTURE)
        timing.first_ns = FIRST_PICTURE;
    struct feed *feed;
    err = feed_start(&plan, timing, &feed);
    if (err && !has_target)
        err = suggest_a_target(err);
    err = err ? err : show(call, feed, is_live);
    feed_close(feed);
    return err;
}

const struct command top_command = {
    .name = "top",
    .summary = "watch where CPU time goes, live",
    .usage = "[OPTIONS] [-p PID[,PID...] | -a | --cgroup PATH]",
    .description =
        "Shows the functions, modules, threads or processes that ran in the last few seconds.\n"
        "Without a target it takes the whole system. Press ? for the keys, and q to quit.",
    .examples = "scorch top -p \"$(pgrep -o postgres)\"\n"
                "sudo scorch top --by process\n"
                "scorch top -p 812 -n 6 --interval 10s --window 10s > minute.txt",
    .groups =
        (const struct option_group[]){
            {"Target", target_options, AT(record.target)},
            {"View", view_options},
            {"Snapshots", snapshot_options},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .defaults =
        &(const struct settings){.interval_ns = SECOND, .window_ns = 5 * SECOND, .rows = 20},
    .run = run_top,
};
