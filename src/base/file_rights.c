/* Paths are walked here and not in the kernel, which would follow a link such as /proc/self/cwd
 * past the folders that keep a user out, and does not tell whose links it follows. */
#include "base/file_rights.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_setgroups32
#define SYS_setgroups32 SYS_setgroups
#endif

enum {
    LINK_LIMIT = 40, /* the kernel's */
    HANDLE = O_PATH | O_NOFOLLOW | O_CLOEXEC,
};

enum manner {
    OWN_LINKS_ONLY, /* stops after the link of a stranger */
    NO_LINKS,
    PUBLIC_ONLY,
    ANY_LINKS,
};

struct walk {
    int at;
    char *rest;
    unsigned links;
    uint32_t stranger;
};

static void walk_close(struct walk *walk) {
    file_close(&walk->at);
    free(walk->rest);
}

static int fail(int cause) {
    errno = cause;
    return -1;
}

static void move_to(struct walk *walk, int handle) {
    file_close(&walk->at);
    walk->at = handle;
}

static void set_rest(struct walk *walk, char *rest) {
    free(walk->rest);
    walk->rest = rest;
}

static bool follow(struct walk *walk, int link) {
    char target[PATH_MAX] = "";
    errno = ELOOP;
    if (++walk->links > LINK_LIMIT || readlinkat(link, "", target, sizeof target - 1) < 0)
        return false;
    set_rest(walk, string_format("%s%s", target, walk->rest));
    if (*target == '/')
        move_to(walk, open("/", HANDLE));
    return true;
}

static char *take_name(struct walk *walk) {
    const char *start = walk->rest + strspn(walk->rest, "/");
    char *name = string_copy_n(start, strcspn(start, "/"));
    set_rest(walk, string_copy(start + strlen(name)));
    return name;
}

static int open_handle(const struct walk *walk, const char *name) {
    /* Only a request for a folder sets off an automounter. */
    int handle = *walk->rest ? openat(walk->at, name, HANDLE | O_DIRECTORY) : fail(ENOTDIR);
    return handle >= 0 || errno != ENOTDIR ? handle : openat(walk->at, name, HANDLE);
}

static bool is_public(int handle, mode_t right) {
    struct stat status;
    return fstat(handle, &status) == 0 && status.st_mode & right;
}

static int stop_for(struct walk *walk, uid_t stranger) {
    walk->stranger = stranger;
    return -1;
}

static int walk_on(struct walk *walk, enum manner manner) {
    while (walk->at >= 0 && walk->rest[strspn(walk->rest, "/")]) {
        if (manner == PUBLIC_ONLY && !is_public(walk->at, S_IXOTH))
            return fail(EACCES);
        AUTO_FREE char *name = take_name(walk);
        AUTO_CLOSE int handle = open_handle(walk, name);
        struct stat status;
        if (handle < 0 || fstat(handle, &status) != 0)
            return -1;
        if (!S_ISLNK(status.st_mode) && !*walk->rest)
            return manner == PUBLIC_ONLY && !is_public(handle, S_IROTH)
                       ? fail(EACCES)
                       : file_reopen(handle, walk->at, name);
        if (!S_ISLNK(status.st_mode))
            move_to(walk, file_take(&handle));
        else if (manner == NO_LINKS)
            return fail(ELOOP);
        else if (!follow(walk, handle))
            return -1;
        else if (manner == OWN_LINKS_ONLY && status.st_uid != 0)
            return stop_for(walk, status.st_uid);
    }
    return walk->at < 0 ? -1 : fail(EISDIR);
}

struct rights {
    uid_t user;
    gid_t group;
    int group_count;
    gid_t groups[1024];
};

static void rights_of_user(uid_t user, struct rights *rights) {
    struct passwd entry, *found = NULL;
    char room[4096];
    *rights = (struct rights){.user = user, .group = (gid_t)OWNER_UNKNOWN};
    if (getpwuid_r(user, &entry, room, sizeof room, &found) != 0 || !found)
        return;
    rights->group = entry.pw_gid;
    rights->group_count = ARRAY_LEN(rights->groups);
    if (getgrouplist(entry.pw_name, entry.pw_gid, rights->groups, &rights->group_count) < 0)
        rights->group_count = 0;
}

/* For this thread alone, which the C library's setgroups would not be. */
static bool assume(const struct rights *rights) {
    bool has_groups = syscall(SYS_setgroups32, rights->group_count, rights->groups) == 0;
    setfsgid(rights->group);
    setfsuid(rights->user);
    /* These tell of no failure, but return the identity that was in force. */
    return has_groups && (gid_t)setfsgid(rights->group) == rights->group &&
           (uid_t)setfsuid(rights->user) == rights->user;
}

/* The public walk spares a missing file the look-up of the user. It also stands where root cannot
 * become another user, as in many containers. */
static int walk_as(struct walk *walk, uid_t user) {
    AUTO(walk_close)
    struct walk public = {fcntl(walk->at, F_DUPFD_CLOEXEC, 0), string_copy(walk->rest)};
    int fd = walk_on(&public, PUBLIC_ONLY), cause = errno;
    struct rights own = {.group = getegid()}, theirs;
    if (fd < 0 && cause == ENOENT)
        return -1;
    own.group_count = getgroups(ARRAY_LEN(own.groups), own.groups);
    if (own.group_count < 0)
        return fd < 0 ? fail(cause) : fd;
    rights_of_user(user, &theirs);
    if (assume(&theirs)) {
        file_close(&fd);
        fd = walk_on(walk, ANY_LINKS);
        cause = errno;
    }
    assume(&own);
    errno = cause;
    return fd;
}

static int open_as_root(const char *folder, const char *rest, uid_t namer) {
    if (strlen(rest) >= PATH_MAX)
        return fail(ENAMETOOLONG);
    AUTO(walk_close)
    struct walk walk = {open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC), string_copy(rest),
                        .stranger = namer};
    int fd = namer ? -1 : walk_on(&walk, OWN_LINKS_ONLY);
    return walk.stranger && walk.at >= 0 ? walk_as(&walk, walk.stranger) : fd;
}

int file_open_as(const char *path, uint64_t namer) {
    if (geteuid() != 0)
        return file_open_regular(path);
    uid_t user = (uid_t)(namer < UINT32_MAX ? namer : OWNER_UNKNOWN);
    if (*path == '/' || !user)
        return open_as_root(*path == '/' ? "/" : ".", path, user);
    /* The current folder may lie within one that the namer cannot enter. */
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *whole = here ? string_format("%s/%s", here, path) : NULL;
    return whole ? open_as_root("/", whole, user) : -1;
}

int file_open_below(const char *folder, const char *rest) {
    if (geteuid() == 0)
        return open_as_root(*folder ? folder : "/", rest, 0);
    AUTO_FREE char *path = string_format("%s/%s", folder, rest);
    return file_open_regular(path);
}

int file_open_without_links(int folder, const char *rest) {
    AUTO(walk_close) struct walk walk = {fcntl(folder, F_DUPFD_CLOEXEC, 0), string_copy(rest)};
    return walk_on(&walk, NO_LINKS);
}

/* What follows `folder` in `path`, or NULL. */
static const char *path_below(const char *path, const char *folder) {
    if (!*folder || !text_starts_with(path, folder))
        return NULL;
    const char *rest = path + strlen(folder);
    if (*rest != '/' && !text_ends_with(folder, "/"))
        return NULL;
    size_t depth = 0;
    for (const char *name = rest; *(name += strspn(name, "/")); name += strcspn(name, "/")) {
        size_t length = strcspn(name, "/");
        if (length > 2 || strspn(name, ".") < length)
            depth++;
        else if (length == 2 && !depth--)
            return NULL;
    }
    return rest;
}

int file_open_named(const char *path, uint64_t namer, const string_vec *given) {
    vec_for_each (folder, given) {
        const char *rest = path_below(path, *folder);
        if (rest)
            return file_open_below(*folder, rest);
    }
    return file_open_as(path, namer);
}

static bool sudo_number(const char *name, uint64_t least, uint64_t *number) {
    const char *text = getenv(name);
    return geteuid() == 0 && text && text_parse_number(text, least, UINT32_MAX - 1, number);
}

uint32_t file_namer(uint32_t owner) {
    uint64_t user;
    return sudo_number("SUDO_UID", 1, &user) && user == owner ? 0 : owner;
}

bool file_sudo_user(uint32_t *user, uint32_t *group) {
    uint64_t uid, gid;
    if (!sudo_number("SUDO_UID", 1, &uid) || !sudo_number("SUDO_GID", 0, &gid))
        return false;
    *user = (uint32_t)uid;
    *group = (uint32_t)gid;
    return true;
}

bool file_give_to_sudo_user(int fd) {
    uint32_t user, group;
    return !file_sudo_user(&user, &group) || fchown(fd, user, group) == 0 || errno != EDQUOT;
}
