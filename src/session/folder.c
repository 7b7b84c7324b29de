#include "session/folder.h"

#include "base/file.h"
#include "base/folders.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define PART_PREFIX "samples-"
#define ELSEWHERE "choose another folder with --dir DIR"

/* Not $XDG_RUNTIME_DIR, which is memory, and goes at logout. Root has a place of its own, since
 * sudo may or may not keep the HOME of whoever typed it. */
static char *default_path(void) {
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    struct stat status;
    if (state && *state == '/' && (stat(state, &status) != 0 || status.st_uid == geteuid()))
        return string_format("%s/scorch/session", state);
    if (geteuid() == 0)
        return string_copy("/var/lib/scorch/session");
    if (home && *home == '/' && access(home, W_OK) == 0)
        return string_format("%s/.local/state/scorch/session", home);
    return string_format("/tmp/scorch-session-%u", (unsigned)geteuid());
}

void session_list_names(int fd, void (*take)(void *context, const char *name), void *context) {
    int own = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *list = own >= 0 ? fdopendir(own) : NULL;
    if (!list) {
        file_close(&own);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(list));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            take(context, entry->d_name);
    closedir(list);
}

static void count_name(void *count, const char *name) {
    ++*(size_t *)count;
}

static struct error *check_privacy(const struct session_folder *folder, bool create) {
    struct stat status;
    if (fstat(folder->fd, &status) != 0)
        return error_errno(errno, "it cannot be examined");
    if (status.st_uid != geteuid())
        return error_hint(error_new("it belongs to another user (%u)", (unsigned)status.st_uid),
                          "run as that user, or " ELSEWHERE);
    /* An empty folder has nothing planted in it. It is closed first, so that this stays so. */
    size_t names = 0;
    session_list_names(folder->fd, count_name, &names);
    if (create && !names && !(status.st_mode & S_ISVTX) && fchmod(folder->fd, 0700) == 0) {
        session_list_names(folder->fd, count_name, &names);
        status.st_mode = names ? status.st_mode : 0700;
    }
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return error_hint(error_new("other users can write to it"), ELSEWHERE);
    return NULL;
}

static struct error *open_private(struct session_folder *folder, bool create) {
    AUTO_FREE char *unmade = create ? folders_make(folder->path, 0700) : NULL;
    if (unmade)
        return error_hint(error_errno(errno, "it cannot be made"), ELSEWHERE);
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder->fd >= 0)
        return check_privacy(folder, create);
    int cause = errno;
    struct stat status;
    if (cause == ENOENT && !create)
        return NULL;
    if (lstat(folder->path, &status) != 0)
        status = (struct stat){.st_uid = geteuid()};
    if (S_ISLNK(status.st_mode))
        return error_hint(error_new("it is a symbolic link"), "name the folder itself with --dir");
    if (cause == EACCES && status.st_uid != geteuid())
        return error_hint(error_new("it belongs to another user (%u)", (unsigned)status.st_uid),
                          "run as that user, or " ELSEWHERE);
    return error_hint(error_new("%s", strerror(cause)), ELSEWHERE);
}

static char *dir_option(const char *path) {
    struct buffer option = {0};
    if (path) {
        buffer_add_text(&option, " --dir ");
        text_add_shell_word(&option, path);
    }
    return buffer_take_string(&option);
}

struct error *session_folder_open(struct session_folder *folder, const char *path, bool create) {
    *folder = (struct session_folder){path ? string_copy(path) : default_path(), dir_option(path),
                                      -1, -1};
    /* With a slash at the end, a symbolic link would be followed. */
    for (size_t end = strlen(folder->path); end > 1 && folder->path[end - 1] == '/'; end--)
        folder->path[end - 1] = '\0';
    struct error *err = open_private(folder, create);
    return err ? error_wrap(err, "cannot use %s for a session", folder->path) : NULL;
}

void session_folder_close(struct session_folder *folder) {
    if (!folder->path)
        return;
    file_close(&folder->lock);
    file_close(&folder->fd);
    free(TAKE(folder->path));
    free(TAKE(folder->option));
}

bool session_folder_was_removed(const struct session_folder *folder) {
    struct stat status;
    return fstat(folder->lock, &status) == 0 && !status.st_nlink;
}

/* Closing any descriptor of the file would give up the lock, so there is only ever one. */
static int lock_file(struct session_folder *folder, int flags) {
    if (folder->lock < 0 && folder->fd >= 0)
        folder->lock = openat(folder->fd, "lock", O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
    return folder->lock;
}

struct error *session_folder_lock(struct session_folder *folder) {
    int fd = lock_file(folder, O_CREAT);
    if (fd >= 0 && fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        return NULL;
    if (fd >= 0 && (errno == EAGAIN || errno == EACCES))
        return error_hint(error_new("a session is already running in %s", folder->path),
                          "end it with `session stop%s`, or " ELSEWHERE, folder->option);
    return error_hint(error_errno(errno, "cannot lock %s", folder->path), ELSEWHERE);
}

bool session_folder_is_locked(struct session_folder *folder) {
    struct flock holder = {.l_type = F_WRLCK};
    return fcntl(lock_file(folder, 0), F_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
}

int session_file_create(const struct session_folder *folder, const char *name) {
    unlinkat(folder->fd, name, 0);
    return openat(folder->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

bool session_file_put(const struct session_folder *folder, const char *name, const char *text) {
    if (!text)
        return unlinkat(folder->fd, name, 0) == 0 || errno == ENOENT;
    AUTO_CLOSE int fd = session_file_create(folder, name);
    return fd >= 0 && file_write_all(fd, (struct span){(const uint8_t *)text, strlen(text)});
}

char *session_file_get(const struct session_folder *folder, const char *name) {
    AUTO_CLOSE int fd = openat(folder->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO(buffer_free) struct buffer text = {0};
    return fd >= 0 && file_read_fd(fd, 1 << 16, &text) ? buffer_take_string(&text) : NULL;
}

struct part_name session_part_name(uint64_t number) {
    struct part_name name;
    snprintf(name.text, sizeof name.text, PART_PREFIX "%" PRIu64, number);
    return name;
}

static void take_part(void *numbers, const char *name) {
    uint64_t number;
    if (text_starts_with(name, PART_PREFIX) &&
        text_parse_number(name + strlen(PART_PREFIX), 1, INT64_MAX, &number))
        vec_push((u64_vec *)numbers, number);
}

static int ascending(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void session_parts_list(const struct session_folder *folder, u64_vec *numbers) {
    session_list_names(folder->fd, take_part, numbers);
    vec_sort(numbers, ascending);
}

void session_parts_remove_before(const struct session_folder *folder, uint64_t number) {
    AUTO_VEC u64_vec parts = {0};
    session_parts_list(folder, &parts);
    vec_for_each (part, &parts)
        if (*part < number)
            unlinkat(folder->fd, session_part_name(*part).text, 0);
}

struct span session_part_map(const struct session_folder *folder, uint64_t number) {
    AUTO_CLOSE int fd = openat(folder->fd, session_part_name(number).text,
                               O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct span content = {0};
    if (fd >= 0)
        error_free(file_map(fd, &content));
    return content;
}
