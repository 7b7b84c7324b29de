#include "session/link.h"

#include "base/clock.h"
#include "base/file.h"
#include "link/packet.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_NAME "control"

enum {
    LINK_VERSION = 1,
    DAEMON_PATIENCE_SECONDS = 1, /* the rings fill up meanwhile */
    CLIENT_PATIENCE_SECONDS = 30,
    RETRY_MS = 5,
};

struct request_message {
    uint32_t version, request;
};

/* Through the descriptor, since the folder's own path may be too long for an address. */
static struct sockaddr_un address_in(const struct session_folder *folder) {
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME,
             folder->fd);
    return address;
}

static void set_patience(int connection, time_t seconds) {
    struct timeval limit = {.tv_sec = seconds};
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

int session_listen(const struct session_folder *folder) {
    session_unlisten(folder);
    struct sockaddr_un address = address_in(folder);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
                    fchmodat(folder->fd, SOCKET_NAME, 0600, 0) != 0 || listen(fd, SOMAXCONN) != 0))
        file_close(&fd);
    return fd;
}

void session_unlisten(const struct session_folder *folder) {
    unlinkat(folder->fd, SOCKET_NAME, 0);
}

int session_accept(int listener) {
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (fd >= 0 &&
        (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid()))
        file_close(&fd);
    if (fd >= 0)
        set_patience(fd, DAEMON_PATIENCE_SECONDS);
    return fd;
}

bool session_receive(int connection, enum steer *request) {
    struct request_message message = {0};
    bool is_valid = recv(connection, &message, sizeof message, MSG_DONTWAIT) == sizeof message &&
                    message.version == LINK_VERSION && message.request < STEER_COUNT;
    *request = is_valid ? message.request : STEER_STATUS;
    return is_valid;
}

bool session_send_files(int connection, const held_file_vec *files) {
    vec_for_each (file, files) {
        struct span identity = {(const uint8_t *)&file->identity, sizeof file->identity};
        if (!packet_send(connection, identity, file->fd))
            return false;
    }
    return true;
}

void session_reply(int connection, const struct session_status *status,
                   const held_file_vec *files) {
    if (send(connection, status, sizeof *status, MSG_NOSIGNAL) > 0)
        session_send_files(connection, files);
}

/* Returns 0 or errno. */
static int exchange(const struct session_folder *folder, enum steer request,
                    struct session_status *status, held_file_vec *files) {
    struct sockaddr_un address = address_in(folder);
    struct request_message message = {LINK_VERSION, request};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    set_patience(fd, CLIENT_PATIENCE_SECONDS);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        send(fd, &message, sizeof message, MSG_NOSIGNAL) < 0)
        return errno;
    ssize_t size = recv(fd, status, sizeof *status, 0);
    if (size != sizeof *status)
        return size < 0 ? errno : EPROTO;
    status->target[sizeof status->target - 1] = status->reason[sizeof status->reason - 1] = '\0';
    struct held_file file = {0};
    while (files && packet_receive(fd, &file.identity, sizeof file.identity, &file.fd) > 0)
        if (file.fd >= 0)
            vec_push(files, file);
    return 0;
}

struct error *session_ask(struct session_folder *folder, enum steer request,
                          struct session_status *status, held_file_vec *files) {
    /* Whoever holds the lock and does not answer is probably just starting or ending. */
    uint64_t deadline = clock_now() + CLIENT_PATIENCE_SECONDS * SECOND;
    for (; session_folder_is_locked(folder); poll(NULL, 0, RETRY_MS)) {
        int cause = exchange(folder, request, status, files);
        if (!cause)
            return NULL;
        if (clock_now() > deadline)
            return error_hint(
                error_errno(cause, "the session in %s does not answer", folder->path),
                "its daemon may be stopped, or of another version; once it is killed, "
                "`session stop%s` gives its samples",
                folder->option);
    }
    *status = (struct session_status){SAMPLING_NONE};
    return NULL;
}
