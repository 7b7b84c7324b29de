/* Entries as a hostile program would write them into the markers' channel. */
#include "base/clock.h"
#include "probes/markers/regions.h"
#include "recording/recording.h"
#include "track/origin.h"
#include "track/process/processes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    BLOCKS = 4,
    THREADS = 3,
};

/* These stand in for the recorder. */
static bool is_paused;

void probe_pause(const struct probe_context *context, bool pauses, uint64_t time) {
    is_paused = pauses;
}

bool probe_is_sampling(const struct probe_context *context) {
    return !is_paused;
}

uint64_t probe_sample_epoch(const struct probe_context *context) {
    return 1;
}

/* Mostly small, so that sizes and positions fit. */
static uint64_t read_word(struct cursor *in) {
    uint8_t first = cursor_u8(in);
    return first == UINT8_MAX ? cursor_u64(in)
           : first & 0x80     ? (uint64_t)(first % 128) << 32
                              : first;
}

static void write_entry(uint64_t *block, struct cursor *in) {
    uint8_t kind = cursor_u8(in), argument = cursor_u8(in);
    size_t at = SCORCH_BLOCK_WORDS_;
    while (at > 1 && !block[at - 1])
        at--;
    block[0] = cursor_u8(in) % (THREADS + 1);
    uint64_t time = kind & 0x80 ? read_word(in) : clock_now();
    if (at < SCORCH_BLOCK_WORDS_)
        block[at++] =
            time << SCORCH_TIME_SHIFT_ | (uint64_t)argument << SCORCH_KIND_BITS_ | kind % 16;
    for (; kind % 16 >= SCORCH_NAME_ && argument && at < SCORCH_BLOCK_WORDS_; argument--)
        block[at++] = read_word(in);
}

static void act(struct region_ledger *ledger, struct cursor *in) {
    uint8_t action = cursor_u8(in);
    uint32_t tid = cursor_u8(in) % THREADS + 1;
    uint64_t now = clock_now();
    struct task_event task = {
        .pid = tid, .parent_pid = 1, .tid = tid, .parent_tid = 1, .time = now};
    region_ledger_advance(ledger, now);
    if (action == 0)
        region_ledger_fork(ledger, &task);
    else if (action == 1)
        region_ledger_exec(ledger, tid, now);
    else if (action == 2)
        region_ledger_exit(ledger, &task);
    else if (action == 3)
        region_ledger_write_open(ledger, UINT64_MAX, now);
    else if (action == 4)
        ledger->inbox->channel->taken += (uint32_t)read_word(in);
    else if (action == 5)
        ledger->inbox->channel->lost_steering = read_word(in);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct scorch_channel_ channel;
    memset(&channel, 0, offsetof(struct scorch_channel_, blocks) + BLOCKS * sizeof *channel.blocks);
    channel.fresh = BLOCKS;
    is_paused = false;
    struct origin origin = {.operations = &(struct origin_operations){0}};
    struct probe_context context = {.writer = writer_new(-1, 1024)};
    writer_event(context.writer, &(struct event_info){.name = "event"});
    context.tracker = tracker_new(
        context.writer, &(struct tracker_options){.kernel_arch = arch_native(), .origin = &origin});
    for (uint32_t tid = 1; tid <= THREADS; tid++)
        processes_thread(tracker_processes(context.tracker), tid, tid);
    struct marker_inbox inbox;
    marker_inbox_open(&inbox, &channel);
    struct region_ledger ledger = {.context = &context, .inbox = &inbox};
    for (struct cursor in = cursor_of((struct span){data, size}); in.left;) {
        uint8_t choice = cursor_u8(&in);
        if (choice % 8)
            write_entry(channel.blocks[choice / 8 % BLOCKS], &in);
        else
            act(&ledger, &in);
    }
    region_ledger_advance(&ledger, clock_now());
    struct recording *recording;
    if (recording_parse_records(writer_records(context.writer), &recording) ||
        recording->damaged_chunks)
        abort();
    recording_free(recording);
    region_ledger_free(&ledger);
    marker_inbox_close(&inbox);
    tracker_free(context.tracker);
    writer_free(context.writer);
    return 0;
}
