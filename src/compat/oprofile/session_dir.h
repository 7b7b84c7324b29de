/* OProfile's folders. A session is DIR/samples/NAME, and holds RUN.scorch and RUN.setup for each
 * run. Nothing else in it is ever removed. */
#pragma once

#include "base/arena.h"
#include "cli/frame/command.h"

#define LOCAL_SESSION_DIR "oprofile_data"
#define SYSTEM_SESSION_DIR "/var/lib/oprofile"

bool is_folder(const char *path);
/* With those above it. */
ERROR_RESULT struct error *folder_make(const char *path);
/* Those above a file, whose path has a slash. */
ERROR_RESULT struct error *folder_make_for(const char *file, unsigned mode);
/* Made absolute, with links followed if it exists, and without . and .. parts. The caller frees
 * it. */
char *path_absolute(const char *path);
/* `path` as it lies beneath `folder`, which no .. can leave. The caller frees it. */
char *path_beneath(const char *folder, const char *path);

/* Appends the paths of its recordings, in order of name. */
void session_list(const char *session, struct arena *arena, string_vec *recordings);
/* The path of the setup that belongs to a recording. The caller frees it. */
char *session_setup_path(const char *recording);
/* The path for a new recording. The caller frees it. */
char *session_new_path(const char *session);
/* Says so if the session holds sample files that OProfile itself wrote. */
void session_warn_of_old_files(struct console *console, const char *session);

/* Removes the recordings and their setups. */
ERROR_RESULT struct error *session_empty(const char *session);
/* Moves `current` over `previous`. What Scorch did not write there is moved aside. */
ERROR_RESULT struct error *session_rotate(struct console *console, const char *samples);
