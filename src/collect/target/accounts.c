#include "collect/target/accounts.h"

#include "base/file.h"
#include "base/text.h"
#include "track/process/thread_files.h"

#include <fcntl.h>
#include <unistd.h>

enum counter {
    COUNTER_IO_CALLS,
    COUNTER_IO_BYTES,
    COUNTER_RUNNING,
    COUNTER_QUEUED,
};

/* A value falls only when its id has gone to another task. */
static uint64_t growth(struct accounts *accounts, uint32_t id, enum counter counter,
                       uint64_t value) {
    bool added;
    struct map_entry *last = map_insert(&accounts->last_values, map_pair(id, counter), &added);
    bool counts = (!added || accounts->is_from_birth) && value > last->value;
    uint64_t more = counts ? value - last->value : 0;
    last->value = value;
    return more;
}

static int open_io(uint32_t pid) {
    AUTO_FREE char *path = string_format("/proc/%u/io", pid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static uint64_t number_after(const char *text, const char *key) {
    const char *at = strstr(text, key);
    return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

void accounts_follow_command(struct accounts *accounts, uint32_t pid) {
    *accounts =
        (struct accounts){.is_from_birth = true, .command = pid, .command_io = open_io(pid)};
}

void accounts_poll_process(struct accounts *accounts, uint32_t pid, struct usage *usage) {
    accounts_poll_thread(accounts, pid, usage);
    AUTO_CLOSE int opened = pid == accounts->command ? -1 : open_io(pid);
    int fd = pid == accounts->command ? accounts->command_io : opened;
    char text[256] = "";
    if (fd < 0 || pread(fd, text, sizeof text - 1, 0) <= 0)
        return;
    usage->io_calls += growth(accounts, pid, COUNTER_IO_CALLS,
                              number_after(text, "syscr:") + number_after(text, "syscw:"));
    usage->io_bytes += growth(accounts, pid, COUNTER_IO_BYTES,
                              number_after(text, "rchar:") + number_after(text, "wchar:"));
}

void accounts_poll_thread(struct accounts *accounts, uint32_t tid, struct usage *usage) {
    AUTO_FREE char *text = tid ? file_read_text("/proc/%u/schedstat", tid) : NULL;
    struct thread_times times;
    if (!text || !proc_parse_times(text, &times))
        return;
    usage->polled_running_ns += growth(accounts, tid, COUNTER_RUNNING, times.running_ns);
    usage->polled_queued_ns += growth(accounts, tid, COUNTER_QUEUED, times.queued_ns);
}

void accounts_free(struct accounts *accounts) {
    if (accounts->command)
        file_close(&accounts->command_io);
    map_free(&accounts->last_values);
}
