#include "symbols/find/debug_server.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/late_library.h"
#include "base/text.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>

#define LIBRARY "libdebuginfod.so.1"
#define FUNCTION(name) LATE_FUNCTION(debuginfod_, name)
#define LOAD(name) LATE_BIND(&server->library, handle, debuginfod_, name)

enum {
    DEFAULT_PATIENCE_SECONDS = 10
};

/* The library is loaded at the first download: with curl, it takes longer than most resolving. */
struct library {
    FUNCTION(begin);
    FUNCTION(end);
    FUNCTION(find_debuginfo);
    FUNCTION(find_executable);
    FUNCTION(find_source);
    FUNCTION(set_progressfn);
    FUNCTION(set_user_data);
};

struct debug_server {
    const struct progress *progress;
    uint64_t patience_seconds;
    pthread_mutex_t lock;
    struct library library;
    debuginfod_client *client;
    bool timed_out;

    const char *activity;
    long received;
    uint64_t last_news;
};

struct debug_server *debug_server_new(const struct progress *progress) {
    const char *urls = getenv("DEBUGINFOD_URLS"), *timeout = getenv("DEBUGINFOD_TIMEOUT");
    if (!urls || !urls[strspn(urls, " ")])
        return NULL;
    struct debug_server *server = memory_new(1, sizeof *server);
    server->progress = progress;
    if (!timeout || !text_parse_number(timeout, 1, UINT32_MAX, &server->patience_seconds))
        server->patience_seconds = DEFAULT_PATIENCE_SECONDS;
    pthread_mutex_init(&server->lock, NULL);
    return server;
}

void debug_server_free(struct debug_server *server) {
    if (!server)
        return;
    if (server->client)
        server->library.end(server->client);
    pthread_mutex_destroy(&server->lock);
    free(server);
}

/* A result other than 0 cancels the download. */
static int on_progress(debuginfod_client *client, long received, long total) {
    __typeof__(debuginfod_get_user_data) *user_data =
        dlsym(RTLD_DEFAULT, "debuginfod_get_user_data");
    struct debug_server *server = user_data(client);
    if (received != server->received) {
        server->received = received;
        /* While it waits for a server, the library counts its turns, with no total. */
        if (total > 0)
            server->last_news = clock_now();
    }
    server->timed_out |= clock_now() - server->last_news > server->patience_seconds * SECOND;
    progress_show(server->progress, server->activity, total > 0 ? (uint64_t)received : 0,
                  total > 0 ? (uint64_t)total : 0);
    return server->timed_out;
}

static struct error *start_client(struct debug_server *server) {
    void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
    bool is_loaded = handle && LOAD(begin) && LOAD(end) && LOAD(find_debuginfo) &&
                     LOAD(find_executable) && LOAD(find_source) && LOAD(set_progressfn) &&
                     LOAD(set_user_data);
    if (!is_loaded || !(server->client = server->library.begin()))
        return error_new("DEBUGINFOD_URLS is set, but " LIBRARY
                         " is not installed (the package is libdebuginfod1 on Debian, "
                         "elfutils-debuginfod-client on Fedora)");
    server->library.set_user_data(server->client, server);
    server->library.set_progressfn(server->client, on_progress);
    return NULL;
}

static struct error *fetch(struct debug_server *server, enum download kind,
                           const struct identity *id, const char *name, char **path) {
    struct error *error = server->client ? NULL : start_client(server);
    if (error)
        return error;
    server->received = 0;
    server->last_news = clock_now();
    const struct library *library = &server->library;
    AUTO_CLOSE int fd =
        kind == DOWNLOAD_SOURCE
            ? library->find_source(server->client, id->bytes, id->size, name, path)
            : (kind == DOWNLOAD_BINARY ? library->find_executable : library->find_debuginfo)(
                  server->client, id->bytes, id->size, path);
    if (fd >= 0)
        return NULL;
    *path = NULL;
    server->timed_out |= fd == -ETIME;
    if (server->timed_out)
        return error_new("debuginfod sent nothing for %s; DEBUGINFOD_TIMEOUT sets how long to wait",
                         text_duration(server->patience_seconds * SECOND).text);
    return fd == -ENOENT ? NULL : error_errno(-fd, "cannot download from debuginfod");
}

struct error *debug_server_fetch(struct debug_server *server, enum download kind,
                                 const struct identity *id, const char *name, char **path) {
    *path = NULL;
    if (!server || id->kind != IDENTITY_BUILD_ID || !id->size)
        return NULL;
    AUTO_FREE char *activity = string_format("downloading symbols for %s", name);
    pthread_mutex_lock(&server->lock);
    server->activity = activity;
    struct error *error = fetch(server, kind, id, name, path);
    pthread_mutex_unlock(&server->lock);
    return error;
}
