#include "unit.h"

#include "events/names.h"
#include "fake_sysfs.h"

static struct planned_event parse(const struct event_catalog *catalog, const char *name) {
    AUTO_VEC planned_event_vec events = {0};
    assert_ok(events_parse(catalog, name, &events));
    assert_int_equal(events.len, 1);
    return events.len ? events.items[0] : (struct planned_event){0};
}

static void assert_code(const struct event_catalog *catalog, const char *name, uint32_t type,
                        uint64_t config) {
    struct planned_event event = parse(catalog, name);
    assert_int_equal(event.attr.type, type);
    assert_int_equal(event.attr.config, config);
}

static void assert_on_cpu(struct planned_event event, uint32_t cpu, uint32_t type,
                          uint64_t config) {
    assert_true(event_on_cpu(&event, cpu, &event.attr));
    assert_int_equal(event.attr.type, type);
    assert_int_equal(event.attr.config, config);
}

static void assert_refused(const struct event_catalog *catalog, const char *name,
                           const char *words) {
    AUTO_VEC planned_event_vec events = {0};
    struct error *err = events_parse(catalog, name, &events);
    AUTO_FREE char *said = err ? string_format("%s [%s]", err->message, err->hint ? err->hint : "")
                               : string_copy("accepted");
    error_free(err);
    if (!strstr(said, words))
        fail_msg("%s: %s", name, said);
}

static void generic_names_have_the_kernels_numbers(void **state) {
    MACHINE(FAKE_INTEL);
    assert_code(&catalog, "cpu-cycles", PERF_TYPE_HARDWARE, 0);
    assert_code(&catalog, "branch-misses", PERF_TYPE_HARDWARE, 5);
    assert_code(&catalog, "cs", PERF_TYPE_SOFTWARE, 3);
    assert_code(&catalog, "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000);
    assert_code(&catalog, "l1d-write", PERF_TYPE_HW_CACHE, 0x100);
    assert_code(&catalog, "LLC-prefetch-misses", PERF_TYPE_HW_CACHE, 0x10202);
    assert_code(&catalog, "iTLB-misses", PERF_TYPE_HW_CACHE, 0x10004);
    assert_code(&catalog, "branch-load-misses", PERF_TYPE_HW_CACHE, 0x10005);
    assert_code(&catalog, "r01c2", PERF_TYPE_RAW, 0x1c2);
    assert_int_equal(parse(&catalog, "cycles").flags, EVENT_CPU_TIME);
    assert_int_equal(parse(&catalog, "cycles").home_count, 0);
    assert_int_equal(parse(&catalog, "task-clock").unit, UNIT_NANOSECONDS);
}

static void every_listed_name_parses(void **state) {
    MACHINE(FAKE_HYBRID, FAKE_TRACEFS);
    AUTO_VEC event_entry_vec entries = {0};
    event_catalog_list(&catalog, &entries);
    assert_int_equal(entries.len, 19 + 42 + 5 + 3);
    vec_for_each (entry, &entries)
        assert_string_equal(parse(&catalog, entry->name).name, entry->name);
}

static void modifiers_choose_modes_and_precision(void **state) {
    MACHINE(FAKE_INTEL);
    struct perf_event_attr user = parse(&catalog, "cycles:upp").attr;
    assert_true(user.exclude_kernel && user.exclude_hv && !user.exclude_user);
    assert_int_equal(user.precise_ip, 2);
    struct perf_event_attr kernel = parse(&catalog, "cpu/event=0xc0/k").attr;
    assert_true(kernel.exclude_user && !kernel.exclude_kernel);
    assert_true(parse(&catalog, "r3c:P").wants_most_precision);
    assert_refused(&catalog, "cycles:x", "'x' is not a modifier");
    assert_refused(&catalog, "cycles:pppp", "not a modifier");
    assert_refused(&catalog, "cs:u", "only in the kernel");
    assert_refused(&catalog, "faults:p", "hardware events");
}

static void terms_fill_the_bits_of_their_formats(void **state) {
    MACHINE(FAKE_INTEL);
    assert_code(&catalog, "cpu/event=0x0d,umask=1,cmask=1,edge/", 4, 0x104010d);
    assert_code(&catalog, "cpu/r1a4/", 4, 0x1a4);
    assert_code(&catalog, "cpu/instructions/", PERF_TYPE_HARDWARE, 1);
    assert_code(&catalog, "mem-loads", 4, 0x1cd);
    assert_int_equal(parse(&catalog, "mem-loads").attr.config1, 3);
    assert_int_equal(parse(&catalog, "cpu/ldlat=32,mem-loads/P").attr.config1, 32);
    assert_string_equal(parse(&catalog, "cpu/config=7,name=mine/").name, "mine");
    assert_int_equal(parse(&catalog, "faults/period=50/").period, 50);
    assert_int_equal(parse(&catalog, "cycles/freq=99/u").frequency, 99);
    assert_true(parse(&catalog, "topdown-retiring").needs_slots_leader);
    assert_false(parse(&catalog, "slots").needs_slots_leader);
    assert_refused(&catalog, "cpu/event=0x100/", "does not fit into its 8 bits");
    assert_refused(&catalog, "cpu/evnt=1/", "cmask, edge, event");
    assert_refused(&catalog, "cpu/event=1", "do not end with a slash");
    assert_refused(&catalog, "cpu/instructions,cmask=1/", "takes no terms");
    assert_refused(&catalog, "cpu/slots,mem-loads/", "two events");
    assert_refused(&catalog, "cpu//", "no event");
    assert_refused(&catalog, "cpu/../", "no event or term");
}

static void a_split_range_takes_the_high_bits(void **state) {
    MACHINE(FAKE_AMD);
    assert_code(&catalog, "cpu/event=0x1a0,umask=0x1e/", 4, 0x100001ea0);
}

static void a_list_splits_only_outside_slashes(void **state) {
    MACHINE(FAKE_INTEL);
    assert_ok(events_parse(&catalog, "cycles,cpu/event=1,umask=2/u, faults", &events));
    assert_int_equal(events.len, 3);
    assert_string_equal(events.items[1].name, "cpu/event=1,umask=2/u");
    assert_refused(&catalog, "cycles,", "missing");
    assert_refused(&catalog, "cycles,cycles", "twice");
    assert_refused(&catalog, "{cycles,instructions}", "braces");
}

static void a_slip_gets_a_suggestion(void **state) {
    MACHINE(FAKE_INTEL, FAKE_TRACEFS);
    assert_refused(&catalog, "cylces", "[-e cycles]");
    assert_refused(&catalog, "branch-miss", "[-e branch-misses]");
    assert_refused(&catalog, "mem-load", "[-e cpu/mem-loads/]");
    assert_refused(&catalog, "sched:sched_swich", "[-e sched:sched_switch]");
    assert_refused(&catalog, "L2-loads", "no such event");
}

static void hybrid_intel_has_a_home_on_each_kind_of_core(void **state) {
    MACHINE(FAKE_HYBRID);
    assert_on_cpu(parse(&catalog, "instructions"), 0, PERF_TYPE_HARDWARE, 0x400000001);
    assert_on_cpu(parse(&catalog, "instructions"), 5, PERF_TYPE_HARDWARE, 0xa00000001);
    assert_on_cpu(parse(&catalog, "mem-stores"), 3, 4, 0x2cd);
    assert_on_cpu(parse(&catalog, "mem-stores"), 4, 10, 0x6d0);
    struct planned_event big = parse(&catalog, "slots"),
                         small = parse(&catalog, "cpu_atom/cycles/");
    assert_true(event_on_cpu(&big, 0, NULL) && !event_on_cpu(&big, 4, NULL));
    assert_true(event_on_cpu(&small, 4, NULL) && !event_on_cpu(&small, 0, NULL));
    assert_int_equal(small.flags, EVENT_SOME_CORES);
    assert_int_equal(parse(&catalog, "cycles").flags, EVENT_CPU_TIME);
    assert_int_equal(parse(&catalog, "faults").home_count, 0);
    assert_refused(&catalog, "r1a4", "[-e cpu_core/r1a4/]");
}

static void big_little_goes_by_the_cpu(void **state) {
    MACHINE(FAKE_BIG_LITTLE);
    assert_on_cpu(parse(&catalog, "instructions"), 0, PERF_TYPE_HARDWARE, 1);
    assert_on_cpu(parse(&catalog, "r11"), 5, PERF_TYPE_RAW, 0x11);
    assert_int_equal(parse(&catalog, "instructions").home_count, 2);
    struct planned_event big = parse(&catalog, "inst_spec");
    assert_on_cpu(big, 4, 9, 0x1b);
    assert_false(event_on_cpu(&big, 3, NULL));
}

static void uncore_units_are_summed_and_scaled(void **state) {
    MACHINE(FAKE_INTEL, FAKE_UNCORE);
    struct planned_event reads = parse(&catalog, "uncore_imc/reads/");
    assert_int_equal(reads.home_count, 2);
    assert_true(event_is_machine_wide(&reads) && reads.scale == 64.0 / (1 << 20));
    assert_string_equal(reads.scale_unit, "MiB");
    assert_int_equal(parse(&catalog, "uncore_imc_1/reads/").home_count, 1);
    assert_int_equal(parse(&catalog, "uncore_imc_1/ranked,rank=3/").attr.config2, 0x30);
    assert_refused(&catalog, "ranked", "needs a value for rank");
    assert_refused(&catalog, "reads.scale", "no such event");
}

static void tracepoints_come_from_tracefs(void **state) {
    MACHINE(FAKE_TRACEFS);
    assert_code(&catalog, "sched:sched_switch", PERF_TYPE_TRACEPOINT, 301);
    assert_code(&catalog, "syscalls:sys_enter_read:u", PERF_TYPE_TRACEPOINT, 700);
    assert_int_equal(parse(&catalog, "sched:sched_switch/period=5/").period, 5);
    assert_refused(&catalog, "sched:sched_switch:u", "only in the kernel");
    assert_ok(events_parse(&catalog, "sched:*", &events));
    assert_int_equal(events.len, 2);
    assert_string_equal(events.items[1].name, "sched:sched_wakeup");
}

static struct error *encode_nothing(const char *name, struct perf_event_attr *attr, bool *known) {
    return NULL;
}

static void list_nothing(struct arena *arena, event_entry_vec *entries) {}

static bool never(void) {
    return false;
}

static void a_missing_libpfm_is_named(void **state) {
    MACHINE(FAKE_INTEL);
    catalog.library = &(struct event_library){encode_nothing, list_nothing, never};
    assert_refused(&catalog, "MEM_LOAD_RETIRED:L1_HIT", "apt install libpfm4");
}

static void a_missing_tracefs_is_named(void **state) {
    MACHINE(FAKE_INTEL);
    assert_refused(&catalog, "sched:sched_switch", "mount -t tracefs");
}

static void formats_keep_the_other_bits(void **state) {
    for (uint64_t seed = 0, round = 0; round < 2000; round++) {
        uint64_t first = random_below(&seed, 64), width = 1 + random_below(&seed, 64 - first);
        uint64_t mask = UINT64_MAX >> (64 - width), value = random_next(&seed) & mask;
        uint64_t before = random_next(&seed), config[CONFIG_WORDS] = {0, before};
        AUTO_FREE char *format =
            string_format("config1:%d-%d", (int)first, (int)(first + width - 1));
        assert_ok(format_set(format, value, config));
        assert_int_equal(config[1], (before & ~(mask << first)) | value << first);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generic_names_have_the_kernels_numbers),
        cmocka_unit_test(every_listed_name_parses),
        cmocka_unit_test(modifiers_choose_modes_and_precision),
        cmocka_unit_test(terms_fill_the_bits_of_their_formats),
        cmocka_unit_test(a_split_range_takes_the_high_bits),
        cmocka_unit_test(a_list_splits_only_outside_slashes),
        cmocka_unit_test(a_slip_gets_a_suggestion),
        cmocka_unit_test(hybrid_intel_has_a_home_on_each_kind_of_core),
        cmocka_unit_test(big_little_goes_by_the_cpu),
        cmocka_unit_test(uncore_units_are_summed_and_scaled),
        cmocka_unit_test(tracepoints_come_from_tracefs),
        cmocka_unit_test(a_missing_libpfm_is_named),
        cmocka_unit_test(a_missing_tracefs_is_named),
        cmocka_unit_test(formats_keep_the_other_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
