/* A claim is a lock on one byte of the folder, chosen by the name. It leaves no file behind, and
 * ends with its process. A folder opens only for reading, and so takes only shared locks: each
 * claimant sets its own and then looks for another's. */
#include "collect/file/name_claim.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    TRIES = 6,
    LONGEST_PAUSE_US = 4000,
};

static bool lock(int folder, int command, struct flock *range, short type) {
    *range = (struct flock){.l_type = type, .l_start = range->l_start, .l_len = 1};
    return fcntl(folder, command, range) == 0;
}

bool name_claim(const char *path, int *fd) {
    const char *name = path_base(path);
    AUTO_FREE char *folder = string_format("%.*s.", (int)(name - path), path);
    struct flock range = {.l_start = (off_t)(hash_bytes(name, strlen(name), 0) >> 34)};
    *fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int tries = 0; tries < TRIES; tries++) {
        if (!lock(*fd, F_OFD_SETLK, &range, F_RDLCK) || !lock(*fd, F_OFD_GETLK, &range, F_WRLCK)) {
            file_close(fd);
            return true;
        }
        if (range.l_type == F_UNLCK)
            return true;
        /* Two that come at once see each other. Both step back, and one returns first. */
        lock(*fd, F_OFD_SETLK, &range, F_UNLCK);
        usleep((useconds_t)(hash_u64(clock_now()) % LONGEST_PAUSE_US));
    }
    file_close(fd);
    return false;
}
