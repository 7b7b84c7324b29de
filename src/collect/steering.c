#include "collect/steering.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A profiled command can ask before its recording has a name. */
#define START_PATIENCE (500 * MILLISECOND)

enum {
    RETRY_MS = 10,
    ANSWER_PATIENCE_MS = 30 * 1000,
};

const char *const steer_names[] = {"status", "pause", "resume", "stop", NULL};

enum steer steer_named(const char *name) {
    static const enum steer named[] = {STEER_STATUS, STEER_PAUSE, STEER_RESUME, STEER_STOP};
    for (size_t i = 0; steer_names[i]; i++)
        if (strcmp(name, steer_names[i]) == 0)
            return named[i];
    return STEER_COUNT;
}

struct address {
    struct sockaddr_un name;
    socklen_t size;
};

static struct address address_of(const struct stat *file) {
    struct address address = {.name.sun_family = AF_UNIX};
    int length = snprintf(address.name.sun_path + 1, sizeof address.name.sun_path - 1,
                          "scorch-steering-%" PRIx64 "-%" PRIx64, (uint64_t)file->st_dev,
                          (uint64_t)file->st_ino);
    address.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return address;
}

/* With credentials on, the kernel also gives a socket a name when it first sends. */
static int open_socket(void) {
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) != 0)
        file_close(&fd);
    return fd;
}

static bool send_request(int connection, enum steer steer) {
    return send(connection, &(uint8_t){(uint8_t)steer}, 1, MSG_NOSIGNAL) == 1;
}

/* Reads one datagram, or the start of it. False unless that fills `data`, and is from a user who
 * has a say over `file`. */
static bool receive(int fd, const struct stat *file, struct iovec data, struct address *sender) {
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(struct ucred))];
    } control = {0};
    struct msghdr message = {.msg_name = &sender->name,
                             .msg_namelen = sizeof sender->name,
                             .msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (recvmsg(fd, &message, MSG_CMSG_CLOEXEC) != (ssize_t)data.iov_len ||
        control.header.cmsg_type != SCM_CREDENTIALS)
        return false;
    sender->size = message.msg_namelen;
    struct ucred peer;
    memcpy(&peer, CMSG_DATA(&control.header), sizeof peer);
    return peer.uid == 0 || peer.uid == geteuid() || peer.uid == file->st_uid;
}

int steering_listen(int recording_fd) {
    struct stat file;
    if (fstat(recording_fd, &file) != 0)
        return -1;
    struct address address = address_of(&file);
    int fd = open_socket();
    if (fd >= 0 && bind(fd, (const struct sockaddr *)&address.name, address.size) != 0)
        file_close(&fd);
    return fd;
}

bool steering_receive(int listener, int recording_fd, struct steering_request *request) {
    struct stat file;
    struct address sender;
    uint8_t byte;
    if (poll(&(struct pollfd){listener, POLLIN}, 1, 0) != 1 || fstat(recording_fd, &file) != 0 ||
        !receive(listener, &file, (struct iovec){&byte, 1}, &sender) || byte >= STEER_COUNT)
        return false;
    *request = (struct steering_request){byte, sender.name, sender.size};
    return true;
}

void steering_answer(int listener, const struct steering_request *request,
                     struct steering_reply reply) {
    if (request->sender_size)
        sendto(listener, &reply, sizeof reply, MSG_NOSIGNAL,
               (const struct sockaddr *)&request->sender, request->sender_size);
}

static bool hear_reply(int connection, const struct stat *file, int patience_ms,
                       struct steering_reply *reply) {
    struct address sender;
    return poll(&(struct pollfd){connection, POLLIN}, 1, patience_ms) == 1 &&
           receive(connection, file, (struct iovec){reply, sizeof *reply}, &sender) &&
           reply->state >= SAMPLING_DELAYED && reply->state <= SAMPLING_OVER;
}

/* From then on, no third process can answer. */
static bool connect_to(int fd, const struct address *address) {
    return connect(fd, (const struct sockaddr *)&address->name, address->size) == 0;
}

static bool connect_to_recorder(int fd, const char *path, struct stat *file) {
    for (uint64_t end = clock_now() + START_PATIENCE; clock_now() < end; poll(NULL, 0, RETRY_MS)) {
        if (stat(path, file) != 0)
            continue;
        struct address address = address_of(file);
        if (connect_to(fd, &address))
            return true;
    }
    return false;
}

static struct error *nothing_records(const char *path) {
    struct error *err = error_new("nothing on this machine is recording into %s", path);
    err->errno_value = ESRCH;
    return error_hint(err, "the name that `scorch record` was given with -o");
}

struct error *steering_ask(const char *path, enum steer steer, enum sampling_state *state) {
    AUTO_CLOSE int fd = open_socket();
    if (fd < 0)
        return error_hint(error_errno(errno, "cannot make a socket"), "raise `ulimit -n`");
    struct stat file;
    if (!connect_to_recorder(fd, path, &file))
        return nothing_records(path);
    if (geteuid() != 0 && geteuid() != file.st_uid)
        return error_hint(error_new("cannot steer %s: it belongs to another user", path),
                          "the same with sudo");
    if (!send_request(fd, steer))
        return nothing_records(path);
    struct address recorder = address_of(&file);
    for (int waited = 0; waited < ANSWER_PATIENCE_MS; waited += RETRY_MS) {
        struct steering_reply reply;
        bool has_gone = !connect_to(fd, &recorder); /* any answer came before that */
        if (hear_reply(fd, &file, RETRY_MS, &reply)) {
            *state = (enum sampling_state)reply.state;
            return NULL;
        }
        if (has_gone)
            return nothing_records(path);
    }
    return error_hint(error_new("the recorder of %s does not answer", path),
                      "see whether it is stopped, as by Ctrl-Z");
}

int steering_send(int recording_fd, enum steer steer) {
    struct stat file;
    AUTO_CLOSE int fd = open_socket();
    if (fd < 0 || fstat(recording_fd, &file) != 0)
        return -1;
    struct address address = address_of(&file);
    return connect_to(fd, &address) && send_request(fd, steer) ? file_take(&fd) : -1;
}

bool steering_hear(int connection, int recording_fd, int patience_ms,
                   struct steering_reply *reply) {
    struct stat file;
    return connection >= 0 && fstat(recording_fd, &file) == 0 &&
           hear_reply(connection, &file, patience_ms, reply);
}
