/* Names the regions of a program for Scorch, the profiler. For C99 and C++, with nothing to link.
 *
 *     scorch_region_begin("request");
 *     handle(request);
 *     scorch_region_end();
 *
 * The calls do nothing unless Scorch started the program. They never wait, allocate or fail, keep
 * errno, and may be made from any thread and from signal handlers. A name is copied, up to 255
 * bytes.
 *
 * With SCORCH_DISABLE defined, and on other systems than Linux, they compile to nothing. For other
 * languages, this makes ordinary functions of them: cc -O2 -c -DSCORCH_API= -x c scorch.h */
#ifndef SCORCH_H
#define SCORCH_H

#if !defined(SCORCH_API) && defined(__GNUC__)
#define SCORCH_API static __inline__
#ifndef SCORCH_SHOW_WARNINGS
#pragma GCC system_header
#endif
#elif !defined(SCORCH_API)
#define SCORCH_API static inline
#endif

#if defined(__linux__) && defined(__GNUC__) && !defined(SCORCH_DISABLE) &&                         \
    (defined(__x86_64__) || defined(__i386__) || defined(__aarch64__) ||                           \
     (defined(__arm__) && __ARM_ARCH >= 7))
#define SCORCH_ENABLED_
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

#ifndef SCORCH_LAYOUT_ONLY
/* Regions nest, and belong to the calling thread. */
SCORCH_API void scorch_region_begin(const char *name);
SCORCH_API void scorch_region_end(void);
/* A moment to show on the timeline. */
SCORCH_API void scorch_mark(const char *name);
/* For the whole recording, as `scorch control` does. */
SCORCH_API void scorch_pause(void);
SCORCH_API void scorch_resume(void);
#endif

/* ------------------------------------------------------------------------------------------------
 * All below is private. Programs outlive releases of Scorch, so a change to this layout needs a new
 * number in SCORCH_CHANNEL_NAME_ and in the names of the two variables. */
#if defined(SCORCH_ENABLED_) || defined(SCORCH_LAYOUT_ONLY)

/* The variable holds the path of a file in memory. Its name is this, and then the recorder's pid
 * namespace, in which alone a thread's number means the same to both sides. */
#define SCORCH_CHANNEL_VARIABLE_ "SCORCH_MARKERS"
#define SCORCH_CHANNEL_NAME_ "scorch-markers-1 "

enum {
    SCORCH_BLOCKS_ = 8192,
    SCORCH_BLOCK_WORDS_ = 512,
    SCORCH_PAYLOAD_WORDS_ = 32,
    SCORCH_NAME_LIMIT_ = 8 * SCORCH_PAYLOAD_WORDS_ - 1,
    SCORCH_KIND_BITS_ = 4,
    SCORCH_TIME_SHIFT_ = 16,
    SCORCH_TID_MASK_ = 0x3fffffff,
    SCORCH_PID_SLOTS_ = 256,
    SCORCH_CONNECTION_LIMIT_ = 256
};

/* A block is all zeros until a thread takes it. Its first word is then that thread's tid, and the
 * others are entries. An entry is one word: the time, an argument of 12 bits, and one of these. */
enum scorch_entry_ {
    SCORCH_BEGIN_ = 1, /* the argument is the position in this block of a SCORCH_NAME_ */
    SCORCH_MARK_,      /* likewise */
    SCORCH_END_,
    SCORCH_PAUSE_,
    SCORCH_RESUME_,
    SCORCH_SEAL_, /* the thread has left this block */
    /* From here on, the argument is the number of words that follow. */
    SCORCH_NAME_,
    SCORCH_LOSS_,   /* how many regions ended unseen, and below that how many began and are open */
    SCORCH_MESSAGE_ /* of Scorch's library for Intel's APIs */
};

struct scorch_channel_ {
    uint32_t recorder; /* its tid, which the kernel clears if it dies */
    uint32_t uses_tsc; /* times are those of x86's counter, and not of CLOCK_MONOTONIC */
    uint32_t connections, refusals;
    uint32_t fresh;          /* blocks from here on were never used */
    uint32_t taken, offered; /* positions in `used_again`, which the recorder fills */
    uint32_t dropped;        /* regions and marks */
    uint64_t lost_steering;  /* the last entry to pause or resume for which there was no room */
    uint64_t unused[3];
    uint64_t connections_by_pid[SCORCH_PID_SLOTS_]; /* a pid, and below it a count */
    uint16_t used_again[SCORCH_BLOCKS_];
    uint64_t blocks[SCORCH_BLOCKS_][SCORCH_BLOCK_WORDS_];
};
#endif

#if defined(SCORCH_ENABLED_) && !defined(SCORCH_LAYOUT_ONLY)

#define SCORCH_INLINE_ static __inline__ __attribute__((no_sanitize_thread))
#define SCORCH_APART_ static __attribute__((no_sanitize_thread, noinline, unused))
#define SCORCH_LOAD_(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define SCORCH_STORE_(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)
#define SCORCH_COUNT_(variable) __atomic_add_fetch(&(variable), 1, __ATOMIC_RELAXED)
#define SCORCH_SWAP_(variable, old, value)                                                         \
    __atomic_compare_exchange_n(&(variable), &(old), value, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)

struct scorch_process_ {
    struct scorch_channel_ *channel; /* NULL without a recorder */
    uint32_t *generation;            /* in a page that a forked child finds zeroed */
    uint32_t generations, uses_tsc, has_tried;
};

struct scorch_thread_ {
    uint64_t *block;
    uint64_t last_time;
    uint32_t room; /* words that are left in the block */
    uint32_t generation;
    uint32_t lost_ends, lost_begins;
    uint16_t names[16]; /* positions in the block, by a hash of the name's address */
    volatile uint32_t is_busy;
};

__attribute__((weak)) struct scorch_process_ scorch_process_1_;
__attribute__((weak)) __thread struct scorch_thread_ scorch_thread_1_;

/* By other names, since a strict -std= hides them. */
extern long scorch_syscall_(long number, ...) __asm__("syscall");
extern int scorch_clock_(int clock, long time[2]) __asm__("clock_gettime");
static int scorch_thread_clock_(pthread_t thread, int *clock)
    __attribute__((weakref("pthread_getcpuclockid"), unused));

SCORCH_INLINE_ void *scorch_map_(long size, long flags, long fd) {
#ifdef SYS_mmap2
    long start = scorch_syscall_(SYS_mmap2, 0L, size, 3L /* read, write */, flags, fd, 0L);
#else
    long start = scorch_syscall_(SYS_mmap, 0L, size, 3L /* read, write */, flags, fd, 0L);
#endif
    return start == -1 ? NULL : (void *)start;
}

/* Once the recorder is gone, the path may lead to any file of another process. */
SCORCH_INLINE_ struct scorch_channel_ *scorch_map_channel_(const char *path) {
    const long here = -100, read_write_close_on_exec = 02000002, shared = 1;
    char wanted[96] = "/memfd:" SCORCH_CHANNEL_NAME_, found[96] = "";
    scorch_syscall_(SYS_readlinkat, here, "/proc/self/ns/pid", wanted + strlen(wanted), 32L);
    scorch_syscall_(SYS_readlinkat, here, path, found, 95L);
    long fd = strncmp(found, wanted, strlen(wanted)) == 0
                  ? scorch_syscall_(SYS_openat, here, path, read_write_close_on_exec)
                  : -1;
    if (fd < 0)
        return NULL;
    void *channel = scorch_map_(sizeof(struct scorch_channel_), shared, fd);
    scorch_syscall_(SYS_close, fd);
    return (struct scorch_channel_ *)channel;
}

/* A plugin maps the channel each time that it is loaded, and cannot tell when to let go of it. */
SCORCH_INLINE_ int scorch_may_connect_(struct scorch_channel_ *channel) {
    uint64_t pid = (uint64_t)scorch_syscall_(SYS_getpid);
    uint64_t *slot = &channel->connections_by_pid[pid % SCORCH_PID_SLOTS_];
    uint64_t seen = SCORCH_LOAD_(*slot), next = (seen >> 32 == pid ? seen : pid << 32) + 1;
    SCORCH_STORE_(*slot, next);
    return (uint32_t)next <= SCORCH_CONNECTION_LIMIT_;
}

/* Before main, so before the program can give up its rights or forbid itself system calls. */
static __attribute__((constructor(101), used)) void scorch_connect_(void) {
    const long page = 4096, private_anonymous = 0x22, do_not_dump = 16, wipe_on_fork = 18;
    struct scorch_process_ *process = &scorch_process_1_;
    const char *path = process->has_tried ? NULL : getenv(SCORCH_CHANNEL_VARIABLE_);
    process->has_tried = 1;
    int saved_errno = errno;
    struct scorch_channel_ *channel =
        path && !getauxval(AT_SECURE) ? scorch_map_channel_(path) : NULL;
    if (channel && scorch_may_connect_(channel))
        process->generation = (uint32_t *)scorch_map_(page, private_anonymous, -1);
    if (channel && process->generation &&
        scorch_syscall_(SYS_madvise, process->generation, page, wipe_on_fork) == 0) {
        scorch_syscall_(SYS_madvise, channel, sizeof *channel, do_not_dump);
        process->uses_tsc = channel->uses_tsc;
        SCORCH_COUNT_(channel->connections);
        SCORCH_STORE_(process->channel, channel);
    } else if (channel) {
        SCORCH_COUNT_(channel->refusals);
        scorch_syscall_(SYS_munmap, channel, sizeof *channel);
    }
    errno = saved_errno;
}

SCORCH_INLINE_ uint64_t scorch_now_(void) {
    long now[2] = {0, 0};
#if defined(__x86_64__) || defined(__i386__)
    if (scorch_process_1_.uses_tsc)
        return __builtin_ia32_rdtsc();
#endif
    scorch_clock_(1 /* CLOCK_MONOTONIC */, now);
    return (uint64_t)now[0] * 1000000000 + (uint64_t)now[1];
}

/* The id of a thread's clock is made of its tid, which the C library knows without a system call.
 */
SCORCH_INLINE_ uint32_t scorch_tid_(void) {
    int clock = 0;
    return scorch_thread_clock_ && scorch_thread_clock_(pthread_self(), &clock) == 0
               ? ~(uint32_t)clock >> 3
               : (uint32_t)scorch_syscall_(SYS_gettid);
}

/* Makes an entry visible, with the `words` after it. A thread's times always rise, which keeps its
 * blocks in order. */
SCORCH_INLINE_ void scorch_publish_(struct scorch_thread_ *thread, unsigned kind, unsigned argument,
                                    unsigned words, uint64_t time) {
    thread->last_time = time > thread->last_time ? time : thread->last_time + 1;
    SCORCH_STORE_(thread->block[SCORCH_BLOCK_WORDS_ - thread->room],
                  thread->last_time << SCORCH_TIME_SHIFT_ | argument << SCORCH_KIND_BITS_ | kind);
    thread->room -= 1 + words;
}

SCORCH_INLINE_ uint64_t *scorch_payload_(struct scorch_thread_ *thread) {
    return &thread->block[SCORCH_BLOCK_WORDS_ - thread->room + 1];
}

/* A block costs memory once it is used, so a fresh one is the last resort. */
SCORCH_INLINE_ uint64_t *scorch_take_block_(struct scorch_channel_ *channel) {
    for (uint32_t at = SCORCH_LOAD_(channel->taken); at != SCORCH_LOAD_(channel->offered);) {
        uint16_t block = SCORCH_LOAD_(channel->used_again[at % SCORCH_BLOCKS_]);
        if (SCORCH_SWAP_(channel->taken, at, at + 1))
            return channel->blocks[block % SCORCH_BLOCKS_];
    }
    for (uint32_t block = SCORCH_LOAD_(channel->fresh); block < SCORCH_BLOCKS_;)
        if (SCORCH_SWAP_(channel->fresh, block, block + 1))
            return channel->blocks[block];
    return NULL;
}

SCORCH_APART_ int scorch_change_block_(struct scorch_channel_ *channel,
                                       struct scorch_thread_ *thread) {
    struct scorch_process_ *process = &scorch_process_1_;
    uint32_t generation = SCORCH_LOAD_(*process->generation);
    if (!generation)
        SCORCH_SWAP_(*process->generation, generation, SCORCH_COUNT_(process->generations));
    if (thread->generation != SCORCH_LOAD_(*process->generation))
        thread->lost_ends = thread->lost_begins = 0; /* any block is its parent's */
    else if (thread->block)
        scorch_publish_(thread, SCORCH_SEAL_, 0, 0, 0);
    thread->generation = SCORCH_LOAD_(*process->generation);
    thread->block = NULL;
    thread->room = 0;
    if (!(SCORCH_LOAD_(channel->recorder) & SCORCH_TID_MASK_))
        SCORCH_STORE_(process->channel, (struct scorch_channel_ *)NULL);
    else
        thread->block = scorch_take_block_(channel);
    if (!thread->block)
        return 0;
    SCORCH_STORE_(thread->block[0], (uint64_t)scorch_tid_());
    thread->room = SCORCH_BLOCK_WORDS_ - 1;
    memset(thread->names, 0, sizeof thread->names);
    if (thread->lost_ends || thread->lost_begins) {
        *scorch_payload_(thread) = (uint64_t)thread->lost_ends << 32 | thread->lost_begins;
        scorch_publish_(thread, SCORCH_LOSS_, 1, 1, scorch_now_());
        thread->lost_ends = thread->lost_begins = 0;
    }
    return 1;
}

/* Whether there is room for a name, an entry that uses it, and a seal. */
SCORCH_INLINE_ int scorch_make_room_(struct scorch_channel_ *channel,
                                     struct scorch_thread_ *thread) {
    return (thread->room >= SCORCH_PAYLOAD_WORDS_ + 3 &&
            thread->generation == SCORCH_LOAD_(*scorch_process_1_.generation)) ||
           scorch_change_block_(channel, thread);
}

/* The position of the name in the thread's block. It is copied there unless it already is. */
SCORCH_INLINE_ unsigned scorch_spell_(struct scorch_thread_ *thread, const char *name) {
    uint16_t *known = &thread->names[(uint32_t)(uintptr_t)name * 0x9e3779b1U >> 28];
    if (*known && strncmp(name, (const char *)&thread->block[*known + 1], SCORCH_NAME_LIMIT_) == 0)
        return *known;
    char *copy = (char *)scorch_payload_(thread);
    unsigned length = 0;
    for (; length < SCORCH_NAME_LIMIT_ && name[length]; length++)
        copy[length] = name[length];
    *known = (uint16_t)(SCORCH_BLOCK_WORDS_ - thread->room);
    scorch_publish_(thread, SCORCH_NAME_, length / 8 + 1, length / 8 + 1, scorch_now_());
    return *known;
}

SCORCH_APART_ void scorch_lose_(struct scorch_channel_ *channel, struct scorch_thread_ *thread,
                                unsigned kind) {
    if (kind == SCORCH_BEGIN_ || kind == SCORCH_MARK_)
        SCORCH_COUNT_(channel->dropped);
    if (kind == SCORCH_PAUSE_ || kind == SCORCH_RESUME_)
        SCORCH_STORE_(channel->lost_steering, scorch_now_() << SCORCH_TIME_SHIFT_ | kind);
    if (thread && kind == SCORCH_BEGIN_)
        thread->lost_begins++;
    else if (thread && kind == SCORCH_END_ && thread->lost_begins)
        thread->lost_begins--;
    else if (thread && kind == SCORCH_END_)
        thread->lost_ends++;
}

/* NULL in a signal handler that has interrupted one of these calls. */
SCORCH_INLINE_ struct scorch_thread_ *scorch_enter_(void) {
    struct scorch_thread_ *thread = &scorch_thread_1_;
    if (thread->is_busy)
        return NULL;
    thread->is_busy = 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return thread;
}

SCORCH_INLINE_ void scorch_leave_(struct scorch_thread_ *thread) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (thread)
        thread->is_busy = 0;
}

SCORCH_APART_ void scorch_put_(struct scorch_channel_ *channel, unsigned kind, const char *name) {
    struct scorch_thread_ *thread = scorch_enter_();
    if (thread && scorch_make_room_(channel, thread)) {
        unsigned position = kind <= SCORCH_MARK_ ? scorch_spell_(thread, name ? name : "") : 0;
        scorch_publish_(thread, kind, position, 0, scorch_now_());
    } else {
        scorch_lose_(channel, thread, kind);
    }
    scorch_leave_(thread);
}

#define SCORCH_TELL_(kind, name)                                                                   \
    struct scorch_channel_ *channel =                                                              \
        __atomic_load_n(&scorch_process_1_.channel, __ATOMIC_RELAXED);                             \
    if (__builtin_expect(channel != NULL, 0))                                                      \
    scorch_put_(channel, kind, name)
#else
#define SCORCH_TELL_(kind, name) (void)(name)
#endif

#ifndef SCORCH_LAYOUT_ONLY
SCORCH_API void scorch_region_begin(const char *name) {
    SCORCH_TELL_(SCORCH_BEGIN_, name);
}

SCORCH_API void scorch_region_end(void) {
    SCORCH_TELL_(SCORCH_END_, "");
}

SCORCH_API void scorch_mark(const char *name) {
    SCORCH_TELL_(SCORCH_MARK_, name);
}

SCORCH_API void scorch_pause(void) {
    SCORCH_TELL_(SCORCH_PAUSE_, "");
}

SCORCH_API void scorch_resume(void) {
    SCORCH_TELL_(SCORCH_RESUME_, "");
}
#endif

#ifdef __cplusplus
}
#endif

#endif
