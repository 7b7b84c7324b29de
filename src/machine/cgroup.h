/* Finds the cgroup that a user means, in the hierarchy that perf events follow: that of version 1
 * with the perf_event controller if one is mounted, and otherwise that of version 2. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdbool.h>

/* `path` is a cgroup's folder, or a line or path from /proc/PID/cgroup. */
ERROR_RESULT struct error *cgroup_open(const char *path, int *fd);
bool cgroup_exists(int fd);
/* Whether it is the root of its hierarchy, and not just of a namespace. The idle task is in that.
 */
bool cgroup_is_everything(const char *path);
/* Whether it is of version 2, and no hierarchy of version 1 has taken the perf_event controller. */
bool cgroup_is_due_perf_events(int fd);
/* Appends the processes of the cgroup and of those below it. */
void cgroup_list_processes(int fd, u32_vec *pids);

/* The folder for `name`, a path from /proc/PID/cgroup, given the text of /proc/self/mountinfo.
 * NULL if no mount holds it. The caller frees it. */
char *cgroup_folder(const char *mountinfo, const char *name);
