/* How another process steers a recording: it sends an enum steer, run_steer carries that out, and
 * the reply tells the state afterwards. A `record` listens on an abstract socket that is named
 * after the file it writes, so nothing is left behind, on any file system. --ssh relays both ways,
 * and a session's daemon takes the same requests in its folder. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

enum steer {
    STEER_STATUS,
    STEER_PAUSE,
    STEER_RESUME,
    STEER_RESET, /* for a session: drops the samples */
    STEER_DUMP,  /* for a session: brings its files up to date */
    STEER_STOP,
    STEER_QUIT, /* for a session: its daemon goes too */
    STEER_COUNT,
};

/* Of the requests that a `record` takes. Ends with NULL. */
extern const char *const steer_names[];
/* STEER_COUNT if there is none. */
enum steer steer_named(const char *name);

enum sampling_state {
    SAMPLING_NONE, /* there is no session in the folder */
    SAMPLING_DELAYED,
    SAMPLING_ON,
    SAMPLING_PAUSED,
    SAMPLING_OVER,  /* a session's daemon then waits for `stop` */
    SAMPLING_DIED,  /* a session's daemon has gone, and left its samples */
    SAMPLING_SAVED, /* likewise, and they were written out */
};

/* Its layout is the same for 32-bit and 64-bit programs. */
struct steering_reply {
    uint64_t state; /* an enum sampling_state */
    uint64_t samples;
};

struct steering_request {
    enum steer steer;
    struct sockaddr_un sender;
    socklen_t sender_size; /* 0 in `{0}`, which needs no answer */
};

/* `recording_fd` is the file or pipe that is being written. Returns a socket, or -1. */
int steering_listen(int recording_fd);
/* Never waits. Takes only what comes from this user, root or the owner of the file. */
bool steering_receive(int listener, int recording_fd, struct steering_request *request);
void steering_answer(int listener, const struct steering_request *request,
                     struct steering_reply reply);

/* Returns once the recorder of `path` has done it, with its state then. If nothing records there,
 * the error's errno is ESRCH. */
ERROR_RESULT struct error *steering_ask(const char *path, enum steer steer,
                                        enum sampling_state *state);
/* Its two halves, for a caller that cannot wait. The first returns the socket on which the reply
 * will come, which the caller closes; or -1. The second is false if none comes in time. */
int steering_send(int recording_fd, enum steer steer);
bool steering_hear(int connection, int recording_fd, int patience_ms, struct steering_reply *reply);
