#include "base/file.h"
#include "collect/recorder.h"
#include "collect/sampler/ring_layout.h"
#include "track/stream/order.h"
#include "unit.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    RINGS = 5,
    RING_SIZE = 1024,
    KB = 1024,
    MB = 1024 * KB,
};

struct fake_kernel {
    struct perf_event_mmap_page control[RINGS];
    uint8_t data[RINGS][RING_SIZE];
    uint64_t written, taken; /* a record's time and id are its serial number */
    uint64_t seed;
    uint64_t long_mask; /* of the kernel's `unsigned long` */
};

static void write_record(struct fake_kernel *kernel) {
    size_t ring = random_below(&kernel->seed, RINGS), words = 5 + random_below(&kernel->seed, 20);
    struct perf_event_mmap_page *control = &kernel->control[ring];
    if (((control->data_head - control->data_tail) & kernel->long_mask) + 8 * words > RING_SIZE)
        return;
    bool is_sample = random_below(&kernel->seed, 2);
    struct perf_event_header header = {is_sample ? PERF_RECORD_SAMPLE : PERF_RECORD_COMM, 0,
                                       8 * words};
    uint64_t serial = ++kernel->written;
    for (size_t i = 0; i < words; i++)
        memcpy(&kernel->data[ring][(control->data_head + 8 * i) % RING_SIZE],
               i ? (void *)&serial : (void *)&header, 8);
    control->data_head = (control->data_head + 8 * words) & kernel->long_mask;
}

static void take(void *context, const struct ordered_record *record) {
    struct fake_kernel *kernel = context;
    assert_int_equal(record->time, ++kernel->taken);
    assert_int_equal(record->event_id, kernel->taken);
    for (struct cursor body = perf_record_body(record->bytes); body.left;)
        assert_int_equal(cursor_u64(&body), kernel->taken);
    if (random_below(&kernel->seed, 2))
        write_record(kernel); /* the kernel does not wait for the reader */
}

static void read_past_4_gb(uint64_t long_mask) {
    AUTO_FREE struct fake_kernel *kernel = memory_new(1, sizeof *kernel);
    AUTO(order_free) struct order order = {0};
    const uint64_t start = (UINT64_C(1) << 32) - 20 * RING_SIZE;
    kernel->long_mask = long_mask;
    for (size_t i = 0; i < RINGS; i++) {
        kernel->control[i].data_head = kernel->control[i].data_tail = start;
        vec_push(&order.rings,
                 (struct ring){&kernel->control[i], kernel->data[i], RING_SIZE, .tail = start});
    }
    for (int round = 0; round < 2000; round++) {
        for (uint64_t count = random_below(&kernel->seed, 30); count; count--)
            write_record(kernel);
        uint64_t due = kernel->written;
        assert_true(order_most_filled(&order, RINGS) <= RING_SIZE);
        order_drain(&order, take, kernel);
        assert_true(kernel->taken >= due);
    }
    assert_true(kernel->taken > 10000);
}

static void records_come_whole_and_in_order_across_rings_and_wraps(void **state) {
    read_past_4_gb(UINT64_MAX);
}

static void the_head_of_a_32_bit_kernel_may_start_again_at_0(void **state) {
    read_past_4_gb(UINT32_MAX);
}

static struct ring_layout layout_for(size_t cpus, uint64_t locked) {
    return ring_layout_choose(&(struct ring_needs){cpus, 4 * KB, 999, cpus * 516 * KB + locked});
}

static void the_usual_allowances_give_full_stack_copies(void **state) {
    assert_int_equal(layout_for(2, 8 * MB).sample_ring, 4 * MB);
    assert_int_equal(layout_for(2, 8 * MB).task_ring, 256 * KB);
    assert_int_equal(layout_for(16, 8 * MB).sample_ring, MB);
    assert_int_equal(layout_for(2, 0).task_ring, 0);
    for (size_t cpus = 1; cpus <= 512; cpus *= 2)
        assert_int_equal(layout_for(cpus, 64 * KB).stack_copy, FULL_STACK_COPY);
}

static void a_layout_never_exceeds_the_allowance(void **state) {
    for (uint64_t seed = 0, round = 0; round < 5000; round++) {
        struct ring_needs needs = {1 + random_below(&seed, 256), 4 * KB << 2 * (round % 3),
                                   1 + random_below(&seed, 50000), random_below(&seed, 64 * MB)};
        struct ring_layout layout = ring_layout_choose(&needs);
        if (!layout.sample_ring)
            continue;
        assert_true(ring_layout_size(&layout, &needs) <= needs.allowance);
        assert_true(layout.stack_copy % 8 == 0 && layout.stack_copy * 8 <= layout.sample_ring);
        assert_true(layout.task_ring % needs.page_size == 0);
    }
}

static void a_guests_address_is_not_taken_for_the_kernels(void **state) {
    const struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME};
    struct {
        struct perf_event_header header;
        uint64_t ip, time;
    } record = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_GUEST_KERNEL, sizeof record}, UINT64_MAX, 7};
    struct perf_sample sample;
    assert_true(perf_parse_sample((struct span){(void *)&record, sizeof record}, &attr, &sample));
    assert_true(!sample.in_kernel && !sample.ip && sample.time == 7);
}

/* Only PEBS makes this record, so a ring of our own stands in for the kernel's. */
static void samples_that_the_hardware_dropped_count_as_lost(void **state) {
    struct perf_event_attr timer = perf_event_timer();
    if (perf_event_try(&timer))
        skip();
    struct plan plan = {.target = TARGET_PROCESSES,
                        .frequency = 1,
                        .sampling = SAMPLE_PER_TASK,
                        .readers = 1,
                        .remembered = 1024};
    AUTO_CLOSE int output = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct recorder *recorder = recorder_new(&plan);
    assert_ok(recorder_open(recorder, output, NULL));
    assert_ok(sampler_watch(recorder_sampler(recorder), getpid(), WATCH_NOW));
    recorder_start(recorder, false);
    struct {
        struct perf_event_header header;
        uint64_t lost, thread, time, id, cpu, spare[2];
    } record = {{PERF_RECORD_LOST_SAMPLES, 0, 48},
                .lost = 5,
                .id = perf_event_read(recorder_sampler(recorder)->open.items[0].fd).id};
    struct perf_event_mmap_page control = {.data_head = record.header.size};
    struct ring *ring = recorder_sampler(recorder)->rings.order.rings.items, real = *ring;
    *ring = (struct ring){&control, (const uint8_t *)&record, sizeof record};
    recorder_drain(recorder);
    *ring = real;
    assert_ok(recorder_checkpoint(recorder));
    assert_int_equal(recorder_usage(recorder)->events.items[0].lost_samples, 5);
    recorder_free(recorder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_whole_and_in_order_across_rings_and_wraps),
        cmocka_unit_test(the_head_of_a_32_bit_kernel_may_start_again_at_0),
        cmocka_unit_test(the_usual_allowances_give_full_stack_copies),
        cmocka_unit_test(a_guests_address_is_not_taken_for_the_kernels),
        cmocka_unit_test(samples_that_the_hardware_dropped_count_as_lost),
        cmocka_unit_test(a_layout_never_exceeds_the_allowance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
