#include "machine/cgroup.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#define WHERE_TO_LOOK "`cat /proc/PID/cgroup` shows the cgroup of a process"

enum {
    TEXT_LIMIT = 64 << 20,
    NESTING_LIMIT = 128,
};

struct mount {
    const char *root, *folder;
    unsigned version; /* of the cgroups that perf events could follow there, or 0 */
};

/* The kernel spells spaces and backslashes in octal. */
static char *unescape(char *text) {
    char *out = text;
    for (const char *in = text; *in; in++) {
        bool is_escape = *in == '\\' && strspn(in + 1, "01234567") >= 3;
        *out++ = (char)(is_escape ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in);
        in += is_escape ? 3 : 0;
    }
    *out = '\0';
    return text;
}

static bool lists_perf_event(char *options) {
    for (const char *option; (option = strsep(&options, ","));)
        if (strcmp(option, "perf_event") == 0)
            return true;
    return false;
}

/* A line is "ID PARENT DEVICE ROOT FOLDER ... - TYPE SOURCE OPTIONS". */
static struct mount parse_mount(char *line) {
    char *tail = strstr(line, " - ");
    if (!tail)
        return (struct mount){0};
    *tail = '\0';
    tail += 3;
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    char *root = strsep(&line, " "), *folder = strsep(&line, " ");
    if (!folder)
        return (struct mount){0};
    bool is_first = strcmp(type, "cgroup") == 0 && lists_perf_event(tail);
    return (struct mount){unescape(root), unescape(folder),
                          is_first ? 1 : 2 * (strcmp(type, "cgroup2") == 0)};
}

/* NULL if the mount shows only another part of the hierarchy. */
static char *folder_within(const struct mount *mount, const char *name) {
    const char *root = mount->root + strspn(mount->root, "/");
    name += strspn(name, "/");
    if (!text_starts_with(name, root))
        return NULL;
    const char *rest = name + strlen(root);
    if (*root && *rest && *rest++ != '/')
        return NULL;
    return string_format("%s/%s", mount->folder, rest);
}

char *cgroup_folder(const char *mountinfo, const char *name) {
    AUTO_FREE char *text = string_copy(mountinfo), *first = NULL, *second = NULL;
    bool has_first = false;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct mount mount = parse_mount(line);
        char **found = mount.version == 1 ? &first : &second;
        has_first |= mount.version == 1;
        if (mount.version && !*found)
            *found = folder_within(&mount, name);
    }
    return has_first ? TAKE(first) : TAKE(second);
}

/* -1 with errno unless it is a cgroup. */
static int open_folder(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs system;
    if (fd >= 0 && (fstatfs(fd, &system) != 0 || (system.f_type != CGROUP_SUPER_MAGIC &&
                                                  system.f_type != CGROUP2_SUPER_MAGIC))) {
        file_close(&fd);
        errno = ENOENT;
    }
    return fd;
}

/* Passes over the "0::" or "7:perf_event:" of a whole line. */
static const char *without_hierarchy(const char *path) {
    size_t digits = strspn(path, "0123456789");
    const char *colon = digits && path[digits] == ':' ? strchr(path + digits + 1, ':') : NULL;
    return colon && colon[1] == '/' ? colon + 1 : path;
}

struct error *cgroup_open(const char *path, int *fd) {
    *fd = open_folder(path);
    if (*fd >= 0)
        return NULL;
    int cause = errno;
    AUTO(buffer_free) struct buffer mounts = {0};
    file_read("/proc/self/mountinfo", TEXT_LIMIT, &mounts);
    AUTO_FREE char *folder = cgroup_folder(buffer_string(&mounts), without_hierarchy(path));
    if (!folder)
        return error_hint(error_new("no mounted cgroup file system holds %s", path),
                          "sudo mount -t cgroup2 none /sys/fs/cgroup");
    *fd = open_folder(folder);
    if (*fd >= 0)
        return NULL;
    if (cause == EACCES || errno == EACCES)
        return error_hint(error_errno(EACCES, "cannot open cgroup %s", path), "run with sudo");
    return error_hint(error_new("there is no cgroup %s", path), WHERE_TO_LOOK);
}

bool cgroup_exists(int fd) {
    return faccessat(fd, "cgroup.procs", F_OK, 0) == 0 || errno != ENOENT;
}

static bool is_second_version(int fd) {
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
}

bool cgroup_is_everything(const char *path) {
    AUTO_CLOSE int fd = -1;
    error_free(cgroup_open(path, &fd));
    if (fd < 0 || faccessat(fd, "cgroup.procs", F_OK, 0) != 0)
        return false;
    if (!is_second_version(fd))
        return faccessat(fd, "release_agent", F_OK, 0) == 0;
    /* The second look rules out a cgroup that was removed meanwhile. */
    return faccessat(fd, "cgroup.events", F_OK, 0) != 0 && errno == ENOENT && cgroup_exists(fd);
}

bool cgroup_is_due_perf_events(int fd) {
    AUTO_FREE char *own = file_read_text("/proc/self/cgroup");
    return is_second_version(fd) && own && !strstr(own, ":perf_event") &&
           !strstr(own, ",perf_event");
}

static void list_own_processes(int fd, u32_vec *pids) {
    AUTO_CLOSE int list = openat(fd, "cgroup.procs", O_RDONLY | O_CLOEXEC);
    AUTO(buffer_free) struct buffer text = {0};
    if (list < 0 || !file_read_fd(list, TEXT_LIMIT, &text))
        return;
    uint64_t pid;
    for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\n"));)
        if (text_parse_number(line, 1, INT32_MAX, &pid))
            vec_push(pids, (uint32_t)pid);
}

static void list_below(int parent, const char *name, unsigned depth, u32_vec *pids) {
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        file_close(&fd);
        return;
    }
    list_own_processes(fd, pids);
    for (const struct dirent *entry; depth < NESTING_LIMIT && (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            list_below(fd, entry->d_name, depth + 1, pids);
    closedir(folder);
}

void cgroup_list_processes(int fd, u32_vec *pids) {
    list_below(fd, ".", 0, pids);
}
