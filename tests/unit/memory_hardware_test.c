/* The hardware method, on made-up machines and made-up samples. */
#include "analysis/memory/memory.h"
#include "analysis/memory/sharing.h"
#include "base/file.h"
#include "doctor/self_test.h"
#include "events/perf_event.h"
#include "fake_sysfs.h"
#include "machine/system.h"
#include "output/views/report.h"
#include "probes/accesses/finder.h"
#include "probes/accesses/plan.h"
#include "recording/writer.h"
#include "symbols/code/x86_access.h"
#include "unit.h"

#include <fcntl.h>
#include <sys/mman.h>

#define LOADS(unit, terms) UNIT(unit) "/events/mem-loads=" terms ",ldlat=3"
#define IBS UNIT("ibs_op") "/type=11", UNIT("ibs_op") "/format/cnt_ctl=config:19"

static void intel_samples_loads_precisely(void **state) {
    MACHINE(FAKE_INTEL);
    assert_ok(memory_hardware_events(&catalog, &events));
    assert_int_equal(events.len, 1);
    const struct perf_event_attr *attr = &events.items->attr;
    assert_true(attr->type == 4 && attr->config == 0x1cd && attr->config1 == 3 &&
                attr->precise_ip == 2);
    assert_int_equal(event_leader_on_cpu(events.items, 0), 0);
}

static void each_kind_of_core_has_its_own_event_and_leader(void **state) {
    MACHINE(FAKE_HYBRID, LOADS("cpu_core", "event=0xcd,umask=0x1"),
            LOADS("cpu_atom", "event=0xd0,umask=0x5"),
            UNIT("cpu_core") "/events/mem-loads-aux=event=0x03,umask=0x82");
    assert_ok(memory_hardware_events(&catalog, &events));
    assert_int_equal(events.len, 2);
    struct perf_event_attr big = {0}, little = {0};
    assert_true(event_on_cpu(events.items, 1, &big) && event_on_cpu(events.items, 5, &little));
    assert_true(big.type == 4 && big.config == 0x1cd && little.type == 10 &&
                little.config == 0x5d0);
    assert_int_equal(event_leader_on_cpu(events.items, 1), 0x8203);
    assert_int_equal(event_leader_on_cpu(events.items, 5), 0);
    assert_int_equal(event_leader_on_cpu(&events.items[1], 1), 0);
    assert_false(events.items->flags & (EVENT_SOME_CORES | EVENT_ONLY_STORES));
    assert_true(events.items[1].flags & EVENT_ONLY_STORES);
}

static void ibs_excludes_nothing(void **state) {
    MACHINE(FAKE_AMD, IBS);
    assert_ok(memory_hardware_events(&catalog, &events));
    const struct perf_event_attr *attr = &events.items->attr;
    assert_true(events.len == 1 && attr->type == 11 && attr->config == 1 << 19);
    assert_false(attr->exclude_kernel || attr->exclude_hv || attr->precise_ip || attr->config2);
}

static void ibs_leaves_the_kernel_out_where_the_driver_filters(void **state) {
    MACHINE(FAKE_AMD, IBS, UNIT("ibs_op") "/format/swfilt=config2:0");
    assert_ok(memory_hardware_events(&catalog, &events));
    assert_true(events.items->attr.exclude_kernel && events.items->attr.config2 == 1);
    const struct perf_event_attr *attr = &events.items->attr;
    assert_false(attr->exclude_guest || attr->exclude_host || attr->exclude_idle);
}

static void other_processors_have_no_events(void **state) {
    MACHINE(FAKE_BIG_LITTLE);
    assert_ok(memory_hardware_events(&catalog, &events));
    assert_int_equal(events.len, 0);
}

/* With the kernel's software events in the place of the processor's. */
static void an_event_counts_behind_its_leader(void **state) {
    struct perf_event_attr attr = perf_event_timer();
    if (perf_event_try(&attr))
        skip();
    attr.disabled = 0;
    attr.read_format = PERF_COUNT_FORMAT;
    AUTO_CLOSE int leader;
    AUTO_CLOSE int fd =
        perf_event_open_led(&attr, (struct perf_scope){0, -1}, PERF_COUNT_SW_TASK_CLOCK, &leader);
    assert_true(fd >= 0 && leader >= 0);
    assert_true(perf_event_read(leader).value > 0);
}

static struct error *pass(const struct event_catalog *catalog, const planned_event_vec *events) {
    return NULL;
}

/* This machine's IBS is really the kernel's timer: it opens and gives samples, but no addresses. */
static void hardware_is_the_default_only_if_it_passes_the_check(void **state) {
    struct perf_event_attr timer = perf_event_timer();
    if (perf_event_try(&timer) || system_kernel_arch()->id != ARCH_X86_64)
        skip();
    MACHINE(FAKE_AMD, UNIT("ibs_op") "/type=1");
    static const struct {
        enum memory_method method;
        memory_events_check *check;
        bool is_measured;
        const char *why;
    } cases[] = {
        {MEMORY_METHOD_AUTO, self_test_memory, false, "failed a test with a known answer: only 0 "},
        {MEMORY_METHOD_AUTO, pass, true},
        {MEMORY_METHOD_HARDWARE, self_test_memory, true},
        {MEMORY_METHOD_ESTIMATED, pass, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct plan plan = {0};
        struct memory_options options = {cases[i].method, cases[i].check, x86_access_site};
        assert_ok(memory_plan(&catalog, &options, &plan));
        const struct access_settings *settings = vec_last(&plan.probes)->settings;
        vec_free(&plan.probes);
        uint64_t flags = 0;
        vec_for_each (event, &plan.events)
            flags |= event->flags & (EVENT_MEASURED_ADDRESSES | EVENT_ESTIMATED_ADDRESSES);
        vec_free(&plan.events);
        assert_int_equal(flags, cases[i].is_measured ? EVENT_MEASURED_ADDRESSES
                                                     : EVENT_ESTIMATED_ADDRESSES);
        if (cases[i].why ? !strstr(settings->why_estimated ?: "", cases[i].why)
                         : !!settings->why_estimated)
            fail_msg("case %zu: %s", i, settings->why_estimated);
        arena_free(&plan.arena);
    }
}

#define SOURCE(field, value) PERF_MEM_S(field, value)
#define HIT(level) (SOURCE(LVL, HIT) | SOURCE(LVL, level))
#define REMOTE_NODE (UINT64_C(1) << 37)
#define NUMBERED(number) ((uint64_t)(number) << 33)

static void sources_decode(void **state) {
    static const struct {
        uint64_t bits;
        struct data_source expected;
    } cases[] = {
        {0, {LEVEL_UNKNOWN}},
        {SOURCE(LVL, NA) | NUMBERED(0xf), {LEVEL_UNKNOWN}},
        {HIT(L2), {LEVEL_L2}},
        {NUMBERED(0x7), {LEVEL_L1}},
        {NUMBERED(0xd), {LEVEL_RAM}},
        {NUMBERED(0xd) | REMOTE_NODE, {LEVEL_RAM, .is_remote = true}},
        {HIT(REM_RAM1), {LEVEL_RAM, .is_remote = true}},
        {NUMBERED(0xb) | REMOTE_NODE | UINT64_C(1) << 43,
         {LEVEL_OTHER_CACHE}}, /* within the node */
        /* From AMD's driver, older and newer: Zen 3's own L3, and Zen 4's near and far caches. */
        {HIT(L3) | HIT(REM_CCE1), {LEVEL_L3}},
        {HIT(L3) | HIT(REM_CCE1) | NUMBERED(0xb) | UINT64_C(1) << 43, {LEVEL_L3}},
        {HIT(REM_CCE1), {LEVEL_OTHER_CACHE}},
        {HIT(REM_CCE2), {LEVEL_OTHER_CACHE, .is_remote = true}},
        {HIT(REM_CCE1) | NUMBERED(0x3) | REMOTE_NODE, {LEVEL_L3, .is_remote = true}}, /* Intel's */
        {HIT(L3) | SOURCE(SNOOP, HITM), {LEVEL_L3, .is_contended = true}},
        {SOURCE(LVL, MISS) | SOURCE(LVL, L1) | NUMBERED(1), {LEVEL_BEYOND_L1}},
        {HIT(L1) | SOURCE(TLB, MISS) | SOURCE(TLB, L2), {LEVEL_L1, .missed_tlb = true}},
        {HIT(L1) | SOURCE(TLB, HIT) | SOURCE(TLB, L2), {LEVEL_L1}},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct data_source got = data_source_decode(cases[i].bits), want = cases[i].expected;
        if (got.level != want.level || got.is_remote != want.is_remote ||
            got.missed_tlb != want.missed_tlb || got.is_contended != want.is_contended)
            fail_msg("case %zu", i);
    }
}

static void follow_mapping(struct tracker *tracker, uint64_t start, const char *path,
                           bool is_data) {
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t start, size, offset;
        char path[16];
    } record = {{PERF_RECORD_MMAP, is_data ? PERF_RECORD_MISC_MMAP_DATA : 0, sizeof record},
                7,
                7,
                start,
                4096};
    snprintf(record.path, sizeof record.path, "%s", path);
    tracker_follow(tracker, (struct span){(const uint8_t *)&record, sizeof record});
}

/* Two threads: each writes its own word of /near, and reads /far slowly. */
static void write_made_up_run(int fd) {
    struct writer *writer = writer_new(fd, 1000);
    writer_event(
        writer, &(struct event_info){"mem-loads", .flags = EVENT_MEASURED_ADDRESSES, .period = 10});
    struct access_finder finder = {tracker_new(writer, &(struct tracker_options){arch_native()})};
    tracker_follow_data(finder.tracker);
    tracker_expect(finder.tracker, 7);
    follow_mapping(finder.tracker, 0x1000, "//anon", false);
    follow_mapping(finder.tracker, 0x2000, "/near", true);
    follow_mapping(finder.tracker, 0x3000, "/far", true);
    const struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                        PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT |
                                                        PERF_SAMPLE_DATA_SRC};
    for (uint32_t i = 0; i < 40; i++) {
        bool is_far = i & 2;
        struct {
            struct perf_event_header header;
            uint64_t ip;
            uint32_t pid, tid;
            uint64_t address, weight, source;
        } record = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof record},
                    0x1000,
                    7,
                    7 + i % 2,
                    (is_far ? 0x3000 : 0x2000) + 8 * (i % 2),
                    is_far ? 300 : 100,
                    is_far ? SOURCE(OP, LOAD) | HIT(REM_RAM1)
                           : SOURCE(OP, STORE) | HIT(L3) | SOURCE(SNOOP, HITM)};
        struct perf_sample sample;
        struct found_access found;
        assert_true(perf_parse_sample((struct span){(const uint8_t *)&record, sizeof record}, &attr,
                                      &sample));
        assert_true(access_of_sample(&finder, &sample, EVENT_MEASURED_ADDRESSES, &found));
        writer_access(writer, &found.access);
        tracker_sample(finder.tracker, &sample, (struct sample){i * 2000000, .cpu = i % 2});
        if (i == 17)
            assert_ok(writer_flush(writer));
    }
    assert_ok(writer_flush(writer));
    access_finder_free(&finder);
    tracker_free(finder.tracker);
    writer_free(writer);
}

static void measured_samples_reach_the_views(void **state) {
    AUTO_CLOSE int fd = memfd_create("recording", 0);
    write_made_up_run(fd);
    AUTO(file_unmap) struct span file = {0};
    struct recording *recording;
    AUTO_PROFILE struct profile *profile = profile_new();
    AUTO(selection_free) struct selection selection = {0};
    assert_ok(file_map(fd, &file));
    assert_ok(recording_parse(file, &recording));
    assert_ok(profile_add(profile, recording, "made-up"));
    assert_ok(selection_make(profile, &(struct filter){0}, &selection));

    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    struct report report = {&selection, .top = TOP_DEFAULT,
                            .out.terminal = &(struct terminal){stream}};
    assert_ok(report_show("memory", &report));
    assert_ok(report_show("sharing", &report));
    report.out = (struct output){.csv = stream};
    assert_ok(report_show("memory", &report));
    fclose(stream);
    static const char *const expected[] = {
        "RAM 100.0%",        "300 cycles",
        "another NUMA node", "False sharing in /near",
        "20 contended",      "/far,hardware,file,4096,20,1,",
    };
    for (size_t i = 0; i < ARRAY_LEN(expected); i++)
        if (!strstr(text, expected[i]))
            fail_msg("no '%s' in:\n%s", expected[i], text);
    assert_null(strstr(text, "sharing in /far"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intel_samples_loads_precisely),
        cmocka_unit_test(each_kind_of_core_has_its_own_event_and_leader),
        cmocka_unit_test(ibs_excludes_nothing),
        cmocka_unit_test(ibs_leaves_the_kernel_out_where_the_driver_filters),
        cmocka_unit_test(other_processors_have_no_events),
        cmocka_unit_test(an_event_counts_behind_its_leader),
        cmocka_unit_test(hardware_is_the_default_only_if_it_passes_the_check),
        cmocka_unit_test(sources_decode),
        cmocka_unit_test(measured_samples_reach_the_views),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
