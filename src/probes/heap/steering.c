#include "probes/heap/steering.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "track/process/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WINDOW (50 * MILLISECOND)
#define LEAST_CALIBRATION (5 * MILLISECOND)

enum {
    /* Of sampled records in a second. A record costs the program about 0.1 microseconds. */
    AFFORDABLE_COST = 100000,
    CLOCK_READINGS = 3,
};

static uint64_t inode_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void examine_clock(struct heap_steering *steering) {
    static const char *const without_system_call[] = {"tsc", "kvm-clock", "arch_sys_counter",
                                                      "hyperv_clocksource_tsc_page"};
    AUTO_FREE char *source =
        file_read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    steering->uses_counter = source && strcmp(source, "tsc") == 0;
    steering->channel->clock_is_system_call = true;
    for (size_t i = 0; source && i < ARRAY_LEN(without_system_call); i++)
        steering->channel->clock_is_system_call &= strcmp(source, without_system_call[i]) != 0;
}

/* The kernel marks each futex on a thread's robust list when that ends. The C library would keep
 * the list's links beside the futex, where the programs could change them. Scorch has no robust
 * mutex whose list this displaces. */
static void watch_own_death(struct heap_steering *steering) {
    steering->channel->owner = (uint32_t)syscall(SYS_gettid);
    steering->robust_entry.next = &steering->robust_head.list;
    steering->robust_head = (struct robust_list_head){
        .list.next = &steering->robust_entry,
        .futex_offset =
            (long)((uintptr_t)&steering->channel->owner - (uintptr_t)&steering->robust_entry),
    };
    syscall(SYS_set_robust_list, &steering->robust_head, sizeof steering->robust_head);
}

/* It is sealed, so that no program can shrink it under the others. */
bool heap_steering_open(struct heap_steering *steering, bool is_exact, bool serves_accesses) {
    AUTO_CLOSE int fd = memfd_create("scorch-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, sizeof *steering->channel) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return false;
    struct heap_channel *channel =
        mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (channel == MAP_FAILED)
        return false;
    *steering = (struct heap_steering){.channel = channel, .fd = file_take(&fd)};
    uint64_t filters = 0;
    proc_status_number((uint32_t)getpid(), "Seccomp_filters", &filters);
    channel->magic = HEAP_CHANNEL_MAGIC;
    channel->pid_namespace = inode_of("/proc/self/ns/pid");
    channel->time_namespace = inode_of("/proc/self/ns/time");
    channel->seccomp_filters = (uint32_t)filters;
    channel->is_exact = is_exact;
    channel->serves_accesses = serves_accesses;
    channel->now = clock_now();
    channel->rings_used = 1;
    channel->interval = HEAP_FIRST_INTERVAL;
    examine_clock(steering);
    watch_own_death(steering);
    return true;
}

void heap_steering_close(struct heap_steering *steering) {
    if (!steering->channel)
        return;
    heap_steering_set_state(steering, HEAP_ENDED);
    syscall(SYS_set_robust_list, NULL, sizeof steering->robust_head);
    munmap(steering->channel, sizeof *steering->channel);
    close(steering->fd);
    steering->channel = NULL;
}

char *heap_steering_address(const struct heap_steering *steering) {
    AUTO_FREE char *path = string_format("/proc/%d/fd/%d", (int)getpid(), steering->fd);
    return string_format("%" PRIu64 ":%s", inode_of(path), path);
}

void heap_steering_set_state(struct heap_steering *steering, enum heap_state state) {
    if (state == HEAP_PAUSED && steering->channel->state != HEAP_PAUSED)
        __atomic_fetch_add(&steering->channel->pauses, 1, __ATOMIC_SEQ_CST);
    __atomic_store_n(&steering->channel->state, state, __ATOMIC_SEQ_CST);
}

/* Of a few readings it takes the quickest, which was not interrupted. */
static struct heap_clock read_counter(void) {
    struct heap_clock best = {0};
#ifdef __x86_64__
    uint64_t quickest = UINT64_MAX;
    for (int i = 0; i < CLOCK_READINGS; i++) {
        uint64_t before = __builtin_ia32_rdtsc(), time = clock_now();
        uint64_t taken = __builtin_ia32_rdtsc() - before;
        if (taken < quickest)
            best = (struct heap_clock){.ticks = before + taken / 2, .time = time};
        quickest = taken < quickest ? taken : quickest;
    }
#endif
    return best;
}

static void set_clock(struct heap_steering *steering) {
    struct heap_clock reading = read_counter(), *first = &steering->first_reading;
    if (!first->time)
        *first = reading;
    if (reading.time < first->time + LEAST_CALIBRATION || reading.ticks <= first->ticks)
        return;
    volatile struct heap_clock *clock = &steering->channel->clock;
    clock->version |= 1;
    clock->ticks = reading.ticks;
    clock->time = reading.time;
    clock->tick_length = (uint64_t)((double)(reading.time - first->time) /
                                    (double)(reading.ticks - first->ticks) * 0x1p32);
    clock->version++;
    /* The kernel slews its clock, so an old reading would give a stale rate. */
    if (reading.time > first->time + 10 * SECOND)
        *first = reading;
}

/* Up to the usual interval the library lengthens it by itself. Beyond that it follows the cost. */
static void set_interval(struct heap_steering *steering, uint64_t now, uint64_t cost) {
    if (now < steering->window_start + WINDOW)
        return;
    uint64_t rate = (cost - steering->cost_at_start) * SECOND / (now - steering->window_start);
    steering->window_start = now;
    steering->cost_at_start = cost;
    uint64_t interval = __atomic_load_n(&steering->channel->interval, __ATOMIC_RELAXED);
    if (rate > AFFORDABLE_COST && interval >= HEAP_USUAL_INTERVAL)
        interval = interval < HEAP_LONGEST_INTERVAL / 2 ? interval * 2 : HEAP_LONGEST_INTERVAL;
    else if (rate < AFFORDABLE_COST / 4 && interval >= 2 * HEAP_USUAL_INTERVAL)
        interval /= 2;
    else
        return;
    __atomic_store_n(&steering->channel->interval, interval, __ATOMIC_RELAXED);
}

void heap_steering_adjust(struct heap_steering *steering, uint64_t now, uint64_t cost) {
    if (steering->uses_counter)
        set_clock(steering);
    set_interval(steering, now, cost);
}
