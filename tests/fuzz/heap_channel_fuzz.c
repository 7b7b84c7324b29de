/* Records as a hostile program would write them into the heap channel. */
#include "base/clock.h"
#include "probes/heap/heap.h"
#include "track/tracker.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    RINGS = 3,
    PROCESSES = 3,
};

/* Mostly small, so that records meet. */
static uint64_t read_number(struct cursor *in) {
    uint8_t first = cursor_u8(in);
    return first == UINT8_MAX ? cursor_u64(in) : (uint64_t)(first % 16) << first / 16;
}

static void write_record(struct heap_channel *channel, struct cursor *in, uint64_t *last_stack) {
    uint8_t choice = cursor_u8(in), index = choice % RINGS;
    struct heap_record record = {.time = choice & 0x80 ? read_number(in) : clock_now()};
    record.kind = cursor_u8(in) % (HEAP_FIRST_WITH_PAYLOAD + 4) & 0x3f;
    record.serial = cursor_u8(in) % 4;
    record.address = read_number(in);
    record.amount = read_number(in);
    record.stack = choice & 0x40 ? read_number(in) : *last_stack;
    if (record.kind == HEAP_FRAME)
        *last_stack = heap_stack_key(record.stack, record.address);
    channel->records[index][channel->rings[index].head++ % HEAP_RING_RECORDS] = record;
}

static void act(struct heap *heap, struct heap_channel *channel, struct cursor *in) {
    uint32_t pid = cursor_u8(in) % PROCESSES + 1;
    uint8_t action = cursor_u8(in);
    uint64_t number = read_number(in);
    struct live_block block;
    heap_advance(heap, clock_now(), true);
    if (action == 0)
        heap_fork(heap, &(struct task_event){pid, number % PROCESSES + 1, pid, 1});
    else if (action == 1)
        heap_exec(heap, &(struct name_event){pid, pid, "program", true});
    else if (action == 2)
        channel->rings[pid % RINGS].head += (uint32_t)number;
    else if (action == 3)
        channel->lost += channel->lost_since[pid] = number;
    else if (action == 4)
        heap_write_all(heap), heap_restart(heap);
    else if (action == 5)
        heap_exit(heap, &(struct task_event){pid, 1, pid, 1});
    else if (heap_find(heap, pid, number, &block) == HEAP_IN_BLOCK &&
             number - block.start >= block.size)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct heap_channel channel;
    memset(&channel, 0, offsetof(struct heap_channel, records));
    channel.rings_used = RINGS;
    struct origin origin = {.operations = &(struct origin_operations){0}};
    struct writer *writer = writer_new(-1, 1024);
    struct tracker *tracker = tracker_new(
        writer, &(struct tracker_options){.kernel_arch = arch_native(), .origin = &origin});
    struct heap *heap = heap_new(
        &channel, tracker_processes(tracker),
        (struct heap_stacks){.pipeline = tracker_stack_pipeline(tracker), .is_in_parts = true},
        true);
    for (uint32_t pid = 1; pid <= PROCESSES; pid++)
        processes_thread(tracker_processes(tracker), pid, pid);
    heap_exec(heap, &(struct name_event){1, 1, "program", true});
    channel.records[0][channel.rings[0].head++] =
        (struct heap_record){.time = 1, .address = 1, .serial = 1, .kind = HEAP_STARTED};
    uint64_t last_stack = 0;
    for (struct cursor in = cursor_of((struct span){data, size}); in.left;) {
        if (cursor_u8(&in) % 4)
            write_record(&channel, &in, &last_stack);
        else
            act(heap, &channel, &in);
    }
    heap_advance(heap, clock_now(), true);
    heap_write_all(heap);
    heap_free(heap);
    tracker_free(tracker);
    writer_free(writer);
    return 0;
}
