#include "inside/report.h"

#include "base/clock.h"
#include "inside/channel.h"
#include "inside/python.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))
/* A clock that is calibrated over a short time is right only for a short time. */
#define CLOCK_LIFE_TICKS (UINT64_C(1) << 27)

enum {
    KNOWN_SETS = 1 << 15,
    KNOWN_WAYS = 4,
    RECENT_MIXED_STACKS = 128,
    LARGEST_PAGE = 64 << 10,
    LARGEST_POOLED_OBJECT = 512, /* of Python's; it calls malloc for those only if it is told to */
    BYTES_BETWEEN_LOOKS = 16 << 10, /* of a thread, at whether a pause is over */
};

enum state {
    UNSTARTED,
    SILENT, /* also while starting */
    REPORTING,
};

/* Belongs to whoever holds the ring of the same number. */
struct lane {
    struct walked_stack native;
    struct python_stack python;
    /* Stacks with both kinds of frame that the recorder has, by a digest that is quick to make. */
    struct mixed_stack {
        uint64_t digest, key;
    } recent[RECENT_MIXED_STACKS];
};

struct process {
    /* The kernel zeroes these in a child, however it was forked. */
    enum state state;
    _Alignas(128) uint64_t last_time;

    _Alignas(LARGEST_PAGE) uint64_t known[KNOWN_SETS][KNOWN_WAYS]; /* stacks that were reported */
    struct marks marks;
    struct lane lanes[];
};

static const uint8_t every_block = 1, no_block = 0;

_Thread_local struct thread_state this_thread;
struct free_filter free_filter = {.counts = &every_block};

static struct connection connection;
static struct process *process;
static uint32_t serial; /* in a child that has not started, still the parent's */
static uint32_t unloads;
static bool has_tried, has_no_recorder, has_no_clock, is_python;

/* Every sanitizer has this. It brings its own allocator, and must not be called while it starts. */
extern void sanitizer_function(void) __asm__("__sanitizer_set_report_path") __attribute__((weak));
extern char is_single_threaded __asm__("__libc_single_threaded") __attribute__((weak));

/* Without this, AddressSanitizer refuses to run unless it is the first library. */
EXPORTED const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void) {
    return "verify_asan_link_order=0";
}

/* The recorder finds the section by these, which the linker defines only if they are used. */
extern EXPORTED const char forwarding_start[] __asm__("__start_scorch_forwarding");
extern EXPORTED const char forwarding_stop[] __asm__("__stop_scorch_forwarding");
EXPORTED const char *const scorch_forwarding_bounds[] = {forwarding_start, forwarding_stop};

/* 0 where the clock is forbidden. */
static NOINLINE uint64_t true_time(void) {
    return __atomic_load_n(&has_no_clock, __ATOMIC_RELAXED) ? 0 : clock_now();
}

/* The same within a microsecond, at less than half the cost. */
static ALWAYS_INLINE uint64_t quick_time(void) {
#ifdef __x86_64__
    const volatile struct heap_clock *clock = &connection.channel->clock;
    uint64_t version = clock->version, tick_length = clock->tick_length;
    if (tick_length && !__atomic_load_n(&has_no_clock, __ATOMIC_RELAXED)) {
        uint64_t ticks = __builtin_ia32_rdtsc() - clock->ticks;
        uint64_t time = clock->time + (ticks * tick_length >> 32);
        if (LIKELY(ticks < CLOCK_LIFE_TICKS && clock->version == (version & ~UINT64_C(1))))
            return time;
    }
#endif
    return true_time();
}

/* See probes/heap/channel.h. */
static ALWAYS_INLINE uint64_t next_time(uint64_t least) {
    uint64_t now = __atomic_load_n(&connection.channel->now, __ATOMIC_ACQUIRE);
    uint64_t last = __atomic_load_n(&process->last_time, __ATOMIC_RELAXED), next;
    least = least > now ? least : now;
    if (&is_single_threaded && is_single_threaded)
        return process->last_time = last < least ? least : last + 1;
    do
        next = last < least ? least : last + 1;
    while (!__atomic_compare_exchange_n(&process->last_time, &last, next, true, __ATOMIC_ACQ_REL,
                                        __ATOMIC_RELAXED));
    return next;
}

/* The id of a thread's CPU clock is made of its tid, which the C library remembers. */
static uint32_t own_tid(void) {
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(uint32_t)clock >> 3;
}

/* A thread's first record must come after the kernel's record of its birth. */
static NOINLINE void begin_thread(void) {
    this_thread.tid = own_tid();
    this_thread.serial = serial;
    this_thread.may_lease = this_thread.has_lease = false; /* a child has its parent's state */
    this_thread.sampler.random = hash_u64(next_time(true_time()) + this_thread.tid);
    if (!this_thread.stack.high)
        this_thread.stack = thread_stack_find((uintptr_t)__builtin_frame_address(0));
}

static ALWAYS_INLINE struct heap_record record_now(enum heap_record_kind kind, uint64_t address,
                                                   uint64_t amount) {
    const struct heap_channel *channel = connection.channel;
    return (struct heap_record){
        .time = next_time(channel->serves_accesses || !channel->is_exact ? quick_time() : 0),
        .address = address,
        .amount = amount,
        .serial = serial,
        .tid = this_thread.tid & 0xffffff,
        .kind = kind & 0xff,
    };
}

static ALWAYS_INLINE struct ring_writer writer_of(uint32_t index) {
    struct heap_channel *channel = connection.channel;
    return (struct ring_writer){.ring = &channel->rings[index],
                                .records = channel->records[index],
                                .index = index,
                                .head = channel->rings[index].head};
}

static ALWAYS_INLINE void end_writing(void) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    this_thread.writing--;
}

static ALWAYS_INLINE bool take_ring(struct ring_writer *writer, uint32_t records) {
    bool is_outermost = !this_thread.writing++;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    uint32_t index = this_thread.ring;
    if (is_outermost && this_thread.has_lease) {
        *writer = writer_of(index);
        if (LIKELY(ring_has_room(writer->ring, records)))
            return true;
        this_thread.has_lease = false;
        ring_writer_release(writer);
    } else if (LIKELY(ring_writer_try(writer, connection.channel, index, serial, records))) {
        return true;
    }
    if (!ring_take_another(&connection, &index, serial, records)) {
        end_writing();
        return false;
    }
    if (is_outermost)
        this_thread.ring = index;
    *writer = writer_of(index);
    return true;
}

/* Only a process's first thread may keep its ring, so the end of the process frees it. */
static ALWAYS_INLINE void leave_ring(const struct ring_writer *writer) {
    if (this_thread.may_lease && this_thread.writing == 1 && writer->index >= LEAST_RINGS)
        this_thread.has_lease = true;
    else
        ring_writer_release(writer);
    end_writing();
}

static ALWAYS_INLINE bool send(enum heap_record_kind kind, uint64_t address, uint64_t size) {
    struct ring_writer writer;
    if (!take_ring(&writer, 1))
        return false;
    ring_writer_add(&writer, record_now(kind, address, size));
    ring_writer_publish(&writer);
    leave_ring(&writer);
    return true;
}

/* A process begins with one thread, whose id is its pid. */
static void greet(void) {
    enum state unstarted = UNSTARTED;
    if (!__atomic_compare_exchange_n(&process->state, &unstarted, SILENT, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
        return;
    uint32_t parent = serial;
    serial = __atomic_add_fetch(&connection.channel->last_serial, 1, __ATOMIC_RELAXED);
    sampler_skip(&this_thread.sampler, 0);
    begin_thread();
    /* A child that is not seen to be one would write to the same ring. */
    uint32_t nobody = 0;
    this_thread.may_lease =
        connection.channel->is_exact && connection.may_call_kernel &&
        __atomic_compare_exchange_n(&connection.channel->lessees[serial % HEAP_LEASES], &nobody,
                                    serial, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    if (serial && send(parent ? HEAP_FORKED : HEAP_STARTED, this_thread.tid, parent))
        __atomic_store_n(&process->state, REPORTING, __ATOMIC_RELEASE);
}

/* From now on, malloc and free only pass their calls on. */
static void step_aside(void) {
    __atomic_store_n(&has_no_recorder, true, __ATOMIC_RELAXED);
    if (!__atomic_load_n(&next_allocator.is_ready, __ATOMIC_ACQUIRE))
        return;
    sampler_skip(&this_thread.sampler, SIZE_MAX);
    /* Marks go as their blocks are freed. Another thread may be reading them. */
    if (!free_filter.mask)
        __atomic_store_n(&free_filter.counts, &no_block, __ATOMIC_RELEASE);
}

static void connect_once(void) {
    if (!environ || __atomic_exchange_n(&has_tried, true, __ATOMIC_ACQ_REL))
        return;
    this_thread.depth++;
    has_no_recorder =
        !channel_connect(&connection, sizeof *process + LARGEST_PAGE, sizeof *process->lanes);
    this_thread.depth--;
    if (has_no_recorder)
        return;
    struct process *room = (struct process *)(((uintptr_t)connection.room + LARGEST_PAGE - 1) &
                                              -(uintptr_t)LARGEST_PAGE);
    thread_stacks_prepare();
    if (connection.may_call_kernel)
        madvise(room, LARGEST_PAGE, MADV_WIPEONFORK);
    else
        report_sandbox(false);
    if (!connection.channel->is_exact && allocator_is_ready()) {
        free_filter.counts = room->marks.counts;
        __atomic_store_n(&free_filter.mask, MARK_COUNTS - 1, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&process, room, __ATOMIC_RELEASE);
}

/* For all but the usual case of current_state. */
static NOINLINE enum heap_state find_state(void) {
    if (!has_tried && !sanitizer_function) {
        int saved = errno;
        connect_once();
        errno = saved;
    }
    if (has_no_recorder || sanitizer_function ||
        (process && channel_state(connection.channel) == HEAP_ENDED)) {
        step_aside();
        return HEAP_ENDED;
    }
    if (process)
        greet();
    if (!process || __atomic_load_n(&process->state, __ATOMIC_ACQUIRE) != REPORTING)
        return HEAP_ENDED;
    if (this_thread.serial != serial)
        begin_thread();
    return channel_state(connection.channel);
}

static ALWAYS_INLINE enum heap_state current_state(void) {
    const struct process *known = __atomic_load_n(&process, __ATOMIC_ACQUIRE);
    if (LIKELY(known && __atomic_load_n(&known->state, __ATOMIC_ACQUIRE) == REPORTING &&
               this_thread.serial == serial)) {
        enum heap_state state = channel_state(connection.channel);
        if (LIKELY(state != HEAP_ENDED))
            return state;
    }
    return find_state();
}

/* A child that never allocates has its parent's blocks, once it has said that it reports. */
static void start_child(void) {
    process->state = UNSTARTED;
    current_state();
}

static void check_malloc_is_ours(void) {
    Dl_info info;
    void *first = dlsym(RTLD_DEFAULT, "malloc"), *symbol = NULL;
    /* A program that takes the function's address has a stub for it, which is undefined. */
    if (loaded_code_start((uintptr_t)first) != loaded_code_start((uintptr_t)start_child) &&
        dladdr1(first, &info, &symbol, RTLD_DL_SYMENT) && symbol &&
        ((const ElfW(Sym) *)symbol)->st_shndx != SHN_UNDEF)
        report_event(HEAP_OTHER_MALLOC, first, 0);
}

__attribute__((constructor)) static void start_program(void) {
    if (current_state() == HEAP_ENDED)
        return;
    this_thread.depth++;
    pthread_atfork(NULL, NULL, start_child);
    check_malloc_is_ours();
    is_python = connection.channel->wants_python_frames && python_prepare();
    this_thread.depth--;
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

static ALWAYS_INLINE bool is_known(uint64_t key) {
    return __atomic_load_n(known_way(key), __ATOMIC_ACQUIRE) == key;
}

/* How many of its frames, from the root, the recorder has. */
static ALWAYS_INLINE size_t count_known(const struct walked_stack *stack) {
    size_t depth = stack->depth;
    while (depth > stack->known_depth && !is_known(stack->frames[depth - 1].key))
        depth--;
    return depth;
}

static ALWAYS_INLINE struct walked_stack *walk_in_lane(uint32_t lane, const struct caller *caller) {
    struct walked_stack *stack = &process->lanes[lane].native;
    uint64_t salt = (uint64_t)__atomic_load_n(&unloads, __ATOMIC_RELAXED) << 32 | serial;
    if (stack->salt != salt) {
        stack->salt = salt;
        stack->depth = 0;
    }
    bool is_short = connection.channel->shortened[serial % HEAP_BUCKETS] == serial;
    walk(stack, caller, thread_stack_limit(this_thread.stack, caller->sp),
         is_short ? HEAP_SHORT_DEPTH : HEAP_DEPTH_LIMIT);
    return stack;
}

/* The recorder must know the code that they are in, so they have the true time. They count as known
 * only once they are published. */
static void write_frames(struct ring_writer *writer, struct walked_stack *stack) {
    next_time(true_time());
    struct heap_record record = record_now(HEAP_FRAME, 0, 0);
    for (size_t i = stack->known_depth; i < stack->depth; i++) {
        record.address = stack->frames[i].at.pc;
        record.stack = i ? stack->frames[i - 1].key : walked_root_key(stack);
        ring_writer_add(writer, record);
    }
    ring_writer_publish(writer);
    for (; stack->known_depth < stack->depth; stack->known_depth++) {
        uint64_t key = stack->frames[stack->known_depth].key;
        __atomic_store_n(known_way(key), key, __ATOMIC_RELEASE);
    }
}

/* The recorder's own unwinder gets further than ours: through generated code, signal handlers and
 * code without tables. */
static ALWAYS_INLINE bool needs_copy(const struct walked_stack *stack,
                                     const struct caller *caller) {
    return (stack->end == STACK_NO_TABLES || stack->end == STACK_BAD_TABLES) && caller->sp;
}

/* Where a copy begins, and how long it is. */
static size_t plan_copy(const struct caller *caller, struct heap_registers *registers) {
    *registers = (struct heap_registers){.pc = caller->pc, .sp = caller->sp, .fp = caller->fp};
#ifdef __x86_64__
    /* An unwinder starts from an instruction that is about to run, not from a return address. */
    registers->pc = (uintptr_t)report_allocation;
    registers->sp -= sizeof caller->pc;
#endif
    size_t size = thread_stack_limit(this_thread.stack, caller->sp) - (uintptr_t)registers->sp;
    size_t most = HEAP_PAYLOAD_LIMIT - sizeof *registers;
    registers->goes_on = size > most                                       ? STACK_TOO_DEEP
                         : thread_stack_has(this_thread.stack, caller->sp) ? STACK_WHOLE
                                                                           : STACK_ELSEWHERE;
    return size < most ? size : most;
}

/* Writes what the recorder lacks of the stack, if there is room for that and a block. If not, it
 * returns how many records that would take. */
static NOINLINE uint32_t write_stack(struct ring_writer *writer, struct walked_stack *stack,
                                     const struct caller *caller) {
    struct heap_registers registers;
    size_t size = plan_copy(caller, &registers);
    uint32_t payload = heap_payload_records(sizeof registers + size);
    uint32_t records =
        1 +
        (needs_copy(stack, caller) ? 1 + payload : (uint32_t)(stack->depth - stack->known_depth));
    if (!ring_has_room(writer->ring, records))
        return records;
    if (!needs_copy(stack, caller)) {
        write_frames(writer, stack);
        return 0;
    }
    next_time(true_time());
    ring_writer_add(writer, record_now(HEAP_STACK_COPY, 0, sizeof registers + size));
    ring_writer_put(writer, 0, &registers, sizeof registers);
    ring_writer_put(writer, sizeof registers, (const void *)(uintptr_t)registers.sp, size);
    writer->head += payload;
    return 0;
}

/* Sends one frame on top of the stack `caller`, unless it is known. `frame` is NULL for a native
 * one. Returns as write_stack does. */
static uint32_t write_mixed_frame(struct ring_writer *writer, struct python_stack *python,
                                  const struct python_frame *frame, uint64_t address,
                                  uint64_t caller) {
    uint64_t key = heap_stack_key(caller, address);
    if (is_known(key))
        return 0;
    size_t size = frame ? python_stack_describe(python, frame) : 0;
    uint32_t records = 2 + heap_payload_records(size);
    if (!ring_has_room(writer->ring, records))
        return records;
    next_time(true_time());
    struct heap_record record = record_now(frame ? HEAP_PYTHON_FRAME : HEAP_FRAME, address, size);
    record.stack = caller;
    ring_writer_add(writer, record);
    ring_writer_put(writer, 0, &python->place, size);
    writer->head += heap_payload_records(size);
    ring_writer_publish(writer);
    __atomic_store_n(known_way(key), key, __ATOMIC_RELEASE);
    return 0;
}

/* Gives the key of the stack with both kinds of frame. With a `writer`, it also writes what the
 * recorder lacks of it, for as long as there is room, and returns as write_stack does. */
static uint32_t follow_mixed_stack(struct lane *lane, struct ring_writer *writer, uint64_t *key) {
    const struct walked_stack *native = &lane->native;
    struct python_stack *python = &lane->python;
    *key = walked_root_key(native);
    *key = python->is_cut ? (*key & ~(uint64_t)UINT8_MAX) | STACK_SHORTENED : *key;
    /* Up to the first Python frame, the walk has worked out the same keys. */
    size_t next = writer || python->is_cut ? 0 : python->frames[python->depth - 1].callee;
    *key = next ? native->frames[next - 1].key : *key;
    for (size_t left = python->depth; next < native->depth;) {
        const struct placed_frame *placed =
            left && python->frames[left - 1].callee <= next ? &python->frames[--left] : NULL;
        uint64_t address = placed ? placed->identity : native->frames[next++].at.pc;
        uint32_t records = writer ? write_mixed_frame(writer, python,
                                                      placed ? &placed->frame : NULL, address, *key)
                                  : 0;
        if (records)
            return records;
        *key = heap_stack_key(*key, address);
    }
    return 0;
}

/* Where accesses are served, every block is reported, and a small one is wanted for what it is, not
 * for who made it. */
static ALWAYS_INLINE bool wants_python_frames(uint64_t amount) {
    return is_python && (!connection.channel->serves_accesses ||
                         heap_amount_size(amount) > LARGEST_POOLED_OBJECT);
}

/* False if the thread runs no Python. Otherwise `*records` is as write_stack returns it. */
static NOINLINE bool write_python_stack(struct ring_writer *writer, uint64_t *key,
                                        uint32_t *records) {
    struct lane *lane = &process->lanes[writer->index];
    const struct heap_channel *channel = connection.channel;
    size_t room = HEAP_DEPTH_LIMIT - lane->native.depth;
    size_t most = channel->shortened[serial % HEAP_BUCKETS] == serial ? HEAP_SHORT_DEPTH
                  : room < PYTHON_DEPTH_LIMIT                         ? room
                                                                      : PYTHON_DEPTH_LIMIT;
    if (!python_stack_walk(&lane->python, &lane->native, most))
        return false;
    uint64_t digest = lane->native.frames[lane->native.depth - 1].key ^ lane->python.is_cut;
    for (size_t i = 0; i < lane->python.depth; i++)
        digest =
            heap_stack_key(digest, lane->python.frames[i].identity + lane->python.frames[i].callee);
    struct mixed_stack *recent = &lane->recent[(digest >> 32) % RECENT_MIXED_STACKS];
    if (recent->digest == digest) {
        *key = recent->key;
        *records = 0;
        return true;
    }
    follow_mixed_stack(lane, NULL, key);
    *records = is_known(*key) ? 0 : follow_mixed_stack(lane, writer, key);
    if (!*records)
        *recent = (struct mixed_stack){.digest = digest, .key = *key};
    return true;
}

static ALWAYS_INLINE void send_block(enum heap_record_kind kind, const void *start, uint64_t amount,
                                     const struct caller *caller) {
    struct ring_writer writer;
    for (uint32_t records = 1; records && take_ring(&writer, records);) {
        struct walked_stack *stack = walk_in_lane(writer.index, caller);
        bool is_copied = needs_copy(stack, caller);
        uint64_t key = is_copied ? HEAP_COPIED_STACK : stack->frames[stack->depth - 1].key;
        if (LIKELY(!wants_python_frames(amount)) || !write_python_stack(&writer, &key, &records)) {
            stack->known_depth = count_known(stack);
            records = is_copied || stack->known_depth < stack->depth
                          ? write_stack(&writer, stack, caller)
                          : 0;
        }
        if (LIKELY(!records)) {
            struct heap_record record = record_now(kind, (uintptr_t)start, amount);
            record.stack = key;
            ring_writer_add(&writer, record);
            ring_writer_publish(&writer);
        }
        leave_ring(&writer);
    }
}

/* Whether a block is reported although the recording is paused. */
static ALWAYS_INLINE bool outlasts_pause(const void *block, size_t size) {
    const struct heap_channel *channel = connection.channel;
    if (channel->serves_accesses && size >= HEAP_LARGE_BLOCK)
        return true;
    if (!channel->is_exact)
        sampler_skip(&this_thread.sampler, BYTES_BETWEEN_LOOKS);
    this_thread.last_block = channel->is_exact ? block : NULL;
    this_thread.pause = __atomic_load_n(&channel->pauses, __ATOMIC_RELAXED);
    return false;
}

void report_allocation(const void *block, size_t size, const struct caller *caller) {
    enum heap_state state = current_state();
    if (state == HEAP_ENDED || (state == HEAP_PAUSED && !outlasts_pause(block, size)))
        return;
    uint64_t weight = 0;
    if (!connection.channel->is_exact) {
        this_thread.last_block = NULL;
        if (!sampler_takes(&this_thread.sampler, connection.channel, size, &weight))
            return;
        marks_expect(&process->marks, block);
    }
    this_thread.last_block = block;
    this_thread.left_after_last = this_thread.sampler.bytes_left;
    this_thread.pause = 0;
    send_block(HEAP_ALLOCATED, block, heap_amount(size, weight), caller);
    if (!connection.channel->is_exact)
        marks_add(&process->marks, block);
}

bool report_free(const void *block) {
    bool is_last = block == this_thread.last_block &&
                   this_thread.left_after_last == this_thread.sampler.bytes_left;
    this_thread.last_block = NULL;
    if (free_filter.mask && (!process || !marks_remove(&process->marks, block)))
        return false;
    enum heap_state state = current_state();
    if (state == HEAP_ENDED)
        return false;
    /* After the pause, the address may have gone to a block that the recorder knows. */
    if (is_last && this_thread.pause && state == HEAP_PAUSED &&
        this_thread.pause == __atomic_load_n(&connection.channel->pauses, __ATOMIC_RELAXED))
        return false;
    return send(is_last ? HEAP_FREED_AT_ONCE : HEAP_FREED, (uintptr_t)block, 0);
}

void report_kept(const void *block) {
    if (free_filter.mask)
        marks_add(&process->marks, block);
    report_event(HEAP_KEPT, block, 0);
}

void report_mapping(enum heap_record_kind kind, const void *start, size_t size,
                    const struct caller *caller) {
    if (current_state() != HEAP_ENDED)
        send_block(kind, start, heap_amount_size(size), caller);
}

void report_event(enum heap_record_kind kind, const void *address, size_t size) {
    /* The kernel refuses a larger size. */
    if (heap_amount_size(size) == size && current_state() != HEAP_ENDED)
        send(kind, (uintptr_t)address, size);
}

void report_text(enum heap_record_kind kind, const char *text) {
    size_t size = strnlen(text, HEAP_PAYLOAD_LIMIT);
    struct ring_writer writer;
    if (current_state() == HEAP_ENDED || !take_ring(&writer, 1 + heap_payload_records(size)))
        return;
    ring_writer_add(&writer, record_now(kind, 0, size));
    ring_writer_put(&writer, 0, text, size);
    writer.head += heap_payload_records(size);
    ring_writer_publish(&writer);
    leave_ring(&writer);
}

void report_forget_code(void) {
    if (current_state() == HEAP_ENDED)
        return;
    rules_forget();
    __atomic_fetch_add(&unloads, 1, __ATOMIC_RELAXED);
}

void report_sandbox(bool stops_counter) {
    if (stops_counter || (connection.channel && connection.channel->clock_is_system_call))
        __atomic_store_n(&has_no_clock, true, __ATOMIC_RELAXED);
}
