/* A cgroup's path on the first line, and /proc/self/mountinfo on the others. */
#include "machine/cgroup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = string_copy_n(size ? (const char *)data : "", size);
    char *mounts = text;
    const char *name = strsep(&mounts, "\n");
    free(cgroup_folder(mounts ? mounts : "", name));
    return 0;
}
