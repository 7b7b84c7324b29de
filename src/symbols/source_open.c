#include "symbols/source_open.h"

#include "base/file.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_setgroups32
#define SYS_setgroups32 SYS_setgroups
#endif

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

int source_open_as(const char *path, uint64_t owner) {
    if (geteuid() != 0 || owner == 0)
        return file_open_regular(path);
    struct rights own = {.group = getegid()}, theirs;
    own.group_count = getgroups(ARRAY_LEN(own.groups), own.groups);
    rights_of_user((uid_t)(owner < UINT32_MAX ? owner : OWNER_UNKNOWN), &theirs);
    errno = EACCES;
    if (own.group_count < 0)
        return -1;
    int fd = assume(&theirs) ? file_open_regular(path) : -1;
    int saved = errno;
    assume(&own);
    errno = saved;
    return fd;
}
