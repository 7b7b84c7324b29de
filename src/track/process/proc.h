/* What /proc tells of a running process. Any of it may fail, since the process can end. */
#pragma once

#include "track/stream/perf_record.h"

enum {
    THREAD_NAME_SIZE = 64
};

struct proc_status {
    char name[THREAD_NAME_SIZE];
    uint32_t parent_pid;
    uint64_t started_ns;         /* since boot; tells apart two users of one pid */
    uint64_t user_ns, system_ns; /* with those of the children that it waited for */
    bool is_exiting;             /* its main thread, that is */
    bool has_ended;              /* all its threads have, and it awaits its parent */
    bool is_kernel_thread;
    bool is_runnable; /* the thread of that id runs, or waits for a CPU */
};

bool proc_read_status(uint32_t pid, struct proc_status *status);
/* Of one thread. It is quick however many others there are. */
bool proc_read_thread_status(uint32_t tid, struct proc_status *status);
/* The last number on the line of /proc/PID/status that starts with `key`, such as "Tgid". */
bool proc_status_number(uint32_t pid, const char *key, uint64_t *number);
/* The real user, which a process keeps even when /proc shows its files as root's. */
bool proc_owner(uint32_t pid, uint32_t *uid);

/* Append the ids. */
void proc_list_processes(u32_vec *pids);
void proc_list_threads(uint32_t pid, u32_vec *tids);
bool proc_thread_name(uint32_t pid, uint32_t tid, char name[THREAD_NAME_SIZE]);

/* The arguments as a shell would take them, for the caller to free. Those past 16 KB become "...".
 * The values of secrets in its environment are masked. It is "" for a kernel thread, and early in
 * an exec; NULL if the process is gone. */
char *proc_command_line(uint32_t pid);

/* Calls `take` for each mapping. Works after the main thread has exited. */
void proc_scan_mappings(uint32_t pid, void (*take)(void *context, const struct map_event *),
                        void *context);
