#include "server/server.h"

#include "base/clock.h"
#include "collect/target/launch.h"
#include "collect/target/signals.h"
#include "server/browser.h"
#include "server/site.h"

#define STOP_PATIENCE (10 * SECOND)

enum {
    TICK_MS = 1000,
    RECORDING_TICK_MS = 100,
};

struct server {
    const struct server_options *options;
    struct site site;
    struct http *http;
    struct browser browser;
    struct signals signals;
    uint64_t last_request;
};

static void handle(void *context, struct request *request) {
    struct server *server = context;
    server->last_request = clock_now();
    browser_forget(&server->browser);
    site_handle(&server->site, request);
}

/* Waits for something to happen, and does it. False if a signal asks for the end. */
static bool step(struct server *server) {
    AUTO_VEC pollfd_vec polled = {0};
    int patience = server->site.runner.pid ? RECORDING_TICK_MS : TICK_MS;
    vec_push(&polled, (struct pollfd){server->signals.fd, POLLIN});
    runner_add_descriptors(&server->site.runner, &polled);
    if (server->http) {
        vec_push(&polled, (struct pollfd){http_descriptor(server->http), POLLIN});
        patience = http_patience_ms(server->http, patience);
    }
    poll(polled.items, polled.len, patience);
    bool goes_on = true;
    for (struct caught_signal caught; signals_next(&server->signals, &caught);)
        goes_on &= caught.number == SIGHUP && caught.was_ignored; /* as it is under nohup */
    site_step(&server->site);
    if (server->site.jobs.len)
        server->last_request = clock_now();
    if (server->http)
        http_step(server->http);
    return goes_on;
}

/* A recording with a duration is left to end by itself. */
static bool is_abandoned(const struct server *server) {
    const struct runner *runner = &server->site.runner;
    uint64_t limit = server->options->idle_limit_ns;
    bool is_timed = runner->pid && clock_now() - runner->started < runner->duration_ns;
    return limit && !is_timed && clock_now() - server->last_request > limit;
}

/* Takes `failure`, and returns it if the server is of no use without a browser. */
static struct error *do_without_browser(struct server *server, struct error *failure) {
    const struct server_options *options = server->options;
    if (!failure || options->is_on_desktop)
        return failure;
    options->browser_failed(options->context, failure, http_port(server->http));
    error_free(failure);
    return NULL;
}

static struct error *serve(struct server *server) {
    const struct server_options *options = server->options;
    AUTO_FREE char *url = http_url(server->http);
    options->announce(options->context, url, http_port(server->http));
    struct error *err = options->opens_browser
                            ? do_without_browser(server, browser_open(&server->browser, url))
                            : NULL;
    server->last_request = clock_now();
    while (!err && step(server) && !is_abandoned(server))
        err = do_without_browser(server, browser_check(&server->browser));
    return err;
}

static void finish_recording(struct server *server) {
    const struct server_options *options = server->options;
    struct runner *runner = &server->site.runner;
    if (!runner->pid)
        return;
    options->say(options->context, "stopping the recording; Ctrl-C kills its program");
    runner_stop(runner);
    for (uint64_t deadline = clock_now() + STOP_PATIENCE; runner->pid;) {
        bool is_asked_again = !step(server);
        if (is_asked_again || clock_now() > deadline) {
            runner_kill(runner);
            deadline = clock_now() + STOP_PATIENCE;
        }
    }
    AUTO_FREE char *text = string_format("the recording is in %s", runner->path);
    if (runner_has_recording(runner))
        options->say(options->context, text);
}

struct error *server_run(const struct server_options *options) {
    reserve_standard_descriptors();
    signal(SIGCHLD, SIG_DFL);
    struct server server = {options, .site.front = -1};
    struct error *err = http_open(options->port, handle, &server, &server.http);
    err = err ? err : site_open(&server.site, options);
    if (!err) {
        err = signals_open(&server.signals, false);
        err = err ? err : serve(&server);
        browser_forget(&server.browser);
        site_refuse_requests(&server.site);
        http_close(TAKE(server.http));
        finish_recording(&server);
        signals_close(&server.signals);
    }
    http_close(server.http);
    site_close(&server.site);
    return err;
}
