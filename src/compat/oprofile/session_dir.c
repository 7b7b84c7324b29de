#include "compat/oprofile/session_dir.h"

#include "base/file.h"
#include "base/folders.h"
#include "base/text.h"
#include "events/pmu.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORDING_SUFFIX ".scorch"

bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static struct error *make_with_mode(const char *path, mode_t mode) {
    AUTO_FREE char *unmade = folders_make(path, mode);
    if (!unmade && (!*path || is_folder(path)))
        return NULL;
    return error_hint(
        error_errno(unmade ? errno : EEXIST, "cannot make the folder %s", unmade ? unmade : path),
        "a place where you may write");
}

struct error *folder_make(const char *path) {
    return make_with_mode(path, 0755);
}

struct error *folder_make_for(const char *file, unsigned mode) {
    AUTO_FREE char *folder = string_copy_n(file, (size_t)(path_base(file) - file));
    return make_with_mode(folder, mode);
}

char *path_beneath(const char *folder, const char *path) {
    struct buffer out = {0};
    buffer_add_text(&out, folder);
    size_t floor = out.len;
    AUTO_FREE char *copy = string_copy(path);
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        if (strcmp(part, "..") == 0) {
            while (out.len > floor && out.items[--out.len] != '/')
                ;
        } else if (*part && strcmp(part, ".") != 0) {
            buffer_printf(&out, "/%s", part);
        }
    }
    return buffer_take_string(&out);
}

char *path_absolute(const char *path) {
    char *real = realpath(path, NULL);
    if (real)
        return real;
    AUTO_FREE char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    AUTO_FREE char *whole = string_format("%s/%s", here ? here : "", path);
    return path_beneath("", whole);
}

void session_list(const char *session, struct arena *arena, string_vec *recordings) {
    AUTO_VEC string_vec names = {0};
    folder_list(session, arena, &names);
    vec_for_each (name, &names) {
        AUTO_FREE char *path = string_format("%s/%s", session, *name);
        if (text_ends_with(*name, RECORDING_SUFFIX))
            vec_push(recordings, arena_string(arena, path));
    }
}

char *session_setup_path(const char *recording) {
    return string_format("%.*s.setup", (int)(strlen(recording) - strlen(RECORDING_SUFFIX)),
                         recording);
}

/* A number from 1 that makes a name which is not taken. */
static char *free_path(const char *stem, const char *suffix) {
    for (unsigned number = 1;; number++) {
        char *path = string_format("%s-%u%s", stem, number, suffix);
        struct stat status;
        if (lstat(path, &status) != 0)
            return path;
        free(path);
    }
}

char *session_new_path(const char *session) {
    AUTO_FREE char *stem = string_format("%s/run", session);
    return free_path(stem, RECORDING_SUFFIX);
}

void session_warn_of_old_files(struct console *console, const char *session) {
    AUTO_FREE char *programs = string_format("%s/{root}", session);
    AUTO_FREE char *kernel = string_format("%s/{kern}", session);
    if (is_folder(programs) || is_folder(kernel))
        console_warn(console, "OProfile's own opreport for those, or record again with this operf",
                     "%s holds OProfile's old sample files, which Scorch does not read; they are "
                     "left as they are",
                     session);
}

struct error *session_empty(const char *session) {
    AUTO(arena_free) struct arena arena = {0};
    AUTO_VEC string_vec recordings = {0};
    session_list(session, &arena, &recordings);
    vec_for_each (recording, &recordings) {
        AUTO_FREE char *setup = session_setup_path(*recording);
        if (access(setup, F_OK) == 0 && (unlink(*recording) != 0 || unlink(setup) != 0))
            return error_hint(error_errno(errno, "cannot remove %s", *recording),
                              "as the user who made it");
    }
    return NULL;
}

static struct error *move(const char *from, const char *to) {
    if (rename(from, to) == 0)
        return NULL;
    return error_hint(error_errno(errno, "cannot move %s to %s", from, to),
                      "another folder, with --session-dir");
}

struct error *session_rotate(struct console *console, const char *samples) {
    AUTO_FREE char *current = string_format("%s/current", samples);
    AUTO_FREE char *previous = string_format("%s/previous", samples);
    struct stat status;
    if (lstat(current, &status) != 0)
        return NULL;
    if (lstat(previous, &status) == 0 && S_ISDIR(status.st_mode))
        error_free(session_empty(previous));
    if (rmdir(previous) != 0 && errno != ENOENT) {
        AUTO_FREE char *kept = free_path(previous, "");
        struct error *err = move(previous, kept);
        if (err)
            return err;
        console_warn(console, NULL,
                     "%s held files that are not Scorch's to remove; they are now in %s", previous,
                     kept);
    }
    return move(current, previous);
}
