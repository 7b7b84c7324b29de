#include "link/stream.h"

#include "base/file.h"

#include <errno.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    WINDOW = 512 << 10,
    PIECE = 32 << 10,
};

void buffer_drop_front(struct buffer *buffer, size_t size) {
    buffer->len -= size;
    if (size)
        memmove(buffer->items, buffer->items + size, buffer->len);
}

void stream_open(struct stream *stream, enum stream_role role, int fd, uint64_t limit) {
    stream_close(stream);
    /* Confirmations for the stream's previous use may still be due. */
    *stream = (struct stream){stream->id, role, fd, limit, .under_way = stream->under_way};
}

void stream_close(struct stream *stream) {
    if (stream->role != STREAM_CLOSED)
        file_close(&stream->fd);
    buffer_free(&stream->pending);
    stream->role = STREAM_CLOSED;
}

void stream_end_soon(struct stream *stream) {
    int waiting = 0;
    if (stream->role == STREAM_SENDING && stream->left)
        stream->left = ioctl(stream->fd, FIONREAD, &waiting) == 0 ? (uint64_t)waiting : 0;
}

/* Reading our terminal from the background would stop this process. */
static bool is_terminal_of_others(int fd) {
    pid_t foreground = tcgetpgrp(fd);
    return foreground > 0 && foreground != getpgrp();
}

struct pollfd stream_interest(const struct stream *stream, bool may_send) {
    if (stream->role == STREAM_RECEIVING && stream->pending.len)
        return (struct pollfd){stream->fd, POLLOUT};
    if (stream->role == STREAM_SENDING && may_send && stream->under_way + PIECE <= WINDOW &&
        !is_terminal_of_others(stream->fd))
        return (struct pollfd){stream->fd, POLLIN};
    return (struct pollfd){-1};
}

static bool is_passing(int cause) {
    return cause == EAGAIN || cause == EINTR;
}

static void send_piece(struct stream *stream, struct buffer *out) {
    uint8_t piece[PIECE];
    ssize_t count = read(stream->fd, piece, stream->left < PIECE ? (size_t)stream->left : PIECE);
    if (count <= 0) {
        stream->left = count < 0 && is_passing(errno) ? stream->left : 0;
        return;
    }
    message_add(out, (struct message){MESSAGE_DATA, stream->id, {piece, (size_t)count}});
    stream->under_way += (size_t)count;
    stream->carried += (size_t)count;
    stream->left -= (size_t)count;
}

/* A descriptor that polls as writable takes PIPE_BUF bytes without blocking. */
static void write_pending(struct stream *stream, struct buffer *out) {
    struct buffer *pending = &stream->pending;
    size_t done = 0;
    ssize_t count;
    do {
        size_t size = pending->len - done;
        count = write(stream->fd, pending->items + done, size < PIPE_BUF ? size : PIPE_BUF);
        done += count > 0 ? (size_t)count : 0;
    } while (count > 0 && done < pending->len &&
             poll(&(struct pollfd){stream->fd, POLLOUT}, 1, 0) > 0);
    if (count < 0 && !is_passing(errno)) {
        stream->write_error = errno;
        done = pending->len;
        message_add(out, (struct message){MESSAGE_REFUSED, stream->id});
    }
    buffer_drop_front(pending, done);
}

static void advance_receiver(struct stream *stream, bool is_ready, bool may_send,
                             struct buffer *out) {
    if (is_ready && stream->pending.len)
        write_pending(stream, out);
    size_t delivered = stream->under_way - stream->pending.len;
    if (may_send && delivered >= WINDOW / 4) {
        message_add_number(out, MESSAGE_TAKEN, stream->id, delivered);
        stream->under_way -= delivered;
    }
    if (stream->has_ended && !stream->pending.len)
        stream_close(stream);
}

void stream_advance(struct stream *stream, bool is_ready, bool may_send, struct buffer *out) {
    if (stream->role == STREAM_RECEIVING)
        advance_receiver(stream, is_ready, may_send, out);
    if (stream->role == STREAM_SENDING && is_ready)
        send_piece(stream, out);
    if (stream->role == STREAM_SENDING && !stream->left) {
        message_add(out, (struct message){MESSAGE_END, stream->id});
        stream_close(stream);
    }
}

static bool take_data(struct stream *stream, struct span bytes) {
    if (bytes.size > stream->left || stream->under_way + bytes.size > WINDOW)
        return false;
    stream->left -= bytes.size;
    stream->carried += bytes.size;
    stream->under_way += bytes.size;
    if (!stream->write_error)
        buffer_add(&stream->pending, bytes.data, bytes.size);
    return true;
}

bool stream_take(struct stream *stream, const struct message *message) {
    bool receives = stream->role == STREAM_RECEIVING;
    if (message->kind == MESSAGE_DATA || message->kind == MESSAGE_END) {
        if (!receives || stream->has_ended)
            return false;
        stream->has_ended = message->kind == MESSAGE_END;
        return stream->has_ended || take_data(stream, message->body);
    }
    struct cursor in = cursor_of(message->body);
    uint64_t taken = message->kind == MESSAGE_TAKEN ? cursor_uleb(&in) : 0;
    if (receives || in.failed || taken > stream->under_way)
        return false;
    stream->under_way -= (size_t)taken;
    if (message->kind == MESSAGE_REFUSED)
        stream->left = 0;
    return true;
}
