#include "inside/channel.h"

#include "base/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint64_t inode_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool is_channel(const struct stat *status, uint64_t inode) {
    return S_ISREG(status->st_mode) && status->st_ino == inode &&
           status->st_size == sizeof(struct heap_channel);
}

/* Once the recorder is gone, the path may lead to a file of another process with its pid.
 * The C library's open and close would be places at which the thread can be cancelled. */
static struct heap_channel *map_channel(const char *path, uint64_t inode) {
    struct stat status;
    if (stat(path, &status) != 0 || !is_channel(&status, inode))
        return NULL;
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return NULL;
    void *start = MAP_FAILED;
    if (fstat(fd, &status) == 0 && is_channel(&status, inode))
        start = mmap(NULL, sizeof(struct heap_channel), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    syscall(SYS_close, fd);
    return start == MAP_FAILED ? NULL : start;
}

struct heap_channel *channel_connect(void) {
    char *path = getenv(HEAP_CHANNEL_VARIABLE);
    uint64_t inode = path ? strtoull(path, &path, 10) : 0;
    struct heap_channel *channel = inode && *path == ':' ? map_channel(path + 1, inode) : NULL;
    if (!channel)
        return NULL;
    madvise(channel, sizeof *channel, MADV_DONTDUMP);
    if (channel->magic == HEAP_CHANNEL_MAGIC &&
        channel->pid_namespace == inode_of("/proc/self/ns/pid") &&
        channel->time_namespace == inode_of("/proc/self/ns/time"))
        return channel;
    munmap(channel, sizeof *channel);
    return NULL;
}

static bool has_room(const struct heap_ring *ring) {
    uint32_t head = __atomic_load_n(&ring->head, __ATOMIC_RELAXED);
    return head - __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE) <
           HEAP_RING_RECORDS - HEAP_DEPTH_LIMIT;
}

static bool try_ring(struct ring_writer *writer, uint32_t index, uint32_t serial) {
    struct heap_ring *ring = &writer->channel->rings[index];
    uint32_t nobody = 0;
    if (!has_room(ring) || !__atomic_compare_exchange_n(&ring->holder, &nobody, serial, false,
                                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return false;
    writer->ring = index;
    writer->head = ring->head;
    if (has_room(ring))
        return true;
    ring_writer_release(writer);
    return false;
}

static void count_loss(struct heap_channel *channel, uint32_t serial) {
    uint64_t *since = &channel->lost_since[serial % HEAP_LOSS_BUCKETS], never = 0;
    if (!__atomic_load_n(since, __ATOMIC_SEQ_CST))
        __atomic_compare_exchange_n(since, &never, clock_now(), false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST);
    __atomic_fetch_add(&channel->lost, 1, __ATOMIC_SEQ_CST);
}

/* A ring costs memory once it is used, so another is added only when all in use are taken. */
static __attribute__((noinline)) bool take_another(struct ring_writer *writer, uint32_t serial) {
    uint32_t *rings_used = &writer->channel->rings_used;
    uint32_t used = __atomic_load_n(rings_used, __ATOMIC_RELAXED), first = writer->ring;
    for (uint32_t i = 1; i <= used && i <= HEAP_RINGS; i++)
        if (try_ring(writer, (first + i) % used % HEAP_RINGS, serial))
            return true;
    while (__atomic_load_n(rings_used, __ATOMIC_RELAXED) < HEAP_RINGS) {
        uint32_t added = __atomic_fetch_add(rings_used, 1, __ATOMIC_SEQ_CST);
        if (added < HEAP_RINGS && try_ring(writer, added, serial))
            return true;
    }
    count_loss(writer->channel, serial);
    return false;
}

bool ring_writer_acquire(struct ring_writer *writer, uint32_t serial) {
    return try_ring(writer, writer->ring, serial) || take_another(writer, serial);
}
