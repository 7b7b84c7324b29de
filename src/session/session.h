/* Background sessions: a daemon samples into a private folder, and these steer it from outside. */
#pragma once

#include "collect/file/destination.h"
#include "collect/plan.h"
#include "session/link.h"

struct session_options {
    uint64_t keep_ns; /* of sampling; 0 keeps all */

    /* For a finished recording of each stretch; see outbox.h. */
    uint64_t every_ns;   /* or 0 for none */
    uint64_t disk_limit; /* of those that are kept, in bytes */
    const char *command; /* for the shell, to hand each on; or NULL */
    /* Resolves the recording in `path`, in a process of its own. NULL leaves it as it is. */
    void (*add_names)(void *context, const char *path, const held_file_vec *binaries);
    void *context;
};

/* Returns once the daemon samples, or waits for its delay. Samples that an earlier daemon left and
 * nobody saved go into a recording in the folder first; `rescued` is then its path, which the
 * caller frees, also after an error. */
ERROR_RESULT struct error *session_start(struct session_folder *folder, const struct plan *plan,
                                         const struct session_options *options, char **rescued);
ERROR_RESULT struct error *session_status(struct session_folder *folder,
                                          struct session_status *status);
ERROR_RESULT struct error *session_pause(struct session_folder *folder, bool pause);
/* Drops the samples so far, whether or not a daemon runs. */
ERROR_RESULT struct error *session_reset(struct session_folder *folder);

/* `{0}` is empty. */
struct session_dump {
    struct session_status status; /* with the figures of the recording that was written */
    held_file_vec files;          /* the sampled binaries, which may have no other name left */
    bool is_stream;               /* it cannot be read back */
};

struct dump_options {
    bool stops;           /* sampling ends first, and the daemon goes once the recording is safe */
    bool hides_arguments; /* as in struct plan */
};

/* Writes all the samples that are kept as one recording, without names. Free the dump even if this
 * fails. */
ERROR_RESULT struct error *session_dump(struct session_folder *folder, const char *path,
                                        struct dump_options options, struct session_dump *dump);
void session_dump_free(struct session_dump *dump);

/* Joins the parts into `fd`, or only counts them if that is negative. `status` is the daemon's last
 * word, or has the state SAMPLING_NONE, and gets the figures. */
ERROR_RESULT struct error *session_join(const struct session_folder *folder, int fd,
                                        bool hides_arguments, struct session_status *status);
/* Likewise, without the parts before `first_part`. */
ERROR_RESULT struct error *session_join_from(const struct session_folder *folder,
                                             uint64_t first_part, int fd, bool hides_arguments,
                                             struct session_status *status);
/* For a new process of the session: closes all descriptors but the standard ones and these. */
void session_close_inherited(int first_kept, int second_kept);
