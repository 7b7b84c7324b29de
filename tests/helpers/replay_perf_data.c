/* Feeds the records of a perf.data through the path that live records take: rings, order, recorder
 * and tracker. That tests the path on what real counters wrote, on a machine that has none.
 *
 * Usage: replay_perf_data PERF_DATA RECORDING
 *
 * The recorder is given the file's events as if it had opened them. Each record gets the leading
 * and trailing fields that Scorch asks of the kernel, and keeps all others as they are. Process and
 * thread ids are raised by FIRST_PID, so that none names a process of this machine. Prints how many
 * samples went into the rings. */
#include "base/file.h"
#include "collect/recorder.h"
#include "events/counter_period.h"
#include "import/perf/events.h"
#include "import/perf/order.h"
#include "import/perf/stream.h"
#include "probes/accesses/probe.h"
#include "track/process/pidless.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    FIRST_PID = 5000000,
    RING_COUNT = 8,
    RING_SIZE = 256 << 10,
    TASK_ID = 1 << 20, /* an event's id is otherwise its index plus one */
    ID_FIELDS = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU,
    LEADING_FIELDS = ID_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR,
};

struct player {
    struct perf_header header;
    struct perf_order sorted;
    struct plan plan;
    struct recorder *recorder;
    struct order real_rings;
    struct perf_event_mmap_page controls[RING_COUNT];
    uint8_t data[RING_COUNT][RING_SIZE];
    struct map seen_pids;
    int output;
    uint64_t samples;
};

static void check(struct error *err) {
    if (err) {
        fprintf(stderr, "replay_perf_data: %s\n", err->message);
        exit(1);
    }
}

static void add_source(struct sampler *sampler, uint64_t id, uint8_t event) {
    map_insert(&sampler->by_id, id, NULL)->value = sampler->open.len;
    vec_push(&sampler->open,
             (struct open_event){.fd = -1, .leader_fd = -1, .tid = FIRST_PID, .event = event});
}

static struct planned_event planned_like(const struct stored_event *stored,
                                         const struct run_info *run) {
    struct perf_event_attr attr = stored->attr;
    attr.sample_type = (attr.sample_type & ~(uint64_t)LEADING_FIELDS) | ORDER_SAMPLE_FIELDS;
    return (struct planned_event){
        .name = stored->name ?: "unnamed",
        .attr = attr,
        .unit = UNIT_EVENTS,
        .flags = perf_event_address_flags(&stored->attr) |
                 (attr.exclude_kernel ? EVENT_NO_KERNEL : 0) |
                 (attr.exclude_user ? EVENT_NO_USER : 0),
        .frequency = attr.freq ? attr.sample_freq : 0,
        .states_next_period = counter_states_next_period(&attr, run->cpu_model, run->kernel),
    };
}

/* The recorder opens a timer under the name of each event, and then learns what it stands for. */
static void start(struct player *player) {
    player->plan = (struct plan){.target = TARGET_COMMAND,
                                 .frequency = 999,
                                 .sampling = SAMPLE_PER_TASK,
                                 .keeps_pace = true,
                                 .readers = 1};
    AUTO_VEC planned_event_vec wanted = {0};
    bool has_address = false;
    vec_for_each (stored, &player->header.events) {
        struct planned_event event = planned_like(stored, &player->header.run);
        vec_push(&wanted, event);
        has_address |= event.flags & EVENT_ANY_ADDRESSES;
        event.period = event.attr.freq ? 0 : event.attr.sample_period;
        event.attr = event_timer().attr;
        vec_push(&player->plan.events, event);
    }
    static const struct access_settings measured_only = {0};
    if (has_address)
        plan_add_probe(&player->plan, &access_probe, &measured_only);
    player->recorder = recorder_new(&player->plan);
    check(recorder_open(player->recorder, player->output, NULL));
    struct sampler *sampler = recorder_sampler(player->recorder);
    for (size_t i = 0; i < wanted.len; i++) {
        sampler->events.items[i] = wanted.items[i];
        sampler->events.items[i].attr.sample_type |= has_address ? PERF_SAMPLE_ADDR : 0;
        add_source(sampler, i + 1, (uint8_t)i);
    }
    add_source(sampler, TASK_ID, TASK_EVENT);

    struct order *order = &sampler->rings.order;
    player->real_rings = *order;
    *order = (struct order){.samples_have_address = has_address};
    for (size_t i = 0; i < RING_COUNT; i++)
        vec_push(&order->rings, (struct ring){.control = &player->controls[i],
                                              .data = player->data[i],
                                              .size = RING_SIZE});
    recorder_start(player->recorder, false);
}

static void put(struct player *player, uint32_t cpu, struct buffer *record) {
    struct perf_event_mmap_page *control = &player->controls[cpu % RING_COUNT];
    if (record->len > PERF_RECORD_SIZE_LIMIT)
        check(error_new("a record is too long for the fields that it lacks"));
    uint16_t size = (uint16_t)record->len;
    memcpy(record->items + offsetof(struct perf_event_header, size), &size, sizeof size);
    if (control->data_head + size - control->data_tail > RING_SIZE)
        recorder_drain(player->recorder);
    for (size_t i = 0; i < size; i++)
        player->data[cpu % RING_COUNT][control->data_head++ % RING_SIZE] =
            (uint8_t)record->items[i];
}

static uint32_t raised(uint32_t id) {
    return is_pid(id) ? id + FIRST_PID : id;
}

/* The recorder follows only the processes that it was told of, and their children. */
static void expect(struct player *player, uint32_t pid) {
    if (!is_pid(pid) || map_find(&player->seen_pids, pid))
        return;
    map_insert(&player->seen_pids, pid, NULL);
    tracker_expect(recorder_tracker(player->recorder), pid);
}

static void add_word(struct buffer *record, uint64_t word) {
    buffer_add(record, &word, sizeof word);
}

static size_t size_of_fields(uint64_t fields) {
    return sizeof(uint64_t) * (size_t)__builtin_popcountll(fields);
}

static void play_sample(struct player *player, struct span record, size_t event, uint64_t time) {
    const struct perf_event_attr *attr = &player->header.events.items[event].attr;
    struct perf_sample sample;
    if (!perf_parse_sample(record, attr, &sample))
        check(error_new("a sample is malformed"));
    expect(player, raised(sample.pid));
    AUTO(buffer_free) struct buffer live = {0};
    buffer_add(&live, record.data, sizeof(struct perf_event_header));
    add_word(&live, sample.ip);
    add_word(&live, (uint64_t)raised(sample.tid) << 32 | raised(sample.pid));
    add_word(&live, time);
    if (recorder_sampler(player->recorder)->rings.order.samples_have_address)
        add_word(&live, sample.address);
    add_word(&live, event + 1);
    add_word(&live, sample.cpu);
    size_t rest = sizeof(struct perf_event_header);
    rest += size_of_fields(attr->sample_type & LEADING_FIELDS);
    buffer_add(&live, record.data + rest, record.size - rest);
    put(player, sample.cpu, &live);
    player->samples++;
}

/* `ids` is how many process and thread ids the record starts with. */
static void play_other(struct player *player, struct span record, size_t event, uint64_t time,
                       uint64_t source, size_t ids) {
    const struct perf_event_attr *attr = &player->header.events.items[event].attr;
    size_t trailer = attr->sample_id_all ? size_of_fields(attr->sample_type & ID_FIELDS) : 0;
    struct cursor body = perf_record_body(record);
    AUTO(buffer_free) struct buffer live = {0};
    buffer_add(&live, record.data, sizeof(struct perf_event_header));
    for (size_t i = 0; i < ids; i++) {
        uint32_t id = raised(cursor_u32(&body));
        buffer_add(&live, &id, sizeof id);
        if (i == 0 && perf_record_header(record).type != PERF_RECORD_FORK)
            expect(player, id);
        else if (i == 0 && is_pid(id))
            map_insert(&player->seen_pids, id, NULL);
    }
    if (body.failed || body.left < trailer)
        check(error_new("a record is malformed"));
    buffer_add(&live, record.data + live.len, body.left - trailer);
    add_word(&live, 0);
    add_word(&live, time);
    add_word(&live, source);
    add_word(&live, 0);
    put(player, 0, &live);
}

static struct error *play(void *context, struct span record, uint64_t time) {
    struct player *player = context;
    if (!player->recorder)
        start(player);
    struct perf_event_header header = perf_record_header(record);
    size_t event = perf_event_of_record(&player->header, record);
    event = event == NO_EVENT ? 0 : event;
    switch (header.type) {
    case PERF_RECORD_SAMPLE:
        play_sample(player, record, event, time);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        /* Only perf itself writes such records of the kernel's code. */
        if ((header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL)
            play_other(player, record, event, time, TASK_ID, 2);
        break;
    case PERF_RECORD_COMM:
        play_other(player, record, event, time, TASK_ID, 2);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        play_other(player, record, event, time, TASK_ID, 4);
        break;
    case PERF_RECORD_LOST_SAMPLES:
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        play_other(player, record, event, time, event + 1, 0);
        break;
    default:
        break;
    }
    return NULL;
}

static struct error *take(void *context, struct span record, bool is_lasting) {
    struct player *player = context;
    if (perf_record_header(record).type >= PERF_FIRST_OWN_RECORD)
        return perf_header_take(&player->header, record);
    return perf_order_add(&player->sorted, record, perf_time_of_record(&player->header, record),
                          is_lasting);
}

int main(int argc, char **argv) {
    if (argc != 3)
        check(error_new("usage: replay_perf_data PERF_DATA RECORDING"));
    AUTO_FREE struct player *player = memory_new(1, sizeof *player);
    AUTO_CLOSE int input = open(argv[1], O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int output =
        open(argv[2], O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    if (input < 0 || output < 0)
        check(error_new("cannot play %s into %s", argv[1], argv[2]));
    player->output = output;
    player->sorted = (struct perf_order){play, player};
    struct span file;
    check(file_map(input, &file));
    check(perf_header_parse(file, &player->header));
    struct perf_stream stream = {.take = take, .context = player};
    check(perf_stream_feed(&stream, player->header.data, true));
    check(perf_order_finish(&player->sorted));
    if (!player->recorder)
        check(error_new("%s has no records", argv[1]));
    check(recorder_finish(player->recorder, &(struct run_end){END_EXITED}, 0));
    printf("%" PRIu64 "\n", player->samples);

    order_free(&recorder_sampler(player->recorder)->rings.order);
    recorder_sampler(player->recorder)->rings.order = player->real_rings;
    recorder_free(player->recorder);
    vec_free(&player->plan.events);
    vec_free(&player->plan.probes);
    map_free(&player->seen_pids);
    perf_stream_free(&stream);
    perf_order_free(&player->sorted);
    perf_header_free(&player->header);
    file_unmap(&file);
    return 0;
}
