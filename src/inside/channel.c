#include "inside/channel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PART_OF_ADDRESS_SPACE = 8, /* we take no more than an eighth of a limit */
    RING_SIZE = HEAP_RING_RECORDS * sizeof(struct heap_record),
    HEAD_SIZE = offsetof(struct heap_channel, records),
    PAUSES_BETWEEN_TRIES = 16,
    PATIENCE = 1 << 21, /* tries, which take about a second of CPU time */
};

/* The C library's open, read and close would be places at which the thread can be cancelled. */
static int open_file(const char *path, int flags) {
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static uint64_t inode_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool is_channel(const struct stat *status, uint64_t inode) {
    return S_ISREG(status->st_mode) && status->st_ino == inode &&
           status->st_size == sizeof(struct heap_channel);
}

/* Once the recorder is gone, the path may lead to a file of another process with its pid. */
static int open_channel(void) {
    char *path = getenv(HEAP_CHANNEL_VARIABLE);
    uint64_t inode = path ? strtoull(path, &path, 10) : 0;
    struct stat status;
    if (!inode || *path++ != ':' || stat(path, &status) != 0 || !is_channel(&status, inode))
        return -1;
    int fd = open_file(path, O_RDWR);
    if (fd < 0 || (fstat(fd, &status) == 0 && is_channel(&status, inode)))
        return fd;
    syscall(SYS_close, fd);
    return -1;
}

static void *map_shared(int fd, size_t size) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

/* How many rings to map: 0 if the channel is of no use to this process. */
static uint32_t choose_ring_count(int fd, size_t room, size_t room_per_ring) {
    struct heap_channel *head = map_shared(fd, HEAD_SIZE);
    if (head == MAP_FAILED)
        return 0;
    bool is_of_use = head->magic == HEAP_CHANNEL_MAGIC && channel_state(head) != HEAP_ENDED &&
                     head->pid_namespace == inode_of("/proc/self/ns/pid") &&
                     head->time_namespace == inode_of("/proc/self/ns/time");
    uint32_t count = head->is_exact ? HEAP_RINGS : HEAP_SAMPLED_RINGS;
    munmap(head, HEAD_SIZE);
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    while (count &&
           room + count * (room_per_ring + RING_SIZE) > limit.rlim_cur / PART_OF_ADDRESS_SPACE)
        count--;
    return is_of_use && count >= LEAST_RINGS ? count : 0;
}

static bool has_no_more_filters(uint32_t count, char *text, size_t size) {
    int fd = open_file("/proc/self/status", O_RDONLY);
    if (fd < 0)
        return false;
    long length = syscall(SYS_read, fd, text, size - 1);
    syscall(SYS_close, fd);
    const char *filters = strstr(text, "\nSeccomp_filters:");
    bool has_none = strstr(text, "\nSeccomp:\t0");
    bool has_the_same = filters && strtoul(strchr(filters, ':') + 1, NULL, 10) == count;
    memset(text, 0, length > 0 ? (size_t)length : 0);
    return has_none || has_the_same;
}

bool channel_connect(struct connection *connection, size_t room, size_t room_per_ring) {
    int fd = open_channel();
    if (fd < 0)
        return false;
    uint32_t count = choose_ring_count(fd, room, room_per_ring);
    size_t size = HEAD_SIZE + (size_t)count * RING_SIZE;
    struct heap_channel *channel = count ? map_shared(fd, size) : MAP_FAILED;
    syscall(SYS_close, fd);
    if (channel == MAP_FAILED)
        return false;
    void *start = mmap(NULL, room + count * room_per_ring, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
        munmap(channel, size);
        return false;
    }
    *connection = (struct connection){
        .channel = channel,
        .ring_count = count,
        .room = start,
        .may_call_kernel = has_no_more_filters(channel->seccomp_filters, start, room),
    };
    if (connection->may_call_kernel)
        madvise(channel, size, MADV_DONTDUMP); /* it tells of other processes */
    return true;
}

static bool take_if_free(struct heap_channel *channel, uint32_t index, uint32_t serial,
                         uint32_t records) {
    const struct heap_ring *ring = &channel->rings[index];
    struct ring_writer writer;
    return !__atomic_load_n(&ring->holder, __ATOMIC_RELAXED) && ring_has_room(ring, records) &&
           ring_writer_try(&writer, channel, index, serial, records);
}

/* A ring costs memory once it is used, so another is added only when all in use are taken. */
static bool take_any(const struct connection *connection, uint32_t *index, uint32_t serial,
                     uint32_t records) {
    struct heap_channel *channel = connection->channel;
    uint32_t used = __atomic_load_n(&channel->rings_used, __ATOMIC_SEQ_CST);
    used = used < connection->ring_count ? used : connection->ring_count;
    for (uint32_t tried = 0; tried < used; tried++) {
        *index = *index + 1 < used ? *index + 1 : 0;
        if (take_if_free(channel, *index, serial, records))
            return true;
    }
    if (used == connection->ring_count ||
        !__atomic_compare_exchange_n(&channel->rings_used, &used, used + 1, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
        return false;
    *index = used;
    return take_if_free(channel, used, serial, records);
}

static void rest(void) {
    for (int i = 0; i < PAUSES_BETWEEN_TRIES; i++) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("isb");
#else
        __asm__ volatile("");
#endif
    }
}

static void count_loss(struct heap_channel *channel, uint32_t serial, uint64_t now) {
    uint64_t *since = &channel->lost_since[serial % HEAP_BUCKETS], never = 0;
    if (!__atomic_load_n(since, __ATOMIC_SEQ_CST))
        __atomic_compare_exchange_n(since, &never, now, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    __atomic_fetch_add(&channel->lost, 1, __ATOMIC_SEQ_CST);
}

/* It spins, since sleeping would be a system call. Once it has given up, it does not wait again
 * before the recorder has shown a sign of life. */
bool ring_take_another(const struct connection *connection, uint32_t *index, uint32_t serial,
                       uint32_t records) {
    static uint64_t gave_up_at;
    struct heap_channel *channel = connection->channel;
    for (uint32_t tries = 0; channel_state(channel) != HEAP_ENDED; tries++) {
        if (take_any(connection, index, serial, records))
            return true;
        uint64_t now = __atomic_load_n(&channel->now, __ATOMIC_RELAXED);
        if (tries == PATIENCE || now == __atomic_load_n(&gave_up_at, __ATOMIC_RELAXED)) {
            __atomic_store_n(&gave_up_at, now, __ATOMIC_RELAXED);
            count_loss(channel, serial, now);
            return false;
        }
        rest();
    }
    return false;
}

void ring_writer_put(const struct ring_writer *writer, size_t offset, const void *bytes,
                     size_t size) {
    size_t at = (writer->head % HEAP_RING_RECORDS * sizeof *writer->records + offset) % RING_SIZE;
    size_t before_end = size < RING_SIZE - at ? size : RING_SIZE - at;
    memcpy((char *)writer->records + at, bytes, before_end);
    memcpy(writer->records, (const char *)bytes + before_end, size - before_end);
}
