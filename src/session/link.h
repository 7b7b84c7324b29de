/* How a command talks to a session's daemon: one request and one reply on a socket in the folder,
 * and after STEER_DUMP and STEER_STOP one message for each file that the daemon holds. */
#pragma once

#include "collect/steering.h"
#include "session/folder.h"
#include "track/tracker.h"

/* Also the reply. Its layout is the same for 32-bit and 64-bit programs. */
struct session_status {
    uint64_t state;                           /* an enum sampling_state */
    uint64_t pid;                             /* of the daemon, or 0 */
    uint64_t samples, sampled_ns, disk_bytes; /* of what is kept */
    uint64_t keep_ns;
    uint64_t last_part, last_part_size;
    char target[512];
    char reason[512]; /* why sampling ended, or "" */
};

/* The daemon's side. Each descriptor is -1 on failure, with errno. */
int session_listen(const struct session_folder *folder);
void session_unlisten(const struct session_folder *folder);
/* Turns away other users. */
int session_accept(int listener);
bool session_receive(int connection, enum steer *request);
/* One packet for each, with its identity and its descriptor. */
bool session_send_files(int connection, const held_file_vec *files);
/* Gives up on a client that does not read. */
void session_reply(int connection, const struct session_status *status, const held_file_vec *files);

/* The state is SAMPLING_NONE if no daemon runs. `files` may be NULL; their descriptors are the
 * caller's. */
ERROR_RESULT struct error *session_ask(struct session_folder *folder, enum steer request,
                                       struct session_status *status, held_file_vec *files);
