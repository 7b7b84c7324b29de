#include "link/link.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define PING_INTERVAL (250 * MILLISECOND)

enum {
    READ_SIZE = 64 << 10,
    UNSENT_LIMIT = 64 << 10, /* above it, streams wait, so that a signal is not stuck behind them */
    POLLED_IN = STREAM_COUNT,
    POLLED_OUT,
    POLLED_OTHERS,
};

void link_open(struct link *link, int in, int out, message_handler *handle, void *context) {
    *link = (struct link){in, out, handle, context};
    fcntl(in, F_SETFL, fcntl(in, F_GETFL) | O_NONBLOCK);
    fcntl(out, F_SETFL, fcntl(out, F_GETFL) | O_NONBLOCK);
    for (unsigned id = 0; id < STREAM_COUNT; id++)
        link->streams[id].id = id;
}

void link_close(struct link *link) {
    for (unsigned id = 0; id < STREAM_COUNT; id++)
        stream_close(&link->streams[id]);
    file_close(&link->in);
    file_close(&link->out);
    buffer_free(&link->received);
    buffer_free(&link->unsent);
}

void link_send(struct link *link, enum message_kind kind, struct span body) {
    message_add(&link->unsent, (struct message){kind, .body = body});
}

void link_send_number(struct link *link, enum message_kind kind, uint64_t number) {
    message_add_number(&link->unsent, kind, 0, number);
}

void link_refuse(struct link *link, enum stream_id id) {
    link->streams[id].pending.len = 0;
    link->streams[id].write_error = ECANCELED;
    message_add(&link->unsent, (struct message){MESSAGE_REFUSED, id});
}

static bool dispatch(struct link *link, const struct message *message) {
    if (message->kind == MESSAGE_PING)
        return true;
    if (message->kind <= MESSAGE_REFUSED)
        return stream_take(&link->streams[message->stream], message);
    return link->handle(link->context, message);
}

static struct error *receive(struct link *link) {
    struct buffer *received = &link->received;
    vec_reserve(received, READ_SIZE);
    ssize_t count = read(link->in, received->items + received->len, READ_SIZE);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return NULL;
    if (count <= 0) {
        struct error *err = error_new("it was closed");
        err->errno_value = EPIPE;
        return err;
    }
    received->len += (size_t)count;
    link->silent_ns = 0;

    struct cursor in = cursor_of(buffer_span(received));
    struct message message;
    enum message_state state;
    while ((state = message_take(&in, &message)) == MESSAGE_WHOLE && dispatch(link, &message))
        ;
    buffer_drop_front(received, received->len - in.left);
    return state == MESSAGE_PARTIAL ? NULL
                                    : error_new("the other end sent something that makes no sense");
}

/* If this fails, what the other end said last is still to be read. */
static void send_unsent(struct link *link) {
    ssize_t count = link->unsent.len ? write(link->out, link->unsent.items, link->unsent.len) : 0;
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
        file_close(&link->out);
        link->unsent.len = 0;
    }
    buffer_drop_front(&link->unsent, count > 0 ? (size_t)count : 0);
}

static void wait_for(struct link *link, struct pollfd *polled, size_t count) {
    uint64_t before = clock_now();
    poll(polled, count, PING_INTERVAL / MILLISECOND);
    uint64_t now = clock_now();
    /* Time in which this process was stopped is not the other end's silence. */
    link->silent_ns += now - before < 2 * PING_INTERVAL ? now - before : PING_INTERVAL;
    if (now >= link->next_ping && !link->unsent.len) {
        link_send(link, MESSAGE_PING, (struct span){0});
        link->next_ping = now + PING_INTERVAL;
    }
}

struct error *link_step(struct link *link, struct pollfd *others, size_t other_count) {
    AUTO_FREE struct pollfd *polled = memory_new(POLLED_OTHERS + other_count, sizeof *polled);
    bool may_send = link->unsent.len < UNSENT_LIMIT;
    for (unsigned id = 0; id < STREAM_COUNT; id++)
        polled[id] = stream_interest(&link->streams[id], may_send);
    polled[POLLED_IN] = (struct pollfd){link->in, POLLIN};
    polled[POLLED_OUT] = (struct pollfd){link->unsent.len ? link->out : -1, POLLOUT};
    for (size_t i = 0; i < other_count; i++)
        polled[POLLED_OTHERS + i] = others[i];
    wait_for(link, polled, POLLED_OTHERS + other_count);
    for (size_t i = 0; i < other_count; i++)
        others[i] = polled[POLLED_OTHERS + i];

    /* Before any message can open a stream anew, since `polled` is about the old one. */
    for (unsigned id = 0; id < STREAM_COUNT; id++)
        stream_advance(&link->streams[id], polled[id].revents, may_send, &link->unsent);
    struct error *err = polled[POLLED_IN].revents ? receive(link) : NULL;
    for (unsigned id = 0; id < STREAM_COUNT; id++)
        stream_advance(&link->streams[id], false, may_send, &link->unsent);
    send_unsent(link);
    if (!err && link->patience_ns && link->silent_ns > link->patience_ns)
        return error_new("nothing came for %s", text_duration(link->patience_ns).text);
    return err;
}

void link_deliver_rest(struct link *link) {
    for (unsigned id = 0; id < STREAM_COUNT; id++) {
        struct stream *stream = &link->streams[id];
        if (stream->pending.len && !file_write_all(stream->fd, buffer_span(&stream->pending)))
            stream->write_error = errno;
        stream_close(stream);
    }
}
