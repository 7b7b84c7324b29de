/* The folder that holds a session's state. It is checked once and then used only through its
 * descriptor, so nobody can swap it. Everything in it is closed to other users.
 *
 *     lock         locked by the daemon, and so free the moment that it dies
 *     control      the daemon's socket
 *     samples-N    the parts: self-contained recordings, one after the other
 *     saved        present once `stop` has written the parts out
 *     log          the standard output and error of the session's command
 *     pid          of the daemon, for a service manager
 *     recordings/  with --every; see outbox.h */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

#define SESSION_LOG "log"
#define SESSION_PID "pid"
#define SESSION_SAVED "saved"

/* `{0}` is closed. */
struct session_folder {
    char *path;
    char *option; /* " --dir PATH" for a command in a hint, or "" if that is the default */
    int fd;       /* -1 if there is no such folder */
    int lock;     /* -1 until it is needed */
};

/* A NULL `path` means this user's default. Without `create`, a missing folder is no error.
 * Close it even if this fails. */
ERROR_RESULT struct error *session_folder_open(struct session_folder *folder, const char *path,
                                               bool create);
void session_folder_close(struct session_folder *folder);
bool session_folder_was_removed(const struct session_folder *folder);

/* The lock is this process's until the folder is closed; a child does not inherit it. */
ERROR_RESULT struct error *session_folder_lock(struct session_folder *folder);
/* Whether another process holds it. */
bool session_folder_is_locked(struct session_folder *folder);

/* Makes an empty file, in place of any other. -1 with errno on failure. */
int session_file_create(const struct session_folder *folder, const char *name);
/* A NULL `text` removes the file. False with errno on failure. */
bool session_file_put(const struct session_folder *folder, const char *name, const char *text);
/* NULL if there is no such file. The caller frees it. */
char *session_file_get(const struct session_folder *folder, const char *name);

/* Calls `take` for each name in an open folder but "." and "..". */
void session_list_names(int fd, void (*take)(void *context, const char *name), void *context);

struct part_name {
    char text[32];
};

struct part_name session_part_name(uint64_t number);
/* Appends their numbers, ascending. */
void session_parts_list(const struct session_folder *folder, u64_vec *numbers);
void session_parts_remove_before(const struct session_folder *folder, uint64_t number);
/* An empty span if it has gone. Release it with file_unmap. */
struct span session_part_map(const struct session_folder *folder, uint64_t number);
