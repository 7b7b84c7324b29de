#include "inside/report.h"

#include "base/clock.h"
#include "inside/allocator.h"
#include "inside/channel.h"
#include "inside/rules.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    KNOWN_SETS = 1 << 15,
    KNOWN_WAYS = 4,
};

enum state {
    UNSTARTED,
    SILENT, /* also while starting */
    REPORTING,
};

/* The kernel zeroes this in a child, however it was forked. */
struct process {
    uint64_t known[KNOWN_SETS][KNOWN_WAYS]; /* keys of stacks that the recorder has */
    enum state state;
    uint64_t frames_sent;
    struct lane {
        uint32_t unloads;
        struct walked_stack stack;
        _Alignas(32) struct shortcut shortcuts[1 << SHORTCUT_BITS]; /* to known stacks */
    } lanes[HEAP_RINGS]; /* each belongs to whoever holds that ring */
};

_Thread_local struct thread_state this_thread;

static struct process *process;
static struct heap_channel *channel;
static uint32_t serial; /* in a child that has not started, still the parent's */
static uint32_t unloads;
static bool has_tried;

/* Every sanitizer has this. It brings its own allocator, and must not be called while it starts. */
extern void sanitizer_function(void) __asm__("__sanitizer_set_report_path") __attribute__((weak));

/* Without this, AddressSanitizer refuses to run unless it is the first library. */
EXPORTED const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void) {
    return "verify_asan_link_order=0";
}

static struct heap_record record_now(enum heap_record_kind kind, uint64_t address, uint64_t size) {
    if (this_thread.serial != serial) {
        this_thread.tid = (uint32_t)syscall(SYS_gettid);
        this_thread.serial = serial;
    }
    uint64_t now = clock_now();
    this_thread.last_time = now > this_thread.last_time ? now : this_thread.last_time + 1;
    return (struct heap_record){this_thread.last_time,      address,    size, 0, serial,
                                this_thread.tid & 0xffffff, kind & 0xff};
}

static bool take_pen(struct ring_writer *writer) {
    *writer = (struct ring_writer){channel, this_thread.ring};
    bool is_taken = ring_writer_acquire(writer, serial);
    this_thread.ring = writer->ring;
    return is_taken;
}

static bool send(enum heap_record_kind kind, uint64_t address, uint64_t size) {
    struct ring_writer writer;
    if (!take_pen(&writer))
        return false;
    struct heap_record record = record_now(kind, address, size);
    ring_writer_add(&writer, &record);
    ring_writer_publish(&writer);
    ring_writer_release(&writer);
    return true;
}

static void greet(void) {
    enum state unstarted = UNSTARTED;
    if (!__atomic_compare_exchange_n(&process->state, &unstarted, SILENT, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
        return;
    uint32_t parent = serial;
    serial = __atomic_add_fetch(&channel->last_serial, 1, __ATOMIC_RELAXED);
    if (serial && send(parent ? HEAP_FORKED : HEAP_STARTED, (uint64_t)getpid(), parent))
        __atomic_store_n(&process->state, REPORTING, __ATOMIC_RELEASE);
}

static void connect_once(void) {
    if (sanitizer_function || !environ || __atomic_exchange_n(&has_tried, true, __ATOMIC_ACQ_REL))
        return;
    channel = channel_connect();
    if (!channel)
        return;
    void *room = mmap(NULL, sizeof *process, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room != MAP_FAILED && madvise(room, sizeof *process, MADV_WIPEONFORK) == 0)
        __atomic_store_n(&process, room, __ATOMIC_RELEASE);
}

static __attribute__((noinline)) bool start(void) {
    if (sanitizer_function)
        return false;
    int saved = errno;
    if (!has_tried)
        connect_once();
    if (process)
        greet();
    errno = saved;
    return process && process->state == REPORTING;
}

static bool is_reporting(void) {
    const struct process *known = __atomic_load_n(&process, __ATOMIC_ACQUIRE);
    return (known && __atomic_load_n(&known->state, __ATOMIC_ACQUIRE) == REPORTING) || start();
}

/* A child that never allocates has its parent's blocks, once it has said that it reports. */
static void start_child(void) {
    start();
}

__attribute__((constructor)) static void start_program(void) {
    if (is_reporting())
        pthread_atfork(NULL, NULL, start_child);
}

/* The way that has the key, or else the one to put it in. */
static uint64_t *known_way(uint64_t key) {
    uint64_t *set = process->known[key % KNOWN_SETS];
    for (size_t way = 0; way < KNOWN_WAYS; way++) {
        uint64_t there = __atomic_load_n(&set[way], __ATOMIC_ACQUIRE);
        if (there == key || !there)
            return &set[way];
    }
    return &set[key / KNOWN_SETS % KNOWN_WAYS];
}

static bool is_known(uint64_t key) {
    return __atomic_load_n(known_way(key), __ATOMIC_ACQUIRE) == key;
}

static size_t count_known(const struct walked_frame *frames, size_t depth) {
    while (depth && !is_known(frames[depth - 1].key))
        depth--;
    return depth;
}

static uint64_t frames_sent(void) {
    return __atomic_load_n(&process->frames_sent, __ATOMIC_ACQUIRE);
}

static struct lane *lane_of(const struct ring_writer *writer) {
    struct lane *lane = &process->lanes[writer->ring];
    uint32_t now = __atomic_load_n(&unloads, __ATOMIC_RELAXED);
    if (lane->unloads == now)
        return lane;
    lane->stack.depth = 0;
    if (frames_sent() >= HEAP_FRAME_BUDGET)
        memset(lane->shortcuts, 0, sizeof lane->shortcuts);
    lane->unloads = now;
    return lane;
}

/* Frames count as known only once they are published. */
static void write_block(struct ring_writer *writer, const struct walked_stack *stack, size_t known,
                        struct heap_record block) {
    struct heap_record frame = block;
    frame.kind = HEAP_FRAME;
    for (size_t i = known; i < stack->depth; i++) {
        frame.address = stack->frames[i].at.pc;
        frame.stack = i ? stack->frames[i - 1].key : stack->end;
        ring_writer_add(writer, &frame);
    }
    block.stack = stack->frames[stack->depth - 1].key;
    ring_writer_add(writer, &block);
    ring_writer_publish(writer);
    if (known < stack->depth)
        __atomic_fetch_add(&process->frames_sent, stack->depth - known, __ATOMIC_SEQ_CST);
    for (size_t i = known; i < stack->depth; i++)
        __atomic_store_n(known_way(stack->frames[i].key), stack->frames[i].key, __ATOMIC_RELEASE);
}

static void write_by_shortcut(struct ring_writer *writer, const struct shortcut *shortcut,
                              struct heap_record block) {
    block.stack = shortcut->key;
    ring_writer_add(writer, &block);
    ring_writer_publish(writer);
}

/* `sent` is what frames_sent() was before the walk. */
static void write_walked(struct ring_writer *writer, const struct walked_stack *stack,
                         uint64_t sent, enum heap_record_kind kind, const void *start,
                         size_t size) {
    /* The stack's entry is seldom in a cache, so the clock is read while it comes. */
    __builtin_prefetch(process->known[stack->frames[stack->depth - 1].key % KNOWN_SETS]);
    struct heap_record record = record_now(kind, (uintptr_t)start, size);
    size_t known = count_known(stack->frames, stack->depth);
    /* A block must not seem older than frames of its stack that another thread has just sent. */
    if (frames_sent() != sent)
        record = record_now(kind, (uintptr_t)start, size);
    write_block(writer, stack, known, record);
}

void report_block(enum heap_record_kind kind, const void *start, size_t size,
                  struct caller caller) {
    struct ring_writer writer;
    this_thread.last_block = start;
    if (!is_reporting() || !take_pen(&writer))
        return;
    struct lane *lane = lane_of(&writer);
    uint64_t sent = frames_sent();
    struct shortcut *shortcut =
        sent < HEAP_FRAME_BUDGET ? NULL : &lane->shortcuts[shortcut_index(&caller)];
    if (shortcut && shortcut_fits(shortcut, &caller)) {
        write_by_shortcut(&writer, shortcut, record_now(kind, (uintptr_t)start, size));
    } else {
        if (shortcut)
            walk_innermost(&lane->stack, caller, shortcut);
        else
            walk(&lane->stack, caller);
        write_walked(&writer, &lane->stack, sent, kind, start, size);
    }
    ring_writer_release(&writer);
}

void report_end(enum heap_record_kind kind, const void *start, size_t size) {
    if (is_reporting())
        send(kind, (uintptr_t)start, size);
}

void report_forget_code(void) {
    if (!is_reporting())
        return;
    int saved = errno;
    rules_forget();
    __atomic_fetch_add(&unloads, 1, __ATOMIC_RELAXED);
    madvise(process->known, sizeof process->known, MADV_DONTNEED);
    errno = saved;
}
