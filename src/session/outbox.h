/* The finished recordings of a session with --every, in a folder within the session's own. Their
 * names sort by age. */
#pragma once

#include "session/session.h"

#define OUTBOX_FOLDER "recordings"
/* In the session's folder. */
#define OUTBOX_COMMAND_LOG "then-log"

struct outbox_file {
    char *name;
    uint64_t size;
};

typedef VEC(struct outbox_file) outbox_file_vec;

struct outbox_status {
    bool exists;
    uint64_t count, bytes;
    uint64_t dropped;  /* by this session, before the command had taken them */
    char failure[256]; /* why the command last failed, unless it has since taken them all; or "" */
};

/* Empties the status for a new session, and makes the folder. */
ERROR_RESULT struct error *outbox_begin(const struct session_folder *folder);
/* A descriptor of the folder, or -1. */
int outbox_open(const struct session_folder *folder);
/* Oldest first. */
outbox_file_vec outbox_list(const struct session_folder *folder);
void outbox_list_free(outbox_file_vec *files);
/* Absolute. The caller frees it. */
char *outbox_path(const struct session_folder *folder, const char *name);

/* Some parts of a session, which are to become one recording. */
struct stretch {
    uint64_t first_part;
    uint64_t started_unix_ns;
    struct session_status status; /* as for session_join */
};

/* The first part that is in no recording yet; 0 if the last session made none. */
uint64_t outbox_next_part(const struct session_folder *folder);
/* Tells a later session that this one writes recordings from that part on, or with 0, none. */
void outbox_set_next_part(const struct session_folder *folder, uint64_t part);
/* Adds a recording, unless the stretch was all paused. It gets its name only once it is whole. */
ERROR_RESULT struct error *outbox_add(const struct session_folder *folder,
                                      const struct session_options *options, struct stretch stretch,
                                      const held_file_vec *binaries);
/* Removes the oldest until the rest are within the options' limits. The newest stays, and so does
 * `busy`, which may be NULL. */
void outbox_trim(const struct session_folder *folder, const struct session_options *options,
                 const char *busy);

void outbox_set_failure(const struct session_folder *folder, const char *text_or_null);
struct outbox_status outbox_status(const struct session_folder *folder);
