#include "server/http.h"

#include "base/file.h"
#include "base/late_library.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/stat.h>

#define LIBRARY "libmicrohttpd.so.12"
#define FUNCTION(name) LATE_FUNCTION(MHD_, name)
#define LOAD(name) LATE_BIND(mhd, handle, MHD_, name)

#define CLOSED_POLICY "default-src 'none'; base-uri 'none'; form-action 'none'"

enum {
    CONNECTION_LIMIT = 128,
    HEADER_LIMIT = 128 << 10, /* a browser sends the cookies of every server on this machine */
    BODY_LIMIT = 1 << 20,
    SILENCE_LIMIT_SECONDS = 30,
};

/* Loaded here, because with its TLS library it would slow the start of every other command. */
struct library {
    FUNCTION(start_daemon);
    FUNCTION(stop_daemon);
    FUNCTION(get_daemon_info);
    FUNCTION(get_timeout);
    FUNCTION(run);
    FUNCTION(lookup_connection_value);
    FUNCTION(suspend_connection);
    FUNCTION(resume_connection);
    FUNCTION(create_response_from_buffer);
    FUNCTION(create_response_from_fd64);
    FUNCTION(add_response_header);
    FUNCTION(queue_response);
    FUNCTION(destroy_response);
};

struct http {
    struct library mhd;
    struct MHD_Daemon *daemon;
    struct token token;
    uint16_t port;
    http_handler *handler;
    void *context;
};

struct exchange {
    struct request request; /* first, so that the two convert */
    struct http *http;
    struct MHD_Connection *connection;
    struct buffer body;
    bool is_suspended, is_answered;
    unsigned status;
    struct MHD_Response *response; /* NULL if it could not be made */
};

static bool load(struct library *mhd) {
    void *handle = dlopen(LIBRARY, RTLD_NOW);
    return handle && LOAD(start_daemon) && LOAD(stop_daemon) && LOAD(get_daemon_info) &&
           LOAD(get_timeout) && LOAD(run) && LOAD(lookup_connection_value) &&
           LOAD(suspend_connection) && LOAD(resume_connection) &&
           LOAD(create_response_from_buffer) && LOAD(create_response_from_fd64) &&
           LOAD(add_response_header) && LOAD(queue_response) && LOAD(destroy_response);
}

static void answer(struct exchange *exchange, enum http_status status, const char *type,
                   struct MHD_Response *response) {
    const struct library *mhd = &exchange->http->mhd;
    AUTO_FREE char *policy =
        string_format("%s; frame-ancestors 'none'", exchange->request.policy ?: CLOSED_POLICY);
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Content-Security-Policy", policy},
        {"Cache-Control", "no-store"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cross-Origin-Opener-Policy", "same-origin"},
    };
    for (size_t i = 0; response && i < ARRAY_LEN(headers); i++)
        if (mhd->add_response_header(response, headers[i][0], headers[i][1]) != MHD_YES)
            mhd->destroy_response(TAKE(response));
    exchange->status = status;
    exchange->response = response;
    exchange->is_answered = true;
    if (exchange->is_suspended)
        mhd->resume_connection(exchange->connection);
}

void http_reply(struct request *request, enum http_status status, const char *type,
                struct span content) {
    struct exchange *exchange = (struct exchange *)request;
    answer(exchange, status, type,
           exchange->http->mhd.create_response_from_buffer(content.size, (void *)content.data,
                                                           MHD_RESPMEM_MUST_COPY));
}

void http_reply_text(struct request *request, enum http_status status, const char *text) {
    http_reply(request, status, TEXT_TYPE, (struct span){(const uint8_t *)text, strlen(text)});
}

void http_reply_file(struct request *request, enum http_status status, const char *type, int fd) {
    struct exchange *exchange = (struct exchange *)request;
    AUTO_CLOSE int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    struct stat file;
    struct MHD_Response *response =
        fstat(copy, &file) == 0
            ? exchange->http->mhd.create_response_from_fd64((uint64_t)file.st_size, copy)
            : NULL;
    if (response)
        file_take(&copy);
    answer(exchange, status, type, response);
}

static const char *header(const struct exchange *exchange, const char *name) {
    return exchange->http->mhd.lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

/* Refuses what it must before any of the body is read. */
static void admit(struct exchange *exchange, const char *path, const char *method) {
    struct request *request = &exchange->request;
    const char *refusal = guard_refusal(&exchange->http->token, path, header(exchange, "Host"),
                                        header(exchange, "Origin"), &request->route);
    const char *length = header(exchange, "Content-Length");
    uint64_t size;
    request->is_post = strcmp(method, "POST") == 0;
    if (refusal)
        http_reply_text(request, HTTP_FORBIDDEN, refusal);
    else if (!request->is_post && strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        http_reply_text(request, HTTP_WRONG_METHOD, "The viewer takes only GET, HEAD and POST.\n");
    else if (header(exchange, "Transfer-Encoding") ||
             (length && !text_parse_number(length, 0, BODY_LIMIT, &size)))
        http_reply_text(request, HTTP_TOO_LARGE,
                        "A request must state its length, and may have 1 MB at most.\n");
}

static void handle(struct exchange *exchange) {
    struct http *http = exchange->http;
    if (form_parse(buffer_span(&exchange->body), &exchange->request.form))
        http->handler(http->context, &exchange->request);
    else
        http_reply_text(&exchange->request, HTTP_BAD_REQUEST, "The request's form is malformed.\n");
    exchange->is_suspended = !exchange->is_answered;
    if (exchange->is_suspended)
        http->mhd.suspend_connection(exchange->connection);
}

/* Called for the headers, for each piece of the body, at its end, and after a suspension. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_size, void **state) {
    struct http *http = context;
    struct exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = memory_new(1, sizeof *exchange);
        *exchange = (struct exchange){.http = http, .connection = connection};
        admit(exchange, path, method);
    } else if (*upload_size) {
        if (*upload_size > BODY_LIMIT - exchange->body.len)
            return MHD_NO;
        buffer_add(&exchange->body, upload, *upload_size);
        *upload_size = 0;
        return MHD_YES;
    } else if (!exchange->is_answered) {
        handle(exchange);
    }
    if (!exchange->is_answered)
        return MHD_YES;
    return exchange->response
               ? http->mhd.queue_response(connection, exchange->status, exchange->response)
               : MHD_NO;
}

static void on_end(void *context, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode cause) {
    struct exchange *exchange = TAKE(*state);
    if (!exchange)
        return;
    if (exchange->response)
        exchange->http->mhd.destroy_response(exchange->response);
    form_free(&exchange->request.form);
    buffer_free(&exchange->body);
    free(exchange);
}

static struct error *listen_on(int fd, uint16_t *port) {
    struct sockaddr_in address = {AF_INET, htons(*port), {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, CONNECTION_LIMIT) == 0 &&
        getsockname(fd, (struct sockaddr *)&address, &size) == 0) {
        *port = ntohs(address.sin_port);
        return NULL;
    }
    if (!*port)
        return error_hint(error_errno(errno, "cannot listen on 127.0.0.1"),
                          "a page that needs no server: scorch export --format html -o FILE");
    return error_hint(errno == EADDRINUSE ? error_new("port %u is in use", *port)
                                          : error_errno(errno, "cannot listen on port %u", *port),
                      "another port, or leave out --port to get a free one");
}

struct error *http_open(uint16_t port, http_handler *handler, void *context, struct http **opened) {
    AUTO_FREE struct http *http = memory_new(1, sizeof *http);
    *http = (struct http){.port = port, .handler = handler, .context = context};
    if (!load(&http->mhd))
        return error_hint(error_new("the viewer needs libmicrohttpd: %s", dlerror()),
                          "sudo apt install libmicrohttpd12, or sudo dnf install libmicrohttpd\n"
                          "or do without a server: scorch export --format html -o profile.html");
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct error *err = listen_on(fd, &http->port);
    if (err || (err = token_make(&http->token)))
        return err;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd},
        {MHD_OPTION_CONNECTION_LIMIT, CONNECTION_LIMIT},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEADER_LIMIT},
        {MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_LIMIT_SECONDS},
        {MHD_OPTION_END},
    };
    http->daemon = http->mhd.start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, http, MHD_OPTION_ARRAY,
        options, MHD_OPTION_NOTIFY_COMPLETED, on_end, NULL, MHD_OPTION_END);
    if (!http->daemon)
        return error_hint(error_errno(errno, "libmicrohttpd did not start"), "raise `ulimit -n`");
    file_take(&fd);
    *opened = TAKE(http);
    return NULL;
}

uint16_t http_port(const struct http *http) {
    return http->port;
}

char *http_url(const struct http *http) {
    return string_format("http://127.0.0.1:%u/%s/", http->port, http->token.text);
}

int http_descriptor(const struct http *http) {
    return http->mhd.get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

int http_patience_ms(const struct http *http, int at_most) {
    MHD_UNSIGNED_LONG_LONG wanted;
    bool is_sooner =
        http->mhd.get_timeout(http->daemon, &wanted) == MHD_YES && wanted < (unsigned)at_most;
    return is_sooner ? (int)wanted : at_most;
}

void http_step(struct http *http) {
    http->mhd.run(http->daemon);
}

void http_close(struct http *http) {
    if (!http)
        return;
    http_step(http);
    http->mhd.stop_daemon(http->daemon);
    free(http);
}
