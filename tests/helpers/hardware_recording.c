/* hardware_recording slots|siblings|accesses FILE: writes made-up samples of the kinds that only a
 * real processor's counters give, for the tests of what shows them. */
#include "base/file.h"
#include "probes/accesses/finder.h"
#include "recording/writer.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    PID = 7,
    CODE = 0x1000,
    NEAR = 0x2000,
    FAR = 0x3000,
    PHASE_NS = 10 * 1000 * 1000,
};

/* Samples in `stream`, `chase` and `rare`. Every event had its counter half of the time. */
struct counted {
    const char *name;
    unsigned samples[3];
};

static const struct counted zen[] = {
    {"cycles", {1000, 1000, 10}},       {"instructions", {3000, 300, 10}},
    {"zen4.retired", {3600, 300, 20}},  {"zen4.dispatched", {3900, 360, 20}},
    {"zen4.front-end", {600, 240, 20}}, {"zen4.back-end", {1500, 5400, 20}},
};

/* The core's other thread rests during `stream`, and runs during `chase`. */
static const struct counted siblings[] = {
    {"cycles", {4000, 4000}},
    {"instructions", {4000, 4000}},
    {"skylake.retired", {6000, 6000}},
    {"skylake.issued", {6200, 6200}},
    {"skylake.recovery", {50, 50}},
    {"skylake.front-end", {1000, 1000}},
    {"skylake.one-thread-active", {2000, 1}},
    {"skylake.reference-cycles", {2000, 2000}},
};

/* The functions run one after the other, each for PHASE_NS. */
static void write_slots(struct writer *writer, const struct counted *counted, size_t events) {
    static const char *const names[] = {"stream", "chase", "rare"};
    uint32_t process = writer_process(writer, &(struct process_info){PID, 1, "app"});
    struct sample sample = {.weight = 1000};
    sample.thread = writer_thread(writer, &(struct thread_info){process, PID, "app"});
    uint32_t module = writer_module(
        writer,
        &(struct module_info){.kind = MODULE_ANONYMOUS, .path = "app", .arch = "", .problem = ""});
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        writer_symbol(writer, &(struct symbol_info){module, CODE + i, 1, names[i], ""});
    struct event_usage shared[ARRAY_LEN(siblings)];
    for (size_t event = 0; event < events; event++) {
        shared[event] = (struct event_usage){1, 100, 50};
        sample.event = writer_event(
            writer, &(struct event_info){counted[event].name, UNIT_EVENTS, 0, 0, 1000});
        for (size_t i = 0; i < ARRAY_LEN(names); i++) {
            sample.stack =
                writer_stack(writer, STACK_WHOLE, writer_frame(writer, module, CODE + i, 0, NULL));
            for (uint64_t n = 0, all = counted[event].samples[i]; n < all; n++) {
                sample.time = i * PHASE_NS + n * PHASE_NS / all;
                writer_sample(writer, &sample);
            }
        }
    }
    writer_usage(writer, &(struct usage){.duration_ns = ARRAY_LEN(names) * PHASE_NS,
                                         .events = {shared, events}});
}

static void follow_mapping(struct tracker *tracker, uint64_t start, const char *path) {
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t start, size, offset;
        char path[16];
    } record = {{PERF_RECORD_MMAP, start == CODE ? 0 : PERF_RECORD_MISC_MMAP_DATA, sizeof record},
                PID,
                PID,
                start,
                4096};
    snprintf(record.path, sizeof record.path, "%s", path);
    tracker_follow(tracker, (struct span){(const uint8_t *)&record, sizeof record});
}

/* Two threads: each writes its own word of /near, and reads /far, which takes three times as long.
 */
static void write_accesses(struct writer *writer) {
    static const uint64_t near = PERF_MEM_S(OP, STORE) | PERF_MEM_S(LVL, HIT) |
                                 PERF_MEM_S(LVL, L3) | PERF_MEM_S(SNOOP, HITM);
    static const uint64_t far =
        PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, REM_RAM1);
    static const struct perf_event_attr attr = {
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT |
                       PERF_SAMPLE_DATA_SRC};
    writer_event(
        writer, &(struct event_info){"mem-loads", .flags = EVENT_MEASURED_ADDRESSES, .period = 10});
    struct access_finder finder = {tracker_new(writer, &(struct tracker_options){arch_native()})};
    tracker_follow_data(finder.tracker);
    tracker_expect(finder.tracker, PID);
    follow_mapping(finder.tracker, CODE, "//anon");
    follow_mapping(finder.tracker, NEAR, "/<b>near");
    follow_mapping(finder.tracker, FAR, "/far");
    for (uint32_t i = 0; i < 40; i++) {
        uint32_t thread = i % 2;
        bool is_far = i & 2;
        struct {
            struct perf_event_header header;
            uint64_t ip;
            uint32_t pid, tid;
            uint64_t address, weight, source;
        } record = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof record},
                    CODE,
                    PID,
                    PID + thread,
                    (is_far ? FAR : NEAR) + 8 * thread,
                    is_far ? 300 : 100,
                    is_far ? far : near};
        struct perf_sample sample;
        struct found_access found;
        if (!perf_parse_sample((struct span){(const uint8_t *)&record, sizeof record}, &attr,
                               &sample) ||
            !access_of_sample(&finder, &sample, EVENT_MEASURED_ADDRESSES, &found))
            abort();
        writer_access(writer, &found.access);
        tracker_sample(finder.tracker, &sample,
                       (struct sample){i * UINT64_C(2000000), .cpu = (uint16_t)thread});
    }
    access_finder_free(&finder);
    tracker_free(finder.tracker);
}

int main(int count, char **words) {
    AUTO_CLOSE int fd = count == 3 ? open(words[2], O_WRONLY | O_CREAT | O_TRUNC, 0600) : -1;
    if (fd < 0)
        return 2;
    struct writer *writer = writer_new(fd, 1000);
    writer_run(writer, &(struct run_info){"test", "x86_64", "host", "6.1", "cpu", 2, 0,
                                          TARGET_COMMAND, "./app"});
    if (strcmp(words[1], "slots") == 0)
        write_slots(writer, zen, ARRAY_LEN(zen));
    else if (strcmp(words[1], "siblings") == 0)
        write_slots(writer, siblings, ARRAY_LEN(siblings));
    else
        write_accesses(writer);
    writer_end(writer, &(struct run_end){0});
    struct error *err = writer_flush(writer);
    writer_free(writer);
    if (!err)
        return 0;
    error_free(err);
    return 1;
}
